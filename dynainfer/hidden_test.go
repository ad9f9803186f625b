package dynainfer_test

import (
	"sync"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// One coordinate of a spiral does not say which way it is going.
func TestAHiddenStateIsAddedWhereTheChannelsDoNotFixTheFuture(t *testing.T) {
	for _, noise := range []float64{0, 0.02} {
		s := spirals{speeds: cleanSpirals.speeds, count: 24, noise: noise}
		r := fitLinear(firstChannel(s.data()), dynainfer.Settings{})
		wantTrueLabels(t, r, 3)
		wantFinding(t, r, "hidden-state")
		scores := must(r.Model.Evaluate(t.Context(), firstChannel(s.unseen(30).data()), dynainfer.Query{Prefix: 12}))
		if info := r.Model.Info(); info.Settings.Hidden < 1 || info.Prefix < 3 || *scores.ARI != 1 || scores.AfterMSE > 0.01*scores.LastValueMSE {
			t.Errorf("noise %v: %d hidden states, prefix %d, ARI %.2f, %+v", noise, info.Settings.Hidden, info.Prefix, *scores.ARI, scores)
		}
	}
}

func TestNoHiddenStateIsAddedWhereItIsRuledOut(t *testing.T) {
	data := firstChannel(spirals{speeds: []float64{1, 1.2}, count: 8}.data())
	for name, s := range map[string]dynainfer.Settings{
		"none asked for": {Hidden: dynainfer.None},
		"all in one":     {Strategy: dynainfer.AllInOne},
		"random labels":  {Strategy: dynainfer.Random, Envs: 2},
	} {
		if r := fitLinear(data, s); r.Model.Info().Settings.Hidden > 0 || hasFinding(r, "hidden-state") {
			t.Errorf("%s: the network is %s, with findings %+v", name, r.Model.Info().Network, r.Findings)
		}
	}
}

// kicked spirals have a random error in every step, which nothing could forecast.
func kicked(draw uint64) *dynainfer.Dataset {
	rng := random(draw + 1000)
	return spirals{speeds: []float64{1.5}, count: 24, draw: draw, vary: func(speed float64, _, _ int) float64 { return speed + 0.5*rng.NormFloat64() }}.data()
}

var kickedFit = sync.OnceValue(func() *dynainfer.Result { return fitLinear(kicked(0), dynainfer.Settings{}) })

func TestNoHiddenStateIsAddedForRandomKicks(t *testing.T) {
	if m := kickedFit().Model; m.Info().Settings.Hidden > 0 || len(m.Envs()) != 1 {
		t.Errorf("%d environments, with the network %s", len(m.Envs()), m.Info().Network)
	}
}

// The forecast is one kick off, and a rollout from the start is off by all of them.
func TestAForecastContinuesFromTheEndOfALongPrefix(t *testing.T) {
	if scores := must(kickedFit().Model.Evaluate(t.Context(), kicked(1), dynainfer.Query{Prefix: spiralSamples - 1})); scores.AfterMSE > scores.MSE/3 {
		t.Errorf("%+v", scores)
	}
}
