package train

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// This file forms the normal equations. The Jacobian J is taken in the weights, with
// the columns [varying | common | error]. A varying weight is Σₐ cₐθₐ + own, where
// c = (1, code) and θ = (shared, hyper), so with Tₑ = Jᵥᵀ·J over an environment's rows,
//
//	∂θₐ·∂θᵦ = Σₑ cₐcᵦ·Tₑ[:, varying]      ∂θₐ·∂common = Σₑ cₐ·Tₑ[:, common]
//
// The rows are thus multiplied once, and not once for each pair of terms.

// layout orders the columns of J, and the shared parameters.
type layout struct {
	varying, common int
	columns         []model.Block // of the weights, in the order of J
	terms           int           // the length of c, or 0 if θ is not trained
	shared          []int         // the parameter of each of [θ₀ | θ₁ | … | common]
}

func newLayout(t *Trial) (l layout) {
	var byTerm [][]int
	var common []int
	span := func(list []int, at, n int) []int {
		for j := range n {
			list = append(list, at+j)
		}
		return list
	}
	for _, k := range t.Blocks {
		if !k.Varies() {
			continue
		}
		if l.varying, l.columns = l.varying+k.N, append(l.columns, k); k.Hyper != num.Absent && !t.Frozen {
			l.terms = 1 + t.Code
			byTerm = slices.Grow(byTerm, l.terms)[:l.terms]
			byTerm[0] = span(byTerm[0], k.Shared, k.N)
			for c := range t.Code {
				byTerm[1+c] = span(byTerm[1+c], k.HyperAt(c), k.N)
			}
		}
	}
	for _, k := range t.Blocks {
		if !k.Varies() && k.Shared != num.Absent && !t.Frozen {
			l.common, l.columns, common = l.common+k.N, append(l.columns, k), span(common, k.Shared, k.N)
		}
	}
	l.shared = append(slices.Concat(byTerm...), common...)
	return l
}

func (l *layout) width() int { return l.varying + l.common + 1 }

// accumulation is the scratch of accumulate.
type accumulation struct {
	hyper   kernels.Matrix64 // [varying weight, entry of the code]
	rows    kernels.Matrix   // J, for one wave
	rows64  kernels.Matrix64
	tops    kernels.Matrix64 // T, flat, for each chunk of the wave
	sums    kernels.Matrix64 // Σ cₐcᵦ·T, flat, for each a ≤ b
	workers []struct {
		slopes, spare, top []float32
		own                kernels.Matrix64
	}
}

// chunk is some tracks of one environment, and their rows within a wave.
type chunk struct {
	tracks     []int
	env        int
	from, rows int
}

// waves divides the tracks so that memory is bounded, and the order of every sum is fixed.
func (n *normalEquations) waves() (waves [][]chunk) {
	const rowsPerChunk, rowsPerWave, entriesPerWave, fewestChunks = 256, 4096, 1 << 19, 4
	t := n.t
	order := num.UpTo(len(t.Tracks))
	slices.SortStableFunc(order, func(a, b int) int { return t.Labels[a] - t.Labels[b] })
	mostChunks, at := max(fewestChunks, entriesPerWave/max(1, n.varying*n.width())), 0
	for len(order) > 0 {
		c := chunk{env: t.Labels[order[0]]}
		for len(c.tracks) < len(order) && t.Labels[order[len(c.tracks)]] == c.env && c.rows < rowsPerChunk {
			c.rows += n.source.rowsOf(order[len(c.tracks)])
			c.tracks = order[:len(c.tracks)+1]
		}
		if order = order[len(c.tracks):]; c.rows == 0 {
			continue
		}
		if len(waves) == 0 || at >= rowsPerWave || len(waves[len(waves)-1]) == mostChunks {
			waves, at = append(waves, nil), 0
		}
		c.from, at = at, at+c.rows
		waves[len(waves)-1] = append(waves[len(waves)-1], c)
	}
	return waves
}

