package lanes

import (
	"math"
	"slices"
)

// Value is a quantity in a [Graph]. The zero Value is the constant 0.
type Value struct {
	ref int32 // twice the index of a node, plus 1 for its negative
}

var zero, one = Value{}, Value{2}

func valueOf(node int) Value { return Value{int32(2 * node)} }

func (v Value) node() int       { return int(v.ref >> 1) }
func (v Value) negative() bool  { return v.ref&1 != 0 }
func (v Value) unsigned() Value { return Value{v.ref &^ 1} }

// signed returns −v if by is negative, and otherwise v.
func (v Value) signed(by Value) Value {
	if v == zero {
		return v
	}
	return Value{v.ref ^ by.ref&1}
}

// kind tells what a node is: one of these, or the opcode that computes it.
type kind = opcode

const (
	constant kind = opcodes + iota
	input
	uniform
	variable
)

// node is one operation. The arguments of opSum are pairs of factors, where only
// the first of a pair may be negative. No other argument is negative.
type node struct {
	kind     kind
	from, to int32   // its arguments in Graph.args
	number   float64 // of a constant
}

// bank is a run of nodes that the caller fills.
type bank struct {
	kind        kind
	first, size int
}

// Graph is a set of formulas that share their common parts. It is not safe for
// concurrent use, except by [Compile].
type Graph struct {
	nodes []node // each after its arguments
	args  []Value
	banks []bank
	known map[uint64]Value // by the hash of a node
	pairs []Value          // scratch for the sum being made
}

// NewGraph returns an empty graph.
func NewGraph() *Graph {
	g := &Graph{known: map[uint64]Value{}}
	g.literal(0)
	g.literal(1)
	return g
}

func (g *Graph) arguments(node int) []Value { return g.args[g.nodes[node].from:g.nodes[node].to] }

func (g *Graph) fresh(k kind, number float64, args ...Value) Value {
	from := len(g.args)
	g.args = append(g.args, args...)
	g.nodes = append(g.nodes, node{k, int32(from), int32(len(g.args)), number})
	return valueOf(len(g.nodes) - 1)
}

func mix(hash, word uint64) uint64 {
	hash = (hash ^ word) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32
}

// shared returns a node with these contents, which is new only if there is none.
func (g *Graph) shared(k kind, number float64, args ...Value) Value {
	bits := math.Float64bits(number)
	hash := mix(mix(1, uint64(k)), bits)
	for _, a := range args {
		hash = mix(hash, uint64(a.ref))
	}
	if v, ok := g.known[hash]; ok {
		if n := g.nodes[v.node()]; n.kind == k && math.Float64bits(n.number) == bits && slices.Equal(g.arguments(v.node()), args) {
			return v
		}
	}
	v := g.fresh(k, number, args...)
	g.known[hash] = v
	return v
}

func (g *Graph) literal(c float64) Value { return g.shared(constant, c) }

// number returns the value of a constant.
func (g *Graph) number(v Value) (c float64, isConstant bool) {
	n := &g.nodes[v.node()]
	if v.negative() {
		return -n.number, n.kind == constant
	}
	return n.number, n.kind == constant
}

// positive returns v as a node of its own, with no sign in the handle.
func (g *Graph) positive(v Value) Value {
	if !v.negative() {
		return v
	}
	if c, ok := g.number(v); ok {
		return g.literal(c)
	}
	return g.shared(opSum, 0, g.Neg(one), v.unsigned())
}

func (g *Graph) bank(k kind, n int) []Value {
	g.banks = append(g.banks, bank{k, len(g.nodes), n})
	values := make([]Value, n)
	for i := range values {
		values[i] = g.fresh(k, 0)
	}
	return values
}

// Input adds a bank of n inputs, each with a value for every lane.
func (g *Graph) Input(n int) []Value { return g.bank(input, n) }

// Uniform adds a bank of n inputs, each with one value for all lanes.
func (g *Graph) Uniform(n int) []Value { return g.bank(uniform, n) }

// Const returns the constant c.
func (g *Graph) Const(c float64) Value {
	if c < 0 {
		return g.Neg(g.literal(-c))
	}
	return g.literal(math.Abs(c))
}

// Variable returns the value of a under a new identity, which folding and sharing
// never look through, so that it is safe to differentiate by. It costs nothing to run.
func (g *Graph) Variable(a Value) Value { return g.fresh(variable, 0, g.positive(a)) }

// Neg returns −a.
func (g *Graph) Neg(a Value) Value { return a.signed(Value{1}) }

// Add returns the sum of the terms.
func (g *Graph) Add(terms ...Value) Value {
	pairs := g.pairs[:0]
	for _, t := range terms {
		pairs = append(pairs, one, t)
	}
	g.pairs = pairs
	return g.sum(pairs)
}

// Sub returns a − b.
func (g *Graph) Sub(a, b Value) Value { return g.Add(a, g.Neg(b)) }

