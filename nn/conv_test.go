package nn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

var convCases = []struct {
	in, out, width int
	grid           []int
}{
	{2, 2, 16, []int{8, 8}},
	{1, 3, 5, []int{4, 4}},
	{3, 1, 19, []int{5, 7}},
	{2, 2, 3, []int{30, 50}},
	{1, 1, 4, []int{2, 3}},
	{2, 1, 9, []int{37}},
	{1, 2, 1, []int{4}},
}

// directConvNet is the network by its definition, in float64.
func directConvNet(params []Param, weights, input []float32, p plane, scale float64) []float64 {
	var x []float64
	for _, v := range input {
		x = append(x, float64(v))
	}
	n, taps := p.points(), p.taps()
	for _, param := range params {
		values := weights[:param.Size()]
		weights = weights[len(values):]
		switch param.Role {
		case Weight:
			in, y := param.Shape[1], make([]float64, param.Shape[0]*n)
			for k, w := range values {
				o, c, tap := k/taps/in, k/taps%in, k%taps
				for at := range n {
					i, j := (at/p.width+tap/3-1+p.height)%p.height, (at%p.width+tap%3-1+p.width)%p.width
					y[o*n+at] += float64(w) * x[c*n+i*p.width+j]
				}
			}
			x = y
		case Bias:
			for at := range x {
				x[at] += float64(values[at/n])
			}
		default:
			slope := math.Log1p(math.Exp(float64(values[0])))
			for at, v := range x {
				x[at] = v / (1 + math.Exp(-slope*v)) / 1.1
			}
		}
	}
	for at := range x {
		x[at] *= scale
	}
	return x
}

func TestConvNet(t *testing.T) {
	for _, c := range convCases {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			net, p, rng := ConvNet(c.in, c.out, c.width, c.grid, 0.25), newPlane(c.grid), rand.New(rand.NewPCG(3, 4))
			weights, x := normals(rng, Size(net.Params()), 0.3), normals(rng, c.in*p.points(), 1)
			want := directConvNet(net.Params(), weights, x, p, 0.25)
			checkClose(t, "y", evaluate(net, weights, Tensor{x, 1, c.in}).Data, want, 5e-6)
			checkLayer(t, net, 2, c.in, p.points())
		})
	}
}

func BenchmarkConvNet(b *testing.B) {
	for _, grid := range [][]int{{32, 32}, {30, 50}, {64, 64}, {128, 128}} {
		net, rng, points := ConvNet(2, 2, 64, grid, 1), rand.New(rand.NewPCG(1, 2)), grid[0]*grid[1]
		op, x := net.New(), Tensor{normals(rng, 2*points, 1), 1, 2}
		op.Load(normals(rng, Size(net.Params()), 0.05))
		g := Grad{Data: make([]float32, Size(net.Params()))}
		for _, pass := range []string{"forward", "gradient"} {
			b.Run(fmt.Sprintf("%dx%d/%s", grid[0], grid[1], pass), func(b *testing.B) {
				var tape Tape
				run := func() {
					tape.Reset(pass == "gradient")
					if op.Forward(&tape, x); tape.Recording() {
						op.Backward(&tape, x, g)
					}
				}
				run()
				for b.Loop() {
					run()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*points), "ns/point")
			})
		}
	}
}
