package nn

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// matrix views the head of data as a matrix with no gaps between its rows.
func matrix(data []float32, rows, cols int) kernels.Matrix {
	return strided(data, rows, cols, cols)
}

func strided(data []float32, rows, cols, stride int) kernels.Matrix {
	return kernels.Matrix{Data: data, Rows: rows, Cols: cols, Stride: stride}
}

func newMatrix(rows, cols int) kernels.Matrix { return matrix(aligned(rows*cols), rows, cols) }

// sample returns the values of one row of x.
func (x Tensor) sample(r int) []float32 {
	if x.Rows == 1 { // spares a small field a division
		return x.Data
	}
	n := len(x.Data) / x.Rows
	return x.Data[r*n:][:n]
}

// planes returns one row of x as a matrix of channels by points.
func (x Tensor) planes(r int) kernels.Matrix { return matrix(x.sample(r), x.Channels, x.Points()) }

func ones(n int) []float32 { return slices.Repeat([]float32{1}, n) }
