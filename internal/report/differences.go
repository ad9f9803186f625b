package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot/vg"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// differences shows the model's explanation: equations and their parameters, or measures of curves.
func (b *builder) differences() section {
	s := section{Title: cmp.Or(when(len(b.names) == 1, "What the model says"), "How the environments differ")}
	unit := timeUnits[0]
	if b.explanation.Kind == dynainfer.ByMeasures {
		unit = b.newView(mapped(spread(len(b.Assignments), 100), b.whole)).unit
	}
	quantities := quantitiesOf(b.explanation, b.largest(mostEnvs), unit.seconds)
	if b.explanation.Kind != dynainfer.ByMeasures || len(quantities) > 0 {
		s.Caption = Preamble(b.explanation) + when(b.layout.TimeFormat != "", " Time is in "+unit.name+".")
	}
	s.Panels = []panel{b.equations(), b.common(), b.estimates(quantities)}
	for i, q := range first(quantities, 3) {
		if q.separation > 0 {
			s.Panels = append(s.Panels, b.intervals(q, figureName("differences", i)))
		}
	}
	s.Panels = append(s.Panels, b.codes())
	return s
}

func (b *builder) equations() panel {
	const mostRows, longest = 32, 400
	x, p := b.explanation, panel{Title: "Equations"}
	rows := func(rates dynainfer.Table[dynainfer.Formula], before ...cell) {
		for _, rate := range first(rates, mostRows-len(p.Rows)) {
			p.Rows = append(p.Rows, append(slices.Clone(before), cell{Text: shorten(rate.Name, 40) + "′ ="}, cell{Text: shorten(rate.Value.Text, longest), Wraps: true}))
		}
	}
	rows(x.Form)
	for i, given := range first(slices.Concat(x.Starts, x.Measured), mostRows-len(p.Rows)) {
		p.Rows = append(p.Rows, []cell{{Text: shorten(given.Name, 40) + when(i < len(x.Starts), "(0)") + " ="}, {Text: shorten(given.Value.Text, longest), Wraps: true}})
	}
	for _, env := range b.largest(mostEnvs) {
		if x.Kind == dynainfer.ByPolynomial {
			rows(x.Environments[env].Equations, b.envCell(env))
		}
	}
	p.Caption = shorten(Support(x), longest)
	for _, r := range first(x.Rivals, 3) {
		p.Caption += fmt.Sprintf(" It cannot rule out %s′ = %s.", shorten(r.State, 40), shorten(r.Rate.Text, longest))
	}
	p.Caption += when(len(p.Rows) == mostRows, " dynainfer explain prints all.")
	return p
}

func estimateCell(e dynainfer.Estimate) cell {
	value, interval := Estimate(e)
	return cell{Text: value, Note: when(!math.IsNaN(e.Low), interval)}
}

func (b *builder) common() panel {
	const most = 16
	p := panel{Title: cmp.Or(when(len(b.names) == 1, "Parameters"), "The same in all"), table: table{Head: cells("parameter", "value", "95% interval")}}
	for _, name := range first(b.explanation.Common, most) {
		p.Rows = append(p.Rows, append(cells(name), cells(Estimate(b.explanation.Environments[0].Parameters.Get(name)))...))
	}
	p.Caption = when(len(b.explanation.Common) > most, fmt.Sprintf("The first %d of %d; parameters.csv has all.", most, len(b.explanation.Common)))
	return p
}

func (b *builder) estimates(quantities []quantity) panel {
	const most = 6
	if len(quantities) == 0 {
		return panel{}
	}
	shown := first(quantities, most)
	p := panel{Title: "By environment", table: table{Head: append(cells("name"), cells(mapped(shown, func(q quantity) string { return shorten(q.name, 36) })...)...)}}
	for _, env := range b.largest(mostEnvs) {
		p.Rows = append(p.Rows, append([]cell{b.envCell(env)}, mapped(shown, func(q quantity) cell {
			if e, known := q.values[env]; known {
				return estimateCell(e)
			}
			return cell{Text: "–"}
		})...))
	}
	p.Caption = "Each value has its 95% interval. " + when(len(b.names) > 1, cmp.Or(when(shown[0].separation > 0, "The clearest difference comes first. "), "None of these tells the environments apart. ")) +
		when(len(shown) < len(quantities), fmt.Sprintf("These are %d of %d; parameters.csv has all.", len(shown), len(quantities)))
	return p
}

func (b *builder) intervals(q quantity, name string) panel {
	const mostRows = 16
	envs, values := b.largest(mostRows), emptySpan()
	for _, e := range q.values {
		values.include(e.Value)
	}
	// One interval that is wide must not hide the rest.
	reach, x := values.padded(0.5), values
	for _, e := range q.values {
		x.include(max(e.Low, reach.low), min(e.High, reach.high))
	}
	c := newChart(axis{name: q.name, span: x.padded(0.06)}, rowAxis("environment", mapped(envs, func(env int) string { return b.names[env] })))
	for row, env := range envs {
		if e, known := q.values[env]; known {
			y := -float64(row)
			c.line([]point{{max(e.Low, c.x.low), y}, {min(e.High, c.x.high), y}}, colourOf(env), 2)
			c.dots([]point{{e.Value, y}}, colourOf(env), 7)
		}
	}
	return panel{
		Title: shorten(q.name, 60), Drawings: []*drawing{c.drawing(name, rowsSize(max(len(envs), 5)))},
		Caption: "A dot is an environment's value, and a line its 95% interval.",
	}
}

// codePoint places a code by its first two numbers, or by its only one and its environment.
func codePoint(code []float64, env int) point {
	if len(code) == 1 {
		return point{code[0], -float64(env)}
	}
	return point{code[0], code[1]}
}

// coded returns some of the trajectories that have a code of their own.
func (b *builder) coded() (chosen []int) {
	const most = 2000
	for i, code := range b.Codes {
		if len(code) > 0 {
			chosen = append(chosen, i)
		}
	}
	return mapped(spread(len(chosen), most), func(at int) int { return chosen[at] })
}

// scatter draws the points of each environment in its colour.
func scatter(c *chart, groups [][]point, diameter vg.Length) {
	for env, points := range groups {
		if len(points) > 0 {
			c.dots(points, faded(colourOf(env), 0.8), diameter)
		}
	}
}

func (b *builder) codes() panel {
	p := panel{Title: "Codes", Caption: "A dot is a trajectory, placed by the numbers that set it apart. Tight, separate clumps are clear environments."}
	groups, length, diameter := make([][]point, len(b.names)), 0, vg.Length(6)
	add := func(code []float64, env int) {
		if len(code) > 0 {
			groups[env], length = append(groups[env], codePoint(code, env)), len(code)
		}
	}
	for _, i := range b.coded() {
		add(b.Codes[i], b.Assignments[i].Env)
	}
	if length == 0 {
		p.Caption, diameter = "A dot is an environment, placed by the numbers that set it apart.", 10
		for env, e := range b.summary.Environments {
			add(e.Code, env)
		}
	}
	all := slices.Concat(groups...)
	if len(all) < 2 {
		return panel{}
	}
	x, y := extent(all)
	second := axis{name: "code 2", span: y.padded(0.14)}
	if length == 1 {
		second = rowAxis("environment", first(b.names, 12))
	}
	p.Caption += when(length > 2, " Shown: the first two of "+strconv.Itoa(length)+".")
	c := newChart(axis{name: "code 1", span: x.padded(0.08)}, second)
	scatter(c, groups, diameter)
	p.Drawings, p.Legend = []*drawing{c.drawing(figureName("codes"), large)}, b.envLegend()
	return p
}
