package discover

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// search compares networks on one sample, under one labelling.
type search struct {
	*fit
	from   sample
	labels []int // by position in the data
	envs   int
	soft   bool // each unit has a label of its own
	// Errors, as shares of a typical change: an exact one rules out other forms and finer
	// steps, and a good one larger networks.
	exact, good float64
	simplest    *candidate // of the runners-up
	byShape     *search    // a second start, if set
}

// search gives each trajectory of the sample a code of its own, and returns the network
// that forecasts best that way.
func (f *fit) search(from sample) *train.Trial {
	s := f.under(from, nil, 0)
	s.labels, s.envs = f.softLabels(from)
	if f.scaling.Decades != nil && f.Strategy == Infer {
		s.byShape = f.underShapes(from)
	}
	f.Trials, f.skipped, s.soft = nil, nil, true
	best := s.best(f.candidates(f.Network.Hidden))
	if f.lawless() {
		return best.Trial
	}
	if f.suspecting {
		// A flexible network can bend to a change.
		if f.suspected = f.suspectChanges(best.Trial); s.simplest != nil && s.simplest != best {
			f.suspected = f.suspected.and(f.suspectChanges(s.simplest.Trial), tuning.ShortestSegment*f.scaling.Stride)
		}
	}
	// Under labels that ignore the environments, a hidden state would stand in for them.
	open := f.SearchHidden && f.only == nil && f.Strategy != AllInOne && f.Strategy != Random && !best.Loss.Noise().IsDiagonal()
	plain := best
	for open && best.Arch.Hidden-best.Arch.Levels < tuning.MostHidden && best.Arch.States < smooth.MaxStates && best.Rough() && !best.large() && !f.Hurried() {
		// A large network would use it to learn each trajectory by heart.
		rival := s.compare(f.candidates(best.Arch.Hidden + 1))[0]
		if rival.large() || !rival.forecastsBetter(best, tuning.HiddenGain) {
			break
		}
		best = s.grow(rival, false)
	}
	if open && plain.Rough() {
		best = s.tryDelay(plain.Trial, best)
	}
	if open {
		best = s.withVelocities(best)
	}
	t := f.choose(best)
	f.softError = f.chosenError()
	f.Train(t, tuning.Releasing)
	return t
}

// candidates lists the networks to compare, with so many hidden states. LEADS starts
// from the labels that CoDA finds.
func (f *fit) candidates(hidden int) (list []model.Architecture) {
	r := f.Network
	r.States, r.Hidden = f.scaling.States()+hidden, hidden
	if list, _ = r.Candidates(); f.only != nil { // newFit has checked them
		list = []model.Architecture{*f.only}
	}
	if f.scaling.Decades != nil && r.Net == "" && list[0].Degree > 0 && f.only == nil {
		// Richer forms have too much freedom to go on from one decade to the next.
		list = slices.DeleteFunc(list, func(a model.Architecture) bool { return a.Net != list[0].Net || a.Degree > max(2, r.Degree) })
	}
	for i := range list {
		if a := &list[i]; a.Delay != nil && r.Substeps == 0 {
			a.Substeps = max(a.Substeps, int(math.Ceil(tuning.MemorySteps*f.scaling.Step/f.scaling.TimeUnit/a.Delay.Time)))
		}
		if a := &list[i]; a.Model == model.LEADS {
			a.Model, a.Code = model.CoDAL2, cmp.Or(a.Code, 2)
		}
	}
	return list
}

