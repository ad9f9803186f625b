package dynainfer

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// marquardt updates a trial by one Levenberg-Marquardt step on the whitened
// errors and a Gaussian prior. Environments meet only through the shared
// parameters, so each one's own are eliminated first, and the cost of a step
// hardly grows with their number.
type marquardt struct {
	*engine
	t         *trial
	how       settling
	tolerance float64 // a step that gains less than this share of the values has converged
	precision []float64
	source    errorSource

	// A row of the Jacobian is [own | shared | error], so that the products below
	// carry the gradient in their last column.
	own, shared int
	rows        kernels.Matrix64
	gram        kernels.Matrix64 // of [shared | error]; the upper triangle
	cross       kernels.Matrix64 // [environment, own] by a whole row
	slabs       []float64
	reduced     kernels.Matrix64 // gram and cross after damping and elimination
	factors     kernels.Matrix64
}

// errorSource gives marquardt the errors to be lowered.
type errorSource interface {
	rowsOf(series int) int
	// slopes returns a series' errors, and writes their derivative in the weights.
	slopes(w *worker, series int, jacobian []float32) (errors []float64, cost float64)
	// cost is the summed squares, and whatever else a step must not raise.
	cost() float64
}

// whitened is the errorSource of the likelihood. Its cost includes the log
// determinant: where noisy series lie still, unstable dynamics would lower the
// squares alone, by making room for any noise at all.
type whitened struct {
	*engine
	t *trial
}

func (s whitened) rowsOf(series int) int { return s.t.series[series].intervals() * s.t.arch.States }

func (s whitened) slopes(w *worker, series int, jacobian []float32) (errors []float64, cost float64) {
	w.load(s.t.labels[series])
	m := w.whiten(&s.t.series[series], jacobian)
	return w.band.white, m.cost()
}

func (s whitened) cost() float64 {
	total, _ := s.t.score(s.engine)
	return total.cost()
}

type jacobianScratch struct{ weights, params []float32 }

// Precisions of the prior, in scaled units. The stiff one on the hypernetwork
// keeps a code from memorising its trajectory's start.
const (
	sharedPrecision = 1
	hyperPrecision  = 1000
	ownPrecision    = 10
)

const (
	firstDamping = 1e-3
	rowsPerChunk = 1 << 13 // bounds the Jacobian in memory
)

func newMarquardt(e *engine, t *trial, how settling, tolerance float64) *marquardt {
	return &marquardt{engine: e, t: t, how: how, tolerance: tolerance, source: whitened{e, t}, own: t.own, shared: t.shared - t.trainable()}
}

// precisionOf returns the prior's precision for each parameter, under a base model.
func (t *trial) precisionOf(model string) []float64 {
	// A code counts once for each series, so merging leaves the prior as it was.
	byKind := [...]float64{
		sharedKind: sharedPrecision, hyperKind: hyperPrecision, ownKind: ownPrecision,
		codeKind: float64(len(t.series)) / float64(t.envs),
	}
	expand := func(params []placedParam) (out []float64) {
		for _, p := range params {
			out = append(out, filled(p.Size(), byKind[p.kind])...)
		}
		return out
	}
	out := append(expand(t.sharedParams), slices.Repeat(expand(t.ownParams), t.envs)...)
	// CoDA-l1's norm of a row is bounded above by a square scaled by its present size.
	const typicalRow, leastRow = 0.1, 0.01
	for _, k := range t.blocks {
		for j := 0; model == CoDAL1 && k.hyper != absent && j < k.n; j++ {
			norm := 0.0
			for c := range t.code {
				norm = math.Hypot(norm, float64(k.hyperRow(t.params, c)[j]))
			}
			for c := range t.code {
				out[k.hyper+c*k.hyperStride+j] *= typicalRow / max(norm, leastRow)
			}
		}
	}
	return out
}

func (t *trial) prior(precision []float64) (sum float64) {
	for i := t.trainable(); i < len(t.params); i++ {
		sum += precision[i] * float64(t.params[i]) * float64(t.params[i])
	}
	return sum
}

