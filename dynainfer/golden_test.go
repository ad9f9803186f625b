package dynainfer

import (
	"math"
	"slices"
	"testing"
)

// bareTrial wraps unscaled states, [trajectory, time, ...], for the rollout loss.
func bareTrial(d *dynamics, x []float32, labels []int, dt float32) *trial {
	t := &trial{dynamics: d, labels: slices.Clone(labels)}
	for values := range slices.Chunk(x, len(x)/len(labels)) {
		knots := len(values) / d.arch.stateSize()
		t.units = append(t.units, unit{members: []int{len(t.series)}})
		t.series = append(t.series, series{
			sample: make([]int32, knots), dt: filled(knots-1, dt), x: values, z: values, restart: values, observed: len(values),
		})
	}
	return t
}

func wholeBatch(t *trial) (batch []stretch, count int) {
	for i := range t.series {
		batch, count = append(batch, whole(&t.series[i], t.labels[i])), count+t.series[i].observed
	}
	return batch, count
}

// closeTo fails unless the largest error is within a share of want's largest value.
func closeTo(t *testing.T, name string, got, want []float64, share float64) (relative float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", name, len(got), len(want))
	}
	largest, worst := 0.0, 0.0
	for i := range want {
		largest, worst = max(largest, math.Abs(want[i])), max(worst, math.Abs(got[i]-want[i]))
	}
	if !(worst <= share*largest) {
		t.Errorf("%s is off by %.2g of its largest value", name, worst/largest)
	}
	return worst / largest
}

func TestGolden(t *testing.T) {
	for name, a := range map[string]architecture{
		"mlp":  {Net: netPaperMLP, States: 2, Width: 19, Solver: "rk38"},
		"conv": {Net: netPaperConv, States: 2, Width: 9, Grid: []int{10, 12}, Solver: "rk38"},
		"fno":  {Net: netPaperFNO, States: 1, Width: 5, Modes: 3, Head: 17, Grid: []int{12, 16}, Solver: "euler"},
	} {
		for file, model := range map[string]string{name + "_leads": LEADS, name + "_coda": CoDAL2} {
			t.Run(file, func(t *testing.T) {
				a.Model, a.Code, a.Substeps = model, 2, 1
				checkGolden(t, "../testdata/golden/"+file+".npz", a)
			})
		}
	}
}

func checkGolden(t *testing.T, path string, a architecture) {
	golden, err := ReadArraysForTest(path)
	if err != nil {
		t.Fatal(err)
	}
	worst := 0.0
	match := func(name string, got []float64) {
		worst = max(worst, closeTo(t, name, got, golden[name].Data.([]float64), 1e-4))
	}
	a.Gain = golden["scale"].Data.([]float64)[0]
	d, err := readDynamics(newBase(a), 3, golden, "param/")
	if err != nil {
		t.Fatal(err)
	}
	x := golden["x"].Data.([]float32)
	tr := bareTrial(d, x, convert[int](golden["env"].Data.([]int64)), 0.5)
	e := newEngine(0)
	defer e.close()
	e.use(d, lossForm{})

	batch, count := wholeBatch(tr)
	paths, each := make([]float32, len(x)), len(x)/len(batch)
	for i := range batch {
		batch[i].path, batch[i].bounds = paths[i*each:][:each], &bounds{[]float32{-1e30}, []float32{1e30}}
	}
	e.score(batch)
	match("rollout", widen(paths))

	assign := &assigner{engine: e}
	assign.tabulate(tr, upTo(len(batch)))
	matrix := make([]float64, len(assign.costs))
	for i, cost := range assign.costs {
		matrix[i%d.envs*len(batch)+i/d.envs] = cost / float64(each)
	}
	match("loss_matrix", matrix)

	// The smaller budget makes the backward pass recompute every step.
	defer func(budget int) { tapeBudget = budget }(tapeBudget)
	for _, tapeBudget = range []int{tapeBudget, 1} {
		g := newGradient(e, penalties{})
		batch, _ = wholeBatch(tr)
		g.compute(batch, count)
		match("loss", []float64{g.loss})
		named := (&Model{dynamics: &dynamics{d.base, d.envs, g.values}, scaling: &scaling{}}).Arrays()
		for _, p := range slices.Concat(d.sharedParams, d.ownParams) {
			match("grad/"+p.Name, widen(named[p.Name].Data.([]float32)))
		}
	}
	t.Logf("largest error: %.2g of an array's largest value", worst)
}
