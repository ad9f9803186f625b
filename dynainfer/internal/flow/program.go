package flow

import (
	"slices"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/ode"
)

// mostLaneWeights is the largest network whose step runs on lanes. Beyond it the
// program leaves the second cache, and matrix products are faster, unless it is sparse.
const mostLaneWeights = 4096

// derived returns what build gives for a base, which is worked out once.
func derived[T any](b *model.Base, key any, build func() T) T {
	once, ok := b.Derived.Load(key)
	if !ok {
		once, _ = b.Derived.LoadOrStore(key, sync.OnceValue(build))
	}
	return once.(func() T)()
}

type onLanesKey struct{}

// OnLanes reports whether a base takes its steps with a row in each vector lane.
func OnLanes(b *model.Base) bool {
	return len(b.Arch.Grid) == 0 && (b.Weights <= mostLaneWeights || b.Arch.Couplings != nil) && derived(b, onLanesKey{}, func() bool {
		g := lanes.NewGraph()
		return lanes.Trace(b.Layer, g, g.Input(b.Arch.Variables()), g.Input(b.Weights)) != nil
	})
}

// Input banks of a step's program.
const (
	inVarying = iota // weights in which environments differ
	inCommon         // the others
	inStep           // the state, the interval's length, and the inputs at its two ends
	inPart           // where the step begins and ends, as shares of the interval
	inCarry          // the output of the step before, or the adjoint
)

// product is what a step's program computes.
type product int

const (
	change     product = iota // Φ(x) − x
	transition                // that, and then Φ'(x)
	gradient                  // given an adjoint, its pull on the state; and on the weights
	products
)

type programKey struct {
	method  *ode.Tableau
	product product
	// continued steps go on from the output of the one before.
	continued bool
}

// compile writes one Runge-Kutta step as formulas.
func (key programKey) compile(b *model.Base) *lanes.Program[float32] {
	g, d, inputs := lanes.NewGraph(), b.Arch.States, b.Arch.Inputs
	weights := weightBanks(g, b)
	step, over := g.Input(d+1+2*inputs), g.Uniform(2)
	x, first, last := step[:d], step[d+1:][:inputs], step[d+1+inputs:]
	share := g.Sub(over[1], over[0])
	h := g.Mul(step[d], share)

	// Each row of a bundle is a channel's displacement and then its slopes in x.
	start := lanes.Zeros(d, 1+d)
	for i := range d {
		start[i][1+i] = g.Const(1)
	}
	if key.continued {
		carry := lanes.Rows(g.Input(d+d*d), d)
		for i := range d {
			start[i] = slices.Concat(carry[0][i:i+1], carry[1+i])
		}
	}
	if key.product != transition {
		start = start.T()[:1].T()
	}
	// at returns the variables of some states, at a share of the step.
	at := func(states []lanes.Value, when float64) []lanes.Value {
		variables, time := slices.Clone(states[:d]), g.Add(over[0], g.Mul(share, g.Const(when)))
		for j := range inputs {
			variables = append(variables, g.Add(first[j], g.Mul(time, g.Sub(last[j], first[j]))))
		}
		return variables
	}
	// apply returns the bundle of a function of those variables, at a bundle.
	apply := func(f func(variables []lanes.Value) []lanes.Value, bundle lanes.Matrix, when float64) lanes.Matrix {
		columns, states := bundle.T(), make([]lanes.Value, d)
		for i := range d {
			states[i] = g.Variable(g.Add(x[i], columns[0][i]))
		}
		out := lanes.Matrix{f(at(states, when))}
		if key.product == transition {
			out = append(out, g.Product(g.Jacobian(out[0], states), columns[1:].T()).T()...)
		}
		return out.T()
	}
	rate := func(variables []lanes.Value) []lanes.Value { return lanes.Trace(b.Layer, g, variables, weights) }
	var rates []lanes.Matrix
	shares := key.method.B
	if key.method.Implicit() {
		shares, rates = []float64{1}, []lanes.Matrix{apply(func(variables []lanes.Value) []lanes.Value {
			return implicitRate(g, key.method, h, variables[:d], func(states []lanes.Value, when float64) []lanes.Value { return rate(at(states, when)) })
		}, start, 0)}
	}
	for stage := len(rates); stage < len(shares); stage++ {
		rates = append(rates, apply(rate, combine(g, start, h, key.method.A[stage], rates), key.method.C[stage]))
	}
	end := combine(g, start, h, shares, rates)
	if eq := b.Arch.Equation; eq.Sets() {
		corrections := func(variables []lanes.Value) []lanes.Value { return eq.Corrections(g, variables, weights, step[d]) }
		end = combine(g, end, g.Const(1), []float64{1}, []lanes.Matrix{apply(corrections, end, 1)})
	}
	end = end.T()
	switch key.product {
	case change:
		return lanes.Compile[float32](g, end[0])
	case transition:
		return lanes.Compile[float32](g, slices.Concat(end[0], end[1:].T().Flat()))
	}
	pulls := g.Gradient(end[0], g.Input(d), slices.Concat(x, weights))
	return lanes.Compile[float32](g, pulls[:d], pulls[d:])
}

// weightBanks declares the two banks of weights, and returns the weights in order.
func weightBanks(g *lanes.Graph, b *model.Base) (weights []lanes.Value) {
	varying := g.Input(b.Varying())
	common := g.Uniform(b.Weights - len(varying))
	for _, k := range b.Blocks {
		bank := &common
		if k.Varies() {
			bank = &varying
		}
		weights, *bank = append(weights, (*bank)[:k.N]...), (*bank)[k.N:]
	}
	return weights
}

// combine returns start + h·Σ coefficients[s]·rates[s].
func combine(g *lanes.Graph, start lanes.Matrix, h lanes.Value, coefficients []float64, rates []lanes.Matrix) lanes.Matrix {
	out, factors, terms := lanes.Zeros(len(start), len(start[0])), make([]lanes.Value, len(coefficients)), make([]lanes.Value, len(coefficients))
	for s, c := range coefficients {
		factors[s] = g.Mul(h, g.Const(c))
	}
	for i, row := range start {
		for j, v := range row {
			for s := range terms {
				terms[s] = rates[s][i][j]
			}
			out[i][j] = g.Add(v, g.Dot(factors, terms))
		}
	}
	return out
}
