package nn

import "github.com/dynainfer-go/dynainfer/kernels"

// thinConv is a direct convolution from a few planes to a hidden field.
type thinConv struct {
	plane
	channels int
	// A row for each channel and tap, and then one for the bias.
	weights, grad kernels.Matrix
}

func newThinConv(p plane, channels, hidden int) thinConv {
	rows := channels*p.taps() + 1
	return thinConv{p, channels, newMatrix(rows, hidden), newMatrix(rows, hidden)}
}

// taps returns the size of a filter.
func (p plane) taps() int { return [...]int{1: 3, 2: 9}[p.axes()] }

// shift sets each point of dst to the neighbour of that point of src that a tap reads.
func (p plane) shift(dst, src []float32, tap int) {
	down, right, n := (tap/3-1)*(p.axes()-1), tap%3-1, p.points()
	by := (down*p.width + right + n) % n
	copy(dst[copy(dst, src[by:n]):n], src)
	if right == 0 {
		return
	}
	// One column has wrapped into the next row, and not around its own.
	to, from := p.width-1, 0
	if right < 0 {
		to, from = from, to
	}
	for from += down*p.width + n; to < n; to, from = to+p.width, from+p.width {
		for from >= n {
			from -= n
		}
		dst[to] = src[from]
	}
}

// planes returns an unset matrix with a column for each point.
func (c *thinConv) planes(t *Tape, rows int) kernels.Matrix {
	stride := staggered(c.points())
	return strided(t.Alloc(rows*stride), rows, c.points(), stride)
}

// patches returns what each row of the weights multiplies at each point.
func (c *thinConv) patches(t *Tape, x []float32) kernels.Matrix {
	p, taps := c.planes(t, c.weights.Rows), c.taps()
	for row := range p.Rows - 1 {
		c.shift(p.Row(row), x[row/taps*c.points():], row%taps)
	}
	fill(p.Row(p.Rows-1), 1)
	return p
}

func fill(x []float32, value float32) {
	x[0] = value
	for done := 1; done < len(x); done *= 2 {
		copy(x[done:], x[:done])
	}
}

func (c *thinConv) field(h []float32) kernels.Matrix { return matrix(h, c.points(), c.weights.Cols) }

// expand sets h to the convolution.
func (c *thinConv) expand(h []float32, patches kernels.Matrix) {
	kernels.MulTransA(c.field(h), patches, c.weights)
}

// addGradient adds the gradient that comes through expand, unless dh is nil.
func (c *thinConv) addGradient(patches kernels.Matrix, dh []float32) {
	if dh != nil {
		kernels.MulAdd(c.grad, patches, c.field(dh))
	}
}

// contract sets the planes x to the transposed convolution of h, plus any bias.
func (c *thinConv) contract(t *Tape, x, h, bias []float32) {
	const block = 64 // points
	defer t.Release(t.Mark())
	n, taps, hidden := c.points(), c.taps(), c.weights.Cols
	p, buffer := c.planes(t, c.channels*taps), t.Alloc(max(hidden*block, n))
	weights := c.weights.Slice(0, 0, p.Rows, hidden)
	for at := 0; at < n; at += block {
		planar := strided(buffer, hidden, min(block, n-at), block)
		kernels.Transpose(planar, matrix(h[at*hidden:], planar.Cols, hidden))
		kernels.Mul(p.Slice(0, at, p.Rows, planar.Cols), weights, planar)
	}
	clear(x)
	for channel, b := range bias {
		fill(x[channel*n:][:n], b)
	}
	for row := range p.Rows {
		c.shift(buffer, p.Row(row), taps-1-row%taps)
		kernels.Axpy(x[row/taps*n:][:n], 1, buffer[:n])
	}
}
