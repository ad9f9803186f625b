package discover

import (
	"cmp"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// sample is the part of the data that a trial trains on.
type sample struct {
	members   []int // positions in the data, in series.Data.Order
	intervals int   // each series is cut to this many
}

func (f *fit) budget() tuning.Budget {
	b := tuning.SmallStateBudget
	if sc := f.scaling; sc.Points > 1 && sc.States()*sc.Points > smooth.MaxStates {
		b = tuning.LargeStateBudget
	} else if sc.States() > tuning.FewChannels {
		b = tuning.ManyStateBudget
	}
	b.Fewest = max(b.Fewest, tuning.SampledPerEnv*f.Envs)
	b.Most = max(b.Most, b.Fewest)
	return b
}

// coverData finds environments on a sample. Where that is not all the data, it labels
// the rest, tries again with what the sample missed, and moves to a larger sample that
// has every environment.
func (f *fit) coverData(find func(sample) *train.Trial) *train.Trial {
	b := f.budget()
	from := f.draw(b, f.known.Fixed, nil)
	t := find(from)
	cut := slices.ContainsFunc(t.Tracks, func(track loss.Track) bool { return track.Intervals() == from.intervals })
	if len(from.members) == len(f.data.Trajectories) && !cut || f.Hurried() {
		return t
	}
	labels, missed := f.labelAll(t)
	for attempt := 1; attempt < tuning.SampleAttempts && f.Strategy == Infer && !f.Hurried(); attempt++ {
		missed = slices.DeleteFunc(missed, func(i int) bool { return slices.Contains(from.members, i) })
		if len(missed) < 2 {
			break
		}
		envs := t.Envs
		from = f.draw(b, f.known.Fixed, append(from.members, missed[:min(len(missed), tuning.MissedAtOnce)]...))
		t = find(from)
		if labels, missed = f.labelAll(t); t.Envs <= envs {
			break
		}
	}
	if f.Hurried() {
		return t
	}
	for i := range t.Tracks {
		labels[t.Tracks[i].Source] = t.Labels[i]
	}
	wider := f.newTrial(t.Dynamics, f.draw(b.Times(tuning.PolishSample), labels, nil), labels)
	if t.Trainer.Converges() && !wider.Trainer.Converges() {
		return t
	}
	wider.Loss = t.Loss
	return wider
}

// labelAll assigns the whole data set. It also returns the trajectories that no
// environment explains: the worst few, then the rest at random.
func (f *fit) labelAll(t *train.Trial) (labels, missed []int) {
	assignments := f.assign(f.query(f.calibrate(t), series.Whole))
	for i, a := range assignments {
		if labels = append(labels, a.Env); a.Unexplained {
			missed = append(missed, i)
		}
	}
	slices.SortStableFunc(missed, func(a, b int) int { return cmp.Compare(assignments[b].Loss, assignments[a].Loss) })
	missed = missed[:max(0, len(missed)-int(tuning.FalselyMissed*float64(len(labels))))]
	rest := missed[min(tuning.MissedAtOnce/4, len(missed)):]
	num.Stream(f.Seed, num.ForSample).Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return labels, missed
}

// units returns the known ones in an order that does not depend on the data's. The paper's
// start takes them as they come.
func (f *fit) units() []series.Unit {
	if f.Network.Single {
		return f.known.Units
	}
	if f.ordered == nil || f.orderedOf != f.known {
		f.ordered, f.orderedOf = f.known.Ordered(f.data.Order()), f.known
	}
	return f.ordered.Units
}

// draw samples the data at random, but has a few trajectories of each label that is
// not absent, and all of wanted.
func (f *fit) draw(b tuning.Budget, labels, wanted []int) (out sample) {
	sc, n, knots := f.scaling, len(f.data.Trajectories), 0.0
	size := sc.States() * sc.Points
	for _, i := range f.data.Order() {
		tr := f.data.Trajectories[i]
		knots += min(float64(len(tr.Times)), 1+(tr.Times[len(tr.Times)-1]-tr.Times[0])/max(sc.MinStep, sc.Step/1e9))
	}
	count := num.Clamp(int(float64(b.Values)/(knots/float64(n)*float64(size))), b.Fewest, b.Most)
	chosen, units := make([]bool, n), f.units()
	for _, i := range wanted {
		chosen[i] = true
	}
	// Dealing the first member of every unit first keeps large groups from crowding
	// out the rest.
	ofLabel, order, dealt := make([]int, slices.Max(labels)+1), num.Stream(f.Seed, num.ForSample).Perm(len(units)), 0
	for rank := 0; len(order) > 0; rank++ {
		for _, u := range order {
			i := units[u].Members[rank]
			if labels[i] != num.Absent {
				ofLabel[labels[i]]++
			}
			if dealt++; dealt <= count || labels[i] != num.Absent && ofLabel[labels[i]] <= tuning.SampledPerLabel {
				chosen[i] = true
			}
		}
		order = slices.DeleteFunc(order, func(u int) bool { return len(units[u].Members) == rank+1 })
	}
	out.members = slices.DeleteFunc(slices.Clone(f.data.Order()), func(i int) bool { return !chosen[i] })
	// Twice the budget lets series of ordinary length stay whole.
	if out.intervals = max(tuning.ShortestCut, 2*b.Values/size/len(out.members)); sc.Points == 1 {
		out.intervals = max(out.intervals, tuning.DenseSamples)
	}
	return out
}

// newTrial pairs dynamics with a sample. Labels are by position in the data.
func (f *fit) newTrial(d *model.Dynamics, from sample, labels []int) *train.Trial {
	all, builders := make([]series.Series, len(from.members)), make([]series.Builder, f.Pool.Size())
	f.Each(len(all), func(w *flow.Worker, i int) {
		b, tr := &builders[w.Index], f.data.Trajectories[from.members[i]]
		b.Scaling, b.Hidden = f.scaling, d.Arch.Hidden
		whole := b.Series(tr, series.Whole(tr))
		all[i] = whole.Part(0, min(whole.Intervals(), from.intervals))
		all[i].Source = from.members[i]
	})
	form := loss.Form{Horizon: 1}
	if diagonal := f.Stated == nil && loss.Diagonal(d.Base); loss.CanEstimate(d.Base, diagonal) {
		form.Noise = loss.GuessNoise(all, f.scaling)
		form.Noise.Untied, form.Noise.Diagonal = f.Stated != nil || d.Arch.Equation != nil, diagonal
	}
	t := &train.Trial{Loss: form.New(), Scaling: f.scaling, Stiffens: f.Network.Substeps == 0, Filters: !f.FromStart || d.Arch.Hidden > 0, Units: series.Restrict(f.units(), from.members)}
	for i, source := range from.members {
		// A label is out of range only once the fit has failed.
		t.Tracks, t.Labels = append(t.Tracks, t.Loss.Track(all[i], &d.Arch, &builders[0].Arena)), append(t.Labels, min(labels[source], d.Envs-1))
	}
	t.Use(d)
	return t
}

// softLabels gives every unit of a sample that is not pinned a label of its own.
func (f *fit) softLabels(from sample) (labels []int, envs int) {
	labels, envs = slices.Clone(f.known.Fixed), len(f.known.Names)
	for _, u := range series.Restrict(f.units(), from.members) {
		if !u.Pinned {
			for _, at := range u.Members {
				labels[from.members[at]] = envs
			}
			envs++
		}
	}
	return labels, envs
}
