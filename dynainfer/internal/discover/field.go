package discover

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// legislateField returns a polished law for a periodic field, or nil if it finds none that
// steps as well as the network. It comes before the network is polished, which costs far more.
func (f *fit) legislateField(network *train.Trial) *train.Trial {
	a := &network.Arch
	if !f.seeksLaw(a) || len(a.Grid) == 0 || a.Walls || f.scaling.Log || a.Points() > tuning.MostLawPoints {
		return nil
	}
	side, law := *f, network
	f.Within(tuning.Widening.Share, true, func() { law = side.fitFieldLaw(network) })
	if law == nil || f.Hurried() {
		return nil
	}
	few := fewOfEach(law)
	own, rival := law.Keep(few), network.Keep(few)
	asWell := func(horizon int) bool {
		return tuning.NetworkGain*f.fieldError(stepping(own, horizon)) < f.fieldError(stepping(rival, horizon))
	}
	// The network was trained on single steps, which favours it where it has many weights.
	noise := f.leavesNoise(own)
	if !noise && f.fieldError(stepping(own, 1)) > num.Square(tuning.RoughError*f.scaling.Change) ||
		!asWell(1) && (noise || !asWell(tuning.FieldHorizon)) {
		return nil
	}
	// Without noise a few tracks show what differs, and the final loop does the rest.
	if f.Found = side.Found; noise {
		law = f.tie(law)
	} else {
		law.Use(f.tie(own).Dynamics)
	}
	f.holdOut(law)
	return f.choose(f.validate(law))
}

// fewOfEach returns the first tracks of each environment.
func fewOfEach(t *train.Trial) []int {
	taken := make([]int, t.Envs)
	return slices.DeleteFunc(num.UpTo(len(t.Tracks)), func(i int) bool {
		taken[t.Labels[i]]++
		return taken[t.Labels[i]] > tuning.FieldLawTracks
	})
}

// fitFieldLaw returns the best law on all of a network's tracks, or nil. It finds the labels
// afresh where the network's errors may have passed for environments, or hidden some.
func (f *fit) fitFieldLaw(network *train.Trial) *train.Trial {
	find := func(from *train.Trial) *train.Trial {
		best := f.findFieldLaw(from.Keep(fewOfEach(from)))
		if best == nil {
			return nil
		}
		t := stepping(from, tuning.FieldHorizon)
		t.Use(best.Dynamics)
		return t
	}
	law, few := find(network), fewOfEach(network)
	if law == nil || f.Strategy != Infer || len(law.Tracks) > f.budget().Most ||
		network.Trainer.Converges() && f.fieldError(stepping(law.Keep(few), 1)) > tuning.HopefulRatio*f.fieldError(network.Keep(few)) {
		return law
	}
	recounted := f.countUnder(stepping(law, 1), law.Arch.Equation.Freeing(func(int) bool { return true }))
	if recounted == nil || sameGroups(recounted, law) {
		return law
	}
	return find(recounted)
}

// findFieldLaw refits the proposals, and goes on from the best for as long as that gains.
func (f *fit) findFieldLaw(network *train.Trial) (best *train.Trial) {
	library := slices.DeleteFunc(terms.Library(network, f.Terms.Kinds, f.Terms.Extra), func(term *terms.Term) bool { return len(term.Inner) > 0 })
	least, tried := math.Inf(1), map[string]bool{}
	exact := func() bool {
		return best != nil && f.fieldError(best) < num.Square(tuning.GoodForForecasts*f.scaling.Change)
	}
	for from, round := network, 0; from != nil && round < tuning.FieldLawRounds && len(library) > 0 && !exact(); round++ {
		proposals := terms.FieldProposals(f.Engine, from, library)
		from = nil
		for _, p := range proposals {
			if tried[p.Law.Form()] || !p.Law.Sparse() || p.Ratio > tuning.HopelessField {
				continue
			}
			tried[p.Law.Form()] = true
			for _, fine := range []bool{false, true} {
				eq, weights := p.Law.Equation(model.UnitsOf(f.scaling), slices.Concat(f.data.Channels, f.data.Inputs))
				eq.Fine = fine
				t := f.withEquation(stepping(network, tuning.FieldHorizon), eq, weights)
				if t == nil || f.Hurried() || exact() {
					break
				}
				t = f.reoptimise(f.refined(t))
				if score := f.fieldScore(t); score < least {
					best, from, least = t, t, score
				}
			}
		}
	}
	return best
}

