package kernels_test

import (
	"fmt"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// One dense layer on a batch of two samples.
func ExampleAffine() {
	x := kernels.Matrix{Data: []float32{1, 2, 3, 4}, Rows: 2, Cols: 2, Stride: 2}
	weights := kernels.Matrix{Data: []float32{1, 0, -1, 0, 1, 0}, Rows: 2, Cols: 3, Stride: 3}
	y := kernels.Matrix{Data: make([]float32, 6), Rows: 2, Cols: 3, Stride: 3}

	kernels.Affine(y, x, weights, &kernels.Fused{
		Bias: []float32{0, 0, 1},
		Act:  kernels.Swish{Slope: 1, Gain: 1},
	})
	fmt.Printf("%.3f\n%.3f\n", y.Row(0), y.Row(1))
	// Output:
	// [0.731 1.762 0.000]
	// [2.858 3.928 -0.238]
}

// The last line of Heun's method.
func ExampleCombine() {
	x, k1, k2 := []float32{1, 2}, []float32{4, 0}, []float32{2, 2}
	kernels.Combine(x, x, []float32{0.5, 0.5}, [][]float32{k1, k2})
	fmt.Println(x)
	// Output: [4 3]
}
