package dynainfer

import (
	"fmt"
	"math"
)

// assigner is the assignment stage: each unit goes to the environment with the
// least loss on it, and a tie keeps the old label.
type assigner struct {
	*engine
	rule Rule
	// prune drops a rival once its loss passes the current label's. A loss only
	// grows along a rollout, so this changes no label.
	prune bool

	pairs   []stretch
	costs   []float64 // [unit of the batch, environment]
	members []int     // units in each environment
}

// assign relabels a batch of units, and returns how many moved.
func (a *assigner) assign(t *trial, batch []int) (moved int, err error) {
	a.use(t.dynamics, t.form)
	a.tabulate(t, batch)
	for row, index := range batch {
		u, costs := t.units[index], a.costs[row*t.envs:][:t.envs]
		if u.pinned {
			continue
		}
		current := t.labelOf(u)
		best := leastCost(current, costs)
		if a.rule != nil {
			if best = a.rule(current, costs); best < 0 || best >= t.envs {
				return 0, fmt.Errorf("the assignment rule chose environment %d of %d", best, t.envs)
			}
		}
		if best != current {
			t.setLabel(u, best)
			moved++
		}
	}
	return moved, nil
}

func leastCost(current int, costs []float64) int {
	for env, cost := range costs {
		if cost < costs[current] {
			current = env
		}
	}
	return current
}

func (a *assigner) tabulate(t *trial, batch []int) {
	a.costs = zeroed(a.costs, len(batch)*t.envs)
	prune := a.prune && a.rule == nil && t.form.Noise == nil
	// Listing and totalling walk the pairs in the same order.
	walk := func(rivals bool, visit func(s *series, env int, costs []float64, current int)) {
		for row, index := range batch {
			u := t.units[index]
			current := t.labelOf(u)
			for env := range t.envs {
				rival := env != current
				for i := 0; (!rival || !u.pinned) && (rival && prune) == rivals && i < len(u.members); i++ {
					visit(&t.series[u.members[i]], env, a.costs[row*t.envs:], current)
				}
			}
		}
	}
	for _, rivals := range [...]bool{false, true} {
		a.pairs = a.pairs[:0]
		walk(rivals, func(s *series, env int, costs []float64, current int) {
			a.pairs = append(a.pairs, whole(s, env))
			if rivals {
				a.pairs[len(a.pairs)-1].limit = costs[current]
			}
		})
		a.score(a.pairs)
		next := 0
		walk(rivals, func(_ *series, env int, costs []float64, _ int) {
			costs[env] += a.pairs[next].cost()
			next++
		})
	}
}

// reseed gives each empty environment the worst fitted unit of the batch just
// assigned, and a copy of the parameters that the unit had.
func (a *assigner) reseed(t *trial, batch []int) (moved int) {
	a.members = zeroed(a.members, t.envs)
	for _, u := range t.units {
		a.members[t.labelOf(u)]++
	}
	for env, count := range a.members {
		if count > 0 {
			continue
		}
		worst, worstCost := absent, math.Inf(-1)
		for row, index := range batch {
			u := t.units[index]
			if cost := a.costs[row*t.envs+t.labelOf(u)] / float64(len(u.members)); !u.pinned && a.members[t.labelOf(u)] > 1 && cost > worstCost {
				worst, worstCost = index, cost
			}
		}
		if worst != absent {
			from := t.labelOf(t.units[worst])
			copy(t.ownPart(env), t.ownPart(from))
			t.setLabel(t.units[worst], env)
			a.members[from]--
			a.members[env]++
			moved++
		}
	}
	return moved
}
