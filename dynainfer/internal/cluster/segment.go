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
// run is charged restart, and change more if it is under another environment. A fresh start
// forgives much, so under the same environment it may follow only a run that could go no further.
func (r *Runs) Segments(restart, change float64) (segments []Segment, cost float64) {
	type path struct {
		total, cost float64
		last        Segment
		before      *path
	}
	knots := append(slices.Clip(r.Starts), r.Intervals)
	best := num.Filled(len(knots)*r.Envs, path{total: math.Inf(1)})
	spent := slices.Clone(best)
	clear(spent[:r.Envs])
	cheapest := func(j, except int) *path {
		least := &path{total: math.Inf(1)}
		for env := range r.Envs {
			if own := &best[j*r.Envs+env]; env != except && own.total < least.total {
				least = own
			}
		}
		return least
	}
	for j, start := range r.Starts {
		for env := range r.Envs {
			from, charge := &spent[j*r.Envs+env], restart
			if other := cheapest(j, env); other.total+change < from.total {
				from, charge = other, restart+change
			}
			run := r.Costs[j*r.Envs+env]
			for k := j + 1; k < len(knots) && knots[k]-start <= len(run); k++ {
				own := run[knots[k]-start-1]
				next := path{from.total + charge + own, from.cost + own, Segment{start, knots[k], env}, from}
				if next.total < best[k*r.Envs+env].total {
					best[k*r.Envs+env] = next
				}
				if k+1 < len(knots) && knots[k+1]-start > len(run) && next.total < spent[k*r.Envs+env].total {
					spent[k*r.Envs+env] = next
				}
			}
		}
	}
	end := cheapest(len(r.Starts), num.Absent)
	if math.IsInf(end.total, 1) {
		return nil, end.total
	}
	for p := end; p.before != nil; p = p.before {
		if n := len(segments); n > 0 && segments[n-1].Env == p.last.Env {
			segments[n-1].From = p.last.From
		} else {
			segments = append(segments, p.last)
		}
	}
	slices.Reverse(segments)
	return segments, end.cost
}
