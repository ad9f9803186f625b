package dynainfer

import (
	"math"
	"slices"
)

// switches reports whether two environments, one after the other, explain a series
// far better than any one does. Only a series whose summed squares are on the high
// side is examined. The model must be in use.
func (m *Model) switches(e *engine, s *series, squares float64) bool {
	const (
		shortest = 8
		evidence = 8 // in deviance
	)
	c, n := &m.calibration, float64(max(s.explained(), 1))
	if m.envs == 1 || s.intervals() < shortest || squares/c.Variance/n < max(math.Pow(c.Limit, 0.25), 1+math.Sqrt(2/n)) {
		return false
	}
	var parts []stretch
	for _, cut := range []int{s.intervals() / 3, (s.intervals() + 1) / 2, s.intervals() * 2 / 3} {
		before, after := s.part(0, cut), s.part(cut, s.intervals())
		for env := range m.envs {
			parts = append(parts, whole(&before, env), whole(&after, env))
		}
	}
	e.score(parts)
	for cut := range slices.Chunk(parts, 2*m.envs) {
		one, before, after := math.Inf(1), math.Inf(1), math.Inf(1)
		for pair := range slices.Chunk(cut, 2) {
			one, before, after = min(one, pair[0].squares+pair[1].squares), min(before, pair[0].squares), min(after, pair[1].squares)
		}
		if c.Discount*n*math.Log(one/(before+after)) > evidence {
			return true
		}
	}
	return false
}

// dropSwitching takes the series that change environment out of training, where
// they would bend the dynamics, raise the noise or keep an environment to themselves.
func (f *fit) dropSwitching(t *trial) {
	const passes = 3
	for pass := 0; pass < passes && f.settings.Strategy == Infer && f.usesMarquardt(t, false) && !f.hurried(); pass++ {
		m, sizes := f.calibrated(t), t.sizes()
		m.calibration.Limit = 0
		_, each := t.score(f.engine)
		kept, dropped := *t, 0
		kept.series, kept.labels, kept.units = nil, nil, nil
		for _, u := range t.units {
			i, label := u.members[0], t.labelOf(u)
			needed := u.pinned || len(u.members) > 1 || f.settings.Envs > 0 && sizes[label] == 1
			if !needed && m.switches(f.engine, &t.series[i], each[i].squares) {
				sizes[label]--
				dropped++
				continue
			}
			own := unit{pinned: u.pinned}
			for _, i := range u.members {
				own.members = append(own.members, len(kept.series))
				kept.series, kept.labels = append(kept.series, t.series[i]), append(kept.labels, label)
			}
			kept.units = append(kept.units, own)
		}
		// Where many seem to switch, it is the model that is wrong.
		if dropped == 0 || 4*dropped > len(t.series) {
			return
		}
		*t = kept
		for env := t.envs - 1; env >= 0; env-- {
			if sizes[env] == 0 {
				t.dissolve(env, 0)
			}
		}
		f.train(t, absorbing)
	}
}
