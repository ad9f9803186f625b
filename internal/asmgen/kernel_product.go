package main

func init() {
	family("kernels", "product",
		kernel{"gemm", "func(c *Matrix, a []float32, rowStep, depthStep int, b *Matrix, add, bias []float32, biasStep int)", single, gemm},
		kernel{"gemm64", "func(c *Matrix64, a []float64, rowStep, depthStep int, b *Matrix64, alpha float64)", double, gemm64},
		kernel{"dots", "func(c, a, b *Matrix)", single, dots},
		kernel{"outerRows", "func(dst, a, b *Matrix)", single, outerRows},
		kernel{"transposeTiles", "func(dst, a *Matrix)", single, transposeTiles},
		kernel{"transposeStrip", "func(dst, a *Matrix)", single, transposeStrip},
		kernel{"peak", "func(rounds int) float32", single, peak},
	)
}

// tile is the block of a product that is held in registers.
type tile struct {
	m             *Machine
	row, column   Int // where it starts, in rows and in bytes
	rows, vectors int
	tail          Mask // of the last vector in each row
	sums          []Vec
}

func (t tile) mask(vector int) Mask {
	if vector == t.vectors-1 {
		return t.tail
	}
	return Mask{}
}

func (t tile) sum(row, vector int) Vec { return t.sums[row*t.vectors+vector] }

// panelVectors is the width of the widest tile, which has six rows.
func panelVectors(m *Machine) int { return m.Registers / 8 }

// tileHeights keeps enough sums in flight to hide the latency of a multiply-add.
func tileHeights(m *Machine, vectors int) []int {
	switch {
	case m.Size == double:
		return []int{6, 4, 2, 1}
	case 2*vectors <= panelVectors(m):
		return []int{12, 8, 4, 3, 2, 1}
	}
	return []int{6, 4, 3, 2, 1}
}

// eachTile covers the matrix c with tiles, a panel of columns at a time, so that
// the panel of b stays in cache.
func eachTile(m *Machine, body func(t tile)) {
	c, widest := m.Matrix("c"), panelVectors(m)
	column, left := m.Int(0), c.Cols().Times(m.Size)
	panel := func(vectors int, tail Mask) {
		m.Tiles(c.Rows(), tileHeights(m, vectors), func(row Int, rows int) {
			body(tile{m, row, column, rows, vectors, tail, m.Zeros(rows * vectors)})
		})
	}
	m.While(left, GE, widest*m.Bytes, func() {
		panel(widest, Mask{})
		column.Add(widest * m.Bytes)
		left.Add(-widest * m.Bytes)
	})
	var remainder func(vectors int)
	remainder = func(vectors int) {
		masked := func() { panel(vectors, m.Mask(left.Plus((1-vectors)*m.Bytes))) }
		if vectors == widest {
			masked()
			return
		}
		m.IfElse(left, LT, vectors*m.Bytes, masked, func() {
			m.IfElse(left, EQ, vectors*m.Bytes, func() { panel(vectors, Mask{}) }, func() { remainder(vectors + 1) })
		})
	}
	m.If(left, GT, 0, func() { remainder(1) })
}

// multiply adds the tile's part of ab to its sums. Every sum takes its terms in
// the same order, so that the result does not depend on the tiling.
func (t tile) multiply() {
	m, b := t.m, t.m.Matrix("b")
	rowStep := m.Arg("rowStep").Times(m.Size)
	a := m.Rows(rowStep.Times(t.row).Plus(m.Base("a")), rowStep, t.rows)
	depth, stride := b.Rows(), b.Stride()
	panel := b.Data().Plus(t.column)
	depthStep := m.Arg("depthStep").Times(m.Size)
	m.Repeat(depth, func() {
		right := make([]Vec, t.vectors)
		for v := range right {
			right[v] = m.LoadPart(panel.At(v*m.Bytes), t.mask(v))
		}
		for r := range t.rows {
			left := m.Factor(a.At(r, 0))
			for v := range right {
				t.sum(r, v).AddProduct(left, right[v])
			}
		}
		a.Add(depthStep)
		panel.Add(stride)
	})
}

