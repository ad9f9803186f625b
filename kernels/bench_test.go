package kernels

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/dynainfer-go/dynainfer/internal/processor"
)

var lanes = map[processor.Tier]float64{processor.Generic: 1, processor.AVX2: 8, processor.AVX512: 16, processor.NEON: 4}

// filled returns random values that start on a cache line.
func filled[T float32 | float64](n int) []T {
	x := make([]T, n+16)
	for uintptr(unsafe.Pointer(&x[0]))%64 != 0 {
		x = x[1:]
	}
	for i := range x {
		x[i] = T(rand.NormFloat64())
	}
	return x[:n]
}

func filledMatrix[T float32 | float64](rows, cols int) Dense[T] {
	return Dense[T]{filled[T](rows * cols), rows, cols, cols}
}

// workload is a call to time on each tier, and gonum's equivalent where it has one.
type workload struct {
	name        string
	flops       int
	ours, gonum func()
}

func productWorkloads() []workload {
	var reference gonum.Implementation
	var all []workload
	add := func(name string, m, k, n int, ours, theirs func()) {
		all = append(all, workload{fmt.Sprintf("%s/%dx%dx%d", name, m, k, n), 2 * m * k * n, ours, theirs})
	}
	product := func(name string, call func(c, a, b Matrix), ta, tb blas.Transpose, beta float32, m, k, n int) {
		c, a, b := filledMatrix[float32](m, n), filledMatrix[float32](m, k), filledMatrix[float32](k, n)
		if ta == blas.Trans {
			a = filledMatrix[float32](k, m)
		}
		if tb == blas.Trans {
			b = filledMatrix[float32](n, k)
		}
		add(name, m, k, n, func() { call(c, a, b) }, func() {
			reference.Sgemm(ta, tb, m, n, k, 1, a.Data, a.Stride, b.Data, b.Stride, beta, c.Data, n)
		})
	}
	for _, s := range [][3]int{{36, 64, 64}, {4, 64, 64}, {4, 2, 64}, {19, 16, 16}, {36, 64, 2}, {10, 10, 1024}, {128, 10, 1024}, {1, 128, 1024}, {500, 500, 500}} {
		product("Mul", Mul, blas.NoTrans, blas.NoTrans, 0, s[0], s[1], s[2])
	}
	product("MulTransAAdd", MulTransAAdd, blas.Trans, blas.NoTrans, 1, 64, 304, 64)
	product("MulTransBAdd", MulTransBAdd, blas.NoTrans, blas.Trans, 1, 36, 64, 2)
	product("MulTransBAdd", MulTransBAdd, blas.NoTrans, blas.Trans, 1, 128, 1024, 10)

	c, a, b := filledMatrix[float32](36, 64), filledMatrix[float32](36, 64), filledMatrix[float32](64, 64)
	fused := &Fused{Bias: filled[float32](64), Act: Swish{1, 1}}
	add("Affine", 36, 64, 64, func() { Affine(c, a, b, fused) }, nil)

	h, j := filledMatrix[float64](400, 400), filledMatrix[float64](192, 400)
	add("MulTransAAdd64", 400, 192, 400, func() { MulTransAAdd64(h, 1, j, j) }, func() {
		reference.Dgemm(blas.Trans, blas.NoTrans, 400, 400, 192, 1, j.Data, 400, j.Data, 400, 1, h.Data, 400)
	})

	jacobian, narrow, square := filledMatrix[float32](19, 256), filledMatrix[float32](19, 16), filledMatrix[float32](64, 64)
	byLane, byRow := filledMatrix[float32](6, 32), Matrix{filled[float32](32 * 40), 32, 6, 40}
	return append(all,
		workload{name: "Transpose/6x32", ours: func() { Transpose(byRow, byLane) }},
		workload{name: "Transpose/32x6", ours: func() { Transpose(byLane, byRow) }},
		workload{name: "OuterRows/19x16x16", ours: func() { OuterRows(jacobian, narrow, narrow) }},
		workload{name: "SumRows/36x64", ours: func() { SumRows(c.Row(0), a) }},
		workload{name: "Transpose/64x64", ours: func() { Transpose(square, b) }},
	)
}

