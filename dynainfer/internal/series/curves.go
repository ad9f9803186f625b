package series

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Curves is what sensors show beyond a linear readout, as a power meter shows a current times a voltage.
// Without it, each such product would pass for a state that follows the others infinitely fast.
type Curves struct {
	Degree int `json:"degree"`
	Inputs int `json:"inputs"` // that follow the states as variables
	// Weights is [monomial, channel], for 1 and then the monomials in a polynomial's order.
	Weights [][]float64 `json:"weights"`
	// Variances are those of each channel's curve. They count as noise in finding the states.
	Variances []float64 `json:"variances"`
}

func (c *Curves) sound(sc *Scaling) bool {
	variables := sc.States() + c.Inputs
	return c.Degree > 0 && c.Degree <= tuning.HighestCurve && (c.Inputs == 0 || c.Inputs == sc.Inputs) && variables < len(c.Weights) &&
		len(c.Weights) <= tuning.MostCurveTerms && len(c.Weights) == 1+nn.MonomialCount(variables, c.Degree) &&
		len(c.Variances) == sc.Channels && slices.Min(c.Variances) >= 0 && !slices.ContainsFunc(c.Weights, func(own []float64) bool { return len(own) != sc.Channels })
}

// terms sets dst to the monomials of some states and scaled inputs.
func (c *Curves) terms(dst, states []float64, inputs []float32) []float64 {
	dst = append(append(dst[:0], 1), states...)
	for _, v := range inputs[:c.Inputs] {
		dst = append(dst, float64(v))
	}
	n := len(dst) - 1
	for j, v := range dst {
		dst[j] = num.Clamp(v, -tuning.CurveReach, tuning.CurveReach)
	}
	// Each variable multiplies those of the last degree that have no earlier one, which are the last few.
	for degree := 1; degree < c.Degree; degree++ {
		for j, end := 0, len(dst); j < n; j++ {
			for _, v := range dst[end-(nn.MonomialCount(n-j, degree)-nn.MonomialCount(n-j, degree-1)) : end] {
				dst = append(dst, dst[1+j]*v)
			}
		}
	}
	return dst
}

// curved returns a readout of the fewest states whose curves give all that a linear one does, or else that one.
func (f *factoring) curved(linear *Readout, inputs kernels.Matrix) *Readout {
	gram := f.gram()
	for states := 1; states <= min(len(linear.Loadings), tuning.MostCurvedStates); states++ {
		if !linear.mayBend(states) {
			continue
		}
		best, straight := linear, f.factors(gram, states)
		for degree := 2; degree <= tuning.HighestCurve && straight != nil; degree++ {
			for _, count := range slices.Compact([]int{0, inputs.Cols}) {
				r, left := f.bend(straight, &Curves{Degree: degree, Inputs: count}, inputs)
				if r != nil && (r.plainlyQuieter(best) || states < len(best.Loadings) && f.components(left) == nil) {
					best = r
				}
			}
		}
		if best != linear {
			return f.mended(best, inputs)
		}
	}
	return linear
}

// mayBend reports whether so many of the components hold enough of the variance for the rest to be their curves.
func (r *Readout) mayBend(states int) bool {
	squares := num.Map(r.Loadings, func(own []float64) float64 { return kernels.Dot64(own, own) })
	return floats.Sum(squares[:min(states, len(squares))]) > tuning.StraightShare*floats.Sum(squares)
}

// mended fits a curved readout again, with its own estimates in the cells that a linear one had filled or cleaned.
func (f *factoring) mended(r *Readout, inputs kernels.Matrix) *Readout {
	for range tuning.CurvePasses {
		p := r.NewProjector()
		for i := range f.measured.Rows {
			measured, cleaned := f.measured.Row(i), f.cleaned.Row(i)
			if slices.Equal(measured, cleaned) {
				continue
			}
			p.Project(measured, inputs.Data[i*inputs.Cols:])
			for c, v := range measured {
				if v != cleaned[c] && !floats.HasNaN(p.States) && math.Abs(p.Fitted[c]) < tuning.WidestState {
					cleaned[c] = p.Fitted[c]
				}
			}
		}
		if straight := f.factors(f.gram(), len(r.Loadings)); straight != nil {
			again, _ := f.bend(straight, &Curves{Degree: r.Curves.Degree, Inputs: r.Curves.Inputs}, inputs)
			r = cmp.Or(again, r)
		}
	}
	return r
}