// marquardtWork estimates the multiply-adds of one step.
func (t *trial) marquardtWork() float64 {
	rows, own, shared := 0.0, float64(t.own), float64(t.shared-t.trainable())
	for i := range t.series {
		rows += float64(len(t.series[i].x))
	}
	return rows*(shared*shared/2+own*(own+shared)) + shared*shared*shared/6 + float64(t.envs)*own*(own*own/6+own*shared/2+shared*shared/2)
}

func (m *marquardt) state() []float32        { return nil }
func (m *marquardt) restore([]float32) error { return nil }

func (m *marquardt) update(r round) outcome {
	t := m.t
	m.precision = t.precisionOf(t.arch.Model)
	how := m.how
	how.patience -= r.step
	noiseChange := t.settle(m.engine, how)
	gain, objective := m.descend()
	count, squares := t.values(), m.gram.Row(m.shared)[m.shared]
	// A costly step has to gain more to be worth another.
	const cheap = 5e8 // multiply-adds
	converged := gain < m.tolerance*max(1, t.marquardtWork()/cheap)*max(float64(count), squares) && noiseChange < 0.05
	return outcome{loss: t.form.meanSquare(squares, count), objective: objective, converged: converged}
}

// descend takes one step, with as much damping as it needs to lower the objective.
func (m *marquardt) descend() (gain, after float64) {
	const attempts = 8
	t := m.t
	before, start := m.accumulate()+t.prior(m.precision), slices.Clone(t.params)
	after = before
	if t.damping == 0 {
		t.damping = firstDamping
	}
	for range attempts {
		if m.step(start) {
			total := m.source.cost()
			if objective := total + t.prior(m.precision); objective < before {
				after, t.damping = objective, max(t.damping/5, 1e-13)
				break
			}
		}
		copy(t.params, start)
		t.damping = min(t.damping*6, 1e3)
	}
	return before - after, after
}

// accumulate forms the normal equations, and returns the cost.
func (m *marquardt) accumulate() (cost float64) {
	t, width := m.t, m.own+m.shared+1
	m.gram = matrixOf(zeroed(m.gram.Data, (m.shared+1)*(m.shared+1)), m.shared+1, m.shared+1)
	m.cross = matrixOf(zeroed(m.cross.Data, t.envs*m.own*width), t.envs*m.own, width)
	order := upTo(len(t.series))
	slices.SortStableFunc(order, func(a, b int) int { return t.labels[a] - t.labels[b] })
	m.use(t.dynamics, t.form)
	for len(order) > 0 {
		offsets, runs := []int{0}, []span(nil)
		for _, i := range order {
			at := offsets[len(offsets)-1]
			if at >= rowsPerChunk {
				break
			}
			end := at + m.source.rowsOf(i)
			if len(runs) == 0 || runs[len(runs)-1].env != t.labels[i] {
				runs = append(runs, span{env: t.labels[i], from: at})
			}
			offsets, runs[len(runs)-1].to = append(offsets, end), end
		}
		chunk, rows := order[:len(offsets)-1], offsets[len(offsets)-1]
		order = order[len(chunk):]
		m.rows = matrixOf(resized(m.rows.Data, rows*width), rows, width)
		each := make([]float64, len(chunk))
		m.each(len(chunk), func(w *worker, i int) {
			each[i] = m.fillRows(w, chunk[i], m.rows.Data[offsets[i]*width:offsets[i+1]*width])
		})
		for _, v := range each {
			cost += min(v, divergedSquares)
		}
		m.pool.Run(len(runs), func(_, i int) {
			if run := runs[i]; run.to > run.from {
				part := m.rows.Slice(run.from, 0, run.to-run.from, width)
				kernels.MulTransAAdd64(m.cross.Slice(run.env*m.own, 0, m.own, width), 1, part.Slice(0, 0, part.Rows, m.own), part)
			}
		})
		if rows > 0 {
			m.addGram(m.rows.Slice(0, m.own, rows, m.shared+1))
		}
	}
	return cost
}

