package dynainfer

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// fieldMarquardt is Levenberg-Marquardt for a small network on a grid, where a
// rate of diffusion may lie orders of magnitude from the other weights.
//
// A field has far more values than such a network has weights. So a step takes the
// Jacobian a weight at a time, by differences, and reduces each series to a
// quadratic in its weights. Those are cheap enough to minimise in full over the
// codes and the hypernetwork, whose product would otherwise need many steps.
type fieldMarquardt struct {
	*engine
	t         *trial
	tolerance float64 // a step that gains less than this share of the error has converged

	pieces []stretch
	ends   []int // of each series' pieces
	values int   // in all pieces
	// weight turns summed squares into a deviance, at the present level of error.
	weight float64

	origins [][]float32        // each series' weights where it was linearised
	grams   [][]float64        // of its [Jacobian | error]; the upper triangle
	roots   []kernels.Matrix64 // their Cholesky factors, with the damping
}

const (
	// mostDifferenced is the largest network that fieldMarquardt takes on.
	mostDifferenced = 128
	// slopesPerStep bounds values times weights. It is ample to fix so few.
	slopesPerStep = 8_000_000
	// evidencePerField is how many independent values a channel of a frame counts
	// as, beside the prior.
	evidencePerField = 32
	// fieldHorizon is the length of the final rollouts. A single step from a noisy
	// frame rewards too much diffusion, since that smooths the noise away.
	fieldHorizon = 9
)

// marquardtFor returns the form of Levenberg-Marquardt that suits t.
func marquardtFor(e *engine, t *trial, how settling, tolerance float64) updater {
	if len(t.arch.Grid) == 0 {
		return newMarquardt(e, t, how, tolerance)
	}
	f := &fieldMarquardt{engine: e, t: t, tolerance: 10 * tolerance}
	f.cut()
	return f
}

// cut divides each series into stretches as long as the loss's horizon, and keeps
// an even spread of them.
func (f *fieldMarquardt) cut() {
	t := f.t
	size, length := t.arch.stateSize(), t.form.Horizon
	if length == 0 {
		length = MaxSamples
	}
	allowed := ceilDiv(max(2, slopesPerStep/t.weights/len(t.series)/size), length)
	for i := range t.series {
		var all []stretch
		for _, p := range appendPieces(nil, &t.series[i], i, length) {
			if len(all) == 0 || p.from >= all[len(all)-1].to {
				all = append(all, p)
			}
		}
		// Series start at different places, so that no time is left out of all.
		n := min(allowed, len(all))
		for k := range n {
			p := all[(k*len(all)+i%len(all))/n]
			p.limit = math.Inf(1)
			f.pieces, f.values = append(f.pieces, p), f.values+(p.to-p.from)*size
		}
		f.ends = append(f.ends, len(f.pieces))
	}
	f.values = max(f.values, 1)
}

func (f *fieldMarquardt) piecesOf(series int) []stretch {
	if series == 0 {
		return f.pieces[:f.ends[0]]
	}
	return f.pieces[f.ends[series-1]:f.ends[series]]
}

func (f *fieldMarquardt) state() []float32        { return nil }
func (f *fieldMarquardt) restore([]float32) error { return nil }

func (f *fieldMarquardt) update(round) outcome {
	const attempts, innerSteps, innerTolerance = 10, 40, 1e-5
	t, squares := f.t, f.measure()
	level := max(squares/float64(f.values), leastVariance)
	f.weight = min(1, evidencePerField/float64(gridPoints(t.arch.Grid))) / level
	f.linearise()
	inner := newMarquardt(f.engine, t, settling{}, 0)
	inner.source, inner.precision = f, t.precisionOf(t.arch.Model)
	before, start, damping := f.weight*squares+t.prior(inner.precision), slices.Clone(t.params), t.damping
	if damping == 0 {
		damping = firstDamping
	}
	after, cautious := before, damping > firstDamping
	for attempt := range attempts {
		f.damp(damping)
		t.damping = 0
		for range innerSteps {
			if gain, _ := inner.descend(); gain < innerTolerance*before {
				break
			}
		}
		if total := f.measure(); f.weight*total+t.prior(inner.precision) < before {
			squares, after, damping = total, f.weight*total+t.prior(inner.precision), max(damping/10, 1e-12)
			cautious = cautious && attempt == 0
			break
		}
		copy(t.params, start)
		damping, cautious = min(damping*6, 1e3), false
	}
	t.damping = damping
	const negligible = 1e-6 // as a mean squared error
	// A step that damping kept short says nothing about convergence.
	converged := before-after < f.tolerance*f.weight*(level+negligible)*float64(f.values) && !cautious
	return outcome{loss: squares / float64(f.values), objective: after, converged: converged}
}

