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

// sums returns how many sums an instruction computes.
func (op opcode) sums() int {
	if op.shares() {
		return 2 + int(op-opSharedSums2)
	}
	return 1 + int(op-opSum)
}

// shares reports whether the sums of an instruction have the same second factors.
func (op opcode) shares() bool { return op >= opSharedSums2 }

func registerAt[T float32 | float64](memory []T, offset uint32) *[Width]T {
	return (*[Width]T)(memory[int(offset)/sizeOf[T]():])
}

func interpret64Go(memory []float64, code []uint32) { interpretGo(memory, code) }

// interpretGo is the plain Go tier, and defines what the assembly computes.
func interpretGo[T float32 | float64](memory []T, code []uint32) {
	for len(code) > 0 {
		op := opcode(code[0])
		if op <= opSharedSums4 {
			code = interpretSums(memory, op, code[1:])
			continue
		}
		count := code[1]
		code = code[2:]
		next := func() *[Width]T {
			r := registerAt(memory, code[0])
			code = code[1:]
			return r
		}
		for range count {
			switch op {
			case opDiv:
				a, b, dst := next(), next(), next()
				for i := range dst {
					dst[i] = a[i] / b[i]
				}
			case opIfLess:
				a, b, then, otherwise, dst := next(), next(), next(), next(), next()
				for i := range dst {
					if a[i] < b[i] {
						dst[i] = then[i]
					} else {
						dst[i] = otherwise[i]
					}
				}
			default:
				a, dst := next(), next()
				for i := range dst {
					dst[i] = T(functions[op](float64(a[i])))
				}
			}
		}
	}
}

// interpretSums runs one instruction of sums, and returns the code after it.
func interpretSums[T float32 | float64](memory []T, op opcode, code []uint32) []uint32 {
	var sums [4][Width]T
	n := op.sums()
	for class := range classes {
		count, seconds := code[0], n*(factors(class)-1)
		if op.shares() {
			seconds /= n
		}
		code = code[1:]
		for range count {
			for row := range n {
				addTerm(&sums[row], memory, class, code[seconds+row], code[row%max(seconds, 1)])
			}
			code = code[seconds+n:]
		}
	}
	for row := range n {
		*registerAt(memory, code[row]) = sums[row]
	}
	return code[n:]
}

func addTerm[T float32 | float64](sum *[Width]T, memory []T, class int, first, second uint32) {
	a, b := registerAt(memory, second), registerAt(memory, second)
	if class < plusScaled {
		a = registerAt(memory, first)
	}
	switch class {
	case addend:
		for i := range sum {
			sum[i] += a[i]
		}
	case plusProduct:
		for i := range sum {
			sum[i] += a[i] * b[i]
		}
	case minusProduct:
		for i := range sum {
			sum[i] -= a[i] * b[i]
		}
	default:
		scale := memory[int(first)/sizeOf[T]()]
		if class == minusScaled {
			scale = -scale
		}
		for i := range sum {
			sum[i] += scale * b[i]
		}
	}
}
