package dynainfer

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
)

// measure is the mean of something over an environment's fitted curves, as it is stored.
type measure struct {
	Name   string   `json:"name"`
	Value  float64  `json:"value"`
	Margin *float64 `json:"margin"` // of its 95% interval; nil for a single curve
}

func (m measure) named() Named[Estimate] {
	margin := math.NaN()
	if m.Margin != nil {
		margin = *m.Margin
	}
	return Named[Estimate]{m.Name, Estimate{m.Value, m.Value - margin, m.Value + margin}}
}

var measureNames = []string{"steepest rate", "mean level", "last level", "lag", "period", "decay"}

// measureCurves describes the environments that have no measures yet by forecasts for some
// of their segments. It leaves out a law, a field and a state too large to read about.
func (m *Model) measureCurves(ctx context.Context, data *Dataset, r *Result, threads int) error {
	const mostChannels, mostCurves, fewestEach = 256, 128, 2
	if m.core.Arch.Equation != nil {
		return nil
	}
	known := len(m.measures)
	m.measures = append(slices.Clip(m.measures), make([][]measure, len(m.names)-known)...)
	if len(data.Grid) > 0 || len(m.channels) > mostChannels {
		return nil
	}
	type stretch struct{ trajectory, from, to int }
	members, parts, few := make([][]stretch, len(m.names)), make([][]stretch, len(m.names)), *data
	for i, a := range r.Assignments {
		if r.Segments[i] == nil {
			members[a.Env] = append(members[a.Env], stretch{i, 0, len(data.Trajectories[i].Times)})
		}
		for _, s := range r.Segments[i] {
			own := data.Trajectories[i].stretch(s.From, s.To)
			if slices.ContainsFunc(own.States, num.Finite) {
				parts[s.Env] = append(parts[s.Env], stretch{i, s.From, s.To})
			}
		}
	}
	few.Trajectories = nil
	for env := known; env < len(members); env++ {
		if len(members[env]) < fewestEach { // whole curves are the easier to compare
			members[env] = append(members[env], parts[env]...)
		}
		for _, at := range num.Spread(len(members[env]), max(fewestEach, mostCurves/len(members))) {
			s := members[env][at]
			tr := data.Trajectories[s.trajectory].stretch(s.from, s.to)
			tr.Pin, tr.Group = m.names[env], ""
			few.Trajectories = append(few.Trajectories, tr)
		}
	}
	if few.Trajectories == nil {
		return nil
	}
	// This is brief, and to stop here would lose a finished fit.
	forecasts, err := m.Forecast(context.WithoutCancel(ctx), &few, Query{Threads: threads})
	for env := known; env < len(members) && err == nil; env++ {
		own := slices.DeleteFunc(slices.Clone(forecasts), func(f Forecast) bool { return f.Env != env })
		for c, channel := range data.Channels {
			m.measures[env] = append(m.measures[env], summarise(channel, num.Map(own, func(f Forecast) []float64 {
				return measureCurve(f.Times, num.Map(num.UpTo(len(f.Times)), func(k int) float64 { return f.States[k*len(data.Channels)+c] }))
			}))...)
		}
	}
	return err
}

// stretch returns some of the samples, which share their values with tr.
func (tr Trajectory) stretch(from, to int) Trajectory {
	states, inputs := len(tr.States)/len(tr.Times), len(tr.Inputs)/len(tr.Times)
	tr.Times, tr.States, tr.Inputs = tr.Times[from:to], tr.States[from*states:to*states], tr.Inputs[from*inputs:to*inputs]
	return tr
}

// summarise keeps the measures that most of the curves have.
func summarise(channel string, curves [][]float64) (out []measure) {
	for i, name := range measureNames {
		values := slices.DeleteFunc(num.Map(curves, func(of []float64) float64 { return of[i] }), func(v float64) bool { return !num.Finite(v) })
		mean, deviation := stat.MeanStdDev(values, nil)
		if 2*len(values) <= len(curves) || !num.Finite(mean) {
			continue
		}
		out = append(out, measure{Name: channel + ": " + name, Value: mean})
		if margin := terms.Margin95(len(values)-1) * stat.StdErr(deviation, float64(len(values))); num.Finite(margin) {
			out[len(out)-1].Margin = &margin
		}
	}
	return out
}

// measureCurve returns the measures in the order of their names, or NaN for one that the
// curve does not have.
func measureCurve(t, x []float64) []float64 {
	nan, n := math.NaN(), len(t)
	if n < 2 {
		return num.Filled(len(measureNames), nan)
	}
	steepest, at := 0.0, 0
	for k := 1; k < n; k++ {
		if slope := (x[k] - x[k-1]) / (t[k] - t[k-1]); math.Abs(slope) > math.Abs(steepest) {
			steepest, at = slope, k-1
		}
	}
	mean := integrate.Trapezoidal(t, x) / (t[n-1] - t[0])
	if crossings := crossingsOf(t, x, mean); len(crossings) >= 3 {
		// Whole cycles alone, since the mean is not quite the centre.
		cycles := (len(crossings) - 1) / 2
		swing := func(half int) float64 {
			from, _ := slices.BinarySearch(t, crossings[half])
			to, _ := slices.BinarySearch(t, crossings[half+2])
			return slices.Max(x[from:max(to, from+1)]) - slices.Min(x[from:max(to, from+1)])
		}
		last := len(crossings) - 3
		decay := math.Log(swing(0)/swing(last)) / (crossings[last] - crossings[0])
		return []float64{math.Abs(steepest), mean, nan, nan, (crossings[2*cycles] - crossings[0]) / float64(cycles), decay}
	}
	// The lag ends where the steepest tangent leaves the first value. The decay is that of
	// the distance to the last value, from the steepest point or from a later turn.
	lag, from := t[at]-(x[at]-x[0])/steepest-t[0], at
	for k := at; k < n; k++ {
		if math.Abs(x[k]-x[n-1]) > math.Abs(x[from]-x[n-1]) {
			from = k
		}
	}
	decay := nan
	if near := crossingsOf(t[from:], x[from:], x[n-1]+(x[from]-x[n-1])/math.E); near != nil {
		decay = 1 / (near[0] - t[from])
	}
	return []float64{math.Abs(steepest), mean, x[n-1], max(lag, 0), nan, decay}
}

// crossingsOf returns the times at which a curve passes a level.
func crossingsOf(t, x []float64, level float64) (times []float64) {
	for k := 1; k < len(t); k++ {
		if x[k-1] < level != (x[k] < level) {
			times = append(times, t[k-1]+(t[k]-t[k-1])*(level-x[k-1])/(x[k]-x[k-1]))
		}
	}
	return times
}
