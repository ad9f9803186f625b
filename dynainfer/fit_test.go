package dynainfer_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/systems"
)

// smallLV has three environments of four trajectories.
func smallLV(t testing.TB, split string, noise float64) *dynainfer.Dataset {
	b := must(systems.Lookup("lv"))
	b.Envs = b.Envs[:3]
	return must(b.Simulate(t.Context(), split, systems.Options{Seed: 1, Noise: noise, PerEnv: 4}))
}

func shortPreset(model string) dynainfer.Settings {
	s := must(dynainfer.Preset("paper-lv", model))
	s.Envs, s.Steps, s.Width, s.Batch = 3, 40, 16, 8
	return s
}

func sameFit(t *testing.T, what string, got, want *dynainfer.Result) {
	t.Helper()
	if !reflect.DeepEqual(got.Model.Arrays(), want.Model.Arrays()) || !reflect.DeepEqual(got.Assignments, want.Assignments) ||
		!reflect.DeepEqual(got.History, want.History) || got.Stopped != want.Stopped {
		t.Errorf("%s gives another result", what)
	}
}

func TestDefaultsFindLotkaVolterra(t *testing.T) {
	for _, model := range dynainfer.Choices("model") {
		r := must(dynainfer.Fit(t.Context(), simulate(t, "lv", systems.Train, systems.Options{Seed: 2}), dynainfer.Settings{Model: model}))
		scores := must(r.Model.Evaluate(t.Context(), simulate(t, "lv", systems.Test, systems.Options{Seed: 2}), dynainfer.Query{}))
		if *r.ARI != 1 || *scores.ARI != 1 || scores.MSE > 1e-6 || scores.Prefix != 2 || scores.Unexplained > 0 {
			t.Errorf("%s: ARI %v, then %+v", model, *r.ARI, scores)
		}
	}
}

func TestTheSearchKeepsTheNetworkThatTheDataNeeds(t *testing.T) {
	r := must(dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0.02), dynainfer.Settings{Terms: dynainfer.NoTerms}))
	wantTrueLabels(t, r, 3)
	chosen := positions(r.Trials, func(trial dynainfer.Trial) bool { return trial.Chosen })
	if s := r.Model.Info().Settings; s.Degree < 2 || s.Hidden > 0 || len(r.Trials) < 2 || len(chosen) != 1 {
		t.Errorf("the network is %s, after the trials %+v", r.Model.Info().Network, r.Trials)
	}
}

func TestProgressNeverFallsAndTheDataIsLeftAlone(t *testing.T) {
	data, spare := noisySpirals.data(), noisySpirals.data()
	data.Trajectories[1].States[20], spare.Trajectories[1].States[20] = 9, 9
	var fractions []float64
	m := fitLinear(data, dynainfer.Settings{Progress: func(p dynainfer.Progress) { fractions = append(fractions, p.Fraction) }}).Model
	if len(fractions) < 10 || !slices.IsSorted(fractions) || fractions[0] < 0 || fractions[len(fractions)-1] != 1 {
		t.Errorf("the progress is %.3f", fractions)
	}
	must(m.Forecast(t.Context(), data, dynainfer.Query{Prefix: 15, Band: 0.9}))
	must(m.Adapt(t.Context(), data, dynainfer.Settings{}))
	if !reflect.DeepEqual(data, spare) {
		t.Error("the data was changed")
	}
}

func TestFitDoesNotReadLabels(t *testing.T) {
	data := smallLV(t, systems.Train, 0)
	want := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{}))
	for i := range data.Trajectories {
		data.Trajectories[i].Label = ""
	}
	sameFit(t, "hiding the labels", must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{})), want)
}

func TestEveryStrategyModelAndLoss(t *testing.T) {
	data := smallLV(t, systems.Train, 0)
	for strategy, envs := range map[string]int{dynainfer.Infer: 3, dynainfer.AllInOne: 1, dynainfer.OnePerEnv: 12, dynainfer.Random: 3, dynainfer.Oracle: 3} {
		for _, model := range dynainfer.Choices("model") {
			for _, s := range []dynainfer.Settings{{Model: model, Net: "poly", Degree: 2}, shortPreset(model)} {
				s.Strategy = strategy
				r := must(dynainfer.Fit(t.Context(), data, s))
				exact := strategy == dynainfer.Oracle || strategy == dynainfer.Infer && s.Steps == 0
				// A few steps from random labels can leave an environment empty, which is then dropped.
				counted := len(r.Model.Envs()) == envs || strategy == dynainfer.Infer && !exact && len(r.Model.Envs()) < envs
				if !counted || exact && *r.ARI != 1 || strategy == dynainfer.Random && *r.ARI > 0.5 {
					t.Errorf("%s, %s, %s: %d environments, ARI %v", strategy, model, s.Net, len(r.Model.Envs()), *r.ARI)
				}
			}
		}
	}
	for _, loss := range dynainfer.Choices("loss") {
		s := shortPreset("")
		s.Loss, s.Steps, s.Batch, s.Forcing, s.Rate = loss, 300, 0, 0, 1e-2
		history := must(dynainfer.Fit(t.Context(), data, s)).History
		if first, last := history[0].Loss, history[len(history)-1].Loss; !(last < first/10) {
			t.Errorf("the %s loss went from %g to %g", loss, first, last)
		}
		if r := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{Loss: loss})); *r.ARI != 1 || r.TrainMSE > 1e-3 {
			t.Errorf("after discovery, the %s loss gives ARI %v and error %g", loss, *r.ARI, r.TrainMSE)
		}
	}
}

