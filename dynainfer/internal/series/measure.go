package series

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Units says how to scale a data set.
type Units struct {
	Log, TimeInput, Unscaled bool
	// AsRecorded looks for no limits of sensors, no angles and no doses.
	AsRecorded bool
	Doses      []int // inputs
	Opening    *Opening
}

// Measure chooses the scaling of a data set, and checks all of the data against it.
func Measure(d *Data, u Units) (*Scaling, error) {
	sc := &Scaling{Channels: len(d.Channels), Inputs: len(d.Inputs), Points: num.Product(d.Grid), Log: u.Log, Time: u.TimeInput, Opening: u.Opening}
	for j := range d.Inputs {
		if slices.Contains(u.Doses, j) || !u.AsRecorded && !u.Log && len(d.Grid) == 0 && isPulsed(d, j) {
			sc.Timings = append(sc.Timings, make([]Timing, sc.Inputs-len(sc.Timings))...)
			sc.Timings[j].Dose = true
		}
	}
	if err := sc.CheckValues(d); err != nil {
		return nil, err
	}
	if err := sc.measure(d.Subset(d.Order()), u); err != nil {
		return nil, err
	}
	return sc, cmp.Or(sc.checkOpening(d), sc.CheckSpans(d))
}

func (sc *Scaling) measure(d *Data, u Units) error {
	for c, name := range d.Channels {
		values, low, high := sampleChannel(d, statesOf, c, sc.Channels, sc.Points)
		if len(values) == 0 {
			return fault.New(fault.ErrData, "channel %q has no measured value; leave it out", name)
		}
		if len(d.Grid) == 0 && !u.AsRecorded && !u.Log && !u.Unscaled {
			if a, wraps := findAngle(d, c, low, high); wraps {
				sc.Angles, sc.Mean, sc.Scale = append(sc.Angles, a), append(sc.Mean, 0), append(sc.Scale, a.Period/(2*math.Pi))
				sc.Low, sc.High = append(sc.Low, -tuning.WildValue), append(sc.High, tuning.WildValue)
				continue
			}
		}
		sc.addChannel(num.Map(values, sc.warp), u.Unscaled)
		low, high = sc.State(low, c), sc.State(high, c)
		if !u.Unscaled && max(-low, high) > tuning.WildValue { // a fill value, which says nothing of the range
			tame := slices.DeleteFunc(num.Map(values, func(v float64) float64 { return sc.State(v, c) }), func(v float64) bool { return math.Abs(v) > tuning.WildValue })
			low, high = slices.Min(tame), slices.Max(tame)
		}
		sc.Low, sc.High = append(sc.Low, low), append(sc.High, high)
	}
	for c := range d.Inputs {
		values, low, high := sampleChannel(d, func(tr *Trajectory) []float64 { return tr.Inputs }, c, sc.Inputs, sc.Points)
		switch largest := max(-low, high); {
		case sc.Timings == nil || !sc.Timings[c].Dose || u.Unscaled:
			sc.addChannel(values, u.Unscaled)
		case largest > 0: // which should move a state by a few deviations
			sc.Mean, sc.Scale = append(sc.Mean, 0), append(sc.Scale, largest/tuning.LargestJump)
		default:
			return fault.New(fault.ErrData, "there is no dose in %q", d.Inputs[c])
		}
	}
	if sc.Time {
		values, _, _ := sampleChannel(d, func(tr *Trajectory) []float64 { return tr.Times }, 0, 1, 1)
		sc.addChannel(values, u.Unscaled)
	}
	if len(d.Grid) == 0 && !u.AsRecorded {
		sc.findSensors(d)
	}
	return sc.measureTime(d, u.Unscaled)
}

func statesOf(tr *Trajectory) []float64 { return tr.States }

// RangeWith returns the scaled range of each channel over the first data and more.
func (sc *Scaling) RangeWith(more *Data) (lows, highs []float64) {
	for c := range sc.Channels {
		low, high := sc.Low[c], sc.High[c]
		if values, least, most := sampleChannel(more, statesOf, c, sc.Channels, sc.Points); len(values) > 0 {
			low, high = min(low, sc.State(least, c)), max(high, sc.State(most, c))
		}
		lows, highs = append(lows, low), append(highs, high)
	}
	if sc.Readout != nil {
		least, most, _ := sc.measureStates(more)
		for j := range least {
			lows, highs = append(lows, min(least[j], sc.Low[sc.Channels+j])), append(highs, max(most[j], sc.High[sc.Channels+j]))
		}
	}
	return lows, highs
}

