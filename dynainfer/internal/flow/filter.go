package flow

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Filter carries a field from frame to frame. Each forecast moves toward the measurement by a
// Kalman gain times their difference, smoothed in space. Its errors are those of forecasts from
// the past alone, so their squares are least under the true dynamics and the best filter. It is
// never changed once it is in use, and its methods accept nil, which takes the data as it is.
type Filter struct {
	Noise []float64 `json:"noise"` // the typical variance σ² of a measurement in each channel
	Step  float64   `json:"step"`  // the typical interval
	// These hold at the mean of Noise, and go with a series' own variance in each channel.
	Smoothing float64 `json:"smoothing"` // weight of the squared second differences
	Memory    float64 `json:"memory"`    // σ² over the variance of the model's error in a step
}

// Noisy reports whether one frame is a poor estimate of the state.
func (f *Filter) Noisy() bool { return f != nil && f.Smoothing+f.Memory > 0 }

// OnlyNoise reports whether the model's own error is lost in the noise.
func (f *Filter) OnlyNoise() bool { return f != nil && f.Memory >= tuning.LongMemory }

// Check refuses a filter that does not suit an architecture.
func (f *Filter) Check(a *model.Architecture) error {
	if f != nil && (len(a.Grid) == 0 || len(f.Noise) != a.States-a.Hidden || !(slices.Min(f.Noise) > 0 && f.Step > 0 && f.Smoothing >= 0 && f.Memory >= 0)) {
		return errors.New("its filter is impossible")
	}
	return nil
}

// NoiseOf returns the variance of a series' measurements in channel c.
func (f *Filter) NoiseOf(s *series.Series, c int) float64 {
	if c < len(s.Noise) && s.Noise[c] > 0 {
		return s.Noise[c]
	}
	return f.Noise[c]
}

// doubt is the covariance of a channel's value and its velocity, the same in every cell. Its units
// are the typical interval, and the variance of the model's error over that.
type doubt struct{ value, both, velocity float64 }

func firstDoubt(variance float64) doubt {
	return doubt{value: variance, velocity: tuning.UnknownVelocity * (1 + variance)}
}

func (d *doubt) advance(steps float64, moving bool) {
	if !moving {
		d.value += steps
		return
	}
	d.velocity += steps
	d.value += steps * (2*d.both + steps*d.velocity)
	d.both += steps * d.velocity
}

// measure takes in a measurement of the given variance, and returns the gains.
func (d *doubt) measure(variance float64) (value, velocity float64) {
	value, velocity = d.value/(d.value+variance), d.both/(d.value+variance)
	*d = doubt{d.value * (1 - value), d.both * (1 - value), max(0, d.velocity-velocity*d.both)}
	return value, velocity
}

// Warming returns how many times larger the errors are over so many first intervals than in the long run.
func (f *Filter) Warming(intervals int, moving bool) float64 {
	if !f.Noisy() {
		return 1
	}
	d, early, count := firstDoubt(f.Memory), 0.0, 0.0
	for k := range tuning.LongestFiltered {
		if d.advance(1, moving); k < intervals && (k > 0 || !moving) {
			early, count = early+d.value+f.Memory, count+1
		}
		d.measure(f.Memory)
	}
	d.advance(1, moving)
	return max(1, early/max(count, 1)/(d.value+f.Memory))
}

// filtering is a worker's scratch for a filter's run along one stretch.
type filtering struct {
	*Filter
	arch         *model.Architecture
	s            *series.Series
	doubts       []doubt
	ahead, error []float32
	smoother     gridSmoother
}

func (f *filtering) plane(values []float32, c int) []float32 {
	return values[c*f.arch.Points():][:f.arch.Points()]
}

func (f *filtering) relativeNoise(c int) float64 { return f.NoiseOf(f.s, c) / stat.Mean(f.Noise, nil) }

// surprise returns how far channel c was measured from a state, smoothed and with its gaps
// filled, and the share of its cells that were measured.
func (f *filtering) surprise(state []float32, knot, c int) (by []float32, share float64) {
	x := f.plane(f.s.Row(f.s.X, knot), c)
	f.error = append(f.error[:0], x...)
	kernels.Axpy(f.error, -1, f.plane(state, c))
	measured := len(x)
	for j := 0; !f.s.Complete() && j < len(x); j++ {
		if num.IsMissing(x[j]) {
			f.error[j] = 0
			measured--
		}
	}
	if measured > 0 {
		f.smoother.smooth(f.error, x, f.arch.Grid, f.Smoothing*f.relativeNoise(c))
	}
	return f.error, float64(measured) / float64(len(x))
}

