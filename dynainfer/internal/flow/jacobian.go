package flow

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Batch is up to lanes.Width series of a small state, one in each lane. Every
// interval's step Φ starts from the series' own Z.
type Batch struct {
	Intervals int // of the longest
	series    []*series.Series
	steps     num.Lanes[float32] // laid out as inStep
	ends      []float32
}

// Set reads the series, which must not change while the batch is in use.
func (b *Batch) Set(list []*series.Series) {
	d, inputs := list[0].Size, len(list[0].U)/len(list[0].Sample)
	b.series, b.Intervals, b.ends = list, 0, num.Resized(b.ends, 2*inputs)
	for _, s := range list {
		b.Intervals = max(b.Intervals, s.Intervals())
	}
	entries, count := d+1+2*inputs, len(list)
	b.steps.Resize(b.Intervals, entries, count)
	for lane, s := range list {
		at := lane
		for k, dt := range s.DT {
			for _, v := range s.Z[k*d:][:d] {
				b.steps.Data[at], at = v, at+count
			}
			b.steps.Data[at], at = dt, at+count
			if inputs > 0 {
				s.Ends(b.ends, k)
			}
			for _, v := range b.ends {
				b.steps.Data[at], at = v, at+count
			}
		}
		b.clearPast(&b.steps, lane)
	}
}

// clearPast zeroes the steps after a lane's end.
func (b *Batch) clearPast(a *num.Lanes[float32], lane int) {
	for cell := b.series[lane].Intervals() * a.Entries; cell < b.Intervals*a.Entries; cell++ {
		a.Set(cell, lane, 0)
	}
}

// Changes sets each step of dst to Φ(z) − z. Each lane has its own parameters, or
// all have the one that is given.
func (w *Worker) Changes(dst *num.Lanes[float32], d *model.Dynamics, owns [][]float32, b *Batch) {
	dst.Resize(b.Intervals, d.Arch.States, len(b.series))
	w.stepBatch(dst, change, d, owns, b)
}

// Transitions is Changes followed, in each step, by the matrix Φ'(z).
func (w *Worker) Transitions(dst *num.Lanes[float32], d *model.Dynamics, owns [][]float32, b *Batch) {
	dst.Resize(b.Intervals, d.Arch.States*(1+d.Arch.States), len(b.series))
	w.stepBatch(dst, transition, d, owns, b)
}

func (w *Worker) stepBatch(dst *num.Lanes[float32], of product, d *model.Dynamics, owns [][]float32, b *Batch) {
	by := solverOf(d.Base)
	if ev := w.loadLanes(d, owns); ev != nil {
		for k := range b.Intervals {
			dst.Store(k, ev.cross(of, by, func(bank []float32) { b.steps.Load(bank, k) }))
		}
	} else {
		for lane, s := range b.series {
			w.loadOwn(d, owns[min(lane, len(owns)-1)], by)
			w.stepSeries(dst, lane, of, s, by)
		}
	}
	for lane := range b.series {
		b.clearPast(dst, lane)
	}
}

// loadLanes gives each lane its own parameters. It returns nil if d does not run on lanes.
func (w *Worker) loadLanes(d *model.Dynamics, owns [][]float32) *laneEvaluator {
	w.prepare(d.Base)
	ev, _ := w.evaluator.(*laneEvaluator)
	method := d.Arch.Method()
	for lane := 0; ev != nil && lane < len(owns); lane++ {
		if lane == 0 || !slices.Equal(owns[lane], owns[lane-1]) {
			d.Compose(w.weights, d.SharedPart(), owns[lane])
		}
		ev.loadLane(lane, w.weights, method)
	}
	w.loaded = loading{}
	return ev
}

// stepSeries fills one lane of dst, for a network that cannot run on lanes.
func (w *Worker) stepSeries(dst *num.Lanes[float32], lane int, of product, s *series.Series, by solver) {
	d := s.Size
	for first := 0; first < s.Intervals(); first += w.mostRows() {
		for i, v := range w.stepIntervals(s, first, by, of == transition) {
			dst.Set((first+i/d)*dst.Entries+i%d, lane, v-s.Z[first*d+i])
		}
		for out := 0; of == transition && out < d; out++ {
			for i, v := range w.pullChannel(out, by, nn.Grad{}) {
				dst.Set((first+i/d)*dst.Entries+d+out*d+i%d, lane, v)
			}
		}
	}
}

// mostRows bounds a batch that is evaluated at once.
func (w *Worker) mostRows() int {
	if _, ok := w.evaluator.(*laneEvaluator); ok {
		return width
	}
	return 4 * width
}

// stepIntervals returns Φ(z) for a batch of intervals, from first on.
func (w *Worker) stepIntervals(s *series.Series, first int, by solver, record bool) []float32 {
	rows := min(w.mostRows(), s.Intervals()-first)
	w.rows.resize(rows)
	for row := range rows {
		w.rows.set(row, s, first+row, s.Intervals())
	}
	w.state = append(w.state[:0], s.Z[first*s.Size:][:rows*s.Size]...)
	w.evaluator.reset(record)
	for i := range by.substeps {
		w.evaluator.advance(w.state, &w.rows, by.part(i))
	}
	return w.state
}

// pullChannel differentiates one channel of what stepIntervals recorded, in the
// state, which it returns, and in the weights.
func (w *Worker) pullChannel(out int, by solver, grad nn.Grad) []float32 {
	w.adjoint = num.Zeroed(w.adjoint, len(w.state))
	for i := out; i < len(w.adjoint); i += w.rows.size {
		w.adjoint[i] = 1
	}
	w.evaluator.rewind()
	for i := by.substeps - 1; i >= 0; i-- {
		w.evaluator.pull(w.adjoint, &w.rows, by.part(i), grad)
	}
	w.evaluator.flush(grad)
	return w.adjoint
}

// Slopes sets dst to the derivatives of a series' steps in an environment's weights,
// with a row for each interval and channel. Here the intervals take the lanes.
func (w *Worker) Slopes(dst kernels.Matrix, d *model.Dynamics, env int, s *series.Series) {
	by := solverOf(d.Base)
	if _, adds := w.load(d, env, by).(*tapeEvaluator); adds {
		clear(dst.Data)
	}
	for first := 0; first < s.Intervals(); first += w.mostRows() {
		w.stepIntervals(s, first, by, true)
		for out := range s.Size {
			w.pullChannel(out, by, nn.Grad{Data: dst.Data[(first*s.Size+out)*dst.Stride:], Stride: s.Size * dst.Stride})
		}
	}
}
