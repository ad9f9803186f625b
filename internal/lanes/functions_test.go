package lanes

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// tabulate returns f of each x.
func tabulate[T float32 | float64](f func(*Graph, Value) Value, xs []T) (ys []T) {
	g := NewGraph()
	m := Compile[T](g, []Value{f(g, g.Input(1)[0])}).New()
	for part := range slices.Chunk(xs, Width) {
		copy(m.In(0), part)
		m.Run()
		ys = append(ys, m.Out(0)[:len(part)]...)
	}
	return ys
}

// accuracy is the stated error of a function between two arguments.
type accuracy struct {
	name               string
	f                  func(*Graph, Value) Value
	want               func(float64) float64
	from, to           float64
	relative, absolute float64
}

func checkAccuracy[T float32 | float64](t *testing.T, a accuracy) {
	r := rand.New(rand.NewPCG(3, 0))
	xs := []T{T(math.NaN()), T(a.from), T(a.to), 0, 1}
	for range 20000 {
		x := a.from + r.Float64()*(a.to-a.from)
		xs = append(xs, T(x), T(x*math.Pow(1e-10/a.to, r.Float64())), T(1+r.NormFloat64()/5))
	}
	worst := 0.0
	for i, y := range tabulate(a.f, xs) {
		got, want := float64(y), a.want(float64(xs[i]))
		if got == want || math.IsNaN(got) && math.IsNaN(want) {
			continue
		}
		share := math.Abs(got-want) / (a.absolute + a.relative*math.Abs(want))
		if worst = max(worst, share); !(share <= 1) {
			t.Fatalf("%s(%g) = %g, want %g", a.name, xs[i], got, want)
		}
	}
	t.Logf("%s reaches %.2f of its stated error", a.name, worst)
}

func TestStatedErrors(t *testing.T) {
	third := func(g *Graph, x Value) Value { return g.Div(x, g.Const(3)) }
	onEveryTier(t, func(t *testing.T) {
		for _, a := range []accuracy{
			{"Div", third, func(x float64) float64 { return x / 3 }, -1e30, 1e30, 0x1p-24, 0},
			{"Sqrt", (*Graph).Sqrt, math.Sqrt, 0, 1e38, 0x1p-24, 0},
			{"Exp", (*Graph).Exp, math.Exp, -86.5, 88.7, 8e-7, 0},
			{"Log", (*Graph).Log, math.Log, 0, 3e38, 3e-7, 0},
			{"Sin", (*Graph).Sin, math.Sin, -1e5, 1e5, 0, 2e-7},
			{"Cos", (*Graph).Cos, math.Cos, -1e5, 1e5, 0, 2e-7},
			{"Tanh", (*Graph).Tanh, math.Tanh, -100, 100, 2e-6, 0},
			{"Sigmoid", (*Graph).Sigmoid, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, -27.7, 100, 3e-6, 0},
		} {
			checkAccuracy[float32](t, a)
		}
		checkAccuracy[float64](t, accuracy{"Div", third, func(x float64) float64 { return x / 3 }, -1e100, 1e100, 0, 0})
		checkAccuracy[float64](t, accuracy{"Sqrt", (*Graph).Sqrt, math.Sqrt, 0, 1e200, 0, 0})
		checkAccuracy[float64](t, accuracy{"Log", (*Graph).Log, math.Log, 0, 1e200, 6e-16, 0})
	})
}

func TestExtremeArguments(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	same := func(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }
	xs := []float32{-inf, -1e30, -200, 0, 200, 1e30, inf, nan}
	onEveryTier(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			f    func(*Graph, Value) Value
			want []float32
		}{
			"Exp":      {(*Graph).Exp, []float32{0, 0, 0, 1, inf, inf, inf, nan}},
			"Tanh":     {(*Graph).Tanh, []float32{-1, -1, -1, 0, 1, 1, 1, nan}},
			"Sigmoid":  {(*Graph).Sigmoid, []float32{0, 0, 0, 0.5, 1, 1, 1, nan}},
			"Abs":      {(*Graph).Abs, []float32{inf, 1e30, 200, 0, 200, 1e30, inf, nan}},
			"Log":      {func(g *Graph, x Value) Value { return g.Log(g.Div(x, g.Const(200))) }, []float32{nan, nan, nan, -inf, 0}},
			"Log of ∞": {func(g *Graph, x Value) Value { return g.Log(g.Abs(x)) }, []float32{inf}},
			"Min":      {func(g *Graph, x Value) Value { return g.Min(x, g.Const(-1)) }, []float32{-inf, -1e30, -200, -1, -1, -1, -1, nan}},
			"IfLess":   {func(g *Graph, x Value) Value { return g.IfLess(x, Value{}, g.Const(1), g.Sqrt(x)) }, []float32{1, 1, 1, 0}},
		} {
			if got := tabulate(c.f, xs[:len(c.want)]); !slices.EqualFunc(got, c.want, same) {
				t.Errorf("%s gives %v, want %v", name, got, c.want)
			}
		}
		for i, y := range tabulate((*Graph).Sin, xs) {
			if finite := !same(xs[i]*0, nan); finite != (y >= -1 && y <= 1) {
				t.Errorf("Sin(%g) = %g", xs[i], y)
			}
		}
	})
}

func TestRunLeavesDenormalsToTheCaller(t *testing.T) {
	onEveryTier(t, func(t *testing.T) {
		if small := tabulate((*Graph).Abs, []float32{1e-37})[0]; math.Float32bits(small/1024) == 0 {
			t.Error("denormals are still flushed after a run")
		}
	})
}
