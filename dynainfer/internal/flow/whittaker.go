package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// gridSmoother is Whittaker's smoother along each axis in turn. It assumes nothing of the edges.
type gridSmoother struct {
	rows    []bandRow
	forward []float64
}

// bandRow is one of the factors LDLᵀ of a line's five diagonals.
type bandRow struct{ weight, inverse, near, far float64 }

// smooth replaces each line v by the z of least Σ w·(z − v)² + penalty·Σ (δ²z)². A cell that x
// lacks has next to no weight, so it follows its neighbours, and keeps v only deep in a hole.
func (g *gridSmoother) smooth(values, x []float32, grid []int, penalty float64) {
	gappy := !num.Finite(kernels.Sum(x))
	if penalty == 0 && !gappy {
		return
	}
	penalty = max(penalty, tuning.FillingPenalty)
	for axis := len(grid) - 1; axis >= 0; axis-- {
		n, stride := grid[axis], num.Product(grid[axis+1:])
		g.rows, g.forward = num.Resized(g.rows, n), num.Resized(g.forward, n)
		for line := range len(values) / n {
			first := line/stride*stride*n + line%stride
			if line == 0 || gappy {
				g.factor(x[first:], stride, penalty)
			}
			g.solve(values[first:], stride)
		}
	}
}

func (g *gridSmoother) factor(x []float32, stride int, penalty float64) {
	// centred is the weight of the second difference about cell i, which an end does not have.
	centred := func(i int) float64 {
		if i > 0 && i < len(g.rows)-1 {
			return penalty
		}
		return 0
	}
	var last, before bandRow
	var lastPivot, pivotBefore float64
	for i := range g.rows {
		row := bandRow{weight: 1}
		if num.IsMissing(x[i*stride]) {
			row.weight = tuning.GuessWeight * min(penalty, 1)
		}
		pivot := row.weight + centred(i-1) + 4*centred(i) + centred(i+1) - last.near*last.near*lastPivot - before.far*before.far*pivotBefore
		row.inverse = 1 / pivot
		row.near, row.far = (-2*(centred(i)+centred(i+1))-last.near*last.far*lastPivot)*row.inverse, centred(i+1)*row.inverse
		g.rows[i], last, before, lastPivot, pivotBefore = row, row, last, pivot, lastPivot
	}
}

func (g *gridSmoother) solve(values []float32, stride int) {
	var next, later float64
	for i := range g.rows {
		row := &g.rows[i]
		y := row.weight*float64(values[i*stride]) - next
		g.forward[i], next, later = y*row.inverse, later+row.near*y, row.far*y
	}
	next, later = 0, 0
	for i := len(g.rows) - 1; i >= 0; i-- {
		next, later = g.forward[i]-g.rows[i].far*later-g.rows[i].near*next, next
		values[i*stride] = float32(next)
	}
}
