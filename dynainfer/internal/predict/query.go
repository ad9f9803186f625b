package predict

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Query puts a data set to a model. It works a block at a time, so that memory does not
// grow with the data, and no trajectory's answer depends on the others in its block.
type Query struct {
	Engine *loss.Engine
	Model  *Model
	Data   *series.Data
	Known  *series.Labelling
	Prefix series.Prefix
	// Err is asked after each block, and ends the query unless it returns nil.
	Err func() error

	times    func(source int) []float64 // of the forecasts, if any are made
	builders []builder                  // by worker
	bounds   []bounds                   // by environment
}

type builder struct {
	series.Builder
	wide num.Arena[float64]
	_    [64]byte
}

// Assignment has the fields of dynainfer.Assignment, so that the two convert.
type Assignment struct {
	Env                       int
	Loss, Margin, Probability float64
	Unexplained, Switches     bool
}

// verdict is what a query found out about one trajectory. It lives as long as its block.
type verdict struct {
	Assignment
	source  int
	rows    int        // of the data that were looked at
	track   loss.Track // those rows, with the states estimated under Env
	misfits []loss.Misfit
	odds    []float64 // the probability of each environment
	// settled says that better estimates of the states could not change the answer.
	settled bool
}

// Assign returns the environment of each trajectory that is in a unit.
func (q *Query) Assign() ([]Assignment, error) {
	out := make([]Assignment, len(q.Data.Trajectories))
	return out, q.each(func(block []verdict) {
		for i := range block {
			out[block[i].source] = block[i].Assignment
		}
	})
}

func (q *Query) each(visit func([]verdict)) error {
	const pairsPerWorker, valuesPerWorker = 1 << 13, 1 << 20
	m, workers := q.Model, q.Engine.Pool.Size()
	q.builders, q.bounds = make([]builder, workers), num.Map(num.UpTo(m.Envs), m.boundsFor)
	var block []verdict
	var misfits []loss.Misfit
	var odds []float64
	for units := q.Known.Units; len(units) > 0; {
		n, values := 0, 0.0
		for block = block[:0]; n < len(units) && len(block)*m.Envs < workers*pairsPerWorker && values < float64(workers*valuesPerWorker); n++ {
			for _, i := range units[n].Members {
				block, values = append(block, verdict{source: i}), values+float64(len(q.Data.Trajectories[i].States))
				if q.times != nil {
					values += m.Scaling.Knots(q.times(i)) * float64(m.Arch.StateSize())
				}
			}
		}
		misfits, odds = num.Resized(misfits, len(block)*m.Envs), num.Resized(odds, len(block)*m.Envs)
		for i := range q.builders {
			b := &q.builders[i]
			b.Scaling, b.Hidden = m.Scaling, m.Arch.Hidden
			b.Reset()
			b.wide.Reset()
		}
		q.Engine.Each(len(block), func(w *flow.Worker, i int) {
			v, b := &block[i], &q.builders[w.Index]
			tr := q.Data.Trajectories[v.source]
			v.rows, v.misfits, v.odds = q.Prefix(tr), misfits[i*m.Envs:][:m.Envs], odds[i*m.Envs:][:m.Envs]
			v.track = m.Loss.Track(b.Series(tr, v.rows), m.Arch.Hidden, &b.Arena)
		})
		q.label(block, units[:n], misfits)
		if !q.Engine.Halted() {
			visit(block)
		}
		if err := q.Err(); err != nil {
			return err
		}
		units = units[n:]
	}
	return nil
}

// label scores a block under every environment. Where true states are estimated, it
// improves them under the winner and scores again, until they stay put.
func (q *Query) label(block []verdict, units []series.Unit, misfits []loss.Misfit) {
	m, tracks, firsts := q.Model, make([]*loss.Track, len(block)), make([]int, len(units)+1)
	for i := range block {
		tracks[i] = &block[i].track
	}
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
	m.Loss.Tabulate(q.Engine, m.Dynamics, tracks, misfits)
	decide()
	var moving []*verdict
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
		if q.rescore(moving) {
			decide()
		}
	}
	q.findSwitches(block)
}

// rescore scores unsettled verdicts again. Where the winner fits as usual, the first
// estimates were good, and rivals that are far behind are left there.
func (q *Query) rescore(verdicts []*verdict) (any bool) {
	var pairs []loss.Pair
	var into []*loss.Misfit
	c := &q.Model.Calibration
	for _, v := range verdicts {
		if v.settled {
			continue
		}
		reach := math.Inf(1)
		if winner := v.misfits[v.Env]; c.ordinary(winner, v.count()) {
			reach = c.cost(winner) + tuning.DecisiveMargin
		}
		for env := range v.misfits {
			if c.cost(v.misfits[env]) <= reach {
				pairs, into = append(pairs, loss.Pair{Track: &v.track, Env: env}), append(into, &v.misfits[env])
			}
		}
	}
	q.Model.Loss.Score(q.Engine, q.Model.Dynamics, pairs, nil)
	for i := range pairs {
		*into[i] = pairs[i].Misfit
	}
	return len(pairs) > 0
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
	best, margin := fixed, 0.0
	if best == num.Absent {
		best = cluster.Best(0, odds)
	}
	if own := odds[best]; len(odds) > 1 {
		odds[best] = math.Inf(1)
		margin, odds[best] = slices.Min(odds)-own, own
	}
	softmin(odds)
	probability := odds[best]
	if fixed != num.Absent {
		clear(odds)
		odds[fixed] = 1
	}
	for i := range members {
		v := &members[i]
		count, m := v.count(), v.misfits[best]
		v.odds, v.Assignment = odds, Assignment{
			Env: best, Loss: q.Model.Loss.Noise().MeanSquare(m.Squares, count), Margin: margin, Probability: probability,
			Unexplained: c.unexplained(v.misfits, count),
		}
		v.settled = (margin > tuning.DecisiveMargin || len(odds) == 1) && c.ordinary(m, count)
	}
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
