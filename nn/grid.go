package nn

import "fmt"

// plane is a grid of one or two axes. With one axis it has a single row.
type plane struct{ height, width int }

func newPlane(grid []int) plane {
	switch {
	case len(grid) == 1 && grid[0] > 1:
		return plane{1, grid[0]}
	case len(grid) == 2 && min(grid[0], grid[1]) > 1:
		return plane{grid[0], grid[1]}
	}
	panic(fmt.Sprintf("nn: a grid has one or two axes of at least 2 points, not %v", grid))
}

func (p plane) points() int { return p.height * p.width }

func (p plane) axes() int { return min(p.height, 2) }

// tensor returns an unset one on this grid.
func (p plane) tensor(t *Tape, rows, channels int) Tensor {
	return Tensor{t.Alloc(rows * channels * p.points()), rows, channels}
}

// of returns one channel of one row of x.
func (p plane) of(x Tensor, row, channel int) []float32 {
	return x.Data[(row*x.Channels+channel)*p.points():][:p.points()]
}

// check panics unless x has the given channels on this grid.
func (p plane) check(x Tensor, channels int) {
	if x.Channels != channels || len(x.Data) != x.Rows*channels*p.points() {
		panic(fmt.Sprintf("nn: the layer takes %d channels of %d points, not %d of %d", channels, p.points(), x.Channels, x.Points()))
	}
}
