// Package dft is a Fourier transform of real fields that keeps few modes, done as
// matrix products.
//
// A channel's spectrum is [band, vertical, horizontal, 2]. The low band holds
// vertical frequencies 0 to m−1, and the high band −m to −1; a grid of one row
// has one band. Each mode carries the square root of the factor that an inverse
// transform would give it, which makes synthesis the transpose of analysis.
//
// Down the columns, the frequencies k and −k share one cosine and one sine product,
// and the rows i and −i share each multiplication. Products along the rows then give
// the parts that are even and odd in k, whose sum and difference are the two bands.
package dft

import (
	"math"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Transform is the transform of one grid. It is safe for concurrent use.
type Transform struct {
	Bands                int
	Vertical, Horizontal int // modes in one band

	height, width int
	down, up      []float32         // cosine and sine, by [row][k] and by [k][row]
	along, back   [2]kernels.Matrix // for the cosine and the sine products; back is the transpose
}

// New returns a transform that keeps so many modes along each axis, or as many as the grid has.
func New(height, width, modes int) *Transform {
	t := &Transform{
		Bands: min(height, 2), Vertical: max(1, min(modes, height/2)), Horizontal: min(modes, width/2+1),
		height: height, width: width,
	}
	pairs, frequencies := height/2+1, t.Vertical+1
	t.down, t.up = make([]float32, 2*pairs*frequencies), make([]float32, 2*pairs*frequencies)
	for i := range pairs {
		for k := range frequencies {
			sin, cos := math.Sincos(2 * math.Pi * float64(k*i) / float64(height))
			share := 1.0
			if i == 0 || 2*i == height { // a row that is its own mirror image counts twice
				share, sin = 0.5, 0
			}
			copy(t.down[2*(i*frequencies+k):], []float32{float32(share * cos), float32(sin)})
			copy(t.up[2*(k*pairs+i):], []float32{float32(cos), float32(sin)})
		}
	}
	for part := range t.along {
		t.along[part], t.back[part] = padded(width, t.run()), padded(t.run(), width)
	}
	for k := range t.Horizontal {
		weight := math.Sqrt(2 / float64(height*width))
		if k == 0 || 2*k == width { // these have no mirror image
			weight /= math.Sqrt2
		}
		for j := range width {
			s, c := math.Sincos(2 * math.Pi * float64(k*j) / float64(width))
			sin, cos := float32(weight*s), float32(weight*c)
			copy(t.along[0].Row(j)[2*k:], []float32{cos, -sin})
			copy(t.along[1].Row(j)[2*k:], []float32{-sin, -cos})
		}
	}
	for part := range t.along {
		kernels.Transpose(t.back[part], t.along[part])
	}
	return t
}

func wholeLines(n int) int { return (n + 15) &^ 15 }

func padded(rows, cols int) kernels.Matrix {
	return kernels.Matrix{Data: make([]float32, rows*wholeLines(cols)), Rows: rows, Cols: cols, Stride: wholeLines(cols)}
}

// run returns the number of values for one vertical frequency.
func (t *Transform) run() int { return 2 * t.Horizontal }

// BandSize returns the number of values in one band of one channel.
func (t *Transform) BandSize() int { return t.Vertical * t.run() }

// rows returns how many rows of cosine and of sine products some channels have.
func (t *Transform) rows(channels int) int { return 2 * channels * (t.Vertical + 1) }

// Scratch returns the number of values that a transform of so many channels needs.
func (t *Transform) Scratch(channels int) int {
	return t.rows(channels) * (wholeLines(t.width) + wholeLines(t.run()))
}

// split divides the scratch between the products down the columns and those along the rows.
func (t *Transform) split(scratch []float32, channels int) (half, full []float32) {
	n := t.rows(channels) * wholeLines(t.width)
	return scratch[:n], scratch[n:t.Scratch(channels)]
}

// part views the cosine rows, or the sine rows that alternate with them.
func (t *Transform) part(data []float32, part, channels, cols int) kernels.Matrix {
	return kernels.Matrix{Data: data[part*wholeLines(cols):], Rows: t.rows(channels) / 2, Cols: cols, Stride: 2 * wholeLines(cols)}
}

func (t *Transform) spectra(spectrum []float32, field kernels.Matrix) kernels.Matrix {
	size := t.Bands * t.BandSize()
	if field.Cols != t.height*t.width || len(spectrum) != field.Rows*size {
		panic("dft: shapes do not agree")
	}
	return kernels.Matrix{Data: spectrum, Rows: field.Rows, Cols: size, Stride: size}
}

// Analyse sets spectrum from x, which has a row for each channel.
func (t *Transform) Analyse(spectrum []float32, x kernels.Matrix, scratch []float32) {
	spectra := t.spectra(spectrum, x)
	if t.Bands == 1 {
		kernels.Mul(spectra, x, t.along[0])
		return
	}
	half, full := t.split(scratch, x.Rows)
	stride, fullStride := wholeLines(t.width), wholeLines(t.run())
	for c := range x.Rows {
		foldColumns(half[t.rows(c)*stride:], x.Row(c), t.down, t.height/2+1, t.Vertical+1, t.width, stride)
	}
	for part, along := range t.along {
		kernels.Mul(t.part(full, part, x.Rows, t.run()), t.part(half, part, x.Rows, t.width), along)
	}
	for c := range x.Rows {
		toBands(spectra.Row(c), full[t.rows(c)*fullStride:], t.Vertical, t.run(), fullStride)
	}
}

// Synthesise sets y, which has a row for each channel, from spectrum.
func (t *Transform) Synthesise(y kernels.Matrix, spectrum, scratch []float32) {
	spectra := t.spectra(spectrum, y)
	if t.Bands == 1 {
		kernels.Mul(y, spectra, t.back[0])
		return
	}
	half, full := t.split(scratch, y.Rows)
	stride, fullStride := wholeLines(t.width), wholeLines(t.run())
	for c := range y.Rows {
		fromBands(spectra.Row(c), full[t.rows(c)*fullStride:], t.Vertical, t.run(), fullStride)
	}
	for part, back := range t.back {
		kernels.Mul(t.part(half, part, y.Rows, t.width), t.part(full, part, y.Rows, t.run()), back)
	}
	for c := range y.Rows {
		unfoldColumns(half[t.rows(c)*stride:], y.Row(c), t.up, t.height/2+1, t.Vertical+1, t.width, stride)
	}
}
