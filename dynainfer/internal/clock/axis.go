package clock

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

const (
	taps = 4 // knots that a cubic rests on
	lags = 4 // regressors for each input
)

// Axis is the basis of every channel: a spline in time, then the lagged inputs.
type Axis struct {
	Absolute bool      `json:"absolute"` // or else time counts from each start
	Knots    []float64 `json:"knots"`
	Step     float64   `json:"step"` // typical time between samples
	// Rests says of each input that it is ever zero, and so is taken as zero before the start.
	Rests []bool `json:"rests"`
	// Doses, if set, says of each input that its values are amounts, which arrive at once.
	Doses []bool `json:"doses,omitempty"`
}

func mostKnots(channels, inputs int) int {
	return min(tuning.ClockKnots, tuning.ClockCoefficients/channels-lags*inputs)
}

func newAxis(trs []*series.Trajectory, channels, inputs int) Axis {
	var starts, ends, spans, gaps, times []float64
	a := Axis{Rests: make([]bool, inputs)}
	for _, tr := range trs {
		if first, last := tr.Times[0], tr.Times[len(tr.Times)-1]; last > first {
			starts, ends, spans = append(starts, first), append(ends, last), append(spans, last-first)
		}
		for j, v := range tr.Inputs {
			a.Rests[j%inputs] = a.Rests[j%inputs] || v == 0
		}
	}
	a.Absolute = num.Quantile(spans, 0.75) > tuning.ClockOverlap*(num.Quantile(ends, 0.75)-num.Quantile(starts, 0.1)) &&
		num.Quantile(starts, 0.9)-num.Quantile(starts, 0.1) < num.Quantile(spans, 0.75)
	for _, tr := range trs {
		rows := thin(num.UpTo(len(tr.Times)))
		for j, k := range rows {
			if times = append(times, tr.Times[k]-a.origin(tr)); j > 0 {
				gaps = append(gaps, tr.Times[k]-tr.Times[rows[j-1]])
			}
		}
		times = append(times, tr.Times[0]-a.origin(tr))
	}
	a.Step = num.Quantile(gaps, 0.5)
	slices.Sort(times)
	distinct := func(times []float64) (out []float64) {
		for _, t := range times {
			if out == nil || t-out[len(out)-1] > min(a.Step, times[len(times)-1]-times[0])/100 {
				out = append(out, t)
			}
		}
		return out
	}
	most := mostKnots(channels, inputs)
	if a.Knots = distinct(times); len(a.Knots) > most {
		a.Knots = distinct(num.Map(num.UpTo(most), func(k int) float64 { return times[k*(len(times)-1)/(most-1)] }))
	}
	return a
}

// thin keeps a bounded number of the rows, evenly spread, and always the last.
func thin(rows []int) []int {
	if len(rows) <= tuning.ClockValues {
		return rows
	}
	return num.Map(num.UpTo(tuning.ClockValues), func(k int) int { return rows[k*(len(rows)-1)/(tuning.ClockValues-1)] })
}

func (a *Axis) origin(tr *series.Trajectory) float64 {
	if a.Absolute {
		return 0
	}
	return tr.Times[0]
}

func (a *Axis) span() float64 { return a.Knots[len(a.Knots)-1] - a.Knots[0] }

// size is the number of coefficients of one channel.
func (a *Axis) size() int { return len(a.Knots) + lags*len(a.Rests) }

// regressors returns [time, input, lag]: each input, held between its samples, through
// first-order lags from none to a quarter of the span.
func (a *Axis) regressors(tr *series.Trajectory, times []float64) []float64 {
	inputs := len(a.Rests)
	out := make([]float64, len(times)*inputs*lags)
	for j, rests := range a.Rests {
		for lag := range lags {
			tau := a.Step * math.Pow(a.span()/4/a.Step, float64(lag-1)/(lags-2))
			held, now, next := 0.0, tr.Times[0], 0
			for k := len(tr.Times) - 1; k >= 0; k-- {
				if v := tr.Inputs[k*inputs+j]; !math.IsNaN(v) {
					held = v
				}
			}
			dosed := j < len(a.Doses) && a.Doses[j]
			if dosed {
				held, tau = 0, a.Step*math.Pow(a.span()/4/a.Step, float64(lag)/(lags-1))
			}
			state := held
			if rests {
				state = 0
			}
			advance := func(t float64) {
				if lag == 0 && !dosed {
					state = held
				} else if t > now {
					state, now = held+(state-held)*math.Exp((now-t)/tau), t
				}
			}
			for k, t := range times {
				for ; next < len(tr.Times) && (tr.Times[next] < t || tr.Times[next] == t && !dosed); next++ {
					if v := tr.Inputs[next*inputs+j]; !math.IsNaN(v) && v != held {
						if advance(tr.Times[next]); dosed {
							state += v
						} else {
							held = v
						}
					}
				}
				advance(t)
				out[(k*inputs+j)*lags+lag] = state
			}
		}
	}
	return out
}

// design is the sparse matrix of the basis at some times, with a row for each.
type design struct {
	width  int
	at     []int
	weight []float64
}

