package discover

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// resolve finds the substeps that a candidate needs. It doubles them while the solver's
// error is a good part of the whole and forecasts gain by it.
//
// A stiff network then drops those that it can spare, down to what keeps its solver stable.
func (s *search) resolve(best *candidate) *candidate {
	if s.Network.Substeps > 0 || best.Arch.Map || s.only != nil {
		return best
	}
	most, gain := tuning.MostSubsteps, tuning.SubstepGain
	family, stiff := best.Arch.Family().(model.Stiff)
	if stiff {
		most, gain = family.MostSubsteps(), tuning.NetworkGain
	}
	for a := best.Arch; 2*a.Substeps <= most && !best.within(s.exact) && !s.Hurried(); {
		a.Substeps *= 2
		var finer *candidate
		if s.solverMatters(best.Trial, a.Substeps) {
			finer = s.enlarged(best, a)
		}
		if finer != nil && a.Degree == 0 && finer.forecastsBetter(best, gain) {
			// A flexible network is rarely done learning, and can absorb the solver's error.
			best = s.trained(best.Trial, tuning.Growing)
		}
		// A solver's error is largest in fast starts, which are never held out but do show in
		// the likelihood. A polynomial has converged, so there that can be trusted.
		if finer == nil || !finer.forecastsBetter(best, gain) && (stiff || a.Degree == 0 || !s.beats(finer, best)) {
			break
		}
		best = finer
	}
	for stiff && !s.Hurried() {
		fewer := max(best.Arch.Substeps/2, best.StableSubsteps(s.Engine.Engine, tuning.TrainingRoom), tuning.FirstFieldSubsteps)
		if fewer >= best.Arch.Substeps || s.solverMatters(best.Trial, fewer) {
			break
		}
		best.Trial = withSubsteps(best.Clone(), fewer)
		s.Trials[best.entry].Network = best.Arch.String()
	}
	return best
}

// withSubsteps returns a view of t.
func withSubsteps(t *train.Trial, substeps int) *train.Trial {
	changed := *t
	changed.SetSubsteps(substeps)
	return &changed
}

func (f *fit) squaresWith(t *train.Trial, substeps int) float64 {
	return train.Total(withSubsteps(t, substeps).Score(f.Engine)).Squares
}

// solverMatters reports whether the error under other substeps differs from that under t's own.
func (f *fit) solverMatters(t *train.Trial, substeps int) bool {
	own := f.squaresWith(t, t.Arch.Substeps)
	return math.Abs(f.squaresWith(t, substeps)-own) > tuning.SolverShare*own
}

// stabilised is refined for a field. More substeps must change little, and a good deal fewer must
// still be stable.
func (f *fit) stabilised(t *train.Trial) *train.Trial {
	if f.Network.Substeps > 0 || f.Hurried() {
		return t
	}
	few := t.Keep(fewOfEach(t))
	each := func(share float64) float64 { return float64(few.Values()) * num.Square(share*f.scaling.Change) }
	n := num.Clamp(t.StableSubsteps(f.Engine.Engine, tuning.FinalRoom), t.Arch.Substeps, tuning.MostStiffSubsteps)
	for own := f.squaresWith(few, n); !f.Hurried(); {
		more := n + num.CeilDiv(n, 2)
		if more > tuning.MostStiffSubsteps {
			break
		}
		finer := f.squaresWith(few, more)
		accurate := math.Abs(own-finer) < tuning.SparedShare*finer+each(tuning.ExactForForecasts) && own < tuning.WorstError*float64(few.Values())
		if accurate && f.squaresWith(few, max(1, int(tuning.StabilityMargin*float64(n)))) < 2*own+each(tuning.RoughError) {
			break
		}
		n, own = more, finer
	}
	if n == t.Arch.Substeps {
		return t
	}
	return withSubsteps(t.Clone(), n)
}
