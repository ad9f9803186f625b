package report

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strconv"
	"unicode/utf8"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// plateFormats are the rows and columns of the plates that are made.
var plateFormats = [][2]int{{2, 3}, {3, 4}, {4, 6}, {6, 8}, {8, 12}, {16, 24}, {32, 48}}

func (b *builder) plates() panel {
	const most = 6
	wells, p := trajio.Wells(b.data), panel{Title: "Plate map", Legend: b.envLegend()}
	var names []string
	on := map[string][]int{}
	for i, well := range wells {
		if on[well.Plate] = append(on[well.Plate], i); len(on) > len(names) {
			names = append(names, well.Plate)
		}
	}
	for at, name := range first(names, most) {
		p.Drawings = append(p.Drawings, b.plate(name, wells, on[name]).drawing(figureName("plate", at), size{large.width, 310}))
	}
	p.Caption = fmt.Sprintf("A well has its environment's colour, and is small if that has a probability under %g. ", sure) +
		when(len(names) > most, fmt.Sprintf("Shown: the first %d of %d plates.", most, len(names)))
	return p
}

func (b *builder) plate(name string, wells []trajio.Well, members []int) *chart {
	format := plateFormats[slices.IndexFunc(plateFormats, func(f [2]int) bool {
		return !slices.ContainsFunc(members, func(i int) bool { return wells[i].Row >= f[0] || wells[i].Column >= f[1] })
	})]
	rows, across := make([]string, format[0]), axis{name: name, span: span{-0.6, float64(format[1]) - 0.4}}
	for row := 0; row < len(rows); row += 1 + len(rows)/20 {
		rows[row] = when(row >= 26, "A") + string(rune('A'+row%26))
	}
	for column := 0; column < format[1]; column += max(1, format[1]/12) {
		across.ticks = append(across.ticks, plot.Tick{Value: float64(column), Label: strconv.Itoa(column + 1)})
	}
	c, diameter := newChart(across, rowAxis("", rows)), min(48, 0.78*260/vg.Length(format[0]))
	style := lettering(draw.XCenter, draw.YCenter)
	style.Color = color.White
	for _, i := range first(members, format[0]*format[1]) {
		a, centre := b.Assignments[i], point{float64(wells[i].Column), -float64(wells[i].Row)}
		c.dots([]point{centre}, colourOf(a.Env), cmp.Or(map[bool]vg.Length{true: 0.65}[a.Probability < sure], 1)*diameter)
		if name := shorten(b.names[a.Env], 3); diameter > 20 && utf8.RuneCountInString(name) <= 2 { // so that colour is not the only clue
			c.plot.Add(layer(func(canvas draw.Canvas, at func(point) vg.Point) {
				canvas.FillText(style, at(centre).Add(vg.Point{Y: 1}), name)
			}))
		}
	}
	return c
}
