package terms

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Margin95 returns the half-width of a 95% interval, in standard errors that were estimated
// with so many degrees of freedom. With 0 they are taken as known.
func Margin95(freedom int) float64 {
	const upper = 0.975
	if freedom <= 0 {
		return distuv.UnitNormal.Quantile(upper)
	}
	return distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(upper)
}

// Curvature holds each track's normal equations in the weights of an equation.
type Curvature struct {
	t           *train.Trial
	own, common []int // weights
	// tracks has the products of [slopes | errors], in the order of the weights.
	tracks []kernels.Matrix64
}

// NewCurvature takes a trial of an equation, on a grid or under the likelihood.
func NewCurvature(e *loss.Engine, t *train.Trial) *Curvature {
	c := &Curvature{t: t, own: t.Arch.Equation.Differing(), tracks: make([]kernels.Matrix64, len(t.Tracks))}
	c.common = slices.DeleteFunc(num.UpTo(t.Weights), func(i int) bool { return slices.Contains(c.own, i) })
	if len(t.Arch.Grid) > 0 {
		c.differenceTracks(e)
		return c
	}
	pairs, factors, n := t.Pairs(), make([]smooth.Whitening, len(t.Tracks)), t.Weights
	loss.Whiten(t.Loss, e, t.Dynamics, pairs, factors)
	e.Each(len(pairs), func(w *flow.Worker, i int) {
		p, rows := pairs[i], pairs[i].Track.Intervals()*t.Arch.States
		if c.tracks[i] = num.ZeroMatrix(kernels.Matrix64{}, n+1, n+1); rows == 0 || !num.Finite(p.Squares) {
			return
		}
		raw, white := num.ZeroMatrix(kernels.Matrix{}, rows, n), num.ZeroMatrix(kernels.Matrix{}, rows, n+1)
		w.Slopes(raw, t.Dynamics, p.Env, &p.Track.Series)
		factors[i].Apply(white.Slice(0, 0, rows, n), raw)
		for row, v := range factors[i].Errors {
			white.Row(row)[n] = v
		}
		if wide := num.Matrix(num.Convert[float64](white.Data), rows, n+1); num.Finite(kernels.Dot64(wide.Data, wide.Data)) {
			linalg.AddGram(nil, c.tracks[i], 1, wide)
		}
	})
	return c
}

func (c *Curvature) members(env int) []int {
	return slices.DeleteFunc(num.UpTo(len(c.t.Tracks)), func(i int) bool { return c.t.Labels[i] != env })
}

// block sums some tracks' products of the chosen rows and columns.
func (c *Curvature) block(tracks, rows, cols []int) []float64 {
	out := make([]float64, len(rows)*len(cols))
	for _, track := range tracks {
		for i, row := range rows {
			for j, col := range cols {
				out[i*len(cols)+j] += c.tracks[track].Row(min(row, col))[max(row, col)]
			}
		}
	}
	return out
}

func (c *Curvature) gradient(track int, of []int) []float64 {
	return c.block([]int{track}, of, []int{c.t.Weights})
}

// covariance inverts a curvature, with the prior.
func covariance(h cluster.Square, n int) cluster.Square {
	for i := range n {
		h[i*n+i] += tuning.ParameterPrecision + tuning.LawRidge*h[i*n+i]
	}
	if n > 0 {
		h, _ = h.Inverse()
	}
	return h
}

