package main

import (
	"errors"
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

// opcode names a portable instruction. Below, d is the destination, and a, b and
// c are the sources. A block is 16 bytes of a vector.
type opcode int

const (
	opLabel  opcode = iota
	opJump          // to label
	opBranch        // to label if a cond (b or imm)

	opArgument   // d = param, a word
	opLoadInt    // d = [mem]
	opLoadUint32 // d = the four bytes at [mem]
	opFlush      // denormals count as zero from here on, where they are slow; [mem] keeps the old mode
	opUnflush    // back to the mode in [mem]
	opInt        // d = imm
	opCopyInt    // d = a
	opPlus       // d = a + (b or imm)
	opMinus      // d = a − b
	opTimes      // d = a · (b or imm)
	opHalf       // d = the low half of a, or the high one if imm is 1
	opMask       // d selects the first a bytes

	opFloat       // every lane of d = param
	opResult      // param = first lane of a
	opConst       // every lane of d has the bits imm
	opLoad        // d = [mem]
	opLoadPart    // d = [mem] under the mask a, and zero elsewhere
	opLoadWide    // d = float64 of the float32 at [mem]
	opLoadBlock   // block imm of d = [mem], of which width bytes; block 0 comes first
	opBroadcast   // every lane of d = [mem]
	opFactor      // as opBroadcast, but d may only be the source a of opMulAdd
	opStore       // [mem] = a
	opStorePart   // [mem] = a under the mask b
	opStoreBlock  // [mem] = the first width bytes of block imm of a
	opStoreNarrow // [mem] = float32 of each float64 in a

	opCopy
	opAdd
	opSub
	opMul
	opDiv
	opMin // NaN if b is; undefined if only a is
	opMax // likewise
	opAnd
	opOr
	opShift  // d = the bits of a, moved right by imm
	opIfLess // d = c where a < b, and the fourth source elsewhere
	opSqrt
	opRound      // to the nearest whole number
	opMulAdd     // d = c + a·b
	opMulSub     // d = c − a·b
	opLdexp      // d = a·2ᵇ for whole b, where a and d are normal float32
	opZeroIfLess // d = 0 where b < c, and a elsewhere
	opZipLow     // in each block, d alternates the imm-byte units of the low halves of a and b
	opZipHigh    // the same with the high halves
	opSlide      // d = the lanes of a from imm on, then the first lanes of b
	opFold       // first block of d = sum of the blocks of a
	opLane       // first block of d = that of a, turned so that it starts at lane imm
)

// Cond is a signed comparison.
type Cond int

// The comparisons, each beside its opposite.
const (
	EQ Cond = iota
	NE
	LT
	GE
	GT
	LE
)

func (c Cond) not() Cond { return c ^ 1 }

// class is a kind of register.
type class int

const (
	integers class = iota
	vectors
	predicates
	classes
)

// register is a variable, which allocate maps to a register of the processor.
type register struct {
	class  class
	number int
	factor bool // written by opFactor
}

// instruction is one portable operation. Its destination may share a register
// with a source, so a back end must read all sources before it writes there.
type instruction struct {
	op      opcode
	dst     *register
	src     []*register
	scratch *register // a spare vector that shares with no operand
	mem     Mem
	imm     int64
	size    int // bytes in a lane
	width   int
	cond    Cond
	label   string
	param   operand.Mem
}

// registers lists the variables in the order in which they get a register.
func (in instruction) registers() []*register {
	all := append(slices.Clone(in.src), in.mem.base.register, in.mem.index.register, in.scratch, in.dst)
	return slices.DeleteFunc(all, func(r *register) bool { return r == nil })
}

// donors lists the sources whose register the destination may take, best first.
func (in instruction) donors(t tier) []*register {
	switch {
	case in.op != opMulAdd && in.op != opMulSub:
		return in.src
	case t.overwritesAddend:
		return in.src[2:]
	}
	return []*register{in.src[2], in.src[0], in.src[1]}
}

// lifetimes returns the first and last instruction during which each variable
// holds a value. One that enters a loop lives until the loop's end.
func lifetimes(code []instruction) (first, last map[*register]int) {
	first, last = map[*register]int{}, map[*register]int{}
	labels := map[string]int{}
	for i, in := range code {
		for _, r := range in.registers() {
			if _, seen := first[r]; !seen {
				first[r] = i
			}
			last[r] = i
		}
		if in.op == opLabel {
			labels[in.label] = i
		} else if top, backward := labels[in.label]; backward {
			for r := range first {
				if first[r] < top && last[r] > top {
					last[r] = i
				}
			}
		}
	}
	return first, last
}

// allocate numbers the variables by a linear scan. Nothing is ever spilled.
func allocate(code []instruction, t tier) error {
	first, last := lifetimes(code)
	var busyUntil [classes][]int // one past the last instruction that needs each register
	for c := range busyUntil {
		busyUntil[c] = make([]int, t.registers[c])
	}
	for i, in := range code {
		for _, r := range in.registers() {
			if first[r] != i {
				continue
			}
			if r != in.dst && r != in.scratch {
				return errors.New("a variable is read before it is written")
			}
			r.number = slices.IndexFunc(busyUntil[r.class], func(end int) bool { return end <= i })
			// Taking over from a source that ends here saves a register, and often a move.
			for _, s := range in.donors(t) {
				if r == in.dst && s.class == r.class && last[s] == i {
					r.number = s.number
					break
				}
			}
			if r.number < 0 {
				return errors.New("too many live " + [...]string{"integers", "vectors", "masks"}[r.class])
			}
			busyUntil[r.class][r.number] = last[r] + 1
		}
	}
	return nil
}
