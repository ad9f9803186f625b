package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// quasiNewton stands in for marquardt where there are many states, since it needs only gradients.
// An update takes some steps of L-BFGS (Nocedal 1980), from the diagonal of the curvature.
type quasiNewton struct {
	settler
	s         *Session
	t         *Trial
	objective loss.Objective
	precision []float64
}

func newQuasiNewton(s *Session, t *Trial, e tuning.Effort) updater {
	return &quasiNewton{settler: settler{effort: e}, s: s, t: t}
}

// secant is a step, with the change that it made in the gradient.
type secant struct {
	step, change []float64
	product      float64
}

func (q *quasiNewton) update(r *round) outcome {
	t, noiseChange := q.t, q.settle(q.s, q.t, r)
	count, first := float64(t.Values()), slices.Clone(t.Params)
	q.objective.Set(t.Loss.Noise(), q.s.Engine, t.Dynamics, t.Pairs())
	q.precision = t.precision(q.s, t.deviancePerError())
	scales, here := q.inverseCurvatures(), q.evaluate()
	before, enough := here.objective, q.effort.Tolerance*max(count, here.squares)
	var secants []secant
	for step, idle := 0, 0; step < tuning.QuasiNewtonSteps && idle < 2; step++ {
		next, taken := q.search(here, direction(here.gradient, scales, secants))
		if taken.product > 0 {
			secants = append(secants, taken)
		}
		if idle++; here.objective-next.objective > tuning.IdleShare*enough {
			idle = 0
		}
		here = next
	}
	if q.s.Halted() {
		copy(t.Params, first)
	}
	gain := before - here.objective
	q.learning = gain > tuning.StillLearning*count
	return outcome{t.Loss.Noise().MeanSquare(here.squares, t.Values()), here.objective, gain < enough && noiseChange < tuning.SettledLevels}
}

// point is the objective under some parameters, with half its gradient.
type point struct {
	objective, squares float64
	gradient           []float64
}

func (q *quasiNewton) evaluate() point {
	t, sums := q.t, make([]float32, len(q.t.Params))
	q.objective.Evaluate(q.s.Engine, t.Dynamics, 0)
	for i, p := range q.objective.Pieces {
		q.pull(sums, i, sums[t.Shared+p.Env*t.Own:])
	}
	total, gradient := Total(q.objective.Pieces), num.Convert[float64](sums)
	for i, v := range t.Params {
		gradient[i] += q.precision[i] * float64(v)
	}
	return point{total.Cost() + t.charge(q.precision), total.Squares, gradient}
}

// pull adds a piece's gradient to that in the shared parameters, and in its environment's.
func (q *quasiNewton) pull(shared []float32, piece int, own []float32) {
	t := q.t
	for b := range t.Blocks {
		t.Pull(&t.Blocks[b], q.objective.Gradients.Row(piece), t.SharedPart(), t.OwnPart(q.objective.Pieces[piece].Env), shared, own, own)
	}
}

// shares returns each environment's of the intervals.
func (q *quasiNewton) shares() []float64 {
	shares := make([]float64, q.t.Envs)
	for _, p := range q.objective.Pieces {
		shares[p.Env] += float64(p.Track.Intervals())
	}
	floats.Scale(1/max(floats.Sum(shares), 1), shares)
	return shares
}

// inverseCurvatures is zero for what is frozen. An environment may have a single piece, so all
// share one estimate for each of their own parameters.
func (q *quasiNewton) inverseCurvatures() []float64 {
	t, shares := q.t, q.shares()
	one, squares := make([]float32, t.Shared+t.Own), make([]float32, t.Shared+t.Own)
	_, visits := probe(q.s.Engine, t, &q.objective, func(piece int) {
		clear(one)
		q.pull(one, piece, one[t.Shared:])
		kernels.MultiplyAdd(squares, one, one)
	})
	scales := make([]float64, len(t.Params))
	for i := t.trainable(); i < len(scales); i++ {
		at, share := i, 1.0
		if own := i - t.Shared; own >= 0 {
			at, share = t.Shared+own%t.Own, shares[own/t.Own]
		}
		scales[i] = 1 / (share*float64(squares[at])/float64(visits) + max(q.precision[i], tuning.SharedPrecision))
	}
	return scales
}

// direction is the two-loop recursion.
func direction(gradient, scales []float64, secants []secant) []float64 {
	out, shares, size := slices.Clone(gradient), make([]float64, len(secants)), 1.0
	for i, s := range slices.Backward(secants) {
		shares[i] = kernels.Dot64(s.step, out) / s.product
		kernels.Axpy64(out, -shares[i], s.change)
	}
	if n := len(secants); n > 0 {
		curvature := 0.0
		for i, v := range secants[n-1].change {
			curvature += v * v * scales[i]
		}
		size = secants[n-1].product / curvature
	}
	for i, scale := range scales {
		out[i] *= size * scale
	}
	for i, s := range secants {
		kernels.Axpy64(out, shares[i]-kernels.Dot64(s.change, out)/s.product, s.step)
	}
	kernels.Scale64(out, -1, out)
	return out
}

// search shortens a step until it lowers the objective, and takes it. If none does, it stays.
func (q *quasiNewton) search(from point, step []float64) (point, secant) {
	t, start := q.t, slices.Clone(q.t.Params)
	for try := 0; try < tuning.StepHalvings && !q.s.Halted(); try++ {
		slope := 2 * kernels.Dot64(from.gradient, step)
		if !(slope < -tuning.LeastDescent*from.squares) {
			break
		}
		for i, v := range step {
			t.Params[i] = start[i] + float32(v)
		}
		to := q.evaluate()
		if to.objective < from.objective {
			change := slices.Clone(to.gradient)
			kernels.Axpy64(change, -1, from.gradient)
			return to, secant{step, change, kernels.Dot64(step, change)}
		}
		// This is the least of the parabola through both ends.
		share := -slope / 2 / (to.objective - from.objective - slope)
		if math.IsNaN(share) {
			share = 0
		}
		kernels.Scale64(step, num.Clamp(share, 0.1, 0.5), step)
	}
	copy(t.Params, start)
	return from, secant{}
}
