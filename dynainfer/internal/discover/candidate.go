package discover

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// candidate is a trained network, with its errors on what was held out of it.
type candidate struct {
	*train.Trial
	errors   []float64 // mean squared, of each held-out stretch
	unseen   []float64 // the same of each unseen track
	distant  float64   // and of forecasts that go on from there to the end
	deviance float64
	entry    int // in Found.Trials
}

// holdOut keeps one stretch of each track from training.
func (f *fit) holdOut(t *train.Trial) {
	rng := num.Stream(f.Seed, num.ForValidation)
	t.Validating = true
	for i := range t.Tracks {
		if track, n := &t.Tracks[i], t.Tracks[i].Intervals(); n >= tuning.ShortestValidated {
			length, earliest := num.Clamp((n+2)/tuning.HeldOutOneIn, 1, tuning.LongestHeldOut), n/4
			track.HeldFrom = earliest + rng.IntN(n-length-earliest+1)
			track.HeldTo = track.HeldFrom + length
		}
	}
}

// choose settles on a candidate, and gives it back what was held out.
func (f *fit) choose(c *candidate) *train.Trial {
	for i := range f.Trials {
		f.Trials[i].Chosen = i == c.entry
	}
	c.Validating = false
	for i := range c.Tracks {
		c.Tracks[i].HeldFrom, c.Tracks[i].HeldTo = 0, 0
	}
	return c.Trial
}

// trained trains a trial and validates it.
func (f *fit) trained(t *train.Trial, e tuning.Effort) *candidate {
	f.Train(t, e)
	return f.validate(t)
}

func (f *fit) validate(t *train.Trial) *candidate {
	filtered := t.Filtered(f.Engine)
	c := &candidate{Trial: t, unseen: f.unseenErrors(filtered), deviance: t.Deviance(f.Engine), entry: len(f.Trials)}
	c.errors, c.distant = f.heldOutErrors(filtered)
	shown, _ := c.paired(c)
	f.Trials = append(f.Trials, Trial{Network: t.Arch.String(), Error: stat.Mean(shown, nil)})
	return c
}

// heldOutErrors forecasts each held-out stretch from what precedes it. Where no track
// is long enough to hold one, it forecasts them whole. Off a grid it also goes on to each end.
func (f *fit) heldOutErrors(t *train.Trial) (errors []float64, distant float64) {
	copies := t.Clone()
	before := copies.Pairs()
	for i := range before {
		before[i].Track = new(before[i].Track.Part(0, before[i].Track.HeldFrom))
	}
	t.Loss.Smooth(f.Engine, t.Dynamics, before, loss.Smoothing{Steps: 2})
	anyHeld := slices.ContainsFunc(t.Tracks, func(track loss.Track) bool { return track.HeldTo > 0 })
	stretches := num.Map(copies.Pairs(), func(p loss.Pair) flow.Stretch {
		st := flow.Whole(new(p.Track.WithoutOutliers()), p.Env)
		if anyHeld {
			st.From, st.To = p.Track.HeldFrom, p.Track.HeldTo
		}
		return st
	})
	f.Roll(t.Dynamics, flow.Rules{}, stretches)
	for i, st := range stretches {
		if count := t.Tracks[i].MeasuredAfter(st.From, st.To); count > 0 {
			errors = append(errors, boundedError(st.Squares, count))
		}
	}
	if errors == nil {
		return []float64{tuning.WorstError}, 0
	}
	if len(t.Arch.Grid) > 0 {
		return errors, 0
	}
	for i := range stretches {
		stretches[i].To = stretches[i].S.Intervals()
	}
	f.Roll(t.Dynamics, flow.Rules{}, stretches)
	for i, st := range stretches {
		distant += boundedError(st.Squares, max(t.Tracks[i].MeasuredAfter(st.From, st.To), 1)) / float64(len(stretches))
	}
	return errors, distant
}

func boundedError(squares float64, count int) float64 {
	return min(squares/float64(count), tuning.WorstError) + tuning.LeastError
}

