package discover

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/clock"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Clock says whether a clock may stand in for the dynamics.
type Clock int

// The choices.
const (
	NoClock Clock = iota
	ClockIfBetter
	ClockAlways
)

// rival is a clock that races the dynamics. All copies of a fit share it, and it is fitted at first need.
type rival struct {
	members []int // of its sample, in the data
	data    *series.Data
	known   *series.Labelling

	model  *clock.Model
	report *clock.Report
	won    bool
	// united says that one law forecasts most of what all trajectories do.
	united bool
}

// newRival returns nil where there can be no clock.
func (f *fit) newRival() *rival {
	if f.Clock == NoClock || f.only != nil || f.Stated != nil || f.scaling.Angles != nil || !clock.Suits(f.data) {
		return nil
	}
	r := f.clockSample()
	if r.won = f.Clock == ClockAlways; !clock.Suits(r.data) {
		return nil
	}
	return r
}

func (f *fit) clockSample() *rival {
	members := slices.Sorted(slices.Values(f.draw(tuning.ClockBudget, f.known.Fixed, nil).members))
	return &rival{members: members, data: f.data.Subset(members), known: &series.Labelling{
		Units: series.Restrict(f.units(), members), Fixed: num.Map(members, func(i int) int { return f.known.Fixed[i] }), Names: f.known.Names,
	}}
}

func (f *fit) clockOptions() clock.Options {
	return clock.Options{Envs: f.Envs, Seed: f.Seed, Pool: f.Pool, Halted: f.Late, Doses: num.Map(f.scaling.Timings, func(t series.Timing) bool { return t.Dose })}
}

func (f *fit) fitClock() *rival {
	if r := f.rival; r.model == nil {
		r.model, r.report = clock.Fit(r.data, r.known, f.clockOptions())
		f.Session.Hurried() // to note a cut
	}
	return f.rival
}

// underShapes returns a search under a clock's groups, or nil. In stiff dynamics a single trajectory
// may fix none of the slow rates across its path, and those must be right for long steps to be stable.
func (f *fit) underShapes(from sample) *search {
	side := *f
	if side.rival = cmp.Or(f.rival, f.clockSample()); !clock.Suits(side.rival.data) {
		return nil
	}
	q := f.query(predict.ByClock(side.fitClock().model, f.scaling, 1), series.Whole)
	q.Known = f.known.Only(slices.Sorted(slices.Values(from.members)))
	assignments, taken := f.assign(q), num.UpTo(len(f.known.Names))
	labels := num.Map(from.members, func(i int) int {
		if !slices.Contains(taken, assignments[i].Env) {
			taken = append(taken, assignments[i].Env)
		}
		return slices.Index(taken, assignments[i].Env)
	})
	return f.under(from, labels, len(taken))
}

// lawless reports whether the clock has won.
func (f *fit) lawless() bool { return f.rival != nil && f.rival.won }

// Hurried also skips what is left of the dynamics once they have lost.
func (f *fit) Hurried() bool { return f.Session.Hurried() || f.lawless() }

// doubts reports whether a trial leaves enough unexplained that a clock might do better.
func (f *fit) doubts(t *train.Trial) bool {
	if f.rival == nil || f.Hurried() {
		return false
	}
	n := t.Loss.Noise()
	return n == nil || f.lawLead(t) > 0 || slices.Max(n.Measurement) > num.Square(tuning.PlainNoise)
}

// lawLead is the margin that a trial needs. Errors that are not plain noise show that it is no law,
// and a hidden state can stand in for one.
func (f *fit) lawLead(t *train.Trial) float64 {
	if t.Rough() && !t.Arch.Drift || f.Scattered || t.Arch.Hidden > t.Arch.Kept() {
		return tuning.LawLead
	}
	return 0
}

// raceTerms are those of a race.
type raceTerms struct {
	margin float64 // by which the dynamics must lead
	// proven puts the burden of proof on the dynamics, and not on the clock.
	proven bool
	// spared is the mean squared error, as a share of the variance, below which they win unopposed.
	spared float64
}

// finalTerms are those that a finished model must meet.
func (d *division) finalTerms(t *train.Trial) raceTerms {
	margin := d.lawLead(t)
	if d.cuts != nil { // forecasts know nothing of a change to come
		margin -= tuning.LawLead / 2
	}
	return raceTerms{margin: margin, proven: margin > 0}
}

// race lets the clock win unless a model of the dynamics meets the terms.
func (f *fit) race(m *predict.Model, on raceTerms) {
	few, sc := num.Map(num.Spread(len(f.rival.members), tuning.RacedUnits), func(at int) int { return f.rival.data.Order()[at] }), f.scaling
	q := f.query(m, series.FirstThird)
	q.Data = f.rival.data.Subset(few)
	q.Known = series.Grouped(q.Data, series.ByNone)
	byLaw := make([]octaves, len(few))
	if f.failed(q.Forecast(func(i int) []float64 { return q.Data.Trajectories[i].Times }, 0, func(i int, own predict.Forecast) {
		byLaw[i] = byOctave(sc, q.Data.Trajectories[i], own.States)
	})) || slices.Concat(byLaw...).meanSquare() < on.spared {
		return
	}
	byClock := num.Map(num.UpTo(len(few)), func(i int) octaves { return byOctave(sc, q.Data.Trajectories[i], f.fitClock().report.HeldOut[few[i]]) })
	leads := leadsOver(byLaw, byClock)
	lead, deviation := stat.PopMeanStdDev(leads, nil)
	doubt := stat.StdErr(deviation, float64(len(leads)))
	if on.proven {
		doubt = -doubt
	}
	f.rival.united = m.Envs == 1 && slices.Concat(byLaw...).meanSquare() < tuning.NoLawError
	f.rival.won = lead+doubt < on.margin && !f.Hurried()
}

