package series

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// Series is a trajectory, or a segment of one, in the model's units. It has a knot
// at each sample that thinning keeps, and at the times that divide long gaps. Its
// slices are shared, so a change replaces one and never writes to it.
type Series struct {
	Source int       // position in the data
	Size   int       // values in one state
	Sample []int32   // of each knot; Absent for an inserted one
	DT     []float32 // to the next knot; 0 where the two are unrelated
	X      []float32 // [knot, state]; NaN where nothing was measured
	U      []float32 // [knot, input]
	// Z is the best guess of the true states, and has no NaN. Rollouts start from it.
	Z []float32
	// Restart holds what a rollout restarts from; NaN keeps the rollout's value.
	Restart  []float32
	Observed int       // values in X
	Timings  []Timing  // of the inputs; see Ends
	Direct   []float32 // U without its timings, as a readout sees it
	Stray    bool      // its sensors do not follow the readout
	Opened   int       // states that an Opening sets
	Noise    []float64 // of a field; see Grain
}

// Intervals is the number of steps from knot to knot.
func (s *Series) Intervals() int { return len(s.DT) }

// Complete reports whether every cell was measured.
func (s *Series) Complete() bool { return s.Observed == len(s.X) }

// Ragged reports whether some knot was measured only in part.
func (s *Series) Ragged() bool {
	for knot := 0; !s.Complete() && knot < len(s.Sample); knot++ {
		if n := countMeasured(s.Row(s.X, knot)); n > 0 && n < s.Size {
			return true
		}
	}
	return false
}

// Row returns one knot's state from values that are laid out as X.
func (s *Series) Row(values []float32, knot int) []float32 { return values[knot*s.Size:][:s.Size] }

// Measured reports whether anything was measured at a knot.
func (s *Series) Measured(knot int) bool {
	return slices.ContainsFunc(s.Row(s.X, knot), func(v float32) bool { return !num.IsMissing(v) })
}

// FirstMeasured returns the first knot at which anything was measured, or the last.
func (s *Series) FirstMeasured() (knot int) {
	for knot < s.Intervals() && !s.Measured(knot) {
		knot++
	}
	return knot
}

// SampleFrom returns the first sample at a knot or after it. It is Absent if there is none.
func (s *Series) SampleFrom(knot int) int {
	for s.Sample[knot] == num.Absent && knot < s.Intervals() {
		knot++
	}
	return int(s.Sample[knot])
}

// MeasuredAfter counts the measured values at the ends of some intervals.
func (s *Series) MeasuredAfter(from, to int) int {
	return countMeasured(s.X[(from+1)*s.Size : (to+1)*s.Size])
}

func countMeasured(values []float32) (n int) {
	for _, v := range values {
		if !num.IsMissing(v) {
			n++
		}
	}
	return n
}

// Cut returns the knots of some intervals from values that are nil or laid out as X.
func (s *Series) Cut(values []float32, from, to int) []float32 {
	if values == nil {
		return nil
	}
	return values[from*s.Size : (to+1)*s.Size]
}

// Part returns a view of some intervals.
func (s *Series) Part(from, to int) Series {
	out, inputs := *s, len(s.U)/len(s.Sample)
	out.Sample, out.DT, out.U = s.Sample[from:to+1], s.DT[from:to], s.U[from*inputs:(to+1)*inputs]
	out.X, out.Z, out.Restart = s.Cut(s.X, from, to), s.Cut(s.Z, from, to), s.Cut(s.Restart, from, to)
	if s.Direct != nil {
		out.Direct = s.Direct[from*inputs:]
	}
	if from > 0 {
		out.Opened = 0
	}
	if out.Observed = len(out.X); !s.Complete() {
		out.Observed = countMeasured(out.X)
	}
	return out
}

// WithTargets returns a view in which x is what was measured.
func (s *Series) WithTargets(x []float32) Series {
	out := *s
	out.X, out.Observed = x, countMeasured(x)
	return out
}

// AsMeasured returns a view whose rollouts start and restart from X, and take from
// Z only the cells that are missing.
func (s *Series) AsMeasured() Series {
	out := *s
	if out.Z, out.Restart = s.X, s.X; !s.Complete() {
		out.Z = slices.Clone(s.Z)
		for cell, v := range s.X {
			if !num.IsMissing(v) {
				out.Z[cell] = v
			}
		}
	}
	return out
}

// WaitFor returns a view in which nothing moves before a knot.
func (s *Series) WaitFor(knot int) Series {
	out := *s
	if knot > 0 {
		out.DT = slices.Clone(s.DT)
		clear(out.DT[:knot])
	}
	return out
}

// AsDerivatives turns the derivative loss into a one-step loss: a unit Euler step
// from the middle of an interval should add the finite difference across it.
func (s *Series) AsDerivatives() Series {
	out, size, inputs := *s, s.Size, len(s.U)/len(s.Sample)
	out.X, out.Z, out.U, out.DT = num.Filled(len(s.X), num.Missing), slices.Clone(s.Z), slices.Clone(s.U), slices.Clone(s.DT)
	for k, dt := range s.DT {
		if dt == 0 {
			continue
		}
		out.DT[k] = 1
		for j := k * size; j < (k+1)*size; j++ {
			out.Z[j] = (s.Z[j] + s.Z[j+size]) / 2
			if !num.IsMissing(s.X[j+size]) {
				out.X[j+size] = out.Z[j] + (s.Z[j+size]-s.Z[j])/dt
			}
		}
		for j := k * inputs; j < (k+1)*inputs; j++ {
			out.U[j] = (s.U[j] + s.U[j+inputs]) / 2
		}
	}
	out.Restart = out.Z
	return out.WithTargets(out.X)
}
