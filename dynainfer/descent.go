package dynainfer

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// descentSettings describes first-order training.
type descentSettings struct {
	optimizer func([]nn.Param) nn.Optimizer
	rate      float64
	schedule  nn.Schedule
	clip      float64 // largest gradient norm, if positive
	penalties penalties
	forcing   float64 // see Settings.Forcing
	// With pieces positive, a step takes that many random stretches of length
	// intervals, and not the whole series of the round's batch.
	pieces, length int
	skip           func(series int) bool // if set, says which series give no pieces
	prior          func(grad []float32, loss float64)
}

// descent updates a trial by one step of a first-order optimiser.
type descent struct {
	descentSettings
	t         *trial
	gradient  *gradient
	optimiser nn.Optimizer
	starts    []stretch // every stretch that a step may draw
	batch     []stretch
	forced    []bool
	source    rand.PCG
	rng       *rand.Rand
}

func newDescent(e *engine, t *trial, s descentSettings) *descent {
	d := &descent{descentSettings: s, t: t, gradient: newGradient(e, s.penalties), optimiser: s.optimizer(t.trainableParams())}
	d.rng = rand.New(&d.source)
	for i := 0; s.pieces > 0 && i < len(t.series); i++ {
		if s.skip == nil || !s.skip(i) {
			d.starts = appendPieces(d.starts, &t.series[i], i, s.length)
		}
	}
	return d
}

// trainableParams describes params[trainable():] to an optimiser.
func (t *trial) trainableParams() (params []nn.Param) {
	for i := 0; !t.frozen && i < len(t.sharedParams); i++ {
		params = append(params, t.sharedParams[i].Param)
	}
	if t.own == t.code {
		return append(params, nn.Param{Name: "codes", Shape: []int{t.envs, t.code}, Role: nn.Constant})
	}
	for range t.envs {
		for _, p := range t.ownParams {
			params = append(params, p.Param)
		}
	}
	return params
}

// appendPieces lists a stretch from each measured knot over the next length
// measured ones, short of the held-out part. Their env holds the series' index.
func appendPieces(pieces []stretch, s *series, index, length int) []stretch {
	for from := range s.intervals() {
		if !s.measured(from) || s.held(from) {
			continue
		}
		to := from
		for knot, left := from+1, length; left > 0 && knot <= s.intervals() && !s.held(knot) && s.dt[knot-1] > 0; knot++ {
			if s.measured(knot) {
				to, left = knot, left-1
			}
		}
		if to > from {
			pieces = append(pieces, stretch{s: s, from: from, to: to, env: index})
		}
	}
	return pieces
}

func (d *descent) update(r round) outcome {
	t, g := d.t, d.gradient
	d.source.Seed(r.seed, mix(uint64(r.step)))
	form := lossForm{Horizon: t.form.Horizon, Derivative: t.form.Derivative}
	var count int
	if d.pieces > 0 {
		form.Horizon, count = 0, d.drawPieces()
	} else {
		count = d.takeWhole(r.batch)
	}
	g.use(t.dynamics, form)
	g.forced = d.drawForcing(r.step)
	g.compute(d.batch, count)

	if d.prior != nil && finite(g.loss) {
		d.prior(g.values, g.loss)
	}
	grad := g.values[t.trainable():]
	if norm := math.Sqrt(kernels.Dot(grad, grad)); finite(norm) {
		if d.clip > 0 && norm > d.clip {
			nn.Clip(grad, d.clip)
		}
		d.optimiser.Step(t.params[t.trainable():], grad, float32(d.rate*d.schedule(r.position, r.steps)))
	}
	return outcome{loss: g.loss, objective: g.loss + g.penalty}
}

func (d *descent) takeWhole(units []int) (count int) {
	d.batch = d.batch[:0]
	for _, index := range units {
		for _, i := range d.t.units[index].members {
			d.batch, count = append(d.batch, whole(&d.t.series[i], d.t.labels[i])), count+d.t.series[i].observed
		}
	}
	return count
}

// drawPieces takes one stretch from each of several equal parts of the list,
// which spreads a batch over the series.
func (d *descent) drawPieces() (count int) {
	d.batch = d.batch[:0]
	n := min(d.pieces, len(d.starts))
	for i := range n {
		from, to := len(d.starts)*i/n, len(d.starts)*(i+1)/n
		piece := d.starts[from+d.rng.IntN(to-from)]
		piece.env = d.t.labels[piece.env]
		d.batch, count = append(d.batch, piece), count+(piece.to-piece.from)*piece.s.size()
	}
	return count
}

func (d *descent) drawForcing(step int) []bool {
	d.forced = d.forced[:0]
	probability := math.Pow(d.forcing, float64(1+step/10))
	for i := 0; d.forcing > 0 && i < len(d.batch); i++ {
		for len(d.forced) < d.batch[i].to {
			d.forced = append(d.forced, d.rng.Float64() < probability)
		}
	}
	return d.forced
}

func (d *descent) state() []float32 { return slices.Concat(d.gradient.singular, d.optimiser.State()) }

func (d *descent) restore(state []float32) error {
	d.gradient.use(d.t.dynamics, d.t.form)
	d.gradient.prepareSingular()
	if len(state) < len(d.gradient.singular) {
		return errors.New("the optimiser's state is too short")
	}
	return d.optimiser.Restore(state[copy(d.gradient.singular, state):])
}
