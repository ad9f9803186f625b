package main

func init() {
	family("nn", "head",
		kernel{"headForward", "func(y, x, first, bias, second []float32, inputs, outputs, points, stride int, slope float32)", single, headForward},
		kernel{"headBackward", "func(z, dy, second, sums []float32, units, outputs, hidden, points, stride int, slope float32) float32", single, headBackward},
	)
}

// headPanel is how many vectors of points these kernels take at a time. They cover at most 64.
func headPanel(m *Machine) int { return m.Registers / 8 }

func loadPanel(m *Machine, p Int) []Vec {
	panel := make([]Vec, headPanel(m))
	for v := range panel {
		panel[v] = m.Load(p.At(v * m.Bytes))
	}
	return panel
}

func storePanel(m *Machine, p Int, panel []Vec) {
	for v := range panel {
		m.Store(p.At(v*m.Bytes), panel[v])
	}
}

// headForward keeps the hidden units in registers from their sums to the outputs.
func headForward(m *Machine) {
	sigmoid, vectors := logistic(m, m.Float("slope")), headPanel(m)
	m.Tiles(bytesOf(m, "points"), []int{vectors * m.Bytes}, func(column Int, _ int) {
		m.Tiles(m.Len("bias"), []int{vectors, 1}, func(unit Int, units int) {
			z, bias := make([][]Vec, units), unit.Times(m.Size).Plus(m.Base("bias"))
			for u := range z {
				for range vectors {
					z[u] = append(z[u], m.Broadcast(bias.At(u*m.Size)))
				}
			}
			// Both layers have a row of weights for each of the few channels.
			eachChannel := func(count, values, weights string, body func(values, weights Int)) {
				p, w := m.Base(values).Plus(column), unit.Times(m.Size).Plus(m.Base(weights))
				stride, step := bytesOf(m, "stride"), m.Len("bias").Times(m.Size)
				m.Repeat(m.Arg(count), func() {
					body(p, w)
					p.Add(stride)
					w.Add(step)
				})
			}
			eachChannel("inputs", "x", "first", func(p, w Int) {
				x := loadPanel(m, p)
				for u := range z {
					weight := m.Factor(w.At(u * m.Size))
					for v := range x {
						z[u][v].AddProduct(weight, x[v])
					}
				}
			})
			for _, row := range z {
				ways := m.Registers / 16
				for first := 0; first < vectors; first += ways {
					m.Interleave(ways, func(i int) { row[first+i] = sigmoid(row[first+i]).Mul(row[first+i]) })
				}
			}
			eachChannel("outputs", "y", "second", func(p, w Int) {
				y := loadPanel(m, p)
				for u := range z {
					weight := m.Factor(w.At(u * m.Size))
					for v := range y {
						y[v].AddProduct(weight, z[u][v])
					}
				}
				storePanel(m, p, y)
			})
		})
	})
}

// headBackward takes one logistic for both a unit's value and its slope.
func headBackward(m *Machine) {
	const sumBytes = 64
	slope := m.Float("slope")
	sigmoid, dSlope, vectors := logistic(m, slope), m.Const(0), headPanel(m)
	m.Tiles(m.Arg("units"), []int{1}, func(unit Int, _ int) {
		m.Tiles(bytesOf(m, "points"), []int{vectors * m.Bytes}, func(column Int, _ int) {
			stride := bytesOf(m, "stride")
			eachOutput := func(table string, size int, body func(dy []Vec, entry Mem)) {
				dy, entry := m.Base("dy").Plus(column), unit.Times(size).Plus(m.Base(table))
				m.Repeat(m.Arg("outputs"), func() {
					body(loadPanel(m, dy), entry.At(0))
					dy.Add(stride)
					entry.Add(m.Arg("hidden").Times(size))
				})
			}
			g := m.Zeros(vectors)
			eachOutput("second", m.Size, func(dy []Vec, at Mem) {
				weight := m.Factor(at)
				for v := range g {
					g[v].AddProduct(weight, dy[v])
				}
			})
			z, y, ways := stride.Times(unit).Plus(column).Plus(m.Base("z")), make([]Vec, vectors), max(1, vectors*(m.Registers/32))
			for first := 0; first < vectors; first += ways {
				m.Interleave(ways, func(i int) {
					v := first + i
					at := z.At(v * m.Bytes)
					p := sigmoid(m.Load(at))
					y[v] = p.Mul(m.Load(at))
					bend := y[v].MinusProduct(y[v], p).Mul(g[v])
					dSlope.AddProduct(bend, m.Load(at))
					m.Store(at, p.Mul(g[v]).PlusProduct(slope, bend))
				})
			}
			eachOutput("sums", sumBytes, func(dy []Vec, at Mem) {
				sum := y[0].Mul(dy[0])
				for v := 1; v < vectors; v++ {
					sum.AddProduct(y[v], dy[v])
				}
				m.Store(at, sum.Add(m.Load(at)))
			})
		})
	})
	m.Return(dSlope.Sum())
}
