package dynainfer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dynainfer-go/dynainfer/nn"
)

// Fit finds the environments of the trajectories and learns the dynamics of each.
// One seed gives the same bits at any number of threads. If ctx is cancelled, Fit
// calls Settings.Checkpoint and returns the context's error.
func Fit(ctx context.Context, data *Dataset, s Settings) (*Result, error) {
	if err := cmp.Or(s.Validate(), data.Validate()); err != nil {
		return nil, err
	}
	s.Model, s.Strategy, s.Loss = cmp.Or(s.Model, CoDAL2), cmp.Or(s.Strategy, Infer), cmp.Or(s.Loss, Likelihood)
	return run(ctx, s, func() []byte { return identity(data, s, nil) }, func(ses *session) *Result {
		f := newFit(ses, data, s)
		if s.Holdout == 0 {
			return f.conclude(f.learn())
		}
		train, test := f.split()
		ses.ceiling = 0.45
		result := f.conclude(f.learn())
		result.Holdout = f.scoreHoldout(train, test)
		return result
	})
}

// fit is the learning of one model from one data set.
type fit struct {
	*session
	data     *Dataset
	settings Settings
	scaling  *scaling
	known    *labelling
	// only, if set, is the one architecture to consider.
	only *architecture
	// runnersUp came close to the network that the search chose.
	runnersUp []architecture

	// What discovery leaves for the result.
	trials    []Trial
	evidence  []Evidence
	codes     [][]float64
	scattered bool // trajectories differ within an environment
	continuum bool
}

func newFit(ses *session, data *Dataset, s Settings) *fit {
	f := &fit{session: ses, data: data, settings: s}
	var err error
	f.scaling, err = measureScaling(data, &s)
	check(err)
	f.applyStrategy()
	return f
}

func (f *fit) applyStrategy() {
	s := &f.settings
	if s.Envs == 0 && s.Start == startRandom && (s.Strategy == Infer || s.Strategy == Random) {
		check(badSetting("envs", "the paper's method needs to be told the number of environments"))
	}
	var err error
	f.known, err = applyStrategy(f.data, s)
	check(err)
}

// learn returns the model, before it has met all of a large data set.
func (f *fit) learn() *Model {
	var t *trial
	if f.settings.Start == startRandom {
		a := f.candidates()[0]
		a.Model = f.settings.Model
		t = f.startRandomly(f.newBase(a), false)
	} else {
		t = f.discover()
	}
	f.alternate(t)
	return f.model(t)
}

func (f *fit) newBase(a architecture) *base {
	check(a.check())
	return newBase(a)
}

// startRandomly is the paper's start: random labels on all the data.
func (f *fit) startRandomly(b *base, frozen bool) *trial {
	s, labels, envs := &f.settings, slices.Clone(f.known.fixed), len(f.known.names)
	if s.Strategy == Infer {
		envs = s.Envs
		for u, label := range randomLabels(len(f.known.units), envs, s.Seed) {
			for _, i := range f.known.units[u].members {
				if labels[i] == absent {
					labels[i] = label
				}
			}
		}
	}
	d := newDynamics(b, envs)
	d.initialise(stream(s.Seed, forWeights), paperHyperStart, s.InitScale)
	t := f.newTrial(d, sample{members: upTo(len(labels)), intervals: MaxSamples}, labels)
	if t.frozen = frozen; b.arch.Net == netWaves && !frozen {
		t.guessFrequencies()
	}
	if !f.usesMarquardt(t, true) {
		t.takeDataAsIs()
	}
	return t
}

// takeDataAsIs gives up the estimate of the true states.
func (t *trial) takeDataAsIs() {
	t.form.Noise = nil
	for i := range t.series {
		s := &t.series[i]
		s.restart, s.excess = s.x, nil
		for cell, v := range s.x {
			if !isMissing(v) {
				s.z[cell] = v
			}
		}
	}
}

// usesMarquardt reports whether t trains by Levenberg-Marquardt. The settings'
// loss and optimiser have a say only in the final loop.
func (f *fit) usesMarquardt(t *trial, final bool) bool {
	const affordable, possible = 6e9, 1e12 // multiply-adds a step
	s := &f.settings
	if final && (s.Loss != Likelihood || s.NewOptimizer != nil || s.Optimizer != "" && s.Optimizer != optimizerLM) {
		return false
	}
	if len(t.arch.Grid) > 0 && t.weights <= mostDifferenced {
		return true
	}
	if final && s.Optimizer == optimizerLM {
		if t.form.Noise == nil || t.marquardtWork() > possible {
			check(badSetting("optimizer", "this model is too large for lm"))
		}
		return true
	}
	return t.form.Noise != nil && t.marquardtWork() < affordable
}

