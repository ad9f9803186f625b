package loss

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Noise holds the two variances of each channel, in scaled units. The nil Noise is
// that of data taken as it is, and all methods but Process and Sigma accept it.
type Noise struct {
	Measurement []float64 `json:"measurement"` // σ²
	Model       []float64 `json:"process"`     // τ², the model's error over a typical interval
	Step        float64   `json:"step"`        // that interval
	// Ceiling bounds Measurement, so that a poor model's error cannot pass for noise.
	Ceiling []float64 `json:"ceiling"`
	// Untied says that the model itself fixes what its hidden states mean.
	Untied bool `json:"untied,omitempty"`
	// Even gives every interval the same error, since longer ones come where less happens.
	Even bool `json:"even,omitempty"`
	// Shapes, if set, says for each measured channel how both variances grow with its value.
	Shapes []Shape `json:"shapes,omitempty"`
	// Spread is ω², the variance among trajectories of the logarithm of their own scale.
	Spread float64 `json:"spread,omitempty"`
	// Diagonal says that the levels are those of the filter for many states.
	Diagonal bool `json:"diagonal,omitempty"`
}

// Clone returns levels that can change without touching n.
func (n *Noise) Clone() *Noise {
	if n == nil {
		return nil
	}
	out := *n
	out.Measurement, out.Model, out.Shapes = slices.Clone(n.Measurement), slices.Clone(n.Model), slices.Clone(n.Shapes)
	return &out
}

// Check refuses levels that are not those of so many states.
func (n *Noise) Check(states int) error {
	if n != nil && (len(n.Measurement) != states || len(n.Model) != states || !(n.Step > 0) || !(n.Spread >= 0) ||
		len(n.Shapes) > states || slices.ContainsFunc(n.Shapes, func(s Shape) bool { return !(s.Share >= 0 && s.Share < 1) }) ||
		!(slices.Min(n.Measurement) >= 0) || !(slices.Min(n.Model) > 0)) {
		return errors.New("its noise levels are impossible")
	}
	return nil
}

// IsDiagonal reports whether the levels are those of the filter for many states.
func (n *Noise) IsDiagonal() bool { return n != nil && n.Diagonal }

// Typical is the variance of a one-step error that whitens to 1.
func (n *Noise) Typical() float64 {
	if n == nil {
		return 1
	}
	sum := 0.0
	for c := range n.Model {
		sum += n.Model[c] + n.Measurement[c]
	}
	return sum / float64(len(n.Model))
}

// MeanSquare turns summed squares over count values into scaled units.
func (n *Noise) MeanSquare(squares float64, count int) float64 {
	return squares / float64(max(count, 1)) * n.Typical()
}

// Sigma is the deviation of a measurement of channel c.
func (n *Noise) Sigma(c int) float64 { return math.Sqrt(n.Measurement[c]) }

// Process returns the variance of the model's error in channel c over an interval.
func (n *Noise) Process(c int, dt float32) float64 {
	if dt == 0 {
		return tuning.VagueVariance
	} else if n.Even {
		return n.Model[c]
	}
	return n.Model[c] * max(float64(dt)/n.Step, tuning.ShortestInterval)
}

// Noisy reports whether one sample is a poor estimate of the state.
func (n *Noise) Noisy() bool {
	return n != nil && slices.Max(n.Measurement) > num.Square(tuning.CleanNoise)
}

// Unlike reports whether some channel's measurements are plainly noisier under n, or quieter.
func (n *Noise) Unlike(other *Noise) bool {
	for c := 0; n != nil && other != nil && c < len(n.Measurement); c++ {
		own, others := n.Measurement[c]+num.Square(tuning.CleanNoise), other.Measurement[c]+num.Square(tuning.CleanNoise)
		if max(own/others, others/own) > tuning.OtherNoise {
			return true
		}
	}
	return false
}

