package dynainfer_test

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestTheEvidenceIsBestAtTheCountChosen(t *testing.T) {
	cleanAndNoisy(t, func(t *testing.T, _ spirals, r *dynainfer.Result) {
		falling := slices.IsSortedFunc(r.Evidence, func(a, b dynainfer.Evidence) int { return b.Envs - a.Envs })
		if len(r.Evidence) < 3 || !falling || slices.MinFunc(r.Evidence, func(a, b dynainfer.Evidence) int { return cmp.Compare(a.Score, b.Score) }).Envs != 3 {
			t.Errorf("the evidence is %v", r.Evidence)
		}
	})
}

func TestOneEnvironmentIsAnAnswer(t *testing.T) {
	for _, noise := range []float64{0, 0.05} {
		r := fitLinear(spirals{speeds: []float64{1.5}, count: 16, noise: noise}.data(), dynainfer.Settings{})
		if a := r.Assignments[0]; len(r.Model.Envs()) != 1 || hasFinding(r, "continuum") || a.Margin != 0 || a.Probability != 1 {
			t.Errorf("noise %v: environments %v, findings %+v, first assignment %+v", noise, r.Model.Envs(), r.Findings, a)
		}
	}
}

func TestAGivenCountJoinsTheNearestEnvironments(t *testing.T) {
	r := fitLinear(spirals{speeds: []float64{1, 1.1, 2, 2.1}, count: 16}.data(), dynainfer.Settings{Envs: 2, Hidden: dynainfer.None})
	for i, a := range r.Assignments {
		if want := i % 4 / 2; a.Env != want || len(r.Model.Envs()) != 2 {
			t.Fatalf("trajectory %d is in environment %d of %d, want %d of 2", i, a.Env, len(r.Model.Envs()), want)
		}
	}
}

// scattered gives each trajectory a speed of its own, close to its environment's.
func scattered(s spirals) spirals {
	s.vary = func(speed float64, i, _ int) float64 {
		return speed + 0.04*random(s.draw<<16+uint64(1000+i)).NormFloat64()
	}
	return s
}

var (
	scatteredSpirals = spirals{speeds: cleanSpirals.speeds, count: 45}
	scatteredFit     = sync.OnceValue(func() *dynainfer.Result { return fitLinear(scattered(scatteredSpirals).data(), dynainfer.Settings{}) })
)

func TestScatterWithinGroupsDoesNotSplitThem(t *testing.T) {
	r := scatteredFit()
	wantTrueLabels(t, r, 3)
	wantFinding(t, r, "scatter")
	if hasFinding(r, "continuum") {
		t.Error("three groups are called a continuum")
	}
}

func TestAContinuumIsReportedAndCutIntoBands(t *testing.T) {
	const count = 48
	rising := spirals{speeds: []float64{1}, count: count, vary: func(speed float64, i, _ int) float64 { return speed + float64(i)/count }}
	r := fitLinear(rising.data(), dynainfer.Settings{})
	wantFinding(t, r, "continuum")
	// Environments are numbered as the data meets them, so bands of a rising speed are in order.
	banded := slices.IsSortedFunc(r.Assignments, func(a, b dynainfer.Assignment) int { return a.Env - b.Env })
	if envs := len(r.Model.Envs()); envs < 3 || envs > 10 || !banded || hasFinding(r, "scatter") {
		t.Errorf("%d environments, in bands: %v; findings %+v", envs, banded, r.Findings)
	}
}

func TestCodesPlaceTrajectoriesWithTheirOwnKind(t *testing.T) {
	codes := cleanFit().Codes
	distance := func(a, b int) (d float64) {
		for c := range codes[a] {
			d = math.Hypot(d, codes[a][c]-codes[b][c])
		}
		return d
	}
	for i := range cleanSpirals.count - 3 {
		if within, between := distance(i, i+3), distance(i, i+1); !(within < between/5) {
			t.Errorf("trajectory %d is %.2g from one of its kind, and %.2g from another", i, within, between)
		}
	}
}
