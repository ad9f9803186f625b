package kernels

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/internal/processor"
)

// expect returns the contents of c after each element has gone through update.
// The gaps between rows keep their values.
func expect[T float32 | float64](c Dense[T], update func(i, j int, old float64) float64) []float64 {
	want := wide(c.Data)
	for i := range c.Rows {
		for j := range c.Cols {
			want[i*c.Stride+j] = update(i, j, want[i*c.Stride+j])
		}
	}
	return want
}

func gonumProduct(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

func (t *trial) shape() (rows, depth, cols int) {
	switch t.index % 40 {
	case 0:
		return t.IntN(20), 250 + t.IntN(600), t.IntN(300)
	case 1:
		return t.IntN(30), t.IntN(12), 1000 + t.IntN(1200)
	case 2:
		return 400 + t.IntN(200), t.IntN(12), t.IntN(80)
	case 3:
		return t.IntN(9), 2000 + t.IntN(200), t.IntN(9)
	}
	return t.IntN(30), t.size(20, 100), t.size(70, 140)
}

func sumTolerance(depth int) float64 { return 2e-7 * float64(depth+8) }

func TestAffine(t *testing.T) {
	conform(t, 600, func(t *trial) {
		rows, depth, cols := t.shape()
		c, a, b := t.matrix(rows, cols), t.matrix(rows, depth), t.matrix(depth, cols)
		f := Fused{Accumulate: t.IntN(2) == 0, BiasByRow: t.IntN(2) == 0}
		if t.IntN(3) > 0 {
			f.Bias = t.slice(map[bool]int{true: rows, false: cols}[f.BiasByRow])
		}
		if t.IntN(2) == 0 {
			f.Act = Swish{0.9, 1.1}
		}
		if t.IntN(2) == 0 {
			f.Pre = t.slice(len(c.Data))
			copy(f.Pre, c.Data)
		}
		ab := gonumProduct(dense(a), dense(b))
		pre := func(i, j int, old float64) float64 {
			z := ab.At(i, j)
			if f.Accumulate {
				z += old
			}
			if f.Bias != nil && f.BiasByRow {
				z += float64(f.Bias[i])
			} else if f.Bias != nil {
				z += float64(f.Bias[j])
			}
			return z
		}
		wantPre := expect(c, pre)
		want := expect(c, func(i, j int, old float64) float64 { return exactSwish(f.Act, pre(i, j, old)) })
		Affine(c, a, b, &f)
		agree(t, "c", c.Data, want, sumTolerance(depth))
		if f.Pre != nil {
			agree(t, "pre", f.Pre, wantPre, sumTolerance(depth))
		}
	})
}

func TestProducts(t *testing.T) {
	for name, p := range map[string]struct {
		call                func(c, a, b Matrix)
		transA, transB, add bool
	}{
		"Mul":          {Mul, false, false, false},
		"MulAdd":       {MulAdd, false, false, true},
		"MulTransA":    {MulTransA, true, false, false},
		"MulTransAAdd": {MulTransAAdd, true, false, true},
		"MulTransBAdd": {MulTransBAdd, false, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			conform(t, 200, func(t *trial) {
				operand := func(rows, cols int, transposed bool) (Matrix, mat.Matrix) {
					if transposed {
						m := t.matrix(cols, rows)
						return m, dense(m).T()
					}
					m := t.matrix(rows, cols)
					return m, dense(m)
				}
				rows, depth, cols := t.shape()
				c := t.matrix(rows, cols)
				a, left := operand(rows, depth, p.transA)
				b, right := operand(depth, cols, p.transB)
				ab := gonumProduct(left, right)
				want := expect(c, func(i, j int, old float64) float64 {
					if p.add {
						return old + ab.At(i, j)
					}
					return ab.At(i, j)
				})
				p.call(c, a, b)
				agree(t, "c", c.Data, want, sumTolerance(depth))
			})
		})
	}
}

