package dynainfer

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/dynainfer-go/dynainfer/nn"
)

// workload is one of the peers' rounds: four trajectories in each environment.
type workload struct {
	name          string
	arch          architecture
	envs, samples int
	dt            float32
	perEnv        int
}

// readWorkloads returns the rounds that are the paper's, or those that are not.
func readWorkloads(t testing.TB, paper bool) (all []workload) {
	text, err := os.ReadFile("../testdata/peers/workloads.json")
	if err != nil {
		t.Fatal(err)
	}
	var rows []struct {
		Name, Model, Net, Solver                    string
		Envs, Samples, Channels, Width, Modes, Head int
		Grid                                        []int
		DT                                          float32
		Scale                                       float64
		Paper                                       bool
	}
	if err := json.Unmarshal(text, &rows); err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		arch := architecture{
			Net:    map[string]string{"mlp": netPaperMLP, "conv": netPaperConv, "fno": netPaperFNO}[r.Net],
			States: r.Channels, Width: r.Width, Modes: r.Modes, Head: r.Head, Gain: r.Scale, Grid: r.Grid,
			Model: CoDAL2, Solver: r.Solver,
		}
		if r.Model == "leads" {
			arch.Model = LEADS
		}
		if r.Paper == paper {
			all = append(all, workload{r.Name, arch, r.Envs, r.Samples, r.DT, 4})
		}
	}
	return all
}

// trial draws weights as the peers do, and a distinct start for every trajectory.
func (w workload) trial() *trial {
	perEnv := w.perEnv
	w.arch.Code, w.arch.Substeps = 2, 1
	d, rng := newDynamics(newBase(w.arch), w.envs), stream(1, 0)
	for i := range d.params {
		d.params[i] = float32(0.02 * rng.NormFloat64())
	}
	labels, x := make([]int, perEnv*w.envs), make([]float32, perEnv*w.envs*w.samples*w.arch.stateSize())
	for i := range labels {
		labels[i] = i / perEnv
	}
	for i := range x {
		x[i] = rng.Float32()
	}
	return bareTrial(d, x, labels, w.dt)
}

// stages returns the fit's own two stages, without pruning or regulariser.
func (w workload) stages(e *engine) (assign, update func()) {
	// Assignment moves labels, and the update must keep four in each environment.
	fixed := w.trial()
	moving := fixed.clone()
	a, batch := &assigner{engine: e}, upTo(len(moving.units))
	d := newDescent(e, fixed, descentSettings{optimizer: nn.NewAdam, rate: 1e-5, schedule: nn.Flat})
	assign = func() {
		_, err := a.assign(moving, batch)
		check(err)
	}
	return assign, func() { d.update(round{steps: 1, batch: batch}) }
}

func BenchmarkRound(b *testing.B) { benchmarkStages(b, readWorkloads(b, true)) }

func BenchmarkOtherShapes(b *testing.B) { benchmarkStages(b, readWorkloads(b, false)) }

func benchmarkStages(b *testing.B, workloads []workload) {
	for _, w := range workloads {
		for i, stage := range []string{"assign", "update"} {
			b.Run(w.name+"/"+stage, func(b *testing.B) {
				e := newEngine(0)
				defer e.close()
				assign, update := w.stages(e)
				run := []func(){assign, update}[i]
				run()
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
			})
		}
	}
}

func TestRoundAllocatesNothing(t *testing.T) {
	for _, w := range readWorkloads(t, true) {
		if w.samples = 3; len(w.arch.Grid) > 0 {
			w.arch.Grid, w.arch.Width, w.envs = []int{8, 8}, 16, 2
		}
		e := newEngine(1)
		assign, update := w.stages(e)
		round := func() { assign(); update() }
		round()
		if allocations := testing.AllocsPerRun(3, round); allocations != 0 {
			t.Errorf("a %s round allocates %v times", w.name, allocations)
		}
		e.close()
	}
}
