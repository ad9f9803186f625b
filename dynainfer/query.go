package dynainfer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/discover"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// Assign returns the environment that explains each trajectory best. It keeps
// pins and groups, and never reads labels.
func (m *Model) Assign(ctx context.Context, data *Dataset, q Query) ([]Assignment, error) {
	found, _, err := m.Segments(ctx, data, q)
	return found, err
}

// Segments is Assign, and also returns the segments of each trajectory that changes
// environment, by its position. A pinned or grouped one never does.
func (m *Model) Segments(ctx context.Context, data *Dataset, q Query) ([]Assignment, map[int][]Segment, error) {
	query, _, err := m.open(ctx, data, q, false)
	if err != nil {
		return nil, nil, err
	}
	defer query.Engine.Close()
	found, err := query.Assign()
	if err != nil {
		return nil, nil, err
	}
	return assignments(found), segments(query.Segments), nil
}

func segments(found map[int][]predict.Segment) map[int][]Segment {
	out := map[int][]Segment{}
	for i, own := range found {
		out[i] = num.Map(own, func(s predict.Segment) Segment { return Segment(s) })
	}
	return out
}

func assignments(found []predict.Assignment) []Assignment {
	return num.Map(found, func(a predict.Assignment) Assignment { return Assignment(a) })
}

// Forecast picks each trajectory's environment from its first samples and predicts
// it at all of its times. Rows whose states are NaN ask for a forecast there, and
// carry future inputs.
//
// On clean data with a prefix of up to three samples, a forecast is one rollout
// from the first. Otherwise it follows the states estimated along the prefix, and
// continues from the last, under the environment that holds there. A model fitted under Oracle reads the labels.
func (m *Model) Forecast(ctx context.Context, data *Dataset, q Query) ([]Forecast, error) {
	query, order, err := m.open(ctx, data, q, true)
	if err != nil {
		return nil, err
	}
	defer query.Engine.Close()
	out := make([]Forecast, len(data.Trajectories))
	if err := m.setTimes(out, query.Data, q); err != nil {
		return nil, err
	}
	if err := query.Forecast(func(i int) []float64 { return out[i].Times }, q.Band, func(i int, f predict.Forecast) {
		toData := func(values []float64) []float64 { return reorder(values, order, data.Points(), true) }
		out[i] = Forecast{Assignment(f.Assignment), out[i].Times, toData(f.States), toData(f.Lower), toData(f.Upper), f.OutOfRange}
	}); err != nil {
		return nil, err
	}
	return out, nil
}

// Evaluate forecasts each trajectory from its first samples, and scores the
// forecasts against the rest of the data.
func (m *Model) Evaluate(ctx context.Context, data *Dataset, q Query) (*Scores, error) {
	query, _, err := m.open(ctx, data, q, true)
	if err != nil {
		return nil, err
	}
	defer query.Engine.Close()
	if err := m.core.Scaling.CheckSpans(query.Data); err != nil {
		return nil, err
	}
	e, err := query.Evaluate(nil)
	if err != nil {
		return nil, err
	}
	scores := &Scores{
		Prefix: e.LongestPrefix, MSE: e.Squares.Value(), MAPE: 100 * e.Relative.Value(), AfterMSE: e.After.Value(),
		LastValueMSE: e.LastValue.Value(), ARI: data.agreement(e.Assignments), OutOfRange: len(e.OutOfRange),
	}
	for _, a := range e.Assignments {
		if a.Unexplained {
			scores.Unexplained++
		}
	}
	return scores, nil
}

