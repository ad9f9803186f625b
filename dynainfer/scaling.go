package dynainfer

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"
)

// scaling maps the user's units to the model's, in which each channel has unit
// variance and a typical rate is 1, and decides at which times states are kept.
type scaling struct {
	Channels int  `json:"channels"`
	Inputs   int  `json:"inputs"` // the data's own, without time
	Points   int  `json:"points"`
	Log      bool `json:"log"`
	Time     bool `json:"time_input"`
	// Mean and Scale cover the channels, the inputs, and time if it is an input.
	Mean  []float64 `json:"mean"`
	Scale []float64 `json:"scale"`
	Low   []float64 `json:"low"` // range of each channel, scaled
	High  []float64 `json:"high"`

	TimeUnit float64 `json:"time_unit"` // the user's time for one of the model's
	Stride   int     `json:"stride"`    // typical samples between knots
	Step     float64 `json:"step"`      // typical time between knots
	MinStep  float64 `json:"min_step"`  // closer samples are skipped
	MaxStep  float64 `json:"max_step"`  // longer gaps are divided
	Change   float64 `json:"change"`    // typical change of a value between knots, scaled
}

const (
	// surveyValues bounds how much of a large data set sets its scaling.
	surveyValues = 1 << 19
	maxMagnitude = 1e100
	// Series longer than denseSamples are thinned toward thinnedSamples, as long
	// as a step changes a value by less than thinnedChange.
	denseSamples   = 150
	thinnedSamples = 100
	thinnedChange  = 0.25
)

func measureScaling(d *Dataset, s *Settings) (*scaling, error) {
	sc := &scaling{Channels: len(d.Channels), Inputs: len(d.Inputs), Points: d.Points(), Log: s.Log, Time: s.TimeInput}
	if err := sc.checkValues(d); err != nil {
		return nil, err
	}
	for c, name := range d.Channels {
		values, low, high := sc.survey(d, c, sc.Channels, statesOf)
		if len(values) == 0 {
			return nil, fmt.Errorf("channel %q has no measured value; leave it out", name)
		}
		for i, v := range values {
			values[i] = sc.warp(v)
		}
		sc.addChannel(values, s.Unscaled)
		sc.Low, sc.High = append(sc.Low, sc.state(low, c)), append(sc.High, sc.state(high, c))
	}
	for c := range d.Inputs {
		values, _, _ := sc.survey(d, c, sc.Inputs, func(tr *Trajectory) []float64 { return tr.Inputs })
		sc.addChannel(values, s.Unscaled)
	}
	if sc.Time {
		values, _, _ := (&scaling{Points: 1}).survey(d, 0, 1, func(tr *Trajectory) []float64 { return tr.Times })
		sc.addChannel(values, s.Unscaled)
	}
	return sc, sc.measureTime(d, s.Unscaled)
}

// checkValues refuses values that the model cannot take.
func (sc *scaling) checkValues(d *Dataset) error {
	for i := range d.Trajectories {
		tr, measured := &d.Trajectories[i], false
		for j, v := range tr.States {
			if math.Abs(v) > maxMagnitude || sc.Log && v <= 0 {
				need := fmt.Sprintf("the limit is ±%g", maxMagnitude)
				if math.Abs(v) <= maxMagnitude {
					need = "a logarithm needs positive values"
				}
				return fmt.Errorf("trajectory %s: %q is %g at sample %d; %s", d.name(i), d.Channels[j/sc.Points%sc.Channels], v, j/sc.Points/sc.Channels, need)
			}
			measured = measured || !math.IsNaN(v)
		}
		if !measured {
			return fmt.Errorf("trajectory %s has no measured value", d.name(i))
		}
		for j := range sc.Inputs * sc.Points {
			at := j
			for at < len(tr.Inputs) && math.IsNaN(tr.Inputs[at]) {
				at += sc.Inputs * sc.Points
			}
			if at >= len(tr.Inputs) {
				return fmt.Errorf("trajectory %s has no value of input %q", d.name(i), d.Inputs[j/sc.Points])
			}
		}
	}
	return nil
}

