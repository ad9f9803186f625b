package dynainfer

import (
	"cmp"
	"math"
	"slices"
)

// clusters is a labelling of series, each with a quadratic cost in its label's code.
type clusters struct {
	labels []int
	codes  []quadratic // by series
	sums   []quadratic // by label
	sizes  []int
	pinned int // the first labels, which never merge with one another
	// costs[a][b], for b < a, is how much joining the two raises the deviance:
	// (c_a − c_b)ᵀ (H_a⁻¹ + H_b⁻¹)⁻¹ (c_a − c_b).
	costs [][]float64
}

func newClusters(labels []int, envs, pinned int, codes []quadratic) *clusters {
	c := &clusters{labels: slices.Clone(labels), codes: codes, pinned: pinned, sums: make([]quadratic, envs)}
	c.tally()
	return c
}

func (c *clusters) tally() {
	c.sizes, c.costs = make([]int, len(c.sums)), nil
	for label := range c.sums {
		c.sums[label] = newQuadratic(len(c.codes[0].b))
	}
	for i, label := range c.labels {
		c.sums[label].add(c.codes[i])
		c.sizes[label]++
	}
}

func (c *clusters) centres() [][]float64 {
	centres := make([][]float64, len(c.sums))
	for label, sum := range c.sums {
		centres[label] = sum.minimiser()
	}
	return centres
}

// cheapest returns the pair to join next, with b < a, and the cost of doing so.
func (c *clusters) cheapest() (a, b int, cost float64) {
	if c.costs == nil {
		c.costs = make([][]float64, len(c.sums))
		for i := range c.costs {
			c.costs[i] = filled(i, math.NaN())
		}
	}
	least := make([]float64, len(c.sums))
	for label, sum := range c.sums {
		least[label] = sum.minimum()
	}
	a, b, cost = len(c.sums)-1, 0, math.Inf(1)
	for i := c.pinned; i < len(c.costs); i++ {
		for j := range c.costs[i] {
			if math.IsNaN(c.costs[i][j]) {
				both := quadratic{combined(c.sums[i].h, 1, c.sums[j].h), combined(c.sums[i].b, 1, c.sums[j].b)}
				c.costs[i][j] = both.minimum() - least[i] - least[j]
			}
			if c.costs[i][j] < cost {
				a, b, cost = i, j, c.costs[i][j]
			}
		}
	}
	return a, b, cost
}

// join merges label a, which cheapest returned, into b.
func (c *clusters) join(a, b int) {
	c.sums[b].add(c.sums[a])
	c.sizes[b] += c.sizes[a]
	for i := range c.costs {
		for j := range c.costs[i] {
			if i == b || j == b {
				c.costs[i][j] = math.NaN()
			}
		}
		if i > a {
			c.costs[i] = slices.Delete(c.costs[i], a, a+1)
		}
	}
	c.sums, c.sizes, c.costs = slices.Delete(c.sums, a, a+1), slices.Delete(c.sizes, a, a+1), slices.Delete(c.costs, a, a+1)
	for i, label := range c.labels {
		if label == a {
			c.labels[i] = b
		} else if label > a {
			c.labels[i]--
		}
	}
}

// reassign is the paper's assignment on the quadratics. It leaves no label empty.
func (c *clusters) reassign(units []unit) (moved bool) {
	centres, costs := c.centres(), make([]float64, len(c.sums))
	for _, u := range units {
		current := c.labels[u.members[0]]
		if u.pinned || c.sizes[current] == len(u.members) {
			continue
		}
		clear(costs)
		for label, centre := range centres {
			for _, i := range u.members {
				costs[label] += c.codes[i].at(centre)
			}
		}
		best := leastCost(current, costs)
		for _, i := range u.members {
			c.labels[i] = best
		}
		c.sizes[current] -= len(u.members)
		c.sizes[best] += len(u.members)
		moved = moved || best != current
	}
	if moved {
		c.tally()
	}
	return moved
}

// entropy is −2 log of the labels' probability, given the sizes of the environments.
func entropy(sizes []int, total int) (sum float64) {
	for _, size := range sizes {
		if size > 0 {
			sum -= 2 * float64(size) * math.Log(float64(size)/float64(total))
		}
	}
	return sum
}

// adopt gives a trial the clusters' labels and codes.
func (t *trial) adopt(c *clusters) {
	t.dynamics, t.labels = t.withEnvs(make([]int, len(c.sums))), slices.Clone(c.labels)
	for env, centre := range c.centres() {
		copy(t.ownPart(env), convert[float32](centre))
	}
}

// doubtful lists the few labels that are cheapest to give up, each with the label
// to take its series. The cost is logarithmic, as the deviance of a series is.
func (c *clusters) doubtful(valuesPerSeries float64, most int) (pairs [][2]int) {
	centres, costs := c.centres(), map[[2]int]float64{}
	for from := c.pinned; from < len(centres); from++ {
		for to, centre := range centres {
			if to != from && (to < c.pinned || c.sizes[to] > c.sizes[from] || c.sizes[to] == c.sizes[from] && to < from) {
				values := valuesPerSeries * float64(c.sizes[from])
				pairs = append(pairs, [2]int{from, to})
				costs[[2]int{from, to}] = values * math.Log1p(max(0, c.sums[from].at(centre)-c.sums[from].minimum())/values)
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b [2]int) int { return cmp.Compare(costs[a], costs[b]) })
	return pairs[:min(most, len(pairs))]
}