// unseenErrors returns each unseen track's mean squared error over short forecasts.
func (f *fit) unseenErrors(t *train.Trial) (errors []float64) {
	var pieces []flow.Stretch
	ends := []int{0}
	for i, p := range t.Pairs() {
		if n := p.Track.Intervals(); t.Unseen(i) && n > 0 {
			for from := 0; from < n; from += tuning.UnseenHorizon {
				pieces = append(pieces, flow.NewStretch(&p.Track.Series, from, min(from+tuning.UnseenHorizon, n), p.Env))
			}
			ends = append(ends, len(pieces))
		}
	}
	f.Roll(t.Dynamics, flow.Rules{}, pieces)
	for i, end := range ends[1:] {
		errors = append(errors, stat.Mean(num.Map(pieces[ends[i]:end], func(p flow.Stretch) float64 { return boundedError(p.Squares, p.Values()) }), nil))
	}
	return errors
}

// large reports whether a candidate could have learned its tracks by heart.
func (c *candidate) large() bool { return !c.Trainer.Converges() }

// paired returns the errors by which two candidates are compared.
func (c *candidate) paired(other *candidate) (own, others []float64) {
	if (c.large() || other.large()) && len(c.unseen) > 0 && len(c.unseen) == len(other.unseen) {
		return c.unseen, other.unseen
	}
	return c.errors, other.errors
}

// logRatio returns the mean log ratio of two candidates' errors, and its standard error.
func (c *candidate) logRatio(other *candidate) (mean, doubt float64) {
	var ratios []float64
	own, others := c.paired(other)
	for i := range own {
		ratios = append(ratios, math.Log(own[i]/others[i]))
	}
	mean, deviation := stat.PopMeanStdDev(ratios, nil)
	return mean, deviation / math.Sqrt(float64(len(ratios)))
}

// forecastsBetter reports whether c's error is clearly below gain times other's.
func (c *candidate) forecastsBetter(other *candidate, gain float64) bool {
	mean, doubt := c.logRatio(other)
	own, others := c.paired(other)
	return mean < math.Log(gain) && mean < -2*doubt && stat.Mean(own, nil) < tuning.WorstMeanRatio*stat.Mean(others, nil)
}

// strays reports whether c's long forecasts are lost where those of another, which is about as good
// over a short stretch, are not. Chaos would cost them both, and c at most twice as much.
func (c *candidate) strays(other *candidate) bool {
	return c.distant > max(tuning.LostError, tuning.StrayRatio*other.distant) && !c.forecastsBetter(other, tuning.SubstepGain)
}

// beats reports whether c should replace the leader, which is usually the smaller. Under
// heavy noise a few held-out values cannot tell two networks apart, so a tie there goes
// to the likelihood, less a charge for each extra parameter.
func (f *fit) beats(c, leader *candidate) bool {
	if c.strays(leader) || leader.strays(c) {
		return leader.strays(c)
	}
	if c.forecastsBetter(leader, tuning.NetworkGain) {
		return true
	}
	mean, doubt := c.logRatio(leader)
	extra, leeway := complexity(c.Trial)-complexity(leader.Trial), 2*doubt
	if extra >= 0 {
		extra, leeway = max(extra, tuning.LeastExtra), doubt/2
	}
	if mean > leeway || c.Loss.Noise() == nil && !c.Filter().Noisy() || c.large() {
		return false
	}
	return c.Residuals(f.Engine, false).Discount*(leader.deviance-c.deviance) > tuning.ParameterCharge*extra
}

// complexity counts the parameters, and those of cubic and higher terms several times. Each state
// of a memory counts as a weight.
func complexity(t *train.Trial) float64 {
	quadratic := t.Arch
	quadratic.Degree = min(quadratic.Degree, 2)
	return float64(len(t.Params)) + ((tuning.CubicCharge-1)*(t.Arch.Terms()-quadratic.Terms())+float64(t.Arch.Memory()))*float64(1+t.Code)
}

// within reports whether the error is below a share of a typical change.
func (c *candidate) within(share float64) bool {
	if n := c.Loss.Noise(); n != nil {
		return math.Sqrt(n.Typical()) < share*c.Scaling.Change
	}
	return c.errors != nil && math.Sqrt(stat.Mean(c.errors, nil)) < max(share, tuning.Resolution)*c.Scaling.Change
}
