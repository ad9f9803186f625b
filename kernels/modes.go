package kernels

// Modes is a matrix whose elements are vectors of complex numbers, one for each
// Fourier mode, stored as (real, imaginary) pairs. Element (i, j) starts at
// Data[i*RowStride+j*ColStride].
type Modes struct {
	Data                 []float32
	Rows, Cols           int
	RowStride, ColStride int
}

// T returns the transpose of m, which shares its values.
func (m Modes) T() Modes { return Modes{m.Data, m.Cols, m.Rows, m.ColStride, m.RowStride} }

func (m *Modes) fits(values int) bool {
	return m.Rows > 0 && m.Cols > 0 && uint(m.Rows|m.Cols|m.RowStride|m.ColStride|values)>>31 == 0 &&
		int64(m.Rows-1)*int64(m.RowStride)+int64(m.Cols-1)*int64(m.ColStride) <= int64(len(m.Data)-values)
}

// MixModes adds to c the product ab, separately for each of count modes. With
// conjugate, it takes the complex conjugate of a. No matrix may be empty.
func MixModes(c, a, b Modes, count int, conjugate bool) {
	need(count >= 0 && count < 1<<29 && c.fits(2*count) && a.fits(2*count) && b.fits(2*count), badMatrix)
	need(c.Rows == a.Rows && a.Cols == b.Rows && c.Cols == b.Cols, badShape)
	sign := float32(1)
	if conjugate {
		sign = -1
	}
	for j := range c.Cols {
		mixColumn(c.Data[j*c.ColStride:], a.Data, b.Data[j*b.ColStride:][:2*count],
			c.Rows, a.Cols, c.RowStride, a.RowStride, a.ColStride, b.RowStride, sign)
	}
}

// mixColumnGo reads the elements of b after the first from its spare capacity.
func mixColumnGo(c, a, b []float32, rows, depth, cStep, rowStep, depthStep, bStep int, sign float32) {
	for i := range rows {
		sum := c[i*cStep:][:len(b)]
		for k := range depth {
			p, q := a[i*rowStep+k*depthStep:][:len(sum)], b[k*bStep:k*bStep+len(sum)]
			for m := 1; m < len(sum); m += 2 {
				re, im := p[m-1], sign*p[m]
				sum[m-1] += re*q[m-1] - im*q[m]
				sum[m] += re*q[m] + im*q[m-1]
			}
		}
	}
}
