package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// Two close environments that start apart tempt a fit to overrule its own evidence.
func TestEveryScoreInTheEvidenceWasMeasured(t *testing.T) {
	apart := spirals{speeds: []float64{1, 1.015}, count: 24}
	apart.start = func(radius, angle float64, i int) (float64, float64) { return radius, 3*float64(i%2) + angle/20 }
	evidence := fitLinear(apart.data(), dynainfer.Settings{}).Evidence
	if len(evidence) < 2 {
		t.Fatalf("the evidence is %v", evidence)
	}
	for i, a := range evidence {
		for _, b := range evidence[:i] {
			if gap := a.Score - b.Score; math.Abs(gap-math.Round(gap)) < 1e-9 {
				t.Errorf("%v is a round %v from %v", a, gap, b)
			}
		}
	}
}

func TestTheResultsCodesAreAsLongAsTheModels(t *testing.T) {
	// The third rate differs so little that the code may grow for it only after merging.
	rates := [][3]float64{{0.354, 0.134, 0.295}, {0.309, 0.273, 0.267}, {0.325, 0.239, 0.154}, {0.142, 0.227, 0.313}, {0.161, 0.185, 0.399}, {0.167, 0.333, 0.167}}
	for seed := range uint64(12) {
		share := 0.02 + 0.002*float64(seed)
		r := must(dynainfer.Fit(t.Context(), sampled(18, 12, func(i int, t float64) []float64 {
			rate := rates[i%6]
			return []float64{float64(1+i%5) * math.Exp(-rate[0]*t), float64(1+i%7) * math.Exp(-rate[1]*t), float64(1+i%4) * math.Exp(-(0.2+share*rate[2])*t)}
		}), dynainfer.Settings{Net: "poly", Degree: 1, Seed: seed}))
		length := len(r.Model.Info().Codes[0])
		if len(r.Codes) != 18 || slices.ContainsFunc(r.Codes, func(code []float64) bool { return len(code) != length }) {
			t.Errorf("at %v the model's codes have length %d, and the first of the result's %d has %d", share, length, len(r.Codes), len(r.Codes[0]))
		}
	}
}

func TestNoEnvironmentIsEmpty(t *testing.T) {
	preset := shortPreset("")
	preset.Envs = 9
	for name, r := range map[string]*dynainfer.Result{
		"too many asked for":     fitLinear(cleanSpirals.data(), dynainfer.Settings{Envs: 9}),
		"identical trajectories": fitLinear(sampled(8, 12, func(_ int, t float64) []float64 { return []float64{decay(0, t)} }), dynainfer.Settings{Envs: 3}),
		"a preset":               must(dynainfer.Fit(t.Context(), smallLV(t, systems.Train, 0), preset)),
		"adapted":                must(cleanFit().Model.Adapt(t.Context(), spirals{speeds: []float64{1, 1.5, 2, 0.5}, count: 32}.data(), dynainfer.Settings{Envs: 6})),
	} {
		sizes := make([]int, len(r.Model.Envs()))
		for _, a := range r.Assignments {
			sizes[a.Env]++
		}
		if codes := r.Model.Info().Codes; slices.Contains(sizes, 0) || len(codes) != len(sizes) {
			t.Errorf("%s: the environments have the sizes %v, and %d codes", name, sizes, len(codes))
		}
	}
}
