package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

// evaluator takes solver steps for a batch of rows under one set of weights. A small
// state runs with a row in each vector lane; a field or a wide network runs layer by
// layer, as matrix products.
type evaluator interface {
	load(weights []float32, method *ode.Tableau)
	// reset forgets the steps so far, and sets whether to record the next ones.
	reset(record bool)
	// advance takes one step on [row, state] values, over a part of each row's interval.
	advance(state []float32, rows *intervals, over part)
	// pull undoes the latest recorded step that is not yet undone. It turns adjoint
	// from the gradient at its end into that at its start.
	pull(adjoint []float32, rows *intervals, over part, grad nn.Grad)
	// flush completes the weights' gradient of the pulls so far.
	flush(grad nn.Grad)
	// rewind lets the recorded steps be undone again.
	rewind()
	// recordedBytes is what one step records for one row.
	recordedBytes() int
}

// part is a stretch of an interval, as shares of it.
type part struct{ from, to float64 }

type solver struct {
	method   *ode.Tableau
	substeps int
}

func solverOf(b *model.Base) solver { return solver{b.Arch.Method(), b.Arch.Substeps} }

// part is shortest at first under an implicit method, since a start that lies off the slow
// dynamics falls back to them at once.
func (s solver) part(substep int) part {
	p := part{float64(substep) / float64(s.substeps), float64(substep+1) / float64(s.substeps)}
	if s.method.Implicit() {
		return part{p.from * p.from, p.to * p.to}
	}
	return p
}

// intervals is what each row of a batch has to cross. A solver's time runs from 0 to
// 1 in all of them, so it needs to know nothing of uneven times or inputs.
type intervals struct {
	size, inputs int       // values in one row's state and input
	dt           []float32 // of each row
	u            []float32 // [row, end of the interval, input]
}

// resize must be followed by set for every row.
func (v *intervals) resize(rows int) {
	v.dt, v.u = num.Resized(v.dt, rows), num.Resized(v.u, 2*rows*v.inputs)
}

// set makes a row cross interval k of s, or stand still from interval end on.
func (v *intervals) set(row int, s *series.Series, k, end int) {
	ends := v.u[2*row*v.inputs:][:2*v.inputs]
	if v.dt[row] = 0; k >= end {
		clear(ends)
		return
	}
	if v.dt[row] = s.DT[k]; len(ends) > 0 {
		s.Ends(ends, k)
	}
}

// cross carries the rows over their intervals.
func (w *Worker) cross(ev evaluator, state []float32, by solver) {
	for i := 0; i < by.substeps && !w.engine.Halted(); i++ {
		ev.advance(state, &w.rows, by.part(i))
	}
}
