package nn

import (
	"math"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// dft is a Fourier transform that keeps few modes, done as matrix products.
//
// A channel's spectrum is [band, vertical, horizontal, 2]. The low band holds
// vertical frequencies 0 to m−1, and the high band −m to −1; a grid of one axis
// has one band. Each mode carries the square root of the factor that an inverse
// transform would give it, which makes synthesis the transpose of analysis.
//
// The input is real, so frequencies k and −k share one cosine and one sine
// product down the columns. A product along the rows then makes both bands.
type dft struct {
	plane
	vertical, horizontal int // modes in one band
	down, downT          kernels.Matrix
	along, alongT        kernels.Matrix
}

func newDFT(p plane, modes int) *dft {
	d := &dft{plane: p, vertical: max(1, min(modes, p.height/2)), horizontal: min(modes, p.width/2+1)}
	d.down = newMatrix(2*(d.vertical+1), p.height)
	for k := range d.vertical + 1 {
		for i := range p.height {
			sin, cos := math.Sincos(2 * math.Pi * float64(k*i) / float64(p.height))
			d.down.Row(2 * k)[i], d.down.Row(2*k + 1)[i] = float32(cos), float32(sin)
		}
	}
	run := 2 * d.horizontal
	d.along = newMatrix(d.bands()*p.width, d.bands()*run)
	for k := range d.horizontal {
		weight := math.Sqrt(2 / float64(p.points()))
		if k == 0 || 2*k == p.width { // these have no mirror image
			weight /= math.Sqrt2
		}
		for j := range p.width {
			s, c := math.Sincos(2 * math.Pi * float64(k*j) / float64(p.width))
			sin, cos := float32(weight*s), float32(weight*c)
			for band := range d.bands() {
				copy(d.along.Row(j)[band*run+2*k:], []float32{cos, -sin})
				if sign := float32(2*band - 1); d.bands() == 2 {
					copy(d.along.Row(p.width + j)[band*run+2*k:], []float32{sign * sin, sign * cos})
				}
			}
		}
	}
	d.downT, d.alongT = transposed(d.down), transposed(d.along)
	return d
}

func transposed(m kernels.Matrix) kernels.Matrix {
	t := newMatrix(m.Cols, m.Rows)
	kernels.Transpose(t, m)
	return t
}

func (d *dft) bands() int { return d.axes() }

// bandSize returns the number of values in one band of one channel.
func (d *dft) bandSize() int { return 2 * d.vertical * d.horizontal }

// analyse sets spectrum from the channels of x.
func (d *dft) analyse(t *Tape, spectrum []float32, x kernels.Matrix) {
	if d.bands() == 1 {
		kernels.Mul(matrix(spectrum, x.Rows, d.along.Cols), x, d.along)
		return
	}
	defer t.Release(t.Mark())
	half, paired := d.scratch(t, x.Rows)
	for c := range x.Rows {
		kernels.Mul(d.channel(half, c), d.down, matrix(x.Row(c), d.height, d.width))
	}
	kernels.Mul(paired, half, d.along)
	m, run := d.vertical, 2*d.horizontal
	for c := range x.Rows {
		to, from := spectrum[2*c*m*run:], paired.Data[2*c*(m+1)*run:]
		for k := range m {
			copy(to[k*run:][:run], from[2*k*run:])
			copy(to[(m+k)*run:][:run], from[(2*(m-k)+1)*run:])
		}
	}
}

// synthesise sets the channels of y from spectrum.
func (d *dft) synthesise(t *Tape, y kernels.Matrix, spectrum []float32) {
	if d.bands() == 1 {
		kernels.Mul(y, matrix(spectrum, y.Rows, d.along.Cols), d.alongT)
		return
	}
	defer t.Release(t.Mark())
	half, paired := d.scratch(t, y.Rows)
	m, run := d.vertical, 2*d.horizontal
	for c := range y.Rows {
		from, to := spectrum[2*c*m*run:], paired.Data[2*c*(m+1)*run:]
		clear(to[run:][:run])     // the high band has no frequency 0,
		clear(to[2*m*run:][:run]) // nor the low band m
		for k := range m {
			copy(to[2*k*run:][:run], from[k*run:])
			copy(to[(2*(m-k)+1)*run:][:run], from[(m+k)*run:])
		}
	}
	kernels.Mul(half, paired, d.alongT)
	for c := range y.Rows {
		kernels.Mul(matrix(y.Row(c), d.height, d.width), d.downT, d.channel(half, c))
	}
}

// scratch returns two matrices with a row for each channel and each |k|. One has
// the cosine and sine products side by side, and the other the two bands.
func (d *dft) scratch(t *Tape, channels int) (half, paired kernels.Matrix) {
	rows := channels * (d.vertical + 1)
	return matrix(t.Alloc(rows*d.along.Rows), rows, d.along.Rows), matrix(t.Alloc(rows*d.along.Cols), rows, d.along.Cols)
}

func (d *dft) channel(half kernels.Matrix, c int) kernels.Matrix {
	return matrix(half.Data[c*d.down.Rows*d.width:], d.down.Rows, d.width)
}
