package nn

import (
	"math/rand/v2"
	"testing"
)

func paperFNO(modes int) Layer {
	return FNO(FNOConfig{In: 1, Out: 1, Width: 10, Modes: modes, Head: 128, Grid: []int{32, 32}, Coordinates: true, Act: Swish})
}

func BenchmarkLayer(b *testing.B) {
	for _, c := range []struct {
		name                   string
		layer                  Layer
		rows, channels, points int
	}{
		{"mlp64x4", MLP(2, 2, 64, 4, Swish), 4, 2, 1},
		{"mlp64x36", MLP(2, 2, 64, 4, Swish), 36, 2, 1},
		{"mlp16x19", MLP(2, 2, 16, 3, SiLU), 19, 2, 1},
		{"cubic2x19", Chain(Monomials(2, 3), Dense("d", 9, 2, Linear)), 19, 2, 1},
		{"cubic3x99", Chain(Monomials(3, 3), Dense("d", 19, 3, Linear)), 99, 3, 1},
		{"quadratic12x8", Chain(Monomials(12, 2), Dense("d", 90, 12, Linear)), 8, 12, 1},
		{"reaction", MLP(2, 2, 16, 3, SiLU), 1, 2, 1024},
		{"diffusion", Diffusion("d", 2, 2, []int{32, 32}, false), 1, 2, 1024},
		{"walls", Diffusion("d", 2, 2, []int{32, 32}, true), 1, 2, 1024},
		{"fno6", paperFNO(6), 1, 1, 1024},
		{"fno12", paperFNO(12), 1, 1, 1024},
	} {
		rng, size := rand.New(rand.NewPCG(1, 1)), Size(c.layer.Params())
		weights, grad := aligned(size), Grad{Data: aligned(size)}
		Initialize(weights, c.layer.Params(), rng)
		x := Tensor{normals(rng, c.rows*c.channels*c.points, 1), c.rows, c.channels}
		op, tape := c.layer.New(), new(Tape)
		op.Load(weights)
		b.Run(c.name+"/forward", func(b *testing.B) {
			for b.Loop() {
				tape.Reset(false)
				op.Forward(tape, x)
			}
		})
		b.Run(c.name+"/gradient", func(b *testing.B) {
			for b.Loop() {
				tape.Reset(true)
				op.Forward(tape, x)
				op.Backward(tape, x, grad)
			}
		})
	}
}

func BenchmarkOptimizer(b *testing.B) {
	params, rng := paperFNO(6).Params(), rand.New(rand.NewPCG(1, 1))
	weights, grad := normals(rng, Size(params), 1), normals(rng, Size(params), 1)
	for name, create := range optimizers {
		o := create(params)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				o.Step(weights, grad, 1e-3)
			}
		})
	}
}
