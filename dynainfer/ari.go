package dynainfer

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
)

// agreement returns the adjusted Rand index against the true labels, if there are any.
func (d *Dataset) agreement(found []predict.Assignment) *float64 {
	if !d.Labelled() {
		return nil
	}
	labels, envs := make([]string, len(found)), make([]int, len(found))
	for i := range labels {
		labels[i], envs[i] = d.Trajectories[i].Label, found[i].Env
	}
	return new(ARI(labels, envs))
}

// ARI returns the adjusted Rand index of two labellings of the same items: 1 if
// they group them alike, and about 0 if they agree only by chance. It panics if
// their lengths differ.
func ARI[A, B comparable](a []A, b []B) float64 {
	if len(a) != len(b) {
		panic("dynainfer: labellings of different lengths")
	}
	type both struct {
		a A
		b B
	}
	inA, inB, inBoth := map[A]int64{}, map[B]int64{}, map[both]int64{}
	var pairsA, pairsB, pairsBoth int64
	for i := range a {
		key := both{a[i], b[i]}
		pairsA, pairsB, pairsBoth = pairsA+inA[a[i]], pairsB+inB[b[i]], pairsBoth+inBoth[key]
		inA[a[i]]++
		inB[b[i]]++
		inBoth[key]++
	}
	if pairsA == pairsBoth && pairsB == pairsBoth {
		return 1
	}
	n := float64(len(a))
	chance := float64(pairsA) * float64(pairsB) / (n * (n - 1) / 2)
	return (float64(pairsBoth) - chance) / (float64(pairsA+pairsB)/2 - chance)
}
