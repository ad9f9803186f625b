package clock

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/parallel"
)

// Options steer Fit and Adapt.
type Options struct {
	Envs   int // 0 to choose
	Seed   uint64
	Pool   *parallel.Pool
	Doses  []bool      // by input; nil for none
	Halted func() bool // once true, the best so far is returned quickly; the pool's workers call it
}

// Evidence is the score of a count. Lower is better.
type Evidence struct {
	Envs  int
	Score float64
}

// Report is what a fit found of its data. Slices are by position in the data.
type Report struct {
	Labels    []int // fixed labels come first, and the rest by first appearance
	Evidence  []Evidence
	Counts    map[int]float64 // the share of resamples that find each count, if it was chosen
	Continuum bool            // there are several groups, but no gaps between them
	Codes     [][]float64
	// HeldOut has the forecasts from series.FirstThird by models that had not seen the
	// trajectory, laid out as States, with NaN in the prefix.
	HeldOut [][]float64
}

// Suits reports whether Fit can take the data: no grid, few enough channels and inputs
// to leave each channel some knots, and enough trajectories that last.
func Suits(d *series.Data) bool {
	lasting := 0
	for _, tr := range d.Trajectories {
		if span := tr.Times[len(tr.Times)-1] - tr.Times[0]; !(span < series.MaxMagnitude) {
			return false
		} else if span > 0 && series.FirstThird(tr) < tr.MeasuredEnd() {
			lasting++
		}
	}
	return num.Product(d.Grid) == 1 && len(d.Channels) <= tuning.ClockChannels && lasting >= tuning.ClockLeastSeries &&
		mostKnots(len(d.Channels), len(d.Inputs)) >= tuning.ClockLeastKnots
}

// fitting is the data of one fit, sorted by content so that its order changes nothing.
type fitting struct {
	Options
	trs    []*series.Trajectory
	order  []int // their positions in the data
	units  []unit
	pinned int // labels
	folds  []int
	thrift int    // divides the exemplars and the trials where few patterns repeat
	plain  []Warp // by channel, the units of errors
	report *Report
	// withOffsets, if not nil, gives spaces in which offsets count.
	withOffsets func() [parts]Space
}

func newFitting(d *series.Data, known *series.Labelling, o Options) *fitting {
	if known == nil {
		known = series.Grouped(d, series.ByNone)
	}
	n := len(d.Trajectories)
	f := &fitting{Options: o, order: num.UpTo(n), pinned: len(known.Names), thrift: 1, folds: make([]int, n)}
	f.report = &Report{Labels: make([]int, n), Codes: make([][]float64, n), HeldOut: make([][]float64, n)}
	slices.SortStableFunc(f.order, func(i, j int) int {
		a, b := d.Trajectories[i], d.Trajectories[j]
		return cmp.Or(slices.Compare(a.Times, b.Times), slices.Compare(a.States, b.States), slices.Compare(a.Inputs, b.Inputs),
			cmp.Compare(known.Fixed[i], known.Fixed[j]), cmp.Compare(a.Group, b.Group))
	})
	f.trs = d.Subset(f.order).Trajectories
	place := make([]int, n)
	for i, position := range f.order {
		place[position] = i
	}
	for _, u := range known.Units {
		members := num.Map(u.Members, func(position int) int { return place[position] })
		slices.Sort(members)
		f.units = append(f.units, unit{members, known.Fixed[u.Members[0]]})
	}
	slices.SortFunc(f.units, func(a, b unit) int { return a.members[0] - b.members[0] })
	// A unit's members are alike, so they are held out together if there are units enough.
	if f.folds = series.RandomLabels(n, tuning.ClockFolds, o.Seed); len(f.units) >= 2*tuning.ClockFolds {
		for u, fold := range series.RandomLabels(len(f.units), tuning.ClockFolds, o.Seed) {
			for _, i := range f.units[u].members {
				f.folds[i] = fold
			}
		}
	}
	return f
}

func (f *fitting) halted() bool { return f.Halted != nil && f.Halted() }

// stride is the number of trajectories to each exemplar.
func (f *fitting) stride() int { return max(f.thrift, num.CeilDiv(len(f.trs), tuning.ClockExemplars)) }

