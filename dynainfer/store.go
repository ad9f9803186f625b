package dynainfer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// formatVersion is that of the arrays which Model.Arrays returns. Every later
// release must read every earlier version.
const formatVersion = 1

// modelMeta is stored as JSON.
type modelMeta struct {
	Architecture architecture      `json:"architecture"`
	Envs         []string          `json:"envs"`
	Channels     []string          `json:"channels"`
	Inputs       []string          `json:"inputs"`
	Scaling      scaling           `json:"scaling"`
	Loss         lossForm          `json:"loss"`
	Calibration  calibration       `json:"calibration"`
	Settings     Settings          `json:"settings"`
	Adapted      bool              `json:"adapted"`
	Notes        map[string]string `json:"notes"`
}

// Arrays returns a copy of the model as named arrays, which FromArrays reads.
func (m *Model) Arrays() Arrays {
	meta, err := json.Marshal(modelMeta{m.arch, m.names, m.channels, m.inputs, *m.scaling, m.form, m.calibration, m.settings, m.adapted, m.Notes})
	if err != nil {
		panic("dynainfer: a model holds a value that is not finite: " + err.Error())
	}
	arrays := Arrays{"format_version": {Shape: []int{}, Data: []int64{formatVersion}}, "meta": vector(meta)}
	for _, p := range m.sharedParams {
		arrays[p.Name] = Array{slices.Clone(p.Shape), slices.Clone(m.sharedPart()[p.at:][:p.Size()])}
	}
	for _, p := range m.ownParams {
		var values []float32
		for env := range m.envs {
			values = append(values, m.ownPart(env)[p.at:][:p.Size()]...)
		}
		arrays[p.Name] = Array{slices.Concat([]int{m.envs}, p.Shape), values}
	}
	return arrays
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
	var meta modelMeta
	text, _ := arrays["meta"].Data.([]uint8)
	err := json.Unmarshal(text, &meta)
	if err == nil && meta.Architecture.Net == netCustom && custom == nil {
		return nil, errors.New("the model has a custom network, which only the program that defines it can load")
	}
	m := &Model{
		Notes: map[string]string{}, names: meta.Envs, channels: meta.Channels, inputs: meta.Inputs, scaling: &meta.Scaling,
		form: meta.Loss, calibration: meta.Calibration, settings: meta.Settings, adapted: meta.Adapted,
	}
	if meta.Notes != nil {
		m.Notes = meta.Notes
	}
	if err == nil {
		err = meta.check()
	}
	if err == nil {
		meta.Architecture.custom = custom
		m.dynamics, err = readDynamics(newBase(meta.Architecture), len(meta.Envs), arrays, "")
	}
	if err != nil {
		return nil, fmt.Errorf("the model is %w: %s", ErrDamaged, err.Error()) // not a setting of the caller's
	}
	return m, nil
}

// readDynamics takes each parameter from the array of its name, after a prefix.
func readDynamics(b *base, envs int, arrays Arrays, prefix string) (*dynamics, error) {
	read := func(p placedParam, shape []int, copies int) ([]float32, error) {
		array := arrays[prefix+p.Name]
		values, _ := array.Data.([]float32)
		if !slices.Equal(array.Shape, shape) || len(values) != copies*p.Size() {
			return nil, fmt.Errorf("%s is not a float32 array of shape %v", p.Name, shape)
		}
		if !finite(kernels.Sum(values)) {
			return nil, fmt.Errorf("%s has a value that is not finite", p.Name)
		}
		return values, nil
	}
	// Memory grows only as arrays turn out to be there.
	d := &dynamics{base: b, envs: envs}
	for _, p := range b.sharedParams {
		values, err := read(p, p.Shape, 1)
		if err != nil {
			return nil, err
		}
		d.params = append(d.params, values...)
	}
	own := make([][]float32, len(b.ownParams))
	for i, p := range b.ownParams {
		var err error
		if own[i], err = read(p, slices.Concat([]int{envs}, p.Shape), envs); err != nil {
			return nil, err
		}
	}
	for env := range envs {
		for i, p := range b.ownParams {
			d.params = append(d.params, own[i][env*p.Size():][:p.Size()]...)
		}
	}
	return d, nil
}

// check holds every number that sizes or indexes anything to its limits.
func (meta *modelMeta) check() error {
	a, sc, c := &meta.Architecture, &meta.Scaling, &meta.Calibration
	asSettings := Settings{
		Model: a.Model, Solver: a.Solver, Width: a.Width, Degree: a.Degree, Modes: a.Modes, Gain: a.Gain, Code: a.Code,
		Substeps: a.Substeps, Hidden: a.Hidden, Envs: len(meta.Envs), Prefix: c.Prefix,
	}
	if a.Net != netCustom {
		asSettings.Net = a.Net
	}
	if err := errors.Join(checkShape(len(meta.Channels), len(meta.Inputs), a.Grid), asSettings.Validate(), meta.Settings.Validate()); err != nil {
		return err
	}
	operator, polynomial := a.Net == netFNO || a.Net == netPaperFNO, a.Degree > 0 && (a.Net == netPoly || a.Net == netWaves || a.Net == netReaction)
	timeInputs := 0
	if sc.Time {
		timeInputs = 1
	}
	for what, sound := range map[string]bool{
		"network": a.Net != "" && a.Model != "" && a.Solver != "" && a.Substeps > 0 && (a.Code > 0 || a.Model == LEADS) && a.Hidden >= 0 &&
			(a.Width > 0 || polynomial || a.Net == netCustom) && (!operator || a.Modes > 0 && a.Head > 0 && a.Head <= 1024),
		"channel count": a.States == len(meta.Channels)+a.Hidden && a.Inputs == len(meta.Inputs)+timeInputs && len(meta.Envs) > 0,
		"scaling": sc.Channels == len(meta.Channels) && sc.Inputs == len(meta.Inputs) && sc.Points == gridPoints(a.Grid) &&
			len(sc.Mean) == sc.Channels+a.Inputs && len(sc.Scale) == len(sc.Mean) && slices.Min(sc.Scale) > 0 &&
			len(sc.Low) == sc.Channels && len(sc.High) == sc.Channels,
		"range":      !slices.ContainsFunc(c.Ranges, func(r trainingRange) bool { return len(r.Low) != sc.Channels || len(r.High) != sc.Channels }),
		"time scale": sc.TimeUnit > 0 && sc.Step > 0 && sc.MaxStep >= sc.Step && sc.Stride > 0,
		"loss":       meta.Loss.Horizon >= 0 && (meta.Loss.Noise == nil || len(a.Grid) == 0 && a.States <= mostEstimated && !meta.Loss.Derivative),
		"calibration": c.Variance > 0 && c.Discount > 0 && c.Prefix > 0 && c.Reach > 0 &&
			(c.Scatter == nil || a.Model != LEADS && len(c.Scatter) == a.Code*a.Code),
	} {
		if !sound {
			return fmt.Errorf("its %s is impossible", what)
		}
	}
	return errors.Join(a.check(), meta.Loss.Noise.check(a.States))
}
