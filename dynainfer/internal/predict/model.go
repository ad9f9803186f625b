// Package predict answers questions of a fitted model about any data: labels and their
// probabilities, changes of environment, forecasts and bands.
package predict

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/clock"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Model is all that prediction needs. It is never changed once it is in use.
type Model struct {
	*model.Dynamics
	Scaling     *series.Scaling
	Loss        loss.Loss
	Calibration Calibration
	// FromStart makes every forecast one rollout from the first sample, as in the paper.
	FromStart bool
	// Steady rules out changes of environment within a trajectory.
	Steady bool
	// Clock, if set, answers every query, and the dynamics have no weights.
	Clock *clock.Model
}

// Keep returns the model with only some of its environments.
func (m *Model) Keep(envs []int) *Model {
	out := *m
	if out.Dynamics = m.WithEnvs(envs); m.Clock != nil {
		out.Clock = m.Clock.Keep(envs)
	}
	if form := m.Loss.Form(); form.Drives != nil {
		form.Drives = num.Map(envs, form.Drives.Of)
		out.Loss = form.New()
	}
	if margins := m.Calibration.Margins; margins != nil {
		out.Calibration.Margins = num.Map(envs, func(env int) []float64 { return margins[env] })
	}
	return &out
}

// CanFilter reports whether each noise of a stored model is of a filter that suits its dynamics.
func (m *Model) CanFilter() bool {
	all := append(num.Map(m.Calibration.Sensings, func(s Sensing) *loss.Noise { return s.Loss.Noise }), m.Loss.Noise())
	if own := m.Calibration.Own; own != nil {
		all = append(all, own.Loss.Noise)
	}
	return m.Clock != nil || !slices.ContainsFunc(all, func(n *loss.Noise) bool { return n != nil && !loss.CanEstimate(m.Base, n.Diagonal) })
}

// Calibration is what the training data says about a model's errors.
type Calibration struct {
	// Variance is the mean square of an error under the model's loss.
	Variance float64 `json:"variance"`
	Discount float64 `json:"discount"` // see train.Residuals
	// Limit is the mean square, over Variance, beyond which a trajectory is unexplained.
	Limit  float64 `json:"limit"`
	Prefix int     `json:"prefix"`
	// Reach is how many times the training range a forecast may go beyond it.
	Reach float64 `json:"reach"`
	// Margins holds, for an equation, the half-width of each weight's 95% interval in each environment.
	Margins [][]float64 `json:"margins,omitempty"`
	// Ranges holds the wider range of each adaptation's environments.
	Ranges []Range `json:"ranges"`
	// Spread is the root mean square error of a forecast in each channel.
	Spread []float64 `json:"spread"`
	// StepErrors, if set, gives a field's bands their ensemble; see the function of that name.
	StepErrors []float64 `json:"step_errors,omitempty"`
	// Scatter, if set, is the covariance of a trajectory's code about its environment's.
	Scatter cluster.Square `json:"scatter"`
	// Widen, if positive, multiplies the deviations that make a band.
	Widen float64 `json:"widen,omitempty"`
	// Own, if set, makes a forecast infer that code from its prefix.
	Own *Own `json:"own,omitempty"`
	// Sensings holds the noise of each adaptation's data that had another. A trajectory takes the likeliest.
	Sensings []Sensing `json:"sensings,omitempty"`
	// Alarm is nil for a model that cannot be monitored, or was stored without one.
	Alarm *Alarm `json:"alarm,omitempty"`
}

// Sensing is the noise of some later data, and what goes with it.
type Sensing struct {
	Loss     loss.Form `json:"loss"`
	Discount float64   `json:"discount"`
	Limit    float64   `json:"limit"`
}

// Sensed returns the model for data of that noise alone.
func (m *Model) Sensed(s Sensing) *Model {
	out := *m
	c := &out.Calibration
	out.Loss, c.Discount, c.Limit, c.Sensings, c.Own, c.Widen = s.Loss.New(), s.Discount, s.Limit, nil, nil, 0
	return &out
}

// Own describes the errors that remain when each trajectory has a code of its own.
type Own struct {
	Loss     loss.Form `json:"loss"`
	Variance float64   `json:"variance"`
	Discount float64   `json:"discount"`
}

// Range is that of each channel, scaled, in the data that the environments from
// FirstEnv on have learned from.
type Range struct {
	FirstEnv int       `json:"first_env"`
	Low      []float64 `json:"low"`
	High     []float64 `json:"high"`
}

// level is a misfit's mean square over count values, where the training data has 1.
func (c *Calibration) level(m loss.Misfit, count int) float64 {
	return m.Squares / c.Variance / float64(count)
}

// cost is minus the discounted log-likelihood of a misfit.
func (c *Calibration) cost(m loss.Misfit) float64 {
	m.Squares /= c.Variance
	return c.Discount * m.Capped().Cost() / 2
}

// unexplained reports whether even the least misfit is beyond both the model's limit
// and what noise gives count values once in 100,000 times.
func (c *Calibration) unexplained(misfits []loss.Misfit, count int) bool {
	n := float64(count)
	limit := max(c.Limit, 1+4.5*math.Sqrt(2/n)+12.5/n)
	return !slices.ContainsFunc(misfits, func(m loss.Misfit) bool { return c.level(m, count) <= limit })
}

// within reports whether a misfit is at most so many deviations of noise above the usual,
// or else far below the limit.
func (c *Calibration) within(deviations float64, m loss.Misfit, count int) bool {
	return c.level(m, count) < max(math.Sqrt(math.Sqrt(c.Limit)), 1+deviations*math.Sqrt(2/float64(count)))
}

// boundsOf returns an environment's training range, widened on each side by a multiple
// of itself. A hidden channel has a nominal range.
func (m *Model) boundsOf(env int, by float64) *flow.Bounds {
	r := Range{Low: m.Scaling.Low, High: m.Scaling.High}
	for _, later := range m.Calibration.Ranges {
		if later.FirstEnv <= env {
			r = later
		}
	}
	b, first := &flow.Bounds{}, len(r.Low)-m.Scaling.States()
	for c := range m.Arch.States {
		low, high := -float64(tuning.HiddenRange), float64(tuning.HiddenRange)
		if first+c < len(r.Low) {
			low, high = r.Low[first+c], r.High[first+c]
		}
		room := by * max(high-low, 1e-3)
		b.Low, b.High = append(b.Low, float32(low-room)), append(b.High, float32(high+room))
	}
	return b
}
