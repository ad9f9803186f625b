package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestNoiseIsMeasuredInTheUnitsOfEachChannel(t *testing.T) {
	if info := cleanFit().Model.Info(); info.Noise != nil || info.Prefix != 2 {
		t.Errorf("clean data has noise %v and prefix %d", info.Noise, info.Prefix)
	}
	data, units := noisySpirals.data(), []float64{1e-6, 1e6}
	for _, tr := range data.Trajectories {
		for j := range tr.States {
			tr.States[j] *= units[j%2]
		}
		for k := range tr.Times {
			tr.Times[k] = 1.7e9 + 3600*tr.Times[k]
		}
	}
	r := fitLinear(data, dynainfer.Settings{})
	wantTrueLabels(t, r, 3)
	info := r.Model.Info()
	if len(info.Noise) != 2 || info.Prefix <= 2 {
		t.Fatalf("noisy data has noise %v and prefix %d", info.Noise, info.Prefix)
	}
	for c, unit := range units {
		if ratio := info.Noise[c] / unit / noisySpirals.noise; ratio < 0.8 || ratio > 1.2 {
			t.Errorf("the noise of channel %d is estimated at %.2f of its size", c, ratio)
		}
	}
}

// errorOfForecasts returns the mean squared distance from the spirals without their
// noise, after the prefix.
func errorOfForecasts(forecasts []dynainfer.Forecast, s spirals, prefix int) (mean float64) {
	s.noise = 0
	for i, tr := range s.data().Trajectories {
		for j := 2 * prefix; j < len(tr.States); j++ {
			mean += squared(forecasts[i].States[j]-tr.States[j]) / float64(s.count*(len(tr.States)-2*prefix))
		}
	}
	return mean
}

// A rollout from any one sample would carry that sample's noise with it.
func TestForecastsAverageTheNoiseOfThePrefix(t *testing.T) {
	const prefix = 20
	test := noisySpirals.unseen(60)
	forecasts := must(noisyFit().Model.Forecast(t.Context(), test.data(), dynainfer.Query{Prefix: prefix}))
	if share := errorOfForecasts(forecasts, test, prefix) / (test.noise * test.noise); share > 0.3 {
		t.Errorf("the error is %.2f of the noise's variance", share)
	}
}

func TestSpikesAreListedAndSetAside(t *testing.T) {
	for _, noise := range []float64{0.02, 0.05} {
		s := spirals{speeds: cleanSpirals.speeds, count: 24, noise: noise}
		data := s.data()
		var spikes []dynainfer.Suspect
		// The small one hides in the motion, and only the dynamics show it.
		for n, size := range []float64{3, -2, 0.5} {
			spike := dynainfer.Suspect{Trajectory: 2 + 6*n, Sample: 7 + 5*n, Channel: n % 2}
			cell := &data.Trajectories[spike.Trajectory].States[2*spike.Sample+spike.Channel]
			spike.Expected, spike.Value = *cell, *cell+size
			*cell, spikes = spike.Value, append(spikes, spike)
		}
		for i := range data.Trajectories {
			data.Trajectories[i].States[36+i] = math.NaN()
		}
		r := fitLinear(data, dynainfer.Settings{})
		wantTrueLabels(t, r, 3)
		wantFinding(t, r, "outliers")
		for _, spike := range spikes {
			if !slices.ContainsFunc(r.Suspects, func(got dynainfer.Suspect) bool {
				off := math.Abs(got.Expected - spike.Expected)
				got.Expected = spike.Expected
				return got == spike && off < 4*noise
			}) {
				t.Errorf("%+v is not among the suspects %+v", spike, r.Suspects)
			}
		}
		if len(r.Suspects) > len(spikes)+2 || hasFinding(r, "unexplained") {
			t.Errorf("suspects %+v, findings %+v", r.Suspects, r.Findings)
		}
	}
}

func TestASpikeInThePrefixDoesNotMoveAForecast(t *testing.T) {
	const prefix = 15
	test := noisySpirals.unseen(30)
	data := test.data()
	for _, tr := range data.Trajectories {
		tr.States[2*(prefix-4)] += 100
	}
	forecasts := must(noisyFit().Model.Forecast(t.Context(), data, dynainfer.Query{Prefix: prefix}))
	if share := errorOfForecasts(forecasts, test, prefix) / (test.noise * test.noise); share > 1 {
		t.Errorf("the error is %.2f of the noise's variance", share)
	}
}
