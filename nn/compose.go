package nn

import (
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Chain feeds each layer's output to the next. Parameters follow in order.
func Chain(layers ...Layer) Layer {
	requireLayers("Chain", layers...)
	return chain{composite{layers, func(p parts) Op { return chainOp{p} }}}
}

// Sum gives every layer the same input and adds their outputs, which must have
// one shape. Parameters follow in order.
func Sum(layers ...Layer) Layer {
	if len(layers) == 0 {
		panic("nn: Sum has no layers")
	}
	requireLayers("Sum", layers...)
	return sum{composite{layers, func(p parts) Op {
		return &sumOp{p, ones(len(p)), make([][]float32, len(p))}
	}}}
}

// Scaled multiplies the output of l by a fixed factor.
func Scaled(l Layer, factor float32) Layer {
	requireLayers("Scaled", l)
	if factor == 1 {
		return l
	}
	return Chain(l, &scale{factor: factor})
}

// requireLayers panics where a nil layer is given, and not where it is first used.
func requireLayers(constructor string, layers ...Layer) {
	if i := slices.Index(layers, nil); i >= 0 {
		panic(fmt.Sprintf("nn: layer %d of %s is nil", i+1, constructor))
	}
}

// composite is a layer made of others.
type composite struct {
	layers []Layer
	join   func(parts) Op
}

type (
	chain struct{ composite }
	sum   struct{ composite }
)

func (c composite) Params() []Param {
	var params []Param
	for _, l := range c.layers {
		params = append(params, l.Params()...)
	}
	return params
}

func (c composite) New() Op {
	if len(c.layers) == 1 {
		return c.layers[0].New()
	}
	p, offset := make(parts, len(c.layers)), 0
	for i, l := range c.layers {
		p[i] = part{l.New(), offset, offset + Size(l.Params())}
		offset = p[i].end
	}
	return c.join(p)
}

// part is an Op and the place of its weights in a composite's.
type part struct {
	Op
	start, end int
}

type parts []part

func (ps parts) Load(weights []float32) {
	for _, p := range ps {
		p.Load(weights[p.start:p.end])
	}
}

func (ps parts) Flush(g Grad) {
	for _, p := range ps {
		p.Flush(g.From(p.start))
	}
}

type chainOp struct{ parts }

func (c chainOp) Forward(t *Tape, x Tensor) Tensor {
	for _, p := range c.parts {
		x = p.Forward(t, x)
	}
	return x
}

func (c chainOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	for i := len(c.parts) - 1; i >= 0; i-- {
		dy = c.parts[i].Backward(t, dy, g.From(c.parts[i].start))
	}
	return dy
}

type sumOp struct {
	parts
	ones  []float32
	terms [][]float32
}

func (s *sumOp) Forward(t *Tape, x Tensor) (y Tensor) {
	for i, p := range s.parts {
		y = p.Forward(t, x)
		s.terms[i] = y.Data
	}
	return s.total(t, y)
}

func (s *sumOp) Backward(t *Tape, dy Tensor, g Grad) (dx Tensor) {
	for i := len(s.parts) - 1; i >= 0; i-- {
		dx = s.parts[i].Backward(t, dy, g.From(s.parts[i].start))
		s.terms[i] = dx.Data
	}
	return s.total(t, dx)
}

// total adds the terms into a new tensor, since any of them may be on the stack.
func (s *sumOp) total(t *Tape, shape Tensor) Tensor {
	shape.Data = t.Alloc(len(shape.Data))
	kernels.Combine(shape.Data, s.terms[0], s.ones[1:], s.terms[1:])
	return shape
}

type scale struct {
	fixed
	factor float32
}

func (s *scale) New() Op { return s }

func (s *scale) Forward(t *Tape, x Tensor) Tensor {
	y := Tensor{t.Alloc(len(x.Data)), x.Rows, x.Channels}
	kernels.Scale(y.Data, s.factor, x.Data)
	return y
}

func (s *scale) Backward(t *Tape, dy Tensor, _ Grad) Tensor { return s.Forward(t, dy) }