func vectorWorkloads() []workload {
	const n = 2048
	var reference gonum.Implementation
	dst, x, y, m, v := filled[float32](n), filled[float32](n), filled[float32](n), make([]float32, n), make([]float32, n)
	dst64, x64 := filled[float64](n), filled[float64](n)
	coef, terms, step := x[:4], [][]float32{x, y, x, y}, AdamStep{1e-3, 0.9, 0.999, 1e-8, 1, 1}
	return []workload{
		{"Swish/2048", 0, func() { Swish{1, 1}.Apply(dst, x) }, nil},
		{"SwishGrad/2048", 0, func() { Swish{1, 1}.Grad(dst, y, x) }, nil},
		{"Axpy/2048", 0, func() { Axpy(dst, 1, x) }, func() { reference.Saxpy(n, 1, x, 1, dst, 1) }},
		{"Axpy64/2048", 0, func() { Axpy64(dst64, 1, x64) }, func() { reference.Daxpy(n, 1, x64, 1, dst64, 1) }},
		{"Scale/2048", 0, func() { Scale(dst, -1, dst) }, func() { reference.Sscal(n, -1, dst, 1) }},
		{"Scale64/2048", 0, func() { Scale64(dst64, -1, dst64) }, func() { reference.Dscal(n, -1, dst64, 1) }},
		{"Widen/2048", 0, func() { Widen(dst64, 1, x) }, nil},
		{"Narrow/2048", 0, func() { Narrow(dst, x64) }, nil},
		{"Combine/4x2048", 0, func() { Combine(dst, x, coef, terms) }, nil},
		{"Multiply/2048", 0, func() { Multiply(dst, x, y) }, nil},
		{"MultiplyAdd/2048", 0, func() { MultiplyAdd(dst, x, y) }, nil},
		{"Dot/2048", 0, func() { Dot(x, y) }, func() { reference.Dsdot(n, x, 1, y, 1) }},
		{"Dot64/2048", 0, func() { Dot64(x64, dst64) }, func() { reference.Ddot(n, x64, 1, dst64, 1) }},
		{"Sum/2048", 0, func() { Sum(x) }, nil},
		{"SquaredError/2048", 0, func() { SquaredError(x, y) }, nil},
		{"Adam/2048", 0, func() { Adam(dst, m, v, x, step) }, nil},
	}
}

func measure(b *testing.B, flops float64, call func()) {
	for b.Loop() {
		call()
	}
	if flops > 0 {
		b.ReportMetric(flops*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	}
}

func benchmark(b *testing.B, workloads []workload) {
	for _, w := range workloads {
		for _, tier := range processor.Tiers() {
			b.Run(w.name+"/"+tier.String(), func(b *testing.B) {
				tier.Use(b)
				measure(b, float64(w.flops), w.ours)
			})
		}
		if w.gonum != nil {
			b.Run(w.name+"/gonum", func(b *testing.B) { measure(b, float64(w.flops), w.gonum) })
		}
	}
}

func BenchmarkProduct(b *testing.B) { benchmark(b, productWorkloads()) }

func BenchmarkVector(b *testing.B) { benchmark(b, vectorWorkloads()) }

// BenchmarkPeak times float32 multiply-adds that touch no memory.
func BenchmarkPeak(b *testing.B) {
	const rounds = 2000
	for _, tier := range processor.Tiers() {
		b.Run(tier.String(), func(b *testing.B) {
			tier.Use(b)
			measure(b, 2*24*rounds*lanes[tier], func() { peak(rounds) })
		})
	}
}

func TestNothingAllocates(t *testing.T) {
	for _, w := range append(productWorkloads(), vectorWorkloads()...) {
		if n := testing.AllocsPerRun(1, w.ours); n > 0 {
			t.Errorf("%s allocates %v times", w.name, n)
		}
	}
}
