package kernels

import (
	"math"
	"testing"
)

// Each channel gets a filter of its own, so that the product between the transforms
// is element-wise. The result and both gradients are held to direct sums.
func TestWinograd(t *testing.T) {
	conform(t, 100, func(t *trial) {
		height, width, channels := 1+t.IntN(2)*t.IntN(12), 1+t.IntN(20), 1+t.IntN(40)
		w, n := NewWinograd(height, width, channels), height*width*channels
		taps, x, dy, bias := t.matrix(w.fromTaps.Cols, channels), t.slice(n), t.slice(n), t.slice(channels)
		y, dx := t.slice(n), t.slice(n)

		wantY, wantDX, wantTaps := make([]float64, n), wide(dx), make([]float64, taps.Rows*channels)
		for at := range n {
			c, i, j := at%channels, at/channels/width, at/channels%width
			wantY[at] = float64(bias[c])
			for tap := range taps.Rows {
				from := ((i+tap/3-1+height)%height*width+(j+tap%3-1+width)%width)*channels + c
				weight := float64(taps.Row(tap)[c])
				wantY[at] += weight * float64(x[from])
				wantDX[from] += weight * float64(dy[at])
				wantTaps[tap*channels+c] += float64(x[from]) * float64(dy[at])
			}
		}

		u, du := t.matrix(Frequencies, channels), t.matrix(Frequencies, channels)
		w.Weights(u, taps)
		clear(du.Data)
		for first := 0; first < w.Tiles(); {
			tiles := 1 + t.IntN(w.Tiles()-first)
			v, dv := t.matrix(Frequencies, tiles*channels), t.matrix(Frequencies, tiles*channels)
			w.Input(v, x, first)
			w.OutputGrad(dv, dy, first)
			for k := range Frequencies * tiles {
				f := k / tiles
				value, grad := v.Row(f)[k%tiles*channels:][:channels], dv.Row(f)[k%tiles*channels:][:channels]
				MultiplyAdd(du.Row(f), value, grad)
				Multiply(value, value, u.Row(f))
				Multiply(grad, grad, u.Row(f))
			}
			w.Output(y, v, first, bias)
			w.InputGrad(dx, dv, first)
			first += tiles
		}
		dTaps := Matrix{t.slice(len(wantTaps)), taps.Rows, channels, channels}
		w.WeightsGrad(dTaps, du)
		if t.special {
			spoilt(t, y, wantY)
			spoilt(t, dx, wantDX)
			spoilt(t, dTaps.Data, wantTaps)
			return
		}
		agree(t, "y", y, wantY, 1e-5)
		agree(t, "dx", dx, wantDX, 1e-5)
		agree(t, "taps", dTaps.Data, wantTaps, 5e-5)
	})
}

// spoilt requires that no NaN or infinity is lost. A transform may spread one over its tile.
func spoilt(t *trial, got []float32, want []float64) {
	t.Helper()
	for i, w := range want {
		if math.IsNaN(0*w) && !math.IsNaN(0*float64(got[i])) {
			t.Fatalf("trial %d: value %d is %g, want %g", t.index, i, got[i], w)
		}
	}
}

func BenchmarkWinograd(b *testing.B) {
	w, field, bias := NewWinograd(32, 32, 64), filled[float32](32*32*64), filled[float32](64)
	spectra := filledMatrix[float32](Frequencies, 32*64+16).Slice(0, 0, Frequencies, 32*64)
	out := filled[float32](len(field))
	benchmark(b, []workload{
		{name: "WinogradInput/512x64", ours: func() { w.Input(spectra, field, 0) }},
		{name: "WinogradInputGrad/512x64", ours: func() { w.InputGrad(out, spectra, 0) }},
		{name: "WinogradOutput/512x64", ours: func() { w.Output(out, spectra, 0, bias) }},
		{name: "WinogradOutputGrad/512x64", ours: func() { w.OutputGrad(spectra, field, 0) }},
	})
}
