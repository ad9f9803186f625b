package series

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Sensor holds the limits of what a channel shows, in the user's units. A value at one
// that is censored only says that the truth is there or beyond, so a model takes it as missing.
type Sensor struct {
	Floor   *Limit `json:"floor,omitempty"`
	Ceiling *Limit `json:"ceiling,omitempty"`
}

// Limit is one of them. One that is not censored is a zero that only noise crosses.
type Limit struct {
	Value    float64 `json:"value"`
	Censored bool    `json:"censored"`
}

// Censors reports whether v is at a censored limit.
func (s *Sensor) Censors(v float64) bool {
	return s.Floor != nil && s.Floor.Censored && v == s.Floor.Value || s.Ceiling != nil && v == s.Ceiling.Value
}

// Show holds [time, channel] values within the limits. A limit that the trajectory's own
// first rows pass is not its sensor's, and does not hold.
func (sc *Scaling) Show(values []float64, tr *Trajectory, rows int) {
	for c, s := range sc.Sensors {
		low, high := math.Inf(-1), math.Inf(1)
		if s.Floor != nil {
			low = s.Floor.Value
		}
		if s.Ceiling != nil {
			high = s.Ceiling.Value
		}
		for j := c; j < rows*sc.Channels; j += sc.Channels {
			if tr.States[j] < low-2*max(0, low-sc.Restore(sc.Low[c], c)) { // by more than noise did in training
				low = math.Inf(-1)
			} else if tr.States[j] > high {
				high = math.Inf(1)
			}
		}
		for j := c; j < len(values); j += sc.Channels {
			if values[j] < low || values[j] > high {
				values[j] = max(low, min(values[j], high))
			}
		}
	}
}

// findSensors looks for limits in data that is not on a grid.
func (sc *Scaling) findSensors(d *Data) {
	sensors := make([]Sensor, sc.Channels)
	for c := range sensors {
		if slices.ContainsFunc(sc.Angles, func(a Angle) bool { return a.Channel == c }) {
			continue
		}
		_, low, high := sampleChannel(d, statesOf, c, sc.Channels, 1)
		// Experiments often start alike, so the first samples are no evidence of a pile.
		values, _, _ := sampleChannel(d, func(tr *Trajectory) []float64 { return tr.States[sc.Channels:] }, c, sc.Channels, 1)
		slices.Sort(values)
		piles := pilesAtEnds(values, low, high)
		if piles[1] {
			sensors[c].Ceiling = &Limit{high, true}
		}
		// A pile at zero is as likely to be true: nothing left, or nothing yet.
		if piles[0] && low != 0 {
			sensors[c].Floor = &Limit{low, true}
		} else if low >= -tuning.BelowZero*(high-low) && low < tuning.NearZero*(high-low) && !sc.Log {
			sensors[c].Floor = &Limit{}
		}
	}
	if slices.ContainsFunc(sensors, func(s Sensor) bool { return s != Sensor{} }) {
		sc.Sensors = sensors
	}
}

// pilesAtEnds reports whether sorted values repeat their least, and their greatest, far
// more often than rounding makes them repeat any other.
func pilesAtEnds(values []float64, low, high float64) (piles [2]bool) {
	var ends [2]int
	longest, inner := 0, 0
	for len(values) > 0 {
		run := 1
		for run < len(values) && values[run] == values[0] {
			run++
		}
		switch values[0] {
		case low:
			ends[0] = run
		case high:
			ends[1] = run
		default:
			longest, inner = max(longest, run), inner+run
		}
		values = values[run:]
	}
	for i, count := range ends {
		piles[i] = count >= tuning.PileRatio*max(longest, 1) && count <= inner
	}
	return piles
}
