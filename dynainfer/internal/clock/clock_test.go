package clock

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/internal/parallel"
)

// curve draws trajectory i, as a function of a time from 0 to 1.
type curve func(i int, r *rand.Rand) func(t float64) float64

func simulate(n, samples int, seed uint64, draw curve) *series.Data {
	d, r := &series.Data{Channels: []string{"y"}}, num.Stream(seed, num.ForSample)
	for i := range n {
		times := floats.Span(make([]float64, samples), 0, 1)
		d.Trajectories = append(d.Trajectories, &series.Trajectory{Times: times, States: num.Map(times, draw(i, r))})
	}
	return d
}

// waves has groups that differ in phase, and an offset and an amplitude for each trajectory.
func waves(groups int) curve {
	return func(i int, r *rand.Rand) func(float64) float64 {
		offset, amplitude := 2*r.NormFloat64(), 1+0.1*r.NormFloat64()
		return func(t float64) float64 {
			return offset + amplitude*math.Sin(6*t+float64(i%groups)) + 0.05*r.NormFloat64()
		}
	}
}

func decays(_ int, r *rand.Rand) func(float64) float64 {
	start, rate := r.NormFloat64(), 5+r.NormFloat64()
	return func(t float64) float64 { return math.Exp(start - rate*t + 0.1*r.NormFloat64()) }
}

func cycle(n, groups int) []int { return num.Map(num.UpTo(n), func(i int) int { return i % groups }) }

func forecast(m *Model, tr *series.Trajectory, rows int, times []float64, env int) (mean, lower, upper []float64) {
	n := len(times) * tr.Size()
	mean, lower, upper = make([]float64, n), make([]float64, n), make([]float64, n)
	m.NewWorker().Forecast(tr, rows, times, env, 0.9, mean, lower, upper)
	return mean, lower, upper
}

// accuracy is the root mean square error from the first third, and the share inside the band.
func accuracy(m *Model, d *series.Data) (rms, covered float64) {
	n := 0.0
	for _, tr := range d.Trajectories {
		rows := series.FirstThird(tr)
		mean, lower, upper := forecast(m, tr, rows, tr.Times[rows:], num.Absent)
		for k, v := range tr.States[rows:] {
			if rms, n = rms+num.Square(v-mean[k]), n+1; lower[k] <= v && v <= upper[k] {
				covered++
			}
		}
	}
	return math.Sqrt(rms / n), covered / n
}

func TestConditioningMatchesTheDenseGaussian(t *testing.T) {
	m, _ := Fit(simulate(20, 30, 1, waves(2)), nil, Options{Envs: 1})
	p, a := m.Populations[0], &m.Axis
	ch := &p.Channels[0]
	ch.Memory = 0.6
	tr := &series.Trajectory{Times: []float64{0, 0.03, 0.1, 0.12, 0.2, 0.23, 0.27}, States: []float64{0.1, 0.3, math.NaN(), 0.7, 0.8, 1.1, -0.9}}
	seen, n := []int{0, 1, 3, 4, 5}, len(p.Mean)
	rows, basis := a.design(tr, tr.Times, nil), mat.NewDense(len(tr.Times), n, nil)
	for k := range tr.Times {
		rows.add(k, 1, basis.RawRowView(k))
	}
	var curves mat.Dense
	curves.Product(basis, mat.NewDense(n, n, p.covariance(a, p.Shrink)), basis.T())
	joint, means := mat.NewSymDense(len(tr.Times), nil), make([]float64, len(tr.Times))
	for k, s := range tr.Times {
		means[k] = floats.Dot(basis.RawRowView(k), p.Mean)
		for l, u := range tr.Times {
			joint.SetSym(k, l, curves.At(k, l)+ch.Noise*ch.Noise*math.Pow(ch.Memory, math.Abs(s-u)/a.Step))
		}
	}
	var among mat.SymDense
	among.SubsetSym(joint, seen)
	y := mat.NewVecDense(len(seen), num.Map(seen, func(k int) float64 { return ch.apply(tr.States[k]) - means[k] }))
	var solved mat.VecDense
	if err := solved.SolveVec(&among, y); err != nil {
		t.Fatal(err)
	}
	l := learner{Population: p, axis: a, data: []sample{p.sample(p.pattern(a, tr, 6), tr)}}
	l.infer(nil)
	if want := mat.Dot(y, &solved) + math.Log(mat.Det(&among)); math.Abs(l.costs[0]-want) > 1e-5 {
		t.Errorf("deviance %v, want %v", l.costs[0], want)
	}
	m.Members = []Member{{Prior: m.usual(), Weight: 1}}
	got, _, _ := forecast(m, tr, 6, tr.Times[6:], num.Absent)
	want := means[6] + floats.Dot(num.Map(seen, func(k int) float64 { return joint.At(6, k) }), solved.RawVector().Data)
	if math.Abs(ch.apply(got[0])-want) > 1e-6 {
		t.Errorf("forecast %v, want %v", ch.apply(got[0]), want)
	}
}

