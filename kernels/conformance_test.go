package kernels

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/internal/processor"
)

// trial is one random case. Its slices start or end against a protected page.
type trial struct {
	*testing.T
	*rand.Rand
	index    int
	special  bool // some inputs are NaN, infinite or denormal
	releases []func()
}

// conform runs n seeded trials on every tier. Every fifth has special values.
func conform(t *testing.T, n int, body func(t *trial)) {
	for _, tier := range processor.Tiers() {
		t.Run(tier.String(), func(t *testing.T) {
			tier.Use(t)
			for i := range n {
				c := &trial{T: t, Rand: rand.New(rand.NewPCG(1, uint64(i))), index: i, special: i%5 == 4}
				body(c)
				for _, release := range c.releases {
					release()
				}
			}
		})
	}
}

// size is mostly up to small, and now and then up to large.
func (t *trial) size(small, large int) int {
	if t.IntN(12) == 0 {
		return t.IntN(large + 1)
	}
	return t.IntN(small + 1)
}

func randomSlice[T float32 | float64](t *trial, n int) []T {
	bytes := n * int(unsafe.Sizeof(T(0)))
	memory, release := guarded(t, bytes)
	t.releases = append(t.releases, release)
	if n > 0 && t.IntN(3) > 0 {
		memory = memory[len(memory)-bytes:]
	}
	x := unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n)
	for i := range x {
		x[i] = T(2*t.Float64() - 1)
	}
	if t.special && n > 0 {
		x[t.IntN(n)] = T([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e-42, -1e-42}[t.IntN(5)])
	}
	return x
}

func (t *trial) slice(n int) []float32 { return randomSlice[float32](t, n) }

func randomMatrix[T float32 | float64](t *trial, rows, cols int) Dense[T] {
	stride := cols + t.IntN(2)*t.IntN(20)
	return Dense[T]{randomSlice[T](t, max(0, (rows-1)*stride+cols)), rows, cols, stride}
}

func (t *trial) matrix(rows, cols int) Matrix { return randomMatrix[float32](t, rows, cols) }

func wide[T float32 | float64](x []T) []float64 {
	y := make([]float64, len(x))
	for i, v := range x {
		y[i] = float64(v)
	}
	return y
}

// dense copies m for gonum. It adds a row and a column of zeros, since gonum has no empty matrices.
func dense[T float32 | float64](m Dense[T]) *mat.Dense {
	d := mat.NewDense(m.Rows+1, m.Cols+1, nil)
	for i := range m.Rows {
		copy(d.RawRowView(i), wide(m.Row(i)))
	}
	return d
}

// agree requires each value within tolerance·(1 + |want|), and the same NaNs and infinities.
func agree[T float32 | float64](t *trial, name string, got []T, want []float64, tolerance float64) {
	t.Helper()
	for i, w := range want {
		g := float64(got[i])
		near := math.Abs(g-w) <= tolerance*(1+math.Abs(w)) && !math.IsInf(w, 0)
		if same := g == w || math.IsNaN(g) && math.IsNaN(w); !near && !same {
			t.Fatalf("trial %d: %s[%d of %d] = %g, want %g", t.index, name, i, len(want), g, w)
		}
	}
}

func TestMisusePanics(t *testing.T) {
	x, y := make([]float32, 4), make([]float32, 5)
	x64, y64 := make([]float64, 4), make([]float64, 5)
	square, flat := Matrix{x, 2, 2, 2}, Matrix{x, 1, 4, 4}
	for name, call := range map[string]func(){
		"short data":      func() { Mul(Matrix{x[:3], 2, 2, 2}, square, square) },
		"short stride":    func() { Mul(square, Matrix{x, 2, 2, 1}, square) },
		"negative stride": func() { Mul(square, square, Matrix{x, 2, 2, -2}) },
		"huge stride":     func() { Mul(Matrix{x, 2, 2, math.MaxInt}, square, square) },
		"negative size":   func() { Mul(Matrix{x, -1, 2, 2}, Matrix{x, -1, 2, 2}, square) },
		"MulAdd":          func() { MulAdd(square, flat, square) },
		"MulTransA":       func() { MulTransA(flat, square, square) },
		"MulTransBAdd":    func() { MulTransBAdd(square, square, flat) },
		"MulTransAAdd64":  func() { MulTransAAdd64(Matrix64{x64, 2, 2, 3}, 1, Matrix64{x64, 2, 2, 2}, Matrix64{x64, 2, 2, 2}) },
		"Bias":            func() { Affine(square, square, square, &Fused{Bias: x[:1]}) },
		"Pre":             func() { Affine(square, square, square, &Fused{Pre: x[:3]}) },
		"OuterRows":       func() { OuterRows(square, square, square) },
		"SumRows":         func() { SumRows(x[:1], square) },
		"Transpose":       func() { Transpose(flat, flat) },
		"Slice":           func() { square.Slice(1, 1, 1, 2) },
		"Apply":           func() { Swish{1, 1}.Apply(x, y) },
		"Grad":            func() { Swish{1, 1}.Grad(y, x, y) },
		"Axpy":            func() { Axpy(x, 1, y) },
		"Axpy64":          func() { Axpy64(x64, 1, y64) },
		"Scale":           func() { Scale(x, 1, y) },
		"Scale64":         func() { Scale64(x64, 1, y64) },
		"Widen":           func() { Widen(x64, 1, y) },
		"Narrow":          func() { Narrow(x, y64) },
		"Combine":         func() { Combine(y, nil, x[:1], [][]float32{x}) },
		"Multiply":        func() { Multiply(y, y, x) },
		"MultiplyAdd":     func() { MultiplyAdd(y, x, y) },
		"Dot":             func() { Dot(y, x) },
		"Dot64":           func() { Dot64(y64, x64) },
		"SquaredError":    func() { SquaredError(y, x) },
		"Adam":            func() { Adam(y, y, x, y, AdamStep{Step: 1}) },
		"Adam's step":     func() { Adam(y, y, y, y, AdamStep{}) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if _, ours := recover().(string); !ours {
					t.Error("the checks let it through")
				}
			}()
			call()
		})
	}
}
