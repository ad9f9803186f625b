package kernels

import (
	"fmt"
	"math/cmplx"
	"testing"
)

func exactStencil(x []float32, width int, taps [9]float32) []float64 {
	height, want := len(x)/width, make([]float64, len(x))
	for p := range want {
		for k, tap := range taps {
			i, j := (p/width+k/3-1+height)%height, (p%width+k%3-1+width)%width
			want[p] += float64(tap) * float64(x[i*width+j])
		}
	}
	return want
}

func (t *trial) grid() (dst, x []float32, width int) {
	height, width := 1+t.IntN(12), 1+t.IntN(70)
	if t.index%20 == 0 { // several bands
		height, width = 17+t.IntN(30), 200+t.IntN(500)
	}
	return t.slice(height * width), t.slice(height * width), width
}

func TestStencil(t *testing.T) {
	conform(t, 200, func(t *trial) {
		dst, x, width := t.grid()
		taps := [9]float32(t.slice(9))
		Stencil(dst, x, width, &taps)
		agree(t, "dst", dst, exactStencil(x, width, taps), 1e-5)
	})
}

func TestLaplacian(t *testing.T) {
	stencils := map[int][9]float32{5: {0, 2, 0, 2, -8, 2, 0, 2, 0}, 9: {0.5, 1, 0.5, 1, -6, 1, 0.5, 1, 0.5}}
	conform(t, 200, func(t *trial) {
		dst, x, width := t.grid()
		points := 5 + 4*t.IntN(2)
		Laplacian(dst, x, width, points, 2)
		agree(t, "dst", dst, exactStencil(x, width, stencils[points]), 1e-5)
	})
}

func (t *trial) modes(rows, cols, count int) Modes {
	if t.IntN(2) == 0 {
		return t.modes(cols, rows, count).T()
	}
	stride := 2*count + t.IntN(3)
	return Modes{t.slice((rows*cols-1)*stride + 2*count), rows, cols, cols * stride, stride}
}

func TestMixModes(t *testing.T) {
	value := func(m Modes, i, j, mode int) complex128 {
		pair := m.Data[i*m.RowStride+j*m.ColStride+2*mode:]
		return complex(float64(pair[0]), float64(pair[1]))
	}
	conform(t, 200, func(t *trial) {
		t.special = false // complex products have no agreed answer for infinities
		rows, depth, cols, count, conjugate := 1+t.IntN(13), 1+t.IntN(6), 1+t.IntN(3), t.IntN(30), t.IntN(2) == 0
		c, a, b := t.modes(rows, cols, count), t.modes(rows, depth, count), t.modes(depth, cols, count)
		want := wide(c.Data)
		for p := range rows * cols * depth * count {
			i, j, k, mode := p%rows, p/rows%cols, p/rows/cols%depth, p/rows/cols/depth
			left := value(a, i, k, mode)
			if conjugate {
				left = cmplx.Conj(left)
			}
			product, pair := left*value(b, k, j, mode), want[i*c.RowStride+j*c.ColStride+2*mode:]
			pair[0], pair[1] = pair[0]+real(product), pair[1]+imag(product)
		}
		MixModes(c, a, b, count, conjugate)
		agree(t, "c", c.Data, want, 1e-5)
	})
}

func TestFieldKernelsCheckTheirArguments(t *testing.T) {
	x, y := make([]float32, 64), make([]float32, 64)
	for name, call := range map[string]func(){
		"a short destination": func() { Laplacian(y[:32], x, 16, 5, 1) },
		"a broken row":        func() { Laplacian(y, x, 17, 5, 1) },
		"seven points":        func() { Laplacian(y, x, 16, 7, 1) },
		"too many modes":      func() { MixModes(Modes{y, 2, 1, 32, 0}, Modes{x, 2, 1, 0, 0}, Modes{x, 1, 1, 0, 0}, 17, false) },
		"unequal shapes":      func() { MixModes(Modes{y, 2, 1, 32, 0}, Modes{x, 1, 1, 0, 0}, Modes{x, 1, 1, 0, 0}, 4, false) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			call()
		})
	}
}

func BenchmarkLaplacian(b *testing.B) {
	for _, shape := range [][2]int{{32, 32}, {30, 50}, {128, 128}, {512, 512}} {
		dst, x := filled[float32](shape[0]*shape[1]), filled[float32](shape[0]*shape[1])
		name, taps := fmt.Sprint(shape[0], "x", shape[1]), [9]float32(x)
		b.Run(name+"/copy", func(b *testing.B) { measure(b, 0, func() { copy(dst, x) }) })
		benchmark(b, []workload{
			{name, 0, func() { Laplacian(dst, x, shape[1], 9, 1) }, nil},
			{name + "/any", 0, func() { Stencil(dst, x, shape[1], &taps) }, nil},
		})
	}
}

func BenchmarkMixModes(b *testing.B) {
	const width, count = 10, 144
	column := func() Modes { return Modes{filled[float32](width * 2 * count), width, 1, 2 * count, 0} }
	x, y, w := column(), column(), Modes{filled[float32](width * width * 2 * count), width, width, width * 2 * count, 2 * count}
	benchmark(b, []workload{
		{"apply", 8 * width * width * count, func() { MixModes(y, w.T(), x, count, false) }, nil},
		{"gradient", 8 * width * width * count, func() { MixModes(w, x, y.T(), count, true) }, nil},
	})
}
