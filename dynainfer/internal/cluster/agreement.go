package cluster

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// NeighboursAgree reports whether a point's nearest neighbour nearly always shares its
// label, far beyond chance.
func NeighboursAgree(points [][]float32, labels []int) bool {
	var matches, chance float64
	for i, point := range points {
		nearest, distance := i, math.Inf(1)
		for j, other := range points {
			if j == i {
				continue
			}
			// Identical points predict nothing unless all of them share the label.
			if d := kernels.SquaredError(point, other); d < distance || d == distance && labels[j] != labels[i] {
				nearest, distance = j, d
			}
			if labels[j] == labels[i] {
				chance += 1 / float64(len(points)-1)
			}
		}
		if labels[nearest] == labels[i] {
			matches++
		}
	}
	n := float64(len(points))
	return matches-chance > tuning.NeighbourAgreement*(n-chance) && matches-chance > 3*math.Sqrt(chance*(1-chance/n)+0.25)
}

// NeighboursExplain returns the share of the codes' variance that a point has in common with its nearest
// neighbour. Among identical points that is the one whose code is farthest.
func NeighboursExplain(points [][]float32, codes [][]float64) float64 {
	var near, usual float64
	for i, point := range points {
		nearest, distance := 0.0, math.Inf(1)
		for j, other := range points {
			off := plus(codes[i], -1, codes[j])
			apart := kernels.Dot64(off, off)
			if d := kernels.SquaredError(point, other); j != i && (d < distance || d == distance && apart > nearest) {
				nearest, distance = apart, d
			}
			usual += apart / float64(len(points)-1)
		}
		near += nearest
	}
	return 1 - near/usual
}