// visit passes each sum with its place in the array at base, which is laid out as c.
func (t tile) visit(base Int, body func(sum Vec, at Mem, mask Mask)) {
	stride := t.m.Matrix("c").Stride()
	p := stride.Times(t.row).Plus(t.column).Plus(base)
	for r := range t.rows {
		if r > 0 {
			p.Add(stride)
		}
		for v := range t.vectors {
			body(t.sum(r, v), p.At(v*t.m.Bytes), t.mask(v))
		}
	}
}

func (t tile) startAtBias() {
	m := t.m
	m.IfElse(m.Arg("biasStep"), EQ, 0, func() {
		bias := m.Base("bias").Plus(t.column)
		for v := range t.vectors {
			value := m.LoadPart(bias.At(v*m.Bytes), t.mask(v))
			for r := range t.rows {
				t.sum(r, v).Set(value)
			}
		}
	}, func() {
		bias := t.row.Times(m.Size).Plus(m.Base("bias"))
		for r := range t.rows {
			value := m.Broadcast(bias.At(r * m.Size))
			for v := range t.vectors {
				t.sum(r, v).Set(value)
			}
		}
	})
}

func gemm(m *Machine) {
	eachTile(m, func(t tile) {
		m.If(m.Len("bias"), NE, 0, t.startAtBias)
		t.multiply()
		m.If(m.Len("add"), NE, 0, func() {
			t.visit(m.Base("add"), func(sum Vec, at Mem, mask Mask) { sum.Accumulate(m.LoadPart(at, mask)) })
		})
		t.visit(m.Matrix("c").Data(), func(sum Vec, at Mem, mask Mask) { m.StorePart(at, sum, mask) })
	})
}

func gemm64(m *Machine) {
	eachTile(m, func(t tile) {
		t.multiply()
		alpha := m.Float("alpha")
		t.visit(m.Matrix("c").Data(), func(sum Vec, at Mem, mask Mask) {
			m.StorePart(at, m.LoadPart(at, mask).PlusProduct(alpha, sum), mask)
		})
	})
}

func dots(m *Machine) {
	heights, widths := []int{6, 5, 4, 2, 1}, []int{4, 2, 1}
	if m.Registers < 32 {
		widths = widths[1:]
	}
	m.Tiles(m.Matrix("c").Rows(), heights, func(row Int, rows int) {
		m.Tiles(m.Matrix("c").Cols(), widths, func(col Int, cols int) { dotTile(m, row, col, rows, cols) })
	})
}

func dotTile(m *Machine, row, col Int, rows, cols int) {
	c, a, b := m.Matrix("c"), m.Matrix("a"), m.Matrix("b")
	sums := m.Zeros(rows * cols)
	left, right := m.Rows(a.Row(row), a.Stride(), rows), m.Rows(b.Row(col), b.Stride(), cols)
	step := func(mask Mask) {
		others := make([]Vec, cols)
		for j := range others {
			others[j] = m.LoadPart(right.At(j, 0), mask)
		}
		for i := range rows {
			x := m.LoadPart(left.At(i, 0), mask)
			for j, y := range others {
				sums[i*cols+j].AddProduct(x, y)
			}
		}
	}
	bytes := a.Cols().Times(m.Size)
	m.While(bytes, GE, m.Bytes, func() {
		step(Mask{})
		left.Add(m.Bytes)
		right.Add(m.Bytes)
		bytes.Add(-m.Bytes)
	})
	m.If(bytes, GT, 0, func() { step(m.Mask(bytes)) })

	out := m.Rows(c.Row(row).Plus(col.Times(m.Size)), c.Stride(), rows)
	for first := 0; first < len(sums); first += 4 {
		group := sums[first:min(first+4, len(sums))]
		totals := Sums(group)
		for lane := 0; lane < len(group); lane += cols {
			at := out.At((first+lane)/cols, 0)
			m.StoreFirst(at, totals.From(lane).Add(m.LoadFirst(at, cols)), cols)
		}
	}
}

