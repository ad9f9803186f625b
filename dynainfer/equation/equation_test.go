package equation_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/equation"
	"github.com/dynainfer-go/dynainfer/systems"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestFormulasMeanWhatTheySay(t *testing.T) {
	for text, want := range map[string]float64{
		"x' = -x^2 + 2^-1": -8.5, "dx/dt = 2**3^2/x/4*3": 128, "# note\rx' = 1 - x - 1e1 # note": -12, "x’ = 2·x − .5": 5.5,
		"\ufeff\r\nx' = a +\n x; a = b*x\r\nb = 2\n": 9, `"a b"' = ln(exp("a b"))*cos(pi)`: -3, "x' = tan(x)*cot(x)*sqrt(abs(-4))": 2,
	} {
		if e, err := equation.Parse(text); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := e.Rates[0].Eval([]float64{3}, nil); math.Abs(got-want) > 1e-12 {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
}

func TestAMistakeGetsItsPlace(t *testing.T) {
	doubling := "x' = a0; a19 = x"
	for i := range 19 {
		doubling += fmt.Sprintf("; a%d = a%d/a%d", i, i+1, i+1)
	}
	for text, want := range map[string]string{
		"x' = k*x\ny' = x +* y": "line 2, column 9", "x' = (k*x": "line 1, column 10", "x' = k x": "line 1, column 8", "x' = k$": "line 1, column 7",
		"x' = system(x)": `column 6: "system" is none`, "x' = k; x' = 1": "column 9: \"x\" has two", "x' = a; a = b; b = a": "by itself",
		"x' = k*x; c ~ 1": `column 11: "c" is not a parameter`, "x' = k*x; 2 < k < 1": "no room", "x = k*x": "no rate", "": "no rate",
		"x' = k; y(0) = 1": "no start", "x' = k; x(0) = 1; x(0) = 2": "two starts", "x' = k; y' = k; x(0) = y; y(0) = 2": "write that out", doubling: "parts", strings.Repeat("x", equation.MaxLength+1): "longer than",
		"x' = " + strings.Repeat("(", 4000) + "x" + strings.Repeat(")", 4000): "nested",
	} {
		_, err := equation.Parse(text)
		if _, ok := errors.AsType[*equation.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func simulated(t *testing.T, text string, seed uint64) *dynainfer.Dataset {
	b := must(equation.Benchmark(must(equation.Parse(text)), systems.EvenTimes(40, 0.2)))
	return must(b.Simulate(t.Context(), systems.Train, systems.Options{Seed: seed, Noise: 0.02, PerEnv: 6}))
}

func fitted(t *testing.T, d *dynainfer.Dataset, text string, s dynainfer.Settings) (*dynainfer.Result, *dynainfer.Explanation) {
	s.Equation = must(equation.Parse(text))
	r := must(dynainfer.Fit(t.Context(), d, s))
	return r, must(must(dynainfer.FromArrays(r.Model.Arrays(), nil)).Explain())
}

func wantValues(t *testing.T, x *dynainfer.Explanation, name string, truths ...float64) {
	t.Helper()
	if len(x.Environments) != len(truths) {
		t.Fatalf("there are %d environments", len(x.Environments))
	}
	for env, truth := range truths {
		if e := x.Environments[env].Parameters.Get(name); !(math.Abs(e.Value/truth-1) < 0.04 && e.Low <= e.Value && e.Value <= e.High) {
			t.Errorf("%s is %+v, want %v", name, e, truth)
		}
	}
}

const logistic = "N' = r*N*(1 - N/K)"

func TestAFitFindsItsOwnStart(t *testing.T) {
	r, x := fitted(t, simulated(t, logistic+"; r ~ 1.2; K ~ 5e6, 8e6; N(0) ~ 1e5 to 1e6", 0), logistic, dynainfer.Settings{})
	wantValues(t, x, "K", 5e6, 8e6)
	wantValues(t, x, "r", 1.2, 1.2)
	if *r.ARI != 1 || !slices.Equal(x.Differing, []string{"K"}) || x.Form.Get("N").Text != "r*N*(1 - N/K)" {
		t.Errorf("ARI %v, and %+v", *r.ARI, x)
	}
}

func TestBoundsAndCommonAreKept(t *testing.T) {
	_, x := fitted(t, simulated(t, logistic+"; r ~ 1, 1.2; K ~ 50, 80; N(0) ~ 1 to 9", 0), logistic+"; common r; 0 < K < 79", dynainfer.Settings{Envs: 2})
	wantValues(t, x, "K", 50, 79)
	if k := x.Environments[1].Parameters.Get("K"); !slices.Equal(x.Common, []string{"r"}) || k.High > 79 {
		t.Errorf("%v are common, and K is %+v", x.Common, k)
	}
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	const fits = 30
	covered := 0
	for seed := range uint64(fits) {
		_, x := fitted(t, simulated(t, logistic+"; r ~ 1; K ~ 50; N(0) ~ 1 to 9", seed), logistic, dynainfer.Settings{Strategy: dynainfer.AllInOne})
		for name, truth := range map[string]float64{"r": 1, "K": 50} {
			if e := x.Environments[0].Parameters.Get(name); e.Low < truth && truth < e.High && e.High-e.Low < 0.05*truth {
				covered++
			}
		}
	}
	if covered < 52 {
		t.Errorf("%d of %d intervals cover the truth", covered, 2*fits)
	}
}

func TestScatterDoesNotBiasAnEstimate(t *testing.T) {
	// The capacities are spread evenly about 50.
	for seed := range uint64(4) {
		d := simulated(t, logistic+"; r ~ 1; K ~ 45, 47, 49, 51, 53, 55; N(0) ~ 1 to 9", seed)
		_, x := fitted(t, d, logistic, dynainfer.Settings{Strategy: dynainfer.AllInOne})
		r, k := x.Environments[0].Parameters.Get("r"), x.Environments[0].Parameters.Get("K")
		if math.Abs(r.Value-1) > 0.006 || !(k.Low < 49.5 && 50.5 < k.High && k.High < 52) {
			t.Errorf("r is %+v, and K is %+v", r, k)
		}
	}
}

func TestCovariatesTimeAndAMeasuredMultiple(t *testing.T) {
	// A' = −k·WT·A + t has a closed form, and twice A is measured.
	d := &dynainfer.Dataset{Channels: []string{"C"}, Attributes: []string{"site", "WT"}}
	truth := func(i int, at float64) float64 {
		rate := []float64{0.1, 0.2}[i%2] * float64(2+i)
		return 2 * (at/rate - 1/rate/rate + (9+1/rate/rate)*math.Exp(-rate*at))
	}
	for i := range 8 {
		tr := dynainfer.Trajectory{Times: systems.EvenTimes(20, 0.2), Attributes: []string{"north", strconv.Itoa(2 + i)}}
		for _, at := range tr.Times {
			tr.States = append(tr.States, truth(i, at))
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	r, x := fitted(t, d, "A' = -k*WT*A + t; C = A/V", dynainfer.Settings{})
	wantValues(t, x, "k", 0.1, 0.2)
	wantValues(t, x, "V", 0.5, 0.5)
	f := must(r.Model.Forecast(t.Context(), d, dynainfer.Query{Until: new(6.0)}))[3]
	if got, want := f.States[len(f.States)-1], truth(3, 6); math.Abs(got/want-1) > 0.01 {
		t.Errorf("the forecast ends at %v, want %v", got, want)
	}
	d.Trajectories[0].Attributes[1] = "heavy"
	if _, err := r.Model.Assign(t.Context(), d, dynainfer.Query{}); !errors.Is(err, dynainfer.ErrData) {
		t.Errorf("a weight that is no number gives %v", err)
	}
}

func TestAStateNeedNotBeMeasured(t *testing.T) {
	const spring = "x' = v; v' = -k*x - c*v"
	d := simulated(t, spring+"; k ~ 3, 5; c ~ 0.3; x(0) ~ 1 to 2; v(0) ~ -2 to 2", 0)
	d.Channels = d.Channels[:1]
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		for k := range tr.Times {
			tr.States[k] = tr.States[2*k]
		}
		tr.States = tr.States[:len(tr.Times)]
	}
	r, x := fitted(t, d, spring, dynainfer.Settings{})
	wantValues(t, x, "k", 3, 5)
	wantValues(t, x, "c", 0.3, 0.3)
	if scores := must(r.Model.Evaluate(t.Context(), d, dynainfer.Query{})); scores.AfterMSE > 0.01*scores.LastValueMSE {
		t.Errorf("the scores are %+v", scores)
	}
}

func TestARemainderSaysWhetherTheEquationIsEnough(t *testing.T) {
	d := simulated(t, logistic+"; r ~ 1; K ~ 50; N(0) ~ 1 to 9", 0)
	for text, want := range map[string]string{logistic: "no-remainder", "N' = r*(K - N)": "remainder"} {
		r, _ := fitted(t, d, text, dynainfer.Settings{Remainder: true, Envs: 1})
		if !slices.ContainsFunc(r.Findings, func(f dynainfer.Finding) bool { return f.Kind == want }) {
			t.Errorf("%s: the findings are %v", text, r.Findings)
		}
	}
}

func TestMoreTermsJoinTheSearch(t *testing.T) {
	d := simulated(t, "x' = a - 2*x/(1 + x^4); a ~ 1.5, 2; x(0) ~ -2 to 0", 0)
	r := must(dynainfer.Fit(t.Context(), d, dynainfer.Settings{MoreTerms: must(equation.ParseTerms("x/(1 + x^4), tanh(k*x)"))}))
	if form := must(r.Model.Explain()).Form.Get("x").Text; form != "-c1*x/(1 + x^4) + c2" {
		t.Errorf("the form is %q", form)
	}
}

func TestEquationsThatDoNotSuitTheDataAreRefused(t *testing.T) {
	d := simulated(t, "x' = -k*y; y' = x; k ~ 1; x(0) ~ 1; y(0) ~ 1", 0)
	d.Attributes = []string{"WT"}
	for i := range d.Trajectories {
		d.Trajectories[i].Attributes, d.Trajectories[i].Times = []string{"70"}, systems.EvenTimes(10_000, 0.2)[9940:][:40]
	}
	for text, want := range map[string]string{"x' = k*x": `"y", which has no equation`, "x' = y; y' = x": "no parameter", "x' = k*wt; y' = x": "match its case", "x' = k; y' = x; x(0) = k": "begins at 1988", "x' = k/0; y' = x": ""} {
		if _, err := dynainfer.Fit(t.Context(), d, dynainfer.Settings{Equation: must(equation.Parse(text))}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestEveryTrajectoryGetsItsOwnParameters(t *testing.T) {
	b := must(equation.Benchmark(must(equation.Parse("x' = -k*x; k ~ 0.3, 0.6; x(0) ~ 1 to 2")), systems.EvenTimes(8, 0.5)))
	d := must(b.Simulate(t.Context(), systems.Train, systems.Options{Noise: 0.02, PerEnv: 500}))
	r, _ := fitted(t, d, "x' = -k*x", dynainfer.Settings{Strategy: dynainfer.Oracle})
	covered := 0
	for i := range d.Trajectories {
		if e, truth := r.Parameters[i].Get("k"), 0.3*float64(1+i/500); e.Low < truth && truth < e.High {
			covered++
		}
	}
	if covered < 920 || covered > 980 {
		t.Errorf("%d of 1,000 intervals cover the truth", covered)
	}
}

func TestAParameterMayBeNegative(t *testing.T) {
	const spin = "x' = a*x - y*z; y' = b*y + x*z; z' = c*z + x*y/d"
	b := must(equation.Benchmark(must(equation.Parse(spin+"; a ~ 4, 5; b ~ -10; c ~ -3.8; d ~ 3; x(0) ~ 8 to 15; y(0) ~ -15 to 15; z(0) ~ -15 to -10")), systems.EvenTimes(40, 0.02)))
	for seed := range uint64(3) {
		_, x := fitted(t, must(b.Simulate(t.Context(), systems.Train, systems.Options{Seed: seed, Noise: 0.02})), spin+"; a ~ 1; b ~ 1; c ~ 1; d ~ 1", dynainfer.Settings{})
		wantValues(t, x, "b", -10, -10)
		wantValues(t, x, "c", -3.8, -3.8)
	}
}
