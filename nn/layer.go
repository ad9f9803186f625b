package nn

// Tensor is a batch of samples laid out as [row, channel, grid point]. A sample
// of an ordinary differential equation has one point.
type Tensor struct {
	Data           []float32
	Rows, Channels int
}

// Points returns the number of grid points in one channel of one sample.
func (x Tensor) Points() int { return len(x.Data) / (x.Rows * x.Channels) }

// Role says what a parameter does, which decides how it starts and whether a
// spectral norm applies to it.
type Role int

// The roles of parameters.
const (
	Weight   Role = iota // [out, in, taps...], starts in U(±1/√FanIn)
	Bias                 // starts in U(±1/√FanIn)
	Spectral             // [in, out, modes..., 2], starts in U[0,1)/(in·out)
	Constant             // starts at Start
)

// Param describes one array of a layer's flat parameter vector.
type Param struct {
	Name  string
	Shape []int
	Role  Role
	FanIn int
	Start float32
	// Common marks an array that need not change from one variant of the
	// network to the next, so a model of several variants may keep one copy.
	Common bool
}

// Size returns the number of values in the array.
func (p Param) Size() int {
	n := 1
	for _, d := range p.Shape {
		n *= d
	}
	return n
}

// Size returns the length of the flat vector that holds params in order.
func Size(params []Param) int {
	n := 0
	for _, p := range params {
		n += p.Size()
	}
	return n
}

// Layer is an architecture, from one fused operation to a whole network. It
// holds no weights and is safe for concurrent use.
type Layer interface {
	// Params lists the arrays of the flat parameter vector, in order.
	Params() []Param
	// New returns an evaluator for one goroutine.
	New() Op
}

// Op evaluates a Layer and its derivative. It never writes to its arguments x
// and dy, and takes its results from the tape's arena.
type Op interface {
	// Load packs the weights, which must not change until the next Load.
	Load(weights []float32)
	// Forward returns the output. On a recording tape it pushes what Backward
	// needs, and x must stay unchanged until then.
	Forward(t *Tape, x Tensor) Tensor
	// Backward undoes the latest Forward that is not yet undone: it pops what
	// that call pushed, adds the weights' gradient to g and returns the
	// input's. It leaves the popped tensors intact, so that a tape can be
	// walked again with another dy.
	Backward(t *Tape, dy Tensor, g Grad) Tensor
	// Flush adds to g whatever Backward put off in order to sum many calls in
	// one product. A gradient is complete only after it.
	Flush(g Grad)
}

// Grad receives the gradient of a layer's weights. With no Data nothing is
// computed. With Stride 0 it is summed over the rows of the batch; otherwise row
// r's own gradient is added at Data[r*Stride:], which gives per-sample Jacobians.
type Grad struct {
	Data   []float32
	Stride int
}

// From returns the part of g that starts at a parameter offset.
func (g Grad) From(offset int) Grad {
	if g.Data != nil {
		g.Data = g.Data[offset:]
	}
	return g
}
