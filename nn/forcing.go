package nn

import "github.com/dynainfer-go/dynainfer/kernels"

// Forcing is a learned field that does not depend on the input. Its parameter is
// name.field [out, grid...], which starts at zero.
func Forcing(name string, out int, grid []int) Layer {
	return forcing{Name: name + ".field", Shape: append([]int{out}, grid...), Role: Constant}
}

type forcing Param

func (f forcing) Params() []Param { return []Param{Param(f)} }
func (f forcing) New() Op         { return &forcingOp{out: f.Shape[0], size: Param(f).Size()} }

type forcingOp struct {
	immediate
	out, size int
	field     []float32
}

func (f *forcingOp) Load(weights []float32) { f.field = weights[:f.size] }

func (f *forcingOp) Forward(t *Tape, x Tensor) Tensor {
	if t.record {
		t.Push(Tensor{Channels: x.Channels})
	}
	y := Tensor{t.Alloc(x.Rows * f.size), x.Rows, f.out}
	for r := range x.Rows {
		copy(y.sample(r), f.field)
	}
	return y
}

func (f *forcingOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	if g.Data != nil {
		for r := range dy.Rows {
			kernels.Axpy(g.row(r).Data[:f.size], 1, dy.sample(r))
		}
	}
	dx := t.like(dy, t.Pop().Channels)
	clear(dx.Data)
	return dx
}
