package report

import (
	"fmt"
	"image"
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// mostPixels bounds each side of a frame.
const mostPixels = 96

// strip shows data, forecast and error as pictures, with time across.
type strip struct {
	title         string
	times         []string // evenly spaced, each over its share of the width
	width, height int      // of a picture, in pixels
	shape         float64  // its height over its width, on the page
	scale         span
	at            func(x, y int) int // the position of a pixel in a trajectory's states, or -1 for a gap
	level         func(at int, value float64) float64
}

func (v *view) fieldStrip(e *example, c int, scale span) *drawing {
	grid, channels, points := v.data.Grid, len(v.data.Channels), v.data.Points()
	rows, name := spread(grid[0], mostPixels), shorten(v.data.Channels[c], 24)
	if len(grid) == 1 {
		s, samples := v.sheet(e, name+": position downwards", len(rows), scale)
		s.at = func(x, y int) int { return (samples[x]*channels+c)*points + rows[y] }
		return s.drawing(e)
	}
	samples, columns := spread(len(e.Times), frames), spread(grid[1], mostPixels)
	pitch := len(columns) + 1 + len(columns)/24
	return strip{
		title: name + ", by " + shorten(v.clock.name, 32), times: mapped(samples, func(k int) string { return compact(v.time(e, k), 4) }),
		width: len(samples) * pitch, height: len(rows), shape: float64(grid[0]*len(columns)) / float64(grid[1]*pitch*len(samples)), scale: scale,
		at: func(x, y int) int {
			if x%pitch >= len(columns) {
				return -1
			}
			return (samples[x/pitch]*channels+c)*points + rows[y]*grid[1] + columns[x%pitch]
		},
	}.drawing(e)
}

const frames = 5

// sheet starts a strip in which a column of pixels is a sample.
func (v *view) sheet(e *example, title string, rows int, scale span) (strip, []int) {
	samples := spread(len(e.Times), 2*mostPixels)
	s := strip{title: title + ", by " + shorten(v.clock.name, 24), width: len(samples), height: rows, shape: 0.2, scale: scale}
	for i := range min(frames, len(samples)) {
		s.times = append(s.times, compact(v.time(e, samples[(2*i+1)*len(samples)/(2*min(frames, len(samples)))]), 4))
	}
	return s, samples
}

// channelStrip shows more channels than there is room to chart.
func (v *view) channelStrip(e *example, ranges []span) *drawing {
	rows := spread(len(ranges), mostPixels)
	s, samples := v.sheet(e, fmt.Sprintf("%d channels downwards, as shares of their ranges", len(ranges)), len(rows), span{0, 1})
	s.at = func(x, y int) int { return samples[x]*len(ranges) + rows[y] }
	s.level = func(at int, value float64) float64 {
		r := ranges[at%len(ranges)]
		return (value - r.low) / (r.high - r.low)
	}
	return s.drawing(e)
}

// drawing has data and forecast on one scale, and their difference on its own.
func (s strip) drawing(e *example) *drawing {
	const left, right, top, gap = 52, 62, 36, 6
	var values [3][]float64
	largest := span{}
	for pixel := range s.width * s.height {
		truth, guess := math.NaN(), math.NaN()
		if i := s.at(pixel%s.width, pixel/s.width); i >= 0 {
			if truth, guess = e.States[i], e.forecast.States[i]; s.level != nil {
				truth, guess = s.level(i, truth), s.level(i, guess)
			}
		}
		values = [3][]float64{append(values[0], truth), append(values[1], guess), append(values[2], truth-guess)}
		largest.include(guess-truth, truth-guess)
	}
	width := large.width - left - right
	height := vg.Length(math.Round(max(36, min(s.shape*float64(width), 130))))
	return &drawing{description: s.title, size: size{large.width, top + 3*(height+gap)}, paint: func(c draw.Canvas) {
		write := func(x, y vg.Length, align draw.XAlignment, text string) {
			c.FillText(lettering(align, draw.YCenter), vg.Point{X: c.Min.X + x, Y: c.Max.Y - y}, text)
		}
		place := func(x, y, across vg.Length, picture image.Image) {
			c.DrawImage(vg.Rectangle{Min: vg.Point{X: c.Min.X + x, Y: c.Max.Y - y - height}, Max: vg.Point{X: c.Min.X + x + across, Y: c.Max.Y - y}}, picture)
		}
		write(left+width/2, 10, draw.XCenter, s.title)
		for i, text := range s.times {
			write(left+width*(vg.Length(i)+0.5)/vg.Length(len(s.times)), top-8, draw.XCenter, text)
		}
		for row, name := range []string{"data", "forecast", "residual"} {
			y, scale, colours := top+vg.Length(row)*(height+gap), s.scale, valueRamp()
			if row == 2 {
				scale, colours = largest.padded(0), errorRamp()
			}
			write(left-5, y+height/2, draw.XRight, name)
			place(left, y, width, paint(values[row], s.width, scale, colours))
			place(left+width+3, y, 6, paint(mapped(spread(shades, 32), func(i int) float64 { return float64(-i) }), 1, span{-shades, 0}, colours))
			write(left+width+12, y+7, draw.XLeft, compact(scale.high, 2))
			write(left+width+12, y+height-5, draw.XLeft, compact(scale.low, 2))
		}
	}}
}

func paint(values []float64, width int, scale span, colours color.Palette) image.Image {
	pixels := image.NewPaletted(image.Rect(0, 0, width, len(values)/width), colours)
	for i, v := range values {
		if share := (v - scale.low) / (scale.high - scale.low); !math.IsNaN(share) {
			pixels.Pix[i] = 1 + uint8(max(0, min(share*shades, shades-1)))
		}
	}
	return pixels
}
