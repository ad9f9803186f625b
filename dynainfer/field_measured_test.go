package dynainfer_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/ode"
	"github.com/dynainfer-go/dynainfer/systems"
)

func diffusing(rate float64, _ int, x func(int) float64) float64 {
	return rate * (x(-1) - 2*x(0) + x(1))
}

// remeasured returns a copy of data with each value changed.
func remeasured(data *dynainfer.Dataset, change func(trajectory int, value float64) float64) *dynainfer.Dataset {
	out := *data
	out.Trajectories = slices.Clone(data.Trajectories)
	for i := range out.Trajectories {
		tr := &out.Trajectories[i]
		tr.States = slices.Clone(tr.States)
		for j, v := range tr.States {
			tr.States[j] = change(i, v)
		}
	}
	return &out
}

func splitsOf(t *testing.T, b *systems.Benchmark, o systems.Options) (train, test *dynainfer.Dataset) {
	return must(b.Simulate(t.Context(), systems.Train, o)), must(b.Simulate(t.Context(), systems.Test, o))
}

// fitField demands exact labels, a network with the given words, and a test error below a share of repeating the last value.
func fitField(t *testing.T, train, test *dynainfer.Dataset, s dynainfer.Settings, network string, tolerance float64) *dynainfer.Model {
	t.Helper()
	result := must(dynainfer.Fit(t.Context(), train, s))
	if found := result.Model.Info().Network; *result.ARI != 1 || !strings.Contains(found, network) {
		t.Errorf("ARI %.2f with %s; want 1 with %q", *result.ARI, found, network)
	}
	if scores := must(result.Model.Evaluate(t.Context(), test, dynainfer.Query{})); !(scores.AfterMSE < tolerance*scores.LastValueMSE) {
		t.Errorf("the test error is %g, and that of the last value %g", scores.AfterMSE, scores.LastValueMSE)
	}
	return result.Model
}

func TestAFieldIsFilteredOfNoiseAndGaps(t *testing.T) {
	const deviation = 0.1
	rng := rand.New(rand.NewPCG(1, 2))
	measure := func(_ int, v float64) float64 {
		if rng.Float64() < 0.15 {
			return math.NaN()
		}
		return v + deviation*rng.NormFloat64()
	}
	train, truth := splitsOf(t, onRing(32, true, systems.EvenTimes(12, 0.5), diffusing, 0.3, 1.2), systems.Options{})
	test := remeasured(truth, measure)
	m := fitField(t, remeasured(train, measure), test, dynainfer.Settings{}, "", 0.8)
	if noise := m.Info().Noise; len(noise) != 1 || math.Abs(noise[0]/deviation-1) > 0.15 {
		t.Errorf("the noise is %v, want %v", noise, deviation)
	}
	var squares []float64
	for i, f := range must(m.Forecast(t.Context(), test, dynainfer.Query{Prefix: 6})) {
		for j := 5 * 32; j < 7*32; j++ {
			miss := (f.States[j] - truth.Trajectories[i].States[j]) / deviation
			squares = append(squares, miss*miss)
		}
	}
	if left := stat.Mean(squares, nil); !(left < 0.15) {
		t.Errorf("forecasts keep %.2f of the noise's variance", left)
	}
}

func TestAFieldsSensorsMakeNoEnvironmentsAndSetItsBands(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	measure := func(i int, v float64) float64 { return v + []float64{0.02, 0.08}[i%2]*rng.NormFloat64() }
	train, test := splitsOf(t, onRing(32, true, systems.EvenTimes(12, 0.5), diffusing, 0.6), systems.Options{PerEnv: 12})
	m := must(dynainfer.Fit(t.Context(), remeasured(train, measure), dynainfer.Settings{})).Model
	if len(m.Envs()) != 1 {
		t.Errorf("%d environments, want 1", len(m.Envs()))
	}
	test = remeasured(test, measure)
	var inside [2][]float64
	for i, f := range must(m.Forecast(t.Context(), test, dynainfer.Query{Prefix: 5, Band: 0.9})) {
		for j := 5 * 32; j < len(f.States); j++ {
			hit := 0.0
			if v := test.Trajectories[i].States[j]; f.Lower[j] <= v && v <= f.Upper[j] {
				hit = 1
			}
			inside[i%2] = append(inside[i%2], hit)
		}
	}
	for sensor, hits := range inside {
		if share := stat.Mean(hits, nil); math.Abs(share-0.9) > 0.05 {
			t.Errorf("90%% bands cover %.3f of sensor %d", share, sensor)
		}
	}
}

