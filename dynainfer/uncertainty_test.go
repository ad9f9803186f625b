package dynainfer_test

import (
	"math"
	"sync"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// Whole series of these are easy to tell apart, and their first few samples are not.
var (
	closeSpirals = spirals{speeds: []float64{1, 1.1}, count: 32, noise: 0.05}
	closeFit     = sync.OnceValue(func() *dynainfer.Result { return fitLinear(closeSpirals.data(), dynainfer.Settings{}) })
)

// coverage returns the share of the samples after the prefix that lie within the bands.
func coverage(t *testing.T, m *dynainfer.Model, data *dynainfer.Dataset, q dynainfer.Query) float64 {
	var inside, all float64
	for i, f := range must(m.Forecast(t.Context(), data, q)) {
		states := data.Trajectories[i].States
		for j := q.Prefix * len(states) / len(f.Times); j < len(states); j++ {
			if all++; f.Lower[j] <= states[j] && states[j] <= f.Upper[j] {
				inside++
			}
		}
	}
	return inside / all
}

func TestBandsCoverTheShareAskedFor(t *testing.T) {
	slowest := spirals{speeds: noisySpirals.speeds[:1], noise: noisySpirals.noise}
	for _, c := range []struct {
		doubt string // what much of the band's width is owed to
		fit   *dynainfer.Result
		test  spirals
		query dynainfer.Query
	}{
		{"the measurements", noisyFit(), noisySpirals.unseen(90), dynainfer.Query{Prefix: 15, Band: 0.9}},
		{"the measurements", noisyFit(), noisySpirals.unseen(90), dynainfer.Query{Prefix: 15, Band: 0.5}},
		{"the start", noisyFit(), slowest.unseen(150), dynainfer.Query{Prefix: 1, Band: 0.9, Env: "0"}},
		{"the environment", closeFit(), closeSpirals.unseen(200), dynainfer.Query{Prefix: 2, Band: 0.9}},
		{"the scatter", scatteredFit(), scattered(spirals{speeds: slowest.speeds}.unseen(300)), dynainfer.Query{Prefix: 1, Band: 0.9, Env: "0"}},
	} {
		if got := coverage(t, c.fit.Model, c.test.data(), c.query); math.Abs(got-c.query.Band) > 0.08 {
			t.Errorf("with doubt about %s, a band of %v covers %.3f", c.doubt, c.query.Band, got)
		}
	}
}

func TestBandsAreMadeOnlyOnRequest(t *testing.T) {
	if f := must(noisyFit().Model.Forecast(t.Context(), noisySpirals.unseen(1).data(), dynainfer.Query{}))[0]; f.Lower != nil || f.Upper != nil {
		t.Errorf("the bands are %v to %v", f.Lower, f.Upper)
	}
}

func TestAPresetsBandsComeFromItsTrainingError(t *testing.T) {
	data := smallLV(t, systems.Train, 0)
	m := must(dynainfer.Fit(t.Context(), data, shortPreset(""))).Model
	if got := coverage(t, m, data, dynainfer.Query{Prefix: 2, Band: 0.9, Env: "0"}); got < 0.75 || got > 0.99 {
		t.Errorf("a band of 0.9 covers %.3f", got)
	}
}

func TestProbabilitiesSayHowOftenLabelsAreRight(t *testing.T) {
	wantTrueLabels(t, closeFit(), 2)
	type tally struct{ count, claimed, right float64 }
	var bins [3]tally // from 0.5 to 1
	data := closeSpirals.unseen(1000).data()
	for _, prefix := range []int{2, 3, 5} {
		for i, a := range must(closeFit().Model.Assign(t.Context(), data, dynainfer.Query{Prefix: prefix})) {
			if want := 1 / (1 + math.Exp(-a.Margin)); a.Margin < 0 || math.Abs(a.Probability-want) > 1e-6 {
				t.Fatalf("a lead of %v over the only rival has probability %v, want %v", a.Margin, a.Probability, want)
			}
			bin := &bins[min(int(6*(a.Probability-0.5)), 2)]
			bin.count, bin.claimed = bin.count+1, bin.claimed+a.Probability
			if a.Env == i%2 {
				bin.right++
			}
		}
	}
	for i, bin := range bins {
		if bin.count < 300 || math.Abs(bin.right-bin.claimed) > 0.07*bin.count {
			t.Errorf("bin %d: %v labels claim %.3f, and %.3f are right", i, bin.count, bin.claimed/bin.count, bin.right/bin.count)
		}
	}
}
