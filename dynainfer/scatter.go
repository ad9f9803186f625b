package dynainfer

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// codeCloud holds an estimate of each series' own code. It models them as
//
//	estimateᵢ ~ N(centre of its label, Hᵢ⁻¹ + Σ)
//
// where Σ is the scatter within an environment.
type codeCloud struct {
	points, doubts [][]float64 // each estimate and its covariance
	metric         []float64   // the mean curvature
	sharpness      []float64   // the inverse of a typical doubt
	mean, spread   []float64   // of all points, doubt included
}

func newCodeCloud(codes []quadratic) *codeCloud {
	n, share := len(codes[0].b), 1/float64(len(codes))
	c := &codeCloud{metric: make([]float64, n*n), mean: make([]float64, n), spread: make([]float64, n*n)}
	for _, q := range codes {
		doubt, _ := invert(q.h)
		c.points, c.doubts = append(c.points, apply(doubt, q.b)), append(c.doubts, doubt)
		kernels.Axpy64(c.metric, share, q.h)
		kernels.Axpy64(c.mean, share, c.points[len(c.points)-1])
	}
	for _, point := range c.points {
		addOuter(c.spread, share, combined(point, -1, c.mean))
	}
	// Codes are never taken as sharper than this share of their whole spread, since
	// the network's own error shows in them.
	const resolution = 0.005
	typical, _ := invert(c.metric)
	blur := resolution * resolution * kernels.Dot64(c.metric, c.spread)
	for _, doubt := range c.doubts {
		kernels.Axpy64(doubt, blur, typical)
	}
	kernels.Axpy64(c.spread, 1+blur, typical)
	c.sharpness = make([]float64, n*n)
	kernels.Scale64(c.sharpness, 1/(1+blur), c.metric)
	return c
}

// fit estimates Σ for some labels by expectation-maximisation. Its score is −2 log
// of the points' marginal likelihood and the labels' probability.
func (c *codeCloud) fit(labels []int, envs int) (scatter []float64, score float64) {
	const iterations = 25
	n, share := len(c.mean), 1/float64(len(c.points))
	// Centres are drawn from the cloud's own spread.
	centrePrior, spreadLogDet := invert(c.spread)
	scatter = slices.Clone(c.spread)
	weighted := make([]quadratic, len(c.points))
	for range iterations {
		score = 0
		for i, point := range c.points {
			weight, logDet := invert(combined(c.doubts[i], 1, scatter))
			weighted[i], score = centred(weight, point), score+logDet
		}
		groups := newClusters(labels, envs, 0, weighted)
		centres, centreDoubts := make([][]float64, envs), make([][]float64, envs)
		for label, sum := range groups.sums {
			sum.add(centred(centrePrior, c.mean))
			var logDet float64
			centreDoubts[label], logDet = invert(sum.h)
			centres[label] = apply(centreDoubts[label], sum.b)
			off := combined(centres[label], -1, c.mean)
			score += logDet + spreadLogDet + kernels.Dot64(off, apply(centrePrior, off))
		}
		orderings, _ := math.Lgamma(float64(envs) + 1)
		score += entropy(groups.sizes, len(labels)) + float64(envs-1)*math.Log(float64(len(labels))) - 2*orderings

		slope := make([]float64, n*n)
		for i, point := range c.points {
			weight, off := weighted[i].h, combined(point, -1, centres[labels[i]])
			pull := apply(weight, off)
			score += kernels.Dot64(off, pull)
			addOuter(slope, share, pull)
			kernels.Axpy64(slope, share, combined(product(weight, product(centreDoubts[labels[i]], weight)), -1, weight))
		}
		kernels.Axpy64(scatter, 1, product(scatter, product(slope, scatter)))
	}
	return scatter, score
}

// distinct reports whether groups without scatter are too well filled and too far
// apart to be slices of anything: those lie about four deviations apart.
func (c *codeCloud) distinct(groups *clusters) bool {
	const smallest, apart = 3.5, 6
	centres := groups.centres()
	nearest := filled(len(centres), math.Inf(1))
	for a := range centres {
		for b := range centres {
			if off := combined(centres[a], -1, centres[b]); a != b {
				nearest[a] = min(nearest[a], kernels.Dot64(off, apply(c.sharpness, off)))
			}
		}
	}
	return float64(len(c.points)) >= smallest*float64(len(centres)) && quantile(nearest, 0.5) > apart*apart
}

// mostBands is how many environments a continuum is cut into at most.
const mostBands = 10

// allowScatter asks whether fewer environments, each with some scatter, explain the
// series' own codes better than t's do. If a single one does, the trajectories
// differ by degrees, and t's environments are kept as bands of that continuum.
func (f *fit) allowScatter(t *trial) *trial {
	pinned := len(f.known.names)
	if t.envs <= max(2, pinned) {
		return t
	}
	free := f.survey(t, true).codes
	cloud := newCodeCloud(free)
	alike := make([]quadratic, len(free))
	for i, point := range cloud.points {
		alike[i] = centred(cloud.metric, point)
	}
	c, levels := newClusters(t.labels, t.envs, pinned, alike), map[int][]int{}
	best, bestScore := t.envs, math.Inf(1)
	for envs := t.envs; ; envs-- {
		levels[envs] = slices.Clone(c.labels)
		// Equal slices of a continuum score as well as the whole, so groups have to win
		// by a margin. It grows with their number, unless they have no scatter at all.
		scatter, score := cloud.fit(c.labels, envs)
		margin := entropy(c.sizes, len(free)) / 2
		if kernels.Dot64(scatter, cloud.sharpness) < float64(t.code) {
			if envs == t.envs && cloud.distinct(c) {
				return t
			}
			margin = min(margin, math.Ln2*float64(len(free)))
		}
		score += margin
		if score < bestScore {
			best, bestScore = envs, score
		}
		if envs == max(1, pinned) {
			break
		}
		a, b, _ := c.cheapest()
		c.join(a, b)
		c.reassign(t.units)
	}
	f.scattered, f.continuum = best < t.envs, best == 1
	if f.continuum {
		best = min(t.envs, mostBands)
	}
	if best < t.envs {
		t.adopt(newClusters(levels[best], best, pinned, free))
		f.train(t, merging)
	}
	return t
}
