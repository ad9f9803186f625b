package dynainfer_test

import (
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
