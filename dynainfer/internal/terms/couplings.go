package terms

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// windows is the data of a regression of changes on the integrals of terms. Each row weighs three
// intervals by 1, 2 and 1, which leaves a third of the noise of a single difference.
type windows struct {
	values  kernels.Matrix // [factor, knot], of all tracks in turn
	byKnot  kernels.Matrix // the transpose
	states  kernels.Matrix // [state, knot]
	squares []float32      // of each factor
	rows    []window
	degree  int
	offsets []int // where each track's rows end
}

const windowKnots = 4

type window struct {
	first            int // knot
	change, integral [windowKnots]float32
}

// Couplings returns the few monomials that each rate of a trial needs, by forward selection. A rate
// tries the products of any variable with what it has, so all of them cost the square of the states.
func Couplings(e *loss.Engine, t *train.Trial) [][]model.Monomial {
	w, rates := newWindows(t), make([][]model.Monomial, len(t.Arch.Couplings))
	e.Each(len(rates), func(_ *flow.Worker, c int) {
		if rates[c] = []model.Monomial{{}, {c}}; len(w.rows) > 0 && !e.Halted() {
			rates[c] = w.withDivisors(w.choose(c, rates[c]))
		}
	})
	return rates
}

func newWindows(t *train.Trial) *windows {
	a, w := &t.Arch, &windows{degree: t.Arch.Degree}
	var states, seen []float32
	for i := range t.Tracks {
		track := &t.Tracks[i]
		intervals, start := min(track.Intervals(), max(tuning.CouplingKnots/len(t.Tracks), 2*windowKnots)), len(states)/a.States
		for k := range intervals + 1 {
			first := len(seen)
			states, seen = append(states, track.Row(track.Z, k)...), a.AppendSeen(seen, track.Row(track.Z, k), track.U[k*a.Inputs:][:a.Inputs])
			for _, v := range seen[first:] {
				seen = append(seen, float32(math.Tanh(float64(v))))
			}
		}
		for k := 0; k < intervals; k++ {
			if row, length := windowAt(t, track, k, intervals); length > 0 {
				row.first = start + k
				w.rows, k = append(w.rows, row), k+max(length-2, 0)
			}
		}
		w.offsets = append(w.offsets, len(w.rows))
	}
	knots := len(states) / a.States
	padded := func(values []float32) (byKnot, transpose kernels.Matrix) {
		size, rows := len(values)/knots, knots+windowKnots
		byKnot, transpose = num.Matrix(append(values, make([]float32, windowKnots*size)...), rows, size), num.ZeroMatrix(transpose, size, rows)
		kernels.Transpose(transpose, byKnot)
		return byKnot, transpose
	}
	w.byKnot, w.values = padded(seen)
	_, w.states = padded(states)
	w.squares = num.Map(num.UpTo(w.values.Rows), func(j int) float32 { return float32(kernels.Dot(w.values.Row(j), w.values.Row(j)) + 1) })
	return w
}

// windowAt returns the row that begins at a knot, and its intervals. There are none across a break, or
// what is held out. A map, or a very short track, has rows of one interval.
func windowAt(t *train.Trial, track *loss.Track, first, intervals int) (row window, length int) {
	shares := []float32{1, 2, 1}
	if t.Arch.Map || intervals < 2*len(shares) {
		shares = shares[:1]
	}
	for j, share := range shares {
		k := first + j
		if k >= intervals || track.DT[k] < float32(tuning.ShortestInterval*t.Scaling.Step/t.Scaling.TimeUnit) || track.Held(k) || track.Held(k+1) {
			return row, 0
		}
		row.change[j], row.change[j+1] = row.change[j]-share, share
		if t.Arch.Map {
			row.integral[j] = track.DT[k]
		} else {
			row.integral[j], row.integral[j+1] = row.integral[j]+share*track.DT[k]/2, share*track.DT[k]/2
		}
	}
	return row, len(shares)
}

func (w *windows) variables() int { return w.values.Rows / 2 }

// withDivisors adds what a product leaves when a variable is taken out of it. The variables are centred,
// so the true product has those too, however small.
func (w *windows) withDivisors(terms []model.Monomial) []model.Monomial {
	for i := 0; i < len(terms); i++ {
		for at, j := range terms[i] {
			if divisor := slices.Delete(slices.Clone(terms[i]), at, at+1); j < w.variables() && !has(terms, divisor) && len(terms) < tuning.MostRateWeights {
				terms = append(terms, divisor)
			}
		}
	}
	return terms
}

func has(terms []model.Monomial, m model.Monomial) bool {
	return slices.ContainsFunc(terms, func(other model.Monomial) bool { return slices.Equal(other, m) })
}

// at returns a monomial's value at each knot.
func (w *windows) at(m model.Monomial) []float32 {
	out := num.Filled[float32](w.values.Cols, 1)
	for _, j := range m {
		kernels.Multiply(out, out, w.values.Row(j))
	}
	return out
}

// column returns the changes of some values, or their integrals. Each track has a constant rate of
// its own, so that a difference in forcing hides no term.
func (w *windows) column(values []float32, changes bool) []float64 {
	out, spans, from := make([]float64, len(w.rows)), make([]float64, len(w.rows)), 0
	for i := range w.rows {
		row := &w.rows[i]
		shares := &row.integral
		if changes {
			shares = &row.change
		}
		for j, v := range values[row.first:][:windowKnots] {
			out[i], spans[i] = out[i]+float64(shares[j]*v), spans[i]+float64(row.integral[j])
		}
	}
	for _, to := range w.offsets {
		if own, span := out[from:to], spans[from:to]; len(own) > 2*windowKnots {
			kernels.Axpy64(own, -kernels.Dot64(own, span)/kernels.Dot64(span, span), span)
		}
		from = to
	}
	return out
}

