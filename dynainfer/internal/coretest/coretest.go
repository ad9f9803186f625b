// Package coretest has the data and the comparisons that the core's tests share.
package coretest

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Close fails unless the largest error is within a share of want's largest value.
func Close[G, W float32 | float64](t testing.TB, name string, got []G, want []W, share float64) (relative float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s has %d values, want %d", name, len(got), len(want))
	}
	largest, worst := 0.0, 0.0
	for i := range want {
		largest, worst = max(largest, math.Abs(float64(want[i]))), max(worst, math.Abs(float64(got[i])-float64(want[i])))
	}
	if !(worst <= share*largest) {
		t.Errorf("%s is off by %.2g of its largest value, %.4g", name, worst/largest, largest)
	}
	return worst / largest
}

// Near is Close for one number.
func Near(t testing.TB, name string, got, want, share float64) {
	t.Helper()
	Close(t, name, []float64{got}, []float64{want}, share)
}

// CheckSlope compares a gradient with central differences along random directions.
func CheckSlope(t testing.TB, params []float32, gradient []float64, value func() float64) {
	t.Helper()
	const step = 2e-3
	start, rng := slices.Clone(params), num.Stream(7, 0)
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
	Close(t, "the gradient", got, want, 5e-3)
}

// Untidy returns random series of two channels, with uneven times, missing cells, an
// input and unequal lengths, from the shortest on.
func Untidy(t testing.TB, seed uint64, count, shortest int) (*series.Scaling, []series.Series) {
	rng, data := num.Stream(seed, num.ForSample), &series.Data{Channels: []string{"a", "b"}, Inputs: []string{"u"}}
	for i := range count {
		tr := &series.Trajectory{}
		for k := range shortest + i%3 {
			tr.Times = append(tr.Times, float64(k)+0.3*rng.Float64())
			tr.States, tr.Inputs = append(tr.States, rng.NormFloat64(), rng.NormFloat64()), append(tr.Inputs, rng.NormFloat64())
		}
		tr.States[2+i%5] = math.NaN()
		data.Trajectories = append(data.Trajectories, tr)
	}
	return Unscaled(t, data)
}

// Unscaled returns the series of a data set, in its own units.
func Unscaled(t testing.TB, data *series.Data) (*series.Scaling, []series.Series) {
	scaling, err := series.Measure(data, series.Units{Unscaled: true})
	if err != nil {
		t.Fatal(err)
	}
	b, all := series.Builder{Scaling: scaling}, make([]series.Series, len(data.Trajectories))
	for i, tr := range data.Trajectories {
		all[i] = b.Series(tr, len(tr.Times))
		all[i].Source = i
	}
	return scaling, all
}

// Even wraps complete states, as [series, knot, state], that are dt apart.
func Even(x []float32, count, size int, dt float32) (all []series.Series) {
	for values := range slices.Chunk(x, len(x)/count) {
		knots := len(values) / size
		all = append(all, series.Series{
			Source: len(all), Size: size, Sample: make([]int32, knots), DT: num.Filled(knots-1, dt),
			X: values, Z: values, Restart: values, Observed: len(values),
		})
	}
	return all
}

// Singles gives each of n series a unit of its own.
func Singles(n int) []series.Unit {
	return num.Map(num.UpTo(n), func(i int) series.Unit { return series.Unit{Members: []int{i}} })
}

// Small returns a network for Untidy's series.
func Small(baseModel string) model.Architecture {
	return model.Architecture{Net: "paper-mlp", States: 2, Inputs: 1, Width: 5, Gain: 1, Solver: "rk4", Substeps: 2, Model: baseModel, Code: 2}
}

// Random returns dynamics whose parameters are normal, with a deviation.
func Random(b *model.Base, envs int, seed uint64, deviation float64) *model.Dynamics {
	d, rng := model.NewDynamics(b, envs), num.Stream(seed, num.ForWeights)
	for i := range d.Params {
		d.Params[i] = float32(deviation * rng.NormFloat64())
	}
	return d
}

// OnTape returns a base whose network has no formulas, and so cannot run on lanes.
func OnTape(a model.Architecture) *model.Base {
	b := model.NewBase(a)
	b.Layer = struct{ nn.Layer }{b.Layer}
	return b
}