func TestCount(t *testing.T) {
	for name, c := range map[string]struct {
		groups int
		draw   curve
	}{
		"shapes":         {3, waves(3)},
		"one population": {1, waves(1)},
		"decays":         {1, decays},
		"white noise": {1, func(_ int, r *rand.Rand) func(float64) float64 {
			return func(float64) float64 { return r.NormFloat64() }
		}},
		"offsets alone": {1, func(i int, r *rand.Rand) func(float64) float64 {
			return func(t float64) float64 { return float64(i%2*10) + math.Sin(6*t) + 0.1*r.NormFloat64() }
		}},
		"strength of the drive": {2, func(i int, r *rand.Rand) func(float64) float64 {
			x := 0.0
			return func(float64) float64 { x = x/2 + float64(1+3*(i%2))*r.NormFloat64(); return x }
		}},
	} {
		for seed := range uint64(3) {
			m, r := Fit(simulate(36, 60, seed, c.draw), nil, Options{Seed: seed})
			if !slices.Equal(r.Labels, cycle(36, c.groups)) || r.Counts[c.groups] < 0.7 || r.Continuum {
				t.Errorf("%s, seed %d: labels %v, stability %v, continuum %v", name, seed, r.Labels, r.Counts[c.groups], r.Continuum)
			}
			if best := r.Evidence[least(num.Map(r.Evidence, func(e Evidence) float64 { return e.Score }))]; best.Envs != m.Envs() {
				t.Errorf("%s: %d environments, but the evidence is %v", name, m.Envs(), r.Evidence)
			}
		}
	}
}

func TestGroupsCutFromOnePopulationAreAContinuum(t *testing.T) {
	if _, r := Fit(simulate(60, 20, 1, decays), nil, Options{Envs: 3}); !r.Continuum || slices.Max(r.Labels) != 2 {
		t.Errorf("continuum %v, labels %v", r.Continuum, r.Labels)
	}
}

func TestOffsetsBreakTiesInAGivenCount(t *testing.T) {
	d := simulate(30, 20, 1, waves(1))
	for i, tr := range d.Trajectories {
		floats.AddConst(float64(i%2*50), tr.States)
	}
	if _, r := Fit(d, nil, Options{Envs: 2}); !slices.Equal(r.Labels, cycle(30, 2)) {
		t.Errorf("labels %v", r.Labels)
	}
}

