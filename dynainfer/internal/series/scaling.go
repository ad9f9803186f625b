package series

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Scaling maps the user's units to the model's, in which each channel has unit
// variance and a typical rate is 1, and decides at which times states are kept.
type Scaling struct {
	Channels int  `json:"channels"`
	Inputs   int  `json:"inputs"` // the data's own, without time
	Points   int  `json:"points"`
	Log      bool `json:"log"`
	Time     bool `json:"time_input"`
	// Mean and Scale cover the channels, the inputs, and time if it is an input.
	Mean  []float64 `json:"mean"`
	Scale []float64 `json:"scale"`
	Low   []float64 `json:"low"` // range of each channel, scaled; see Ranges
	High  []float64 `json:"high"`

	// Sensors holds what each channel can show, or is nil if none has a limit.
	Sensors []Sensor `json:"sensors,omitempty"`
	Angles  []Angle  `json:"angles,omitempty"`
	// Timings holds that of each of the data's own inputs, or is nil if all are linear and at once.
	Timings []Timing `json:"timings,omitempty"`
	// Decades, if set, takes the place of MaxStep.
	Decades *Decades `json:"decades,omitempty"`
	// Readout, if set, stands between the channels and the states.
	Readout *Readout `json:"readout,omitempty"`
	// Opening, if set, begins every series.
	Opening *Opening `json:"opening,omitempty"`

	TimeUnit float64 `json:"time_unit"` // the user's time for one of the model's
	Stride   int     `json:"stride"`    // typical samples between knots
	Step     float64 `json:"step"`      // typical time between knots
	MinStep  float64 `json:"min_step"`  // closer samples are skipped
	MaxStep  float64 `json:"max_step"`  // longer gaps are divided
	Change   float64 `json:"change"`    // typical change of a value between knots, scaled
}

func (sc *Scaling) warp(v float64) float64 {
	if sc.Log {
		return math.Log(v)
	}
	return v
}

// State scales a value of channel c.
func (sc *Scaling) State(v float64, c int) float64 { return (sc.warp(v) - sc.Mean[c]) / sc.Scale[c] }

// Restore undoes State.
func (sc *Scaling) Restore(v float64, c int) float64 {
	if v = v*sc.Scale[c] + sc.Mean[c]; sc.Log {
		return cappedExp(v)
	}
	return v
}

func cappedExp(v float64) float64 { return math.Exp(min(v, math.Log(MaxMagnitude))) }

// Slope is the derivative of Restore where it gives v.
func (sc *Scaling) Slope(v float64, c int) float64 {
	if sc.Log {
		return v * sc.Scale[c]
	}
	return sc.Scale[c]
}

// Input scales a value of input c. Time follows the data's own inputs.
func (sc *Scaling) Input(v float64, c int) float32 {
	return float32((v - sc.Mean[sc.Channels+c]) / sc.Scale[sc.Channels+c])
}

// NetworkInputs is the number of input channels that the network sees.
func (sc *Scaling) NetworkInputs() int { return len(sc.Mean) - sc.Channels }

// Spacing is the typical time between samples.
func (sc *Scaling) Spacing() float64 { return sc.Step / float64(sc.Stride) }

// Even reports whether every gap in the training data was a whole number of steps.
func (sc *Scaling) Even() bool { return sc.MaxStep < (1+2*tuning.EvenTimes)*sc.Step }

// Knots bounds the length of a timeline over the times.
func (sc *Scaling) Knots(times []float64) float64 {
	return float64(len(times)) + sc.Steps(0, times[len(times)-1]-times[0])
}

// CheckValues refuses values that a model cannot take.
func (sc *Scaling) CheckValues(d *Data) error {
	lowest := -MaxMagnitude
	if sc.Log {
		lowest = math.SmallestNonzeroFloat64
	}
	for i, tr := range d.Trajectories {
		for j, v := range tr.States {
			if v < lowest || v > MaxMagnitude {
				return sc.badValue(d, i, j)
			}
		}
		if !anyMeasured(tr.States, 1) {
			return fault.New(fault.ErrData, "trajectory %s has no measured value", d.Name(i))
		}
		for j := range sc.Inputs * sc.Points {
			if !anyMeasured(tr.Inputs[j:], sc.Inputs*sc.Points) && (sc.Timings == nil || !sc.Timings[j].Dose) {
				return fault.New(fault.ErrData, "trajectory %s has no value of input %q", d.Name(i), d.Inputs[j/sc.Points])
			}
		}
	}
	return sc.checkOpening(d)
}

func anyMeasured(values []float64, stride int) bool {
	for at := 0; at < len(values); at += stride {
		if !math.IsNaN(values[at]) {
			return true
		}
	}
	return false
}

func (sc *Scaling) badValue(d *Data, i, j int) error {
	const format = "trajectory %s: %q is %g at sample %d; "
	v, channel, sample := d.Trajectories[i].States[j], d.Channels[j/sc.Points%sc.Channels], j/sc.Points/sc.Channels
	if math.Abs(v) > MaxMagnitude {
		return fault.New(fault.ErrData, format+"the limit is ±%g", d.Name(i), channel, v, sample, MaxMagnitude)
	}
	return fault.New(fault.ErrData, format+"a logarithm needs positive values", d.Name(i), channel, v, sample)
}

// CheckSpan refuses to follow trajectory i over times that need too many steps.
func (sc *Scaling) CheckSpan(d *Data, i int, times []float64) error {
	steps := sc.Knots(times) - float64(len(times))
	if steps <= MaxSamples && steps*float64(sc.Channels*sc.Points) <= MaxValues {
		return nil
	}
	widest := 1
	for k := range times[1:] {
		if times[k+1]-times[k] > times[widest]-times[widest-1] {
			widest = k + 1
		}
	}
	return fault.New(fault.ErrTooLarge, "trajectory %s spans %.3g of the model's steps, which is too many; its time goes from %v to %v at sample %d. Is that mistyped, or in another unit?",
		d.Name(i), steps, times[widest-1], times[widest], widest)
}

// CheckSpans applies CheckSpan to each trajectory's own times.
func (sc *Scaling) CheckSpans(d *Data) error {
	for i, tr := range d.Trajectories {
		if err := sc.CheckSpan(d, i, tr.Times); err != nil {
			return err
		}
	}
	return nil
}
