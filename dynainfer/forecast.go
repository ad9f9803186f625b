package dynainfer

import (
	"context"
	"fmt"
	"math"
	"slices"
)

// Forecast picks each trajectory's environment from its first samples and predicts
// it at all of its times. Rows whose states are NaN ask for a forecast there, and
// carry future inputs.
//
// On clean data with a prefix of up to three samples, a forecast is one rollout
// from the first. Otherwise it follows the states estimated along the prefix, and
// continues from the last. A model fitted under Oracle reads the labels.
func (m *Model) Forecast(ctx context.Context, data *Dataset, q Query) ([]Forecast, error) {
	var out []Forecast
	err := m.ask(ctx, data, q, true, func(in *inquiry) {
		out = make([]Forecast, len(data.Trajectories))
		values := 0.0
		for i := range out {
			var err error
			if out[i].Times, err = m.timesUntil(&data.Trajectories[i], q.Until, &values); err != nil {
				check(fmt.Errorf("trajectory %s: %w", data.name(i), err))
			}
		}
		in.each(func(block []verdict) {
			paths := in.project(block, func(source int) []float64 { return out[source].Times }, false)
			in.use(m.dynamics, m.form)
			in.engine.each(len(block), func(w *worker, i int) {
				f, p := &out[block[i].s.source], &paths[i]
				f.Assignment, f.States, f.OutOfRange = block[i].Assignment, m.restore(p.s, p.path), m.leavesRange(p)
				if q.Band > 0 {
					lower, upper := w.bands(m, &block[i], p, q.Band)
					f.Lower, f.Upper = m.restore(p.s, lower), m.restore(p.s, upper)
				}
			})
		})
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// timesUntil returns the times of a forecast, and adds its size to values.
func (m *Model) timesUntil(tr *Trajectory, until *float64, values *float64) ([]float64, error) {
	times, size := tr.Times, float64(len(tr.States)/len(tr.Times))
	last, spacing := times[len(times)-1], m.scaling.Step/float64(m.scaling.Stride)
	if until == nil {
		return slices.Clone(times), nil
	}
	if len(times) > 1 {
		gaps := combined(times[1:], -1, times[:len(times)-1])
		spacing = quantile(gaps, 0.5)
	}
	const rounding = 1e-6 // of the spacing
	extra := math.Floor((*until-last)/spacing + rounding)
	*values += (float64(len(times)) + max(extra, 0)) * size
	switch {
	case !(*until >= times[0]):
		return nil, badSetting("until", "%v is before the first sample, at %v", *until, times[0])
	case extra > MaxSamples || *values > MaxValues:
		return nil, badSetting("until", "%v needs more than %d samples, or %d values in all", *until, MaxSamples, MaxValues)
	case extra > 0 && len(m.inputs) > 0:
		return nil, fmt.Errorf("its inputs end at time %v; add rows with later inputs and empty states to forecast further", last)
	}
	kept, _ := slices.BinarySearch(times, *until+rounding*spacing)
	times = slices.Clone(times[:max(kept, 1)])
	for k := 1.0; k <= extra; k++ {
		times = append(times, last+k*spacing)
	}
	return times, nil
}

// followsPrefix reports whether a forecast passes through the estimated prefix.
func (m *Model) followsPrefix(v *verdict) bool {
	const cleanPrefix = 3
	return m.settings.Loss == Likelihood && (m.noisy() || m.arch.Hidden > 0 || v.prefix > cleanPrefix)
}

// project rolls each verdict's environment out over the given times, and returns
// stretches that hold the paths.
func (in *inquiry) project(block []verdict, times func(source int) []float64, fromStart bool) []stretch {
	m, paths := in.m, make([]stretch, len(block))
	for i := range block {
		own := times(block[i].s.source)
		if steps := (own[len(own)-1] - own[0]) / m.scaling.MaxStep; steps > MaxSamples || steps*float64(m.arch.stateSize()) > MaxValues {
			check(fmt.Errorf("trajectory %s spans %.3g of the model's steps, which is too many; are its times in the model's unit?", in.data.name(block[i].s.source), steps))
		}
	}
	in.engine.each(len(block), func(_ *worker, i int) {
		v := &block[i]
		tr := Trajectory{Times: times(v.s.source), Inputs: in.data.Trajectories[v.s.source].Inputs}
		samples := len(tr.Times)
		if len(tr.Inputs) > 0 {
			tr.Times = in.data.Trajectories[v.s.source].Times
		}
		line := m.scaling.newSeries(&tr, samples, m.arch.Hidden, true)
		line.follow(&v.s, v.s.z, !fromStart && m.followsPrefix(v))
		paths[i] = whole(&line, v.Env)
		paths[i].path, paths[i].bounds = make([]float32, len(line.x)), m.boundsOf(v.Env, m.calibration.Reach)
	})
	in.use(m.dynamics, lossForm{Horizon: 1})
	in.score(paths)
	in.engine.each(len(paths), func(_ *worker, i int) { m.tame(&paths[i]) })
	return paths
}

// follow starts a timeline from the states z of a prefix, and makes it restart from
// the later ones too if throughout is set.
func (s *series) follow(prefix *series, z []float32, throughout bool) {
	size := s.size()
	s.z, s.restart = z[:size], filled(len(s.x), missing)
	if prefix.excess == nil {
		z = prefix.x // not estimated, so only measured cells are worth restarting from
	}
	for knot, from := 0, 0; throughout && knot < len(s.sample) && from < len(prefix.sample); {
		switch here, there := s.sample[knot], prefix.sample[from]; {
		case there == absent:
			from++
		case here == there:
			copy(s.restart[knot*size:][:size], z[from*size:])
			from++
		default:
			knot++
		}
	}
}

// restore returns a path's measured channels at the samples, in the data's units.
func (m *Model) restore(line *series, path []float32) []float64 {
	size, measured := line.size(), m.scaling.Channels*m.scaling.Points
	out := make([]float64, (int(line.sample[len(line.sample)-1])+1)*measured)
	for knot, sample := range line.sample {
		for j := 0; sample != absent && j < measured; j++ {
			out[int(sample)*measured+j] = m.scaling.restore(float64(path[knot*size+j]), j/m.scaling.Points)
		}
	}
	return out
}
