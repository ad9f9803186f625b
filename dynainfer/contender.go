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

// beats reports whether c should replace the holder, which is usually the smaller.
// Under heavy noise a few held-out values cannot tell two networks apart, so a tie
// there goes to the likelihood, less a charge for each extra parameter.
func (f *fit) beats(c, holder *contender) bool {
	const gain = 0.8
	if c.forecastsBetter(holder, gain) {
		return true
	}
	mean, doubt := c.logRatio(holder)
	extra, leeway := c.complexity()-holder.complexity(), 2*doubt
	if extra >= 0 {
		extra, leeway = max(extra, 10), doubt/2
	}
	if mean > leeway || c.form.Noise == nil || c.large {
		return false
	}
	return f.survey(c.trial, false).discount*(holder.deviance-c.deviance) > 3*extra
}

// complexity counts the parameters, and those of cubic and higher terms three times,
// since such terms are the first to go wrong beyond the data.
func (t *trial) complexity() float64 {
	quadratic := t.arch
	quadratic.Degree = min(quadratic.Degree, 2)
	return float64(len(t.params)) + 2*(t.arch.monomials()-quadratic.monomials())*float64(t.arch.States*(1+t.code))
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
