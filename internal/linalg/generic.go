package linalg

import "github.com/dynainfer-go/dynainfer/kernels"

// The functions that end in Go are the plain Go tier. Each defines what the
// assembly of the same name computes.

// packGo copies the rows of a to dst, a stride apart.
func packGo[T float32 | float64](dst []T, stride int, a *kernels.Dense[T]) {
	for i := range a.Rows {
		copy(dst[i*stride:], a.Row(i))
	}
}

func pack64Go(dst []float64, stride int, a *Matrix64) { packGo(dst, stride, a) }

// gramGo adds alpha·aᵀb to each element (i, j) of h with j ≥ i − above. Both a and b are
// packed, with depth rows that are padded to whole cache lines.
func gramGo[T float32 | float64](h *Matrix64, alpha float64, a, b, _ []T, stride, depth, above int) {
	for i := range h.Rows {
		row, first := h.Row(i), max(i-above, 0)
		for left := first &^ 3; left < h.Cols; left += 4 {
			var s0, s1, s2, s3 T
			for k := 0; k < depth*stride; k += stride {
				x, y := a[k+i], (*[4]T)(b[k+left:])
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
			}
			sums := [4]T{s0, s1, s2, s3}
			for j := max(left, first); j < min(left+4, h.Cols); j++ {
				row[j] += alpha * float64(sums[j-left])
			}
		}
	}
}

func gram64Go(h *Matrix64, alpha float64, a, b, spare []float64, stride, depth, above int) {
	gramGo(h, alpha, a, b, spare, stride, depth, above)
}

// substituteGo sets b = U⁻ᵀb, for one to six rows.
func substituteGo(b *Matrix64, u *corner) {
	for i := range b.Rows {
		row := b.Row(i)
		for k := range i {
			for j, v := range b.Row(k) {
				row[j] -= u[k*band+i] * v
			}
		}
		for j := range row {
			row[j] *= u[i*band+i]
		}
	}
}