// Rough reports whether the model's own error is a noticeable part of a typical
// change, and more than the slack that noise leaves it.
func (n *Noise) Rough(sc *series.Scaling) bool {
	if n.IsDiagonal() {
		return !n.OnlyNoise(sc) && floats.Sum(n.Model) > num.Square(tuning.RoughError*sc.Change)*float64(len(n.Model))
	}
	for c := 0; n != nil && c < sc.States(); c++ {
		if tau := math.Sqrt(n.Model[c]); tau > tuning.RoughError*sc.Change && tau > tuning.RoughSlack*n.Sigma(c) {
			return true
		}
	}
	return false
}

// Clean reports whether the data shows no noise even without a model.
func (n *Noise) Clean() bool {
	return n != nil && slices.Max(n.Ceiling) < num.Square(tuning.NoiseCeiling*tuning.CleanNoise)
}

// Driven reports whether the errors of a step are larger than those of a measurement.
func (n *Noise) Driven() bool { return n != nil && floats.Sum(n.Model) > floats.Sum(n.Measurement) }

// OnlyNoise reports whether the model's own error is lost in the noise of every channel.
func (n *Noise) OnlyNoise(sc *series.Scaling) bool {
	if n.IsDiagonal() {
		return floats.Sum(n.Model) < num.Square(tuning.ManyStateSlack)*floats.Sum(n.Measurement)
	}
	for c := 0; n != nil && c < sc.States(); c++ {
		if n.Model[c] > num.Square(tuning.LostSlack)*n.Measurement[c] {
			return false
		}
	}
	return n != nil
}

// Loosen prepares for a model that has yet to learn, whose errors would otherwise be
// taken for noise or outliers.
func (n *Noise) Loosen(sc *series.Scaling) {
	for c := 0; n != nil && c < len(n.Model); c++ {
		n.Model[c] = max(n.Model[c], num.Square(tuning.UntrainedError*sc.Change), 1e-6)
	}
}

// GuessNoise starts the levels from fourth divided differences, which cancel the
// signal wherever a cubic describes it.
func GuessNoise(all []series.Series, sc *series.Scaling) *Noise {
	states := all[0].Size
	n := &Noise{Measurement: make([]float64, states), Model: make([]float64, states), Step: sc.Step / sc.TimeUnit, Ceiling: make([]float64, states), Even: sc.Decades != nil}
	for c := range sc.States() {
		var sizes []float64
		for i := range all {
			sizes = appendFourthDifferences(sizes, &all[i], c)
		}
		sigma := tuning.UnknownNoise
		if len(sizes) > 0 {
			sigma = num.Clamp(num.Quantile(sizes, 0.5)/num.MedianOfHalfNormal, tuning.LeastFirstNoise, 1)
		}
		n.Measurement[c], n.Ceiling[c] = sigma*sigma, num.Square(tuning.NoiseCeiling*sigma)
	}
	n.Shapes = possibleShapes(sc)
	n.Loosen(sc)
	return n
}

