package nn

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"
)

// reference evaluates networks on one sample, [channel][point], in float64 and
// straight from their definitions.
type reference struct {
	values map[string][]float64
	shapes map[string][]int
}

func newReference(l Layer, weights []float32) reference {
	r := reference{map[string][]float64{}, map[string][]int{}}
	for _, p := range l.Params() {
		r.values[p.Name], r.shapes[p.Name] = widened(nil, weights[:p.Size()]), p.Shape
		weights = weights[p.Size():]
	}
	return r
}

func channelsOf(x []float32, points int) [][]float64 {
	return slices.Collect(slices.Chunk(widened(nil, x), points))
}

func (r reference) dense(name string, x [][]float64) (y [][]float64) {
	for o, bias := range r.values[name+".b"] {
		y = append(y, slices.Repeat([]float64{bias}, len(x[0])))
		for i := range x {
			for p, v := range x[i] {
				y[o][p] += r.values[name+".w"][o*len(x)+i] * v
			}
		}
	}
	return y
}

func (r reference) swish(layer int, x [][]float64) [][]float64 {
	slope := math.Log1p(math.Exp(r.values[fmt.Sprintf("a%d.beta", layer)][0]))
	for _, channel := range x {
		for p, v := range channel {
			channel[p] = v / (1 + math.Exp(-slope*v)) / 1.1
		}
	}
	return x
}

// addBand adds one band of a Fourier layer to y.
func (r reference) addBand(y, x [][]float64, name string, high bool, height, width int) {
	shape, w := r.shapes[name], r.values[name]
	cols := shape[len(shape)-2]
	modes := len(w) / (2 * len(x) * len(y))
	for m := range modes {
		kx, ky := m/cols, m%cols
		if high {
			kx -= modes / cols
		}
		wave := make([]complex128, height*width)
		for p := range wave {
			wave[p] = cmplx.Rect(1, 2*math.Pi*(float64(kx*(p/width))/float64(height)+float64(ky*(p%width))/float64(width)))
		}
		copies := 2.0
		if ky == 0 || 2*ky == width {
			copies = 1
		}
		for i := range x {
			var amplitude complex128
			for p, v := range x[i] {
				amplitude += complex(v, 0) * cmplx.Conj(wave[p])
			}
			for o := range y {
				at := 2 * ((i*len(y)+o)*modes + m)
				for p := range wave {
					y[o][p] += copies * real(amplitude*complex(w[at], w[at+1])*wave[p]) / float64(len(wave))
				}
			}
		}
	}
}

func TestMLPMatchesItsDefinition(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, points := range []int{1, 7, 700} {
		l := MLP(3, 2, 21, 4, Swish)
		weights, x := normals(rng, Size(l.Params()), 0.4), normals(rng, 3*points, 1)
		r, want := newReference(l, weights), channelsOf(x, points)
		for i := range 3 {
			want = r.swish(i, r.dense(fmt.Sprint("l", i), want))
		}
		checkClose(t, "the output", evaluate(l, weights, Tensor{x, 1, 3}).Data, slices.Concat(r.dense("l3", want)...), 1e-5)
	}
}

func TestFNOMatchesItsDefinition(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, grid := range [][]int{{12, 16}, {4, 4}, {7, 5}, {9, 34}, {6}, {37}} {
		l := FNO(FNOConfig{In: 2, Out: 2, Width: 3, Modes: 5, Head: 11, Grid: grid, Coordinates: true, Act: Swish})
		p := newPlane(grid)
		weights, x := normals(rng, Size(l.Params()), 0.4), normals(rng, 2*p.points(), 1)
		r, h := newReference(l, weights), channelsOf(x, p.points())
		stride := p.points()
		for _, n := range grid {
			stride /= n
			coordinate := make([]float64, p.points())
			for i := range coordinate {
				coordinate[i] = float64(i/stride%n) / float64(n-1)
			}
			h = append(h, coordinate)
		}
		h = r.dense("lift", h)
		for i := range 4 {
			name := fmt.Sprint("f", i)
			z := r.dense(name, h)
			for band, suffix := range []string{".low", ".high"}[:len(grid)] {
				r.addBand(z, h, name+suffix, band == 1, p.height, p.width)
			}
			if i == 3 {
				z = r.dense("head", z)
			}
			h = r.swish(i, z)
		}
		checkClose(t, fmt.Sprint("the output on ", grid), evaluate(l, weights, Tensor{x, 1, 2}).Data, slices.Concat(r.dense("out", h)...), 1e-5)
	}
}

func TestMonomialsAreGraded(t *testing.T) {
	got := evaluate(Monomials(2, 3), nil, Tensor{[]float32{2, 3}, 1, 2}).Data
	checkClose(t, "the monomials", got, []float32{2, 3, 4, 6, 9, 8, 12, 18, 27}, 0)
	got = evaluate(Monomials(2, 2), nil, Tensor{[]float32{2, 5, 3, 7}, 1, 2}).Data
	checkClose(t, "the monomials of a field", got, []float32{2, 5, 3, 7, 4, 25, 6, 35, 9, 49}, 0)
	if n := MonomialCount(5, 4); n != 125 {
		t.Errorf("MonomialCount(5, 4) = %d, want 125", n)
	}
}

func TestDiffusionOfAPlaneWave(t *testing.T) {
	const height, width = 6, 20
	const rate, driftX, driftY, stretch, corners = 0.7, 0.2, -0.3, 0.1, 0.4
	a, b := 2*math.Pi/height, 3*2*math.Pi/width
	xx, yy := 2*math.Cos(b)-2, 2*math.Cos(a)-2
	x, want := make([]float32, height*width), make([]float64, height*width)
	for p := range x {
		sin, cos := math.Sincos(a*float64(p/width) + b*float64(p%width))
		x[p] = float32(sin)
		want[p] = sin*(rate*(xx+yy)+stretch*(xx-yy)+corners*xx*yy/4) + cos*(driftX*math.Sin(b)+driftY*math.Sin(a))
	}
	got := evaluate(Diffusion("d", 1, 1, []int{height, width}, false), []float32{rate, driftX, driftY, stretch, corners}, Tensor{x, 1, 1})
	checkClose(t, "the rate", got.Data, want, 1e-5)
}

func TestWalls(t *testing.T) {
	x := Tensor{[]float32{1, 2, 4, 8}, 1, 1}
	for name, c := range map[string]struct{ walls, want []float32 }{
		"no flux":      {[]float32{0, 0, 0, 0, 0, 0}, []float32{1, 1, 2, -4}},
		"fixed values": {[]float32{-1, 0, 5, -1, 0, 7}, []float32{5, 1, 2, -5}},
		"held edges":   {[]float32{1, -1, 0, 1, -1, 0}, []float32{0, 1, 2, 0}},
	} {
		checkClose(t, name, evaluate(Diffusion("d", 1, 1, []int{4}, true), append(c.walls, 1, 0), x).Data, c.want, 1e-6)
	}
	// With no flux, a unit in a corner has two neighbours to spread to.
	corner, weights := make([]float32, 20), make([]float32, 12+5)
	corner[4], weights[12] = 1, 1
	got := evaluate(Diffusion("d", 1, 1, []int{4, 5}, true), weights, Tensor{corner, 1, 1})
	checkClose(t, "a corner", got.Data, []float32{3: 1, 4: -2, 9: 1, 19: 0}, 1e-6)
}
