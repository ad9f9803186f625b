package report

import (
	"cmp"
	"context"
	"fmt"
	"html/template"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// card shows one environment.
type card struct {
	Env    cell
	Note   string
	Charts []template.HTML
	Strips []strip
}

// example is a trajectory beside its forecast.
type example struct {
	dynainfer.Trajectory
	source   int // position in the data
	forecast dynainfer.Forecast
}

// examples forecasts a few of an environment's trajectories: the middle one by
// loss, then the best and the worst.
func (b *builder) examples(ctx context.Context, env, n int) ([]example, error) {
	members := slices.Clone(b.members[env])
	slices.SortStableFunc(members, func(i, j int) int { return cmp.Compare(b.Assignments[i].Loss, b.Assignments[j].Loss) })
	few := &dynainfer.Dataset{Channels: b.data.Channels, Inputs: b.data.Inputs, Grid: b.data.Grid}
	var chosen []int
	for _, i := range []int{members[len(members)/2], members[0], members[len(members)-1]}[:n] {
		if slices.Contains(chosen, i) {
			continue
		}
		chosen = append(chosen, i)
		tr := b.data.Trajectories[i]
		samples, kept := len(tr.Times), min(len(tr.Times), b.mostSamples())
		few.Trajectories = append(few.Trajectories, dynainfer.Trajectory{
			ID: b.id(i), Label: tr.Label, Times: tr.Times[:kept], States: tr.States[:len(tr.States)/samples*kept], Inputs: tr.Inputs[:len(tr.Inputs)/samples*kept],
		})
	}
	query := dynainfer.Query{Env: b.names[env], Threads: b.summary.Settings.Threads}
	if len(b.data.Grid) == 0 {
		query.Band = band
	}
	forecasts, err := b.Model.Forecast(ctx, few, query)
	examples := make([]example, len(forecasts))
	for i, f := range forecasts {
		examples[i] = example{few.Trajectories[i], chosen[i], f}
	}
	return examples, err
}

// mostSamples bounds the length of a forecast that is drawn.
func (b *builder) mostSamples() int {
	return max(20, min(5000, 200_000/b.data.Points()), b.summary.Prefix+1)
}

// cards fails only if ctx is cancelled: a forecast that cannot be made must not cost the user the fit.
func (b *builder) cards(ctx context.Context) ([]card, error) {
	perCard, envs := 3, b.largest(mostEnvs)
	if len(b.data.Grid) > 0 {
		perCard, envs = 1, b.largest(mostFieldEnvs)
	}
	cards, all := make([]card, len(envs)), make([][]example, len(envs))
	for i, env := range envs {
		var err error
		if all[i], err = b.examples(ctx, env, perCard); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		ids := make([]string, len(all[i]))
		for k, e := range all[i] {
			ids[k] = e.ID
		}
		cards[i] = card{Env: b.envCell(env), Note: fmt.Sprintf("%s; shown: %s", count(len(b.members[env]), "trajectory"), listed(ids))}
		if err != nil {
			cards[i].Note = "no forecast: " + err.Error()
		}
	}
	view := b.newView(slices.Concat(all...), len(envs))
	for i, examples := range all {
		if len(examples) > 0 {
			view.fill(&cards[i], examples, envs[i])
		}
	}
	return cards, nil
}

// view holds the axes that all cards share, so that they can be compared.
type view struct {
	data     *dynainfer.Dataset
	clock    axis
	unit     float64 // of the clock, in the data's times
	relative bool    // the clock starts at each trajectory's first sample
	ranges   []span  // of each channel
	shown    []int   // channels
}

func (b *builder) newView(examples []example, cards int) *view {
	const mostCharts = 60
	channels, points := len(b.data.Channels), b.data.Points()
	v := &view{data: b.data, unit: 1, ranges: slices.Repeat([]span{emptySpan()}, channels), shown: spread(channels, max(2, min(mostCharts/cards, 8)))}
	// One wild value must not flatten every curve.
	suspect := map[[2]int]bool{}
	for _, s := range b.Suspects {
		suspect[[2]int{s.Trajectory, s.Sample*channels + s.Channel}] = true
	}
	all, longest := emptySpan(), 0.0
	for _, e := range examples {
		all.include(e.Times...)
		longest = max(longest, e.Times[len(e.Times)-1]-e.Times[0])
		for i, value := range e.States {
			if !suspect[[2]int{e.source, i}] {
				v.ranges[i/points%channels].include(value)
			}
		}
	}
	v.clock = axis{name: cmp.Or(b.layout.Time, "time"), span: all}
	if b.layout.TimeFormat != "" || b.layout.Epoch || all.high-all.low > 2*longest || all.low > 100*longest {
		v.relative, v.clock.name = true, v.clock.name+" from the start"
		for _, u := range []struct {
			name    string
			seconds float64
		}{{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}} {
			if b.layout.TimeFormat != "" && (u.seconds == 1 || longest > 3*u.seconds) {
				v.unit, v.clock.name = u.seconds, u.name+" from the start"
			}
		}
		v.clock.span = span{0, longest / v.unit}
	}
	v.clock.span = v.clock.padded(0.02)
	return v
}

func (v *view) time(e *example, sample int) float64 {
	if v.relative {
		return (e.Times[sample] - e.Times[0]) / v.unit
	}
	return e.Times[sample]
}

func (v *view) fill(c *card, examples []example, env int) {
	if len(v.data.Grid) > 0 {
		c.Strips = v.fieldStrips(&examples[0])
		return
	}
	const time = -1
	for _, channel := range v.shown {
		c.Charts = append(c.Charts, v.curves(examples, env, time, channel))
	}
	if len(v.data.Channels) > 1 {
		c.Charts = append(c.Charts, v.curves(examples, env, 0, 1))
	}
	if len(v.shown) < len(v.data.Channels) {
		c.Strips = v.channelStrips(&examples[0])
	}
}

// curves draws channel y against channel x, or against time if x is negative.
func (v *view) curves(examples []example, env, x, y int) template.HTML {
	const mostDots, mostKnots = 80, 300
	channels := len(v.data.Channels)
	axisOf := func(c int) axis {
		if c < 0 {
			return v.clock
		}
		return axis{name: v.data.Channels[c], span: v.ranges[c].padded(0.08)}
	}
	c := newChart(axisOf(x), axisOf(y))
	trace := func(e *example, states []float64, most int) (points []point) {
		for _, k := range spread(len(states)/channels, most) {
			p := point{v.time(e, k), states[k*channels+y]}
			if x >= 0 {
				p.x = states[k*channels+x]
			}
			points = append(points, p)
		}
		return points
	}
	for _, e := range examples {
		if x < 0 && e.forecast.Lower != nil {
			back := trace(&e, e.forecast.Upper, mostDots)
			slices.Reverse(back)
			c.area(append(trace(&e, e.forecast.Lower, mostDots), back...), faded(colourOf(env), 0.16))
		}
		c.line(trace(&e, e.forecast.States, mostKnots), colourOf(env))
	}
	for _, e := range examples {
		c.dots(trace(&e, e.States, mostDots), faded(ink, 0.6), 3)
	}
	return c.svg(c.y.name+" against "+c.x.name, 340, 190)
}
