package nn

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/dynainfer-go/dynainfer/kernels"
)

const (
	soapMomentum    = 0.95
	soapDecay       = 0.99 // of the second moments and of the axes' covariances
	soapLongestAxis = 256
	soapPeriod      = 10 // the fewest steps between eigendecompositions, once under way
)

// NewSOAP returns the SOAP optimiser (Vyas et al., arXiv 2409.11321): Adam in
// the eigenbasis of the gradient's covariance along each axis of each array.
// Axes longer than 256 are not rotated. The first step only finds the bases.
func NewSOAP(params []Param) Optimizer {
	s := &soap{arrays: make([]soapArray, len(params))}
	total, largest, longest := 0, 0, 1
	for i, p := range params {
		a := &s.arrays[i]
		a.size, a.period = p.Size(), soapPeriod
		total, largest = total+2*a.size, max(largest, a.size)
		for _, n := range p.Shape {
			if n > 1 {
				a.axes = append(a.axes, soapAxis{n: n})
			}
			if rotates(n) {
				total, longest, a.period = total+3*n*n, max(longest, n), max(a.period, n)
			}
		}
	}
	s.memory = newMemory(total)
	rest := s.values
	take := func(n int) (part []float32) {
		part, rest = rest[:n], rest[n:]
		return part
	}
	for i := range s.arrays {
		a := &s.arrays[i]
		a.mean, a.square = take(a.size), take(a.size)
		for k := range a.axes {
			if axis, n := &a.axes[k], a.axes[k].n; rotates(n) {
				axis.covariance, axis.basis, axis.inverse = take(n*n), take(n*n), take(n*n)
				axis.change = make([]float32, n*n)
				for j := range n {
					axis.basis[j*n+j], axis.inverse[j*n+j] = 1, 1
				}
			}
		}
	}
	s.scratch, s.update = [2][]float32{aligned(largest), aligned(largest)}, aligned(largest)
	s.vectors, s.eigenvalues, s.work = make([]float64, longest*longest), make([]float64, longest), make([]float64, 66*longest)
	return s
}

func rotates(n int) bool { return n > 1 && n <= soapLongestAxis }

type soap struct {
	memory
	arrays  []soapArray
	scratch [2][]float32
	update  []float32

	vectors, eigenvalues, work []float64
}

type soapArray struct {
	size, period int
	axes         []soapAxis
	mean, square []float32 // Adam's moments, in the rotated frame
}

// soapAxis holds n by n matrices, which are nil if the axis is not rotated.
type soapAxis struct {
	n                          int
	covariance, basis, inverse []float32
	change                     []float32 // from the last basis to the present one
}

func (s *soap) Step(weights, grad []float32, rate float32) {
	s.steps++
	step := kernels.AdamStep{Rate: rate, Beta1: soapMomentum, Beta2: soapDecay, Epsilon: 1e-12, GradScale: 1, Step: s.steps - 1}
	for i := range s.arrays {
		a := &s.arrays[i]
		rotated := s.transform(a, grad[:a.size], func(axis *soapAxis, g kernels.Matrix) []float32 {
			// The rotations of the other axes do not change this one's covariance.
			kernels.Scale(axis.covariance, soapDecay, axis.covariance)
			kernels.MulTransBAdd(matrix(axis.covariance, axis.n, axis.n), g, g)
			return axis.basis
		})
		if step.Step > 0 {
			update := s.update[:a.size]
			clear(update)
			kernels.Adam(update, a.mean, a.square, rotated, step)
			update = s.transform(a, update, func(axis *soapAxis, _ kernels.Matrix) []float32 { return axis.inverse })
			kernels.Axpy(weights[:a.size], 1, update)
		}
		if early := s.steps < a.period && s.steps&(s.steps-1) == 0; early || s.steps%a.period == 0 {
			s.refresh(a)
		}
		weights, grad = weights[a.size:], grad[a.size:]
	}
}

// transform multiplies x along each rotated axis by the matrix that pick
// returns. Each product moves the first axis to the end, so it is one call
// whatever the axis, and the last restores the order. The result is scratch.
func (s *soap) transform(a *soapArray, x []float32, pick func(*soapAxis, kernels.Matrix) []float32) []float32 {
	for k := range a.axes {
		axis := &a.axes[k]
		from := matrix(x, axis.n, a.size/axis.n)
		x = s.scratch[k%2][:a.size]
		if to := matrix(x, from.Cols, axis.n); rotates(axis.n) {
			kernels.MulTransA(to, from, matrix(pick(axis, from), axis.n, axis.n))
		} else {
			kernels.Transpose(to, from)
		}
	}
	return x
}

// refresh finds new bases and carries the moments over to them, the second as
// the diagonal of a covariance.
func (s *soap) refresh(a *soapArray) {
	for k := range a.axes {
		if axis, n := &a.axes[k], a.axes[k].n; rotates(n) {
			s.diagonalize(axis)
			kernels.Mul(matrix(axis.change, n, n), matrix(axis.inverse, n, n), matrix(axis.basis, n, n))
			kernels.Transpose(matrix(axis.inverse, n, n), matrix(axis.basis, n, n))
		}
	}
	copy(a.mean, s.transform(a, a.mean, func(axis *soapAxis, _ kernels.Matrix) []float32 { return axis.change }))
	copy(a.square, s.transform(a, a.square, func(axis *soapAxis, _ kernels.Matrix) []float32 {
		kernels.Multiply(axis.change, axis.change, axis.change)
		return axis.change
	}))
}

// diagonalize sets the axis's basis to the eigenvectors of its covariance, or
// leaves it as it is if there are none to be had.
func (s *soap) diagonalize(axis *soapAxis) {
	if size := kernels.Sum(axis.covariance); math.IsNaN(size) || math.IsInf(size, 0) {
		return
	}
	n := axis.n
	vectors := s.vectors[:n*n]
	kernels.Widen(vectors, 1, axis.covariance)
	symmetric := blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: vectors}
	if lapack64.Syev(lapack.EVCompute, symmetric, s.eigenvalues[:n], s.work, len(s.work)) {
		for i, v := range vectors {
			axis.basis[i] = float32(v)
		}
	}
}
