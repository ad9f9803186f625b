package dynainfer_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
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

func TestAdaptJoinsExtendsAndKeepsOldBits(t *testing.T) {
	for _, model := range []string{dynainfer.CoDAL2, dynainfer.LEADS} {
		old := must(dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0), dynainfer.Settings{Model: model})).Model
		test, fresh := smallLV(t, systems.Test, 0), smallLV(t, systems.AdaptTrain, 0)
		if slices.ContainsFunc(must(old.Assign(t.Context(), fresh, dynainfer.Query{})), func(a dynainfer.Assignment) bool { return !a.Unexplained }) {
			t.Error("a new environment passes for an old one")
		}
		known := test.Trajectories[5]
		known.Label = "2"
		fresh.Trajectories = append(fresh.Trajectories, known)
		for _, strategy := range []string{dynainfer.Infer, dynainfer.Oracle} {
			r := must(old.Adapt(t.Context(), fresh, dynainfer.Settings{Strategy: strategy}))
			scores := must(r.Model.Evaluate(t.Context(), smallLV(t, systems.AdaptTest, 0), dynainfer.Query{}))
			if len(r.Model.Envs()) != 5 || *r.ARI != 1 || r.Assignments[8].Env != 1 || r.Assignments[0].Env != 3 || scores.MSE > 1e-5 || len(r.Findings) > 0 {
				t.Errorf("%s, %s: %v, %+v, %+v", model, strategy, r.Model.Envs(), r.Assignments, scores)
			}
			loaded, q := must(dynainfer.FromArrays(r.Model.Arrays(), nil)), dynainfer.Query{Env: "1"}
			if !slices.Equal(must(loaded.Forecast(t.Context(), test, q))[0].States, must(old.Forecast(t.Context(), test, q))[0].States) {
				t.Errorf("%s, %s: an old environment's forecast changed", model, strategy)
			}
		}
	}
}

func TestPaperAdaptationFreezesSharedWeights(t *testing.T) {
	for _, model := range dynainfer.Choices("model") {
		old := must(dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0), shortPreset(model))).Model
		r := must(old.Adapt(t.Context(), smallLV(t, systems.AdaptTrain, 0), dynainfer.Settings{Strategy: dynainfer.Oracle, Steps: 30}))
		if len(r.Model.Envs()) != 5 || *r.ARI != 1 {
			t.Errorf("%s: environments %v, ARI %v", model, r.Model.Envs(), *r.ARI)
		}
		for name, array := range old.Arrays() {
			if values, ok := array.Data.([]float32); ok && !slices.Equal(r.Model.Arrays()[name].Data.([]float32)[:len(values)], values) {
				t.Errorf("%s: %s changed", model, name)
			}
		}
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
		"format version 2":            func(a dynainfer.Arrays) { a["format_version"].Data.([]int64)[0] = 2 },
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
