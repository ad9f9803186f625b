package clock

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Member is one way to forecast, and its weight in the blend.
type Member struct {
	Prior
	Neighbours
	Weight float64 `json:"weight"`
}

// Neighbours says how to krige among the exemplars.
type Neighbours struct {
	Nugget float64 `json:"nugget"` // 0 for not at all
	Shapes bool    `json:"shapes"` // curves that differ by an offset are alike
}

// Prior says how far to trust a population and a prefix.
type Prior struct {
	Population int     `json:"population"`
	Shrink     float64 `json:"shrink"`
	Ridge      float64 `json:"ridge"` // multiplies the noise's variance
}

// usual is the prior of the environments and the bands.
func (m *Model) usual() Prior { return Prior{0, m.Populations[0].Shrink, 1} }

// Worker holds one goroutine's caches.
type Worker struct {
	m          *Model
	precisions map[Prior]cluster.Square
	views      map[string]*view
	key        []byte
	prior      cluster.Square // precision of the shape codes
}

// NewWorker returns a worker for one goroutine.
func (m *Model) NewWorker() *Worker {
	return &Worker{m: m, precisions: map[Prior]cluster.Square{}, views: map[string]*view{}}
}

// view is all that depends only on where a trajectory was measured and is wanted.
type view struct {
	systems    []*system // by population
	wanted     []design
	recall     [][]float64 // by population and cell: the share of the last residual that lasts
	posteriors map[Prior]*posterior
	deviations []float64 // by cell
	doubt      *doubt
	spread     *spread
}

type posterior struct {
	v        cluster.Square
	krigings map[krigingKey]*kriging
}

type krigingKey struct {
	env int
	Neighbours
}

// query is a trajectory under every population.
type query struct {
	*view
	samples []sample
	b       [][]float64
	floors  []float64
	squares float64 // under the first population
}

func (w *Worker) query(tr *series.Trajectory, rows int, times []float64) *query {
	a := &w.m.Axis
	w.key = appendBits(a.patternKey(w.key[:0], tr, rows), times, a.origin(tr))
	if len(a.Rests) > 0 {
		w.key = appendBits(appendBits(binary.AppendUvarint(w.key, uint64(len(times))), tr.Times, a.origin(tr)), tr.Inputs, 0)
	}
	q := &query{view: w.views[string(w.key)], floors: w.m.floors(tr, rows)}
	if q.view == nil {
		if len(w.views) >= tuning.ClockPatterns || len(tr.Times)+len(times) > tuning.ClockPatterns*tuning.ClockValues {
			clear(w.views)
		}
		q.view = w.newView(tr, rows, times)
		w.views[string(w.key)] = q.view
	}
	for i, s := range q.systems {
		p := w.m.Populations[i]
		own := p.sample(s.pattern, tr)
		b, squares := s.project(own, p.Mean)
		if q.samples, q.b = append(q.samples, own), append(q.b, b); i == 0 {
			q.squares = squares
		}
		if times == nil {
			break
		}
	}
	return q
}

func (w *Worker) newView(tr *series.Trajectory, rows int, times []float64) *view {
	a, v := &w.m.Axis, &view{posteriors: map[Prior]*posterior{}}
	for _, p := range w.m.Populations {
		s, recall := p.system(a, p.pattern(a, tr, rows)), make([]float64, len(times)*len(p.Channels))
		for c, seen := range s.rows {
			for k, t := range times {
				if len(seen) > 0 && t > tr.Times[seen[len(seen)-1]] {
					recall[k*len(s.rows)+c] = p.Channels[c].recall((t - tr.Times[seen[len(seen)-1]]) / a.Step)
				}
			}
		}
		v.systems, v.wanted, v.recall = append(v.systems, s), append(v.wanted, a.design(tr, times, p.Regressors)), append(v.recall, recall)
	}
	return v
}

func (w *Worker) posterior(v *view, prior Prior) *posterior {
	if out := v.posteriors[prior]; out != nil {
		return out
	}
	p, key := w.m.Populations[prior.Population], Prior{prior.Population, prior.Shrink, 1}
	if w.precisions[key] == nil {
		w.precisions[key], _ = invert(p.covariance(&w.m.Axis, prior.Shrink))
	}
	// With the ridge on this side, v·b is the posterior mean.
	out := &posterior{krigings: map[krigingKey]*kriging{}}
	out.v, _ = invert(plus(v.systems[prior.Population].h, prior.Ridge, w.precisions[key]))
	v.posteriors[prior] = out
	return out
}

