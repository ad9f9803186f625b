package linalg

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/internal/parallel"
	"github.com/dynainfer-go/dynainfer/internal/processor"
	"github.com/dynainfer-go/dynainfer/kernels"
)

var sizes = []int{1, 2, 3, 6, 7, 9, 13, 32, 33, 65, 96, 97, 193, 301}

const belowDiagonal = 1e100 // spoils any result that reads it

func random(rows, cols, gap int) Matrix64 {
	rng := rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	m := Matrix64{Data: make([]float64, rows*(cols+gap)), Rows: rows, Cols: cols, Stride: cols + gap}
	for i := range m.Data {
		m.Data[i] = rng.NormFloat64()
	}
	return m
}

func clone(m Matrix64) Matrix64 {
	m.Data = slices.Clone(m.Data)
	return m
}

func dense(m Matrix64) *mat.Dense {
	d := mat.NewDense(m.Rows, m.Cols, nil)
	for i := range m.Rows {
		d.SetRow(i, m.Row(i))
	}
	return d
}

func upper(s mat.Matrix) Matrix64 {
	n, _ := s.Dims()
	m := random(n, n, 3)
	for i := range n {
		for j := range n {
			m.Row(i)[j] = s.At(i, j)
			if j < i {
				m.Row(i)[j] = belowDiagonal
			}
		}
	}
	return m
}

// definite returns a positive definite matrix and gonum's factor of it.
func definite(t testing.TB, n int) (*mat.SymDense, *mat.TriDense) {
	var s mat.SymDense
	s.SymOuterK(1, dense(random(n, n+10, 0)))
	var factors mat.Cholesky
	if !factors.Factorize(&s) {
		t.Fatal("not positive definite")
	}
	var u mat.TriDense
	factors.UTo(&u)
	return &s, &u
}

func agree(t *testing.T, got Matrix64, want mat.Matrix) {
	t.Helper()
	if !mat.EqualApprox(dense(got), want, 1e-10) {
		t.Errorf("%d×%d differs from gonum", got.Rows, got.Cols)
	}
}

func TestAddGram(t *testing.T) {
	for _, n := range sizes {
		for _, rows := range []int{1, 5, 200} {
			s, _ := definite(t, n)
			h, j := upper(s), random(rows, n, 1)
			AddGram(nil, h, -0.5, j)
			s.SymRankK(s, -0.5, dense(j).T())
			agree(t, h, dense(upper(s)))
		}
	}
}

func narrowed(m Matrix64) Matrix {
	a := Matrix{Data: make([]float32, len(m.Data)), Rows: m.Rows, Cols: m.Cols, Stride: m.Stride}
	kernels.Narrow(a.Data, m.Data)
	return a
}

func TestAddGramInFloat32(t *testing.T) {
	for _, n := range sizes {
		for _, rows := range []int{1, 5, 300} {
			s, _ := definite(t, n)
			h, j := upper(s), random(rows, n, 1)
			AddGram(nil, h, 1, narrowed(j))
			s.SymRankK(s, 1, dense(j).T())
			want := upper(s)
			if !floats.EqualApprox(h.Data, want.Data, 2e-7*float64(rows+4)) {
				t.Errorf("%d×%d differs from gonum", rows, n)
			}
		}
	}
}

func TestAddGramInFloat32KeepsItsAccuracyOverManyRows(t *testing.T) {
	const rows = 200000
	h, j := Matrix64{Data: []float64{0}, Rows: 1, Cols: 1, Stride: 1}, random(rows, 1, 0)
	AddGram(nil, h, 1, narrowed(j))
	if want := floats.Dot(j.Data, j.Data); math.Abs(h.Data[0]/want-1) > 5e-8 {
		t.Errorf("got %g, want %g", h.Data[0], want)
	}
}

func TestCholesky(t *testing.T) {
	for _, n := range sizes {
		s, u := definite(t, n)
		a := upper(s)
		if !Cholesky(nil, a) {
			t.Errorf("refused size %d", n)
		}
		agree(t, a, dense(upper(u)))
		for _, bad := range []float64{-1, math.NaN(), math.Inf(1)} {
			for _, row := range []int{0, n - 1} {
				a := upper(s)
				a.Row(row)[n-1] = bad * 1e6
				if Cholesky(nil, a) {
					t.Errorf("size %d: accepted %g in row %d", n, bad, row)
				}
			}
		}
	}
}

