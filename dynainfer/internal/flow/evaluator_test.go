package flow_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// products returns all that a worker can compute of some series, by name.
func products(w *flow.Worker, d *model.Dynamics, list []*series.Series) map[string][]float32 {
	out, owns := map[string][]float32{}, func(n, sharing int) [][]float32 {
		return num.Map(num.UpTo(n), func(i int) []float32 { return d.OwnPart(i / sharing % d.Envs) })
	}
	var batch flow.Batch
	var steps num.Lanes[float32]
	for _, count := range []int{len(list), 5} {
		batch.Set(list[:count])
		for _, n := range []int{count, 1} {
			w.Transitions(&steps, d, owns(n, 2), &batch)
			out[fmt.Sprintf("transitions of %d under %d", count, n)] = slices.Clone(steps.Data)
			w.Changes(&steps, d, owns(n, 2), &batch)
			out[fmt.Sprintf("changes of %d under %d", count, n)] = slices.Clone(steps.Data)
		}
	}
	for i, s := range list[:2] {
		rows := s.Intervals() * s.Size
		slopes := num.Matrix(num.Filled[float32](rows*d.Weights, 7), rows, d.Weights)
		w.Slopes(slopes, d, i, s)
		out[fmt.Sprint("slopes of series ", i)] = slopes.Data
	}
	for _, n := range []int{flow.Members, 1} {
		// Off lanes, four neighbours have one set of parameters.
		w.LoadMembers(d, owns(n, 4))
		state := num.Map(num.UpTo(2*flow.Members), func(i int) float32 { return float32(i%13)/6 - 1 })
		for k := range 3 {
			w.AdvanceMembers(state, list[0], k)
		}
		out[fmt.Sprint("an ensemble under ", n)] = state
	}
	return out
}

func TestLanesAndTapeAgree(t *testing.T) {
	_, all := coretest.Untidy(t, 1, flow.Members, 4)
	_, long := coretest.Untidy(t, 2, 1, 4*flow.Members+7) // more intervals than either takes at once
	all[1] = long[0]
	for i, a := range []model.Architecture{
		{Net: "paper-mlp", Width: 5, Model: model.CoDAL2, Solver: "rk4", Substeps: 3, Inputs: 1},
		{Net: "paper-mlp", Width: 5, Model: model.LEADS, Solver: "rk38", Substeps: 2, Inputs: 1},
		{Net: "mlp", Width: 4, Model: model.CoDAL2, Solver: "midpoint", Substeps: 2, Inputs: 1, Offsets: true},
		{Net: "mlp", Width: 4, Model: model.LEADS, Solver: "euler", Substeps: 1},
		{Net: "poly", Degree: 2, Model: model.CoDAL2, Solver: "rk38", Substeps: 1},
		{Net: "waves", Degree: 1, Model: model.CoDAL2, Solver: "euler", Substeps: 4, Inputs: 1},
		{Net: "poly", Degree: 2, Model: model.CoDAL2, Solver: "rosenbrock", Substeps: 2, Inputs: 1},
		{Net: "mlp", Width: 4, Model: model.CoDAL2, Solver: "rosenbrock", Substeps: 1},
	} {
		a.States, a.Code, a.Gain = 2, 2, 0.2
		t.Run(fmt.Sprint(a.Model, " ", &a), func(t *testing.T) {
			list := num.Map(all, func(s series.Series) *series.Series {
				if a.Inputs == 0 {
					s.U = nil
				}
				return &s
			})
			lanes, tape := bothBases(t, a)
			var got, want map[string][]float32
			newEngine(t).Run(1, func(w *flow.Worker, _ int) {
				got, want = products(w, coretest.Random(lanes, 3, uint64(i), 0.3), list), products(w, coretest.Random(tape, 3, uint64(i), 0.3), list)
			})
			tolerance := 2e-5
			if a.Method().Implicit() { // the tape's Jacobian is from differences in float32
				tolerance = 3e-4
			}
			for name := range want {
				coretest.Close(t, name, got[name], want[name], tolerance)
			}
		})
	}
}

func TestTransitionsMatchFiniteDifferences(t *testing.T) {
	onBoth(t, coretest.Small(model.CoDAL2), func(t *testing.T, b *model.Base) {
		const nudge = 1e-2
		d := coretest.Random(b, 1, 1, 0.4)
		_, all := coretest.Untidy(t, 1, 1, 6)
		transitions := func(c int, by float32) (steps num.Lanes[float32]) {
			s, batch := all[0], &flow.Batch{}
			s.Z = slices.Clone(s.Z)
			for cell := c; cell < len(s.Z); cell += s.Size {
				s.Z[cell] += by
			}
			batch.Set([]*series.Series{&s})
			newEngine(t).Run(1, func(w *flow.Worker, _ int) { w.Transitions(&steps, d, [][]float32{d.OwnPart(0)}, batch) })
			return steps
		}
		var got, want []float32
		for c := range 2 {
			here, above, below := transitions(c, 0), transitions(c, nudge), transitions(c, -nudge)
			for k := range all[0].DT {
				for out := range 2 {
					slope := here.Steps(k, 1)[2+2*out+c]
					if out == c {
						slope--
					}
					got, want = append(got, slope), append(want, (above.Steps(k, 1)[out]-below.Steps(k, 1)[out])/(2*nudge))
				}
			}
		}
		coretest.Close(t, "the transitions", got, want, 2e-3)
	})
}
