package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"math"
	"strings"
)

// mostPixels bounds each side of a frame.
const mostPixels = 96

// strip shows data, forecast and error as pictures.
type strip struct {
	Title  string
	Frames []string // the times of a 2-D field's frames; nil where time runs across one picture
	Rows   []picture
}

type picture struct {
	Name, Low, High string
	Source          template.URL
	Ramp            template.CSS
}

// sampler returns the position in a trajectory's states of a pixel, or -1 for a gap.
type sampler func(x, y int) int

func (v *view) fieldStrips(e *example) (strips []strip) {
	const mostChannels, frames = 3, 6
	grid, channels, points := v.data.Grid, len(v.data.Channels), v.data.Points()
	rows := spread(grid[0], mostPixels)
	for _, c := range spread(channels, mostChannels) {
		s := strip{Title: v.data.Channels[c]}
		level := func(_ int, value float64) float64 { return value }
		if len(grid) == 1 {
			samples := spread(len(e.Times), 2*mostPixels)
			s.Title += ": position downwards, " + v.across(e)
			s.Rows = compare(e, len(samples), len(rows), v.ranges[c], level, func(x, y int) int { return (samples[x]*channels+c)*points + rows[y] })
			strips = append(strips, s)
			continue
		}
		samples, columns := spread(len(e.Times), frames), spread(grid[1], mostPixels)
		for _, k := range samples {
			s.Frames = append(s.Frames, compact(v.time(e, k), 4))
		}
		s.Title += ", by " + v.clock.name
		pitch := len(columns) + 1 + len(columns)/24
		s.Rows = compare(e, len(samples)*pitch, len(rows), v.ranges[c], level, func(x, y int) int {
			if x%pitch >= len(columns) {
				return -1
			}
			return (samples[x/pitch]*channels+c)*points + rows[y]*grid[1] + columns[x%pitch]
		})
		strips = append(strips, s)
	}
	return strips
}

// channelStrips shows more channels than there is room to chart.
func (v *view) channelStrips(e *example) []strip {
	channels := len(v.data.Channels)
	samples, rows := spread(len(e.Times), 2*mostPixels), spread(channels, mostPixels)
	share := func(at int, value float64) float64 {
		r := v.ranges[at%channels].padded(0)
		return (value - r.low) / (r.high - r.low)
	}
	return []strip{{
		Title: fmt.Sprintf("Trajectory %s: the %d channels downwards, each as a share of its range; %s", e.ID, channels, v.across(e)),
		Rows:  compare(e, len(samples), len(rows), span{0, 1}, share, func(x, y int) int { return samples[x]*channels + rows[y] }),
	}}
}

func (v *view) across(e *example) string {
	return fmt.Sprintf("%s %s to %s across", v.clock.name, compact(v.time(e, 0), 4), compact(v.time(e, len(e.Times)-1), 4))
}

// compare paints data and forecast on one scale, and their difference on its own.
func compare(e *example, width, height int, scale span, level func(at int, value float64) float64, at sampler) []picture {
	var data, forecast, misses []float64
	largest := span{}
	for pixel := range width * height {
		truth, guess := math.NaN(), math.NaN()
		if i := at(pixel%width, pixel/width); i >= 0 {
			truth, guess = level(i, e.States[i]), level(i, e.forecast.States[i])
		}
		data, forecast, misses = append(data, truth), append(forecast, guess), append(misses, guess-truth)
		largest.include(guess-truth, truth-guess)
	}
	return []picture{
		paint("data", data, width, scale.padded(0), valueRamp()),
		paint("forecast", forecast, width, scale.padded(0), valueRamp()),
		paint("error", misses, width, largest.padded(0), errorRamp()),
	}
}

func paint(name string, values []float64, width int, scale span, colours color.Palette) picture {
	pixels := image.NewPaletted(image.Rect(0, 0, width, len(values)/width), colours)
	for i, v := range values {
		if share := (v - scale.low) / (scale.high - scale.low); !math.IsNaN(share) {
			pixels.Pix[i] = 1 + uint8(max(0, min(share*shades, shades-1)))
		}
	}
	var file bytes.Buffer
	_ = png.Encode(&file, pixels) // fails only for an empty image
	var stops []string
	for _, i := range spread(shades, 7) {
		stops = append(stops, hex(colours[1+i]))
	}
	return picture{
		Name: name, Low: compact(scale.low, 3), High: compact(scale.high, 3),
		Source: template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(file.Bytes())),
		Ramp:   template.CSS("linear-gradient(90deg," + strings.Join(stops, ",") + ")"),
	}
}
