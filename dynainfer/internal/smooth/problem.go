package smooth

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// Problem is what either filter is given, and what both say of its errors.
type Problem struct {
	states, intervals int
	knots             num.Lanes[float64] // m, V
	steps             num.Lanes[float64] // zₖ − zₖ₊₁, Q
	ends              [lanes.Width]int

	sums, logDets [lanes.Width]float64
	byStep        num.Lanes[float64] // S⁻¹e, the diagonal of S⁻¹
	byKnot        num.Lanes[float64] // see Cell
}

// Posterior is a solved problem, with what its filter says of the states.
type Posterior struct {
	*Problem
	States
}

// States is a Smoother or a Diagonal.
type States interface {
	Reset(states, intervals, count int)
	Shift(lane, k, c int) float64
	Variance(lane, k, c int) float64
	Covariance(dst []float64, lane, k int)
}

func (s *Problem) resize(states, intervals, count int) {
	s.states, s.intervals = states, intervals
	s.knots.Resize(intervals+1, 2*states, count)
	s.steps.Resize(intervals, 2*states, count)
}

// Measure sets m and V for channel c at knot k.
func (s *Problem) Measure(lane, k, c int, m, variance float64) {
	s.knots.Set(2*k*s.states+c, lane, m)
	s.knots.Set((2*k+1)*s.states+c, lane, variance)
}

// Step sets zₖ − zₖ₊₁ and Q for channel c in interval k.
func (s *Problem) Step(lane, k, c int, fall, variance float64) {
	s.steps.Set(2*k*s.states+c, lane, fall)
	s.steps.Set((2*k+1)*s.states+c, lane, variance)
}

// End makes a lane stop after so many intervals. Its later transitions must be zero.
func (s *Problem) End(lane, intervals int) {
	s.ends[lane] = intervals
	for k := intervals; k < s.intervals; k++ {
		for c := range s.states {
			s.Measure(lane, k+1, c, 0, 0)
			s.Step(lane, k, c, 0, 1)
		}
	}
}

// Cost returns eᵀS⁻¹e and the logarithm of S's determinant, or +Inf and 0 if the
// model overflowed.
func (s *Problem) Cost(lane int) (squares, logDet float64) {
	if squares, logDet = s.sums[lane], s.logDets[lane]; !num.Finite(squares + logDet) {
		return math.Inf(1), 0
	}
	return squares, logDet
}

// Cell returns a measurement's smoothing error u and its information D. The other
// cells predict it with an error of u/D and a variance of 1/D.
func (s *Problem) Cell(lane, k, c int) (u, information float64) {
	at := 2*k*s.states + c
	return s.byKnot.At(at, lane), s.byKnot.At(at+s.states, lane)
}

// Disturbance returns the square that the smoother gives the model's error in an
// interval, and the square to be expected, both over Q.
func (s *Problem) Disturbance(lane, k, c int) (seen, expected float64) {
	at := 2*k*s.states + c
	q := s.steps.At(at+s.states, lane)
	return q * num.Square(s.byStep.At(at, lane)), q * s.byStep.At(at+s.states, lane)
}