func TestForecastsAndBands(t *testing.T) {
	m, r := Fit(simulate(60, 30, 1, waves(3)), nil, Options{})
	fresh := simulate(60, 30, 2, waves(3))
	if rms, covered := accuracy(m, fresh); rms > 0.13 || covered < 0.82 || covered > 0.97 {
		t.Errorf("error %v, covered %v", rms, covered)
	}
	if !math.IsNaN(r.HeldOut[0][9]) || math.IsNaN(r.HeldOut[0][10]) {
		t.Errorf("held out: %v", r.HeldOut[0])
	}
	tr := fresh.Trajectories[1]
	mean, lower, upper := forecast(m, tr, 10, []float64{2, 50}, num.Absent)
	if math.Abs(mean[0]-mean[1]) > 1e-6 || upper[1]-lower[1] < 2*(upper[0]-lower[0]) {
		t.Errorf("beyond the knots: %v in %v to %v", mean, lower, upper)
	}
	right, _, _ := forecast(m, tr, 1, tr.Times, 1)
	wrong, _, _ := forecast(m, tr, 1, tr.Times, 2)
	if a, b := floats.Distance(right, tr.States, 2), floats.Distance(wrong, tr.States, 2); a > b/2 {
		t.Errorf("error %v under its environment, and %v under another", a, b)
	}
}

func TestHeldOutForecastsCannotSeeTheirFuture(t *testing.T) {
	d := simulate(24, 12, 1, func(_ int, r *rand.Rand) func(float64) float64 {
		return func(float64) float64 { return r.NormFloat64() }
	})
	_, r := Fit(d, nil, Options{Envs: 1})
	var errs, squares float64
	for i, tr := range d.Trajectories {
		errs, squares = errs+num.Square(floats.Distance(r.HeldOut[i][4:], tr.States[4:], 2)), squares+floats.Dot(tr.States[4:], tr.States[4:])
	}
	if errs < 0.95*squares {
		t.Errorf("white noise is forecast with %v of its variance", errs/squares)
	}
}

func TestPositiveDataStaysPositive(t *testing.T) {
	d := simulate(30, 12, 1, decays)
	m, _ := Fit(d, nil, Options{})
	if _, lower, _ := forecast(m, d.Trajectories[0], 2, []float64{0.5, 1, 30}, num.Absent); slices.Min(lower) <= 0 || m.String() != "clock: 12 knots, logarithm" {
		t.Errorf("%v: lower %v", m, lower)
	}
}

func TestLaterInputsAreUsed(t *testing.T) {
	driven := func(seed uint64) *series.Data {
		var inputs [][]float64
		d := simulate(30, 40, seed, func(i int, r *rand.Rand) func(float64) float64 {
			on, x := 0.4+0.5*r.Float64(), 0.0
			inputs = append(inputs, nil)
			return func(t float64) float64 {
				u, y := max(0, math.Copysign(1, t-on)), x+0.02*r.NormFloat64()
				inputs[i], x = append(inputs[i], u), x+(u-x)/4
				return y
			}
		})
		for i, tr := range d.Trajectories {
			d.Inputs, tr.Inputs = []string{"u"}, inputs[i]
		}
		return d
	}
	m, _ := Fit(driven(1), nil, Options{Envs: 1})
	if rms, _ := accuracy(m, driven(2)); rms > 0.04 {
		t.Errorf("error %v", rms)
	}
}

func TestOrderThreadsUnitsAndStartsChangeNothing(t *testing.T) {
	d := simulate(30, 20, 1, waves(2))
	d.Trajectories[3].States[4] = math.NaN()
	m, r := Fit(d, nil, Options{})
	pool, order := parallel.New(3), num.UpTo(30)
	defer pool.Close()
	slices.Reverse(order[2:])
	if other, _ := Fit(d.Subset(order), nil, Options{Pool: pool}); !reflect.DeepEqual(m, other) {
		t.Error("the order or the threads changed the model")
	}
	for _, tr := range d.Trajectories {
		floats.Scale(1e-7, tr.States)
		floats.Scale(3600, tr.Times)
	}
	if _, scaled := Fit(d, nil, Options{}); !floats.EqualApprox(num.Map(scaled.HeldOut[0][7:], func(v float64) float64 { return v * 1e7 }), r.HeldOut[0][7:], 1e-4) {
		t.Error("the units changed the forecasts")
	}
	for i, tr := range d.Trajectories {
		floats.AddConst(1e4*float64(i), tr.Times)
	}
	if late, own := Fit(d, nil, Options{}); late.Axis.Absolute || !m.Axis.Absolute || !slices.Equal(own.Labels, r.Labels) {
		t.Errorf("with staggered starts: absolute %v, labels %v", late.Axis.Absolute, own.Labels)
	}
}

