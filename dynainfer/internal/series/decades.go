package series

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Decades describes samples that thin out in proportion to the time since the start. At a time t
// after it, a step may be as long as First + Growth·t.
type Decades struct {
	First  float64 `json:"first"`
	Growth float64 `json:"growth"`
}

// findDecades returns nil unless the gaps span decades, and their shares of the elapsed time do not.
func findDecades(trajectories []*Trajectory, gaps []float64) *Decades {
	var firsts, shares []float64
	for _, tr := range trajectories {
		firsts = append(firsts, tr.Times[1]-tr.Times[0])
		for k := 2; k < len(tr.Times); k++ {
			shares = append(shares, (tr.Times[k]-tr.Times[k-1])/(tr.Times[k-1]-tr.Times[0]))
		}
	}
	spread := func(values []float64) float64 { return num.Quantile(values, 0.9) / num.Quantile(values, 0.1) }
	if shares == nil || spread(gaps) < max(tuning.UnevenGaps, num.Square(spread(shares))) {
		return nil
	}
	return &Decades{tuning.LongestStep * num.Quantile(firsts, 0.5), tuning.LongestStep * num.Quantile(shares, 0.5)}
}

// Steps returns how many of the longest lie between two times, which count from the start.
func (sc *Scaling) Steps(from, gap float64) float64 {
	if d := sc.Decades; d != nil {
		return math.Log1p(d.Growth*gap/(d.First+d.Growth*from)) / math.Log1p(d.Growth)
	}
	return gap / sc.MaxStep
}

// piece returns the end and the length of the jth of so many pieces of a gap, from 1 on.
func (sc *Scaling) piece(from, gap, j, pieces float64) (end, length float64) {
	d := sc.Decades
	if d == nil || pieces == 1 {
		return gap * j / pieces, gap / pieces
	}
	origin := d.First/d.Growth + from
	at := func(j float64) float64 { return origin * math.Expm1(math.Log1p(gap/origin)*j/pieces) }
	return at(j), at(j) - at(j-1)
}

// Speeds returns a typical rate for each channel, scaled: that with which it first leaves its start.
func (sc *Scaling) Speeds(d *Data) []float64 {
	return num.Map(num.UpTo(sc.Channels), func(c int) float64 {
		return num.Quantile(num.Map(num.Spread(len(d.Trajectories), tuning.TimingTrajectories), func(i int) float64 {
			tr, start, k := d.Trajectories[d.Order()[i]], math.NaN(), 0
			for ; k < len(tr.Times)-1; k++ {
				if v := sc.State(tr.States[k*sc.Channels+c], c); math.IsNaN(start) {
					start = v
				} else if math.Abs(v-start) > tuning.PlainDeparture {
					break
				}
			}
			return sc.TimeUnit / max(tr.Times[k]-tr.Times[0], sc.Decades.First)
		}), 0.5)
	})
}
