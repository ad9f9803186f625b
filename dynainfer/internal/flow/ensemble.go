package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Members is the size of an ensemble.
const Members = width

// membersPerTape is how many neighbours take the parameters of the first of them,
// under a network that cannot run on lanes.
const membersPerTape = 4

// LoadMembers gives each member of an ensemble its own parameters, or all the one
// that is given. They hold until the worker is given other work.
func (w *Worker) LoadMembers(d *model.Dynamics, owns [][]float32) {
	if w.loadLanes(d, owns) != nil {
		return
	}
	w.members = w.members[:min(cap(w.members), num.CeilDiv(len(owns), membersPerTape))]
	for group := range num.CeilDiv(len(owns), membersPerTape) {
		if group == len(w.members) {
			w.members = append(w.members, member{})
		}
		m := &w.members[group]
		if m.tapeEvaluator == nil {
			*m = member{newTapeEvaluator(d.Base), make([]float32, d.Weights)}
		}
		d.Compose(m.weights, d.SharedPart(), owns[group*membersPerTape])
		m.load(m.weights, d.Arch.Method())
	}
}

type member struct {
	*tapeEvaluator
	weights []float32
}

// AdvanceMembers carries states, as [channel, member], over interval k of s.
func (w *Worker) AdvanceMembers(state []float32, s *series.Series, k int) {
	by := solverOf(w.base)
	if ev, ok := w.evaluator.(*laneEvaluator); ok {
		kernels.Axpy(state, 1, ev.cross(change, by, func(bank []float32) {
			bank = bank[copy(bank, state):]
			kernels.Scale(bank[:width], s.DT[k], ones)
			w.rows.resize(1)
			w.rows.set(0, s, k, s.Intervals())
			for j, v := range w.rows.u {
				kernels.Scale(bank[(1+j)*width:][:width], v, ones)
			}
		}))
		return
	}
	rows := Members / len(w.members)
	w.rows.resize(rows)
	for row := range rows {
		w.rows.set(row, s, k, s.Intervals())
	}
	w.state = num.Resized(w.state, rows*s.Size)
	for group, m := range w.members {
		byChannel, byRow := num.Matrix(state, s.Size, Members).Slice(0, group*rows, s.Size, rows), num.Matrix(w.state, rows, s.Size)
		kernels.Transpose(byRow, byChannel)
		m.reset(false)
		w.cross(m, w.state, by)
		kernels.Transpose(byChannel, byRow)
	}
}
