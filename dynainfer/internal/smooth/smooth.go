// Package smooth is the Gaussian filter and smoother, with one
// series in each lane. Linearised at an estimate z, the true states z+δ satisfy
//
//	δₖ ~ N(mₖ, Vₖ)                      mₖ = xₖ − zₖ, the measurement
//	rₖ + Aₖδₖ − δₖ₊₁ ~ N(0, Qₖ)         rₖ = Φ(zₖ) − zₖ₊₁, Aₖ = Φ'(zₖ)
//
// with V and Q diagonal. Eliminating δ leaves errors eₖ = rₖ + Aₖmₖ − mₖ₊₁ with a
// block-tridiagonal covariance S = LLᵀ, and L⁻¹e are the filter's innovations. It
// is all in float64, since a missing cell's variance may be 10¹⁰ times the others'.
package smooth

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// MaxStates is the largest state that a Smoother takes.
const MaxStates = 16

// Smoother serves one goroutine. Reset, Filter and Solve come in that order.
// Blocks are d×d and row-major.
type Smoother struct {
	Problem
	transition *num.Lanes[float32]

	factor             num.Lanes[float64] // the inverse of L's diagonal block, L⁻¹e, the block to its left
	forward, logarithm *lanes.Machine[float64]
	solve              [2]*lanes.Machine[float64] // without the information, and with it
}

// Reset sizes the problem. Measure and Step must follow for every cell.
func (s *Smoother) Reset(states, intervals, count int) {
	if states != s.states {
		s.forward, s.solve = nil, [2]*lanes.Machine[float64]{}
	}
	s.resize(states, intervals, count)
}

// Filter factors S. Each step of transition holds Φ(zₖ) − zₖ and then Aₖ, and must
// stay as it is until the smoother is done with it. Unless keep is set, only Cost may follow.
func (s *Smoother) Filter(transition *num.Lanes[float32], keep bool) {
	s.Continue(transition, keep, nil)
}

// Continue is Filter for series that go on from an earlier run. The one step of carried holds
// what Carry gave for each.
func (s *Smoother) Continue(transition *num.Lanes[float32], keep bool, carried *num.Lanes[float64]) {
	d := s.states
	if s.transition = transition; s.forward == nil {
		s.forward, s.logarithm = programs[d]().forward.New(), logarithm().New()
	}
	if keep {
		s.factor.Resize(s.intervals, 2*d*d+d, s.knots.Count)
	}
	m := s.forward
	previous, totals, logDet := m.In(inPrevious), m.In(inTotals), s.logarithm.In(0)
	if clear(previous); carried != nil {
		carried.Load(previous, 0)
	}
	clear(totals)
	clear(logDet)
	// A logarithm costs as much as a small step, so it takes as many pivots as cannot overflow.
	for first, atOnce := 0, MaxStates/d; first < s.intervals; first += atOnce {
		num.Fill(totals[lanes.Width:], 1)
		for k := first; k < min(first+atOnce, s.intervals); k++ {
			num.LoadWide(m.In(inTransition), transition, k)
			s.knots.Load(m.In(inKnots), k)
			s.steps.Load(m.In(inStep), k)
			if m.Run(); keep {
				s.factor.Store(k, m.Out(0))
			}
			copy(previous, m.Out(0))
			copy(totals, m.Out(1))
		}
		copy(s.logarithm.In(1), totals[lanes.Width:])
		s.logarithm.Run()
		copy(logDet, s.logarithm.Out(0))
	}
	copy(s.sums[:], totals)
	copy(s.logDets[:], logDet)
}

// Carry writes what the filter remembers after its last interval: the inverse of L's last
// diagonal block, and then the last innovations.
func (s *Smoother) Carry(dst []float64, lane int) {
	for i, at := 0, (s.intervals-1)*s.factor.Entries; i < len(dst); i++ {
		dst[i] = s.factor.At(at+i, lane)
	}
}

// Solve runs the backward pass, for Shift. With information set it also inverts the
// central blocks of S, by Takahashi's recurrence, for Cell and Disturbance.
func (s *Smoother) Solve(information bool) {
	d, which := s.states, 0
	if information {
		which = 1
	}
	if s.solve[which] == nil {
		s.solve[which] = programs[d]().backward[which]().New()
	}
	s.byStep.Resize(s.intervals, 2*d, s.knots.Count)
	s.byKnot.Resize(s.intervals+1, 2*d, s.knots.Count)
	m := s.solve[which]
	later := m.In(inLater)
	clear(later)
	for k := s.intervals - 1; k >= 0; k-- {
		num.LoadWide(m.In(inTransition), s.transition, k)
		s.factor.Load(m.In(inFactor), k)
		m.Run()
		s.byStep.Store(k, m.Out(0))
		s.byKnot.Store(k+1, m.Out(1))
		copy(later, m.Out(2))
	}
	s.byKnot.Store(0, later)
}

// Shift is how far the posterior mean of a cell lies from z: m − V·u.
func (s *Smoother) Shift(lane, k, c int) float64 {
	at := 2*k*s.states + c
	return s.knots.At(at, lane) - s.knots.At(at+s.states, lane)*s.byKnot.At(at, lane)
}

// Variance is the posterior variance of a cell: V − V·D·V.
func (s *Smoother) Variance(lane, k, c int) float64 {
	at := (2*k+1)*s.states + c
	v := s.knots.At(at, lane)
	return max(v-v*v*s.byKnot.At(at, lane), 0)
}

// Covariance writes the covariance of the state at knot k, given the knots up to
// there: V − V·(LₖLₖᵀ)⁻¹·V. It needs only Filter.
func (s *Smoother) Covariance(dst []float64, lane, k int) {
	d := s.states
	variance := func(c int) float64 { return s.knots.At((2*k+1)*d+c, lane) }
	for i := range d {
		for j := range d {
			sum := 0.0
			for c, at := max(i, j), (k-1)*s.factor.Entries; k > 0 && c < d; c++ {
				sum += s.factor.At(at+c*d+i, lane) * s.factor.At(at+c*d+j, lane)
			}
			dst[i*d+j] = -variance(i) * sum * variance(j)
		}
		dst[i*d+i] += variance(i)
	}
}