// survey returns a bounded, evenly spread sample of one channel, and its range.
func (sc *scaling) survey(d *Dataset, channel, channels int, of func(*Trajectory) []float64) (values []float64, low, high float64) {
	total := 0
	for i := range d.Trajectories {
		total += len(d.Trajectories[i].Times) * sc.Points
	}
	// A step by the golden ratio keeps in phase with no length or grid.
	share, phase := float64(surveyValues/channels)/float64(total), 0.0
	low, high = math.Inf(1), math.Inf(-1)
	for i := range d.Trajectories {
		all := of(&d.Trajectories[i])
		for at := channel * sc.Points; at < len(all); at += channels * sc.Points {
			for _, v := range all[at:][:sc.Points] {
				if math.IsNaN(v) {
					continue
				}
				if low, high = min(low, v), max(high, v); phase < share {
					values = append(values, v)
				}
				if phase += math.Phi - 1; phase >= 1 {
					phase--
				}
			}
		}
	}
	return values, low, high
}

// addChannel appends a mean and a scale that a few wild values cannot sway.
func (sc *scaling) addChannel(values []float64, unscaled bool) {
	mean, scale := 0.0, 1.0
	if !unscaled {
		if low, high := quantile(values, 0.02), quantile(values, 0.98); high > low {
			for i, v := range values {
				values[i] = clamp(v, low-2*(high-low), high+2*(high-low))
			}
		}
		mean, scale = stat.PopMeanStdDev(values, nil)
		if !(scale > 1e-12*math.Abs(mean)) {
			mean, scale = values[0], max(math.Abs(values[0]), 1/maxMagnitude)
		}
	}
	sc.Mean, sc.Scale = append(sc.Mean, mean), append(sc.Scale, scale)
}

func (sc *scaling) measureTime(d *Dataset, unscaled bool) error {
	var gaps, lengths []float64
	var surveyed []*Trajectory
	values := 0
	for _, i := range stream(0, forSample).Perm(len(d.Trajectories)) {
		tr := &d.Trajectories[i]
		if len(tr.Times) < 2 || values > surveyValues {
			continue
		}
		for k := 1; k < len(tr.Times); k++ {
			gaps = append(gaps, tr.Times[k]-tr.Times[k-1])
		}
		values += len(tr.States)
		surveyed, lengths = append(surveyed, tr), append(lengths, float64(len(tr.Times)))
	}
	if len(gaps) == 0 {
		return errors.New("no trajectory has two samples, so there are no dynamics to learn")
	}
	gap, longGap, length := quantile(gaps, 0.5), quantile(gaps, 0.9), quantile(lengths, 0.5)
	if !finite(longGap) {
		return errors.New("the times are too far apart to subtract")
	}
	stride, noise := 1, sc.meanSquareChange(surveyed, 1)
	for !unscaled && length > denseSamples && length/float64(stride) > thinnedSamples {
		next := min(max(stride+1, stride*5/4), int(math.Ceil(length/thinnedSamples)))
		if sc.meanSquareChange(surveyed, next)-noise > thinnedChange*thinnedChange {
			break
		}
		stride = next
	}
	sc.Stride, sc.Step = stride, gap*float64(stride)
	if stride > 1 {
		sc.MinStep = sc.Step - gap/2
	}
	sc.MaxStep = max(1.6*sc.Step, longGap/4)
	sc.Change = math.Sqrt(sc.meanSquareChange(surveyed, stride))
	sc.TimeUnit = 1
	if !unscaled {
		sc.TimeUnit = sc.Step / clamp(sc.Change, 0.02, 2)
	}
	return nil
}

func (sc *scaling) meanSquareChange(trajectories []*Trajectory, lag int) float64 {
	sum, n, size := 0.0, 0, sc.Channels*sc.Points
	for _, tr := range trajectories {
		for j := lag * size; j < len(tr.States); j++ {
			c := j / sc.Points % sc.Channels
			if change := sc.state(tr.States[j], c) - sc.state(tr.States[j-lag*size], c); !math.IsNaN(change) {
				sum, n = sum+min(change*change, 9), n+1
			}
		}
	}
	return sum / float64(max(n, 1))
}

func (sc *scaling) warp(v float64) float64 {
	if sc.Log {
		return math.Log(v)
	}
	return v
}

// state scales a value of channel c.
func (sc *scaling) state(v float64, c int) float64 { return (sc.warp(v) - sc.Mean[c]) / sc.Scale[c] }

// restore undoes state.
func (sc *scaling) restore(v float64, c int) float64 {
	v = v*sc.Scale[c] + sc.Mean[c]
	if sc.Log {
		return math.Exp(min(v, math.Log(maxMagnitude)))
	}
	return v
}

// inputs is the number of input channels that the network sees.
func (sc *scaling) inputs() int { return len(sc.Mean) - sc.Channels }
