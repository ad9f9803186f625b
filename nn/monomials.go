package nn

import "github.com/dynainfer-go/dynainfer/kernels"

// MonomialCount returns the number of channels that [Monomials] gives.
func MonomialCount(in, degree int) int {
	count := 1 // ends as (in+degree choose degree), which includes the constant
	for d := 1; d <= degree; d++ {
		count = count * (in + d) / d
	}
	return count - 1
}

// Monomials gives every product of 1 to degree input channels, at each grid
// point, in graded order: x, y, x², xy, y², x³ and so on. It has no parameters.
// Followed by a [Dense] layer it is a polynomial.
func Monomials(in, degree int) Layer {
	m := &monomials{in: in}
	lastFactor := make([]int, in)
	for c := range lastFactor {
		lastFactor[c] = c
	}
	for parent := range MonomialCount(in, degree-1) {
		for c := lastFactor[parent]; c < in; c++ {
			m.products = append(m.products, [2]int{parent, c})
			lastFactor = append(lastFactor, c)
		}
	}
	return m
}

type monomials struct {
	fixed
	in       int
	products [][2]int // the two earlier outputs that make each one after the first in
}

func (m *monomials) New() Op { return m }

func (m *monomials) Forward(t *Tape, x Tensor) Tensor {
	y, points := t.like(x, m.in+len(m.products)), x.Points()
	if t.record {
		t.Push(y)
	}
	if points == 1 {
		copyColumns(y, x, m.in)
		for k, f := range m.products {
			to, a, b := y.Data[m.in+k:], y.Data[f[0]:], y.Data[f[1]:]
			for i := 0; i < len(to); i += y.Channels {
				to[i] = a[i] * b[i]
			}
		}
		return y
	}
	for r := range x.Rows {
		out := matrix(y.sample(r), y.Channels, points)
		copy(out.Data, x.sample(r))
		for k, f := range m.products {
			kernels.Multiply(out.Row(m.in+k), out.Row(f[0]), out.Row(f[1]))
		}
	}
	return y
}

func (m *monomials) Backward(t *Tape, dy Tensor, _ Grad) Tensor {
	y := t.Pop()
	dx, sums := t.like(y, m.in), t.like(y, y.Channels)
	copy(sums.Data, dy.Data)
	if y.Points() == 1 {
		for k := len(m.products) - 1; k >= 0; k-- {
			f, d := m.products[k], sums.Data[m.in+k:]
			for i := 0; i < len(d); i += y.Channels {
				sums.Data[i+f[0]] += d[i] * y.Data[i+f[1]]
				sums.Data[i+f[1]] += d[i] * y.Data[i+f[0]]
			}
		}
		copyColumns(dx, sums, m.in)
		return dx
	}
	for r := range y.Rows {
		out, d := y.planes(r), sums.planes(r)
		for k := len(m.products) - 1; k >= 0; k-- {
			f := m.products[k]
			kernels.MultiplyAdd(d.Row(f[0]), d.Row(m.in+k), out.Row(f[1]))
			kernels.MultiplyAdd(d.Row(f[1]), d.Row(m.in+k), out.Row(f[0]))
		}
		copy(dx.sample(r), d.Data)
	}
	return dx
}

// copyColumns copies the first n channels of samples that have one point.
func copyColumns(dst, src Tensor, n int) {
	for c := range n {
		for r := range src.Rows {
			dst.Data[r*dst.Channels+c] = src.Data[r*src.Channels+c]
		}
	}
}
