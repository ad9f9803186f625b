package formula

import (
	"math"

	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// Trace writes e onto a graph. Logarithms, roots and fractional powers take an argument
// that is not positive as a tiny one, since noise puts estimates of a small state there.
func (e Expr) Trace(g *lanes.Graph, variables, parameters []lanes.Value) lanes.Value {
	v, size := e.TraceSized(g, variables, parameters)
	return g.Mul(g.Const(size), v)
}

// TraceSized is Trace with the result as v·size. Constant factors gather in size, so that
// v stays within float32 whatever the units are.
func (e Expr) TraceSized(g *lanes.Graph, variables, parameters []lanes.Value) (v lanes.Value, size float64) {
	one := g.Const(1)
	switch e.Op {
	case OpNumber:
		return one, e.Value
	case OpVariable:
		return variables[e.Index], 1
	case OpParameter:
		return parameters[e.Index], 1
	}
	args, sizes := make([]lanes.Value, len(e.Args)), make([]float64, len(e.Args))
	for i, arg := range e.Args {
		args[i], sizes[i] = arg.TraceSized(g, variables, parameters)
	}
	v, size = args[0], sizes[0]
	switch e.Op {
	case OpSum:
		return traceSum(g, args, sizes)
	case OpProduct:
		for i := 1; i < len(args); i++ {
			v, size = g.Mul(v, args[i]), size*sizes[i]
		}
		return v, size
	case OpNegative:
		return v, -size
	case OpQuotient:
		return g.Div(v, args[1]), size / sizes[1]
	case OpPower:
		if args[1] == one {
			return tracePower(g, v, size, sizes[1])
		}
		return g.Exp(g.Mul(g.Mul(g.Const(sizes[1]), args[1]), traceLog(g, v, size))), 1
	case Sqrt:
		return tracePower(g, v, size, 0.5)
	case Abs:
		return g.Abs(v), math.Abs(size)
	case Log:
		return traceLog(g, v, size), 1
	}
	apply := map[Op]func(lanes.Value) lanes.Value{Exp: g.Exp, Sin: g.Sin, Cos: g.Cos, Tanh: g.Tanh}[e.Op]
	if v = g.Mul(g.Const(size), v); e.Op == Exp {
		// A sigmoid's slope must stay finite far along its tail.
		const largest = 40
		v = g.Min(v, g.Const(largest))
	}
	return apply(v), 1
}

func traceSum(g *lanes.Graph, terms []lanes.Value, sizes []float64) (lanes.Value, float64) {
	largest, shares := math.SmallestNonzeroFloat64, make([]lanes.Value, len(terms))
	for _, size := range sizes {
		largest = max(largest, math.Abs(size))
	}
	for i, size := range sizes {
		shares[i] = g.Const(size / largest)
	}
	return g.Dot(shares, terms), largest
}

// positive returns v·size over the magnitude of size, or a tiny value if that is less.
func positive(g *lanes.Graph, v lanes.Value, size float64) lanes.Value {
	const tiny = 1e-18
	if size < 0 {
		v = g.Neg(v)
	}
	return g.Max(v, g.Const(tiny))
}

func traceLog(g *lanes.Graph, v lanes.Value, size float64) lanes.Value {
	return g.Add(g.Log(positive(g, v, size)), g.Const(math.Log(math.Abs(size))))
}

func tracePower(g *lanes.Graph, v lanes.Value, size, power float64) (lanes.Value, float64) {
	const mostFactors = 64
	switch n := math.Abs(power); {
	case power == 0.5:
		return g.Sqrt(positive(g, v, size)), math.Sqrt(math.Abs(size))
	case n != math.Trunc(n) || n > mostFactors:
		return g.Exp(g.Mul(g.Const(power), g.Log(positive(g, v, size)))), math.Pow(math.Abs(size), power)
	}
	product := g.Const(1)
	for range int(math.Abs(power)) {
		product = g.Mul(product, v)
	}
	if power < 0 {
		product = g.Div(g.Const(1), product)
	}
	return product, math.Pow(size, power)
}
