package train

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Final describes the last run of the loop, which is the one that the user's settings
// for loss and optimiser are about. Zero fields are chosen for the trial.
type Final struct {
	// Loss, if set, replaces the trial's.
	Loss     *loss.Form
	Assigner Assigner
	// Marquardt insists on Levenberg-Marquardt, and Optimizer on first-order steps.
	Marquardt bool
	Optimizer func([]nn.Param) nn.Optimizer
	Schedule  nn.Schedule

	Rate, Clip, Forcing float64
	Batch               int
	// FromScratch says that no stage has trained the network before.
	FromScratch bool
	// Epochs, if positive, is the number of passes over the data from scratch.
	Epochs int
}

// Alternate runs the paper's loop to the end, and reports whether it converged.
func (s *Session) Alternate(t *Trial, f Final) (converged bool) {
	if f.Marquardt && !t.Trainer.Converges() {
		if t.Loss.Noise() == nil || t.marquardtWork() > tuning.PossibleStep {
			s.Fail(fault.Setting("optimizer", "this model is too large for lm"))
			return false
		}
		t.Trainer = secondOrder{newMarquardt}
	}
	p := plan{stage: "alternate", share: tuning.FinalShare, assigner: f.Assigner, forcing: f.Forcing}
	marquardt, second := t.Trainer.(secondOrder)
	switch effort := tuning.Alternating; {
	case !second || f.Optimizer != nil || f.Loss != nil:
		s.planDescent(t, f, &p)
	case f.FromScratch:
		p.steps, p.updater = tuning.FromScratch.Steps, marquardt.updater(s, t, tuning.FromScratch)
	default:
		cautious := marquardt.updater(s, t, effort)
		p.steps, p.updater = effort.Steps, &monotone{s: s, t: t, attempt: cautious.update}
	}
	p.steps = cmp.Or(s.Options.Steps, p.steps)
	return s.loop(t, p)
}

func (s *Session) planDescent(t *Trial, f Final, p *plan) {
	// Hidden states exist only as estimates, so a model that has any keeps its likelihood
	// for them and for the labels. The chosen loss is then that of the updates.
	form := *cmp.Or(f.Loss, &loss.Form{Horizon: t.Loss.Form().Horizon})
	if t.Arch.Hidden == 0 && (f.Loss != nil || f.FromScratch) || t.Loss.Noise() == nil && t.Filter() == nil && f.Loss != nil {
		t.TakeAsMeasured(form)
	}
	how := descentSettings{
		optimizer: nn.NewSOAP, rate: cmp.Or(f.Rate, tuning.FinalRate), schedule: nn.Cosine, clip: cmp.Or(f.Clip, tuning.Clip),
		penalty: s.Penalty, rollouts: t.Loss.Rollouts,
	}
	if f.Optimizer != nil {
		how.optimizer = f.Optimizer
	}
	if f.Schedule != nil {
		how.schedule = f.Schedule
	}
	if f.FromScratch {
		p.steps, p.batch = tuning.FromScratch.Passes, f.Batch
		if f.Epochs > 0 {
			p.steps = num.CeilDiv(f.Epochs*len(t.Units), newBatches(len(t.Units), f.Batch, 0).size)
		}
		if p.updater = newDescent(s, t, how); t.Loss.Noise() != nil {
			p.updater = &estimating{newDescent(s, t, how)}
		}
		return
	}
	// A trained network takes bursts of gentle steps, each kept only if it helps.
	how.rate = cmp.Or(f.Rate, tuning.Alternating.Rate)
	how.pieces, how.length = cmp.Or(f.Batch, t.piecesPerStep()), cmp.Or(form.Horizon, series.MaxSamples)
	p.steps, p.updater = tuning.Bursts, &monotone{s: s, t: t, attempt: func(r *round) outcome {
		d, inner := newDescent(s, t, how), *r
		inner.steps = tuning.Alternating.Passes
		for inner.position = 0; inner.position < inner.steps && !s.Halted(); inner.position++ {
			d.update(&inner)
		}
		return outcome{}
	}}
}

// estimating is descent for a model with hidden states, which it estimates anew
// before each step.
type estimating struct{ *descent }

func (e estimating) update(r *round) outcome {
	how := tuning.FromScratch.Settling
	loss.Settle(e.t.Loss, e.s.Engine, e.t.Dynamics, e.t.Pairs(), how)
	e.read()
	return e.descent.update(r)
}

// monotone keeps an update only if it lowers the objective that assignment lowers too,
// so that the objective of the loop never rises. After one that it has undone, it asks
// for more caution.
type monotone struct {
	s        *Session
	t        *Trial
	attempt  func(*round) outcome
	retreats int
}

func (m *monotone) state() []float32 { return []float32{float32(m.retreats)} }

func (m *monotone) restore(state []float32) error {
	if len(state) != 1 {
		return errors.New("the optimiser's state has the wrong length")
	}
	m.retreats = int(state[0])
	return nil
}

func (m *monotone) update(r *round) outcome {
	saved := slices.Concat(m.t.parts()...)
	before, scale := m.measure()
	r.retreats = m.retreats
	m.attempt(r)
	after, _ := m.measure()
	if !(after.objective <= before.objective) {
		m.t.restore(saved)
		m.retreats++
		return before
	}
	after.converged = before.objective-after.objective < tuning.FinalGain*scale
	return after
}

// measure also returns the part of the objective that is squared errors.
func (m *monotone) measure() (out outcome, squares float64) {
	t, e := m.t, m.s.Engine
	total, values := Total(t.Score(e)), t.Values()
	out.loss = t.Loss.Noise().MeanSquare(total.Squares, values)
	penalty := 0.0
	if m.s.Penalty != (flow.Penalty{}) {
		g := flow.NewGradient(e.Engine, t.Dynamics, m.s.Penalty)
		g.Compute(t.Dynamics, flow.Rules{Horizon: 1}, num.Map(t.Pairs(), func(p loss.Pair) flow.Stretch { return flow.Whole(&p.Track.Series, p.Env) }), values)
		penalty = g.Charge
	}
	if t.Loss.Noise() == nil {
		out.objective = out.loss + penalty
		return out, out.loss
	}
	prior := t.defaultPrior()
	out.objective = total.Cost() + t.charge(prior.Precision(t.Dynamics)) + penalty*t.deviancePerError()
	return out, float64(values)
}
