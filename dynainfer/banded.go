package dynainfer

import (
	"math"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// bandSolver whitens the one-step errors of one series whose true states are
// unknown. Linearised at the estimate z, the true states z+δ satisfy
//
//	δₖ ~ N(mₖ, Vₖ)                      mₖ = xₖ − zₖ, the measurement
//	rₖ + Aₖδₖ − δₖ₊₁ ~ N(0, Qₖ)         rₖ = Φ(zₖ) − zₖ₊₁, Aₖ = Φ'(zₖ)
//
// Eliminating δ leaves errors eₖ = rₖ + Aₖmₖ − mₖ₊₁ with a block-tridiagonal
// covariance S = LLᵀ. Blocks are d×d and row-major.
type bandSolver struct {
	d, n    int       // channels and intervals
	a       []float64 // [interval] A
	r, q    []float64 // [interval, channel]; Q is diagonal
	m, v    []float64 // [knot, channel]; V is diagonal
	inverse []float64 // [interval] the inverse of L's diagonal block
	below   []float64 // [interval] L's block to the left of it
	white   []float64 // L⁻¹e
	alpha   []float64 // S⁻¹e
	// pull and grip are each cell's share of S⁻¹e and of S⁻¹'s diagonal: the
	// cell's estimate moves by m − V·pull, and the others predict it with an error
	// of pull/grip and a variance of 1/grip.
	pull, grip []float64
	stepGrip   []float64 // [interval, channel] the diagonal of S⁻¹
	scratch    []float64
	scratch32  []float32
}

func (b *bandSolver) resize(d, n int) {
	b.d, b.n = d, n
	for _, blocks := range [...]*[]float64{&b.a, &b.inverse, &b.below} {
		*blocks = resized(*blocks, n*d*d)
	}
	for _, cells := range [...]*[]float64{&b.r, &b.q, &b.m, &b.v, &b.white, &b.alpha, &b.pull, &b.grip, &b.stepGrip} {
		*cells = resized(*cells, (n+1)*d)
	}
	b.scratch = resized(b.scratch, 4*d*d)
}

func (b *bandSolver) block(blocks []float64, k int) []float64 { return blocks[k*b.d*b.d:][:b.d*b.d] }

// factor computes L and returns the logarithm of S's determinant, which is not
// finite if the model overflowed.
func (b *bandSolver) factor() (logDet float64) {
	d, l, product := b.d, b.scratch, 1.0
	for k := range b.n {
		a, below, inverse, v := b.block(b.a, k), b.block(b.below, k), b.block(b.inverse, k), b.v[k*d:][:2*d]
		clear(below)
		if k > 0 {
			previous := b.block(b.inverse, k-1)
			for i := range d {
				for j := range d {
					for c := 0; c <= j; c++ {
						below[i*d+j] -= a[i*d+c] * v[c] * previous[j*d+c]
					}
				}
			}
		}
		clear(inverse)
		for i := range d {
			for j := 0; j <= i; j++ {
				sum := 0.0
				for c := range d {
					sum += a[i*d+c]*v[c]*a[j*d+c] - below[i*d+c]*below[j*d+c]
				}
				for c := range j {
					sum -= l[i*d+c] * l[j*d+c]
				}
				if j < i {
					l[i*d+j] = sum * inverse[j*d+j]
					continue
				}
				// Only rounding can take a pivot below its own Q.
				pivot := max(sum+b.q[k*d+i]+v[d+i], b.q[k*d+i])
				inverse[i*d+i] = 1 / math.Sqrt(pivot)
				if product *= pivot; product < 1e-200 || product > 1e200 {
					logDet, product = logDet+math.Log(product), 1
				}
			}
			for j := range i {
				sum := 0.0
				for c := j; c < i; c++ {
					sum += l[i*d+c] * inverse[c*d+j]
				}
				inverse[i*d+j] = -sum * inverse[i*d+i]
			}
		}
	}
	return logDet + math.Log(product)
}

// whitenErrors sets white from r and m.
func (b *bandSolver) whitenErrors() {
	d := b.d
	for k := range b.n {
		a := b.block(b.a, k)
		for i := range d {
			e := b.r[k*d+i] - b.m[(k+1)*d+i]
			for c := range d {
				e += a[i*d+c] * b.m[k*d+c]
			}
			b.white[k*d+i] = e
		}
	}
	b.whitenVector(b.white)
}

// whitenVector multiplies [interval, channel] values by L⁻¹.
func (b *bandSolver) whitenVector(e []float64) {
	d := b.d
	for k := range b.n {
		below, inverse, here := b.block(b.below, k), b.block(b.inverse, k), e[k*d:][:d]
		for i := 0; k > 0 && i < d; i++ {
			for c := range d {
				here[i] -= below[i*d+c] * e[(k-1)*d+c]
			}
		}
		for i := d - 1; i >= 0; i-- {
			sum := 0.0
			for c := 0; c <= i; c++ {
				sum += inverse[i*d+c] * here[c]
			}
			here[i] = sum
		}
	}
}

// whitenRows is whitenVector for every column of a Jacobian, on the kernels.
func (b *bandSolver) whitenRows(j kernels.Matrix) {
	d := b.d
	b.scratch32 = resized(b.scratch32, d*d+d*j.Cols)
	factor, rows := matrixOf(b.scratch32, d, d), matrixOf(b.scratch32[d*d:], d, j.Cols)
	for k := range b.n {
		here := j.Slice(k*d, 0, d, j.Cols)
		copy(rows.Data, here.Data)
		if k > 0 {
			for i, v := range b.block(b.below, k) {
				factor.Data[i] = float32(-v)
			}
			kernels.MulAdd(rows, factor, j.Slice((k-1)*d, 0, d, j.Cols))
		}
		for i, v := range b.block(b.inverse, k) {
			factor.Data[i] = float32(v)
		}
		kernels.Mul(here, factor, rows)
	}
}

// solve sets alpha and pull from white.
func (b *bandSolver) solve() {
	d, rest := b.d, b.scratch[:b.d]
	clear(b.pull)
	for k := b.n - 1; k >= 0; k-- {
		copy(rest, b.white[k*d:])
		for i := 0; k+1 < b.n && i < d*d; i++ {
			rest[i%d] -= b.below[(k+1)*d*d+i] * b.alpha[(k+1)*d+i/d]
		}
		a, inverse := b.block(b.a, k), b.block(b.inverse, k)
		for i := range d {
			alpha := 0.0
			for c := i; c < d; c++ {
				alpha += inverse[c*d+i] * rest[c]
			}
			b.alpha[k*d+i] = alpha
			b.pull[(k+1)*d+i] -= alpha
			for c := range d {
				b.pull[k*d+c] += a[i*d+c] * alpha
			}
		}
	}
}

// shift is how far solve moves the estimate of a cell.
func (b *bandSolver) shift(cell int) float64 { return b.m[cell] - b.v[cell]*b.pull[cell] }

// invert sets grip and stepGrip from the central blocks Z of S⁻¹, by Takahashi's
// backward recurrence.
func (b *bandSolver) invert() {
	d := b.d
	z, g, zg, za := b.block(b.scratch, 0), b.block(b.scratch, 1), b.block(b.scratch, 2), b.block(b.scratch, 3)
	clear(b.grip)
	clear(g)
	clear(zg)
	for k := b.n - 1; k >= 0; k-- {
		a, inverse := b.block(b.a, k), b.block(b.inverse, k)
		if k+1 < b.n {
			multiplyBlocks(g, b.block(b.below, k+1), inverse, d)
			multiplyBlocks(zg, z, g, d) // −Zₖ₊₁,ₖ
			for i, v := range b.block(b.a, k+1) {
				b.grip[(k+1)*d+i%d] += 2 * v * zg[i]
			}
		}
		for i := range d {
			for j := range d {
				sum := 0.0
				for c := range d {
					sum += inverse[c*d+i]*inverse[c*d+j] + g[c*d+i]*zg[c*d+j]
				}
				z[i*d+j] = sum
			}
			b.stepGrip[k*d+i] = z[i*d+i]
			b.grip[(k+1)*d+i] += z[i*d+i]
		}
		multiplyBlocks(za, z, a, d)
		for i, v := range a {
			b.grip[k*d+i%d] += v * za[i]
		}
	}
}

func multiplyBlocks(dst, a, b []float64, d int) {
	for i := range d {
		for j := range d {
			sum := 0.0
			for c := range d {
				sum += a[i*d+c] * b[c*d+j]
			}
			dst[i*d+j] = sum
		}
	}
}
