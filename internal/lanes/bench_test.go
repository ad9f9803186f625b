package lanes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/internal/processor"
)

type field func(x []Value) []Value

func affine(g *Graph, weights []Value, rows int, x []Value) (y []Value) {
	for row := range slices.Chunk(weights[:rows*(len(x)+1)], len(x)+1) {
		y = append(y, g.Add(row[0], g.Dot(row[1:], x)))
	}
	return y
}

func quadratic(g *Graph, n int) field {
	weights := g.Uniform(n * (n + 1) * (n + 2) / 2)
	return func(x []Value) []Value {
		terms := slices.Clone(x)
		for i := range x {
			for _, y := range x[i:] {
				terms = append(terms, g.Mul(x[i], y))
			}
		}
		return affine(g, weights, n, terms)
	}
}

func perceptron(g *Graph, n, hidden int) field {
	weights := [][]Value{g.Uniform(hidden * (n + 1)), g.Uniform(hidden * (hidden + 1)), g.Uniform(n * (hidden + 1))}
	return func(x []Value) []Value {
		for _, w := range weights[:2] {
			x = affine(g, w, hidden, x)
			for i := range x {
				x[i] = g.Mul(x[i], g.Sigmoid(x[i]))
			}
		}
		return affine(g, weights[2], n, x)
	}
}

// rungeKutta returns a step of the fourth order, with its Jacobian.
func rungeKutta(g *Graph, n int, f field) []Value {
	x, dt := g.Input(n), g.Input(1)[0]
	y, k := slices.Clone(x), make([]Value, n)
	for stage, weight := range []float64{1, 2, 2, 1} {
		for i := range k {
			k[i] = g.Add(x[i], g.Mul(g.Mul(dt, g.Const([]float64{0, 0.5, 0.5, 1}[stage])), k[i]))
		}
		k = f(k)
		for i := range y {
			y[i] = g.Add(y[i], g.Mul(g.Mul(dt, g.Const(weight/6)), k[i]))
		}
	}
	return append(y, slices.Concat(g.Jacobian(y, x)...)...)
}

// cholesky returns the factor of I + AAᵀ.
func cholesky(g *Graph, n int) []Value {
	a, l := slices.Collect(slices.Chunk(g.Input(n*n), n)), make([][]Value, n)
	for j := range n {
		pivot := g.Div(one, g.Sqrt(g.Add(one, g.Dot(a[j], a[j]), g.Neg(g.Dot(l[j], l[j])))))
		for i := j + 1; i < n; i++ {
			l[i] = append(l[i], g.Mul(pivot, g.Sub(g.Dot(a[i], a[j]), g.Dot(l[i], l[j]))))
		}
		l[j] = append(l[j], pivot)
	}
	return slices.Concat(l...)
}

func filled[T float32 | float64](p *Program[T]) *Machine[T] {
	m := p.New()
	for bank := range p.inputs {
		for i := range m.In(bank) {
			m.In(bank)[i] = T(rand.NormFloat64() / 10)
		}
	}
	return m
}

func benchmark[T float32 | float64](b *testing.B, name string, build func(g *Graph) []Value) {
	g := NewGraph()
	outputs := build(g)
	p := Compile[T](g, outputs)
	measure := func(name string, call func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				call()
			}
			b.ReportMetric(float64(p.Terms()), "terms")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*p.Terms()), "ns/term")
		})
	}
	measure(name+"/build", func() { build(NewGraph()) })
	measure(name+"/compile", func() { Compile[T](g, outputs) })
	for _, tier := range processor.Tiers() {
		tier.Use(b)
		measure(name+"/"+tier.String(), filled(p).Run)
	}
}

func BenchmarkLanes(b *testing.B) {
	benchmark[float32](b, "copy", func(g *Graph) []Value { return g.Input(1) })
	for _, n := range []int{2, 3, 6, 12} {
		benchmark[float32](b, fmt.Sprint("quadratic", n), func(g *Graph) []Value { return rungeKutta(g, n, quadratic(g, n)) })
		benchmark[float32](b, fmt.Sprint("mlp", n), func(g *Graph) []Value { return rungeKutta(g, n, perceptron(g, n, 32)) })
		benchmark[float64](b, fmt.Sprint("cholesky", n), func(g *Graph) []Value { return cholesky(g, n) })
	}
}
