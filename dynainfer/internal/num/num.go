// Package num has the small helpers for numbers and slices that the core shares.
package num

import (
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Absent stands for an index or label that does not exist.
const Absent = -1

// Missing stands for a value that was not measured.
var Missing = float32(math.NaN())

// IsMissing reports whether v is NaN.
func IsMissing(v float32) bool { return v != v }

// Finite reports whether v is neither NaN nor infinite.
func Finite(v float64) bool { return v-v == 0 }

// Square returns v².
func Square(v float64) float64 { return v * v }

// Clamp returns the value between low and high that is nearest to v.
func Clamp[T int | float32 | float64](v, low, high T) T { return max(low, min(v, high)) }

// CeilDiv returns a/b, rounded up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// Product multiplies the values. With none it returns 1.
func Product(values []int) int {
	n := 1
	for _, v := range values {
		n *= v
	}
	return n
}

// Resized returns buffer with length n, reusing its memory where it can. The
// contents are unspecified.
func Resized[T any](buffer []T, n int) []T {
	if cap(buffer) < n {
		return make([]T, n)
	}
	return buffer[:n]
}

// Zeroed is Resized with the contents cleared.
func Zeroed[T any](buffer []T, n int) []T {
	buffer = Resized(buffer, n)
	clear(buffer)
	return buffer
}

// Filled returns n copies of value.
func Filled[T any](n int, value T) []T { return slices.Repeat([]T{value}, n) }

// Fill sets every element to value.
func Fill[T any](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}

// Convert returns a copy in another type.
func Convert[To, From int | int64 | float32 | float64](values []From) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = To(v)
	}
	return out
}

// Map returns f of each value, or nil if there is none.
func Map[From, To any](values []From, f func(From) To) (out []To) {
	out = slices.Grow(out, len(values))
	for _, v := range values {
		out = append(out, f(v))
	}
	return out
}

// UpTo returns 0 to n-1.
func UpTo(n int) []int {
	out := make([]int, n)
	for i := range out {
		out[i] = i
	}
	return out
}

// Spread returns at most so many of 0 to n-1, evenly spaced.
func Spread(n, most int) (out []int) {
	for i := 0; i < n; i += CeilDiv(n, most) {
		out = append(out, i)
	}
	return out
}

// Matrix views the head of data as a matrix.
func Matrix[T float32 | float64](data []T, rows, cols int) kernels.Dense[T] {
	return kernels.Dense[T]{Data: data[:rows*cols], Rows: rows, Cols: cols, Stride: cols}
}

// ZeroMatrix returns a cleared matrix, in m's memory where it fits.
func ZeroMatrix[T float32 | float64](m kernels.Dense[T], rows, cols int) kernels.Dense[T] {
	return Matrix(Zeroed(m.Data, rows*cols), rows, cols)
}

// Quantile sorts values in place. With none it returns 0.
func Quantile(values []float64, p float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[Rank(len(values), p)]
}

// Rank is the position of quantile p among n sorted values.
func Rank(n int, p float64) int { return int(math.Round(p * float64(n-1))) }

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// AppendOrthonormal adds what column, which it overwrites, has beyond the basis.
func AppendOrthonormal(basis [][]float64, column []float64) [][]float64 {
	for _, direction := range basis {
		kernels.Axpy64(column, -kernels.Dot64(column, direction), direction)
	}
	norm := math.Sqrt(kernels.Dot64(column, column))
	if norm < 1e-6 {
		return basis
	}
	kernels.Scale64(column, 1/norm, column)
	return append(basis, column)
}

// MedianOfHalfNormal is the median size of normal noise, in deviations.
const MedianOfHalfNormal = 0.6745
