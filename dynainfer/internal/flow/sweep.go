package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Sweep takes a batch through its intervals one at a time, from states that are shifted from its
// own, and then back again. It forms no Jacobian. Values are laid out as [channel, lane].
type Sweep struct {
	ev    *laneEvaluator
	by    solver
	batch *Batch
	// These have room for every lane. moved holds the shift before each substep.
	moved, adjoint, weights []float32
}

// Begin readies a sweep of dynamics that run on lanes, until the worker is given other work. Each
// lane has its own parameters, or all have the one that is given.
func (s *Sweep) Begin(w *Worker, d *model.Dynamics, owns [][]float32, b *Batch) {
	s.ev, s.by, s.batch = w.loadLanes(d, owns), solverOf(d.Base), b
	s.moved, s.adjoint = num.Zeroed(s.moved, s.by.substeps*d.Arch.States*width), num.Zeroed(s.adjoint, d.Arch.States*width)
	s.weights = num.Zeroed(s.weights, d.Weights*width)
}

func (s *Sweep) view(values []float32) *num.Lanes[float32] {
	return &num.Lanes[float32]{Data: values, Entries: s.ev.base.Arch.States, Count: len(s.batch.series)}
}

// enter returns a machine that is ready for a substep of interval k.
func (s *Sweep) enter(of product, k, substep int) *lanes.Machine[float32] {
	m, size := s.ev.machine(of, false, s.by.part(substep)), len(s.adjoint)
	bank := m.In(inStep)
	clear(bank)
	s.batch.steps.Load(bank, k)
	kernels.Axpy(bank[:size], 1, s.moved[substep*size:][:size])
	return m
}

// approach sets moved for interval k.
func (s *Sweep) approach(k int, shift []float32) {
	size := len(s.adjoint)
	s.view(shift).Load(s.moved[:size], 0)
	for i := 1; i < s.by.substeps; i++ {
		m, next := s.enter(change, k, i-1), s.moved[i*size:][:size]
		m.Run()
		copy(next, s.moved[(i-1)*size:])
		kernels.Axpy(next, 1, m.Out(0))
	}
}

// Advance sets dst to Φ(zₖ + shift) − zₖ.
func (s *Sweep) Advance(dst []float32, k int, shift []float32) {
	s.approach(k, shift)
	m, last := s.enter(change, k, s.by.substeps-1), s.moved[len(s.moved)-len(s.adjoint):]
	m.Run()
	kernels.Axpy(m.Out(0), 1, last)
	s.view(dst).Store(0, m.Out(0))
}

// Pull turns adjoint from the gradient at the end of that step into the gradient at its start.
func (s *Sweep) Pull(adjoint []float32, k int, shift []float32) {
	s.approach(k, shift)
	s.view(adjoint).Load(s.adjoint, 0)
	for i := s.by.substeps - 1; i >= 0; i-- {
		m := s.enter(gradient, k, i)
		copy(m.In(inCarry), s.adjoint)
		m.Run()
		kernels.Axpy(s.adjoint, 1, m.Out(0))
		kernels.Axpy(s.weights, 1, m.Out(1))
	}
	s.view(adjoint).Store(0, s.adjoint)
}

// Gradients sets each row of dst to a lane's gradient in its weights, over the pulls since the last call.
func (s *Sweep) Gradients(dst kernels.Matrix) {
	kernels.Transpose(dst, num.Matrix(s.weights, dst.Cols, width).Slice(0, 0, dst.Cols, dst.Rows))
	clear(s.weights)
}