// remainder returns what the terms leave of a target, and their basis.
func (w *windows) remainder(target []float64, columns [][]float64) (rest []float64, basis [][]float64) {
	rest = slices.Clone(target)
	for _, column := range columns {
		basis = num.AppendOrthonormal(basis, slices.Clone(column))
	}
	for _, direction := range basis {
		kernels.Axpy64(rest, -kernels.Dot64(rest, direction), direction)
	}
	return rest, basis
}

// choose adds terms to the given ones while they pay, and then drops those that later ones made spare.
func (w *windows) choose(state int, terms []model.Monomial) []model.Monomial {
	target, given := w.column(w.states.Row(state), true), len(terms)
	columns := num.Map(terms, func(m model.Monomial) []float64 { return w.column(w.at(m), false) })
	rest, basis := w.remainder(target, columns)
	charge := 2*math.Log(float64(w.variables()*min(w.variables(), tuning.MostDenseVariables))) + tuning.CouplingCharge
	pays := func(gain, left float64) bool {
		return gain > max(left*math.Expm1(charge/float64(len(rest))), tuning.LeastCoupling*kernels.Dot64(target, target))
	}
	for len(terms) < given+tuning.MostCouplings {
		best, most := model.Monomial(nil), 0.0
		for _, m := range w.shortlist(terms, rest) {
			for _, direction := range num.AppendOrthonormal(slices.Clip(basis), w.column(w.at(m), false))[len(basis):] {
				if gain := num.Square(kernels.Dot64(direction, rest)); gain > most {
					best, most = m, gain
				}
			}
		}
		if !pays(most, kernels.Dot64(rest, rest)-most) {
			break
		}
		terms, columns = append(terms, best), append(columns, w.column(w.at(best), false))
		rest, basis = w.remainder(target, columns)
	}
	w.straighten(target, terms[given:], columns)
	rest, _ = w.remainder(target, columns)
	for i, left := len(terms)-1, kernels.Dot64(rest, rest); i >= given; i-- {
		others := slices.Delete(slices.Clone(columns), i, i+1)
		if rest, _ = w.remainder(target, others); !pays(kernels.Dot64(rest, rest)-left, left) {
			terms, columns, left = slices.Delete(terms, i, i+1), others, kernels.Dot64(rest, rest)
		}
	}
	return terms
}

// straighten replaces each tanh by its variable, unless that plainly fits worse. The terms are those of the last columns.
func (w *windows) straighten(target []float64, terms []model.Monomial, columns [][]float64) {
	squares := func() float64 {
		rest, _ := w.remainder(target, columns)
		return kernels.Dot64(rest, rest)
	}
	left := squares()
	for i := range terms {
		column := &columns[len(columns)-len(terms)+i]
		for _, j := range terms[i] {
			if j < w.variables() {
				continue
			}
			before, plain := *column, w.twin(terms[i], slices.Index(terms[i], j))
			*column = w.column(w.at(plain), false)
			if after := squares(); after < left*math.Exp(tuning.SaturationCharge/float64(len(target))) {
				terms[i], left = plain, after
			} else {
				*column = before
			}
		}
	}
}

// twin returns a product with one factor's variable in place of its tanh, or the other way round.
func (w *windows) twin(m model.Monomial, at int) model.Monomial {
	twin := slices.Clone(m)
	twin[at] = (m[at] + w.variables()) % w.values.Rows
	slices.Sort(twin)
	return twin
}

// shortlist returns the new products of a parent and a variable that go most with what is left.
func (w *windows) shortlist(terms []model.Monomial, rest []float64) []model.Monomial {
	parents := slices.DeleteFunc(slices.Clone(terms), func(m model.Monomial) bool { return len(m) >= w.degree })
	factors := slices.Concat(terms...)
	if w.variables() <= tuning.MostDenseVariables {
		factors = append(factors, num.UpTo(w.variables())...)
	}
	for _, j := range factors {
		parents = append(parents, model.Monomial{j})
	}
	slices.SortFunc(parents, slices.Compare)
	parents = slices.CompactFunc(parents, slices.Equal)
	spread := make([]float32, w.values.Cols)
	for i, row := range w.rows {
		for j, share := range row.integral {
			spread[row.first+j] += share * float32(rest[i])
		}
	}
	weighted, scores := num.ZeroMatrix(kernels.Matrix{}, len(parents), len(spread)), num.ZeroMatrix(kernels.Matrix{}, len(parents), w.values.Rows)
	for i, m := range parents {
		values := w.at(m)
		kernels.Scale(values, float32(1/math.Sqrt(kernels.Dot(values, values)+1)), values)
		kernels.Multiply(weighted.Row(i), values, spread)
	}
	kernels.Mul(scores, weighted, w.byKnot)
	for i, v := range scores.Data {
		scores.Data[i] = v * v / w.squares[i%scores.Cols]
	}
	list := slices.Clip(terms)
	for len(list) < len(terms)+tuning.CouplingShortlist {
		at := slices.Index(scores.Data, slices.Max(scores.Data))
		if at < 0 || scores.Data[at] <= 0 {
			break
		}
		scores.Data[at] = 0
		m := slices.Sorted(slices.Values(append(slices.Clip(parents[at/scores.Cols]), at%scores.Cols)))
		if !has(list, m) {
			list = append(list, m)
		}
	}
	// A variable is too like its tanh to stand out beside it.
	for _, m := range terms {
		for at := range m {
			if twin := w.twin(m, at); !has(list, twin) {
				list = append(list, twin)
			}
		}
	}
	return list[len(terms):]
}
