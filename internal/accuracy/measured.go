package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// measuredCases have the troubles of measured data, and dynamics that are no plain flow.
func measuredCases() []testCase {
	selkov := source{system: "selkov", noise: 0.02}
	oneSelkov, onePendulum := source{system: "selkov", change: sized(24)}, source{system: "pendulum", noise: 0.02, change: sized(24)}
	list := []testCase{
		grouped("Oral dose, 8 samples, scatter, 10% error", oralDoses(0), 2, 0.9),
		grouped("The same, with a limit of detection", oralDoses(0.15), 2, 0.9),
		grouped("Gompertz curves with lags and blanks", wells, 4, 0.95),
		grouped("Damped oscillations on own baselines", baselines, 3, 0.95),
		grouped("Recovery, half seen once or twice", fewVisits, 2, 0.4),
		grouped("Sel'kov, drifting sensor", oneSelkov.with(drift).train, 1, 1),
		grouped("Pendulum, saturating sensor", onePendulum.with(saturation).train, 1, 1),
		grouped("Sel'kov, two levels of noise", oneSelkov.with(twoNoiseLevels).train, 1, 1),
		grouped("Births and deaths, counted", birthsAndDeaths, 1, 1),
		grouped("Random drive of two strengths", randomDrive, 2, 0.95),
		grouped("Sel'kov, a fill value and a sentinel", selkov.with(fillValues).train, 3, 0.95),
		{name: "Uniform noise alone", data: uniformNoise, judge: func(r run) (bool, float64) {
			return len(r.Model.Envs()) == 1 && slices.Contains(r.kinds(), "no-skill"), 0
		}},
		{name: "Oral dose, positive bands", data: oralDoses(0), judge: func(r run) (bool, float64) {
			forecasts := must(r.Model.Forecast(context.Background(), oralDoses(0)(r.seed+1000), dynainfer.Query{Prefix: 2, Band: 0.9, Threads: *threads}))
			return !slices.ContainsFunc(forecasts, func(f dynainfer.Forecast) bool { return slices.Min(f.Lower) < 0 }), 0
		}},
	}
	for _, kind := range []struct {
		name string
		data func(groups int) simulation
	}{{"Saturable elimination of doses", infusions}, {"Draining tank, held inflow", heldInflow}, {"Cooling, late heater", lateHeater}, {"Ricker's map", ricker}, {"Adler's phase, wrapped", adler},
		{"Stiff enzyme kinetics, over eight decades", enzyme}, {"Hutchinson's equation, three delays", hutchinson}, {"Mackey-Glass, three delays", mackeyGlass}} {
		list = append(list, grouped(kind.name, kind.data(3), 3, 0.95), grouped(kind.name+", one environment", kind.data(1), 1, 1))
	}
	return list
}

type simulation = func(seed uint64) *dynainfer.Dataset

func grouped(name string, data simulation, envs int, leastARI float64) testCase {
	return testCase{name: name, data: data, judge: func(r run) (bool, float64) { return len(r.Model.Envs()) == envs && r.ari >= leastARI, 0 }}
}

// each draws trajectories of one channel, which take the groups in turn. Those with inputs have one.
func each(count, groups int, draw func(group int, rng *rand.Rand) dynainfer.Trajectory) simulation {
	return func(seed uint64) *dynainfer.Dataset {
		d, rng := &dynainfer.Dataset{Channels: []string{"y"}}, rand.New(rand.NewPCG(seed, 3))
		for i := range count {
			tr := draw(i%groups, rng)
			if tr.Label = strconv.Itoa(i % groups); tr.Inputs != nil {
				d.Inputs = []string{"u"}
			}
			d.Trajectories = append(d.Trajectories, tr)
		}
		return d
	}
}

// sampled calls value for each time, in order.
func sampled(times []float64, value func(t float64) float64) dynainfer.Trajectory {
	tr := dynainfer.Trajectory{Times: times}
	for _, t := range times {
		tr.States = append(tr.States, value(t))
	}
	return tr
}

func logNormal(rng *rand.Rand, deviation float64) float64 {
	return math.Exp(deviation * rng.NormFloat64())
}

func oralDoses(limit float64) simulation {
	return each(40, 2, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		uptake, elimination, size := 1.5*logNormal(rng, 0.15), []float64{0.07, 0.22}[group]*logNormal(rng, 0.12), 8*logNormal(rng, 0.2)
		return sampled([]float64{0.5, 1, 2, 4, 6, 9, 14, 24}, func(t float64) float64 {
			return max(size*(math.Exp(-elimination*t)-math.Exp(-uptake*t))*logNormal(rng, 0.1), limit)
		})
	})
}

