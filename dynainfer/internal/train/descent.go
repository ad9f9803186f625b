package train

import (
	"errors"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/nn"
)

// descentSettings describes first-order training.
type descentSettings struct {
	optimizer func([]nn.Param) nn.Optimizer
	rate      float64
	schedule  nn.Schedule
	clip      float64 // largest gradient norm, if positive
	penalty   flow.Penalty
	rollouts  func(*loss.Track) series.Series
	// With pieces positive, a step takes that many random stretches of length
	// intervals. Otherwise it takes the round's batch, under the rules of the loss.
	pieces, length int
	skip           func(track int) bool // if set, says which tracks give no pieces
}

// descent updates a trial by one step of a first-order optimiser.
type descent struct {
	descentSettings
	s         *Session
	t         *Trial
	gradient  *flow.Gradient
	optimiser nn.Optimizer
	series    []series.Series
	starts    []flow.Stretch // every piece that a step may draw; Env holds the track
	batch     []flow.Stretch
}

func newDescent(s *Session, t *Trial, how descentSettings) *descent {
	d := &descent{descentSettings: how, s: s, t: t, gradient: flow.NewGradient(s.Engine.Engine, t.Dynamics, how.penalty)}
	if d.optimiser = how.optimizer(t.trainableParams()); d.optimiser == nil {
		s.Fail(fault.Setting("optimizer", "the function returned none"))
	}
	return d
}

// read takes the tracks' present estimates. The first update calls it, since a
// checkpoint may restore them before then.
func (d *descent) read() {
	d.series, d.starts = num.Resized(d.series, len(d.t.Tracks)), d.starts[:0]
	for i := range d.series {
		track := &d.t.Tracks[i]
		if d.series[i] = d.rollouts(track); d.pieces > 0 && (d.skip == nil || !d.skip(i)) {
			d.starts = appendPieces(d.starts, &d.series[i], track, i, d.length)
		}
	}
}

// trainableParams describes Params[trainable():] to an optimiser.
func (t *Trial) trainableParams() (params []nn.Param) {
	for i := 0; !t.Frozen && i < len(t.SharedParams); i++ {
		params = append(params, t.SharedParams[i].Param)
	}
	if t.Own == t.Code {
		return append(params, nn.Param{Name: "codes", Shape: []int{t.Envs, t.Code}, Role: nn.Constant})
	}
	for range t.Envs {
		for _, p := range t.OwnParams {
			params = append(params, p.Param)
		}
	}
	return params
}

// appendPieces lists a stretch of s from each measured knot over the next length
// measured ones, short of the track's held-out part. Their Env holds the index.
func appendPieces(pieces []flow.Stretch, s *series.Series, track *loss.Track, index, length int) []flow.Stretch {
	for from := range s.Intervals() {
		if !s.Measured(from) || track.Held(from) {
			continue
		}
		to := from
		for knot, left := from+1, length; left > 0 && knot <= s.Intervals() && !track.Held(knot) && s.DT[knot-1] > 0; knot++ {
			if s.Measured(knot) {
				to, left = knot, left-1
			}
		}
		if to > from {
			pieces = append(pieces, flow.NewStretch(s, from, to, index))
		}
	}
	return pieces
}

func (d *descent) update(r *round) outcome {
	if d.series == nil {
		d.read()
	}
	t, g, rules := d.t, d.gradient, d.t.Loss.Form().Rules(r.forced)
	var count int
	if d.pieces > 0 {
		rules.Horizon, count = 0, d.drawPieces(r)
	} else {
		count = d.takeWhole(r.batch)
	}
	g.Compute(t.Dynamics, rules, d.batch, count)
	grad := g.Values[t.trainable():]
	if num.Finite(nn.Clip(grad, max(d.clip, 0))) && !d.s.Halted() {
		rate := d.rate * d.schedule(r.position, r.steps) * math.Pow(0.25, float64(r.retreats))
		d.optimiser.Step(t.Params[t.trainable():], grad, float32(rate))
	}
	return outcome{loss: g.Loss, objective: g.Loss + g.Charge}
}

func (d *descent) takeWhole(units []int) (count int) {
	d.batch = d.batch[:0]
	for _, index := range units {
		for _, i := range d.t.Units[index].Members {
			d.batch, count = append(d.batch, flow.Whole(&d.series[i], d.t.Labels[i])), count+d.series[i].Observed
		}
	}
	return count
}

// drawPieces takes one stretch from each of several equal parts of the list, which
// spreads a batch over the tracks.
func (d *descent) drawPieces(r *round) (count int) {
	d.batch = d.batch[:0]
	n := min(d.pieces, len(d.starts))
	for i := range n {
		from, to := len(d.starts)*i/n, len(d.starts)*(i+1)/n
		piece := d.starts[from+r.rng.IntN(to-from)]
		piece.Env = d.t.Labels[piece.Env]
		d.batch, count = append(d.batch, piece), count+piece.Values()
	}
	return count
}

func (d *descent) state() []float32 { return slices.Concat(d.gradient.Singular, d.optimiser.State()) }

func (d *descent) restore(state []float32) error {
	if len(state) < len(d.gradient.Singular) {
		return errors.New("the optimiser's state is too short")
	}
	return d.optimiser.Restore(state[copy(d.gradient.Singular, state):])
}
