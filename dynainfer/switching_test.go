package dynainfer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// splicing makes some trajectories trade the slowest speed and the fastest at half time.
func splicing(s spirals, spliced ...int) spirals {
	s.vary = func(speed float64, i, k int) float64 {
		if slices.Contains(spliced, i) && k >= spiralSamples/2 {
			return slices.Min(s.speeds) + slices.Max(s.speeds) - speed
		}
		return speed
	}
	return s
}

func switches(a dynainfer.Assignment) bool { return a.Switches }

func TestAFitFlagsSplicesAndIsNotBentByThem(t *testing.T) {
	cleanAndNoisy(t, func(t *testing.T, s spirals, plain *dynainfer.Result) {
		spliced := []int{9, 20}
		settings := dynainfer.Settings{Hidden: dynainfer.None}
		if s.noise == 0 {
			settings.Envs = 3 // without noise, the least bend from a splice can pass for an environment
		}
		r := fitLinear(splicing(s, spliced...).data(), settings)
		wantFinding(t, r, "switching", spliced...)
		if got := positions(r.Assignments, switches); !slices.Equal(got, spliced) || len(r.Model.Envs()) != 3 {
			t.Errorf("%v switch among %d environments, want %v among 3", got, len(r.Model.Envs()), spliced)
		}
		test, q := s.unseen(30).data(), dynainfer.Query{Prefix: 10}
		got, want := must(r.Model.Evaluate(t.Context(), test, q)), must(plain.Model.Evaluate(t.Context(), test, q))
		if *got.ARI != 1 || got.AfterMSE > 2*want.AfterMSE+1e-5 {
			t.Errorf("whole series have ARI %.2f and error %.2g, but %.2g after a fit without splices", *got.ARI, got.AfterMSE, want.AfterMSE)
		}
	})
}

func TestAModelFlagsNewSplicesAndNoWholeSeries(t *testing.T) {
	cleanAndNoisy(t, func(t *testing.T, s spirals, r *dynainfer.Result) {
		spliced := []int{0, 5, 33, 59}
		assignments := must(r.Model.Assign(t.Context(), splicing(s.unseen(60), spliced...).data(), dynainfer.Query{}))
		if got := positions(assignments, switches); !slices.Equal(got, spliced) {
			t.Errorf("%v switch, want %v", got, spliced)
		}
	})
}

func TestASegmentHasItsTimeAndEnvironment(t *testing.T) {
	cleanAndNoisy(t, func(t *testing.T, s spirals, r *dynainfer.Result) {
		data := splicing(s.unseen(30), 0, 5).data()
		_, segments, err := r.Model.Segments(t.Context(), data, dynainfer.Query{})
		for i, envs := range map[int][2]int{0: {0, 2}, 5: {2, 0}} {
			own := segments[i]
			if err != nil || len(own) != 2 || own[0].Env != envs[0] || own[1].Env != envs[1] || own[0].To != own[1].From || own[1].To != spiralSamples {
				t.Fatalf("trajectory %d has %+v, %v", i, own, err)
			}
			if change := own[1]; change.Earliest > spiralSamples/2 || change.Latest < spiralSamples/2 || change.Latest-change.Earliest > 4 || change.Probability < 0.99 {
				t.Errorf("trajectory %d changes by %+v", i, change)
			}
		}
		data.Trajectories = data.Trajectories[:1]
		if scores := must(r.Model.Evaluate(t.Context(), data, dynainfer.Query{Prefix: 24})); scores.AfterMSE > 4*squared(s.noise)+1e-4 {
			t.Errorf("a forecast from after the change has the error %.2g", scores.AfterMSE)
		}
	})
}

func TestSwitchesCanBeForbidden(t *testing.T) {
	r := fitLinear(splicing(noisySpirals, 9, 20).data(), dynainfer.Settings{Switches: dynainfer.Off, Hidden: dynainfer.None})
	if len(r.Segments) > 0 || slices.ContainsFunc(r.Assignments, switches) {
		t.Errorf("segments %v", r.Segments)
	}
}

func TestOneLongRecordingHasItsRegimesFound(t *testing.T) {
	const samples, stay = 600, 100
	tr, rng, angle := dynainfer.Trajectory{}, random(0), 0.0
	for k := range samples {
		tr.Times, tr.States = append(tr.Times, float64(k)), append(tr.States, math.Cos(angle)+0.02*rng.NormFloat64(), math.Sin(angle)+0.02*rng.NormFloat64())
		angle += []float64{0.3, 0.5}[k/stay%2]
	}
	r := fitLinear(&dynainfer.Dataset{Channels: []string{"x", "y"}, Trajectories: []dynainfer.Trajectory{tr}}, dynainfer.Settings{})
	if len(r.Segments[0]) != samples/stay || len(r.Model.Envs()) != 2 {
		t.Fatalf("%d environments, in %+v", len(r.Model.Envs()), r.Segments[0])
	}
	for i, s := range r.Segments[0] {
		if max(s.From-i*stay, i*stay-s.From) > 2 || s.Env != i%2 {
			t.Errorf("segment %d is %+v", i, s)
		}
	}
}