// best compares the forms, and enlarges the winner.
func (s *search) best(list []model.Architecture) *candidate {
	ranked := s.compare(list)
	best := s.grow(ranked[0], false)
	s.runnersUp = nil
	for _, c := range ranked[1:] {
		if mean, _ := c.logRatio(best); mean < tuning.RunnerUp && !c.large() && len(c.Arch.Grid) == 0 {
			a := c.Arch
			a.Code = best.Arch.Code
			if s.runnersUp = append(s.runnersUp, a); len(c.Params) < len(cmp.Or(s.simplest, best).Params) {
				s.simplest = c
			}
		}
	}
	if s.scaling.Readout != nil && best.Rough() { // its states have so little noise that any flexible network follows a change
		s.simplest = slices.MinFunc(ranked, func(a, b *candidate) int { return len(a.Params) - len(b.Params) })
	}
	// A large network is never done learning, and a small one may lack only a term. So the best
	// of the kind that lost also grows, unless it is far behind.
	var other *candidate
	for _, c := range ranked[1:] {
		if c.large() != best.large() && (other == nil || s.beats(c, other)) {
			other = c
		}
	}
	if other == nil || best.within(s.good) {
		return best
	}
	if mean, _ := other.logRatio(best); mean > tuning.Hopeless {
		return best
	}
	small, large := best, s.grow(other, false)
	if best.large() {
		small, large = large, small
	}
	if s.beats(large, small) {
		return large
	}
	return small
}

// compare trains each form afresh, until one is exact, and adds it to those that are
// ranked. It returns them with the best first.
func (s *search) compare(list []model.Architecture, ranked ...*candidate) []*candidate {
	for _, a := range list {
		if len(ranked) > 0 && (ranked[0].within(s.exact) || s.Hurried()) {
			break
		}
		if s.soft && s.racing && len(ranked) > 0 && a.Degree == 0 {
			if s.racing = false; s.concedes(ranked[0]) {
				break
			}
		}
		// With a code each, a simple network that leaves only noise cannot be beaten.
		if s.soft && len(ranked) > 0 && a.Degree == 0 && (ranked[0].Loss.Noise().OnlyNoise(s.scaling) || ranked[0].leavesOnlyGrain()) {
			s.skipped = append(s.skipped, a)
			continue
		}
		c := s.grow(s.fresh(a), true)
		if ranked = append(ranked, c); len(ranked) > 1 && s.beats(c, ranked[0]) {
			ranked[0], ranked[len(ranked)-1] = c, ranked[0]
		}
	}
	return ranked
}

// concedes reports whether the clock has won against the polynomials, and a hidden state would
// not change that. Larger networks cost the most where they gain the least.
func (s *search) concedes(best *candidate) bool {
	if !s.doubts(best.Trial) || best.Loss.Noise().Clean() { // data with no noise is likely to have a law
		return false
	}
	if s.race(s.calibrate(best.Trial), raceTerms{margin: s.lawLead(best.Trial), spared: tuning.NoLawError}); s.lawless() && s.SearchHidden && best.Arch.States <= tuning.FewChannels {
		s.rival.won = false
		s.rival.won = !s.compare(s.candidates(best.Arch.Hidden + 1)[:1])[0].forecastsBetter(best, tuning.HiddenGain)
	}
	return s.lawless()
}

// fresh trains a new network, from the better of its starts.
func (s *search) fresh(a model.Architecture) *candidate {
	c := s.trained(s.begin(a), tuning.Exploring)
	if s.byShape != nil && c.Rough() {
		t, origins := s.byShape.begin(a), make([]int, s.envs)
		s.Train(t, tuning.Exploring)
		for i, source := range s.from.members {
			origins[s.labels[source]], t.Labels[i] = t.Labels[i], s.labels[source]
		}
		t.Use(t.WithEnvs(origins))
		if other := s.trained(t, tuning.Exploring); s.beats(other, c) {
			c = other
		}
	}
	return s.resolve(c)
}

// begin returns a new network on the sample, with stretches held out.
func (s *search) begin(a model.Architecture) *train.Trial {
	if a.Couplings != nil && s.only == nil {
		blank := s.newTrial(model.NewDynamics(model.NewBase(a), 1), s.from, s.labels)
		s.holdOut(blank)
		a.Couplings = terms.Couplings(s.Engine, blank)
	}
	t := s.newTrial(s.newDynamics(model.NewBase(a), s.envs, tuning.HyperStart, 0), s.from, s.labels)
	s.holdOut(t)
	t.Seed()
	t.Trainer.Start(s.Session, t)
	return t
}

