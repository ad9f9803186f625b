package discover

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// resolve finds the substeps that a candidate needs. It doubles them while the solver's
// error is a good part of the whole and forecasts gain by it.
//
// A stiff network that runs into the solver's limit of stability bends its other weights
// to stay there. So it starts with plenty, may start again with more if it is new, and
// then drops those that it can spare.
func (s *search) resolve(best *candidate, isNew bool) *candidate {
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
		bent := stiff && isNew && !best.large() && !best.within(tuning.RoughError)
		var finer *candidate
		switch matters := s.solverMatters(best.Trial, stiff); {
		case bent && (matters || best.Damping >= tuning.StuckDamping):
			finer = s.trained(s.begin(a), tuning.Exploring)
		case matters:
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
	for a := best.Arch; stiff && a.Substeps > 2 && !s.Hurried() && s.spares(best.Trial, a.Substeps/2); {
		a.Substeps /= 2
		best.Trial, s.Trials[best.entry].Network = s.recast(best.Trial, a), a.String()
	}
	return best
}

// squaresWith returns t's summed squares under other substeps, and under its own.
func (f *fit) squaresWith(t *train.Trial, substeps int) (other, own float64) {
	changed, a := *t, t.Arch
	a.Substeps = substeps
	changed.Dynamics = &model.Dynamics{Base: model.NewBase(a), Envs: t.Envs, Params: t.Params}
	return train.Total(changed.Score(f.Engine)).Squares, train.Total(t.Score(f.Engine)).Squares
}

// solverMatters reports whether the number of substeps shows in the error.
func (f *fit) solverMatters(t *train.Trial, stiff bool) bool {
	if stiff {
		return !f.spares(t, t.Arch.Substeps)
	}
	finer, own := f.squaresWith(t, 2*t.Arch.Substeps)
	return math.Abs(finer-own) > tuning.SolverShare*own
}

// spares reports whether t would fit as well on a good deal fewer than these substeps, and stay
// stable. On smooth data an instability starts from rounding, and shows only in a whole rollout.
func (f *fit) spares(t *train.Trial, substeps int) bool {
	fewer, negligible := max(1, int(tuning.StabilityMargin*float64(substeps))), num.Square(tuning.ExactForForecasts*f.scaling.Change)
	if coarse, own := f.squaresWith(t, fewer); !(coarse < (1+tuning.SparedShare)*own+float64(t.Values())*negligible) {
		return false
	}
	whole := t.Keep(num.Spread(len(t.Tracks), tuning.StabilityTracks))
	whole.Loss = loss.Form{}.New()
	coarse, own := f.squaresWith(whole, fewer)
	return coarse < tuning.StrayRatio*own+float64(whole.Values())*negligible
}
