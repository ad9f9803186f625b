package main

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

var amd64 = architecture{
	name: "amd64",
	tiers: []tier{
		{name: "AVX2", bytes: 32, registers: [classes]int{len(x86Integers), 16, 0}, maskClass: vectors, maxScale: 8},
		{name: "AVX512", bytes: 64, registers: [classes]int{len(x86Integers), 32, len(x86Masks)}, maskClass: predicates, maxScale: 8},
	},
	assemble: assembleX86,
}

// R15 and K1 are scratch. R15 is safe under dynamic linking, as no kernel reads a global.
var (
	x86Integers = []reg.GPPhysical{
		reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14,
	}
	x86Masks = []reg.Register{reg.K2, reg.K3, reg.K4, reg.K5, reg.K6, reg.K7}
)

func assembleX86(functions []function) ([]byte, error) {
	c := build.NewContext()
	for _, f := range functions {
		c.Function(f.symbol())
		c.Attributes(attr.NOSPLIT)
		c.Signature(f.frame())
		for _, in := range f.code {
			x86{c, f.bytes, in.size}.emit(in)
		}
		c.VZEROUPPER()
		c.RET()
	}
	file, err := c.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	text, err := printer.NewGoAsm(printer.Config{}).Print(file)
	_, text, _ = bytes.Cut(text, []byte("\n")) // Avo's own banner
	return text, err
}

// x86 spells instructions through Avo, whose operands have the destination last.
type x86 struct {
	*build.Context
	bytes, size int
}

func (x x86) emit(in instruction) {
	switch {
	case in.op <= opMask:
		x.scalar(in)
	case in.op < opCopy:
		x.transfer(in)
	default:
		x.arithmetic(in)
	}
}

// part returns the first bytes of a vector register.
func (x86) part(r *register, bytes int) reg.Register {
	spec := map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[bytes]
	return reg.Vector.Lookup(reg.Index(r.number), spec)
}

func (x x86) reg(r *register) reg.Register {
	switch {
	case r == nil:
		return nil
	case r.class == integers:
		return x86Integers[r.number]
	case r.class == predicates:
		return x86Masks[r.number]
	}
	return x.part(r, x.bytes)
}

// operands returns the destination and the sources, which are nil where absent.
func (x x86) operands(in instruction) (d, a, b, c reg.Register) {
	var src [4]reg.Register
	for i, r := range in.src {
		src[i] = x.reg(r)
	}
	return x.reg(in.dst), src[0], src[1], src[2]
}

func (x x86) mem(at Mem) operand.Mem {
	return operand.Mem{Base: x.reg(at.base.register), Index: x.reg(at.index.register), Scale: uint8(at.scale), Disp: at.offset}
}

// sized picks the form of an instruction for the kernel's precision.
func sized[T any](size int, forSingle, forDouble T) T {
	if size == single {
		return forSingle
	}
	return forDouble
}

func (x x86) scalar(in instruction) {
	d, a, b, _ := x.operands(in)
	var second operand.Op = operand.I32(in.imm)
	if b != nil {
		second = b
	}
	switch in.op {
	case opLabel:
		x.Label(in.label)
	case opJump:
		x.JMP(operand.LabelRef(in.label))
	case opBranch:
		x.CMPQ(a, second)
		[]func(operand.Op){EQ: x.JEQ, NE: x.JNE, LT: x.JLT, GE: x.JGE, GT: x.JGT, LE: x.JLE}[in.cond](operand.LabelRef(in.label))
	case opArgument:
		x.MOVQ(in.param, d)
	case opLoadInt:
		x.MOVQ(x.mem(in.mem), d)
	case opLoadUint32:
		x.MOVL(x.mem(in.mem), x86Integers[in.dst.number].As32())
	case opFlush:
		// Raising a flag that is clear is slow, and Go never reads them, so all stay raised.
		const exceptionFlags, flushInputsAndResults = operand.U32(0x3f), operand.U32(0x8040)
		old := x.mem(in.mem)
		x.VSTMXCSR(old)
		x.MOVL(old, reg.R15L)
		x.ORL(exceptionFlags, reg.R15L)
		x.MOVL(reg.R15L, old)
		x.ORL(flushInputsAndResults, reg.R15L)
		x.MOVL(reg.R15L, old.Offset(4))
		x.VLDMXCSR(old.Offset(4))
	case opUnflush:
		x.VLDMXCSR(x.mem(in.mem))
	case opInt:
		x.MOVQ(second, d)
	case opCopyInt:
		x.MOVQ(a, d)
	case opPlus:
		switch {
		case d == a:
			x.ADDQ(second, d)
		case b != nil:
			x.LEAQ(operand.Mem{Base: a, Index: b, Scale: 1}, d)
		default:
			x.LEAQ(operand.Mem{Base: a, Disp: int(in.imm)}, d)
		}
	case opMinus:
		if d == b {
			x.MOVQ(b, reg.R15)
			b = reg.R15
		}
		x.MOVQ(a, d)
		x.SUBQ(b, d)
	case opTimes:
		switch {
		case b == nil && bits.OnesCount64(uint64(in.imm)) == 1:
			x.MOVQ(a, d)
			x.SHLQ(operand.U8(bits.TrailingZeros64(uint64(in.imm))), d)
		case b == nil:
			x.IMUL3Q(second, a, d)
		case d == b:
			x.IMULQ(a, d)
		default:
			x.MOVQ(a, d)
			x.IMULQ(b, d)
		}
	case opHalf:
		if in.imm == 0 {
			x.MOVL(x86Integers[in.src[0].number].As32(), reg.R15L) // Avo would drop a move onto itself
			x.MOVQ(reg.R15, d)
			return
		}
		x.MOVQ(a, d)
		x.SHRQ(operand.U8(32), d)
	case opMask:
		x.mask(in)
	}
}