// correct moves a forecast toward what was measured at the end of interval k.
func (f *filtering) correct(state []float32, k int) {
	for c := range f.doubts {
		moving := c < f.arch.Hidden
		f.doubts[c].advance(float64(f.s.DT[k])/f.Step, moving)
		by, share := f.surprise(state, k+1, c)
		if share == 0 {
			continue
		}
		value, velocity := f.doubts[c].measure(f.Memory * f.relativeNoise(c) / share)
		if kernels.Axpy(f.plane(state, c), float32(value), by); moving {
			kernels.Axpy(f.plane(state, len(f.doubts)+c), float32(velocity/f.Step), by)
		}
	}
}

// begin sets the state at a knot from that frame alone. Hidden velocities take the next measured
// frame too: they are aimed so that the model meets it. It returns the last knot that it used.
func (w *Worker) begin(state []float32, knot, end int) (used int) {
	f := &w.filtering
	clear(state)
	for c := range f.doubts {
		own, x := f.plane(state, c), f.plane(f.s.Row(f.s.X, knot), c)
		for j, guess := range f.plane(f.s.Row(f.s.Z, knot), c) {
			if own[j] = x[j]; num.IsMissing(x[j]) {
				own[j] = guess
			}
		}
		f.smoother.smooth(own, x, f.arch.Grid, f.Smoothing*f.relativeNoise(c))
		f.doubts[c] = firstDoubt(f.Memory * f.relativeNoise(c))
	}
	span := float32(0)
	for used = knot; f.arch.Hidden > 0 && used < end && f.s.DT[used] > 0 && (used == knot || !f.s.Measured(used)); used++ {
		span += f.s.DT[used]
	}
	for aim := 0; aim < tuning.VelocityAims && used > knot; aim++ {
		f.ahead = append(f.ahead[:0], state...)
		for k := knot; k < used; k++ {
			w.step(f.ahead, f.s, k)
		}
		for c := range f.arch.Hidden {
			by, _ := f.surprise(f.ahead, used, c)
			kernels.Axpy(f.plane(state, len(f.doubts)+c), 1/span, by)
		}
	}
	return used
}

// filter is roll for one stretch under a Filter. Its path holds the corrected states.
func (w *Worker) filter(st *Stretch, by *Filter) {
	f, a := &w.filtering, &w.base.Arch
	f.Filter, f.arch, f.s, f.doubts = by, a, st.S, num.Resized(f.doubts, a.States-a.Hidden)
	w.state, st.Squares = num.Resized(w.state, st.S.Size), 0
	w.evaluator.reset(false)
	clear(st.Errors)
	for knot, used := st.From, 0; knot <= st.To; knot++ {
		k := knot - st.From
		if k == 0 || st.S.DT[knot-1] == 0 {
			used = w.begin(w.state, knot, st.To)
		} else {
			var residual []float32
			if w.step(w.state, st.S, knot-1); st.Errors != nil {
				residual = w.row(st.Errors, k-1)
			}
			if knot > used {
				st.Squares += st.compare(w.state, k-1, residual)
			}
			f.correct(w.state, knot-1)
		}
		if w.engine.Halted() {
			st.Squares = math.Inf(1)
			return
		}
		if st.Path == nil && (st.Squares > st.Limit || math.IsInf(st.Squares, 1)) {
			return
		}
		if st.Path != nil {
			if !num.Finite(kernels.Sum(w.state)) {
				w.begin(w.state, knot, knot)
			}
			copy(w.row(st.Path, k), w.state)
		}
	}
}

// step carries one state over interval k of s, under the loaded weights.
func (w *Worker) step(state []float32, s *series.Series, k int) {
	w.rows.resize(1)
	w.rows.set(0, s, k, s.Intervals())
	w.cross(w.evaluator, state, solverOf(w.base))
}

// StepUnder carries one state over interval k of s.
func (w *Worker) StepUnder(b *model.Base, weights, state []float32, s *series.Series, k int) {
	w.prepare(b)
	w.loadWeights(weights, solverOf(b))
	w.evaluator.reset(false)
	w.step(state, s, k)
}
