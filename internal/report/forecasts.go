package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

const band = 0.9

// forecasts also returns the error of each channel.
func (b *builder) forecasts(ctx context.Context) (section, []channelError) {
	const mostFieldEnvs, mostScored, scoredValues = 16, 100, 200_000
	s := section{Title: "Forecasts", Caption: fmt.Sprintf("Each forecast is given its environment, and sees only the first %s of a training trajectory%s. ",
		count(b.summary.Prefix, "sample"), when(b.summary.Changes > 0, " or segment"))}
	envs, perCard, share := b.largest(mostEnvs), 3, band
	if len(b.data.Grid) > 0 {
		envs, perCard, share = b.largest(mostFieldEnvs), 1, 0
	}
	var shown, scored []example
	for _, env := range envs {
		for _, i := range first(b.telling(env), perCard) {
			shown = append(shown, b.under(i, env))
		}
		for _, i := range b.some(env, min(mostScored, scoredValues/len(shown[0].States))) {
			scored = append(scored, b.under(i, env))
		}
	}
	err := b.forecast(ctx, shown, share)
	if len(b.data.Grid) > 0 {
		scored = shown
	} else if err == nil {
		err = b.forecast(ctx, scored, 0)
	}
	if err != nil {
		s.Panels = []panel{{Text: "There is no forecast: " + err.Error()}}
		return s, nil
	}
	s.Caption += when(slices.ContainsFunc(scored, func(e example) bool { return len(e.Times) == b.mostSamples() }), fmt.Sprintf("Long ones are cut at %d samples.", b.mostSamples()))
	s.CardsCaption = cmp.Or(when(len(b.data.Grid) > 0, "Shown: each environment's middle trajectory by loss. The residual is the data less the forecast, on a scale of its own."),
		fmt.Sprintf("Dots are data, lines are forecasts, and shading is the %g%% band. Shown: each environment's middle, best and worst trajectory by loss.", 100*band)) +
		when(len(envs) < len(b.largest(len(b.names))), fmt.Sprintf(" These are the %d largest environments.", len(envs)))
	errors := b.score(scored)
	s.Panels, s.Cards = []panel{b.errorTable(errors, len(scored)), b.residuals(scored)}, b.cards(envs, shown)
	return s, errors
}

// telling returns an environment's middle trajectory by loss, then its best and its worst.
func (b *builder) telling(env int) []int {
	byLoss := func(i, j int) int { return cmp.Compare(b.Assignments[i].Loss, b.Assignments[j].Loss) }
	members := b.members[env]
	some := mapped(spread(len(members), 501), func(at int) int { return members[at] })
	slices.SortStableFunc(some, byLoss)
	chosen := []int{some[len(some)/2]}
	for _, i := range []int{slices.MinFunc(members, byLoss), slices.MaxFunc(members, byLoss)} {
		if !slices.Contains(chosen, i) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

// longestPart returns a trajectory's longest segment in an environment that it visits.
func (b *builder) longestPart(i, env int) (longest dynainfer.Segment) {
	for _, s := range b.parts(i) {
		if s.Env == env && s.To-s.From > longest.To-longest.From {
			longest = s
		}
	}
	return longest
}

// under returns that segment, pinned there.
func (b *builder) under(i, env int) example {
	s := b.longestPart(i, env)
	e := b.stretch(i, s.From, min(s.To, s.From+b.mostSamples()))
	e.Pin = b.names[env]
	return e
}

// mostSamples bounds the length of a forecast that is drawn.
func (b *builder) mostSamples() int {
	return max(20, min(2000, 200_000/b.data.Points()), 2*b.summary.Prefix)
}

func (b *builder) forecast(ctx context.Context, examples []example, band float64) error {
	few := &dynainfer.Dataset{Channels: b.data.Channels, Inputs: b.data.Inputs, Grid: b.data.Grid}
	few.Trajectories = mapped(examples, func(e example) dynainfer.Trajectory { return e.Trajectory })
	forecasts, err := b.Model.Forecast(ctx, few, dynainfer.Query{Band: band, Threads: b.summary.Settings.Threads})
	for i, f := range forecasts {
		examples[i].forecast = f
	}
	return err
}

// cards shows each environment's examples, on axes that all share.
func (b *builder) cards(envs []int, examples []example) []panel {
	const mostCharts = 48
	v, channels := b.newView(examples), first(b.charted, max(2, min(mostCharts/len(envs), 5)))
	axes, ranges := map[int]axis{}, make([]span, len(b.data.Channels))
	for c := range ranges {
		ranges[c] = b.extremes(examples, c).padded(0)
	}
	for _, c := range channels {
		axes[c] = b.channelAxis(examples, c)
	}
	return mapped(envs, func(env int) panel {
		own := slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.Pin != b.names[env] })
		p := panel{Note: "shown: " + listed(mapped(own, func(e example) string { return e.ID })), Legend: legend{"environment", []key{b.envKey(env)}}}
		add := func(d *drawing) {
			d.name = figureName("forecast", env, len(p.Drawings))
			p.Drawings = append(p.Drawings, d)
		}
		if len(b.data.Grid) > 0 {
			for _, c := range b.charted {
				add(v.fieldStrip(&own[0], c, ranges[c]))
			}
			return p
		}
		for _, c := range channels {
			add(v.forecastChart(own, v.clock, axes[c], byTime, c).drawing("", small))
		}
		if len(channels) > 1 {
			add(v.forecastChart(own, axes[channels[0]], axes[channels[1]], channels[0], channels[1]).drawing("", small))
		}
		if len(b.data.Channels) > mostChannels {
			add(v.channelStrip(&own[0], ranges))
		}
		return p
	})
}

