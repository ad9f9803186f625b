package dynainfer_test

import (
	"math"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// chain is A → B → nothing, at the rates 1000 and 0.01 or 0.03, sampled over seven decades.
func chain(draw uint64) *dynainfer.Dataset {
	const fast = 1000
	d, rng := &dynainfer.Dataset{Channels: []string{"a", "b"}}, random(draw)
	for i := range 12 {
		tr, slow := dynainfer.Trajectory{Label: strconv.Itoa(i % 2)}, []float64{0.01, 0.03}[i%2]
		a, b := 0.5+rng.Float64(), 0.3*rng.Float64()
		for k := range 30 {
			t := min(float64(k), 1) * 1e-5 * math.Pow(10, float64(k)/4)
			passed := a * fast / (fast - slow) * (math.Exp(-slow*t) - math.Exp(-fast*t))
			tr.Times = append(tr.Times, t)
			tr.States = append(tr.States, a*math.Exp(-fast*t)+1e-3*rng.NormFloat64(), b*math.Exp(-slow*t)+passed+1e-3*rng.NormFloat64())
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

func TestTimesMaySpanDecades(t *testing.T) {
	r := must(dynainfer.Fit(t.Context(), chain(0), dynainfer.Settings{}))
	if wantTrueLabels(t, r, 2); r.Model.Info().Settings.Solver != dynainfer.Rosenbrock {
		t.Fatalf("the model is %s under %q", r.Model.Info().Network, r.Model.Info().Settings.Solver)
	}
	for i, slow := range []float64{0.01, 0.03} {
		env := r.Model.Envs()[r.Assignments[i].Env]
		// Of the slow rate, the data fixes only the sum over both states.
		if early, late := must(r.Model.Rate(env, 0, []float64{1, 0.2}, nil))[0], floats.Sum(must(r.Model.Rate(env, 0, []float64{0, 1}, nil))); math.Abs(early/1000+1) > 0.05 || math.Abs(late/slow+1) > 0.05 {
			t.Errorf("the rates are %.4g and %.4g, want -1000 and %v", early, late, -slow)
		}
	}
	for _, f := range must(r.Model.Forecast(t.Context(), chain(1), dynainfer.Query{Prefix: 27, Until: new(1e4), Band: 0.9})) {
		if last := len(f.States) - 1; len(f.Times) > 40 || math.Abs(f.Times[len(f.Times)-1]-1e4) > 1e-6 || math.Abs(f.States[last]) > 0.02 || !(f.Upper[last]-f.Lower[last] < 0.1) {
			t.Fatalf("at time %v the forecast is %v, from %v to %v", f.Times[len(f.Times)-1], f.States[last], f.Lower[last], f.Upper[last])
		}
	}
}
