package discover

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// cuts holds, by position in the data, the samples at which trajectories are divided.
type cuts map[int][]int

// division is a fit to data in which each segment of a trajectory is a trajectory. Every stage
// then labels segments without knowing it.
type division struct {
	*fit
	trial   *train.Trial
	cuts    cuts
	origins []int // of each of its trajectories
	// windowed says that it found regimes within long recordings, which a clock cannot.
	windowed   bool
	regimes    *regimes // if set, they take its place
	wholeError float64  // see errorOn
}

// segment finds the environments and the changes between them, and polishes the model. Changes
// bend the dynamics, raise the noise or keep an environment to themselves, so where it suspects
// some it cuts the trajectories there and starts again.
func (f *fit) segment() *division {
	f.suspecting = !f.Steady && f.Strategy == Infer && len(f.data.Grid) == 0
	windows := f.windows()
	f.racing = windows == nil || len(f.data.Trajectories) >= tuning.FewRecordings
	racing, whole := f.racing, f.divide(nil)
	var linear *regimes
	if windows != nil && (f.lawless() || whole.trial.Rough()) {
		linear = f.findRegimes()
	}
	// Where even regimes leave much of each step to chance, no law with changes will be found.
	if linear.replaces(whole) && (f.lawless() || linear.Error > tuning.RandomShare*num.Square(f.scaling.Change)) {
		whole.regimes = linear
		return whole
	} else if !f.suspecting || f.lawless() {
		return whole.polished()
	}
	whole.suspecting, whole.racing = false, false
	plain := new(*whole.fit)
	plain.Network, plain.SearchHidden = f.Network, false
	if f = plain; plain.addsStates(whole) {
		f = new(*whole.fit)
	}
	suspected := len(f.suspected) > 0 && float64(len(f.suspected)) <= tuning.MostSwitching*float64(len(whole.trial.Tracks))
	if racing && (suspected || windows != nil) && f.doubts(whole.trial) {
		f.race(f.calibrate(whole.trial), raceTerms{margin: -tuning.LawLead})
	}
	var best *division
	needed := false
	if suspected && !f.Hurried() {
		first := plain.divide(f.suspected)
		needed = first.softError < tuning.NeededChanges*whole.softError
		// Unmeasured states can stand in for changes, which are the smaller claim if they leave only noise.
		if best = plain.refine(first, tuning.MostSwitching); f != plain && (best == nil || best.trial.Rough()) {
			best = f.refine(f.divide(f.suspected), tuning.MostSwitching)
		}
	}
	// Changes that leave as much scatter as before were only a way to fit it, unless forecasts need them.
	if best == nil || f == plain && best.trial.Rough() && !whole.trial.Rough() || !needed && best.Scattered && f.Scattered && best.error() > tuning.WindowGain*whole.error() {
		best = cmp.Or(f.refine(whole, tuning.MostSwitching), whole)
	}
	if windows == nil && len(f.suspected) > 0 {
		best = plain.tryThirds(best)
	}
	// Long recordings may all change, or change after the part that was trained on.
	if windows != nil && !f.Hurried() && best.leavesDoubt(f) {
		if other := f.refine(f.divide(windows), 1); other != nil && other.errorOn(f) < tuning.WindowGain*best.errorOn(f) {
			other.windowed, best = true, other
		}
	}
	if linear.replaces(best) {
		best.regimes = linear
	}
	return best
}

// tryThirds cuts every trajectory into thirds where the best division is rough or has a lone environment,
// and returns the better of the two. A code can learn to act late in a trajectory alone, and so hide a
// change, but a third has no such room.
func (f *fit) tryThirds(best *division) *division {
	// Scatter is another cause of both signs, and there more environments would always seem better.
	if best.Scattered || !best.trial.Rough() && slices.Min(best.trial.Sizes()) > tuning.LoneTracks {
		return best
	}
	if f.doubts(best.trial) && best.trial.Loss.Noise().Driven() {
		f.race(f.calibrate(best.trial), best.finalTerms(best.trial))
	}
	if thirds := f.evenly(0, tuning.ShortWindows); thirds != nil && !f.Hurried() {
		if other := f.refine(f.divide(thirds), tuning.MostSwitching); other != nil && f.prefers(other, best) {
			return other
		}
	}
	return best
}

