package lanes

import "math"

// operand is the result of a step, by its index, or the complement of an offset in memory.
type operand int32

const unset operand = math.MinInt32

func at(offset int) operand { return ^operand(offset) }

// step computes one register.
type step struct {
	op       opcode
	counts   [classes]uint16 // of the terms of a sum
	from, to int32           // its operands: arguments, or addends and then pairs of factors
	output   operand         // where the result must go, or unset
}

// fill is a constant that a new machine holds count times, from an offset on.
type fill struct {
	offset, count int
	number        float64
}

// lowering turns the live nodes of a graph into steps, and lays out all memory but the temporaries.
type lowering struct {
	*Graph
	size     int // bytes in a lane
	steps    []step
	operands []operand
	fills    []fill
	end      int // of the memory laid out so far
	spare    int // the next free scalar, unless at the edge of a register

	same      []Value   // for each node, the earliest that is known to equal it
	uses      []int32   // by live nodes and outputs
	inlined   []bool    // a sum that is written out in the only sum that uses it
	registers []operand // where each node is in every lane
	scalars   []operand // where each uniform is
	constants map[fill]operand
	terms     [classes][]operand // of the sum being lowered
}

func newLowering(g *Graph, size int) *lowering {
	n := len(g.nodes)
	l := &lowering{
		Graph: g, size: size, same: make([]Value, n), uses: make([]int32, n), inlined: make([]bool, n),
		registers: make([]operand, n), scalars: make([]operand, n), constants: map[fill]operand{},
		operands: make([]operand, 0, len(g.args)),
	}
	for i := range l.registers {
		l.registers[i] = unset
	}
	l.reserve(Width) // the kernel's scratch
	return l
}

// reserve returns the offset of room for n numbers, at the start of a register.
func (l *lowering) reserve(n int) int {
	offset := l.end
	l.end += (n + Width - 1) / Width * Width * l.size
	return offset
}

// placeBank returns where a bank of inputs is.
func (l *lowering) placeBank(b bank) span {
	places, lanes := l.registers, Width
	if b.kind == uniform {
		places, lanes = l.scalars, 1
	}
	offset := l.reserve(b.size * lanes)
	for i := range b.size {
		places[b.first+i] = at(offset + i*lanes*l.size)
	}
	return span{offset / l.size, b.size * lanes}
}

func (l *lowering) resolve(v Value) Value { return l.same[v.node()].signed(v) }

// eachTerm visits the terms of a sum that are not zero. If either factor is ±1, a is.
func (l *lowering) eachTerm(node int, visit func(a, b Value)) {
	args := l.arguments(node)
	for i := 0; i < len(args); i += 2 {
		a, b := l.resolve(args[i]), l.same[args[i+1].node()]
		if b == one {
			a, b = one.signed(a), a.unsigned()
		}
		if a != zero && b != zero {
			visit(a, b)
		}
	}
}

// unwrap looks through variables, and through the sums that this makes trivial.
func (l *lowering) unwrap() {
	for i, n := range l.nodes {
		l.same[i] = valueOf(i)
		switch n.kind {
		case variable:
			l.same[i] = l.resolve(l.args[n.from])
		case opSum:
			terms, factor, last := 0, one, zero
			l.eachTerm(i, func(a, b Value) { terms, factor, last = terms+1, a, b })
			if terms <= 1 && factor == one {
				l.same[i] = last
			}
		}
	}
}

// countUses finds the live nodes, and the sums to write out inside others.
func (l *lowering) countUses(outputs []Value) {
	for _, v := range outputs {
		l.uses[l.resolve(v).node()]++
	}
	for i := len(l.nodes) - 1; i > 0; i-- {
		switch {
		case l.uses[i] == 0:
		case l.nodes[i].kind == opSum:
			l.eachTerm(i, func(a, b Value) { l.uses[a.node()]++; l.uses[b.node()]++ })
		default:
			for _, a := range l.arguments(i) {
				l.uses[l.resolve(a).node()]++
			}
		}
	}
	lengths := make([]int32, len(l.nodes))
	for i, n := range l.nodes {
		if n.kind != opSum || l.uses[i] == 0 {
			continue
		}
		lengths[i] = (n.to - n.from) / 2
		l.eachTerm(i, func(a, b Value) {
			if j := b.node(); a.unsigned() == one && l.nodes[j].kind == opSum && l.uses[j] == 1 && lengths[i]+lengths[j] <= longestSum {
				l.inlined[j] = true
				lengths[i] += lengths[j] - 1
			}
		})
	}
}

