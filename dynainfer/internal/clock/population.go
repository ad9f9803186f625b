package clock

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Population is the mixed-effects model of all trajectories under one warp.
type Population struct {
	Channels   []Channel `json:"channels"`
	Regressors []Warp    `json:"regressors"`
	Mean       []float64 `json:"mean"`    // [channel, coefficient]
	Scatter    []float64 `json:"scatter"` // the coefficients' covariance, before shrinking
	Shrink     float64   `json:"shrink"`
	// Exemplars are the coefficients of some trajectories, less Mean.
	Exemplars [][]float64 `json:"exemplars"`
}

// Channel is what a population knows of one channel alone.
type Channel struct {
	Warp
	Kernel
	Noise  float64 `json:"noise"`  // deviation
	Memory float64 `json:"memory"` // the noise's correlation over one step
}

// Kernel is a correlation between knots: a lasting share, and a drift.
type Kernel struct {
	Lasting float64 `json:"lasting"`
	Length  float64 `json:"length"` // of the drift, in knots
	Smooth  bool    `json:"smooth"` // Matérn 3/2, or else 1/2
}

func (k Kernel) matrix(n int) []float64 {
	out := make([]float64, n*n)
	for lag := range n {
		d := float64(lag) / k.Length
		drift := math.Exp(-d)
		if k.Smooth {
			drift *= 1 + d
		}
		for i := lag; i < n; i++ {
			v := k.Lasting + (1-k.Lasting)*drift
			out[i*n+i-lag], out[(i-lag)*n+i] = v, v
		}
	}
	return out
}

func square(values []float64, n int) kernels.Matrix64 { return num.Matrix(values, n, n) }

// invert returns the inverse of a positive definite matrix, and the logarithm of its determinant.
func invert(s []float64) (inverse cluster.Square, logDet float64) {
	u := cluster.Square(s).Root()
	root, inverse := square(make([]float64, len(s)), u.Rows), make([]float64, len(s))
	for i := range u.Rows {
		root.Row(i)[i], logDet = 1, logDet+2*math.Log(u.Row(i)[i])
	}
	linalg.SolveTransposed(u, root)
	kernels.MulTransAAdd64(square(inverse, u.Rows), 1, root, root)
	return inverse, logDet
}

// plus returns a + factor·b.
func plus(a []float64, factor float64, b []float64) []float64 {
	out := slices.Clone(a)
	kernels.Axpy64(out, factor, b)
	return out
}

// covariance is Scatter moved some way to the kernels, which keep its variances.
func (p *Population) covariance(a *Axis, shrink float64) cluster.Square {
	n, knots, size := len(p.Mean), len(a.Knots), a.size()
	out := make([]float64, n*n)
	kernels.Scale64(out, 1-shrink, p.Scatter)
	for c, ch := range p.Channels {
		for j, v := range ch.matrix(knots) {
			if k, l := c*size+j/knots, c*size+j%knots; k != l {
				out[k*n+l] += shrink * v * math.Sqrt(p.Scatter[k*n+k]*p.Scatter[l*n+l])
			}
		}
	}
	for k := range n {
		out[k*n+k] = p.Scatter[k*n+k]*(1+1e-5) + num.Square(tuning.ClockLeastNoise)/100
	}
	return out
}

// pattern is where a trajectory was measured. Many trajectories may share one.
type pattern struct {
	design
	times []float64
	rows  [][]int // by channel
}

// patternKey appends all that the pattern of some leading rows depends on.
func (a *Axis) patternKey(key []byte, tr *series.Trajectory, rows int) []byte {
	key = appendBits(binary.AppendUvarint(key, uint64(rows)), tr.Times[:rows], a.origin(tr))
	key = appendBits(key, tr.Inputs[:rows*len(a.Rests)], 0)
	for j, v := range tr.States[:rows*tr.Size()] {
		if math.IsNaN(v) {
			key = binary.AppendUvarint(key, uint64(j+1))
		}
	}
	return append(key, 0)
}

func appendBits(key []byte, values []float64, origin float64) []byte {
	for _, v := range values {
		key = binary.LittleEndian.AppendUint64(key, math.Float64bits(v-origin))
	}
	return key
}

