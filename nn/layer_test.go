package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/kernels"
)

func normals(rng *rand.Rand, n int, scale float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(scale * rng.NormFloat64())
	}
	return x
}

// checkClose compares relative to the largest wanted value.
func checkClose[T float32 | float64](t *testing.T, what string, got []float32, want []T, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	var largest, worst float64
	for i, w := range want {
		largest, worst = max(largest, math.Abs(float64(w))), max(worst, math.Abs(float64(got[i])-float64(w)))
	}
	if !(worst <= tolerance*largest) {
		t.Errorf("%s is off by %g in %g", what, worst, largest)
	}
}

// evaluate runs l on a fresh Op and a tape whose arena is full of NaN.
func evaluate(l Layer, weights []float32, x Tensor) Tensor {
	op := l.New()
	op.Load(weights)
	return op.Forward(dirtyTape(false), x)
}

func dirtyTape(record bool) *Tape {
	var tape Tape
	junk := tape.Alloc(1 << 15)
	for i := range junk {
		junk[i] = float32(math.NaN())
	}
	tape.Reset(record)
	return &tape
}

// checkLayer holds a layer to the contract of Op, on random weights and an input
// of the given shape: derivatives against finite differences, the three kinds of
// Grad against each other, independent rows, and no allocation.
func checkLayer(t *testing.T, l Layer, rows, channels, points int) {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	size := Size(l.Params())
	weights, x := normals(rng, size, 0.3), Tensor{normals(rng, rows*channels*points, 1), rows, channels}
	op, tape := l.New(), dirtyTape(true)
	op.Load(normals(rng, size, 1))
	op.Forward(dirtyTape(false), x)
	op.Load(weights)
	y := op.Forward(tape, x)
	dy := Tensor{normals(rng, len(y.Data), 1), rows, y.Channels}
	before := slices.Concat(x.Data, y.Data, dy.Data, weights)
	backward := func(g Grad) []float32 {
		tape.Rewind()
		dx := op.Backward(tape, dy, g)
		op.Flush(g)
		return dx.Data
	}
	grad, each := make([]float32, size), make([]float32, rows*(size+3))
	dx := backward(Grad{Data: grad})
	checkClose(t, "dx with no Grad", backward(Grad{}), dx, 1e-6)
	checkClose(t, "dx with a Grad for each row", backward(Grad{each, size + 3}), dx, 1e-6)
	if tape.cursor != 0 || !slices.Equal(before, slices.Concat(x.Data, y.Data, dy.Data, weights)) {
		t.Error("Backward left tensors on the stack, or changed what is not its own")
	}

	loss := func() float64 { return kernels.Dot(evaluate(l, weights, x).Data, dy.Data) }
	noise := 1e-3 * math.Sqrt(kernels.Dot(y.Data, y.Data))
	checkSlope(t, "x", rng, x.Data, dx, loss, noise)
	offset := 0
	for _, p := range l.Params() {
		checkSlope(t, p.Name, rng, weights[offset:][:p.Size()], grad[offset:][:p.Size()], loss, noise)
		offset += p.Size()
	}

	// Row by row on one tape, on top of an earlier gradient.
	tape.Reset(true)
	for r := range rows {
		if !slices.Equal(op.Forward(tape, Tensor{x.sample(r), 1, channels}).Data, evaluate(l, weights, x).sample(r)) {
			t.Errorf("row %d depends on the rest of the batch", r)
		}
	}
	twice := slices.Clone(grad)
	for r := rows - 1; r >= 0; r-- {
		op.Backward(tape, Tensor{dy.sample(r), 1, dy.Channels}, Grad{Data: twice})
	}
	op.Flush(Grad{Data: twice})
	kernels.Scale(twice, 0.5, twice)
	checkClose(t, "the gradient summed over calls", twice, grad, 1e-4)
	tape.Rewind()
	for r := rows - 1; r >= 0; r-- {
		own := make([]float32, size+3)
		op.Backward(tape, Tensor{dy.sample(r), 1, dy.Channels}, Grad{Data: own})
		op.Flush(Grad{Data: own})
		checkClose(t, "a row's own gradient", each[r*len(own):][:len(own)], own, 1e-4)
	}

	round := func() {
		tape.Reset(true)
		op.Load(weights)
		op.Forward(tape, x)
		backward(Grad{Data: grad})
		backward(Grad{each, size + 3})
	}
	if n := testing.AllocsPerRun(2, round); n != 0 {
		t.Errorf("a warm round allocates %v times", n)
	}
}

