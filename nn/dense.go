package nn

import (
	"fmt"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Dense is an affine map between channels and then an activation, applied at
// every grid point. Its parameters are name.w [out, in], name.b and, under
// [Swish], name.beta.
func Dense(name string, in, out int, act Activation) Layer {
	return perceptron{{name, name, in, out, act}}
}

// MLP is a chain of dense layers, applied at every grid point, with act after
// all but the last. The count of layers includes the last. Its parameters are
// l0.w, l0.b, a0.beta (under [Swish]), l1.w and so on.
func MLP(in, out, width, layers int, act Activation) Layer {
	p := make(perceptron, layers)
	for i := range p {
		p[i] = denseShape{fmt.Sprint("l", i), fmt.Sprint("a", i), width, width, act}
	}
	p[0].in = in
	p[layers-1].out, p[layers-1].act = out, Linear
	return p
}

type denseShape struct {
	name, actName string
	in, out       int
	act           Activation
}

func (d denseShape) params() []Param {
	return append(affineParams(d.name, d.in, d.out), d.act.params(d.actName)...)
}

type denseWeights struct {
	w          kernels.Matrix
	bias       []float32
	activation loadedActivation
}

func (d denseShape) load(weights []float32) denseWeights {
	n := d.out * d.in
	return denseWeights{matrix(weights, d.out, d.in), weights[n:][:d.out], d.act.load(weights[n+d.out:])}
}

// perceptron is a run of dense layers that is evaluated as one operation.
type perceptron []denseShape

func (p perceptron) Params() []Param {
	var params []Param
	for _, d := range p {
		params = append(params, d.params()...)
	}
	return params
}

func (p perceptron) New() Op {
	op, offset := &perceptronOp{stages: make([]denseStage, len(p))}, 0
	for i, d := range p {
		op.stages[i] = denseStage{denseShape: d, offset: offset}
		op.widest = max(op.widest, d.out)
		offset += Size(d.params())
	}
	return op
}

// perceptronOp puts channels along the vector lanes for samples of one point
// (this file), and points along them for fields (dense_field.go).
type perceptronOp struct {
	stages     []denseStage
	widest     int
	transposed bool // the stages' wT are current
	ones       []float32
}

// denseStage is one dense layer at given weights.
type denseStage struct {
	denseShape
	denseWeights
	offset int // of its parameters
	wT     kernels.Matrix
	gradT  kernels.Matrix // scratch for a thin input

	// Inputs and gradients of small batches, waiting to be summed in one product.
	heldX, heldDz []float32
	held          int

	tileY, tileZ []float32 // a field's tile, after and before the activation
}

// heldRows is enough rows to make a weight gradient's loads and stores cheap
// beside its multiplications.
const heldRows = 64

// thin reports whether a side of a weight matrix would waste so many lanes that
// products should run along the other.
func thin(side, other int) bool { return side < 8 && other >= 8*side }

func (p *perceptronOp) Load(weights []float32) {
	for i := range p.stages {
		s := &p.stages[i]
		s.denseWeights = s.load(weights[s.offset:])
	}
	p.transposed = false
}

func (p *perceptronOp) transpose() {
	for i := range p.stages {
		s := &p.stages[i]
		if s.wT.Data == nil {
			s.wT = newMatrix(s.in, s.out)
		}
		kernels.Transpose(s.wT, s.w)
	}
	p.transposed = true
}

// unit returns n ones.
func (p *perceptronOp) unit(n int) []float32 {
	if len(p.ones) < n {
		p.ones = ones(n)
	}
	return p.ones[:n]
}

func (p *perceptronOp) Forward(t *Tape, x Tensor) Tensor {
	if len(x.Data) != x.Rows*x.Channels {
		return p.forwardField(t, x)
	}
	if !p.transposed {
		p.transpose()
	}
	rows := x.Rows
	for i := range p.stages {
		s := &p.stages[i]
		y := t.Alloc(rows * s.out)
		fused := kernels.Fused{Bias: s.bias, Act: s.activation.Swish}
		if t.record {
			t.Push(x)
			if s.act != Linear {
				fused.Pre = t.Alloc(len(y))
				t.Push(Tensor{fused.Pre, rows, s.out})
			}
		}
		if s.act == Linear && thin(s.out, s.in) {
			for j, b := range s.bias {
				for i := j; i < len(y); i += s.out {
					y[i] = b
				}
			}
			kernels.MulTransBAdd(matrix(y, rows, s.out), matrix(x.Data, rows, x.Channels), s.w)
		} else {
			kernels.Affine(matrix(y, rows, s.out), matrix(x.Data, rows, x.Channels), s.wT, &fused)
		}
		x = Tensor{y, rows, s.out}
	}
	return x
}

func (p *perceptronOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	if len(dy.Data) != dy.Rows*dy.Channels {
		return p.backwardField(t, dy, g)
	}
	rows, d := dy.Rows, dy.Data
	for i := len(p.stages) - 1; i >= 0; i-- {
		s := &p.stages[i]
		own := g.From(s.offset)
		if s.act != Linear {
			dz := d
			if i == len(p.stages)-1 { // d is the caller's
				dz = t.Alloc(len(d))
			}
			s.activation.backward(dz, d, t.Pop().Data, rows, own.From(s.out*(s.in+1)))
			d = dz
		}
		x, dz := t.Pop().Data, matrix(d, rows, s.out)
		switch {
		case g.Data == nil:
		case g.Stride != 0:
			kernels.OuterRows(strided(own.Data, rows, s.out*s.in, g.Stride), dz, matrix(x, rows, s.in))
			kernels.OuterRows(strided(own.Data[s.out*s.in:], rows, s.out, g.Stride), matrix(p.unit(rows), rows, 1), dz)
		case rows <= heldRows/2:
			s.hold(own.Data, d, x, rows)
		default:
			s.addGradient(own.Data, d, x, rows)
		}
		d = t.Alloc(rows * s.in)
		if thin(s.in, s.out) {
			clear(d)
			kernels.MulTransBAdd(matrix(d, rows, s.in), dz, s.wT)
		} else {
			kernels.Mul(matrix(d, rows, s.in), dz, s.w)
		}
	}
	return Tensor{d, rows, p.stages[0].in}
}

func (p *perceptronOp) Flush(g Grad) {
	for i := range p.stages {
		p.stages[i].flush(g.From(p.stages[i].offset).Data)
	}
}

func (s *denseStage) addGradient(grad, dz, x []float32, rows int) {
	if thin(s.in, s.out) {
		if s.gradT.Data == nil {
			s.gradT = newMatrix(s.in, s.out)
		}
		kernels.MulTransA(s.gradT, matrix(x, rows, s.in), matrix(dz, rows, s.out))
		for j := range s.in {
			for i, v := range s.gradT.Row(j) {
				grad[i*s.in+j] += v
			}
		}
	} else {
		kernels.MulTransAAdd(matrix(grad, s.out, s.in), matrix(dz, rows, s.out), matrix(x, rows, s.in))
	}
	kernels.SumRows(grad[s.out*s.in:][:s.out], matrix(dz, rows, s.out))
}

func (s *denseStage) hold(grad, dz, x []float32, rows int) {
	if s.heldX == nil {
		s.heldX, s.heldDz = aligned(heldRows*s.in), aligned(heldRows*s.out)
	}
	if s.held+rows > heldRows {
		s.flush(grad)
	}
	copy(s.heldX[s.held*s.in:], x)
	copy(s.heldDz[s.held*s.out:], dz)
	s.held += rows
}

func (s *denseStage) flush(grad []float32) {
	if s.held > 0 && grad != nil {
		s.addGradient(grad, s.heldDz, s.heldX, s.held)
	}
	s.held = 0
}
