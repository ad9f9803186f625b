package discover

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// counting scores labellings of one sample. For N tracks, M labels of sizes Nₑ, codes
// of length C and n independent values, the score is
//
//	discount × deviance + Charge·(C·M·ln n − 2 Σₑ Nₑ ln(Nₑ/N))
type counting struct {
	*fit
	pinned, tracks int
	discount       float64
	values         float64 // that count as independent
	perLabel       float64
	// perDirection is the noise that a forcing field, or a network of many states, absorbs with each further direction
	// that the codes span.
	perDirection float64
	evidence     cluster.Evidence
}

func (c *counting) charge(sizes ...int) float64 {
	return tuning.CountCharge * (c.perLabel*float64(len(sizes)) + cluster.Entropy(sizes, c.tracks))
}

func (c *counting) score(t *train.Trial) cluster.Score {
	each := t.Deviances(c.Engine)
	kernels.Scale64(each, c.discount, each)
	return cluster.Score{Each: each, Charge: c.charge(t.Sizes()...) + tuning.CountCharge*c.perDirection*float64(min(t.Envs-1, t.Code))}
}

// count merges the soft start's labels into environments: as many as the evidence is best
// for, or as were asked for. Where the two agree, so do the results.
func (f *fit) count(soft *train.Trial, from sample) *train.Trial {
	if f.Evidence, f.Counts, f.Scattered, f.Continuum, f.ungrouped = nil, nil, false, false, false; soft.Envs == len(f.known.Names) || f.lawless() {
		return soft
	}
	free := soft.Residuals(f.Engine, true)
	c := &counting{fit: f, pinned: len(f.known.Names), tracks: len(soft.Tracks), discount: free.Discount, values: free.Discount * float64(soft.Values())}
	if c.perLabel = float64(soft.Code) * math.Log1p(c.values); soft.Arch.Forced {
		c.perDirection = free.Discount * float64(soft.Arch.StateSize())
	} else if soft.Loss.Noise().IsDiagonal() {
		c.perDirection = free.Discount * float64(soft.Varying())
	}
	if soft.Filter().Noisy() { // a label can turn the codes toward its own noise in these
		c.perLabel += float64(soft.LooseWeights())
	}
	var t *train.Trial
	if f.Envs == 0 || soft.Trainer.Converges() && f.Envs < soft.Envs {
		t = c.descend(soft.Clone(), free.Codes, 0)
		if c.doubtful(t.Envs) {
			t = f.rematch(t, from)
		}
		if t = c.unite(c.absorb(t), from); f.suspecting && t.Envs > 1 { // before changes pass for scatter
			r, _ := f.readSparingly(t, slices.Sorted(slices.Values(from.members)))
			f.suspected = f.suspected.with(r.cuts())
		}
		t = c.allowScatter(t)
		if len(t.Tracks) > 1 {
			f.Counts = c.evidence.Resample(num.Stream(f.Seed, num.ForResamples))
		}
	}
	if f.Envs > 0 && (t == nil || t.Envs != f.Envs || f.Continuum) {
		evidence := c.evidence
		if t, f.Scattered, f.Continuum = f.rematch(c.descend(soft, free.Codes, f.Envs), from), false, false; evidence != nil {
			c.evidence = evidence
		}
	}
	f.listEvidence(c.evidence)
	return t
}

// listEvidence adds the score of each count to what the fit has to tell.
func (f *fit) listEvidence(scores cluster.Evidence) {
	for _, envs := range scores.Counts() {
		f.Evidence = append(f.Evidence, Evidence{envs, scores[envs].Total()})
	}
}

// descend merges labels from the bottom up, and refits at each level. It returns the level
// that is wanted, or else the best.
func (c *counting) descend(t *train.Trial, codes []cluster.Quadratic, wanted int) (best *train.Trial) {
	c.evidence = cluster.Evidence{}
	for worseLevels, fewest := 0, max(1, c.pinned, wanted); ; {
		c.evidence[t.Envs] = c.score(t)
		if worseLevels++; wanted > 0 || c.evidence.Best() == t.Envs {
			best, worseLevels = t.Clone(), 0
		}
		if t.Envs <= fewest || c.Err() != nil {
			return best
		}
		p := cluster.NewPartition(t.Labels, t.Envs, c.pinned, codes)
		c.merge(p, fewest, worseLevels >= 2)
		codes = c.refit(t, p)
	}
}

// doubtful reports whether a better network might do with fewer labels.
func (c *counting) doubtful(envs int) bool {
	counts := c.evidence.Counts()
	next := slices.Index(counts, envs) + 1
	// Where a track is worth few values, so is all that a network can change.
	gap := min(tuning.DoubtfulGap, tuning.DoubtfulShare*c.values)
	return next < len(counts) && c.evidence[counts[next]].Total()-c.evidence[envs].Total() < gap
}

