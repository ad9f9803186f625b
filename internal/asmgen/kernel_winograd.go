package main

import "math"

const winogradSignature = "func(spectra *Matrix, field []float32, points []int, channels int, bias, scratch []float32)"

func init() {
	family("kernels", "winograd",
		kernel{"winogradInput", winogradSignature, single, winogradInput},
		kernel{"winogradInputGrad", winogradSignature, single, winogradInputGrad},
		kernel{"winogradOutput", winogradSignature, single, winogradOutput},
		kernel{"winogradOutputGrad", winogradSignature, single, winogradOutputGrad},
	)
}

// The transforms interpolate at 0, ±a, ±b and ∞, with ab = 1.
const (
	nearNode = 1 / math.Sqrt2
	farNode  = math.Sqrt2
)

// place reads or writes one value of a tile after another, for one vector of channels.
type place struct {
	m    *Machine
	mask Mask
	// next runs use on the address of the next value, unless that lies past the grid's edge.
	next    func(use func(at Mem))
	clipped bool // some may
}

func (p place) load() (v Vec) {
	if !p.clipped {
		p.next(func(at Mem) { v = p.m.LoadPart(at, p.mask) })
		return v
	}
	v = p.m.Const(0)
	p.next(func(at Mem) { v.Set(p.m.LoadPart(at, p.mask)) })
	return v
}

func (p place) store(v Vec) { p.next(func(at Mem) { p.m.StorePart(at, v, p.mask) }) }

// eachWindow runs body on each tile of side×side points and each vector of channels.
// Its two functions return the starts of the tile in the field and in the spectra.
func eachWindow(m *Machine, side int, body func(s Span, field, spectra func() place)) {
	const word = 8
	column := m.Matrix("spectra").Data()
	m.Tiles(m.Len("points"), []int{side * side}, func(first Int, _ int) {
		m.Each(m.Arg("channels"), 1, func(s Span) {
			field := func() place {
				base, point := m.Base("field").Plus(s.offset), first.Times(word).Plus(m.Base("points"))
				clipped := side < 6
				return place{m, s.Mask, func(use func(Mem)) {
					offset := m.LoadInt(point.At(0))
					point.Add(word)
					if clipped {
						m.If(offset, GE, 0, func() { use(base.Index(offset, single, 0)) })
					} else {
						use(base.Index(offset, single, 0))
					}
				}, clipped}
			}
			body(s, field, func() place {
				p, stride := column.Plus(s.offset), m.Matrix("spectra").Stride()
				return place{m, s.Mask, func(use func(Mem)) {
					use(p.At(0))
					p.Add(stride)
				}, false}
			})
		})
		column.Add(m.Arg("channels").Times(single))
	})
}

// bothAxes applies line, which maps in values to out, along the rows and then the
// columns of a tile. The result comes out transposed.
func bothAxes(m *Machine, in, out int, line func([]Vec) []Vec, from, to func() place, write func(place, Vec)) {
	values := make([]Vec, in)
	source, scratch := from(), m.Base("scratch")
	m.Repeat(m.Int(in), func() {
		for i := range values {
			values[i] = source.load()
		}
		for k, v := range line(values) {
			m.Store(scratch.At(k*in*m.Bytes), v)
		}
		scratch.Add(m.Bytes)
	})
	target, scratch := to(), m.Base("scratch")
	m.Repeat(m.Int(out), func() {
		for i := range values {
			values[i] = m.Load(scratch.At(i * m.Bytes))
		}
		for _, v := range line(values) {
			write(target, v)
		}
		scratch.Add(in * m.Bytes)
	})
}

// nodePowers returns the constants a, b, a² and b².
func nodePowers(m *Machine) (a, b, a2, b2 Vec) {
	return m.Const(nearNode), m.Const(farNode), m.Const(0.5), m.Const(2)
}

func winogradInput(m *Machine) {
	a, b, a2, b2 := nodePowers(m)
	line := func(d []Vec) []Vec {
		nearEven, farEven := d[4].MinusProduct(b2, d[2]), d[4].MinusProduct(a2, d[2])
		first := d[0].MinusProduct(a2, d[2]).Add(nearEven)
		nearOdd, farOdd := d[3].MinusProduct(b2, d[1]), d[3].MinusProduct(a2, d[1])
		last := d[5].MinusProduct(b2, farOdd).MinusProduct(a2, d[3])
		return []Vec{
			first, nearEven.PlusProduct(a, nearOdd), nearEven.MinusProduct(a, nearOdd),
			farEven.PlusProduct(b, farOdd), farEven.MinusProduct(b, farOdd), last,
		}
	}
	eachWindow(m, 6, func(_ Span, field, spectra func() place) { bothAxes(m, 6, 6, line, field, spectra, place.store) })
}

func winogradInputGrad(m *Machine) {
	a, b, a2, b2 := nodePowers(m)
	line := func(t []Vec) []Vec {
		nearEven, nearOdd := t[1].Add(t[2]).Add(t[0]), t[1].Sub(t[2]).Mul(a)
		farEven, farOdd := t[3].Add(t[4]), t[3].Sub(t[4]).Mul(b).MinusProduct(b2, t[5])
		zero := m.Const(0)
		return []Vec{
			t[0],
			zero.MinusProduct(b2, nearOdd).MinusProduct(a2, farOdd),
			zero.MinusProduct(b2, nearEven).MinusProduct(a2, farEven.Add(t[0])),
			nearOdd.Add(farOdd).MinusProduct(a2, t[5]),
			nearEven.Add(farEven),
			t[5],
		}
	}
	add := func(p place, v Vec) {
		p.next(func(at Mem) { m.StorePart(at, m.LoadPart(at, p.mask).Add(v), p.mask) })
	}
	eachWindow(m, 6, func(_ Span, field, spectra func() place) { bothAxes(m, 6, 6, line, spectra, field, add) })
}

func winogradOutput(m *Machine) {
	a, b, a2, b2 := nodePowers(m)
	line := func(t []Vec) []Vec {
		nearEven, nearOdd := t[1].Add(t[2]), t[1].Sub(t[2]).Mul(a)
		farEven, farOdd := t[3].Add(t[4]), t[3].Sub(t[4]).Mul(b)
		return []Vec{
			t[0].Add(nearEven).Add(farEven),
			nearOdd.Add(farOdd),
			nearEven.Mul(a2).PlusProduct(b2, farEven),
			t[5].PlusProduct(a2, nearOdd).PlusProduct(b2, farOdd),
		}
	}
	eachWindow(m, 4, func(s Span, field, spectra func() place) {
		bias := s.Load(m.Base("bias"))
		bothAxes(m, 6, 4, line, spectra, field, func(p place, v Vec) { p.store(v.Add(bias)) })
	})
}

func winogradOutputGrad(m *Machine) {
	a, b, a2, b2 := nodePowers(m)
	line := func(y []Vec) []Vec {
		nearEven, nearOdd := y[0].PlusProduct(a2, y[2]), y[1].PlusProduct(a2, y[3])
		farEven, farOdd := y[0].PlusProduct(b2, y[2]), y[1].PlusProduct(b2, y[3])
		return []Vec{
			y[0], nearEven.PlusProduct(a, nearOdd), nearEven.MinusProduct(a, nearOdd),
			farEven.PlusProduct(b, farOdd), farEven.MinusProduct(b, farOdd), y[3],
		}
	}
	eachWindow(m, 4, func(_ Span, field, spectra func() place) { bothAxes(m, 4, 6, line, field, spectra, place.store) })
}
