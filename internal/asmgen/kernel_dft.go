package main

const (
	columnsSignature = "func(half, field, table []float32, pairs, frequencies, width, stride int)"
	bandsSignature   = "func(spectrum, full []float32, vertical, run, stride int)"
)

func init() {
	family("internal/dft", "dft",
		kernel{"foldColumns", columnsSignature, single, foldColumns},
		kernel{"unfoldColumns", columnsSignature, single, unfoldColumns},
		kernel{"toBands", bandsSignature, single, toBands},
		kernel{"fromBands", bandsSignature, single, fromBands},
	)
}

func bytesOf(m *Machine, name string) Int { return m.Arg(name).Times(m.Size) }

// twinTile holds two sums for each vector of a few rows: one by cosines and one by sines.
type twinTile struct {
	m            *Machine
	row, column  Int // where it starts, in rows and in bytes
	rows         int
	masks        []Mask // of each vector
	cosine, sine []Vec
}

// eachTwinTile covers so many rows of the field's width with tiles.
func eachTwinTile(m *Machine, rows string, body func(t twinTile)) {
	heights := []int{5, 3, 2, 1}
	if m.Registers < 32 {
		heights = []int{2, 1}
	}
	column := m.Int(0)
	panel := func(masks ...Mask) {
		m.Tiles(m.Arg(rows), heights, func(row Int, rows int) {
			body(twinTile{m, row, column, rows, masks, m.Zeros(rows * len(masks)), m.Zeros(rows * len(masks))})
		})
		column.Add(len(masks) * m.Bytes)
	}
	m.While(column, LE, bytesOf(m, "width").Plus(-2*m.Bytes), func() { panel(Mask{}, Mask{}) })
	m.If(column, LE, bytesOf(m, "width").Plus(-m.Bytes), func() { panel(Mask{}) })
	m.If(column, LT, bytesOf(m, "width"), func() { panel(m.Mask(bytesOf(m, "width").Minus(column))) })
}

// multiply adds a term to the sums for each line of the table, which has so many pairs in a line.
func (t twinTile) multiply(lines, pairs string, operands func(v int) (even, odd Vec), advance func()) {
	m, vectors := t.m, len(t.masks)
	table := t.row.Times(2 * m.Size).Plus(m.Base("table"))
	m.Repeat(m.Arg(lines), func() {
		even, odd := make([]Vec, vectors), make([]Vec, vectors)
		for v := range even {
			even[v], odd[v] = operands(v)
		}
		for r := range t.rows {
			for part, sums := range [][]Vec{t.cosine, t.sine} {
				factor := m.Factor(table.At((2*r + part) * m.Size))
				for v, x := range [][]Vec{even, odd}[part] {
					sums[r*vectors+v].AddProduct(factor, x)
				}
			}
		}
		table.Add(m.Arg(pairs).Times(2 * m.Size))
		advance()
	})
}

// mirror walks the rows i and −i of the field.
type mirror struct{ top, bottom, next Int }

func (t twinTile) mirror(row Int) mirror {
	m := t.m
	first, skip := m.Base("field").Plus(t.column), bytesOf(m, "width").Times(row)
	r := mirror{top: first.Plus(skip), next: m.Len("field").Times(m.Size).Plus(first).Minus(skip)}
	r.bottom = m.Int(r.next)
	m.If(row, EQ, 0, func() { r.bottom.Set(r.top) })
	return r
}

func (r mirror) advance() {
	r.top.Add(bytesOf(r.top.m, "width"))
	r.next.Add(r.top.m.Arg("width").Times(-r.top.m.Size))
	r.bottom.Set(r.next)
}

func foldColumns(m *Machine) {
	eachTwinTile(m, "frequencies", func(t twinTile) {
		rows := t.mirror(m.Int(0))
		t.multiply("pairs", "frequencies", func(v int) (even, odd Vec) {
			a, b := m.LoadPart(rows.top.At(v*m.Bytes), t.masks[v]), m.LoadPart(rows.bottom.At(v*m.Bytes), t.masks[v])
			return a.Add(b), a.Sub(b)
		}, rows.advance)
		stride := bytesOf(m, "stride")
		out := stride.Times(t.row).Times(2).Plus(t.column).Plus(m.Base("half"))
		for r := range t.rows {
			for _, sums := range [][]Vec{t.cosine, t.sine} {
				for v := range t.masks {
					m.Store(out.At(v*m.Bytes), sums[r*len(t.masks)+v])
				}
				out.Add(stride)
			}
		}
	})
}

func unfoldColumns(m *Machine) {
	eachTwinTile(m, "pairs", func(t twinTile) {
		in, stride := m.Base("half").Plus(t.column), bytesOf(m, "stride")
		t.multiply("frequencies", "pairs", func(v int) (even, odd Vec) {
			return m.LoadPart(in.At(v*m.Bytes), t.masks[v]), m.LoadPart(in.Index(stride, 1, v*m.Bytes), t.masks[v])
		}, func() { in.Add(stride.Times(2)) })
		rows := t.mirror(t.row)
		for r := range t.rows {
			for v, mask := range t.masks {
				even, odd := t.cosine[r*len(t.masks)+v], t.sine[r*len(t.masks)+v]
				m.StorePart(rows.top.At(v*m.Bytes), even.Add(odd), mask)
				m.StorePart(rows.bottom.At(v*m.Bytes), even.Sub(odd), mask)
			}
			rows.advance()
		}
	})
}

// eachFrequency passes the addresses of a vector in the rows for each k. Its two functions
// run their argument on the places of k and of −k in the spectrum, where it has them.
func eachFrequency(m *Machine, body func(mask Mask, cos, sin Mem, low, high func(func(Mem)))) {
	run, stride, vertical := bytesOf(m, "run"), bytesOf(m, "stride"), m.Arg("vertical")
	m.Each(m.Arg("run"), 1, func(s Span) {
		cos, low := m.Base("full").Plus(s.offset), m.Base("spectrum").Plus(s.offset)
		high, k := run.Times(vertical).Times(2).Plus(low), m.Int(0)
		m.While(k, LE, vertical, func() {
			body(s.Mask, cos.At(0), cos.Index(stride, 1, 0),
				func(use func(Mem)) { m.If(k, LT, vertical, func() { use(low.At(0)) }) },
				func(use func(Mem)) { m.If(k, GT, 0, func() { use(high.At(0)) }) })
			cos.Add(stride.Times(2))
			low.Add(run)
			high.Set(high.Minus(run))
			k.Add(1)
		})
	})
}

func toBands(m *Machine) {
	eachFrequency(m, func(mask Mask, cos, sin Mem, low, high func(func(Mem))) {
		even, odd := m.LoadPart(cos, mask), m.LoadPart(sin, mask)
		low(func(at Mem) { m.StorePart(at, even.Add(odd), mask) })
		high(func(at Mem) { m.StorePart(at, even.Sub(odd), mask) })
	})
}

func fromBands(m *Machine) {
	eachFrequency(m, func(mask Mask, cos, sin Mem, low, high func(func(Mem))) {
		a, b := m.Const(0), m.Const(0)
		low(func(at Mem) { a.Set(m.LoadPart(at, mask)) })
		high(func(at Mem) { b.Set(m.LoadPart(at, mask)) })
		m.Store(cos, a.Add(b))
		m.Store(sin, a.Sub(b))
	})
}
