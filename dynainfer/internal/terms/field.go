package terms

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// derivatives returns a field's differences up to the fourth, the sums of them that have no
// direction, and the products of the first two with a variable.
func derivatives(a *model.Architecture, variables []extent) (out []Term) {
	const product, function = tuning.ProductCharge, tuning.FunctionCharge
	add := func(rarity float64, shape formula.Expr) {
		out = append(out, Term{Shape: shape, Rarity: rarity, kind: Derivatives})
	}
	for state := range a.States {
		d := func(name string) formula.Expr { return a.Difference(state, name) }
		laplacian, slopes := d("_xx"), []formula.Expr{d("_x")}
		if len(a.Grid) > 1 {
			laplacian, slopes = formula.Sum(d("_xx"), d("_yy")), append(slopes, d("_y"))
			add(0, laplacian)
			add(product, formula.Sum(laplacian, formula.Div(d("_xxyy"), formula.Number(4)))) // on nine points
			add(function, formula.Sum(d("_xxxx"), formula.Product(formula.Number(2), d("_xxyy")), d("_yyyy")))
		}
		for _, name := range model.Differences {
			if len(a.Grid) > 1 || !strings.Contains(name, "y") {
				add(product*float64(len(a.Grid)-1+len(name)/len("_xxx")), d(name))
			}
		}
		add(function, formula.Sum(num.Map(slopes, func(slope formula.Expr) formula.Expr { return formula.Pow(slope, 2) })...))
		for _, v := range variables {
			for _, difference := range append(slopes, laplacian) {
				add(function, formula.Product(v.x, difference))
			}
		}
	}
	return out
}

// FieldProposals returns laws for a field, from the plainest to one that heeds small terms, in
// which every constant may differ. The rate to match is the model's own, plus its error over a
// step. So a good network serves where frames are far apart, and the frames where it is poor.
// A Ratio is the share of those rates that a law leaves.
func FieldProposals(e *loss.Engine, t *train.Trial, library []*Term) (proposals []Proposal) {
	l, units := &linearisation{allEnvs: t.Envs}, model.UnitsOf(t.Scaling)
	g := lanes.NewGraph()
	var shapes []formula.Expr
	for variables := g.Input(len(units.Values)); len(shapes) < len(library); {
		term := library[len(shapes)]
		shape := term.Shape.Substitute(units.Values, nil)
		_, size := shape.TraceSized(g, variables, nil)
		l.add(group{Term: term, size: size})
		shapes = append(shapes, formula.Div(shape, formula.Number(size)))
	}
	t = l.sample(t, l.columns)
	grams, layer := make([]kernels.Matrix64, len(t.Tracks)), t.Arch.OnGrid(shapes, nil)
	e.Run(len(grams), func(w *flow.Worker, i int) { grams[i] = fieldGram(w, t, i, layer, l.columns) })
	l.values, l.squares = 1, 1
	for state := range t.Arch.States {
		q, total := &quadratic{linearisation: l}, 0.0
		for _, env := range l.envs {
			gram := num.ZeroMatrix(kernels.Matrix64{}, l.columns+1, l.columns+1)
			at := func(column int) int { return column + column/l.columns*state }
			for track := range grams {
				for i := 0; t.Labels[track] == env && i <= l.columns; i++ {
					for j := range l.columns + 1 {
						gram.Row(i)[j] += grams[track].Row(at(min(i, j)))[at(max(i, j))]
					}
				}
			}
			q.grams, total = append(q.grams, gram), total+gram.Row(l.columns)[l.columns]
		}
		if !(total > 0) {
			return nil
		}
		for _, gram := range q.grams {
			kernels.Scale64(gram.Data, 1/total, gram.Data)
			addRidge(gram)
		}
		l.rates, l.gainSizes = append(l.rates, q), append(l.gainSizes, units.Gains[state].Value)
	}
	for _, resolution := range tuning.FieldResolutions {
		p := l.propose(Weighing{tuning.FieldEvidence, num.Square(resolution)})
		for _, rate := range p.Law {
			for i := range rate {
				num.Fill(rate[i].own, t.Envs > 1)
			}
		}
		p.Ratio = math.Pow(p.Ratio, 1/float64(len(p.Law)))
		proposals = append(proposals, p)
	}
	return proposals
}

