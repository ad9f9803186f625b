package main

import "math"

func init() {
	family("kernels", "vector",
		kernel{"axpy", "func(y []float32, alpha float32, x []float32)", single, axpy},
		kernel{"axpy64", "func(y []float64, alpha float64, x []float64)", double, axpy},
		kernel{"scale", "func(dst []float32, alpha float32, x []float32)", single, scale},
		kernel{"scale64", "func(dst []float64, alpha float64, x []float64)", double, scale},
		kernel{"combine", "func(dst, x, coef []float32, terms [][]float32, skip int)", single, combine},
		kernel{"multiply", "func(dst, a, b []float32)", single, multiply},
		kernel{"multiplyAdd", "func(dst, a, b []float32)", single, multiplyAdd},
		kernel{"dot64", "func(a, b []float64) float64", double, dot64},
		kernel{"dot", "func(a, b []float32) float64", double, dot},
		kernel{"sum", "func(a []float32) float64", double, sum},
		kernel{"squaredError", "func(a, b []float32) float64", double, squaredError},
		kernel{"widen", "func(dst []float64, alpha float64, a []float32)", double, widen},
		kernel{"narrow", "func(dst []float32, a []float64)", double, narrow},
		kernel{"adam", "func(w, m, v, grad []float32, gradScale, beta1, beta2, rate, epsilon float32)", single, adam},
		kernel{"swish", "func(dst, x []float32, slope, gain float32)", single, swish},
		kernel{"swishGrad", "func(dz, dy, z []float32, slope, gain float32) float32", single, swishGrad},
	)
}

// streams is how many vectors a light loop handles at a time.
const streams = 4

func axpy(m *Machine) {
	y, alpha, x := m.Base("y"), m.Float("alpha"), m.Base("x")
	m.Each(m.Len("y"), streams, func(s Span) { s.Store(y, s.Load(y).PlusProduct(alpha, s.Load(x))) })
}

func scale(m *Machine) {
	dst, alpha, x := m.Base("dst"), m.Float("alpha"), m.Base("x")
	m.Each(m.Len("dst"), streams, func(s Span) { s.Store(dst, s.Load(x).Mul(alpha)) })
}

func combine(m *Machine) {
	const sliceHeader = 24
	dst, x, hasX, skip := m.Base("dst"), m.Base("x"), m.Len("x"), m.Arg("skip").Times(m.Size)
	m.Each(m.Len("dst"), 1, func(s Span) {
		sum, coef, term := m.Const(0), m.Base("coef"), m.Base("terms")
		m.If(hasX, NE, 0, func() { sum.Set(s.Load(x)) })
		m.Repeat(m.Len("coef"), func() {
			sum.AddProduct(m.Factor(coef.At(0)), s.Load(m.LoadInt(term.At(0)).Plus(skip)))
			coef.Add(m.Size)
			term.Add(sliceHeader)
		})
		s.Store(dst, sum)
	})
}

func multiply(m *Machine) {
	dst, a, b := m.Base("dst"), m.Base("a"), m.Base("b")
	m.Each(m.Len("dst"), streams, func(s Span) { s.Store(dst, s.Load(a).Mul(s.Load(b))) })
}

func multiplyAdd(m *Machine) {
	dst, a, b := m.Base("dst"), m.Base("a"), m.Base("b")
	m.Each(m.Len("dst"), streams, func(s Span) { s.Store(dst, s.Load(dst).PlusProduct(s.Load(a), s.Load(b))) })
}

func dot64(m *Machine) {
	a, b, sums := m.Base("a"), m.Base("b"), m.Zeros(streams)
	m.Each(m.Len("a"), streams, func(s Span) { sums[s.Slot].AddProduct(s.Load(a), s.Load(b)) })
	m.Return(total(sums))
}

// eachWide walks slices of float32 in lanes of float64, with no tail: the length
// of the argument a must be a multiple of 8.
func eachWide(m *Machine, body func(slot int, first Int, load func(p Int) Vec)) {
	m.Tiles(m.Len("a"), []int{streams * m.Lanes, m.Lanes}, func(first Int, size int) {
		offset := first.Times(single)
		for slot := range size / m.Lanes {
			body(slot, first, func(p Int) Vec { return m.LoadWide(p.Index(offset, 1, slot*m.Lanes*single)) })
		}
	})
}