// alternate runs the paper's loop to the end.
func (f *fit) alternate(t *trial) {
	s := &f.settings
	if s.Loss != Likelihood {
		t.takeDataAsIs()
		t.form = lossForm{}
	}
	if s.Loss == Derivative {
		t.form = lossForm{Horizon: 1, Derivative: true}
		for i := range t.series {
			t.series[i] = t.series[i].asDerivatives()
		}
	}
	p := plan{stage: "alternate", share: 0.97}
	if s.Strategy == Infer {
		p.assigner = &assigner{engine: f.engine, rule: s.Rule, prune: true}
	}
	descent := descentSettings{
		optimizer: nn.NewSOAP, rate: cmp.Or(s.Rate, 1e-3), schedule: nn.Cosine, clip: cmp.Or(s.Clip, 1),
		penalties: s.penalties(), forcing: s.Forcing,
	}
	if s.Optimizer == optimizerAdam {
		descent.optimizer = nn.NewAdam
	}
	if s.NewOptimizer != nil {
		descent.optimizer = s.NewOptimizer
	}
	if s.Schedule == scheduleFlat {
		descent.schedule = nn.Flat
	}
	switch marquardt, paper := f.usesMarquardt(t, true), s.Start == startRandom; {
	case paper && marquardt:
		p.steps, p.updater = 200, marquardtFor(f.engine, t, settling{noise: true, slack: searchSlack}, polishing.tolerance)
	case paper:
		p.steps, p.batch, p.updater = 2000, s.Batch, newDescent(f.engine, t, descent)
	case marquardt:
		p.steps, p.updater = 30, guarded{f.engine, t, marquardtFor(f.engine, t, settling{}, polishing.tolerance).update}
	default:
		p.steps, p.updater = 5, guarded{f.engine, t, f.burst(t, descent)}
	}
	p.steps = cmp.Or(s.Steps, p.steps)
	converged := f.loop(t, p)
	if f.stopped != "max-time" && !f.quiet {
		f.stopped = map[bool]string{true: "converged", false: "steps"}[converged]
	}
}

// burst returns an update of several gentle first-order steps.
func (f *fit) burst(t *trial, how descentSettings) func(round) outcome {
	const steps = 20
	if f.settings.Rate == 0 {
		how.rate = 1e-4
	}
	how.pieces, how.length = cmp.Or(f.settings.Batch, t.piecesPerStep()), cmp.Or(t.form.Horizon, MaxSamples)
	return func(r round) outcome {
		d := newDescent(f.engine, t, how)
		for i := range steps {
			d.update(round{seed: r.seed, step: r.step*steps + i, position: i, steps: steps})
		}
		return outcome{}
	}
}

// guarded keeps an update only if it lowers the objective that assignment lowers
// too, so that the objective of the loop never rises.
type guarded struct {
	*engine
	t       *trial
	attempt func(round) outcome
}

func (guarded) state() []float32        { return nil }
func (guarded) restore([]float32) error { return nil }

func (g guarded) update(r round) outcome {
	const enough = 1e-3 // of the summed squares
	saved, before := g.t.clone(), g.measure()
	g.attempt(r)
	after := g.measure()
	if !(after.objective < before.objective) {
		parts := g.t.parts()
		for i, part := range saved.parts() {
			copy(parts[i], part)
		}
		before.converged = true
		return before
	}
	squares := after.loss
	if g.t.form.Noise != nil {
		squares = float64(g.t.values())
	}
	after.converged = before.objective-after.objective < enough*squares
	return after
}

func (g guarded) measure() outcome {
	t := g.t
	total, _ := t.score(g.engine)
	out := outcome{loss: t.form.meanSquare(total.squares, t.values())}
	if out.objective = out.loss; t.form.Noise != nil {
		out.objective = total.cost() + t.prior(t.precisionOf(CoDAL2))
	}
	return out
}

var errDiverged = errors.New("the model diverges on most trajectories; try more substeps, a lower rate, or the logarithm for data that grows by orders of magnitude")
