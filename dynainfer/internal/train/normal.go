package train

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// errorSource gives the errors that least squares lowers.
type errorSource interface {
	rowsOf(track int) int
	// slopes sets dst to the derivatives of a track's errors in its weights, and returns
	// the errors, or nil if they diverge. It may overwrite spare, of dst's shape.
	slopes(w *flow.Worker, track int, dst, spare kernels.Matrix) []float32
	// cost is the summed squares, and whatever else a step must not raise.
	cost() float64
}

// normalEquations takes damped Gauss-Newton steps. Environments meet only through the
// shared parameters, so each one's own are eliminated first, by a Schur complement,
// and the cost of a step hardly grows with their number.
type normalEquations struct {
	s      *Session
	t      *Trial
	source errorSource
	layout
	precision []float64
	// exact keeps every product in float64.
	exact bool
	// promised is what the last step gains if the errors are linear in it.
	promised float64

	// The last column of both is that of the errors, and so holds the gradient.
	gram  kernels.Matrix64 // of [shared | error]; the upper triangle
	cross kernels.Matrix64 // [environment, own] by [own | shared | error]
	accumulation
	reduced, factors kernels.Matrix64 // gram and cross after damping and elimination
}

func newNormalEquations(s *Session, t *Trial, source errorSource) *normalEquations {
	return &normalEquations{s: s, t: t, source: source, layout: newLayout(t)}
}

func (n *normalEquations) setPrior(deviancePerError float64) {
	n.precision = n.t.precision(n.s, deviancePerError)
}

// precision adds the user's penalty, which is on a mean squared error, to the default prior.
func (t *Trial) precision(s *Session, deviancePerError float64) []float64 {
	prior := t.defaultPrior().Plus(deviancePerError, s.Penalty.Prior)
	return prior.Precision(t.Dynamics)
}

// charge is the prior's share of the objective.
func (t *Trial) charge(precision []float64) (sum float64) {
	for i := t.trainable(); i < len(t.Params); i++ {
		sum += precision[i] * num.Square(float64(t.Params[i]))
	}
	return sum
}

// squares sums those of the errors before the last step.
func (n *normalEquations) squares() float64 { return n.gram.Data[len(n.gram.Data)-1] }

// descend takes one step from the present cost, with as much damping as it needs.
func (n *normalEquations) descend(cost float64) (gain, after float64) {
	t := n.t
	before := cost + t.charge(n.precision)
	after = before
	// Rounding in float32 acts as a damping of its own, which has to be the smaller.
	n.accumulate(n.exact || t.Damping != 0 && t.Damping+n.priorShare() < tuning.SingleDamping)
	damped(t, &t.Damping, func(start []float32) bool {
		if n.s.Halted() || !n.step(start) {
			return false
		}
		objective := n.source.cost() + t.charge(n.precision)
		// Codes and hypernetwork can turn against each other at no cost to first order. Without
		// damping they swing to and fro, and each step puts back the error that it removes.
		swings := n.promised > tuning.LongPromise*n.squares() && before-objective < tuning.KeptPromise*n.promised
		helps := objective < before && !swings
		if helps {
			after = objective
		}
		return helps
	})
	return before - after, after
}

// priorShare estimates the weakest precision over the mean curvature. A whitened error
// moves by about the change of a rate over one interval.
func (n *normalEquations) priorShare() float64 {
	t := n.t
	return tuning.SharedPrecision / (t.deviancePerError() * num.Square(t.Scaling.Change))
}

// step moves the parameters from start by the damped Gauss-Newton step, and reports
// whether there is one.
func (n *normalEquations) step(start []float32) bool {
	t, own, shared := n.t, n.t.Own, len(n.shared)
	n.reduced = num.Matrix(append(n.reduced.Data[:0], n.gram.Data...), n.gram.Rows, n.gram.Cols)
	n.factors = num.Matrix(append(n.factors.Data[:0], n.cross.Data...), n.cross.Rows, n.cross.Cols)
	// Damping is relative to each parameter's own curvature, as Marquardt has it, since terms
	// that matter only in a spike differ from the rest by orders of magnitude.
	regularise := func(h kernels.Matrix64, size int, param func(int) int) {
		trace := 0.0
		for i := range size {
			trace += h.Row(i)[i]
		}
		for i := range size {
			row, p := h.Row(i), param(i)
			row[i] += n.precision[p] + t.Damping*(row[i]+tuning.EvenDamping*trace/float64(size))
			row[h.Cols-1] += n.precision[p] * float64(start[p])
		}
	}
	regularise(n.reduced, shared, func(i int) int { return n.shared[i] })
	failed := make([]bool, t.Envs)
	n.s.Each(t.Envs, func(_ *flow.Worker, env int) {
		rows := n.factors.Slice(env*own, 0, own, n.factors.Cols)
		regularise(rows, own, func(i int) int { return t.Shared + env*own + i })
		if failed[env] = !linalg.Cholesky(nil, rows.Slice(0, 0, own, own)); !failed[env] {
			linalg.SolveTransposed(rows.Slice(0, 0, own, own), rows.Slice(0, own, own, shared+1))
		}
	})
	if slices.Contains(failed, true) {
		return false
	}
	// The error's column has coefficient 1 in every back-substitution.
	move := append(make([]float64, shared), 1)
	n.promised = 0
	for i := range n.factors.Rows {
		n.promised += num.Square(n.factors.Row(i)[own+shared])
	}
	if shared > 0 {
		linalg.AddGram(n.s.Pool, n.reduced, -1, n.factors.Slice(0, own, n.factors.Rows, shared+1))
		h := n.reduced.Slice(0, 0, shared, shared)
		if !linalg.Cholesky(n.s.Pool, h) {
			return false
		}
		for i := range shared {
			move[i] = -n.reduced.Row(i)[shared]
		}
		linalg.SolveTransposed(h, num.Matrix(move, shared, 1))
		n.promised += kernels.Dot64(move[:shared], move[:shared])
		linalg.Solve(h, move[:shared])
	}
	for i, p := range n.shared {
		t.Params[p] = start[p] + float32(move[i])
	}
	ownMove := make([]float64, own)
	for env := range t.Envs {
		for i := range ownMove {
			ownMove[i] = -kernels.Dot64(n.factors.Row(env*own + i)[own:], move)
		}
		linalg.Solve(n.factors.Slice(env*own, 0, own, own), ownMove)
		for i, v := range ownMove {
			t.OwnPart(env)[i] = start[t.Shared+env*own+i] + float32(v)
		}
	}
	return !math.IsNaN(kernels.Sum(t.Params))
}

// marquardtWork estimates the multiply-adds of one step.
func (t *Trial) marquardtWork() float64 {
	varying, own, shared := float64(t.Varying()), float64(t.Own), float64(t.Shared-t.trainable())
	rows, common := 0.0, min(shared, float64(t.Weights)-varying)
	for i := range t.Tracks {
		rows += float64(len(t.Tracks[i].X) - len(t.Tracks[i].Sample)*t.Arch.Memory()) // only this trainer can learn a delay
	}
	return rows*(varying*(varying+common)+common*common/2) + shared*shared*shared/6 + float64(t.Envs)*own*(own*own/6+own*shared/2+shared*shared/2)
}
