package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// curves overlays the trajectories, each segment in its environment's colour.
func (b *builder) curves() panel {
	const mostKnots, fewestKnots, knotsInChart, knotsInAll, mostValues = 1000, 40, 12_000, 30_000, 4 << 20
	charts, samples := len(b.charted), len(b.data.Trajectories[0].Times)
	if len(b.data.Grid) > 0 {
		charts *= 2
	}
	budget := min(knotsInChart, knotsInAll/charts, mostValues/charts/b.data.Points())
	var chosen []int
	for _, env := range b.largest(mostEnvs) {
		chosen = append(chosen, b.some(env, min(400, budget/min(samples, fewestKnots)))...)
	}
	slices.Sort(chosen)
	examples := mapped(slices.Compact(chosen), b.whole)
	v, knots := b.newView(examples), max(2, min(budget/len(examples), mostKnots))
	p := panel{Legend: b.envLegend()}
	draw := func(y func(span) axis, value func(states []float64, sample int) float64) {
		var lines []curve
		for _, e := range examples {
			lines = append(lines, v.pieces(&e, knots, value)...)
		}
		p.Drawings = append(p.Drawings, overlay(v.clock, y, lines).drawing(figureName("curves", len(p.Drawings)), fitting(charts)))
	}
	for _, c := range b.charted {
		name := b.data.Channels[c]
		if len(b.data.Grid) == 0 {
			draw(func(span) axis { return b.channelAxis(examples, c) }, func(states []float64, k int) float64 { return b.level(b.cell(states, k, c)[0], c) })
			continue
		}
		for which, moment := range []string{": mean", ": deviation"} {
			draw(func(s span) axis { return axis{name: shorten(name, 20) + moment, span: s.padded(0.06)} }, func(states []float64, k int) float64 {
				mean, deviation := overGrid(b.cell(states, k, c))
				return []float64{mean, deviation}[which]
			})
		}
	}
	p.Caption = "A line is a measured trajectory" + when(len(b.data.Grid) > 0, ", summed up over the grid") + ". " +
		when(len(b.logarithmic) > 0, "An axis is logarithmic where the model is. ") +
		when(len(examples) < len(b.Assignments), fmt.Sprintf("Shown: %d of the %d, equally from each environment. ", len(examples), len(b.Assignments))) +
		when(slices.ContainsFunc(examples, func(e example) bool { return len(e.Times) > knots }), fmt.Sprintf("Long ones are thinned to %d samples. ", knots)) +
		when(len(b.charted) < len(b.data.Channels), fmt.Sprintf("These are %d of the %d channels.", len(b.charted), len(b.data.Channels)))
	return p
}

type curve struct {
	env    int
	points []point
}

// pieces cuts a whole trajectory's line where its environment changes.
func (v *view) pieces(e *example, knots int, value func(states []float64, sample int) float64) []curve {
	parts := v.parts(e.source)
	lines := []curve{{env: parts[0].Env}}
	for _, k := range spread(len(e.Times), knots) {
		p, line := point{v.time(e, k), value(e.States, k)}, &lines[len(lines)-1]
		line.points = append(line.points, p)
		for k >= parts[0].To {
			parts = parts[1:]
		}
		if parts[0].Env != line.env {
			lines = append(lines, curve{parts[0].Env, []point{p}})
		}
	}
	return lines
}

// overlay draws lines the fainter the more there are. y is given the span of their values.
func overlay(x axis, y func(span) axis, lines []curve) *chart {
	values := emptySpan()
	for _, line := range lines {
		for _, p := range line.points {
			values.include(p.y)
		}
	}
	c, opacity := newChart(x, y(values)), max(0.4, min(4/math.Sqrt(float64(len(lines))), 0.9))
	for _, line := range lines {
		c.line(line.points, faded(colourOf(line.env), opacity), 1)
	}
	return c
}

// chooseChannels returns all of a few, and of many those in which environments differ most.
func (b *builder) chooseChannels() []int {
	const fieldChannels, compared, places = 3, 5, 12
	all := spread(len(b.data.Channels), len(b.data.Channels))
	if len(b.data.Grid) > 0 {
		return spread(len(all), fieldChannels)
	}
	envs, scores := b.largest(compared), make([]float64, len(all))
	for i := 1; i < len(envs) && len(all) > mostChannels; i++ {
		var samples []example
		for _, at := range spread(len(b.members[envs[i]]), places) {
			s := b.longestPart(b.members[envs[i]][at], envs[i])
			samples = append(samples, b.stretch(b.members[envs[i]][at], s.From, s.To))
		}
		for c, contrast := range b.contrast(envs[0], envs[i], samples) {
			scores[c] = max(scores[c], contrast)
		}
	}
	slices.SortStableFunc(all, func(c, d int) int { return cmp.Compare(scores[d], scores[c]) })
	return slices.Sorted(slices.Values(first(all, mostChannels)))
}
