package dynainfer_test

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// flows describes trajectories of one state, whose rate has a constant for each environment.
type flows struct {
	rate      func(x, constant float64) float64
	constants []float64
	from, to  float64 // of the starts
	noise     float64
	draw      uint64
}

func (f flows) data() *dynainfer.Dataset {
	const count, samples, step, substeps = 12, 40, 0.2, 50
	d, rng := &dynainfer.Dataset{Channels: []string{"N"}}, random(f.draw)
	for i := range count {
		tr := dynainfer.Trajectory{Times: systems.EvenTimes(samples, step), Label: strconv.Itoa(i % len(f.constants))}
		x, c := f.from+(f.to-f.from)*rng.Float64(), f.constants[i%len(f.constants)]
		for range samples {
			tr.States = append(tr.States, x+f.noise*rng.NormFloat64())
			for range substeps {
				x += step / substeps * f.rate(x+step/substeps/2*f.rate(x, c), c)
			}
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

var crowded = flows{rate: func(x, c float64) float64 { return 0.9*x - c*x*x }, constants: []float64{0.01, 0.015}, from: 2, to: 30, noise: 0.3}

func explained(t *testing.T, d *dynainfer.Dataset, s dynainfer.Settings) (*dynainfer.Result, *dynainfer.Explanation) {
	r := must(dynainfer.Fit(t.Context(), d, s))
	return r, must(r.Model.Explain())
}

func wantNear(t *testing.T, name string, e dynainfer.Estimate, truth float64) {
	t.Helper()
	if width := e.High - e.Low; !(math.Abs(e.Value-truth) < width && width < 0.2*math.Abs(truth)) {
		t.Errorf("%s is %+v, want %v", name, e, truth)
	}
}

func TestALawIsFoundAndExplained(t *testing.T) {
	r, x := explained(t, crowded.data(), dynainfer.Settings{})
	wantTrueLabels(t, r, 2)
	if x.Kind != dynainfer.ByLaw || x.Form.Get("N").Text != "c1*N - c2*N^2" || !slices.Equal(x.Differing, []string{"c2"}) || !slices.Equal(x.Common, []string{"c1"}) {
		t.Fatalf("the explanation is %+v", x)
	}
	for env, e := range x.Environments {
		c := crowded.constants[env]
		wantNear(t, "c1", e.Parameters.Get("c1"), 0.9)
		wantNear(t, "c2", e.Parameters.Get("c2"), c)
		wantNear(t, "a trajectory's c2", r.Parameters[env].Get("c2"), c)
		if p := e.FixedPoints; len(p) != 2 || p[0].Stability != "unstable" || p[1].Stability != "stable" || math.Abs(p[1].State.Get("N")*c/0.9-1) > 0.01 {
			t.Errorf("the fixed points are %v", p)
		}
		if got, want := must(r.Model.Rate(e.Name, 0, []float64{20}, nil))[0], crowded.rate(20, c); math.Abs(got/want-1) > 0.02 {
			t.Errorf("the rate is %v, want %v", got, want)
		}
	}
	stored := must(must(dynainfer.FromArrays(r.Model.Arrays(), nil)).Explain())
	if text := string(must(json.Marshal(stored))); !reflect.DeepEqual(stored, x) || !regexp.MustCompile(`"equations":\{"N":"0\.\d+\*Symbol\('N'\) - .*"latex":\{"N":"0`).MatchString(text) {
		t.Errorf("the stored model gives %s", text)
	}
	arrays := r.Model.Arrays()
	arrays["meta"] = dynainfer.Array{Data: []uint8(strings.Replace(string(arrays["meta"].Data.([]uint8)), `"op":"parameter","index":1`, `"op":"parameter","index":7`, 1))}
	if _, err := dynainfer.FromArrays(arrays, nil); err == nil {
		t.Error("a damaged formula was accepted")
	}
}

func TestInnerConstantsAreFoundInAnyUnits(t *testing.T) {
	for _, unit := range []float64{1, 1e-20} {
		uptake := flows{rate: func(x, c float64) float64 { return -c * unit * x / (1.5*unit + x) }, constants: []float64{1, 1.6}, from: 3 * unit, to: 8 * unit}
		_, x := explained(t, uptake.data(), dynainfer.Settings{Log: unit != 1})
		if x.Form.Get("N").Text != "-c1*N/(c2 + N)" || !slices.Equal(x.Differing, []string{"c1"}) {
			t.Fatalf("unit %g: the explanation is %+v", unit, x)
		}
		if got := x.Environments[0].Parameters.Get("c2").Value; math.Abs(got/1.5/unit-1) > 1e-3 {
			t.Errorf("unit %g: the half-saturation is %v", unit, got)
		}
	}
}

func TestNoLawIsPrintedWhereTheTermsLackIt(t *testing.T) {
	wavy := flows{rate: func(x, c float64) float64 { return c + math.Sin(x) }, constants: []float64{1.5, 2.5}, to: 6}
	if _, x := explained(t, wavy.data(), dynainfer.Settings{}); x.Form.Get("N").Text != "c1 + c2*sin(N)" {
		t.Errorf("with all terms the form is %v", x.Form)
	}
	if _, x := explained(t, wavy.data(), dynainfer.Settings{Terms: "powers, saturating"}); x.Kind != dynainfer.ByMeasures || x.Environments[0].Equations != nil {
		t.Errorf("without sines the explanation is %+v", x)
	}
	if _, err := dynainfer.Fit(t.Context(), wavy.data(), dynainfer.Settings{Terms: "powers,cubes"}); err == nil {
		t.Error("an unknown kind of term was accepted")
	}
}

func TestFormsThatTheDataCannotTellApartAreNamed(t *testing.T) {
	narrow := flows{rate: func(x, c float64) float64 { return -c * x }, constants: []float64{0.01}, from: 0.9, to: 1, noise: 0.01}
	if _, x := explained(t, narrow.data(), dynainfer.Settings{}); len(x.Rivals) == 0 {
		t.Errorf("%v has no rival", x.Form)
	}
}

func TestAdaptingFreesAParameterThatWasCommon(t *testing.T) {
	r, before := explained(t, crowded.data(), dynainfer.Settings{})
	faster := crowded
	faster.rate, faster.constants = func(x, _ float64) float64 { return 1.4*x - 0.02*x*x }, []float64{0}
	x := must(must(r.Model.Adapt(t.Context(), faster.data(), dynainfer.Settings{})).Model.Explain())
	if len(x.Environments) != 3 || len(x.Differing) != 2 || !reflect.DeepEqual(x.Environments[1].Parameters, before.Environments[1].Parameters) {
		t.Fatalf("the explanation is %+v", x)
	}
	wantNear(t, "c1", x.Environments[2].Parameters.Get("c1"), 1.4)
	wantNear(t, "c2", x.Environments[2].Parameters.Get("c2"), 0.02)
}

func TestANetworkIsDescribedByItsCurves(t *testing.T) {
	s := spirals{speeds: []float64{2, 2.6}, count: 8}
	_, x := explained(t, s.data(), dynainfer.Settings{Terms: dynainfer.NoTerms})
	for env, e := range x.Environments {
		period, decay := e.Measures.Get("x: period"), e.Measures.Get("x: decay")
		if e.Equations != nil || math.Abs(period.Value*s.speeds[env]/2/math.Pi-1) > 0.02 || !(period.Low < period.High) || math.Abs(decay.Value/spiralDecay-1) > 0.3 {
			t.Errorf("environment %d is %+v", env, e)
		}
	}
}

func TestAPolynomialThatWasAskedForIsWrittenOut(t *testing.T) {
	clean := crowded
	clean.noise = 0
	for _, model := range []string{dynainfer.CoDAL2, dynainfer.LEADS} {
		_, x := explained(t, clean.data(), dynainfer.Settings{Degree: 2, Model: model})
		if text := x.Environments[1].Equations.Get("N").Text; x.Kind != dynainfer.ByPolynomial || !regexp.MustCompile(`\+ 0\.(9|900\d|899\d)\*N - 0\.01(5|50\d|49\d)\*N\^2$`).MatchString(text) {
			t.Errorf("%s: the %s is %s", model, x.Kind, text)
		}
	}
}

func TestAFieldsPolynomialIsWrittenOutWithItsDifferences(t *testing.T) {
	// u' = 0.3·u_xx − 0.2·u damps each wave on a ring at a rate of its own.
	const side = 16
	d, rng := &dynainfer.Dataset{Channels: []string{"u"}, Grid: []int{side}}, random(0)
	for range 3 {
		tr, sizes := dynainfer.Trajectory{Times: systems.EvenTimes(8, 0.3)}, []float64{1 + rng.Float64(), rng.Float64(), rng.Float64(), rng.Float64()}
		for _, at := range tr.Times {
			for point := range side {
				u := 0.0
				for wave, size := range sizes {
					angle := 2 * math.Pi * float64(2*wave) / side
					u += size * math.Cos(angle*float64(point)+size) * math.Exp((0.6*(math.Cos(angle)-1)-0.2)*at)
				}
				tr.States = append(tr.States, u)
			}
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	_, x := explained(t, d, dynainfer.Settings{Net: dynainfer.Reaction, Strategy: dynainfer.AllInOne, Edges: dynainfer.Periodic, Substeps: 8})
	if text := x.Environments[0].Equations.Get("u").Text; !regexp.MustCompile(`^0\.(3|300\d|299\d)\*u_xx - 0\.(2|200\d|199\d)\*u$`).MatchString(text) {
		t.Errorf("the rate is %q", text)
	}
}

func TestALawSurvivesTheErrorOfTheSolverThatMadeTheData(t *testing.T) {
	// An adaptive solver errs a little in each step, in a way that no model can learn.
	d, rng := &dynainfer.Dataset{Channels: []string{"N"}}, random(0)
	for i := range 12 {
		tr, n, capacity := dynainfer.Trajectory{Times: systems.EvenTimes(30, 0.25)}, 2+20*rng.Float64(), []float64{60, 90}[i%2]
		for range tr.Times {
			tr.States = append(tr.States, n)
			n = capacity/(1+(capacity/n-1)*math.Exp(-0.25)) + 0.02*rng.NormFloat64()
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	if _, x := explained(t, d, dynainfer.Settings{}); x.Form.Get("N").Text != "c1*N - c2*N^2" || !slices.Equal(x.Differing, []string{"c2"}) {
		t.Errorf("the form is %v, in which %v differ", x.Form, x.Differing)
	}
}

func TestAnEnvironmentThatFillsNoTrajectoryIsMeasured(t *testing.T) {
	s := spirals{speeds: []float64{2}, count: 12, vary: func(speed float64, i, k int) float64 {
		if i < 4 && k >= 3*spiralSamples/5 {
			return 3.2
		}
		return speed
	}}
	r, x := explained(t, s.data(), dynainfer.Settings{Terms: dynainfer.NoTerms, Hidden: dynainfer.None})
	if len(x.Environments) != 2 || slices.ContainsFunc(r.Assignments, func(a dynainfer.Assignment) bool { return a.Env != 0 }) {
		t.Fatalf("%d environments, with the labels %v", len(x.Environments), r.Assignments)
	}
	if e := x.Environments[1]; !(e.Measures.Get("x: steepest rate").Value > 0) {
		t.Errorf("the measures are %v", e.Measures)
	}
}
