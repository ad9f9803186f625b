package report

import (
	"fmt"
	"html"
	"html/template"
	"image/color"
	"io"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

var (
	// ink is drawn in the page's text colour, and so follows its theme.
	ink      = color.NRGBA{A: 255}
	typeface = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12}
)

func lettering(x draw.XAlignment, y draw.YAlignment) draw.TextStyle {
	return draw.TextStyle{Color: ink, Font: typeface, XAlign: x, YAlign: y, Handler: plot.DefaultTextHandler}
}

type size struct{ width, height vg.Length }

// Text is still legible when either is fitted to a phone.
var small, large = size{340, 200}, size{440, 260}

// drawing is one description of a chart, for the page and for both kinds of file.
type drawing struct {
	name, description string
	size
	paint func(draw.Canvas)
	SVG   template.HTML // once inline has run
}

// legend names the colours of a panel's charts.
type legend struct {
	Title string
	Keys  []key
}

type key struct {
	text   string
	colour color.NRGBA
}

func (k key) Cell() cell { return cell{Text: k.text, Colour: hex(k.colour)} }

const svgFont = "font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;font-size:12px"

// tidy moves what vgsvg repeats in every element to the root. No pattern can match a user's
// text, in which vgsvg escapes quotes and brackets.
var tidy = strings.NewReplacer(
	`"fill:none;stroke:#000000`, `"fill:none;stroke:currentColor`,
	"\n\tstyle=\""+svgFont+`"`, "", `"`+svgFont+";", `"`,
	`<image `, `<image preserveAspectRatio="none" `, `"data:image/jpg`, `"data:image/png`,
)

// svg returns the element, with some more attributes.
func (d *drawing) svg(attributes string) string {
	canvas := vgsvg.New(d.width, d.height)
	d.paint(draw.New(canvas))
	var out strings.Builder
	_, _ = canvas.WriteTo(&out)                   // a Builder cannot fail
	_, body, _ := strings.Cut(out.String(), "<g") // past the XML prologue and the fixed size
	return fmt.Sprintf(`<svg %s viewBox="0 0 %g %g" role="img" aria-label="%s" font-family="Liberation Sans,Arial,Helvetica,sans-serif" font-size="%g" `+
		`stroke-linecap="round" stroke-linejoin="round" style="image-rendering:pixelated"><g%s`,
		attributes, d.width, d.height, html.EscapeString(shorten(d.description, 120)), typeface.Size, tidy.Replace(body))
}

func (d *drawing) inline() {
	d.SVG = template.HTML(d.svg(fmt.Sprintf(`class="%s"`, map[bool]string{true: "large", false: "small"}[d.width > small.width])))
}

func (d *drawing) writeSVG(w io.Writer) error {
	_, err := io.WriteString(w, d.svg(fmt.Sprintf(`xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="%gpt" height="%gpt"`, d.width, d.height)))
	return err
}

// alone returns the drawing on white, with the legend to its right.
func (d *drawing) alone(l legend) *drawing {
	const pitch, dot = 15, 14
	style, rows := lettering(draw.XLeft, draw.YCenter), max(1, int(d.height/pitch)-2)
	var column vg.Length
	for _, k := range l.Keys {
		column = max(column, 2*dot+vg.Length(int(style.Width(k.text))))
	}
	out := *d
	if len(l.Keys) > 0 {
		out.width += max(column*vg.Length((len(l.Keys)+rows-1)/rows), dot+vg.Length(int(style.Width(l.Title))))
	}
	out.paint = func(c draw.Canvas) {
		c.SetColor(color.White)
		c.Fill(c.Path())
		d.paint(draw.Crop(c, 0, d.width-out.width, 0, 0))
		for i, k := range l.Keys {
			at := vg.Point{X: d.width + dot + column*vg.Length(i/rows), Y: d.height - pitch*vg.Length(2+i%rows)}
			if i == 0 {
				c.FillText(style, at.Add(vg.Point{X: -4, Y: pitch}), l.Title)
			}
			c.StrokeLines(draw.LineStyle{Color: k.colour, Width: 8}, []vg.Point{at, at})
			c.FillText(style, at.Add(vg.Point{X: 8, Y: 1}), k.text)
		}
	}
	return &out
}
