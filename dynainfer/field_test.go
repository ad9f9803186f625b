package dynainfer_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/ode"
	"github.com/dynainfer-go/dynainfer/systems"
)

// onRing returns an equation on n cells in a ring, either a grid or channels, with
// one environment for each parameter.
func onRing(n int, grid bool, times []float64, rate func(p float64, i int, near func(int) float64) float64, params ...float64) *systems.Benchmark {
	b := &systems.Benchmark{Name: "ring", Channels: []string{"x"}, Grid: []int{n}, Parameters: []string{"p"}, Times: times}
	if !grid {
		b.Channels, b.Grid = strings.Split("abcdefghijklmnopqrstuvwxyz"[:n], ""), nil
	}
	for _, p := range params {
		b.Envs = append(b.Envs, systems.Env{Params: []float64{p}, Train: 8, Test: 4})
	}
	b.Start = func(rng *rand.Rand, _ []int, x []float64) {
		for mode := 1.0; mode <= 4; mode++ {
			amplitude, phase := rng.NormFloat64(), 2*math.Pi*rng.Float64()
			for i := range x {
				if x[i] += amplitude / (2 * mode) * math.Sin(2*math.Pi*mode*float64(i)/float64(n)+phase); !grid {
					x[i] += rng.NormFloat64()
				}
			}
		}
	}
	b.Equation = func(s systems.Setup) (ode.Field[float64], float64) {
		return ode.Func[float64](func(dst, x []float64, _ float64) {
			for i := range x {
				dst[i] = rate(s.Params[0], i, func(by int) float64 { return x[(i+by+n)%n] })
			}
		}), 0.01
	}
	return b
}

func TestDefaultsChooseTheNetworkOfALargeState(t *testing.T) {
	burgers := func(viscosity float64, _ int, x func(int) float64) float64 {
		return viscosity*(x(-1)-2*x(0)+x(1)) - (x(1)*x(1)-x(-1)*x(-1))/4
	}
	forced := func(waves float64, i int, x func(int) float64) float64 {
		return burgers(0.5, i, x) + 0.1*math.Sin(2*math.Pi*waves*float64(i)/16)
	}
	lorenz96 := func(force float64, _ int, x func(int) float64) float64 { return (x(1)-x(-2))*x(-1) - x(0) + force }
	for _, c := range []struct {
		name      string
		system    *systems.Benchmark
		options   systems.Options
		settings  dynainfer.Settings
		network   string
		tolerance float64 // of the test error, as a share of repeating the last value
	}{
		{"periodic", must(systems.Lookup("fisher")), systems.Options{PerEnv: 3, Size: []int{6, 17}}, dynainfer.Settings{Terms: dynainfer.NoTerms}, "degree 3, codes", 1e-6},
		{"walls", must(systems.Lookup("heat")), systems.Options{PerEnv: 3}, dynainfer.Settings{}, "walls", 1e-8},
		{"flux", onRing(16, true, systems.EvenTimes(6, 1), burgers, 0.3, 0.9), systems.Options{}, dynainfer.Settings{Substeps: 8}, "flux", 1e-4},
		{"forcing", onRing(16, true, systems.EvenTimes(8, 0.5), forced, 1, 2), systems.Options{}, dynainfer.Settings{Substeps: 1, Steps: 300}, "forcing", 2e-2},
		{"many channels", onRing(12, false, systems.EvenTimes(30, 0.05), lorenz96, 2, 5), systems.Options{PerEnv: 20}, dynainfer.Settings{Degree: 2, Code: 2, Envs: 2, Steps: 600}, "degree 2", 1e-3},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := must(dynainfer.Fit(t.Context(), must(c.system.Simulate(t.Context(), systems.Train, c.options)), c.settings))
			if network := result.Model.Info().Network; *result.ARI != 1 || !strings.Contains(network, c.network) {
				t.Errorf("ARI %.2f with %s; want 1 with %q", *result.ARI, network, c.network)
			}
			scores := must(result.Model.Evaluate(t.Context(), must(c.system.Simulate(t.Context(), systems.Test, c.options)), dynainfer.Query{}))
			if !(scores.MSE < c.tolerance*scores.LastValueMSE) {
				t.Errorf("the test error is %g, and that of the last value %g", scores.MSE, scores.LastValueMSE)
			}
		})
	}
}
