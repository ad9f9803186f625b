package kernels

import "math"

// Swish is the activation y = Gain·x·σ(Slope·x). The zero value is the identity.
type Swish struct{ Slope, Gain float32 }

func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }

// Apply sets dst to the activation of x.
func (s Swish) Apply(dst, x []float32) {
	need(len(dst) == len(x), badLength)
	if s == (Swish{}) {
		copy(dst, x)
		return
	}
	for i, v := range x {
		dst[i] = s.Gain * v * sigmoid(s.Slope*v)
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
	for i, v := range z {
		p, g := sigmoid(s.Slope*v), s.Gain*dy[i]
		bend := v * p * (1 - p)
		dz[i] = g * (p + s.Slope*bend)
		dSlope += g * v * bend
	}
	return dSlope
}

// Axpy adds alpha·x to y.
func Axpy(y []float32, alpha float32, x []float32) {
	need(len(y) == len(x), badLength)
	for i, v := range x {
		y[i] += alpha * v
	}
}

// Axpy64 adds alpha·x to y.
func Axpy64(y []float64, alpha float64, x []float64) {
	need(len(y) == len(x), badLength)
	for i, v := range x {
		y[i] += alpha * v
	}
}

// Scale sets dst = alpha·x.
func Scale(dst []float32, alpha float32, x []float32) {
	need(len(dst) == len(x), badLength)
	for i, v := range x {
		dst[i] = alpha * v
	}
}

// Widen sets dst = alpha·x.
func Widen(dst []float64, alpha float32, x []float32) {
	need(len(dst) == len(x), badLength)
	for i, v := range x {
		dst[i] = float64(alpha) * float64(v)
	}
}

// Combine sets dst = x + Σ coef[k]·terms[k]. A nil x counts as zero.
func Combine(dst, x, coef []float32, terms [][]float32) {
	need(len(coef) == len(terms) && (x == nil || len(x) == len(dst)), badLength)
	for i := range dst {
		var sum float32
		if x != nil {
			sum = x[i]
		}
		for k, term := range terms {
			sum += coef[k] * term[i]
		}
		dst[i] = sum
	}
}

// Multiply sets dst[i] = a[i]·b[i].
func Multiply(dst, a, b []float32) {
	need(len(dst) == len(a) && len(dst) == len(b), badLength)
	for i, v := range a {
		dst[i] = v * b[i]
	}
}

// MultiplyAdd adds a[i]·b[i] to dst[i].
func MultiplyAdd(dst, a, b []float32) {
	need(len(dst) == len(a) && len(dst) == len(b), badLength)
	for i, v := range a {
		dst[i] += v * b[i]
	}
}

// Dot returns Σ a[i]·b[i].
func Dot(a, b []float32) (sum float64) {
	need(len(a) == len(b), badLength)
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

// Dot64 returns Σ a[i]·b[i].
func Dot64(a, b []float64) (sum float64) {
	need(len(a) == len(b), badLength)
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// Sum returns Σ x[i].
func Sum(x []float32) (sum float64) {
	for _, v := range x {
		sum += float64(v)
	}
	return sum
}

// SquaredError returns Σ (a[i] − b[i])².
func SquaredError(a, b []float32) (sum float64) {
	need(len(a) == len(b), badLength)
	for i, v := range a {
		d := float64(v) - float64(b[i])
		sum += d * d
	}
	return sum
}

// AdamStep holds the settings of one step of [Adam].
type AdamStep struct {
	Rate, Beta1, Beta2, Epsilon float32
	GradScale                   float32 // multiplies the gradient; 1 leaves it as it is
	Step                        int     // counts from 1
}

// Adam updates the weights w and the moments m and v from the gradient g.
func Adam(w, m, v, g []float32, s AdamStep) {
	need(len(m) == len(w) && len(v) == len(w) && len(g) == len(w), badLength)
	rate := float64(s.Rate) / (1 - math.Pow(float64(s.Beta1), float64(s.Step)))
	root := math.Sqrt(1 - math.Pow(float64(s.Beta2), float64(s.Step)))
	for i := range w {
		d := s.GradScale * g[i]
		m[i] = s.Beta1*m[i] + (1-s.Beta1)*d
		v[i] = s.Beta2*v[i] + (1-s.Beta2)*d*d
		w[i] -= float32(rate * float64(m[i]) / (math.Sqrt(float64(v[i]))/root + float64(s.Epsilon)))
	}
}