// checkSlope compares grad with a central difference along a random direction.
func checkSlope(t *testing.T, name string, rng *rand.Rand, values, grad []float32, loss func() float64, noise float64) {
	t.Helper()
	const h = 2e-3
	start, direction := slices.Clone(values), normals(rng, len(values), 1)
	at := func(step float32) float64 {
		defer copy(values, start)
		kernels.Axpy(values, step, direction)
		return loss()
	}
	got, want := kernels.Dot(grad, direction), (at(h)-at(-h))/(2*h)
	if !(math.Abs(got-want) <= 3e-3*math.Abs(want)+noise) {
		t.Errorf("the slope in %s is %g, but finite differences give %g", name, got, want)
	}
}

func pendulum(withVJP bool) Layer {
	config := FuncConfig{
		Out: 2, Constants: []Param{Scalar("gravity", 1)},
		Eval: func(y, x, c []float64) { y[0], y[1] = x[1], -c[0]*math.Sin(x[0]) },
	}
	if withVJP {
		config.VJP = func(dx, dc, dy, x, c []float64) {
			dx[0], dx[1], dc[0] = -dy[1]*c[0]*math.Cos(x[0]), dy[0], -dy[1]*math.Sin(x[0])
		}
	}
	return Func(config)
}

func TestLayersKeepTheContract(t *testing.T) {
	fno := func(coordinates bool, act Activation, grid ...int) Layer {
		return FNO(FNOConfig{In: 2, Out: 1, Width: 3, Modes: 4, Head: 7, Grid: grid, Coordinates: coordinates, Act: act})
	}
	for _, c := range []struct {
		name                   string
		layer                  Layer
		rows, channels, points int
	}{
		{"dense", Dense("d", 3, 5, Linear), 4, 3, 1},
		{"dense with swish", Dense("d", 3, 18, Swish), 4, 3, 1},
		{"dense field", Dense("d", 3, 5, Swish), 2, 3, 300},
		{"mlp", MLP(2, 2, 19, 4, Swish), 5, 2, 1},
		{"tall mlp", MLP(3, 2, 16, 3, SiLU), 70, 3, 1},
		{"mlp field", MLP(3, 2, 17, 3, Swish), 2, 3, 531},
		{"polynomial", Chain(Monomials(3, 3), Dense("d", 19, 2, Linear)), 5, 3, 1},
		{"monomials of a field", Monomials(2, 4), 2, 2, 21},
		{"sum", Sum(Scaled(MLP(2, 2, 5, 2, SiLU), 0.3), Named("b.", MLP(2, 2, 4, 3, Swish)), pendulum(true)), 3, 2, 1},
		{"differenced function", pendulum(false), 3, 2, 1},
		{"fno", fno(true, Swish, 10, 18), 2, 2, 180},
		{"head", newHead(denseShape{"l0", "a0", 3, 53, Swish}, denseShape{"l1", "", 53, 2, Linear}), 2, 3, 531},
		{"fno on a small grid", fno(false, SiLU, 5, 4), 2, 2, 20},
		{"fno on one axis", fno(true, Swish, 23), 2, 2, 23},
		{"diffusion", Diffusion("d", 3, 2, []int{5, 19}, false), 2, 3, 95},
		{"diffusion on one axis", Diffusion("d", 1, 1, []int{33}, false), 2, 1, 33},
		{"walls", Diffusion("d", 3, 2, []int{4, 17}, true), 2, 3, 68},
		{"walls on one axis", Diffusion("d", 2, 2, []int{9}, true), 2, 2, 9},
		{"forcing", Forcing("f", 2, []int{4, 5}), 3, 3, 20},
	} {
		t.Run(c.name, func(t *testing.T) { checkLayer(t, c.layer, c.rows, c.channels, c.points) })
	}
}
