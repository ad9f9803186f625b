package nn

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// FuncConfig describes a layer that is written as a Go function of one sample.
// A sample is laid out as [channel, grid point]. The functions are called from
// several goroutines at once, and must not keep or change x, c or dy.
type FuncConfig struct {
	// Out is the number of output channels.
	Out int
	// Constants lists what the function learns, if anything; see [Scalar].
	Constants []Param
	// Eval sets y, which starts at zero, from the sample x and the constants c.
	Eval func(y, x, c []float64)
	// VJP sets dx and dc, which start at zero, to the gradient of dy·y. If it is
	// nil, central differences stand in, at two calls of Eval for each value of
	// x and c. That suits small states but not fields.
	VJP func(dx, dc, dy, x, c []float64)
}

// Func makes a layer of a function, such as the known part of an equation.
func Func(config FuncConfig) Layer {
	if config.Eval == nil {
		panic("nn: FuncConfig.Eval is nil")
	}
	return funcLayer(config)
}

type funcLayer FuncConfig

func (f funcLayer) Params() []Param { return f.Constants }
func (f funcLayer) New() Op         { return &funcOp{funcLayer: f} }

type funcOp struct {
	funcLayer
	immediate
	x, c, y, dx, dc, dy []float64
}

func (f *funcOp) Load(weights []float32) { f.c = widened(f.c, weights[:Size(f.Constants)]) }

func (f *funcOp) Forward(t *Tape, x Tensor) Tensor {
	if t.record {
		t.Push(x)
	}
	y := t.like(x, f.Out)
	for r := range x.Rows {
		out := y.sample(r)
		f.x, f.y = widened(f.x, x.sample(r)), zeros(f.y, len(out))
		f.Eval(f.y, f.x, f.c)
		for i, v := range f.y {
			out[i] = float32(v)
		}
	}
	return y
}

func (f *funcOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	x := t.Pop()
	dx := t.like(x, x.Channels)
	for r := range x.Rows {
		f.x, f.dy = widened(f.x, x.sample(r)), widened(f.dy, dy.sample(r))
		f.dx, f.dc = zeros(f.dx, len(f.x)), zeros(f.dc, len(f.c))
		if f.VJP != nil {
			f.VJP(f.dx, f.dc, f.dy, f.x, f.c)
		} else {
			f.difference(f.dx, f.x)
			f.difference(f.dc, f.c)
		}
		out := dx.sample(r)
		for i, v := range f.dx {
			out[i] = float32(v)
		}
		if own := g.row(r).Data; own != nil {
			for i, v := range f.dc {
				own[i] += float32(v)
			}
		}
	}
	return dx
}

// difference sets grad to the gradient of dy·y in values, which is f.x or f.c.
func (f *funcOp) difference(grad, values []float64) {
	for i, v := range values {
		h := max(1e-5*math.Abs(v), 1e-10) // in proportion, to suit any units
		values[i] = v + h
		above := f.projected()
		values[i] = v - h
		grad[i] = (above - f.projected()) / (2 * h)
		values[i] = v
	}
}

func (f *funcOp) projected() float64 {
	f.y = zeros(f.y, len(f.dy))
	f.Eval(f.y, f.x, f.c)
	return kernels.Dot64(f.y, f.dy)
}

func zeros(buffer []float64, n int) []float64 {
	buffer = slices.Grow(buffer[:0], n)[:n]
	clear(buffer)
	return buffer
}

func widened(buffer []float64, x []float32) []float64 {
	buffer = slices.Grow(buffer[:0], len(x))[:len(x)]
	kernels.Widen(buffer, 1, x)
	return buffer
}
