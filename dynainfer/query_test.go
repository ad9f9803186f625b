package dynainfer_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestThePrefixCountsMeasuredSamples(t *testing.T) {
	for _, blank := range [][]int{{0}, {1}, {0, 1, 3}} {
		test := cleanSpirals.unseen(12)
		data, whole := test.data(), test.data()
		for _, tr := range data.Trajectories {
			for _, k := range blank {
				tr.States[2*k], tr.States[2*k+1] = math.NaN(), math.NaN()
			}
		}
		m := cleanFit().Model
		if scores := must(m.Evaluate(t.Context(), data, dynainfer.Query{})); *scores.ARI != 1 || scores.AfterMSE > 1e-4 {
			t.Errorf("rows %v blank: ARI %.2f and error %.2g", blank, *scores.ARI, scores.AfterMSE)
		}
		assignments := must(m.Assign(t.Context(), data, dynainfer.Query{Prefix: 2}))
		for i, f := range must(m.Forecast(t.Context(), data, dynainfer.Query{})) {
			got, want := f.States[2*spiralSamples-1], whole.Trajectories[i].States[2*spiralSamples-1]
			if assignments[i].Env != i%3 || !(math.Abs(got-want) < 0.01) {
				t.Errorf("rows %v blank: trajectory %d is in environment %d and ends at %.3f, want %d and %.3f", blank, i, assignments[i].Env, got, i%3, want)
				break
			}
		}
	}
}

func TestAnOracleModelKeepsPins(t *testing.T) {
	m := fitLinear(cleanSpirals.data(), dynainfer.Settings{Strategy: dynainfer.Oracle}).Model
	for _, label := range []string{"", "0"} {
		data := cleanSpirals.unseen(1).data()
		data.Trajectories[0].Label, data.Trajectories[0].Pin = label, "2"
		if f := must(m.Forecast(t.Context(), data, dynainfer.Query{}))[0]; m.Envs()[f.Env] != "2" {
			t.Errorf("with the label %q, the forecast is under environment %q", label, m.Envs()[f.Env])
		}
	}
}

// swapPairs exchanges two columns of [time, column] values.
func swapPairs(values []float64) {
	for pair := range slices.Chunk(values, 2) {
		slices.Reverse(pair)
	}
}

func TestChannelsAreMatchedByName(t *testing.T) {
	m, data, swapped := cleanFit().Model, cleanSpirals.unseen(6).data(), cleanSpirals.unseen(6).data()
	slices.Reverse(swapped.Channels)
	for _, tr := range swapped.Trajectories {
		swapPairs(tr.States)
	}
	if got, want := must(m.Assign(t.Context(), swapped, dynainfer.Query{})), must(m.Assign(t.Context(), data, dynainfer.Query{})); !slices.Equal(got, want) {
		t.Errorf("the assignments are %+v, want %+v", got, want)
	}
	// A forecast is laid out as the data that asked for it.
	q := dynainfer.Query{Band: 0.9}
	got, want := must(m.Forecast(t.Context(), swapped, q))[1], must(m.Forecast(t.Context(), data, q))[1]
	for _, values := range [][]float64{want.States, want.Lower, want.Upper} {
		swapPairs(values)
	}
	if !slices.Equal(got.States, want.States) || !slices.Equal(got.Lower, want.Lower) || !slices.Equal(got.Upper, want.Upper) {
		t.Errorf("the forecast or its bands differ: it ends at %v, want %v", got.States[2*spiralSamples-2:], want.States[2*spiralSamples-2:])
	}
	if scores := must(m.Evaluate(t.Context(), swapped, dynainfer.Query{})); scores.MSE > 1e-4 {
		t.Errorf("the error is %.2g", scores.MSE)
	}
	if envs := must(m.Adapt(t.Context(), swapped, dynainfer.Settings{})).Model.Envs(); len(envs) != 3 {
		t.Errorf("adapting to known dynamics gives the environments %v", envs)
	}
}

func TestInputsAreMatchedByName(t *testing.T) {
	// x settles at the first input, and the second does nothing.
	data := sampled(8, 12, func(i int, t float64) []float64 { return []float64{float64(i%3) + decay(i, t)} })
	data.Inputs = []string{"target", "idle"}
	for i := range data.Trajectories {
		data.Trajectories[i].Inputs = slices.Repeat([]float64{float64(i % 3), float64(i % 2)}, 12)
	}
	m := fitLinear(data, dynainfer.Settings{Strategy: dynainfer.AllInOne}).Model
	slices.Reverse(data.Inputs)
	for _, tr := range data.Trajectories {
		swapPairs(tr.Inputs)
	}
	if scores := must(m.Evaluate(t.Context(), data, dynainfer.Query{})); scores.MSE > 1e-4 {
		t.Errorf("the error is %.2g", scores.MSE)
	}
}

func TestAForecastTooLargeForMemoryIsRefusedAtOnce(t *testing.T) {
	wide := func(i int, t float64) []float64 { return slices.Repeat([]float64{decay(i, t)}, 32) }
	m := fitLinear(sampled(4, 6, wide), dynainfer.Settings{Strategy: dynainfer.AllInOne, Steps: 2}).Model
	data := sampled(300, 6, wide)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := m.Forecast(t.Context(), data, dynainfer.Query{Until: new(4e6)})
	runtime.ReadMemStats(&after)
	if megabytes := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || megabytes > 16 {
		t.Errorf("after taking %d MB, the error is %v", megabytes, err)
	}
}
