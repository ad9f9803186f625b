package dynainfer

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
)

// Adapt returns a model that also covers new trajectories. One that fits a known
// environment joins it, and the others form new ones. Shared weights stay frozen,
// so the known environments forecast exactly as before.
//
// Of the settings it reads Envs, which counts the new environments, Strategy,
// Seed, Steps and the fields that JSON leaves out. Labels in the data never name
// an old environment; pins may. A model fitted from the paper's start adapts as in
// the paper: every trajectory goes to a new environment.
func (m *Model) Adapt(ctx context.Context, data *Dataset, given Settings) (*Result, error) {
	if err := cmp.Or(given.Validate(), m.accepts(data)); err != nil {
		return nil, err
	}
	s := m.settings
	s.Envs, s.Strategy, s.Seed, s.Steps, s.Holdout = given.Envs, cmp.Or(given.Strategy, Infer), given.Seed, given.Steps, 0
	s.Rule, s.NewOptimizer = given.Rule, given.NewOptimizer
	s.OwnPenalty, s.HyperPenalty, s.CodePenalty = 0, 0, 0
	return run(ctx, given, func() []byte { return identity(data, s, m.params) }, func(ses *session) *Result {
		all := &fit{session: ses, data: data, settings: s, scaling: m.scaling}
		novel := m.sortOut(all)
		out := *m
		out.Notes, out.adapted, out.settings = maps.Clone(m.Notes), true, s.withoutHooks()
		if ses.stopped = cmp.Or(ses.stopped, "converged"); len(novel) > 0 {
			f := &fit{session: ses, data: data.subset(novel), settings: s, scaling: m.scaling}
			f.applyStrategy()
			out.extend(f.learnNew(m), f)
			all.evidence, all.continuum, all.scattered = f.evidence, f.continuum, f.scattered
			for u, unit := range all.known.units {
				if at, found := slices.BinarySearch(novel, unit.members[0]); found && f.known.fixed[at] != absent {
					all.known.fix(u, m.envs+f.known.fixed[at])
				}
			}
		}
		out.settings.Envs = out.envs
		return all.conclude(&out)
	})
}

// sortOut returns the trajectories that need new environments, in order. It sets
// f.known, in which units that must stay with an old environment are fixed.
func (m *Model) sortOut(f *fit) (novel []int) {
	s, group := &f.settings, groupOf
	if s.Strategy == Oracle && f.data.Labelled() {
		group = labelOf
	}
	pinned, err := newLabelling(f.data, m.names, group, pinOf)
	check(err)
	f.known, err = newLabelling(f.data, nil, group, nothing)
	check(err)
	verdicts := make([]Assignment, len(f.data.Trajectories))
	// A baseline's environments explain nearly anything equally badly, so given labels
	// join only those that were inferred or given themselves.
	meaningful := m.settings.Strategy == Infer || m.settings.Strategy == Oracle
	joining := s.Start != startRandom && (s.Strategy == Infer || s.Strategy == Oracle && meaningful)
	if joining {
		f.inquire(m, allSamples).each(func(block []verdict) {
			for _, v := range block {
				verdicts[v.s.source] = v.Assignment
			}
		})
	}
	var unpinned []int
	joined := map[int]bool{} // by a label, which two cannot share
	for u, unit := range f.known.units {
		pin, unexplained := pinned.fixed[unit.members[0]], 0
		if pin != absent && pin < m.envs {
			f.known.fix(u, pin)
			continue
		}
		for _, i := range unit.members {
			if verdicts[i].Unexplained {
				unexplained++
			}
		}
		env := verdicts[unit.members[0]].Env
		if unpinned = append(unpinned, unit.members...); !joining || pin != absent || joined[env] || 2*unexplained >= len(unit.members) {
			novel = append(novel, unit.members...)
		} else {
			joined[env] = s.Strategy == Oracle
		}
	}
	if len(novel) < s.Envs {
		novel = unpinned
	}
	slices.Sort(novel)
	return novel
}