// appendFourthDifferences appends sizes that have the noise's own deviation.
func appendFourthDifferences(sizes []float64, s *series.Series, c int) []float64 {
	var times, values []float64
	now := 0.0
	for k := range s.Sample {
		if v := s.Row(s.X, k)[c]; !num.IsMissing(v) {
			times, values = append(times, now), append(values, float64(v))
		}
		if k < s.Intervals() {
			now += float64(s.DT[k])
		}
	}
	const points = 5
	for first := 0; first+points <= len(times); first++ {
		var sum, norm float64
		for i := first; i < first+points; i++ {
			product := 1.0
			for j := first; j < first+points; j++ {
				if j != i {
					product *= times[i] - times[j]
				}
			}
			sum, norm = sum+values[i]/product, norm+1/(product*product)
		}
		if size := math.Abs(sum) / math.Sqrt(norm); num.Finite(size) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// Settle takes one step on the estimates of every pair, and one fixed-point step
// toward the noise levels of greatest likelihood. It returns how far the levels
// moved, as the largest absolute log ratio.
func Settle(l Loss, e *Engine, d *model.Dynamics, pairs []Pair, how tuning.Settling) (change float64) {
	n, states, patient := l.Noise(), d.Arch.States, how.Patience > 0
	smoothing := Smoothing{Steps: 1, Outliers: how.Outliers && !patient}
	if n == nil || !how.Noise {
		l.Smooth(e, d, pairs, smoothing)
		return 0
	}
	// For each channel: the squares of measurement errors, seen and expected, and then
	// those of the model's.
	const perChannel = 4
	sums := num.Matrix(make([]float64, len(pairs)*perChannel*states), len(pairs), perChannel*states)
	var shapes *shapeEvidence
	if smoothing.Outliers && n.Shapes != nil && n.Noisy() {
		shapes = newShapeEvidence(n, len(pairs))
	}
	smoothing.Visit = func(i int, s smooth.Posterior, lane int) {
		t := pairs[i].Track
		shapes.add(i, t, s, lane)
		for c := range states {
			var sum [perChannel]float64
			for k := range t.Sample {
				if cell := k*states + c; !t.Held(k) && !num.IsMissing(t.X[cell]) && t.Excess[cell] == 0 {
					u, information := s.Cell(lane, k, c)
					factor := t.Factor(n, c, t.Z[cell])
					sum[0], sum[1] = sum[0]+factor*u*u, sum[1]+factor*information
				}
				if k < t.Intervals() && t.DT[k] > 0 {
					seen, expected := s.Disturbance(lane, k, c)
					sum[2], sum[3] = sum[2]+seen, sum[3]+expected
				}
			}
			copy(sums.Row(i)[c*perChannel:], sum[:])
		}
	}
	l.Smooth(e, d, pairs, smoothing)
	for i := 1; i < sums.Rows; i++ {
		kernels.Axpy64(sums.Row(0), 1, sums.Row(i))
	}
	before, measured := n.Clone(), states-d.Arch.Hidden
	if shapes.adopt() { // the sums are of the old shapes
		return math.Inf(1)
	}
	if smoothing.Outliers {
		n.reviseScales(pairs)
	}
	for c := range states {
		sum := sums.Row(0)[c*perChannel:]
		if c < measured && !patient {
			n.Measurement[c] = num.Clamp(n.Measurement[c]*levelStep(sum[0], sum[1]), tuning.LeastVariance/100, n.ceiling(c))
		}
		// The smaller of two variances creeps under the plain update, so it takes two at once.
		step := levelStep(sum[2], sum[3])
		if n.Model[c] < n.Measurement[c%measured] {
			step *= num.Clamp(step, 0.5, 2)
		}
		n.Model[c] = min(n.Model[c]*step, tuning.VagueVariance)
	}
	if n.Diagonal {
		how.Slack = max(how.Slack, tuning.DiagonalSlack)
	}
	least := max(tuning.LeastVariance, slices.Max(n.Model[:measured])/tuning.WidestErrorRatio)
	for c := range states {
		if n.Model[c] = max(n.Model[c], least, how.Slack*how.Slack*n.Measurement[c%measured]); c >= states-d.Arch.Kept() {
			n.Model[c] = least
			continue
		}
		total := (n.Measurement[c] + n.Model[c]) / (before.Measurement[c] + before.Model[c])
		// A small σ that is rising has not settled, although the total hardly moves yet.
		change = max(change, math.Abs(math.Log(total)), math.Abs(math.Log(n.Model[c]/before.Model[c]))/2, math.Log(n.Measurement[c]/before.Measurement[c]))
	}
	if patient {
		return math.Inf(1)
	}
	return change
}

func levelStep(seen, expected float64) float64 {
	if !(expected > 0) || !num.Finite(seen) {
		return 1
	}
	return num.Clamp(seen/expected, tuning.FastestLevelFall, tuning.FastestLevelRise)
}

// ceiling bounds σ² in channel c. The median that it came from says little of the mean
// variance, where that follows the value.
func (n *Noise) ceiling(c int) float64 {
	if c < len(n.Shapes) {
		return min(n.Ceiling[c]/(1-n.Shapes[c].Share), max(n.Ceiling[c], 1))
	}
	return n.Ceiling[c]
}