// accumulate sets gram and cross. Unless exact is set, it multiplies in float32.
func (n *normalEquations) accumulate(exact bool) {
	t, shared, width, top := n.t, len(n.shared), n.width(), n.varying*n.width()
	n.gram, n.cross = num.ZeroMatrix(n.gram, shared+1, shared+1), num.ZeroMatrix(n.cross, t.Envs*t.Own, t.Own+shared+1)
	n.sums, n.workers = num.ZeroMatrix(n.sums, n.terms*(n.terms+1)/2, top), num.Resized(n.workers, n.s.Pool.Size())
	n.readHyper()
	rest := n.gram.Slice(shared-n.common, shared-n.common, n.common+1, n.common+1)
	for _, wave := range n.waves() {
		rows := wave[len(wave)-1].from + wave[len(wave)-1].rows
		n.rows, n.tops = num.Matrix(num.Resized(n.rows.Data, rows*width), rows, width), num.Matrix(num.Resized(n.tops.Data, len(wave)*top), len(wave), top)
		if exact {
			n.rows64 = num.Matrix(num.Resized(n.rows64.Data, rows*width), rows, width)
		}
		n.s.Run(len(wave), func(w *flow.Worker, i int) {
			n.fillRows(w, wave[i])
			n.multiply(w, wave[i], num.Matrix(n.tops.Row(i), n.varying, width), exact)
		})
		if exact {
			linalg.AddGram(n.s.Pool, rest, 1, n.rows64.Slice(0, n.varying, rows, n.common+1))
		} else {
			linalg.AddGram(n.s.Pool, rest, 1, n.rows.Slice(0, n.varying, rows, n.common+1))
		}
		if top > 0 {
			n.addTops(wave)
		}
	}
	n.assemble()
}

func (n *normalEquations) readHyper() {
	t, at := n.t, 0
	n.hyper = num.ZeroMatrix(n.hyper, n.varying, t.Code)
	for _, k := range n.columns {
		for c := 0; k.Hyper != num.Absent && c < t.Code; c++ {
			for j, v := range k.HyperRow(t.Params, c) {
				n.hyper.Row(at + j)[c] = float64(v)
			}
		}
		at += k.N
	}
}

// fillRows writes a chunk's rows of J. Those of a track that diverges are zero.
func (n *normalEquations) fillRows(w *flow.Worker, c chunk) {
	own, weights := &n.workers[w.Index], n.t.Weights
	for _, track := range c.tracks {
		count := n.source.rowsOf(track)
		if count == 0 {
			continue
		}
		own.slopes, own.spare = num.Resized(own.slopes, count*weights), num.Resized(own.spare, count*weights)
		slopes, rows := num.Matrix(own.slopes, count, weights), n.rows.Data[c.from*n.width():][:count*n.width()]
		errors := n.source.slopes(w, track, slopes, num.Matrix(own.spare, count, weights))
		if c.from += count; errors == nil || !num.Finite(kernels.Dot(slopes.Data, slopes.Data)) {
			clear(rows)
			continue
		}
		for row, e := range errors {
			for i := range n.columns {
				k := &n.columns[i]
				rows = rows[copy(rows, slopes.Data[row*weights+k.At:][:k.N]):]
			}
			rows[0], rows = e, rows[1:]
		}
	}
}

// multiply sets top to a chunk's T.
func (n *normalEquations) multiply(w *flow.Worker, c chunk, top kernels.Matrix64, exact bool) {
	own, rows := &n.workers[w.Index], n.rows.Slice(c.from, 0, c.rows, n.width())
	if exact {
		wide := n.rows64.Slice(c.from, 0, c.rows, n.width())
		kernels.Widen(wide.Data[:c.rows*n.width()], 1, rows.Data[:c.rows*n.width()])
		clear(top.Data)
		kernels.MulTransAAdd64(top, 1, wide.Slice(0, 0, c.rows, n.varying), wide)
		return
	}
	own.top = num.Resized(own.top, len(top.Data))
	kernels.MulTransA(num.Matrix(own.top, top.Rows, top.Cols), rows.Slice(0, 0, c.rows, n.varying), rows)
	kernels.Widen(top.Data, 1, own.top)
}

