package series

import (
	"math"
	"slices"
	"sort"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Timing says how an input acts between its samples. The zero value is linear and at once.
type Timing struct {
	Held bool    `json:"held,omitempty"` // until the next sample
	Lag  float64 `json:"lag,omitempty"`  // in the user's time
	// Dose makes each value an amount that arrives at once, just after its sample.
	Dose bool `json:"dose,omitempty"`
}

// Dosed reports whether any input is a dose.
func Dosed(timings []Timing) bool {
	return slices.ContainsFunc(timings, func(t Timing) bool { return t.Dose })
}

// OnlyDoses reports whether the first so many inputs are all doses, which are zero past the data.
func (sc *Scaling) OnlyDoses(inputs int) bool {
	return inputs == 0 || sc.Timings != nil && !slices.ContainsFunc(sc.Timings[:inputs], func(t Timing) bool { return !t.Dose })
}

// Ends writes the inputs at the start of interval k, and then those at its end.
func (s *Series) Ends(dst []float32, k int) {
	copy(dst, s.U[k*len(dst)/2:])
	for j, t := range s.Timings {
		if t.Held || t.Dose {
			dst[len(dst)/2+j] = dst[j]
		}
	}
}

// signal is one input of a trajectory, without its missing samples.
type signal struct {
	times, values []float64
	areas         []float64 // under the held values, up to each sample
}

func signalOf(tr *Trajectory, input int) (s signal) {
	for k, inputs := 0, len(tr.Inputs)/len(tr.Times); k < len(tr.Times); k++ {
		if v := tr.Inputs[k*inputs+input]; !math.IsNaN(v) {
			area := 0.0
			if n := len(s.times); n > 0 {
				area = s.areas[n-1] + s.values[n-1]*(tr.Times[k]-s.times[n-1])
			}
			s.times, s.values, s.areas = append(s.times, tr.Times[k]), append(s.values, v), append(s.areas, area)
		}
	}
	return s
}

// before returns the last sample up to a time, or the first.
func (s *signal) before(t float64) int {
	return max(sort.Search(len(s.times), func(k int) bool { return s.times[k] > t })-1, 0)
}

// linear is level beyond the samples.
func (s *signal) linear(t float64) float64 {
	k := s.before(t)
	if k+1 == len(s.times) || t < s.times[k] {
		return s.values[k]
	}
	return s.values[k] + (s.values[k+1]-s.values[k])*(t-s.times[k])/(s.times[k+1]-s.times[k])
}

// held returns the mean of the held values between two times.
func (s *signal) held(from, to float64) float64 {
	a, b := s.before(from), s.before(to)
	if a == b {
		return s.values[a]
	}
	return (s.areas[b] + s.values[b]*(to-s.times[b]) - s.areas[a] - s.values[a]*(from-s.times[a])) / (to - from)
}

// over returns the mean of an input between two times, as it acts.
func (s *signal) over(t Timing, from, to float64) float64 {
	if t.Held {
		return s.held(from-t.Lag, to-t.Lag)
	}
	return (s.linear(from-t.Lag) + s.linear(to-t.Lag)) / 2
}

// dose returns the amount of an input at a sample, which may lie past the data.
func (tr *Trajectory) dose(sample, input int) float64 {
	if sample == num.Absent || sample >= len(tr.Times) {
		return 0
	}
	if v := tr.Inputs[sample*(len(tr.Inputs)/len(tr.Times))+input]; !math.IsNaN(v) {
		return v
	}
	return 0
}

func (sc *Scaling) dosesAt(tr *Trajectory, sample int) bool {
	for j, t := range sc.Timings {
		if t.Dose && tr.dose(sample, j) != 0 {
			return true
		}
	}
	return false
}

// retime writes the inputs that are not linear and at once. A held one has its mean over the
// interval that a knot begins, and a dose its rate over that.
func (b *Builder) retime(u []float32, tr *Trajectory, k *knots) {
	sc := b.Scaling
	for j, t := range sc.Timings {
		var own signal
		if t == (Timing{}) {
			continue
		} else if !t.Dose {
			own = signalOf(tr, j)
		}
		for knot, from := range k.times {
			cell := &u[knot*sc.NetworkInputs()+j]
			switch last := knot == len(k.dt); {
			case t.Dose && (last || k.dt[knot] == 0):
				*cell = 0
			case t.Dose:
				*cell = sc.Input(tr.dose(int(k.sample[knot]), j), j) / k.dt[knot]
			case t.Held && !last:
				*cell = sc.Input(own.over(t, from, k.times[knot+1]), j)
			default:
				*cell = sc.Input(own.over(t, from, from), j)
			}
		}
	}
}

// guessJumps gives the states on each side of a dose the nearest value that was measured there.
func (b *Builder) guessJumps(s *Series, tr *Trajectory) {
	nearest := func(knot, c, step int) float32 {
		for ; knot >= 0 && knot < len(s.Sample); knot += step {
			if v := s.X[knot*s.Size+c]; !num.IsMissing(v) {
				return v
			}
		}
		if b.Scaling.Readout != nil {
			return 0
		}
		return float32(b.Scaling.Low[c])
	}
	for knot := range s.Intervals() {
		for c := 0; c < b.Scaling.States() && b.Scaling.dosesAt(tr, int(s.Sample[knot])); c++ {
			s.Z[knot*s.Size+c], s.Z[(knot+1)*s.Size+c] = nearest(knot, c, -1), nearest(knot+1, c, 1)
		}
	}
}

// isPulsed reports whether an input is zero but for single samples, which a ramp up and down
// would misread.
func isPulsed(d *Data, input int) bool {
	pulses, lone, zeros := 0, 0, 0
	for _, tr := range d.Trajectories {
		for k := range tr.Times {
			if tr.Inputs[k*len(d.Inputs)+input] == 0 {
				zeros++
			} else if tr.dose(k, input) != 0 {
				if pulses++; tr.dose(k-1, input) == 0 && tr.dose(k+1, input) == 0 {
					lone++
				}
			}
		}
	}
	return pulses > 0 && zeros > pulses && float64(lone) >= tuning.LonePulses*float64(pulses)
}

// Retimed returns the scaling with the timings that best explain the data's changes, in a linear
// regression for each trajectory. It returns nil unless they are plainly better than the present ones.
func (sc *Scaling) Retimed(d *Data) *Scaling {
	if sc.Inputs == 0 || sc.Points > 1 || Dosed(sc.Timings) {
		return nil
	}
	out, changed := *sc, false
	out.Timings = make([]Timing, sc.Inputs)
	few := num.Map(num.Spread(len(d.Trajectories), tuning.TimingTrajectories), func(i int) *Trajectory { return d.Trajectories[d.Order()[i]] })
	for j := range min(sc.Inputs, tuning.MostTimedInputs) {
		all := num.Map(few, func(tr *Trajectory) regression { return out.regress(tr, j) })
		longest := int(num.Quantile(num.Map(few, func(tr *Trajectory) float64 { return float64(len(tr.Times)) }), 0.5)) / 3
		deviance := func(t Timing) (sum float64) {
			for i := range all {
				sum += all[i].deviance(t)
			}
			return sum
		}
		best, least := Timing{}, deviance(Timing{})-tuning.TimingCharge*float64(len(all))
		try := func(t Timing, charge float64) {
			if own := deviance(t); t.Lag >= 0 && own+charge < least {
				best, least = t, own
			}
		}
		for lag := range min(longest, tuning.LongestLag) + 1 {
			for _, held := range []bool{true, false} {
				try(Timing{Held: held, Lag: float64(lag) * sc.Spacing()}, 0)
			}
		}
		// A whole number of samples is the likelier, and the regression is not exact.
		for step := 0.5; step > 0.1 && best != (Timing{}); step /= 2 {
			centre := best
			for _, by := range []float64{step, -step} {
				try(Timing{Held: centre.Held, Lag: centre.Lag + by*sc.Spacing()}, tuning.TimingCharge*float64(len(all)))
			}
		}
		out.Timings[j], changed = best, changed || best != (Timing{})
	}
	if !changed {
		return nil
	}
	return &out
}

// regression holds one trajectory's rates, less what its states and its other inputs explain.
type regression struct {
	input        signal
	from, to     []float64
	basis, rates [][]float64
}

func (sc *Scaling) regress(tr *Trajectory, input int) regression {
	r := regression{input: signalOf(tr, input), rates: make([][]float64, sc.Channels)}
	columns := make([][]float64, sc.Channels)
	for k := 0; k+1 < len(tr.Times) && len(r.from) < tuning.TimingIntervals; k++ {
		if both := tr.States[k*sc.Channels:][:2*sc.Channels]; !slices.ContainsFunc(both, math.IsNaN) {
			r.from, r.to = append(r.from, tr.Times[k]), append(r.to, tr.Times[k+1])
			for c := range sc.Channels {
				before, after := sc.State(both[c], c), sc.Nearest(both[sc.Channels+c], both[c], c)
				after = sc.State(after, c)
				columns[c], r.rates[c] = append(columns[c], (before+after)/2), append(r.rates[c], (after-before)/(tr.Times[k+1]-tr.Times[k])*sc.Spacing())
			}
		}
	}
	columns = append(columns, num.Filled(len(r.from), 1.0))
	for j := range sc.Inputs {
		if j != input {
			columns = append(columns, r.column(signalOf(tr, j), sc.Timings[j]))
		}
	}
	if len(r.from) < 2*len(columns) {
		return regression{}
	}
	for _, column := range columns {
		r.basis = num.AppendOrthonormal(r.basis, column)
	}
	for _, rate := range r.rates {
		for _, direction := range r.basis {
			kernels.Axpy64(rate, -kernels.Dot64(rate, direction), direction)
		}
	}
	return r
}

func (r *regression) column(s signal, t Timing) []float64 {
	out := num.Map(num.UpTo(len(r.from)), func(k int) float64 { return s.over(t, r.from[k], r.to[k]) })
	if largest := max(slices.Max(append(out, 0)), -slices.Min(append(out, 0))); largest > 0 {
		kernels.Scale64(out, 1/largest, out)
	}
	return out
}

func (r *regression) deviance(t Timing) (sum float64) {
	own := num.AppendOrthonormal(slices.Clip(r.basis), r.column(r.input, t))[len(r.basis):]
	for _, rate := range r.rates {
		squares := kernels.Dot64(rate, rate)
		for _, direction := range own {
			squares -= num.Square(kernels.Dot64(rate, direction))
		}
		n := float64(len(rate))
		sum += n * math.Log(max(squares, 0)/n+tuning.LeastError)
	}
	return sum
}

// Slide appends a sample to a live trajectory, which keeps the one before it and those whose
// inputs have yet to act. A missing input holds its last value, unless it is a dose.
func (sc *Scaling) Slide(tr *Trajectory, time float64, states, inputs []float64) {
	lag, old := 0.0, 0
	for _, t := range sc.Timings {
		lag = max(lag, t.Lag)
	}
	for n := len(tr.Times); old+1 < n && (tr.Times[old+1] <= tr.Times[n-1]-lag || n-old > tuning.MostWaiting); {
		old++
	}
	// Builders remember times by their slice, so those must be new.
	tr.Times = append(append(make([]float64, 0, len(tr.Times)-old+1), tr.Times[old:]...), time)
	tr.States, tr.Inputs = append(slices.Delete(tr.States, 0, old*sc.Channels), states...), append(slices.Delete(tr.Inputs, 0, old*sc.Inputs), inputs...)
	for j, v := range inputs {
		if at := len(tr.Inputs) - sc.Inputs + j; math.IsNaN(v) && (sc.Timings == nil || !sc.Timings[j].Dose) {
			tr.Inputs[at] = tr.Inputs[at-sc.Inputs]
		}
	}
}