// addGram divides a narrow product by rows, since its columns give too few tasks.
func (m *marquardt) addGram(rows kernels.Matrix64) {
	const narrow, rowsPerSlab = 160, 256
	n, slabs := rows.Cols, ceilDiv(rows.Rows, rowsPerSlab)
	if n > narrow {
		linalg.AddGram(m.pool, m.gram, 1, rows)
		return
	}
	m.slabs = resized(m.slabs, slabs*n*n)
	m.pool.Run(slabs, func(_, i int) {
		slab := matrixOf(m.slabs[i*n*n:], n, n)
		clear(slab.Data)
		linalg.AddGram(nil, slab, 1, rows.Slice(i*rowsPerSlab, 0, min(rowsPerSlab, rows.Rows-i*rowsPerSlab), n))
	})
	for i := range slabs {
		kernels.Axpy64(m.gram.Data, 1, m.slabs[i*n*n:][:n*n])
	}
}

// fillRows writes one series' rows, which are zero if it diverges.
func (m *marquardt) fillRows(w *worker, index int, rows []float64) (cost float64) {
	t, width, j := m.t, m.own+m.shared+1, &w.jacobian
	n, own := len(rows)/width, t.ownPart(t.labels[index])
	j.weights, j.params = resized(j.weights, n*t.weights), resized(j.params, t.own+t.shared)
	errors, cost := m.source.slopes(w, index, j.weights)
	if !finite(cost) || !finite(kernels.Sum(j.weights)) {
		clear(rows)
		return cost
	}
	for row := range n {
		clear(j.params)
		for i := range t.blocks {
			t.pull(&t.blocks[i], j.weights[row*t.weights:], t.sharedPart(), own, j.params[t.own:], j.params, j.params)
		}
		kernels.Widen(rows[row*width:][:width-1], 1, j.params[:width-1])
		rows[row*width+width-1] = errors[row]
	}
	return cost
}

// step moves the parameters from start by the damped Gauss-Newton step, and
// reports whether there is one.
func (m *marquardt) step(start []float32) bool {
	t, own, shared := m.t, m.own, m.shared
	m.reduced = matrixOf(append(m.reduced.Data[:0], m.gram.Data...), m.gram.Rows, m.gram.Cols)
	m.factors = matrixOf(append(m.factors.Data[:0], m.cross.Data...), m.cross.Rows, m.cross.Cols)
	// Damping is relative to the mean curvature of the shared or the own parameters.
	regularise := func(h kernels.Matrix64, first int) {
		trace := 0.0
		for i := range min(h.Rows, h.Cols-1) {
			trace += h.Row(i)[i]
		}
		for i, n := 0, min(h.Rows, h.Cols-1); i < n; i++ {
			row := h.Row(i)
			row[i] += m.precision[first+i] + t.damping*trace/float64(n)
			row[h.Cols-1] += m.precision[first+i] * float64(start[first+i])
		}
	}
	regularise(m.reduced, 0)
	failed := make([]bool, t.envs)
	m.each(t.envs, func(_ *worker, env int) {
		rows := m.factors.Slice(env*own, 0, own, m.factors.Cols)
		regularise(rows, t.shared+env*own)
		if failed[env] = !linalg.Cholesky(nil, rows.Slice(0, 0, own, own)); !failed[env] {
			linalg.SolveTransposed(rows.Slice(0, 0, own, own), rows.Slice(0, own, own, shared+1))
		}
	})
	if slices.Contains(failed, true) {
		return false
	}
	// The error's column has coefficient 1 in every back-substitution.
	move := append(make([]float64, shared), 1)
	if shared > 0 {
		linalg.AddGram(m.pool, m.reduced, -1, m.factors.Slice(0, own, m.factors.Rows, shared+1))
		h, g := m.reduced.Slice(0, 0, shared, shared), m.reduced.Slice(0, shared, shared, 1)
		if !linalg.Cholesky(m.pool, h) {
			return false
		}
		for i := range shared {
			move[i] = -g.Row(i)[0]
		}
		linalg.SolveTransposed(h, matrixOf(move, shared, 1))
		linalg.Solve(h, move[:shared])
	}
	for i, v := range move[:shared] {
		t.params[i] = start[i] + float32(v)
	}
	ownMove := make([]float64, own)
	for env := range t.envs {
		for i := range ownMove {
			ownMove[i] = -kernels.Dot64(m.factors.Row(env*own + i)[own:], move)
		}
		linalg.Solve(m.factors.Slice(env*own, 0, own, own), ownMove)
		for i, v := range ownMove {
			t.ownPart(env)[i] = start[t.shared+env*own+i] + float32(v)
		}
	}
	return !math.IsNaN(kernels.Sum(t.params))
}