// addsStates reports whether a division has unmeasured states that were not asked for.
func (f *fit) addsStates(d *division) bool { return d.trial.Arch.Hidden > f.Network.Hidden }

// prefers compares two divisions by their readings of the same whole trajectories.
func (f *fit) prefers(d, other *division) bool {
	if f.addsStates(other) {
		return !d.trial.Rough()
	}
	own, others, sources := f.calibrate(d.trial), f.calibrate(other.trial), other.sampled()
	discount := min(own.Calibration.Discount, others.Calibration.Discount)
	score := func(m *predict.Model) float64 {
		m.Calibration.Discount = discount
		total := float64(len(m.Params)) + tuning.CountCharge*float64(m.Envs)*math.Log1p(discount*float64(other.trial.Values()))
		r := f.read(m, num.UpTo(m.Envs), sources)
		for _, source := range sources {
			total += r[source].cost
		}
		return total
	}
	return score(own) < score(others)
}

func (d *division) polished() *division {
	if !d.lawless() {
		d.trial = d.polish(d.trial)
	}
	return d
}

// cut returns a division that has no trial yet.
func (f *fit) cut(at cuts) *division {
	d := &division{fit: new(*f), cuts: at, origins: num.UpTo(len(f.data.Trajectories))}
	if len(at) > 0 {
		d.data, d.origins = f.data.Divide(at)
		var err error
		if d.known, err = d.applyStrategy(); f.failed(err) {
			d.data, d.known = f.data, f.known
		}
	}
	return d
}

// divide runs the search and the count on the data, cut as given.
func (f *fit) divide(at cuts) *division {
	d := f.cut(at)
	d.trial = d.coverData(d.find)
	return d
}

// refine polishes a division, and cuts the data again where its model says that it changes. It
// returns nil if no trajectory does, or more than a share of them seem to.
func (f *fit) refine(d *division, most float64) *division {
	for round := 1; ; round++ {
		next := f.alternateSegments(d.polished(), most)
		if next == nil || next == d || f.Hurried() {
			return next
		}
		// A law or the same cuts leave a new search nothing to find, unless the count has changed.
		if round == tuning.SwitchRounds || (next.trial.Arch.Equation != nil || next.cuts.near(d.cuts)) && next.trial.Envs == d.trial.Envs {
			return next
		}
		d = f.divide(next.cuts)
	}
}

// alternateSegments is the paper's loop with segments for labels.
func (f *fit) alternateSegments(d *division, most float64) *division {
	for pass := 0; d.trial.Envs > 1 && f.Err() == nil && !f.lawless(); pass++ {
		r, envs := f.readSparingly(d.trial, d.sampled())
		at := r.cuts()
		if len(at) == 0 || float64(len(at)) > most*float64(len(r)) {
			break
		}
		if at.near(d.cuts) && len(envs) == d.trial.Envs || pass == tuning.SwitchPasses || f.Hurried() {
			return d
		}
		next := f.recut(d, r, envs)
		if d.cuts != nil && d.error() < tuning.NetworkGain*next.error() { // it lost its way in the longer pieces
			return d
		}
		d = next
	}
	return nil
}

// sampled lists the whole trajectories that the trial has a part of.
func (d *division) sampled() []int {
	return slices.Compact(slices.Sorted(slices.Values(num.Map(d.trial.Pairs(), func(p loss.Pair) int { return d.origins[p.Track.Source] }))))
}

// recut trains a division's model on the segments of a reading, which has only some of its environments.
func (f *fit) recut(old *division, r reading, envs []int) *division {
	d := f.cut(r.cuts())
	if d.Found, d.scaling = old.Found, old.scaling; len(envs) < old.trial.Envs {
		d.Evidence, d.Counts = nil, nil
	}
	labels := make([]int, len(d.origins))
	from := d.draw(d.budget().Times(tuning.PolishSample), d.known.Fixed, nil)
	from.members = slices.DeleteFunc(slices.Clone(d.data.Order()), func(i int) bool { return r[d.origins[i]].segments == nil })
	for _, i := range from.members {
		whole := f.data.Trajectories[d.origins[i]]
		for _, s := range r[d.origins[i]].segments {
			if whole.Times[s.From] <= d.data.Trajectories[i].Times[0] {
				labels[i] = slices.Index(envs, s.Env)
			}
		}
	}
	d.trial = d.newTrial(old.trial.WithEnvs(envs), from, labels)
	d.trial.Loss = old.trial.Loss.Form().New()
	d.Train(d.trial, tuning.Widening)
	return d
}

