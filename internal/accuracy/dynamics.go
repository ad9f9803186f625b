package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/equation"
	"github.com/dynainfer-go/dynainfer/systems"
)

// enzyme binds its substrate within milliseconds, and takes hours to use it up.
func enzyme(groups int) simulation {
	times := []float64{0}
	for k := range 33 {
		times = append(times, 1e-4*math.Pow(10, float64(k)/4))
	}
	text := fmt.Sprintf("S' = -400*S*(0.001 - C) + 200*C; C' = 400*S*(0.001 - C) - (200 + k)*C; k ~ %s; S(0) ~ 0.5 to 2; C(0) = 0", strings.Join([]string{"0.5", "0.8", "1.3"}[:groups], ", "))
	return func(seed uint64) *dynainfer.Dataset {
		b := must(equation.Benchmark(must(equation.Parse(text)), times))
		return must(b.Simulate(context.Background(), systems.Train, systems.Options{Seed: seed, Noise: 0.01, PerEnv: 24 / groups}))
	}
}

// delayed follows a rate of the state now and a while before, from a level past.
func delayed(samples int, step, delay, x, noise float64, rng *rand.Rand, rate func(x, before float64) float64) dynainfer.Trajectory {
	h := step / 200
	past := []float64{x}
	return sampled(systems.EvenTimes(samples, step), func(t float64) float64 {
		for float64(len(past)) <= t/h+0.5 {
			x += h * rate(x, past[max(0, len(past)-1-int(math.Round(delay/h)))])
			past = append(past, x)
		}
		return x + noise*rng.NormFloat64()
	})
}

func hutchinson(groups int) simulation {
	return each(24, groups, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		return delayed(80, 0.5, 2.8+0.4*float64(group), 0.2+1.3*rng.Float64(), 0.01, rng, func(x, before float64) float64 { return 0.5 * x * (1 - before) })
	})
}

func mackeyGlass(groups int) simulation {
	return each(24, groups, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		return delayed(120, 2, 17+2*float64(group), 0.4+rng.Float64(), 0.005, rng, func(x, before float64) float64 {
			return 0.2*before/(1+math.Pow(before, 10)) - 0.1*x
		})
	})
}
