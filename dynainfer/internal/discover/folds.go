package discover

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// unseen holds, for trajectories that were trained on, their environment as it is learned without them.
type unseen map[*series.Trajectory]*model.Dynamics

// crossFit refits a trial of many states without each fold in turn. Each weight takes a little of its own
// data's noise, and summed over many channels that makes new trajectories look faulty beside the old.
func (f *fit) crossFit(t *train.Trial) unseen {
	if !t.Loss.Noise().IsDiagonal() || f.Hurried() {
		return nil
	}
	out, order, sizes := unseen{}, num.UpTo(len(t.Tracks)), t.Sizes()
	slices.SortStableFunc(order, func(a, b int) int { return t.Labels[a] - t.Labels[b] })
	for fold := range min(tuning.Folds, len(order)) {
		var kept, held []int
		for at, i := range order {
			if at%tuning.Folds == fold && sizes[t.Labels[i]] > 1 {
				held = append(held, i)
			} else {
				kept = append(kept, i)
			}
		}
		slices.Sort(kept)
		without := t.Keep(kept).Clone()
		f.Train(without, tuning.CrossFitting)
		alone := num.Map(num.UpTo(t.Envs), func(env int) *model.Dynamics { return without.WithEnvs([]int{env}) })
		for _, i := range held {
			out[f.data.Trajectories[t.Tracks[i].Source]] = alone[t.Labels[i]]
		}
	}
	return out
}
