package dynainfer_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// These tests run on synctest's clock, which moves only while Progress sleeps.
const timeLimit = 100 * time.Second

// slowFit fits the noisy spirals, and calls a hook with the number of each report of progress.
func slowFit(ctx context.Context, s dynainfer.Settings, hook func(report int)) (r *dynainfer.Result, reports int, err error) {
	s.Threads, s.Progress = 1, func(dynainfer.Progress) {
		hook(reports)
		reports++
	}
	r, err = dynainfer.Fit(ctx, noisySpirals.data(), linear(s))
	return r, reports, err
}

func unhurriedFit(t *testing.T) (r *dynainfer.Result, reports int) {
	r, reports, err := slowFit(t.Context(), dynainfer.Settings{}, func(int) {})
	return must(r, err), reports
}

func TestAFitWithinFourFifthsOfMaxTimeIsNotChangedByIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const needed = timeLimit * 79 / 100
		want, n := unhurriedFit(t)
		for name, slow := range map[string][2]int{"throughout": {0, n}, "at first": {0, 1}, "halfway": {n / 2, n/2 + 3}, "late": {n * 9 / 10, n}} {
			got, _, err := slowFit(t.Context(), dynainfer.Settings{MaxTime: timeLimit}, func(report int) {
				if slow[0] <= report && report < slow[1] {
					time.Sleep(needed / time.Duration(slow[1]-slow[0]))
				}
			})
			if sameFit(t, "being slow "+name, must(got, err), want); hasFinding(got, "max-time") {
				t.Errorf("being slow %s gives the findings %+v", name, got.Findings)
			}
		}
	})
}

func TestAFitThatIsCutSaysSoAndEndsInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, n := unhurriedFit(t)
		began := time.Now()
		r, _, err := slowFit(t.Context(), dynainfer.Settings{MaxTime: timeLimit}, func(int) { time.Sleep(timeLimit * 3 / 2 / time.Duration(n)) })
		wantFinding(t, must(r, err), "max-time")
		if took := time.Since(began); r.Stopped != "max-time" || took > timeLimit*11/10 {
			t.Errorf("stopped by %q after %v", r.Stopped, took)
		}
	})
}

func TestAFitInterruptedAfterMaxTimeResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, n := unhurriedFit(t)
		interrupted := 0
		for eighth := range 8 {
			for _, later := range []int{0, 1} {
				s, late := dynainfer.Settings{MaxTime: timeLimit}, n*eighth/8
				s.Checkpoint = func(state dynainfer.Arrays) error {
					s.Resume = state
					return nil
				}
				ctx, cancel := context.WithCancel(t.Context())
				_, _, err := slowFit(ctx, s, func(report int) {
					if report == late {
						time.Sleep(timeLimit)
					}
					if report == late+later {
						cancel()
					}
				})
				if cancel(); !errors.Is(err, context.Canceled) {
					must(0, err) // it finished first
					continue
				}
				interrupted++
				if _, _, err := slowFit(t.Context(), s, func(int) {}); err != nil {
					t.Errorf("out of time at report %d of %d, and interrupted %d later: %v", late, n, later, err)
				}
			}
		}
		if interrupted < 4 {
			t.Errorf("only %d fits were interrupted", interrupted)
		}
	})
}
