package dynainfer

import (
	"cmp"

	"github.com/dynainfer-go/dynainfer/nn"
)

// fieldSearch follows the best of one family of networks for a grid. They cost far
// more to train than those of a vector, so only a family that is in the running is
// enlarged, and the larger network starts from what the smaller has learned.
type fieldSearch struct {
	*fit
	begin func(architecture) *trial
	best  *contender
}

func (f *fit) searchField(from sample, labels []int, envs int) *trial {
	const hopeless = 3 // in log error
	begin := func(a architecture) *trial { return f.begin(a, from, labels, envs) }
	local, other := &fieldSearch{fit: f, begin: begin}, &fieldSearch{fit: f, begin: begin}
	for _, a := range f.candidates() {
		if a.Net == netReaction {
			local.open(a)
		} else if !local.done() && !other.done() {
			other.offer(f.judge(begin(a), exploring))
		}
	}
	other.lengthenCodes()
	if local.best != nil && other.best != nil {
		if mean, _ := local.best.logRatio(other.best); mean > hopeless {
			local.best = nil
		}
	}
	local.lengthenCodes()
	local.enrichReaction()
	if other.best != nil {
		local.offer(other.best)
	}
	f.release(local.best)
	f.train(local.best.trial, releasing)
	return local.best.trial
}

// open compares the cheap forms of a reaction network.
func (s *fieldSearch) open(a architecture) {
	s.offer(s.resolved(s.begin(a), exploring))
	if s.only != nil {
		return
	}
	if a.Walls = true; s.settings.Edges == "" && !s.done() {
		s.offer(s.resolved(s.begin(a), exploring))
	}
	if a.Walls, a.Flux = s.best.arch.Walls, true; !s.done() && a.weightCount() <= mostDifferenced {
		s.offer(s.resolved(s.begin(a), exploring))
	}
}

func (s *fieldSearch) lengthenCodes() {
	const longest = 6
	for longer := true; longer; {
		longer = s.try(growing, func(a *architecture) bool {
			a.Code++
			return s.settings.Code == 0 && a.Code <= min(longest, s.best.envs-1)
		})
	}
}

func (s *fieldSearch) enrichReaction() {
	const width, highestDegree, white = 16, 5, 0.4
	s.try(growing, func(a *architecture) bool {
		cubic := a.Degree == 3
		a.Degree = highestDegree
		return cubic && s.settings.Degree == 0 && a.weightCount() <= mostDifferenced
	})
	s.try(exploring, func(a *architecture) bool {
		polynomial := a.Degree > 0
		a.Degree, a.Width = 0, cmp.Or(s.settings.Width, width)
		return polynomial && s.settings.Degree == 0 && s.survey(s.best.trial, false).whiteness < white
	})
}

func (s *fieldSearch) done() bool {
	return s.best != nil && (s.best.within(exactForLabels, s.scaling) || s.hurried())
}

func (s *fieldSearch) offer(rival *contender) (taken bool) {
	if taken = s.best == nil || s.beats(rival, s.best); taken {
		s.best = rival
	}
	return taken
}

// try offers the leader with a change, if change reports that it applies.
func (s *fieldSearch) try(e effort, change func(*architecture) bool) (taken bool) {
	if s.best == nil || s.done() || s.only != nil {
		return false
	}
	a := s.best.arch
	if !change(&a) {
		return false
	}
	rival := s.resolved(s.recast(s.best.trial, a), e)
	s.best = s.level(s.best, e)
	return s.offer(rival)
}

func (a *architecture) weightCount() int { return nn.Size(a.layer().Params()) }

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