// mask works in lanes of four bytes, which serves float64 too.
func (x x86) mask(in instruction) {
	d, n, _, _ := x.operands(in)
	if x.bytes == 64 {
		// One bit for every fourth byte, packed.
		x.MOVQ(operand.U64(0x1111111111111111), reg.R15)
		x.BZHIQ(n, reg.R15, reg.R15)
		x.PEXTQ(reg.R15, reg.R15, reg.R15)
		x.KMOVW(reg.R15L, d)
		return
	}
	x.MOVQ(operand.U64(0x1c1814100c080400), reg.R15) // each lane's offset
	x.VMOVQ(reg.R15, x.part(in.scratch, 16))
	x.VPMOVZXBD(x.part(in.scratch, 16), x.reg(in.scratch))
	x.VMOVQ(n, x.part(in.dst, 16))
	x.VPBROADCASTD(x.part(in.dst, 16), d)
	x.VPCMPGTD(x.reg(in.scratch), d, d)
}

func (x x86) transfer(in instruction) {
	d, a, b, _ := x.operands(in)
	at := x.mem(in.mem)
	broadcast, moveFirst := sized(x.size, x.VBROADCASTSS, x.VBROADCASTSD), sized(x.size, x.VMOVSS, x.VMOVSD)
	switch in.op {
	case opFloat:
		broadcast(in.param, d)
	case opResult:
		moveFirst(x.part(in.src[0], 16), in.param)
	case opConst:
		low := x.part(in.dst, 16)
		if in.imm == 0 {
			x.VXORPS(low, low, low)
			return
		}
		x.MOVQ(operand.U64(in.imm), reg.R15)
		x.VMOVQ(reg.R15, low)
		broadcast(low, d)
	case opLoad:
		x.VMOVUPS(at, d)
	case opLoadPart:
		if x.bytes == 64 {
			x.VMOVUPS_Z(at, a, d)
		} else {
			x.VMASKMOVPS(at, a, d)
		}
	case opLoadWide:
		x.VCVTPS2PD(at, d)
	case opLoadBlock:
		x.loadBlock(in)
	case opStoreBlock:
		block := x.part(in.src[0], 16)
		if in.imm > 0 {
			block = x.part(in.scratch, 16)
			if x.bytes == 64 {
				x.VEXTRACTF32X4(operand.U8(in.imm), a, block)
			} else {
				x.VEXTRACTF128(operand.U8(in.imm), a, block)
			}
		}
		x.moveBlock(in.width)(block, at)
	case opStoreNarrow:
		half := x.part(in.scratch, x.bytes/2)
		if x.bytes == 64 {
			x.VCVTPD2PS(a, half)
		} else {
			x.VCVTPD2PSY(a, half)
		}
		x.VMOVUPS(half, at)
	case opBroadcast, opFactor:
		broadcast(at, d)
	case opStore:
		x.VMOVUPS(a, at)
	case opStorePart:
		if x.bytes == 64 {
			x.VMOVUPS(a, b, at)
		} else {
			x.VMASKMOVPS(a, b, at)
		}
	}
}

func (x x86) moveBlock(width int) func(...operand.Op) {
	return map[int]func(...operand.Op){4: x.VMOVSS, 8: x.VMOVSD, 16: x.VMOVUPS}[width]
}

func (x x86) loadBlock(in instruction) {
	d, from := x.reg(in.dst), operand.Op(x.mem(in.mem))
	if in.imm == 0 {
		x.moveBlock(in.width)(from, x.part(in.dst, 16))
		return
	}
	if in.width < 16 {
		x.moveBlock(in.width)(from, x.part(in.scratch, 16))
		from = x.part(in.scratch, 16)
	}
	if x.bytes == 64 {
		x.VINSERTF32X4(operand.U8(in.imm), from, d, d)
	} else {
		x.VINSERTF128(operand.U8(in.imm), from, d, d)
	}
}