// byTime stands for a channel, across a chart.
const byTime = -1

// forecastChart draws channel y against channel x.
func (v *view) forecastChart(examples []example, across, up axis, x, y int) *chart {
	const mostDots, mostKnots = 60, 200
	c, colour := newChart(across, up), colourOf(examples[0].forecast.Env)
	trace := func(e *example, states []float64, most int) []point {
		return mapped(spread(len(e.Times), most), func(k int) point {
			p := point{v.time(e, k), v.level(v.cell(states, k, y)[0], y)}
			if x != byTime {
				p.x = v.level(v.cell(states, k, x)[0], x)
			}
			return p
		})
	}
	for _, e := range examples {
		if x == byTime && e.forecast.Lower != nil {
			back := trace(&e, e.forecast.Upper, mostDots)
			slices.Reverse(back)
			c.area(append(trace(&e, e.forecast.Lower, mostDots), back...), faded(colour, 0.16))
		}
		c.line(trace(&e, e.forecast.States, mostKnots), colour, bold)
	}
	for _, e := range examples {
		c.dots(trace(&e, e.States, mostDots), faded(ink, 0.6), 3)
	}
	return c
}

// rootMeanSquare passes over what is not finite.
type rootMeanSquare struct{ sum, count float64 }

func (r *rootMeanSquare) add(v float64) {
	if finite(v) {
		r.sum, r.count = r.sum+v*v, r.count+1
	}
}

// value is NaN for no values.
func (r rootMeanSquare) value() float64 { return math.Sqrt(r.sum / r.count) }

// channelError covers the samples after the prefix.
type channelError struct{ forecast, lastValue rootMeanSquare }

func (b *builder) score(examples []example) []channelError {
	errors, points := make([]channelError, len(b.data.Channels)), b.data.Points()
	for _, e := range examples {
		last := slices.Repeat([]float64{math.NaN()}, len(errors)*points)
		for k, toSee := 0, b.summary.Prefix*len(last); k < len(e.Times); k++ {
			seen := toSee > 0 // the prefix has as many values as so many full samples
			for j, value := range e.States[k*len(last):][:len(last)] {
				if seen && !math.IsNaN(value) {
					last[j], toSee = value, toSee-1
				} else if !seen {
					errors[j/points].forecast.add(value - e.forecast.States[k*len(last)+j])
					errors[j/points].lastValue.add(value - last[j])
				}
			}
		}
	}
	return errors
}

func (b *builder) errorTable(errors []channelError, scored int) panel {
	const most = 32
	noisy := len(b.summary.Noise) == len(errors)
	p := panel{Title: "Errors by channel", table: table{Head: cells("channel", "forecast", "repeating the last value")}}
	if noisy {
		p.Head = append(p.Head, cell{Text: "noise" + when(b.summary.Settings.Log, ", relative")})
	}
	for c, e := range first(errors, most) {
		row := cells(shorten(b.data.Channels[c], 32), compact(e.forecast.value(), 3), compact(e.lastValue.value(), 3))
		if noisy {
			row = append(row, cell{Text: compact(b.summary.Noise[c], 2)})
		}
		p.Rows = append(p.Rows, row)
	}
	p.Caption = fmt.Sprintf("Root mean squares in each channel's units, over what follows the first samples, for %s. The fit saw these data, so new ones may have larger errors. ", count(scored, "forecast")) +
		when(len(errors) > most, fmt.Sprintf("Shown: the first %d of %d channels.", most, len(errors)))
	return p
}

func (b *builder) residuals(examples []example) panel {
	const mostCharts, mostLines, mostKnots = 6, 40, 80
	examples = mapped(spread(len(examples), mostLines), func(at int) example { return examples[at] })
	v, channels, field := b.newView(examples), first(b.charted, mostCharts), len(b.data.Grid) > 0
	p := panel{Title: "Residuals over time", Legend: b.envLegend(), Caption: cmp.Or(when(field, "A line is a forecast's root mean squared error over the grid."),
		"A line is a trajectory less its forecast. A shape that many lines share is something that the model misses.")}
	for at, c := range channels {
		lines := mapped(examples, func(e example) curve {
			return curve{e.forecast.Env, mapped(spread(len(e.Times), mostKnots), func(k int) point {
				var miss rootMeanSquare
				data, forecast := b.cell(e.States, k, c), b.cell(e.forecast.States, k, c)
				if !field {
					return point{v.time(&e, k), data[0] - forecast[0]}
				}
				for j := range data {
					miss.add(data[j] - forecast[j])
				}
				return point{v.time(&e, k), miss.value()}
			})}
		})
		y := func(s span) axis {
			s.include(0)
			return axis{name: shorten(b.data.Channels[c], 16) + ": residual", span: s.padded(0.06)}
		}
		p.Drawings = append(p.Drawings, overlay(v.clock, y, lines).drawing(figureName("residuals", at), fitting(len(channels))))
	}
	return p
}
