package cluster

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// Best is the paper's assignment rule: the label of least cost, where a tie keeps
// the current one.
func Best(current int, costs []float64) int {
	for label, cost := range costs {
		if cost < costs[current] {
			current = label
		}
	}
	return current
}

// Partition is a labelling of series, in which each label has one code.
type Partition struct {
	Labels []int
	Sizes  []int       // by label
	Sums   []Quadratic // by label
	Codes  []Quadratic // by series
	pinned int         // the first labels, which never merge with one another
	// costs[a][b], for b < a, is how much joining the two raises the deviance:
	// (c_a − c_b)ᵀ (H_a⁻¹ + H_b⁻¹)⁻¹ (c_a − c_b). It is NaN until it is needed.
	costs [][]float64
}

// NewPartition copies the labels.
func NewPartition(labels []int, count, pinned int, codes []Quadratic) *Partition {
	p := &Partition{Labels: slices.Clone(labels), Codes: codes, pinned: pinned, Sums: make([]Quadratic, count)}
	p.tally()
	return p
}

// Count is the number of labels.
func (p *Partition) Count() int { return len(p.Sums) }

func (p *Partition) tally() {
	p.Sizes, p.costs = make([]int, p.Count()), nil
	for label := range p.Sums {
		p.Sums[label] = Flat(len(p.Codes[0].B))
	}
	for i, label := range p.Labels {
		p.Sums[label].Add(1, p.Codes[i])
		p.Sizes[label]++
	}
}

// Centres returns each label's best code.
func (p *Partition) Centres() [][]float64 { return num.Map(p.Sums, Quadratic.Minimiser) }

// Cheapest returns the pair to join next, with b < a, and the cost of doing so.
func (p *Partition) Cheapest() (a, b int, cost float64) {
	if p.costs == nil {
		p.costs = num.Map(num.UpTo(p.Count()), func(i int) []float64 { return num.Filled(i, math.NaN()) })
	}
	least := num.Map(p.Sums, Quadratic.minimum)
	a, b, cost = p.Count()-1, 0, math.Inf(1)
	for i := p.pinned; i < len(p.costs); i++ {
		for j := range p.costs[i] {
			if math.IsNaN(p.costs[i][j]) {
				both := Quadratic{plus(p.Sums[i].H, 1, p.Sums[j].H), plus(p.Sums[i].B, 1, p.Sums[j].B)}
				p.costs[i][j] = both.minimum() - least[i] - least[j]
			}
			if p.costs[i][j] < cost {
				a, b, cost = i, j, p.costs[i][j]
			}
		}
	}
	return a, b, cost
}

// Join merges label a, which Cheapest returned, into b.
func (p *Partition) Join(a, b int) {
	p.Sums[b].Add(1, p.Sums[a])
	p.Sizes[b] += p.Sizes[a]
	for i := range p.costs {
		if i > b {
			p.costs[i][b] = math.NaN()
		}
		if i > a {
			p.costs[i] = slices.Delete(p.costs[i], a, a+1)
		}
	}
	num.Fill(p.costs[b], math.NaN())
	p.Sums, p.Sizes, p.costs = slices.Delete(p.Sums, a, a+1), slices.Delete(p.Sizes, a, a+1), slices.Delete(p.costs, a, a+1)
	Dissolve(p.Labels, a, b)
}

// Dissolve gives one label's series to another, and closes the gap in the numbers.
func Dissolve(labels []int, from, into int) {
	for i, label := range labels {
		if label == from {
			label = into
		}
		if labels[i] = label; label > from {
			labels[i]--
		}
	}
}

// Reassign is the paper's assignment on the quadratics. It leaves no label empty.
func (p *Partition) Reassign(units []series.Unit) (moved bool) {
	centres, costs := p.Centres(), make([]float64, p.Count())
	for _, u := range units {
		current := p.Labels[u.Members[0]]
		if u.Pinned || p.Sizes[current] == len(u.Members) {
			continue
		}
		clear(costs)
		for label, centre := range centres {
			for _, i := range u.Members {
				costs[label] += p.Codes[i].At(centre)
			}
		}
		best := Best(current, costs)
		for _, i := range u.Members {
			p.Labels[i] = best
		}
		p.Sizes[current] -= len(u.Members)
		p.Sizes[best] += len(u.Members)
		moved = moved || best != current
	}
	if moved {
		p.tally()
	}
	return moved
}

// Entropy is −2 log of the labels' probability, given the sizes of the environments.
func Entropy(sizes []int, total int) (sum float64) {
	for _, size := range sizes {
		if size > 0 {
			sum -= 2 * float64(size) * math.Log(float64(size)/float64(total))
		}
	}
	return sum
}

// Doubtful lists the few labels that are cheapest to give up, each with the label
// to take its series. The cost is logarithmic, as the deviance of a series is.
func (p *Partition) Doubtful(valuesPerSeries float64, most int) (pairs [][2]int) {
	centres, costs := p.Centres(), map[[2]int]float64{}
	for from := p.pinned; from < len(centres); from++ {
		for to, centre := range centres {
			if to != from && (to < p.pinned || p.Sizes[to] > p.Sizes[from] || p.Sizes[to] == p.Sizes[from] && to < from) {
				values := valuesPerSeries * float64(p.Sizes[from])
				pairs = append(pairs, [2]int{from, to})
				costs[[2]int{from, to}] = values * math.Log1p(max(0, p.Sums[from].At(centre)-p.Sums[from].minimum())/values)
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b [2]int) int { return cmp.Compare(costs[a], costs[b]) })
	return pairs[:min(most, len(pairs))]
}
