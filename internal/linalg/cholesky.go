package linalg

import (
	"math"

	"github.com/dynainfer-go/dynainfer/internal/parallel"
	"github.com/dynainfer-go/dynainfer/kernels"
)

const (
	band  = 6  // rows that the kernels hold in registers
	short = 12 // a loop of fewer values beats a call
)

// corner is a triangle of up to band rows, with the reciprocals of its diagonal.
type corner = [band * band]float64

// Cholesky replaces the upper triangle of a by U, where a = UᵀU. It reports false,
// and leaves a half done, if a is not finite and positive definite.
func Cholesky(pool *parallel.Pool, a Matrix64) bool {
	need(a.Rows == a.Cols && fits(a))
	for k := 0; ; k += tile {
		n := min(tile, a.Rows-k)
		u, rest := a.Slice(k, k, n, n), a.Rows-k-n
		if ok := choleskyByBands(u); !ok || rest == 0 {
			return ok
		}
		panel := a.Slice(k, k+n, n, rest)
		if tasks := blocks(rest, tile); tasks > 1 && pool != nil {
			pool.Run(tasks, func(_, task int) { solveTile(u, panel, task) })
		} else {
			for task := range tasks {
				solveTile(u, panel, task)
			}
		}
		AddGram(pool, a.Slice(k+n, k+n, rest, rest), -1, panel)
	}
}

// choleskyByBands takes from each band of rows what those above it explain, and then factors it.
func choleskyByBands(a Matrix64) bool {
	for k := 0; k < a.Rows; k += band {
		n := min(band, a.Rows-k)
		var u corner
		above, beside := a.Slice(0, k, k, n), a.Slice(k, k+n, n, a.Rows-k-n)
		if k > 0 {
			kernels.MulTransAAdd64(Matrix64{Data: u[:], Rows: n, Cols: n, Stride: band}, -1, above, above)
			kernels.MulTransAAdd64(beside, -1, above, a.Slice(0, k+n, k, beside.Cols))
		}
		if !factorCorner(&u, a.Data[k*a.Stride+k:], a.Stride, n) {
			return false
		}
		if beside.Cols > 0 {
			substitute(&beside, &u)
		}
	}
	return true
}

// factorCorner leaves in both u and a the factor of their sum.
func factorCorner(u *corner, a []float64, stride, n int) bool {
	for i := range n {
		row, sums := a[i*stride:][:n], u[i*band:][:n]
		pivot := row[i] + sums[i]
		if !(pivot > 0 && pivot <= math.MaxFloat64) {
			return false
		}
		row[i] = math.Sqrt(pivot)
		inverse := 1 / row[i]
		sums[i] = inverse
		for j := i + 1; j < n; j++ {
			x := (row[j] + sums[j]) * inverse
			row[j], sums[j] = x, x
			for below := i + 1; below <= j; below++ {
				u[below*band+j] -= sums[below] * x
			}
		}
	}
	return true
}

// SolveTransposed sets b = U⁻ᵀb for an upper triangular u.
func SolveTransposed(u, b Matrix64) {
	need(u.Rows == u.Cols && b.Rows == u.Rows && fits(b))
	if b.Cols == 1 && b.Stride == 1 {
		solveVector(u, b.Data[:b.Rows])
		return
	}
	for task := 0; task*tile < b.Cols && b.Rows > 0; task++ {
		solveTile(u, b, task)
	}
}

func solveVector(u Matrix64, x []float64) {
	for i := range x {
		row := u.Data[i*u.Stride:][:len(x)]
		solved := x[i] / row[i]
		x[i] = solved
		if len(x)-i > 2*short {
			kernels.Axpy64(x[i+1:], -solved, row[i+1:])
			continue
		}
		for j := i + 1; j < len(x); j++ {
			x[j] -= solved * row[j]
		}
	}
}

func solveTile(u, b Matrix64, task int) {
	solveHalves(u, b.Slice(0, task*tile, b.Rows, min(tile, b.Cols-task*tile)))
}

// solveHalves does nearly all of its work in the product between the two halves.
func solveHalves(u, b Matrix64) {
	if u.Rows <= band {
		var c corner
		for i := range u.Rows {
			row := u.Data[i*u.Stride:][:u.Rows]
			c[i*band+i] = 1 / row[i]
			for j := i + 1; j < len(row); j++ {
				c[i*band+j] = row[j]
			}
		}
		substitute(&b, &c)
		return
	}
	n := blocks(u.Rows, 2*band) * band
	rest := u.Rows - n
	top, bottom := b.Slice(0, 0, n, b.Cols), b.Slice(n, 0, rest, b.Cols)
	solveHalves(u.Slice(0, 0, n, n), top)
	kernels.MulTransAAdd64(bottom, -1, u.Slice(0, n, n, rest), top)
	solveHalves(u.Slice(n, n, rest, rest), bottom)
}

// Solve sets b = U⁻¹b for an upper triangular u.
func Solve(u Matrix64, b []float64) {
	need(u.Rows == u.Cols && len(b) == u.Rows)
	for i := len(b) - 1; i >= 0; i-- {
		// The newest values come last and singly, so that the vectors need not wait for them.
		row, sum, near := u.Data[i*u.Stride:][:len(b)], b[i], len(b)
		if near-i > 2*short {
			near = i + short/2
			sum -= kernels.Dot64(row[near:], b[near:])
		}
		for j := near - 1; j > i; j-- {
			sum -= row[j] * b[j]
		}
		b[i] = sum / row[i]
	}
}
