package dynainfer_test

import (
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestOneMistypedTimeDoesNotCostAFit(t *testing.T) {
	for _, typo := range []struct {
		trajectory, sample int
		time               float64
	}{{0, spiralSamples - 1, 1e9}, {777, spiralSamples - 1, 1e9}, {1199, 0, -1e9}} {
		data, reports := spirals{speeds: cleanSpirals.speeds, count: 1200}.data(), 0
		data.Trajectories[typo.trajectory].Times[typo.sample] = typo.time
		_, err := dynainfer.Fit(t.Context(), data, linear(dynainfer.Settings{Envs: 3, Progress: func(dynainfer.Progress) { reports++ }}))
		if err != nil && reports > 0 {
			t.Errorf("%+v is refused only after %d reports of progress: %v", typo, reports, err)
		}
	}
}

func TestASpikeIsFoundWhateverTheFirstIntervalIs(t *testing.T) {
	const spiky, sample = 4, 20
	data := noisySpirals.data()
	tr := &data.Trajectories[spiky]
	tr.Times[0] = -200 * spiralStep
	tr.States[2*sample] += 0.6
	r := fitLinear(data, dynainfer.Settings{Hidden: dynainfer.None})
	if !slices.ContainsFunc(r.Suspects, func(s dynainfer.Suspect) bool { return s.Trajectory == spiky && s.Sample == sample && s.Channel == 0 }) {
		t.Errorf("the suspects are %+v", r.Suspects)
	}
}
