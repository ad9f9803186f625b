package dynainfer

import (
	"github.com/dynainfer-go/dynainfer/internal/parallel"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

// lossForm says how a series is compared with a model.
type lossForm struct {
	// Horizon is the number of intervals after which a rollout restarts from the
	// data, or 0 if it never does.
	Horizon int `json:"horizon"`
	// Derivative expects series made by asDerivatives.
	Derivative bool `json:"derivative"`
	// Noise, if set, makes the true states unknowns and the loss a likelihood.
	Noise *noise `json:"noise"`
}

// engine evaluates dynamics on a pool of workers.
type engine struct {
	pool    *parallel.Pool
	workers []*worker

	d      *dynamics
	form   lossForm
	forced []bool // intervals at which teacher forcing restarts a rollout
	turn   int    // changes whenever the parameters may have

	scorer scorer
}

func newEngine(threads int) *engine {
	e := &engine{pool: parallel.New(threads)}
	for range e.pool.Size() {
		e.workers = append(e.workers, &worker{engine: e})
	}
	e.scorer.engine, e.scorer.task = e, e.scorer.scoreSpan
	return e
}

func (e *engine) close() { e.pool.Close() }

// use begins a stage. The parameters must not change until the next call.
func (e *engine) use(d *dynamics, form lossForm) {
	e.d, e.form, e.forced = d, form, nil
	e.turn++
}

// each calls visit for 0 to n-1, in parallel, a few neighbours to a task.
func (e *engine) each(n int, visit func(w *worker, i int)) {
	perTask := clamp(n/256, 1, 64)
	e.pool.Run(ceilDiv(n, perTask), func(w, task int) {
		for i := task * perTask; i < min(n, (task+1)*perTask); i++ {
			visit(e.workers[w], i)
		}
	})
}

// worker is one goroutine's network and scratch. It is the vector field that the
// solver sees: every row of a batch crosses its own interval while t runs from 0
// to 1, so the solver needs to know nothing of uneven times or inputs.
type worker struct {
	*engine
	built       *base
	op          nn.Op
	weights     []float32
	env, loaded int // whose weights op holds, and from which turn
	tape        nn.Tape
	stepper     ode.Stepper[float32]
	grad        nn.Grad

	size, inputs int       // values in one row's state and input
	dt           []float32 // of each row
	dtEach       []float32 // of each value, where rows are shorter than a vector
	u            []float32 // [row, end of the interval, input]

	rolling
	band     bandSolver
	jacobian jacobianScratch
	penalty  penaltyScratch
	_        [64]byte
}

// load makes an environment the current one.
func (w *worker) load(env int) {
	if w.built == w.d.base && w.loaded == w.turn && w.env == env {
		return
	}
	w.loadOwn(w.d.ownPart(env))
	w.env = env
}

// loadOwn takes parameters that need belong to no environment.
func (w *worker) loadOwn(own []float32) {
	d := w.d
	if w.built != d.base {
		w.built, w.op, w.weights, w.tapePerRow = d.base, d.layer.New(), make([]float32, d.weights), 0
		w.size, w.inputs = d.arch.stateSize(), d.arch.Inputs*gridPoints(d.arch.Grid)
	}
	w.stepper.Method, w.stepper.Substeps = solvers[d.arch.Solver], d.arch.Substeps
	if w.form.Derivative {
		w.stepper.Method, w.stepper.Substeps = ode.Euler, 1
	}
	d.compose(w.weights, d.sharedPart(), own)
	w.op.Load(w.weights)
	w.env, w.loaded = absent, w.turn
}

const shortRow = 16

// setRows sizes the batch; setInterval must follow for every row.
func (w *worker) setRows(rows int) {
	w.dt, w.u = resized(w.dt, rows), resized(w.u, 2*rows*w.inputs)
	if w.size < shortRow {
		w.dtEach = resized(w.dtEach, rows*w.size)
	}
}

// setInterval makes a row cross interval k of s, or stand still past its end.
func (w *worker) setInterval(row int, s *series, k, end int) {
	dt := float32(0)
	if k < end {
		dt = s.dt[k]
		copy(w.u[2*row*w.inputs:][:2*w.inputs], s.u[k*w.inputs:])
	} else {
		clear(w.u[2*row*w.inputs:][:2*w.inputs])
	}
	w.dt[row] = dt
	for j := 0; w.size < shortRow && j < w.size; j++ {
		w.dtEach[row*w.size+j] = dt
	}
}

func (w *worker) scaleByInterval(dst, src []float32) {
	if w.size < shortRow {
		kernels.Multiply(dst, src, w.dtEach)
		return
	}
	for row, dt := range w.dt {
		kernels.Scale(dst[row*w.size:][:w.size], dt, src[row*w.size:][:w.size])
	}
}

// Rate implements ode.Field.
func (w *worker) Rate(dst, x []float32, t float64) {
	mark := w.tape.Mark()
	in := nn.Tensor{Data: x, Rows: len(w.dt), Channels: w.d.arch.States + w.d.arch.Inputs}
	switch width := w.size + w.inputs; {
	case w.inputs > 0:
		in.Data = w.tape.Alloc(in.Rows * width)
		for row := range in.Rows {
			copy(in.Data[row*width:], x[row*w.size:][:w.size])
			ends := w.u[2*row*w.inputs:]
			for j := range w.inputs {
				in.Data[row*width+w.size+j] = ends[j] + float32(t)*(ends[w.inputs+j]-ends[j])
			}
		}
	case w.tape.Recording():
		in.Data = w.tape.Alloc(len(x))
		copy(in.Data, x)
	}
	w.scaleByInterval(dst, w.op.Forward(&w.tape, in).Data)
	if !w.tape.Recording() {
		w.tape.Release(mark)
	}
}

// Pull implements ode.Reversible, and adds the weights' gradient to w.grad.
func (w *worker) Pull(dx, dRate []float32) {
	mark := w.tape.Mark()
	dy := nn.Tensor{Data: w.tape.Alloc(len(dRate)), Rows: len(w.dt), Channels: w.d.arch.States}
	w.scaleByInterval(dy.Data, dRate)
	dIn := w.op.Backward(&w.tape, dy, w.grad).Data
	if w.inputs == 0 {
		copy(dx, dIn)
	}
	for row := 0; w.inputs > 0 && row < dy.Rows; row++ {
		copy(dx[row*w.size:][:w.size], dIn[row*(w.size+w.inputs):])
	}
	w.tape.Release(mark)
}