// Margins returns the half-width of each weight's 95% interval, as [environment, weight].
// They are Laplace's, unless the tracks pull on a weight harder than noise explains, as
// they do under scatter or a model's error. Then the spread of their pulls sets it.
func (c *Curvature) Margins() [][]float64 {
	t, nOwn, nCommon := c.t, len(c.own), len(c.common)
	members := make([][]int, t.Envs)
	for i, label := range t.Labels {
		members[label] = append(members[label], i)
	}
	// Own weights follow the common ones along the rows of follow, and are eliminated.
	inverses, follow := make([]cluster.Square, t.Envs), make([][][]float64, t.Envs)
	reduced := cluster.Square(c.block(num.UpTo(len(t.Tracks)), c.common, c.common))
	for env, tracks := range members {
		inverses[env] = covariance(c.block(tracks, c.own, c.own), nOwn)
		cross := num.Map(c.common, func(i int) []float64 { return c.block(tracks, c.own, []int{i}) })
		follow[env] = num.Map(cross, inverses[env].Apply)
		for cell := range reduced {
			reduced[cell] -= kernels.Dot64(cross[cell/nCommon], follow[env][cell%nCommon])
		}
	}
	shared := covariance(reduced, nCommon)
	variances := make([][]float64, t.Envs)
	seen, expected := make([]float64, t.Weights), make([]float64, t.Weights)
	for env, tracks := range members {
		variances[env] = make([]float64, t.Weights)
		for j, i := range c.common {
			variances[env][i], expected[i] = shared[j*nCommon+j], shared[j*nCommon+j]*(1-1/float64(len(t.Tracks)))
		}
		for j, i := range c.own {
			alone := inverses[env][j*nOwn+j]
			variances[env][i] = alone + shared.Form(num.Map(follow[env], func(row []float64) float64 { return row[j] }))
			expected[i] += 1 - 1/float64(max(1, len(tracks)))
		}
		for _, track := range tracks {
			own, common := c.gradient(track, c.own), c.gradient(track, c.common)
			for j := range common {
				common[j] -= kernels.Dot64(follow[env][j], own)
			}
			own, common = inverses[env].Apply(own), shared.Apply(common)
			for j, i := range c.common {
				seen[i] += common[j] * common[j]
			}
			for j, i := range c.own {
				seen[i] += own[j] * own[j] / inverses[env][j*nOwn+j]
			}
		}
	}
	for i := range t.Weights {
		freedom, factor := len(t.Tracks)-1, Margin95(0)
		if slices.Contains(c.own, i) {
			freedom = len(t.Tracks) - t.Envs
		}
		if ratio := seen[i] / expected[i]; freedom > 0 && ratio > 1+tuning.OverDispersion*math.Sqrt(2/float64(freedom)) {
			factor = math.Sqrt(ratio) * Margin95(freedom)
		}
		for _, own := range variances {
			own[i] = boundedMargin(factor * math.Sqrt(own[i]))
		}
	}
	return variances
}

func boundedMargin(margin float64) float64 {
	if margin < tuning.WidestMargin {
		return max(margin, tuning.NarrowestMargin)
	}
	return tuning.WidestMargin
}

// Alone returns the weights that a track would have by itself, in those that differ, and
// their margins. They are one Gauss-Newton step from its environment's.
func (c *Curvature) Alone(track int) (weights, margins []float64) {
	weights, margins = num.Convert[float64](c.t.WeightsOf(c.t.Labels[track])), make([]float64, c.t.Weights)
	inverse := covariance(c.block([]int{track}, c.own, c.own), len(c.own))
	for j, step := range inverse.Apply(c.gradient(track, c.own)) {
		weights[c.own[j]] -= step
		margins[c.own[j]] = boundedMargin(Margin95(0) * math.Sqrt(inverse[j*len(c.own)+j]))
	}
	return weights, margins
}

// Tie returns a copy of the equation in which only the parameters differ that have to, and
// each environment's weights under it.
func (c *Curvature) Tie(w Weighing) (*model.Equation, [][]float64) {
	t, n := c.t, c.t.Weights
	l := &linearisation{envs: num.UpTo(t.Envs), values: float64(t.Values())}
	q, all := &quadratic{linearisation: l}, support{}
	for _, p := range t.Arch.Equation.Parameters {
		all = append(all, pick{group: l.add(group{Term: &Term{}, tied: p.Tied})})
	}
	for env, weights := range t.AllWeights() {
		g := num.Matrix(c.block(c.members(env), num.UpTo(n+1), num.UpTo(n+1)), n+1, n+1)
		// The target is J·weights − errors. The ridge keeps what is unknown near where it is.
		for i := range n {
			g.Row(i)[i] += tuning.TiePrecision + tuning.LawRidge*g.Row(i)[i]
		}
		weights = append(weights, -1)
		target := cluster.Square(g.Data).Apply(weights)
		target[n] = kernels.Dot64(weights, target)
		for i, v := range target {
			g.Row(i)[n], g.Row(n)[i] = v, v
		}
		q.grams = append(q.grams, g)
	}
	s := &search{quadratic: q, floor: w.Floor, evidence: max(w.Discount*l.values, tuning.LawEvidence*float64(t.Envs))}
	chosen, eq := s.tie(all).support, *t.Arch.Equation
	eq.Parameters = slices.Clone(eq.Parameters)
	for i, p := range chosen {
		eq.Parameters[i].Common = p.own == 0
	}
	solution := q.solve(chosen)
	return &eq, num.Map(l.envs, func(env int) []float64 { return num.Map(solution, func(each []float64) float64 { return each[env] }) })
}
