package predict

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Evaluation compares forecasts with the data.
type Evaluation struct {
	Assignments []Assignment      // by position in the data
	Segments    map[int][]Segment // see Query
	Errors
	LongestPrefix int
	OutOfRange    []int     // positions of the forecasts that left the training range
	Suspects      []Suspect // the first of them
	Outliers      int
	// Starts holds the estimated start of the first trajectories, scaled.
	Starts [][]float32
}

// Suspect has the fields of dynainfer.Suspect, so that the two convert.
type Suspect struct {
	Trajectory, Sample, Channel int
	Value, Expected             float64
}

// Errors is in the data's units, but for Scaled.
type Errors struct {
	Squares, Relative Mean   // of rollouts from the start
	Scaled            []Mean // their squares, by channel
	// Squares after the prefix: of forecasts, of the last value and of the training mean.
	After, LastValue, Level Mean
}

// Mean is one in the making.
type Mean struct{ sum, count float64 }

func (a *Mean) add(v float64)    { a.sum, a.count = a.sum+v, a.count+1 }
func (a *Mean) merge(other Mean) { a.sum, a.count = a.sum+other.sum, a.count+other.count }

// Value is 0 for no values.
func (a Mean) Value() float64 { return a.sum / max(a.count, 1) }

func (t *Errors) merge(other *Errors) {
	t.Squares.merge(other.Squares)
	t.Relative.merge(other.Relative)
	t.After.merge(other.After)
	t.LastValue.merge(other.LastValue)
	t.Level.merge(other.Level)
	for c := range t.Scaled {
		t.Scaled[c].merge(other.Scaled[c])
	}
}

// Evaluate forecasts each trajectory from its prefix. After each block it calls
// progress, if that is set, with the trajectories that are done.
func (q *Query) Evaluate(progress func(done int, sofar *Errors)) (*Evaluation, error) {
	if q.Model.Clock != nil {
		return q.evaluateByShape()
	}
	const mostSuspects, mostStarts = 10_000, 500
	m, n, done := q.Model, len(q.Data.Trajectories), 0
	sc := m.Scaling
	out := &Evaluation{Assignments: make([]Assignment, n), Errors: Errors{Scaled: make([]Mean, sc.Channels)}, Starts: make([][]float32, min(n, mostStarts))}
	q.times = func(source int) []float64 { return q.Data.Trajectories[source].Times }
	values := 0
	for _, tr := range q.Data.Trajectories {
		values += len(tr.States)
	}
	deviations := math.Sqrt2 * math.Erfcinv(tuning.FalseAlarms/float64(values)) // Bonferroni's bound
	err := q.each(func(block []verdict) {
		m := q.Model
		rollouts := q.project(block, &individuals{Model: m}, true)
		forecasts := rollouts
		for i := range block {
			if v := &block[i]; (m.followsPrefix(v) || m.Calibration.Own != nil) && v.rows < len(q.times(v.source)) {
				forecasts = q.project(block, q.individualise(block), false)
				break
			}
		}
		errors, scaled, leaves := make([]Errors, len(block)), make([]Mean, len(block)*sc.Channels), make([]bool, len(block))
		suspects := make([][]Suspect, len(block))
		q.Engine.Each(len(block), func(w *flow.Worker, i int) {
			v, forecast := &block[i], &forecasts[i]
			if v.rows == len(q.times(v.source)) {
				forecast = &rollouts[i]
			}
			errors[i].Scaled, leaves[i], suspects[i] = scaled[i*sc.Channels:][:sc.Channels], q.leavesRange(forecast), q.suspectsIn(&q.builders[w.Index], v, deviations)
			q.compare(&errors[i], &q.builders[w.Index], v, &rollouts[i], forecast)
		})
		for i := range block {
			v := &block[i]
			out.merge(&errors[i])
			out.Assignments[v.source], out.LongestPrefix = v.Assignment, max(out.LongestPrefix, v.rows)
			if leaves[i] {
				out.OutOfRange = append(out.OutOfRange, v.source)
			}
			if v.source < len(out.Starts) {
				out.Starts[v.source] = slices.Clone(v.track.Z[:sc.States()*sc.Points])
			}
			out.Suspects = append(out.Suspects, suspects[i][:min(len(suspects[i]), mostSuspects-len(out.Suspects))]...)
			out.Outliers += len(suspects[i])
		}
		if done += len(block); progress != nil {
			progress(done, &out.Errors)
		}
	})
	slices.Sort(out.OutOfRange)
	out.Segments = q.Segments
	return out, err
}

func (q *Query) compare(t *Errors, b *builder, v *verdict, fromStart, fromPrefix *flow.Stretch) {
	sc, tr := q.Model.Scaling, q.Data.Trajectories[v.source]
	values := b.wide.Take(len(tr.States))
	q.restore(values, v, fromStart.S, b.shown(fromStart.S, fromStart.Path))
	if t.compareRollout(sc, tr, values); fromPrefix != fromStart {
		q.restore(values, v, fromPrefix.S, b.shown(fromPrefix.S, fromPrefix.Path))
	}
	if v.rows < len(tr.Times) {
		t.compareForecast(sc, tr, v.rows, values, b.wide.Take(tr.Size()))
	}
}

func (t *Errors) compareRollout(sc *series.Scaling, tr *series.Trajectory, rollout []float64) {
	for at, c := 0, 0; at < len(rollout); at += sc.Points {
		for j := at; j < at+sc.Points; j++ {
			if want, got := tr.States[j], sc.Nearest(rollout[j], tr.States[j], c); !math.IsNaN(want) {
				t.Squares.add(num.Square(want - got))
				t.Relative.add(min(math.Abs((want-got)/(want+1e-8)), series.MaxMagnitude))
				t.Scaled[c].add(num.Square(sc.State(want, c) - sc.State(got, c)))
			}
		}
		if c++; c == sc.Channels {
			c = 0
		}
	}
}

// compareForecast scores what follows so many rows. last is scratch for one sample.
func (t *Errors) compareForecast(sc *series.Scaling, tr *series.Trajectory, rows int, forecast, last []float64) {
	num.Fill(last, math.NaN())
	for k := range tr.Times {
		for j, want := range tr.States[k*len(last):][:len(last)] {
			switch {
			case math.IsNaN(want):
			case k < rows:
				last[j] = want
			case !math.IsNaN(last[j]):
				c := j / sc.Points
				t.After.add(num.Square(want - sc.Nearest(forecast[k*len(last)+j], want, c)))
				t.LastValue.add(num.Square(want - sc.Nearest(last[j], want, c)))
				t.Level.add(num.Square(want - sc.Nearest(sc.Restore(0, c), want, c)))
			}
		}
	}
}

// suspectsIn lists the outliers that lie beyond so many deviations. Training gives little
// weight to milder ones too, but noise alone makes those.
func (q *Query) suspectsIn(b *builder, v *verdict, deviations float64) (found []Suspect) {
	sc, t := q.Model.Scaling, &v.track
	if sc.Readout != nil {
		return b.contradicted(v, q.Data.Trajectories[v.source], deviations)
	}
	for cell, excess := range t.Excess {
		if c := cell % t.Size; excess > 0 && t.Deviations(q.Model.Loss.Noise(), cell) > deviations {
			sample := int(t.Sample[cell/t.Size])
			value := q.Data.Trajectories[v.source].States[sample*sc.Channels+c]
			found = append(found, Suspect{v.source, sample, c, value, sc.Nearest(sc.Restore(float64(t.Z[cell]), c), value, c)})
		}
	}
	return found
}
