package dynainfer

import (
	"math"
	"slices"
)

// series is a trajectory in the model's units, at the knots: the samples that
// thinning keeps, and the times that divide long gaps.
type series struct {
	source int       // position in the data
	sample []int32   // of each knot; absent for an inserted one
	dt     []float32 // to the next knot; 0 across a gap too long to bridge
	x      []float32 // [knot, state]; NaN where nothing was measured
	u      []float32 // [knot, input]
	// z estimates the true states, and has no NaN.
	z []float32
	// restart holds what a rollout restarts from; NaN keeps the rollout's value.
	restart []float32
	// excess is the variance that outliers have on top of the noise, laid out as
	// x. It exists only where z is estimated.
	excess []float32
	// guess is the first z, where there are hidden states. Any invertible function of
	// them would fit as well, so they are tied loosely to it.
	guess []float32

	observed int // values in x
	// The intervals from heldFrom to heldTo are kept from training.
	heldFrom, heldTo int
}

func (s *series) intervals() int { return len(s.dt) }
func (s *series) size() int      { return len(s.x) / len(s.sample) }
func (s *series) complete() bool { return s.observed == len(s.x) }

// held reports whether the sample at a knot is kept from training.
func (s *series) held(knot int) bool { return knot > s.heldFrom && knot <= s.heldTo }

func (s *series) measured(knot int) bool {
	return slices.ContainsFunc(s.x[knot*s.size():][:s.size()], func(v float32) bool { return !isMissing(v) })
}

// longestBridge is the most pieces that a gap is divided into. The two sides of a
// longer one are taken as unrelated.
const longestBridge = 100

// newSeries takes the first samples of a trajectory. A forecast's timeline has a
// knot at every sample, and bridges every gap.
func (sc *scaling) newSeries(tr *Trajectory, samples, hidden int, timeline bool) series {
	s := series{sample: append(make([]int32, 0, samples), 0), dt: make([]float32, 0, samples)}
	times := append(make([]float64, 0, samples), tr.Times[0])
	for k := 1; k < samples; k++ {
		last := times[len(times)-1]
		gap := tr.Times[k] - last
		if !timeline && gap < sc.MinStep && k < samples-1 {
			continue
		}
		pieces := math.Ceil(gap / sc.MaxStep)
		if !timeline && pieces > longestBridge {
			pieces, gap = 1, 0
		}
		for j := 1.0; j <= pieces; j++ {
			s.sample, s.dt = append(s.sample, absent), append(s.dt, float32(gap/pieces/sc.TimeUnit))
			times = append(times, last+gap*j/pieces)
		}
		s.sample[len(s.sample)-1], times[len(times)-1] = int32(k), tr.Times[k]
	}
	sc.scaleStates(&s, tr, hidden)
	sc.scaleInputs(&s, tr, times)
	s.z, s.restart = s.x, s.x
	if !s.complete() {
		s.z = slices.Clone(s.x)
		interpolate(s.z, times)
	}
	return s
}

func (sc *scaling) scaleStates(s *series, tr *Trajectory, hidden int) {
	measured := sc.Channels * sc.Points
	size := measured + hidden
	s.x = filled(len(s.sample)*size, missing)
	for knot, k := range s.sample {
		for j := 0; k != absent && tr.States != nil && j < measured; j++ {
			if v := tr.States[int(k)*measured+j]; !math.IsNaN(v) {
				s.x[knot*size+j] = float32(clamp(sc.state(v, j/sc.Points), -1e18, 1e18))
				s.observed++
			}
		}
	}
}

// scaleInputs interpolates among all samples, also those past the series' end.
func (sc *scaling) scaleInputs(s *series, tr *Trajectory, times []float64) {
	given, size := sc.Inputs*sc.Points, sc.inputs()*sc.Points
	if size == 0 {
		return
	}
	scale := func(v float64, j int) float32 {
		c := sc.Channels + j/sc.Points
		return float32((v - sc.Mean[c]) / sc.Scale[c])
	}
	all := make([]float32, len(tr.Inputs))
	for j, v := range tr.Inputs {
		all[j] = scale(v, j%given)
	}
	interpolate(all, tr.Times)
	s.u = filled(len(times)*size, missing)
	for knot, k := range s.sample {
		if k != absent {
			copy(s.u[knot*size:][:given], all[int(k)*given:])
		}
		for j := given; j < size; j++ {
			s.u[knot*size+j] = scale(times[knot], j)
		}
	}
	interpolate(s.u, times)
}

// interpolate fills the missing cells of [time, column] values: linearly between
// known ones, level beyond them, and with zero in an empty column.
func interpolate(values []float32, times []float64) {
	size := len(values) / len(times)
	for j := range size {
		last, known := absent, float32(0)
		for k := range times {
			v := values[k*size+j]
			if isMissing(v) {
				continue
			}
			for m := last + 1; m < k; m++ {
				values[m*size+j] = v
				if last != absent {
					values[m*size+j] = known + (v-known)*float32((times[m]-times[last])/(times[k]-times[last]))
				}
			}
			last, known = k, v
		}
		for m := last + 1; m < len(times); m++ {
			values[m*size+j] = known
		}
	}
}

// part returns a view of some intervals, with none of them held out.
func (s *series) part(from, to int) series {
	out, size, inputs := *s, s.size(), len(s.u)/len(s.sample)
	out.sample, out.dt, out.u = s.sample[from:to+1], s.dt[from:to], s.u[from*inputs:(to+1)*inputs]
	for _, values := range []*[]float32{&out.x, &out.z, &out.restart, &out.excess, &out.guess} {
		if *values != nil {
			*values = (*values)[from*size : (to+1)*size]
		}
	}
	out.observed, out.heldFrom, out.heldTo = countMeasured(out.x), 0, 0
	return out
}

func countMeasured(values []float32) (n int) {
	for _, v := range values {
		if !isMissing(v) {
			n++
		}
	}
	return n
}

// clone returns a series whose estimates can change without touching s.
func (s *series) clone() series {
	out := *s
	if s.excess != nil {
		out.z, out.excess = slices.Clone(s.z), slices.Clone(s.excess)
		out.restart = out.z
	}
	return out
}

// asDerivatives turns the derivative loss into a one-step loss: a unit Euler step
// from the middle of an interval should add the finite difference across it.
func (s *series) asDerivatives() series {
	out, size, inputs := *s, s.size(), len(s.u)/len(s.sample)
	out.x, out.z, out.u, out.dt = filled(len(s.x), missing), slices.Clone(s.z), slices.Clone(s.u), slices.Clone(s.dt)
	for k, dt := range s.dt {
		if dt == 0 {
			continue
		}
		out.dt[k] = 1
		for j := k * size; j < (k+1)*size; j++ {
			out.z[j] = (s.z[j] + s.z[j+size]) / 2
			if !isMissing(s.x[j+size]) {
				out.x[j+size] = out.z[j] + (s.z[j+size]-s.z[j])/dt
			}
		}
		for j := k * inputs; j < (k+1)*inputs; j++ {
			out.u[j] = (s.u[j] + s.u[j+inputs]) / 2
		}
	}
	out.restart, out.observed, out.excess = out.z, countMeasured(out.x), nil
	return out
}

// measuredSpan returns the first sample with a measured state and the one past the last.
func measuredSpan(tr *Trajectory) (first, end int) {
	size := len(tr.States) / len(tr.Times)
	first = slices.IndexFunc(tr.States, func(v float64) bool { return !math.IsNaN(v) }) / size
	last := len(tr.States) - 1
	for math.IsNaN(tr.States[last]) {
		last--
	}
	return first, last/size + 1
}
