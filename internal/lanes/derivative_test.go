package lanes

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// define computes every node in float64 by its definition, with one input moved.
func define(g *Graph, pool []formula, moved int, by float64) func(Value) float64 {
	values := make([]float64, len(g.nodes))
	of := func(v Value) float64 {
		if v.negative() {
			return -values[v.node()]
		}
		return values[v.node()]
	}
	for i, f := range pool[:2*inputs] {
		if values[f.node()] = f.want; i == moved {
			values[f.node()] += by
		}
	}
	for i, n := range g.nodes {
		switch a := g.arguments(i); n.kind {
		case input, uniform:
		case constant:
			values[i] = n.number
		case variable:
			values[i] = of(a[0])
		case opSum:
			for pair := range slices.Chunk(a, 2) {
				values[i] += of(pair[0]) * of(pair[1])
			}
		case opDiv:
			values[i] = of(a[0]) / of(a[1])
		case opIfLess:
			if values[i] = of(a[3]); of(a[0]) < of(a[1]) {
				values[i] = of(a[2])
			}
		default:
			values[i] = functions[n.kind](of(a[0]))
		}
	}
	return of
}

func TestDerivativesMatchFiniteDifferences(t *testing.T) {
	const h = 1e-7
	for seed := range 60 {
		r := rand.New(rand.NewPCG(2, uint64(seed)))
		g, pool := randomGraph(r, 60, true)
		var wrt, outputs, seeds []Value
		for _, f := range pool[:2*inputs] {
			wrt = append(wrt, f.Value)
		}
		for _, f := range pool[len(pool)-12:] {
			outputs, seeds = append(outputs, f.Value), append(seeds, pool[r.IntN(len(pool))].Value)
		}
		jacobian, gradient := g.Jacobian(outputs, wrt), g.Gradient(outputs, seeds, wrt)
		here := define(g, pool, 0, 0)
		for j := range wrt {
			up, down, total := define(g, pool, j, h), define(g, pool, j, -h), 0.0
			for i, out := range outputs {
				want := (up(out) - down(out)) / (2 * h)
				total += here(seeds[i]) * want
				if got := here(jacobian[i][j]); !(math.Abs(got-want) < 1e-5) {
					t.Fatalf("seed %d: jacobian[%d][%d] = %g, want %g", seed, i, j, got, want)
				}
			}
			if got := here(gradient[j]); !(math.Abs(got-total) < 1e-5) {
				t.Fatalf("seed %d: gradient[%d] = %g, want %g", seed, j, got, total)
			}
		}
	}
}

func TestInnerValuesCountAsIndependent(t *testing.T) {
	g := NewGraph()
	x := g.Input(2)
	u, v, nothing := g.Neg(g.Mul(x[0], x[1])), g.Variable(x[0]), g.Variable(Value{})
	y := []Value{g.Add(g.Mul(u, v), g.Mul(nothing, x[1]))}
	wrt, want := []Value{u, v, nothing, x[0]}, []Value{v, u, x[1], {}}
	if got := g.Jacobian(y, wrt)[0]; !slices.Equal(got, want) {
		t.Errorf("Jacobian = %v, want %v", got, want)
	}
	if got := g.Gradient(y, []Value{g.Const(1)}, wrt); !slices.Equal(got, want) {
		t.Errorf("Gradient = %v, want %v", got, want)
	}
}
