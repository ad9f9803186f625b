package flow_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/nn"
)

func newEngine(t *testing.T) *flow.Engine {
	e := flow.NewEngine(0)
	t.Cleanup(e.Close)
	return e
}

// onBoth runs a test with each evaluator.
func onBoth(t *testing.T, a model.Architecture, test func(*testing.T, *model.Base)) {
	lanes, tape := bothBases(t, a)
	t.Run("lanes", func(t *testing.T) { test(t, lanes) })
	t.Run("tape", func(t *testing.T) { test(t, tape) })
}

func bothBases(t *testing.T, a model.Architecture) (lanes, tape *model.Base) {
	if lanes, tape = model.NewBase(a), coretest.OnTape(a); !flow.OnLanes(lanes) || flow.OnLanes(tape) {
		t.Fatal("the two bases do not take different evaluators")
	}
	return lanes, tape
}

func wholeBatch(all []series.Series, labels []int) (batch []flow.Stretch, count int) {
	for i := range all {
		batch, count = append(batch, flow.Whole(&all[i], labels[i])), count+all[i].Observed
	}
	return batch, count
}

func untidyBatch(t *testing.T, seed uint64) (batch []flow.Stretch, count int) {
	_, all := coretest.Untidy(t, seed, 9, 4)
	return wholeBatch(all, series.RandomLabels(len(all), 3, seed))
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	coda, leads, offsets := coretest.Small(model.CoDAL2), coretest.Small(model.LEADS), coretest.Small(model.CoDAL2)
	offsets.Offsets = true
	for name, c := range map[string]struct {
		arch    model.Architecture
		penalty flow.Penalty
		rules   flow.Rules
	}{
		"rollout":         {arch: coda},
		"offsets":         {arch: offsets},
		"teacher forcing": {arch: leads, rules: flow.Rules{Forced: []bool{false, true, false, true}}},
		"one step":        {arch: coda, rules: flow.Rules{Horizon: 1}},
		"derivative":      {arch: coda, rules: flow.Rules{Horizon: 1, Derivative: true}},
		"l2 penalty":      {arch: coda, penalty: flow.Penalty{Prior: model.PaperPrior(model.CoDAL2, 0.3, 2)}},
		"l1 penalty":      {arch: coda, penalty: flow.Penalty{Prior: model.PaperPrior(model.CoDAL1, 0.3, 2)}},
		"shared prior":    {arch: coda, penalty: flow.Penalty{Prior: model.Prior{Shared: 0.3}}},
		"own prior":       {arch: offsets, penalty: flow.Penalty{Prior: model.Prior{Own: 0.3}}},
		"sparse shared":   {arch: coda, penalty: flow.Penalty{Prior: model.Prior{SparseShared: 0.02}}},
		"sparse rows":     {arch: coda, penalty: flow.Penalty{Prior: model.Prior{SparseRows: 0.1}}},
		"output penalty":  {arch: leads, penalty: flow.Penalty{Output: 3}},
		"spectral norm":   {arch: leads, penalty: flow.Penalty{Spectral: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, c.arch, func(t *testing.T, b *model.Base) {
				d := coretest.Random(b, 3, 1, 0.4)
				batch, count := untidyBatch(t, 1)
				for i := 0; c.rules.Derivative && i < len(batch); i++ {
					*batch[i].S = batch[i].S.AsDerivatives()
				}
				g := flow.NewGradient(newEngine(t), d, c.penalty)
				value := func() float64 {
					g.Compute(d, c.rules, batch, count)
					return g.Loss + g.Charge
				}
				for range 40 { // lets the power iteration converge
					value()
				}
				if (g.Charge > g.Loss/10) != (c.penalty != flow.Penalty{}) {
					t.Fatalf("the penalty is %g beside a loss of %g", g.Charge, g.Loss)
				}
				coretest.CheckSlope(t, d.Params, num.Convert[float64](g.Values), value)
			})
		})
	}
}

func TestAScaledPriorIsInProportionToTheLoss(t *testing.T) {
	d, prior := coretest.Random(model.NewBase(coretest.Small(model.CoDAL2)), 3, 1, 0.4), model.Prior{Shared: 0.3, Rows: 0.2, Code: 2}
	batch, count := untidyBatch(t, 1)
	scaled := flow.NewGradient(newEngine(t), d, flow.Penalty{Scaled: prior})
	scaled.Compute(d, flow.Rules{}, batch, count)
	plain := flow.NewGradient(newEngine(t), d, flow.Penalty{Prior: model.Prior{}.Plus(scaled.Loss, prior)})
	plain.Compute(d, flow.Rules{}, batch, count)
	coretest.Near(t, "the penalty", scaled.Charge, plain.Charge, 1e-6)
	coretest.Close(t, "the gradient", scaled.Values, plain.Values, 1e-6)
}

func TestSpectralPenaltyMatchesSingularValues(t *testing.T) {
	d := coretest.Random(model.NewBase(coretest.Small(model.LEADS)), 3, 2, 0.4)
	g := flow.NewGradient(newEngine(t), d, flow.Penalty{Spectral: 1})
	batch, count := untidyBatch(t, 2)
	for range 40 {
		g.Compute(d, flow.Rules{}, batch, count)
	}
	want := 0.0
	for env := range d.Envs {
		for _, p := range d.OwnParams {
			var svd mat.SVD
			if p.Role == nn.Weight && svd.Factorize(mat.NewDense(p.Shape[0], p.Shape[1], num.Convert[float64](p.In(d.OwnPart(env)))), mat.SVDNone) {
				want += num.Square(svd.Values(nil)[0])
			}
		}
	}
	coretest.Near(t, "the penalty", g.Charge, want, 1e-4)
}

func TestDivergenceScoresInfinityAndSparesTheGradient(t *testing.T) {
	onBoth(t, coretest.Small(model.CoDAL2), func(t *testing.T, b *model.Base) {
		d, e := coretest.Random(b, 3, 3, 0.4), newEngine(t)
		g := flow.NewGradient(e, d, flow.Penalty{})
		batch, count := untidyBatch(t, 3)
		g.Compute(d, flow.Rules{}, batch[1:], count)
		want := slices.Clone(g.Values)

		batch[0].S.Z[0] = float32(math.Inf(1))
		g.Compute(d, flow.Rules{}, batch, count)
		coretest.Close(t, "the gradient", g.Values, want, 1e-5)
		e.Roll(d, flow.Rules{}, batch)
		for i, st := range batch {
			if math.IsInf(st.Squares, 1) != (i == 0) || math.IsNaN(st.Squares) {
				t.Errorf("the loss of series %d is %g", i, st.Squares)
			}
		}
	})
}
