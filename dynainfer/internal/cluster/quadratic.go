// Package cluster groups series by their codes. It knows no network: a series is a
// quadratic that gives its deviance under any code.
package cluster

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Quadratic is a deviance as a function of the code: cᵀHc − 2bᵀc, up to a constant.
type Quadratic struct {
	H Square
	B []float64
}

// Flat returns the quadratic that is zero for all codes of length n.
func Flat(n int) Quadratic { return Quadratic{make(Square, n*n), make([]float64, n)} }

// Centred returns the quadratic of curvature h that is least at code.
func Centred(h Square, code []float64) Quadratic { return Quadratic{slices.Clone(h), h.Apply(code)} }

// Add adds a multiple of another quadratic, in place.
func (q Quadratic) Add(factor float64, other Quadratic) {
	kernels.Axpy64(q.H, factor, other.H)
	kernels.Axpy64(q.B, factor, other.B)
}

// At returns the deviance under a code.
func (q Quadratic) At(code []float64) float64 { return q.H.Form(code) - 2*kernels.Dot64(q.B, code) }

// Minimiser returns the code of least deviance.
func (q Quadratic) Minimiser() []float64 {
	inverse, _ := q.H.Inverse()
	return inverse.Apply(q.B)
}

func (q Quadratic) minimum() float64 { return -kernels.Dot64(q.B, q.Minimiser()) }

// GaussNewton returns ‖errors + slopesᵀ(c − code)‖², or nothing if that is not finite.
func GaussNewton(code []float64, errors []float32, slopes kernels.Matrix) Quadratic {
	n := len(code)
	h, gradient := make(Square, n*n), make([]float64, n)
	for i := range n {
		gradient[i] = kernels.Dot(slopes.Row(i), errors)
		for j := range n {
			h[i*n+j] = kernels.Dot(slopes.Row(i), slopes.Row(j))
		}
	}
	if !num.Finite(kernels.Dot64(h, h) + kernels.Dot64(gradient, gradient)) {
		return Quadratic{}
	}
	q := Centred(h, code)
	kernels.Axpy64(q.B, -1, gradient)
	return q
}
