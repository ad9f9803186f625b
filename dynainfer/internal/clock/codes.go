package clock

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// A code has two parts, which are independent within an environment.
const (
	shape = iota // of the curve, apart from its offset
	noise        // the strength and memory of what the curve leaves
	parts
)

// Space is where one part of the codes lies.
type Space struct {
	Axes    [][]float64 `json:"axes"`
	Floor   []float64   `json:"floor"`   // least variance within an environment, by axis
	Scatter []float64   `json:"scatter"` // covariance within an environment, beyond Floor
}

func (s *Space) project(v []float64) []float64 {
	return num.Map(s.Axes, func(axis []float64) float64 { return kernels.Dot64(axis, v) })
}

// narrow returns the covariance of the projection of a vector with covariance v.
func (s *Space) narrow(v cluster.Square) (out []float64) {
	for _, axis := range s.Axes {
		out = append(out, s.project(v.Apply(axis))...)
	}
	return out
}

// newSpace has the principal axes of some vectors, but none that varies less than the floor.
func newSpace(vectors [][]float64, most int, floor float64) Space {
	n, count := len(vectors[0]), float64(len(vectors))
	covariance, all := make([]float64, n*n), stack(centred(vectors), n)
	kernels.MulTransAAdd64(square(covariance, n), 1/count, all, all)
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(n, covariance), true) {
		return Space{Axes: [][]float64{make([]float64, n)}, Floor: []float64{floor}}
	}
	var s Space
	var axes mat.Dense
	eigen.VectorsTo(&axes)
	for j, variance := range slices.Backward(eigen.Values(nil)) {
		// A covariance needs several trajectories for each axis.
		if len(s.Axes) > 0 && (len(s.Axes) >= min(most, len(vectors)/6) || variance < floor) {
			break
		}
		s.Axes, s.Floor = append(s.Axes, mat.Col(nil, j, &axes)), append(s.Floor, floor+max(variance, 0)*tuning.ClockSpreadWorth/count)
	}
	return s
}

func centred(vectors [][]float64) [][]float64 {
	mean := make([]float64, len(vectors[0]))
	for _, v := range vectors {
		kernels.Axpy64(mean, 1/float64(len(vectors)), v)
	}
	return num.Map(vectors, func(v []float64) []float64 { return plus(v, -1, mean) })
}

// spaces measures shapes by their mean square difference at the times of the data, in units
// of its mean over the population. Offsets count for nothing, or if asked for no more than the rest.
func (l *learner) spaces(offsets bool) (out [parts]Space) {
	textures := make([][]float64, len(l.data))
	l.infer(func(s *system, v cluster.Square, members []int) {
		freedom := s.freedom(v)
		for _, i := range members {
			textures[i] = s.texture(l.data[i], plus(l.Mean, 1, l.Exemplars[i]), freedom)
		}
	})
	metric, total := l.metric(0)
	if offsets {
		_, whole := l.metric(1)
		metric, total = l.metric(total / max(whole-total, total, 1e-6))
	}
	root := metric.Root()
	kernels.Scale64(root.Data, 1/math.Sqrt(total+1e-6), root.Data)
	out[shape] = newSpace(num.Map(l.Exemplars, cluster.Square(root.Data).Apply), tuning.ClockShapeCodes, tuning.ClockShapeFloor)
	out[shape].Axes = num.Map(out[shape].Axes, cluster.Square(transposed(root).Data).Apply)
	out[noise] = newSpace(textures, tuning.ClockNoiseCodes, tuning.ClockNoiseFloor)
	return out
}

// metric gives squared differences of curves, in which offsets have some weight, and the exemplars' variance in it.
func (l *learner) metric(offsets float64) (metric cluster.Square, total float64) {
	n, size := len(l.Mean), l.axis.size()
	metric = make([]float64, n*n)
	for c := range l.Channels {
		block, sum, values := metric[c*size*(n+1):], make([]float64, size), 0.0
		for _, s := range l.data {
			for _, k := range s.rows[c] {
				s.addOuter(k, k, 1, block, n)
				s.add(k, 1, sum)
				values++
			}
		}
		for k := range size {
			kernels.Axpy64(block[k*n:][:size], -sum[k]/max(values, 1)*(1-offsets), sum)
			block[k*n+k] += 1e-9 * (values + 1)
		}
	}
	for _, own := range centred(l.Exemplars) {
		total += metric.Form(own) / float64(len(l.data))
	}
	return metric, total
}

// freedom is the expected sum of squares of each channel's innovations about its own curve.
func (s *system) freedom(v []float64) []float64 {
	each := len(v) / len(s.rows)
	return num.Map(num.UpTo(len(s.rows)), func(c int) float64 {
		return max(float64(len(s.rows[c]))-kernels.Dot64(v[c*each:][:each], s.h[c*each:][:each]), 0)
	})
}

