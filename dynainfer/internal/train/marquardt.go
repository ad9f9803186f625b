package train

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// marquardt updates a trial under a likelihood: one step on the estimates and noise
// levels, and one of Levenberg-Marquardt on the whitened errors and the prior.
type marquardt struct {
	*normalEquations
	settler
	pairs   []loss.Pair
	factors []smooth.Whitening
}

// settler takes the step on the estimates and noise levels that comes before one on the parameters.
type settler struct {
	effort tuning.Effort
	// learning says that the last step gained much. Until it does not, a cell that the
	// model misses says little about the cell.
	learning bool
}

func (m *settler) state() []float32 {
	if m.learning {
		return []float32{1}
	}
	return nil
}

func (m *settler) restore(state []float32) error { //nolint:unparam // an updater may fail
	m.learning = len(state) > 0
	return nil
}

// settle returns how far the levels moved.
func (m *settler) settle(s *Session, t *Trial, r *round) float64 {
	// A step on the estimates is the only part that can raise the objective.
	if r.retreats > 0 {
		return 0
	}
	how := m.effort.Settling
	how.Outliers, how.Patience = how.Outliers && !m.learning, how.Patience-r.step
	return loss.Settle(t.Loss, s.Engine, t.Dynamics, t.Pairs(), how)
}

func newMarquardt(s *Session, t *Trial, e tuning.Effort) updater {
	m := &marquardt{settler: settler{effort: e}, factors: make([]smooth.Whitening, len(t.Tracks))}
	m.normalEquations = newNormalEquations(s, t, m)
	return m
}

func (m *marquardt) update(r *round) outcome {
	t, noiseChange := m.t, m.settle(m.s, m.t, r)
	m.pairs = t.Pairs()
	loss.Whiten(t.Loss, m.s.Engine, t.Dynamics, m.pairs, m.factors)
	total, count := Total(m.pairs), t.Values()
	m.setPrior(t.deviancePerError())
	gain, objective := m.descend(total.Cost())
	m.learning = gain > tuning.StillLearning*float64(count)
	// A costly step has to gain more to be worth another.
	enough := m.effort.Tolerance * max(1, t.marquardtWork()/tuning.CheapStep) * max(float64(count), m.squares())
	return outcome{t.Loss.Noise().MeanSquare(m.squares(), count), objective, gain < enough && noiseChange < tuning.SettledLevels}
}

// deviancePerError turns a mean squared error into units of deviance.
func (t *Trial) deviancePerError() float64 { return float64(t.Values()) / t.Loss.Noise().Typical() }

func (m *marquardt) rowsOf(track int) int { return m.t.Tracks[track].Intervals() * m.t.Arch.States }

func (m *marquardt) slopes(w *flow.Worker, track int, dst, spare kernels.Matrix) []float32 {
	p := m.pairs[track]
	if !num.Finite(p.Squares) {
		return nil
	}
	w.Slopes(spare, m.t.Dynamics, p.Env, &p.Track.Series)
	m.factors[track].Apply(dst, spare)
	return m.factors[track].Errors
}

// cost includes the log determinant: where noisy series lie still, unstable dynamics
// would lower the squares alone, by making room for any noise at all.
func (m *marquardt) cost() float64 { return Total(m.t.Score(m.s.Engine)).Cost() }

// damped is the one damping loop. It calls try with more and more damping until that
// lowers the objective, and puts the parameters back after each attempt that does not.
func damped(t *Trial, damping *float64, try func(start []float32) bool) (attempts int) {
	start, growth := slices.Clone(t.Params), float64(tuning.DampingRise)
	if *damping == 0 {
		*damping = tuning.FirstDamping
	}
	for attempts = 1; !try(start); attempts, growth = attempts+1, 2*growth {
		if copy(t.Params, start); *damping == tuning.MostDamping {
			return attempts
		}
		*damping = min(*damping*growth, tuning.MostDamping)
	}
	*damping = max(*damping/tuning.DampingFall, tuning.LeastDamping)
	return attempts
}
