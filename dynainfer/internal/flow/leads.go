package flow

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// This file has the two terms of LEADS's regulariser, which are functions of an
// environment's own network g. Each returns its value and adds its gradient.

type outputScratch struct {
	base *model.Base
	op   nn.Op
	tape nn.Tape
}

// outputPenalty is one task's share of λ·mean((‖g(x)‖ / (‖x‖ + 1e-5))²) over an
// environment's states in the batch, with norms over channels.
func (g *Gradient) outputPenalty(w *Worker, task span, dWeights []float32) (value float64) {
	d, own := g.d, &w.output
	if g.penalty.Output == 0 || d.Arch.Model != model.LEADS || d.Anchor != nil {
		return 0
	}
	if own.base != d.Base {
		own.base, own.op = d.Base, d.Single.New()
	}
	own.op.Load(d.OwnPart(task.env))
	grad, points, knots := nn.Grad{Data: dWeights[d.Shared:]}, d.Arch.Points(), 0
	for _, other := range g.spans {
		for i := other.from; other.env == task.env && i < other.to; i++ {
			knots += g.order[i].To - g.order[i].From + 1
		}
	}
	const pointsPerCall = 256
	size, inputs := w.rows.size, w.rows.inputs
	weight, perCall := g.penalty.Output/float64(knots*points), max(1, pointsPerCall/points)
	for _, st := range g.order[task.from:task.to] {
		for first := st.From; first <= st.To; first += perCall {
			own.tape.Reset(true)
			x := nn.Tensor{Rows: min(perCall, st.To+1-first), Channels: d.Arch.Variables()}
			x.Data = own.tape.Alloc(x.Rows * (size + inputs))
			for row := range x.Rows {
				copy(x.Data[row*(size+inputs):], st.S.Row(st.S.Z, first+row))
				copy(x.Data[row*(size+inputs)+size:][:inputs], st.S.U[(first+row)*inputs:])
			}
			y := own.op.Forward(&own.tape, x)
			dy := nn.Tensor{Data: own.tape.Alloc(len(y.Data)), Rows: y.Rows, Channels: y.Channels}
			for row := range x.Rows {
				value += relativeSquares(weight, w.row(dy.Data, row), w.row(y.Data, row), x.Data[row*(size+inputs):], points)
			}
			own.op.Backward(&own.tape, dy, grad)
		}
	}
	own.op.Flush(grad)
	return value
}

func relativeSquares(weight float64, dy, y, x []float32, points int) (value float64) {
	for p := range points {
		var xSquare, ySquare float64
		for j := p; j < len(y); j += points {
			xSquare, ySquare = xSquare+float64(x[j]*x[j]), ySquare+float64(y[j]*y[j])
		}
		factor := weight / num.Square(math.Sqrt(xSquare)+1e-5)
		value += factor * ySquare
		for j := p; j < len(y); j += points {
			dy[j] = float32(2*factor) * y[j]
		}
	}
	return value
}

// firstSingular starts a left singular vector for each environment and weight matrix.
func firstSingular(d *model.Dynamics) []float32 {
	rows := 0
	for _, p := range d.OwnParams {
		if p.Role == nn.Weight {
			rows += p.Shape[0]
		}
	}
	return num.Filled[float32](d.Envs*rows, 1)
}

// spectralPenalty is λκ Σ σ_max(W)² over an environment's own matrices.
func (g *Gradient) spectralPenalty(w *Worker, env int) (value float64) {
	const powerIterations = 5
	if g.penalty.Spectral == 0 {
		return 0
	}
	lefts := g.Singular[env*len(g.Singular)/g.d.Envs:]
	for _, p := range g.d.OwnParams {
		if p.Role != nn.Weight {
			continue
		}
		rows, cols := p.Shape[0], p.Size()/p.Shape[0]
		w.residuals = num.Resized(w.residuals, cols)
		weights, left, right := num.Matrix(p.In(g.d.OwnPart(env)), rows, cols), lefts[:rows], w.residuals
		lefts = lefts[rows:]
		sigma := 0.0
		for range powerIterations {
			kernels.Mul(num.Matrix(right, 1, cols), num.Matrix(left, 1, rows), weights)
			if normalise(right) == 0 {
				break
			}
			clear(left)
			kernels.MulTransBAdd(num.Matrix(left, 1, rows), num.Matrix(right, 1, cols), weights)
			sigma = normalise(left)
		}
		value += g.penalty.Spectral * sigma * sigma
		kernels.Scale(right, float32(2*g.penalty.Spectral*sigma), right)
		kernels.MulAdd(num.Matrix(p.In(g.ofEnv(env)), rows, cols), num.Matrix(left, rows, 1), num.Matrix(right, 1, cols))
	}
	return value
}

func normalise(v []float32) (norm float64) {
	if norm = math.Sqrt(kernels.Dot(v, v)); norm < 1e-20 {
		return 0
	}
	kernels.Scale(v, float32(1/norm), v)
	return norm
}
