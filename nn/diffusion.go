package nn

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Diffusion spreads and carries each of the first out of its in channels, on a
// grid of unit spacing. Its parameters all start at zero, and each has a value
// for every output channel:
//
//	name.rate     multiplies the Laplacian, δxx + δyy
//	name.driftx   multiplies the central difference along the last axis
//	name.drifty   the same along the first of two axes
//	name.stretch  multiplies δxx − δyy, for cells that are not square
//	name.corners  multiplies δxx·δyy/4; if equal to rate, the Laplacian has 9 points
//
// A grid of one axis has only the first two. The grid is periodic unless it has
// walls. Then the cell beyond an edge is a·edge + b·(next cell inward) + c, which
// covers fixed values, fixed fluxes and edge cells that are themselves held. The
// parameter name.walls [out, sides, 3] holds (a − 1, b, c), so it starts with no
// flux. The sides are the start and end of the last axis, then of the first.
func Diffusion(name string, in, out int, grid []int, walls bool) Layer {
	p := newPlane(grid)
	if !walls {
		return &diffusion{name: name, plane: p, in: in, out: out}
	}
	f := newFrame(p)
	return Chain(
		&ghosts{frame: f, name: name, in: in, out: out},
		&diffusion{name: name, plane: f.outer, in: out, out: out},
		&crop{frame: f})
}

// differences are the stencils that Diffusion blends.
var differences = []struct {
	name string
	taps [9]float32
}{
	{"rate", [9]float32{0, 1, 0, 1, -4, 1, 0, 1, 0}},
	{"driftx", [9]float32{3: -0.5, 5: 0.5}},
	{"drifty", [9]float32{1: -0.5, 7: 0.5}},
	{"stretch", [9]float32{0, -1, 0, 1, 0, 1, 0, -1, 0}},
	{"corners", [9]float32{0.25, -0.5, 0.25, -0.5, 1, -0.5, 0.25, -0.5, 0.25}},
}

// diffusion is the periodic layer.
type diffusion struct {
	plane
	name    string
	in, out int
}

func (d *diffusion) terms() int {
	if d.axes() == 1 {
		return 2
	}
	return len(differences)
}

func (d *diffusion) Params() []Param {
	params := make([]Param, d.terms())
	for k := range params {
		params[k] = Param{Name: d.name + "." + differences[k].name, Shape: []int{d.out}, Role: Constant}
	}
	return params
}

func (d *diffusion) New() Op {
	return &diffusionOp{diffusion: d, taps: make([][9]float32, d.out)}
}

type diffusionOp struct {
	*diffusion
	immediate
	taps [][9]float32 // each channel's blend
}

func (d *diffusionOp) Load(weights []float32) {
	clear(d.taps)
	for c := range d.taps {
		for k := range d.terms() {
			kernels.Axpy(d.taps[c][:], weights[k*d.out+c], differences[k].taps[:])
		}
	}
}

func (d *diffusionOp) Forward(t *Tape, x Tensor) Tensor {
	d.check(x, d.in)
	if t.record {
		t.Push(x)
	}
	y := d.tensor(t, x.Rows, d.out)
	for r := range x.Rows {
		for c := range d.taps {
			kernels.Stencil(d.of(y, r, c), d.of(x, r, c), d.width, &d.taps[c])
		}
	}
	return y
}

func (d *diffusionOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	x := t.Pop()
	dx := t.like(x, d.in)
	defer t.Release(t.Mark())
	terms := matrix(t.Alloc(d.terms()*d.points()), d.terms(), d.points())
	for r := range x.Rows {
		from, dFrom, dTo := x.planes(r), dx.planes(r), dy.planes(r)
		clear(dFrom.Data[d.out*d.points():])
		for c, mirrored := range d.taps {
			slices.Reverse(mirrored[:])
			kernels.Stencil(dFrom.Row(c), dTo.Row(c), d.width, &mirrored)
			if g.Data == nil {
				continue
			}
			for k := range terms.Rows {
				kernels.Stencil(terms.Row(k), from.Row(c), d.width, &differences[k].taps)
			}
			kernels.MulTransBAdd(strided(g.row(r).Data[c:], terms.Rows, 1, d.out), terms, dTo.Slice(c, 0, 1, dTo.Cols))
		}
	}
	return dx
}

// Laplacian gives δxx + δyy of the first out of its in channels, on a periodic grid of unit
// spacing. It has no parameters.
func Laplacian(in, out int, grid []int) Layer {
	return &laplacian{plane: newPlane(grid), in: in, out: out}
}

type laplacian struct {
	fixed
	plane
	in, out int
}

func (l *laplacian) New() Op { return l }

func (l *laplacian) Forward(t *Tape, x Tensor) Tensor {
	l.check(x, l.in)
	return l.apply(l.tensor(t, x.Rows, l.out), x)
}

func (l *laplacian) Backward(t *Tape, dy Tensor, _ Grad) Tensor {
	dx := t.like(dy, l.in)
	clear(dx.Data)
	return l.apply(dx, dy)
}

func (l *laplacian) apply(dst, x Tensor) Tensor {
	for r := range x.Rows {
		for c := range l.out {
			kernels.Stencil(l.of(dst, r, c), l.of(x, r, c), l.width, &differences[0].taps)
		}
	}
	return dst
}
