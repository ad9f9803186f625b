package terms

import (
	"iter"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Weighing says how far errors count against a law.
type Weighing struct {
	Discount float64 // the share of the values that are independent
	Floor    float64 // a whitened mean square that is as good as none
}

// Proposal is what a search found.
type Proposal struct {
	Law Law
	// Ratio is the squares that its rates promise, over those of the model.
	Ratio  float64
	Rivals []model.Rival

	moved float64 // the longest step of an inner weight
}

// Weigh counts errors that are not noise, or are next to none, as very few values.
func Weigh(e *loss.Engine, t *train.Trial) Weighing {
	if len(t.Arch.Grid) > 0 {
		return Weighing{t.Residuals(e, false).Discount / tuning.Parsimony, num.Square(tuning.ExactLaw*t.Scaling.Change) / fieldLevel(e, t)}
	}
	floor := num.Square(tuning.LawResolution*t.Scaling.Change) / t.Loss.Noise().Typical()
	if independence := t.Residuals(e, false).Independence; independence > tuning.White && floor < tuning.VisibleFloor {
		return Weighing{independence, floor}
	}
	return Weighing{0, floor}
}

// Proposals yields laws for a trial that runs on lanes under the likelihood: one that heeds
// every error, and a plain one that heeds only large errors. The plain one comes first where
// a network has no noise to hide its own errors, or those of inner constants' first values.
// The last has no inner constants, with which a sum can also mimic a poor model's errors.
// present is the trial's law, if its model is one.
func Proposals(e *loss.Engine, t *train.Trial, library []*Term, present Law) iter.Seq[Proposal] {
	blurred := *t
	blurred.Loss = t.Loss.Form().New()
	for c, levels := 0, blurred.Loss.Noise().Model; c < len(levels); c++ {
		levels[c] += num.Square(tuning.LawResolution * t.Scaling.Change)
	}
	full := Weigh(e, &blurred)
	order := []Weighing{full, {full.Discount / tuning.Parsimony, full.Floor * num.Square(tuning.PlainResolution/tuning.LawResolution)}}
	if present == nil && !t.Loss.Noise().Noisy() {
		slices.Reverse(order)
	}
	return func(yield func(Proposal) bool) {
		l := linearise(e, &blurred, library, present)
		for _, w := range order {
			p := l.propose(w)
			// Inner constants that have moved far along their tangents are linearised again,
			// among few other terms. That sheds those which only made up for their starts.
			for step, rivals := 0, p.Rivals; step < tuning.InnerRounds && p.moved > tuning.SettledInner; step++ {
				p = linearise(e, &blurred, around(p.Law, library), p.Law).propose(w)
				p.Rivals = rivals
			}
			if !yield(p) {
				return
			}
		}
		yield(linearise(e, &blurred, slices.DeleteFunc(slices.Clone(library), func(term *Term) bool { return len(term.Inner) > 0 }), nil).propose(order[1]))
	}
}

// around returns the terms without inner constants that a law has, and the commonest others.
func around(law Law, library []*Term) []*Term {
	chosen := slices.Concat(law...)
	return slices.DeleteFunc(slices.Clone(library), func(term *Term) bool {
		return len(term.Inner) > 0 || term.Rarity > tuning.ProductCharge && !slices.ContainsFunc(chosen, func(e Entry) bool { return e.Term == term })
	})
}
