package dynainfer

import "slices"

// split divides the units for Settings.Holdout.
func (f *fit) split() (train, test *Dataset) {
	units := f.known.units
	held := max(1, int(f.settings.Holdout*float64(len(units))+0.5))
	if len(units)-held < max(1, f.settings.Envs) {
		check(badSetting("holdout", "it would leave %d of %d trajectories to train on", max(0, len(units)-held), len(units)))
	}
	var parts [2][]int
	for rank, u := range stream(f.settings.Seed, forHoldout).Perm(len(units)) {
		parts[min(rank/held, 1)] = append(parts[min(rank/held, 1)], units[u].members...)
	}
	slices.Sort(parts[1])
	return f.data.subset(parts[1]), f.data.subset(parts[0]).withoutPins()
}

func (d *Dataset) withoutPins() *Dataset {
	out := d.subset(upTo(len(d.Trajectories)))
	for i := range out.Trajectories {
		out.Trajectories[i].Pin = ""
	}
	return out
}

func (f *fit) scoreHoldout(train, test *Dataset) *Holdout {
	f.ceiling = 1
	pooled := f.settings
	pooled.Strategy, pooled.Envs = AllInOne, 0
	m := f.aside(train, f.settings, nil, 0.7)
	one := f.aside(train.withoutPins(), pooled, &m.arch, 0.9)
	score := func(m *Model) *Scores {
		q, err := m.inquire(f.engine, test, Query{}, true)
		check(err)
		q.prefix, q.pause = firstThird, f.pauseBetweenRuns
		return q.evaluate()
	}
	scores := score(m)
	return &Holdout{len(test.Trajectories), scores.AfterMSE, score(one).AfterMSE, scores.LastValueMSE}
}
