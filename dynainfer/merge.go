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

// count merges the soft start's labels from the bottom up, refitting at each
// level, and returns the level with the best evidence, or the one asked for.
func (f *fit) count(t *trial, from sample) *trial {
	f.evidence, f.scattered, f.continuum = nil, false, false
	pinned := len(f.known.names)
	free := f.survey(t, true)
	f.codes = make([][]float64, len(f.data.Trajectories))
	for i, q := range free.codes {
		f.codes[t.series[i].source] = q.minimiser()
	}
	if t.envs == pinned {
		return t
	}
	// The charge is twice the Bayesian information criterion's, since the model's
	// error makes the likelihood optimistic.
	perLabel := float64(t.code) * math.Log(1+free.discount*float64(t.values()))
	charge := func(sizes []int) float64 { return 2 * (perLabel*float64(len(sizes)) + entropy(sizes, len(t.series))) }

	var best *trial
	bestScore, worseLevels, fewest, codes := math.Inf(1), 0, max(1, pinned, f.settings.Envs), free.codes
	for {
		score := free.discount*f.deviance(t) + charge(t.sizes())
		f.evidence = append(f.evidence, Evidence{t.envs, score})
		if worseLevels++; score < bestScore || f.settings.Envs > 0 {
			best, bestScore, worseLevels = t.clone(), score, 0
		}
		if t.envs <= fewest {
			break
		}
		// Merges go many at a time while they are plainly good, and once the best
		// level is plainly behind.
		c := newClusters(t.labels, t.envs, pinned, codes)
		for last := 0.0; len(c.sums) > max(fewest, min(t.envs-1, t.envs*2/3)); {
			a, b, cost := c.cheapest()
			saved := charge([]int{c.sizes[a], c.sizes[b]}) - charge([]int{c.sizes[a] + c.sizes[b]})
			// On clean data the quadratics overstate every cost, and only a jump is telling.
			const clean, jump, few = 0.3, 3, 8
			good := free.discount*cost < saved || free.discount < clean && cost < jump*last && len(c.sums) > few
			if !good && worseLevels < 2 && t.envs-len(c.sums) >= max(1, t.envs/16) {
				break
			}
			c.join(a, b)
			last = cost
		}
		codes = f.refit(t, c)
	}
	if best = f.rematch(best, from); f.settings.Envs > 0 {
		return best
	}
	best = f.absorb(best, func(t *trial) float64 { return free.discount*f.deviance(t) + charge(t.sizes()) })
	return f.allowScatter(best, free.codes)
}

// absorb tries to do without one label at a time. A trajectory that is alone in
// some region bends the shared weights there, and so looks far from its own
// environment until they have had time to bend back.
func (f *fit) absorb(t *trial, score func(*trial) float64) *trial {
	const tries, mostAbsorbed = 3, 4
	pinned := len(f.known.names)
	for range mostAbsorbed {
		if t.envs <= max(1, pinned) || f.hurried() || !f.usesMarquardt(t, false) {
			break
		}
		c, before := newClusters(t.labels, t.envs, pinned, f.survey(t, true).codes), t
		toBeat := score(t)
		for _, pair := range c.doubtful(float64(t.values())/float64(len(t.series)), tries) {
			merged := before.clone()
			merged.dissolve(pair[0], pair[1])
			f.train(merged, absorbing)
			if after := score(merged); after < toBeat {
				// Scores after a change of network are put on the path's scale.
				f.amendEvidence(before.envs, after-toBeat)
				t = merged
				break
			}
		}
		if t == before {
			break
		}
	}
	return t
}

// amendEvidence sets the score of one environment fewer, relative to that of envs.
func (f *fit) amendEvidence(envs int, change float64) {
	at := slices.IndexFunc(f.evidence, func(e Evidence) bool { return e.Envs == envs })
	if at+1 == len(f.evidence) || f.evidence[at+1].Envs != envs-1 {
		f.evidence = slices.Insert(f.evidence, at+1, Evidence{Envs: envs - 1})
	}
	f.evidence[at+1].Score = f.evidence[at].Score + change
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

// dissolve gives one environment's series to another, and drops it.
func (t *trial) dissolve(env, into int) {
	t.dynamics, t.damping = t.withEnvs(slices.Delete(upTo(t.envs), env, env+1)), 0
	for i, label := range t.labels {
		if label == env {
			label = into
		}
		if t.labels[i] = label; label > env {
			t.labels[i]--
		}
	}
}

// refit adopts merged clusters, and lets the paper's loop repair them. It returns
// the series' new quadratics.
func (f *fit) refit(t *trial, c *clusters) []quadratic {
	const repairs = 2
	c.reassign(t.units)
	for repair := 0; ; repair++ {
		t.adopt(c)
		if f.pauseBetweenRuns(); f.hurried() {
			return c.codes
		}
		f.train(t, merging)
		c = newClusters(t.labels, t.envs, c.pinned, f.survey(t, true).codes)
		if repair == repairs || !c.reassign(t.units) {
			return c.codes
		}
	}
}
