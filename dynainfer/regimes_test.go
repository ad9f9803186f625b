package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

const shakenSamples = 400

// shaken has recordings of a random motion, whose two channels are driven together or against each
// other by turns. Only that tells the regimes apart. It also returns the regime after each sample.
func shaken(draw uint64, regimes int) (d *dynainfer.Dataset, truth []int) {
	d, rng := &dynainfer.Dataset{Channels: []string{"x", "y"}}, random(draw)
	for i := range 3 {
		tr, x, y := dynainfer.Trajectory{}, 0.0, 0.0
		for k := range shakenSamples {
			regime := (i + k/(80+10*i)) % regimes
			tr.Times, tr.States, truth = append(tr.Times, float64(k)), append(tr.States, x, y), append(truth, regime)
			push := rng.NormFloat64()
			x, y = 0.7*x+push, 0.7*y+float64(1-2*regime)*push+0.3*rng.NormFloat64()
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d, truth
}

func bySample(assignments []dynainfer.Assignment, segments map[int][]dynainfer.Segment) (labels []int) {
	for i, a := range assignments {
		own := slices.Repeat([]int{a.Env}, shakenSamples)
		for _, s := range segments[i] {
			copy(own[s.From:s.To], slices.Repeat([]int{s.Env}, s.To-s.From))
		}
		labels = append(labels, own...)
	}
	return labels
}

func sameRegimes(t *testing.T, what string, got, want []int, least float64) {
	t.Helper()
	agreeing := 0.0
	for k := range want {
		if (got[k] == got[40]) == (want[k] == want[40]) {
			agreeing += 1 / float64(len(want))
		}
	}
	if agreeing < least {
		t.Errorf("%s: %.3f of the samples have their regime", what, agreeing)
	}
}

func TestRegimesMayDifferInTheirRandomDriveAlone(t *testing.T) {
	d, truth := shaken(0, 2)
	r := must(dynainfer.Fit(t.Context(), d, dynainfer.Settings{}))
	if len(r.Model.Envs()) != 2 || !hasFinding(r, "regimes") {
		t.Fatalf("%s has the environments %v", r.Model.Info().Network, r.Model.Envs())
	}
	sameRegimes(t, "fit", bySample(r.Assignments, r.Segments), truth, 0.98)
	m := must(dynainfer.FromArrays(r.Model.Arrays(), nil))
	if rate := must(m.Rate("0", 0, []float64{1, 0}, nil))[0] - must(m.Rate("0", 0, []float64{0, 0}, nil))[0]; math.Abs(rate+0.3) > 0.15 {
		t.Errorf("x relaxes at the rate %v", rate)
	}
	d, truth = shaken(1, 2)
	assignments, segments, err := m.Segments(t.Context(), d, dynainfer.Query{})
	must(0, err)
	sameRegimes(t, "new data", bySample(assignments, segments), truth, 0.98)
	live := make([]int, len(truth))
	for i, s := range must(m.Monitor(0.01)).Observe(nil, interleaved(d)...) {
		live[i%3*shakenSamples+i/3] = s.Env
	}
	sameRegimes(t, "monitor", live, truth, 0.9)
	covered := 0.0
	for i, f := range must(m.Forecast(t.Context(), d, dynainfer.Query{Prefix: 200, Band: 0.9})) {
		for j := 400; j < len(f.States); j++ {
			if v := d.Trajectories[i].States[j]; f.Lower[j] < v && v < f.Upper[j] {
				covered += 1.0 / 1200
			}
		}
	}
	if covered < 0.8 || covered > 0.97 {
		t.Errorf("bands cover %.2f", covered)
	}
	if adapted := must(m.Adapt(t.Context(), d, dynainfer.Settings{})); len(adapted.Model.Envs()) != 2 {
		t.Errorf("more of the same data makes the environments %v", adapted.Model.Envs())
	}
}

func TestASteadyRandomMotionHasNoRegimes(t *testing.T) {
	d, _ := shaken(0, 1)
	d.Trajectories = d.Trajectories[:1]
	if r := must(dynainfer.Fit(t.Context(), d, dynainfer.Settings{})); len(r.Model.Envs()) != 1 || hasFinding(r, "regimes") {
		t.Errorf("%s has the environments %v", r.Model.Info().Network, r.Model.Envs())
	}
}
