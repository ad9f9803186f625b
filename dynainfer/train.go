package dynainfer

import (
	"slices"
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
	absorbing = effort{stage: "merge", share: 0.02, steps: 20, tolerance: 3e-3, how: settling{noise: true, slack: searchSlack}, passes: 600, rate: 1e-2, length: 1}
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
		f.seatGuests(t)
	}
	// A large network would never learn the cells that it had once dismissed.
	e.how.outliers = false
	const settlingSteps = 6
	for i := 0; t.form.Noise != nil && i < settlingSteps; i++ {
		t.settle(f.engine, e.how)
		e.how.patience--
	}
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
