package dynainfer_test

import (
	"math"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/systems"
)

// sampled returns n trajectories of a closed form, at unit steps.
func sampled(n, samples int, state func(i int, t float64) []float64) *dynainfer.Dataset {
	times, states := systems.EvenTimes(samples, 1), make([][][]float64, n)
	for i := range states {
		for _, t := range times {
			states[i] = append(states[i], state(i, t))
		}
	}
	return must(dynainfer.NewDataset(times, states))
}

func decay(i int, t float64) float64 { return float64(1+i) * math.Exp(-0.2*t) }

func TestAwkwardDataGivesASoundResult(t *testing.T) {
	for name, c := range map[string]struct {
		data *dynainfer.Dataset
		envs int
		// error is the most that the training error may be, as a share of the mean square.
		error float64
	}{
		"a constant channel":     {sampled(6, 12, func(i int, t float64) []float64 { return []float64{decay(i, t), 7} }), 1, 1e-6},
		"all constant":           {sampled(4, 12, func(int, float64) []float64 { return []float64{0, 7} }), 1, 1e-9},
		"one trajectory":         {sampled(1, 30, func(_ int, t float64) []float64 { return []float64{math.Sin(t / 3), math.Cos(t / 3)} }), 1, 1e-4},
		"two samples":            {sampled(12, 2, func(i int, t float64) []float64 { return []float64{decay(i, t)} }), 1, 1e-4},
		"one pair of samples":    {sampled(1, 2, func(i int, t float64) []float64 { return []float64{decay(i, t)} }), 1, 0.02},
		"identical trajectories": {sampled(8, 12, func(_ int, t float64) []float64 { return []float64{decay(0, t)} }), 1, 1e-6},
		"stiff": {sampled(8, 20, func(i int, t float64) []float64 {
			return []float64{decay(i, t), decay(i, t) + float64(i%3-1)*math.Exp(-1000*t)}
		}), 1, 1e-2},
		"tiny": {sampled(6, 12, func(i int, t float64) []float64 { return []float64{1e-60 * decay(i, t)} }), 1, 1e-6},
	} {
		t.Run(name, func(t *testing.T) {
			r := must(dynainfer.Fit(t.Context(), c.data, dynainfer.Settings{}))
			var squares, count float64
			for i, f := range must(r.Model.Forecast(t.Context(), c.data, dynainfer.Query{Band: 0.9})) {
				for j, v := range c.data.Trajectories[i].States {
					squares, count = squares+v*v, count+1
					if !(f.Lower[j] <= f.States[j] && f.States[j] <= f.Upper[j]) || math.IsInf(f.Upper[j]-f.Lower[j], 0) || math.IsNaN(f.Loss+f.Margin+f.Probability) {
						t.Fatalf("forecast %d is %+v", i, f)
					}
				}
			}
			if envs := len(r.Model.Envs()); c.envs > 0 && envs != c.envs || !(r.TrainMSE <= c.error*squares/count) {
				t.Errorf("%d environments, relative error %g", envs, r.TrainMSE/(squares/count))
			}
			must(dynainfer.FromArrays(r.Model.Arrays(), nil))
		})
	}
}

func TestLogarithmTamesExplodingData(t *testing.T) {
	data := sampled(8, 20, func(i int, t float64) []float64 { return []float64{float64(1+i) * math.Exp(float64(1+i%2)*t)} })
	r := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{Log: true}))
	if scores := must(r.Model.Evaluate(t.Context(), data, dynainfer.Query{})); len(r.Model.Envs()) != 2 || scores.MAPE > 0.5 {
		t.Errorf("%d environments, %+v", len(r.Model.Envs()), scores)
	}
}

// The starts are 10⁻¹⁶ of the scale, so without a logarithm rounding decides each rollout.
func TestExplodingDataIsFittedOrFlagged(t *testing.T) {
	data := sampled(8, 20, func(i int, t float64) []float64 { return []float64{float64(1+i) * math.Exp(2*t)} })
	const meanSquare = 1.32e33
	if r := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{})); !(r.TrainMSE <= meanSquare) && !hasFinding(r, "out-of-range") {
		t.Errorf("relative error %g, with the findings %+v", r.TrainMSE/meanSquare, r.Findings)
	}
	if r := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{Log: true})); !(r.TrainMSE <= 1e-6*meanSquare) {
		t.Errorf("under a logarithm the relative error is %g", r.TrainMSE/meanSquare)
	}
}

func TestImpossibleRequestsNameTheirCause(t *testing.T) {
	type change = func(d *dynainfer.Dataset, s *dynainfer.Settings)
	for cause, spoil := range map[string]change{
		`channel "x1" has no measured value`: func(d *dynainfer.Dataset, _ *dynainfer.Settings) {
			*d = *sampled(3, 5, func(i int, t float64) []float64 { return []float64{decay(i, t), math.NaN()} })
		},
		"no trajectory has two samples": func(d *dynainfer.Dataset, _ *dynainfer.Settings) {
			*d = *sampled(3, 1, func(i int, t float64) []float64 { return []float64{decay(i, t)} })
		},
		`"x0" is infinite at sample 2`: func(d *dynainfer.Dataset, _ *dynainfer.Settings) { d.Trajectories[1].States[2] = math.Inf(1) },
		"the limit is ±1e+100":         func(d *dynainfer.Dataset, _ *dynainfer.Settings) { d.Trajectories[1].States[2] = 1e200 },
		"times must increase":          func(d *dynainfer.Dataset, _ *dynainfer.Settings) { d.Trajectories[0].Times[3] = 2 },
		"but 5 times need 5":           func(d *dynainfer.Dataset, _ *dynainfer.Settings) { d.Trajectories[0].States = nil },
		"needs positive values":        func(d *dynainfer.Dataset, s *dynainfer.Settings) { d.Trajectories[0].States[1], s.Log = 0, true },
		"the data has 3":               func(_ *dynainfer.Dataset, s *dynainfer.Settings) { s.Envs = 4 },
		"oracle needs a label":         func(_ *dynainfer.Dataset, s *dynainfer.Settings) { s.Strategy = dynainfer.Oracle },
		"needs data on a grid":         func(_ *dynainfer.Dataset, s *dynainfer.Settings) { s.Net = "paper-conv" },
		"fno needs data on a grid":     func(_ *dynainfer.Dataset, s *dynainfer.Settings) { s.Net = "fno" },
		"told the number":              func(_ *dynainfer.Dataset, s *dynainfer.Settings) { *s = must(dynainfer.Preset("paper-lv", "")) },
		"network: it returns 2":        func(_ *dynainfer.Dataset, s *dynainfer.Settings) { s.Network = wrongNetwork },
		`pinned to both "a" and "b"`: func(d *dynainfer.Dataset, _ *dynainfer.Settings) {
			all := d.Trajectories
			all[0].Group, all[1].Group, all[0].Pin, all[1].Pin = "g", "g", "a", "b"
		},
	} {
		data, s := sampled(3, 5, func(i int, t float64) []float64 { return []float64{decay(i, t)} }), dynainfer.Settings{}
		spoil(data, &s)
		if _, err := dynainfer.Fit(t.Context(), data, s); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func wrongNetwork(in, out int, _ []int) nn.Layer { return nn.Dense("l", in, out+1, nn.Linear) }
