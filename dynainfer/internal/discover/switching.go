package discover

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// dropSwitching takes the tracks that change environment out of training, where they
// would bend the dynamics, raise the noise or keep an environment to themselves.
func (f *fit) dropSwitching(t *train.Trial) *train.Trial {
	for pass := 0; pass < tuning.SwitchPasses && f.Strategy == Infer && t.Trainer.Converges() && !f.Hurried(); pass++ {
		m, sizes, kept := f.calibrate(t), t.Sizes(), num.UpTo(len(t.Tracks))
		m.Calibration.Limit = 0
		segments := m.Segments(f.Engine, t.Score(f.Engine))
		for _, u := range t.Units {
			i, label := u.Members[0], t.LabelOf(u)
			if needed := u.Pinned || len(u.Members) > 1 || f.Envs > 0 && sizes[label] == 1; !needed && segments[i] != nil {
				sizes[label]--
				kept[i] = num.Absent
			}
		}
		kept = slices.DeleteFunc(kept, func(i int) bool { return i == num.Absent })
		// Where many seem to switch, it is the model that is wrong.
		if dropped := len(t.Tracks) - len(kept); dropped == 0 || float64(dropped) > tuning.MostSwitching*float64(len(t.Tracks)) {
			break
		}
		t = t.Keep(kept)
		for env := t.Envs - 1; env >= 0; env-- {
			if sizes[env] == 0 {
				t.Dissolve(env, 0)
			}
		}
		f.Train(t, tuning.Absorbing)
	}
	return t
}
