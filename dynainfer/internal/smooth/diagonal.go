package smooth

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// This file is the filter for many states. Its mean follows the model itself, and each channel
// has the variance of a random walk:
//
//	p = Φ(zₖ + δₖ) − zₖ₊₁,   S = Pₖ + Q + V,   K = 1 − V/S
//	w = (p − m)/√S,   δₖ₊₁ = p − K·(p − m),   Pₖ₊₁ = K·V
//
// That is still a density of the measurements, and costs little more than the steps.

// Model takes the steps Φ for it. Values are laid out as [channel, lane].
type Model interface {
	// Advance sets dst to Φ(zₖ + shift) − zₖ.
	Advance(dst []float32, k int, shift []float32)
	// Pull multiplies adjoint by the transpose of that step's Jacobian.
	Pull(adjoint []float32, k int, shift []float32)
}

// Diagonal is a Smoother of any size, with a Filter and a Solve of its own.
type Diagonal struct {
	Problem
	weighed bool
	// These depend on the variances alone. By knot:
	filtered num.Lanes[float64] // P
	measured num.Lanes[float32] // m
	// By interval:
	fall, gain, weight num.Lanes[float32] // zₖ − zₖ₊₁, K, 1/√S

	shifts, errors, pulls num.Lanes[float32] // δ, w, and the gradient of ½Σw² in δ
	scratch               []float32
	squares, wide         []float64
}

// Reset sizes the problem. Measure and Step must follow for every cell, and End for every lane.
func (s *Diagonal) Reset(states, intervals, count int) {
	s.resize(states, intervals, count)
	s.weighed = false
	s.filtered.Resize(intervals+1, states, count)
	for _, byKnot := range []*num.Lanes[float32]{&s.measured, &s.fall, &s.gain, &s.weight, &s.shifts, &s.errors, &s.pulls} {
		byKnot.Resize(intervals+1, states, count)
	}
	s.scratch, s.wide = num.Resized(s.scratch, states*count), num.Resized(s.wide, states*count)
}

// weigh finds the gains, and the determinants.
func (s *Diagonal) weigh() {
	size, count := len(s.scratch), s.knots.Count
	products := num.Filled(count, 1.0)
	s.weighed = true
	clear(s.logDets[:])
	kernels.Narrow(s.measured.Steps(0, 1), s.knots.Data[:size])
	copy(s.filtered.Data, s.knots.Data[size:2*size])
	for k := range s.intervals {
		step, knot, p, gain, weight := s.steps.Steps(k, 1), s.knots.Steps(k+1, 1), s.filtered.Steps(k, 2), s.gain.Steps(k, 1), s.weight.Steps(k, 1)
		kernels.Narrow(s.fall.Steps(k, 1), step[:size])
		kernels.Narrow(s.measured.Steps(k+1, 1), knot[:size])
		for first := 0; first < size; first += count {
			for lane, end := range s.ends[:count] {
				i := first + lane
				predicted, v := p[i]+step[size+i], knot[size+i]
				inverse := 1 / (predicted + v)
				if p[size+i], gain[i], weight[i] = predicted*inverse*v, float32(predicted*inverse), 0; k >= end {
					continue
				}
				weight[i] = float32(math.Sqrt(inverse))
				// A logarithm costs more than all the rest, so it takes as many pivots as cannot overflow.
				if products[lane] *= predicted + v; products[lane] < 1e-200 || products[lane] > 1e200 {
					s.logDets[lane], products[lane] = s.logDets[lane]+math.Log(products[lane]), 1
				}
			}
		}
	}
	for lane, product := range products {
		s.logDets[lane] += math.Log(product)
	}
}

// Filter may run under several models after one Reset.
func (s *Diagonal) Filter(m Model) {
	if !s.weighed {
		s.weigh()
	}
	s.squares = num.Zeroed(s.squares, len(s.scratch))
	copy(s.shifts.Data, s.measured.Steps(0, 1))
	for k := range s.intervals {
		next, off, w := s.shifts.Steps(k+1, 1), s.scratch, s.errors.Steps(k, 1)
		m.Advance(next, k, s.shifts.Steps(k, 1))
		kernels.Axpy(next, 1, s.fall.Steps(k, 1))
		copy(off, next)
		kernels.Axpy(off, -1, s.measured.Steps(k+1, 1))
		kernels.Multiply(w, off, s.weight.Steps(k, 1))
		kernels.Multiply(off, off, s.gain.Steps(k, 1))
		kernels.Axpy(next, -1, off)
		kernels.Multiply(off, w, w)
		kernels.Widen(s.wide, 1, off)
		kernels.Axpy64(s.squares, 1, s.wide)
	}
	clear(s.sums[:])
	for i, square := range s.squares {
		s.sums[i%s.knots.Count] += square
	}
}

