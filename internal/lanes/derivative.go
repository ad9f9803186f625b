package lanes

import "slices"

// between returns in order the nodes that depend on wrt and that the outputs depend on,
// without those of wrt. It marks them, and those of wrt, in varies, whose first
// entry is for the node first.
func (g *Graph) between(outputs, wrt []Value) (nodes []int, first int, varies []bool) {
	first = len(g.nodes)
	for _, w := range wrt {
		if g.nodes[w.node()].kind == constant {
			panic("lanes: a derivative by a constant; wrap it in Variable")
		}
		first = min(first, w.node())
	}
	size := len(g.nodes) - first
	varies, needed := make([]bool, size), make([]bool, size)
	mark := func(set []bool, values []Value) {
		for _, v := range values {
			if v.node() >= first {
				set[v.node()-first] = true
			}
		}
	}
	mark(varies, wrt)
	mark(needed, outputs)
	for i := size - 1; i >= 0; i-- {
		if needed[i] = needed[i] && !varies[i]; needed[i] {
			mark(needed, g.arguments(first+i))
		}
	}
	moves := func(v Value) bool { return v.node() >= first && varies[v.node()-first] }
	for i := range size {
		if needed[i] && slices.ContainsFunc(g.arguments(first+i), moves) {
			nodes, varies[i] = append(nodes, first+i), true
		}
	}
	return nodes, first, varies
}

// chain returns two factors whose product is d times the derivative of a node by its argument i.
func (g *Graph) chain(node, i int, d Value) (Value, Value) {
	y, args := valueOf(node), g.arguments(node)
	switch g.nodes[node].kind {
	case opSum:
		return args[i^1], d
	case opDiv:
		if i == 1 {
			return g.Neg(g.Mul(y, g.Div(one, args[1]))), d
		}
		return g.Div(one, args[1]), d
	case opIfLess:
		if i < 2 {
			return zero, zero
		}
		var branches [2]Value
		branches[i-2] = d
		return one, g.IfLess(args[0], args[1], branches[0], branches[1])
	case opSqrt:
		return g.Div(g.Const(0.5), y), d
	case opLog:
		return g.Div(one, args[0]), d
	case opExp:
		return y, d
	case opSin:
		return g.Cos(args[0]), d
	case opCos:
		return g.Neg(g.Sin(args[0])), d
	case opTanh:
		return g.Sub(one, g.Mul(y, y)), d
	case opSigmoid:
		return g.Sub(y, g.Mul(y, y)), d
	}
	return one, d // of a variable
}

// Jacobian returns the derivatives of the outputs by wrt, as [output][wrt], by forward
// mode. Any values but constants may be in wrt, and count as independent; see
// [Graph.Variable]. A derivative that is always zero is the zero Value.
func (g *Graph) Jacobian(outputs, wrt []Value) [][]Value {
	jacobian := make([][]Value, len(outputs))
	for i := range jacobian {
		jacobian[i] = make([]Value, len(wrt))
	}
	nodes, first, varies := g.between(outputs, wrt)
	tangents := make([]Value, len(varies))
	tangent := func(v Value) Value {
		if v.node() < first {
			return zero
		}
		return tangents[v.node()-first].signed(v)
	}
	var pairs []Value
	for j, w := range wrt {
		tangents[w.node()-first] = one.signed(w)
		for _, node := range nodes {
			pairs = pairs[:0]
			for i, a := range g.arguments(node) {
				if d := tangent(a); d != zero {
					slope, d := g.chain(node, i, d)
					pairs = append(pairs, slope, d)
				}
			}
			tangents[node-first] = g.sum(pairs)
		}
		for i, out := range outputs {
			jacobian[i][j] = tangent(out)
		}
		tangents[w.node()-first] = zero
	}
	return jacobian
}

// Gradient returns Σ seeds[i]·∂outputs[i]/∂wrt[j] for each j, by reverse mode, with
// the seeds held constant and wrt as in [Graph.Jacobian]. Unlike there, a slope that is
// not finite spoils the result even from the branch of an IfLess that is not taken.
func (g *Graph) Gradient(outputs, seeds, wrt []Value) []Value {
	if len(outputs) != len(seeds) {
		panic("lanes: lengths do not agree")
	}
	nodes, first, varies := g.between(outputs, wrt)
	moves := func(v Value) bool { return v.node() >= first && varies[v.node()-first] }
	pairs := make([][]Value, len(varies)) // the terms of each node's adjoint
	add := func(v, a, b Value) { pairs[v.node()-first] = append(pairs[v.node()-first], a.signed(v), b) }
	for i, out := range outputs {
		if moves(out) {
			add(out, one, seeds[i])
		}
	}
	for _, node := range slices.Backward(nodes) {
		adjoint := g.sum(pairs[node-first])
		for i, a := range g.arguments(node) {
			if adjoint != zero && moves(a) {
				slope, d := g.chain(node, i, adjoint)
				add(a, slope, d)
			}
		}
	}
	gradient := make([]Value, len(wrt))
	for j, w := range wrt {
		g.pairs = append(g.pairs[:0], pairs[w.node()-first]...)
		gradient[j] = g.sum(g.pairs).signed(w)
	}
	return gradient
}
