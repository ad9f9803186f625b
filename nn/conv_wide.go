package nn

import "github.com/dynainfer-go/dynainfer/kernels"

// blockTiles is how many tiles are transformed at a time. Fewer would fetch the
// weights too often, and more would not stay in the second cache.
const blockTiles = 48

// wideConv is a convolution between hidden fields, by Winograd's method in all
// three passes.
type wideConv struct {
	*kernels.Winograd
	channels, taps int
	bias           []float32
	// Each has a row for each frequency. An Op that only runs forward never makes the last two.
	weights    kernels.Matrix // [in, out]
	transposed kernels.Matrix // [out, in]
	grad       kernels.Matrix // [in, out]
	stale      bool           // transposed is of earlier weights
	biasGrad   []float32
	byInput    kernels.Matrix // the filters on their way in or out, as [in, tap] by out
}

func newWideConv(net *convNet) wideConv {
	c := wideConv{Winograd: net.winograd, channels: net.hidden, taps: net.taps(), biasGrad: aligned(net.hidden)}
	c.weights, c.byInput = c.newSpectra(), newMatrix(c.channels*c.taps, c.channels)
	return c
}

// staggered returns a stride that keeps the rows of a matrix from competing for the same sets of the cache.
func staggered(cols int) int { return wholeLines(cols) | line }

func (c *wideConv) newSpectra() kernels.Matrix {
	cols := c.channels * c.channels
	return strided(aligned(kernels.Frequencies*staggered(cols)), kernels.Frequencies, cols, staggered(cols))
}

// at returns one frequency of some spectra, as a matrix with a column for each channel.
func (c *wideConv) at(spectra kernels.Matrix, frequency int) kernels.Matrix {
	return matrix(spectra.Data[frequency*spectra.Stride:], spectra.Cols/c.channels, c.channels)
}

// filters returns the taps, and their place in spectra, of the filters that read one channel.
func (c *wideConv) filters(spectra kernels.Matrix, in int) (taps, spectrum kernels.Matrix) {
	return c.byInput.Slice(in*c.taps, 0, c.taps, c.channels), spectra.Slice(0, in*c.channels, spectra.Rows, c.channels)
}

// load reads the filters, and then the biases.
func (c *wideConv) load(weights []float32) {
	kernels.Transpose(c.byInput, matrix(weights, c.channels, c.byInput.Rows))
	for in := range c.channels {
		taps, spectrum := c.filters(c.weights, in)
		c.Weights(spectrum, taps)
	}
	c.bias, c.stale = weights[len(c.byInput.Data):][:c.channels], true
}

// block returns the number of tiles in each of a field's even blocks.
func (c *wideConv) block() int {
	blocks := (c.Tiles() + blockTiles - 1) / blockTiles
	return (c.Tiles() + blocks - 1) / blocks
}

// work holds the spectra of a block before and after their product with the weights.
// Each frequency's result overwrites the operand of the one before it.
type work struct{ before, after kernels.Matrix }

func (c *wideConv) newWork(t *Tape, tiles int) work {
	cols := tiles * c.channels
	stride := staggered(cols)
	data := t.Alloc((kernels.Frequencies + 1) * stride)
	return work{strided(data[stride:], kernels.Frequencies, cols, stride), strided(data, kernels.Frequencies, cols, stride)}
}

func (c *wideConv) forward(t *Tape, y, x []float32) {
	mark, block := t.Mark(), c.block()
	for first := 0; first < c.Tiles(); first += block {
		w := c.newWork(t, min(block, c.Tiles()-first))
		c.Input(w.before, x, first)
		for f := range kernels.Frequencies {
			kernels.Mul(c.at(w.after, f), c.at(w.before, f), c.at(c.weights, f))
		}
		c.Output(y, w.after, first, c.bias)
		t.Release(mark)
	}
}

// backward sets dx. Given the input x, it also sums the gradient of the weights.
func (c *wideConv) backward(t *Tape, dx, dy, x []float32) {
	if c.transposed.Data == nil {
		c.transposed, c.grad = c.newSpectra(), c.newSpectra()
	}
	for f := 0; c.stale && f < kernels.Frequencies; f++ {
		kernels.Transpose(c.at(c.transposed, f), c.at(c.weights, f))
	}
	c.stale = false
	if x != nil {
		kernels.SumRows(c.biasGrad, matrix(dy, len(dy)/c.channels, c.channels))
	}
	clear(dx)
	mark, block := t.Mark(), c.block()
	for first := 0; first < c.Tiles(); first += block {
		tiles := min(block, c.Tiles()-first)
		w, input := c.newWork(t, tiles), c.newWork(t, tiles).before
		c.OutputGrad(w.before, dy, first)
		if x != nil {
			c.Input(input, x, first)
		}
		for f := range kernels.Frequencies {
			if x != nil {
				kernels.MulTransAAdd(c.at(c.grad, f), c.at(input, f), c.at(w.before, f))
			}
			kernels.Mul(c.at(w.after, f), c.at(w.before, f), c.at(c.transposed, f))
		}
		c.InputGrad(dx, w.after, first)
		t.Release(mark)
	}
}

// flush adds the summed gradient to grad, which is laid out as the weights of load.
func (c *wideConv) flush(grad []float32) {
	for in := range c.channels {
		c.WeightsGrad(c.filters(c.grad, in))
	}
	filters := matrix(c.grad.Data, c.channels, c.byInput.Rows) // now free, and large enough
	kernels.Transpose(filters, c.byInput)
	n := len(c.byInput.Data)
	kernels.Axpy(grad[:n], 1, filters.Data[:n])
	kernels.Axpy(grad[n:][:c.channels], 1, c.biasGrad)
	clear(c.grad.Data)
	clear(c.biasGrad)
}