// lower makes the steps that write the outputs to their places.
func (l *lowering) lower(outputs []Value, places []operand) {
	l.unwrap()
	l.countUses(outputs)
	for _, v := range outputs {
		if v = l.resolve(v); v.negative() && l.nodes[v.node()].kind == opSum && l.uses[v.node()] == 1 {
			l.inlined[v.node()] = true
		}
	}
	for i, n := range l.nodes {
		switch {
		case l.uses[i] == 0 || l.inlined[i] || n.kind >= opcodes:
		case n.kind == opSum:
			l.eachTerm(i, l.addTerm)
			l.registers[i] = l.finishSum()
		default:
			var args [4]operand
			for k, a := range l.arguments(i) {
				args[k] = l.register(l.resolve(a))
			}
			l.registers[i] = l.emit(step{op: n.kind}, args[:n.to-n.from])
		}
	}
	for i, v := range outputs {
		v = l.resolve(v)
		result := l.registers[v.node()]
		if v.negative() || result < 0 || l.steps[result].output != unset {
			l.addTerm(one.signed(v), v.unsigned())
			result = l.finishSum()
		}
		l.steps[result].output = places[i]
	}
}

func (l *lowering) emit(s step, operands ...[]operand) operand {
	s.from, s.output = int32(len(l.operands)), unset
	for _, part := range operands {
		l.operands = append(l.operands, part...)
	}
	s.to = int32(len(l.operands))
	l.steps = append(l.steps, s)
	return operand(len(l.steps) - 1)
}

func (l *lowering) isScalar(v Value) bool {
	k := l.nodes[v.node()].kind
	return k == constant || k == uniform
}

// addTerm adds a·b to the sum being lowered. Only a may be negative.
func (l *lowering) addTerm(a, b Value) {
	if l.inlined[b.node()] {
		l.eachTerm(b.node(), func(c, d Value) { l.addTerm(c.signed(a), d) })
		return
	}
	if l.isScalar(b) && (!l.isScalar(a) || l.nodes[a.node()].kind == constant) {
		a, b = b.signed(a), a.unsigned()
	}
	second := l.register(b)
	class := plusScaled
	var first operand
	switch c, isConstant := l.number(a); {
	case a == one:
		l.terms[addend] = append(l.terms[addend], second)
		return
	case isConstant:
		a, first = a.unsigned(), l.constant(c, 1)
	case l.isScalar(a):
		first = l.scalars[a.node()]
	default:
		class, first = plusProduct, l.register(a)
	}
	if a.negative() {
		class++
	}
	l.terms[class] = append(l.terms[class], first, second)
}

func (l *lowering) finishSum() operand {
	s := step{op: opSum}
	for class, terms := range l.terms {
		s.counts[class] = uint16(len(terms) / factors(class))
	}
	result := l.emit(s, l.terms[:]...)
	for class := range l.terms {
		l.terms[class] = l.terms[class][:0]
	}
	return result
}

func factors(class int) int {
	if class == addend {
		return 1
	}
	return 2
}

// register returns where the node of v is in every lane, and spreads a scalar if need be.
func (l *lowering) register(v Value) operand {
	i := v.node()
	switch {
	case l.registers[i] != unset:
	case l.nodes[i].kind == constant:
		l.registers[i] = l.constant(l.nodes[i].number, Width)
	default:
		l.registers[i] = l.emit(step{op: opSum, counts: [classes]uint16{plusScaled: 1}}, []operand{l.scalars[i], l.register(one)})
	}
	return l.registers[i]
}

// constant returns a place that holds c, count times.
func (l *lowering) constant(c float64, count int) operand {
	f := fill{count: count, number: c}
	place, ok := l.constants[f]
	if ok {
		return place
	}
	offset := l.spare
	if count > 1 || offset%(Width*l.size) == 0 {
		offset = l.reserve(count)
	}
	if count == 1 {
		l.spare = offset + l.size
	}
	l.constants[f] = at(offset)
	l.fills = append(l.fills, fill{offset, count, c})
	return at(offset)
}
