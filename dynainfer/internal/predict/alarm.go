package predict

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// A detector keeps three statistics of a unit's innovations: the squared length of their quick
// and of their slow moving mean, and the moving mean of their squares.
const statistics = len(tuning.Smoothings) + 1

// Alarm is what healthy trajectories say of the innovations.
type Alarm struct {
	// Centre, if set, is the one code that stands for a continuum, whose bands are no regimes.
	Centre []float64 `json:"centre,omitempty"`
	// Slack is the least τ of the filters, as a share of σ. A stiff filter adds up a unit's differences over
	// many rows, and its innovations then follow the past state more than the present one.
	Slack float64 `json:"slack,omitempty"`
	// Bias is the prior variance of the weights by which a unit's innovations follow its state and
	// inputs, and Steadiness the number of values that the usual level is worth against its own.
	Bias       float64 `json:"bias"`
	Steadiness float64 `json:"steadiness"`
	// Each statistic is scored from its median, in units of the way to its upper twentieth.
	Medians [statistics]float64 `json:"medians"`
	Spreads [statistics]float64 `json:"spreads"`
	// Scores are those that e⁻¹, e⁻² and so on of the rows pass. Beyond them the tail falls
	// by a factor of e with every Tail.
	Scores []float64 `json:"scores"`
	Tail   float64   `json:"tail"`
	// Sensors, under a readout, is the alarm for what that leaves of the channels.
	Sensors *Alarm `json:"sensors,omitempty"`
}

// Sound reports whether a stored alarm can serve codes of a length, with a readout or without.
func (a *Alarm) Sound(code int, readout bool) bool {
	return (a.Sensors == nil || readout && a.Sensors.Sound(code, false)) &&
		(a.Centre == nil || len(a.Centre) == code) && a.Bias >= 0 && a.Slack >= 0 && a.Steadiness > 0 && slices.Min(a.Spreads[:]) > 0 && len(a.Scores) > 0 && a.Tail >= 0
}

// threshold is the score that a share of healthy rows pass.
func (a *Alarm) threshold(share float64) float64 {
	x, last := max(-math.Log(share)-1, 0), len(a.Scores)-1
	if k := int(x); k < last {
		return a.Scores[k] + (x-float64(k))*(a.Scores[k+1]-a.Scores[k])
	}
	return a.Scores[last] + (x-float64(last))*a.Tail
}

// limits are the scores beyond which a row has an alarm, and is plainly no healthy one.
type limits struct{ alarm, plain float64 }

func (a *Alarm) limits(share float64) limits {
	return limits{a.threshold(share), a.threshold(tuning.PlainFault)}
}

// reading is what a filter made of one row. Innovations are NaN where nothing was measured.
type reading struct{ innovations, features []float64 }

// detector learns what is usual for one unit, and watches for a departure from that. Small differences
// in the dynamics make the innovations a linear function of the state and the inputs, which it finds by
// recursive least squares.
type detector struct {
	weights         []float64 // [channel, feature]
	covariance      cluster.Square
	squares, values float64 // that it has learned from

	// Of the present row: each channel's bias, the covariance times the features, and the variance of a bias.
	bias, gain []float64
	doubt      float64

	means [len(tuning.Smoothings)][]float64
	power float64 // the moving mean of squares, less 1
}

func newDetector(a *Alarm, channels, features int) detector {
	take := func(n int) []float64 { return make([]float64, n) }
	d := detector{weights: take(channels * features), covariance: take(features * features), bias: take(channels), gain: take(features)}
	for i := range d.means {
		d.means[i] = take(channels)
	}
	for j := range features {
		d.covariance[j*features+j] = a.Bias
	}
	return d
}

// forget drops the recent past, and keeps what was learned.
func (d *detector) forget() {
	d.power = 0
	for _, mean := range d.means {
		clear(mean)
	}
}

// expect readies the detector for a row.
func (d *detector) expect(features []float64) {
	d.doubt = 0
	for j := range d.gain {
		d.gain[j] = dot(features, d.covariance[j*len(features):])
		d.doubt += d.gain[j] * features[j]
	}
	for c := range d.bias {
		d.bias[c] = dot(features, d.weights[c*len(features):])
	}
}

// dot is for vectors too short to repay a kernel's call.
func dot(a, b []float64) (sum float64) {
	for j, v := range b[:len(a)] {
		sum += a[j] * v
	}
	return sum
}

// variance is that of the present row's innovations about their bias.
func (d *detector) variance(a *Alarm) float64 {
	return (1 + max(d.doubt, 0)) * (a.Steadiness + d.squares) / (a.Steadiness + d.values)
}

// watch returns the statistics after the row that was expected.
func (d *detector) watch(a *Alarm, innovations []float64) (all [statistics]float64) {
	scale, squares, values := 1/math.Sqrt(d.variance(a)), 0.0, 0.0
	for c, v := range innovations {
		if off := num.Clamp((v-d.bias[c])*scale, -tuning.OutlierScore, tuning.OutlierScore); !math.IsNaN(v) {
			squares, values = squares+off*off, values+1
			for i, rate := range tuning.Smoothings {
				d.means[i][c] += rate * (off - d.means[i][c])
			}
		}
	}
	for i, mean := range d.means {
		all[i] = squaredLength(mean)
	}
	if values > 0 {
		d.power += tuning.PowerSmoothing * (squares/values - 1 - d.power)
	}
	all[statistics-1] = d.power
	return all
}

