package dynainfer

import "cmp"

// fieldSearch is the search among the networks for a grid. They cost far more to
// train than those of a vector, so each is enlarged only while it is in the lead,
// and the larger one starts from what the smaller has learned.
type fieldSearch struct {
	*fit
	begin func(architecture) *trial
	best  *contender
}

func (f *fit) searchField(from sample, labels []int, envs int) *trial {
	const longestCode, width, highestDegree = 6, 16, 5
	s, given := fieldSearch{fit: f}, &f.settings
	s.begin = func(a architecture) *trial { return f.begin(a, from, labels, envs) }
	for _, a := range f.candidates() {
		if s.best == nil || !s.done() {
			s.offer(s.resolved(s.begin(a), exploring))
		}
		if a.Net == netReaction && given.Edges == "" && f.only == nil && !s.done() {
			a.Walls = true
			s.offer(s.resolved(s.begin(a), exploring))
		}
	}
	for longer := true; longer; {
		longer = s.try(growing, func(a *architecture) bool {
			a.Code++
			return given.Code == 0 && a.Code <= min(longestCode, s.best.envs-1)
		})
	}
	s.try(growing, func(a *architecture) bool {
		cubic := a.Degree == 3
		a.Degree = highestDegree
		return cubic && given.Degree == 0 && a.monomials()*float64(a.States) < mostDifferenced/2
	})
	s.try(exploring, func(a *architecture) bool {
		polynomial := a.Degree > 0
		a.Degree, a.Width = 0, cmp.Or(given.Width, width)
		return polynomial && given.Degree == 0
	})
	f.release(s.best)
	f.train(s.best.trial, releasing)
	return s.best.trial
}

func (s *fieldSearch) done() bool { return s.best.within(exactForLabels, s.scaling) || s.hurried() }

func (s *fieldSearch) offer(rival *contender) (taken bool) {
	if taken = s.best == nil || s.beats(rival, s.best); taken {
		s.best = rival
	}
	return taken
}

// try offers the leader with a change, if change reports that it applies.
func (s *fieldSearch) try(e effort, change func(*architecture) bool) (taken bool) {
	a := s.best.arch
	if s.done() || s.only != nil || !change(&a) {
		return false
	}
	larger := s.recast(s.best.trial, a)
	if !s.usesMarquardt(s.best.trial, false) {
		// First-order training is never finished, so the leader gets as much more.
		s.best = s.judge(s.best.trial, e)
	}
	return s.offer(s.resolved(larger, e))
}

// resolved judges t, and then finds the substeps that it needs. Diffusion is stiff,
// and a fit that runs into the solver's limit of stability bends its other weights
// to stay there. So a search starts with plenty, and drops those it can spare.
func (s *fieldSearch) resolved(t *trial, e effort) *contender {
	const rough, stuck, gain = 0.03, 0.1, 0.8 // an error, a damping and a ratio of errors
	c := s.judge(t, e)
	if s.settings.Substeps > 0 || s.only != nil || t.arch.Net != netReaction {
		return c
	}
	for a := c.arch; !c.within(exactForLabels, s.scaling) && !s.hurried(); a = c.arch {
		afresh := !c.within(rough, s.scaling) && s.usesMarquardt(t, false)
		if a.Substeps *= 2; a.Substeps > mostSubsteps(&a) || s.spares(c.trial, c.arch.Substeps) && (!afresh || c.damping < stuck || e != exploring) {
			break
		}
		var finer *contender
		if afresh {
			finer = s.judge(s.begin(a), exploring)
		} else {
			finer = s.judge(s.recast(c.trial, a), e)
		}
		if !finer.forecastsBetter(c, gain) {
			break
		}
		c = finer
	}
	for a := c.arch; a.Substeps > 2 && s.spares(c.trial, a.Substeps/2); {
		a.Substeps /= 2
		c.trial = s.recast(c.trial, a)
	}
	s.trials[c.entry].Network = c.arch.String()
	return c
}

// spares reports whether t would fit as well on a good deal fewer than these substeps.
func (f *fit) spares(t *trial, substeps int) bool {
	const tolerance = 0.05
	a := t.arch
	a.Substeps = max(1, substeps*5/8)
	own, _ := t.score(f.engine)
	coarse, _ := f.recast(t, a).score(f.engine)
	return coarse.squares < (1+tolerance)*own.squares+float64(t.values())*square(exactForForecasts*f.scaling.Change)
}