// open checks a query, and starts an engine that the caller must close. It also returns
// the order of accept.
func (m *Model) open(ctx context.Context, data *Dataset, q Query, forecasting bool) (query *predict.Query, order []int, err error) {
	switch {
	case q.Prefix < 0:
		return nil, nil, fault.Setting("prefix", "%d is negative", q.Prefix)
	case !(q.Band >= 0 && q.Band < 1):
		return nil, nil, fault.Setting("band", "%v is not a share between 0 and 1", q.Band)
	}
	if m, err = m.onGridOf(ctx, data, q); err != nil {
		return nil, nil, err
	}
	view, order, err := m.accept(data)
	if err != nil {
		return nil, nil, err
	}
	query = &predict.Query{Model: m.core, Data: view, Prefix: series.Whole, Err: ctx.Err}
	switch {
	case q.Env != "":
		if _, err = m.env(q.Env); err == nil {
			query.Known, err = series.Pinned(view, series.ByGroup, func(*series.Trajectory) string { return q.Env }, m.names)
		}
	case forecasting:
		query.Known, err = discover.ForecastLabels(view, m.names, m.settings.Strategy, !m.adapted)
	default:
		query.Known, err = series.Pinned(view, series.ByGroup, series.ByPin, m.names)
	}
	if err == nil && len(query.Known.Names) > len(m.names) {
		err = fault.New(fault.ErrMismatch, "a trajectory is pinned to %q, but the model has no such environment", query.Known.Names[len(m.names)])
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, nil, err
	}
	if q.Prefix > 0 {
		query.Prefix = series.FirstSamples(q.Prefix)
	} else if forecasting {
		query.Prefix = series.FirstValues(m.core.Calibration.Prefix)
	}
	query.Engine = loss.NewEngine(q.Threads)
	query.Engine.Halted = func() bool { return ctx.Err() != nil }
	return query, order, nil
}

// setTimes gives each forecast its times, after checking the size of them all.
func (m *Model) setTimes(out []Forecast, data *series.Data, q Query) error {
	arrays := 1.0
	if q.Band > 0 {
		arrays = 3
	}
	extensions, added := make([]extension, len(out)), 0.0
	for i, tr := range data.Trajectories {
		e, err := m.extend(tr, q.Until)
		if added += e.extra * (1 + arrays*float64(tr.Size())); err == nil && (e.extra > MaxSamples || added > MaxForecastValues) {
			err = fault.Setting("until", "%v needs more than %d samples in one forecast, or %d values in all", *q.Until, MaxSamples, MaxForecastValues)
		}
		if extensions[i] = e; err != nil {
			return fmt.Errorf("trajectory %s: %w", data.Name(i), err)
		}
	}
	var memory num.Arena[float64]
	for i, e := range extensions {
		times := memory.Take(len(e.kept) + int(e.extra))
		for k := copy(times, e.kept); k < len(times); k++ {
			times[k] = e.at(float64(k + 1 - len(e.kept)))
		}
		if err := m.core.Scaling.CheckSpan(data, i, times); err != nil {
			return err
		}
		out[i].Times = times
	}
	return nil
}

// extension is the times of a forecast: some of the data's, and so many more.
type extension struct {
	kept           []float64
	extra, spacing float64
	// growth is the logarithm of the ratio of successive gaps, where the times span decades.
	growth float64
}

// at returns the time so many samples after the last that is kept.
func (e extension) at(samples float64) float64 {
	if e.growth > 0 {
		samples = math.Expm1(samples*e.growth) / math.Expm1(e.growth)
	}
	return e.kept[len(e.kept)-1] + samples*e.spacing
}

func (m *Model) extend(tr *series.Trajectory, until *float64) (extension, error) {
	e, last := extension{kept: tr.Times, spacing: m.core.Scaling.Spacing()}, tr.Times[len(tr.Times)-1]
	if until == nil {
		return e, nil
	}
	if gaps := slices.Clone(tr.Times[1:]); len(gaps) > 0 {
		for k := range gaps {
			gaps[k] -= tr.Times[k]
		}
		e.spacing = num.Quantile(gaps, 0.5)
	}
	const rounding = 1e-6 // of the spacing
	kept, _ := slices.BinarySearch(tr.Times, *until+rounding*e.spacing)
	samples := (*until - last) / e.spacing
	if d := m.core.Scaling.Decades; d != nil && samples > 0 {
		// The gaps go on growing, and end at the time that was asked for.
		e.growth = math.Log1p(d.Growth)
		samples = math.Ceil(m.core.Scaling.Steps(last-tr.Times[0], *until-last))
		e.spacing = (*until - last) * d.Growth / math.Expm1(samples*e.growth)
	}
	switch e.kept, e.extra = tr.Times[:max(kept, 1)], max(0, math.Floor(samples+rounding)); {
	case !(*until >= tr.Times[0]):
		return e, fault.Setting("until", "%v is before the first sample, at %v", *until, tr.Times[0])
	case e.extra > 0 && !m.core.Scaling.OnlyDoses(len(m.inputs)):
		return e, fault.New(fault.ErrData, "its inputs end at time %v; add rows with later inputs and empty states to forecast further", last)
	}
	return e, nil
}
