package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
)

// Machine records one kernel for one tier. Variables are made as needed, and
// free their registers after their last use. About 13 integers, and Registers
// vectors, can be live at once. Offsets and strides are in bytes.
type Machine struct {
	Size      int // bytes in a lane
	Bytes     int // bytes in a vector
	Lanes     int
	Registers int // vector registers

	tier   tier
	frame  *gotypes.Signature
	code   []instruction
	labels int
}

func newMachine(k kernel, t tier) *Machine {
	return &Machine{
		Size: k.size, Bytes: t.bytes, Lanes: t.bytes / k.size, Registers: t.registers[vectors],
		tier: t, frame: k.frame(),
	}
}

func (m *Machine) emit(in instruction) {
	in.size = m.Size
	m.code = append(m.code, in)
}

// WithLanes runs body with lanes of another size.
func (m *Machine) WithLanes(size int, body func()) {
	old := m.Size
	m.Size, m.Lanes = size, m.Bytes/size
	body()
	m.Size, m.Lanes = old, m.Bytes/old
}

// Int is an integer or a pointer.
type Int struct {
	*register
	m *Machine
}

// Scalar is an Int or an int.
type Scalar any

// Mem is an address.
type Mem struct {
	base, index   Int
	scale, offset int
}

// At returns the address p + offset.
func (p Int) At(offset int) Mem { return Mem{base: p, offset: offset} }

// Index returns the address p + scale·index + offset, for a scale of 0, 1, 2, 4 or 8.
func (p Int) Index(index Int, scale, offset int) Mem {
	if scale == 0 {
		return p.At(offset)
	}
	return Mem{p, index, scale, offset}
}

func (m *Machine) newInt(in instruction) Int {
	in.dst = &register{class: integers}
	m.emit(in)
	return Int{in.dst, m}
}

// with returns the instruction op on p and x.
func (p Int) with(op opcode, x Scalar) instruction {
	if other, ok := x.(Int); ok {
		return instruction{op: op, src: []*register{p.register, other.register}}
	}
	return instruction{op: op, src: []*register{p.register}, imm: int64(x.(int))}
}

// Int returns a new variable that starts at x.
func (m *Machine) Int(x Scalar) Int {
	v := Int{&register{class: integers}, m}
	v.Set(x)
	return v
}

// LoadInt returns the word at an address.
func (m *Machine) LoadInt(at Mem) Int { return m.newInt(instruction{op: opLoadInt, mem: at}) }

// LoadUint32 returns the four bytes at an address.
func (m *Machine) LoadUint32(at Mem) Int { return m.newInt(instruction{op: opLoadUint32, mem: at}) }

// WithoutDenormals runs body with denormal numbers taken as zero, on the processors
// that they would stall. It needs eight bytes of scratch.
func (m *Machine) WithoutDenormals(scratch Mem, body func()) {
	m.emit(instruction{op: opFlush, mem: scratch})
	body()
	m.emit(instruction{op: opUnflush, mem: scratch})
}

// Plus returns p + x.
func (p Int) Plus(x Scalar) Int { return p.m.newInt(p.with(opPlus, x)) }

// Minus returns p − x.
func (p Int) Minus(x Int) Int { return p.m.newInt(p.with(opMinus, x)) }

// Times returns p·x.
func (p Int) Times(x Scalar) Int { return p.m.newInt(p.with(opTimes, x)) }

// Half returns the low four bytes of p, or the high four for 1.
func (p Int) Half(i int) Int { return p.m.newInt(p.with(opHalf, i)) }

// Add changes p to p + x.
func (p Int) Add(x Scalar) {
	in := p.with(opPlus, x)
	in.dst = p.register
	p.m.emit(in)
}

// Set changes p to x.
func (p Int) Set(x Scalar) {
	if other, ok := x.(Int); ok {
		p.m.emit(instruction{op: opCopyInt, dst: p.register, src: []*register{other.register}})
		return
	}
	p.m.emit(instruction{op: opInt, dst: p.register, imm: int64(x.(int))})
}

// Limit changes p to x if that is less.
func (p Int) Limit(x Int) { p.m.If(p, GT, x, func() { p.Set(x) }) }

