package train

import (
	"cmp"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// fieldMarquardt is Levenberg-Marquardt for a small network on a grid, where a rate
// of diffusion may lie orders of magnitude from the other weights.
//
// A field has far more values than such a network has weights. So a step takes the
// Jacobian a weight at a time, by differences, and reduces each track to a quadratic
// in its weights. Those are cheap enough to minimise in full over the codes and the
// hypernetwork, whose product would otherwise need many steps.
type fieldMarquardt struct {
	stateless
	*normalEquations
	tolerance float64 // a step that gains less than this share of the error has converged
	settles   bool    // lets the filter change
	budget    int     // slopes in one step

	pieces []flow.Stretch
	ends   []int // of each track's pieces
	values int   // in all pieces
	// weight turns summed squares into a deviance, at the present level of error.
	weight float64
	// shares holds each track's weight beside the others, which is less for a noisier one.
	shares []float64

	origins [][]float32      // each track's weights where it was linearised
	grams   []cluster.Square // of its [Jacobian | error]; the upper triangle
	roots   []cluster.Square // their Cholesky factors, with the damping
}

func newFieldMarquardt(s *Session, t *Trial, e tuning.Effort) updater {
	n := len(t.Tracks)
	f := &fieldMarquardt{
		tolerance: tuning.FieldTolerance * e.Tolerance, settles: e.Settling.Noise,
		// A looser tolerance needs fewer values.
		budget:  int(tuning.SlopesPerStep * min(1, tuning.Widening.Tolerance/e.Tolerance)),
		origins: make([][]float32, n), grams: make([]cluster.Square, n), roots: make([]cluster.Square, n),
	}
	f.normalEquations = newNormalEquations(s, t, f)
	f.exact = true
	return f
}

// cut divides each track into stretches as long as the loss's horizon, or as a filter
// needs, and keeps an even spread of them. It returns their summed squares.
func (f *fieldMarquardt) cut() (squares float64) {
	t := f.t
	f.pieces, f.ends, f.values, f.shares = f.pieces[:0], append(f.ends[:0], 0), 0, num.Filled(len(t.Tracks), 1.0)
	length, intervals := cmp.Or(t.Loss.Form().Horizon, series.MaxSamples), max(2, f.budget/t.Weights/len(t.Tracks)/t.Arch.StateSize())
	if t.Filter() != nil {
		length = max(length, num.Clamp(intervals, tuning.ShortestFiltered, tuning.LongestFiltered))
	}
	// Where one piece is more than a track's share, only some tracks of each environment have one.
	allowed, sizes, seen := num.CeilDiv(intervals, length), t.Sizes(), make([]int, t.Envs)
	for i, label := range t.Labels {
		stride := max(1, min(min(length, t.Tracks[i].Intervals())/intervals, sizes[label]/tuning.FewestDifferenced))
		if seen[label]++; (seen[label]-1)%stride != 0 {
			f.ends = append(f.ends, len(f.pieces))
			continue
		}
		var all []flow.Stretch
		for _, p := range appendPieces(nil, &t.Tracks[i].Series, &t.Tracks[i], i, length) {
			if len(all) == 0 || p.From >= all[len(all)-1].To {
				all = append(all, p)
			}
		}
		// Tracks start at different places, so that no time is left out of all.
		n := min(allowed, len(all))
		for k := range n {
			p := all[(k*len(all)+i%len(all))/n]
			f.pieces, f.values = append(f.pieces, p), f.values+p.S.MeasuredAfter(p.From, p.To)
		}
		f.ends = append(f.ends, len(f.pieces))
	}
	f.values = max(f.values, 1)
	return f.measure()
}

// weigh gives each track its own level of error, as the score does. The weighted squares sum to
// what the plain ones did.
func (f *fieldMarquardt) weigh(level float64) {
	for i := range f.shares {
		squares, values := 0.0, 0
		for _, p := range f.piecesOf(i) {
			squares, values = squares+bounded(&p), values+p.S.MeasuredAfter(p.From, p.To)
		}
		f.shares[i] = level / max(squares/float64(max(values, 1)), level/tuning.WidestShare)
	}
}

func (f *fieldMarquardt) rules() flow.Rules { return flow.Rules{Filter: f.t.Filter()} }

func (f *fieldMarquardt) piecesOf(track int) []flow.Stretch {
	return f.pieces[f.ends[track]:f.ends[track+1]]
}

func (f *fieldMarquardt) update(*round) outcome {
	t, squares := f.t, f.cut()
	// The last loop keeps its filter, so that its objective stays the same.
	retuned := f.settles && t.tuneFilter(f.s.Engine, squares/float64(f.values))
	if retuned {
		squares = f.cut()
	}
	level := max(squares/float64(f.values), tuning.LeastVariance)
	if t.Filter().Noisy() {
		f.weigh(level)
		squares = f.total()
	}
	f.weight = min(1, tuning.EvidenceBesidePrior/float64(t.Arch.Points())) / level
	f.linearise()
	f.setPrior(f.weight * float64(f.values))
	t.LoosenStencils(f.precision)
	before, damping := f.weight*squares+t.charge(f.precision), t.Damping
	after, cautious := before, damping > tuning.FirstDamping
	attempts := damped(t, &damping, func([]float32) bool {
		if f.s.Halted() {
			return false
		}
		f.minimise(damping, tuning.InnerTolerance*before)
		was := t.Dynamics
		if !f.stiffen() {
			return false
		}
		total := f.measure()
		if total > tuning.RunawayStep*squares && t.Stiffens && t.Arch.Substeps < tuning.MostStiffSubsteps {
			// An extreme frame is stiffer than the one that stiffen examines.
			t.SetSubsteps(min(t.Arch.Substeps+num.CeilDiv(t.Arch.Substeps, 2), tuning.MostStiffSubsteps))
			total = f.measure()
		}
		objective := f.weight*total + t.charge(f.precision)
		if objective < before {
			squares, after = total, objective
		} else {
			t.Dynamics = was
		}
		return objective < before
	})
	// Its inner steps do much of the work, so the damping may fall faster.
	t.Damping = max(damping/2, tuning.LeastDamping)
	// A step that damping kept short says nothing about convergence.
	enough := f.tolerance * f.weight * (level + tuning.NegligibleError) * float64(f.values)
	if t.Filter().Noisy() {
		enough *= tuning.NoisyTolerance
	}
	return outcome{squares / float64(f.values), after, before-after < enough && (!cautious || attempts > 1) && !retuned}
}

// stiffen adds the substeps that the present parameters need, and reports whether those are few
// enough. Held at the solver's limit of stability, a network would bend its other weights to stay there.
func (f *fieldMarquardt) stiffen() bool {
	t := f.t
	if !t.Stiffens {
		return true
	}
	needed := max(t.Arch.Substeps, t.StableSubsteps(f.s.Engine.Engine, tuning.TrainingRoom))
	if needed > min(tuning.SubstepRise*t.Arch.Substeps, tuning.MostStiffSubsteps) {
		return false
	}
	t.SetSubsteps(needed)
	return true
}

// measure returns the summed squares of the pieces.
func (f *fieldMarquardt) measure() float64 {
	for i, label := range f.t.Labels {
		for k := range f.piecesOf(i) {
			f.piecesOf(i)[k].Env = label
		}
	}
	f.s.Roll(f.t.Dynamics, f.rules(), f.pieces)
	return f.total()
}

func (f *fieldMarquardt) total() (squares float64) {
	for i, share := range f.shares {
		for _, p := range f.piecesOf(i) {
			squares += share * bounded(&p)
		}
	}
	return squares
}

// bounded counts a piece that diverges as very poor but no worse, so that it cannot drown the others.
func bounded(p *flow.Stretch) float64 { return min(p.Squares, tuning.PoorError*float64(p.Values())) }

// NudgeWeight moves weight j for a difference, and returns how far.
func NudgeWeight(weights []float32, j int) float32 {
	was := weights[j]
	weights[j] += tuning.WeightNudge * max(1, was, -was)
	return weights[j] - was
}

func (f *fieldMarquardt) linearise() {
	t, n := f.t, f.t.Weights
	f.s.Each(len(t.Tracks), func(w *flow.Worker, i int) {
		f.origins[i], f.grams[i] = t.WeightsOf(t.Labels[i]), num.Zeroed(f.grams[i], (n+1)*(n+1))
		for _, p := range f.piecesOf(i) {
			rows, sound := f.s.Differences(w, t.Dynamics, f.rules(), p, n, NudgeWeight)
			for a := 0; sound && a <= n; a++ {
				for b := a; b <= n; b++ {
					f.grams[i][a*(n+1)+b] += f.weight * f.shares[i] * kernels.Dot(rows.Row(a), rows.Row(b))
				}
			}
		}
	})
}

// minimise lowers the quadratics until a step gains too little. The damping ties each
// track's weights to their origin, each relative to its own curvature: that of a cubic term
// in a field with rare peaks would freeze all the others.
func (f *fieldMarquardt) minimise(damping, enough float64) {
	n := f.t.Weights
	curvatures := num.Filled(n+1, 1.0)
	for _, gram := range f.grams {
		for j := range n {
			curvatures[j] += gram[j*(n+2)] / float64(len(f.grams))
		}
	}
	f.s.Each(len(f.grams), func(_ *flow.Worker, i int) {
		damped := slices.Clone(f.grams[i])
		for j := range n + 1 {
			damped[j*(n+2)] += damping * curvatures[j]
		}
		f.roots[i] = damped.Root().Data
	})
	f.t.Damping = 0
	for range tuning.InnerSteps {
		if gain, _ := f.descend(f.cost()); gain < enough {
			return
		}
	}
}

// errorsOf returns a track's reduced errors under the present parameters.
func (f *fieldMarquardt) errorsOf(track int) []float64 {
	move := num.Filled(f.t.Weights+1, 1.0)
	for j, v := range f.t.WeightsOf(f.t.Labels[track]) {
		move[j] = float64(v) - float64(f.origins[track][j])
	}
	return f.roots[track].Apply(move)[:f.t.Weights]
}

func (f *fieldMarquardt) rowsOf(int) int { return f.t.Weights }

func (f *fieldMarquardt) slopes(_ *flow.Worker, track int, dst, _ kernels.Matrix) []float32 {
	for row := range dst.Rows {
		kernels.Narrow(dst.Row(row), f.roots[track][row*(dst.Cols+1):][:dst.Cols])
	}
	return num.Convert[float32](f.errorsOf(track))
}

func (f *fieldMarquardt) cost() (sum float64) {
	for i := range f.roots {
		errors := f.errorsOf(i)
		sum += kernels.Dot64(errors, errors)
	}
	return sum
}
