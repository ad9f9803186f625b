package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

func TestAFieldsLawIsFoundAndAdapts(t *testing.T) {
	o := systems.Options{PerEnv: 3, Size: []int{6, 17}}
	r, x := explained(t, simulate(t, "fisher", systems.Train, o), dynainfer.Settings{})
	if wantTrueLabels(t, r, 3); x.Form.Get("density").Text != "c1*density + c2*(density_xx + density_yy) - c3*density^2" {
		t.Fatalf("the explanation is %+v", x)
	}
	adapted := must(r.Model.Adapt(t.Context(), simulate(t, "fisher", systems.AdaptTrain, o), dynainfer.Settings{})).Model
	x = must(must(dynainfer.FromArrays(adapted.Arrays(), nil)).Explain())
	for env, truth := range [][2]float64{{0.3, 0.5}, {0.3, 0.9}, {0.8, 0.7}, {0.55, 0.6}, {0.5, 1.1}} {
		wantNear(t, "the diffusion", x.Environments[env].Parameters.Get("c2"), truth[0])
		wantNear(t, "the growth", x.Environments[env].Parameters.Get("c1"), truth[1])
	}
}

func TestAFieldsLawMayHaveAProductAndAHighDerivative(t *testing.T) {
	rate := func(p float64, _ int, x func(int) float64) float64 {
		return -p*(x(-2)-4*x(-1)+6*x(0)-4*x(1)+x(2)) - x(0)*(x(1)-x(-1))/2
	}
	d := must(onRing(24, true, systems.EvenTimes(6, 0.4), rate, 0.2, 0.5).Simulate(t.Context(), systems.Train, systems.Options{PerEnv: 3}))
	settings := dynainfer.Settings{Substeps: 8, Steps: 100, Strategy: dynainfer.Oracle}
	_, x := explained(t, d, settings)
	if x.Form.Get("x").Text != "-c1*x_xxxx - c2*x*x_x" || !slices.Equal(x.Differing, []string{"c1"}) || math.Abs(x.Environments[1].Parameters.Get("c1").Value-0.5) > 1e-3 {
		t.Errorf("the explanation is %+v", x)
	}
	settings.Terms = "powers"
	if _, x = explained(t, d, settings); x.Kind == dynainfer.ByLaw {
		t.Errorf("without derivatives the form is %v", x.Form)
	}
}

func TestIntervalsAllowForTheBiasOfNoisyFrames(t *testing.T) {
	d := simulate(t, "fisher", systems.Train, systems.Options{PerEnv: 4, Noise: 0.04})
	_, x := explained(t, d, dynainfer.Settings{Strategy: dynainfer.Oracle, Substeps: 4, Steps: 60, Edges: dynainfer.Periodic})
	if x.Kind != dynainfer.ByLaw {
		t.Fatalf("the explanation is %+v", x)
	}
	for env, truth := range []float64{0.3, 0.3, 0.8} {
		if e := x.Environments[env].Parameters.Get("c2"); !(e.Low < truth+0.01 && truth < e.High && e.High-e.Low < 0.3) {
			t.Errorf("the diffusion is %+v, want %v", e, truth)
		}
	}
}