func TestMulTransAAdd64(t *testing.T) {
	conform(t, 300, func(t *trial) {
		rows, depth, cols := t.shape()
		c, a, b := randomMatrix[float64](t, rows, cols), randomMatrix[float64](t, depth, rows), randomMatrix[float64](t, depth, cols)
		ab := gonumProduct(dense(a).T(), dense(b))
		want := expect(c, func(i, j int, old float64) float64 { return old - 0.7*ab.At(i, j) })
		MulTransAAdd64(c, -0.7, a, b)
		agree(t, "c", c.Data, want, 1e-12)
	})
}

func TestRowsDoNotDependOnTheBatch(t *testing.T) {
	conform(t, 80, func(t *trial) {
		rows, depth, cols := t.shape()
		a, b, bt := t.matrix(rows, depth), t.matrix(depth, cols), t.matrix(cols, depth)
		f := Fused{Bias: t.slice(cols), Act: Swish{1, 1}, Accumulate: true}
		both := func(c, a Matrix) {
			Affine(c, a, b, &f)
			MulTransBAdd(c, a, bt)
		}
		together := t.matrix(rows, cols)
		alone := Matrix{slices.Clone(together.Data), rows, cols, together.Stride}
		both(together, a)
		for i := range rows {
			both(alone.Slice(i, 0, 1, cols), a.Slice(i, 0, 1, depth))
		}
		agree(t, "c", together.Data, wide(alone.Data), 0)
	})
}

func TestOuterRows(t *testing.T) {
	conform(t, 150, func(t *trial) {
		rows, left, right := t.size(6, 100), t.IntN(20), t.IntN(40)
		dst, a, b := t.matrix(rows, left*right), t.matrix(rows, left), t.matrix(rows, right)
		want := expect(dst, func(i, j int, old float64) float64 {
			return old + float64(a.Row(i)[j/right])*float64(b.Row(i)[j%right])
		})
		OuterRows(dst, a, b)
		agree(t, "dst", dst.Data, want, 2e-7)
	})
}

func TestSumRows(t *testing.T) {
	conform(t, 150, func(t *trial) {
		a := t.matrix(t.size(20, 900), t.IntN(140))
		dst, exact := t.slice(a.Cols), dense(a)
		want := wide(dst)
		for j := range want {
			want[j] += mat.Sum(exact.ColView(j))
		}
		SumRows(dst, a)
		agree(t, "dst", dst, want, sumTolerance(a.Rows))
	})
}

func TestCachesDoNotChangeTheBits(t *testing.T) {
	defer func(old int) { processor.FirstCache = old }(processor.FirstCache)
	conform(t, 4, func(t *trial) {
		a := t.matrix(90, 20+t.IntN(400))
		b := t.matrix(a.Cols, 40+t.IntN(300))
		fused := &Fused{Bias: t.slice(b.Cols), Act: Swish{1, 1}}
		result := func(cache int) []float32 {
			processor.FirstCache = cache
			c := Matrix{make([]float32, a.Rows*b.Cols), a.Rows, b.Cols, b.Cols}
			Affine(c, a, b, fused)
			return c.Data
		}
		agree(t, "c", result(16<<10), wide(result(128<<10)), 0)
	})
}

func TestTranspose(t *testing.T) {
	conform(t, 150, func(t *trial) {
		a := t.matrix(t.size(50, 600), t.size(50, 600))
		dst, exact := t.matrix(a.Cols, a.Rows), dense(a).T()
		want := expect(dst, func(i, j int, _ float64) float64 { return exact.At(i, j) })
		Transpose(dst, a)
		agree(t, "dst", dst.Data, want, 0)
	})
}

func TestPeakDoesTheWorkThatItIsCreditedWith(t *testing.T) {
	for _, tier := range processor.Tiers()[1:] {
		tier.Use(t)
		if got, want := float64(peak(10)), 10*24*lanes[tier]; got != want {
			t.Errorf("%v: %g multiply-adds, want %g", tier, got, want)
		}
	}
}