var (
	wells = each(48, 4, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		top, rate, lag := []float64{0, 1.2, 1.2, 0.7}[group]*logNormal(rng, 0.03), []float64{1, 0.6, 0.35, 0.6}[group], []float64{0, 5, 9, 7}[group]+0.2*rng.NormFloat64()
		return sampled(systems.EvenTimes(60, 0.4), func(t float64) float64 {
			return 0.09 + top*math.Exp(-math.Exp(-rate*(t-lag))) + 0.004*rng.NormFloat64()
		})
	})
	baselines = each(30, 3, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		level, size := 100+15*rng.NormFloat64(), 8+4*rng.Float64()
		return sampled(systems.EvenTimes(30, 0.25), func(t float64) float64 {
			return level + size*math.Exp(-0.3*t)*math.Cos((1+0.6*float64(group))*t) + 0.1*rng.NormFloat64()
		})
	})
	fewVisits = each(100, 2, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		times, start := []float64{0}, 20+3*rng.NormFloat64()
		for range []int{0, 1, 5, 6}[rng.IntN(4)] {
			times = append(times, times[len(times)-1]+1+rng.Float64())
		}
		return sampled(times, func(t float64) float64 {
			return 80 - (80-start)*math.Exp(-[]float64{0.08, 0.3}[group]*t) + rng.NormFloat64()
		})
	})
	birthsAndDeaths = each(30, 1, func(_ int, rng *rand.Rand) dynainfer.Trajectory {
		count, now := float64(20+rng.IntN(20)), 0.0
		return sampled(systems.EvenTimes(40, 0.4), func(t float64) float64 {
			for ; now < t; now += rng.ExpFloat64() / (count*(1.5+count/400) + 1e-9) {
				if count > 0 {
					count += math.Copysign(1, 1-rng.Float64()*(1.5+count/400))
				}
			}
			return count
		})
	})
	randomDrive = each(30, 2, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		x := rng.NormFloat64()
		return sampled(systems.EvenTimes(80, 1), func(float64) float64 {
			x = 0.8*x + []float64{0.3, 1}[group]*rng.NormFloat64()
			return x
		})
	})
	uniformNoise = each(24, 1, func(_ int, rng *rand.Rand) dynainfer.Trajectory {
		return sampled(systems.EvenTimes(50, 1), func(float64) float64 { return rng.Float64() })
	})
)

func drift(d *dynainfer.Dataset, rng *rand.Rand) {
	var off [2]float64
	eachValue(d, func(v float64, c int) float64 {
		off[c] = 0.9*off[c] + 0.015*rng.NormFloat64()
		return v + off[c]
	})
}

func saturation(d *dynainfer.Dataset, _ *rand.Rand) {
	eachValue(d, func(v float64, _ int) float64 { return min(v, 1) })
}

func twoNoiseLevels(d *dynainfer.Dataset, rng *rand.Rand) {
	for i, tr := range d.Trajectories {
		for j := range tr.States {
			tr.States[j] += []float64{0.004, 0.05}[i%2] * rng.NormFloat64()
		}
	}
}

func fillValues(d *dynainfer.Dataset, rng *rand.Rand) {
	for i, v := range []float64{1e30, -999} {
		states := d.Trajectories[i].States
		states[rng.IntN(len(states))] = v
	}
}

// driven follows a rate in fine steps. Before each interval, next gives the sample's input, that
// which acts until the next sample, and a jump.
func driven(samples int, x, noise float64, rng *rand.Rand, rate func(x, u float64) float64, next func(given []float64) (input, acting, jump float64)) (tr dynainfer.Trajectory) {
	const steps = 200
	for k := range samples {
		input, acting, jump := next(tr.Inputs)
		tr.Times, tr.States, tr.Inputs = append(tr.Times, float64(k)), append(tr.States, x+noise*rng.NormFloat64()), append(tr.Inputs, input)
		x += jump
		for range steps {
			x += rate(x, acting) / steps
		}
	}
	return tr
}

func infusions(groups int) simulation {
	return each(24, groups, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		rate := func(x, _ float64) float64 { return -(1 + 0.7*float64(group)) * x / (4 + x) }
		return driven(40, 2*rng.Float64(), 0.02, rng, rate, func(given []float64) (input, acting, jump float64) {
			if len(given) > 0 && given[len(given)-1] == 0 && rng.Float64() < 0.15 {
				input = 50 + 50*rng.Float64()
			}
			return input, 0, input / 30
		})
	})
}

func heldInflow(groups int) simulation {
	return each(24, groups, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		rate := func(x, u float64) float64 { return u - (0.3+0.12*float64(group))*math.Sqrt(x) }
		return driven(50, 1+2*rng.Float64(), 0.01, rng, rate, func([]float64) (input, acting, jump float64) {
			input = 0.2 + 0.8*rng.Float64()
			return input, input, 0
		})
	})
}

func lateHeater(groups int) simulation {
	return each(24, groups, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		rate := func(x, u float64) float64 { return (0.1 + 0.08*float64(group)) * (20 + u - x) }
		return driven(70, 20+10*rng.Float64(), 0.05, rng, rate, func(given []float64) (input, acting, jump float64) {
			if input = 15 * rng.Float64(); len(given) > 0 && rng.Float64() < 0.8 {
				input = given[len(given)-1]
			}
			return input, append(given, input)[max(len(given)-7, 0)], 0
		})
	})
}

func ricker(groups int) simulation {
	return each(24, groups, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		n := 0.2 + 1.5*rng.Float64()
		return sampled(systems.EvenTimes(30, 1), func(float64) float64 {
			n *= math.Exp((2.9 - 0.25*float64(group)) * (1 - n))
			return n + 0.005*rng.NormFloat64()
		})
	})
}

func adler(groups int) simulation {
	return each(24, groups, func(group int, rng *rand.Rand) dynainfer.Trajectory {
		rate := func(x, _ float64) float64 { return 0.5 - (0.1+0.15*float64(group))*math.Sin(x) }
		tr := driven(50, 2*math.Pi*rng.Float64(), 0.02, rng, rate, func([]float64) (input, acting, jump float64) { return 0, 0, 0 })
		for k, v := range tr.States {
			tr.States[k] = math.Remainder(v*180/math.Pi, 360)
		}
		tr.Inputs = nil
		return tr
	})
}
