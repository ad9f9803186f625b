package main

func init() {
	family("kernels", "modes", kernel{
		"mixColumn", "func(c, a, b []float32, rows, depth, cStep, rowStep, depthStep, bStep int, sign float32)", single, mixColumn,
	})
}

// splitPairs returns the first and the second value of each pair, each twice over.
func splitPairs(v Vec) (first, second Vec) {
	low, high := v.Zip(v, single)
	return low.Zip(high, 2*single)
}

// mixColumn adds a matrix times a column to c, where every element is a vector of
// complex numbers as long as the slice b. It sums a·Re b and a·Im b apart, which
// leaves the large operand unshuffled, and joins the two at the end.
func mixColumn(m *Machine) {
	pairs := func(first, second Vec) Vec {
		v, _ := first.Zip(second, single)
		return v
	}
	zero, one, sign := m.Const(0), m.Const(1), m.Float("sign")
	conjugate, toReal, toImaginary := pairs(one, sign), pairs(zero.Sub(sign), zero), pairs(zero, one)
	heights := []int{5, 2, 1}
	if m.Registers < 32 {
		heights = []int{3, 2, 1}
	}
	step := func(name string) Int { return m.Arg(name).Times(m.Size) }
	m.Tiles(m.Arg("rows"), heights, func(row Int, rows int) {
		m.Each(m.Len("b"), 1, func(s Span) {
			byReal, byImaginary := m.Zeros(rows), m.Zeros(rows)
			a := m.Rows(step("rowStep").Times(row).Plus(m.Base("a")).Plus(s.offset), step("rowStep"), rows)
			b, depthStep, bStep := m.Base("b"), step("depthStep"), step("bStep")
			m.Repeat(m.Arg("depth"), func() {
				re, im := splitPairs(s.Load(b))
				for r := range rows {
					v := m.LoadPart(a.At(r, 0), s.Mask)
					byReal[r].AddProduct(v, re)
					byImaginary[r].AddProduct(v, im)
				}
				a.Add(depthStep)
				b.Add(bStep)
			})
			cStep := step("cStep")
			c := cStep.Times(row).Plus(m.Base("c"))
			for r := range rows {
				sum := s.Load(c).PlusProduct(byReal[r], conjugate)
				re, im := splitPairs(byImaginary[r])
				s.Store(c, sum.PlusProduct(im, toReal).PlusProduct(re, toImaginary))
				c.Add(cStep)
			}
		})
	})
}
