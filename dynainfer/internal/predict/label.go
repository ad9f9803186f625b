package predict

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// label scores a block under every environment. Where true states are estimated, it
// improves them under the winner and scores again, until they stay put.
func (q *Query) label(block []verdict, units []series.Unit, misfits []loss.Misfit) {
	m, firsts := q.Model, make([]int, len(units)+1)
	for u := range units {
		firsts[u+1] = firsts[u] + len(units[u].Members)
	}
	decide := func() {
		q.Engine.Each(len(units), func(_ *flow.Worker, u int) {
			if members := block[firsts[u]:firsts[u+1]]; slices.ContainsFunc(members, func(v verdict) bool { return !v.settled }) {
				q.decide(members, q.Known.Fixed[units[u].Members[0]])
			}
		})
	}
	if q.race(block, units, firsts, misfits); m.Loss.Noise().Varies() {
		q.Engine.Each(len(block), func(_ *flow.Worker, i int) {
			m.Loss.Noise().Rescale(&block[i].track, slices.MinFunc(block[i].misfits, func(a, b loss.Misfit) int { return cmp.Compare(a.Squares, b.Squares) }))
		})
		q.race(block, units, firsts, misfits)
	}
	decide()
	moving := make([]*verdict, 0, len(block))
	for i := 0; m.Loss.Noise() != nil && i < len(block); i++ {
		if q.times != nil || !block[i].settled {
			moving = append(moving, &block[i])
		}
	}
	for round := 1; len(moving) > 0; round++ {
		pairs := num.Map(moving, func(v *verdict) loss.Pair { return loss.Pair{Track: &v.track, Env: v.Env} })
		m.Loss.Smooth(q.Engine, m.Dynamics, pairs, loss.Smoothing{Steps: tuning.SmoothingSteps, Outliers: true})
		kept := moving[:0]
		for i, v := range moving {
			if pairs[i].Moved && round < tuning.SmoothingRounds {
				kept = append(kept, v)
			}
		}
		moving = kept
		q.rescore(moving)
		decide()
	}
	q.findSwitches(block, units)
	if filter := m.Loss.Form().Filter; filter != nil && q.times != nil {
		q.Engine.Each(len(block), func(w *flow.Worker, i int) { block[i].track.Follow(w, m.Dynamics, block[i].now, filter) })
	}
}

// race fills in the misfits. It scores every environment on the head of a track, and on
// the rest only those that are not yet far behind. One that it drops is given the benefit
// of the doubt: it counts as doing as well as the winner from there on.
func (q *Query) race(block []verdict, units []series.Unit, firsts []int, misfits []loss.Misfit) {
	m, c, heads := q.Model, &q.Model.Calibration, make([]*loss.Track, len(block))
	q.Engine.Each(len(units), func(_ *flow.Worker, u int) {
		for i := firsts[u]; i < firsts[u+1]; i++ {
			v := &block[i]
			// A pin or a group may choose an environment that is behind.
			if n := v.track.Intervals() / tuning.RaceOneIn; n >= tuning.ShortestRace && m.Envs > 2 && len(units[u].Members) == 1 && !units[u].Pinned {
				v.head, heads[i] = v.track.Part(0, n), &v.head
			} else {
				heads[i] = &v.track
			}
		}
	})
	m.Loss.Tabulate(q.Engine, m.Dynamics, heads, misfits)
	q.pending.early = append(q.pending.early[:0], misfits...)
	early, raced := q.pending.early, slices.DeleteFunc(num.UpTo(len(block)), func(i int) bool { return heads[i] == &block[i].track })
	leaders := make([]float64, len(block))
	for _, i := range raced {
		v := &block[i]
		leaders[i] = math.Inf(1)
		for _, own := range v.misfits {
			leaders[i] = min(leaders[i], c.cost(own))
		}
		for env, own := range v.misfits {
			if v.misfits[env].Squares = math.Inf(1); c.cost(own) <= leaders[i]+tuning.DecisiveMargin {
				q.pending.add(v, env)
			}
		}
	}
	q.pending.score(q)
	for _, i := range raced {
		v, early := &block[i], early[i*m.Envs:][:m.Envs]
		winner := 0
		for env, own := range v.misfits {
			if own.Cost() < v.misfits[winner].Cost() {
				winner = env
			}
		}
		// No rival can gain much on a winner that fits as well as noise allows.
		whole := v.misfits[winner]
		plain := c.within(tuning.PlainDeviations, whole, v.count())
		for env, own := range early {
			switch {
			case c.cost(own) <= leaders[i]+tuning.DecisiveMargin:
			case plain || c.Discount*(own.Squares-whole.Squares)/c.Variance/2 > tuning.DecisiveMargin:
				v.misfits[env] = loss.Misfit{Squares: whole.Squares + own.Squares - early[winner].Squares, LogDet: whole.LogDet + own.LogDet - early[winner].LogDet}
			default:
				q.pending.add(v, env)
			}
		}
	}
	q.pending.score(q)
}

