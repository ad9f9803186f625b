package main

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
)

var arm64 = architecture{
	name: "arm64",
	tiers: []tier{{
		name: "NEON", bytes: 16, registers: [classes]int{16, 32, 0},
		maskClass: integers, maxScale: 1, overwritesAddend: true,
	}},
	assemble: assembleNEON,
}

func assembleNEON(functions []function) ([]byte, error) {
	var text bytes.Buffer
	text.WriteString("\n#include \"textflag.h\"\n")
	for _, f := range functions {
		fmt.Fprintf(&text, "\n// func %s%s\n", f.symbol(), f.signature[len("func"):])
		fmt.Fprintf(&text, "TEXT ·%s(SB), NOSPLIT, $0-%d\n", f.symbol(), f.frame().Bytes())
		n := &neon{text: &text}
		for _, in := range f.code {
			for i, r := range in.src {
				if r.factor && (in.op != opMulAdd || i != 0) {
					return nil, fmt.Errorf("%s uses a Factor outside AddProduct", f.kernel.name)
				}
			}
			n.emit(in)
		}
		n.line("RET")
	}
	return text.Bytes(), nil
}

// neon spells instructions as text. Variables live in R0 to R15, and R16 and R17
// are scratch. A mask is an integer: the number of bytes that it selects.
type neon struct {
	text *bytes.Buffer
	size int
	sum  Mem // the base and index whose sum is in R16
}

func (n *neon) line(format string, args ...any) { fmt.Fprintf(n.text, "\t"+format+"\n", args...) }

func (n *neon) emit(in instruction) {
	n.size = in.size
	switch {
	case in.op <= opMask:
		n.scalar(in)
		n.sum = Mem{}
	case in.op < opCopy:
		n.transfer(in)
	default:
		n.arithmetic(in)
	}
}

// numbers returns the registers of the destination and the sources.
func (in instruction) numbers() (d, a, b, c int) {
	var all [5]int
	for i, r := range slices.Concat([]*register{in.dst}, in.src) {
		if r != nil {
			all[i] = r.number
		}
	}
	return all[0], all[1], all[2], all[3]
}

func log2(x int) int { return bits.TrailingZeros(uint(x)) }

// base returns a register that holds the address, but for its offset.
func (n *neon) base(at Mem) int {
	if at.index.register == nil {
		return at.base.number
	}
	if at.offset = 0; at != n.sum {
		n.line("ADD R%d<<%d, R%d, R16", at.index.number, log2(at.scale), at.base.number)
		n.sum = at
	}
	return 16
}

// pointer returns a register that holds the whole address.
func (n *neon) pointer(at Mem) int {
	base := n.base(at)
	if at.offset == 0 {
		return base
	}
	n.line("ADD $%d, R%d, R17", at.offset, base)
	return 17
}

func (n *neon) scalar(in instruction) {
	d, a, b, _ := in.numbers()
	second, immediate := fmt.Sprint("R", b), len(in.src) < 2
	if immediate {
		second = fmt.Sprint("$", in.imm)
	}
	switch in.op {
	case opLabel:
		fmt.Fprintf(n.text, "\n%s:\n", in.label)
	case opJump:
		n.line("B %s", in.label)
	case opBranch:
		n.line("CMP %s, R%d", second, a)
		n.line("B%s %s", []string{EQ: "EQ", NE: "NE", LT: "LT", GE: "GE", GT: "GT", LE: "LE"}[in.cond], in.label)
	case opArgument:
		n.line("MOVD %s, R%d", in.param.Asm(), d)
	case opLoadInt:
		n.line("MOVD %d(R%d), R%d", in.mem.offset, n.base(in.mem), d)
	case opLoadUint32:
		n.line("MOVWU %d(R%d), R%d", in.mem.offset, n.base(in.mem), d)
	case opFlush, opUnflush: // denormals cost nothing here
	case opInt:
		n.line("MOVD %s, R%d", second, d)
	case opCopyInt, opMask:
		n.line("MOVD R%d, R%d", a, d)
	case opPlus:
		n.line("ADD %s, R%d, R%d", second, a, d)
	case opHalf:
		n.line("UBFX $%d, R%d, $32, R%d", 32*in.imm, a, d)
	case opMinus:
		n.line("SUB %s, R%d, R%d", second, a, d)
	case opTimes:
		switch {
		case !immediate:
			n.line("MUL R%d, R%d, R%d", b, a, d)
		case bits.OnesCount64(uint64(in.imm)) == 1:
			n.line("LSL $%d, R%d, R%d", log2(int(in.imm)), a, d)
		default:
			n.line("MOVD %s, R17", second)
			n.line("MUL R17, R%d, R%d", a, d)
		}
	}
}

