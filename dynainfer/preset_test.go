package dynainfer_test

import (
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func tinyPreset(strategy string, batch int) dynainfer.Settings {
	s := must(dynainfer.Preset("paper-lv", ""))
	s.Strategy, s.Envs, s.Width, s.Steps, s.Batch = strategy, 3, 2, 10, batch
	return s
}

func TestThePapersRandomBaselineDrawsLabelsAtEveryStep(t *testing.T) {
	s, data := tinyPreset(dynainfer.Random, 0), coolingCurves(60, 0.1)
	history := must(dynainfer.Fit(t.Context(), data, s)).History
	if len(history) != s.Steps {
		t.Fatalf("the history is %+v", history)
	}
	for _, line := range history[1:] {
		// Two thirds of 60 should move, with a deviation of 3.7.
		if line.Moved < 25 || line.Moved > 55 {
			t.Errorf("%d labels moved at step %d", line.Moved, line.Step)
		}
	}
}

func TestThePapersAdaptationPasses2000TimesOverTheData(t *testing.T) {
	const cups = 4
	data := coolingCurves(cups, 0.1, 0.2)
	for batch, want := range map[int]int{2 * cups: 2000, cups / 2: 4000} {
		m, steps := must(dynainfer.Fit(t.Context(), data, tinyPreset(dynainfer.Infer, batch))).Model, 0
		must(m.Adapt(t.Context(), data, dynainfer.Settings{Envs: 1, Threads: 1, Progress: func(p dynainfer.Progress) {
			if p.Stage == "alternate" {
				steps++
			}
		}}))
		if steps != want {
			t.Errorf("batches of %d take %d steps, want %d", batch, steps, want)
		}
	}
}
