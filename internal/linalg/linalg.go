// Package linalg solves the normal equations of least squares in float64.
//
// Symmetric and triangular matrices use only their upper triangle: nothing below
// the diagonal is read or written. Work is split by size alone, so results have
// the same bits at any thread count. Nothing allocates on the nil pool, or for
// a matrix of up to 96 rows.
package linalg

import (
	"math"

	"github.com/dynainfer-go/dynainfer/internal/parallel"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Matrix64 is a row-major matrix.
type Matrix64 = kernels.Matrix64

const (
	tile  = 96 // the side of one task's part of a matrix
	strip = 32 // columns that the widest kernel holds in registers
	leaf  = 6  // rows that it holds
	short = 8  // a loop of fewer values beats a call
)

func blocks(n, size int) int { return (n + size - 1) / size }

func need(ok bool) {
	if !ok {
		panic("linalg: shapes do not agree")
	}
}

// AddGram adds alpha·jᵀj to the upper triangle of h.
func AddGram(pool *parallel.Pool, h Matrix64, alpha float64, j Matrix64) {
	need(h.Rows == h.Cols && h.Cols == j.Cols)
	n := blocks(h.Rows, tile)
	if tasks := n * (n + 1) / 2; tasks > 1 && pool != nil {
		pool.Run(tasks, func(_, task int) { addGramTile(h, alpha, j, task) })
	} else {
		for task := range tasks {
			addGramTile(h, alpha, j, task)
		}
	}
}

// addGramTile handles one tile of the triangle, numbered down each column in turn.
func addGramTile(h Matrix64, alpha float64, j Matrix64, task int) {
	column := 0
	for ; task > column; column++ {
		task -= column + 1
	}
	top, left := task*tile, column*tile
	right := min(left+tile, h.Cols)
	add := func(dst Matrix64, row, col int) {
		kernels.MulTransAAdd64(dst, alpha, j.Slice(0, row, j.Rows, dst.Rows), j.Slice(0, col, j.Rows, dst.Cols))
	}
	if top < left {
		add(h.Slice(top, left, tile, right-left), top, left)
		return
	}
	for col := left; col < right; col += strip {
		width := min(strip, right-col)
		add(h.Slice(top, col, col-top, width), top, col)
		// The kernel writes whole rows, so the block on the diagonal goes through a copy.
		var square []float64
		if width <= short {
			square = make([]float64, short*short)
		} else {
			square = make([]float64, strip*strip)
		}
		block := Matrix64{Data: square, Rows: width, Cols: width, Stride: width}
		add(block, col, col)
		for i := range width {
			axpy(h.Row(col + i)[col+i:col+width], 1, block.Row(i)[i:])
		}
	}
}

// Cholesky replaces the upper triangle of a by U, where a = UᵀU. It reports false,
// and leaves a half done, if a is not finite and positive definite.
func Cholesky(pool *parallel.Pool, a Matrix64) bool {
	need(a.Rows == a.Cols)
	if a.Rows <= strip {
		return choleskyByRows(a)
	}
	size := tile
	if a.Rows <= tile {
		size = strip
	}
	for k := 0; ; k += size {
		n := min(size, a.Rows-k)
		corner, rest := a.Slice(k, k, n, n), a.Rows-k-n
		if ok := Cholesky(nil, corner); !ok || rest == 0 {
			return ok
		}
		panel := a.Slice(k, k+n, n, rest)
		if tasks := blocks(rest, tile); tasks > 1 && pool != nil {
			pool.Run(tasks, func(_, task int) { solveTile(corner, panel, task) })
		} else {
			for task := range tasks {
				solveTile(corner, panel, task)
			}
		}
		AddGram(pool, a.Slice(k+n, k+n, rest, rest), -1, panel)
	}
}

func solveTile(u, b Matrix64, task int) {
	solveHalves(u, b.Slice(0, task*tile, b.Rows, min(tile, b.Cols-task*tile)))
}

func choleskyByRows(a Matrix64) bool {
	for i := range a.Rows {
		row := a.Row(i)[i:]
		subtractRows(row, a, i, a.Slice(0, i, i, len(row)))
		if !(row[0] > 0 && row[0] <= math.MaxFloat64) {
			return false
		}
		row[0] = math.Sqrt(row[0])
		scale(row[1:], 1/row[0])
	}
	return true
}

// SolveTransposed sets b = U⁻ᵀb for an upper triangular u.
func SolveTransposed(u, b Matrix64) {
	need(u.Rows == u.Cols && b.Rows == u.Rows)
	if b.Cols == 1 && b.Stride == 1 && b.Rows > tile {
		x := b.Data[:b.Rows]
		for i := range x {
			row := u.Row(i)[i:]
			x[i] /= row[0]
			axpy(x[i+1:], -x[i], row[1:])
		}
		return
	}
	if b.Cols > 0 {
		solveHalves(u, b)
	}
}

// solveHalves does nearly all of its work in the product between the two halves.
func solveHalves(u, b Matrix64) {
	if u.Rows <= leaf {
		for i := range u.Rows {
			row := b.Row(i)
			subtractRows(row, u, i, b.Slice(0, 0, i, b.Cols))
			scale(row, 1/u.Data[i*u.Stride+i])
		}
		return
	}
	n := blocks(u.Rows, 2*leaf) * leaf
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
		row := u.Row(i)[i:]
		b[i] = (b[i] - dot(row[1:], b[i+1:])) / row[0]
	}
}

// subtractRows takes from dst each row k of rows times u[k][column].
func subtractRows(dst []float64, u Matrix64, column int, rows Matrix64) {
	if len(dst)*rows.Rows >= 4*short {
		out := Matrix64{Data: dst, Rows: 1, Cols: len(dst), Stride: len(dst)}
		kernels.MulTransAAdd64(out, -1, u.Slice(0, column, rows.Rows, 1), rows)
		return
	}
	for k := range rows.Rows {
		weight := u.Data[k*u.Stride+column]
		for j, v := range rows.Row(k) {
			dst[j] -= weight * v
		}
	}
}

func axpy(y []float64, alpha float64, x []float64) {
	if len(x) >= short {
		kernels.Axpy64(y, alpha, x)
		return
	}
	for i, v := range x {
		y[i] += alpha * v
	}
}

func scale(x []float64, alpha float64) {
	if len(x) >= short {
		kernels.Scale64(x, alpha, x)
		return
	}
	for i := range x {
		x[i] *= alpha
	}
}

func dot(a, b []float64) (sum float64) {
	if len(a) >= short {
		return kernels.Dot64(a, b)
	}
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
