package nn

import (
	"cmp"
	"fmt"

	"github.com/dynainfer-go/dynainfer/internal/dft"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// FNOConfig describes a Fourier neural operator.
type FNOConfig struct {
	In, Out int   // channels
	Width   int   // channels of the Fourier layers
	Modes   int   // kept along each axis, or as many as the grid has
	Head    int   // channels of the hidden layer before the output
	Layers  int   // Fourier layers; 0 means 4
	Grid    []int // one or two periodic axes
	// Coordinates adds an input channel for each axis that runs from 0 to 1.
	// Without them, shifting the input shifts the output.
	Coordinates bool
	Act         Activation
}

// FNO is the Fourier neural operator of Li et al. (arXiv 2010.08895): a dense
// layer (lift), Fourier layers (f0, f1, ...) and two dense layers (head, out).
//
// A Fourier layer adds a dense layer (f0.w, f0.b) and a mixing of the channels in
// each low mode. Its weights are [in, out, modes, modes, 2], in f0.low for
// frequencies from 0 along the first axis and f0.high for those up to −1. On one
// axis there is only f0.low, of shape [in, out, modes, 2].
func FNO(c FNOConfig) Layer {
	grid, count := newPlane(c.Grid), cmp.Or(c.Layers, 4)
	var layers []Layer
	if c.Coordinates {
		layers = append(layers, newCoordinates(grid))
		c.In += grid.axes()
	}
	layers = append(layers, Dense("lift", c.In, c.Width, Linear))
	transform := dft.New(grid.height, grid.width, c.Modes)
	for i := range count {
		shape := denseShape{fmt.Sprint("f", i), fmt.Sprint("a", i), c.Width, c.Width, c.Act}
		if i == count-1 {
			shape.act = Linear
		}
		layers = append(layers, fourier{shape, grid, transform})
	}
	return Chain(append(layers, newHead(
		denseShape{"head", fmt.Sprint("a", count-1), c.Width, c.Head, c.Act},
		denseShape{"out", "", c.Head, c.Out, Linear},
	))...)
}

// fourier is one Fourier layer. It has as many outputs as inputs.
type fourier struct {
	denseShape
	plane
	*dft.Transform
}

func (f fourier) Params() []Param {
	low := Param{Name: f.name + ".low", Shape: []int{f.in, f.out, f.Horizontal, 2}, Role: Spectral, FanIn: f.in}
	if f.Bands == 1 {
		return append([]Param{low}, f.params()...)
	}
	low.Shape = []int{f.in, f.out, f.Vertical, f.Horizontal, 2}
	high := low
	high.Name = f.name + ".high"
	return append([]Param{low, high}, f.params()...)
}

func (f fourier) New() Op {
	return &fourierOp{fourier: f, spectralSize: f.Bands * f.in * f.out * f.BandSize(), ones: ones(f.points())}
}

// fourierOp reads the spectral weights where they lie, so Load costs nothing.
type fourierOp struct {
	fourier
	immediate
	spectralSize int
	weights      []float32
	dense        denseWeights
	ones         []float32
}

func (f *fourierOp) Load(weights []float32) {
	f.weights, f.dense = weights, f.load(weights[f.spectralSize:])
}

// mixer views one band of the spectral weights, or of their gradient, as [in, out].
func (f *fourierOp) mixer(data []float32, band int) kernels.Modes {
	n := f.BandSize()
	return kernels.Modes{Data: data[band*f.in*f.out*n:], Rows: f.in, Cols: f.out, RowStride: f.out * n, ColStride: n}
}

// column views one band of a spectrum as a column of channels.
func (f *fourierOp) column(spectrum []float32, band int) kernels.Modes {
	n := f.BandSize()
	return kernels.Modes{Data: spectrum[band*n:], Rows: f.in, Cols: 1, RowStride: f.Bands * n}
}

func (f *fourierOp) spectrumSize() int { return f.in * f.Bands * f.BandSize() }

// filter sets y to the spectral part of the layer at x, or to its transpose at
// x, and spectrum to that of x.
func (f *fourierOp) filter(t *Tape, y, x kernels.Matrix, spectrum []float32, transpose bool) {
	defer t.Release(t.Mark())
	mixed, scratch := t.Alloc(len(spectrum)), t.Alloc(f.Scratch(f.in))
	f.Analyse(spectrum, x, scratch)
	clear(mixed)
	for band := range f.Bands {
		w := f.mixer(f.weights, band)
		if !transpose {
			w = w.T()
		}
		kernels.MixModes(f.column(mixed, band), w, f.column(spectrum, band), f.BandSize()/2, transpose)
	}
	f.Synthesise(y, mixed, scratch)
}

func (f *fourierOp) Forward(t *Tape, x Tensor) Tensor {
	f.check(x, f.in)
	y, spectra := t.like(x, f.out), Tensor{t.Alloc(x.Rows * f.spectrumSize()), x.Rows, f.in}
	var z Tensor
	if t.record {
		if f.act != Linear {
			z = t.like(x, f.out)
		}
		t.Push(x)
		t.Push(spectra)
		t.Push(z)
	}
	for r := range x.Rows {
		f.filter(t, y.planes(r), x.planes(r), spectra.sample(r), false)
		fused := kernels.Fused{Bias: f.dense.bias, BiasByRow: true, Accumulate: true, Act: f.dense.activation.Swish}
		if z.Data != nil {
			fused.Pre = z.sample(r)
		}
		kernels.Affine(y.planes(r), f.dense.w, x.planes(r), &fused)
	}
	return y
}

func (f *fourierOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	z, spectra, x := t.Pop(), t.Pop(), t.Pop()
	dx := t.like(x, f.in)
	defer t.Release(t.Mark())
	dSpectrum, scratch := t.Alloc(f.spectrumSize()), t.Alloc(f.out*f.points())
	for r := range x.Rows {
		own, dz := g.row(r), dy.planes(r)
		if f.act != Linear {
			f.dense.activation.backward(scratch, dz.Data, z.sample(r), 1, own.From(f.spectralSize+f.out*(f.in+1)))
			dz.Data = scratch
		}
		f.filter(t, dx.planes(r), dz, dSpectrum, true)
		kernels.MulTransAAdd(dx.planes(r), f.dense.w, dz)
		if own.Data == nil {
			continue
		}
		addPointwiseGradient(own.Data[f.spectralSize:], dz, x.planes(r), f.ones)
		for band := range f.Bands {
			kernels.MixModes(f.mixer(own.Data, band), f.column(spectra.sample(r), band), f.column(dSpectrum, band).T(), f.BandSize()/2, true)
		}
	}
	return dx
}

// coordinates appends a channel for each axis of the grid.
type coordinates struct {
	fixed
	axes   int
	values []float32
}

func newCoordinates(p plane) *coordinates {
	values := make([]float32, 2*p.points())
	for i := range p.points() {
		values[i] = float32(i/p.width) / float32(max(p.height-1, 1))
		values[p.points()+i] = float32(i%p.width) / float32(p.width-1)
	}
	return &coordinates{axes: p.axes(), values: values[(2-p.axes())*p.points():]}
}

func (c *coordinates) New() Op { return c }

func (c *coordinates) Forward(t *Tape, x Tensor) Tensor {
	y := t.like(x, x.Channels+c.axes)
	for r := range x.Rows {
		n := copy(y.sample(r), x.sample(r))
		copy(y.sample(r)[n:], c.values)
	}
	return y
}

func (c *coordinates) Backward(t *Tape, dy Tensor, _ Grad) Tensor {
	dx := t.like(dy, dy.Channels-c.axes)
	for r := range dy.Rows {
		copy(dx.sample(r), dy.sample(r))
	}
	return dx
}