// kriging predicts what the linear forecast misses, from what it misses of exemplars
// that it forecasts alike. The kernel is a constant plus Brownian motion.
type kriging struct {
	axis         *Axis       // nil unless offsets are taken away
	guesses      [][]float64 // the linear forecasts of the exemplars, about their centre
	norms        []float64
	centre       []float64
	unit         float64 // of distance
	root, misses kernels.Matrix64
}

func (k *kriging) kernel(norm, otherNorm, product float64) float64 {
	return 1 + (norm+otherNorm-math.Sqrt(max(norm*norm+otherNorm*otherNorm-2*product, 0)))/k.unit
}

// place turns a linear forecast into the point that the kernel sees.
func (k *kriging) place(guess []float64) []float64 {
	kernels.Axpy64(guess, -1, k.centre)
	if k.axis != nil {
		for channel := range slices.Chunk(guess, k.axis.size()) {
			knots := channel[:len(k.axis.Knots)]
			floats.AddConst(-floats.Sum(knots)/float64(len(knots)), knots)
		}
	}
	return guess
}

func newKriging(a *Axis, exemplars [][]float64, h, v []float64, how Neighbours) *kriging {
	count, n := len(exemplars), len(exemplars[0])
	k := &kriging{centre: make([]float64, n), unit: 1e-9}
	if how.Shapes {
		k.axis = a
	}
	gain, guesses := square(make([]float64, n*n), n), num.Matrix(make([]float64, count*n), count, n)
	kernels.MulTransAAdd64(gain, 1, square(h, n), square(v, n))
	k.misses = stack(exemplars, n)
	kernels.MulTransAAdd64(guesses, 1, transposed(k.misses), gain)
	kernels.Axpy64(k.misses.Data, -1, guesses.Data)
	for j := range count {
		kernels.Axpy64(k.centre, 1/float64(count), guesses.Row(j))
	}
	for j := range count {
		row := k.place(guesses.Row(j))
		k.guesses, k.norms = append(k.guesses, row), append(k.norms, math.Sqrt(kernels.Dot64(row, row)))
		k.unit += 2 * k.norms[j] / float64(count)
	}
	gram, across := square(make([]float64, count*count), count), transposed(guesses)
	kernels.MulTransAAdd64(gram, 1, across, across)
	for j := range count {
		row := gram.Row(j)
		for l := j; l < count; l++ {
			row[l] = k.kernel(k.norms[j], k.norms[l], row[l])
		}
		row[j] += cmp.Or(how.Nugget, 1)
	}
	k.root = cluster.Square(gram.Data).Root()
	return k
}

func transposed(m kernels.Matrix64) kernels.Matrix64 {
	out := num.Matrix(make([]float64, m.Rows*m.Cols), m.Cols, m.Rows)
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			out.Data[j*m.Rows+i] = v
		}
	}
	return out
}

// correct adds the predicted miss to a linear forecast.
func (k *kriging) correct(guess []float64) {
	own, weights := k.place(slices.Clone(guess)), make([]float64, len(k.guesses))
	norm := math.Sqrt(kernels.Dot64(own, own))
	for j, other := range k.guesses {
		weights[j] = k.kernel(norm, k.norms[j], kernels.Dot64(own, other))
	}
	linalg.SolveTransposed(k.root, num.Matrix(weights, len(weights), 1))
	linalg.Solve(k.root, weights)
	for j, weight := range weights {
		kernels.Axpy64(guess, weight, k.misses.Row(j))
	}
}

// exemplars returns a bounded number of those of an environment, or of the first fit. During
// a fit they have no labels yet.
func (m *Model) exemplars(p *Population, env int) (out [][]float64) {
	for j, label := range m.Labels {
		if env != num.Absent && label == env {
			out = append(out, p.Exemplars[j])
		}
	}
	if out == nil {
		out = p.Exemplars[:cmp.Or(m.First, len(p.Exemplars))]
	}
	return num.Map(num.Spread(len(out), 2*tuning.ClockExemplars), func(j int) []float64 { return out[j] })
}

