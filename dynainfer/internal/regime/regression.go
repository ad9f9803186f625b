// Package regime divides long recordings that follow no law into regimes, each with linear
// dynamics and a random drive of its own:
//
//	Δz = (A·z + B·u + b)·Δt + ε,   ε ~ N(0, Σ·Δt)
//
// Under a conjugate prior the update stage of the paper's loop has a closed form, and so has the
// evidence for a merge.
package regime

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// table has a row for each interval: the features z, u and 1, and then what the pooled dynamics
// leave of the change. A row with a missing value is zero.
type table struct {
	rows               kernels.Matrix64
	starts             []int // of each series, and the end
	features, channels int
	pooled             kernels.Matrix64 // weights, as [channel, feature]
	prior              sums
	priorDeviance      float64
}

// sums is the upper triangle of some rows' Gram matrix, and then their number.
type sums []float64

func (s sums) count() float64 { return s[len(s)-1] }

func (s sums) plus(factor float64, other sums) sums {
	out := slices.Clone(s)
	kernels.Axpy64(out, factor, other)
	return out
}

// newTable measures intervals in units of a typical one, step.
func newTable(all []series.Series, step float64) *table {
	d, inputs := all[0].Size, len(all[0].U)/len(all[0].Sample)
	t := &table{features: d + inputs + 1, channels: d, starts: []int{0}}
	for _, s := range all {
		t.starts = append(t.starts, t.starts[len(t.starts)-1]+s.Intervals())
	}
	t.rows = num.ZeroMatrix(t.rows, t.starts[len(all)], t.features+d)
	for i, s := range all {
		for k, dt := range s.DT {
			if dt == 0 || slices.ContainsFunc(s.X[k*d:][:2*d], num.IsMissing) {
				continue
			}
			row, root := t.rows.Row(t.starts[i]+k), float32(math.Sqrt(float64(dt)/step))
			kernels.Widen(row[:t.features], root, slices.Concat(s.Row(s.X, k), s.U[k*inputs:][:inputs], []float32{1}))
			for c := range d {
				row[t.features+c] = float64((s.Row(s.X, k+1)[c] - s.Row(s.X, k)[c]) / root)
			}
		}
	}
	t.centre()
	return t
}

// centre subtracts the pooled dynamics, about which the prior lies.
func (t *table) centre() {
	n := t.rows.Cols
	t.prior = make(sums, n*n+1)
	for i := range n {
		if t.prior[i*n+i] = tuning.RegimeRidge; i >= t.features {
			t.prior[i*n+i] = tuning.LeastVariance
		}
	}
	t.pooled = t.weights(t.factor(t.sum(0, t.rows.Rows)))
	for k := range t.rows.Rows {
		for c, row := 0, t.rows.Row(k); c < t.channels; c++ {
			row[t.features+c] -= kernels.Dot64(t.pooled.Row(c), row[:t.features])
		}
	}
	whole := t.sum(0, t.rows.Rows)
	for i := t.features; i < n; i++ {
		kernels.Axpy64(t.prior[i*n+i:(i+1)*n], tuning.RegimeDrive/max(whole.count(), 1), whole[i*n+i:(i+1)*n])
	}
	t.priorDeviance = t.deviance(make(sums, len(t.prior)))
}

func (t *table) measured(row int) bool { return t.rows.Row(row)[t.features-1] != 0 }

func (t *table) sum(from, to int) sums {
	n := t.rows.Cols
	s := make(sums, n*n+1)
	linalg.AddGram(nil, num.Matrix(s[:n*n], n, n), 1, t.rows.Slice(from, 0, to-from, n))
	for row := from; row < to; row++ {
		if t.measured(row) {
			s[n*n]++
		}
	}
	return s
}

// factor returns the Cholesky factor of the posterior. Its first block solves the regression, and its
// last is the factor of the errors' scatter.
func (t *table) factor(s sums) kernels.Matrix64 {
	n := t.rows.Cols
	u := num.Matrix(s.plus(1, t.prior)[:n*n], n, n)
	if !linalg.Cholesky(nil, u) {
		num.Fill(u.Data, math.NaN())
	}
	return u
}

func (t *table) weights(u kernels.Matrix64) kernels.Matrix64 {
	w := num.ZeroMatrix(kernels.Matrix64{}, t.channels, t.features)
	for c := range t.channels {
		for j := range t.features {
			w.Row(c)[j] = u.Row(j)[t.features+c]
		}
		linalg.Solve(u.Slice(0, 0, t.features, t.features), w.Row(c))
	}
	return w
}

// deviance is minus twice the log of the rows' marginal likelihood, but for a constant for each row.
func (t *table) deviance(s sums) (total float64) {
	u, freedom := t.factor(s), s.count()+float64(t.channels+2)
	for i := range u.Rows {
		logarithm := 2 * math.Log(u.Row(i)[i])
		if c := i - t.features; c < 0 {
			total += float64(t.channels) * logarithm
		} else {
			gamma, _ := math.Lgamma((freedom - float64(c)) / 2)
			total += freedom*logarithm - 2*gamma
		}
	}
	return total - t.priorDeviance
}

// costs returns each row's deviance under the likeliest regime behind some sums. It takes the rows as columns.
func (t *table) costs(s sums, columns kernels.Matrix64) []float64 {
	u, white, scale, logDet := t.factor(s), num.Matrix(slices.Clone(columns.Data), columns.Rows, columns.Cols), s.count()+1, 0.0
	linalg.SolveTransposed(u, white)
	costs := make([]float64, columns.Cols)
	for i := t.features; i < u.Rows; i++ {
		logDet += math.Log(num.Square(u.Row(i)[i]) / scale)
		for k, v := range white.Row(i) {
			costs[k] += scale * v * v
		}
	}
	for k := range costs {
		if t.measured(k) {
			costs[k] += logDet
		}
	}
	return costs
}