// fieldGram returns the products of [terms | each state's target] over some intervals of a track.
// All are blurred alike, which keeps an equation true and takes most of the noise from it.
func fieldGram(w *flow.Worker, t *train.Trial, track int, terms nn.Layer, columns int) kernels.Matrix64 {
	a, s, points := &t.Arch, &t.Tracks[track].Series, t.Arch.Points()
	width, weights, op := columns+a.States, t.WeightsOf(t.Labels[track]), terms.New()
	gram, spare := num.ZeroMatrix(kernels.Matrix64{}, width, width), make([]float32, points)
	planes, rows := num.ZeroMatrix(kernels.Matrix{}, width, points), num.ZeroMatrix(kernels.Matrix64{}, min(points, tuning.FieldRows), width)
	var tape nn.Tape
	for _, k := range num.Spread(s.Intervals(), tuning.FieldIntervals) {
		st, targets := flow.NewStretch(s, k, k+1, 0), planes.Data[columns*points:]
		st.Errors = targets
		if w.RollUnder(t.Base, weights, flow.Rules{}, &st); s.DT[k] == 0 || !num.Finite(st.Squares) {
			continue
		}
		clear(planes.Data[:columns*points])
		kernels.Scale(targets, -2/s.DT[k], targets)
		for _, knot := range []int{k, k + 1} {
			variables := slices.Concat(s.Row(s.Z, knot), s.U[knot*a.Inputs*points:][:a.Inputs*points])
			tape.Reset(false)
			kernels.Axpy(planes.Data[:columns*points], 1, op.Forward(&tape, nn.Tensor{Data: variables, Rows: 1, Channels: a.Variables()}).Data)
			kernels.Axpy(targets, 1, t.Rate(t.Labels[track], variables))
		}
		for j := range width {
			if a.Blur(planes.Row(j), spare); !num.Finite(kernels.Sum(planes.Row(j))) {
				clear(planes.Row(j))
			}
			for row := range rows.Rows {
				rows.Row(row)[j] = float64(planes.Row(j)[row*points/rows.Rows])
			}
		}
		// A sharp start would otherwise drown the slow terms.
		if size := kernels.Dot(targets, targets); size > 0 {
			linalg.AddGram(nil, gram, 1/math.Sqrt(size), rows)
		}
	}
	return gram
}

// differenceTracks sets the curvature of a field, whose errors have no model. It takes them
// as of one size, and the slopes by differences.
func (c *Curvature) differenceTracks(e *loss.Engine) {
	t, n := c.t, c.t.Weights
	level, length := fieldLevel(e, t), max(1, t.Loss.Form().Horizon)
	if t.Filter() != nil {
		length = tuning.LongestFiltered
	}
	e.Each(len(t.Tracks), func(w *flow.Worker, i int) {
		c.tracks[i] = num.ZeroMatrix(kernels.Matrix64{}, n+1, n+1)
		for from, s := 0, &t.Tracks[i].Series; from < s.Intervals(); from += length {
			rows, sound := e.Differences(w, t.Dynamics, flow.Rules{Filter: t.Filter()}, flow.NewStretch(s, from, min(from+length, s.Intervals()), t.Labels[i]), n, train.NudgeWeight)
			for a := 0; sound && a <= n; a++ {
				for b := a; b <= n; b++ {
					c.tracks[i].Row(a)[b] += kernels.Dot(rows.Row(a), rows.Row(b)) / level
				}
			}
		}
	})
}

func fieldLevel(e *loss.Engine, t *train.Trial) float64 {
	return max(train.Total(t.Score(e)).Squares/float64(t.Values()), tuning.LeastVariance)
}

// AllowForNoise widens the margins of a field's weights by their bias. A rollout starts from a
// noisy frame, which rewards whatever smooths it. As much noise again, with either sign, shows
// how far that moves each weight.
func (c *Curvature) AllowForNoise(e *loss.Engine, margins [][]float64, rng *rand.Rand) {
	t, single, all := c.t, *c.t, num.UpTo(c.t.Weights)
	single.Loss = loss.Form{Horizon: 1, Filter: t.Filter()}.New()
	deviation := math.Sqrt(fieldLevel(e, &single))
	if deviation < tuning.GoodForLabels*t.Scaling.Change {
		return
	}
	var noisier [2]train.Trial
	for sign := range noisier {
		noisier[sign] = *t
		noisier[sign].Tracks = slices.Clone(t.Tracks)
	}
	for i, track := range t.Tracks {
		noise := num.Map(track.Z, func(float32) float32 { return float32(deviation * rng.NormFloat64()) })
		for sign := range noisier {
			own := &noisier[sign].Tracks[i]
			own.Z, own.X = slices.Clone(track.Z), slices.Clone(track.X)
			kernels.Axpy(own.Z, float32(2*sign-1), noise)
			kernels.Axpy(own.X, float32(2*sign-1), noise)
		}
	}
	biases := num.Map(margins, func([]float64) []float64 { return make([]float64, len(all)) })
	for sign := range noisier {
		other := NewCurvature(e, &noisier[sign])
		for env, bias := range biases {
			members := other.members(env)
			kernels.Axpy64(bias, 0.5, covariance(other.block(members, all, all), len(all)).Apply(other.block(members, all, []int{len(all)})))
			kernels.Axpy64(bias, -0.5, covariance(c.block(members, all, all), len(all)).Apply(c.block(members, all, []int{len(all)})))
		}
	}
	for i, p := range t.Arch.Equation.Parameters {
		each := num.Map(biases, func(bias []float64) float64 { return bias[i] })
		for env, bias := range each {
			if p.Common {
				bias = stat.Mean(each, nil)
			}
			margins[env][i] = boundedMargin(margins[env][i] + math.Abs(bias))
		}
	}
}