// predict sets out to one member's forecast, in the data's units.
func (w *Worker) predict(q *query, member Member, env int, out []float64) {
	i, post := member.Population, w.posterior(q.view, member.Prior)
	p, own := w.m.Populations[i], post.v.Apply(q.b[i])
	if member.Nugget > 0 || env != num.Absent {
		key := krigingKey{env, member.Neighbours}
		if post.krigings[key] == nil {
			// A linear member learns of an environment through a cautious kriging, of nugget 1.
			post.krigings[key] = newKriging(&w.m.Axis, w.m.exemplars(p, env), q.systems[i].h, post.v, member.Neighbours)
		}
		post.krigings[key].correct(own)
	}
	kernels.Axpy64(own, 1, p.Mean)
	ranges := w.m.Ranges
	if env != num.Absent && w.m.Environments[env].Ranges != nil {
		ranges = w.m.Environments[env].Ranges
	}
	for c, ch := range p.Channels {
		s, coefficients, last := q.samples[i], own[c*w.m.Axis.size():], 0.0
		low, high := ranges[c][0], ranges[c][1]
		if n := len(s.y[c]); n > 0 {
			last = s.y[c][n-1] - s.dot(s.rows[c][n-1], coefficients)
			low, high = min(low, ch.undo(slices.Min(s.y[c]))), max(high, ch.undo(slices.Max(s.y[c])))
		}
		reach := tuning.ClockReach * (high - low)
		low, high = max(low-reach, q.floors[c]), high+reach
		for k, cell := 0, c; cell < len(out); k, cell = k+1, cell+len(p.Channels) {
			out[cell] = num.Clamp(ch.undo(q.wanted[i].dot(k, coefficients)+q.recall[i][cell]*last), low, high)
		}
	}
}

// floors returns the least that each channel may be: just above zero if it has always been.
func (m *Model) floors(tr *series.Trajectory, rows int) []float64 {
	out := num.Map(m.Ranges, func(r [2]float64) float64 { return r[0] })
	for j, v := range tr.States[:rows*len(out)] {
		if v < out[j%len(out)] {
			out[j%len(out)] = v
		}
	}
	for c, v := range out {
		if out[c] = v / 100; v < 0 {
			out[c] = math.Inf(-1)
		}
	}
	return out
}

// misfit is the sum of squares of a query under the usual prior, whose mean is its number of values.
func (w *Worker) misfit(q *query) float64 {
	return max(q.squares-w.posterior(q.view, w.m.usual()).v.Form(q.b[0]), 0)
}

// level is the misfit's mean square.
func (w *Worker) level(q *query) float64 { return w.misfit(q) / float64(max(q.systems[0].values, 1)) }

// roughness is how much a prefix strays, where 1 is usual and a few values say little.
func (w *Worker) roughness(q *query) float64 {
	return math.Sqrt((w.misfit(q) + tuning.ClockTails) / (float64(q.systems[0].values) + tuning.ClockTails))
}

// deviations returns those of the cells in the first population's units. Outside the
// knots, a random walk adds one variance of the data for each span.
func (w *Worker) deviations(q *query, tr *series.Trajectory, times []float64) []float64 {
	if q.deviations != nil {
		return q.deviations
	}
	a, p, v := &w.m.Axis, w.m.Populations[0], w.posterior(q.view, w.m.usual()).v
	for cell, recall := range q.recall[0] {
		k, c, n := cell/len(p.Channels), cell%len(p.Channels), len(p.Mean)
		t, curve := times[k]-a.origin(tr), max(q.wanted[0].form(k, k, v[c*a.size()*(n+1):], n), 0)
		walk := max(0, a.Knots[0]-t, t-a.Knots[len(a.Knots)-1]) / a.span()
		q.deviations = append(q.deviations, math.Sqrt(curve+walk+num.Square(p.Channels[c].Noise)*(1-recall*recall)))
	}
	return q.deviations
}

// Forecast fills mean, as [time, channel] in the data's units, from the first rows of a
// trajectory. The times rise. env may be num.Absent. Unless share is 0, lower and upper
// get a band that holds that share of the values.
func (w *Worker) Forecast(tr *series.Trajectory, rows int, times []float64, env int, share float64, mean, lower, upper []float64) {
	if len(times) == 0 {
		return
	}
	m, q := w.m, w.query(tr, rows, times)
	if mean = mean[:len(times)*len(m.Ranges)]; len(m.Environments) == 1 {
		env = num.Absent
	}
	clear(mean)
	own := make([]float64, len(mean))
	for _, member := range m.Members {
		w.predict(q, member, env, own)
		kernels.Axpy64(mean, member.Weight, own)
	}
	if share == 0 {
		return
	}
	width := m.Band.width(share) * math.Pow(w.roughness(q), m.Band.Power)
	for cell, deviation := range w.deviations(q, tr, times) {
		c := cell % len(m.Ranges)
		warp := m.Populations[0].Channels[c].Warp
		z := warp.apply(mean[cell])
		lower[cell] = min(max(warp.undo(z-width*deviation), q.floors[c]), mean[cell])
		upper[cell] = max(warp.undo(z+width*deviation), mean[cell])
	}
}
