package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Filter returns that of a field, or nil if the data is taken as it is.
func (t *Trial) Filter() *flow.Filter { return t.Loss.Form().Filter }

func (t *Trial) setFilter(f *flow.Filter) {
	if form := t.Loss.Form(); form.Filter != f {
		form.Filter = f
		t.Loss = form.New()
	}
}

// Filtered returns a view whose rollouts start from the states that its filter estimates.
func (t *Trial) Filtered(e *loss.Engine) *Trial {
	if t.Filter() == nil {
		return t
	}
	out := t.Keep(num.UpTo(len(t.Tracks)))
	e.Each(len(out.Tracks), func(w *flow.Worker, i int) { out.Tracks[i].Follow(w, t.Dynamics, t.Labels[i], t.Filter()) })
	return out
}

// plainFilter returns the one that only fills gaps and follows hidden states, and whether there are any.
func (t *Trial) plainFilter() (f *flow.Filter, needed bool) {
	f = &flow.Filter{Step: t.Scaling.Step / t.Scaling.TimeUnit, Noise: num.Filled(t.Scaling.Channels, tuning.LeastVariance)}
	for c := range f.Noise {
		if known := slices.DeleteFunc(num.Map(t.Tracks, func(track loss.Track) float64 { return track.Noise[c] }), func(v float64) bool { return v == 0 }); len(known) > 0 {
			f.Noise[c] = num.Quantile(known, 0.5)
		}
	}
	return f, slices.ContainsFunc(t.Tracks, func(track loss.Track) bool { return track.Ragged() })
}

// tuneFilter gives a field the filter under which its present dynamics forecast best, and reports
// whether that is another. level is the mean square of the errors so far.
func (t *Trial) tuneFilter(e *loss.Engine, level float64) (changed bool) {
	if len(t.Arch.Grid) == 0 || !t.Filters {
		return false
	}
	was := t.Filter()
	best, needed := t.plainFilter()
	// Detail that a model can forecast is no noise, and noise far below its errors does no harm.
	if noise := stat.Mean(best.Noise, nil); noise < tuning.MostGrain*level && (was.Noisy() || noise > tuning.LeastGrain*level) {
		if was != nil {
			best.Smoothing, best.Memory = was.Smoothing, was.Memory
		}
		t.climb(e, best)
	}
	if !needed && !best.Noisy() {
		best = nil
	}
	if e.Halted() || was == best || was != nil && best != nil && was.Smoothing == best.Smoothing && was.Memory == best.Memory {
		return false
	}
	t.setFilter(best)
	return true
}

// retune is tuneFilter for a trainer that has not measured the errors.
func (t *Trial) retune(e *loss.Engine) {
	if len(t.Arch.Grid) > 0 {
		few := t.Keep(num.Spread(len(t.Tracks), tuning.FewestFilterTracks))
		t.tuneFilter(e, few.meanError(e))
	}
}

// climb moves a filter's two settings along their ladders for as long as that lowers the errors.
func (t *Trial) climb(e *loss.Engine, f *flow.Filter) {
	few := t.Keep(num.Spread(len(t.Tracks), max(tuning.FewestFilterTracks, tuning.FilterValues*len(t.Tracks)/t.Values())))
	score := func() (mean float64) {
		few.Loss = loss.Form{Horizon: 1, Filter: f}.New()
		return few.Deviance(e) / float64(few.Values())
	}
	least, wasNoisy := score(), f.Noisy()
	first := least
	walk := func(setting *float64, factor float64) (moved bool) {
		for kept := *setting; nextRung(kept, factor) != kept; kept, moved = *setting, true {
			*setting = nextRung(kept, factor)
			own := score()
			if !(own < least-tuning.FilterGain) {
				*setting = kept
				break
			}
			least = own
		}
		return moved
	}
	for _, setting := range []*float64{&f.Memory, &f.Smoothing} {
		if !walk(setting, tuning.FilterRung) {
			walk(setting, 1.0/tuning.FilterRung)
		}
	}
	if !wasNoisy && least > first-tuning.FirstFilterGain {
		f.Memory, f.Smoothing = 0, 0
	}
}

// nextRung steps along 0, and the powers from tuning.LowestRung to tuning.HighestRung.
func nextRung(value, factor float64) float64 {
	switch next := value * factor; {
	case value == 0 && factor > 1:
		return tuning.LowestRung
	case next < tuning.LowestRung:
		return 0
	default:
		return math.Min(next, tuning.HighestRung)
	}
}
