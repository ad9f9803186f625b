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

func wideNames(channels int) (names []string) {
	for c := range channels {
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
	return ringOf(wideChannels, forcings, count, noise, draw)
}

func ringOf(channels int, forcings []float64, count int, noise float64, draw uint64) *dynainfer.Dataset {
	const step, substeps = 0.04, 100
	d, starts, errors := &dynainfer.Dataset{Channels: wideNames(channels)}, random(draw), random(draw+1000)
	for i := range count {
		tr, x := dynainfer.Trajectory{Times: systems.EvenTimes(wideSamples, step), Label: strconv.Itoa(i % len(forcings))}, make([]float64, channels)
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
	d.Channels = wideNames(wideChannels)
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

func TestForecastsOfManyChannelsSeeThroughNoiseAndGaps(t *testing.T) {
	eachWide(t, func(t *testing.T, w wide, m *dynainfer.Model) {
		const prefix, ahead = 20, 4
		data, clean := w.data(w.constants, 20, w.noise, 2), w.data(w.constants, 20, 0, 2)
		for _, tr := range data.Trajectories {
			for cell := 3; cell < prefix*wideChannels; cell += 13 {
				tr.States[cell] = math.NaN()
			}
		}
		var squares, covered, after float64
		for i, f := range must(m.Forecast(t.Context(), data, dynainfer.Query{Prefix: prefix, Band: 0.9})) {
			if f.Env != i%2 {
				t.Errorf("trajectory %d is of environment %d", i, f.Env)
			}
			for cell, v := range clean.Trajectories[i].States[:prefix*wideChannels] {
				squares += squared(f.States[cell]-v) / float64(20*prefix*wideChannels)
			}
			for cell := prefix * wideChannels; cell < (prefix+ahead)*wideChannels; cell++ {
				if v := data.Trajectories[i].States[cell]; v > f.Lower[cell] && v < f.Upper[cell] {
					covered++
				}
				after++
			}
		}
		if math.Sqrt(squares) > 0.75*w.noise || covered < 0.8*after || covered > 0.98*after {
			t.Errorf("the prefix is off by %.3f under noise of %v, and the bands cover %.3f", math.Sqrt(squares), w.noise, covered/after)
		}
	})
}

func TestManyChannelsAdapt(t *testing.T) {
	eachWide(t, func(t *testing.T, w wide, m *dynainfer.Model) {
		r := must(m.Adapt(t.Context(), w.data([]float64{w.constants[0], w.constants[1], w.novel}, 18, w.noise, 3), dynainfer.Settings{}))
		wantTrueLabels(t, r, 3)
	})
}

func TestAMonitorOfManyChannelsNamesAFaultySensor(t *testing.T) {
	eachWide(t, func(t *testing.T, w wide, m *dynainfer.Model) {
		const units, rate, from, faulty = 100, 0.01, 20, 7
		data := w.data(w.constants, units, w.noise, 4)
		for k := from; k < wideSamples; k++ {
			data.Trajectories[0].States[k*wideChannels+faulty] += 10 * w.noise
		}
		all := must(m.Monitor(rate)).Observe(nil, interleaved(data)...)
		if alarms := len(positions(all, alarmed)); float64(alarms) > 2*rate*float64(len(all))+wideSamples-from {
			t.Errorf("%d of %d rows have an alarm", alarms, len(all))
		}
		if s := all[(from+2)*units]; !s.Unexplained || s.Deviating[0] != faulty {
			t.Errorf("the fault gives %+v", s)
		}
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

// metered has a sensor for the product of two states, and one for that of a state and an input.
func metered(count int, draw uint64) *dynainfer.Dataset {
	const noise = 0.02
	d, errors := watched([]float64{1, 1.5}, count, noise, draw), random(draw+2000)
	d.Inputs = []string{"gain"}
	for i, plain := range (spirals{speeds: []float64{1, 1.5}, count: count, draw: draw}).data().Trajectories {
		tr := &d.Trajectories[i]
		for k := range tr.Times {
			x, y, gain := plain.States[2*k], plain.States[2*k+1], 1+0.3*errors.NormFloat64()
			tr.Inputs = append(tr.Inputs, gain)
			tr.States[k*wideChannels], tr.States[k*wideChannels+1] = x*y+noise*errors.NormFloat64(), gain*x+noise*errors.NormFloat64()
		}
	}
	return d
}

func TestACurvedSensorIsNoState(t *testing.T) {
	r := must(dynainfer.Fit(t.Context(), metered(16, 0), dynainfer.Settings{}))
	m := must(dynainfer.FromArrays(r.Model.Arrays(), nil))
	if wantTrueLabels(t, r, 2); !strings.Contains(m.Info().Network, "2 states behind") || slices.Max(m.Info().Noise) > 0.03 {
		t.Errorf("the model is a %s, with noise %.2g", m.Info().Network, m.Info().Noise)
	}
	data, whole := metered(4, 1), metered(4, 1)
	for _, tr := range data.Trajectories {
		tr.States[2], tr.States[wideChannels+1], tr.States[2*wideChannels], tr.Inputs[3] = math.NaN(), math.NaN(), 50, math.NaN()
	}
	for i, f := range must(m.Forecast(t.Context(), data, dynainfer.Query{Prefix: 10})) {
		for cell, v := range whole.Trajectories[i].States {
			if cell != 3*wideChannels+1 && !(math.Abs(f.States[cell]-v) < 0.2) {
				t.Fatalf("cell %d of trajectory %d is forecast as %.2f, and is %.2f", cell, i, f.States[cell], v)
			}
		}
	}
	state := whole.Trajectories[0].States[:wideChannels]
	start := spirals{speeds: []float64{1}, count: 1, draw: 1}.data().Trajectories[0].States
	x, y := start[0], start[1]
	if rate, want := must(m.Rate("0", 0, state, whole.Trajectories[0].Inputs[:1]))[0], x*x-y*y-2*spiralDecay*x*y; math.Abs(rate-want) > 0.1 {
		t.Errorf("the product has the rate %.3f, want %.3f", rate, want)
	}
}

func BenchmarkManyChannels(b *testing.B) {
	for _, channels := range []int{25, 50, 100, 200} {
		b.Run(strconv.Itoa(channels), func(b *testing.B) {
			data := ringOf(channels, []float64{7, 8, 9}, 24, 0.3, 0)
			for b.Loop() {
				b.ReportMetric(*must(dynainfer.Fit(b.Context(), data, dynainfer.Settings{Threads: 1})).ARI, "ARI")
			}
		})
	}
}