// merge joins labels, many at a time while that is plainly good, or once the best level
// is plainly behind.
func (c *counting) merge(p *cluster.Partition, fewest int, pastBest bool) {
	start := p.Count()
	for last := 0.0; p.Count() > max(fewest, min(start-1, int(tuning.MergedShare*float64(start)))); {
		a, b, cost := p.Cheapest()
		saved := c.charge(p.Sizes[a], p.Sizes[b]) - c.charge(p.Sizes[a]+p.Sizes[b])
		// On clean data the quadratics overstate every cost, and only a jump is telling.
		good := c.discount*cost < saved || c.discount < tuning.CleanDiscount && cost < tuning.CostJump*last && p.Count() > tuning.FewLabels
		if !good && !pastBest && start-p.Count() >= max(1, start/(2*tuning.FewLabels)) {
			return
		}
		p.Join(a, b)
		last = cost
	}
}

// refit adopts merged labels, and lets the paper's loop repair them. It returns the
// tracks' new quadratics.
func (c *counting) refit(t *train.Trial, p *cluster.Partition) (codes []cluster.Quadratic) {
	p.Reassign(t.Units)
	for repair := 0; ; repair++ {
		if t.Adopt(p); c.Hurried() {
			return p.Codes
		}
		c.Train(t, tuning.Merging)
		p = cluster.NewPartition(t.Labels, t.Envs, c.pinned, t.Residuals(c.Engine, true).Codes)
		if repair == tuning.Repairs || !p.Reassign(t.Units) {
			return p.Codes
		}
	}
}

// absorb tries to do without one label at a time. A trajectory that is alone in some
// region bends the shared weights there, and so looks far from its own environment until
// they have had time to bend back. On a grid each try is costly, and needs some doubt.
func (c *counting) absorb(t *train.Trial) *train.Trial {
	for range tuning.MostAbsorbed {
		if t.Envs <= max(1, c.pinned) || c.Hurried() || len(t.Arch.Grid) > 0 && !c.doubtful(t.Envs) && slices.Min(t.Sizes()) > tuning.LoneTracks {
			break
		}
		p, before := cluster.NewPartition(t.Labels, t.Envs, c.pinned, t.Residuals(c.Engine, true).Codes), t
		if !t.Trainer.Converges() {
			t = t.Clone()
			c.Train(t, tuning.Absorbing) // or more training alone would favour the merge
		}
		toBeat := c.score(t)
		for _, pair := range p.Doubtful(float64(t.Values())/float64(len(t.Tracks)), tuning.AbsorbTries) {
			merged := before.Clone()
			merged.Dissolve(pair[0], pair[1])
			c.Train(merged, tuning.Absorbing)
			if after := c.score(merged); after.Total() < toBeat.Total() {
				c.evidence.Relate(merged.Envs, after, before.Envs, toBeat)
				t = merged
				break
			}
		}
		if t.Envs == before.Envs {
			break
		}
	}
	return t
}

// unite tries a single environment afresh where the starts predict the labels, since the
// labels may only be standing in for regions of one system.
func (c *counting) unite(t *train.Trial, from sample) *train.Trial {
	starts := num.Map(t.Tracks, func(track loss.Track) []float32 { return track.Row(track.Z, 0) })
	if t.Envs == 1 || c.pinned > 1 || t.Anchor != nil || t.Arch.Delay != nil || c.Hurried() || !t.Trainer.Converges() || t.Rough() || !cluster.NeighboursAgree(starts, t.Labels) {
		return t
	}
	trials := slices.Clone(c.Trials)
	one := c.choose(c.under(from, nil, 1).compare(c.candidates(t.Arch.Hidden))[0])
	c.Train(one, tuning.Widening)
	if united, apart := c.score(one), c.score(t); united.Total() < apart.Total() {
		c.evidence.Relate(1, united, t.Envs, apart)
		return one
	}
	c.Trials = trials
	return t
}

// allowScatter asks whether fewer environments, each with some scatter, explain the
// tracks' own codes better than t's do. If a single one does, the trajectories differ by
// degrees, and t's environments are kept as bands of that continuum.
func (c *counting) allowScatter(t *train.Trial) *train.Trial {
	if t.Envs <= max(1, c.pinned) || c.Err() != nil {
		return t
	}
	codes := t.Residuals(c.Engine, true).Codes
	levels, scores := cluster.NewMixture(codes).Coarsen(t.Labels, t.Envs, c.pinned, t.Units)
	// A lower count has the better of its two scores: without scatter, and with it.
	for envs, score := range scores {
		if plain, tried := c.evidence[envs]; envs < t.Envs {
			if c.evidence.Relate(envs, score, t.Envs, scores[t.Envs]); tried && plain.Total() < c.evidence[envs].Total() {
				c.evidence[envs] = plain
			}
		}
	}
	best := scores.Best()
	c.ungrouped = best == 1
	if c.Scattered, c.Continuum = best < t.Envs, best == 1 && t.Envs >= tuning.FewestBands; c.Continuum {
		best = min(t.Envs, tuning.MostBands)
	}
	if best < t.Envs {
		t.Adopt(cluster.NewPartition(levels[best], best, c.pinned, codes))
		c.Train(t, tuning.Merging)
	}
	return t
}