// Fit learns a model of data that Suits. Units share a label, and pinned ones keep theirs.
// The count is lowered if there are too few units for it.
func Fit(d *series.Data, known *series.Labelling, o Options) (*Model, *Report) {
	f := newFitting(d, known, o)
	m := &Model{Axis: newAxis(f.trs, len(d.Channels), len(d.Inputs))}
	m.Axis.Doses = o.Doses
	m.Ranges = f.widen(num.Filled(len(d.Channels), [2]float64{math.Inf(1), math.Inf(-1)}))
	learners := f.learn(m)
	patterns := map[*pattern]bool{}
	for _, s := range learners[0].data {
		patterns[s.pattern] = true
	}
	f.thrift = num.CeilDiv(len(patterns), tuning.ClockFactors)
	trials := f.blend(m, learners)
	for _, l := range learners {
		shorten(l.Scatter)
		l.infer(nil)
	}
	m.Spaces, f.withOffsets = learners[0].spaces(false), func() [parts]Space { return learners[0].spaces(true) }
	f.group(m, trials, num.Map(learners, func(l *learner) [][]float64 { return l.Exemplars }))
	return m, f.report
}

// widen returns ranges that also hold the data.
func (f *fitting) widen(ranges [][2]float64) [][2]float64 {
	ranges = slices.Clone(ranges)
	for _, tr := range f.trs {
		for j, v := range tr.States {
			if r := &ranges[j%len(ranges)]; !math.IsNaN(v) {
				r[0], r[1] = min(r[0], v), max(r[1], v)
			}
		}
	}
	for c, r := range ranges {
		if r[0] > r[1] {
			ranges[c] = [2]float64{}
		}
	}
	return ranges
}

// learn gives the model a population without a warp, and one with the likeliest knee.
// The latter comes first if it is the likelier by a standard error.
func (f *fitting) learn(m *Model) []*learner {
	places := []float64{-1}
	if slices.ContainsFunc(m.Ranges, func(r [2]float64) bool { return r[0] >= 0 && r[1] > r[0] }) && !f.halted() {
		places = append(places, tuning.ClockKnees...)
	}
	all, costs := make([]*learner, len(places)), make([][]float64, len(places))
	f.Pool.Run(len(all), func(_, j int) {
		l := newLearner(&m.Axis, f.trs, places[j])
		for step := 0; step < tuning.ClockSteps && (step == 0 || !f.halted()); step++ {
			l.step()
		}
		all[j], costs[j] = l, l.costs
		for i, s := range l.data {
			for c, rows := range s.rows {
				for _, k := range rows {
					costs[j][i] -= 2 * l.Channels[c].logSlope(f.trs[i].States[k*len(s.rows)+c])
				}
			}
		}
	})
	f.plain = num.Map(all[0].Channels, func(ch Channel) Warp { return ch.Warp })
	if len(all) > 1 {
		bent := 1 + least(num.Map(costs[1:], func(own []float64) float64 { return stat.Mean(own, nil) }))
		gain, deviation := stat.MeanStdDev(plus(costs[0], -1, costs[bent]), nil)
		if all = []*learner{all[0], all[bent]}; gain > stat.StdErr(deviation, float64(len(f.trs))) {
			slices.Reverse(all)
		}
	}
	m.Populations = num.Map(all, func(l *learner) *Population { return l.Population })
	return all
}

// encode returns a mixture that has the data's codes, and no environment yet.
func (f *fitting) encode(m *Model) mixture {
	w := m.NewWorker()
	points := num.Map(f.trs, func(tr *series.Trajectory) point { return w.point(w.query(tr, len(tr.Times), nil)) })
	return mixture{spaces: m.Spaces, frozen: m.Envs() > 0, points: points, units: f.units}
}