var floatMoves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

// move loads or stores the first bytes of a vector. A load clears the rest.
func (n *neon) move(bytes int, store bool, v int, at Mem) {
	if at.index.register == nil || at.scale != 1 || at.offset != 0 {
		n.direct(floatMoves[bytes], store, fmt.Sprint("F", v), fmt.Sprintf("%d(R%d)", at.offset, n.base(at)))
		return
	}
	word, name := map[int]int{4: 0xbc606800, 8: 0xfc606800, 16: 0x3ce06800}[bytes], "ldr"
	if store {
		word, name = word&^(1<<22), "str"
	}
	kind := map[int]string{4: "s", 8: "d", 16: "q"}[bytes]
	n.word(word, v, at.base.number, at.index.number, "%s %s%d, [x%d,x%d]", name, kind, v, at.base.number, at.index.number)
}

func (n *neon) direct(mnemonic string, store bool, vector, memory string) {
	if store {
		n.line("%s %s, %s", mnemonic, vector, memory)
	} else {
		n.line("%s %s, %s", mnemonic, memory, vector)
	}
}

// movePart moves the 4, 8 or 12 bytes that the register count asks for.
func (n *neon) movePart(store bool, v int, at Mem, count int) {
	if n.size == double {
		n.move(double, store, v, at)
		return
	}
	p := n.pointer(at)
	vector, memory := fmt.Sprint("F", v), fmt.Sprintf("(R%d)", p)
	n.direct("FMOVS", store, vector, memory)
	n.line("TBZ $3, R%d, 5(PC)", count)
	n.direct("FMOVD", store, vector, memory)
	n.line("TBZ $2, R%d, 3(PC)", count)
	n.line("ADD $8, R%d, R17", p)
	n.direct(map[bool]string{false: "VLD1", true: "VST1"}[store], store, fmt.Sprintf("V%d.S[2]", v), "(R17)")
}

func (n *neon) transfer(in instruction) {
	d, a, b, _ := in.numbers()
	lanes := sized(n.size, "S4", "D2")
	switch in.op {
	case opFloat:
		n.line("%s %s, F%d", floatMoves[n.size], in.param.Asm(), d)
		n.line("VDUP V%d.%c[0], V%d.%s", d, lanes[0], d, lanes)
	case opResult:
		n.line("%s F%d, %s", floatMoves[n.size], a, in.param.Asm())
	case opConst:
		if in.imm == 0 {
			n.word(0x6f00e400, d, 0, 0, "movi v%d.2d, #0x0", d)
			return
		}
		n.line("MOVD $%#x, R17", uint64(in.imm))
		n.line("VDUP R17, V%d.%s", d, lanes)
	case opLoadBlock:
		n.move(in.width, false, d, in.mem)
	case opStoreBlock:
		n.move(in.width, true, a, in.mem)
	case opStoreNarrow:
		t := in.scratch.number
		n.word(0x0e616800, t, a, 0, "fcvtn v%d.2s, v%d.2d", t, a)
		n.move(8, true, t, in.mem)
	case opLoad:
		n.move(16, false, d, in.mem)
	case opLoadPart:
		n.movePart(false, d, in.mem, a)
	case opFactor:
		n.move(n.size, false, d, in.mem)
	case opLoadWide:
		n.move(8, false, d, in.mem)
		n.word(0x0e617800, d, d, 0, "fcvtl v%d.2d, v%d.2s", d, d)
	case opBroadcast:
		n.line("VLD1R (R%d), [V%d.%s]", n.pointer(in.mem), d, lanes)
	case opStore:
		n.move(16, true, a, in.mem)
	case opStorePart:
		n.movePart(true, a, in.mem, b)
	}
}

// word encodes an instruction that Go's assembler lacks, with its GNU form as a comment.
func (n *neon) word(base, d, a, b int, format string, args ...any) {
	n.line("WORD $0x%08x // %s", base|b<<16|a<<5|d, fmt.Sprintf(format, args...))
}

