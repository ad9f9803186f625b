package flow

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// rolling is a worker's scratch for rollouts.
type rolling struct {
	active           []*Stretch
	squares          []float64 // kept here until the end, away from other workers' cache lines
	state, adjoint   []float32
	saved, residuals []float32
}

// tapeBudget bounds what a worker records. Solver steps that do not fit are run
// again during the backward pass.
var tapeBudget = 96 << 20

func (w *Worker) row(values []float32, row int) []float32 {
	return values[row*w.rows.size:][:w.rows.size]
}

func (w *Worker) start(rows []*Stretch) {
	w.state, w.squares = num.Resized(w.state, len(rows)*w.rows.size), num.Zeroed(w.squares, len(rows))
	for row, st := range rows {
		copy(w.row(w.state, row), st.S.Row(st.S.Z, st.From))
	}
}

// restart puts a row back on the data after k intervals, where that is due. Given
// the adjoint instead of the state, it cuts the gradient at the same cells.
func (st *Stretch) restart(values []float32, k int, due, adjoint bool) {
	knot := st.From + k
	if k == 0 || knot > st.To {
		return
	}
	source := st.S.Restart
	if st.S.DT[knot-1] == 0 {
		source = st.S.Z
	} else if !due {
		return
	}
	for j, v := range st.S.Row(source, knot) {
		switch {
		case num.IsMissing(v):
		case adjoint:
			values[j] = 0
		default:
			values[j] = v
		}
	}
}

func (w *Worker) setIntervals(rows []*Stretch, k int) {
	w.rows.resize(len(rows))
	for row, st := range rows {
		w.rows.set(row, st.S, st.From+k, st.To)
	}
}

// compare returns a row's squared error at the end of its interval k, and writes
// the errors to residual unless that is nil.
func (st *Stretch) compare(state []float32, k int, residual []float32) (squares float64) {
	clear(residual)
	if st.From+k >= st.To || st.S.DT[st.From+k] == 0 || st.S.Observed == 0 {
		return 0
	}
	target := st.S.Row(st.S.X, st.From+k+1)
	if len(target) >= shortRow && st.S.Complete() {
		if residual != nil {
			copy(residual, state)
			kernels.Axpy(residual, -1, target)
		}
		squares = kernels.SquaredError(state, target)
	} else {
		for j, want := range target {
			if !num.IsMissing(want) {
				diff := state[j] - want
				if squares += float64(diff) * float64(diff); residual != nil {
					residual[j] = diff
				}
			}
		}
	}
	if math.IsNaN(squares) {
		return math.Inf(1)
	}
	return squares
}

// roll works under the loaded weights. A row leaves the batch when it ends, diverges
// or passes its limit.
func (w *Worker) roll(rows []*Stretch, rules *Rules) {
	if rules.Filter != nil {
		for _, st := range rows {
			w.filter(st, rules.Filter)
		}
		return
	}
	by := rules.solver(w.base)
	w.evaluator.reset(false)
	w.start(rows)
	w.active = append(w.active[:0], rows...)
	for k := 0; ; k++ {
		kept, due, halted := 0, rules.restarts(k), w.engine.Halted()
		for row, st := range w.active {
			state, sofar := w.row(w.state, row), w.squares[row]
			if st.restart(state, k, due, false); st.Path != nil {
				st.record(state, k)
			}
			if halted {
				st.Squares = math.Inf(1)
				continue
			}
			if st.From+k == st.To || st.Path == nil && (sofar > st.Limit || math.IsInf(sofar, 1)) {
				st.Squares = sofar
				continue
			}
			if kept < row {
				copy(w.row(w.state, kept), state)
				w.active[kept], w.squares[kept] = st, sofar
			}
			kept++
		}
		if w.active = w.active[:kept]; kept == 0 {
			return
		}
		w.setIntervals(w.active, k)
		w.cross(w.evaluator, w.state[:kept*w.rows.size], by)
		for row, st := range w.active {
			var residual []float32
			if st.Errors != nil {
				residual = w.row(st.Errors, k)
			}
			w.squares[row] += st.compare(w.row(w.state, row), k, residual)
		}
	}
}

