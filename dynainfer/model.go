package dynainfer

import (
	"slices"
)

// Model is a fitted set of environments and their dynamics. Its methods are safe
// for concurrent use.
type Model struct {
	// Notes is the caller's own text. It is saved with the model.
	Notes map[string]string

	*dynamics
	names            []string
	channels, inputs []string
	scaling          *scaling
	form             lossForm
	calibration      calibration
	settings         Settings
	adapted          bool
}

// calibration is what the training data says about a model's errors.
type calibration struct {
	// Variance is the mean square of an error under the model's loss.
	Variance float64 `json:"variance"`
	Discount float64 `json:"discount"` // see surveyed
	// Limit is the mean square, over Variance, beyond which a trajectory is
	// unexplained.
	Limit  float64 `json:"limit"`
	Prefix int     `json:"prefix"`
	// Reach is how many times the training range a forecast may go beyond it.
	Reach float64 `json:"reach"`
	// Ranges holds the wider range of each adaptation's environments.
	Ranges []trainingRange `json:"ranges"`
	// Spread is the root mean square error of a forecast in each channel.
	Spread []float64 `json:"spread"`
	// Scatter, if set, is the covariance of a trajectory's code about its environment's.
	Scatter []float64 `json:"scatter"`
}

// Envs returns the names of the environments: those of pins or of the oracle's
// labels, and otherwise numbers.
func (m *Model) Envs() []string { return slices.Clone(m.names) }

// Info describes the model.
func (m *Model) Info() Info {
	info := Info{
		Settings: m.settings, Network: m.arch.String(), Weights: len(m.params), Prefix: m.calibration.Prefix,
		Channels: slices.Clone(m.channels), Inputs: slices.Clone(m.inputs), Grid: slices.Clone(m.arch.Grid),
		Step: m.scaling.Step / float64(m.scaling.Stride),
	}
	for env := 0; m.code > 0 && env < m.envs; env++ {
		info.Codes = append(info.Codes, m.codeOf(env))
	}
	for c := 0; m.noisy() && c < len(m.channels); c++ {
		info.Noise = append(info.Noise, m.form.Noise.sigma(c)*m.scaling.Scale[c])
	}
	return info
}

// noisy reports whether one sample is a poor estimate of the state.
func (m *Model) noisy() bool {
	const clean = 0.005 // of a channel's spread
	return m.form.Noise != nil && slices.Max(m.form.Noise.Measurement) > clean*clean
}

// withoutHooks returns the settings that a model keeps.
func (s Settings) withoutHooks() Settings {
	s.Rule, s.NewOptimizer, s.Progress, s.Checkpoint, s.Resume, s.MaxTime, s.Threads = nil, nil, nil, nil, nil, 0, 0
	return s
}