// floatWords holds the encodings for four lanes of float32.
var floatWords = map[string]int{
	"fadd": 0x4e20d400, "fsub": 0x4ea0d400, "fmul": 0x6e20dc00, "fdiv": 0x6e20fc00,
	"fmin": 0x4ea0f400, "fmax": 0x4e20f400, "fmla": 0x4e20cc00, "fmls": 0x4ea0cc00,
	"fcmgt": 0x6ea0e400, "fsqrt": 0x6ea1f800, "frintn": 0x4e218800, "fcvtzs": 0x4ea1b800,
}

// precision returns the bit that selects float64, and the suffix of a vector.
func (n *neon) precision() (bit int, lanes string) {
	return sized(n.size, 0, 1<<22), sized(n.size, "4s", "2d")
}

func (n *neon) unary(name string, d, a int) {
	bit, lanes := n.precision()
	n.word(floatWords[name]|bit, d, a, 0, "%s v%d.%s, v%d.%s", name, d, lanes, a, lanes)
}

func (n *neon) binary(name string, d, a, b int) {
	bit, lanes := n.precision()
	n.word(floatWords[name]|bit, d, a, b, "%s v%d.%s, v%d.%s, v%d.%s", name, d, lanes, a, lanes, b, lanes)
}

func (n *neon) copy(d, a int) {
	if d != a {
		n.line("VMOV V%d.B16, V%d.B16", a, d)
	}
}

func (n *neon) arithmetic(in instruction) {
	d, a, b, c := in.numbers()
	name := map[opcode]string{
		opAdd: "fadd", opSub: "fsub", opMul: "fmul", opDiv: "fdiv", opMin: "fmin", opMax: "fmax",
		opSqrt: "fsqrt", opRound: "frintn", opMulAdd: "fmla", opMulSub: "fmls", opZipLow: "VZIP1", opZipHigh: "VZIP2",
	}[in.op]
	switch in.op {
	case opCopy, opFold:
		n.copy(d, a)
	case opAdd, opSub, opMul, opDiv, opMin, opMax:
		n.binary(name, d, a, b)
	case opSqrt, opRound:
		n.unary(name, d, a)
	case opMulAdd, opMulSub:
		n.copy(d, c)
		if bit, lanes := n.precision(); in.src[0].factor {
			n.word(0x4f801000|bit, d, b, a, "fmla v%d.%s, v%d.%s, v%d.%s[0]", d, lanes, b, lanes, a, lanes[1:])
		} else {
			n.binary(name, d, a, b)
		}
	case opAnd:
		n.line("VAND V%d.B16, V%d.B16, V%d.B16", b, a, d)
	case opOr:
		n.line("VORR V%d.B16, V%d.B16, V%d.B16", b, a, d)
	case opShift:
		lanes := sized(n.size, "S4", "D2")
		n.line("VUSHR $%d, V%d.%s, V%d.%s", in.imm, a, lanes, d, lanes)
	case opIfLess:
		t := in.scratch.number
		n.binary("fcmgt", t, b, a)
		n.line("VBSL V%d.B16, V%d.B16, V%d.B16", in.src[3].number, c, t)
		n.copy(d, t)
	case opLdexp:
		t := in.scratch.number
		n.unary("fcvtzs", t, b)
		n.line("VSHL $23, V%d.S4, V%d.S4", t, t)
		n.line("VADD V%d.S4, V%d.S4, V%d.S4", t, a, d)
	case opZeroIfLess:
		t := in.scratch.number
		n.binary("fcmgt", t, c, b)
		n.word(0x4e601c00, d, a, t, "bic v%d.16b, v%d.16b, v%d.16b", d, a, t)
	case opZipLow, opZipHigh:
		units := sized(int(in.imm), "S4", "D2")
		n.line("%s V%d.%s, V%d.%s, V%d.%s", name, b, units, a, units, d, units)
	case opSlide:
		n.line("VEXT $%d, V%d.B16, V%d.B16, V%d.B16", single*in.imm, b, a, d)
	case opLane:
		n.line("VEXT $%d, V%d.B16, V%d.B16, V%d.B16", n.size*int(in.imm), a, a, d)
	default:
		panic(fmt.Sprint("no NEON form of opcode ", in.op))
	}
}