// design interpolates the knots by Hermite cubics with central slopes, and is level beyond them.
func (a *Axis) design(tr *series.Trajectory, times []float64, warps []Warp) design {
	width, knots, last := taps+len(warps), a.Knots, len(a.Knots)-1
	d := design{width, make([]int, 0, width*len(times)), make([]float64, 0, width*len(times))}
	regressors := a.regressors(tr, times)
	for row, t := range times {
		t = num.Clamp(t-a.origin(tr), knots[0], knots[last])
		k := num.Clamp(sort.SearchFloat64s(knots, t)-1, 0, last-1)
		before, after, h := max(k-1, 0), min(k+2, last), knots[k+1]-knots[k]
		s := (t - knots[k]) / h
		rise, left, right := s*s*(3-2*s), s*(1-s)*(1-s)*h/(knots[k+1]-knots[before]), s*s*(s-1)*h/(knots[after]-knots[k])
		d.at, d.weight = append(d.at, before, k, k+1, after), append(d.weight, -left, 1-rise-right, rise+left, right)
		for j, w := range warps {
			d.at, d.weight = append(d.at, len(knots)+j), append(d.weight, w.apply(regressors[row*len(warps)+j]))
		}
	}
	return d
}

func (d *design) row(k int) ([]int, []float64) {
	return d.at[k*d.width:][:d.width], d.weight[k*d.width:][:d.width]
}

// dot returns row k times c.
func (d *design) dot(k int, c []float64) (sum float64) {
	at, weight := d.row(k)
	for j, w := range weight {
		sum += w * c[at[j]]
	}
	return sum
}

// add adds a multiple of row k to c.
func (d *design) add(k int, factor float64, c []float64) {
	at, weight := d.row(k)
	for j, w := range weight {
		c[at[j]] += factor * w
	}
}

// form returns row k times m times row l.
func (d *design) form(k, l int, m []float64, stride int) (sum float64) {
	at, weight := d.row(k)
	for j, w := range weight {
		sum += w * d.dot(l, m[at[j]*stride:])
	}
	return sum
}

// addOuter adds a multiple of the outer product of rows k and l to m.
func (d *design) addOuter(k, l int, factor float64, m []float64, stride int) {
	at, weight := d.row(k)
	for j, w := range weight {
		d.add(l, factor*w, m[at[j]*stride:])
	}
}

// Warp takes a value to the model's units: asinh(v/Knee), or v if Knee is 0, and then standardised.
type Warp struct {
	Knee  float64 `json:"knee"`
	Mean  float64 `json:"mean"`
	Scale float64 `json:"scale"`
}

// newWarp bends values that are never negative, unless place is. The knee is at least
// a share of the large values.
func newWarp(values []float64, place, share float64) Warp {
	w := Warp{Scale: 1}
	if len(values) == 0 {
		return w
	}
	slices.Sort(values)
	if positive := values[sort.Search(len(values), func(i int) bool { return values[i] > 0 }):]; place >= 0 && values[0] >= 0 && len(positive) > 0 {
		high := positive[num.Rank(len(positive), 0.95)]
		low := max(positive[num.Rank(len(positive), 0.02)]/2, share*high)
		w.Knee = low * math.Pow(high/low, place)
	}
	w.Mean, w.Scale = standardise(num.Map(values, w.bend))
	return w
}

func (w Warp) bend(v float64) float64 {
	if w.Knee > 0 {
		return math.Asinh(v / w.Knee)
	}
	return v
}

func (w Warp) apply(v float64) float64 {
	return num.Clamp((w.bend(v)-w.Mean)/w.Scale, -tuning.ClockWild, tuning.ClockWild)
}

// undo inverts apply. It turns a mean into a median, which forecasts better than the
// mean of a tail that is only assumed; the blend with no warp makes up for the skew.
func (w Warp) undo(z float64) float64 {
	if z = z*w.Scale + w.Mean; w.Knee > 0 {
		const largest = 230 // whose exponential is series.MaxMagnitude
		return w.Knee * math.Sinh(num.Clamp(z, -largest, largest))
	}
	return z
}

// logSlope is the logarithm of the derivative of apply.
func (w Warp) logSlope(v float64) float64 {
	if w.Knee > 0 {
		return -math.Log(w.Scale * math.Hypot(v, w.Knee))
	}
	return -math.Log(w.Scale)
}

// standardise returns a mean and a scale that a few wild values cannot sway. The values are sorted.
func standardise(values []float64) (mean, scale float64) {
	low, high := values[num.Rank(len(values), tuning.WildShare)], values[num.Rank(len(values), 1-tuning.WildShare)]
	if reach := tuning.WildReach * (high - low); reach > 0 {
		values = num.Map(values, func(v float64) float64 { return num.Clamp(v, low-reach, high+reach) })
	}
	if mean, scale = stat.PopMeanStdDev(values, nil); !(scale > 1e-12*math.Abs(mean)) {
		return low, max(math.Abs(low), 1/series.MaxMagnitude)
	}
	return mean, scale
}
