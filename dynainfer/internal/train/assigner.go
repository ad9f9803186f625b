package train

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// Assigner is the assign stage of the loop.
type Assigner interface {
	// assign relabels the round's batch, and returns how many units moved.
	assign(s *Session, t *Trial, r *round) (moved int)
}

// Redraw is the paper's baseline, which draws every label afresh at each step.
type Redraw struct{}

func (Redraw) assign(_ *Session, t *Trial, r *round) int {
	for _, u := range r.batch {
		t.setLabel(t.Units[u], r.rng.IntN(t.Envs))
	}
	return len(r.batch)
}

// LeastLoss is the paper's method: a unit goes to the environment with the least loss
// on it, and a tie keeps the old label.
type LeastLoss struct {
	// Rule, if set, chooses instead, from the loss under each environment.
	Rule func(current int, losses []float64) int
	// Exhaustive scores every rival in full. Otherwise one is dropped once it passes the
	// current label's loss; a loss only grows along a rollout, so that changes no label.
	Exhaustive bool

	pairs   []loss.Pair
	cells   []int     // of costs, for each pair
	costs   []float64 // [unit of the batch, environment]
	members []int     // units in each environment
}

func (a *LeastLoss) assign(s *Session, t *Trial, r *round) (moved int) {
	if a.tabulate(s.Engine, t, r); s.Halted() {
		return 0
	}
	rule := a.Rule
	if rule == nil {
		rule = cluster.Best
	}
	for row, index := range r.batch {
		u := t.Units[index]
		if u.Pinned {
			continue
		}
		best := rule(t.LabelOf(u), a.costs[row*t.Envs:][:t.Envs])
		if best < 0 || best >= t.Envs {
			s.Fail(fault.Setting("rule", "it chose environment %d of %d", best, t.Envs))
			return 0
		}
		if best != t.LabelOf(u) {
			t.setLabel(u, best)
			moved++
		}
	}
	return moved + a.reseed(t, r.batch)
}

func (a *LeastLoss) tabulate(e *loss.Engine, t *Trial, r *round) {
	a.costs = num.Zeroed(a.costs, len(r.batch)*t.Envs)
	prune := !a.Exhaustive && a.Rule == nil
	for _, late := range [...]bool{false, true} {
		a.pairs, a.cells = a.pairs[:0], a.cells[:0]
		for row, index := range r.batch {
			u := t.Units[index]
			for env := range t.Envs {
				rival := env != t.LabelOf(u)
				if rival && u.Pinned || (rival && prune) != late {
					continue
				}
				for _, i := range u.Members {
					// Until the current label is scored this is 0, which is no limit.
					limit := a.costs[row*t.Envs+t.LabelOf(u)]
					a.pairs, a.cells = append(a.pairs, loss.Pair{Track: &t.Tracks[i], Env: env, Limit: limit}), append(a.cells, row*t.Envs+env)
				}
			}
		}
		t.Loss.Score(e, t.Dynamics, a.pairs, r.forced)
		for i, cell := range a.cells {
			a.costs[cell] += a.pairs[i].Cost()
		}
	}
}

// reseed gives each empty environment the worst fitted unit of the batch just
// assigned, and a copy of the parameters that the unit had.
func (a *LeastLoss) reseed(t *Trial, batch []int) (moved int) {
	a.members = num.Zeroed(a.members, t.Envs)
	for _, u := range t.Units {
		a.members[t.LabelOf(u)]++
	}
	for env, count := range a.members {
		if count > 0 {
			continue
		}
		worst, worstCost := num.Absent, math.Inf(-1)
		for row, index := range batch {
			u := t.Units[index]
			if cost := a.costs[row*t.Envs+t.LabelOf(u)] / float64(len(u.Members)); !u.Pinned && a.members[t.LabelOf(u)] > 1 && cost > worstCost {
				worst, worstCost = index, cost
			}
		}
		if worst != num.Absent {
			from := t.LabelOf(t.Units[worst])
			copy(t.OwnPart(env), t.OwnPart(from))
			t.setLabel(t.Units[worst], env)
			a.members[from]--
			a.members[env]++
			moved++
		}
	}
	return moved
}