func TestPinsAndGroups(t *testing.T) {
	d := simulate(30, 20, 1, waves(3))
	d.Trajectories[2].Pin, d.Trajectories[3].Group, d.Trajectories[4].Group = "a", "g", "g"
	known, _ := series.Pinned(d, series.ByGroup, series.ByPin, nil)
	if _, r := Fit(d, known, Options{Envs: 3}); !slices.Equal(r.Labels[:3], []int{1, 2, 0}) || r.Labels[3] != r.Labels[4] {
		t.Errorf("labels %v", r.Labels)
	}
	for i, tr := range d.Trajectories {
		tr.Pin = []string{"a", "b"}[i%2]
	}
	known, _ = series.Pinned(d, series.ByNone, series.ByPin, nil)
	if _, r := Fit(d, known, Options{}); !slices.Equal(r.Labels, known.Fixed) {
		t.Errorf("labels %v", r.Labels)
	}
}

// costsOf sets costs, and reports whether the rows are unexplained.
func costsOf(m *Model, w *Worker, tr *series.Trajectory, rows int, costs []float64) bool {
	copy(costs, m.Priors())
	_, unexplained := w.AddCosts(costs, tr, rows)
	return unexplained
}

func TestCostsLabelAndFlag(t *testing.T) {
	m, _ := Fit(simulate(60, 30, 1, waves(3)), nil, Options{})
	w, costs, alarms := m.NewWorker(), make([]float64, 3), 0
	fresh := simulate(2000, 30, 2, waves(3))
	for i, tr := range fresh.Trajectories {
		if costsOf(m, w, tr, 30, costs) {
			alarms++
		}
		if least(costs) != i%3 {
			t.Fatalf("trajectory %d costs %v", i, costs)
		}
	}
	odd := fresh.Trajectories[0]
	if floats.AddConst(2, odd.States[12:15]); alarms > 3 || !costsOf(m, w, odd, 30, costs) {
		t.Errorf("%d false alarms, or none for a bump", alarms)
	}
	if costsOf(m, w, odd, 1, costs); slices.Max(costs)-slices.Min(costs) > 1.5 {
		t.Errorf("one value says little, but costs %v", costs)
	}
}

func TestAdaptAppends(t *testing.T) {
	all := simulate(60, 30, 1, waves(5))
	some := func(keep func(group int) bool) *series.Data {
		return all.Subset(slices.DeleteFunc(num.UpTo(60), func(i int) bool { return !keep(i % 5) }))
	}
	m, _ := Fit(some(func(g int) bool { return g%2 == 0 }), nil, Options{})
	before, _ := json.Marshal(m)
	next, r := m.Adapt(some(func(g int) bool { return g%2 == 1 }), nil, Options{})
	if after, _ := json.Marshal(m); !slices.Equal(before, after) || !slices.Equal(r.Labels, cycle(24, 2)) || !reflect.DeepEqual(next.Codes()[:3], m.Codes()) {
		t.Fatalf("labels %v, codes %v from %v", r.Labels, next.Codes(), m.Codes())
	}
	costs := make([]float64, 5)
	for i, want := range []int{0, 3, 1, 4, 2} {
		if costsOf(next, next.NewWorker(), all.Trajectories[i], 30, costs); least(costs) != want {
			t.Errorf("trajectory %d costs %v", i, costs)
		}
	}
	if one, _ := next.Adapt(all.Subset([]int{0}), nil, Options{}); one.Envs() != 6 || one.Check(1, 0) != nil {
		t.Errorf("adapting to one trajectory: %d environments, %v", one.Envs(), one.Check(1, 0))
	}
}

