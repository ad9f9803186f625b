package loss

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Shape is the error model of assays and counts: partly constant, and partly in proportion
// to the value. At a scaled value z the variances are multiplied by
//
//	1 − Share + Share·(z − Zero)² / (1 + Zero²)
//
// which is 1 on average. It does the work of a logarithm, and leaves the dynamics in the
// user's own variables.
type Shape struct {
	Zero  float64 `json:"zero"` // where the user's value is 0
	Share float64 `json:"share"`
}

func (s Shape) at(z float32) float64 {
	return 1 - s.Share + s.Share*num.Square(float64(z)-s.Zero)/(1+s.Zero*s.Zero)
}

// possibleShapes returns constant ones, or nil where a value's size means nothing.
func possibleShapes(sc *series.Scaling) (shapes []Shape) {
	for c := 0; !sc.Log && sc.Readout == nil && c < sc.Channels; c++ {
		shapes = append(shapes, Shape{Zero: sc.State(0, c)})
	}
	return shapes
}

// Factor multiplies both of a track's variances in channel c, where that is at z.
func (t *Track) Factor(n *Noise, c int, z float32) float64 { return t.Scale() * n.shapeAt(c, z) }

func (n *Noise) shapeAt(c int, z float32) float64 {
	if c < len(n.Shapes) && n.Shapes[c].Share > 0 {
		return n.Shapes[c].at(z)
	}
	return 1
}

// shapeEvidence compares the shares of tuning.Shares. It takes each cell's error, as the
// others predict it, for independent, with a variance that follows the shape.
type shapeEvidence struct {
	n    *Noise
	sums [][]shapeSums // by track and channel
}

type shapeSums struct {
	count         float64
	squares, logs [len(tuning.Shares)]float64
}

func newShapeEvidence(n *Noise, tracks int) *shapeEvidence {
	return &shapeEvidence{n, slices.Collect(slices.Chunk(make([]shapeSums, tracks*len(n.Shapes)), len(n.Shapes)))}
}

func (e *shapeEvidence) add(i int, t *Track, s smooth.Posterior, lane int) {
	for c := 0; e != nil && c < len(e.n.Shapes); c++ {
		shape, sums := e.n.Shapes[c], &e.sums[i][c]
		for k, stride := 0, num.CeilDiv(len(t.Sample), tuning.ShapeCells); k < len(t.Sample); k += stride {
			cell := k*t.Size + c
			u, information := s.Cell(lane, k, c)
			if t.Held(k) || num.IsMissing(t.X[cell]) || t.Excess[cell] > 0 || !(information > 0) {
				continue
			}
			square := u * u / information * t.Factor(e.n, c, t.Z[cell])
			sums.count++
			for j, share := range tuning.Shares {
				factor := Shape{shape.Zero, share}.at(t.Z[cell])
				sums.squares[j], sums.logs[j] = sums.squares[j]+square/factor, sums.logs[j]+math.Log(factor)
			}
		}
	}
}

// adopt moves each channel one step toward its best share, with the level that goes with
// it. It reports whether any moved.
func (e *shapeEvidence) adopt() (moved bool) {
	for c := 0; e != nil && c < len(e.n.Shapes); c++ {
		var total shapeSums
		for _, own := range e.sums {
			total.count += own[c].count
			for j := range tuning.Shares {
				total.squares[j], total.logs[j] = total.squares[j]+own[c].squares[j], total.logs[j]+own[c].logs[j]
			}
		}
		deviance := func(j int) float64 { return total.count*math.Log(total.squares[j]) + total.logs[j] }
		now := max(slices.Index(tuning.Shares[:], e.n.Shapes[c].Share), 0)
		for _, j := range []int{now + 1, now - 1} {
			if j >= 0 && j < len(tuning.Shares) && deviance(now)-deviance(j) > tuning.ShapeCharge+tuning.ShapeGain*total.count {
				e.n.reshape(c, tuning.Shares[j], total.squares[j]/total.squares[now])
				moved = true
				break
			}
		}
	}
	return moved
}

// reshape also multiplies a channel's variances by level. A constant shape's ceiling has passed the
// noise of large values to the model's error, from which it would only creep back.
func (n *Noise) reshape(c int, share, level float64) {
	n.Shapes[c].Share, n.Measurement[c], n.Model[c] = share, level*n.Measurement[c], level*n.Model[c]
	n.Measurement[c] = max(n.Measurement[c], min(n.Model[c], n.ceiling(c)))
}
