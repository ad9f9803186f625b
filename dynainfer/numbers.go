package dynainfer

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

var missing = float32(math.NaN())

func isMissing(v float32) bool { return v != v }

// resized returns buffer with length n, reusing its memory where it can. The
// contents are unspecified.
func resized[T any](buffer []T, n int) []T {
	if cap(buffer) < n {
		return make([]T, n)
	}
	return buffer[:n]
}

func zeroed[T any](buffer []T, n int) []T {
	buffer = resized(buffer, n)
	clear(buffer)
	return buffer
}

func filled[T any](n int, value T) []T { return slices.Repeat([]T{value}, n) }

func convert[To, From int | int64 | float32 | float64](values []From) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = To(v)
	}
	return out
}

func widen(values []float32) []float64 { return convert[float64](values) }

// upTo returns 0 to n-1.
func upTo(n int) []int {
	out := make([]int, n)
	for i := range out {
		out[i] = i
	}
	return out
}

func matrixOf[T float32 | float64](data []T, rows, cols int) kernels.Dense[T] {
	return kernels.Dense[T]{Data: data[:rows*cols], Rows: rows, Cols: cols, Stride: cols}
}

// quantile sorts values in place. With none it returns 0.
func quantile(values []float64, p float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(math.Round(p*float64(len(values)-1)))]
}

func clamp[T int | float32 | float64](v, low, high T) T { return max(low, min(v, high)) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// stream returns the random numbers of one purpose. No generator outlives its
// use, so a checkpoint has none to store.
func stream(seed uint64, purpose int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, mix(uint64(purpose))))
}

// mix spreads consecutive numbers over all 64 bits.
func mix(v uint64) uint64 {
	v = (v + 1) * 0x9e3779b97f4a7c15
	return (v ^ v>>31) * 0xbf58476d1ce4e5b9
}

// Purposes of random numbers.
const (
	forLabels = iota
	forWeights
	forSample
	forHeldOut
	forHoldout
	forBands
	forLoops // and upwards, by loop
)
