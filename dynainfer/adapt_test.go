package dynainfer_test

import (
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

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
		if len(r.Model.Envs()) != len(old.Envs())+2 || *r.ARI != 1 {
			t.Errorf("%s: environments %v, ARI %v", model, r.Model.Envs(), *r.ARI)
		}
		for name, array := range old.Arrays() {
			if values, ok := array.Data.([]float32); ok && !slices.Equal(r.Model.Arrays()[name].Data.([]float32)[:len(values)], values) {
				t.Errorf("%s: %s changed", model, name)
			}
		}
	}
}

func TestAdaptAddsOnlyTheEnvironmentsThatAreNew(t *testing.T) {
	cleanAndNoisy(t, func(t *testing.T, s spirals, old *dynainfer.Result) {
		wantTrueLabels(t, must(old.Model.Adapt(t.Context(), s.unseen(12).data(), dynainfer.Settings{})), 3)
		s.speeds = []float64{1, 1.5, 2, 0.5, 2.5}
		r := must(old.Model.Adapt(t.Context(), s.unseen(25).data(), dynainfer.Settings{}))
		for i, a := range r.Assignments {
			if a.Env != i%5 {
				t.Errorf("trajectory %d has %+v, want environment %d", i, a, i%5)
			}
		}
		if len(r.Model.Envs()) != 5 || len(old.Model.Envs()) != 3 {
			t.Errorf("the new model has the environments %v, and the old %v", r.Model.Envs(), old.Model.Envs())
		}
	})
}

func TestAdaptKeepsPinsAndCountsOnlyNewEnvironments(t *testing.T) {
	data := spirals{speeds: []float64{0.4, 0.5, 2.5}, count: 12}.data()
	data.Trajectories[0].Pin, data.Trajectories[2].Pin = "1", "fastest"
	r := must(cleanFit().Model.Adapt(t.Context(), data, dynainfer.Settings{Envs: 2}))
	names, a := r.Model.Envs(), r.Assignments
	if len(names) != 5 || a[0].Env != 1 || names[a[5].Env] != "fastest" || a[3].Env != a[4].Env || a[3].Env < 3 {
		t.Errorf("%+v under the names %v", a, names)
	}
}

func TestAdaptWidensTheRangeOfNewEnvironments(t *testing.T) {
	wide := spirals{speeds: []float64{0.5}, count: 6, start: func(radius, angle float64, _ int) (float64, float64) { return 3 * radius, angle }}
	data := wide.data()
	m := must(cleanFit().Model.Adapt(t.Context(), data, dynainfer.Settings{})).Model
	for env, want := range map[string]bool{"0": true, "3": false} {
		if f := must(m.Forecast(t.Context(), data, dynainfer.Query{Env: env}))[0]; f.OutOfRange != want {
			t.Errorf("under environment %s, out of range is %v", env, f.OutOfRange)
		}
	}
}

func TestAdaptEstimatesTheNoiseOfTheNewData(t *testing.T) {
	m, noisier := cleanFit().Model, spirals{speeds: []float64{1, 2.6}, count: 16, noise: 0.05, draw: 1}
	r := must(m.Adapt(t.Context(), noisier.data(), dynainfer.Settings{}))
	if *r.ARI != 1 || len(r.Model.Envs()) != 4 || r.Assignments[0].Env != 0 || hasFinding(r, "unexplained") {
		t.Fatalf("ARI %.2f with %d environments, and findings %v", *r.ARI, len(r.Model.Envs()), r.Findings)
	}
	stored, q := must(dynainfer.FromArrays(r.Model.Arrays(), nil)), dynainfer.Query{Prefix: 10, Band: 0.9}
	if covered := coverage(t, stored, noisier.unseen(40).data(), q); covered < 0.82 || covered > 0.97 {
		t.Errorf("bands cover %.2f of the noisier data", covered)
	}
	old := cleanSpirals.unseen(6).data()
	for i, f := range must(stored.Forecast(t.Context(), old, q)) {
		if before := must(m.Forecast(t.Context(), old, q))[i]; !slices.Equal(f.States, before.States) || !slices.Equal(f.Upper, before.Upper) {
			t.Errorf("clean trajectory %d is forecast otherwise", i)
		}
	}
}
