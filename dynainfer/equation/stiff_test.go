package equation_test

import (
	"math"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/equation"
	"github.com/dynainfer-go/dynainfer/systems"
)

func TestStiffEquationsAreSimulatedAndFitted(t *testing.T) {
	const text = "a' = -fast*a; b' = fast*a - slow*b"
	times := []float64{0}
	for k := range 29 {
		times = append(times, 1e-5*math.Pow(10, float64(k)/4))
	}
	b := must(equation.Benchmark(must(equation.Parse(text+"; fast ~ 1000; slow ~ 0.01, 0.03; a(0) ~ 1 to 2; b(0) = 0")), times))
	first := must(b.Simulate(t.Context(), systems.Train, systems.Options{})).Trajectories[0]
	for k, at := range times {
		want := first.States[0] * 1000 / (1000 - 0.01) * (math.Exp(-0.01*at) - math.Exp(-1000*at))
		if got := first.States[2*k+1]; math.Abs(got-want) > 1e-6 {
			t.Errorf("at time %v b is %v, want %v", at, got, want)
		}
	}
	_, x := fitted(t, must(b.Simulate(t.Context(), systems.Train, systems.Options{Noise: 0.005})), text, dynainfer.Settings{})
	wantValues(t, x, "fast", 1000, 1000)
	wantValues(t, x, "slow", 0.01, 0.03)
}
