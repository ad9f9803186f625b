package main

import (
	"bytes"
	"fmt"
	"go/format"
	"math/bits"
)

const lanesFolder = "internal/lanes"

func init() {
	family(lanesFolder, "interpret",
		kernel{"interpret", "func(memory []float32, code []uint32)", single, interpret},
		kernel{"interpret64", "func(memory []float64, code []uint32)", double, interpret},
	)
}

const (
	laneWidth = 32 // lanes in a register of the interpreter
	word      = 4  // bytes in a word of its code
)

// laneOps lists the instructions by opcode. Those from opExp on exist only in float32.
var laneOps = []struct {
	name string
	run  func(in interpreter)
}{
	{"opSum", func(in interpreter) { in.sums(1, false) }},
	{"opSums2", func(in interpreter) { in.sums(2, false) }},
	{"opSums3", func(in interpreter) { in.sums(3, false) }},
	{"opSums4", func(in interpreter) { in.sums(4, false) }},
	{"opSharedSums2", func(in interpreter) { in.sums(2, true) }},
	{"opSharedSums3", func(in interpreter) { in.sums(3, true) }},
	{"opSharedSums4", func(in interpreter) { in.sums(4, true) }},
	{"opDiv", func(in interpreter) { in.each(2, func(x []Vec) Vec { return x[0].Div(x[1]) }) }},
	{"opIfLess", func(in interpreter) { in.each(4, func(x []Vec) Vec { return x[0].IfLess(x[1], x[2], x[3]) }) }},
	{"opSqrt", func(in interpreter) { in.apply(Vec.Sqrt) }},
	{"opLog", func(in interpreter) { in.apply(logarithm(in.Machine)) }},
	{"opExp", func(in interpreter) { in.apply(exponential(in.Machine)) }},
	{"opSin", func(in interpreter) { in.apply(sine(in.Machine, 0)) }},
	{"opCos", func(in interpreter) { in.apply(sine(in.Machine, 0.5)) }},
	{"opTanh", func(in interpreter) { in.apply(hyperbolicTangent(in.Machine)) }},
	{"opSigmoid", func(in interpreter) { in.apply(logistic(in.Machine, in.Const(1))) }},
}

const sumOps, doubleLaneOps = 7, 11

// termClass is a kind of term in a sum.
type termClass struct {
	name                      string
	product, scaled, negative bool
}

var termClasses = []termClass{
	{name: "addend"},
	{name: "plusProduct", product: true},
	{name: "minusProduct", product: true, negative: true},
	{name: "plusScaled", product: true, scaled: true},
	{name: "minusScaled", product: true, scaled: true, negative: true},
}

// laneOpcodes returns the Go file that gives package lanes the numbers above.
func laneOpcodes() ([]byte, error) {
	var ops, classes bytes.Buffer
	for i, op := range laneOps {
		fmt.Fprintf(&ops, "%s opcode = %d\n", op.name, i)
	}
	for i, class := range termClasses {
		fmt.Fprintf(&classes, "%s = %d\n", class.name, i)
	}
	return format.Source(fmt.Appendf(nil, `%s
package lanes

// Width is the number of lanes.
const Width = %d

const (
%s
opcodes opcode = %d
opcodes64 opcode = %d // those that float64 has
)

// The classes of term. The first factor of a scaled one is a scalar.
const (
%s
classes = %d
)
`, banner, laneWidth, &ops, len(laneOps), doubleLaneOps, &classes, len(termClasses)))
}

// interpreter runs the code of package lanes, whose file interpret.go gives the format.
type interpreter struct {
	*Machine
	memory, code Int
}

func interpret(m *Machine) {
	in := interpreter{m, m.Base("memory"), m.Base("code")}
	end := m.Len("code").Times(word).Plus(in.code)
	m.WithoutDenormals(in.memory.At(0), func() {
		m.While(in.code, LT, end, func() {
			op, run := in.next(), func(op int) { laneOps[op].run(in) }
			m.IfElse(op, LT, sumOps, func() { m.Switch(op, 0, sumOps, run) }, func() {
				m.Switch(op, sumOps, sized(m.Size, len(laneOps), doubleLaneOps), run)
			})
		})
	})
}

