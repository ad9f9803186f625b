package dynainfer_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/systems"
)

func TestASettingWorksOrIsRefused(t *testing.T) {
	data := spirals{speeds: []float64{1, 2}, count: 8, noise: 0.05}.data()
	for name, given := range map[string]dynainfer.Settings{
		"rate":             {Rate: 0.01},
		"schedule":         {Schedule: "flat"},
		"clip":             {Clip: 1e-6},
		"batch":            {Batch: 2},
		"forcing":          {Forcing: 0.5},
		"hyper-penalty":    {HyperPenalty: 1e4},
		"code-penalty":     {CodePenalty: 1e4},
		"own-penalty":      {Model: dynainfer.LEADS, OwnPenalty: 1e4},
		"spectral-penalty": {Model: dynainfer.LEADS, SpectralPenalty: 1e4},
	} {
		// Levenberg-Marquardt is also what the defaults choose here.
		for _, plain := range []dynainfer.Settings{{Model: given.Model}, {Model: given.Model, Optimizer: "lm"}} {
			// Hidden states could stand in for what a penalty forbids.
			given.Optimizer, given.Hidden = plain.Optimizer, dynainfer.None
			r, err := dynainfer.Fit(t.Context(), data, linear(given))
			if refusal, ok := errors.AsType[*dynainfer.SettingError](err); ok && (refusal.Name == name || refusal.Name == "optimizer") {
				continue
			}
			// So heavy a penalty must do more than nudge the start.
			least := 0.0
			if strings.HasSuffix(name, "penalty") {
				least = 0.05
			}
			if change := math.Abs(must(r, err).TrainMSE/fitLinear(data, plain).TrainMSE - 1); change <= least {
				t.Errorf("%s, under the optimiser %q, changes the error by a share of %.2g", name, plain.Optimizer, change)
			}
		}
	}
}

// uphill is an optimiser whose every step does harm.
type uphill struct{ nn.Optimizer }

func (uphill) Step(weights, _ []float32, _ float32) {
	for i := range weights {
		weights[i] += 0.05
	}
}

func TestARejectedUpdateIsNotConvergence(t *testing.T) {
	r := fitLinear(noisySpirals.data(), dynainfer.Settings{NewOptimizer: func(p []nn.Param) nn.Optimizer { return uphill{nn.NewAdam(p)} }})
	if r.Stopped == "converged" || r.TrainMSE > 2*noisyFit().TrainMSE {
		t.Errorf("stopped by %q, with error %.2g", r.Stopped, r.TrainMSE)
	}
}

func TestTheRolloutLossKeepsAHiddenStateUseful(t *testing.T) {
	angles := func(split string) *dynainfer.Dataset {
		return firstChannel(simulate(t, "pendulum", split, systems.Options{Seed: 2}))
	}
	r := must(dynainfer.Fit(t.Context(), angles(systems.Train), dynainfer.Settings{Loss: dynainfer.Rollout}))
	scores := must(r.Model.Evaluate(t.Context(), angles(systems.Test), dynainfer.Query{Prefix: 20}))
	if *r.ARI < 0.9 || *scores.ARI < 0.9 || scores.AfterMSE > 0.05*scores.LastValueMSE {
		t.Errorf("ARI %.2f in training and %.2f after it, with %+v", *r.ARI, *scores.ARI, scores)
	}
}

// errorOf returns what a call returns, and fails the test if it panics.
func errorOf(t *testing.T, name string, call func() (any, error)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s panics: %v", name, cause)
			err = errors.New("panic")
		}
	}()
	_, err = call()
	return err
}

func TestARandomStartTakesAnyOneChoiceOfNetwork(t *testing.T) {
	data := simulate(t, "lv", systems.Train, systems.Options{PerEnv: 2})
	for name, s := range map[string]dynainfer.Settings{"degree": {Degree: 2}, "width": {Width: 8}, "net": {Net: "poly"}, "nothing": {}} {
		s.Start, s.Envs, s.Steps = "random", 9, 3
		if err := errorOf(t, name, func() (any, error) { return dynainfer.Fit(t.Context(), data, s) }); err != nil {
			t.Errorf("given %s: %v", name, err)
		}
	}
}

func TestFaultyHooksGiveErrors(t *testing.T) {
	network := func(build func(in, out int) nn.Layer) dynainfer.Settings {
		return dynainfer.Settings{Network: func(in, out int, _ []int) nn.Layer { return build(in, out) }}
	}
	data := spirals{speeds: []float64{1}, count: 3}.data()
	arrays := must(dynainfer.Fit(t.Context(), data, network(func(in, out int) nn.Layer { return nn.Dense("l", in, out, nn.Linear) }))).Model.Arrays()
	for name, s := range map[string]dynainfer.Settings{
		"too many inputs": network(func(in, out int) nn.Layer { return nn.Dense("l", in+1, out, nn.Linear) }),
		"too few inputs":  network(func(in, out int) nn.Layer { return nn.Dense("l", in-1, out, nn.Linear) }),
		"too few outputs": network(func(in, out int) nn.Layer { return nn.Dense("l", in, out-1, nn.Linear) }),
		"layers that do not meet": network(func(in, out int) nn.Layer {
			return nn.Chain(nn.Dense("a", in, 3, nn.SiLU), nn.Dense("b", 40, out, nn.Linear))
		}),
		"a nil layer":       network(func(int, int) nn.Layer { return nil }),
		"a nil inner layer": network(func(in, out int) nn.Layer { return nn.Sum(nn.Dense("l", in, out, nn.Linear), nil) }),
		"a nil optimiser":   linear(dynainfer.Settings{NewOptimizer: func([]nn.Param) nn.Optimizer { return nil }}),
	} {
		if errorOf(t, name, func() (any, error) { return dynainfer.Fit(t.Context(), data, s) }) == nil {
			t.Errorf("a fit accepts %s", name)
		}
		if s.Network != nil && errorOf(t, "loading with "+name, func() (any, error) { return dynainfer.FromArrays(arrays, s.Network) }) == nil {
			t.Errorf("loading accepts %s", name)
		}
	}
}

func TestAModelThatWasNeverFittedGivesErrors(t *testing.T) {
	ctx, data := t.Context(), cleanSpirals.data()
	for kind, m := range map[string]*dynainfer.Model{"nil": nil, "zero": {}} {
		for method, call := range map[string]func() (any, error){
			"Assign":   func() (any, error) { return m.Assign(ctx, data, dynainfer.Query{}) },
			"Forecast": func() (any, error) { return m.Forecast(ctx, data, dynainfer.Query{Env: "0"}) },
			"Evaluate": func() (any, error) { return m.Evaluate(ctx, data, dynainfer.Query{}) },
			"Adapt":    func() (any, error) { return m.Adapt(ctx, data, dynainfer.Settings{}) },
		} {
			if name := method + " of a " + kind + " model"; errorOf(t, name, call) == nil {
				t.Errorf("%s gives no error", name)
			}
		}
	}
}
