package series

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Grain estimates the variance of the noise in each of a field's first channels, or gives 0 where
// too few cells were measured. Fourth differences along the last axis cancel a smooth field, and
// those of the change between frames cancel a rough one that is slow.
func (s *Series) Grain(channels int, grid []int) []float64 {
	points, width := num.Product(grid), grid[len(grid)-1]
	lines, variances := points/width, make([]float64, channels)
	for c := range variances {
		for lag := range min(2, len(s.Sample)) {
			var sizes []float64
			for _, line := range num.Spread((len(s.Sample)-lag)*lines, num.CeilDiv(tuning.GrainCells, width)) {
				at := line/lines*s.Size + c*points + line%lines*width
				sizes = appendGrains(sizes, min(width, tuning.GrainCells), func(j int) float32 {
					if lag == 0 {
						return s.X[at+j]
					}
					return (s.X[at+j+s.Size] - s.X[at+j]) / math.Sqrt2
				})
			}
			if len(sizes) < tuning.FewestGrains {
				continue
			}
			if own := num.Square(num.Quantile(sizes, 0.5)/num.MedianOfHalfNormal) + tuning.LeastVariance; variances[c] == 0 || own < variances[c] {
				variances[c] = own
			}
		}
	}
	return variances
}

// appendGrains appends the sizes of the fourth divided differences over a line's measured cells,
// scaled to have the deviation of its noise.
func appendGrains(sizes []float64, width int, value func(j int) float32) []float64 {
	var places, values [5]float64
	for j, seen := 0, 0; j < width; j++ {
		v := value(j)
		if num.IsMissing(v) {
			continue
		}
		places[seen%5], values[seen%5] = float64(j), float64(v)
		if seen++; seen < len(places) {
			continue
		}
		sum, squares := 0.0, 0.0
		for i, place := range places {
			product := 1.0
			for _, other := range places {
				if other != place {
					product *= place - other
				}
			}
			sum, squares = sum+values[i]/product, squares+1/(product*product)
		}
		sizes = append(sizes, math.Abs(sum)/math.Sqrt(squares))
	}
	return sizes
}