func (p *Population) pattern(a *Axis, tr *series.Trajectory, rows int) *pattern {
	out := &pattern{design: a.design(tr, tr.Times[:rows], p.Regressors)}
	out.times = num.Map(tr.Times[:rows], func(t float64) float64 { return t - a.origin(tr) })
	for c := range p.Channels {
		out.rows = append(out.rows, measured(tr, c, 0, rows))
	}
	return out
}

// measured returns a bounded number of the rows in which a channel has a value.
func measured(tr *series.Trajectory, channel, from, to int) (rows []int) {
	for k, size := from, tr.Size(); k < to; k++ {
		if !math.IsNaN(tr.States[k*size+channel]) {
			rows = append(rows, k)
		}
	}
	return thin(rows)
}

// sample is a trajectory in a population's units.
type sample struct {
	*pattern
	y [][]float64 // by channel, at the pattern's rows
}

func (p *Population) sample(at *pattern, tr *series.Trajectory) sample {
	s := sample{at, make([][]float64, len(at.rows))}
	for c, rows := range at.rows {
		s.y[c] = num.Map(rows, func(k int) float64 { return p.Channels[c].apply(tr.States[k*len(at.rows)+c]) })
	}
	return s
}

func (p *Population) samples(a *Axis, trs []*series.Trajectory) []sample {
	seen := map[string]*pattern{}
	return num.Map(trs, func(tr *series.Trajectory) sample {
		key := string(a.patternKey(nil, tr, len(tr.Times)))
		if seen[key] == nil {
			seen[key] = p.pattern(a, tr, len(tr.Times))
		}
		return p.sample(seen[key], tr)
	})
}

// system is a pattern under a population's noise, whose innovations are gain·(r − keep·previous r).
type system struct {
	*pattern
	keep, gain [][]float64
	h          cluster.Square // BᵀR⁻¹B
	logDet     float64        // of R
	values     int
}

func (p *Population) system(a *Axis, at *pattern) *system {
	n := len(p.Mean)
	s := &system{pattern: at, h: make([]float64, n*n)}
	for c, rows := range at.rows {
		ch, block := p.Channels[c], s.h[c*a.size()*(n+1):]
		keep, gain := make([]float64, len(rows)+1), make([]float64, len(rows)+1)
		for j, k := range rows {
			if j > 0 {
				keep[j] = min(ch.recall((at.times[k]-at.times[rows[j-1]])/a.Step), (1+tuning.ClockMostMemory)/2)
			}
			gain[j] = 1 / (ch.Noise * math.Sqrt(1-keep[j]*keep[j]))
			s.logDet -= 2 * math.Log(gain[j])
		}
		for j, k := range rows {
			at.addOuter(k, k, num.Square(gain[j])+num.Square(gain[j+1]*keep[j+1]), block, n)
			if cross := -gain[j] * gain[j] * keep[j]; cross != 0 {
				at.addOuter(k, rows[j-1], cross, block, n)
				at.addOuter(rows[j-1], k, cross, block, n)
			}
		}
		s.keep, s.gain, s.values = append(s.keep, keep), append(s.gain, gain), s.values+len(rows)
	}
	return s
}

// recall is the noise's correlation over so many steps.
func (ch *Channel) recall(steps float64) float64 {
	if ch.Memory == 0 {
		return 0
	}
	return math.Exp(steps * math.Log(ch.Memory))
}

// residuals returns what some coefficients leave of one channel.
func (s sample) residuals(c int, coefficients []float64) []float64 {
	out, own := slices.Clone(s.y[c]), coefficients[c*len(coefficients)/len(s.y):]
	for j, k := range s.rows[c] {
		out[j] -= s.dot(k, own)
	}
	return out
}

// project returns BᵀR⁻¹r and rᵀR⁻¹r for the residuals r about a mean.
func (s *system) project(of sample, mean []float64) (b []float64, squares float64) {
	b = make([]float64, len(mean))
	for c, rows := range s.rows {
		r, own, later := s.whiten(c, of.residuals(c, mean)), b[c*len(b)/len(s.rows):], 0.0
		for j, k := range slices.Backward(rows) {
			s.add(k, r[j]*s.gain[c][j]-later, own)
			later, squares = r[j]*s.gain[c][j]*s.keep[c][j], squares+r[j]*r[j]
		}
	}
	return b, squares
}