// group appends the environments of the data to the model, with some of the trajectories'
// coefficients under each population as their exemplars.
func (f *fitting) group(m *Model, trials []trial, coefficients [][][]float64) {
	old, base := len(m.Environments), f.encode(m)
	tried, best := f.search(base, tuning.ClockStarts)
	f.report.Evidence = num.Map(tried, func(t *mixture) Evidence { return Evidence{len(t.envs), t.score} })
	// Offsets never raise the count, but break the ties in a given one that the rest does not bear out.
	if f.withOffsets != nil && slices.ContainsFunc(tried, func(t *mixture) bool { return t.score < best.score }) {
		m.Spaces = f.withOffsets()
		base = f.encode(m)
		tried, best = f.search(base, tuning.ClockStarts)
	}
	if f.Envs == 0 {
		f.report.Counts = f.resample(base, len(best.envs))
	}
	f.report.Continuum = len(best.envs) > 1 && (best.gapless() || len(tried[0].envs) == 1 && tried[0].score <= best.score)

	for u, label := range best.labels() {
		for _, i := range f.units[u].members {
			f.report.Labels[f.order[i]], f.report.Codes[f.order[i]] = label, slices.Concat(base.points[i].code[:]...)
		}
	}
	numbered := num.UpTo(f.pinned)
	for _, label := range slices.Concat(f.report.Labels, num.UpTo(len(best.envs))) {
		if !slices.Contains(numbered, label) {
			numbered = append(numbered, label)
		}
	}
	f.report.Labels = num.Map(f.report.Labels, func(label int) int { return slices.Index(numbered, label) })
	m.Spaces, m.Environments = best.spaces, slices.Concat(m.Environments, num.Map(numbered, func(e int) Environment { return best.envs[e] }))

	levels, stride := make([][]float64, len(numbered)), f.stride()
	for _, p := range m.Populations {
		p.Exemplars = slices.Clone(p.Exemplars[:len(m.Labels)])
	}
	for i, position := range f.order {
		label := f.report.Labels[position]
		if len(levels[label])%stride == 0 {
			m.Labels = append(slices.Clip(m.Labels), old+label)
			for j, p := range m.Populations {
				p.Exemplars = append(p.Exemplars, shorten(coefficients[j][i]))
			}
		}
		levels[label] = append(levels[label], math.Log(max(trials[i].level, 1e-6)))
	}
	if tolerance := setLevels(m.Environments[old:], levels); old == 0 {
		m.Tolerance, m.First = tolerance, len(m.Labels)
	}
	for e := old; old > 0 && e < len(m.Environments); e++ {
		m.Environments[e].Ranges = f.widen(m.Ranges)
	}
}

// setLevels gives each environment the median of its log levels, and returns how far above
// that an ordinary one may lie. Only those above count: a good fit is no alarm.
func setLevels(envs []Environment, levels [][]float64) (tolerance float64) {
	var excess []float64
	for e, own := range levels {
		median := num.Quantile(own, 0.5)
		envs[e].Level = math.Exp(median)
		for _, level := range own {
			if level > median {
				excess = append(excess, level-median)
			}
		}
	}
	// The 0.8 quantile of a half normal is 1.28 deviations. Tails are heavier than normal ones.
	tails := distuv.StudentsT{Sigma: num.Quantile(excess, 0.8) / 1.28, Nu: num.Clamp(float64(len(excess)), 3, tuning.ClockTails)}
	return tails.Quantile(1 - tuning.ClockFalseAlarm)
}

// shorten rounds values in place to the digits that are worth storing.
func shorten(values []float64) []float64 {
	var text []byte
	for i, v := range values {
		text = strconv.AppendFloat(text[:0], v, 'e', 7, 64)
		values[i], _ = strconv.ParseFloat(string(text), 64) // what was just formatted parses
	}
	return values
}

// Adapt returns a model with further environments for d, which has the model's channels and
// inputs and may be of any size. The labels of known and of the report count from the first
// new one. The axis, the populations and the spaces of the codes stay as they are.
func (m *Model) Adapt(d *series.Data, known *series.Labelling, o Options) (*Model, *Report) {
	f := newFitting(d, known, o)
	coefficients := num.Map(m.Populations, func(p *Population) [][]float64 {
		own := *p
		l := learner{Population: &own, axis: &m.Axis, data: p.samples(&m.Axis, f.trs)}
		l.infer(nil)
		return l.Exemplars
	})
	out, w, trials := *m, m.NewWorker(), make([]trial, len(f.trs))
	out.Populations = num.Map(m.Populations, func(p *Population) *Population { return new(*p) })
	for i, tr := range f.trs {
		trials[i].level = w.level(w.query(tr, len(tr.Times), nil))
	}
	f.group(&out, trials, coefficients)
	return &out, f.report
}
