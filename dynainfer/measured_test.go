package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

var oneSpiral = spirals{speeds: []float64{1}, count: 24}

// measuredBy returns the data with each value as a sensor gives it.
func measuredBy(d *dynainfer.Dataset, sensor func(v float64, trajectory int) float64) *dynainfer.Dataset {
	for i, tr := range d.Trajectories {
		for j, v := range tr.States {
			tr.States[j] = sensor(v, i)
		}
	}
	return d
}

func bandWidth(f dynainfer.Forecast, cell int) float64 { return f.Upper[cell] - f.Lower[cell] }

func TestANoisierSensorIsNoEnvironmentAndGetsAWiderBand(t *testing.T) {
	rng := random(1)
	sensor := func(v float64, i int) float64 { return v + []float64{0.01, 0.15}[i%2]*rng.NormFloat64() }
	r := fitLinear(measuredBy(oneSpiral.data(), sensor), dynainfer.Settings{})
	wantTrueLabels(t, r, 1)
	f := must(r.Model.Forecast(t.Context(), measuredBy(oneSpiral.unseen(2).data(), sensor), dynainfer.Query{Prefix: 15, Band: 0.9}))
	if ratio := bandWidth(f[1], 32) / bandWidth(f[0], 32); ratio < 6 || ratio > 30 || len(r.Suspects) > 0 {
		t.Errorf("the noisy sensor's band is %.1f times as wide, want about 15; the suspects are %+v", ratio, r.Suspects)
	}
}

// assay falls a hundredfold, with an error of a tenth of each value.
func assay(draw uint64) *dynainfer.Dataset {
	rng := random(draw)
	return sampled(24, 14, func(i int, t float64) []float64 {
		return []float64{(5 + float64(i%5)) * math.Exp(-[]float64{0.3, 0.4}[i%2]*t) * (1 + 0.1*rng.NormFloat64())}
	})
}

func TestNoiseInProportionGivesBandsInProportionThatStayPositive(t *testing.T) {
	r := fitLinear(assay(1), dynainfer.Settings{})
	if len(r.Model.Envs()) != 2 || r.Assignments[0].Env == r.Assignments[1].Env {
		t.Fatalf("the environments are %v", r.Model.Envs())
	}
	f := must(r.Model.Forecast(t.Context(), assay(2), dynainfer.Query{Prefix: 6, Band: 0.9, Until: new(60.0)}))[0]
	if early, late := bandWidth(f, 1), bandWidth(f, 13); late > early/8 || slices.Min(f.Lower) < 0 {
		t.Errorf("the band is %.2g wide at first and %.2g at the end, and reaches %.2g", early, late, slices.Min(f.Lower))
	}
}

func TestASaturatedValueIsCensored(t *testing.T) {
	const ceiling = 1.1
	noisy := oneSpiral
	noisy.noise = 0.02
	clipped := func(v float64, _ int) float64 { return min(v, ceiling) }
	r := fitLinear(measuredBy(noisy.data(), clipped), dynainfer.Settings{})
	wantTrueLabels(t, r, 1)
	test := measuredBy(noisy.unseen(12).data(), clipped)
	if scores := must(r.Model.Evaluate(t.Context(), test, dynainfer.Query{Prefix: 12})); scores.AfterMSE > 3*squared(noisy.noise) {
		t.Errorf("the error is %.2g", scores.AfterMSE)
	}
	for _, f := range must(r.Model.Forecast(t.Context(), test, dynainfer.Query{Band: 0.9})) {
		if slices.Max(f.Upper) > ceiling {
			t.Fatalf("a band reaches %v", slices.Max(f.Upper))
		}
	}
}

func TestAFillValueCostsOnlyItsOwnCell(t *testing.T) {
	data := noisySpirals.data()
	data.Trajectories[3].States[21] = 9.97e36
	r := fitLinear(data, dynainfer.Settings{})
	if wantTrueLabels(t, r, 3); len(r.Suspects) != 1 || r.Suspects[0].Sample != 10 {
		t.Errorf("the suspects are %+v", r.Suspects)
	}
}

func TestPlainNoiseListsNoOutliers(t *testing.T) {
	// So many values pass four deviations a few times by chance.
	if r := fitLinear(noisySpirals.unseen(1500).data(), dynainfer.Settings{}); len(r.Suspects) > 0 {
		t.Errorf("the suspects are %+v", r.Suspects)
	}
}

func TestTheOrderOfTheTrajectoriesChangesNothing(t *testing.T) {
	for _, count := range []int{24, 300} { // all of them, and a sample
		data := noisySpirals.unseen(count).data()
		want := fitLinear(data, dynainfer.Settings{})
		slices.Reverse(data.Trajectories)
		got := fitLinear(data, dynainfer.Settings{})
		slices.Reverse(got.Assignments)
		if !slices.EqualFunc(got.Assignments, want.Assignments, func(a, b dynainfer.Assignment) bool { return a.Loss == b.Loss && a.Env == 2-b.Env }) {
			t.Errorf("of %d, the first assignment is %+v, and was %+v", count, got.Assignments[0], want.Assignments[0])
		}
	}
}

func TestAskingForTheCountThatIsFoundChangesNothing(t *testing.T) {
	data := scattered(noisySpirals).data()
	found := fitLinear(data, dynainfer.Settings{})
	if asked := fitLinear(data, dynainfer.Settings{Envs: len(found.Model.Envs())}); !slices.Equal(asked.Assignments, found.Assignments) {
		t.Errorf("the first assignment is %+v, and was %+v", asked.Assignments[0], found.Assignments[0])
	}
	least := slices.MinFunc(found.Evidence, func(a, b dynainfer.Evidence) int { return int(math.Copysign(1, a.Score-b.Score)) })
	if least.Envs != len(found.Model.Envs()) {
		t.Errorf("there are %d environments, but the evidence is %v", len(found.Model.Envs()), found.Evidence)
	}
}

func TestACountNearItsThresholdIsUnstable(t *testing.T) {
	if plain := noisyFit(); plain.Counts[3] < 0.95 || hasFinding(plain, "unstable") {
		t.Errorf("three plain environments have the counts %v", plain.Counts)
	}
	// Somewhere between one environment and two, resamples must disagree.
	for gap := 0.004; gap < 0.03; gap *= 1.1 {
		r := fitLinear(spirals{speeds: []float64{1, 1 + gap}, count: 24, noise: 0.05}.data(), dynainfer.Settings{})
		if hasFinding(r, "unstable") {
			if r.Counts[1] < 0.15 || r.Counts[2] < 0.15 {
				t.Errorf("at a gap of %.3f the counts are %v", gap, r.Counts)
			}
			return
		}
	}
	t.Error("no count was called unstable")
}

func TestAForecastInfersItsOwnCode(t *testing.T) {
	each := spirals{speeds: []float64{1, 2}, count: 40, noise: 0.01}
	each.vary = func(speed float64, i, _ int) float64 { return speed + 0.05*random(uint64(1000+i)).NormFloat64() }
	r := fitLinear(each.data(), dynainfer.Settings{})
	test, q := each.unseen(60).data(), dynainfer.Query{Prefix: 10, Band: 0.9}
	// Under its environment's speed the angle would be off by 0.05 for each unit of time, which gives 0.015.
	if scores := must(r.Model.Evaluate(t.Context(), test, q)); scores.AfterMSE > 0.002 {
		t.Errorf("with %d environments the error is %.2g", len(r.Model.Envs()), scores.AfterMSE)
	}
	if share := coverage(t, r.Model, test, q); share < 0.8 || share > 0.98 {
		t.Errorf("the bands cover %.2f", share)
	}
}