func TestSolves(t *testing.T) {
	for _, n := range sizes {
		_, u := definite(t, n)
		for _, shape := range [][2]int{{1, 0}, {1, 2}, {5, 0}, {70, 1}} {
			b := random(n, shape[0], shape[1])
			var want mat.Dense
			if err := u.SolveTo(&want, true, dense(b)); err != nil {
				t.Fatal(err)
			}
			SolveTransposed(upper(u), b)
			agree(t, b, &want)
		}
		b := random(n, 1, 0)
		var want mat.Dense
		if err := u.SolveTo(&want, false, dense(b)); err != nil {
			t.Fatal(err)
		}
		Solve(upper(u), b.Data)
		agree(t, b, &want)
	}
}

func TestSameBitsOnAnyPoolAndCache(t *testing.T) {
	pool := parallel.New(0)
	defer pool.Close()
	for _, n := range sizes {
		j := random(2*n, n, 0)
		factor := func(pool *parallel.Pool, cache int) []float64 {
			defer func(old int) { processor.SecondCache = old }(processor.SecondCache)
			processor.SecondCache = cache
			h := random(n, n, 0)
			clear(h.Data)
			AddGram(pool, h, 1, j)
			AddGram(nil, h, 1, narrowed(j))
			Cholesky(pool, h)
			return h.Data
		}
		if want := factor(nil, 2<<20); !slices.Equal(factor(pool, 2<<20), want) || !slices.Equal(factor(nil, 256<<10), want) {
			t.Errorf("size %d depends on the pool or the cache", n)
		}
	}
}

func TestNothingAllocates(t *testing.T) {
	for _, n := range []int{2, 20, 200} {
		s, _ := definite(t, n)
		h, j, b, j32 := upper(s), random(3, n, 0), random(n, 3, 0), narrowed(random(3, n, 0))
		if allocations := testing.AllocsPerRun(1, func() {
			AddGram(nil, h, 1, j)
			AddGram(nil, h, 1, j32)
			Cholesky(nil, h)
			SolveTransposed(h, b)
			Solve(h, j.Row(0))
		}); allocations > 0 {
			t.Errorf("size %d allocates %v times", n, allocations)
		}
	}
}

func measure(b *testing.B, name string, flops int, call func()) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			call()
		}
		b.ReportMetric(float64(flops)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	})
}

var benchmarkSizes = []int{20, 100, 300, 1500}

func BenchmarkAddGram(b *testing.B) {
	for _, n := range benchmarkSizes {
		for _, rows := range []int{24, 1000} {
			h, j, name := random(n, n, 0), random(rows, n, 0), fmt.Sprintf("%dx%d/", rows, n)
			measure(b, name+kernels.Tier(), rows*n*n, func() { AddGram(nil, h, 1, j) })
			j32 := narrowed(j)
			measure(b, "float32/"+name+kernels.Tier(), rows*n*n, func() { AddGram(nil, h, 1, j32) })
			s, transposed := mat.NewSymDense(n, nil), dense(j).T()
			measure(b, name+"gonum", rows*n*n, func() { s.SymRankK(s, 1, transposed) })
		}
	}
}

func BenchmarkCholesky(b *testing.B) {
	for _, n := range benchmarkSizes {
		s, _ := definite(b, n)
		start, name := upper(s), fmt.Sprint(n, "/")
		a := clone(start)
		measure(b, name+kernels.Tier(), n*n*n/3, func() {
			copy(a.Data, start.Data)
			Cholesky(nil, a)
		})
		var factors mat.Cholesky
		measure(b, name+"gonum", n*n*n/3, func() { factors.Factorize(s) })
	}
}

func BenchmarkSolves(b *testing.B) {
	for _, n := range benchmarkSizes {
		_, factor := definite(b, n)
		u := upper(factor)
		for _, cols := range []int{1, 100} {
			start := random(n, cols, 0)
			x := clone(start)
			measure(b, fmt.Sprintf("transposed%dx%d/%s", n, cols, kernels.Tier()), n*n*cols, func() {
				copy(x.Data, start.Data)
				SolveTransposed(u, x)
			})
		}
		start, x := random(1, n, 0), make([]float64, n)
		measure(b, fmt.Sprintf("plain%d/%s", n, kernels.Tier()), n*n, func() {
			copy(x, start.Data)
			Solve(u, x)
		})
	}
}
