package kernels

import (
	"math"
	"unsafe"
)

// Frequencies is the number of values to which [Winograd] takes one channel of a tile.
const Frequencies = 36

// Winograd holds the transforms of F(4×4, 3×3), which does a circular convolution
// with a quarter of the multiplications. It is safe for concurrent use.
//
// A field is laid out as [point, channel], and cut into tiles of 16 points. The
// spectra of a run of tiles are a matrix with a row for each frequency, laid out as
// [tile, channel]. A convolution is Input, then for each frequency the product of
// that row and of the same row of Weights, and then Output. Each method that ends
// in Grad is the transpose of its namesake.
type Winograd struct {
	points, channels int
	// For each tile, where the 6×6 points that it reads and the 4×4 that it writes
	// lie in a field. One past the grid's edge is at −1.
	window, interior []int
	fromTaps         Matrix
}

// NewWinograd prepares for fields on a grid. With a height of 1, filters have 3 taps.
func NewWinograd(height, width, channels int) *Winograd {
	need(min(height, width, channels) > 0, badShape)
	w := &Winograd{points: height * width, channels: channels, fromTaps: filterTransform(height)}
	across := 4
	if height == 1 {
		across = 16
	}
	for top := 0; top < height; top += 4 {
		for left := 0; left < width; left += across {
			for k := range Frequencies {
				i, j := k/6-1, k%6-1
				y, x := top+i, left+j
				if height == 1 { // a tile's rows are successive stretches of the line
					y, x = 0, x+4*i
				}
				at := ((y+height)%height*width + (x+5*width)%width) * channels
				w.window = append(w.window, at)
				if y >= height || x >= width {
					at = -1
				}
				if min(i, j) >= 0 && max(i, j) < 4 {
					w.interior = append(w.interior, at)
				}
			}
		}
	}
	return w
}

// Tiles returns the number of tiles in a field.
func (w *Winograd) Tiles() int { return len(w.window) / Frequencies }

// Weights sets each column of dst to the spectrum of that column of taps, which
// holds a filter row by row. As in PyTorch, the filter is not flipped.
func (w *Winograd) Weights(dst, taps Matrix) { Mul(dst, w.fromTaps, taps) }

// WeightsGrad sets taps from the gradient of their spectra.
func (w *Winograd) WeightsGrad(taps, spectra Matrix) { MulTransA(taps, w.fromTaps, spectra) }

// Input sets dst to the spectra of the tiles of x from the first on.
func (w *Winograd) Input(dst Matrix, x []float32, first int) {
	var s tileScratch
	winogradInput(&dst, x, w.tiles(w.window, 6, dst, x, first), w.channels, nil, s.aligned())
}

// InputGrad adds to dx the gradient that comes through the spectra of some tiles.
func (w *Winograd) InputGrad(dx []float32, spectra Matrix, first int) {
	var s tileScratch
	winogradInputGrad(&spectra, dx, w.tiles(w.window, 6, spectra, dx, first), w.channels, nil, s.aligned())
}

// Output sets the tiles of y from the first on, and adds a bias to each channel.
func (w *Winograd) Output(y []float32, spectra Matrix, first int, bias []float32) {
	need(len(bias) == w.channels, badLength)
	var s tileScratch
	winogradOutput(&spectra, y, w.tiles(w.interior, 4, spectra, y, first), w.channels, bias, s.aligned())
}

// OutputGrad sets dst to the gradient at the spectra of the tiles from the first on.
func (w *Winograd) OutputGrad(dst Matrix, dy []float32, first int) {
	var s tileScratch
	winogradOutputGrad(&dst, dy, w.tiles(w.interior, 4, dst, dy, first), w.channels, nil, s.aligned())
}

// tiles checks a call, and returns its part of a table of points.
func (w *Winograd) tiles(table []int, side int, spectra Matrix, field []float32, first int) []int {
	n := spectra.Cols / w.channels
	need(spectra.fits(), badMatrix)
	need(spectra.Rows == Frequencies && spectra.Cols == n*w.channels && first >= 0 && first <= w.Tiles()-n, badShape)
	need(len(field) == w.points*w.channels, badLength)
	return table[first*side*side:][:n*side*side]
}

// tileScratch holds a tile of the widest vectors.
type tileScratch [(Frequencies + 1) * 16]float32

func (s *tileScratch) aligned() []float32 { return s[-uintptr(unsafe.Pointer(s))%64/4:] }

// The transforms interpolate at 0, ±a, ±b and ∞. These nodes lose fewer digits than
// the usual ±1 and ±2.
const nearNode, farNode = 1 / math.Sqrt2, math.Sqrt2

// filterTransform returns the matrix that takes a filter's taps to its spectrum.
func filterTransform(height int) Matrix {
	const near, far = -1 / 1.5, 1 / 6.0 // over the product of a node's distances to the others
	line := [6][3]float64{
		{1, 0, 0},
		{near, near * nearNode, near / 2}, {near, -near * nearNode, near / 2},
		{far, far * farNode, far * 2}, {far, -far * farNode, far * 2},
		{0, 0, 1},
	}
	from, to := 0, 9
	if height == 1 {
		from, to = 3, 6
	}
	m := Matrix{nil, Frequencies, to - from, to - from}
	for f := range Frequencies {
		for tap := from; tap < to; tap++ {
			m.Data = append(m.Data, float32(line[f%6][tap/3]*line[f/6][tap%3]))
		}
	}
	return m
}
