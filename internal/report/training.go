package report

import (
	"cmp"
	"html/template"
	"image"
	"image/color"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

const figureWidth, figureHeight = 500, 260

// figure is a chart about the whole fit. It is left out if it has no SVG.
type figure struct {
	Title, Caption string
	SVG            template.HTML
	Legend         []cell
}

func extent(points []point) (x, y span) {
	x, y = emptySpan(), emptySpan()
	for _, p := range points {
		x.include(p.x)
		y.include(p.y)
	}
	return x, y
}

func countAxis(name string, s span) axis {
	s = s.padded(0.04)
	return axis{name, s, roundTicks(s, 1)}
}

// decadeAxis is for values that are logarithms to base ten.
func decadeAxis(name string, s span) axis {
	s = span{math.Floor(s.low), math.Floor(s.high) + 1}.padded(0.02)
	a := axis{name, s, roundTicks(s, 1)}
	for i, t := range a.ticks {
		a.ticks[i].Label = compact(math.Pow(10, t.Value), 1)
	}
	return a
}

func (b *builder) evidence() figure {
	scores := slices.DeleteFunc(slices.Clone(b.Evidence), func(e dynainfer.Evidence) bool { return !finite(e.Score) })
	if len(scores) < 2 {
		return figure{}
	}
	slices.SortStableFunc(scores, func(a, b dynainfer.Evidence) int { return a.Envs - b.Envs })
	best := slices.MinFunc(scores, func(a, b dynainfer.Evidence) int { return cmp.Compare(a.Score, b.Score) })
	var points []point
	for _, e := range scores {
		points = append(points, point{float64(e.Envs), math.Log10(1 + e.Score - best.Score)})
	}
	x, y := extent(points)
	above := decadeAxis("score above the best", y)
	above.ticks[0].Label, above.low = "0", -0.05*above.high
	for i, t := range above.ticks[1:] {
		above.ticks[i+1].Value = math.Log10(1 + math.Pow(10, t.Value))
	}
	chosen := float64(len(b.names))
	x.include(chosen)
	c := newChart(countAxis("environments", x), above)
	c.line([]point{{chosen, above.low}, {chosen, above.high}}, colourOf(1))
	c.line(points, colourOf(0))
	c.dots(points, colourOf(0), 5)
	return figure{
		Title: "Evidence for each count", SVG: c.svg("Score by number of environments", figureWidth, figureHeight),
		Caption: "Lower is better, and a deep, narrow dip means a clear count. The upright line is this model's.",
	}
}

// codePoint places a code by its first two numbers, or by its only one and its environment.
func codePoint(code []float64, env int) point {
	if len(code) == 1 {
		return point{code[0], float64(env)}
	}
	return point{code[0], code[1]}
}

func (b *builder) codes() figure {
	const mostDots = 2000
	f := figure{Title: "Codes", Caption: "A dot is a trajectory, placed by the numbers that set its dynamics apart. Tight, separate clumps are clear environments."}
	groups, length, size := make([][]point, len(b.names)), 0, 6.0
	var all []point
	add := func(code []float64, env int) {
		if len(code) > 0 && len(all) < mostDots {
			groups[env], all, length = append(groups[env], codePoint(code, env)), append(all, codePoint(code, env)), len(code)
		}
	}
	for i, code := range b.Codes {
		add(code, b.Assignments[i].Env)
	}
	if len(all) == 0 {
		f.Caption, size = "A dot is an environment, placed by the numbers that set its dynamics apart.", 10
		for env, e := range b.summary.Environments {
			add(e.Code, env)
		}
	}
	if len(all) < 2 {
		return figure{}
	}
	x, y := extent(all)
	second := axis{name: "code 2", span: y.padded(0.14)}
	if length == 1 {
		second = countAxis("environment", y.padded(0.1))
	} else if length > 2 {
		f.Caption += " Shown: the first two of " + strconv.Itoa(length) + "."
	}
	c := newChart(axis{name: "code 1", span: x.padded(0.08)}, second)
	for env, points := range groups {
		if len(points) > 0 {
			c.dots(points, faded(colourOf(env), 0.8), vg.Length(size))
		}
	}
	for _, env := range b.largest(mostEnvs) {
		if len(groups[env]) > 0 {
			c.label(slices.MaxFunc(groups[env], func(p, q point) int { return cmp.Compare(p.y, q.y) }), b.names[env])
		}
	}
	f.SVG = c.svg("Codes, coloured by environment", figureWidth, figureHeight)
	return f
}

func (b *builder) loss() figure {
	const mostSteps = 1500
	steps := slices.DeleteFunc(slices.Clone(b.History), func(s dynainfer.Step) bool { return !(s.Loss > 0 && finite(s.Loss)) })
	if len(steps) < 2 {
		return figure{}
	}
	var points []point
	var stages, names []string
	for _, i := range spread(len(steps), mostSteps) {
		points, stages = append(points, point{float64(steps[i].Step), math.Log10(steps[i].Loss)}), append(stages, steps[i].Stage)
	}
	x, y := extent(points)
	c := newChart(countAxis("step", x), decadeAxis("mean squared error, scaled", y))
	f := figure{Title: "Loss", Caption: "Stages score different networks and horizons, so the loss may jump between them."}
	for from, to := 0, 0; from < len(points); from = to {
		for to < len(points) && stages[to] == stages[from] {
			to++
		}
		if !slices.Contains(names, stages[from]) {
			f.Legend, names = append(f.Legend, cell{Text: stages[from], Colour: hex(colourOf(len(names)))}), append(names, stages[from])
		}
		colour := colourOf(slices.Index(names, stages[from]))
		c.line(points[from:to], colour)
		c.dots(points[to-1:to], colour, 4)
	}
	f.SVG = c.svg("Loss by step", figureWidth, figureHeight)
	return f
}

func (b *builder) moves() figure {
	const mostRows, mostColumns = 200, 240
	if len(b.Moves) < 2 {
		return figure{}
	}
	var rows []int
	for i, label := range b.Moves[0].Labels {
		if label >= 0 && len(rows) < mostRows {
			rows = append(rows, i)
		}
	}
	if len(rows) == 0 {
		return figure{}
	}
	slices.SortStableFunc(rows, func(i, j int) int { return b.Assignments[i].Env - b.Assignments[j].Env })
	columns := spread(len(b.Moves), mostColumns)
	pixels := image.NewNRGBA(image.Rect(0, 0, len(columns), len(rows)))
	for x, at := range columns {
		labels := b.Moves[at].Labels
		colours := b.matchColours(labels, rows)
		for y, i := range rows {
			if i < len(labels) {
				pixels.SetNRGBA(x, y, colours[labels[i]])
			}
		}
	}
	across := axis{name: "step", span: span{0, float64(len(columns))}}
	for _, x := range spread(len(columns), 6) {
		across.ticks = append(across.ticks, plot.Tick{Value: float64(x) + 0.5, Label: strconv.Itoa(b.Moves[columns[x]].Step)})
	}
	c := newChart(across, axis{"trajectories", span{0, 1}, []plot.Tick{}})
	c.plot.Add(layer(func(canvas draw.Canvas, _ func(point) vg.Point) { canvas.DrawImage(canvas.Rectangle, pixels) }))
	return figure{
		Title: "How assignments moved", SVG: c.svg("Each trajectory's group during training", figureWidth, figureHeight),
		Caption: "A row is a trajectory and a column a moment of training. A group has the colour of the final environment that it is most like, and is faint if it is a lesser part of that one. A search for the count merges too far, then goes back.",
	}
}

// matchColours gives each group of one moment the colour of the final environment
// that it overlaps most, since groups are renumbered as they merge.
func (b *builder) matchColours(labels, rows []int) map[int]color.NRGBA {
	type pair struct{ label, env int }
	overlap := map[pair]int{}
	for _, i := range rows {
		if i < len(labels) && labels[i] >= 0 {
			overlap[pair{labels[i], b.Assignments[i].Env}]++
		}
	}
	pairs := slices.SortedFunc(maps.Keys(overlap), func(p, q pair) int { return cmp.Or(overlap[q]-overlap[p], p.label-q.label, p.env-q.env) })
	colours, heirs := map[int]color.NRGBA{}, map[int]int{}
	for _, firstOnly := range []bool{true, false} {
		for _, p := range pairs {
			if _, done := colours[p.label]; !done && (!firstOnly || heirs[p.env] == 0) {
				colours[p.label] = faded(colourOf(p.env), 1/(1+0.8*float64(min(heirs[p.env], 5))))
				heirs[p.env]++
			}
		}
	}
	return colours
}
