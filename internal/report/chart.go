package report

import (
	"image/color"
	"math"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// bold is the width of a line that stands alone.
const bold = 1.6

type point struct{ x, y float64 }

// span is the range of an axis.
type span struct{ low, high float64 }

func emptySpan() span { return span{math.Inf(1), math.Inf(-1)} }

func (s *span) include(values ...float64) {
	for _, v := range values {
		if finite(v) {
			s.low, s.high = min(s.low, v), max(s.high, v)
		}
	}
}

// padded widens a span by a share of itself, and gives an empty or flat one a width.
func (s span) padded(share float64) span {
	margin := (s.high/2 - s.low/2) * 2 * share
	if !finite(s.low) {
		return span{0, 1}
	} else if s.high-s.low <= 1e-9*math.Abs(s.low)+1e-290 {
		margin = max(0.1*math.Abs(s.low), 1e-280)
		if s.low == 0 {
			margin = 1
		}
	}
	return span{max(s.low-margin, -1e307), min(s.high+margin, 1e307)}
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// axis has round numbers for ticks unless it is given others.
type axis struct {
	name string
	span
	ticks []plot.Tick
}

// roundTicks returns a few multiples of 1, 2 or 5 times a power of ten, at least finest apart.
func roundTicks(s span, finest float64) (ticks []plot.Tick) {
	const most = 6
	step := math.Pow(10, math.Floor(math.Log10((s.high-s.low)/most)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (s.high-s.low)/step > most {
			step *= factor
		}
	}
	step = max(step, finest)
	for k := math.Ceil(s.low / step); k*step <= s.high && len(ticks) <= most; k++ {
		ticks = append(ticks, plot.Tick{Value: k * step, Label: compact(k*step, 11)})
	}
	return ticks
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

// rowAxis has a named row at 0, -1 and so on.
func rowAxis(name string, rows []string) axis {
	a := axis{name: name, span: span{0.4 - float64(len(rows)), 0.6}}
	for row, label := range rows {
		a.ticks = append(a.ticks, plot.Tick{Value: -float64(row), Label: shorten(label, 14)})
	}
	return a
}

// decadeAxis is for values that are logarithms to base ten, and has whole decades.
func decadeAxis(name string, s span) axis {
	s = span{math.Floor(s.low), math.Floor(s.high) + 1}.padded(0.02)
	return axis{name, s, decadeTicks(s)}
}

func decadeTicks(s span) []plot.Tick {
	return mapped(roundTicks(s, 1), func(t plot.Tick) plot.Tick {
		return plot.Tick{Value: t.Value, Label: compact(math.Pow(10, t.Value), 1)}
	})
}

// logTicks suits any span of such values.
func logTicks(s span) (ticks []plot.Tick) {
	switch decades := s.high - s.low; {
	case decades > 2.4:
		return decadeTicks(s)
	case decades < 1:
		return mapped(roundTicks(span{math.Pow(10, s.low), math.Pow(10, s.high)}, 0), func(t plot.Tick) plot.Tick { return plot.Tick{Value: math.Log10(t.Value), Label: t.Label} })
	}
	for power := math.Floor(s.low); power < s.high; power++ {
		for _, factor := range []float64{1, 2, 5} {
			if at := power + math.Log10(factor); at >= s.low && at <= s.high {
				ticks = append(ticks, plot.Tick{Value: at, Label: compact(math.Pow(10, at), 1)})
			}
		}
	}
	return ticks
}

// compact writes at most the given digits, with a short exponent if it needs one.
func compact(v float64, digits int) string {
	if !finite(v) {
		return "–"
	} else if v == 0 {
		return "0"
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(v, 'e', digits-1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	if power < -3 || power > 5 {
		return strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".") + "e" + strconv.Itoa(power)
	}
	rounded, _ := strconv.ParseFloat(mantissa+"e"+exponent, 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// chart is a plot that takes missing values and values off its axes in its stride.
type chart struct {
	plot *plot.Plot
	x, y axis
}

// layer draws with a function from data to page coordinates.
type layer func(c draw.Canvas, at func(point) vg.Point)

func (l layer) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	l(c, func(q point) vg.Point {
		// Rounded for a small file, and bounded so that clipping stays exact.
		tidy := func(v vg.Length) vg.Length { return vg.Length(math.Round(10*max(-1e6, min(float64(v), 1e6))) / 10) }
		return vg.Point{X: tidy(x(q.x)), Y: tidy(y(q.y))}
	})
}

func newChart(x, y axis) *chart {
	c := &chart{plot.New(), x, y}
	c.plot.BackgroundColor = nil
	for to, from := range map[*plot.Axis]*axis{&c.plot.X: &c.x, &c.plot.Y: &c.y} {
		if from.ticks == nil {
			from.ticks = roundTicks(from.span, 0)
		}
		to.Label.Text, to.Tick.Marker = shorten(from.name, 32), plot.ConstantTicks(from.ticks)
		to.Label.TextStyle.Font, to.Tick.Label.Font = typeface, typeface
		to.Width, to.Tick.Width, to.Tick.Length, to.Padding, to.Label.Padding = 0, 0, 0, 4, 3
	}
	c.plot.Add(layer(func(canvas draw.Canvas, at func(point) vg.Point) {
		var grid vg.Path
		for _, t := range c.x.ticks {
			grid.Move(at(point{t.Value, y.low}))
			grid.Line(at(point{t.Value, y.high}))
		}
		for _, t := range c.y.ticks {
			grid.Move(at(point{x.low, t.Value}))
			grid.Line(at(point{x.high, t.Value}))
		}
		canvas.SetLineStyle(draw.LineStyle{Color: faded(ink, 0.1), Width: 1})
		canvas.Stroke(grid)
	}))
	return c
}

func place(points []point, at func(point) vg.Point) (placed []vg.Point) {
	placed = make([]vg.Point, 0, len(points))
	for _, p := range points {
		if finite(p.x) && finite(p.y) {
			placed = append(placed, at(p))
		}
	}
	return placed
}

func (c *chart) line(points []point, colour color.Color, width vg.Length) {
	c.plot.Add(layer(func(canvas draw.Canvas, at func(point) vg.Point) {
		canvas.StrokeLines(draw.LineStyle{Color: colour, Width: width}, canvas.ClipLinesXY(place(points, at))...)
	}))
}

// dots are lines of no length, which round caps turn into discs.
func (c *chart) dots(points []point, colour color.Color, size vg.Length) {
	c.plot.Add(layer(func(canvas draw.Canvas, at func(point) vg.Point) {
		var path vg.Path
		for _, p := range place(points, at) {
			if canvas.Contains(p) {
				path.Move(p)
				path.Line(p)
			}
		}
		canvas.SetLineStyle(draw.LineStyle{Color: colour, Width: size})
		canvas.Stroke(path)
	}))
}

func (c *chart) area(outline []point, colour color.Color) {
	c.plot.Add(layer(func(canvas draw.Canvas, at func(point) vg.Point) {
		canvas.FillPolygon(colour, canvas.ClipPolygonXY(place(outline, at)))
	}))
}

// label writes above a point.
func (c *chart) label(p point, text string) {
	c.plot.Add(layer(func(canvas draw.Canvas, at func(point) vg.Point) {
		canvas.FillText(lettering(draw.XCenter, draw.YBottom), at(p).Add(vg.Point{Y: 2}), text)
	}))
}

func (c *chart) drawing(name string, s size) *drawing {
	c.plot.X.Min, c.plot.X.Max, c.plot.Y.Min, c.plot.Y.Max = c.x.low, c.x.high, c.y.low, c.y.high
	description := name
	if c.x.name != "" && c.y.name != "" {
		description = c.y.name + " against " + c.x.name
	}
	return &drawing{name: name, description: description, size: s, paint: func(canvas draw.Canvas) { c.plot.Draw(draw.Crop(canvas, 2, -4, 2, -4)) }}
}

// shorten puts a name on one line of at most n characters.
func shorten(name string, n int) string {
	letters := []rune(strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Noncharacter_Code_Point) // which XML forbids
	}), " "))
	if len(letters) > n {
		return string(letters[:n-1]) + "…"
	}
	return string(letters)
}

// spread picks at most n of the indices below total, evenly, with the first and last.
func spread(total, n int) []int {
	n = min(n, total)
	picked := make([]int, n)
	for i := range picked {
		picked[i] = int(math.Round(float64(i) * float64(total-1) / float64(max(n-1, 1))))
	}
	return picked
}
