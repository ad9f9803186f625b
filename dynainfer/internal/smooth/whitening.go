package smooth

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Whitening is one series' factor L, kept to whiten the derivatives of its errors.
type Whitening struct {
	Errors []float32 // L⁻¹e, as [interval, channel]
	states int
	blocks []float32 // for each interval, Lₖ⁻¹ and −B
}

// Whitening copies what Filter found for a lane's intervals, into w's memory.
func (s *Smoother) Whitening(w *Whitening, lane, intervals int) {
	d := s.states
	w.states, w.Errors, w.blocks = d, num.Resized(w.Errors, intervals*d), num.Resized(w.blocks, intervals*2*d*d)
	for k := range intervals {
		at, blocks := k*s.factor.Entries, w.blocks[k*2*d*d:]
		for i := range d * d {
			blocks[i], blocks[d*d+i] = float32(s.factor.At(at+i, lane)), -float32(s.factor.At(at+d*d+d+i, lane))
		}
		for c := range d {
			w.Errors[k*d+c] = float32(s.factor.At(at+d*d+c, lane))
		}
	}
}

// Apply sets dst to L⁻¹ times src, which it overwrites. Each has a row for each
// interval and channel.
func (w *Whitening) Apply(dst, src kernels.Matrix) {
	d := w.states
	for k := range src.Rows / d {
		blocks, here := w.blocks[k*2*d*d:], src.Slice(k*d, 0, d, src.Cols)
		if k > 0 {
			kernels.MulAdd(here, num.Matrix(blocks[d*d:], d, d), dst.Slice((k-1)*d, 0, d, src.Cols))
		}
		kernels.Mul(dst.Slice(k*d, 0, d, src.Cols), num.Matrix(blocks, d, d), here)
	}
}
