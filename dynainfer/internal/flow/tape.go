package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

// tapeEvaluator is the evaluator for any layer, and the field that its solver sees.
type tapeEvaluator struct {
	arch    *model.Architecture
	op      nn.Op
	tape    nn.Tape
	stepper ode.Stepper[float32]
	perRate int // bytes that one evaluation records for a row

	// Of the step in hand:
	rows   *intervals
	dtEach []float32 // of each value, where rows are shorter than a vector
	grad   nn.Grad
}

const shortRow = 16

func newTapeEvaluator(b *model.Base) *tapeEvaluator {
	return &tapeEvaluator{arch: &b.Arch, op: b.Layer.New(), stepper: ode.Stepper[float32]{Size: b.Arch.StateSize()}}
}

func (e *tapeEvaluator) load(weights []float32, method *ode.Tableau) {
	e.op.Load(weights)
	e.stepper.Method = method
}

func (e *tapeEvaluator) reset(record bool) {
	e.tape.Reset(record)
	e.stepper.Forget()
	e.stepper.Record = record
}

func (e *tapeEvaluator) rewind() {
	e.tape.Rewind()
	e.stepper.Rewind()
}

func (e *tapeEvaluator) flush(grad nn.Grad) { e.op.Flush(grad) }

func (e *tapeEvaluator) advance(state []float32, rows *intervals, over part) {
	e.setRows(rows)
	e.stepper.Advance(e, state, over.from, over.to)
}

func (e *tapeEvaluator) pull(adjoint []float32, rows *intervals, over part, grad nn.Grad) {
	e.setRows(rows)
	e.grad = grad
	e.stepper.Pull(e, adjoint, over.from, over.to)
}

func (e *tapeEvaluator) recordedBytes() int {
	if e.perRate == 0 {
		e.tape.Reset(true)
		x := nn.Tensor{Data: e.tape.Alloc(e.arch.Variables() * e.arch.Points()), Rows: 1, Channels: e.arch.Variables()}
		clear(x.Data)
		e.op.Forward(&e.tape, x)
		e.perRate = e.tape.Bytes()
	}
	if e.stepper.Method.Implicit() {
		return e.perRate * (e.stepper.Method.Stages() + e.arch.States)
	}
	return e.perRate * e.stepper.Method.Stages()
}

func (e *tapeEvaluator) setRows(rows *intervals) {
	if e.rows = rows; rows.size < shortRow {
		e.dtEach = num.Resized(e.dtEach, len(rows.dt)*rows.size)
		for row, dt := range rows.dt {
			num.Fill(e.dtEach[row*rows.size:][:rows.size], dt)
		}
	}
}

func (e *tapeEvaluator) scaleByInterval(dst, src []float32) {
	size := e.rows.size
	if size < shortRow {
		kernels.Multiply(dst, src, e.dtEach)
		return
	}
	for row, dt := range e.rows.dt {
		kernels.Scale(dst[row*size:][:size], dt, src[row*size:][:size])
	}
}

// Rate implements ode.Field.
func (e *tapeEvaluator) Rate(dst, x []float32, t float64) {
	mark, size, inputs := e.tape.Mark(), e.rows.size, e.rows.inputs
	in := nn.Tensor{Data: x, Rows: len(e.rows.dt), Channels: e.arch.Variables()}
	switch width := size + inputs; {
	case inputs > 0:
		in.Data = e.tape.Alloc(in.Rows * width)
		for row := range in.Rows {
			copy(in.Data[row*width:], x[row*size:][:size])
			ends := e.rows.u[2*row*inputs:]
			for j := range inputs {
				in.Data[row*width+size+j] = ends[j] + float32(t)*(ends[inputs+j]-ends[j])
			}
		}
	case e.tape.Recording():
		in.Data = e.tape.Alloc(len(x))
		copy(in.Data, x)
	}
	e.scaleByInterval(dst, e.op.Forward(&e.tape, in).Data)
	if !e.tape.Recording() {
		e.tape.Release(mark)
	}
}

// Pull implements ode.Reversible.
func (e *tapeEvaluator) Pull(dx, dRate []float32) {
	mark, size, inputs := e.tape.Mark(), e.rows.size, e.rows.inputs
	dy := nn.Tensor{Data: e.tape.Alloc(len(dRate)), Rows: len(e.rows.dt), Channels: e.arch.States}
	e.scaleByInterval(dy.Data, dRate)
	dIn := e.op.Backward(&e.tape, dy, e.grad).Data
	if inputs == 0 {
		copy(dx, dIn)
	}
	for row := 0; inputs > 0 && row < dy.Rows; row++ {
		copy(dx[row*size:][:size], dIn[row*(size+inputs):])
	}
	e.tape.Release(mark)
}
