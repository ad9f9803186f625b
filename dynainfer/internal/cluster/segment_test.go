package cluster

import (
	"math"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

func TestSegmentsAreTheCheapestOfAllLabellings(t *testing.T) {
	const intervals, envs, change = 7, 3, 0.6
	for seed := range uint64(20) {
		rng := num.Stream(seed, num.ForSample)
		costs := num.Map(num.UpTo(intervals*envs), func(int) float64 { return rng.Float64() })
		r := Runs{Starts: num.UpTo(intervals), Intervals: intervals, Envs: envs}
		for at := range intervals * envs {
			sum := 0.0
			// Short runs force fresh starts, which cost nothing here.
			r.Costs = append(r.Costs, num.Map(num.UpTo(min(3, intervals-at/envs)), func(k int) float64 { sum += costs[at+k*envs]; return sum }))
		}
		least := math.Inf(1)
		for labels := range int(math.Pow(envs, intervals)) {
			total := 0.0
			for k := range intervals {
				if total += costs[k*envs+labels%envs]; k+1 < intervals && labels%envs != labels/envs%envs {
					total += change
				}
				labels /= envs
			}
			least = min(least, total)
		}
		segments, cost := r.Segments(0, change)
		own := 0.0
		for _, s := range segments {
			for k := s.From; k < s.To; k++ {
				own += costs[k*envs+s.Env]
			}
		}
		if math.Abs(cost+change*float64(len(segments)-1)-least) > 1e-12 || math.Abs(own-cost) > 1e-12 {
			t.Errorf("seed %d: %v cost %v, but the least total is %v", seed, segments, cost, least)
		}
	}
}
