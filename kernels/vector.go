package kernels

import (
	"iter"
	"math"
)

// chunk bounds the values in one call of assembly, which cannot be preempted.
const chunk = 1 << 15

// chunks yields the bounds of successive parts of n values.
func chunks(n int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for from := 0; from < n; from += chunk {
			if !yield(from, min(from+chunk, n)) {
				return
			}
		}
	}
}

// whole rounds a length down to what the kernels that mix precisions accept.
func whole(n int) int { return n &^ 7 }

// Swish is the activation y = Gain·x·σ(Slope·x). The zero value is the identity.
// σ has a relative error of about 1e-6, and is taken as zero below 2⁻⁴⁰, so that a
// saturated unit makes no denormals.
type Swish struct{ Slope, Gain float32 }

// Apply sets dst to the activation of x.
func (s Swish) Apply(dst, x []float32) {
	need(len(dst) == len(x), badLength)
	if s == (Swish{}) {
		copy(dst, x)
		return
	}
	for i, j := range chunks(len(x)) {
		swish(dst[i:j], x[i:j], s.Slope, s.Gain)
	}
}

// Grad sets dz to the gradient at the input z, given the gradient dy at the
// output, and returns the gradient of Slope.
func (s Swish) Grad(dz, dy, z []float32) (dSlope float32) {
	need(len(dz) == len(z) && len(dy) == len(z), badLength)
	if s == (Swish{}) {
		copy(dz, dy)
		return 0
	}
	for i, j := range chunks(len(z)) {
		dSlope += swishGrad(dz[i:j], dy[i:j], z[i:j], s.Slope, s.Gain)
	}
	return dSlope
}

// Axpy adds alpha·x to y.
func Axpy(y []float32, alpha float32, x []float32) {
	need(len(y) == len(x), badLength)
	for i, j := range chunks(len(x)) {
		axpy(y[i:j], alpha, x[i:j])
	}
}

// Axpy64 adds alpha·x to y.
func Axpy64(y []float64, alpha float64, x []float64) {
	need(len(y) == len(x), badLength)
	for i, j := range chunks(len(x)) {
		axpy64(y[i:j], alpha, x[i:j])
	}
}

// Scale sets dst = alpha·x.
func Scale(dst []float32, alpha float32, x []float32) {
	need(len(dst) == len(x), badLength)
	for i, j := range chunks(len(x)) {
		scale(dst[i:j], alpha, x[i:j])
	}
}

// Scale64 sets dst = alpha·x.
func Scale64(dst []float64, alpha float64, x []float64) {
	need(len(dst) == len(x), badLength)
	for i, j := range chunks(len(x)) {
		scale64(dst[i:j], alpha, x[i:j])
	}
}

// Widen sets dst = alpha·x.
func Widen(dst []float64, alpha float32, x []float32) {
	need(len(dst) == len(x), badLength)
	n := whole(len(x))
	for i, j := range chunks(n) {
		widen(dst[i:j], float64(alpha), x[i:j])
	}
	widenGo(dst[n:], float64(alpha), x[n:])
}

// Narrow sets dst to the nearest float32 of each value of src.
func Narrow(dst []float32, src []float64) {
	need(len(dst) == len(src), badLength)
	n := whole(len(src))
	for i, j := range chunks(n) {
		narrow(dst[i:j], src[i:j])
	}
	narrowGo(dst[n:], src[n:])
}

// Combine sets dst = x + Σ coef[k]·terms[k]. A nil x counts as zero.
func Combine(dst, x, coef []float32, terms [][]float32) {
	need(len(coef) == len(terms) && (x == nil || len(x) == len(dst)), badLength)
	for _, term := range terms {
		need(len(term) == len(dst), badLength)
	}
	for i, j := range chunks(len(dst)) {
		combine(dst[i:j], tail(x, i), coef, terms, i)
	}
}

// Multiply sets dst[i] = a[i]·b[i].
func Multiply(dst, a, b []float32) {
	need(len(dst) == len(a) && len(dst) == len(b), badLength)
	for i, j := range chunks(len(a)) {
		multiply(dst[i:j], a[i:j], b[i:j])
	}
}

// MultiplyAdd adds a[i]·b[i] to dst[i].
func MultiplyAdd(dst, a, b []float32) {
	need(len(dst) == len(a) && len(dst) == len(b), badLength)
	for i, j := range chunks(len(a)) {
		multiplyAdd(dst[i:j], a[i:j], b[i:j])
	}
}

// Dot returns Σ a[i]·b[i], computed in float64.
func Dot(a, b []float32) (total float64) {
	need(len(a) == len(b), badLength)
	n := whole(len(a))
	for i, j := range chunks(n) {
		total += dot(a[i:j], b[i:j])
	}
	return total + dotGo(a[n:], b[n:])
}

// Dot64 returns Σ a[i]·b[i].
func Dot64(a, b []float64) (total float64) {
	need(len(a) == len(b), badLength)
	for i, j := range chunks(len(a)) {
		total += dot64(a[i:j], b[i:j])
	}
	return total
}

// Sum returns Σ x[i], computed in float64.
func Sum(x []float32) (total float64) {
	n := whole(len(x))
	for i, j := range chunks(n) {
		total += sum(x[i:j])
	}
	return total + sumGo(x[n:])
}

// SquaredError returns Σ (a[i] − b[i])², computed in float64.
func SquaredError(a, b []float32) (total float64) {
	need(len(a) == len(b), badLength)
	n := whole(len(a))
	for i, j := range chunks(n) {
		total += squaredError(a[i:j], b[i:j])
	}
	return total + squaredErrorGo(a[n:], b[n:])
}

// AdamStep holds the settings of one step of [Adam].
type AdamStep struct {
	Rate, Beta1, Beta2, Epsilon float32
	GradScale                   float32 // multiplies the gradient; 1 leaves it as it is
	Step                        int     // counts from 1
}

// Adam updates the weights w and the moments m and v from the gradient g, by
// PyTorch's formula. A scaled gradient or a first moment under 1e-16, and a second
// moment under 1e-36, become zero, since denormals would stall the processor.
func Adam(w, m, v, g []float32, s AdamStep) {
	need(len(m) == len(w) && len(v) == len(w) && len(g) == len(w), badLength)
	need(s.Step > 0, "kernels: Adam's steps count from 1")
	root := math.Sqrt(1 - math.Pow(float64(s.Beta2), float64(s.Step)))
	rate := float32(float64(s.Rate) * root / (1 - math.Pow(float64(s.Beta1), float64(s.Step))))
	for i, j := range chunks(len(w)) {
		adam(w[i:j], m[i:j], v[i:j], g[i:j], s.GradScale, s.Beta1, s.Beta2, rate, s.Epsilon*float32(root))
	}
}
