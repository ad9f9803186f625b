package lanes

import (
	"math"
	"slices"
	"unsafe"
)

// span is a bank's place in memory, counted in numbers.
type span struct{ first, size int }

// Program is a compiled graph. It never changes, and goroutines may share it.
type Program[T float32 | float64] struct {
	calls           [][]uint32
	fills           []fill
	inputs, outputs []span
	memory, terms   int
}

func sizeOf[T any]() int {
	var x T
	return int(unsafe.Sizeof(x))
}

// costs holds the time that an operation takes, in multiply-adds.
var costs = [opcodes]int{opDiv: 4, opIfLess: 2, opSqrt: 5, opLog: 12, opExp: 8, opSin: 10, opCos: 10, opTanh: 10, opSigmoid: 7}

// Compile returns a program with one bank of outputs for each slice. It leaves
// the graph as it is. It panics if float64 lacks a function that the outputs need.
func Compile[T float32 | float64](g *Graph, outputs ...[]Value) *Program[T] {
	p, l := &Program[T]{}, newLowering(g, sizeOf[T]())
	for _, b := range g.banks {
		p.inputs = append(p.inputs, l.placeBank(b))
	}
	var places []operand
	for _, values := range outputs {
		offset := l.reserve(len(values) * Width)
		p.outputs = append(p.outputs, span{offset / l.size, len(values) * Width})
		for i := range values {
			places = append(places, at(offset+i*Width*l.size))
		}
	}
	l.lower(slices.Concat(outputs...), places)
	for _, s := range l.steps {
		if s.op >= opcodes64 && l.size != sizeOf[float32]() {
			panic("lanes: float64 has no Exp, Sin, Cos, Tanh or Sigmoid")
		}
		p.terms += costs[s.op]
		for _, count := range s.counts {
			p.terms += int(count)
		}
	}
	p.calls = schedule(l)
	if l.end >= math.MaxInt32 {
		panic("lanes: a program needs more than 2 GB of registers")
	}
	p.fills, p.memory = l.fills, l.end/l.size
	return p
}

// Terms returns the rough cost of a run, in multiply-adds for each lane.
func (p *Program[T]) Terms() int { return p.terms }

// Machine holds the registers on which one goroutine runs a program.
type Machine[T float32 | float64] struct {
	program *Program[T]
	memory  []T
}

// New returns a machine whose inputs are zero.
func (p *Program[T]) New() *Machine[T] {
	const cacheLine = 64
	size := sizeOf[T]()
	memory := make([]T, p.memory+cacheLine/size)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % cacheLine)
	memory = memory[skip/size:][:p.memory]
	for _, f := range p.fills {
		for i := range f.count {
			memory[f.offset/size+i] = T(f.number)
		}
	}
	return &Machine[T]{p, memory}
}

func (m *Machine[T]) bank(s span) []T { return m.memory[s.first:][:s.size:s.size] }

// In returns a bank of inputs, numbered by the calls of Input and Uniform together. That
// of an Input is laid out as [value][lane]. Run does not change it.
func (m *Machine[T]) In(bank int) []T { return m.bank(m.program.inputs[bank]) }

// Out returns a bank of outputs, as [value][lane].
func (m *Machine[T]) Out(bank int) []T { return m.bank(m.program.outputs[bank]) }

// Run computes the outputs from the inputs. It does not allocate.
func (m *Machine[T]) Run() {
	for _, code := range m.program.calls {
		switch memory := any(&m.memory).(type) {
		case *[]float32:
			interpret(*memory, code)
		case *[]float64:
			interpret64(*memory, code)
		}
	}
}
