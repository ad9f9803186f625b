package dynainfer

import "math"

// search gives each trajectory of the sample a code of its own, and returns the
// network that forecasts best that way.
func (f *fit) search(from sample) *trial {
	f.trials = nil
	labels, envs := f.softLabels(from)
	if len(f.data.Grid) > 0 {
		return f.searchField(from, labels, envs)
	}
	field := f.contest(from, labels, envs, f.candidates(), nil)
	best := f.grow(field[0], goodForLabels)
	const mostHidden = 2
	// Under labels that ignore the environments, a hidden state would stand in for them.
	s := &f.settings
	open := s.Hidden == 0 && f.only == nil && s.Network == nil && s.Strategy != AllInOne && s.Strategy != Random
	for open && best.arch.Hidden < mostHidden && best.arch.States < mostEstimated && best.rough(f.scaling) && !best.large && !f.hurried() {
		// A hidden state makes forecasts need a longer prefix, so it must earn more.
		const gain = 0.7
		rivals := f.contest(from, labels, envs, f.candidatesWith(best.arch.Hidden+1), nil)
		// A large network would use it to learn each trajectory by heart.
		if rivals[0].large || !rivals[0].forecastsBetter(best, gain) {
			break
		}
		field, best = rivals, f.grow(rivals[0], goodForLabels)
	}
	f.runnersUp = nil
	for _, c := range field[1:] {
		const near = 1.5 // in log error
		if mean, _ := c.logRatio(best); mean < near && f.usesMarquardt(c.trial, false) {
			a := c.arch
			a.Code = best.arch.Code
			f.runnersUp = append(f.runnersUp, a)
		}
	}
	f.release(best)
	f.train(best.trial, releasing)
	return best.trial
}

// contest trains each network afresh, and returns them with the best first. The
// holder, if there is one, is the one to beat.
func (f *fit) contest(from sample, labels []int, envs int, list []architecture, holder *contender) (field []*contender) {
	if holder != nil {
		field = append(field, holder)
	}
	for _, a := range list {
		if len(field) > 0 && (field[0].within(exactForLabels, f.scaling) || f.hurried()) {
			break
		}
		c := f.subdivide(f.judge(f.begin(a, from, labels, envs), exploring), exactForLabels)
		if field = append(field, c); len(field) > 1 && f.beats(c, field[0]) {
			field[0], field[len(field)-1] = c, field[0]
		}
	}
	return field
}

// rematch compares the close runners-up again, now that environments share their
// codes. A code for each trajectory can hide a network's faults.
func (f *fit) rematch(t *trial, from sample) *trial {
	if len(f.runnersUp) == 0 || f.hurried() {
		return t
	}
	labels := make([]int, len(f.data.Trajectories))
	for i := range t.series {
		labels[t.series[i].source] = t.labels[i]
	}
	f.holdOut(t)
	best := f.contest(from, labels, t.envs, f.runnersUp, f.judge(t, growing))[0]
	f.release(best)
	f.train(best.trial, absorbing)
	return best.trial
}

// begin returns a new network on a sample, with stretches held out.
func (f *fit) begin(a architecture, from sample, labels []int, envs int) *trial {
	d := newDynamics(f.newBase(a), envs)
	d.initialise(stream(f.settings.Seed, forWeights), softHyperStart, 0)
	t := f.newTrial(d, from, labels)
	f.holdOut(t)
	f.warmUp(t)
	return t
}

// recast returns a copy of t on another architecture, with all that the two share.
func (f *fit) recast(t *trial, a architecture) *trial {
	out := t.clone()
	out.dynamics, out.damping = newDynamics(f.newBase(a), t.envs), 0
	out.initialise(stream(f.settings.Seed, forWeights), softHyperStart, 0)
	out.inherit(t.dynamics)
	return out
}

// grow enlarges a network, one respect at a time, for as long as that helps and
// its error is above a share of a typical change.
func (f *fit) grow(best *contender, enough float64) *contender {
	for _, enlarge := range f.larger(best.envs) {
		for a := best.arch; !best.within(enough, f.scaling) && !f.hurried() && enlarge(&a); {
			rival := f.enlarged(best, a)
			if best = f.level(best, growing); rival == nil || !f.beats(rival, best) {
				break
			}
			best = rival
		}
	}
	return best
}

// enlarged trains a larger network from where a contender is. It returns nil if
// that would mean giving up Levenberg-Marquardt.
func (f *fit) enlarged(c *contender, a architecture) *contender {
	t := f.recast(c.trial, a)
	if f.usesMarquardt(c.trial, false) && !f.usesMarquardt(t, false) {
		return nil
	}
	return f.judge(t, growing)
}

// subdivide doubles the substeps while the solver's error is a good part of the
// whole, and forecasts gain by it.
func (f *fit) subdivide(best *contender, enough float64) *contender {
	// Further training alone gains something, so finer steps must gain more.
	const gain = 0.5
	for a := best.arch; f.settings.Substeps == 0 && f.only == nil && !best.within(enough, f.scaling) && !f.hurried(); {
		if a.Substeps *= 2; a.Substeps > mostSubsteps(&a) || !f.solverMatters(best.trial, a) {
			break
		}
		rival := f.enlarged(best, a)
		if rival != nil && rival.forecastsBetter(best, gain) && a.Degree == 0 {
			// A flexible network is rarely done learning, and can absorb the solver's error.
			best = f.judge(best.trial, growing)
		}
		if rival == nil || !rival.forecastsBetter(best, gain) {
			break
		}
		best = rival
	}
	return best
}

// solverMatters reports whether finer steps, with the same weights, change the
// summed squared error noticeably.
func (f *fit) solverMatters(t *trial, finer architecture) bool {
	const noticeable = 0.03
	other := *t
	other.dynamics = &dynamics{f.newBase(finer), t.envs, t.params}
	coarse, _ := t.score(f.engine)
	fine, _ := other.score(f.engine)
	return math.Abs(fine.squares-coarse.squares) > noticeable*coarse.squares
}

// widen grows the network again once environments share their codes, which
// leaves room for more.
func (f *fit) widen(t *trial) *trial {
	if (&contender{trial: t}).within(exactForForecasts, f.scaling) || f.hurried() || !f.usesMarquardt(t, false) {
		return t
	}
	f.holdOut(t)
	best := f.grow(f.subdivide(f.judge(t, widening), exactForForecasts), goodForForecasts)
	f.release(best)
	return best.trial
}
