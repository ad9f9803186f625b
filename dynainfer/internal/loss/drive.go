package loss

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Drives gives the first environments a random drive of their own. Each is an upper triangular U,
// where UᵀU is the covariance of an interval's errors once the shared noise has whitened them.
type Drives [][]float64

// EstimateDrives returns one for each environment, from the errors of its pairs.
func EstimateDrives(l Loss, e *Engine, d *model.Dynamics, pairs []Pair) Drives {
	n, errors := d.Arch.States, make([][]float32, len(pairs))
	l.Residuals(e, d, pairs, false, func(i int, own []float32, _ kernels.Matrix) { errors[i] = slices.Clone(own) })
	all := slices.Concat(errors...)
	return num.Map(num.UpTo(d.Envs), func(env int) []float64 {
		u, rows := num.ZeroMatrix(kernels.Matrix64{}, n, n), 1
		linalg.AddGram(nil, u, tuning.RegimeDrive*float64(n)/float64(max(len(all), 1)), num.Matrix(all, len(all)/n, n))
		for i, p := range pairs {
			if p.Env == env {
				linalg.AddGram(nil, u, 1, num.Matrix(errors[i], len(errors[i])/n, n))
				rows += len(errors[i]) / n
			}
		}
		for c := range n {
			kernels.Scale64(u.Row(c), 1/float64(rows), u.Row(c))
			u.Row(c)[c] += tuning.LeastDrive
		}
		if !linalg.Cholesky(nil, u) {
			return nil
		}
		return u.Data
	})
}

// Of returns an environment's, or nil if it has only the shared noise.
func (d Drives) Of(env int) []float64 {
	if env >= len(d) {
		return nil
	}
	return d[env]
}

// Sound reports whether each drive is one of so many states.
func (d Drives) Sound(states int) bool {
	return !slices.ContainsFunc(d, func(u []float64) bool {
		return u != nil && (len(u) != states*states || slices.ContainsFunc(num.UpTo(states), func(c int) bool { return !(u[c*states+c] > 0) }))
	})
}

// LogDet is what a drive adds to the cost of each interval.
func (d Drives) LogDet(env, states int) (sum float64) {
	for c, u := 0, d.Of(env); u != nil && c < states; c++ {
		sum += 2 * math.Log(u[c*states+c])
	}
	return sum
}

// Undrive whitens, by a drive, the errors [interval, state].
func Undrive[T float32 | float64](u []float64, errors []T, states int) {
	for at := 0; u != nil && at < len(errors); at += states {
		row := errors[at:][:states]
		for c := range row {
			row[c] /= T(u[c*states+c])
			for j := c + 1; j < states; j++ {
				row[j] -= row[c] * T(u[c*states+j])
			}
		}
	}
}

// driven is a likelihood with drives. It serves to label, and not to train.
type driven struct{ likelihood }

func (l driven) Residuals(e *Engine, d *model.Dynamics, pairs []Pair, slopes bool, visit func(int, []float32, kernels.Matrix)) {
	l.likelihood.Residuals(e, d, pairs, slopes, func(i int, errors []float32, slopes kernels.Matrix) {
		Undrive(l.form.Drives.Of(pairs[i].Env), errors, d.Arch.States)
		visit(i, errors, slopes)
	})
}

func (l driven) Score(e *Engine, d *model.Dynamics, pairs []Pair, _ []bool) {
	l.Residuals(e, d, pairs, false, func(i int, errors []float32, _ kernels.Matrix) {
		p, n := &pairs[i], d.Arch.States
		p.Squares, p.LogDet = kernels.Dot(errors, errors), p.LogDet+float64(p.Track.Explained())/float64(n)*l.form.Drives.LogDet(p.Env, n)
	})
}

func (l driven) Tabulate(e *Engine, d *model.Dynamics, tracks []*Track, table []Misfit) {
	tabulateByPairs(l, e, d, tracks, table)
}
