package dynainfer_test

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// wide describes data of more channels than a full covariance takes.
type wide struct {
	// data returns trajectories that take the given constants in turn.
	data      func(constants []float64, count int, noise float64, draw uint64) *dynainfer.Dataset
	constants []float64
	novel     float64
	noise     float64
	network   string // a part of its description
	fit       func() *dynainfer.Result
}

func newWide(w wide) wide {
	w.fit = sync.OnceValue(func() *dynainfer.Result {
		return must(dynainfer.Fit(context.Background(), w.data(w.constants, 16, w.noise, 0), dynainfer.Settings{Seed: *dataSeed}))
	})
	return w
}

var (
	coupledRing    = newWide(wide{data: ring, constants: []float64{6, 9}, novel: 13, noise: 0.2, network: "sparse polynomial"})
	watchedSpirals = newWide(wide{data: watched, constants: []float64{1, 1.5}, novel: 2.2, noise: 0.2, network: "2 states behind"})
)

const wideChannels, wideSamples = 20, spiralSamples

func wideNames() (names []string) {
	for c := range wideChannels {
		names = append(names, "x"+strconv.Itoa(c))
	}
	return names
}

// ringRates is the chaotic system of Lorenz (1996).
func ringRates(x []float64, forcing float64) []float64 {
	rates, n := make([]float64, len(x)), len(x)
	for i := range rates {
		rates[i] = (x[(i+1)%n]-x[(i+n-2)%n])*x[(i+n-1)%n] - x[i] + forcing
	}
	return rates
}

func ring(forcings []float64, count int, noise float64, draw uint64) *dynainfer.Dataset {
	const step, substeps = 0.04, 100
	d, starts, errors := &dynainfer.Dataset{Channels: wideNames()}, random(draw), random(draw+1000)
	for i := range count {
		tr, x := dynainfer.Trajectory{Times: systems.EvenTimes(wideSamples, step), Label: strconv.Itoa(i % len(forcings))}, make([]float64, wideChannels)
		for c := range x {
			x[c] = 2 + 3*starts.NormFloat64()
		}
		for k := range wideSamples * substeps {
			for c, rate := range ringRates(x, forcings[i%len(forcings)]) {
				if k%substeps == 0 {
					tr.States = append(tr.States, x[c]+noise*errors.NormFloat64())
				}
				x[c] += rate * step / substeps
			}
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

// watched shows spirals from many sides.
func watched(speeds []float64, count int, noise float64, draw uint64) *dynainfer.Dataset {
	d, errors := spirals{speeds: speeds, count: count, draw: draw}.data(), random(draw+1000)
	d.Channels = wideNames()
	for i, tr := range d.Trajectories {
		d.Trajectories[i].States = nil
		for state := range slices.Chunk(tr.States, 2) {
			for c := range wideChannels {
				sin, cos := math.Sincos(float64(c))
				d.Trajectories[i].States = append(d.Trajectories[i].States, 3+cos*state[0]+sin*state[1]+noise*errors.NormFloat64())
			}
		}
	}
	return d
}

func eachWide(t *testing.T, test func(t *testing.T, w wide, m *dynainfer.Model)) {
	for name, w := range map[string]wide{"coupled": coupledRing, "watched": watchedSpirals} {
		t.Run(name, func(t *testing.T) { test(t, w, must(dynainfer.FromArrays(w.fit().Model.Arrays(), nil))) })
	}
}

func TestManyChannelsGetLabelsAndNoiseLevels(t *testing.T) {
	eachWide(t, func(t *testing.T, w wide, m *dynainfer.Model) {
		wantTrueLabels(t, w.fit(), 2)
		if info := m.Info(); !strings.Contains(info.Network, w.network) || len(info.Noise) != wideChannels || slices.Min(info.Noise) < 0.7*w.noise || slices.Max(info.Noise) > 1.3*w.noise {
			t.Errorf("the model is a %s, with noise %.2g", info.Network, info.Noise)
		}
		if one := must(dynainfer.Fit(t.Context(), w.data(w.constants[:1], 12, w.noise, 1), dynainfer.Settings{})); len(one.Model.Envs()) != 1 {
			t.Errorf("one environment is taken for %d", len(one.Model.Envs()))
		}
	})
}

func TestManyChannelsAdapt(t *testing.T) {
	eachWide(t, func(t *testing.T, w wide, m *dynainfer.Model) {
		r := must(m.Adapt(t.Context(), w.data([]float64{w.constants[0], w.constants[1], w.novel}, 18, w.noise, 3), dynainfer.Settings{}))
		wantTrueLabels(t, r, 3)
	})
}

func TestSparseCouplingsAreWrittenOut(t *testing.T) {
	m := coupledRing.fit().Model
	x := must(m.Explain())
	if x.Kind != dynainfer.ByPolynomial {
		t.Fatalf("the explanation is by %s", x.Kind)
	}
	text := x.Environments[0].Equations.Get("x5").Text
	if !regexp.MustCompile(`- (0\.9\d*\*|1\.0\d*\*)?x3\*x4 \+ (0\.9\d*\*|1\.0\d*\*)?x4\*x6$`).MatchString(text) {
		t.Errorf("x5' = %s", text)
	}
}

func TestAReadoutHasRatesAndMeasuresInTheSensors(t *testing.T) {
	m, state := watchedSpirals.fit().Model, make([]float64, wideChannels)
	for c := range state {
		state[c] = 3 + math.Cos(float64(c))
	}
	for c, rate := range must(m.Rate("0", 0, state, nil)) {
		if want := math.Sin(float64(c)) - spiralDecay*math.Cos(float64(c)); math.Abs(rate-want) > 0.06 {
			t.Errorf("sensor %d has the rate %.3f, want %.3f", c, rate, want)
		}
	}
	if level := must(m.Explain()).Environments[1].Measures.Get("x19: mean level"); math.Abs(level.Value-3) > 0.3 {
		t.Errorf("the last sensor's level is %+v", level)
	}
}
