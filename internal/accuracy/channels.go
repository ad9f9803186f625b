package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// channelCases have many states, or many sensors on few.
func channelCases() []testCase {
	ring := func(forcings ...[]float64) simulation {
		return source{system: "lv", noise: 0.1, change: func(b *systems.Benchmark, rng *rand.Rand) {
			custom(lorenz96, systems.EvenTimes(50, 0.05), slices.Repeat([][2]float64{{-4, 8}}, 40), forcings...)(b, rng)
			sized(slices.Repeat([]int{24 / len(forcings)}, len(forcings))...)(b, rng)
		}}.train
	}
	watched := source{system: "lorenz"}.with(sensors(200, 0.2))
	alone := watched
	alone.change = sized(24)
	return []testCase{
		grouped("Lorenz-96, 40 channels, 10% noise", ring([]float64{7}, []float64{8}, []float64{9}), 3, 0.95),
		grouped("Lorenz-96, 40 channels, 10% noise, one environment", ring([]float64{8}), 1, 1),
		labelled("200 sensors on Lorenz's three states, 20% noise", watched, 0.95),
		grouped("200 sensors on Lorenz's three states, 20% noise, one environment", alone.train, 1, 1),
	}
}

func lorenz96(dst, x, forcing []float64) {
	n := len(x)
	for i := range dst {
		dst[i] = (x[(i+1)%n]-x[(i+n-2)%n])*x[(i+n-1)%n] - x[i] + forcing[0]
	}
}

// sensors replaces the channels by random mixtures of them. The noise of each is a share of its
// deviation, give or take a half.
func sensors(count int, noise float64) damage {
	return func(d *dynainfer.Dataset, rng *rand.Rand) {
		states, mixtures, levels := len(d.Channels), make([][]float64, count), make([]float64, count)
		d.Channels = nil
		for c := range mixtures {
			for range states {
				mixtures[c] = append(mixtures[c], rng.NormFloat64())
			}
			d.Channels, levels[c] = append(d.Channels, "s"+strconv.Itoa(c)), noise*math.Exp(rng.Float64()-0.5)
		}
		columns := make([][]float64, count)
		for i := range d.Trajectories {
			var shown []float64
			for state := range slices.Chunk(d.Trajectories[i].States, states) {
				for c, mixture := range mixtures {
					shown, columns[c] = append(shown, floats.Dot(mixture, state)), append(columns[c], floats.Dot(mixture, state))
				}
			}
			d.Trajectories[i].States = shown
		}
		for c := range levels {
			levels[c] *= stat.StdDev(columns[c], nil)
		}
		eachValue(d, func(v float64, c int) float64 { return v + levels[c]*rng.NormFloat64() })
	}
}
