package discover

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// counting scores labellings of one sample. For N tracks, M labels of sizes Nₑ, codes
// of length C and n independent values, the score is
//
//	discount × deviance + Charge·(C·M·ln n − 2 Σₑ Nₑ ln(Nₑ/N))
type counting struct {
	*fit
	pinned, tracks int
	discount       float64
	perLabel       float64
	// perDirection is the noise that a forcing field absorbs with each further direction
	// that the codes span.
	perDirection float64
}

func (c *counting) charge(sizes ...int) float64 {
	return tuning.CountCharge * (c.perLabel*float64(len(sizes)) + cluster.Entropy(sizes, c.tracks))
}

func (c *counting) score(t *train.Trial) float64 {
	return c.discount*t.Deviance(c.Engine) + c.charge(t.Sizes()...) + tuning.CountCharge*c.perDirection*float64(min(t.Envs-1, t.Code))
}

// count merges the soft start's labels from the bottom up, refitting at each level, and
// returns the level with the best evidence, or the one asked for.
func (f *fit) count(t *train.Trial, from sample) *train.Trial {
	if f.Evidence, f.Scattered, f.Continuum = nil, false, false; t.Envs == len(f.known.Names) {
		return t
	}
	free := t.Residuals(f.Engine, true)
	c := &counting{fit: f, pinned: len(f.known.Names), tracks: len(t.Tracks), discount: free.Discount}
	if c.perLabel = float64(t.Code) * math.Log1p(free.Discount*float64(t.Values())); t.Arch.Forced {
		c.perDirection = free.Discount * float64(t.Arch.StateSize())
	}
	var best *train.Trial
	bestScore, worseLevels, fewest, codes := math.Inf(1), 0, max(1, c.pinned, f.Envs), free.Codes
	for {
		score := c.score(t)
		f.Evidence = append(f.Evidence, Evidence{t.Envs, score})
		if worseLevels++; score < bestScore || f.Envs > 0 || best == nil {
			best, bestScore, worseLevels = t.Clone(), score, 0
		}
		if t.Envs <= fewest || f.Err() != nil {
			break
		}
		p := cluster.NewPartition(t.Labels, t.Envs, c.pinned, codes)
		c.merge(p, fewest, worseLevels >= 2)
		codes = c.refit(t, p)
	}
	if c.doubtful(best.Envs) || f.Envs > 0 {
		best = f.rematch(best, from)
	}
	if f.Envs > 0 {
		return best
	}
	return c.allowScatter(c.unite(c.absorb(best), from))
}

// doubtful reports whether a better network might do with fewer labels.
func (c *counting) doubtful(envs int) bool {
	at := slices.IndexFunc(c.Evidence, func(e Evidence) bool { return e.Envs == envs })
	return at+1 < len(c.Evidence) && c.Evidence[at+1].Score-c.Evidence[at].Score < tuning.DoubtfulGap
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
// they have had time to bend back.
func (c *counting) absorb(t *train.Trial) *train.Trial {
	for range tuning.MostAbsorbed {
		if t.Envs <= max(1, c.pinned) || c.Hurried() {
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
			if after := c.score(merged); after < toBeat {
				c.amendEvidence(before.Envs, merged.Envs, after-toBeat)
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
	if t.Envs == 1 || c.pinned > 1 || t.Anchor != nil || c.Hurried() || !t.Trainer.Converges() || t.Rough() || !cluster.NeighboursAgree(starts, t.Labels) {
		return t
	}
	trials := slices.Clone(c.Trials)
	one := c.choose(c.under(from, nil, 1).compare(c.candidates(t.Arch.Hidden))[0])
	c.Train(one, tuning.Widening)
	if change := c.score(one) - c.score(t); change < 0 {
		c.amendEvidence(t.Envs, 1, change)
		return one
	}
	c.Trials = trials
	return t
}

// amendEvidence sets the score of a lower count, relative to that of a higher one.
// Further training on the way leaves only such differences comparable.
func (c *counting) amendEvidence(higher, lower int, change float64) {
	find := func(envs int) (int, bool) {
		return slices.BinarySearchFunc(c.Evidence, envs, func(e Evidence, envs int) int { return envs - e.Envs })
	}
	from, _ := find(higher)
	at, found := find(lower)
	if !found {
		c.Evidence = slices.Insert(c.Evidence, at, Evidence{Envs: lower})
	}
	c.Evidence[at].Score = c.Evidence[from].Score + change
}

// allowScatter asks whether fewer environments, each with some scatter, explain the
// tracks' own codes better than t's do. If a single one does, the trajectories differ by
// degrees, and t's environments are kept as bands of that continuum.
func (c *counting) allowScatter(t *train.Trial) *train.Trial {
	if t.Envs <= max(1, c.pinned) || c.Err() != nil {
		return t
	}
	codes := t.Residuals(c.Engine, true).Codes
	levels, best := cluster.NewMixture(codes).Coarsen(t.Labels, t.Envs, c.pinned, t.Units)
	if c.Scattered, c.Continuum = best < t.Envs, best == 1 && t.Envs >= tuning.FewestBands; c.Continuum {
		best = min(t.Envs, tuning.MostBands)
	}
	if best < t.Envs {
		t.Adopt(cluster.NewPartition(levels[best], best, c.pinned, codes))
		c.Train(t, tuning.Merging)
	}
	return t
}

// dropSwitching takes the tracks that change environment out of training, where they
// would bend the dynamics, raise the noise or keep an environment to themselves.
func (f *fit) dropSwitching(t *train.Trial) *train.Trial {
	for pass := 0; pass < tuning.SwitchPasses && f.Strategy == Infer && t.Trainer.Converges() && !f.Hurried(); pass++ {
		m, sizes, kept := f.calibrate(t), t.Sizes(), num.UpTo(len(t.Tracks))
		m.Calibration.Limit = 0
		segments := m.Segments(f.Engine, t.Score(f.Engine))
		for _, u := range t.Units {
			i, label := u.Members[0], t.LabelOf(u)
			if needed := u.Pinned || len(u.Members) > 1 || f.Envs > 0 && sizes[label] == 1; !needed && segments[i] != nil {
				sizes[label]--
				kept[i] = num.Absent
			}
		}
		kept = slices.DeleteFunc(kept, func(i int) bool { return i == num.Absent })
		// Where many seem to switch, it is the model that is wrong.
		if dropped := len(t.Tracks) - len(kept); dropped == 0 || float64(dropped) > tuning.MostSwitching*float64(len(t.Tracks)) {
			break
		}
		t = t.Keep(kept)
		for env := t.Envs - 1; env >= 0; env-- {
			if sizes[env] == 0 {
				t.Dissolve(env, 0)
			}
		}
		f.Train(t, tuning.Absorbing)
	}
	return t
}
