package main

import "math"

// Vec is a vector of floats. Its methods return a new one, but for Set,
// Accumulate and AddProduct.
type Vec struct {
	*register
	m *Machine
}

// Mask selects the first lanes of a vector. The zero Mask selects all.
type Mask struct{ *register }

// Mask returns the mask of the first n bytes, which cover some lanes but not all.
func (m *Machine) Mask(n Int) Mask {
	in := instruction{op: opMask, dst: &register{class: m.tier.maskClass}, src: []*register{n.register}}
	if m.tier.maskClass == vectors {
		in.scratch = &register{class: vectors}
	}
	m.emit(in)
	return Mask{in.dst}
}

func (m *Machine) newVec(in instruction, sources ...Vec) Vec {
	in.dst = &register{class: vectors, factor: in.op == opFactor}
	for _, s := range sources {
		in.src = append(in.src, s.register)
	}
	if in.op == opFold || (in.op == opLdexp || in.op == opZeroIfLess || in.op == opIfLess || in.op == opSlide) && m.tier.maskClass != predicates {
		in.scratch = &register{class: vectors}
	}
	m.emit(in)
	return Vec{in.dst, m}
}

// Const returns x in every lane. Call it outside loops.
func (m *Machine) Const(x float64) Vec {
	bits := int64(math.Float64bits(x))
	if m.Size == single {
		bits = int64(math.Float32bits(float32(x)))
	}
	return m.Bits(bits)
}

// Bits returns a pattern of bits in every lane.
func (m *Machine) Bits(bits int64) Vec { return m.newVec(instruction{op: opConst, imm: bits}) }

// Zeros returns n vectors of zeros.
func (m *Machine) Zeros(n int) []Vec {
	zeros := make([]Vec, n)
	for i := range zeros {
		zeros[i] = m.Const(0)
	}
	return zeros
}

// Load reads a vector from any alignment.
func (m *Machine) Load(at Mem) Vec { return m.newVec(instruction{op: opLoad, mem: at}) }

// LoadPart reads the selected lanes, touches no others, and makes those zero.
func (m *Machine) LoadPart(at Mem, mask Mask) Vec {
	if mask.register == nil {
		return m.Load(at)
	}
	return m.newVec(instruction{op: opLoadPart, mem: at, src: []*register{mask.register}})
}

// LoadFirst reads the first lanes, which make 4, 8 or 16 bytes, and makes the others zero.
func (m *Machine) LoadFirst(at Mem, lanes int) Vec {
	return m.newVec(instruction{op: opLoadBlock, mem: at, width: lanes * m.Size})
}

// LoadWide reads a float32 into each lane of float64.
func (m *Machine) LoadWide(at Mem) Vec { return m.newVec(instruction{op: opLoadWide, mem: at}) }

// LoadBlocks reads the first 4, 8 or 16 bytes of each block of a vector from an address of their own.
func (m *Machine) LoadBlocks(width int, at func(block int) Mem) Vec {
	v := m.newVec(instruction{op: opLoadBlock, mem: at(0), width: width})
	for block := 1; block < m.Bytes/16; block++ {
		m.emit(instruction{op: opLoadBlock, dst: v.register, mem: at(block), imm: int64(block), width: width, scratch: &register{class: vectors}})
	}
	return v
}

// StoreBlocks is the reverse of LoadBlocks.
func (m *Machine) StoreBlocks(width int, at func(block int) Mem, v Vec) {
	for block := range m.Bytes / 16 {
		m.emit(instruction{op: opStoreBlock, src: []*register{v.register}, mem: at(block), imm: int64(block), width: width, scratch: &register{class: vectors}})
	}
}

// StoreNarrow writes each lane of float64 as a float32.
func (m *Machine) StoreNarrow(at Mem, v Vec) {
	m.emit(instruction{op: opStoreNarrow, mem: at, src: []*register{v.register}, scratch: &register{class: vectors}})
}

// Broadcast reads one value into every lane.
func (m *Machine) Broadcast(at Mem) Vec { return m.newVec(instruction{op: opBroadcast, mem: at}) }

// Factor is a Broadcast that may only be the first argument of AddProduct, which
// is cheaper on NEON.
func (m *Machine) Factor(at Mem) Vec { return m.newVec(instruction{op: opFactor, mem: at}) }

// Store writes a vector to any alignment.
func (m *Machine) Store(at Mem, v Vec) {
	m.emit(instruction{op: opStore, mem: at, src: []*register{v.register}})
}

// StorePart writes the selected lanes.
func (m *Machine) StorePart(at Mem, v Vec, mask Mask) {
	if mask.register == nil {
		m.Store(at, v)
		return
	}
	m.emit(instruction{op: opStorePart, mem: at, src: []*register{v.register, mask.register}})
}

// StoreFirst is the reverse of LoadFirst.
func (m *Machine) StoreFirst(at Mem, v Vec, lanes int) {
	m.emit(instruction{op: opStoreBlock, mem: at, src: []*register{v.register}, width: lanes * m.Size})
}

func (v Vec) apply(op opcode, others ...Vec) Vec {
	return v.m.newVec(instruction{op: op}, append([]Vec{v}, others...)...)
}

// Set changes v to x.
func (v Vec) Set(x Vec) {
	v.m.emit(instruction{op: opCopy, dst: v.register, src: []*register{x.register}})
}

// Accumulate changes v to v + x.
func (v Vec) Accumulate(x Vec) {
	v.m.emit(instruction{op: opAdd, dst: v.register, src: []*register{v.register, x.register}})
}

// AddProduct changes v to v + a·b.
func (v Vec) AddProduct(a, b Vec) {
	v.m.emit(instruction{op: opMulAdd, dst: v.register, src: []*register{a.register, b.register, v.register}})
}