// measure returns the summed squares of the pieces. One that diverges counts as
// very poor but no worse, so that it cannot drown the others.
func (f *fieldMarquardt) measure() (squares float64) {
	const poor = 100
	for i, label := range f.t.labels {
		for k := range f.piecesOf(i) {
			f.piecesOf(i)[k].env = label
		}
	}
	f.use(f.t.dynamics, lossForm{})
	f.score(f.pieces)
	for _, p := range f.pieces {
		squares += min(p.squares, poor*float64((p.to-p.from)*p.s.size()))
	}
	return squares
}

func (f *fieldMarquardt) linearise() {
	t, n := f.t, f.t.weights
	f.origins, f.grams = resized(f.origins, len(t.series)), resized(f.grams, len(t.series))
	f.use(t.dynamics, lossForm{})
	f.each(len(t.series), func(w *worker, i int) {
		w.load(t.labels[i])
		f.origins[i], f.grams[i] = slices.Clone(w.weights), zeroed(f.grams[i], (n+1)*(n+1))
		for _, p := range f.piecesOf(i) {
			columns, sound := w.differences(p)
			for a := 0; sound && a <= n; a++ {
				for b := a; b <= n; b++ {
					f.grams[i][a*(n+1)+b] += f.weight * kernels.Dot(columns.Row(a), columns.Row(b))
				}
			}
		}
	})
}

// differences returns the slopes of a stretch's errors in each loaded weight, and
// then the errors, unless a rollout diverges.
func (w *worker) differences(p stretch) (columns kernels.Matrix, sound bool) {
	const nudge = 1.0 / 2048
	n, length := len(w.weights), (p.to-p.from)*w.size
	w.jacobian.weights = resized(w.jacobian.weights, (n+1)*length)
	columns = matrixOf(w.jacobian.weights, n+1, length)
	rollOut := func(column int) bool {
		p.errors = columns.Row(column)
		w.op.Load(w.weights)
		w.roll([]*stretch{&p})
		return p.squares < divergedSquares
	}
	sound = rollOut(n)
	for j := 0; sound && j < n; j++ {
		was := w.weights[j]
		w.weights[j] += nudge * max(1, was, -was)
		sound = rollOut(j)
		kernels.Axpy(columns.Row(j), -1, columns.Row(n))
		kernels.Scale(columns.Row(j), 1/(w.weights[j]-was), columns.Row(j))
		w.weights[j] = was
	}
	w.op.Load(w.weights)
	return columns, sound
}

// damp ties each series' weights to their origin, relative to the mean curvature.
func (f *fieldMarquardt) damp(damping float64) {
	n, curvature := f.t.weights, 1.0
	for _, gram := range f.grams {
		for j := range n {
			curvature += gram[j*(n+2)] / float64(n*len(f.grams))
		}
	}
	f.roots = resized(f.roots, len(f.grams))
	f.each(len(f.grams), func(_ *worker, i int) {
		damped := slices.Clone(f.grams[i])
		for j := range n + 1 {
			damped[j*(n+2)] += damping * curvature
		}
		f.roots[i] = upperRoot(damped)
	})
}

// errorsAt returns a series' reduced errors under the present parameters.
func (f *fieldMarquardt) errorsAt(series int) []float64 {
	move := append(combined(widen(f.t.weightsOf(f.t.labels[series])), -1, widen(f.origins[series])), 1)
	return apply(f.roots[series].Data, move)[:f.t.weights]
}

func (f *fieldMarquardt) rowsOf(int) int { return f.t.weights }

func (f *fieldMarquardt) slopes(_ *worker, series int, jacobian []float32) (errors []float64, squares float64) {
	n := f.t.weights
	for row := range n {
		for j, v := range f.roots[series].Row(row)[:n] {
			jacobian[row*n+j] = float32(v)
		}
	}
	errors = f.errorsAt(series)
	return errors, kernels.Dot64(errors, errors)
}

func (f *fieldMarquardt) cost() (sum float64) {
	for i := range f.roots {
		errors := f.errorsAt(i)
		sum += kernels.Dot64(errors, errors)
	}
	return sum
}
