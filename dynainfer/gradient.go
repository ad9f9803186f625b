package dynainfer

import (
	"math"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// gradient computes the loss of a batch of stretches, with the regulariser, and
// its derivative in every parameter. Each task sums into a buffer of its own, and
// the buffers are added block by block, in a fixed order.
type gradient struct {
	*engine
	schedule
	penalties penalties

	values  []float32 // laid out as dynamics.params
	loss    float64   // mean squared error of the stretches that did not diverge
	penalty float64

	scale       float32
	byTask      []float32
	taskStride  int
	byBlock     []float32 // [block, environment, code], padded to cache lines
	blockStride int
	charges     []float64 // the penalty, by task, block and environment
	singular    []float32 // see spectralPenalty
	runSpan     func(worker, task int)
	runBlock    func(worker, task int)
	runEnv      func(worker, task int)
}

const floatsPerLine = 16

func newGradient(e *engine, p penalties) *gradient {
	g := &gradient{engine: e, penalties: p}
	g.runSpan, g.runBlock, g.runEnv = g.differentiateSpan, g.reduceBlock, g.finishEnv
	return g
}

// compute works on the dynamics and loss in use. The loss is a mean over count values.
func (g *gradient) compute(batch []stretch, count int) {
	const mostTasks = 256 // bounds the buffers
	d := g.d
	g.plan(batch, d.envs, max(rowsPerTask(d, len(batch)), ceilDiv(len(batch), mostTasks)))
	g.scale = 1 / float32(max(count, 1))
	g.taskStride = ceilDiv(d.weights, floatsPerLine) * floatsPerLine
	g.blockStride = ceilDiv(d.envs*d.code, floatsPerLine) * floatsPerLine
	g.byTask, g.byBlock = resized(g.byTask, len(g.spans)*g.taskStride), resized(g.byBlock, len(d.blocks)*g.blockStride)
	g.values, g.charges = resized(g.values, len(d.params)), zeroed(g.charges, len(g.spans)+len(d.blocks)+d.envs)
	g.prepareSingular()

	g.pool.Run(len(g.spans), g.runSpan)
	g.pool.Run(len(d.blocks), g.runBlock)
	g.pool.Run(d.envs, g.runEnv)

	g.loss, g.penalty = 0, 0
	diverged := 0
	for i := range batch {
		if finite(batch[i].squares) {
			g.loss += batch[i].squares / float64(max(count, 1))
		} else {
			diverged++
		}
	}
	if diverged == len(batch) {
		g.loss = math.Inf(1)
	}
	for _, charge := range g.charges {
		g.penalty += charge
	}
}

func (g *gradient) ofTask(task int) []float32 { return g.byTask[task*g.taskStride:][:g.d.weights] }

func (g *gradient) ofEnv(env int) []float32 { return g.values[g.d.shared+env*g.d.own:][:g.d.own] }

func (g *gradient) differentiateSpan(worker, task int) {
	w, span, grad := g.workers[worker], g.spans[task], g.ofTask(task)
	rows := g.order[span.from:span.to]
	w.load(span.env)
	clear(grad)
	if !w.backpropagate(rows, g.scale, grad) {
		w.salvage(rows, g.scale, grad)
	}
	g.charges[task] = g.outputPenalty(w, span, grad)
}

// salvage repeats a batch that diverged row by row, and leaves out the rows at
// fault, which score +Inf. Their first interval still counts if it is sound, or a
// model under which everything diverges could never recover.
func (w *worker) salvage(rows []*stretch, scale float32, grad []float32) {
	clear(grad)
	own := make([]float32, len(grad))
	for i, st := range rows {
		clear(own)
		sound := w.backpropagate(rows[i:i+1], scale, own)
		if !sound {
			first := *st
			first.to, st.squares = min(st.to, st.from+1), math.Inf(1)
			clear(own)
			sound = w.backpropagate([]*stretch{&first}, scale, own)
		}
		if sound {
			kernels.Axpy(grad, 1, own)
		}
	}
}

func (g *gradient) reduceBlock(_, index int) {
	d, k := g.d, &g.d.blocks[index]
	dShared, dCodes := g.values[:d.shared], g.byBlock[index*g.blockStride:][:g.blockStride]
	clear(dCodes)
	if k.shared != absent {
		clear(dShared[k.shared:][:k.n])
	}
	for c := 0; k.hyper != absent && c < d.code; c++ {
		clear(k.hyperRow(dShared, c))
	}
	for env := 0; k.own != absent && env < d.envs; env++ {
		clear(g.ofEnv(env)[k.own:][:k.n])
	}
	for task := 0; task < len(g.spans); {
		env, sum := g.spans[task].env, g.ofTask(task)
		for task++; task < len(g.spans) && g.spans[task].env == env; task++ {
			kernels.Axpy(sum[k.at:][:k.n], 1, g.ofTask(task)[k.at:][:k.n])
		}
		d.pull(k, sum, d.sharedPart(), d.ownPart(env), dShared, g.ofEnv(env), dCodes[env*d.code:])
	}
	g.charges[len(g.spans)+index] = g.hyperPenalty(k)
}

func (g *gradient) finishEnv(worker, env int) {
	d, dCode := g.d, g.ofEnv(env)[:g.d.code]
	for c := range dCode {
		sum := float32(0)
		for index := range d.blocks {
			sum += g.byBlock[index*g.blockStride+env*d.code+c]
		}
		dCode[c] = sum
	}
	g.charges[len(g.spans)+len(d.blocks)+env] = g.codePenalty(env) + g.spectralPenalty(g.workers[worker], env)
}
