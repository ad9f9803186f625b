package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

const width = lanes.Width

var ones = num.Filled[float32](width, 1)

// laneEvaluator is the evaluator for a small state. It takes up to width rows, and
// each lane may have weights of its own.
type laneEvaluator struct {
	base     *model.Base
	method   *ode.Tableau
	machines [products][2]machine

	staged  kernels.Matrix // [lane, varying weight]
	staging int            // lanes of staged in use; 1 serves them all
	common  []float32
	version int // counts the changes of weights

	recording bool
	recorded  []float32 // the state before each step
	cursor    int
	pulls     int       // since the last flush; the latest is still in its machine
	pulledBy  int       // rows
	sum       []float32 // of the earlier ones, as [weight, lane]
}

type machine struct {
	*lanes.Machine[float32]
	version int // of the weights that it holds
}

func newLaneEvaluator(b *model.Base) *laneEvaluator {
	n := b.Varying()
	return &laneEvaluator{base: b, staged: num.Matrix(make([]float32, width*n), width, n), common: make([]float32, b.Weights-n)}
}

func (e *laneEvaluator) load(weights []float32, method *ode.Tableau) { e.loadLane(0, weights, method) }

// loadLane sets the weights of the lanes in turn. Those of lane 0 alone serve all.
func (e *laneEvaluator) loadLane(lane int, weights []float32, method *ode.Tableau) {
	if method != e.method {
		e.method, e.machines = method, [products][2]machine{}
	}
	varying, common := e.staged.Row(lane), e.common
	for i := range e.base.Blocks {
		if k := &e.base.Blocks[i]; k.Varies() {
			varying = varying[copy(varying, weights[k.At:][:k.N]):]
		} else if lane == 0 {
			common = common[copy(common, weights[k.At:][:k.N]):]
		}
	}
	e.staging = lane + 1
	e.version++
}

// machine returns one that holds the present weights, and is set to a part.
func (e *laneEvaluator) machine(of product, continued bool, over part) *lanes.Machine[float32] {
	m := &e.machines[of][0]
	if continued {
		m = &e.machines[of][1]
	}
	if m.Machine == nil {
		m.Machine = program(e.base, programKey{e.method, of, continued}).New()
	}
	if n := e.staged.Cols; m.version != e.version {
		m.version = e.version
		copy(m.In(inCommon), e.common)
		if bank := num.Matrix(m.In(inVarying), n, width); n > 0 && e.staging == 1 {
			kernels.Mul(bank, num.Matrix(e.staged.Data, n, 1), num.Matrix(ones, 1, width))
		} else if n > 0 {
			kernels.Transpose(bank, e.staged)
		}
	}
	shares := m.In(inPart)
	shares[0], shares[1] = float32(over.from), float32(over.to)
	return m.Machine
}

func program(b *model.Base, key programKey) *lanes.Program[float32] {
	return derived(b, key, func() *lanes.Program[float32] { return key.compile(b) })
}

// toLanes copies [row, entry] values to a bank, and clears the lanes beyond them.
func toLanes(bank, values []float32, entries int) {
	rows := len(values) / max(entries, 1)
	for j := range entries {
		lane := bank[j*width:][:width]
		for row := range lane[:rows] {
			lane[row] = values[row*entries+j]
		}
		clear(lane[rows:])
	}
}

// addFromLanes adds a bank to [row, entry] values.
func addFromLanes(values, bank []float32, entries int) {
	for j := range entries {
		for row, v := range bank[j*width:][:len(values)/entries] {
			values[row*entries+j] += v
		}
	}
}

func setStep(m *lanes.Machine[float32], state []float32, rows *intervals) {
	bank := m.In(inStep)
	toLanes(bank, state, rows.size)
	toLanes(bank[rows.size*width:], rows.dt, 1)
	toLanes(bank[(rows.size+1)*width:], rows.u, 2*rows.inputs)
}

func (e *laneEvaluator) reset(record bool) {
	e.recording, e.recorded, e.cursor, e.pulls = record, e.recorded[:0], 0, 0
}

func (e *laneEvaluator) rewind()            { e.cursor = len(e.recorded) }
func (e *laneEvaluator) recordedBytes() int { return 4 * e.base.Arch.States }

func (e *laneEvaluator) advance(state []float32, rows *intervals, over part) {
	if e.recording {
		e.recorded = append(e.recorded, state...)
		e.rewind()
	}
	m := e.machine(change, false, over)
	setStep(m, state, rows)
	m.Run()
	addFromLanes(state, m.Out(0), rows.size)
}

// pull takes the step again, which costs less than to store its stages.
func (e *laneEvaluator) pull(adjoint []float32, rows *intervals, over part, _ nn.Grad) {
	m := e.machine(gradient, false, over)
	if e.pulls == 1 {
		e.sum = append(e.sum[:0], m.Out(1)...)
	} else if e.pulls > 1 {
		kernels.Axpy(e.sum, 1, m.Out(1))
	}
	e.cursor -= len(adjoint)
	setStep(m, e.recorded[e.cursor:][:len(adjoint)], rows)
	toLanes(m.In(inCarry), adjoint, rows.size)
	m.Run()
	addFromLanes(adjoint, m.Out(0), rows.size)
	e.pulls, e.pulledBy = e.pulls+1, len(rows.dt)
}

// flush overwrites the gradients of single rows, and adds to a summed one.
func (e *laneEvaluator) flush(grad nn.Grad) {
	if e.pulls == 0 {
		return
	}
	total, n := e.machines[gradient][0].Out(1), e.base.Weights
	if e.pulls > 1 {
		kernels.Axpy(e.sum, 1, total)
		total = e.sum
	}
	byLane := num.Matrix(total, n, width).Slice(0, 0, n, e.pulledBy)
	if e.pulls = 0; grad.Stride > 0 {
		kernels.Transpose(kernels.Matrix{Data: grad.Data, Rows: e.pulledBy, Cols: n, Stride: grad.Stride}, byLane)
	} else {
		kernels.MulTransBAdd(num.Matrix(grad.Data, 1, n), num.Matrix(ones, 1, e.pulledBy), byLane)
	}
}

// cross computes a product for one interval in every lane, which fill must write to
// a bank that is laid out as inStep.
func (e *laneEvaluator) cross(of product, by solver, fill func(bank []float32)) []float32 {
	m := e.machine(of, false, by.part(0))
	fill(m.In(inStep))
	m.Run()
	for i := 1; i < by.substeps; i++ {
		next := e.machine(of, true, by.part(i))
		if i == 1 {
			fill(next.In(inStep))
		}
		copy(next.In(inCarry), m.Out(0))
		m = next
		m.Run()
	}
	return m.Out(0)
}