// recipes covers each updater, and fields.
func recipes(t *testing.T, run func(t *testing.T, data *dynainfer.Dataset, s dynainfer.Settings)) {
	field := simulate(t, "fisher", systems.Train, systems.Options{PerEnv: 2, Size: []int{6, 8}})
	t.Run("defaults", func(t *testing.T) {
		run(t, smallLV(t, systems.Train, 0.03), dynainfer.Settings{Steps: 12, Holdout: 0.2})
	})
	t.Run("LEADS preset", func(t *testing.T) { run(t, smallLV(t, systems.Train, 0), shortPreset(dynainfer.LEADS)) })
	t.Run("field", func(t *testing.T) { run(t, field, dynainfer.Settings{Steps: 4}) })
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	recipes(t, func(t *testing.T, data *dynainfer.Dataset, s dynainfer.Settings) {
		s.Threads = 1
		want := must(dynainfer.Fit(t.Context(), data, s))
		for _, s.Threads = range []int{2, 5} {
			sameFit(t, "another thread count", must(dynainfer.Fit(t.Context(), data, s)), want)
		}
	})
}

func TestResumeGivesTheSameBits(t *testing.T) {
	recipes(t, func(t *testing.T, data *dynainfer.Dataset, s dynainfer.Settings) {
		reports := 0
		s.Progress = func(dynainfer.Progress) { reports++ }
		want := must(dynainfer.Fit(t.Context(), data, s))
		every := reports/7 + 1
		s.Checkpoint = func(state dynainfer.Arrays) error {
			s.Resume = state
			return nil
		}
		for breaks := 0; ; breaks++ {
			ctx, cancel := context.WithCancel(t.Context())
			reports = 0
			s.Progress = func(dynainfer.Progress) {
				if reports++; reports == every {
					cancel()
				}
			}
			got, err := dynainfer.Fit(ctx, data, s)
			cancel()
			if err == nil && breaks >= 5 {
				sameFit(t, "resuming", got, want)
				break
			}
			if !errors.Is(err, context.Canceled) || breaks > 20 {
				t.Fatalf("after %d breaks: %v", breaks, err)
			}
		}
		s.Seed++
		if _, err := dynainfer.Fit(t.Context(), data, s); !errors.Is(err, dynainfer.ErrOtherFit) || !strings.Contains(err.Error(), "other settings") {
			t.Errorf("changed settings give %v", err)
		}
		data.Trajectories[0].States[0]++
		if _, err := dynainfer.Fit(t.Context(), data, s); !errors.Is(err, dynainfer.ErrOtherFit) || !strings.Contains(err.Error(), "other data") {
			t.Errorf("changed data gives %v", err)
		}
	})
}

func TestMaxTimeStillReturnsAModel(t *testing.T) {
	recipes(t, func(t *testing.T, data *dynainfer.Dataset, s dynainfer.Settings) {
		s.MaxTime = time.Nanosecond
		if r := must(dynainfer.Fit(t.Context(), data, s)); r.Stopped != "max-time" || !(r.TrainMSE > 0) {
			t.Errorf("stopped by %q with error %v", r.Stopped, r.TrainMSE)
		}
	})
}

type countingOptimizer struct {
	nn.Optimizer
	steps *int
}

func (c countingOptimizer) Step(weights, grad []float32, rate float32) {
	*c.steps++
	c.Optimizer.Step(weights, grad, rate)
}

func TestRuleAndOptimizerCanBeReplaced(t *testing.T) {
	s, steps, moved := shortPreset(""), 0, 0
	s.NewOptimizer = func(p []nn.Param) nn.Optimizer { return countingOptimizer{nn.NewAdam(p), &steps} }
	s.Rule = func(current int, _ []float64) int { return current }
	r := must(dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0), s))
	for _, line := range r.History {
		moved += line.Moved
	}
	if steps != s.Steps || moved != 0 {
		t.Errorf("%d steps were taken and %d labels moved", steps, moved)
	}
	s.Rule = func(int, []float64) int { return 3 }
	if _, err := dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0), s); err == nil {
		t.Error("a label out of range was accepted")
	}
}

func TestARareEnvironmentIsFoundInLargeData(t *testing.T) {
	b := must(systems.Lookup("lv"))
	b.Envs, b.SharedStarts = b.Envs[:3], false
	b.Envs[0].Train, b.Envs[1].Train, b.Envs[2].Train = 1500, 1500, 4
	r := must(dynainfer.Fit(t.Context(), must(b.Simulate(t.Context(), systems.Train, systems.Options{})), dynainfer.Settings{}))
	if *r.ARI != 1 {
		t.Errorf("%d environments, ARI %v", len(r.Model.Envs()), *r.ARI)
	}
}

func TestARI(t *testing.T) {
	// By hand: 2 pairs together in both, 6 and 3 in each, of 15.
	if got := dynainfer.ARI([]int{0, 0, 0, 1, 1, 1}, []string{"a", "a", "b", "b", "c", "c"}); math.Abs(got-0.8/3.3) > 1e-12 {
		t.Errorf("ARI is %v", got)
	}
}

// The first sample here looks like a spike, which only the defaults may set aside.
func TestPresetsTrainOnTheDataAsItIs(t *testing.T) {
	data := smallLV(t, systems.Train, 0)
	data.Trajectories[0].States[0] += 3
	s := shortPreset("")
	s.Steps, s.Batch, s.Forcing, s.Rate = 1, 0, 0, 1e-12
	r := must(dynainfer.Fit(t.Context(), data, s))
	if loss := r.History[0].Loss; math.Abs(loss/r.TrainMSE-1) > 1e-4 {
		t.Errorf("the training loss is %g, but the error %g", loss, r.TrainMSE)
	}
}