func dot(m *Machine) {
	a, b, sums := m.Base("a"), m.Base("b"), m.Zeros(streams)
	eachWide(m, func(slot int, _ Int, load func(Int) Vec) { sums[slot].AddProduct(load(a), load(b)) })
	m.Return(total(sums))
}

func sum(m *Machine) {
	a, sums := m.Base("a"), m.Zeros(streams)
	eachWide(m, func(slot int, _ Int, load func(Int) Vec) { sums[slot].Accumulate(load(a)) })
	m.Return(total(sums))
}

func squaredError(m *Machine) {
	a, b, sums := m.Base("a"), m.Base("b"), m.Zeros(streams)
	eachWide(m, func(slot int, _ Int, load func(Int) Vec) {
		difference := load(a).Sub(load(b))
		sums[slot].AddProduct(difference, difference)
	})
	m.Return(total(sums))
}

func widen(m *Machine) {
	dst, alpha, a := m.Base("dst"), m.Float("alpha"), m.Base("a")
	eachWide(m, func(slot int, first Int, load func(Int) Vec) {
		m.Store(dst.Index(first, double, slot*m.Bytes), load(a).Mul(alpha))
	})
}

func narrow(m *Machine) {
	dst, a := m.Base("dst"), m.Base("a")
	m.Tiles(m.Len("a"), []int{streams * m.Lanes, m.Lanes}, func(first Int, size int) {
		for lane := 0; lane < size; lane += m.Lanes {
			m.StoreNarrow(dst.Index(first, single, lane*single), m.Load(a.Index(first, double, lane*double)))
		}
	})
}

func adam(m *Machine) {
	weights, means, squares, grad := m.Base("w"), m.Base("m"), m.Base("v"), m.Base("grad")
	gradScale, rate, epsilon := m.Float("gradScale"), m.Float("rate"), m.Float("epsilon")
	beta1, beta2, one := m.Float("beta1"), m.Float("beta2"), m.Const(1)
	rest1, rest2 := one.Sub(beta1), one.Sub(beta2)
	magnitude := m.Bits(math.MaxInt32)
	leastGradient, leastSquare := m.Const(1e-16), m.Const(1e-36)
	flush := func(v Vec) Vec { return v.ZeroIfLess(v.And(magnitude), leastGradient) }
	m.Each(m.Len("w"), 1, func(s Span) {
		g := flush(s.Load(grad).Mul(gradScale))
		square := g.Mul(g).Mul(rest2).PlusProduct(beta2, s.Load(squares))
		square = square.ZeroIfLess(square, leastSquare)
		s.Store(squares, square)
		mean := flush(g.Mul(rest1).PlusProduct(beta1, s.Load(means)))
		s.Store(means, mean)
		step := mean.Div(square.Sqrt().Add(epsilon))
		s.Store(weights, s.Load(weights).MinusProduct(rate, step))
	})
}

// The two swish kernels wait on latency, so they interleave vectors where the
// registers allow, and read their input twice to spare one.

func swish(m *Machine) {
	dst, x, gain := m.Base("dst"), m.Base("x"), m.Float("gain")
	sigmoid := logistic(m, m.Float("slope"))
	m.Each(m.Len("x"), m.Registers/16+1, func(s Span) {
		s.Store(dst, sigmoid(s.Load(x)).Mul(s.Load(x).Mul(gain)))
	})
}

func swishGrad(m *Machine) {
	dz, dy, z := m.Base("dz"), m.Base("dy"), m.Base("z")
	slope, gain := m.Float("slope"), m.Float("gain")
	sigmoid, sums := logistic(m, slope), m.Zeros(m.Registers/8-1)
	m.Each(m.Len("z"), len(sums), func(s Span) {
		p := sigmoid(s.Load(z))
		v := s.Load(z)
		bend := p.MinusProduct(p, p).Mul(v)
		g := s.Load(dy).Mul(gain)
		sums[s.Slot].AddProduct(bend.Mul(v), g)
		s.Store(dz, p.PlusProduct(slope, bend).Mul(g))
	})
	m.Return(total(sums))
}
