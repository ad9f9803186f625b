package dynainfer

import (
	"slices"
)

// sample is the part of the data that a trial trains on.
type sample struct {
	members   []int // positions in the data, rising
	intervals int   // each series is cut to this many
}

// budget bounds a sample. Discovery costs about the square of the trajectories,
// and gains little from many values of each.
type budget struct{ values, fewest, most int }

func (f *fit) discoveryBudget() budget {
	b := budget{values: 8_000, fewest: 64, most: 200}
	if f.scaling.Channels*f.scaling.Points > mostEstimated {
		b.values, b.fewest = 600_000, 32
	}
	const perEnv = 4
	b.fewest = max(b.fewest, perEnv*f.settings.Envs)
	b.most = max(b.most, b.fewest)
	return b
}

// draw samples the data at random, but has a few trajectories of each label that
// is not absent, and all of wanted.
func (f *fit) draw(b budget, labels, wanted []int) sample {
	const perLabel, shortest = 6, 50
	n, size, samples := len(f.data.Trajectories), f.scaling.Channels*f.scaling.Points, 0.0
	for i := range f.data.Trajectories {
		times := f.data.Trajectories[i].Times
		samples += min(float64(len(times)), 1+(times[len(times)-1]-times[0])/max(f.scaling.MinStep, f.scaling.Step/1e9))
	}
	count := clamp(int(float64(b.values)/(samples/float64(n)*float64(size))), b.fewest, b.most)
	chosen, ofLabel, order := map[int]bool{}, map[int]int{}, stream(f.settings.Seed, forSample).Perm(len(f.known.units))
	// Dealing the first member of every unit first keeps large groups from crowding
	// out the rest.
	dealt := make([]int, 0, n)
	for rank := 0; len(order) > 0; rank++ {
		for _, u := range order {
			dealt = append(dealt, f.known.units[u].members[rank])
		}
		order = slices.DeleteFunc(order, func(u int) bool { return len(f.known.units[u].members) == rank+1 })
	}
	for position, i := range dealt {
		if ofLabel[labels[i]]++; position < count || labels[i] != absent && ofLabel[labels[i]] <= perLabel {
			chosen[i] = true
		}
	}
	for _, i := range wanted {
		chosen[i] = true
	}
	var out sample
	for i := range n {
		if chosen[i] {
			out.members = append(out.members, i)
		}
	}
	const headroom = 2 // lets series of ordinary length stay whole
	out.intervals = max(shortest, headroom*b.values/size/len(out.members))
	if f.scaling.Points == 1 {
		out.intervals = max(out.intervals, denseSamples)
	}
	return out
}

// newTrial pairs dynamics with a sample. Labels are by position in the data.
func (f *fit) newTrial(d *dynamics, from sample, labels []int) *trial {
	t := &trial{dynamics: d, form: lossForm{Horizon: 1}, series: make([]series, len(from.members))}
	f.each(len(t.series), func(_ *worker, i int) {
		tr := &f.data.Trajectories[from.members[i]]
		_, end := measuredSpan(tr)
		s := f.scaling.newSeries(tr, end, d.arch.Hidden, false)
		t.series[i] = s.part(0, min(s.intervals(), from.intervals))
		t.series[i].source = from.members[i]
	})
	for _, i := range from.members {
		t.labels = append(t.labels, labels[i])
	}
	for _, u := range f.known.units {
		own := unit{pinned: u.pinned}
		for _, i := range u.members {
			if at, found := slices.BinarySearch(from.members, i); found {
				own.members = append(own.members, at)
			}
		}
		if own.members != nil {
			t.units = append(t.units, own)
		}
	}
	if d.arch.stateSize() <= mostEstimated && len(d.arch.Grid) == 0 {
		t.form.Noise = guessNoise(t.series, d.arch.States, f.scaling)
		for i := range t.series {
			t.series[i].startEstimates(d.arch.Hidden, t.form.Noise)
		}
	}
	return t
}

// softLabels gives every unit of a sample that is not pinned a label of its own.
func (f *fit) softLabels(from sample) (labels []int, envs int) {
	labels, envs = slices.Clone(f.known.fixed), len(f.known.names)
	for _, u := range f.known.units {
		sampled := slices.ContainsFunc(u.members, func(i int) bool {
			_, found := slices.BinarySearch(from.members, i)
			return found
		})
		if sampled && !u.pinned {
			for _, i := range u.members {
				labels[i] = envs
			}
			envs++
		}
	}
	return labels, envs
}
