package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/ode"
	"github.com/dynainfer-go/dynainfer/systems"
)

// source is a benchmark with changes, and damage done to its data.
type source struct {
	system string
	noise  float64
	change func(b *systems.Benchmark, rng *rand.Rand)
	damage []damage
}

type damage func(d *dynainfer.Dataset, rng *rand.Rand)

func (s source) split(name string, seed uint64) *dynainfer.Dataset {
	b, rng := must(systems.Lookup(s.system)), rand.New(rand.NewPCG(seed, 2))
	if s.change != nil {
		s.change(b, rng)
	}
	d := must(b.Simulate(context.Background(), name, systems.Options{Seed: seed, Noise: s.noise}))
	for _, damage := range s.damage {
		damage(d, rng)
	}
	return d
}

func (s source) train(seed uint64) *dynainfer.Dataset { return s.split(systems.Train, seed) }

func (s source) with(more ...damage) source {
	s.damage = slices.Concat(s.damage, more)
	return s
}

func eachValue(d *dynainfer.Dataset, change func(value float64, channel int) float64) {
	for _, tr := range d.Trajectories {
		for i, v := range tr.States {
			tr.States[i] = change(v, i/d.Points()%len(d.Channels))
		}
	}
}

func gaps(d *dynainfer.Dataset, rng *rand.Rand) {
	eachValue(d, func(v float64, _ int) float64 {
		if rng.Float64() < 0.15 {
			return math.NaN()
		}
		return v
	})
}

// spikes moves 1% of the values by two to six times the spread of Lotka-Volterra.
func spikes(d *dynainfer.Dataset, rng *rand.Rand) {
	eachValue(d, func(v float64, _ int) float64 {
		if rng.Float64() < 0.01 {
			return v + math.Copysign(0.64*(2+4*rng.Float64()), rng.NormFloat64())
		}
		return v
	})
}

// awkwardUnits scales channels by 1e-6 and 1e6 in turn, and makes times epoch seconds.
func awkwardUnits(d *dynainfer.Dataset, _ *rand.Rand) {
	eachValue(d, func(v float64, c int) float64 { return v * []float64{1e-6, 1e6}[c%2] })
	for i := range d.Trajectories {
		times := slices.Clone(d.Trajectories[i].Times)
		for k := range times {
			times[k] = 1.7e9 + 86400*float64(i) + 60*times[k]
		}
		d.Trajectories[i].Times = times
	}
}

func firstChannelOnly(d *dynainfer.Dataset, _ *rand.Rand) {
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		for k := range tr.Times {
			tr.States[k] = tr.States[k*len(d.Channels)]
		}
		tr.States = tr.States[:len(tr.Times)]
	}
	d.Channels = d.Channels[:1]
}

// unevenTimes jitters each sample by up to 30% of the spacing, and varies the length.
func unevenTimes(b *systems.Benchmark, _ *rand.Rand) {
	b.OwnTimes = func(rng *rand.Rand) []float64 {
		times := slices.Clone(b.Times[:len(b.Times)/2+rng.IntN(len(b.Times)/2+1)])
		for k := 1; k < len(times); k++ {
			times[k] += 0.3 * b.Times[1] * (2*rng.Float64() - 1)
		}
		return times
	}
}

// sized keeps the first environments, at these sizes and with starts of their own.
func sized(sizes ...int) func(*systems.Benchmark, *rand.Rand) {
	return func(b *systems.Benchmark, _ *rand.Rand) {
		b.Envs, b.SharedStarts = b.Envs[:len(sizes)], false
		for e, size := range sizes {
			b.Envs[e].Train = size
		}
	}
}

// lvGrid spreads the two interaction rates over a grid of environments.
func lvGrid(rows, columns int) func(*systems.Benchmark, *rand.Rand) {
	return func(b *systems.Benchmark, _ *rand.Rand) {
		first := b.Envs[0]
		b.Envs, b.SharedStarts = nil, false
		for i := range rows * columns {
			env := first
			env.Params = slices.Clone(first.Params)
			env.Params[slices.Index(b.Parameters, "beta")] = 0.5 + 0.15*float64(i%columns)
			env.Params[slices.Index(b.Parameters, "delta")] = 0.5 + 0.15*float64(i/columns)
			b.Envs = append(b.Envs, env)
		}
	}
}

