package kernels

import "math"

func axpyGo[T float32 | float64](y []T, alpha T, x []T) {
	for i, v := range x[:len(y)] {
		y[i] += alpha * v
	}
}

func axpy64Go(y []float64, alpha float64, x []float64) { axpyGo(y, alpha, x) }

func scaleGo[T float32 | float64](dst []T, alpha T, x []T) {
	for i, v := range x[:len(dst)] {
		dst[i] = alpha * v
	}
}

func scale64Go(dst []float64, alpha float64, x []float64) { scaleGo(dst, alpha, x) }

func widenGo(dst []float64, alpha float64, x []float32) {
	for i, v := range x[:len(dst)] {
		dst[i] = alpha * float64(v)
	}
}

func narrowGo(dst []float32, x []float64) {
	for i, v := range x[:len(dst)] {
		dst[i] = float32(v)
	}
}

// combineGo leaves out the first skip values of each term.
func combineGo(dst, x, coef []float32, terms [][]float32, skip int) {
	for i := range dst {
		var total float32
		if len(x) > 0 {
			total = x[i]
		}
		for k, term := range terms {
			total += coef[k] * term[skip+i]
		}
		dst[i] = total
	}
}

func multiplyGo(dst, a, b []float32) {
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

func multiplyAddGo(dst, a, b []float32) {
	for i := range dst {
		dst[i] += a[i] * b[i]
	}
}

func dotGo[T float32 | float64](a, b []T) (total float64) {
	for i, v := range b[:len(a)] {
		total += float64(a[i]) * float64(v)
	}
	return total
}

func dot64Go(a, b []float64) float64 { return dotGo(a, b) }

func sumGo(a []float32) (total float64) {
	for _, v := range a {
		total += float64(v)
	}
	return total
}

func squaredErrorGo(a, b []float32) (total float64) {
	for i, v := range b[:len(a)] {
		d := float64(a[i]) - float64(v)
		total += d * d
	}
	return total
}

func flush(x, least float32) float32 {
	if math.Abs(float64(x)) < float64(least) {
		return 0
	}
	return x
}

func adamGo(w, m, v, grad []float32, gradScale, beta1, beta2, rate, epsilon float32) {
	for i := range w {
		g := flush(gradScale*grad[i], 1e-16)
		m[i] = flush(beta1*m[i]+(1-beta1)*g, 1e-16)
		v[i] = flush(beta2*v[i]+(1-beta2)*g*g, 1e-36)
		w[i] -= rate * m[i] / (float32(math.Sqrt(float64(v[i]))) + epsilon)
	}
}

func sigmoid(x float32) float32 {
	if x < -40*math.Ln2 {
		return 0
	}
	return float32(1 / (1 + math.Exp(-float64(x))))
}

func swishGo(dst, x []float32, slope, gain float32) {
	for i, v := range x[:len(dst)] {
		dst[i] = gain * v * sigmoid(slope*v)
	}
}

func swishGradGo(dz, dy, z []float32, slope, gain float32) float32 {
	var dSlope float64
	for i, v := range z {
		p, g := sigmoid(slope*v), gain*dy[i]
		bend := p * (1 - p) * v
		dz[i] = g * (p + slope*bend)
		dSlope += float64(bend * v * g)
	}
	return float32(dSlope)
}
