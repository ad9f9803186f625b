package discover

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/ode"
)

// frame tells the request what the scaling has found.
func (f *fit) frame() {
	r, sc := &f.Network, f.scaling
	r.Generations = sc.Even() && sc.Change > tuning.MapChange && len(f.data.Grid) == 0 && !series.Dosed(sc.Timings) && !f.FromStart
	for j, t := range sc.Timings {
		if t.Dose && !slices.ContainsFunc(r.Doses, func(d model.Dose) bool { return d.Input == j }) {
			r.Doses = append(slices.Clip(r.Doses), model.Dose{Input: j, State: num.Absent})
		}
	}
	if sc.Decades != nil && r.Solver == "" {
		r.Solver, r.Speeds = ode.Rosenbrock.Name, sc.Speeds(f.data)
	}
	if r.Custom == nil {
		r.Angles = num.Map(sc.Angles, func(a series.Angle) int { return a.Channel })
	}
}

// find runs the search and the count on a sample. The first time, it also settles how the inputs
// act and whether trajectories have offsets.
func (f *fit) find(from sample) *train.Trial {
	if f.Stated != nil {
		return f.countStated(from)
	}
	if f.settled || f.only != nil || f.FromStart {
		return f.countLawfully(f.search(from), from)
	}
	f.settled = true
	soft := f.searchTimings(from)
	drifts, deviance, weights := f.mayDrift(soft), soft.Deviance(f.Engine), len(soft.Params)
	t := f.countLawfully(soft, from)
	// A sensor's offset is no environment, but a code can only take it for one, and a hidden state for a motion.
	if doubted := f.ungrouped || t.Arch.Hidden > t.Arch.Kept(); (doubted || f.Scattered || t.Rough()) && f.hasRoomBehind(t) && slices.Max(offsetShares(t)) > tuning.OffsetShare {
		other, soft := f.behindSensors(from, offsetShares(t))
		// Where only a hidden state raised the doubt, offsets must do without it.
		spares := f.ungrouped || f.Scattered || t.Rough() || soft.Arch.Hidden-soft.Arch.Kept() < t.Arch.Hidden-t.Arch.Kept()
		if spares && other.chosenError() < tuning.OffsetError*f.chosenError()+num.Square(tuning.GoodForLabels*f.scaling.Change) {
			// Loose groups yield only to sharp ones, since offsets can also hide a difference in level.
			if own := other.count(soft, from); !other.ungrouped && (doubted || own.Envs > 1 && !other.Scattered && !own.Rough()) {
				if law := f.groupedByLaw(t); law != nil {
					return law
				}
				*f = *other
				return own
			}
		}
	}
	if drifts && !f.Hurried() {
		// Over a short stretch a drive and a drift forecast much alike, so the likelihood decides. But
		// an environment that a drift does without has not been shown.
		if other, soft := f.behindSensors(from, nil); tuning.NetworkGain*other.chosenError() < f.chosenError() {
			likelier := deviance-soft.Deviance(f.Engine) > tuning.ParameterCharge*float64(max(len(soft.Params)-weights, tuning.LeastExtra))
			if own := other.count(soft, from); likelier || own.Envs < t.Envs {
				*f = *other
				return own
			}
		}
	}
	return t
}

// behindSensors searches again, with true states that differ from what is measured: by
// offsets with the given shares of the variance, or else by a drift.
func (f *fit) behindSensors(from sample, offsets []float64) (*fit, *train.Trial) {
	other, drift := new(*f), offsets == nil
	r := &other.Network
	// Less its offset a channel is small, and the same rates would need weights that the prior forbids.
	r.Speeds = num.Map(offsets, func(share float64) float64 { return 1 / math.Sqrt(max(1-share, tuning.LeastMotion)) })
	r.Hidden, r.Levels, r.Drift, r.Generations = f.scaling.States(), f.scaling.States(), drift, false
	other.SearchHidden, other.suspecting, other.racing = !drift, false, false
	return other, other.search(from)
}

// hasRoomBehind reports whether each channel may get a true state.
func (f *fit) hasRoomBehind(t *train.Trial) bool {
	sc := f.scaling
	return t.Loss.Noise() != nil && 2*sc.States() <= smooth.MaxStates && sc.Angles == nil && sc.Decades == nil && f.Network.Custom == nil && f.SearchHidden && !f.Hurried()
}

// mayDrift reports whether the errors are random, and larger from step to step than in a measurement.
// Either the system is driven or its sensors drift, and only a drift leaves no trace.
func (f *fit) mayDrift(t *train.Trial) bool {
	return f.hasRoomBehind(t) && t.Arch.Hidden == 0 && !t.Arch.Map && t.Rough() && t.Loss.Noise().Driven() && t.Residuals(f.Engine, false).Whiteness > tuning.White
}

// searchTimings is search under the timings of the inputs that forecast best.
func (f *fit) searchTimings(from sample) *train.Trial {
	other := *f
	if other.scaling = f.scaling.Retimed(f.data); other.scaling == nil {
		return f.search(from)
	}
	timed := other.search(from)
	if f.racing = false; !f.Hurried() {
		if t := f.search(from); f.chosenError() < tuning.NetworkGain*other.chosenError() {
			return t
		}
	}
	*f = other
	return timed
}

func (f *fit) chosenError() float64 {
	if i := slices.IndexFunc(f.Trials, func(t Trial) bool { return t.Chosen }); i >= 0 {
		return f.Trials[i].Error
	}
	return math.Inf(1)
}

// offsetShares returns the share of each channel's variance that lies between trajectories.
func offsetShares(t *train.Trial) []float64 {
	return num.Map(num.UpTo(t.Scaling.States()), func(c int) float64 {
		return stat.PopVariance(num.Map(t.Tracks, func(track loss.Track) float64 {
			return stat.Mean(num.Map(num.UpTo(len(track.Sample)), func(k int) float64 { return float64(track.Row(track.Z, k)[c]) }), nil)
		}), nil)
	})
}
