package discover

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Terms says which terms a law may have. With none, no law is looked for.
type Terms struct {
	Kinds []string
	Extra *formula.Bound
}

// lawful is a trial whose model is a law.
type lawful struct {
	*train.Trial
	law terms.Law
}

// lawSearch is the search for a law, from one network. Its fit is a copy, so that what it
// finds of the count can be dropped with the law.
type lawSearch struct {
	fit
	library []*terms.Term
	tried   map[string]bool // forms that were refitted under the present labels
}

func (f *fit) seeksLaw(a *model.Architecture) bool {
	return (f.Terms.Kinds != nil || f.Terms.Extra != nil) && f.only == nil && f.scaling.Readout == nil && f.Strategy != Random &&
		a.Hidden == 0 && a.Variables() <= tuning.MostLawVariables && !f.Hurried()
}

// searchLaw returns a search from a network and the best that it finds, which may be nil.
func (f *fit) searchLaw(network *train.Trial) (s *lawSearch, best *lawful) {
	if a := &network.Arch; !f.seeksLaw(a) || a.Doses != nil || a.Map || network.Loss.Noise() == nil || !flow.OnLanes(network.Base) {
		return nil, nil
	}
	s = &lawSearch{fit: *f, library: terms.Library(network, f.Terms.Kinds, f.Terms.Extra), tried: map[string]bool{}}
	if f.Within(tuning.Widening.Share, true, func() { best = s.find(network) }); f.Hurried() {
		return nil, nil
	}
	return s, best
}

func (f *fit) takeCount(s *lawSearch) {
	f.Evidence, f.Counts, f.Scattered, f.Continuum, f.ungrouped = s.Evidence, s.Counts, s.Scattered, s.Continuum, s.ungrouped
}

// countLawfully is count, but for clean data that needed an MLP. An exact law spares it most of
// the cost, which is in merging under that network and in polishing it.
func (f *fit) countLawfully(soft *train.Trial, from sample) *train.Trial {
	if soft.Arch.Width > 0 && f.Strategy == Infer && !f.lawless() && !soft.Loss.Noise().Noisy() && !soft.Rough() {
		if s, best := f.searchLaw(soft); best != nil && best.law.Sparse() && best.Envs < soft.Envs && (&candidate{Trial: best.Trial}).within(tuning.ExactLaw) {
			f.takeCount(s)
			f.suspected = nil
			f.holdOut(best.Trial)
			return f.choose(f.validate(best.Trial))
		}
	}
	return f.count(soft, from)
}

// legislate returns a sparse law in place of a polished network, if it finds one that fits
// and forecasts as well.
func (f *fit) legislate(network *train.Trial) *train.Trial {
	s, best := f.searchLaw(network)
	if best == nil {
		return network
	}
	if !best.law.Sparse() {
		return f.relabelled(network, s, best)
	}
	law, kept := f.judge(best.Trial, network)
	if !kept {
		return network
	}
	f.takeCount(s)
	f.choose(law)
	f.Train(best.Trial, tuning.Polishing)
	return best.Trial
}

// groupedByLaw returns a law under which the trajectories fall into groups, or nil if there is
// none. A network's errors may have hidden them, and would then pass for the offsets of sensors.
func (f *fit) groupedByLaw(network *train.Trial) *train.Trial {
	side := *f
	side.Trials = slices.Clone(f.Trials)
	law := side.legislate(network.Clone())
	if law.Arch.Equation == nil || side.ungrouped {
		return nil
	}
	*f = side
	return law
}

// relabelled gives a network the labels of a sum that is too long to be a law, if that fits better
// with fewer environments. The others only made up for the network's errors.
func (f *fit) relabelled(network *train.Trial, s *lawSearch, sum *lawful) *train.Trial {
	if sum.Envs >= network.Envs || !f.explains(sum.Trial) || sum.Deviance(f.Engine) > network.Deviance(f.Engine) {
		return network
	}
	f.takeCount(s)
	network.Adopt(cluster.NewPartition(sum.Labels, sum.Envs, len(f.known.Names), network.Residuals(f.Engine, true).Codes))
	f.Train(network, tuning.Polishing)
	return network
}

// find linearises, refits the proposals, and goes on from the best for as long as that
// gains. The first law that explains the data also takes over the labels.
func (s *lawSearch) find(network *train.Trial) (best *lawful) {
	from, counted := &lawful{Trial: s.refined(network)}, ""
	hopeful := s.explains(network) || !network.Rough() || s.Scattered
	var rivals []model.Rival
	for round := 0; round < tuning.LawRounds && len(s.library) > 0 && !s.Hurried(); round++ {
		var shortest *lawful
		rivals = nil
		promised := math.Inf(1)
		for p := range terms.Proposals(s.Engine, from.Trial, s.library, from.law) {
			if hopeful = hopeful || p.Ratio < tuning.HopefulRatio; !hopeful {
				return nil
			}
			if p.Ratio > tuning.PlainRatio*promised && s.explains(best.Trial) && best.law.Sparse() {
				break
			}
			c := s.try(from.Trial, p.Law)
			if c != nil && (best == nil || s.prefers(c, best)) {
				best = c
			}
			if c != nil && (shortest == nil || c.Weights < shortest.Weights) {
				shortest = c
			}
			if best != nil && best.law.Form() == p.Law.Form() {
				rivals = p.Rivals
			}
			if best == nil {
				continue
			}
			second := !math.IsInf(promised, 1)
			if promised = p.Ratio; s.explains(best.Trial) && best.law.Sparse() && (second || best == from || !best.Loss.Noise().Noisy()) {
				break
			}
		}
		switch {
		case best == nil:
			return nil
		case round == 0 && shortest != nil && !s.explains(best.Trial) && sharesFloor(shortest.Trial, network) && sharesFloor(shortest.Trial, best.Trial):
			return shortest
		case s.explains(best.Trial) && best.law.Form() != counted:
			counted, best = best.law.Form(), s.recount(best, best)
		case !s.explains(best.Trial) && shortest != nil && round < tuning.LawRecounts:
			// Wrong labels would look like this, and longer laws only make up for them.
			best = s.recount(shortest, best)
		}
		// Scatter that no recount has removed is an error that no further term will.
		if best == from || s.Scattered && round+1 >= tuning.LawRecounts && !s.explains(best.Trial) {
			break
		}
		from = best
	}
	if best != nil {
		best.Arch.Equation.Rivals = rivals
	}
	return best
}

