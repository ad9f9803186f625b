package dynainfer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/clock"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// formatVersion is that of the arrays which Model.Arrays returns. Every later
// release must read every earlier version.
const formatVersion = 2

// modelMeta is stored as JSON.
type modelMeta struct {
	Architecture model.Architecture  `json:"architecture"`
	Envs         []string            `json:"envs"`
	Channels     []string            `json:"channels"`
	Inputs       []string            `json:"inputs"`
	Scaling      series.Scaling      `json:"scaling"`
	Loss         loss.Form           `json:"loss"`
	Calibration  predict.Calibration `json:"calibration"`
	Settings     Settings            `json:"settings"`
	Adapted      bool                `json:"adapted"`
	Notes        map[string]string   `json:"notes"`
	Measures     [][]measure         `json:"measures,omitempty"`
	Covariates   []string            `json:"covariates,omitempty"`
	Clock        *clock.Model        `json:"clock,omitempty"`
}

// Arrays returns a copy of the model as named arrays, which FromArrays reads.
func (m *Model) Arrays() Arrays {
	if !m.fitted() {
		return nil
	}
	core := m.core
	meta, err := json.Marshal(modelMeta{core.Arch, m.names, m.channels, m.inputs, *core.Scaling, core.Loss.Form(), core.Calibration, m.settings, m.adapted, m.Notes, m.measures, m.covariates, core.Clock})
	if err != nil {
		panic("dynainfer: a model holds a value that is not finite: " + err.Error())
	}
	arrays := convertArrays[Array](core.Arrays())
	arrays["format_version"], arrays["meta"] = Array{Shape: []int{}, Data: []int64{formatVersion}}, Array(model.Vector(meta))
	return arrays
}

func convertArrays[To, From Array | model.Array](arrays map[string]From) map[string]To {
	out := make(map[string]To, len(arrays))
	for name, array := range arrays {
		out[name] = To(array)
	}
	return out
}

// FromArrays rebuilds a model. A model that was fitted with Settings.Network needs
// the same network again; for any other, custom is nil.
func FromArrays(arrays Arrays, custom Network) (*Model, error) {
	version, _ := arrays["format_version"].Data.([]int64)
	switch {
	case len(version) != 1 || version[0] < 1:
		return nil, errors.New("this is not a model: it has no format version")
	case version[0] > formatVersion:
		return nil, fmt.Errorf("the model has format version %d, but this release reads only up to %d; upgrade dynainfer", version[0], formatVersion)
	}
	meta := modelMeta{Architecture: model.Architecture{Custom: custom}}
	text, _ := arrays["meta"].Data.([]uint8)
	err := json.Unmarshal(text, &meta)
	if err == nil && meta.Architecture.IsCustom() && custom == nil {
		return nil, errors.New("the model has a custom network, which only the program that defines it can load")
	}
	if err == nil {
		err = meta.check()
	}
	core := &predict.Model{Scaling: &meta.Scaling, Loss: meta.Loss.New(), Calibration: meta.Calibration, FromStart: meta.Settings.Loss != Likelihood, Steady: meta.Settings.Switches == Off}
	if err == nil && meta.Clock != nil {
		core = predict.ByClock(meta.Clock, &meta.Scaling, meta.Calibration.Prefix)
	} else if err == nil {
		core.Dynamics, err = model.Read(model.NewBase(meta.Architecture), len(meta.Envs), func(name string) model.Array { return model.Array(arrays[name]) })
	}
	if err == nil && !core.CanFilter() {
		err = errors.New("its loss is impossible")
	}
	if err != nil {
		return nil, fmt.Errorf("the model is %w: %s", ErrDamaged, err.Error()) // not a setting of the caller's
	}
	if meta.Notes == nil {
		meta.Notes = map[string]string{}
	}
	return &Model{meta.Notes, core, meta.Envs, meta.Channels, meta.Inputs, meta.Covariates, meta.Settings, meta.Adapted, meta.Measures}, nil
}

