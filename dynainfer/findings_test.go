package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// This is the quiet half of every detector's test.
func TestPlainDataRaisesNoFlag(t *testing.T) {
	cleanAndNoisy(t, func(t *testing.T, _ spirals, r *dynainfer.Result) {
		wantTrueLabels(t, r, 3)
		flagged := positions(r.Assignments, func(a dynainfer.Assignment) bool { return a.Switches || a.Unexplained })
		// Gaussian noise passes four deviations once in 16,000 values.
		others := slices.DeleteFunc(slices.Clone(r.Findings), func(f dynainfer.Finding) bool { return f.Kind == "outliers" && len(r.Suspects) == 1 })
		if len(others) > 0 || len(flagged) > 0 || len(r.Suspects) > min(1, len(r.Model.Info().Noise)) {
			t.Errorf("findings %+v, flags on %v, suspects %+v", r.Findings, flagged, r.Suspects)
		}
	})
}

func TestForecastsNoBetterThanTheLastValueAreReported(t *testing.T) {
	// Every spiral stops turning where its forecast begins, which no rate of the state can say.
	stopping := spirals{speeds: []float64{2}, count: 12, vary: func(speed float64, _, k int) float64 {
		if k >= spiralSamples/3-1 {
			return 0
		}
		return speed
	}}
	wantFinding(t, fitLinear(stopping.data(), dynainfer.Settings{Strategy: dynainfer.AllInOne}), "no-skill")
}

func TestStartsThatPredictTheLabelsAreReported(t *testing.T) {
	apart := cleanSpirals
	apart.start = func(radius, angle float64, i int) (float64, float64) { return radius, 2*float64(i%3) + angle/20 }
	r := fitLinear(apart.data(), dynainfer.Settings{})
	wantTrueLabels(t, r, 3)
	wantFinding(t, r, "starts-predict-labels")
}

func TestATrajectoryThatFitsNoEnvironmentIsReported(t *testing.T) {
	const stray = 7
	s := noisySpirals
	s.count, s.vary = 60, func(speed float64, i, _ int) float64 {
		if i == stray {
			return 2.3
		}
		return speed
	}
	r := fitLinear(s.data(), dynainfer.Settings{Strategy: dynainfer.Oracle})
	wantFinding(t, r, "unexplained", stray)
	if !r.Assignments[stray].Unexplained {
		t.Errorf("its assignment is %+v", r.Assignments[stray])
	}
}

func TestNewDynamicsAreUnexplainedAndKnownOnesAreNot(t *testing.T) {
	cleanAndNoisy(t, func(t *testing.T, s spirals, r *dynainfer.Result) {
		s.speeds = []float64{1, 3, 2, -1}
		data, q := s.unseen(8).data(), dynainfer.Query{Prefix: spiralSamples}
		got := positions(must(r.Model.Assign(t.Context(), data, q)), func(a dynainfer.Assignment) bool { return a.Unexplained })
		if counted := must(r.Model.Evaluate(t.Context(), data, q)).Unexplained; !slices.Equal(got, []int{1, 3, 5, 7}) || counted != 4 {
			t.Errorf("%v are unexplained and %d are counted, want the four odd ones", got, counted)
		}
	})
}

func growth(i int, t float64) []float64 { return []float64{(1 + float64(i)/10) * math.Exp(0.2*t)} }

func TestATrainingForecastOutOfRangeIsReported(t *testing.T) {
	// The last starts high, and goes unmeasured once it passes the others.
	data := sampled(7, 12, growth)
	for k := range data.Trajectories[6].States {
		if data.Trajectories[6].States[k] *= 3; k > 4 {
			data.Trajectories[6].States[k] = math.NaN()
		}
	}
	wantFinding(t, fitLinear(data, dynainfer.Settings{}), "out-of-range", 6)
}

func TestForecastsOutOfRangeAreFlaggedAndRunawaysHeld(t *testing.T) {
	m := fitLinear(sampled(6, 12, growth), dynainfer.Settings{}).Model
	low, high := growth(0, 0)[0], growth(5, 11)[0]
	for _, c := range []struct {
		samples, flagged int
		last             float64
	}{
		{12, 0, growth(0, 11)[0]},
		{20, 1, growth(0, 19)[0]},
		{60, 1, high + (high-low)/4},
	} {
		data := sampled(1, c.samples, growth)
		f, counted := must(m.Forecast(t.Context(), data, dynainfer.Query{}))[0], must(m.Evaluate(t.Context(), data, dynainfer.Query{})).OutOfRange
		if last := f.States[c.samples-1]; f.OutOfRange != (c.flagged == 1) || counted != c.flagged || math.Abs(last/c.last-1) > 0.02 {
			t.Errorf("%d samples: out of range %v, counted %d, ends at %.4g; want %d and %.4g", c.samples, f.OutOfRange, counted, last, c.flagged, c.last)
		}
	}
}