// texture returns the log deviation and the correlation of each channel's innovations,
// scaled so that each has the variance 1/(2·freedom).
func (s *system) texture(of sample, coefficients, freedom []float64) (out []float64) {
	const slight = 1e-3 // keeps an exact fit, or no value, finite
	for c := range s.rows {
		r, products := s.whiten(c, of.residuals(c, coefficients)), 0.0
		if len(r) > 1 {
			products = kernels.Dot64(r[1:], r[:len(r)-1])
		}
		squares := kernels.Dot64(r, r) + slight*(freedom[c]+1)
		out = append(out, math.Log(squares/(freedom[c]+slight))/2, products/squares/math.Sqrt2)
	}
	return out
}

// point is a trajectory's code.
type point struct {
	*doubt
	x    [parts][]float64 // what the data alone says
	code [parts][]float64 // the same, drawn towards the population's
}

// doubt is how well a pattern measures a code.
type doubt struct {
	covariance [parts]cluster.Square
	axes       [parts]float64 // how many are measured at all
	precision  cluster.Square // of the shape's posterior
	freedom    []float64
	trust      float64 // in the texture
}

// newDoubt divides the shape's posterior by its prior, which leaves the likelihood.
func (w *Worker) newDoubt(s *system, v cluster.Square) *doubt {
	m, d := w.m, &doubt{freedom: s.freedom(v)}
	if w.prior == nil {
		w.prior, _ = invert(m.Spaces[shape].narrow(m.Populations[0].covariance(&m.Axis, m.Populations[0].Shrink)))
	}
	d.precision, _ = invert(m.Spaces[shape].narrow(v))
	d.covariance[shape], _ = invert(plus(d.precision, tuning.ClockVague-1, w.prior))
	d.axes[shape] = max(float64(len(m.Spaces[shape].Axes))-tuning.ClockVague*kernels.Dot64(d.covariance[shape], w.prior), 0)
	// The variance of a log deviation is near 1/(2·freedom) only once there are a few values.
	n, precision := len(m.Spaces[noise].Axes), 0.0
	for _, freedom := range d.freedom {
		precision += 2 * max(freedom-2, 0) / float64(len(d.freedom))
	}
	d.trust, d.covariance[noise] = precision/(precision+tuning.ClockVague), make([]float64, n*n)
	for k := range n {
		d.covariance[noise][k*n+k] = 1 / (precision + tuning.ClockVague)
	}
	d.axes[noise] = d.trust * float64(n)
	return d
}

func (w *Worker) point(q *query) point {
	m, s, v := w.m, q.systems[0], w.posterior(q.view, w.m.usual()).v
	if q.doubt == nil {
		q.doubt = w.newDoubt(s, v)
	}
	p, own := point{doubt: q.doubt}, v.Apply(q.b[0])
	p.code[shape] = m.Spaces[shape].project(own)
	p.x[shape] = p.covariance[shape].Apply(p.precision.Apply(p.code[shape]))
	p.x[noise] = m.Spaces[noise].project(s.texture(q.samples[0], plus(own, 1, m.Populations[0].Mean), p.freedom))
	kernels.Scale64(p.x[noise], p.trust, p.x[noise])
	p.code[noise] = p.x[noise]
	return p
}

// Priors returns minus the log-probability of each environment.
func (m *Model) Priors() []float64 {
	return num.Map(m.Environments, func(e Environment) float64 { return -math.Log(e.Share) })
}

// AddCosts adds minus the log-density of the first rows' code under each environment, up to a
// constant. It returns their mean square misfit over the best environment's usual one, and
// whether the misfit or the code is too far out for an ordinary trajectory.
func (w *Worker) AddCosts(costs []float64, tr *series.Trajectory, rows int) (level float64, unexplained bool) {
	q := w.query(tr, rows, nil)
	p, m := w.point(q), mixture{spaces: w.m.Spaces, envs: w.m.Environments}
	if q.spread == nil {
		q.spread = m.spread(p.doubt)
	}
	own, pulls := make([]float64, len(costs)), make([]pull, len(costs))
	for e := range costs {
		own[e] = m.envs[e].cost(&p, q.spread, &pulls[e])
		costs[e] += own[e]
	}
	best := least(own)
	level = w.level(q) / m.envs[best].Level
	chance := distuv.UnitNormal.Quantile(1-tuning.ClockFalseAlarm) * math.Sqrt(2/float64(max(q.systems[0].values, 1)))
	far := pulls[best][shape].distance/m.envs[best].Scales[shape] > tuning.ClockFarCode*max(p.axes[shape], 1)
	return level, far || !(math.Log(level) <= math.Hypot(w.m.Tolerance, chance))
}