// learnNew returns a trial of the new environments alone, on m's shared weights.
func (f *fit) learnNew(m *Model) *trial {
	codesOnly := m.arch
	codesOnly.Offsets = false
	if f.settings.Start == startRandom {
		t := f.startRandomly(newBase(codesOnly), true)
		copy(t.params, m.sharedPart())
		f.alternate(t)
		return t
	}
	if f.settings.Strategy == Random && f.settings.Envs == 0 {
		check(badSetting("envs", "random labels need to be told the number of environments"))
	}
	// The labels are found on a copy that may move in every weight that differs
	// between environments, since the new ones may lie outside the span of the codes.
	nearest := f.nearestEnv(m)
	anchor := m.weightsOf(nearest)
	const code = 3
	roaming := f.coverData(func(from sample) *trial {
		labels, envs := f.softLabels(from)
		d := newDynamics(m.around(anchor, code), envs)
		d.initialise(stream(f.settings.Seed, forWeights), softHyperStart, 0)
		t := f.newTrial(d, from, labels)
		f.warmUp(t)
		f.train(t, exploring)
		f.train(t, releasing)
		return f.count(t, from)
	})
	if len(m.arch.Grid) > 0 {
		roaming.form.Horizon = m.form.Horizon
	}
	f.train(roaming, widening)

	onShared := func(a architecture) *trial {
		t := roaming.clone()
		t.dynamics, t.frozen, t.damping = newDynamics(newBase(a), t.envs), true, 0
		copy(t.params, m.sharedPart())
		for env := range t.envs {
			copy(t.ownPart(env), m.ownPart(nearest))
		}
		return t
	}
	withOffsets := m.arch
	withOffsets.Offsets = m.arch.Model != LEADS
	t := onShared(withOffsets)
	for env := range t.envs {
		weights := roaming.weightsOf(env)
		for _, k := range t.blocks {
			for j := 0; k.own != absent && j < k.n; j++ {
				t.ownPart(env)[k.own+j] += weights[k.at+j] - anchor[k.at+j]
			}
		}
	}
	f.train(t, adapting)
	if m.arch.Model != LEADS && !f.hurried() {
		plain := onShared(codesOnly)
		plain.loosen(f.scaling)
		f.train(plain, widening)
		// Offsets are kept only if they pay for a few parameters in each environment.
		const worth = 4
		discount := f.survey(t, false).discount
		if discount*(f.deviance(plain)-f.deviance(t)) < worth*float64(t.envs)*math.Log(float64(t.values())) {
			t = plain
		}
	}
	f.alternate(t)
	return t
}

// nearestEnv returns the known environment that most of the new data is closest to.
func (f *fit) nearestEnv(m *Model) int {
	in := f.inquire(m, allSamples)
	var err error
	in.known, err = newLabelling(f.data, nil, nothing, nothing)
	check(err)
	in.known.units = in.known.units[:min(len(in.known.units), f.discoveryBudget().most)]
	votes := make([]int, m.envs)
	in.each(func(block []verdict) {
		for _, v := range block {
			votes[v.Env]++
		}
	})
	return slices.Index(votes, slices.Max(votes))
}

// extend appends the trial's environments.
func (m *Model) extend(t *trial, f *fit) {
	t.numberByAppearance(len(f.known.names))
	old, wider := m.dynamics, m.base
	if t.own > old.own {
		wider = t.base
	}
	if old.envs+t.envs > MaxEnvs {
		check(badSetting("envs", "the model would have %d environments; the limit is %d", old.envs+t.envs, MaxEnvs))
	}
	m.calibration.Ranges = append(slices.Clip(m.calibration.Ranges), m.scaling.rangeWith(f.data, old.envs))
	m.dynamics = newDynamics(wider, old.envs+t.envs)
	copy(m.params, old.sharedPart())
	for env := range old.envs {
		copy(m.ownPart(env), old.ownPart(env))
	}
	for env := range t.envs {
		copy(m.ownPart(old.envs+env), t.ownPart(env))
	}
	if f.settings.Strategy == Infer {
		m.names = slices.Concat(m.names, f.known.names)
	}
	m.names = numberNames(m.names, m.envs)
}