// Errors appends a lane's w, as [interval, channel].
func (s *Diagonal) Errors(dst []float32, lane int) []float32 {
	for cell := range s.ends[lane] * s.states {
		dst = append(dst, s.errors.At(cell, lane))
	}
	return dst
}

// Scramble replaces the errors by random signs. The square of their gradient then estimates the
// diagonal of JᵀJ.
func (s *Diagonal) Scramble(seed uint64) {
	for i := range s.errors.Data {
		s.errors.Data[i] = float32(num.Mix(seed<<32+uint64(i))>>63)*2 - 1
	}
}

// Differentiate pulls the gradient of ½Σw² back through every step of the model.
func (s *Diagonal) Differentiate(m Model) {
	clear(s.pulls.Steps(s.intervals, 1))
	for k := s.intervals - 1; k >= 0; k-- {
		here, later := s.pulls.Steps(k, 1), s.pulls.Steps(k+1, 1)
		kernels.Multiply(s.scratch, later, s.gain.Steps(k, 1))
		kernels.Multiply(here, s.errors.Steps(k, 1), s.weight.Steps(k, 1))
		kernels.Axpy(here, 1, later)
		kernels.Axpy(here, -1, s.scratch)
		m.Pull(here, k, s.shifts.Steps(k, 1))
	}
}

// Solve runs the backward pass, for Shift. With information set it also does so for Cell and
// Disturbance. Those take each channel for a random walk, so that they agree with their variances.
func (s *Diagonal) Solve(m Model, information bool) {
	if s.Differentiate(m); !information {
		return
	}
	size := len(s.scratch)
	s.byStep.Resize(s.intervals+1, 2*s.states, s.knots.Count)
	s.byKnot.Resize(s.intervals+1, 2*s.states, s.knots.Count)
	clear(s.byStep.Steps(s.intervals, 1))
	for k := s.intervals - 1; k >= 0; k-- {
		step, later, knot := s.byStep.Steps(k, 1), s.byStep.Steps(k+1, 1), s.byKnot.Steps(k+1, 1)
		errors, gains := s.errors.Steps(k, 1), s.gain.Steps(k, 1)
		for i, weight := range s.weight.Steps(k, 1) {
			own, precision, gain := float64(errors[i]*weight), num.Square(float64(weight)), float64(gains[i])
			step[i], step[size+i] = own+(1-gain)*later[i], precision+(1-gain)*(1-gain)*later[size+i]
			knot[i], knot[size+i] = gain*later[i]-own, precision+gain*gain*later[size+i]
		}
	}
	copy(s.byKnot.Steps(0, 1), s.byStep.Steps(0, 1))
}

// Shift is how far the smoothed state of a cell lies from z. What the other channels know of it is
// not in P, and without an allowance for that a vague cell would overshoot.
func (s *Diagonal) Shift(lane, k, c int) float64 {
	cell := k*s.states + c
	p, others := s.filtered.At(cell, lane), 0.0
	for j := 1; j <= 2 && k < s.ends[lane]; j++ {
		others = max(others, num.Square(float64(s.weight.At(k*s.states+(c+j)%s.states, lane))))
	}
	return float64(s.shifts.At(cell, lane)) - p*float64(s.pulls.At(cell, lane))/(1+tuning.CrossInformation*p*others)
}

// Variance is the posterior variance of a cell.
func (s *Diagonal) Variance(lane, k, c int) float64 {
	p := s.filtered.At(k*s.states+c, lane)
	return max(p-p*p*s.byStep.At((2*k+1)*s.states+c, lane), 0)
}

// Covariance writes that of the state at knot k, given the knots up to there.
func (s *Diagonal) Covariance(dst []float64, lane, k int) {
	clear(dst)
	for c := range s.states {
		dst[c*s.states+c] = s.filtered.At(k*s.states+c, lane)
	}
}
