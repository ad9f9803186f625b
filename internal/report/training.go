package report

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

func (b *builder) training() section {
	s := section{Title: "How the fit went", Folded: true, Panels: []panel{b.leastSure(), b.suspects(), b.holdout(), b.trials()}}
	if !b.info.ByShape { // or these would describe a network that lost
		s.Panels = append(s.Panels, b.loss(), b.moves())
	}
	var settings strings.Builder
	if b.summary.Columns != nil {
		fmt.Fprintln(&settings, b.summary.Columns)
	}
	_ = trajio.WriteJSON(&settings, b.summary.Settings) // a Builder cannot fail
	s.Panels = append(s.Panels, panel{Title: "Columns and settings", Text: settings.String(), Caption: when(b.summary.Weights > 0, "The model has "+count(b.summary.Weights, "weight")+".")})
	return s
}

func (b *builder) leastSure() panel {
	const most = 8
	if len(b.names) < 2 {
		return panel{}
	}
	p := panel{
		Title: "Least sure trajectories", table: table{Head: cells("trajectory", "environment", "probability", "margin", "flags")},
		Caption: "The margin is the log-likelihood lead over the next best environment. labels.csv has every trajectory.",
	}
	byMargin := func(i, j int) int { return cmp.Or(cmp.Compare(b.Assignments[i].Margin, b.Assignments[j].Margin), i-j) }
	for _, i := range least(spread(len(b.Assignments), len(b.Assignments)), most, byMargin) {
		a := b.Assignments[i]
		flags := strings.Fields(when(a.Unexplained, "unexplained ") + when(a.Switches, "switches"))
		p.Rows = append(p.Rows, slices.Concat(cells(b.id(i)), []cell{b.envCell(a.Env)}, cells(fmt.Sprintf("%.2f", a.Probability), compact(a.Margin, 3), cmp.Or(listed(flags), "–"))))
	}
	return p
}

func (b *builder) suspects() panel {
	const most = 30
	p := panel{Title: "Suspect cells", table: table{Head: cells("trajectory", "time", "channel", "value", "expected")}}
	for _, s := range first(b.summary.Suspects, most) {
		p.Rows = append(p.Rows, cells(s.Trajectory, s.Time, s.Channel, compact(s.Value, 5), compact(s.Expected, 5)))
	}
	p.Caption = "The fit discounted these values as outliers." +
		when(b.summary.SuspectCount > most, fmt.Sprintf(" These are the first %d; summary.json lists %d.", most, len(b.summary.Suspects)))
	return p
}

func (b *builder) trials() panel {
	return panel{
		Title: "Models tried", Caption: "Scored on data held out of the training trajectories, in scaled units.",
		table: table{Head: cells("model", "held-out error", "chosen"), Rows: mapped(b.Trials, func(t dynainfer.Trial) []cell {
			return append([]cell{{Text: shorten(t.Network, 120), Wraps: true}}, cells(compact(t.Error, 3), when(t.Chosen, "yes"))...)
		})},
	}
}

func (b *builder) holdout() panel {
	h := b.Holdout
	if h == nil {
		return panel{}
	}
	return panel{
		Title:   "Held-out forecasts",
		Caption: fmt.Sprintf("For %s that an extra fit did not see, from their first third.", count(h.Trajectories, "trajectory")) + when(len(b.data.Channels) > 1, " These figures average the channels."),
		table: table{Head: cells("forecast", "mean squared error"), Rows: [][]cell{
			cells("with environments", compact(h.MSE, 3)), cells("the same network, all in one", compact(h.AllInOneMSE, 3)),
			cells("repeating the last value", compact(h.LastValueMSE, 3)),
		}},
	}
}

func (b *builder) loss() panel {
	const mostSteps = 1500
	steps := slices.DeleteFunc(slices.Clone(b.History), func(s dynainfer.Step) bool { return !(s.Loss > 0 && finite(s.Loss)) })
	if len(steps) < 2 {
		return panel{}
	}
	var points []point
	var stages, names []string
	for _, i := range spread(len(steps), mostSteps) {
		points, stages = append(points, point{float64(steps[i].Step), math.Log10(steps[i].Loss)}), append(stages, steps[i].Stage)
	}
	x, y := extent(points)
	c := newChart(countAxis("step", x), decadeAxis("mean squared error, scaled", y))
	f := panel{Title: "Loss", Legend: legend{Title: "stage"}, Caption: "Stages score different networks and horizons, so the loss may jump between them."}
	for from, to := 0, 0; from < len(points); from = to {
		for to < len(points) && stages[to] == stages[from] {
			to++
		}
		if !slices.Contains(names, stages[from]) {
			f.Legend.Keys, names = append(f.Legend.Keys, key{stages[from], colourOf(len(names))}), append(names, stages[from])
		}
		colour := colourOf(slices.Index(names, stages[from]))
		c.line(points[from:to], colour, bold)
		c.dots(points[to-1:to], colour, 4)
	}
	f.Drawings = []*drawing{c.drawing(figureName("loss"), large)}
	return f
}

func (b *builder) moves() panel {
	const mostRows, mostColumns = 200, 240
	if len(b.Moves) < 2 {
		return panel{}
	}
	var rows []int
	for i, label := range b.Moves[0].Labels {
		if label >= 0 && i < len(b.Assignments) && len(rows) < mostRows {
			rows = append(rows, i)
		}
	}
	if len(rows) == 0 {
		return panel{}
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
	return panel{
		Title: "How assignments moved", Drawings: []*drawing{c.drawing(figureName("moves"), large)},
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
