package flow

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Penalty is what an objective adds to the mean squared error.
type Penalty struct {
	Prior model.Prior
	// Scaled is in proportion to the error, as a prior is when the variance of the
	// errors is unknown.
	Scaled model.Prior
	// Output and Spectral are LEADS's λ and λκ.
	Output, Spectral float64
}

// Gradient computes the objective of a batch of stretches, and its derivative in
// every parameter. Each task sums into a buffer of its own, and the buffers are
// added block by block, in a fixed order.
type Gradient struct {
	Values []float32 // laid out as the parameters
	Loss   float64   // mean squared error of the stretches that did not diverge
	Charge float64   // the penalty's value
	// Singular carries LEADS's power iteration from one call to the next.
	Singular []float32

	engine  *Engine
	penalty Penalty
	schedule
	d     *model.Dynamics
	rules Rules
	prior model.Prior
	scale float32

	byTask      []float32
	taskStride  int
	byBlock     []float32 // [block, environment, code], padded to cache lines
	blockStride int
	charges     []float64 // by task, block and environment
	stages      [3]func(*Worker, int)
}

const floatsPerLine = 16

// NewGradient serves dynamics of d's shape.
func NewGradient(e *Engine, d *model.Dynamics, p Penalty) *Gradient {
	g := &Gradient{engine: e, penalty: p}
	if g.stages = [...]func(*Worker, int){g.differentiateSpan, g.reduceBlock, g.finishEnv}; p.Spectral > 0 {
		g.Singular = firstSingular(d)
	}
	return g
}

// Compute takes the loss as a mean over count values.
func (g *Gradient) Compute(d *model.Dynamics, rules Rules, batch []Stretch, count int) {
	const mostTasks = 256 // bounds the buffers
	g.plan(batch, d.Envs, max(rowsPerTask(d.Base, len(batch)), num.CeilDiv(len(batch), mostTasks)))
	g.d, g.rules, g.scale = d, rules, 1/float32(max(count, 1))
	g.taskStride = num.CeilDiv(d.Weights, floatsPerLine) * floatsPerLine
	g.blockStride = num.CeilDiv(d.Envs*d.Code, floatsPerLine) * floatsPerLine
	g.byTask, g.byBlock = num.Resized(g.byTask, len(g.spans)*g.taskStride), num.Resized(g.byBlock, len(d.Blocks)*g.blockStride)
	g.Values, g.charges = num.Resized(g.Values, len(d.Params)), num.Zeroed(g.charges, len(g.spans)+len(d.Blocks)+d.Envs)

	g.engine.Run(len(g.spans), g.stages[0])
	g.Loss, g.Charge = 0, 0
	diverged := 0
	for i := range batch {
		if num.Finite(batch[i].Squares) {
			g.Loss += batch[i].Squares / float64(max(count, 1))
		} else {
			diverged++
		}
	}
	if g.prior = g.penalty.Prior.Plus(g.Loss, g.penalty.Scaled); diverged == len(batch) {
		g.Loss = math.Inf(1)
	}
	g.engine.Run(len(d.Blocks), g.stages[1])
	g.engine.Run(d.Envs, g.stages[2])
	for _, charge := range g.charges {
		g.Charge += charge
	}
}

func (g *Gradient) ofTask(task int) []float32 { return g.byTask[task*g.taskStride:][:g.d.Weights] }

func (g *Gradient) ofEnv(env int) []float32 { return g.Values[g.d.Shared+env*g.d.Own:][:g.d.Own] }

func (g *Gradient) differentiateSpan(w *Worker, task int) {
	span, grad := g.spans[task], g.ofTask(task)
	rows, sound := g.order[span.from:span.to], true
	w.load(g.d, span.env, g.rules.solver(g.d.Base))
	clear(grad)
	for some := range slices.Chunk(rows, w.mostRows()) {
		sound = w.backpropagate(some, &g.rules, g.scale, grad) && sound
	}
	if !sound {
		g.salvage(w, rows, grad)
	}
	g.charges[task] = g.outputPenalty(w, span, grad)
}

// salvage repeats a batch that diverged row by row, and leaves out the rows at
// fault, which score +Inf. Their first interval still counts if it is sound, or a
// model under which everything diverges could never recover.
func (g *Gradient) salvage(w *Worker, rows []*Stretch, grad []float32) {
	clear(grad)
	own := make([]float32, len(grad))
	for i, st := range rows {
		clear(own)
		sound := w.backpropagate(rows[i:i+1], &g.rules, g.scale, own)
		if !sound {
			first := *st
			first.To, st.Squares = min(st.To, st.From+1), math.Inf(1)
			clear(own)
			sound = w.backpropagate([]*Stretch{&first}, &g.rules, g.scale, own)
		}
		if sound {
			kernels.Axpy(grad, 1, own)
		}
	}
}

func (g *Gradient) reduceBlock(w *Worker, index int) {
	d, k := g.d, &g.d.Blocks[index]
	dShared, dCodes := g.Values[:d.Shared], g.byBlock[index*g.blockStride:][:g.blockStride]
	clear(dCodes)
	if k.Shared != num.Absent {
		clear(dShared[k.Shared:][:k.N])
	}
	for c := 0; k.Hyper != num.Absent && c < d.Code; c++ {
		clear(k.HyperRow(dShared, c))
	}
	for env := 0; k.Own != num.Absent && env < d.Envs; env++ {
		clear(g.ofEnv(env)[k.Own:][:k.N])
	}
	for task := 0; task < len(g.spans); {
		env, sum := g.spans[task].env, g.ofTask(task)
		for task++; task < len(g.spans) && g.spans[task].env == env; task++ {
			kernels.Axpy(sum[k.At:][:k.N], 1, g.ofTask(task)[k.At:][:k.N])
		}
		d.Pull(k, sum, d.SharedPart(), d.OwnPart(env), dShared, g.ofEnv(env), dCodes[env*d.Code:])
	}
	w.residuals = num.Resized(w.residuals, model.BlockSize)
	g.charges[len(g.spans)+index] = g.prior.AddShared(dShared, d, k, w.residuals)
}

func (g *Gradient) finishEnv(w *Worker, env int) {
	d, dCode := g.d, g.ofEnv(env)[:g.d.Code]
	for c := range dCode {
		sum := float32(0)
		for index := range d.Blocks {
			sum += g.byBlock[index*g.blockStride+env*d.Code+c]
		}
		dCode[c] = sum
	}
	g.charges[len(g.spans)+len(d.Blocks)+env] = g.prior.AddOwn(g.ofEnv(env), d, env) + g.spectralPenalty(w, env)
}