func (x x86) arithmetic(in instruction) {
	d, a, b, c := x.operands(in)
	t := x.reg(in.scratch)
	add := sized(x.size, x.VADDPS, x.VADDPD)
	binary := map[opcode]func(...operand.Op){
		opAdd:     add,
		opSub:     sized(x.size, x.VSUBPS, x.VSUBPD),
		opMul:     sized(x.size, x.VMULPS, x.VMULPD),
		opDiv:     sized(x.size, x.VDIVPS, x.VDIVPD),
		opMin:     sized(x.size, x.VMINPS, x.VMINPD),
		opMax:     sized(x.size, x.VMAXPS, x.VMAXPD),
		opAnd:     x.VANDPS,
		opOr:      x.VORPS,
		opZipLow:  sized(int(in.imm), x.VUNPCKLPS, x.VUNPCKLPD),
		opZipHigh: sized(int(in.imm), x.VUNPCKHPS, x.VUNPCKHPD),
	}
	if emit, ok := binary[in.op]; ok {
		emit(b, a, d)
		return
	}
	switch in.op {
	case opCopy:
		if d != a {
			x.VMOVAPS(a, d)
		}
	case opSqrt:
		sized(x.size, x.VSQRTPS, x.VSQRTPD)(a, d)
	case opRound:
		const nearestQuietly = operand.U8(8)
		if x.bytes == 64 {
			sized(x.size, x.VRNDSCALEPS, x.VRNDSCALEPD)(nearestQuietly, a, d)
		} else {
			sized(x.size, x.VROUNDPS, x.VROUNDPD)(nearestQuietly, a, d)
		}
	case opMulAdd:
		x.fused(sized(x.size, x.VFMADD231PS, x.VFMADD231PD), sized(x.size, x.VFMADD213PS, x.VFMADD213PD), in)
	case opMulSub:
		x.fused(sized(x.size, x.VFNMADD231PS, x.VFNMADD231PD), sized(x.size, x.VFNMADD213PS, x.VFNMADD213PD), in)
	case opLdexp:
		if x.bytes == 64 {
			x.VSCALEFPS(b, a, d)
			return
		}
		x.VCVTPS2DQ(b, t)
		x.VPSLLD(operand.U8(23), t, t)
		x.VPADDD(t, a, d)
	case opZeroIfLess:
		const notLessQuietly = operand.U8(0x15)
		compare := sized(x.size, x.VCMPPS, x.VCMPPD)
		if x.bytes == 64 {
			compare(notLessQuietly, c, b, reg.K1)
			sized(x.size, x.VMOVAPS_Z, x.VMOVAPD_Z)(a, reg.K1, d)
			return
		}
		compare(notLessQuietly, c, b, t)
		x.VANDPS(t, a, d)
	case opIfLess:
		const lessQuietly = operand.U8(0x11)
		compare, otherwise := sized(x.size, x.VCMPPS, x.VCMPPD), x.reg(in.src[3])
		if x.bytes == 64 {
			compare(lessQuietly, b, a, reg.K1)
			sized(x.size, x.VBLENDMPS, x.VBLENDMPD)(c, otherwise, reg.K1, d)
			return
		}
		compare(lessQuietly, b, a, t)
		x.VBLENDVPS(t, c, otherwise, d)
	case opShift:
		sized(x.size, x.VPSRLD, x.VPSRLQ)(operand.U8(in.imm), a, d)
	case opSlide:
		if x.bytes == 64 {
			x.VALIGND(operand.U8(in.imm), a, b, d)
			return
		}
		x.VPERM2F128(operand.U8(0x21), b, a, t) // the two middle blocks
		if in.imm < 4 {
			x.VPALIGNR(operand.U8(4*in.imm), a, t, d)
		} else {
			x.VPALIGNR(operand.U8(4*in.imm-16), t, b, d)
		}
	case opFold:
		from := in.src[0]
		if x.bytes == 64 {
			x.VEXTRACTF64X4(operand.U8(1), a, x.part(in.scratch, 32))
			add(x.part(in.scratch, 32), x.part(from, 32), x.part(in.dst, 32))
			from = in.dst
			x.VEXTRACTF32X4(operand.U8(1), x.part(from, 32), x.part(in.scratch, 16))
		} else {
			x.VEXTRACTF128(operand.U8(1), a, x.part(in.scratch, 16))
		}
		add(x.part(in.scratch, 16), x.part(from, 16), x.part(in.dst, 16))
	case opLane:
		x.VPALIGNR(operand.U8(int(in.imm)*x.size), x.part(in.src[0], 16), x.part(in.src[0], 16), x.part(in.dst, 16))
	default:
		panic(fmt.Sprint("no x86 form of opcode ", in.op))
	}
}

// fused picks the form of a multiply-add that overwrites the right operand.
func (x x86) fused(ontoAddend, ontoFactor func(...operand.Op), in instruction) {
	switch d, a, b, c := x.operands(in); d {
	case c:
		ontoAddend(b, a, d)
	case a:
		ontoFactor(c, b, d)
	case b:
		ontoFactor(c, a, d)
	default:
		x.VMOVAPS(c, d)
		ontoAddend(b, a, d)
	}
}
