package cluster

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Square is a small square matrix, row by row.
type Square []float64

func (s Square) matrix() kernels.Matrix64 {
	n := int(math.Sqrt(float64(len(s))))
	return num.Matrix(s, n, n)
}

// Apply returns s·v.
func (s Square) Apply(v []float64) []float64 {
	out := make([]float64, len(v))
	for i := range out {
		out[i] = kernels.Dot64(s[i*len(v):][:len(v)], v)
	}
	return out
}

// Form returns vᵀ·s·v.
func (s Square) Form(v []float64) float64 { return kernels.Dot64(v, s.Apply(v)) }

// around returns s·middle·s, for symmetric matrices.
func (s Square) around(middle Square) Square {
	half, out := make(Square, len(s)), make(Square, len(s))
	kernels.MulTransAAdd64(half.matrix(), 1, middle.matrix(), s.matrix())
	kernels.MulTransAAdd64(out.matrix(), 1, s.matrix(), half.matrix())
	return out
}

// addOuter adds factor·vvᵀ.
func (s Square) addOuter(factor float64, v []float64) {
	for i, value := range v {
		kernels.Axpy64(s[i*len(v):][:len(v)], factor*value, v)
	}
}

// Root returns the upper triangular U with UᵀU = s, of which it reads the upper
// triangle. Where rounding has cost s its definiteness, the root of its diagonal
// stands in.
func (s Square) Root() kernels.Matrix64 {
	u := slices.Clone(s).matrix()
	definite := linalg.Cholesky(nil, u)
	for i := range u.Rows {
		clear(u.Row(i)[:i])
		if !definite {
			clear(u.Row(i))
			u.Row(i)[i] = math.Sqrt(max(s[i*u.Rows+i], 1e-100))
		}
	}
	return u
}

// Inverse returns that of a positive definite s, and the logarithm of its determinant.
func (s Square) Inverse() (inverse Square, logDet float64) {
	u, root, inverse := s.Root(), make(Square, len(s)).matrix(), make(Square, len(s))
	for i := range u.Rows {
		root.Row(i)[i], logDet = 1, logDet+2*math.Log(u.Row(i)[i])
	}
	linalg.SolveTransposed(u, root)
	for i := range u.Rows {
		inverse.addOuter(1, root.Row(i))
	}
	return inverse, logDet
}

// plus returns a + factor·b.
func plus[S ~[]float64](a S, factor float64, b S) S {
	out := slices.Clone(a)
	kernels.Axpy64(out, factor, b)
	return out
}
