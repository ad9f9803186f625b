package report

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"codeberg.org/go-pdf/fpdf"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// pdfCanvas stands in for gonum's vgpdf, which garbles text beyond ASCII, darkens translucent
// colours and has no round caps. It knows the straight, solid lines that our charts have.
type pdfCanvas struct {
	doc    *fpdf.Fpdf
	height float64
	width  vg.Length // of lines
	fonts  map[string]bool
	images int
}

func (d *drawing) writePDF(w io.Writer) error {
	doc := fpdf.NewCustom(&fpdf.InitType{UnitStr: "pt", Size: fpdf.SizeType{Wd: d.width.Points(), Ht: d.height.Points()}})
	// One fit gives the same bytes every time.
	doc.SetCreationDate(time.Unix(0, 0).UTC())
	doc.SetModificationDate(time.Unix(0, 0).UTC())
	doc.SetCatalogSort(true)
	doc.AddPage()
	doc.SetLineCapStyle("round")
	doc.SetLineJoinStyle("round")
	d.paint(draw.NewCanvas(&pdfCanvas{doc: doc, height: d.height.Points(), fonts: map[string]bool{}}, d.width, d.height))
	return doc.Output(w)
}

// at turns a point into fpdf's coordinates, which run downwards.
func (c *pdfCanvas) at(p vg.Point) (x, y float64) { return p.X.Points(), c.height - p.Y.Points() }

func (c *pdfCanvas) SetLineWidth(w vg.Length)           { c.width = w }
func (c *pdfCanvas) SetLineDash([]vg.Length, vg.Length) {}
func (c *pdfCanvas) Rotate(radians float64)             { c.doc.TransformRotate(radians*180/math.Pi, 0, c.height) }
func (c *pdfCanvas) Translate(p vg.Point)               { c.doc.TransformTranslate(p.X.Points(), -p.Y.Points()) }
func (c *pdfCanvas) Scale(x, y float64)                 { c.doc.TransformScale(100*x, 100*y, 0, c.height) }
func (c *pdfCanvas) Push()                              { c.doc.TransformBegin() }
func (c *pdfCanvas) Pop()                               { c.doc.TransformEnd() }
func (c *pdfCanvas) Fill(p vg.Path)                     { c.trace(p, "F") }

func (c *pdfCanvas) SetColor(colour color.Color) {
	n := color.NRGBAModel.Convert(colour).(color.NRGBA)
	for _, set := range []func(r, g, b int){c.doc.SetDrawColor, c.doc.SetFillColor, c.doc.SetTextColor} {
		set(int(n.R), int(n.G), int(n.B))
	}
	c.doc.SetAlpha(float64(n.A)/255, "Normal")
}

func (c *pdfCanvas) Stroke(p vg.Path) {
	if c.width > 0 {
		c.doc.SetLineWidth(c.width.Points())
		c.trace(p, "D")
	}
}

func (c *pdfCanvas) trace(path vg.Path, style string) {
	for _, step := range path {
		switch step.Type {
		case vg.MoveComp:
			c.doc.MoveTo(c.at(step.Pos))
		case vg.CloseComp:
			c.doc.ClosePath()
		default:
			c.doc.LineTo(c.at(step.Pos))
		}
	}
	if len(path) > 0 {
		c.doc.DrawPath(style)
	}
}

// FillString writes ? for a character that the font lacks.
func (c *pdfCanvas) FillString(f font.Face, p vg.Point, text string) {
	if !c.fonts[f.Name()] {
		var source bytes.Buffer
		_, err := f.Face.WriteSourceTo(nil, &source)
		c.doc.SetError(err)
		c.doc.AddUTF8FontFromBytes(f.Name(), "", source.Bytes())
		c.fonts[f.Name()] = true
	}
	// Within a Push, fpdf's memory of the font would outlast the page's.
	c.doc.SetFont(f.Name(), "", f.Font.Size.Points())
	c.doc.SetFontSize(f.Font.Size.Points())
	x, y := c.at(p)
	c.doc.Text(x, y, strings.Map(func(r rune) rune {
		if glyph, _ := f.Face.GlyphIndex(nil, r); glyph == 0 || r > math.MaxUint16 {
			return '?'
		}
		return r
	}, text))
}

func (c *pdfCanvas) DrawImage(r vg.Rectangle, picture image.Image) {
	var file bytes.Buffer
	c.doc.SetError(png.Encode(&file, picture))
	c.images++
	name, options := strconv.Itoa(c.images), fpdf.ImageOptions{ImageType: "png"}
	c.doc.RegisterImageOptionsReader(name, options, &file)
	x, y := c.at(vg.Point{X: r.Min.X, Y: r.Max.Y})
	c.doc.SetAlpha(1, "Normal")
	c.doc.ImageOptions(name, x, y, r.Size().X.Points(), r.Size().Y.Points(), false, options, 0, "")
}
