package dynainfer

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/nn"
)

// smallTrial has random weights and untidy random data: uneven times, missing
// cells, an input and unequal lengths.
func smallTrial(t *testing.T, model string, seed uint64) (*fit, *trial) {
	rng := stream(seed, 0)
	data := &Dataset{Channels: []string{"a", "b"}, Inputs: []string{"u"}}
	for i := range 9 {
		var tr Trajectory
		for k := range 4 + i%3 {
			tr.Times = append(tr.Times, float64(k)+0.3*rng.Float64())
			tr.States, tr.Inputs = append(tr.States, rng.NormFloat64(), rng.NormFloat64()), append(tr.Inputs, rng.NormFloat64())
		}
		tr.States[2+i%5] = math.NaN()
		data.Trajectories = append(data.Trajectories, tr)
	}
	ses := &session{engine: newEngine(0), ctx: t.Context()}
	t.Cleanup(ses.close)
	f := newFit(ses, data, Settings{Strategy: Infer, Envs: 3, Seed: seed, Unscaled: true, Loss: Likelihood})
	a := architecture{Net: netPaperMLP, States: 2, Inputs: 1, Width: 5, Gain: 1, Solver: "rk4", Substeps: 2, Model: model, Code: 2}
	tr := f.startRandomly(newBase(a), false)
	for i := range tr.params {
		tr.params[i] = float32(0.4 * rng.NormFloat64())
	}
	return f, tr
}

// checkSlope compares a gradient with central differences along random directions.
func checkSlope(t *testing.T, params []float32, gradient []float64, value func() float64) {
	t.Helper()
	const step = 2e-3
	start, rng := slices.Clone(params), stream(7, 0)
	var got, want []float64
	for range 6 {
		direction, slope := make([]float64, len(params)), 0.0
		for i := range direction {
			direction[i] = rng.NormFloat64() / 4
			slope += direction[i] * gradient[i]
		}
		at := func(distance float64) float64 {
			for i := range params {
				params[i] = start[i] + float32(distance*direction[i])
			}
			return value()
		}
		got, want = append(got, slope), append(want, (at(step)-at(-step))/(2*step))
	}
	copy(params, start)
	closeTo(t, "the gradient", got, want, 5e-3)
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for name, c := range map[string]struct {
		model     string
		penalties penalties
		form      lossForm
		forced    []bool
	}{
		"rollout":         {model: CoDAL2},
		"teacher forcing": {model: LEADS, forced: []bool{false, true, false, true}},
		"one step":        {model: CoDAL2, form: lossForm{Horizon: 1}},
		"derivative":      {model: CoDAL2, form: lossForm{Horizon: 1, Derivative: true}},
		"l2 penalty":      {model: CoDAL2, penalties: penalties{hyper: 0.3, code: 2}},
		"l1 penalty":      {model: CoDAL1, penalties: penalties{hyper: 0.3, code: 2}},
		"output penalty":  {model: LEADS, penalties: penalties{output: 3}},
		"spectral norm":   {model: LEADS, penalties: penalties{spectral: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			f, tr := smallTrial(t, c.model, 1)
			tr.takeDataAsIs()
			for i := 0; c.form.Derivative && i < len(tr.series); i++ {
				tr.series[i] = tr.series[i].asDerivatives()
			}
			g := newGradient(f.engine, c.penalties)
			batch, count := wholeBatch(tr)
			value := func() float64 {
				f.use(tr.dynamics, c.form)
				f.forced = c.forced
				g.compute(batch, count)
				return g.loss + g.penalty
			}
			for range 40 { // lets the power iteration converge
				value()
			}
			if (g.penalty > g.loss/10) != (c.penalties != penalties{}) {
				t.Fatalf("the penalty is %g beside a loss of %g", g.penalty, g.loss)
			}
			checkSlope(t, tr.params, widen(g.values), value)
		})
	}
}