// fieldScore charges for each term, and more where the errors are not noise, since any term
// buys a little of those back.
func (f *fit) fieldScore(t *train.Trial) float64 {
	gain := tuning.FieldTermGain
	if f.leavesNoise(t) {
		gain = tuning.NoisyTermGain
	}
	return math.Log(f.fieldError(t)) + float64(t.Weights)*math.Log(gain)
}

func (f *fit) leavesNoise(t *train.Trial) bool {
	return stepping(t, 1).Residuals(f.Engine, false).Whiteness > tuning.White
}

// stepping returns a view of a trial whose rollouts restart after so many intervals.
func stepping(t *train.Trial, horizon int) *train.Trial {
	out := *t
	out.Loss = loss.Form{Horizon: horizon, Filter: t.Filter()}.New()
	return &out
}

// fieldError is a trial's mean square, and never less than what counts as exact.
func (f *fit) fieldError(t *train.Trial) float64 {
	return train.Total(t.Score(f.Engine)).Squares/float64(t.Values()) + num.Square(tuning.ExactLaw*f.scaling.Change)
}

// forForecasts readies a field's small network for its last training: on longer rollouts, and with
// no error of the solver's to absorb.
func (f *fit) forForecasts(t *train.Trial) *train.Trial {
	if len(t.Arch.Grid) == 0 || !t.Trainer.Converges() {
		return t
	}
	return stepping(f.stabilised(t), tuning.FieldHorizon)
}

// solverFor returns the method and the substeps with which an equation starts after a model. A
// field's network hides a cheap solver's error in its spare terms, and an equation has none.
func (f *fit) solverFor(a *model.Architecture) (solver string, substeps int) {
	if len(a.Grid) == 0 || a.Equation != nil {
		return a.Solver, a.Substeps
	}
	return cmp.Or(f.Network.Solver, "rk4"), cmp.Or(f.Network.Substeps, max(1, a.Substeps/2))
}

// withVelocities gives each channel of a field a hidden velocity, if no network of the first order
// comes near and that forecasts far better. A lesser gain may come from a velocity that stands in
// for an environment's steady source.
func (s *search) withVelocities(best *candidate) *candidate {
	if len(best.Arch.Grid) == 0 || best.Arch.Hidden > 0 || best.within(tuning.FirstOrderError) || s.Hurried() ||
		best.Residuals(s.Engine, false).Whiteness > tuning.WhiteWithoutVelocity {
		return best
	}
	list := slices.DeleteFunc(s.candidates(s.scaling.Channels), func(a model.Architecture) bool {
		return a.Check() != nil || a.Weights() > tuning.MostDifferenced
	})
	if len(list) == 0 {
		return best
	}
	// Its other forms are worth their cost only once it leads.
	rival := s.resolve(s.trained(s.begin(list[0]), tuning.Exploring))
	if !rival.forecastsBetter(best, 1) {
		return best
	}
	if rival = s.grow(rival, true); rival.forecastsBetter(best, tuning.VelocityGain) {
		return s.grow(rival, false)
	}
	return best
}

// leavesOnlyGrain reports whether a field's network leaves another form nothing to gain. Noise in
// the start stays in a forecast, so where the field moves far more than that, a little is allowed.
func (c *candidate) leavesOnlyGrain() bool {
	filter := c.Filter()
	if !filter.Noisy() || filter.OnlyNoise() {
		return filter.OnlyNoise()
	}
	noise := stat.Mean(filter.Noise, nil)
	return stat.Mean(c.errors, nil)-noise < min(tuning.CarriedNoise*noise, tuning.SlightShare*(num.Square(c.Scaling.Change)-2*noise))
}

// calibrateField gives a field's bands an ensemble, and scales them to cover the training data.
func (f *fit) calibrateField(t *train.Trial) {
	if len(t.Arch.Grid) == 0 || f.FromStart || f.Hurried() {
		return
	}
	c, q := &f.Model.Calibration, f.fromFirstThird(f.Model)
	c.StepErrors, c.Widen = predict.StepErrors(f.Engine, t), 0
	q.Prefix, q.Known = series.FirstValues(c.Prefix), q.Known.Few(max(tuning.FewestFilterTracks, tuning.FilterValues*len(t.Tracks)/t.Values()))
	widen, err := q.Widening()
	c.Widen = widen
	f.Fail(err)
}
