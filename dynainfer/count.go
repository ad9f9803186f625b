package dynainfer

import (
	"math"
	"slices"
)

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
	perDirection := free.discount * t.noiseFitted()
	charge := func(sizes []int) float64 { return 2 * (perLabel*float64(len(sizes)) + entropy(sizes, len(t.series))) }
	score := func(t *trial) float64 {
		return free.discount*f.deviance(t) + charge(t.sizes()) + 2*perDirection*float64(min(t.envs-1, t.code))
	}

	var best *trial
	bestScore, worseLevels, fewest, codes := math.Inf(1), 0, max(1, pinned, f.settings.Envs), free.codes
	for {
		own := score(t)
		f.evidence = append(f.evidence, Evidence{t.envs, own})
		if worseLevels++; own < bestScore || f.settings.Envs > 0 {
			best, bestScore, worseLevels = t.clone(), own, 0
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
	return f.allowScatter(f.unite(f.absorb(best, score), from, score))
}

// absorb tries to do without one label at a time. A trajectory that is alone in
// some region bends the shared weights there, and so looks far from its own
// environment until they have had time to bend back.
func (f *fit) absorb(t *trial, score func(*trial) float64) *trial {
	const tries, mostAbsorbed = 3, 4
	pinned := len(f.known.names)
	for range mostAbsorbed {
		if t.envs <= max(1, pinned) || f.hurried() {
			break
		}
		c, before := newClusters(t.labels, t.envs, pinned, f.survey(t, true).codes), t
		if !f.usesMarquardt(t, false) {
			t = t.clone()
			f.train(t, absorbing) // or more training alone would favour the merge
		}
		toBeat := score(t)
		for _, pair := range c.doubtful(float64(t.values())/float64(len(t.series)), tries) {
			merged := before.clone()
			merged.dissolve(pair[0], pair[1])
			f.train(merged, absorbing)
			if after := score(merged); after < toBeat {
				f.amendEvidence(before.envs, merged.envs, after-toBeat)
				t = merged
				break
			}
		}
		if t.envs == before.envs {
			break
		}
	}
	return t
}

// unite tries a single environment afresh where the starts predict the labels, since
// the labels may only be standing in for regions of one system.
func (f *fit) unite(t *trial, from sample, score func(*trial) float64) *trial {
	var starts [][]float32
	for i := range t.series {
		starts = append(starts, t.series[i].z[:t.arch.stateSize()])
	}
	if t.envs == 1 || len(f.known.names) > 1 || t.anchor != nil || f.hurried() || !f.usesMarquardt(t, false) || t.rough(f.scaling) || !startsPredictLabels(starts, t.labels) {
		return t
	}
	entries := len(f.trials)
	one := f.contest(from, make([]int, len(f.data.Trajectories)), 1, f.candidatesWith(t.arch.Hidden), nil)[0]
	chosen := slices.Clone(f.trials[:entries])
	f.release(one)
	f.train(one.trial, widening)
	change := score(one.trial) - score(t)
	if change >= 0 && !one.within(goodForLabels, f.scaling) {
		f.trials = chosen
		return t
	}
	f.amendEvidence(t.envs, 1, min(change, -1))
	return one.trial
}

// amendEvidence sets the score of a lower count, relative to that of a higher one.
// A change of network on the way leaves only such differences comparable.
func (f *fit) amendEvidence(higher, lower int, change float64) {
	find := func(envs int) (int, bool) {
		return slices.BinarySearchFunc(f.evidence, envs, func(e Evidence, envs int) int { return envs - e.Envs })
	}
	from, _ := find(higher)
	at, found := find(lower)
	if !found {
		f.evidence = slices.Insert(f.evidence, at, Evidence{Envs: lower})
	}
	f.evidence[at].Score = f.evidence[from].Score + change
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