// record stores state k of a path.
func (st *Stretch) record(state []float32, k int) {
	if points := len(state) / len(st.Bounds.Low); k > 0 {
		for c := range st.Bounds.Low {
			st.Bounds.Keep(c, state[c*points:][:points], st.Path[(k-1)*len(state)+c*points:])
		}
	}
	copy(st.Path[k*len(state):], state)
}

// Keep holds values of channel c within its bounds. One that was outside them a step
// before may come back, but not run further away. One that overflowed goes to a bound.
func (b *Bounds) Keep(c int, values, before []float32) {
	low, high := b.Low[c], b.High[c]
	for j, v := range values {
		if v >= low && v <= high {
			continue
		}
		if num.IsMissing(v) {
			v = float32(math.Copysign(math.MaxFloat32, float64(before[j])))
		}
		values[j] = num.Clamp(v, min(low, before[j]), max(high, before[j]))
	}
}

// backpropagate rolls the rows out and adds scale times the gradient of their summed
// squares to grad. It reports whether the result is finite.
func (w *Worker) backpropagate(rows []*Stretch, rules *Rules, scale float32, grad []float32) bool {
	ev, by, n, longest := w.evaluator, rules.solver(w.base), len(rows)*w.rows.size, 0
	for _, st := range rows {
		longest, st.Squares = max(longest, st.To-st.From), math.Inf(1)
	}
	restart := func(values []float32, step int, adjoint bool) {
		for row, k := 0, step/by.substeps; step%by.substeps == 0 && row < len(rows); row++ {
			rows[row].restart(w.row(values, row), k, rules.restarts(k), adjoint)
		}
	}
	advance := func(step int) {
		restart(w.state, step, false)
		w.setIntervals(rows, step/by.substeps)
		ev.advance(w.state, &w.rows, by.part(step%by.substeps))
	}

	// Windows are counted from the end, so that the one never run twice is full.
	w.start(rows)
	steps, window := longest*by.substeps, max(1, tapeBudget/(ev.recordedBytes()*len(rows)))
	windows := num.CeilDiv(steps, window)
	w.saved, w.adjoint = num.Resized(w.saved, windows*n), num.Zeroed(w.adjoint, n)
	ev.reset(false)
	for i := windows - 1; i >= 0; i-- {
		copy(w.saved[i*n:][:n], w.state)
		for step := max(0, steps-(i+1)*window); i > 0 && step < steps-i*window && !w.engine.Halted(); step++ {
			advance(step)
		}
	}
	for i := range windows {
		if w.engine.Halted() {
			return false
		}
		from, to := max(0, steps-(i+1)*window), steps-i*window
		w.residuals = num.Resized(w.residuals, (to/by.substeps-from/by.substeps)*n)
		residual := func(k int) []float32 { return w.residuals[(k-from/by.substeps)*n:][:n] }
		copy(w.state, w.saved[i*n:])
		ev.reset(true)
		for step := from; step < to; step++ {
			advance(step)
			for row, k := 0, step/by.substeps; (step+1)%by.substeps == 0 && row < len(rows); row++ {
				w.squares[row] += rows[row].compare(w.row(w.state, row), k, w.row(residual(k), row))
			}
		}
		for step := to - 1; step >= from; step-- {
			if (step+1)%by.substeps == 0 {
				kernels.Axpy(w.adjoint, 2*scale, residual(step/by.substeps))
			}
			w.setIntervals(rows, step/by.substeps)
			ev.pull(w.adjoint, &w.rows, by.part(step%by.substeps), nn.Grad{Data: grad})
			restart(w.adjoint, step, true)
		}
		ev.flush(nn.Grad{Data: grad})
	}
	total := 0.0
	for row, st := range rows {
		st.Squares = w.squares[row]
		total += st.Squares
	}
	// Beyond this an optimiser's squared gradient would overflow.
	const largestSquare = 1e30
	return num.Finite(total) && kernels.Dot(grad, grad) < largestSquare
}