// eachItsOwn gives every trajectory its own value of the first parameter.
func eachItsOwn(draw func(centre float64, rng *rand.Rand) float64) func(*systems.Benchmark, *rand.Rand) {
	return func(b *systems.Benchmark, rng *rand.Rand) {
		groups := b.Envs
		b.Envs = nil
		for label, env := range groups {
			for range env.Train {
				params := slices.Clone(env.Params)
				params[0] = draw(params[0], rng)
				b.Envs = append(b.Envs, systems.Env{Params: params, Train: 1, Test: 1, Label: strconv.Itoa(label)})
			}
		}
	}
}

func twoRegions(b *systems.Benchmark, _ *rand.Rand) {
	sized(24)(b, nil)
	regions := []func(*rand.Rand, []int, []float64){
		systems.Box([2]float64{-0.3, 0.3}, [2]float64{-0.2, 0.2}),
		systems.Box([2]float64{2*math.Pi + 1, 2*math.Pi + 1.5}, [2]float64{-0.2, 0.2}),
	}
	b.Start = func(rng *rand.Rand, grid []int, x []float64) { regions[rng.IntN(2)](rng, grid, x) }
}

// spliced labels the series that change environment halfway.
const spliced = "spliced"

// splices adds series that change to another environment at half time.
func splices(count int) func(*systems.Benchmark, *rand.Rand) {
	return func(b *systems.Benchmark, rng *rand.Rand) {
		pure, equation, n := b.Envs, b.Equation, len(b.Envs[0].Params)
		b.SharedStarts = false
		for range count {
			pair := rng.Perm(len(pure))
			b.Envs = append(b.Envs, systems.Env{Params: slices.Concat(pure[pair[0]].Params, pure[pair[1]].Params), Train: 1, Test: 1, Label: spliced})
		}
		for e := range pure {
			b.Envs[e].Params = slices.Repeat(b.Envs[e].Params, 2)
		}
		b.Parameters = slices.Repeat(b.Parameters, 2)
		b.Equation = func(s systems.Setup) (ode.Field[float64], float64) {
			before, step := equation(systems.Setup{Params: s.Params[:n]})
			after, _ := equation(systems.Setup{Params: s.Params[n:]})
			return ode.Func[float64](func(dst, x []float64, t float64) {
				if t < b.Times[len(b.Times)/2] {
					before.Rate(dst, x, t)
				} else {
					after.Rate(dst, x, t)
				}
			}), step
		}
	}
}

// custom replaces the equation by one that no built-in system has.
func custom(rate func(dst, x, p []float64), times []float64, start [][2]float64, params ...[]float64) func(*systems.Benchmark, *rand.Rand) {
	return func(b *systems.Benchmark, _ *rand.Rand) {
		b.Channels, b.Parameters = make([]string, len(start)), make([]string, len(params[0]))
		b.Envs, b.Times, b.Start, b.SharedStarts = systems.Envs(8, 16, params...), times, systems.Box(start...), false
		b.Equation = func(s systems.Setup) (ode.Field[float64], float64) {
			return ode.Func[float64](func(dst, x []float64, _ float64) { rate(dst, x, s.Params) }), times[1] / 20
		}
	}
}

// Equations that no polynomial describes.
var (
	monod = custom(func(dst, x, p []float64) {
		uptake := p[0] * x[1] / (p[1] + x[1]) * x[0]
		dst[0], dst[1] = uptake-0.1*x[0], 0.3*(3-x[1])-2*uptake
	}, systems.EvenTimes(30, 0.5), [][2]float64{{0.1, 1}, {0.5, 4}}, []float64{0.5, 0.5}, []float64{0.8, 0.5}, []float64{0.8, 2}, []float64{1.2, 1})
	repressilator = custom(func(dst, x, p []float64) {
		for i := range dst {
			repressor := x[(i+2)%3]
			dst[i] = p[0]/(1+repressor*repressor*repressor) - p[1]*x[i]
		}
	}, systems.EvenTimes(40, 0.3), [][2]float64{{0, 3}, {0, 3}, {0, 3}}, []float64{3, 1}, []float64{5, 1}, []float64{3, 0.6})
)