// try refits a proposal on a trial's labels and estimates. It returns nil for one that was
// tried, or that no model can hold.
func (s *lawSearch) try(from *train.Trial, law terms.Law) *lawful {
	if s.tried[law.Form()] || s.Hurried() {
		return nil
	}
	s.tried[law.Form()] = true
	eq, weights := law.Equation(model.UnitsOf(s.scaling), slices.Concat(s.data.Channels, s.data.Inputs))
	t := s.withEquation(from, eq, weights)
	if t == nil {
		return nil
	}
	t = s.reoptimise(t)
	return &lawful{t, law.As(t.Dynamics)}
}

// prefers compares two laws under the same labels.
func (s *lawSearch) prefers(c, leader *lawful) bool {
	values := float64(c.Values())
	evidence := max(min(terms.Weigh(s.Engine, c.Trial).Discount, terms.Weigh(s.Engine, leader.Trial).Discount)*values, tuning.LawEvidence)
	score := func(l *lawful) float64 {
		return evidence/values*l.DevianceAbove(s.Engine, tuning.LawResolution) + l.law.Charge(evidence)
	}
	return score(c) < score(leader)
}

// explains reports whether what an equation leaves is noise, or next to nothing.
func (f *fit) explains(t *train.Trial) bool {
	n := t.Loss.Noise()
	for c := 0; n != nil && c < len(n.Model); c++ {
		if !(math.Sqrt(n.Model[c]) <= max(tuning.ExactLaw*f.scaling.Change, tuning.LawSlack*n.Sigma(c%f.scaling.States()))) {
			return false
		}
	}
	return true
}

// sharesFloor reports whether a short law and a richer model have about the same small error. It
// is then the data's own, such as that of the solver which made it.
func sharesFloor(law, richer *train.Trial) bool {
	own := law.Loss.Noise()
	return !own.Noisy() && !law.Rough() && math.Abs(math.Log(own.Typical()/richer.Loss.Noise().Typical())) < math.Log(tuning.FloorRatio)
}

// recount finds the labels afresh under a law, which has none of the errors that make a
// network see environments. It returns the best so far if they stay, or if they do not let
// another law fit better than that.
func (s *lawSearch) recount(l, best *lawful) *lawful {
	if s.Strategy != Infer || len(l.Tracks) > s.budget().Most || s.Hurried() {
		return best
	}
	eq, side := l.Arch.Equation, s.fit
	if len(eq.Differing()) == 0 {
		eq = eq.Freeing(func(int) bool { return true })
	}
	t := side.countUnder(l.Trial, eq)
	if t == nil {
		return best
	}
	if !sameGroups(t, l.Trial) {
		if s.Train(t, tuning.Refitting); !s.explains(t) && t.Loss.Noise().Typical() > tuning.HopefulRatio*best.Loss.Noise().Typical() {
			return best
		}
		best = &lawful{t, l.law.As(t.Dynamics)}
		clear(s.tried)
	}
	s.Found, s.ungrouped = side.Found, side.ungrouped
	return best
}

func sameGroups(a, b *train.Trial) bool {
	a, b = new(*a), new(*b)
	a.NumberByAppearance(0)
	b.NumberByAppearance(0)
	return slices.Equal(a.Labels, b.Labels)
}

// judge reports whether a law should replace the network. Both forecast the stretches that
// were held out before, and have since seen them, which helps the network more.
func (f *fit) judge(law, network *train.Trial) (*candidate, bool) {
	validated := func(t *train.Trial) *candidate {
		t = t.Clone()
		f.holdOut(t)
		return f.validate(t)
	}
	rival := validated(network)
	f.Trials = f.Trials[:rival.entry]
	c := validated(law)
	shortfall := law.DevianceAbove(f.Engine, tuning.ExactLaw) - network.DevianceAbove(f.Engine, tuning.ExactLaw)
	exact := c.within(tuning.ExactLaw)
	allowed := min(tuning.LawShortfall*float64(law.Arch.States+max(0, network.Envs-law.Envs)), tuning.ParameterCharge*float64(len(network.Params)))
	asWell := shortfall < allowed && !rival.forecastsBetter(c, tuning.NetworkGain)
	return c, (f.explains(law) || sharesFloor(law, network)) && (exact || asWell) && !hidesOutliers(law, network)
}

// hidesOutliers reports whether a law fits only by dismissing values that a network explains.
func hidesOutliers(law, network *train.Trial) bool {
	extra := 0
	for i := range law.Tracks {
		extra += network.Tracks[i].WithoutOutliers().Observed - law.Tracks[i].WithoutOutliers().Observed
	}
	return float64(extra) > tuning.LawOutliers*float64(law.Values())
}
