package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

func cases() []testCase {
	noisyLV, noisyPendulum := source{system: "lv", noise: 0.05}, source{system: "pendulum", noise: 0.05}
	driven := source{system: "driven-pendulum", noise: 0.05, change: unevenTimes}.with(gaps)
	noisyLorenz := source{system: "lorenz", noise: 0.02}
	scattered := eachItsOwn(func(centre float64, rng *rand.Rand) float64 { return centre + 0.025*rng.NormFloat64() })
	uniform := eachItsOwn(func(_ float64, rng *rand.Rand) float64 { return 0.2 + 0.8*rng.Float64() })
	return []testCase{
		exact("LV", source{system: "lv"}),
		exact("Pendulum", source{system: "pendulum"}),
		exact("Lorenz", source{system: "lorenz"}),
		exact("Sel'kov", source{system: "selkov"}),
		exact("Monod growth", source{system: "lv", change: monod}),
		exact("Repressilator", source{system: "lv", change: repressilator}),
		exact("LV, groups of 30, 6 and 3", source{system: "lv", change: sized(30, 6, 3)}),
		exact("LV, 15 environments", source{system: "lv", change: lvGrid(3, 5)}),
		exact("LV, 20 environments", source{system: "lv", change: lvGrid(4, 5)}),
		exact("LV, one environment", source{system: "lv", change: sized(24)}),
		exact("Pendulum, one environment", source{system: "pendulum", change: sized(24)}),
		nearly("LV, 5% noise", noisyLV),
		nearly("LV, 5% noise, awkward units", noisyLV.with(awkwardUnits)),
		nearly("Driven pendulum, 5% noise, uneven, gaps", driven),
		nearly("Driven pendulum, the same, awkward units", driven.with(awkwardUnits)),
		nearly("Lorenz, 2% noise", noisyLorenz),
		nearly("Lorenz, 2% noise, awkward units", noisyLorenz.with(awkwardUnits)),
		nearly("Monod growth, 3% noise", source{system: "lv", noise: 0.03, change: monod}),
		nearly("Repressilator, 3% noise", source{system: "lv", noise: 0.03, change: repressilator}),
		exact("LV, 5% noise, one environment", source{system: "lv", noise: 0.05, change: sized(24)}),
		nearly("LV, 5% noise, 1% spikes", noisyLV.with(spikes)),
		nearly("Sel'kov, scatter 0.025", source{system: "selkov", change: scattered}),
		nearly("Sel'kov, scatter 0.025, 2% noise", source{system: "selkov", noise: 0.02, change: scattered}),
		nearly("Pendulum, angle only", source{system: "pendulum"}.with(firstChannelOnly)),
		nearly("Pendulum, angle only, 2% noise", source{system: "pendulum", noise: 0.02}.with(firstChannelOnly)),
		exact("Pendulum, two distant regions", source{system: "pendulum", change: twoRegions}),
		{name: "Sel'kov, uniform parameter", data: source{system: "selkov", change: uniform}.train, judge: func(r run) (bool, float64) {
			return slices.Contains(r.kinds(), "continuum"), 0
		}},
		{name: "LV, 5 spliced series", data: source{system: "lv", change: splices(5)}.train, judge: flagsSplices(100), figure: "%.0f%% of splices flagged"},
		// Under noise, half a series often cannot tell two environments apart.
		{name: "LV, 5% noise, 5 spliced series", data: source{system: "lv", noise: 0.05, change: splices(5)}.train, judge: flagsSplices(20), figure: "%.0f%% of splices flagged"},
		covered("LV, 5% noise, bands", noisyLV),
		covered("Pendulum, 5% noise, bands", noisyPendulum),
		calibrated("LV, 5% noise, probabilities", noisyLV),
		calibrated("Pendulum, 5% noise, probabilities", noisyPendulum),
		field(exact("Fisher-KPP on 18×28", source{system: "fisher"})),
		field(exact("Diffusion between walls", source{system: "heat"})),
	}
}

func field(c testCase) testCase {
	c.field = true
	return c
}

// labelled passes at an adjusted Rand index, unless the groups are called a continuum.
func labelled(name string, s source, least float64) testCase {
	return testCase{name: name, data: s.train, figure: "test MSE %.1e of the last value's", judge: func(r run) (bool, float64) {
		scores := must(r.Model.Evaluate(context.Background(), s.split(systems.Test, r.seed), dynainfer.Query{Threads: *threads}))
		if *verbose {
			fmt.Fprintf(os.Stderr, "  test ARI %.3f from %d samples, %d unexplained\n", *scores.ARI, scores.Prefix, scores.Unexplained)
		}
		return r.ari >= least && !slices.Contains(r.kinds(), "continuum"), scores.AfterMSE / scores.LastValueMSE
	}}
}

func exact(name string, s source) testCase  { return labelled(name, s, 1) }
func nearly(name string, s source) testCase { return labelled(name, s, 0.95) }

// flagsSplices passes if no whole series is flagged, and at least a percentage of the splices.
func flagsSplices(least float64) func(run) (bool, float64) {
	return func(r run) (bool, float64) {
		var splices, found, wrong float64
		for i, a := range r.Assignments {
			if r.labels[i] == spliced {
				splices++
			}
			if a.Switches && r.labels[i] == spliced {
				found++
			} else if a.Switches {
				wrong++
			}
		}
		flagged := 100 * found / splices
		return wrong == 0 && flagged >= least, flagged
	}
}

// covered passes if 90% bands hold 85% to 95% of the samples after the prefix.
func covered(name string, s source) testCase {
	return testCase{name: name, data: s.train, figure: "%.1f%% covered", judge: func(r run) (bool, float64) {
		test := s.split(systems.Test, r.seed)
		var inside, all float64
		for i, f := range must(r.Model.Forecast(context.Background(), test, dynainfer.Query{Band: 0.9, Threads: *threads})) {
			for j := r.Model.Info().Prefix * len(test.Channels) * test.Points(); j < len(f.States); j++ {
				if all++; f.Lower[j] <= test.Trajectories[i].States[j] && test.Trajectories[i].States[j] <= f.Upper[j] {
					inside++
				}
			}
		}
		return math.Abs(inside/all-0.9) <= 0.05, 100 * inside / all
	}}
}

// calibrated passes if labels given a probability of 0.7 to 0.9, from short
// prefixes, are right 70% to 90% of the time.
func calibrated(name string, s source) testCase {
	return testCase{name: name, data: s.train, figure: "%.1f%% right", judge: func(r run) (bool, float64) {
		envOf := map[string]int{}
		for i, label := range r.labels {
			envOf[label] = r.Assignments[i].Env
		}
		var right, all float64
		for draw := range uint64(30) { // or chance alone would miss the range in one fit of five
			test := s.split(systems.Test, r.seed+1000*draw)
			for prefix := 2; prefix <= 4; prefix++ {
				for i, a := range must(r.Model.Assign(context.Background(), test, dynainfer.Query{Prefix: prefix, Threads: *threads})) {
					if math.Abs(a.Probability-0.8) > 0.1 {
						continue
					}
					if all++; a.Env == envOf[test.Trajectories[i].Label] {
						right++
					}
				}
			}
		}
		return math.Abs(right/all-0.8) <= 0.1, 100 * right / all
	}}
}
