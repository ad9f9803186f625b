package systems

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/ode"
)

func lookup(t *testing.T, name string) *Benchmark {
	t.Helper()
	b, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func simulate(t *testing.T, b *Benchmark, split string, o Options) *dynainfer.Dataset {
	t.Helper()
	d, err := b.Simulate(t.Context(), split, o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func largestGap(a, b []float64) float64 { return floats.Distance(a, b, math.Inf(1)) }

func TestSplitsAreRepeatableAndApart(t *testing.T) {
	for _, name := range Names() {
		b := lookup(t, name)
		o := Options{Seed: 3, PerEnv: 2, Noise: 0.01, Threads: 1}
		if len(b.Grid) > 0 {
			o.Size = []int{8, 10}[:len(b.Grid)]
		}
		serial := simulate(t, b, Train, o)
		o.Threads = 2
		if !reflect.DeepEqual(serial, simulate(t, b, Train, o)) {
			t.Errorf("%s depends on the number of threads", name)
		}
		o.Noise = 0
		var starts [][]float64
		for _, split := range append(Splits(), Train) {
			if len(starts) == len(Splits()) {
				o.Seed++
			}
			d := simulate(t, b, split, o)
			start := d.Trajectories[0].States[:len(d.Channels)*d.Points()]
			if slices.ContainsFunc(starts, func(other []float64) bool { return slices.Equal(start, other) }) {
				t.Errorf("%s: %s under seed %d repeats a start", name, split, o.Seed)
			}
			starts = append(starts, start)
			if shared := slices.Equal(start, d.Trajectories[2].States[:len(start)]); shared != b.SharedStarts || !d.Labelled() {
				t.Errorf("%s: environments share starts: %v; labelled: %v", name, shared, d.Labelled())
			}
		}
	}
}

func TestStepsAreShortEnough(t *testing.T) {
	for name, tolerance := range map[string]float64{
		"lv": 1e-8, "pendulum": 1e-7, "driven-pendulum": 1e-6, "lorenz": 1e-6, "selkov": 1e-7,
		"gs": 1e-4, "fisher": 1e-5, "heat": 1e-6, "ns": 1e-5,
	} {
		b, o := lookup(t, name), Options{}
		if len(b.Grid) == 2 {
			b.SpinUp, o.PerEnv = 0, 1
		}
		coarse, equation := simulate(t, b, Train, o), b.Equation
		b.Equation = func(s Setup) (ode.Field[float64], float64) {
			field, step := equation(s)
			return field, step / 3
		}
		worst := 0.0
		for i, tr := range simulate(t, b, Train, o).Trajectories {
			worst = max(worst, largestGap(tr.States, coarse.Trajectories[i].States))
		}
		if t.Logf("%s: %.1e", name, worst); worst > tolerance || worst == 0 {
			t.Errorf("%s changes by %g under a third of its step", name, worst)
		}
	}
}

func TestLotkaVolterraKeepsItsInvariant(t *testing.T) {
	b := lookup(t, "lv")
	for i, tr := range simulate(t, b, Test, Options{}).Trajectories {
		p := b.Envs[i/32].Params
		invariant := func(x []float64) float64 { return p[3]*x[0] - p[2]*math.Log(x[0]) + p[1]*x[1] - p[0]*math.Log(x[1]) }
		if drift := invariant(tr.States[38:]) - invariant(tr.States); math.Abs(drift) > 1e-8 {
			t.Fatalf("trajectory %d drifts by %g", i, drift)
		}
	}
}

func TestClosedForms(t *testing.T) {
	const turn = 2 * math.Pi
	// Each solution takes a position in grid units and a time.
	for name, c := range map[string]struct {
		system    string
		grid      []int
		params    []float64
		tolerance float64
		solution  func(r, c, t float64) float64
	}{
		"Taylor-Green vortex": {"ns", []int{16, 24}, []float64{1e-3, 0, 1, 1, 1, 1}, 1e-9, func(r, c, t float64) float64 {
			return math.Cos(turn*r/16) * math.Cos(turn*c/24) * math.Exp(-2e-3*turn*turn*t)
		}},
		"forced shear": {"ns", []int{15, 12}, []float64{1e-3, 0.1, 1, 2, 1, 2}, 1e-8, func(r, c, t float64) float64 {
			phase, decay := turn*(r/15+2*c/12), 5e-3*turn*turn
			return 0.1 * (math.Sin(phase) + math.Cos(phase)) * (1 - math.Exp(-decay*t)) / decay
		}},
		"decaying mode": {"fisher", []int{10, 14}, []float64{0.5, 0}, 1e-6, func(r, c, t float64) float64 {
			return math.Sin(turn*(r/10+2*c/14)) * math.Exp(0.5*(2*math.Cos(turn/10)+2*math.Cos(2*turn/14)-4)*t)
		}},
		"logistic growth": {"fisher", []int{4, 5}, []float64{0.5, 0.9}, 1e-6, func(_, _, t float64) float64 {
			return 1 / (1 + 9*math.Exp(-0.9*t))
		}},
		"mode between walls": {"heat", []int{21}, []float64{2}, 1e-8, func(_, c, t float64) float64 {
			return 1 - c/20 + math.Sin(turn*c/20)*math.Exp(2*(2*math.Cos(turn/20)-2)*t)
		}},
		// Without v, the gap between u and 1 diffuses and is refilled.
		"nine-point mode": {"gs", []int{40, 48}, []float64{1e-3, 0.06}, 1e-6, func(r, c, t float64) float64 {
			a, b := math.Cos(turn/40), math.Cos(turn/48)
			if r >= 40 {
				return 0
			}
			return 1 + 0.5*math.Sin(turn*(r/40+c/48))*math.Exp((0.2097*(a+b+a*b-3)-1e-3)*t)
		}},
	} {
		b := lookup(t, c.system)
		cols := c.grid[len(c.grid)-1]
		exact := func(x []float64, at float64) []float64 {
			for i := range x {
				x[i] = c.solution(float64(i/cols), float64(i%cols), at)
			}
			return x
		}
		b.Grid, b.Envs, b.SpinUp = c.grid, Envs(1, 0, c.params), 0
		b.Start = func(_ *rand.Rand, _ []int, x []float64) { exact(x, 0) }
		states := simulate(t, b, Train, Options{}).Trajectories[0].States
		size := len(states) / len(b.Times)
		for k, at := range b.Times {
			if gap := largestGap(states[k*size:][:size], exact(make([]float64, size), at)); gap > c.tolerance {
				t.Errorf("%s is off by %g at time %v", name, gap, at)
			}
		}
	}
}

// The closed forms have no advection, so this checks it on two crossing waves.
func TestAdvection(t *testing.T) {
	const n, turn = 16, 2 * math.Pi
	field, _ := newFluid(Setup{Params: make([]float64, 6), Grid: []int{n, n}})
	w, want, got := make([]float64, n*n), make([]float64, n*n), make([]float64, n*n)
	for i := range w {
		a, b := turn*float64(i/n)/n, turn*float64(i/n+2*(i%n))/n
		w[i] = math.Cos(a) + math.Cos(b)
		u, v := -2*math.Sin(b)/(5*turn), (math.Sin(a)+math.Sin(b)/5)/turn
		want[i] = u*turn*(math.Sin(a)+math.Sin(b)) + v*2*turn*math.Sin(b)
	}
	f := field.(*fluid)
	state := f.encode(w)
	rate := make([]float64, len(state))
	f.Rate(rate, state, 0)
	if f.decode(got, rate); largestGap(got, want) > 1e-12 {
		t.Errorf("the rate is off by %g", largestGap(got, want))
	}
}

func TestNoiseIsAShareOfEachChannel(t *testing.T) {
	b := lookup(t, "lorenz")
	clean, noisy := simulate(t, b, Train, Options{}), simulate(t, b, Train, Options{Noise: 0.05})
	var values, noise [3][]float64
	for i, tr := range clean.Trajectories {
		for j, v := range tr.States {
			values[j%3], noise[j%3] = append(values[j%3], v), append(noise[j%3], noisy.Trajectories[i].States[j]-v)
		}
	}
	for c := range values {
		if share := stat.StdDev(noise[c], nil) / stat.StdDev(values[c], nil); math.Abs(share-0.05) > 0.003 {
			t.Errorf("channel %d has noise of %g", c, share)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		system, split string
		options       Options
		cause         string
	}{
		{"lv", "validation", Options{}, "split"},
		{"lv", Train, Options{Size: []int{8}}, "0 grid axes"},
		{"lv", Train, Options{Noise: math.NaN()}, "noise"},
		{"lv", Train, Options{PerEnv: -1}, "per-env"},
		{"gs", Train, Options{PerEnv: 1_000_000}, "limits"},
		{"gs", Train, Options{Size: []int{1 << 30}}, "at most"},
		{"ns", Train, Options{Size: []int{4}}, "at least 8"},
	} {
		_, err := lookup(t, c.system).Simulate(t.Context(), c.split, c.options)
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	b := lookup(t, "lv")
	b.Envs[0].Params = []float64{5, -5, -5, 5}
	if _, err := b.Simulate(t.Context(), Train, Options{}); err == nil || !strings.Contains(err.Error(), "diverged") {
		t.Errorf("exploding parameters: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := lookup(t, "ns").Simulate(ctx, Test, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
}
