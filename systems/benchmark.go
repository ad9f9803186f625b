// Package systems simulates equations whose environments are known, to make
// data on which a fit can be judged.
//
// [Lookup] returns a fresh [Benchmark], whose fields the caller may change to
// get other parameters, group sizes, times or starts. Every system, with a grid
// or without, is integrated in float64 by the classic Runge-Kutta method.
package systems

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/ode"
)

// The parts of a benchmark. No two share a start, and the last two come from
// environments that the first two lack.
const (
	Train      = "train"
	Test       = "test"
	AdaptTrain = "adapt_train"
	AdaptTest  = "adapt_test"
)

// Splits lists the parts of a benchmark.
func Splits() []string { return []string{Train, Test, AdaptTrain, AdaptTest} }

// Benchmark is an equation, its environments and a way to sample them.
type Benchmark struct {
	Name, About string
	Channels    []string
	Grid        []int    // none, one or two axes
	MinSide     int      // the shortest axis that the equation works on, if above the data set's own limit
	Parameters  []string // what Env.Params holds

	Envs      []Env // of Train and Test
	AdaptEnvs []Env // of AdaptTrain and AdaptTest

	Times []float64
	// OwnTimes, if set, replaces Times by a draw for each trajectory.
	OwnTimes func(rng *rand.Rand) []float64

	// Start draws a first state into x, which is [channel, grid...].
	Start func(rng *rand.Rand, grid []int, x []float64)
	// Given, if set, then replaces the values that follow from an environment's parameters.
	Given func(params, x []float64)
	// SharedStarts gives every environment the same starts.
	SharedStarts bool
	// SpinUp is how long a start runs under Envs[0] before the first sample.
	SpinUp float64

	// Drive, if set, draws a trajectory's input, which the data calls "u".
	Drive func(rng *rand.Rand) func(t float64) float64

	// Equation returns the vector field of one trajectory, and the longest step
	// that integrates it well; under 0 the steps follow their error, and may be
	// stiff. Each call's field is used by one goroutine.
	Equation func(s Setup) (field ode.Field[float64], step float64)
}

// Env is one environment.
type Env struct {
	Params      []float64
	Train, Test int    // numbers of trajectories
	Label       string // by default its position
}

// Setup is what an equation depends on.
type Setup struct {
	Params []float64
	Grid   []int
	Drive  func(t float64) float64 // zero if the benchmark has none
}

var catalogue = map[string]func() *Benchmark{
	"lv": lotkaVolterra, "pendulum": pendulum, "driven-pendulum": drivenPendulum, "lorenz": lorenz, "selkov": selkov,
	"gs": grayScott, "ns": navierStokes, "fisher": fisher, "heat": heat,
}

// Names lists the built-in systems.
func Names() []string { return slices.Sorted(maps.Keys(catalogue)) }

// Lookup returns a built-in system.
func Lookup(name string) (*Benchmark, error) {
	build, ok := catalogue[name]
	if !ok {
		return nil, fmt.Errorf("system %q is not one of %s", name, strings.Join(Names(), ", "))
	}
	b := build()
	b.Name = name
	return b, nil
}

// EvenTimes returns n times, spacing apart, from 0.
func EvenTimes(n int, spacing float64) []float64 {
	times := make([]float64, n)
	for k := range times {
		times[k] = float64(k) * spacing
	}
	return times
}

// Box returns a Start that draws channel c uniformly between ranges[c][0] and
// ranges[c][1].
func Box(ranges ...[2]float64) func(*rand.Rand, []int, []float64) {
	return func(rng *rand.Rand, _ []int, x []float64) {
		for i := range x {
			r := ranges[i*len(ranges)/len(x)]
			x[i] = uniform(rng, r[0], r[1])
		}
	}
}

// Envs returns one environment for each list of parameters, all of one size.
func Envs(train, test int, params ...[]float64) []Env {
	envs := make([]Env, len(params))
	for e, p := range params {
		envs[e] = Env{Params: p, Train: train, Test: test}
	}
	return envs
}

func uniform(rng *rand.Rand, low, high float64) float64 { return low + (high-low)*rng.Float64() }