// Mul returns a·b.
func (g *Graph) Mul(a, b Value) Value { return g.sum([]Value{a, b}) }

// Dot returns Σ a[i]·b[i].
func (g *Graph) Dot(a, b []Value) Value {
	if len(a) != len(b) {
		panic("lanes: lengths do not agree")
	}
	pairs := g.pairs[:0]
	for i := range a {
		pairs = append(pairs, a[i], b[i])
	}
	g.pairs = pairs
	return g.sum(pairs)
}

// longestSum bounds the terms of one instruction, and so the work of one call of assembly.
const longestSum = 1024

// sum returns the sum of the products of pairs of factors, which it overwrites.
func (g *Graph) sum(pairs []Value) Value {
	kept, offset := pairs[:0], 0.0
	for i := 0; i < len(pairs); i += 2 {
		a, b := pairs[i], pairs[i+1]
		if a == zero || b == zero {
			continue
		}
		if a.ref > b.ref {
			a, b = b, a
		}
		if y, ok := g.number(b); ok {
			if x, ok := g.number(a); ok {
				offset += x * y
				continue
			}
		}
		kept = append(kept, a.signed(b), b.unsigned())
	}
	if len(kept) == 0 {
		return g.Const(offset)
	}
	if offset != 0 {
		c := g.Const(offset)
		kept = append(kept, one.signed(c), c.unsigned())
	}
	switch {
	case len(kept) == 2:
		sign := kept[0]
		if sign.unsigned() == one {
			return kept[1].signed(sign)
		}
		return g.shared(opSum, 0, sign.unsigned(), kept[1]).signed(sign)
	case len(kept) == 4 && kept[1].ref > kept[3].ref:
		return g.shared(opSum, 0, kept[2], kept[3], kept[0], kept[1])
	case len(kept) > 2*longestSum:
		var parts []Value
		for part := range slices.Chunk(kept, 2*longestSum) {
			parts = append(parts, one, g.shared(opSum, 0, part...))
		}
		return g.sum(parts)
	}
	return g.shared(opSum, 0, kept...)
}

// Div returns a/b.
func (g *Graph) Div(a, b Value) Value {
	x, constantA := g.number(a)
	y, constantB := g.number(b)
	switch {
	case constantA && constantB:
		return g.Const(x / y)
	case a == zero || b.unsigned() == one:
		return a.signed(b)
	}
	return g.shared(opDiv, 0, a.unsigned(), b.unsigned()).signed(a).signed(b)
}

// IfLess returns then where a < b, and otherwise elsewhere, as where a or b is NaN.
// A NaN in the branch not taken has no effect.
func (g *Graph) IfLess(a, b, then, otherwise Value) Value {
	x, constantA := g.number(a)
	y, constantB := g.number(b)
	switch {
	case constantA && constantB && x < y:
		return then
	case constantA && constantB || a == b || then == otherwise:
		return otherwise
	}
	return g.shared(opIfLess, 0, g.positive(a), g.positive(b), g.positive(then), g.positive(otherwise))
}

// Min returns the lesser of a and b, or a if either is NaN.
func (g *Graph) Min(a, b Value) Value { return g.IfLess(b, a, b, a) }

// Max returns the greater of a and b, or a if either is NaN.
func (g *Graph) Max(a, b Value) Value { return g.IfLess(a, b, b, a) }

// Abs returns |a|.
func (g *Graph) Abs(a Value) Value { return g.Max(a.unsigned(), g.Neg(a.unsigned())) }

// functions defines the opcodes of one argument.
var functions = [opcodes]func(float64) float64{
	opSqrt: math.Sqrt, opLog: math.Log, opExp: math.Exp, opSin: math.Sin, opCos: math.Cos, opTanh: math.Tanh,
	opSigmoid: func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
}

func (g *Graph) apply(op opcode, a Value) Value {
	if x, ok := g.number(a); ok {
		return g.Const(functions[op](x))
	}
	return g.shared(op, 0, g.positive(a))
}

// Sqrt returns √a.
func (g *Graph) Sqrt(a Value) Value { return g.apply(opSqrt, a) }

// Log returns the natural logarithm of a.
func (g *Graph) Log(a Value) Value { return g.apply(opLog, a) }

// Exp returns eᵃ.
func (g *Graph) Exp(a Value) Value { return g.apply(opExp, a) }

// Sin returns the sine of a.
func (g *Graph) Sin(a Value) Value { return g.apply(opSin, a) }

// Cos returns the cosine of a.
func (g *Graph) Cos(a Value) Value { return g.apply(opCos, a) }

// Tanh returns the hyperbolic tangent of a.
func (g *Graph) Tanh(a Value) Value { return g.apply(opTanh, a) }

// Sigmoid returns 1/(1 + e⁻ᵃ).
func (g *Graph) Sigmoid(a Value) Value { return g.apply(opSigmoid, a) }