// word reads ahead in the code.
func (in interpreter) word(i int) Int { return in.LoadUint32(in.code.At(i * word)) }

// words reads the next n two at a time, since loads are what limits a sum.
func (in interpreter) words(n int) func(i int) Int {
	pairs := map[int]Int{}
	return func(i int) Int {
		if i|1 == n {
			return in.word(i)
		}
		if _, ok := pairs[i/2]; !ok {
			pairs[i/2] = in.LoadInt(in.code.At(i &^ 1 * word))
		}
		return pairs[i/2].Half(i % 2)
	}
}

func (in interpreter) next() Int {
	x := in.word(0)
	in.code.Add(word)
	return x
}

// vectors returns how many of the processor's make one register.
func (in interpreter) vectors() int { return laneWidth / in.Lanes }

// inParts runs body on each part of the registers, of so many vectors. It passes
// the address that operands count from.
func (in interpreter) inParts(vectors int, body func(base Int)) {
	if vectors == in.vectors() {
		body(in.memory)
		return
	}
	base := in.Int(in.memory)
	in.Repeat(in.Int(in.vectors()/vectors), func() {
		body(base)
		base.Add(vectors * in.Bytes)
	})
}

// sums runs an instruction of several sums, which hide one another's latency.
func (in interpreter) sums(rows int, shared bool) {
	vectors, start := min(in.vectors(), in.Registers/2>>bits.Len(uint(rows-1))), in.code
	if vectors < in.vectors() {
		start = in.Int(in.code)
	}
	in.inParts(vectors, func(base Int) {
		if start != in.code {
			in.code.Set(start)
		}
		sums := make([][]Vec, rows)
		for row := range sums {
			sums[row] = in.Zeros(vectors)
		}
		for _, class := range termClasses {
			in.Repeat(in.next(), func() { in.addTerms(sums, base, class, shared) })
		}
		for row, sum := range sums {
			dst := in.word(row)
			for v := range sum {
				in.Store(base.Index(dst, 1, v*in.Bytes), sum[v])
			}
		}
		in.code.Add(rows * word)
	})
}

// addTerms adds one term to each sum.
func (in interpreter) addTerms(sums [][]Vec, base Int, class termClass, shared bool) {
	seconds := 0
	if class.product && shared {
		seconds = 1
	} else if class.product {
		seconds = len(sums)
	}
	defer in.code.Add((seconds + len(sums)) * word)
	word := in.words(seconds + len(sums))
	operand := func(i int) func(v int) Vec {
		offset := word(i)
		return func(v int) Vec { return in.Load(base.Index(offset, 1, v*in.Bytes)) }
	}
	var common []Vec
	if class.product && shared {
		load := operand(0)
		for v := range sums[0] {
			common = append(common, load(v))
		}
	}
	for row, sum := range sums {
		var first, second func(v int) Vec
		if class.scaled {
			scale := in.Broadcast(in.memory.Index(word(seconds+row), 1, 0))
			first = func(int) Vec { return scale }
		} else {
			first = operand(seconds + row)
		}
		if shared {
			second = func(v int) Vec { return common[v] }
		} else if class.product {
			second = operand(row)
		}
		for v := range sum {
			switch {
			case !class.product:
				sum[v].Accumulate(first(v))
			case class.negative:
				sum[v].SubProduct(first(v), second(v))
			default:
				sum[v].AddProduct(first(v), second(v))
			}
		}
	}
}

// each runs an instruction that applies f to each of several lists of arguments.
func (in interpreter) each(arguments int, f func(x []Vec) Vec) {
	in.Repeat(in.next(), func() {
		offsets := make([]Int, arguments+1)
		for i := range offsets {
			offsets[i] = in.word(i)
		}
		ways := sized(in.Size, in.Registers/16, 1) // as the registers allow
		in.inParts(ways, func(base Int) {
			in.Interleave(ways, func(v int) {
				x := make([]Vec, arguments)
				for i := range x {
					x[i] = in.Load(base.Index(offsets[i], 1, v*in.Bytes))
				}
				in.Store(base.Index(offsets[arguments], 1, v*in.Bytes), f(x))
			})
		})
		in.code.Add(len(offsets) * word)
	})
}

func (in interpreter) apply(f function1) { in.each(1, func(x []Vec) Vec { return f(x[0]) }) }
