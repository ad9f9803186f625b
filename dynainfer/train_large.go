package dynainfer

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// This file trains the networks that are too large for Levenberg-Marquardt.

// descendInCycles trains for twice as long in each cycle, until one changes little.
// A cycle that leaves the error higher than it found it is undone.
func (f *fit) descendInCycles(t *trial, e effort) {
	const little = 0.2 // as a log ratio
	if e.cycles == 0 {
		f.descend(t, e)
		return
	}
	share, before := e.share, f.meanError(t)
	for left := e.cycles; left > 0 && !f.hurried(); left, e.passes = left-1, 2*e.passes {
		saved := slices.Clone(t.params)
		e.share = share / float64(int(1)<<left-1)
		f.descend(t, e)
		after := f.meanError(t)
		if after > before {
			copy(t.params, saved)
		}
		if math.Abs(math.Log(after/before)) < little {
			return
		}
		before = min(before, after)
	}
}

// meanError is the mean squared error of t's loss, or of single steps if that is
// a likelihood. It is never below what would make a forecast any better.
func (f *fit) meanError(t *trial) float64 {
	plain := *t
	plain.form.Noise = nil
	total, _ := plain.score(f.engine)
	return total.squares/float64(t.values()) + square(exactForForecasts*f.scaling.Change) + leastVariance
}

func (f *fit) descend(t *trial, e effort) {
	how := descentSettings{
		optimizer: nn.NewSOAP, rate: e.rate, schedule: nn.Cosine, clip: 1, penalties: f.settings.penalties(),
		pieces: t.piecesPerStep(), length: e.length,
	}
	if f.usesMarquardt(t, false) { // only warming up
		how.penalties.hyper, how.penalties.code = cmp.Or(how.penalties.hyper, 1e-8), cmp.Or(how.penalties.code, 1e-8)
	} else {
		how.prior, how.skip = newDescentPrior(t).add, t.isGuest
		if estimated := t.series; t.form.Noise != nil {
			t.series = startingFromData(estimated)
			defer func() { t.series = estimated }()
		}
	}
	f.loop(t, plan{stage: e.stage, share: e.share, steps: e.passes, updater: newDescent(f.engine, t, how)})
}

// startingFromData returns copies whose steps start from what was measured, outliers
// aside. Estimated states lean toward the model that estimated them, and training
// from them would hold it where it is.
func startingFromData(estimated []series) []series {
	out := make([]series, len(estimated))
	for i := range out {
		out[i] = estimated[i].clone()
		out[i].dropOutliers()
		for cell, v := range out[i].x {
			if !isMissing(v) {
				out[i].z[cell] = v
			}
		}
	}
	return out
}

func (t *trial) piecesPerStep() int {
	if len(t.arch.Grid) == 0 {
		return 256
	}
	return clamp(8192/gridPoints(t.arch.Grid), 4, 32)
}

// descentPrior is Levenberg-Marquardt's prior, for first-order training. A
// polynomial in many variables has more terms than trajectories can fix, and few of
// them are real, so its prior has heavy tails, which leave most terms at zero.
type descentPrior struct {
	t           *trial
	precision   []float32 // over the number of values
	pull, sizes []float32
}

func newDescentPrior(t *trial) *descentPrior {
	const strength = 1.5
	p := &descentPrior{t: t, precision: convert[float32](t.precisionOf(t.arch.Model)), pull: make([]float32, len(t.params))}
	kernels.Scale(p.precision, strength/float32(t.values()), p.precision)
	return p
}

// add adds the prior's gradient. It is in proportion to the loss, as it is when the
// variance of the errors is unknown.
func (p *descentPrior) add(grad []float32, loss float64) {
	const small, typicalRow = 0.01, 0.1
	t := p.t
	kernels.Multiply(p.pull, p.precision, t.params)
	for i := 0; t.arch.Degree > 0 && len(t.arch.Grid) == 0 && i < len(t.blocks); i++ {
		k := &t.blocks[i]
		for j := 0; k.shared != absent && j < k.n; j++ {
			p.pull[k.shared+j] /= t.params[k.shared+j]*t.params[k.shared+j] + small*small
		}
		if k.hyper == absent {
			continue
		}
		p.sizes = zeroed(p.sizes, k.n)
		for c := range t.code {
			kernels.MultiplyAdd(p.sizes, k.hyperRow(t.params, c), k.hyperRow(t.params, c))
		}
		for j, size := range p.sizes {
			p.sizes[j] = typicalRow * typicalRow / (size + small*small)
		}
		for c := range t.code {
			kernels.Multiply(k.hyperRow(p.pull, c), k.hyperRow(p.pull, c), p.sizes)
		}
	}
	kernels.Axpy(grad, float32(2*loss), p.pull)
}

// A large network can learn each trajectory by heart, and then forecasts a stretch
// held out of its middle well. So while networks are compared, some trajectories are
// guests: first-order training leaves them out, and only their codes are fitted.
func (t *trial) isGuest(series int) bool {
	const oneIn, fewest = 4, 12
	return t.hosting && len(t.series) >= fewest && mix(uint64(series/oneIn))%oneIn == uint64(series%oneIn)
}

// seatGuests fits the codes that only guests have, by Gauss-Newton steps.
func (f *fit) seatGuests(t *trial) {
	const steps = 3
	trained := make([]bool, t.envs)
	for i, label := range t.labels {
		trained[label] = trained[label] || !t.isGuest(i)
	}
	for step := 0; step < steps && t.code > 0 && slices.Contains(trained, false); step++ {
		for env, centre := range newClusters(t.labels, t.envs, 0, f.survey(t, true).codes).centres() {
			if !trained[env] {
				copy(t.ownPart(env), convert[float32](centre))
			}
		}
	}
}

// guestErrors returns each guest's mean squared error over short forecasts.
func (f *fit) guestErrors(t *trial) (errors []float64) {
	const length, worst, least = 2, 4, 1e-9
	var pieces []stretch
	var ends []int
	for i := range t.series {
		if s := &t.series[i]; t.isGuest(i) && s.intervals() > 0 {
			for from := 0; from < s.intervals(); from += length {
				pieces = append(pieces, stretch{s: s, from: from, to: min(from+length, s.intervals()), env: t.labels[i], limit: math.Inf(1)})
			}
			ends = append(ends, len(pieces))
		}
	}
	f.use(t.dynamics, lossForm{})
	f.score(pieces)
	start := 0
	for _, end := range ends {
		sum := 0.0
		for _, p := range pieces[start:end] {
			sum += min(p.squares/float64((p.to-p.from)*p.s.size()), worst)
		}
		errors, start = append(errors, sum/float64(end-start)+least), end
	}
	return errors
}

// paired returns the errors by which two contenders are compared: the guests', if
// either could have learned the other trajectories by heart.
func (c *contender) paired(other *contender) (own, others []float64) {
	if (c.large || other.large) && len(c.guests) > 0 && len(c.guests) == len(other.guests) {
		return c.guests, other.guests
	}
	return c.errors, other.errors
}

// level gives a large contender as much more training as its rival is about to
// get, since first-order training is never finished.
func (f *fit) level(c *contender, e effort) *contender {
	if !c.large {
		return c
	}
	return f.judge(c.trial, e)
}

// noiseFitted is how many values of noise a forcing absorbs with each further
// direction that the codes span.
func (t *trial) noiseFitted() float64 {
	if !t.arch.Forced {
		return 0
	}
	return float64(t.arch.stateSize())
}
