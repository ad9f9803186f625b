package formula

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

var x, y, k = Var(0), Var(1), Param(0)

func TestTraceAndEvalAgreeWithClosedFormsInAnyUnits(t *testing.T) {
	e := Sum(
		Div(Product(k, Pow(x, 3)), Sum(Pow(x, 2), Pow(y, 2))), Neg(Of(Sqrt, Product(x, y))), Product(Of(Abs, Neg(x)), Of(Log, Div(x, y))),
		Product(y, Of(OpPower, Div(x, y), k), Of(Tanh, k), Of(Cos, k), Of(Sin, k), Of(Exp, Neg(k))), Div(Pow(x, 1.5), Pow(y, 0.5)), Pow(Pow(x, -1), -1),
	)
	for _, unit := range []float64{1, 1e-25, 1e25} {
		a, b, c := 1.3*unit, 0.4*unit, 0.7
		want := c*a*a*a/(a*a+b*b) - math.Sqrt(a*b) + a*math.Log(a/b) + b*math.Pow(a/b, c)*math.Tanh(c)*math.Cos(c)*math.Sin(c)*math.Exp(-c) + a*math.Sqrt(a/b) + a
		g := lanes.NewGraph()
		in := g.Uniform(3)
		scaled := Div(e.Substitute([]Expr{Product(Number(unit), x), Product(Number(unit), y)}, nil), Number(unit))
		m := lanes.Compile[float32](g, []lanes.Value{scaled.Trace(g, in[:2], in[2:])}).New()
		copy(m.In(0), []float32{1.3, 0.4, 0.7})
		m.Run()
		if traced, plain := float64(m.Out(0)[0])*unit, e.Eval([]float64{a, b}, []float64{c}); !(math.Abs(traced/want-1) < 1e-5 && math.Abs(plain/want-1) < 1e-12) {
			t.Errorf("unit %g: traced %g and evaluated %g, want %g", unit, traced, plain, want)
		}
	}
}

func TestPrintingKeepsMeaningAndNames(t *testing.T) {
	e := Sum(Product(Number(-2e-7), x), Neg(Sum(y, k)), Div(k, Product(x, y)), Pow(Number(-3), 2), Product(Number(-1.5), Of(Abs, x)))
	for style, want := range map[Style]string{
		Plain: `-2e-07*S - ("a'\n$" + k1) + k1/(S*"a'\n$") + (-3)^2 - 1.5*abs(S)`,
		SymPy: `-2e-07*Symbol('S') - (Symbol('a\'\n$') + k1) + k1/(Symbol('S')*Symbol('a\'\n$')) + (-3)**2 - 1.5*Abs(Symbol('S'))`,
		LaTeX: `-2 \times 10^{-7}\,S - \left(\text{a' \$} + k_{1}\right) + \frac{k_{1}}{S\,\text{a' \$}} + {\left(-3\right)}^{2} - 1.5\,\left|S\right|`,
	} {
		if got := (Printer{style, []string{"S", "a'\n$"}, []string{"k1"}, 4}).Print(e); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCheckRefusesWhatWouldPanicOrNotEnd(t *testing.T) {
	deep, wide := x, x
	for range MaxDepth {
		deep = Neg(deep)
	}
	for range 12 {
		wide = Div(wide, wide)
	}
	for name, e := range map[string]Expr{"deep": deep, "wide": wide, "variable": Var(2), "parameter": Param(-1), "sum": Of(OpSum, x), "function": Of("system", x), "number": Number(math.NaN())} {
		if e.Check(2, 1) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if err := Div(Sum(x, k), Of(Exp, y)).Check(2, 1); err != nil {
		t.Error(err)
	}
}

func TestWeightsStayWithinBoundsAndInvert(t *testing.T) {
	low, high, rng := -1.0, 5.0, rand.New(rand.NewPCG(1, 2))
	for _, p := range []Parameter{{}, {Low: &low}, {High: &high}, {Low: &low, High: &high}} {
		p.Centre, p.Scale = 2, 3
		for range 20 {
			w := 3 * rng.NormFloat64()
			if v := p.Value(w); math.Abs(p.Weight(v)-w) > 1e-6 || v > p.Centre != (w > 0) || p.Low != nil && v <= low || p.High != nil && v >= high {
				t.Errorf("%+v at %v is %v", p, w, v)
			}
		}
	}
}

func TestFixedPointsOfADampedDoubleWell(t *testing.T) {
	found := FixedPoints([]Expr{y, Sum(x, Neg(Pow(x, 3)), Product(Number(-0.2), y))}, []float64{-1.5, -1}, []float64{1.5, 1})
	if len(found) != 3 {
		t.Fatalf("found %v", found)
	}
	period := 2 * math.Pi / math.Sqrt(2-0.01)
	for i, want := range []FixedPoint{{[]float64{-1}, "stable", period}, {[]float64{0}, "saddle", 0}, {[]float64{1}, "stable", period}} {
		if p := found[i]; math.Abs(p.State[0]-want.State[0]) > 1e-6 || p.Stability != want.Stability || math.Abs(p.Period-want.Period) > 1e-4 {
			t.Errorf("got %v, want %v", p, want)
		}
	}
	if line := FixedPoints([]Expr{Neg(Product(x, y)), Sum(Product(x, y), Product(Number(-3), y))}, []float64{0, 0}, []float64{1, 1}); len(line) != 1 || line[0].Stability != "neutral" {
		t.Errorf("a line of fixed points gives %v", line)
	}
}

func TestNamesAreAsPlainAsEachNotationAllows(t *testing.T) {
	for name, want := range map[string][2]string{
		"prey": {"prey", `\text{prey}`}, "beta": {"Symbol('beta')", `\beta`}, "lambda": {"Symbol('lambda')", `\lambda`},
		"u1_xx": {"u1_xx", "u_{1,xx}"}, "E1": {"Symbol('E1')", "E_{1}"}, "k_on": {"k_on", `\text{k\_on}`}, "zoo": {"Symbol('zoo')", `\text{zoo}`},
	} {
		if got := [2]string{Printer{Style: SymPy}.Name(name), Printer{Style: LaTeX}.Name(name)}; got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}