func address(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func (m *Machine) argument(c gotypes.Component) Int {
	return m.newInt(instruction{op: opArgument, param: address(c)})
}

// Arg reads an int argument. Reading one again is cheap, and saves a register.
func (m *Machine) Arg(name string) Int { return m.argument(m.frame.Params().Lookup(name)) }

// Base reads the address of a slice argument.
func (m *Machine) Base(name string) Int { return m.argument(m.frame.Params().Lookup(name).Base()) }

// Len reads the length of a slice argument.
func (m *Machine) Len(name string) Int { return m.argument(m.frame.Params().Lookup(name).Len()) }

// Float reads a float argument into every lane.
func (m *Machine) Float(name string) Vec {
	return m.newVec(instruction{op: opFloat, param: address(m.frame.Params().Lookup(name))})
}

// Return makes the first lane of v the kernel's result.
func (m *Machine) Return(v Vec) {
	m.emit(instruction{op: opResult, src: []*register{v.register}, param: address(m.frame.Results().At(0))})
}

// Matrix is an argument of type *Matrix or *Matrix64. Its methods read its fields.
type Matrix struct {
	m    *Machine
	name string
}

// Matrix returns a matrix argument.
func (m *Machine) Matrix(name string) Matrix { return Matrix{m, name} }

func (a Matrix) word(i int) Int { return a.m.LoadInt(a.m.Arg(a.name).At(8 * i)) }

// Data returns the address of the first element.
func (a Matrix) Data() Int { return a.word(0) }

// Rows returns the number of rows.
func (a Matrix) Rows() Int { return a.word(3) }

// Cols returns the number of columns.
func (a Matrix) Cols() Int { return a.word(4) }

// Stride returns the bytes from one row to the next.
func (a Matrix) Stride() Int { return a.word(5).Times(a.m.Size) }

// Row returns the address of row i.
func (a Matrix) Row(i Int) Int { return a.Stride().Times(i).Plus(a.Data()) }

// Rows addresses a few evenly spaced rows with few registers.
type Rows struct {
	pointers []Int
	stride   Int
	share    int // rows for each pointer
}

// Rows returns n rows that start at first, which it takes over.
func (m *Machine) Rows(first, stride Int, n int) Rows {
	r := Rows{[]Int{first}, stride, min(m.tier.maxScale, 2) + 1}
	for i := r.share; i < n; i += r.share {
		r.pointers = append(r.pointers, stride.Times(r.share).Plus(r.pointers[len(r.pointers)-1]))
	}
	return r
}

// At returns the address of an offset in row i.
func (r Rows) At(i, offset int) Mem { return r.pointers[i/r.share].Index(r.stride, i%r.share, offset) }

// Add moves every row by x.
func (r Rows) Add(x Scalar) {
	for _, p := range r.pointers {
		p.Add(x)
	}
}

func (m *Machine) newLabel(kind string) string {
	m.labels++
	return fmt.Sprint(kind, m.labels)
}

func (m *Machine) place(label string) { m.emit(instruction{op: opLabel, label: label}) }

func (m *Machine) branch(a Int, cond Cond, b Scalar, label string) {
	in := a.with(opBranch, b)
	in.cond, in.label = cond, label
	m.emit(in)
}

// If runs then if the comparison holds. A variable made inside a branch or a loop
// must not be used after it: make it before, and Set it inside.
func (m *Machine) If(a Int, cond Cond, b Scalar, then func()) {
	end := m.newLabel("skip")
	m.branch(a, cond.not(), b, end)
	then()
	m.place(end)
}

// IfElse runs then if the comparison holds, and otherwise if not.
func (m *Machine) IfElse(a Int, cond Cond, b Scalar, then, otherwise func()) {
	end := m.newLabel("join")
	m.If(a, cond, b, func() {
		then()
		m.emit(instruction{op: opJump, label: end})
	})
	otherwise()
	m.place(end)
}

// Switch runs body(x), where from ≤ x < to.
func (m *Machine) Switch(x Int, from, to int, body func(x int)) {
	if to-from == 1 {
		body(from)
		return
	}
	middle := (from + to) / 2
	m.IfElse(x, LT, middle, func() { m.Switch(x, from, middle, body) }, func() { m.Switch(x, middle, to, body) })
}

// While runs body for as long as the comparison holds.
func (m *Machine) While(a Int, cond Cond, b Scalar, body func()) {
	m.If(a, cond, b, func() {
		top := m.newLabel("loop")
		m.place(top)
		body()
		m.branch(a, cond, b, top)
	})
}

// Repeat runs body n times, and uses n up as its counter.
func (m *Machine) Repeat(n Int, body func()) {
	m.While(n, GT, 0, func() {
		body()
		n.Add(-1)
	})
}

// Tiles covers n items with as many tiles of the first size as fit, then of the
// next, and so on. It passes the index of each tile's first item, and uses n up.
func (m *Machine) Tiles(n Int, sizes []int, tile func(first Int, size int)) {
	first := m.Int(0)
	for _, size := range sizes {
		m.While(n, GE, size, func() {
			tile(first, size)
			first.Add(size)
			n.Add(-size)
		})
	}
}

// Interleave alternates the instructions of n independent runs of body, which
// hides their latency. The body must not branch.
func (m *Machine) Interleave(n int, body func(i int)) {
	before := m.code
	runs := make([][]instruction, n)
	longest := 0
	for i := range runs {
		m.code = nil
		body(i)
		runs[i], longest = m.code, max(longest, len(m.code))
	}
	m.code = before
	for step := range longest {
		for _, run := range runs {
			if step < len(run) {
				m.emit(run[step])
			}
		}
	}
}
