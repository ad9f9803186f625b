package cluster

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Mixture holds an estimate of each series' own code, and models it as
//
//	estimateᵢ ~ N(centre of its label, Hᵢ⁻¹ + Σ)
//
// where Σ is the scatter within an environment.
type Mixture struct {
	points    [][]float64
	doubts    []Square // the covariance of each point
	metric    Square   // the mean curvature
	sharpness Square   // the inverse of a typical doubt
	mean      []float64
	spread    Square // of all points, doubt included
}

// NewMixture estimates each series' code.
func NewMixture(codes []Quadratic) *Mixture {
	n, share := len(codes[0].B), 1/float64(len(codes))
	m := &Mixture{metric: make(Square, n*n), sharpness: make(Square, n*n), mean: make([]float64, n), spread: make(Square, n*n)}
	for i, q := range codes {
		doubt, _ := q.H.Inverse()
		m.points, m.doubts = append(m.points, doubt.Apply(q.B)), append(m.doubts, doubt)
		kernels.Axpy64(m.metric, share, q.H)
		kernels.Axpy64(m.mean, share, m.points[i])
	}
	for _, point := range m.points {
		m.spread.addOuter(share, plus(point, -1, m.mean))
	}
	typical, _ := m.metric.Inverse()
	blur := num.Square(tuning.CodeResolution) * kernels.Dot64(m.metric, m.spread)
	for _, doubt := range m.doubts {
		kernels.Axpy64(doubt, blur, typical)
	}
	kernels.Axpy64(m.spread, 1+blur, typical)
	kernels.Scale64(m.sharpness, 1/(1+blur), m.metric)
	return m
}

// Fit estimates Σ for some labels by expectation-maximisation. Its score is −2 log
// of the points' marginal likelihood and the labels' probability.
func (m *Mixture) Fit(labels []int, count int) (scatter Square, score Score) {
	share := 1 / float64(len(m.points))
	// Centres are drawn from the points' own spread.
	centrePrior, spreadLogDet := m.spread.Inverse()
	scatter = slices.Clone(m.spread)
	weighted := make([]Quadratic, len(m.points))
	score.Each = make([]float64, len(m.points))
	for range tuning.MixtureIterations {
		score.Charge = 0
		for i, point := range m.points {
			weight, logDet := plus(m.doubts[i], 1, scatter).Inverse()
			weighted[i], score.Each[i] = Centred(weight, point), logDet
		}
		groups := NewPartition(labels, count, 0, weighted)
		centres, centreDoubts := make([][]float64, count), make([]Square, count)
		for label, sum := range groups.Sums {
			sum.Add(1, Centred(centrePrior, m.mean))
			var logDet float64
			centreDoubts[label], logDet = sum.H.Inverse()
			centres[label] = centreDoubts[label].Apply(sum.B)
			score.Charge += logDet + spreadLogDet + centrePrior.Form(plus(centres[label], -1, m.mean))
		}
		orderings, _ := math.Lgamma(float64(count) + 1)
		score.Charge += Entropy(groups.Sizes, len(labels)) + float64(count-1)*math.Log(float64(len(labels))) - 2*orderings

		slope := make(Square, len(scatter))
		for i, point := range m.points {
			weight, off := weighted[i].H, plus(point, -1, centres[labels[i]])
			score.Each[i] += weight.Form(off)
			slope.addOuter(share, weight.Apply(off))
			kernels.Axpy64(slope, share, plus(weight.around(centreDoubts[labels[i]]), -1, weight))
		}
		kernels.Axpy64(scatter, 1, scatter.around(slope))
	}
	return scatter, score
}

// Coarsen merges the labels further, with scatter allowed for. It returns the labels and the
// score at each count that it tried.
func (m *Mixture) Coarsen(labels []int, count, pinned int, units []series.Unit) (levels map[int][]int, scores Evidence) {
	alike := num.Map(m.points, func(point []float64) Quadratic { return Centred(m.metric, point) })
	levels, scores = map[int][]int{}, Evidence{}
	for p := NewPartition(labels, count, pinned, alike); ; p.Reassign(units) {
		// Equal slices of a continuum score as well as the whole, so groups have to win
		// by a margin. It grows with their number, unless they have no scatter at all.
		scatter, score := m.Fit(p.Labels, p.Count())
		margin, tight := Entropy(p.Sizes, len(labels))/2, !m.Shows(scatter)
		if tight {
			margin = min(margin, math.Ln2*float64(len(labels)))
		}
		score.Charge += margin
		levels[p.Count()], scores[p.Count()] = slices.Clone(p.Labels), score
		if p.Count() <= max(1, pinned) || p.Count() == count && tight && m.distinct(p) {
			return levels, scores
		}
		a, b, _ := p.Cheapest()
		p.Join(a, b)
	}
}

// Shows reports whether a scatter is wider than the doubt in a series' own code.
func (m *Mixture) Shows(scatter Square) bool {
	return kernels.Dot64(scatter, m.sharpness) >= float64(len(m.mean))
}

// distinct reports whether groups without scatter are too well filled and too far
// apart to be slices of a continuum.
func (m *Mixture) distinct(groups *Partition) bool {
	centres := groups.Centres()
	nearest := num.Filled(len(centres), math.Inf(1))
	for a := range centres {
		for b := range centres {
			if a != b {
				nearest[a] = min(nearest[a], m.sharpness.Form(plus(centres[a], -1, centres[b])))
			}
		}
	}
	return float64(len(m.points)) >= tuning.DistinctSize*float64(len(centres)) && num.Quantile(nearest, 0.5) > num.Square(tuning.DistinctDistance)
}
