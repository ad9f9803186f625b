package train

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// givenErrors holds each track's slopes in the weights, and its errors or nil.
type givenErrors struct {
	jacobians []kernels.Matrix
	errors    [][]float32
}

func (g *givenErrors) rowsOf(track int) int { return g.jacobians[track].Rows }
func (g *givenErrors) cost() float64        { return 0 }

func (g *givenErrors) slopes(_ *flow.Worker, track int, dst, _ kernels.Matrix) []float32 {
	copy(dst.Data, g.jacobians[track].Data)
	return g.errors[track]
}

// randomErrors fills two waves. The first track has no rows, and the second diverges.
func randomErrors(tracks, weights int) *givenErrors {
	g, rng := &givenErrors{}, num.Stream(1, 0)
	draw := func(n int) []float32 {
		return num.Map(num.UpTo(n), func(int) float32 { return float32(rng.NormFloat64()) })
	}
	for track := range tracks {
		rows := track * 37 % 220
		g.jacobians, g.errors = append(g.jacobians, num.Matrix(draw(rows*weights), rows, weights)), append(g.errors, draw(rows))
	}
	g.errors[1] = nil
	return g
}

// denseGram returns KᵀK, where K is the Jacobian in all the parameters and then the errors.
func denseGram(t *Trial, g *givenErrors) *mat.Dense {
	n := len(t.Params)
	gram := mat.NewDense(n+1, n+1, nil)
	for env := range t.Envs {
		// The weights are linear in any one parameter, so a difference is their slope.
		chain := mat.NewDense(t.Weights+1, n+1, nil)
		chain.Set(t.Weights, n, 1)
		for p, was := range t.Params {
			t.Params[p] = was + 1024
			above := t.WeightsOf(env)
			t.Params[p] = was
			for j, w := range t.WeightsOf(env) {
				chain.Set(j, p, (float64(above[j])-float64(w))/1024)
			}
		}
		var values []float64
		for track, label := range t.Labels {
			for row := 0; label == env && row < len(g.errors[track]); row++ {
				values = append(append(values, num.Convert[float64](g.jacobians[track].Row(row))...), float64(g.errors[track][row]))
			}
		}
		var own mat.Dense
		rows := mat.NewDense(len(values)/(t.Weights+1), t.Weights+1, values)
		own.Product(chain.T(), rows.T(), rows, chain)
		gram.Add(gram, &own)
	}
	return gram
}

func TestNormalEquationsMatchADenseJacobian(t *testing.T) {
	a := model.Architecture{Net: "mlp", States: 2, Inputs: 1, Width: 3, Gain: 1, Solver: "euler", Substeps: 1, Model: model.CoDAL2, Code: 2}
	withOffsets, asLEADS := a, a
	withOffsets.Offsets, asLEADS.Model = true, model.LEADS
	coda, offsets, leads := model.NewBase(a), model.NewBase(withOffsets), model.NewBase(asLEADS)
	around := func(b *model.Base) *model.Base { return b.Around(num.Filled[float32](b.Weights, 0.5), 3) }
	for name, c := range map[string]struct {
		base   *model.Base
		frozen bool
	}{
		"CoDA": {base: coda}, "offsets": {base: offsets}, "LEADS": {base: leads},
		"frozen CoDA": {coda, true}, "frozen offsets": {offsets, true}, "frozen LEADS": {leads, true},
		"anchored CoDA": {base: around(coda)}, "anchored LEADS": {base: around(leads)},
	} {
		t.Run(name, func(t *testing.T) {
			const tracks, envs = 48, 3
			trial := &Trial{Dynamics: coretest.Random(c.base, envs, 1, 0.5), Tracks: make([]loss.Track, tracks), Frozen: c.frozen, Damping: 1e-2}
			trial.Labels = num.Map(num.UpTo(tracks), func(i int) int { return i % envs })
			for i, v := range trial.Params {
				trial.Params[i] = float32(int(64*v)) / 64 // so that float32 composes them exactly
			}
			source := randomErrors(tracks, trial.Weights)
			n, want := newNormalEquations(newTestSession(t, Options{}), trial, source), denseGram(trial, source)
			if len(n.waves()) < 2 || !slices.Equal(slices.Sorted(slices.Values(n.shared)), num.UpTo(trial.Shared-trial.trainable())) {
				t.Fatalf("%d waves train the shared parameters %v", len(n.waves()), n.shared)
			}
			n.precision = num.Map(num.UpTo(len(trial.Params)), func(i int) float64 { return float64(1 + i%5) })
			for exact, tolerance := range map[bool]float64{true: 1e-9, false: 1e-5} {
				n.accumulate(exact)
				checkSums(t, n, want, tolerance)
				checkStep(t, n, want)
			}
		})
	}
}

