package main

import "math"

// function1 computes a function of each lane. Whatever returns one has made its
// constants, and so belongs outside the loop.
type function1 = func(x Vec) Vec

// constants returns the source of the given numbers, for a function that needs more of
// them than a small tier has registers. There, each is made where it is used.
func constants(m *Machine, numbers ...float64) func(float64) Vec {
	if m.Registers < 32 {
		return m.Const
	}
	made := map[float64]Vec{}
	for _, x := range numbers {
		made[x] = m.Const(x)
	}
	return func(x float64) Vec { return made[x] }
}

// polynomial returns Σ coefficients[k]·xᵏ.
func polynomial(x Vec, c func(float64) Vec, coefficients []float64) Vec {
	if len(coefficients) == 1 {
		return c(coefficients[0])
	}
	rest := polynomial(x, c, coefficients[1:])
	return c(coefficients[0]).PlusProduct(rest, x)
}

// split returns a float32 and a remainder that add up to x.
func split(x float64) (high, low float64) { return float64(float32(x)), x - float64(float32(x)) }

// powerOfTwo returns a function for 2ʳ as a fraction, (a + r² + br)/(a + r² − br),
// which is right to 5e-7 for |r| ≤ ½.
func powerOfTwo(m *Machine) func(r Vec) (above, below Vec) {
	a, b := m.Const(25.0391149), m.Const(8.67784168)
	return func(r Vec) (above, below Vec) {
		even := a.PlusProduct(r, r)
		below = even.MinusProduct(b, r)
		return even.PlusProduct(b, r), below
	}
}

// logistic returns σ(slope·x) = 1/(1 + 2ᵗ), whose division merges with that of the
// power. Results under 2⁻⁴⁰ are zero, so that no product of one is denormal.
func logistic(m *Machine, slope Vec) function1 {
	toExponent, power := slope.Mul(m.Const(-math.Log2E)), powerOfTwo(m)
	high, low := m.Const(40), m.Const(-40)
	return func(x Vec) Vec {
		t := low.Max(x.Mul(toExponent))
		n := t.Round()
		above, below := power(t.Sub(n))
		return below.Div(above.Ldexp(n).Add(below)).ZeroIfLess(high, t)
	}
}

func exponential(m *Machine) function1 {
	high, low := split(math.Log2E)
	toExponent, correction, power := m.Const(high), m.Const(low), powerOfTwo(m)
	least, most, infinity := m.Const(-86.5), m.Const(88.7), m.Const(math.Inf(1))
	return func(x Vec) Vec {
		n := x.Mul(toExponent).Round()
		below, above := power(n.MinusProduct(x, toExponent).MinusProduct(x, correction)) // of −r
		return most.IfLess(x, infinity, above.Div(below).Ldexp(n).ZeroIfLess(x, least))
	}
}

// hyperbolicTangent is 2σ(2x) − 1, but for a continued fraction near zero, where that cancels.
func hyperbolicTangent(m *Machine) function1 {
	const near = 0.3 * 0.3
	sigmoid, c := logistic(m, m.Const(2)), constants(m, near, -1, 2, 6, 15)
	return func(x Vec) Vec {
		far := c(-1).PlusProduct(c(2), sigmoid(x))
		square := x.Mul(x)
		fraction := c(15).Add(square).Div(c(15).PlusProduct(c(6), square))
		return square.IfLess(c(near), fraction.Mul(x), far)
	}
}

// sine returns sin(x + π·phase), by the series at the nearest multiple of π.
func sine(m *Machine, phase float64) function1 {
	series := []float64{-1.0 / 6}
	for k := 4.0; k <= 12; k += 2 {
		series = append(series, -series[len(series)-1]/(k*(k+1)))
	}
	high, low := split(math.Pi)
	c := constants(m, append([]float64{phase, 1 / math.Pi, high, low, 0.5, 1, -1, 8}, series...)...)
	return func(x Vec) Vec {
		n := c(phase).PlusProduct(x, c(1/math.Pi)).Round()
		turns := n.Sub(c(phase))
		r := x.MinusProduct(turns, c(high)).MinusProduct(turns, c(low))
		half := n.Mul(c(0.5))
		odd := half.Sub(half.Round())
		r = r.Mul(c(1).MinusProduct(odd.Mul(odd), c(8)))
		square := r.Mul(r)
		y := r.PlusProduct(polynomial(square, c, series).Mul(square), r)
		return c(1).Min(c(-1).Max(y))
	}
}

// logarithm takes x as f·2ᵉ with f near 1, where log f = 2 artanh((f − 1)/(f + 1)).
func logarithm(m *Machine) function1 {
	digits, bias := sized(m.Size, 23, 52), sized(m.Size, 127, 1023)
	var series []float64
	for k := range sized(m.Size, 5, 10) {
		series = append(series, 2/float64(2*k+1))
	}
	// A small whole number in the low bits of big adds itself to its value.
	big, least := math.Ldexp(1, digits), math.Ldexp(1, 1-bias)
	mantissa, nan := m.Bits(1<<digits-1), m.Const(math.NaN())
	c := constants(m, append([]float64{0, 0.5, 1, big, big + float64(bias), least, math.Sqrt2, math.Ln2, math.Inf(1), math.Inf(-1)}, series...)...)
	return func(x Vec) Vec {
		f, e := x.And(mantissa).Or(c(1)), x.Shift(digits).Or(c(big)).Sub(c(big+float64(bias)))
		e = f.IfLess(c(math.Sqrt2), e, e.Add(c(1)))
		f = f.IfLess(c(math.Sqrt2), f, f.Mul(c(0.5)))
		s := f.Sub(c(1)).Div(f.Add(c(1)))
		y := polynomial(s.Mul(s), c, series).Mul(s).PlusProduct(e, c(math.Ln2))
		y = x.IfLess(c(least), x.IfLess(c(0), nan, c(math.Inf(-1))), y)
		return x.IfLess(c(math.Inf(1)), y, x)
	}
}