// squaredLength is by the fourth powers of many channels, in whose squares one faulty sensor would be lost.
func squaredLength(mean []float64) (sum float64) {
	if len(mean) <= tuning.FewChannels {
		return dot(mean, mean)
	}
	for _, v := range mean {
		sum += num.Square(v * v)
	}
	return math.Sqrt(sum)
}

// learn takes that row as usual for the unit.
func (d *detector) learn(a *Alarm, innovations []float64) {
	share, reach, n := 1/(1+max(d.doubt, 0)), tuning.OutlierScore*math.Sqrt(d.variance(a)), len(d.gain)
	add := func(to []float64, factor float64) {
		for j, v := range d.gain {
			to[j] += factor * v
		}
	}
	for c, v := range innovations {
		if off := num.Clamp(v-d.bias[c], -reach, reach); !math.IsNaN(v) {
			add(d.weights[c*n:][:n], share*off)
			d.squares, d.values = d.squares+share*off*off, d.values+1
		}
	}
	for j, v := range d.gain {
		add(d.covariance[j*n:][:n], -share*v)
	}
}

// alarmed watches the row that was expected. To stop learning at every alarm would make a false one last.
func (d *detector) alarmed(a *Alarm, by limits, innovations []float64) bool {
	score := a.score(d.watch(a, innovations))
	if score < by.plain {
		d.learn(a, innovations)
	}
	return score > by.alarm
}

// deviating lists the channels that stand out in the moving means or in the last row, the worst first.
// surprises turns whitened errors into deviations of the channels.
func (d *detector) deviating(innovations []float64, surprises func(white []float64) []float64) []int {
	last := make([]float64, len(d.bias))
	for c, v := range innovations {
		if !math.IsNaN(v) {
			last[c] = num.Clamp(v-d.bias[c], -tuning.OutlierScore, tuning.OutlierScore)
		}
	}
	sizes := num.Map(surprises(last), num.Square)
	for i, rate := range tuning.Smoothings {
		for c, v := range surprises(d.means[i]) {
			sizes[c] = max(sizes[c], v*v*(2-rate)/rate)
		}
	}
	order, least := num.UpTo(len(sizes)), max(min(tuning.DeviatingSquare, slices.Max(sizes)), tuning.DeviatingShare*slices.Max(sizes))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	return slices.DeleteFunc(order, func(c int) bool { return sizes[c] < least })
}

func (a *Alarm) score(all [statistics]float64) float64 {
	score := math.Inf(-1)
	for i, v := range all {
		score = max(score, (v-a.Medians[i])/a.Spreads[i])
	}
	return score
}

// replay shows each unit's rows to a detector of its own.
func (a *Alarm) replay(units [][]reading, visit func(d *detector, r reading)) (last []detector) {
	for _, own := range units {
		d := newDetector(a, len(own[0].innovations), len(own[0].features))
		for _, r := range own {
			d.expect(r.features)
			visit(&d, r)
			d.learn(a, r.innovations)
		}
		last = append(last, d)
	}
	return last
}

// newAlarm calibrates on healthy units. The prior of their differences is the likeliest of some.
func newAlarm(units [][]reading) *Alarm {
	a, least := &Alarm{Steadiness: tuning.FirstSteadiness}, math.Inf(1)
	starts := num.Map(units, func(own []reading) []reading { return own[:min(len(own), tuning.LearningRows)] })
	for bias := tuning.LeastBias; bias <= tuning.MostBias; bias *= tuning.BiasRatio {
		trial, deviance := Alarm{Bias: bias, Steadiness: a.Steadiness}, 0.0
		trial.replay(starts, func(d *detector, r reading) {
			variance := d.variance(&trial)
			for c, logarithm := 0, math.Log(variance); c < len(r.innovations); c++ {
				if v := r.innovations[c]; !math.IsNaN(v) {
					deviance += logarithm + min(num.Square(v-d.bias[c])/variance, tuning.MostSquare)
				}
			}
		})
		if !(deviance < least) {
			break
		}
		a.Bias, least = bias, deviance
	}
	// The model has bent toward these units, and new ones differ more.
	a.Bias *= tuning.BiasRatio
	spread := 0.0
	for _, d := range a.replay(starts, func(*detector, reading) {}) {
		spread += (num.Square(math.Log((d.squares+1)/(d.values+1))) - 2/(d.values+1)) / float64(len(units))
	}
	a.Steadiness = 2 / max(spread, tuning.LeastLevelSpread)
	var rows [][statistics]float64
	a.replay(units, func(d *detector, r reading) { rows = append(rows, d.watch(a, r.innovations)) })
	for i := range statistics {
		values := num.Map(rows, func(all [statistics]float64) float64 { return all[i] })
		a.Medians[i] = num.Quantile(values, 0.5)
		a.Spreads[i] = max(num.Quantile(values, 0.95)-a.Medians[i], 1e-6)
	}
	scores := num.Map(rows, a.score)
	slices.Sort(scores)
	for k := 1.0; k == 1 || float64(len(scores))*math.Exp(-k) >= tuning.TailRows; k++ {
		a.Scores = append(a.Scores, scores[num.Rank(len(scores), -math.Expm1(-k))])
	}
	last := a.Scores[len(a.Scores)-1]
	from, _ := slices.BinarySearch(scores, last)
	a.Tail = max(stat.Mean(scores[from:], nil)-last, tuning.LeastTail)
	return a
}
