package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
	"github.com/dynainfer-go/dynainfer/systems"
)

// law gives the rates of a state under one input and a parameter.
type law func(p, time float64, x []float64, u float64) []float64

// follow returns trajectories under each parameter, labelled "slow" and "fast", with an
// input if it has a size.
func (l law) follow(params map[string]float64, centre, spread []float64, step, input float64) *dynainfer.Dataset {
	d, rng := &dynainfer.Dataset{Channels: []string{"a", "b"}}, random(1)
	if input > 0 {
		d.Inputs = []string{"u"}
	}
	for i := range 12 {
		tr := dynainfer.Trajectory{Times: systems.EvenTimes(15, step), Label: []string{"slow", "fast"}[i%2]}
		x, u := []float64{centre[0] + spread[0]*rng.NormFloat64(), centre[1] + spread[1]*rng.NormFloat64()}, 0.0
		for _, from := range tr.Times {
			if tr.States = append(tr.States, x...); input > 0 {
				tr.Inputs = append(tr.Inputs, u)
			}
			next, stepper := input*rng.NormFloat64(), ode.Stepper[float64]{Method: ode.RK4}
			field := ode.Func[float64](func(dst, x []float64, t float64) { copy(dst, l(params[tr.Label], t, x, u+(next-u)*(t-from)/step)) })
			for k := range 10 {
				stepper.Advance(field, x, from+step*float64(k)/10, from+step*float64(k+1)/10)
			}
			u = next
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

func TestRateIsTheLawInTheUnitsOfTheData(t *testing.T) {
	params := map[string]float64{"slow": 1, "fast": 2}
	for name, c := range map[string]struct {
		law
		centre, spread []float64
		step, input    float64
		settings       dynainfer.Settings
	}{
		"an input": {func(p, _ float64, x []float64, u float64) []float64 {
			return []float64{p*x[1] + u/50, -x[0] - x[1]/5}
		}, []float64{0, 0}, []float64{1, 1}, 0.2, 30, dynainfer.Settings{}},
		"time": {func(p, time float64, x []float64, _ float64) []float64 {
			return []float64{p*x[1] + time, -x[0]}
		}, []float64{0, 0}, []float64{1, 1}, 0.2, 0, dynainfer.Settings{TimeInput: true}},
		"awkward units": {func(p, _ float64, x []float64, _ float64) []float64 {
			return []float64{p * 1e5 * x[1], -1e-13 * (x[0] - 1e6)}
		}, []float64{1e6, 0}, []float64{1e4, 1e-5}, 2000, 0, dynainfer.Settings{}},
		"logarithms": {func(p, _ float64, x []float64, _ float64) []float64 {
			return []float64{x[0] * p * math.Log(x[1]/3), -x[1] * math.Log(x[0]/500)}
		}, []float64{500, 3}, []float64{100, 0.6}, 0.2, 0, dynainfer.Settings{Log: true}},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings.Strategy = dynainfer.Oracle
			m := fitLinear(c.follow(params, c.centre, c.spread, c.step, c.input), c.settings).Model
			x, time := []float64{c.centre[0] + c.spread[0], c.centre[1] - c.spread[1]}, 11*c.step
			var input []float64
			if c.input > 0 {
				input = []float64{c.input / 2}
			}
			for env, p := range params {
				got := must(m.Rate(env, time, x, input))
				for i, want := range c.law(p, time, x, c.input/2) {
					coretest.Near(t, "a rate in "+env, got[i], want, 0.01)
				}
			}
		})
	}
}

func TestRateOfAField(t *testing.T) {
	const points = 16
	heat := func(p float64, _ int, x func(int) float64) float64 { return p*(x(-1)-2*x(0)+x(1)) - x(0)/10 }
	data := must(onRing(points, true, systems.EvenTimes(6, 0.1), heat, 0.5, 1).Simulate(t.Context(), systems.Train, systems.Options{PerEnv: 3}))
	for _, tr := range data.Trajectories {
		for j := range tr.States {
			tr.States[j] *= 40
		}
	}
	m := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{Strategy: dynainfer.Oracle, Net: dynainfer.Reaction, Degree: 1, Edges: dynainfer.Periodic})).Model
	first := data.Trajectories[0]
	x, want := first.States[points:][:points], make([]float64, points)
	for i := range want {
		want[i] = heat(0.5, i, func(by int) float64 { return x[(i+by+points)%points] })
	}
	coretest.Close(t, "the rate", must(m.Rate(first.Label, 0, x, nil)), want, 0.01)
}

func TestConstantsAreTheRatesOfCooling(t *testing.T) {
	rates := []float64{0.1, 0.2, 0.3}
	newton := nn.Func(nn.FuncConfig{
		Out: 1, Constants: []nn.Param{nn.Scalar("rate", 0.1)},
		Eval: func(y, x, c []float64) { y[0] = -c[0] * (x[0] - 20) },
	})
	fit := func(model string, network dynainfer.Network) (found []map[string]float64) {
		m := must(dynainfer.Fit(t.Context(), coolingCurves(9, rates...), dynainfer.Settings{Unscaled: true, Model: model, Network: network})).Model
		for _, env := range m.Envs() {
			found = append(found, must(m.Constants(env)))
		}
		if len(found) != len(rates) {
			t.Fatalf("the constants are %v", found)
		}
		return found
	}
	alone := func(int, int, []int) nn.Layer { return newton }
	coda, leads := fit(dynainfer.CoDAL2, alone), fit(dynainfer.LEADS, alone)
	// A linear remainder can take over a part of every rate, so only their differences are fixed.
	mixed := fit(dynainfer.CoDAL2, func(in, out int, _ []int) nn.Layer {
		return nn.Sum(nn.Common(nn.Zeroed(nn.Dense("remainder", in, out, nn.Linear))), newton)
	})
	for env, rate := range rates {
		got := []float64{coda[env]["rate"], leads[env]["rate"] + leads[env]["own/rate"], mixed[env]["rate"] - mixed[0]["rate"] + rates[0]}
		coretest.Close(t, "a rate", got, slices.Repeat([]float64{rate}, 3), 0.005)
		if len(coda[env]) != 1 || len(leads[env]) != 2 || len(mixed[env]) != 1 {
			t.Errorf("the names are those of %v, %v and %v", coda[env], leads[env], mixed[env])
		}
	}
}
