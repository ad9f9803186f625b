package cluster

import "slices"

// Segment is a run of a series' intervals under one environment.
type Segment struct{ From, To, Env int }

// Split returns the two segments that meet at a cut and cost least, from the cost
// of each part under every environment. It also returns that cost over the least
// that one environment has for both parts.
func Split(cut, intervals int, before, after []float64) (segments []Segment, ratio float64) {
	first, second := Best(0, before), Best(0, after)
	ratio = (before[first] + after[second]) / slices.Min(plus(before, 1, after))
	return []Segment{{0, cut, first}, {cut, intervals, second}}, ratio
}