// termsOf returns an environment's c.
func (n *normalEquations) termsOf(env int) []float64 {
	return append([]float64{1}, n.t.CodeOf(env)...)[:n.terms]
}

// addTops adds a wave's T to sums and cross.
func (n *normalEquations) addTops(wave []chunk) {
	const columnsPerTask = 4096
	products := num.Matrix(make([]float64, 0, len(wave)*n.sums.Rows), len(wave), n.sums.Rows)
	var firsts []int // of each environment's chunks
	for i, c := range wave {
		terms, row := n.termsOf(c.env), products.Row(i)[:0]
		for a := range terms {
			for _, other := range terms[a:] {
				row = append(row, terms[a]*other)
			}
		}
		if i == 0 || c.env != wave[i-1].env {
			firsts = append(firsts, i)
		}
	}
	if n.terms > 0 {
		n.s.Run(num.CeilDiv(n.tops.Cols, columnsPerTask), func(_ *flow.Worker, task int) {
			from, count := task*columnsPerTask, min(columnsPerTask, n.tops.Cols-task*columnsPerTask)
			kernels.MulTransAAdd64(n.sums.Slice(0, from, n.sums.Rows, count), 1, products, n.tops.Slice(0, from, len(wave), count))
		})
	}
	n.s.Each(len(firsts), func(w *flow.Worker, run int) {
		first := firsts[run]
		for i := first + 1; i < len(wave) && wave[i].env == wave[first].env; i++ {
			kernels.Axpy64(n.tops.Row(first), 1, n.tops.Row(i))
		}
		n.addCross(w, wave[first].env, num.Matrix(n.tops.Row(first), n.varying, n.width()))
	})
}

// addCross adds to an environment's rows of cross. Its own parameters are its code,
// which moves the weights along the hypernetwork, and perhaps the varying weights.
func (n *normalEquations) addCross(w *flow.Worker, env int, top kernels.Matrix64) {
	t, scratch, v := n.t, &n.workers[w.Index], n.varying
	scratch.own = num.ZeroMatrix(scratch.own, t.Code, n.width())
	if t.Code > 0 {
		kernels.MulTransAAdd64(scratch.own, 1, n.hyper, top)
	}
	terms := n.termsOf(env)
	for i := range t.Own {
		var from []float64
		if i < t.Code {
			from = scratch.own.Row(i)
		} else {
			from = top.Row(i - t.Code)
		}
		to := n.cross.Row(env*t.Own + i)
		for j := 0; t.Code > 0 && j < v; j++ {
			for c, slope := range n.hyper.Row(j) {
				to[c] += from[j] * slope
			}
		}
		kernels.Axpy64(to[t.Code:t.Own], 1, from[:t.Own-t.Code])
		for a, c := range terms {
			kernels.Axpy64(to[t.Own+a*v:][:v], c, from[:v])
		}
		kernels.Axpy64(to[t.Own+n.terms*v:], 1, from[v:])
	}
}

// assemble copies the sums into gram.
func (n *normalEquations) assemble() {
	v, pair := n.varying, 0
	for a := range n.terms {
		for b := a; b < n.terms; b, pair = b+1, pair+1 {
			sum := num.Matrix(n.sums.Row(pair), v, n.width())
			for j := range v {
				copy(n.gram.Row(a*v + j)[b*v:], sum.Row(j)[:v])
				if a == 0 { // where cₐcᵦ = cᵦ
					copy(n.gram.Row(b*v + j)[n.terms*v:], sum.Row(j)[v:])
				}
			}
		}
	}
}
