package dynainfer_test

import (
	"reflect"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestHoldoutScoresAgainstBaselinesAndLeavesTheModelAlone(t *testing.T) {
	r, plain := fitLinear(noisySpirals.data(), dynainfer.Settings{Holdout: 0.25}), noisyFit()
	if r.Holdout == nil || plain.Holdout != nil {
		t.Fatalf("the holdout is %+v when asked for, and %+v when not", r.Holdout, plain.Holdout)
	}
	// No forecast can beat the noise in what it is scored against.
	h, floor := r.Holdout, noisySpirals.noise*noisySpirals.noise
	if h.Trajectories != 6 || h.MSE < 0.7*floor || h.MSE > 2*floor || h.AllInOneMSE < 20*floor || h.LastValueMSE < 200*floor {
		t.Errorf("%+v, with noise of variance %.2g", h, floor)
	}
	if !reflect.DeepEqual(r.Assignments, plain.Assignments) || r.TrainMSE != plain.TrainMSE {
		t.Error("asking for a holdout changed the fit")
	}
}

func TestHeldOutTrajectoriesAreNotSeen(t *testing.T) {
	// No two are alike, so only a fit that has seen one can forecast it.
	unlike := spirals{speeds: []float64{0.6, 0.8, 1, 1.2, 1.4, 1.6, 1.8, 2}, count: 8}
	r := fitLinear(unlike.data(), dynainfer.Settings{Envs: 6, Holdout: 0.25, Hidden: dynainfer.None})
	if r.Holdout.MSE < 0.1 {
		t.Errorf("%+v", r.Holdout)
	}
}
