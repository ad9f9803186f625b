package nn

import "github.com/dynainfer-go/dynainfer/kernels"

// A field goes through all the layers one tile of points at a time, so that the
// hidden values never leave the cache. Only the input is recorded: computing a
// tile again costs less than fetching it from memory.

// tilePoints returns the size of a tile. A weight's gradient ends each tile with
// a sum across lanes, so the backward pass prefers longer ones.
func (p *perceptronOp) tilePoints(backward bool) int {
	if backward {
		return 256
	}
	return min(256, max(64, 4096/p.widest&^63))
}

func (p *perceptronOp) forwardField(t *Tape, x Tensor) Tensor {
	if t.record {
		t.Push(x)
	}
	last := len(p.stages) - 1
	y, points, tile := t.like(x, p.stages[last].out), x.Points(), p.tilePoints(false)
	defer t.Release(t.Mark())
	for i := range p.stages[:last] {
		p.stages[i].tileY = t.Alloc(p.stages[i].out * tile)
	}
	for r := range x.Rows {
		from, to := matrix(x.sample(r), x.Channels, points), matrix(y.sample(r), y.Channels, points)
		for at := 0; at < points; at += tile {
			n := min(tile, points-at)
			h := from.Slice(0, at, from.Rows, n)
			for i := range p.stages[:last] {
				s := &p.stages[i]
				h = s.applyTile(matrix(s.tileY, s.out, n), h, nil)
			}
			p.stages[last].applyTile(to.Slice(0, at, to.Rows, n), h, nil)
		}
	}
	return y
}

func (s *denseStage) applyTile(y, x kernels.Matrix, pre []float32) kernels.Matrix {
	kernels.Affine(y, s.w, x, &kernels.Fused{Bias: s.bias, BiasByRow: true, Act: s.activation.Swish, Pre: pre})
	return y
}

func (p *perceptronOp) backwardField(t *Tape, dy Tensor, g Grad) Tensor {
	x := t.Pop()
	dx, points, tile := t.like(x, x.Channels), x.Points(), p.tilePoints(true)
	defer t.Release(t.Mark())
	for i := range p.stages {
		s := &p.stages[i]
		s.tileY, s.tileZ = t.Alloc(s.out*tile), t.Alloc(s.out*tile)
	}
	for r := range x.Rows {
		from, dTo, dFrom := x.planes(r), dy.planes(r), dx.planes(r)
		for at := 0; at < points; at += tile {
			n := min(tile, points-at)
			p.backwardTile(dFrom.Slice(0, at, from.Rows, n), dTo.Slice(0, at, dTo.Rows, n), from.Slice(0, at, from.Rows, n), g.row(r))
		}
	}
	return dx
}

// backwardTile overwrites each stage's tileY with the gradient there, once the
// next stage is done with it.
func (p *perceptronOp) backwardTile(dx, dy, x kernels.Matrix, g Grad) {
	n, last, h := x.Cols, len(p.stages)-1, x
	for i := range p.stages {
		if s := &p.stages[i]; i < last || s.act != Linear {
			h = s.applyTile(matrix(s.tileY, s.out, n), h, s.tileZ)
		}
	}
	if s := &p.stages[last]; s.act != Linear {
		for c := range s.out {
			copy(s.tileY[c*n:], dy.Row(c))
		}
		dy = matrix(s.tileY, s.out, n)
	}
	for i := last; i >= 0; i-- {
		s := &p.stages[i]
		own := g.From(s.offset)
		if s.act != Linear {
			d := s.tileY[:s.out*n]
			s.activation.backward(d, d, s.tileZ[:len(d)], 1, own.From(s.out*(s.in+1)))
		}
		in, dIn := x, dx
		if i > 0 {
			in = matrix(p.stages[i-1].tileY, s.in, n)
			dIn = in
		}
		if g.Data != nil {
			addPointwiseGradient(own.Data, dy, in, p.unit(n))
		}
		kernels.MulTransA(dIn, s.w, dy)
		dy = dIn
	}
}

// addPointwiseGradient adds the gradient of the weights and then the biases of
// z = Wx + b, where x and dz are channels by points.
func addPointwiseGradient(grad []float32, dz, x kernels.Matrix, ones []float32) {
	kernels.MulTransBAdd(matrix(grad, dz.Rows, x.Rows), dz, x)
	kernels.MulTransBAdd(matrix(grad[dz.Rows*x.Rows:], 1, dz.Rows), matrix(ones, 1, dz.Cols), dz)
}
