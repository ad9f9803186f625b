package cluster

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// Segment is a run of a series' intervals under one environment.
type Segment struct{ From, To, Env int }

// Runs holds what it costs to follow a series from some of its knots, under each environment.
type Runs struct {
	Starts    []int // rising, from 0
	Intervals int
	Envs      int
	// Costs has, for each start and environment, the summed cost after each interval. A run
	// may stop short of the end, but reaches at least the next start.
	Costs [][]float64
}

// Segments is the paper's assignment with segments for labels: it returns the cheapest way
// through the series, by Viterbi's recurrence, and its cost without the charges. Each new
// run is charged restart, and change more if it is under another environment.
func (r *Runs) Segments(restart, change float64) (segments []Segment, cost float64) {
	type arrival struct {
		total, cost float64
		start, env  int // where its last run began, and the environment before that
	}
	knots := append(slices.Clip(r.Starts), r.Intervals)
	best := num.Filled(len(knots)*r.Envs, arrival{total: math.Inf(1)})
	clear(best[:r.Envs])
	cheapest := func(j int) int {
		return Best(0, num.Map(best[j*r.Envs:][:r.Envs], func(a arrival) float64 { return a.total }))
	}
	for j, start := range r.Starts {
		leader := cheapest(j)
		for env := range r.Envs {
			from, previous := best[j*r.Envs+env], env
			if other := best[j*r.Envs+leader]; other.total+change < from.total {
				from, previous = other, leader
				from.total += change
			}
			run := r.Costs[j*r.Envs+env]
			for k := j + 1; k < len(knots) && knots[k]-start <= len(run); k++ {
				if own := run[knots[k]-start-1]; from.total+restart+own < best[k*r.Envs+env].total {
					best[k*r.Envs+env] = arrival{from.total + restart + own, from.cost + own, j, previous}
				}
			}
		}
	}
	k := len(r.Starts)
	env := cheapest(k)
	if cost = best[k*r.Envs+env].cost; math.IsInf(best[k*r.Envs+env].total, 1) {
		return nil, math.Inf(1)
	}
	for k > 0 {
		last := best[k*r.Envs+env]
		if n := len(segments); n > 0 && segments[n-1].Env == env {
			segments[n-1].From = knots[last.start]
		} else {
			segments = append(segments, Segment{knots[last.start], knots[k], env})
		}
		k, env = last.start, last.env
	}
	slices.Reverse(segments)
	return segments, cost
}
