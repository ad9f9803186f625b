package predict

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// bands finds limits between which a share of future measurements should fall. They
// mix the plausible environments, each of which gives a Gaussian in every cell.
type bands struct {
	*Query
	block      []verdict
	tail       float64 // the share beyond each limit
	score      float64 // its normal score
	components []component
	firsts     []int // of each verdict's components
	under      *individuals
	ensembles  []*ensemble // by worker
}

// component is a forecast under one environment.
type component struct {
	env, own int // of the model, and of the individuals
	weight   float64
	// The prefix's states under env, with the variance of each, and the covariance of
	// the last. Without these the band has the width of the training error.
	prefix     loss.Track
	doubts     []float64
	covariance cluster.Square

	mean, deviation []float32
}

func (q *Query) newBands(block []verdict, under *individuals, share float64) *bands {
	b := &bands{Query: q, block: block, under: under, tail: (1 - share) / 2, score: math.Sqrt2 * math.Erfinv(share), firsts: []int{0}}
	for range q.builders {
		b.ensembles = append(b.ensembles, &ensemble{owns: map[int][][]float32{}})
	}
	for i := range block {
		v := &block[i]
		for env, odds := range v.odds {
			if env == v.now {
				b.components = append(b.components, component{env: env, own: under.of(block, i), weight: odds, prefix: v.track})
			} else if under.doubts == nil && odds > tuning.PlausibleOdds && len(b.components)-b.firsts[i] < tuning.MostComponents {
				b.components = append(b.components, component{env: env, own: env, weight: odds, prefix: v.track})
			}
		}
		b.firsts = append(b.firsts, len(b.components))
	}
	pairs := make([]loss.Pair, len(b.components))
	q.Engine.Each(len(pairs), func(_ *flow.Worker, i int) {
		c := &b.components[i]
		c.prefix = c.prefix.Clone()
		pairs[i] = loss.Pair{Track: &c.prefix, Env: c.own}
	})
	under.Loss.Smooth(q.Engine, under.Dynamics, pairs, loss.Smoothing{Steps: tuning.SmoothingSteps, Visit: func(i int, s smooth.Posterior, lane int) {
		c := &b.components[i]
		d, cells := c.prefix.Size, len(c.prefix.X)
		all := num.Resized(c.doubts, cells+d*d)
		c.doubts, c.covariance = all[:cells], all[cells:]
		for k := range c.prefix.Sample {
			for j := range d {
				c.doubts[k*d+j] = s.Variance(lane, k, j)
			}
		}
		s.Covariance(c.covariance, lane, c.prefix.Intervals())
	}})
	return b
}

// around returns the limits for a verdict, laid out as its forecast's shown path.
func (b *bands) around(w *flow.Worker, i int, forecast *flow.Stretch) (lower, upper []float32) {
	memory, mixture := &b.builders[w.Index], b.components[b.firsts[i]:b.firsts[i+1]]
	for j := range mixture {
		c := &mixture[j]
		if c.mean, c.deviation = memory.Take(len(forecast.Path)), memory.Take(len(forecast.Path)); c.doubts != nil {
			b.ensembles[w.Index].forecast(w, b, c, forecast.S, b.Model.followsPrefix(&b.block[i]))
		} else {
			b.single(w, c, forecast)
		}
		if b.Model.Calibration.StepErrors != nil {
			b.scatter(w, c, i, forecast.S)
		}
		if widen := b.Model.Calibration.Widen; widen > 0 {
			kernels.Scale(c.deviation, float32(widen), c.deviation)
		}
		c.mean, c.deviation = memory.shown(forecast.S, c.mean), memory.shownDeviations(forecast.S, c.deviation)
	}
	shown := memory.shown(forecast.S, forecast.Path)
	lower, upper = memory.Copy(shown), memory.Copy(shown)
	for cell := range lower {
		lower[cell], upper[cell] = min(lower[cell], -b.limit(mixture, cell, -1)), max(upper[cell], b.limit(mixture, cell, 1))
	}
	return lower, upper
}

// single gives a component one rollout, and the training error around it.
func (b *bands) single(w *flow.Worker, c *component, forecast *flow.Stretch) {
	m := b.Model
	if copy(c.mean, forecast.Path); c.env != forecast.Env {
		st := flow.Whole(forecast.S, c.env)
		st.Path, st.Bounds = c.mean, b.bounds[c.env].reach
		w.RollUnder(m.Base, m.WeightsOf(c.env), flow.Rules{Horizon: 1}, &st)
	}
	for cell := range c.deviation {
		if channel := cell / m.Scaling.Points % m.Arch.States; channel < len(m.Calibration.Spread) {
			c.deviation[cell] = float32(m.Calibration.Spread[channel])
		} else {
			c.deviation[cell] = 0
		}
	}
}

// limit returns the value of sign·y that the tail of a mixture lies above.
func (b *bands) limit(mixture []component, cell int, sign float32) float32 {
	// The mixture's quantile lies between those of its components.
	low, high, total := math.Inf(1), math.Inf(-1), 0.0
	for i := range mixture {
		c := &mixture[i]
		own := float64(sign*c.mean[cell]) + b.score*float64(c.deviation[cell])
		if len(mixture) == 1 {
			return float32(own)
		}
		low, high, total = min(low, own), max(high, own), total+c.weight
	}
	for range tuning.QuantileHalvings {
		middle, above := (low+high)/2, 0.0
		for i := range mixture {
			c := &mixture[i]
			above += c.weight * upperTail((middle-float64(sign*c.mean[cell]))/(float64(c.deviation[cell])+1e-150))
		}
		if above > b.tail*total {
			low = middle
		} else {
			high = middle
		}
	}
	return float32((low + high) / 2)
}

// upperTail is the chance that a normal score is above z, by linear interpolation in a
// table, to within 1e-5 and 0.5% of itself.
func upperTail(z float64) float64 {
	at := (z + tailReach) * tailSteps
	if !(at > 0) {
		return 1
	}
	if at >= float64(len(tails)-1) {
		return 0
	}
	i := int(at)
	return tails[i] + (at-float64(i))*(tails[i+1]-tails[i])
}

const tailReach, tailSteps = 8, 64

var tails = num.Map(num.UpTo(2*tailReach*tailSteps+1), func(i int) float64 {
	return math.Erfc((float64(i)/tailSteps-tailReach)/math.Sqrt2) / 2
})