func TestSpectralPenaltyMatchesSingularValues(t *testing.T) {
	f, tr := smallTrial(t, LEADS, 2)
	g := newGradient(f.engine, penalties{spectral: 1})
	batch, count := wholeBatch(tr)
	for range 40 {
		f.use(tr.dynamics, lossForm{})
		g.compute(batch, count)
	}
	want := 0.0
	for env := range tr.envs {
		for _, p := range tr.ownParams {
			var svd mat.SVD
			if p.Role == nn.Weight && svd.Factorize(mat.NewDense(p.Shape[0], p.Shape[1], widen(tr.ownPart(env)[p.at:][:p.Size()])), mat.SVDNone) {
				want += square(svd.Values(nil)[0])
			}
		}
	}
	closeTo(t, "the penalty", []float64{g.penalty}, []float64{want}, 1e-4)
}

func TestDivergenceScoresInfinityAndSparesTheGradient(t *testing.T) {
	f, tr := smallTrial(t, CoDAL2, 3)
	tr.takeDataAsIs()
	g := newGradient(f.engine, penalties{})
	f.use(tr.dynamics, lossForm{})
	batch, count := wholeBatch(tr)
	g.compute(batch[1:], count)
	want := widen(g.values)

	tr.series[0].z[0] = float32(math.Inf(1))
	g.compute(batch, count)
	closeTo(t, "the gradient", widen(g.values), want, 1e-5)
	if f.score(batch); !math.IsInf(batch[0].squares, 1) || !finite(batch[1].squares) {
		t.Errorf("the losses are %g and %g", batch[0].squares, batch[1].squares)
	}
}

func TestAssignmentLowersTheLossAndPruningChangesNoLabel(t *testing.T) {
	moves := 0
	for seed := range uint64(30) {
		f, tr := smallTrial(t, []string{CoDAL2, LEADS}[seed%2], seed)
		if seed%3 > 0 {
			tr.takeDataAsIs()
			tr.form = lossForm{}
		}
		before, _ := tr.score(f.engine)
		pruned, batch := tr.clone(), upTo(len(tr.units))
		moved, _ := (&assigner{engine: f.engine}).assign(tr, batch)
		if _, err := (&assigner{engine: f.engine, prune: true}).assign(pruned, batch); err != nil || !slices.Equal(pruned.labels, tr.labels) {
			t.Errorf("seed %d: pruning gives %v, not %v (%v)", seed, pruned.labels, tr.labels, err)
		}
		if after, _ := tr.score(f.engine); after.cost() > before.cost() {
			t.Errorf("seed %d: the loss rose from %g to %g", seed, before.cost(), after.cost())
		}
		moves += moved
	}
	if moves == 0 {
		t.Error("no label ever moved")
	}
}

func TestTiesStayAndEmptyEnvironmentsAreReseeded(t *testing.T) {
	f, tr := smallTrial(t, CoDAL2, 4)
	clear(tr.params[tr.shared:])
	tr.labels = filled(len(tr.labels), 1)
	a, batch := &assigner{engine: f.engine}, upTo(len(tr.units))
	if moved, _ := a.assign(tr, batch); moved != 0 {
		t.Errorf("%d labels moved on a tie", moved)
	}
	if a.reseed(tr, batch); !slices.Equal(tr.sizes(), []int{1, 7, 1}) {
		t.Errorf("the environments have sizes %v", tr.sizes())
	}
}

func TestFinalObjectiveNeverRises(t *testing.T) {
	for _, loss := range Choices("loss") {
		f, tr := smallTrial(t, CoDAL2, 8)
		f.settings.Loss, f.settings.Steps, f.settings.Rate = loss, 12, 0.01
		f.alternate(tr)
		if len(f.history) < 4 || !slices.IsSortedFunc(f.history, func(a, b Step) int { return cmp.Compare(b.Objective, a.Objective) }) {
			t.Errorf("under the %s loss the loop went %+v", loss, f.history)
		}
	}
}