func outerRows(m *Machine) {
	dst, a, b := m.Matrix("dst"), m.Matrix("a"), m.Matrix("b")
	step := b.Cols().Times(m.Size)
	m.Tiles(dst.Rows(), []int{1}, func(row Int, _ int) {
		right := b.Row(row)
		m.Each(b.Cols(), 1, func(s Span) {
			y, out, left := s.Load(right), dst.Row(row), a.Row(row)
			m.Repeat(a.Cols(), func() {
				sum := s.Load(out)
				sum.AddProduct(m.Factor(left.At(0)), y)
				s.Store(out, sum)
				left.Add(m.Size)
				out.Add(step)
			})
		})
	})
}

// transposeBlocks transposes the 4×4 block in each 16 bytes of up to four vectors.
func transposeBlocks(v []Vec) [4]Vec {
	at := func(i int) Vec { return v[min(i, len(v)-1)] }
	topLeft, topRight := at(0).Zip(at(1), 4)
	bottomLeft, bottomRight := at(2).Zip(at(3), 4)
	var out [4]Vec
	out[0], out[1] = topLeft.Zip(bottomLeft, 8)
	out[2], out[3] = topRight.Zip(bottomRight, 8)
	return out
}

// blockRows returns the addresses of a vector's blocks, which lie four rows apart from p on.
func blockRows(p, stride Int) func(block int) Mem {
	q := p.m.Int(p)
	return func(block int) Mem {
		if block > 0 {
			q.Add(stride.Times(4))
		}
		return q.At(0)
	}
}

// transposeTiles needs a multiple of 16 rows in a.
func transposeTiles(m *Machine) {
	dst, a := m.Matrix("dst"), m.Matrix("a")
	inStride, outStride := a.Stride(), dst.Stride()
	m.Tiles(a.Rows(), []int{m.Lanes}, func(row Int, _ int) {
		in, out := a.Row(row), dst.Data().Plus(row.Times(m.Size))
		m.Tiles(a.Cols(), []int{4, 2, 1}, func(_ Int, cols int) {
			v, p := make([]Vec, 4), m.Int(in)
			for r := range v {
				v[r] = m.LoadBlocks(cols*m.Size, blockRows(p, inStride))
				p.Add(inStride)
			}
			columns := transposeBlocks(v)
			for _, column := range columns[:cols] {
				m.Store(out.At(0), column)
				out.Add(outStride)
			}
			in.Add(cols * m.Size)
		})
	})
}

// transposeStrip needs a multiple of 16 columns in a.
func transposeStrip(m *Machine) {
	dst, a := m.Matrix("dst"), m.Matrix("a")
	inStride, outStride := a.Stride(), dst.Stride()
	m.Tiles(a.Cols(), []int{m.Lanes}, func(col Int, _ int) {
		in, out := a.Data().Plus(col.Times(m.Size)), dst.Row(col)
		m.Tiles(a.Rows(), []int{4, 2, 1}, func(_ Int, rows int) {
			v, p := make([]Vec, rows), m.Int(out)
			for r := range v {
				v[r] = m.Load(in.At(0))
				in.Add(inStride)
			}
			for _, column := range transposeBlocks(v) {
				m.StoreBlocks(rows*m.Size, blockRows(p, outStride), column)
				p.Add(outStride)
			}
			out.Add(rows * m.Size)
		})
	})
}

// peak does nothing but 24 multiply-adds a round, as a yardstick for the others.
func peak(m *Machine) {
	sums, one := m.Zeros(m.Registers*3/4), m.Const(1)
	m.Repeat(m.Arg("rounds"), func() {
		for i := range 24 {
			sums[i%len(sums)].AddProduct(one, one)
		}
	})
	m.Return(total(sums))
}

// total returns a vector whose first lane is the sum of every lane of vs.
func total(vs []Vec) Vec {
	sum := vs[0]
	for _, v := range vs[1:] {
		sum = sum.Add(v)
	}
	return sum.Sum()
}
