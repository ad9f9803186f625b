// Package linalg solves the normal equations of least squares in float64.
//
// Symmetric and triangular matrices use only their upper triangle: nothing below
// the diagonal is read or written. Sums are grouped by size alone, so results have
// the same bits at any thread count and for any caches. But for scratch that is kept
// between calls, nothing allocates on the nil pool, or for a matrix of up to 96 rows.
package linalg

import "github.com/dynainfer-go/dynainfer/kernels"

// Matrix64 is a row-major matrix.
type Matrix64 = kernels.Matrix64

// Matrix is one of float32.
type Matrix = kernels.Matrix

// tile is the least side of one task's part of a matrix.
const tile = 96

func blocks(n, size int) int { return (n + size - 1) / size }

func need(ok bool) {
	if !ok {
		panic("linalg: shapes do not agree")
	}
}

// fits reports whether every element lies inside Data, which assembly takes on trust.
func fits[T float32 | float64](m kernels.Dense[T]) bool {
	return m.Rows == 0 || m.Cols == 0 || m.Stride >= m.Cols && (m.Rows-1)*m.Stride+m.Cols <= len(m.Data)
}
