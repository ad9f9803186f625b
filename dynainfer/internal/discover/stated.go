package discover

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// countStated finds the environments of a sample under the user's own equations. The first
// count has to guess from single trajectories what differs, so there may be more.
func (f *fit) countStated(from sample) *train.Trial {
	t := f.startStated(from)
	for counted, round := []int(nil), 0; f.Err() == nil; round++ {
		t = f.tie(t)
		differing := t.Arch.Equation.Differing()
		if round > 0 && (slices.Equal(differing, counted) || t.Envs == 1 || round > tuning.LawRecounts) {
			break
		}
		if recounted := f.countUnder(t, t.Arch.Equation); recounted != nil {
			t, counted = recounted, differing
		}
	}
	return t
}

func (f *fit) polishEquation(t *train.Trial) *train.Trial {
	if f.Train(t, tuning.Polishing); f.Stated != nil && f.Remainder {
		f.tryRemainder(t)
	}
	return t
}

// startStated returns a trial in which each unit has parameters of its own. It tries starts
// until one explains the data.
func (f *fit) startStated(from sample) *train.Trial {
	labels, envs := f.softLabels(from)
	blank := f.newTrial(f.newDynamics(model.NewBase(f.candidates(f.Network.Hidden)[0]), envs, 0, 0), from, labels)
	best, least, tries := blank, math.Inf(1), 0
	for eq, followed := range terms.Starts(f.Engine, blank, f.Stated, num.Stream(f.Seed, num.ForWeights)) {
		if tries++; tries > tuning.StatedStarts {
			break
		}
		centres := make([]float64, len(eq.Parameters))
		// One environment first, or each would settle wherever its own trajectory lets it.
		pooled := *followed
		pooled.Labels = make([]int, len(blank.Labels))
		t := f.withEquation(&pooled, eq, [][]float64{centres})
		if t == nil {
			continue
		}
		t = f.refined(t)
		f.Train(t, tuning.Pooling)
		eq, weights := t.Arch.Equation.Recentred(t.ValuesOf(0)), num.Filled(envs, centres)
		t.Labels = blank.Labels
		if t = f.withEquation(t, eq, weights); t == nil {
			continue
		}
		f.Train(t, tuning.Exploring)
		if deviance := t.Deviance(f.Engine); deviance < least || best == blank {
			best, least = t, deviance
		}
		if f.explains(best) || f.Hurried() {
			break
		}
	}
	if best == blank {
		f.Fail(fault.Setting("equation", "no values of its parameters give finite rates on this data"))
		return blank
	}
	return f.refined(best)
}

// tie makes the parameters common in which a trial's environments do not differ. If that
// would be all of them, all stay free, for the sake of single trajectories.
func (f *fit) tie(t *train.Trial) *train.Trial {
	if f.Err() != nil {
		return t
	}
	eq, weights := terms.NewCurvature(f.Engine, t).Tie(terms.Weigh(f.Engine, t))
	if len(eq.Differing()) == 0 {
		eq, weights = eq.Freeing(func(int) bool { return true }), t.AllWeights()
	}
	tied := f.withEquation(t, eq, weights)
	if tied == nil {
		return t
	}
	// A quadratic can mislead where the data fixes only a combination of parameters.
	if tied = f.reoptimise(tied); f.explains(t) && !f.explains(tied) {
		return t
	}
	return tied
}

// tryRemainder sets Found.Shortfall, by adding a cubic in the measured variables to each
// rate. The model stays as it is, since the cubic would blur the parameters' meaning.
func (f *fit) tryRemainder(t *train.Trial) {
	if f.Hurried() {
		return
	}
	eq, weights := terms.WithRemainder(t)
	richer := f.withEquation(t, eq, weights)
	if richer == nil {
		return
	}
	f.Within(tuning.Widening.Share, true, func() { f.Train(richer, tuning.Polishing) })
	gain := t.DevianceAbove(f.Engine, tuning.ExactLaw) - richer.DevianceAbove(f.Engine, tuning.ExactLaw)
	f.Shortfall = new(gain / (tuning.ParameterCharge*float64(richer.Weights-t.Weights) + tuning.RivalMargin))
}
