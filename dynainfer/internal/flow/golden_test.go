package flow_test

import (
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/nn"
)

func TestGolden(t *testing.T) {
	for name, a := range map[string]model.Architecture{
		"mlp":  {Net: "paper-mlp", States: 2, Width: 19, Solver: "rk38"},
		"conv": {Net: "paper-conv", States: 2, Width: 9, Grid: []int{10, 12}, Solver: "rk38"},
		"fno":  {Net: "paper-fno", States: 1, Width: 5, Modes: 3, Head: 17, Grid: []int{12, 16}, Solver: "euler"},
	} {
		for file, baseModel := range map[string]string{name + "_leads": model.LEADS, name + "_coda": model.CoDAL2} {
			arrays, err := trajio.ReadArrays("../../../testdata/golden/" + file + ".npz")
			if err != nil {
				t.Fatal(err)
			}
			golden := func(name string) model.Array { return model.Array(arrays[name]) }
			a.Model, a.Code, a.Substeps, a.Gain = baseModel, 2, 1, golden("scale").Data.([]float64)[0]
			if len(a.Grid) > 0 {
				t.Run(file, func(t *testing.T) { checkGolden(t, golden, model.NewBase(a)) })
				continue
			}
			t.Run(file, func(t *testing.T) { onBoth(t, a, func(t *testing.T, b *model.Base) { checkGolden(t, golden, b) }) })
		}
	}
}

func checkGolden(t *testing.T, golden func(string) model.Array, b *model.Base) {
	worst := 0.0
	match := func(name string, got []float64) {
		worst = max(worst, coretest.Close(t, name, got, golden(name).Data.([]float64), 1e-4))
	}
	d, err := model.Read(b, 3, func(name string) model.Array { return golden("param/" + name) })
	if err != nil {
		t.Fatal(err)
	}
	x, labels := golden("x").Data.([]float32), num.Convert[int](golden("env").Data.([]int64))
	all, e := coretest.Even(x, len(labels), b.Arch.StateSize(), 0.5), newEngine(t)

	batch, count := wholeBatch(all, labels)
	paths, each := make([]float32, len(x)), len(x)/len(batch)
	for i := range batch {
		batch[i].Path, batch[i].Bounds = paths[i*each:][:each], &flow.Bounds{Low: []float32{-1e30}, High: []float32{1e30}}
	}
	e.Roll(d, flow.Rules{}, batch)
	match("rollout", num.Convert[float64](paths))

	matrix := make([]float64, d.Envs*len(all))
	for i, row := range assignmentLosses(t, d, all, labels) {
		for env, squares := range row {
			matrix[env*len(all)+i] = squares / float64(each)
		}
	}
	match("loss_matrix", matrix)

	// The smaller budget makes the backward pass recompute every step.
	defer func(budget int) { *flow.TapeBudget = budget }(*flow.TapeBudget)
	for _, *flow.TapeBudget = range []int{*flow.TapeBudget, 1} {
		g := flow.NewGradient(e, d, flow.Penalty{})
		batch, _ = wholeBatch(all, labels)
		g.Compute(d, flow.Rules{}, batch, count)
		match("loss", []float64{g.Loss})
		for name, array := range (&model.Dynamics{Base: b, Envs: d.Envs, Params: g.Values}).Arrays() {
			match("grad/"+name, num.Convert[float64](array.Data.([]float32)))
		}
	}
	t.Logf("largest error: %.2g of an array's largest value", worst)
}

// assignmentLosses returns what the first round of a fit shows its assignment rule.
func assignmentLosses(t *testing.T, d *model.Dynamics, all []series.Series, labels []int) (rows [][]float64) {
	s := train.NewSession(t.Context(), train.Options{Steps: 1})
	defer s.Close()
	trial := &train.Trial{
		Loss: loss.Form{}.New(), Labels: slices.Clone(labels), Units: coretest.Singles(len(all)),
		Tracks: num.Map(all, func(s series.Series) loss.Track { return loss.Track{Series: s} }),
	}
	trial.Use(d.WithEnvs(num.UpTo(d.Envs)))
	s.Alternate(trial, train.Final{FromScratch: true, Optimizer: nn.NewAdam, Assigner: &train.LeastLoss{Rule: func(current int, losses []float64) int {
		rows = append(rows, slices.Clone(losses))
		return current
	}}})
	return rows
}