// sampleChannel returns a bounded, evenly spread sample of one channel, and its range.
func sampleChannel(d *Data, of func(*Trajectory) []float64, channel, channels, points int) (values []float64, low, high float64) {
	total := 0
	for _, tr := range d.Trajectories {
		total += len(tr.Times) * points
	}
	// A step by the golden ratio keeps in phase with no length or grid.
	const golden = 0x9e3779b97f4a7c15
	share, phase := uint64(min(float64(tuning.ScalingValues/channels)/float64(total), 1)*(1<<53)), uint64(0)
	low, high = math.Inf(1), math.Inf(-1)
	for _, tr := range d.Trajectories {
		all := of(tr)
		for at := channel * points; at < len(all); at += channels * points {
			for _, v := range all[at:][:points] {
				if math.IsNaN(v) {
					continue
				}
				if v < low || v > high {
					low, high = min(low, v), max(high, v)
				}
				if phase>>11 < share {
					values = append(values, v)
				}
				phase += golden
			}
		}
	}
	return values, low, high
}

// addChannel appends a mean and a scale that a few wild values cannot sway.
func (sc *Scaling) addChannel(values []float64, unscaled bool) {
	mean, scale := 0.0, 1.0
	if !unscaled {
		if low, high := num.Quantile(values, tuning.WildShare), num.Quantile(values, 1-tuning.WildShare); high > low {
			for i, v := range values {
				values[i] = num.Clamp(v, low-tuning.WildReach*(high-low), high+tuning.WildReach*(high-low))
			}
		}
		const rounding = 1e-12
		if mean, scale = stat.PopMeanStdDev(values, nil); !(scale > rounding*math.Abs(mean)) {
			mean, scale = values[0], max(math.Abs(values[0]), 1/MaxMagnitude)
		}
	}
	sc.Mean, sc.Scale = append(sc.Mean, mean), append(sc.Scale, scale)
}

func (sc *Scaling) measureTime(d *Data, unscaled bool) error {
	var gaps, lengths []float64
	var sampled []*Trajectory
	values := 0
	for _, i := range num.Stream(0, num.ForSample).Perm(len(d.Trajectories)) {
		tr := d.Trajectories[i]
		if len(tr.Times) < 2 || values > tuning.ScalingValues && len(sampled) >= tuning.ScalingTrajectories {
			continue
		}
		for k := 1; k < len(tr.Times); k++ {
			gaps = append(gaps, tr.Times[k]-tr.Times[k-1])
		}
		values += len(tr.States)
		sampled, lengths = append(sampled, tr), append(lengths, float64(len(tr.Times)))
	}
	if len(gaps) == 0 {
		return fault.New(fault.ErrData, "no trajectory has two samples, so there are no dynamics to learn")
	}
	gap, longGap, length := num.Quantile(gaps, 0.5), num.Quantile(gaps, 0.9), num.Quantile(lengths, 0.5)
	if !num.Finite(longGap) {
		return fault.New(fault.ErrData, "the times are too far apart to subtract")
	}
	sc.Stride, sc.TimeUnit = 1, 1
	if !unscaled && sc.Points == 1 && sc.Channels <= tuning.MostImplicitStates && !Dosed(sc.Timings) {
		sc.Decades = findDecades(sampled, gaps)
	}
	if !unscaled && length > tuning.DenseSamples && !Dosed(sc.Timings) && sc.Decades == nil {
		sc.Stride = sc.chooseStride(sampled, length)
	}
	if sc.Step = gap * float64(sc.Stride); sc.Stride > 1 {
		sc.MinStep = sc.Step - gap/2
	}
	sc.MaxStep = max(tuning.LongestStep*sc.Step, longGap/tuning.LongGapPieces)
	// A missing generation is a step of its own.
	if sc.Stride == 1 && longGap < tuning.LongGapPieces*gap && !slices.ContainsFunc(gaps, func(g float64) bool { return math.Abs(g/gap-max(math.Round(g/gap), 1)) > tuning.EvenTimes/2 }) {
		sc.MaxStep = (1 + tuning.EvenTimes) * sc.Step
	}
	if sc.Change = math.Sqrt(sc.meanSquareChange(sampled, sc.Stride)); !unscaled {
		sc.TimeUnit = sc.Step / num.Clamp(sc.Change, tuning.LeastChange, tuning.MostChange)
	}
	return nil
}

// chooseStride thins dense series for as long as a step changes the state little.
func (sc *Scaling) chooseStride(sampled []*Trajectory, length float64) int {
	stride, noise := 1, sc.meanSquareChange(sampled, 1)
	for length/float64(stride) > tuning.ThinnedSamples {
		next := min(stride+cmp.Or(stride/4, 1), int(math.Ceil(length/tuning.ThinnedSamples)))
		if sc.meanSquareChange(sampled, next)-noise > num.Square(tuning.ThinnedChange) {
			break
		}
		stride = next
	}
	return stride
}

func (sc *Scaling) meanSquareChange(trajectories []*Trajectory, lag int) float64 {
	sum, n, size := 0.0, 0, sc.Channels*sc.Points
	for _, tr := range trajectories {
		for j := lag * size; j < len(tr.States); j++ {
			c := j / sc.Points % sc.Channels
			if change := sc.State(sc.Nearest(tr.States[j], tr.States[j-lag*size], c), c) - sc.State(tr.States[j-lag*size], c); !math.IsNaN(change) {
				sum, n = sum+min(change*change, num.Square(tuning.WildChange)), n+1
			}
		}
	}
	return sum / float64(max(n, 1))
}
