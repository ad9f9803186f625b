package dynainfer

import (
	"cmp"
	"slices"
)

// discover is the default start: it chooses a network with a code for every
// trajectory, merges the codes into environments, and polishes the result.
func (f *fit) discover() *trial {
	if f.settings.Strategy == Random && f.settings.Envs == 0 {
		// Random labels need a count, and only inference can give one.
		inferring := f.settings
		inferring.Strategy = Infer
		f.settings.Envs = len(f.aside(f.data, inferring, nil, 0.5).names)
		f.applyStrategy()
	}
	t := f.coverData(func(from sample) *trial { return f.count(f.search(from), from) })
	f.dropSwitching(t)
	t = f.widen(t)
	if f.settings.Model == LEADS {
		t = f.toLEADS(t)
	}
	if len(t.arch.Grid) > 0 && f.usesMarquardt(t, false) {
		t.form.Horizon = fieldHorizon
	}
	f.train(t, polishing)
	return t
}

// coverData finds environments on a sample. Where that is not all the data, it
// labels the rest, tries again with what the sample missed, and moves to a larger
// sample that has every environment.
func (f *fit) coverData(find func(sample) *trial) *trial {
	const attempts, missedAtOnce, larger = 4, 40, 4
	b := f.discoveryBudget()
	from := f.draw(b, f.known.fixed, nil)
	t := find(from)
	cut := slices.ContainsFunc(t.series, func(s series) bool { return s.intervals() == from.intervals })
	if len(from.members) == len(f.data.Trajectories) && !cut || f.hurried() {
		return t
	}
	labels, missed := f.labelAll(t)
	for attempt := 1; attempt < attempts && f.settings.Strategy == Infer && !f.hurried(); attempt++ {
		missed = slices.DeleteFunc(missed, func(i int) bool { return slices.Contains(from.members, i) })
		if len(missed) < 2 {
			break
		}
		envs := t.envs
		from = f.draw(b, f.known.fixed, append(from.members, missed[:min(len(missed), missedAtOnce)]...))
		t = find(from)
		if labels, missed = f.labelAll(t); t.envs <= envs {
			break
		}
	}
	for i := range t.series {
		labels[t.series[i].source] = t.labels[i]
	}
	b = budget{larger * b.values, b.fewest, larger * b.most}
	wider := f.newTrial(t.dynamics, f.draw(b, labels, nil), labels)
	if wider.form.Noise != nil && f.usesMarquardt(t, false) && !f.usesMarquardt(wider, false) {
		return t
	}
	wider.form = t.form
	return wider
}

// labelAll assigns the whole data set. It also returns the trajectories that no
// environment explains: the worst few, then the rest at random.
func (f *fit) labelAll(t *trial) (labels, missed []int) {
	const worstFirst = 10
	labels = make([]int, len(f.data.Trajectories))
	losses := map[int]float64{}
	m := f.calibrated(t)
	f.inquire(m, allSamples).each(func(block []verdict) {
		for _, v := range block {
			if labels[v.s.source] = v.Env; v.Unexplained {
				missed, losses[v.s.source] = append(missed, v.s.source), v.Loss
			}
		}
	})
	slices.SortStableFunc(missed, func(a, b int) int { return cmp.Compare(losses[b], losses[a]) })
	rest := missed[min(worstFirst, len(missed)):]
	stream(f.settings.Seed, forSample).Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return labels, missed
}

// toLEADS keeps the labels, and starts f from the mean environment.
func (f *fit) toLEADS(t *trial) *trial {
	a := t.arch
	a.Model, a.Code = LEADS, 0
	d := newDynamics(f.newBase(a), t.envs)
	d.initialise(stream(f.settings.Seed, forWeights), 0, f.settings.InitScale)
	mean := make([]float32, t.own)
	for env := range t.envs {
		for c, v := range t.ownPart(env) {
			mean[c] += v / float32(t.envs)
		}
	}
	t.compose(d.sharedPart(), t.sharedPart(), mean)
	t.dynamics = d
	t.loosen(f.scaling)
	return t
}

// loosen prepares for a model that has lost its fit, whose errors would otherwise
// be taken for noise or outliers.
func (t *trial) loosen(sc *scaling) {
	t.damping = 0
	if n := t.form.Noise; n != nil {
		for c := range n.Process {
			n.Process[c] = max(n.Process[c], roughProcess(sc))
		}
	}
}

// aside fits another model within the session, with a share of its progress.
func (f *fit) aside(data *Dataset, s Settings, only *architecture, share float64) *Model {
	quiet, ceiling := f.quiet, f.ceiling
	defer func() { f.quiet, f.ceiling = quiet, ceiling }()
	f.quiet, f.ceiling = true, f.progress+share*(ceiling-f.progress)
	side := newFit(f.session, data, s)
	side.only = only
	return side.learn()
}
