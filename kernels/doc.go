// Package kernels provides the arithmetic of small neural networks and
// least-squares fits: matrix products, activations and vector updates.
//
// Each function runs on the fastest tier that the processor has: AVX-512, AVX2
// with FMA, NEON or plain Go. The environment variable DYNAINFER_ISA (generic,
// avx2, avx512 or neon) forces one; see [Tier] and [Err]. The build tags
// purego and noasm leave only plain Go. Tiers differ in rounding.
// On one tier a call always gives the same bits, whatever the
// alignment of its slices, and a row of a product does not depend on the other
// rows in the call.
//
// The caller owns the destination, which comes first. Nothing allocates, and
// everything is safe for concurrent use on separate destinations. Shapes and
// lengths that do not agree cause a panic before anything is written. The
// destination of an element-wise function may be one of its sources, but must
// not otherwise overlap them. That of a matrix function must not overlap its
// sources at all.
package kernels

//go:generate go run -C ../internal/asmgen .
