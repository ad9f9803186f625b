package nn

import "unsafe"

const (
	line          = 16      // values in a cache line
	smallestChunk = 1 << 14 // values
	largestGrowth = 1 << 21 // values that a chunk may hold beyond what was asked for
)

// Tape is the memory of one goroutine's evaluations: an arena for results, and a
// stack of what the backward pass needs. The zero value is an empty tape that
// does not record. A tape allocates only until it has seen its largest job.
//
// The caller takes a Mark before, and releases it after, every Forward on a
// tape that does not record and every Backward.
type Tape struct {
	chunks [][]float32 // never moved while in use
	free   []float32   // the rest of the current chunk
	opened int         // chunks in use
	used   int         // values handed out

	stack  []Tensor
	cursor int
	record bool
}

// Mark is a position in a tape's arena.
type Mark struct{ opened, free, used int }

// Reset frees everything on the tape, and sets whether it records.
func (t *Tape) Reset(record bool) {
	t.Release(Mark{})
	t.stack, t.cursor, t.record = t.stack[:0], 0, record
}

// Recording reports whether Forward must push what Backward needs.
func (t *Tape) Recording() bool { return t.record }

// Alloc returns n values that start on a 64-byte boundary. They are not zeroed.
func (t *Tape) Alloc(n int) []float32 {
	size := wholeLines(n)
	if size > len(t.free) {
		t.open(size)
	}
	s := t.free[:n:n]
	t.free = t.free[size:]
	t.used += size
	return s
}

// open moves on to a chunk of at least size values.
func (t *Tape) open(size int) {
	if t.opened == len(t.chunks) {
		t.chunks = append(t.chunks, nil)
	}
	if len(t.chunks[t.opened]) < size {
		t.chunks[t.opened] = aligned(size + min(max(t.used, smallestChunk), largestGrowth))
	}
	t.free = t.chunks[t.opened]
	t.opened++
}

// Mark returns the arena's present position.
func (t *Tape) Mark() Mark { return Mark{t.opened, len(t.free), t.used} }

// Release frees all that was allocated since m. It leaves the stack alone.
func (t *Tape) Release(m Mark) {
	t.opened, t.used, t.free = m.opened, m.used, nil
	if m.opened > 0 {
		chunk := t.chunks[m.opened-1]
		t.free = chunk[len(chunk)-m.free:]
	}
}

// Bytes returns how much of the arena is in use.
func (t *Tape) Bytes() int { return 4 * t.used }

// Push puts x on the stack at the cursor, and drops whatever was popped.
func (t *Tape) Push(x Tensor) {
	t.stack = append(t.stack[:t.cursor], x)
	t.cursor++
}

// Pop moves the cursor down, and returns the tensor there.
func (t *Tape) Pop() Tensor {
	t.cursor--
	return t.stack[t.cursor]
}

// Rewind moves the cursor back to the top, so that the tape can be walked again.
func (t *Tape) Rewind() { t.cursor = len(t.stack) }

// like returns an unset tensor with the rows and points of x.
func (t *Tape) like(x Tensor, channels int) Tensor {
	n := x.Rows * channels
	if len(x.Data) != x.Rows*x.Channels { // spares small batches a division
		n *= x.Points()
	}
	return Tensor{t.Alloc(n), x.Rows, channels}
}

func wholeLines(n int) int { return (n + line - 1) &^ (line - 1) }

// aligned returns n zeros that start on a cache line.
func aligned(n int) []float32 {
	s := make([]float32, n+line)
	skip := int(-uintptr(unsafe.Pointer(&s[0])) / 4 % line)
	return s[skip : skip+n : skip+n]
}
