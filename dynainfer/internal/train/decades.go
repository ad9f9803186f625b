package train

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// lengthen starts a network on times that span decades. It fits the heads of the tracks, where
// the fastest rates show, and then ever more of them. Over a long interval, a slow rate that had
// not been learned on a slightly shorter one would run away.
func (m secondOrder) lengthen(s *Session, t *Trial) {
	const stages = tuning.Lengthenings
	for stage := 2; stage < stages; stage++ {
		head := *t
		head.Tracks = num.Map(t.Tracks, func(whole loss.Track) loss.Track {
			n := num.CeilDiv(whole.Intervals()*stage, stages)
			part := whole.Part(0, n)
			part.HeldFrom, part.HeldTo = min(whole.HeldFrom, n), min(whole.HeldTo, n)
			return part
		})
		m.Train(s, &head, tuning.Lengthening, nil)
	}
}
