package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// example is a stretch of a trajectory, and perhaps its forecast.
type example struct {
	dynainfer.Trajectory
	source, from int     // its position in the data, and its first sample
	origin       float64 // the time at which the whole trajectory starts
	forecast     dynainfer.Forecast
}

func (b *builder) stretch(i, from, to int) example {
	tr := &b.data.Trajectories[i]
	part := func(values []float64) []float64 {
		size := len(values) / len(tr.Times)
		return values[from*size : to*size]
	}
	return example{
		Trajectory: dynainfer.Trajectory{ID: b.id(i), Label: tr.Label, Times: part(tr.Times), States: part(tr.States), Inputs: part(tr.Inputs)},
		source:     i, from: from, origin: tr.Times[0],
	}
}

func (b *builder) whole(i int) example { return b.stretch(i, 0, len(b.data.Trajectories[i].Times)) }

// view holds the time axis that some charts share, so that they can be compared.
type view struct {
	*builder
	clock    axis
	unit     timeUnit // of the clock
	relative bool     // the clock starts at each trajectory's first sample
}

// timeUnit is a second for times that are plain numbers.
type timeUnit struct {
	name    string
	seconds float64
}

var timeUnits = []timeUnit{{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}}

func (b *builder) newView(examples []example) *view {
	all, longest := emptySpan(), 0.0
	for _, e := range examples {
		last := e.Times[len(e.Times)-1]
		all.include(e.origin, last)
		longest = max(longest, last-e.origin)
	}
	v := &view{builder: b, unit: timeUnits[0], clock: axis{name: cmp.Or(b.layout.Time, "time"), span: all}}
	if b.layout.TimeFormat != "" || b.layout.Epoch || all.high-all.low > 2*longest || all.low > 100*longest {
		v.relative, v.clock.name = true, v.clock.name+" from the start"
		for _, u := range timeUnits {
			if b.layout.TimeFormat != "" && (u.seconds == 1 || longest > 3*u.seconds) {
				v.unit, v.clock.name = u, u.name+" from the start"
			}
		}
		v.clock.span = span{0, longest / v.unit.seconds}
	}
	v.clock.span = v.clock.padded(0.02)
	return v
}

func (v *view) time(e *example, sample int) float64 {
	if v.relative {
		return (e.Times[sample] - e.origin) / v.unit.seconds
	}
	return e.Times[sample]
}

// cell returns the values of a channel at a sample: one for each point of the grid.
func (b *builder) cell(states []float64, sample, channel int) []float64 {
	points := b.data.Points()
	return states[(sample*len(b.data.Channels)+channel)*points:][:points]
}

// onLogAxes returns the charted channels that the model takes the logarithm of, unless they have zeros.
func (b *builder) onLogAxes() map[int]bool {
	logarithmic := map[int]bool{}
	for _, c := range b.charted {
		hasZero := func(tr dynainfer.Trajectory) bool {
			for j := c; j < len(tr.States); j += len(b.data.Channels) {
				if tr.States[j] <= 0 {
					return true
				}
			}
			return false
		}
		if b.info.Logarithmic[c] && len(b.data.Grid) == 0 && !slices.ContainsFunc(b.data.Trajectories, hasZero) {
			logarithmic[c] = true
		}
	}
	return logarithmic
}

// level puts a value on a channel's axis, which is logarithmic where the model is.
func (b *builder) level(value float64, channel int) float64 {
	if b.logarithmic[channel] {
		return math.Log10(value)
	}
	return value
}

// channelAxis spans the examples' values.
func (b *builder) channelAxis(examples []example, channel int) axis {
	values, levels := b.extremes(examples, channel), emptySpan()
	levels.include(b.level(values.low, channel), b.level(values.high, channel))
	a := axis{name: b.data.Channels[channel], span: levels.padded(0.06)}
	if b.logarithmic[channel] {
		a.ticks = logTicks(a.span)
	}
	return a
}

// extremes returns the span of a channel's values. One wild value must not flatten every curve.
func (b *builder) extremes(examples []example, channel int) span {
	suspect, s := map[[2]int]bool{}, emptySpan()
	for _, cell := range b.Suspects {
		if cell.Channel == channel {
			suspect[[2]int{cell.Trajectory, cell.Sample}] = true
		}
	}
	for _, e := range examples {
		for k := range e.Times {
			if !suspect[[2]int{e.source, e.from + k}] {
				s.include(b.cell(e.States, k, channel)...)
			}
		}
	}
	return s
}

// overGrid returns the mean and the deviation of the values that were measured.
func overGrid(values []float64) (mean, deviation float64) {
	if slices.ContainsFunc(values, math.IsNaN) {
		values = slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	}
	return stat.PopMeanStdDev(values, nil)
}

// fitting returns the size for so many charts in one panel.
func fitting(charts int) size {
	if charts <= 2 {
		return large
	}
	return small
}