// check holds every number that sizes or indexes anything to its limits.
func (meta *modelMeta) check() error {
	a, sc, c := &meta.Architecture, &meta.Scaling, &meta.Calibration
	asSettings := Settings{
		Model: a.Model, Width: a.Width, Degree: a.Degree, Modes: a.Modes, Gain: a.Gain, Code: a.Code,
		Substeps: a.Substeps, Hidden: a.Hidden, Envs: len(meta.Envs), Prefix: c.Prefix,
	}
	if err := errors.Join(checkShape(len(meta.Channels), len(meta.Inputs), a.Grid), asSettings.Validate(), meta.Settings.Validate()); err != nil {
		return err
	}
	inputs, timeInputs := len(meta.Inputs)+len(meta.Covariates), 0
	if sc.Time {
		timeInputs = 1
	}
	for what, sound := range map[string]bool{
		"network":       a.Hidden >= 0 && (meta.Clock != nil || a.Model != "" && a.Substeps > 0 && (a.Code > 0 || a.Model == LEADS)),
		"clock":         meta.Clock == nil || meta.Clock.Envs() == len(meta.Envs) && len(a.Grid) == 0,
		"channel count": a.States == sc.States()+a.Hidden && a.Inputs == inputs+timeInputs && len(meta.Envs) > 0,
		"scaling": sc.Channels == len(meta.Channels) && sc.Inputs == inputs && sc.Points == a.Points() &&
			len(sc.Mean) == sc.Channels+a.Inputs && len(sc.Scale) == len(sc.Mean) && len(sc.Scale) > 0 && slices.Min(sc.Scale) > 0 &&
			len(sc.Low) == sc.Ranges() && len(sc.High) == sc.Ranges() && (sc.Sensors == nil || len(sc.Sensors) == sc.Channels && sc.Points == 1),
		"readout": sc.Readout == nil || sc.Readout.Sound(sc) && len(a.Grid) == 0 && sc.Angles == nil && a.Equation == nil && meta.Clock == nil,
		"timing":  sc.Timings == nil || len(sc.Timings) == sc.Inputs && sc.Points == 1 && !slices.ContainsFunc(sc.Timings, func(t series.Timing) bool { return t.Lag < 0 }),
		"angle": !slices.ContainsFunc(sc.Angles, func(a series.Angle) bool {
			return a.Channel < 0 || a.Channel >= sc.Channels || !(a.Period > 0) || sc.Points > 1
		}),
		"step error": c.StepErrors == nil || len(c.StepErrors) == sc.Channels && len(a.Grid) > 0 && !slices.ContainsFunc(c.StepErrors, func(v float64) bool { return !(v > 0) }),
		"alarm":      c.Alarm == nil || c.Alarm.Sound(a.Code, sc.Readout != nil),
		"later noise": !slices.ContainsFunc(c.Sensings, func(s predict.Sensing) bool {
			return !(s.Discount > 0) || meta.Loss.Noise == nil || s.Loss.Noise == nil || s.Loss.Noise.Check(a.States) != nil || s.Loss.Derivative || s.Loss.Horizon < 0
		}),
		"range": !slices.ContainsFunc(c.Ranges, func(r predict.Range) bool { return len(r.Low) != sc.Ranges() || len(r.High) != sc.Ranges() }),
		"explanation": len(meta.Measures) <= len(meta.Envs) && (c.Margins == nil || a.Equation != nil && len(c.Margins) == len(meta.Envs) &&
			!slices.ContainsFunc(c.Margins, func(own []float64) bool { return len(own) != len(a.Equation.Parameters) })),
		"opening":    (sc.Opening != nil) == a.Equation.Sets() && (sc.Opening == nil || sc.Opening.States > 0 && sc.Opening.States <= a.States),
		"time scale": sc.TimeUnit > 0 && sc.Step > 0 && sc.MaxStep >= sc.Step && sc.Stride > 0 && (sc.Decades == nil || sc.Decades.First > 0 && sc.Decades.Growth > 0),
		"loss":       meta.Loss.Horizon >= 0 && (meta.Loss.Noise == nil || !meta.Loss.Derivative),
		"drive":      meta.Loss.Drives == nil || meta.Loss.Noise != nil && meta.Loss.Drives.Sound(a.States),
		"own loss": c.Own == nil || c.Own.Variance > 0 && c.Own.Discount > 0 && c.Own.Loss.Horizon >= 0 && c.Own.Loss.Noise.Check(a.States) == nil && c.Own.Loss.Filter.Check(a) == nil &&
			(c.Own.Loss.Noise == nil) == (meta.Loss.Noise == nil) && c.Own.Loss.Derivative == meta.Loss.Derivative,
		"calibration": c.Variance > 0 && c.Discount > 0 && c.Prefix > 0 && c.Reach > 0 && c.Widen >= 0 &&
			(c.Scatter == nil && c.Own == nil || a.Model != LEADS && len(c.Scatter) == a.Code*a.Code),
	} {
		if !sound {
			return fmt.Errorf("its %s is impossible", what)
		}
	}
	if meta.Clock != nil {
		return meta.Clock.Check(sc.Channels, sc.Inputs)
	}
	return errors.Join(a.Check(), meta.Loss.Filter.Check(a), meta.Loss.Noise.Check(a.States))
}
