package cluster

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Score is one of a labelling: what each series adds, and a charge for the labels. Lower is better.
type Score struct {
	Each   []float64
	Charge float64
}

// Total is the score itself.
func (s Score) Total() float64 {
	return s.Charge + kernels.Dot64(s.Each, num.Filled(len(s.Each), 1.0))
}

// Evidence holds the score of each count of labels that was tried.
type Evidence map[int]Score

// Counts lists those counts, falling.
func (e Evidence) Counts() (counts []int) {
	for count := range e {
		counts = append(counts, count)
	}
	slices.Sort(counts)
	slices.Reverse(counts)
	return counts
}

// Best returns the count of least score, and the highest of those that tie.
func (e Evidence) Best() int {
	counts := e.Counts()
	return counts[Best(0, num.Map(counts, func(count int) float64 { return e[count].Total() }))]
}

// Relate scores a count as far from a known one as own is from other. Between two models
// that were trained further than the rest, only that difference is comparable.
func (e Evidence) Relate(count int, own Score, known int, other Score) {
	e[count] = Score{plus(plus(e[known].Each, 1, own.Each), -1, other.Each), e[known].Charge + own.Charge - other.Charge}
}

// Resample draws the series with replacement, and returns the share of the draws in which
// each count scores best.
func (e Evidence) Resample(rng *rand.Rand) map[int]float64 {
	counts, shares := e.Counts(), map[int]float64{}
	weights := make([]float64, len(e[counts[0]].Each))
	for range tuning.Resamples {
		clear(weights)
		for range weights {
			weights[rng.IntN(len(weights))]++
		}
		best, least := 0, math.Inf(1)
		for _, count := range counts {
			if total := e[count].Charge + kernels.Dot64(weights, e[count].Each); total <= least {
				best, least = count, total
			}
		}
		shares[best]++
	}
	for count := range shares {
		shares[count] /= tuning.Resamples
	}
	return shares
}