// ownOf lists the parameters of an environment.
func ownOf(t *Trial, env int) []int { return num.UpTo(len(t.Params))[t.Shared+env*t.Own:][:t.Own] }

func checkSums(t *testing.T, n *normalEquations, dense *mat.Dense, tolerance float64) {
	columns := append(slices.Clone(n.shared), len(n.t.Params))
	var got, want []float64
	compare := func(row []float64, p int, others []int) {
		got, want = append(got, row...), append(want, num.Map(others, func(q int) float64 { return dense.At(p, q) })...)
	}
	for i, p := range columns {
		compare(n.gram.Row(i)[i:], p, columns[i:])
	}
	coretest.Close(t, "gram", got, want, tolerance)
	got, want = nil, nil
	for env := range n.t.Envs {
		for i, p := range ownOf(n.t, env) {
			compare(n.cross.Row(env*n.t.Own+i), p, slices.Concat(ownOf(n.t, env), columns))
		}
	}
	coretest.Close(t, "cross", got, want, tolerance)
}

// checkStep solves the damped equations at once, with no Schur complement.
func checkStep(t *testing.T, n *normalEquations, dense *mat.Dense) {
	trial, start := n.t, slices.Clone(n.t.Params)
	first, end := trial.trainable(), len(start)
	h := mat.DenseCopyOf(dense)
	for _, group := range append(num.Map(num.UpTo(trial.Envs), func(env int) []int { return ownOf(trial, env) }), n.shared) {
		curvature := 0.0
		for _, p := range group {
			curvature += dense.At(p, p) / float64(len(group))
		}
		for _, p := range group {
			h.Set(p, p, h.At(p, p)+n.precision[p]+trial.Damping*(h.At(p, p)+tuning.EvenDamping*curvature))
			h.Set(p, end, h.At(p, end)+n.precision[p]*float64(start[p]))
		}
	}
	var fall mat.Dense
	if err := fall.Solve(h.Slice(first, end, first, end), h.Slice(first, end, end, end+1)); err != nil || !n.step(start) {
		t.Fatal("there is no step: ", err)
	}
	got := num.Map(num.UpTo(end), func(p int) float32 { return start[p] - trial.Params[p] })
	coretest.Close(t, "the step", got, append(make([]float64, first), fall.RawMatrix().Data...), 1e-4)
	copy(trial.Params, start)
}

// With the true states at their optimum, the normal equations' last column is half
// the gradient of the whitened squares.
func TestMarquardtGradientMatchesFiniteDifferences(t *testing.T) {
	for _, b := range []*model.Base{smallBase(model.CoDAL2), smallBase(model.LEADS), coretest.OnTape(coretest.Small(model.CoDAL2))} {
		s, trial := newTestSession(t, Options{}), smallTrial(t, b, 5)
		for range 60 {
			loss.Settle(trial.Loss, s.Engine, trial.Dynamics, trial.Pairs(), tuning.Settling{})
		}
		m := newMarquardt(s, trial, tuning.Effort{}).(*marquardt)
		m.pairs = trial.Pairs()
		loss.Whiten(trial.Loss, s.Engine, trial.Dynamics, m.pairs, m.factors)
		m.accumulate(true)
		gradient := make([]float64, trial.Shared)
		for i, p := range m.shared {
			gradient[p] = 2 * m.gram.Row(i)[trial.Shared]
		}
		for i := range m.cross.Rows {
			gradient = append(gradient, 2*m.cross.Row(i)[m.cross.Cols-1])
		}
		coretest.CheckSlope(t, trial.Params, gradient, func() float64 { return Total(trial.Score(s.Engine)).Squares })
	}
}