// octaves holds a forecast's errors by its horizon: one step, two, about four, and so on.
type octaves []struct{ squares, values float64 }

func byOctave(sc *series.Scaling, tr *series.Trajectory, forecast []float64) (o octaves) {
	rows := series.FirstThird(tr)
	for j := rows * sc.Channels; j < len(tr.States); j++ {
		if off := sc.State(forecast[j], j%sc.Channels) - sc.State(tr.States[j], j%sc.Channels); !math.IsNaN(off) {
			k := int(math.Round(math.Log2(max((tr.Times[j/sc.Channels]-tr.Times[rows-1])/sc.Step, 1))))
			o = append(o, make(octaves, max(0, k+1-len(o)))...)
			o[k].squares, o[k].values = o[k].squares+min(off*off, tuning.WorstError), o[k].values+1
		}
	}
	return o
}

func (o octaves) meanSquare() float64 {
	var squares, values float64
	for _, own := range o {
		squares, values = squares+own.squares, values+own.values
	}
	return squares / max(values, 1)
}

// leadsOver returns, for each trajectory, twice the log predictive density of a value less that under
// other forecasts, averaged over the octaves. Each has a variance of its own, so that chaos costs a law
// little. A trajectory that is far easier than most decides nothing.
func leadsOver(own, other []octaves) (leads []float64) {
	floors := num.Map(num.UpTo(len(slices.MaxFunc(own, func(a, b octaves) int { return len(a) - len(b) }))), func(k int) float64 {
		usual := func(all []octaves) float64 {
			return slices.Concat(num.Map(all, func(o octaves) octaves { return o[min(k, len(o)):min(k+1, len(o))] })...).meanSquare()
		}
		return tuning.EasyShare*min(usual(own), usual(other)) + tuning.LeastError
	})
	for i := range own {
		var ratios []float64
		for k, o := range own[i][:min(len(own[i]), len(other[i]))] {
			if floor := o.values * floors[k]; o.values > 0 {
				ratios = append(ratios, math.Log((other[i][k].squares+floor)/(o.squares+floor)))
			}
		}
		if ratios != nil {
			leads = append(leads, stat.Mean(ratios, nil))
		}
	}
	return leads
}

// finishByShape makes the clock the model.
func (f *fit) finishByShape() {
	r := f.fitClock()
	// Where one law moves them all, curves that differ by their starts are no environments.
	if r.united && f.Envs == 0 && len(f.known.Names) == 0 && r.model.Envs() > 1 && cluster.NeighboursExplain(f.starts(r.data), r.report.Codes) > tuning.StartsExplain {
		o := f.clockOptions()
		o.Envs = 1
		r.model, r.report = clock.Fit(r.data, r.known, o)
	}
	prefix := f.Prefix
	if prefix == 0 {
		prefix = int(num.Quantile(num.Map(r.data.Trajectories, func(tr *series.Trajectory) float64 { return float64(series.FirstThird(tr)) }), 0.5))
	}
	f.Found = Found{Model: predict.ByClock(r.model, f.scaling, prefix), Names: series.NumberNames(f.known.Names, r.model.Envs()), Trials: f.Trials}
	for i := range f.Trials {
		f.Trials[i].Chosen = false
	}
	f.takeGroups(r)
}

// starts returns each trajectory's first values, scaled.
func (f *fit) starts(data *series.Data) [][]float32 {
	b := series.Builder{Scaling: f.scaling}
	return num.Map(data.Trajectories, func(tr *series.Trajectory) []float32 {
		return b.Series(tr, series.FirstValues(1)(tr)).Z[:f.scaling.States()]
	})
}

// takeGroups takes what the clock has to tell of its count.
func (f *fit) takeGroups(r *rival) {
	f.Evidence = num.Map(r.report.Evidence, func(e clock.Evidence) Evidence { return Evidence(e) })
	slices.Reverse(f.Evidence)
	f.Counts, f.Continuum, f.Converged, f.Codes = r.report.Counts, r.report.Continuum, !f.Session.Hurried(), make([][]float64, len(f.data.Trajectories))
	for at, i := range r.members {
		f.Codes[i] = r.report.Codes[at]
	}
}

// extendByShape is extend for a clock.
func (f *fit) extendByShape(old *predict.Model) *predict.Model {
	r := f.clockSample()
	r.model, r.report = old.Clock.Adapt(r.data, r.known, f.clockOptions())
	f.takeGroups(r)
	return predict.ByClock(r.model, old.Scaling, old.Calibration.Prefix)
}
