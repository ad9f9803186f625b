package discover

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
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
	t := f.countLawfully(soft, from)
	if !f.ungrouped && t.Arch.Hidden == 0 || !f.mayHaveOffsets(t) || f.Hurried() {
		return t
	}
	// A sensor's offset is no environment, but a code can only take it for one, and a hidden state for a motion.
	other := *f
	other.Network.Hidden, other.Network.Levels, other.SearchHidden, other.suspecting = f.scaling.Channels, f.scaling.Channels, false, false
	soft = other.search(from)
	if other.chosenError() > tuning.OffsetError*f.chosenError()+num.Square(tuning.GoodForLabels*f.scaling.Change) {
		return t
	}
	if own := other.count(soft, from); !other.ungrouped {
		if law := f.groupedByLaw(t); law != nil {
			return law
		}
		*f, t = other, own
	}
	return t
}

// searchTimings is search under the timings of the inputs that forecast best.
func (f *fit) searchTimings(from sample) *train.Trial {
	other := *f
	if other.scaling = f.scaling.Retimed(f.data); other.scaling == nil {
		return f.search(from)
	}
	timed := other.search(from)
	if t := f.search(from); f.chosenError() < tuning.NetworkGain*other.chosenError() {
		return t
	}
	*f = other
	return timed
}

func (f *fit) chosenError() float64 {
	return f.Trials[slices.IndexFunc(f.Trials, func(t Trial) bool { return t.Chosen })].Error
}

// mayHaveOffsets reports whether a good part of some channel's variance lies between trajectories.
func (f *fit) mayHaveOffsets(t *train.Trial) bool {
	sc := f.scaling
	if t.Loss.Noise() == nil || 2*sc.Channels > smooth.MaxStates || sc.Angles != nil || f.Network.Custom != nil || !f.SearchHidden {
		return false
	}
	return slices.ContainsFunc(num.UpTo(sc.Channels), func(c int) bool {
		return stat.PopVariance(num.Map(t.Tracks, func(track loss.Track) float64 {
			return stat.Mean(num.Map(num.UpTo(len(track.Sample)), func(k int) float64 { return float64(track.Row(track.Z, k)[c]) }), nil)
		}), nil) > tuning.OffsetShare
	})
}
