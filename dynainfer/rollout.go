package dynainfer

import (
	"math"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// rolling is a worker's scratch for rollouts.
type rolling struct {
	active           []*stretch
	misfits          []misfit // kept here until the end, away from other workers' cache lines
	state, adjoint   []float32
	saved, residuals []float32
	tapePerRow       int // bytes that one evaluation of the network records
	// kick, if set, disturbs a row's state after each interval.
	kick func(state []float32, dt float32)
}

// tapeBudget bounds a worker's tape. Solver steps that do not fit are run again
// during the backward pass.
var tapeBudget = 96 << 20

func (w *worker) row(values []float32, row int) []float32 { return values[row*w.size:][:w.size] }

// restarts reports whether a rollout restarts after k intervals.
func (w *worker) restarts(k int) bool {
	return k > 0 && (w.form.Horizon > 0 && k%w.form.Horizon == 0 || k < len(w.forced) && w.forced[k])
}

func (w *worker) start(rows []*stretch) {
	w.state, w.misfits = resized(w.state, len(rows)*w.size), zeroed(w.misfits, len(rows))
	for row, st := range rows {
		copy(w.row(w.state, row), w.row(st.s.z, st.from))
	}
}

// restart puts a row back on the data after k intervals, where that is due. Given
// the adjoint instead of the state, it cuts the gradient at the same cells.
func (w *worker) restart(values []float32, st *stretch, k int, adjoint bool) {
	knot := st.from + k
	if k == 0 || knot > st.to {
		return
	}
	source := st.s.restart
	if st.s.dt[knot-1] == 0 {
		source = st.s.z
	} else if !w.restarts(k) {
		return
	}
	for j, v := range w.row(source, knot) {
		switch {
		case isMissing(v):
		case adjoint:
			values[j] = 0
		default:
			values[j] = v
		}
	}
}

func (w *worker) setIntervals(rows []*stretch, k int) {
	w.setRows(len(rows))
	for row, st := range rows {
		w.setInterval(row, st.s, st.from+k, st.to)
	}
}

// compare returns a row's squared error at the end of its interval k, and writes
// the errors to residual unless that is nil.
func (w *worker) compare(state []float32, st *stretch, k int, residual []float32) (squares float64) {
	clear(residual)
	if st.from+k >= st.to || st.s.dt[st.from+k] == 0 {
		return 0
	}
	target := w.row(st.s.x, st.from+k+1)
	if w.size >= shortRow && st.s.complete() {
		if residual != nil {
			copy(residual, state)
			kernels.Axpy(residual, -1, target)
		}
		return kernels.SquaredError(state, target)
	}
	for j, want := range target {
		if !isMissing(want) {
			diff := state[j] - want
			squares += float64(diff) * float64(diff)
			if residual != nil {
				residual[j] = diff
			}
		}
	}
	return squares
}

// roll scores rollouts under the loaded environment. A row leaves the batch when
// it ends, diverges or passes its limit.
func (w *worker) roll(rows []*stretch) {
	w.tape.Reset(false)
	w.start(rows)
	w.active = append(w.active[:0], rows...)
	for k := 0; ; k++ {
		kept := 0
		for row, st := range w.active {
			state, sofar := w.row(w.state, row), w.misfits[row].squares
			w.restart(state, st, k, false)
			if st.path != nil {
				w.record(state, st, k)
			}
			if st.from+k == st.to || st.path == nil && (sofar > st.limit || math.IsInf(sofar, 1)) {
				st.misfit = w.misfits[row]
				continue
			}
			if kept < row {
				copy(w.row(w.state, kept), state)
				w.active[kept], w.misfits[kept] = st, w.misfits[row]
			}
			kept++
		}
		if w.active = w.active[:kept]; kept == 0 {
			return
		}
		w.setIntervals(w.active, k)
		w.stepper.Advance(w, w.state[:kept*w.size], 0, 1)
		for row, st := range w.active {
			if w.kick != nil {
				w.kick(w.row(w.state, row), w.dt[row])
			}
			var residual []float32
			if st.errors != nil {
				residual = w.row(st.errors, k)
			}
			w.misfits[row].add(w.compare(w.row(w.state, row), st, k, residual))
		}
	}
}

// record stores state k of a path. A value that overflowed goes to a bound.
func (w *worker) record(state []float32, st *stretch, k int) {
	path, points := st.path, w.size/len(st.bounds.low)
	for j := 0; k > 0 && j < w.size; j++ {
		last := path[(k-1)*w.size+j]
		if isMissing(state[j]) {
			state[j] = float32(math.Copysign(math.MaxFloat32, float64(last)))
		}
		// A start outside the bounds may come back, but not run further away.
		state[j] = clamp(state[j], min(st.bounds.low[j/points], last), max(st.bounds.high[j/points], last))
	}
	copy(w.row(path, k), state)
}

// backpropagate scores the rows and adds scale times the gradient of their summed
// squares to grad. It reports whether the result is finite.
func (w *worker) backpropagate(rows []*stretch, scale float32, grad []float32) bool {
	substeps, n, longest := w.stepper.Substeps, len(rows)*w.size, 0
	for _, st := range rows {
		longest = max(longest, st.to-st.from)
	}
	w.stepper.Substeps, w.grad = 1, nn.Grad{Data: grad}
	defer func() { w.stepper.Substeps = substeps }()
	advance := func(step int) {
		k, part := step/substeps, float64(step%substeps)
		for row := 0; part == 0 && row < len(rows); row++ {
			w.restart(w.row(w.state, row), rows[row], k, false)
		}
		w.setIntervals(rows, k)
		w.stepper.Advance(w, w.state, part/float64(substeps), (part+1)/float64(substeps))
	}

	// Windows are counted from the end, so that the one never run twice is full.
	w.start(rows)
	steps, window := longest*substeps, w.stepsInBudget(rows)
	windows := ceilDiv(steps, window)
	w.saved, w.adjoint = resized(w.saved, windows*n), zeroed(w.adjoint, n)
	w.tape.Reset(false)
	for i := windows - 1; i >= 0; i-- {
		copy(w.saved[i*n:][:n], w.state)
		for step := max(0, steps-(i+1)*window); i > 0 && step < steps-i*window; step++ {
			advance(step)
		}
	}
	for i := range windows {
		from, to := max(0, steps-(i+1)*window), steps-i*window
		w.residuals = resized(w.residuals, (to/substeps-from/substeps)*n)
		residual := func(k int) []float32 { return w.residuals[(k-from/substeps)*n:][:n] }
		copy(w.state, w.saved[i*n:])
		w.tape.Reset(true)
		for step := from; step < to; step++ {
			advance(step)
			for row, k := 0, step/substeps; (step+1)%substeps == 0 && row < len(rows); row++ {
				w.misfits[row].add(w.compare(w.row(w.state, row), rows[row], k, w.row(residual(k), row)))
			}
		}
		for step := to - 1; step >= from; step-- {
			k, part := step/substeps, float64(step%substeps)
			if (step+1)%substeps == 0 {
				kernels.Axpy(w.adjoint, 2*scale, residual(k))
			}
			w.setIntervals(rows, k)
			w.stepper.Pull(w, w.adjoint, part/float64(substeps), (part+1)/float64(substeps))
			for row := 0; part == 0 && row < len(rows); row++ {
				w.restart(w.row(w.adjoint, row), rows[row], k, true)
			}
		}
		w.op.Flush(w.grad)
	}
	total := 0.0
	for row, st := range rows {
		st.misfit = w.misfits[row]
		total += st.squares
	}
	// Beyond this an optimiser's squared gradient would overflow.
	const largestSquare = 1e30
	return finite(total) && kernels.Dot(grad, grad) < largestSquare
}

// stepsInBudget returns how many solver steps of these rows the tape may hold.
func (w *worker) stepsInBudget(rows []*stretch) int {
	if w.tapePerRow == 0 {
		w.setIntervals(rows[:1], 0)
		w.tape.Reset(true)
		w.Rate(w.tape.Alloc(w.size), w.row(w.state, 0), 0)
		w.tapePerRow = w.tape.Bytes()
	}
	return max(1, tapeBudget/(w.tapePerRow*len(rows)*w.stepper.Method.Stages()))
}
