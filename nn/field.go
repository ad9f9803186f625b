package nn

import "fmt"

// Field makes a layer the right-hand side of dx/dt = layer(x). It is an ode.Field and
// an ode.Reversible in float32, and serves one goroutine.
//
// A solver's state may hold any number of samples, as [row, channel, grid point]. The
// field copies all that it keeps, so the solver may reuse its buffers.
type Field struct {
	op               Op
	channels, points int
	weights, grad    []float32
	loaded           bool
	tape             Tape
	marks            []Mark // of the tape, before each Rate that is not yet undone
}

// NewField returns the field of a layer that maps a state of so many channels to its
// rate. A grid is given only for a state that has one.
func NewField(l Layer, channels int, grid ...int) *Field {
	requireLayers("NewField", l)
	if channels < 1 {
		panic(fmt.Sprintf("nn: NewField was given %d channels", channels))
	}
	size, points := Size(l.Params()), 1
	if len(grid) > 0 {
		points = newPlane(grid).points()
	}
	return &Field{op: l.New(), channels: channels, points: points, weights: aligned(size), grad: aligned(size)}
}

// Load copies the weights, forgets all earlier evaluations and clears the gradient.
// With record set, each Rate keeps what Pull needs until it is undone.
func (f *Field) Load(weights []float32, record bool) {
	if len(weights) != len(f.weights) {
		panic(fmt.Sprintf("nn: the field's layer has %d weights, not %d", len(f.weights), len(weights)))
	}
	clear(f.Gradient()) // also what the layer has put off
	copy(f.weights, weights)
	f.op.Load(f.weights)
	f.tape.Reset(record)
	f.marks, f.loaded = f.marks[:0], true
}

// Rate sets dst to the layer's output at x. It does not depend on the time.
func (f *Field) Rate(dst, x []float32, _ float64) {
	if !f.loaded {
		panic("nn: Field.Rate was called before Load")
	}
	mark := f.tape.Mark()
	y := f.op.Forward(&f.tape, f.copyOf(x))
	if len(y.Data) != len(x) {
		panic(fmt.Sprintf("nn: the field's layer returns %d values for a state of %d", len(y.Data), len(x)))
	}
	copy(dst, y.Data)
	if f.tape.Recording() {
		f.marks = append(f.marks, mark)
	} else {
		f.tape.Release(mark)
	}
}

// Pull undoes the latest Rate that is not yet undone. It sets dx to the gradient at
// that call's state, and adds to the gradient of the weights.
func (f *Field) Pull(dx, dRate []float32) {
	last := len(f.marks) - 1
	if last < 0 {
		panic("nn: Field.Pull has no recorded Rate to undo")
	}
	copy(dx, f.op.Backward(&f.tape, f.copyOf(dRate), Grad{Data: f.grad}).Data)
	f.tape.Release(f.marks[last])
	f.marks = f.marks[:last]
}

// Gradient returns the gradient of the weights, summed over every Pull since Load. The
// next Load clears the slice.
func (f *Field) Gradient() []float32 {
	if f.loaded {
		f.op.Flush(Grad{Data: f.grad})
	}
	return f.grad
}

// copyOf puts a solver's buffer on the tape.
func (f *Field) copyOf(values []float32) Tensor {
	size := f.channels * f.points
	if len(values) == 0 || len(values)%size != 0 {
		panic(fmt.Sprintf("nn: the field takes samples of %d values, and was given %d", size, len(values)))
	}
	x := Tensor{f.tape.Alloc(len(values)), len(values) / size, f.channels}
	copy(x.Data, values)
	return x
}
