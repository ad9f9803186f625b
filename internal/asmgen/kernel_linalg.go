package main

func init() {
	family("internal/linalg", "linalg",
		kernel{"pack", "func(dst []float32, stride int, a *Matrix)", single, pack},
		kernel{"pack64", "func(dst []float64, stride int, a *Matrix64)", double, pack},
		kernel{"gram", "func(h *Matrix64, alpha float64, a, b, spare []float32, stride, depth, above int)", single, gram},
		kernel{"gram64", "func(h *Matrix64, alpha float64, a, b, spare []float64, stride, depth, above int)", double, gram},
		kernel{"substitute", "func(b *Matrix64, u *[36]float64)", double, substitute},
	)
}

func pack(m *Machine) {
	a, dst, stride := m.Matrix("a"), m.Base("dst"), m.Arg("stride").Times(m.Size)
	row, step, cols := a.Data(), a.Stride(), a.Cols()
	m.Repeat(a.Rows(), func() {
		m.Each(cols, 1, func(s Span) { m.Store(s.At(dst), s.Load(row)) })
		row.Add(step)
		dst.Add(stride)
	})
}

// gram works in tiles of whole vectors, which the padding of a and b allows, and
// passes each through spare, from where any part of it can be added to h.
func gram(m *Machine) {
	h, rows, widest := m.Matrix("h"), 4, 3*m.Registers/16
	if m.Bytes == 64 {
		rows, widest = 8, 3
	}
	panel := m.Int(0)
	m.While(panel, LT, h.Cols(), func() {
		end := panel.Plus(widest * m.Lanes)
		end.Limit(h.Cols())
		bottom := end.Plus(m.Arg("above"))
		bottom.Limit(h.Rows())
		row := m.Int(0)
		m.While(row, LT, bottom, func() {
			// Vectors that lie wholly below the diagonal are left out.
			m.While(panel, LE, row.Minus(m.Arg("above")).Plus(-m.Lanes), func() { panel.Add(m.Lanes) })
			var narrowest func(vectors int)
			narrowest = func(vectors int) {
				if vectors == widest {
					gramTile(m, row, panel, rows, vectors)
					return
				}
				m.IfElse(end.Minus(panel), LE, vectors*m.Lanes, func() { gramTile(m, row, panel, rows, vectors) }, func() { narrowest(vectors + 1) })
			}
			narrowest(1)
			addSpare(m, row, bottom, panel, end, rows)
		})
		panel.Set(end)
	})
}

// gramTile leaves a tile of aᵀb in spare.
func gramTile(m *Machine, row, col Int, rows, vectors int) {
	sums, stride := m.Zeros(rows*vectors), m.Arg("stride").Times(m.Size)
	a, b := row.Times(m.Size).Plus(m.Base("a")), col.Times(m.Size).Plus(m.Base("b"))
	m.Repeat(m.Arg("depth"), func() {
		right := make([]Vec, vectors)
		for v := range right {
			right[v] = m.Load(b.At(v * m.Bytes))
		}
		for r := range rows {
			left := m.Factor(a.At(r * m.Size))
			for v := range right {
				sums[r*vectors+v].AddProduct(left, right[v])
			}
		}
		a.Add(stride)
		b.Add(stride)
	})
	spare := m.Base("spare")
	for i, sum := range sums {
		m.Store(spare.At(i/vectors*spareRow+i%vectors*m.Bytes), sum)
	}
}

const spareRow = 192 // bytes

// addSpare adds to h the part of a tile that is inside it and its triangle, and moves row past the tile.
func addSpare(m *Machine, row, bottom, left, right Int, rows int) {
	size, h := m.Size, m.Matrix("h")
	last := row.Plus(rows)
	last.Limit(bottom)
	m.WithLanes(double, func() {
		line, sums := h.Row(row), m.Base("spare").Minus(left.Times(size))
		alpha, load := m.Float("alpha"), sized(size, m.LoadWide, m.Load)
		m.While(row, LT, last, func() {
			col := row.Minus(m.Arg("above"))
			m.If(col, LT, left, func() { col.Set(left) })
			add := func(mask Mask) {
				sum, at := load(sums.Index(col, size, 0)), line.Index(col, double, 0)
				m.StorePart(at, m.LoadPart(at, mask).PlusProduct(alpha, sum), mask)
			}
			m.While(col, LE, right.Plus(-m.Lanes), func() {
				add(Mask{})
				col.Add(m.Lanes)
			})
			m.If(col, LT, right, func() { add(m.Mask(right.Minus(col).Times(double))) })
			row.Add(1)
			line.Add(h.Stride())
			sums.Add(spareRow)
		})
	})
}

// substitute holds a vector of each row of b in registers while it solves for them.
func substitute(m *Machine) {
	const most = 6
	b, u := m.Matrix("b"), m.Arg("u")
	m.Switch(b.Rows(), 1, most+1, func(n int) {
		rows := []Int{b.Data()}
		for i := 1; i < n; i++ {
			rows = append(rows, rows[i-1].Plus(b.Stride()))
		}
		m.Each(b.Cols(), 1, func(s Span) {
			x := make([]Vec, n)
			for i := range x {
				x[i] = s.Load(rows[i])
				for k := range i {
					x[i].SubProduct(m.Broadcast(u.At((k*most+i)*m.Size)), x[k])
				}
				x[i] = x[i].Mul(m.Broadcast(u.At((i*most + i) * m.Size)))
			}
			for i := range x {
				s.Store(rows[i], x[i])
			}
		})
	})
}
