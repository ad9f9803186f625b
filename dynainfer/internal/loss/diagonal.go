package loss

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// differences is Residuals for the block that a diagonal filter has just run on.
func (f *filter) differences(w *flow.Worker, d *model.Dynamics, slopes bool, visit func(lane int, errors []float32, slopes kernels.Matrix)) {
	rows, sound, n := make([][]float32, len(f.tracks)), num.Filled(len(f.tracks), true), 0
	for ; ; n++ {
		for lane := range rows {
			rows[lane], sound[lane] = f.diagonal.Errors(rows[lane], lane), sound[lane] && num.Finite(f.misfit(lane).Squares)
		}
		if !slopes || n == d.Code {
			break
		}
		f.run(w, d, num.Map(f.owns, func(own []float32) []float32 { return nudgeCode(own, n) }), false)
	}
	for lane, own := range rows {
		if values := len(own) / (n + 1); sound[lane] && values > 0 {
			columns := num.Matrix(own[values:], n, values)
			for c := range n {
				kernels.Axpy(columns.Row(c), -1, own[:values])
			}
			kernels.Scale(columns.Data, 1/tuning.CodeNudge, columns.Data)
			visit(lane, own[:values], columns)
		}
	}
}

// Objective is the diagonal likelihood as a function of the parameters alone. It keeps its filters, so
// that one evaluation costs only the steps.
type Objective struct {
	// Pieces are the pairs that were given, with long tracks divided to fill the lanes.
	Pieces []Pair
	// Gradients has a row for each, of half its squares in its environment's weights.
	Gradients kernels.Matrix

	blocks  [][]int
	filters []filter
}

// Set reads the tracks' estimates and the noise levels, which then stay as they are.
func (o *Objective) Set(n *Noise, e *Engine, d *model.Dynamics, pairs []Pair) {
	intervals := 0
	for _, p := range pairs {
		intervals += p.Track.Intervals()
	}
	o.Pieces = o.Pieces[:0]
	for _, p := range pairs {
		t := p.Track
		for i, count := 0, max(1, t.Intervals()/max(tuning.ShortestPiece, intervals/lanes.Width)); i < count; i++ {
			from := t.Intervals() * i / count
			piece := t.Part(from, t.Intervals()*(i+1)/count)
			piece.HeldFrom, piece.HeldTo = t.HeldFrom-from, t.HeldTo-from
			o.Pieces = append(o.Pieces, Pair{Track: &piece, Env: p.Env})
		}
	}
	o.blocks = blocksOf(d, len(o.Pieces), func(i int) *Track { return o.Pieces[i].Track })
	o.filters, o.Gradients = num.Resized(o.filters, len(o.blocks)), num.ZeroMatrix(o.Gradients, len(o.Pieces), d.Weights)
	e.Run(len(o.blocks), func(_ *flow.Worker, b int) {
		o.filters[b].take(d, o.Pieces, o.blocks[b])
		o.filters[b].read(&d.Arch, n)
	})
}

// Evaluate sets the misfits and the gradients. With a positive probe those are instead random, and
// their squares estimate the curvature. A piece that diverges has none.
func (o *Objective) Evaluate(e *Engine, d *model.Dynamics, probe int) {
	e.Run(len(o.blocks), func(w *flow.Worker, b int) {
		f, own := &o.filters[b], e.scratch[w.Index]
		if f.run(w, d, f.owns, true); probe > 0 {
			f.diagonal.Scramble(uint64(probe*len(o.blocks) + b))
		}
		f.diagonal.Differentiate(&f.sweep)
		own.weights = num.Resized(own.weights, len(f.tracks)*d.Weights)
		gradients := num.Matrix(own.weights, len(f.tracks), d.Weights)
		f.sweep.Gradients(gradients)
		for lane, i := range o.blocks[b] {
			row := o.Gradients.Row(i)
			copy(row, gradients.Row(lane))
			if o.Pieces[i].Misfit = f.misfit(lane); o.Pieces[i].Squares > mostSquares || !num.Finite(kernels.Dot(row, row)) {
				clear(row)
			}
		}
	})
}
