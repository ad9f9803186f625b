package dft

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/internal/processor"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// basis returns the weight of a point in a value of the spectrum, by the definition.
func basis(t *Transform, value, point int) float64 {
	row, l := value/t.run(), value%t.run()/2
	if row >= t.Vertical {
		row -= 2 * t.Vertical
	}
	weight := 2.0
	if l == 0 || 2*l == t.width {
		weight = 1
	}
	turns := float64(row*(point/t.width))/float64(t.height) + float64(l*(point%t.width))/float64(t.width)
	z := cmplx.Rect(math.Sqrt(weight/float64(t.height*t.width)), -2*math.Pi*turns)
	return []float64{real(z), imag(z)}[value%2]
}

// spoilt returns n values, and more beyond their end, that ruin any result that reads them.
func spoilt(n int) []float32 { return slices.Repeat([]float32{float32(math.NaN())}, n+32)[:n] }

func TestTransformsMatchTheirDefinition(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	random := func(n int) []float32 {
		x := spoilt(n)
		for i := range x {
			x[i] = float32(r.NormFloat64())
		}
		return x
	}
	for _, shape := range [][3]int{{1, 37, 5}, {2, 2, 1}, {3, 16, 9}, {7, 5, 4}, {32, 32, 6}, {13, 53, 10}, {26, 18, 12}} {
		const channels = 2
		d, points := New(shape[0], shape[1], shape[2]), shape[0]*shape[1]
		size := d.Bands * d.BandSize()
		x, spectrum := random(channels*points), random(channels*size)
		wantSpectrum, wantY := make([]float64, len(spectrum)), make([]float64, len(x))
		for value := range size {
			for point := range points {
				weight := basis(d, value, point)
				for c := range channels {
					wantSpectrum[c*size+value] += weight * float64(x[c*points+point])
					wantY[c*points+point] += weight * float64(spectrum[c*size+value])
				}
			}
		}
		for _, tier := range processor.Tiers() {
			tier.Use(t)
			check := func(name string, got []float32, want []float64) {
				for i, v := range got[:len(got)+32] {
					if i < len(want) && !(math.Abs(float64(v)-want[i]) < 1e-5) || i >= len(want) && !math.IsNaN(float64(v)) {
						t.Fatalf("%v on %v: %s[%d of %d] = %g", shape, tier, name, i, len(want), v)
					}
				}
			}
			gotSpectrum, y := spoilt(len(spectrum)), spoilt(len(x))
			d.Analyse(gotSpectrum, kernels.Matrix{Data: x, Rows: channels, Cols: points, Stride: points}, spoilt(d.Scratch(channels)))
			d.Synthesise(kernels.Matrix{Data: y, Rows: channels, Cols: points, Stride: points}, spectrum, spoilt(d.Scratch(channels)))
			check("spectrum", gotSpectrum, wantSpectrum)
			check("y", y, wantY)
		}
	}
}
