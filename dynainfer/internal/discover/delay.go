package discover

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// tryDelay returns a network that also sees a channel's past if that forecasts better than the
// best, which may have hidden states. plain has none.
func (s *search) tryDelay(plain *train.Trial, best *candidate) *candidate {
	if a := &plain.Arch; a.Framed() || a.Map || plain.Scaling.Readout != nil || a.Hidden > 0 || a.States+tuning.MemoryStates > smooth.MaxStates || s.Network.Model == model.LEADS || s.Network.Custom != nil || s.Hurried() {
		return best
	}
	side := *s
	side.fit = new(*s.fit)
	side.Network.Generations, side.racing = false, false
	var delayed *candidate
	for _, side.Network.Delay = range scanDelays(plain) {
		list := side.candidates(tuning.MemoryStates)
		if c := side.compare(list[min(1, len(list)-1):][:1])[0]; delayed == nil || s.beats(c, delayed) {
			delayed = c
		}
	}
	if delayed != nil && best.Rough() && !s.explains(delayed.Trial) && !best.forecastsBetter(delayed, tuning.SubstepGain) {
		side.Network.Delay = delayed.Arch.Delay
		delayed = side.best(side.candidates(tuning.MemoryStates))
	}
	if s.Trials = side.Trials; delayed == nil || best.forecastsBetter(delayed, tuning.NetworkGain) {
		return best
	}
	// A memory takes finer steps, which may be all that was wanted.
	if a := delayed.Arch; a.Substeps > best.Arch.Substeps {
		a.States, a.Hidden, a.Delay = plain.Arch.States, 0, nil
		if finer := s.fresh(a); s.beats(finer, best) {
			best = finer
		}
	}
	// On a cycle hidden states forecast as well. Then it takes the form that leaves only noise, with the fewer weights.
	simpler := best.Arch.Hidden > 0 && s.explains(delayed.Trial) && (!s.explains(best.Trial) || complexity(delayed.Trial) < complexity(best.Trial))
	if !simpler && !delayed.forecastsBetter(best, tuning.NetworkGain) {
		return best
	}
	s.runnersUp, s.skipped = nil, nil
	return delayed
}

// scanDelays returns where training should start a delay, since it cannot cross from one optimum
// to the next. For each track it regresses the rates on the states and on one channel's past. The most
// recent past always tells a smooth rate, so only a later dip counts. On a plain cycle there is none,
// and the start is a quarter of the period, at which a late feedback begins to swing.
func scanDelays(t *train.Trial) []*model.Delay {
	few, step := t.Keep(num.Spread(len(t.Tracks), tuning.TimingTrajectories)).Tracks, t.Scaling.Step/t.Scaling.TimeUnit
	longest := min(int(num.Quantile(num.Map(few, func(track loss.Track) float64 { return float64(track.Intervals()) }), 0.5))/3, tuning.LongestDelay)
	scans := slices.DeleteFunc(num.Map(few, func(track loss.Track) *delayScan {
		return newDelayScan(&track, t.Scaling.States(), float64(longest)*step)
	}), func(s *delayScan) bool { return s == nil })
	starts, least := make([]*model.Delay, 2), num.Filled(2, math.Log(tuning.DelayShare))
	for c := 0; c < t.Scaling.States() && len(scans) > 0; c++ {
		left := num.Map(num.UpTo(longest+1), func(lag int) float64 {
			return stat.Mean(num.Map(scans, func(s *delayScan) float64 { return s.left(c, float64(lag)*step) }), nil)
		})
		offer := func(kind, lag int) {
			if lag >= tuning.ShortestDelay && left[lag] < least[kind] {
				starts[kind], least[kind] = &model.Delay{Channel: c, Order: tuning.MemoryStates, Time: float64(lag) * step}, left[lag]
			}
		}
		for lag, ridges := tuning.ShortestDelay, 0; lag < longest; lag++ {
			if left[lag] < min(left[lag-1], left[lag+1]) {
				offer(0, lag)
			} else if left[lag] > max(left[lag-1], left[lag+1]) {
				if ridges++; ridges == 1 {
					offer(1, lag/2)
				}
			}
		}
	}
	return slices.DeleteFunc(starts, func(d *model.Delay) bool { return d == nil })
}

// delayScan holds a track's rates, less what its present states and inputs explain.
type delayScan struct {
	*loss.Track
	times, middles []float64 // of the knots, and of the intervals that are used
	present        [][]float64
	basis, rates   [][]float64
}

const pastTerms = 4

func newDelayScan(t *loss.Track, channels int, from float64) *delayScan {
	s, inputs := &delayScan{Track: t, times: []float64{0}, present: make([][]float64, channels), rates: make([][]float64, channels)}, len(t.U)/len(t.Sample)
	driving := make([][]float64, inputs)
	for k, dt := range t.DT {
		if s.times = append(s.times, s.times[k]+float64(dt)); s.times[k] < from || dt == 0 || len(s.middles) == tuning.TimingIntervals {
			continue
		}
		s.middles = append(s.middles, s.times[k]+float64(dt)/2)
		for c := range channels {
			before, after := t.Row(t.Z, k)[c], t.Row(t.Z, k+1)[c]
			s.present[c], s.rates[c] = append(s.present[c], float64(before+after)/2), append(s.rates[c], float64((after-before)/dt))
		}
		for j := range inputs {
			driving[j] = append(driving[j], float64(t.U[k*inputs+j]+t.U[(k+1)*inputs+j])/2)
		}
	}
	columns := slices.Concat([][]float64{num.Filled(len(s.middles), 1.0)}, s.present, driving)
	if len(s.middles) < 3*(len(columns)+pastTerms) {
		return nil
	}
	for _, column := range columns {
		s.basis = num.AppendOrthonormal(s.basis, slices.Clone(column))
	}
	for _, rate := range s.rates {
		for _, direction := range s.basis {
			kernels.Axpy64(rate, -kernels.Dot64(rate, direction), direction)
		}
	}
	return s
}

func product(a, b []float64) []float64 {
	return num.Map(num.UpTo(len(a)), func(k int) float64 { return a[k] * b[k] })
}

// left returns the logarithm of the least share of a rate that remains, given a channel's past.
func (s *delayScan) left(c int, lag float64) (least float64) {
	past := num.Map(s.middles, func(middle float64) float64 {
		k, _ := slices.BinarySearch(s.times, middle-lag)
		k = max(k, 1)
		before, after := float64(s.Row(s.Z, k-1)[c]), float64(s.Row(s.Z, k)[c])
		return after - (after-before)*(s.times[k]-middle+lag)/max(s.times[k]-s.times[k-1], tuning.LeastError)
	})
	for own, rate := range s.rates {
		basis, all := slices.Clip(s.basis), kernels.Dot64(rate, rate)+tuning.LeastError
		for _, column := range [pastTerms][]float64{product(past, s.present[own]), product(past, past), product(past, product(past, past)), slices.Clone(past)} {
			basis = num.AppendOrthonormal(basis, column)
		}
		left := all
		for _, direction := range basis[len(s.basis):] {
			left -= num.Square(kernels.Dot64(rate, direction))
		}
		least = min(least, math.Log(max(left/all, tuning.LeastError)))
	}
	return least
}
