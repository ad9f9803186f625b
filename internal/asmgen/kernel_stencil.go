package main

const stencilSignature = "func(dst, x, above, below []float32, width int, taps []float32)"

func init() {
	family("kernels", "stencil",
		kernel{"stencil", stencilSignature, single, stencil},
		kernel{"evenStencil", stencilSignature, single, evenStencil},
	)
}

// rowRule takes one row's values with their left and right neighbours. It returns
// the finished sum of the row above, and moves the two running sums down a row.
type rowRule func(left, centre, right, above, beside Vec) (finished Vec)

func loadTaps(m *Machine, indices ...int) []Vec {
	taps, base := make([]Vec, len(indices)), m.Base("taps")
	for i, index := range indices {
		taps[i] = m.Broadcast(base.At(index * m.Size))
	}
	return taps
}

func stencil(m *Machine) {
	t := loadTaps(m, 0, 1, 2, 3, 4, 5, 6, 7, 8)
	eachStrip(m, m.Registers/16, func(left, centre, right, above, beside Vec) Vec {
		finished := above.PlusProduct(t[7], centre).PlusProduct(t[6], left).PlusProduct(t[8], right)
		above.Set(beside.PlusProduct(t[4], centre).PlusProduct(t[3], left).PlusProduct(t[5], right))
		beside.Set(t[1].Mul(centre).PlusProduct(t[0], left).PlusProduct(t[2], right))
		return finished
	})
}

// evenStencil needs taps with the symmetries of a square.
func evenStencil(m *Machine) {
	t := loadTaps(m, 0, 1, 4)
	corner, edge, middle := t[0], t[1], t[2]
	eachStrip(m, m.Registers/8, func(left, centre, right, above, beside Vec) Vec {
		sides := left.Add(right)
		outer := edge.Mul(centre).PlusProduct(corner, sides)
		finished := above.Add(outer)
		above.Set(beside.PlusProduct(middle, centre).PlusProduct(edge, sides))
		beside.Set(outer)
		return finished
	})
}

// eachStrip walks down the grid in strips of a few vectors, so that each value
// is loaded once. A row must hold a whole vector; the last strip may overlap the
// one before it.
func eachStrip(m *Machine, widest int, rule rowRule) {
	stride, column := m.Arg("width").Times(m.Size), m.Int(0)
	for vectors := widest; vectors > 0; vectors /= 2 {
		last := stride.Plus(-vectors * m.Bytes)
		end := last
		if vectors == 1 {
			end = stride.Plus(-1)
		}
		m.While(column, LE, end, func() {
			m.If(column, GT, last, func() { column.Set(last) })
			strip(m, column, stride, last, vectors, rule)
			column.Add(vectors * m.Bytes)
		})
	}
}

func strip(m *Machine, column, stride, last Int, vectors int, rule rowRule) {
	before, after := m.Int(-m.Size), m.Int(vectors*m.Bytes) // where the strip's neighbours are
	m.If(column, EQ, 0, func() { before.Add(stride) })
	m.If(column, EQ, last, func() { after.Set(after.Minus(stride)) })
	in, out := m.Base("x").Plus(column), m.Base("dst").Plus(column)
	above, beside := m.Zeros(vectors), m.Zeros(vectors)
	feed := func(row Int, store bool) {
		previous, centre := m.Broadcast(row.Index(before, 1, 0)), m.Load(row.At(0))
		for v := range vectors {
			left := previous.Slide(centre, m.Lanes-1)
			var following Vec
			if v == vectors-1 {
				following = m.Broadcast(row.Index(after, 1, 0))
			} else {
				following = m.Load(row.At((v + 1) * m.Bytes))
			}
			finished := rule(left, centre, centre.Slide(following, 1), above[v], beside[v])
			if store {
				m.Store(out.At(v*m.Bytes), finished)
			}
			previous, centre = centre, following
		}
	}
	end := m.Len("x").Times(m.Size).Plus(in)
	feed(m.Base("above").Plus(column), false)
	feed(in, false)
	in.Add(stride)
	m.While(in, LT, end, func() {
		feed(in, true)
		in.Add(stride)
		out.Add(stride)
	})
	feed(m.Base("below").Plus(column), true)
}