// whiten turns one channel's residuals into innovations, in place.
func (s *system) whiten(c int, r []float64) []float64 {
	previous := 0.0
	for j, v := range r {
		r[j], previous = s.gain[c][j]*(v-s.keep[c][j]*previous), v
	}
	return r
}

// learner fits a population to samples.
type learner struct {
	*Population
	axis    *Axis
	data    []sample
	kernels []kernelChoice
	costs   []float64 // by sample: −2 log-likelihood, before the last step
}

type kernelChoice struct {
	Kernel
	inverse []float64
	logDet  float64
}

// newLearner starts from the pooled regression, with half of what is left as noise.
func newLearner(a *Axis, trs []*series.Trajectory, place float64) *learner {
	l := &learner{Population: &Population{}, axis: a}
	channels, knots, regressors := trs[0].Size(), len(a.Knots), lags*len(a.Rests)
	columns := make([][]float64, channels+regressors)
	for _, tr := range trs {
		for c := range channels {
			for _, k := range measured(tr, c, 0, len(tr.Times)) {
				columns[c] = append(columns[c], tr.States[k*channels+c])
			}
		}
		for j, v := range a.regressors(tr, num.Map(thin(num.UpTo(len(tr.Times))), func(k int) float64 { return tr.Times[k] })) {
			columns[channels+j%regressors] = append(columns[channels+j%regressors], v)
		}
	}
	for _, values := range columns[:channels] {
		l.Channels = append(l.Channels, Channel{Warp: newWarp(values, place, 1e-6), Kernel: Kernel{0.5, float64(knots) / 6, true}, Noise: 1})
	}
	// A lagged input dies away without end, so its least values say nothing of a knee.
	l.Regressors = num.Map(columns[channels:], func(values []float64) Warp { return newWarp(values, place, 3e-3) })
	n := channels * a.size()
	l.data, l.Mean, l.Scatter, l.Shrink = l.samples(a, trs), make([]float64, n), make([]float64, n*n), 1
	for k := range n {
		l.Scatter[k*n+k] = 1
	}
	const trust = 10 // in a value, against the kernel, which only fills the gaps
	h, _ := invert(l.covariance(a, 0.99))
	b := make([]float64, n)
	l.each(func(s *system, members []int) {
		kernels.Axpy64(h, trust*float64(len(members)), s.h)
		for _, i := range members {
			own, _ := s.project(l.data[i], l.Mean)
			kernels.Axpy64(b, trust, own)
		}
	})
	h, _ = invert(h)
	l.Mean = h.Apply(b)
	for c := range l.Channels {
		var squares, changes, values float64
		for _, s := range l.data {
			r := s.residuals(c, l.Mean)
			for j := range r {
				squares, changes, values = squares+r[j]*r[j], changes+num.Square(r[j]-r[max(j-1, 0)]), values+1
			}
		}
		l.Channels[c].Noise = max(math.Sqrt(changes/max(values, 1)/4), tuning.ClockLeastNoise)
		for k := range a.size() {
			variance := squares/max(values, 1) + num.Square(tuning.ClockLeastNoise)
			if k >= knots {
				variance /= float64(4 * regressors)
			}
			l.Scatter[(c*a.size()+k)*(n+1)] = variance
		}
	}
	for _, lasting := range []float64{0, 0.5, 0.9, 0.99} {
		for _, share := range []float64{0.02, 0.05, 0.12, 0.3, 1} {
			for _, smooth := range []bool{false, true} {
				k := kernelChoice{Kernel: Kernel{lasting, share * float64(knots), smooth}}
				k.inverse, k.logDet = invert(k.matrix(knots))
				l.kernels = append(l.kernels, k)
			}
		}
	}
	return l
}

// each visits the samples pattern by pattern.
func (l *learner) each(visit func(s *system, members []int)) {
	members := map[*pattern][]int{}
	for i, s := range l.data {
		members[s.pattern] = append(members[s.pattern], i)
	}
	for i, s := range l.data {
		if members[s.pattern][0] == i {
			visit(l.system(l.axis, s.pattern), members[s.pattern])
		}
	}
}

