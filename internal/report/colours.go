package report

import (
	"fmt"
	"image/color"
	"math"
	"sync"

	"gonum.org/v1/plot/palette"
	"gonum.org/v1/plot/palette/moreland"
)

// firstColours read on both a light and a dark page.
var firstColours = []uint32{0x3b7dd8, 0xe8802a, 0x2fa866, 0xdc4a54, 0x9a6bdb, 0x1fb0c0, 0xe069b0, 0xb5a21f, 0xa5714f, 0x7f8ca3}

func rgb(v uint32) color.NRGBA { return color.NRGBA{uint8(v >> 16), uint8(v >> 8), uint8(v), 255} }

// colourOf returns the colour of an environment or a stage.
func colourOf(i int) color.NRGBA {
	if i < len(firstColours) {
		return rgb(firstColours[i])
	}
	_, hue := math.Modf(float64(i) * math.Phi)
	return color.NRGBAModel.Convert(palette.HSVA{H: hue, S: 0.45 + 0.15*float64(i%3), V: 0.8, A: 1}).(color.NRGBA)
}

func faded(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(255 * opacity)
	return c
}

func hex(c color.Color) string {
	n := color.NRGBAModel.Convert(c).(color.NRGBA)
	return fmt.Sprintf("#%02x%02x%02x", n.R, n.G, n.B)
}

// shades is the number of colours in a ramp, after the transparent one for gaps.
const shades = 127

func ramp(m palette.ColorMap) color.Palette {
	m.SetMin(0)
	m.SetMax(1)
	// A gap is white as well as clear, since a PDF viewer blends it into its edges.
	colours := color.Palette{faded(rgb(0xffffff), 0)}
	for i := range shades {
		c, _ := m.At((float64(i) + 0.5) / shades) // always in range
		colours = append(colours, c)
	}
	return colours
}

var (
	valueRamp = sync.OnceValue(func() color.Palette {
		m, _ := moreland.NewLuminance([]color.Color{rgb(0x440154), rgb(0x3b528b), rgb(0x21918c), rgb(0x5ec962), rgb(0xfde725)}) // lightness rises
		return ramp(m)
	})
	errorRamp = sync.OnceValue(func() color.Palette { return ramp(moreland.SmoothBlueRed()) })
)
