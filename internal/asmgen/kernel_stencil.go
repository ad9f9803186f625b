package main

const stencilSignature = "func(dst, x, above, below []float32, width int, taps []float32)"

var _ = family("stencil",
	kernel{"stencil", stencilSignature, single, stencil},
	kernel{"evenStencil", stencilSignature, single, evenStencil},
)

// rowRule takes one row's values with their left and right neighbours. It adds
// their share to the sums of the rows above and beside, and starts that below.
type rowRule func(left, centre, right, above, beside Vec) (finished, next, started Vec)

func loadTaps(m *Machine, indices ...int) []Vec {
	taps, base := make([]Vec, len(indices)), m.Base("taps")
	for i, index := range indices {
		taps[i] = m.Broadcast(base.At(index * m.Size))
	}
	return taps
}

func stencil(m *Machine) {
	t := loadTaps(m, 0, 1, 2, 3, 4, 5, 6, 7, 8)
	eachStrip(m, func(left, centre, right, above, beside Vec) (finished, next, started Vec) {
		finished = above.PlusProduct(t[7], centre).PlusProduct(t[6], left).PlusProduct(t[8], right)
		next = beside.PlusProduct(t[4], centre).PlusProduct(t[3], left).PlusProduct(t[5], right)
		return finished, next, t[1].Mul(centre).PlusProduct(t[0], left).PlusProduct(t[2], right)
	})
}

// evenStencil needs taps with the symmetries of a square.
func evenStencil(m *Machine) {
	t := loadTaps(m, 0, 1, 4)
	corner, edge, middle := t[0], t[1], t[2]
	eachStrip(m, func(left, centre, right, above, beside Vec) (finished, next, started Vec) {
		sides := left.Add(right)
		started = edge.Mul(centre).PlusProduct(corner, sides)
		return above.Add(started), beside.PlusProduct(middle, centre).PlusProduct(edge, sides), started
	})
}

// eachStrip walks down the grid in strips of one vector, so that each value is
// loaded once. A row must hold a whole vector; the last strip may overlap the
// one before it.
func eachStrip(m *Machine, rule rowRule) {
	stride, column := m.Arg("width").Times(m.Size), m.Int(0)
	m.While(column, LT, stride, func() {
		last := stride.Plus(-m.Bytes)
		m.If(column, GT, last, func() { column.Set(last) })
		before, after := m.Int(-m.Size), m.Int(m.Bytes) // where the strip's neighbours are
		m.If(column, EQ, 0, func() { before.Add(stride) })
		m.If(column, EQ, last, func() { after.Set(after.Minus(stride)) })

		above, beside := m.Const(0), m.Const(0)
		feed := func(row Int) Vec {
			centre := m.Load(row.At(0))
			left := m.Broadcast(row.Index(before, 1, 0)).Slide(centre, m.Lanes-1)
			right := centre.Slide(m.Broadcast(row.Index(after, 1, 0)), 1)
			finished, next, started := rule(left, centre, right, above, beside)
			above, beside = next, started
			return finished
		}
		in, out := m.Base("x").Plus(column), m.Base("dst").Plus(column)
		end := m.Len("x").Times(m.Size).Plus(in)
		feed(m.Base("above").Plus(column))
		feed(in)
		in.Add(stride)
		carriedAbove, carriedBeside := above, beside
		m.While(in, LT, end, func() {
			m.Store(out.At(0), feed(in))
			carriedAbove.Set(above)
			carriedBeside.Set(beside)
			in.Add(stride)
			out.Add(stride)
		})
		above, beside = carriedAbove, carriedBeside
		m.Store(out.At(0), feed(m.Base("below").Plus(column)))
		column.Add(m.Bytes)
	})
}