// pending lists the misfits of verdicts that are to be scored.
type pending struct {
	pairs []loss.Pair
	into  []*loss.Misfit
	early []loss.Misfit // scratch for race
}

func (p *pending) add(v *verdict, env int) {
	p.pairs, p.into = append(p.pairs, loss.Pair{Track: &v.track, Env: env}), append(p.into, &v.misfits[env])
}

func (p *pending) score(q *Query) {
	q.Model.Loss.Score(q.Engine, q.Model.Dynamics, p.pairs, nil)
	for i := range p.pairs {
		*p.into[i] = p.pairs[i].Misfit
	}
	p.pairs, p.into = p.pairs[:0], p.into[:0]
}

// rescore scores unsettled verdicts again. Where the winner fits as usual, the first
// estimates were good, and rivals that are far behind are left there.
func (q *Query) rescore(verdicts []*verdict) {
	c := &q.Model.Calibration
	for _, v := range verdicts {
		reach := math.Inf(1)
		if winner := v.misfits[v.Env]; c.within(tuning.PlainDeviations, winner, v.count()) {
			reach = c.cost(winner) + tuning.DecisiveMargin
		}
		for env := 0; !v.settled && env < len(v.misfits); env++ {
			if c.cost(v.misfits[env]) <= reach {
				q.pending.add(v, env)
			}
		}
	}
	q.pending.score(q)
}

func (v *verdict) count() int { return max(v.track.Explained(), 1) }

// decide gives the members of one unit their environment, under equal priors.
func (q *Query) decide(members []verdict, fixed int) {
	c, odds := &q.Model.Calibration, members[0].odds
	clear(odds)
	for i := range members {
		for env, m := range members[i].misfits {
			odds[env] += c.cost(m)
		}
	}
	best, margin, probability := choose(odds, fixed)
	for i := range members {
		v := &members[i]
		count, m := v.count(), v.misfits[best]
		early := *c
		early.Variance *= q.Model.Loss.Form().Filter.Warming(v.track.Intervals(), q.Model.Arch.Hidden > 0)
		v.odds, v.now, v.Assignment = odds, best, Assignment{
			Env: best, Loss: q.Model.Loss.Noise().MeanSquare(v.track.Scale()*m.Squares, count), Margin: margin, Probability: probability,
			Unexplained: v.track.Stray || early.unexplained(v.misfits, count),
		}
		v.settled = (margin > tuning.DecisiveMargin || len(odds) == 1) && c.within(tuning.PlainDeviations, m, count)
	}
}

// choose returns the environment of least cost, unless one is fixed, with its lead and its
// probability. It turns the costs into the odds that hold once the choice is known.
func choose(odds []float64, fixed int) (best int, margin, probability float64) {
	if best = fixed; best == num.Absent {
		best = cluster.Best(0, odds)
	}
	if own := odds[best]; len(odds) > 1 {
		odds[best] = math.Inf(1)
		margin, odds[best] = slices.Min(odds)-own, own
	}
	softmin(odds)
	if probability = odds[best]; fixed != num.Absent {
		clear(odds)
		odds[fixed] = 1
	}
	return best, margin, probability
}

// softmin turns costs into probabilities in proportion to e^−cost.
func softmin(costs []float64) {
	const negligible = 40 // e⁻⁴⁰ is lost in rounding beside 1
	least, total := slices.Min(costs), 0.0
	for i, cost := range costs {
		if costs[i] = 0; cost-least < negligible {
			costs[i] = math.Exp(least - cost)
		}
		total += costs[i]
	}
	for i := range costs {
		costs[i] /= total
	}
}
