package dynainfer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// contender is a trained network, judged on the stretches held out of it.
type contender struct {
	*trial
	errors   []float64 // mean squared, of each held-out stretch
	guests   []float64 // the same of each guest
	large    bool      // trained by first-order steps
	deviance float64
	entry    int // in fit.trials
}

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

// holdOut keeps one stretch of each series from training.
func (f *fit) holdOut(t *trial) {
	const shortestSeries, longestStretch = 4, 10
	rng := stream(f.settings.Seed, forHeldOut)
	t.hosting = true
	for i := range t.series {
		if s, n := &t.series[i], t.series[i].intervals(); n >= shortestSeries {
			length, earliest := clamp((n+2)/6, 1, longestStretch), n/4
			s.heldFrom = earliest + rng.IntN(n-length-earliest+1)
			s.heldTo = s.heldFrom + length
		}
	}
}

// release settles on a contender, and gives it back its held-out stretches.
func (f *fit) release(c *contender) {
	for i := range f.trials {
		f.trials[i].Chosen = i == c.entry
	}
	c.hosting = false
	for i := range c.series {
		c.series[i].heldFrom, c.series[i].heldTo = 0, 0
	}
}

// judge trains a trial and forecasts each held-out stretch from what precedes it.
// Where no series is long enough to hold one, it forecasts them whole.
func (f *fit) judge(t *trial, e effort) *contender {
	f.train(t, e)
	c := &contender{trial: t, deviance: f.deviance(t), entry: len(f.trials)}
	anyHeld := slices.ContainsFunc(t.series, func(s series) bool { return s.heldTo > 0 })
	copies, stretches := make([]series, len(t.series)), make([]stretch, len(t.series))
	f.use(t.dynamics, t.form)
	f.each(len(copies), func(w *worker, i int) {
		copies[i] = t.series[i].clone()
		s := &copies[i]
		stretches[i] = whole(s, t.labels[i])
		if anyHeld {
			stretches[i].from, stretches[i].to = s.heldFrom, s.heldTo
		}
		before := s.part(0, s.heldFrom)
		for step := 0; t.form.Noise != nil && step < 2; step++ {
			w.load(t.labels[i])
			if finite(w.whiten(&before, nil).squares) {
				w.smooth(&before)
			}
		}
		s.dropOutliers()
	})
	f.use(t.dynamics, lossForm{})
	f.score(stretches)
	// No better than guessing is as bad as it gets, and rounding as good.
	const worst, least = 4, 1e-9
	for i, st := range stretches {
		size := st.s.size()
		if count := countMeasured(t.series[i].x[(st.from+1)*size : (st.to+1)*size]); count > 0 {
			c.errors = append(c.errors, min(st.squares/float64(count), worst)+least)
		}
	}
	if len(c.errors) == 0 {
		c.errors = []float64{worst}
	}
	c.guests, c.large = f.guestErrors(t), !f.usesMarquardt(t, false)
	shown, _ := c.paired(c)
	f.trials = append(f.trials, Trial{Network: t.arch.String(), Error: stat.Mean(shown, nil)})
	return c
}

// logRatio returns the mean log ratio of two contenders' errors, stretch by
// stretch, and its standard error.
func (c *contender) logRatio(other *contender) (mean, doubt float64) {
	var ratios []float64
	own, others := c.paired(other)
	for i := range own {
		ratios = append(ratios, math.Log(own[i]/others[i]))
	}
	mean, deviation := stat.PopMeanStdDev(ratios, nil)
	return mean, deviation / math.Sqrt(float64(len(ratios)))
}

// forecastsBetter reports whether c's error is clearly below gain times other's.
func (c *contender) forecastsBetter(other *contender, gain float64) bool {
	mean, doubt := c.logRatio(other)
	own, others := c.paired(other)
	return mean < math.Log(gain) && mean < -2*doubt && stat.Mean(own, nil) < 1.5*stat.Mean(others, nil)
}

// beats reports whether the larger contender c should replace the smaller one.
// Under heavy noise a few held-out values cannot tell two networks apart, so a tie
// there goes to the likelihood, less a charge for each extra parameter.
func (f *fit) beats(c, smaller *contender) bool {
	const gain = 0.8
	if c.forecastsBetter(smaller, gain) {
		return true
	}
	mean, doubt := c.logRatio(smaller)
	if mean > doubt/2 || c.form.Noise == nil || c.large {
		return false
	}
	discount := f.survey(c.trial, false).discount
	extra := float64(len(c.params) - len(smaller.params))
	if extra >= 0 {
		extra = max(extra, 10)
	}
	return discount*(smaller.deviance-c.deviance) > 3*extra
}

// Errors, as shares of a typical change, at which the search stops: exact ones rule
// out other networks and finer steps, and good ones rule out larger networks.
const (
	exactForLabels    = 1e-3
	goodForLabels     = 1e-2
	exactForForecasts = 2e-4
	goodForForecasts  = 2e-3
)

// within reports whether the error is below a share of a typical change.
func (c *contender) within(share float64, sc *scaling) bool {
	if c.form.Noise == nil {
		return c.errors != nil && math.Sqrt(stat.Mean(c.errors, nil)) < max(share, 3e-3)*sc.Change
	}
	return math.Sqrt(c.form.Noise.typical()) < share*sc.Change
}

// deviance is −2 log-likelihood, up to a constant, with a level of error for each
// series: one that the network finds hard must not outvote the others.
func (f *fit) deviance(t *trial) (sum float64) {
	// Errors below this share of a typical change all count as none.
	const resolution = 0.003
	floor, blurred := square(resolution*f.scaling.Change)+leastVariance, *t
	if n := t.form.Noise.clone(); n != nil {
		whitened, measured := 0.0, f.scaling.Channels
		for c := range measured {
			n.Process[c] += floor
			whitened += floor / (n.Process[c] + n.Measurement[c]) / float64(measured)
		}
		floor, blurred.form.Noise = whitened, n
	}
	_, each := blurred.score(f.engine)
	for _, st := range each {
		if n := float64(st.s.explained()); n > 0 {
			sum += n*math.Log(min(st.squares, divergedSquares)/n+floor) + st.logDet
		}
	}
	return sum
}

// leastVariance keeps rounding from counting as evidence.
const leastVariance = 1e-10