// plainlyQuieter reports whether some of what is noise to another readout is not to r.
func (r *Readout) plainlyQuieter(other *Readout) bool {
	return stat.GeometricMean(r.Noise, nil) < tuning.PlainlyQuieter*stat.GeometricMean(other.Noise, nil)
}

// factors returns so many components, with all that they leave of a channel for its noise. A curved
// sensor then has little say in them.
func (f *factoring) factors(gram kernels.Matrix64, states int) *Readout {
	r := &Readout{Noise: slices.Clone(f.noise)}
	for round := 0; ; round++ {
		if _, r.Loadings = spectrum(gram, r.Noise); r.Loadings == nil {
			return nil
		}
		if r.Loadings = r.Loadings[:states]; round == tuning.FactorRounds {
			return r
		}
		left, p := diagonal(gram), r.NewProjector()
		for c := range left {
			for _, own := range r.Loadings {
				left[c] -= own[c] * own[c]
			}
			r.Noise[c] = max(left[c]/max(p.Spare[c]/r.Noise[c], tuning.CheckedShare), f.noise[c])
		}
	}
}

// bend fits curves to what a readout leaves. It also returns the Gram matrix of what they leave in turn.
func (f *factoring) bend(straight *Readout, curves *Curves, inputs kernels.Matrix) (*Readout, kernels.Matrix64) {
	rows, channels, terms := f.cleaned.Rows, f.cleaned.Cols, 1+nn.MonomialCount(len(straight.Loadings)+curves.Inputs, curves.Degree)
	if terms > min(tuning.MostCurveTerms, rows/tuning.RowsPerCurveTerm) {
		return nil, kernels.Matrix64{}
	}
	p, joined := straight.NewProjector(), num.ZeroMatrix(kernels.Matrix64{}, rows, terms+channels)
	for i := range rows {
		copy(p.used, f.cleaned.Row(i))
		p.solve()
		p.fit(nil)
		curves.terms(joined.Row(i), p.States, inputs.Data[i*inputs.Cols:])
		floats.SubTo(joined.Row(i)[terms:], p.used, p.Fitted)
	}
	gram := num.ZeroMatrix(kernels.Matrix64{}, joined.Cols, joined.Cols)
	linalg.AddGram(nil, gram, 1/float64(rows), joined)
	u, cross, left := gram.Slice(0, 0, terms, terms), gram.Slice(0, terms, terms, channels), gram.Slice(terms, terms, channels, channels)
	for j := range terms {
		u.Row(j)[j] += tuning.LeastRemainder // an input may be constant, or take two values
	}
	if !linalg.Cholesky(nil, u) {
		return nil, kernels.Matrix64{}
	}
	linalg.SolveTransposed(u, cross)
	linalg.AddGram(nil, left, -1, cross)
	r := &Readout{Loadings: straight.Loadings, Curves: curves}
	curves.Weights = slices.Collect(slices.Chunk(make([]float64, terms*channels), channels))
	for c, variance := range diagonal(left) {
		weights := num.Map(num.UpTo(terms), func(j int) float64 { return cross.Row(j)[c] })
		linalg.Solve(u, weights)
		for j, w := range weights {
			curves.Weights[j][c] = w
		}
		noise := num.Clamp(variance/max(p.Spare[c]/p.Noise[c], tuning.CheckedShare), tuning.LeastRemainder, p.Noise[c])
		r.Noise, curves.Variances = append(r.Noise, noise), append(curves.Variances, p.Noise[c]-noise)
	}
	return r, left
}

func diagonal(m kernels.Matrix64) []float64 {
	return num.Map(num.UpTo(m.Rows), func(i int) float64 { return m.Row(i)[i] })
}
