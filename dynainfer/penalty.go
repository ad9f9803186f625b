package dynainfer

import (
	"math"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// penalties weighs the paper's regularisers. Each function below returns one
// term's value and adds its gradient.
type penalties struct {
	output, spectral float64 // LEADS: λ and λκ
	hyper, code      float64 // CoDA: l_m and l_c
}

func (s *Settings) penalties() penalties {
	if s.Model == LEADS {
		return penalties{output: s.OwnPenalty, spectral: s.OwnPenalty * s.SpectralPenalty}
	}
	return penalties{hyper: s.HyperPenalty, code: s.CodePenalty}
}

type penaltyScratch struct {
	built *base
	op    nn.Op
	right []float32
}

func ridge(weight float64, grad, values []float32) float64 {
	kernels.Axpy(grad, float32(2*weight), values)
	return weight * kernels.Dot(values, values)
}

func (g *gradient) codePenalty(env int) float64 {
	return ridge(g.penalties.code, g.ofEnv(env)[:g.d.code], g.d.ownPart(env)[:g.d.code])
}

// hyperPenalty is ‖W‖² under CoDA-l2, and under CoDA-l1 the summed norms of W's
// rows, one for each weight.
func (g *gradient) hyperPenalty(k *block) (value float64) {
	d, weight := g.d, g.penalties.hyper
	if k.hyper == absent || weight == 0 {
		return 0
	}
	if d.arch.Model != CoDAL1 {
		for c := range d.code {
			value += ridge(weight, k.hyperRow(g.values, c), k.hyperRow(d.params, c))
		}
		return value
	}
	var scratch [blockSize]float32
	pulls := scratch[:k.n]
	for c := range d.code {
		for j, v := range k.hyperRow(d.params, c) {
			pulls[j] += v * v
		}
	}
	for j, square := range pulls {
		if norm := math.Sqrt(float64(square)); norm > 0 {
			value, pulls[j] = value+weight*norm, float32(weight/norm)
		}
	}
	for c := range d.code {
		grad := k.hyperRow(g.values, c)
		for j, v := range k.hyperRow(d.params, c) {
			grad[j] += pulls[j] * v
		}
	}
	return value
}

// outputPenalty is one task's share of λ·mean((‖g(x)‖ / (‖x‖ + 1e-5))²) over an
// environment's states in the batch, with norms over channels.
func (g *gradient) outputPenalty(w *worker, task span, dWeights []float32) (value float64) {
	d := g.d
	if g.penalties.output == 0 || d.arch.Model != LEADS || d.anchor != nil {
		return 0
	}
	if w.penalty.built != d.base {
		w.penalty.built, w.penalty.op = d.base, d.single.New()
	}
	op, grad := w.penalty.op, nn.Grad{Data: dWeights[d.shared:]}
	op.Load(d.ownPart(task.env))
	points, knots := gridPoints(d.arch.Grid), 0
	for _, other := range g.spans {
		for i := other.from; other.env == task.env && i < other.to; i++ {
			knots += g.order[i].to - g.order[i].from + 1
		}
	}
	weight, width, perCall := g.penalties.output/float64(knots*points), w.size+w.inputs, max(1, 256/points)
	for _, st := range g.order[task.from:task.to] {
		for first := st.from; first <= st.to; first += perCall {
			w.tape.Reset(true)
			x := nn.Tensor{Rows: min(perCall, st.to+1-first), Channels: d.arch.States + d.arch.Inputs}
			x.Data = w.tape.Alloc(x.Rows * width)
			for row := range x.Rows {
				copy(x.Data[row*width:], w.row(st.s.z, first+row))
				copy(x.Data[row*width+w.size:][:w.inputs], st.s.u[(first+row)*w.inputs:])
			}
			y := op.Forward(&w.tape, x)
			dy := nn.Tensor{Data: w.tape.Alloc(len(y.Data)), Rows: y.Rows, Channels: y.Channels}
			for row := range x.Rows {
				value += relativeSquares(weight, w.row(dy.Data, row), w.row(y.Data, row), x.Data[row*width:], points)
			}
			op.Backward(&w.tape, dy, grad)
		}
	}
	op.Flush(grad)
	return value
}

func relativeSquares(weight float64, dy, y, x []float32, points int) (value float64) {
	for p := range points {
		var xSquare, ySquare float64
		for j := p; j < len(y); j += points {
			xSquare, ySquare = xSquare+float64(x[j]*x[j]), ySquare+float64(y[j]*y[j])
		}
		norm := math.Sqrt(xSquare) + 1e-5
		factor := weight / (norm * norm)
		value += factor * ySquare
		for j := p; j < len(y); j += points {
			dy[j] = float32(2*factor) * y[j]
		}
	}
	return value
}

// prepareSingular starts the left singular vectors that spectralPenalty refines
// from step to step: for each environment, one for each weight matrix.
func (g *gradient) prepareSingular() {
	if g.penalties.spectral == 0 || len(g.singular) > 0 {
		return
	}
	for _, p := range g.d.ownParams {
		for i := 0; p.Role == nn.Weight && i < g.d.envs*p.Shape[0]; i++ {
			g.singular = append(g.singular, 1)
		}
	}
}

// spectralPenalty is λκ Σ σ_max(W)² over an environment's own matrices.
func (g *gradient) spectralPenalty(w *worker, env int) (value float64) {
	const powerIterations = 5
	if g.penalties.spectral == 0 {
		return 0
	}
	lefts := g.singular[env*len(g.singular)/g.d.envs:]
	for _, p := range g.d.ownParams {
		if p.Role != nn.Weight {
			continue
		}
		rows, cols := p.Shape[0], p.Size()/p.Shape[0]
		w.penalty.right = resized(w.penalty.right, cols)
		weights, left, right := matrixOf(g.d.ownPart(env)[p.at:], rows, cols), lefts[:rows], w.penalty.right
		lefts = lefts[rows:]
		sigma := 0.0
		for range powerIterations {
			kernels.Mul(matrixOf(right, 1, cols), matrixOf(left, 1, rows), weights)
			if normalise(right) == 0 {
				break
			}
			clear(left)
			kernels.MulTransBAdd(matrixOf(left, 1, rows), matrixOf(right, 1, cols), weights)
			sigma = normalise(left)
		}
		value += g.penalties.spectral * sigma * sigma
		kernels.Scale(right, float32(2*g.penalties.spectral*sigma), right)
		kernels.MulAdd(matrixOf(g.ofEnv(env)[p.at:], rows, cols), matrixOf(left, rows, 1), matrixOf(right, 1, cols))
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
