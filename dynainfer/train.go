package dynainfer

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/nn"
)

// effort says how hard one stage of the default recipe trains.
type effort struct {
	stage string
	share float64 // see plan

	// Under Levenberg-Marquardt:
	steps     int
	tolerance float64
	how       settling

	// Under SOAP, which skips the stage if passes is 0:
	passes int // steps
	rate   float64
	length int // of a stretch, in intervals
	cycles int // if positive, the most runs, of passes steps and then more
}

// The least τ as a share of σ, while the model is rough and once it is not.
const searchSlack, finalSlack = 0.1, 0.04

var (
	warming   = effort{stage: "soft start", share: 0.03, passes: 450, rate: 2e-2, length: 1}
	exploring = effort{stage: "soft start", share: 0.08, steps: 30, tolerance: 3e-3, how: settling{noise: true, outliers: true, slack: searchSlack, patience: 4}, passes: 600, rate: 2e-2, length: 1}
	growing   = effort{stage: "soft start", share: 0.05, steps: 15, tolerance: 3e-3, how: settling{noise: true, outliers: true, slack: searchSlack}, passes: 300, rate: 1e-2, length: 1}
	releasing = effort{stage: "soft start", share: 0.1, steps: 10, tolerance: 3e-3, how: settling{noise: true, outliers: true, slack: searchSlack}, passes: 1500, rate: 2e-2, length: 1}
	// Outliers stay as they are while merging, or a wrong merge could hide behind them.
	merging = effort{stage: "merge", share: 0.02, steps: 4, tolerance: 3e-3, how: settling{noise: true, slack: searchSlack}}
	// A doubtful merge gets longer, so that the shared weights can make room for it.
	absorbing = effort{stage: "merge", share: 0.02, steps: 20, tolerance: 3e-3, how: settling{noise: true, slack: searchSlack}}
	widening  = effort{stage: "polish", share: 0.1, steps: 25, tolerance: 1e-3, how: settling{noise: true, outliers: true, slack: searchSlack}, passes: 500, rate: 3e-3, length: 1}
	polishing = effort{stage: "polish", share: 0.8, steps: 60, tolerance: 5e-4, how: settling{noise: true, outliers: true, slack: finalSlack}, passes: 2000, rate: 2e-2, length: 1, cycles: 3}
	adapting  = effort{stage: "adapt", share: 0.6, steps: 30, tolerance: 5e-4, how: settling{noise: true, outliers: true, slack: finalSlack}, passes: 1000, rate: 3e-3, length: 2}
)

// train fits a trial under its present labels.
func (f *fit) train(t *trial, e effort) {
	if f.usesMarquardt(t, false) {
		f.loop(t, plan{stage: e.stage, share: e.share, steps: e.steps, updater: marquardtFor(f.engine, t, e.how, e.tolerance)})
		return
	}
	if e.passes > 0 {
		f.descendInCycles(t, e)
	}
	const settlingSteps = 6
	for i := 0; t.form.Noise != nil && i < settlingSteps; i++ {
		t.settle(f.engine, e.how)
		e.how.patience--
	}
}

// descendInCycles trains for twice as long in each cycle, until one changes little.
// A cycle that leaves the error higher than it found it is undone.
func (f *fit) descendInCycles(t *trial, e effort) {
	const little = 0.2 // as a log ratio
	if e.cycles == 0 {
		f.descend(t, e)
		return
	}
	share, before := e.share, f.meanError(t)
	for left := e.cycles; left > 0 && !f.hurried(); left, e.passes = left-1, 2*e.passes {
		saved := slices.Clone(t.params)
		e.share = share / float64(int(1)<<left-1)
		f.descend(t, e)
		after := f.meanError(t)
		if after > before {
			copy(t.params, saved)
		}
		if math.Abs(math.Log(after/before)) < little {
			return
		}
		before = min(before, after)
	}
}

// meanError is the mean squared error of t's loss, or of single steps if that is
// a likelihood. It is never below what would make a forecast any better.
func (f *fit) meanError(t *trial) float64 {
	plain := *t
	plain.form.Noise = nil
	total, _ := plain.score(f.engine)
	return total.squares/float64(t.values()) + square(exactForForecasts*f.scaling.Change) + leastVariance
}

func (f *fit) descend(t *trial, e effort) {
	penalties := f.settings.penalties()
	penalties.hyper, penalties.code = cmp.Or(penalties.hyper, 1e-8), cmp.Or(penalties.code, 1e-8)
	f.loop(t, plan{stage: e.stage, share: e.share, steps: e.passes, updater: newDescent(f.engine, t, descentSettings{
		optimizer: nn.NewSOAP, rate: e.rate, schedule: nn.Cosine, clip: 1, penalties: penalties,
		pieces: t.piecesPerStep(), length: e.length,
	})})
}

// warmUp brings a new network near a good optimum, which Levenberg-Marquardt's
// long steps would jump past.
func (f *fit) warmUp(t *trial) {
	if t.arch.Net == netWaves && t.anchor == nil {
		t.guessFrequencies()
	}
	if f.usesMarquardt(t, false) && len(t.arch.Grid) == 0 {
		e := warming
		if t.arch.Degree > 0 {
			e.passes /= 3 // nearly linear in its weights
		}
		// The first estimates are better targets than the data: they have no spikes, and
		// they have the hidden states.
		measured := slices.Clone(t.series)
		for i := range t.series {
			t.series[i].x, t.series[i].observed = t.series[i].z, len(t.series[i].z)
		}
		f.descend(t, e)
		t.series = measured
	}
}

func (t *trial) piecesPerStep() int {
	if len(t.arch.Grid) == 0 {
		return 256
	}
	return clamp(8192/gridPoints(t.arch.Grid), 4, 32)
}
