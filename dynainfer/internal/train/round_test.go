package train

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/nn"
)

// workload is one of the peers' rounds: four trajectories in each environment.
type workload struct {
	name          string
	arch          model.Architecture
	envs, samples int
	dt            float32
	perEnv        int
}

// readWorkloads returns the rounds that are the paper's, or those that are not.
func readWorkloads(t testing.TB, paper bool) (all []workload) {
	text, err := os.ReadFile("../../../testdata/peers/workloads.json")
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
		arch := model.Architecture{
			Net:    "paper-" + r.Net,
			States: r.Channels, Width: r.Width, Modes: r.Modes, Head: r.Head, Gain: r.Scale, Grid: r.Grid,
			Model: model.CoDAL2, Solver: r.Solver,
		}
		if r.Model == "leads" {
			arch.Model = model.LEADS
		}
		if r.Paper == paper {
			all = append(all, workload{r.Name, arch, r.Envs, r.Samples, r.DT, 4})
		}
	}
	return all
}

// trial draws weights as the peers do, and a distinct start for every trajectory.
func (w workload) trial() *Trial {
	w.arch.Code, w.arch.Substeps = 2, 1
	count, size, rng := w.perEnv*w.envs, w.arch.StateSize(), num.Stream(1, 0)
	x := make([]float32, count*w.samples*size)
	for i := range x {
		x[i] = rng.Float32()
	}
	labels := num.Map(num.UpTo(count), func(i int) int { return i / w.perEnv })
	return trialOf(coretest.Random(model.NewBase(w.arch), w.envs, 1, 0.02), loss.Form{}, coretest.Even(x, count, size, w.dt), labels)
}

// stages returns the fit's own two stages, without pruning or regulariser.
func (w workload) stages(t testing.TB, s *Session) (assign, update func()) {
	// Assignment moves labels, and the update must keep four in each environment.
	fixed := w.trial()
	moving, a, r := fixed.Clone(), &LeastLoss{Exhaustive: true}, everyUnit(fixed)
	d := newDescent(s, fixed, descentSettings{optimizer: nn.NewAdam, rate: 1e-5, schedule: nn.Flat, rollouts: fixed.Loss.Rollouts})
	assign = func() {
		// A rollout that diverges ends early, and so is less than the peers' work.
		if a.assign(s, moving, r); len(a.costs) != len(r.batch)*w.envs || !num.Finite(slices.Max(a.costs)) {
			t.Fatalf("%s: assignment did not score every pair", w.name)
		}
	}
	return assign, func() {
		if !num.Finite(d.update(r).loss) {
			t.Fatalf("%s: the update diverged", w.name)
		}
	}
}

func BenchmarkRound(b *testing.B) { benchmarkStages(b, readWorkloads(b, true)) }

func BenchmarkOtherShapes(b *testing.B) { benchmarkStages(b, readWorkloads(b, false)) }

func benchmarkStages(b *testing.B, workloads []workload) {
	for _, w := range workloads {
		for i, stage := range []string{"assign", "update"} {
			b.Run(w.name+"/"+stage, func(b *testing.B) {
				assign, update := w.stages(b, newTestSession(b, Options{}))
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
		assign, update := w.stages(t, newTestSession(t, Options{Threads: 1}))
		round := func() { assign(); update() }
		round()
		if allocations := testing.AllocsPerRun(3, round); allocations != 0 {
			t.Errorf("a %s round allocates %v times", w.name, allocations)
		}
	}
}