// infer sets Exemplars and costs for all samples, and shows each pattern's posterior covariance.
func (l *learner) infer(visit func(s *system, v cluster.Square, members []int)) {
	precision, priorLogDet := invert(l.covariance(l.axis, l.Shrink))
	l.Exemplars, l.costs = make([][]float64, len(l.data)), make([]float64, len(l.data))
	l.each(func(s *system, members []int) {
		v, logDet := invert(plus(precision, 1, s.h))
		for _, i := range members {
			b, squares := s.project(l.data[i], l.Mean)
			l.Exemplars[i] = v.Apply(b)
			l.costs[i] = squares - kernels.Dot64(b, l.Exemplars[i]) + s.logDet + logDet + priorLogDet
		}
		if visit != nil {
			visit(s, v, members)
		}
	})
}

// step is one of expectation-maximisation.
func (l *learner) step() {
	n, size, count := len(l.Mean), l.axis.size(), float64(len(l.data))
	scatter, shift := make([]float64, n*n), make([]float64, n)
	noise := make([]struct{ values, squares, pairs, products float64 }, len(l.Channels))
	l.infer(func(s *system, v cluster.Square, members []int) {
		share := float64(len(members))
		kernels.Axpy64(scatter, share/count, v)
		for c, rows := range s.rows {
			sum, block, products := &noise[c], v[c*size*(n+1):], make([]float64, len(rows))
			squares := make([]float64, len(rows))
			for _, i := range members {
				r := l.data[i].residuals(c, plus(l.Mean, 1, l.Exemplars[i]))
				for j := range r {
					squares[j], products[j] = squares[j]+r[j]*r[j], products[j]+r[j]*r[max(j-1, 0)]
				}
			}
			for j, k := range rows {
				squares[j] += share * s.form(k, k, block, n)
				if sum.values, sum.squares = sum.values+share, sum.squares+squares[j]; j > 0 {
					sum.pairs, sum.products = sum.pairs+(squares[j]+squares[j-1])/2, sum.products+products[j]+share*s.form(k, rows[j-1], block, n)
				}
			}
		}
	})
	for _, own := range l.Exemplars {
		kernels.Axpy64(shift, 1/count, own)
	}
	for _, own := range l.Exemplars {
		kernels.Axpy64(own, -1, shift)
	}
	all := stack(l.Exemplars, n)
	kernels.MulTransAAdd64(square(scatter, n), 1/count, all, all)
	l.Mean, l.Scatter, l.Shrink = plus(l.Mean, 1, shift), scatter, tuning.ClockKernelWorth/(tuning.ClockKernelWorth+count)
	for c, sum := range noise {
		if ch := &l.Channels[c]; sum.pairs > 0 {
			ch.Noise = max(math.Sqrt(sum.squares/sum.values), tuning.ClockLeastNoise)
			ch.Memory = num.Clamp(sum.products/sum.pairs, 0, tuning.ClockMostMemory)
		}
		l.chooseKernel(c)
	}
}

// chooseKernel takes the one under which a channel's correlations are likeliest.
func (l *learner) chooseKernel(c int) {
	n, knots := len(l.Mean), len(l.axis.Knots)
	block, correlation := l.Scatter[c*l.axis.size()*(n+1):], make([]float64, knots*knots)
	for j := range correlation {
		k, m := j/knots, j%knots
		correlation[j] = block[k*n+m] / math.Sqrt(block[k*n+k]*block[m*n+m])
	}
	l.Channels[c].Kernel = l.kernels[least(num.Map(l.kernels, func(k kernelChoice) float64 {
		return k.logDet + kernels.Dot64(k.inverse, correlation)
	}))].Kernel
}

// without refits to all samples but some, from the kernels alone.
func (l *learner) without(held func(i int) bool) *Population {
	p := *l.Population
	p.Channels, p.Shrink = slices.Clone(p.Channels), 1
	rest := learner{Population: &p, axis: l.axis, kernels: l.kernels}
	for i, s := range l.data {
		if !held(i) {
			rest.data = append(rest.data, s)
		}
	}
	for range tuning.ClockFoldSteps {
		rest.step()
	}
	return &p
}

// stack returns a matrix with these rows.
func stack(rows [][]float64, cols int) kernels.Matrix64 {
	return num.Matrix(slices.Concat(rows...), len(rows), cols)
}

// least is the position of the first least value.
func least(values []float64) (at int) {
	for i, v := range values {
		if v < values[at] {
			at = i
		}
	}
	return at
}