func TestAwkwardDataGivesASoundModel(t *testing.T) {
	for name, spoil := range map[string]func(i int, tr *series.Trajectory){
		"constant":  func(_ int, tr *series.Trajectory) { clear(tr.States) },
		"identical": func(_ int, tr *series.Trajectory) { copy(tr.States, tr.Times) },
		"huge":      func(i int, tr *series.Trajectory) { tr.States[i%10] = series.MaxMagnitude },
		"one wild":  func(i int, tr *series.Trajectory) { tr.States[5] += float64(i/11) * 1e90 },
		"one visit": func(i int, tr *series.Trajectory) { tr.Times, tr.States = tr.Times[:1+i%2*9], tr.States[:1+i%2*9] },
		"far time":  func(i int, tr *series.Trajectory) { tr.Times[9] += float64(i/11) * 1e12 },
	} {
		for _, o := range []Options{{}, {Envs: 12}, {Envs: 2, Halted: func() bool { return true }}} {
			d := simulate(12, 10, 1, decays)
			for i, tr := range d.Trajectories {
				spoil(i, tr)
			}
			m, r := Fit(d, nil, o)
			if err := m.Check(1, 0); err != nil || !Suits(d) || slices.Max(r.Labels) != m.Envs()-1 || o.Envs > 0 && m.Envs() != o.Envs {
				t.Fatalf("%s, %d environments: %v, labels %v", name, o.Envs, err, r.Labels)
			}
			mean, lower, upper := forecast(m, d.Trajectories[1], 3, []float64{0.5, 3}, 0)
			if !every(slices.Concat(mean, lower, upper), num.Finite) {
				t.Errorf("%s: %v in %v to %v", name, mean, lower, upper)
			}
		}
	}
}

func TestSuits(t *testing.T) {
	d := simulate(12, 10, 1, decays)
	grid, wide := *d, *d
	grid.Grid, wide.Channels = []int{4}, make([]string, 17)
	if !Suits(d) || Suits(&grid) || Suits(&wide) || Suits(d.Subset([]int{0, 1, 2})) {
		t.Error("wrong answer")
	}
}

func TestStoredModels(t *testing.T) {
	d := simulate(20, 12, 1, decays)
	m, _ := Fit(d, nil, Options{Envs: 2})
	text, _ := json.Marshal(m)
	load := func() (out *Model) {
		if err := json.Unmarshal(text, &out); err != nil {
			t.Fatal(err)
		}
		return out
	}
	if !reflect.DeepEqual(load(), m) || load().Check(1, 0) != nil || m.Check(2, 0) == nil || m.Check(1, 1) == nil {
		t.Error("the model does not come back, or suits other data")
	}
	for i, damage := range []func(*Model){
		func(m *Model) { m.Axis.Knots[1] = m.Axis.Knots[0] },
		func(m *Model) { m.Populations[1] = nil },
		func(m *Model) { m.Populations[0].Exemplars[2] = nil },
		func(m *Model) { m.Populations[0].Channels[0].Noise = 0 },
		func(m *Model) { m.Members[0].Population = 2 },
		func(m *Model) { m.Band.Widths = nil },
		func(m *Model) { m.Spaces[noise].Scatter = nil },
		func(m *Model) { m.Environments[1].Centres[shape] = nil },
		func(m *Model) { m.Labels[0] = 2 },
	} {
		own := load()
		if damage(own); !errors.Is(own.Check(1, 0), fault.ErrDamaged) {
			t.Errorf("damage %d passes", i)
		}
	}
}

func BenchmarkForecast(b *testing.B) {
	d := simulate(150, 50, 1, waves(3))
	m, _ := Fit(d, nil, Options{})
	w, tr, out := m.NewWorker(), d.Trajectories[0], make([]float64, 150)
	for b.Loop() {
		w.Forecast(tr, 16, tr.Times, num.Absent, 0.9, out[:50], out[50:100], out[100:])
	}
}

func BenchmarkCosts(b *testing.B) {
	d := simulate(150, 50, 1, waves(3))
	m, _ := Fit(d, nil, Options{})
	w, costs := m.NewWorker(), make([]float64, m.Envs())
	for b.Loop() {
		w.AddCosts(costs, d.Trajectories[0], 50)
	}
}
