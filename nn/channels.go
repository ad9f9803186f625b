package nn

import "github.com/dynainfer-go/dynainfer/kernels"

// Channels rearranges in channels: output c is input from[c], or zero where that is
// negative. It has no parameters.
func Channels(in int, from []int) Layer { return &channels{in: in, from: from} }

type channels struct {
	fixed
	in   int
	from []int
}

func (l *channels) New() Op { return l }

func (l *channels) Forward(t *Tape, x Tensor) Tensor {
	y, points := t.like(x, len(l.from)), x.Points()
	for r := range x.Rows {
		in, out := x.sample(r), y.sample(r)
		for c, from := range l.from {
			if to := out[c*points:][:points]; from < 0 {
				clear(to)
			} else {
				copy(to, in[from*points:])
			}
		}
	}
	return y
}

func (l *channels) Backward(t *Tape, dy Tensor, _ Grad) Tensor {
	dx := t.like(dy, l.in)
	clear(dx.Data)
	for r := range dy.Rows {
		for c, from := range l.from {
			if from >= 0 {
				kernels.Axpy(dx.planes(r).Row(from), 1, dy.planes(r).Row(c))
			}
		}
	}
	return dx
}