// SubProduct changes v to v − a·b.
func (v Vec) SubProduct(a, b Vec) {
	v.m.emit(instruction{op: opMulSub, dst: v.register, src: []*register{a.register, b.register, v.register}})
}

// Add returns v + x.
func (v Vec) Add(x Vec) Vec { return v.apply(opAdd, x) }

// Sub returns v − x.
func (v Vec) Sub(x Vec) Vec { return v.apply(opSub, x) }

// Mul returns v·x.
func (v Vec) Mul(x Vec) Vec { return v.apply(opMul, x) }

// Div returns v/x.
func (v Vec) Div(x Vec) Vec { return v.apply(opDiv, x) }

// Min returns the lesser of v and x. It is NaN if x is; tiers differ if only v is.
func (v Vec) Min(x Vec) Vec { return v.apply(opMin, x) }

// Max returns the greater of v and x. It is NaN if x is; tiers differ if only v is.
func (v Vec) Max(x Vec) Vec { return v.apply(opMax, x) }

// And returns the bits that v and x share.
func (v Vec) And(x Vec) Vec { return v.apply(opAnd, x) }

// Or returns the bits that v or x has.
func (v Vec) Or(x Vec) Vec { return v.apply(opOr, x) }

// Shift returns the bits of each lane, moved right by n.
func (v Vec) Shift(n int) Vec { return v.m.newVec(instruction{op: opShift, imm: int64(n)}, v) }

// IfLess returns then where v < x, and otherwise elsewhere.
func (v Vec) IfLess(x, then, otherwise Vec) Vec { return v.apply(opIfLess, x, then, otherwise) }

// Sqrt returns √v.
func (v Vec) Sqrt() Vec { return v.apply(opSqrt) }

// Round returns the nearest whole numbers.
func (v Vec) Round() Vec { return v.apply(opRound) }

// PlusProduct returns v + a·b, rounded once.
func (v Vec) PlusProduct(a, b Vec) Vec { return a.apply(opMulAdd, b, v) }

// MinusProduct returns v − a·b, rounded once.
func (v Vec) MinusProduct(a, b Vec) Vec { return a.apply(opMulSub, b, v) }

// Ldexp returns v·2ⁿ for whole n. Both v and the result must be normal float32.
func (v Vec) Ldexp(n Vec) Vec { return v.apply(opLdexp, n) }

// ZeroIfLess returns zero where a < b, and v elsewhere.
func (v Vec) ZeroIfLess(a, b Vec) Vec { return v.apply(opZeroIfLess, a, b) }

// From moves the lanes of the first 16 bytes, from lane i on, to the front.
func (v Vec) From(i int) Vec {
	if i == 0 {
		return v
	}
	return v.m.newVec(instruction{op: opLane, imm: int64(i)}, v)
}

// Slide returns the lanes of v from n on, followed by the first n lanes of x, for float32.
func (v Vec) Slide(x Vec, n int) Vec {
	return v.m.newVec(instruction{op: opSlide, imm: int64(n)}, v, x)
}

// Zip alternates the units of v and x within each 16 bytes.
func (v Vec) Zip(x Vec, unitBytes int) (low, high Vec) {
	low = v.m.newVec(instruction{op: opZipLow, imm: int64(unitBytes)}, v, x)
	return low, v.m.newVec(instruction{op: opZipHigh, imm: int64(unitBytes)}, v, x)
}

// Sum returns a vector whose first lane is the sum of all lanes.
func (v Vec) Sum() Vec {
	v = v.apply(opFold)
	sum := v
	for i := 1; i < 16/v.m.Size; i++ {
		sum = sum.Add(v.From(i))
	}
	return sum
}

// Sums returns a vector whose lane i is the sum of the lanes of vs[i], for up to
// four vectors of float32. The order of the additions does not depend on i.
func Sums(vs []Vec) Vec {
	at := func(i int) Vec { return vs[min(i, len(vs)-1)] }
	merge := func(a, b Vec, unitBytes int) Vec {
		low, high := a.Zip(b, unitBytes)
		return low.Add(high)
	}
	left := merge(at(0), at(1), 4)
	right := left
	if len(vs) > 2 {
		right = merge(at(2), at(3), 4)
	}
	return merge(left, right, 8).apply(opFold)
}

// Span is one vector's worth of the slices that Each walks.
type Span struct {
	Slot   int // which of the interleaved vectors this is
	Mask   Mask
	offset Int
}

// At returns the span's address in the slice that starts at p.
func (s Span) At(p Int) Mem { return p.Index(s.offset, 1, s.Slot*p.m.Bytes) }

// Load reads the span from the slice that starts at p.
func (s Span) Load(p Int) Vec { return p.m.LoadPart(s.At(p), s.Mask) }

// Store writes the span to the slice that starts at p.
func (s Span) Store(p Int, v Vec) { p.m.StorePart(s.At(p), v, s.Mask) }

// Each runs body over n values: ways interleaved vectors at a time, then single
// ones, then a masked tail. The body may branch only if ways is 1.
func (m *Machine) Each(n Int, ways int, body func(s Span)) {
	offset, left := m.Int(0), n.Times(m.Size)
	loop := func(ways int) {
		m.While(left, GE, ways*m.Bytes, func() {
			m.Interleave(ways, func(i int) { body(Span{Slot: i, offset: offset}) })
			offset.Add(ways * m.Bytes)
			left.Add(-ways * m.Bytes)
		})
	}
	if ways > 1 {
		loop(ways)
	}
	loop(1)
	m.If(left, GT, 0, func() { body(Span{Mask: m.Mask(left), offset: offset}) })
}
