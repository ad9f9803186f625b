package dynainfer

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Model is a fitted set of environments and their dynamics. Its methods are safe
// for concurrent use.
type Model struct {
	// Notes is the caller's own text. It is saved with the model.
	Notes map[string]string

	core             *predict.Model
	names            []string
	channels, inputs []string
	covariates       []string // attributes that follow the inputs
	settings         Settings
	adapted          bool
	measures         [][]measure // of each environment
}

var errNoModel = errors.New("the model was neither fitted nor loaded")

func (m *Model) fitted() bool { return m != nil && m.core != nil }

// Envs returns the names of the environments: those of pins or of the oracle's
// labels, and otherwise numbers.
func (m *Model) Envs() []string {
	if !m.fitted() {
		return nil
	}
	return slices.Clone(m.names)
}

// env returns the index of an environment.
func (m *Model) env(name string) (int, error) {
	if !m.fitted() {
		return 0, errNoModel
	}
	if env := slices.Index(m.names, name); env >= 0 {
		return env, nil
	}
	return 0, fault.Setting("env", "the model has no environment %q", name)
}

// lawOf is env for a question about the dynamics.
func (m *Model) lawOf(name string) (int, error) {
	env, err := m.env(name)
	if err == nil && m.core.Clock != nil {
		err = ErrNoLaw
	}
	return env, err
}

// Info describes the model.
func (m *Model) Info() Info {
	if !m.fitted() {
		return Info{}
	}
	core := m.core
	info := Info{
		Settings: m.settings, Weights: len(core.Params), Prefix: core.Calibration.Prefix,
		Channels: slices.Clone(m.channels), Inputs: slices.Clone(m.inputs), Covariates: slices.Clone(m.covariates), Grid: slices.Clone(core.Arch.Grid),
		Hidden: core.Arch.Hidden, Step: core.Scaling.Spacing(),
	}
	if core.Clock != nil {
		info.ByShape, info.Network, info.Codes = true, core.Clock.String(), core.Clock.Codes()
		info.Logarithmic = num.Map(num.UpTo(len(m.channels)), func(c int) bool { return core.Clock.Populations[0].Channels[c].Knee > 0 })
		return info
	}
	info.Network, info.Logarithmic = core.Arch.String(), num.Filled(len(m.channels), core.Scaling.Log)
	if core.Code > 0 {
		info.Codes = num.Map(num.UpTo(core.Envs), core.CodeOf)
	}
	if r := core.Scaling.Readout; r != nil {
		info.Network += fmt.Sprintf(", for %s behind the channels", num.Plural(len(r.Loadings), "state"))
		info.Noise = num.Map(num.UpTo(len(r.Noise)), func(c int) float64 { return math.Sqrt(r.Noise[c]) * core.Scaling.Scale[c] })
		return info
	}
	for c, noise := 0, core.Loss.Noise(); noise.Noisy() && c < len(m.channels); c++ {
		info.Noise = append(info.Noise, noise.Sigma(c)*core.Scaling.Scale[c])
	}
	for c, filter := 0, core.Loss.Form().Filter; filter.Noisy() && c < len(m.channels); c++ {
		info.Noise = append(info.Noise, math.Sqrt(filter.Noise[c])*core.Scaling.Scale[c])
	}
	return info
}

// Rate returns dx/dt in an environment, in the data's units. The state and the input are
// laid out as one sample of a trajectory, and time counts only under Settings.TimeInput.
// A model's hidden states follow the measured ones, in units of their own, where 1 is a
// typical size. The attributes that an equation uses follow the inputs. A dose is taken as a
// rate of infusion, and a late input as it acts. A map gives its change over a step, divided by the step.
func (m *Model) Rate(env string, time float64, state, input []float64) ([]float64, error) {
	index, err := m.lawOf(env)
	if err != nil {
		return nil, err
	}
	sc, a := m.core.Scaling, &m.core.Arch
	size := (sc.Channels + a.Hidden) * sc.Points
	if len(state) != size || len(input) != sc.Inputs*sc.Points {
		return nil, fault.New(fault.ErrMismatch, "the model has %d state values and %d input values, not %d and %d", size, sc.Inputs*sc.Points, len(state), len(input))
	}
	variables, measured := make([]float32, 0, a.Variables()*sc.Points), state[:sc.Channels*sc.Points]
	for j, v := range measured {
		variables = append(variables, float32(sc.State(v, j/sc.Points)))
	}
	variables = append(variables, num.Convert[float32](state[len(measured):])...)
	for j, v := range input {
		if sc.Timings != nil && sc.Timings[j].Dose {
			v *= sc.TimeUnit
		}
		variables = append(variables, sc.Input(v, j/sc.Points))
	}
	if sc.Time {
		variables = append(variables, num.Filled(sc.Points, sc.Input(time, sc.Inputs))...)
	}
	if j := slices.IndexFunc(variables, func(v float32) bool { return !num.Finite(float64(v)) }); j >= 0 {
		return nil, fault.New(fault.ErrData, "value %d of the state, the input and the time is not one that the model can take", j)
	}
	rates := num.Convert[float64](m.core.ChannelRates(index, variables))
	for j := range rates {
		if rates[j] /= sc.TimeUnit; j < len(measured) {
			rates[j] *= sc.Slope(state[j], j/sc.Points)
		}
	}
	return rates, nil
}

// Constants returns an environment's values of the named numbers in the network, such as
// those of [nn.Scalar]. They are in the network's units, which are the data's under
// Settings.Unscaled. Under LEADS a name has the value in the shared network, and with
// "own/" before it that in the environment's own. An equation's parameters are always in the
// data's units.
func (m *Model) Constants(env string) (map[string]float64, error) {
	index, err := m.lawOf(env)
	if err != nil {
		return nil, err
	}
	constants, weights := map[string]float64{}, m.core.WeightsOf(index)
	if eq := m.core.Arch.Equation; eq != nil {
		for i, value := range m.core.ValuesOf(index) {
			constants[eq.Parameters[i].Name] = value
		}
		return constants, nil
	}
	for prefix := ""; len(weights) > 0; prefix = "own/" {
		for _, p := range m.core.Single.Params() {
			if p.Role == nn.Constant && p.FanIn == 0 && p.Size() == 1 {
				constants[prefix+p.Name] = float64(weights[0])
			}
			weights = weights[p.Size():]
		}
	}
	return constants, nil
}