// with adds the cuts of other trajectories.
func (c cuts) with(more cuts) cuts {
	all := cuts{}
	maps.Copy(all, more)
	maps.Copy(all, c)
	return all
}

// and adds every cut that is more than a margin from its trajectory's own.
func (c cuts) and(more cuts, margin int) cuts {
	all := c.with(more)
	for source, samples := range more {
		for _, sample := range samples {
			if !slices.ContainsFunc(all[source], func(own int) bool { return max(own-sample, sample-own) <= margin }) {
				all[source] = slices.Sorted(slices.Values(append(slices.Clip(all[source]), sample)))
			}
		}
	}
	return all
}

func (c cuts) near(other cuts) bool {
	return maps.EqualFunc(c, other, func(a, b []int) bool {
		return slices.EqualFunc(a, b, func(x, y int) bool { return max(x-y, y-x) <= tuning.SameChange })
	})
}

// windows cuts the long free trajectories evenly, if they are few, or longer than a sample keeps.
func (f *fit) windows() cuts {
	longest := slices.MaxFunc(f.data.Trajectories, func(a, b *series.Trajectory) int { return len(a.Times) - len(b.Times) })
	if !f.suspecting || len(f.data.Trajectories) >= tuning.FewRecordings && len(longest.Times)/f.scaling.Stride <= tuning.DenseSamples {
		return nil
	}
	total := 0
	for _, tr := range f.data.Trajectories {
		total += len(tr.Times)
	}
	return f.evenly(max(tuning.Window*f.scaling.Stride, min(total/tuning.MostWindows, tuning.LongestWindow*f.scaling.Stride)), tuning.FewestWindows)
}

// evenly cuts the free trajectories into windows of a length, if that makes so many. With no
// length, it cuts each into just so many.
func (f *fit) evenly(length, windows int) cuts {
	at := cuts{}
	for _, u := range f.known.Units {
		samples, n := f.data.Trajectories[u.Members[0]].MeasuredEnd(), windows
		if length > 0 {
			n = samples / length
		}
		for k := 1; k < n && n >= windows && samples >= n*tuning.ShortestSwitching*f.scaling.Stride && len(u.Members) == 1 && !u.Pinned; k++ {
			at[u.Members[0]] = append(at[u.Members[0]], samples*k/n)
		}
	}
	if len(at) == 0 {
		return nil
	}
	return at
}

// error is the mean square of a step's.
func (d *division) error() float64 {
	t := d.trial
	return t.Loss.Noise().MeanSquare(train.Total(t.Score(d.Engine)).Squares, t.Values())
}

// errorOn is that on some of the whole trajectories, each segment under its own environment.
func (d *division) errorOn(f *fit) float64 {
	if d.wholeError == 0 {
		q := f.query(f.calibrate(d.trial), series.Whole)
		q.Known = f.known.Ordered(f.data.Order()).Few(tuning.RacedUnits)
		assignments := f.assign(q)
		for _, u := range q.Known.Units {
			d.wholeError += assignments[u.Members[0]].Loss / float64(len(q.Known.Units))
		}
	}
	return d.wholeError
}

// leavesDoubt reports whether the model's own errors are large, or larger than in training.
func (d *division) leavesDoubt(f *fit) bool {
	exact := d.errorOn(f) < num.Square(tuning.GoodForLabels*f.scaling.Change)
	return !exact && (d.trial.Rough() || d.trial.Loss.Noise() == nil || tuning.WindowGain*d.errorOn(f) > d.error())
}

// found returns what the division's fit has to tell, by position in the undivided data. A
// trajectory has the code of its longest part.
func (d *division) found(trajectories int) Found {
	out, longest := d.Found, make([]int, trajectories)
	if d.Codes != nil {
		out.Codes = make([][]float64, trajectories)
	}
	if d.Individuals != nil {
		out.Individuals = map[int]Individual{}
	}
	for i, code := range d.Codes {
		if origin, n := d.origins[i], len(d.data.Trajectories[i].Times); code != nil && n > longest[origin] {
			out.Codes[origin], longest[origin] = code, n
			if own, ok := d.Individuals[i]; ok {
				out.Individuals[origin] = own
			}
		}
	}
	return out
}
