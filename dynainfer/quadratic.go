package dynainfer

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// quadratic approximates a deviance as a function of the code: cᵀHc − 2bᵀc, up to
// a constant.
type quadratic struct{ h, b []float64 }

func newQuadratic(n int) quadratic { return quadratic{make([]float64, n*n), make([]float64, n)} }

// centred returns the quadratic of curvature h that is least at code.
func centred(h, code []float64) quadratic { return quadratic{slices.Clone(h), apply(h, code)} }

func (q quadratic) add(other quadratic) {
	kernels.Axpy64(q.h, 1, other.h)
	kernels.Axpy64(q.b, 1, other.b)
}

func (q quadratic) at(code []float64) float64 {
	return kernels.Dot64(code, apply(q.h, code)) - 2*kernels.Dot64(q.b, code)
}

func (q quadratic) minimiser() []float64 {
	inverse, _ := invert(q.h)
	return apply(inverse, q.b)
}

func (q quadratic) minimum() float64 { return -kernels.Dot64(q.b, q.minimiser()) }

func side(square []float64) int { return int(math.Sqrt(float64(len(square)))) }

func apply(square, v []float64) []float64 {
	out := make([]float64, len(v))
	for i := range out {
		out[i] = kernels.Dot64(square[i*len(v):][:len(v)], v)
	}
	return out
}

func product(a, b []float64) []float64 {
	out := make([]float64, len(a))
	multiplyBlocks(out, a, b, side(a))
	return out
}

// combined returns a + factor·b.
func combined(a []float64, factor float64, b []float64) []float64 {
	out := slices.Clone(a)
	kernels.Axpy64(out, factor, b)
	return out
}

func addOuter(square []float64, factor float64, v []float64) {
	for i, value := range v {
		kernels.Axpy64(square[i*len(v):][:len(v)], factor*value, v)
	}
}

// upperRoot returns U with UᵀU = square. Where rounding has cost the matrix its
// definiteness, the root of its diagonal stands in.
func upperRoot(square []float64) kernels.Matrix64 {
	n := side(square)
	u := matrixOf(slices.Clone(square), n, n)
	definite := linalg.Cholesky(nil, u)
	for i := range n {
		clear(u.Row(i)[:i])
		if !definite {
			clear(u.Row(i))
			u.Row(i)[i] = math.Sqrt(max(square[i*n+i], 1e-100))
		}
	}
	return u
}

// invert returns the inverse of a small positive definite matrix, and the
// logarithm of the matrix's determinant.
func invert(square []float64) (inverse []float64, logDet float64) {
	u := upperRoot(square)
	n := u.Rows
	root, inverse := matrixOf(make([]float64, n*n), n, n), make([]float64, n*n)
	for i := range n {
		root.Row(i)[i], logDet = 1, logDet+2*math.Log(u.Row(i)[i])
	}
	linalg.SolveTransposed(u, root)
	for i := range n {
		addOuter(inverse, 1, root.Row(i))
	}
	return inverse, logDet
}
