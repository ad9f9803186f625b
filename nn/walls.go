package nn

// Walls wrap a periodic layer: ghosts surrounds the grid with a frame of cells,
// the layer runs on the larger grid, and crop drops the frame, which is all that
// the wrapping round has touched.

// frame is a grid with one more cell at both ends of each axis.
type frame struct {
	inner, outer plane
	first        int // where the inner grid starts in the outer
	sides        []side
}

// side is a line of ghost cells in the outer grid.
type side struct{ start, step, count, inward int }

func newFrame(p plane) frame {
	h, w := p.height, p.width+2
	if p.axes() == 1 {
		return frame{p, plane{1, w}, 1, []side{{0, w, 1, 1}, {w - 1, w, 1, -1}}}
	}
	// The top and bottom come last, and make the corners from the other ghosts.
	return frame{p, plane{h + 2, w}, w + 1, []side{{w, w, h, 1}, {2*w - 1, w, h, -1}, {0, 1, w, w}, {(h + 1) * w, 1, w, -w}}}
}

// embed copies one channel into the middle of the outer grid.
func (f *frame) embed(outer, inner []float32) {
	for i := range f.inner.height {
		copy(outer[f.first+i*f.outer.width:], inner[i*f.inner.width:][:f.inner.width])
	}
}

// extract copies one channel out of the middle of the outer grid.
func (f *frame) extract(inner, outer []float32) {
	for i := range f.inner.height {
		copy(inner[i*f.inner.width:][:f.inner.width], outer[f.first+i*f.outer.width:])
	}
}

// ghosts frames the first out of its in channels.
type ghosts struct {
	frame
	name    string
	in, out int
}

func (l *ghosts) Params() []Param {
	return []Param{{Name: l.name + ".walls", Shape: []int{l.out, len(l.sides), 3}, Role: Constant}}
}

func (l *ghosts) New() Op { return &ghostsOp{ghosts: l} }

type ghostsOp struct {
	*ghosts
	immediate
	rules []float32
}

func (l *ghostsOp) Load(weights []float32) { l.rules = weights }

func (l *ghostsOp) Forward(t *Tape, x Tensor) Tensor {
	l.inner.check(x, l.in)
	y := Tensor{t.Alloc(x.Rows * l.out * l.outer.points()), x.Rows, l.out}
	if t.record {
		t.Push(y)
	}
	for r := range x.Rows {
		for c := range l.out {
			cells := y.planes(r).Row(c)
			l.embed(cells, x.planes(r).Row(c))
			for k, s := range l.sides {
				rule := l.rules[3*(c*len(l.sides)+k):]
				for i := range s.count {
					at := s.start + i*s.step
					cells[at] = (1+rule[0])*cells[at+s.inward] + rule[1]*cells[at+2*s.inward] + rule[2]
				}
			}
		}
	}
	return y
}

func (l *ghostsOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	y := t.Pop()
	dx, d := Tensor{t.Alloc(y.Rows * l.in * l.inner.points()), y.Rows, l.in}, t.Alloc(l.outer.points())
	for r := range y.Rows {
		clear(dx.sample(r)[l.out*l.inner.points():])
		for c := range l.out {
			cells := y.planes(r).Row(c)
			copy(d, dy.planes(r).Row(c))
			for k := len(l.sides) - 1; k >= 0; k-- {
				offset := 3 * (c*len(l.sides) + k)
				l.sides[k].backward(d, cells, l.rules[offset:], g.row(r).From(offset).Data)
			}
			l.extract(dx.planes(r).Row(c), d)
		}
	}
	return dx
}

// backward passes the gradient d at the side's ghosts on to the cells and the
// rule that made them.
func (s side) backward(d, cells, rule, dRule []float32) {
	for i := range s.count {
		at := s.start + i*s.step
		edge, next := at+s.inward, at+2*s.inward
		d[edge] += (1 + rule[0]) * d[at]
		d[next] += rule[1] * d[at]
		if dRule != nil {
			dRule[0] += cells[edge] * d[at]
			dRule[1] += cells[next] * d[at]
			dRule[2] += d[at]
		}
	}
}

// crop drops the frame.
type crop struct {
	fixed
	frame
}

func (l *crop) New() Op { return l }

func (l *crop) Forward(t *Tape, x Tensor) Tensor {
	y := Tensor{t.Alloc(x.Rows * x.Channels * l.inner.points()), x.Rows, x.Channels}
	for c := range x.Rows * x.Channels {
		l.extract(y.Data[c*l.inner.points():], x.Data[c*l.outer.points():])
	}
	return y
}

func (l *crop) Backward(t *Tape, dy Tensor, _ Grad) Tensor {
	dx := Tensor{t.Alloc(dy.Rows * dy.Channels * l.outer.points()), dy.Rows, dy.Channels}
	clear(dx.Data)
	for c := range dy.Rows * dy.Channels {
		l.embed(dx.Data[c*l.outer.points():], dy.Data[c*l.inner.points():])
	}
	return dx
}
