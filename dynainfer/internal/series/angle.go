package series

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Angle is a channel that wraps. A model has it in radians, and lets it count on past a turn.
type Angle struct {
	Channel int     `json:"channel"`
	Period  float64 `json:"period"`
	Low     float64 `json:"low"` // where the user's values begin
}

// findAngle reports whether a channel fills a turn, and jumps only from one end of it to the other.
func findAngle(d *Data, channel int, low, high float64) (Angle, bool) {
	for _, period := range []float64{2 * math.Pi, 360} {
		for _, start := range []float64{0, -period / 2} {
			if max(math.Abs(low-start), math.Abs(high-start-period)) > tuning.AngleEnds*period {
				continue
			}
			var steps [3]int // by thirds of a turn
			for _, tr := range d.Trajectories {
				for j := len(d.Channels) + channel; j < len(tr.States); j += len(d.Channels) {
					if step := math.Abs(tr.States[j] - tr.States[j-len(d.Channels)]); !math.IsNaN(step) {
						steps[min(int(3*step/period), 2)]++
					}
				}
			}
			if steps[2] > 1 && steps[2] > tuning.WrapRatio*steps[1] && steps[0] > steps[2] {
				return Angle{channel, period, start}, true
			}
		}
	}
	return Angle{}, false
}

// Nearest returns the value of channel c that means the same as v, and is nearest to another.
func (sc *Scaling) Nearest(v, other float64, c int) float64 {
	for _, a := range sc.Angles {
		if a.Channel == c {
			return v - a.Period*math.Round((v-other)/a.Period)
		}
	}
	return v
}

// Wrap brings the angles of [time, channel] values into the user's turn. Their bands move with them.
func (sc *Scaling) Wrap(values []float64, bands ...[]float64) {
	bands = slices.DeleteFunc(bands, func(b []float64) bool { return b == nil })
	for _, a := range sc.Angles {
		for j := a.Channel; j < len(values); j += sc.Channels {
			turns := a.Period * math.Floor((values[j]-a.Low)/a.Period)
			values[j] -= turns
			for _, band := range bands {
				band[j] -= turns
			}
		}
	}
}

func (sc *Scaling) unwrap(s *Series) {
	for _, a := range sc.Angles {
		last := num.Missing
		for cell := a.Channel; cell < len(s.X); cell += s.Size {
			if v := &s.X[cell]; !num.IsMissing(*v) {
				if !num.IsMissing(last) {
					*v = nearestTurn(*v, last)
				}
				last = *v
			}
		}
	}
}

// TurnToward shifts the angles of a series' last knot by whole turns, to lie nearest to a state.
func (sc *Scaling) TurnToward(s *Series, state []float32) {
	for _, a := range sc.Angles {
		v := &s.Row(s.X, s.Intervals())[a.Channel]
		*v = nearestTurn(*v, state[a.Channel])
	}
}

func nearestTurn(v, other float32) float32 {
	return v - float32(2*math.Pi*math.Round(float64(v-other)/(2*math.Pi)))
}