// recast returns a copy of t on another architecture, with all that the two share.
func (f *fit) recast(t *train.Trial, a model.Architecture) *train.Trial {
	out, d := t.Clone(), f.newDynamics(model.NewBase(a), t.Envs, tuning.HyperStart, 0)
	if d.Envs == t.Envs {
		d.Inherit(t.Dynamics)
		out.Use(d)
	}
	return out
}

// grow makes either a family's fresh moves or its others, each for as long as it helps.
func (s *search) grow(best *candidate, afresh bool) *candidate {
	longerCode := model.Move{Change: func(a *model.Architecture) bool {
		a.Code++
		return s.Network.Code == 0 && a.Code <= min(tuning.LongestCode, best.Envs-1)
	}}
	enough := s.good
	if afresh {
		enough = s.exact
	}
	for _, move := range append([]model.Move{longerCode}, best.Arch.Family().Moves(&s.Network)...) {
		if afresh && best.leavesOnlyGrain() {
			break
		}
		for a := best.Arch; move.Afresh == afresh && s.only == nil && !best.within(enough) && !s.Hurried() && move.Change(&a); a = best.Arch {
			rival, effort := s.make(move, best, a)
			if rival == nil {
				break
			}
			if !afresh && best.large() { // or more training alone would favour the rival
				best = s.trained(best.Trial, effort)
			}
			if !s.beats(rival, best) {
				break
			}
			best = rival
		}
	}
	return best
}

// make trains the result of a move, or returns nil if it is not worth that.
func (s *search) make(move model.Move, from *candidate, a model.Architecture) (*candidate, tuning.Effort) {
	switch {
	case move.Extends && !from.large():
		return s.resolve(s.trained(s.recast(from.Trial, a), tuning.Exploring)), tuning.Exploring
	case move.Afresh:
		return s.fresh(a), tuning.Exploring
	case !move.Costly:
		c := s.enlarged(from, a)
		if _, stiff := a.Family().(model.Stiff); stiff && c != nil {
			c = s.resolve(c)
		}
		return c, tuning.Growing
	case s.labels != nil && from.Residuals(s.Engine, false).Whiteness < tuning.White:
		return s.resolve(s.trained(s.recast(from.Trial, a), tuning.Exploring)), tuning.Exploring
	}
	return nil, tuning.Growing
}

// enlarged trains a larger network from where a candidate is. It returns nil if that
// would mean giving up Levenberg-Marquardt.
func (s *search) enlarged(c *candidate, a model.Architecture) *candidate {
	t := s.recast(c.Trial, a)
	if !c.large() && !t.Trainer.Converges() {
		return nil
	}
	return s.trained(t, tuning.Growing)
}

// widen grows the network again once environments share their codes, which leaves room
// for more.
func (f *fit) widen(t *train.Trial) *train.Trial {
	s := &search{fit: f, exact: tuning.ExactForForecasts, good: tuning.GoodForForecasts}
	if (&candidate{Trial: t}).within(s.exact) || f.Hurried() || !t.Trainer.Converges() {
		return t
	}
	f.holdOut(t)
	return f.choose(s.grow(s.resolve(f.trained(t, tuning.Widening)), false))
}

// under returns a search in which the sample's tracks have the given labels.
func (f *fit) under(from sample, labels []int, envs int) *search {
	s := &search{fit: f, from: from, labels: make([]int, len(f.data.Trajectories)), envs: envs, exact: tuning.ExactForLabels, good: tuning.GoodForLabels}
	for i, label := range labels {
		s.labels[from.members[i]] = label
	}
	return s
}

// rematch compares the close runners-up again, now that environments share their codes.
// A code for each trajectory can hide a network's faults.
func (f *fit) rematch(t *train.Trial, from sample) *train.Trial {
	rivals := slices.DeleteFunc(slices.Concat(f.runnersUp, f.skipped), func(a model.Architecture) bool { return a.Hidden != t.Arch.Hidden })
	if len(rivals) == 0 || t.Filter().Noisy() || f.Hurried() {
		return t
	}
	f.holdOut(t)
	t = f.choose(f.under(from, t.Labels, t.Envs).compare(rivals, f.trained(t, tuning.Growing))[0])
	f.Train(t, tuning.Absorbing)
	return t
}
