package lanes

// opcode starts an instruction. Code is a list of words, and an operand is an offset
// in bytes from the start of a machine's memory.
//
// An instruction for n sums has, for each class of term in turn, a count and then
// that many terms, and at its end n destinations. A term is its second factor for
// each of the n sums, or one for all if they share it, and then its first factor for each.
// Addends have only the first. Everything is read before anything is written.
//
// Any other instruction has a count, and then that many times its arguments and a destination.
type opcode uint8

const (
	opSum opcode = iota
	opSums2
	opSums4
	opSharedSums4
	opDiv
	opIfLess
	opSqrt
	opLog
	opExp
	opSin
	opCos
	opTanh
	opSigmoid
	opcodes
)

// The classes of term. The first factor of a scaled one is a scalar.
const (
	addend = iota
	plusProduct
	minusProduct
	plusScaled
	minusScaled
	classes
)
