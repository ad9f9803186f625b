package dynainfer_test

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

func TestForecastMatchesAClosedForm(t *testing.T) {
	rate := func(i int) float64 { return 0.1 * float64(1+i%2) }
	data := sampled(8, 15, func(i int, t float64) []float64 { return []float64{float64(1+i) * math.Exp(-rate(i)*t)} })
	m := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{})).Model
	// Other times than the model saw, with a gap of many steps.
	query := &dynainfer.Dataset{Channels: data.Channels, Trajectories: []dynainfer.Trajectory{
		{Times: []float64{100, 100.5, 109, 109.5}, States: []float64{5, 5 * math.Exp(-0.1), math.NaN(), math.NaN()}},
	}}
	until := 112.0
	f := must(m.Forecast(t.Context(), query, dynainfer.Query{Until: &until}))[0]
	if len(f.Times) != 9 || f.Times[8] != until || f.Probability < 0.99 || f.Margin < 5 {
		t.Fatalf("the forecast is %+v", f)
	}
	for k, time := range f.Times {
		if want := 5 * math.Exp(-0.2*(time-100)); math.Abs(f.States[k]-want) > 2e-3 {
			t.Errorf("at %v: %v, want %v", time, f.States[k], want)
		}
	}
}

func TestConcurrentForecastsSeeNothingPastThePrefix(t *testing.T) {
	m := must(dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0.03), dynainfer.Settings{})).Model
	test, q := smallLV(t, systems.Test, 0.03), dynainfer.Query{Prefix: 7, Band: 0.9}
	want := must(m.Forecast(t.Context(), test, q))
	for _, tr := range test.Trajectories {
		clear(tr.States[2*q.Prefix:])
	}
	loaded := must(dynainfer.FromArrays(m.Arrays(), nil))
	var wait sync.WaitGroup
	for _, model := range []*dynainfer.Model{m, m, loaded} {
		wait.Go(func() {
			if !reflect.DeepEqual(must(model.Forecast(t.Context(), test, q)), want) {
				t.Error("the forecasts differ")
			}
		})
	}
	wait.Wait()
}

func TestInputsDriveForecasts(t *testing.T) {
	o := systems.Options{PerEnv: 3}
	r := must(dynainfer.Fit(t.Context(), simulate(t, "driven-pendulum", systems.Train, o), dynainfer.Settings{Net: "waves"}))
	test := simulate(t, "driven-pendulum", systems.Test, o)
	if scores := must(r.Model.Evaluate(t.Context(), test, dynainfer.Query{})); *r.ARI != 1 || scores.AfterMSE > 1e-3*scores.LastValueMSE {
		t.Errorf("ARI %v, %+v", *r.ARI, scores)
	}
	until := 100.0
	if _, err := r.Model.Forecast(t.Context(), test, dynainfer.Query{Until: &until}); err == nil || !strings.Contains(err.Error(), "inputs end") {
		t.Errorf("a forecast past the inputs gives %v", err)
	}
}

func TestTimeCanBeAnInput(t *testing.T) {
	// dx/dt = −t/20 · x
	data := sampled(6, 12, func(i int, t float64) []float64 { return []float64{float64(1+i) * math.Exp(-t*t/40)} })
	errorWith := func(timeInput bool) float64 {
		return must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{Net: "poly", Degree: 2, Strategy: dynainfer.AllInOne, TimeInput: timeInput})).TrainMSE
	}
	if with, without := errorWith(true), errorWith(false); with > without/1000 {
		t.Errorf("the error is %.2g with time, and %.2g without", with, without)
	}
}

func TestLongDenseSeriesAreForecastAtEverySample(t *testing.T) {
	const samples = 3000
	data := sampled(6, samples, func(i int, t float64) []float64 {
		sin, cos := math.Sincos(float64(i) + float64(2+i%2)*t/1000)
		return []float64{float64(3+i) * cos, float64(3+i) * sin}
	})
	r := fitLinear(data, dynainfer.Settings{})
	f := must(r.Model.Forecast(t.Context(), data, dynainfer.Query{}))[5]
	if len(r.Model.Envs()) != 2 || len(f.Times) != samples {
		t.Fatalf("%d environments, and a forecast of %d samples", len(r.Model.Envs()), len(f.Times))
	}
	for j, want := range data.Trajectories[5].States {
		if math.Abs(f.States[j]-want) > 0.05 {
			t.Fatalf("value %d is %v, want %v", j, f.States[j], want)
		}
	}
}

func TestScoresAreThoseOfTheForecasts(t *testing.T) {
	const prefix = 10
	m, data, q := noisyFit().Model, noisySpirals.unseen(6).data(), dynainfer.Query{Prefix: prefix}
	var after, lastValue float64
	for i, f := range must(m.Forecast(t.Context(), data, q)) {
		states := data.Trajectories[i].States
		for j := 2 * prefix; j < len(states); j++ {
			share := 1 / float64(len(data.Trajectories)*(len(states)-2*prefix))
			after += share * squared(f.States[j]-states[j])
			lastValue += share * squared(states[2*(prefix-1)+j%2]-states[j])
		}
	}
	if got := must(m.Evaluate(t.Context(), data, q)); got.Prefix != prefix || math.Abs(got.AfterMSE/after-1) > 1e-4 || math.Abs(got.LastValueMSE/lastValue-1) > 1e-4 {
		t.Errorf("the scores are %+v, want %v and %v after the prefix", got, after, lastValue)
	}
}

func TestNewerOrDamagedModelsAreRefused(t *testing.T) {
	m := must(dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0), shortPreset(""))).Model
	edit := func(from, to string) func(dynainfer.Arrays) {
		return func(a dynainfer.Arrays) {
			a["meta"] = dynainfer.Array{Data: []uint8(strings.Replace(string(a["meta"].Data.([]uint8)), from, to, 1))}
		}
	}
	for cause, spoil := range map[string]func(dynainfer.Arrays){
		"format version 3":            func(a dynainfer.Arrays) { a["format_version"].Data.([]int64)[0] = 3 },
		"not a model":                 func(a dynainfer.Arrays) { delete(a, "format_version") },
		"codes is not":                func(a dynainfer.Arrays) { delete(a, "codes") },
		"not finite":                  func(a dynainfer.Arrays) { a["shared/l1.w"].Data.([]float32)[3] = float32(math.NaN()) },
		"shared/l0.w is not":          edit(`"width":16`, `"width":17`),
		"channel count is impossible": edit(`"states":2`, `"states":3`),
		"damaged: invalid character":  edit(`{`, `[`),
	} {
		arrays := m.Arrays()
		spoil(arrays)
		if _, err := dynainfer.FromArrays(arrays, nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		} else if errors.Is(err, dynainfer.ErrDamaged) != strings.Contains(err.Error(), "damaged") {
			t.Errorf("%v is not ErrDamaged", err)
		}
	}
}

func TestInfoGivesTheStepOfTheData(t *testing.T) {
	data := smallLV(t, systems.Train, 0)
	times := data.Trajectories[0].Times
	if got := must(dynainfer.Fit(t.Context(), data, shortPreset(""))).Model.Info().Step; math.Abs(got-(times[1]-times[0])) > 1e-9 {
		t.Errorf("the step is %v for times %v", got, times)
	}
}
