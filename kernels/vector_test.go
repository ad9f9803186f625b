package kernels

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func (t *trial) length() int {
	if t.index%50 == 7 {
		return chunk + t.IntN(2*chunk)
	}
	return t.IntN(200)
}

func TestElementwise(t *testing.T) {
	conform(t, 200, func(t *trial) {
		n := t.length()
		a, b, dst := t.slice(n), t.slice(n), t.slice(n)
		a64, b64, want := wide(a), wide(b), wide(dst)

		Axpy(dst, 0.5, a)
		floats.AddScaled(want, 0.5, a64)
		agree(t, "Axpy", dst, want, 2e-7)
		product := floats.MulTo(make([]float64, n), a64, b64)
		MultiplyAdd(dst, a, b)
		floats.Add(want, product)
		agree(t, "MultiplyAdd", dst, want, 4e-7)
		Multiply(dst, a, b)
		agree(t, "Multiply", dst, product, 2e-7)
		Scale(dst, -3, a)
		agree(t, "Scale", dst, floats.ScaleTo(want, -3, a64), 2e-7)

		y, x := randomSlice[float64](t, n), randomSlice[float64](t, n)
		Widen(y, -3, a)
		agree(t, "Widen", y, want, 0)
		Axpy64(y, 0.3, x)
		floats.AddScaled(want, 0.3, x)
		agree(t, "Axpy64", y, want, 1e-15)
		Scale64(y, 0.3, x)
		agree(t, "Scale64", y, floats.ScaleTo(want, 0.3, x), 0)
		Narrow(dst, x)
		for i, v := range x {
			want[i] = float64(float32(v))
		}
		agree(t, "Narrow", dst, want, 0)
	})
}

func TestReductions(t *testing.T) {
	conform(t, 200, func(t *trial) {
		n := t.length()
		a, b, x, y := t.slice(n), t.slice(n), randomSlice[float64](t, n), randomSlice[float64](t, n)
		difference := floats.SubTo(make([]float64, n), wide(a), wide(b))
		agree(t, "Dot, Sum, SquaredError, Dot64",
			[]float64{Dot(a, b), Sum(a), SquaredError(a, b), Dot64(x, y)},
			[]float64{floats.Dot(wide(a), wide(b)), floats.Sum(wide(a)), floats.Dot(difference, difference), floats.Dot(x, y)},
			1e-11)
	})
}

func TestCombine(t *testing.T) {
	conform(t, 200, func(t *trial) {
		n := t.length()
		dst, coef := t.slice(n), t.slice(t.IntN(6))
		x := [][]float32{nil, dst, t.slice(n)}[t.IntN(3)]
		want, terms := make([]float64, n), make([][]float32, len(coef))
		copy(want, wide(x))
		for k := range terms {
			terms[k] = t.slice(n)
			floats.AddScaled(want, float64(coef[k]), wide(terms[k]))
		}
		Combine(dst, x, coef, terms)
		agree(t, "dst", dst, want, 1e-6)
	})
}

func exactSwish(s Swish, x float64) float64 {
	if s == (Swish{}) {
		return x
	}
	return float64(s.Gain) * x / (1 + math.Exp(-float64(s.Slope)*x))
}

func TestSwish(t *testing.T) {
	conform(t, 200, func(t *trial) {
		n := t.length()
		s, z, dy, out := Swish{3*t.Float32() - 1, 0.5 + t.Float32()}, t.slice(n), t.slice(n), t.slice(n)
		Scale(z, 8, z)
		y, dz, dSlope, mass := wide(z), wide(z), 0.0, 1.0
		for i, v := range wide(z) {
			p := 1 / (1 + math.Exp(-float64(s.Slope)*v))
			g := float64(s.Gain) * float64(dy[i])
			y[i], dz[i] = exactSwish(s, v), g*p*(1+float64(s.Slope)*v*(1-p))
			dSlope += g * v * v * p * (1 - p)
			mass += math.Abs(g * v * v)
		}
		s.Apply(out, z)
		agree(t, "y", out, y, 1e-6)
		got := s.Grad(dy, dy, z)
		agree(t, "dz", dy, dz, 3e-6)
		if !t.special {
			agree(t, "dSlope", []float64{float64(got) / mass}, []float64{dSlope / mass}, 2e-7)
		}
	})
}

func TestSwishOverTheWholeRange(t *testing.T) {
	conform(t, 1, func(t *trial) {
		x := []float32{1e30, -1e30, 3e38, -3e38}
		for v := float32(-200); v < 200; v += 0.0037 {
			x = append(x, v)
		}
		s, y, dz, ones := Swish{1, 1}, make([]float32, len(x)), make([]float32, len(x)), make([]float32, len(x))
		for i := range ones {
			ones[i] = 1
		}
		s.Apply(y, x)
		if dSlope := s.Grad(dz, ones, x); math.IsNaN(float64(dSlope)) {
			t.Error("the slope's gradient is NaN")
		}
		for i, v := range wide(x) {
			// The rounding of the exponent alone costs |x|·2⁻²⁴.
			want, tolerance := exactSwish(s, v), 8e-7+1e-7*max(0, -v)
			if v < -28 && (y[i] != 0 || dz[i] != 0) || v > -27 && !(math.Abs(float64(y[i])-want) <= tolerance*math.Abs(want)) {
				t.Fatalf("swish(%g) = %g with slope %g, want %g", v, y[i], dz[i], want)
			}
		}
	})
}

func TestAdam(t *testing.T) {
	conform(t, 60, func(t *trial) {
		n := t.length()
		w, m, v := t.slice(n), t.slice(n), t.slice(n)
		clear(m)
		clear(v)
		want, mean, square := wide(w), wide(m), wide(v)
		for step := 1; step <= 4; step++ {
			g := t.slice(n)
			Adam(w, m, v, g, AdamStep{Rate: 0.1, Beta1: 0.875, Beta2: 0.96875, Epsilon: 1e-3, GradScale: 0.5, Step: step})
			for i, d := range wide(g) {
				mean[i] = 0.875*mean[i] + 0.125*d/2
				square[i] = 0.96875*square[i] + 0.03125*d*d/4
				spread := math.Sqrt(square[i] / (1 - math.Pow(0.96875, float64(step))))
				want[i] -= 0.1 * mean[i] / (1 - math.Pow(0.875, float64(step))) / (spread + 1e-3)
			}
		}
		agree(t, "w", w, want, 1e-6)
		agree(t, "m", m, mean, 1e-6)
		agree(t, "v", v, square, 1e-6)
	})
}

func TestAdamLeavesNoDenormalMoments(t *testing.T) {
	conform(t, 1, func(t *trial) {
		w, m, v, g := t.slice(3), []float32{1, -1, 0}, []float32{1, 1, 0}, []float32{0, 1e-42, 1e-20}
		for step := 1; step < 200; step++ {
			Adam(w, m, v, g, AdamStep{Rate: 1e-3, Beta1: 0.5, Beta2: 0.5, Epsilon: 1e-8, GradScale: 1, Step: step})
			for _, moment := range append(wide(m), wide(v)...) {
				if moment != 0 && math.Abs(moment) < 0x1p-126 {
					t.Fatalf("step %d leaves %g", step, moment)
				}
			}
		}
	})
}
