package series

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Opening is an interval of length Instant before all others, in which an equation sets some
// states. As a step like any other, it makes what they are set to a part of the likelihood.
type Opening struct {
	States int  `json:"states"`  // how many it sets
	AtZero bool `json:"at_zero"` // it is at time 0, and not at the first sample
}

// Instant is too short for any rate to show, and marks the opening.
const Instant = 1e-20

// open replaces the first knot by the opening. It returns the next sample to be placed.
func (k *knots) open(o *Opening) (next int) {
	if o == nil {
		return 1
	}
	k.times, k.sample, k.dt = append(k.times, k.times[0]), append(k.sample[:0], num.Absent, 0), append(k.dt, Instant)
	if !o.AtZero || k.times[0] <= 0 {
		return 1
	}
	k.times[0], k.times[1], k.sample[1] = 0, 0, num.Absent
	return 0
}

// checkOpening refuses trajectories that a start at time 0 says nothing of.
func (sc *Scaling) checkOpening(d *Data) error {
	for i := 0; sc.Opening != nil && sc.Opening.AtZero && sc.MaxStep > 0 && i < len(d.Trajectories); i++ {
		if first := d.Trajectories[i].Times[0]; first < 0 || sc.Steps(0, first) > tuning.LongestBridge {
			return fault.New(fault.ErrData, "the equations state a start at time 0, but trajectory %s begins at %v; count its time from that start", d.Name(i), first)
		}
	}
	return nil
}