// waveHeights simulates h″ = c·hₓₓ − 0.1·h′, and keeps h alone.
func waveHeights(t *testing.T, o systems.Options) (train, test *dynainfer.Dataset) {
	const n = 16
	b := onRing(n, true, systems.EvenTimes(12, 0.5), nil, 0.6, 1.2)
	shape := b.Start
	b.Channels, b.Start = []string{"h", "v"}, func(rng *rand.Rand, grid []int, x []float64) {
		shape(rng, grid, x[:n])
		shape(rng, grid, x[n:])
	}
	b.Equation = func(s systems.Setup) (ode.Field[float64], float64) {
		return ode.Func[float64](func(dst, x []float64, _ float64) {
			for i := range n {
				dst[i], dst[n+i] = x[n+i], s.Params[0]*(x[(i+n-1)%n]-2*x[i]+x[(i+1)%n])-0.1*x[n+i]
			}
		}), 0.05
	}
	train, test = splitsOf(t, b, o)
	for _, d := range []*dynainfer.Dataset{train, test} {
		d.Channels = d.Channels[:1]
		for i := range d.Trajectories {
			var heights []float64
			for frame := range slices.Chunk(d.Trajectories[i].States, 2*n) {
				heights = append(heights, frame[:n]...)
			}
			d.Trajectories[i].States = heights
		}
	}
	return train, test
}

func TestAWaveGetsItsVelocity(t *testing.T) {
	train, test := waveHeights(t, systems.Options{PerEnv: 4, Noise: 0.01})
	fitField(t, train, test, dynainfer.Settings{Net: dynainfer.Reaction, Degree: 1}, "1 hidden state", 0.01)
}

func bending(stiffness float64, _ int, x func(int) float64) float64 {
	return -0.2*(x(-1)-2*x(0)+x(1)) - stiffness*(x(-2)-4*x(-1)+6*x(0)-4*x(1)+x(2)) - (x(1)*x(1)-x(-1)*x(-1))/4
}

func TestAFieldMayBeOfTheFourthOrder(t *testing.T) {
	train, test := splitsOf(t, onRing(16, true, systems.EvenTimes(8, 0.25), bending, 0.2, 0.4), systems.Options{PerEnv: 4})
	fitField(t, train, test, dynainfer.Settings{Terms: dynainfer.NoTerms}, "fourth order", 1e-3)
}

func TestAFieldFollowsItsInput(t *testing.T) {
	const n = 16
	b := onRing(n, true, systems.EvenTimes(12, 0.5), nil, 0.3, 0.6)
	b.Drive = func(rng *rand.Rand) func(float64) float64 {
		phase := 2 * math.Pi * rng.Float64()
		return func(t float64) float64 { return math.Sin(0.7*t + phase) }
	}
	b.Equation = func(s systems.Setup) (ode.Field[float64], float64) {
		return ode.Func[float64](func(dst, x []float64, t float64) {
			for i := range x {
				dst[i] = 0.5*(x[(i+n-1)%n]-2*x[i]+x[(i+1)%n]) + s.Params[0]*s.Drive(t)
			}
		}), 0.05
	}
	train, test := splitsOf(t, b, systems.Options{Noise: 0.01})
	fitField(t, train, test, dynainfer.Settings{}, "", 0.01)
}
