// Package flow runs a model's solver over batches of series: steps, rollouts, their
// gradients and their Jacobians. Work is divided by its size alone, so results have
// the same bits at any number of threads.
package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/parallel"
)

// Engine is a pool of workers. It serves one goroutine.
type Engine struct {
	Pool *parallel.Pool
	// Halted is polled from every worker. Once it is true, long computations return
	// early, as if everything had diverged.
	Halted func() bool

	workers []*Worker
	turn    int // counts the calls of Run
	task    func(w *Worker, task int)
	relay   func(worker, task int)
	scorer  scorer
}

// NewEngine starts so many workers, or one for each core. Close stops them.
func NewEngine(threads int) *Engine {
	e := &Engine{Pool: parallel.New(threads), Halted: func() bool { return false }}
	for i := range e.Pool.Size() {
		e.workers = append(e.workers, &Worker{Index: i, engine: e})
	}
	e.relay = func(worker, task int) { e.task(e.workers[worker], task) }
	e.scorer.task = e.scorer.scoreSpan
	return e
}

// Close ends the workers.
func (e *Engine) Close() { e.Pool.Close() }

// Run calls task for 0 to n-1, in parallel. No parameters may change meanwhile.
func (e *Engine) Run(n int, task func(w *Worker, task int)) {
	e.task = task
	e.turn++
	e.Pool.Run(n, e.relay)
}

// Each is Run for small tasks, of which it gives a worker a few neighbours at a time.
func (e *Engine) Each(n int, visit func(w *Worker, i int)) {
	const tasks, most = 64, 64
	perTask := num.Clamp(n/tasks, 1, most)
	e.Run(num.CeilDiv(n, perTask), func(w *Worker, task int) {
		for i := task * perTask; i < min(n, (task+1)*perTask); i++ {
			visit(w, i)
		}
	})
}

// Worker is one goroutine's evaluators and scratch.
type Worker struct {
	Index int // among the engine's workers

	engine    *Engine
	base      *model.Base
	evaluator evaluator
	weights   []float32
	loaded    loading
	rows      intervals

	rolling
	filtering filtering
	members   []member
	output    outputScratch
	_         [64]byte
}

// NewWorker returns one that belongs to no pool, and never halts.
func NewWorker() *Worker { return &Worker{engine: &Engine{Halted: func() bool { return false }}} }

// loading identifies the weights that an evaluator holds.
type loading struct {
	d         *model.Dynamics
	env, turn int
	solver    solver
}

// prepare gives the worker an evaluator for a base.
func (w *Worker) prepare(b *model.Base) {
	if w.base == b {
		return
	}
	w.base, w.weights, w.loaded, w.members = b, num.Resized(w.weights, b.Weights), loading{}, nil
	w.rows.size, w.rows.inputs = b.Arch.StateSize(), b.Arch.Inputs*b.Arch.Points()
	if OnLanes(b) {
		w.evaluator = newLaneEvaluator(b)
	} else {
		w.evaluator = newTapeEvaluator(b)
	}
}

// load gives every row the weights of one environment, unless they have them.
func (w *Worker) load(d *model.Dynamics, env int, by solver) evaluator {
	w.prepare(d.Base)
	if wanted := (loading{d, env, w.engine.turn, by}); w.loaded != wanted {
		w.loadOwn(d, d.OwnPart(env), by)
		w.loaded = wanted
	}
	return w.evaluator
}

// loadOwn takes parameters that need belong to no environment.
func (w *Worker) loadOwn(d *model.Dynamics, own []float32, by solver) {
	w.prepare(d.Base)
	d.Compose(w.weights, d.SharedPart(), own)
	w.loadWeights(w.weights, by)
}

func (w *Worker) loadWeights(weights []float32, by solver) {
	w.evaluator.load(weights, by.method)
	w.loaded = loading{}
}
