package dynainfer_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// gestures follow the clock: all start at rest, and each group has two bumps at times of its own.
func gestures(count int, draw uint64, peaks ...float64) *dynainfer.Dataset {
	d, rng := &dynainfer.Dataset{Channels: []string{"y"}}, random(draw)
	for i := range count {
		peak, height := peaks[i%len(peaks)], 1+0.1*rng.NormFloat64()
		tr := dynainfer.Trajectory{Times: systems.EvenTimes(36, 1), Label: strconv.FormatFloat(peak, 'g', -1, 64)}
		for _, t := range tr.Times {
			tr.States = append(tr.States, height*(math.Exp(-squared(t-peak)/6)-math.Exp(-squared(t-peak-18)/12))+0.02*rng.NormFloat64())
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

var gestureFit = sync.OnceValue(func() *dynainfer.Result {
	return must(dynainfer.Fit(background, gestures(24, 0, 5, 9), dynainfer.Settings{}))
})

func TestDataWithoutALawIsGroupedByShape(t *testing.T) {
	r := gestureFit()
	wantTrueLabels(t, r, 2)
	if !r.Model.Info().ByShape || !hasFinding(r, "by-shape") || r.Counts[2] < 0.8 || r.Evidence[0].Envs < 2 {
		t.Errorf("%s, with findings %v and counts %v", r.Model.Info().Network, r.Findings, r.Counts)
	}
	test, q := gestures(40, 1, 5, 9), dynainfer.Query{Band: 0.9}
	scores := must(r.Model.Evaluate(t.Context(), test, q))
	if covered := coverage(t, r.Model, test, q); *scores.ARI != 1 || scores.AfterMSE > 3*squared(0.02) || covered < 0.83 || covered > 0.97 {
		t.Errorf("%+v, and the bands cover %.2f", scores, covered)
	}
	if _, err := r.Model.Rate("0", 0, []float64{1}, nil); !errors.Is(err, dynainfer.ErrNoLaw) {
		t.Errorf("asked for a rate: %v", err)
	}
	if x := must(r.Model.Explain()); x.Kind != dynainfer.ByMeasures || x.Environments[0].Measures == nil {
		t.Errorf("the explanation is %+v", x)
	}
}

func TestALawUnderHeavyNoiseIsNotTakenForShapes(t *testing.T) {
	r := must(dynainfer.Fit(t.Context(), spirals{speeds: []float64{1, 2}, count: 16, noise: 0.25}.data(), dynainfer.Settings{}))
	if wantTrueLabels(t, r, 2); r.Model.Info().ByShape {
		t.Error("the clock won")
	}
}

func TestAClockIsStoredWhole(t *testing.T) {
	m, test, q := gestureFit().Model, gestures(4, 1, 5, 9), dynainfer.Query{Band: 0.8}
	again := must(dynainfer.FromArrays(m.Arrays(), nil))
	if !reflect.DeepEqual(must(m.Forecast(t.Context(), test, q)), must(again.Forecast(t.Context(), test, q))) || !reflect.DeepEqual(m.Info(), again.Info()) {
		t.Error("the stored model answers otherwise")
	}
}

func TestAClockAdaptsAndKeepsItsOldForecasts(t *testing.T) {
	m, test := gestureFit().Model, gestures(4, 1, 5, 9)
	r := must(m.Adapt(t.Context(), gestures(16, 2, 5, 13), dynainfer.Settings{}))
	if *r.ARI != 1 || len(r.Model.Envs()) != 3 || r.Assignments[0].Env != 0 {
		t.Errorf("ARI %.2f with %d environments", *r.ARI, len(r.Model.Envs()))
	}
	before, after := must(m.Forecast(t.Context(), test, dynainfer.Query{})), must(r.Model.Forecast(t.Context(), test, dynainfer.Query{}))
	if !slices.EqualFunc(before, after, func(a, b dynainfer.Forecast) bool { return slices.Equal(a.States, b.States) }) {
		t.Error("the old environments forecast otherwise")
	}
}

func TestTheClockCanBeAskedForAndRuledOut(t *testing.T) {
	data := gestures(12, 0, 5, 9)
	data.Trajectories[1].Pin = "late"
	r := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{Net: dynainfer.Clock, Envs: 2, Holdout: 0.25}))
	if wantTrueLabels(t, r, 2); r.Model.Envs()[r.Assignments[3].Env] != "late" || r.Trials != nil || r.Holdout.MSE > r.Holdout.LastValueMSE {
		t.Errorf("environments %v after trials %v, with %+v", r.Model.Envs(), r.Trials, r.Holdout)
	}
	if fitLinear(data, dynainfer.Settings{}).Model.Info().ByShape {
		t.Error("a clock replaced the network that was asked for")
	}
	if _, err := dynainfer.Fit(t.Context(), gestures(3, 0, 5), dynainfer.Settings{Net: dynainfer.Clock}); !errors.Is(err, dynainfer.ErrSetting) {
		t.Errorf("three trajectories give %v", err)
	}
}

func drifting() *dynainfer.Dataset {
	rng, drift := random(1), [2]float64{}
	data := spirals{speeds: []float64{1}, count: 30, start: func(radius, angle float64, _ int) (float64, float64) { return radius, angle / 2 }}.data()
	for _, tr := range data.Trajectories {
		for j := range tr.States {
			drift[j%2] = 0.9*drift[j%2] + 0.06*rng.NormFloat64()
			tr.States[j] += drift[j%2]
		}
	}
	return data
}

func TestADriftingSensorIsOneEnvironment(t *testing.T) {
	if r := must(dynainfer.Fit(t.Context(), drifting(), dynainfer.Settings{})); len(r.Model.Envs()) != 1 || !hasFinding(r, "drift") {
		t.Errorf("%d environments under %s", len(r.Model.Envs()), r.Model.Info().Network)
	}
}
