package discover

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Adapt adds environments to a model for the trajectories that it does not explain, on
// frozen shared weights. meaningful says that the model's environments were inferred or
// given: a baseline's explain nearly anything equally badly.
func Adapt(s *train.Session, old *predict.Model, names []string, meaningful bool, data *series.Data, o Options) (*Found, error) {
	o.resense = !o.Network.Single
	found, sensing, err := adapt(s, old, names, meaningful, data, o)
	if sensing == nil || err != nil {
		return found, err
	}
	o.resense = false
	// Under the old noise, every trajectory looked new.
	if found, _, err = adapt(s, old.Sensed(*sensing), names, meaningful, data, o); err != nil {
		return nil, err
	}
	m := *found.Model
	c, ranges, margins := old.Calibration, m.Calibration.Ranges, m.Calibration.Margins
	c.Ranges, c.Margins, c.Sensings = ranges, margins, append(slices.Clip(c.Sensings), *sensing)
	m.Loss, m.Calibration, found.Model = old.Loss, c, &m
	return found, nil
}

// adapt returns only the noise of the new data, if it is not that which the model has known.
func adapt(s *train.Session, old *predict.Model, names []string, meaningful bool, data *series.Data, o Options) (*Found, *predict.Sensing, error) {
	o.Final.Epochs = tuning.AdaptationEpochs
	all := &fit{Session: s, Options: o, data: data, scaling: old.Scaling}
	all.Model, all.Names, all.Converged = old, names, true
	novel, err := all.sortOut(meaningful)
	if err != nil || len(novel) == 0 {
		s.Fail(err)
		found, err := all.conclude(old.Envs)
		return found, nil, err
	}
	f := &fit{Session: s, Options: o, data: data.Subset(novel), scaling: old.Scaling}
	if f.known, err = f.applyStrategy(); err == nil && f.Strategy == Random && f.Envs == 0 {
		err = errNoCount
	}
	if err != nil {
		return nil, nil, err
	}
	grown := f.extend(old)
	if s.Err() == nil && grown.Envs > series.MaxEnvs {
		s.Fail(fault.Setting("envs", "the model would have %d environments; the limit is %d", grown.Envs, series.MaxEnvs))
	}
	if s.Err() != nil {
		return nil, nil, s.Err()
	}
	if f.sensing != nil && o.resense {
		return nil, f.sensing, nil
	}
	all.Found = Found{Model: grown, Evidence: f.Evidence, Counts: f.Counts, Scattered: f.Scattered, Continuum: f.Continuum, Converged: f.Converged}
	all.Individuals = map[int]Individual{}
	for at, own := range f.Individuals {
		all.Individuals[novel[at]] = own
	}
	if f.Strategy == Infer {
		names = slices.Concat(names, f.known.Names)
	}
	all.Names = series.NumberNames(names, all.Model.Envs)
	for u, unit := range all.known.Units {
		if at, found := slices.BinarySearch(novel, unit.Members[0]); found && f.known.Fixed[at] != num.Absent {
			all.known.Fix(u, old.Envs+f.known.Fixed[at])
		}
	}
	found, err := all.conclude(old.Envs)
	return found, nil, err
}

// sortOut returns the trajectories that need new environments, in order. It sets known,
// in which units that must stay with an old environment are fixed.
func (f *fit) sortOut(meaningful bool) (novel []int, err error) {
	group := series.ByGroup
	if f.Strategy == Oracle && f.data.Labelled() {
		group = series.ByLabel
	}
	pinned, err := series.Pinned(f.data, group, series.ByPin, f.Names)
	if err != nil {
		return nil, err
	}
	f.known = series.Grouped(f.data, group)
	assignments := make([]predict.Assignment, len(f.data.Trajectories))
	joining := !f.Network.Single && (f.Strategy == Infer || f.Strategy == Oracle && meaningful)
	if joining {
		assignments = f.assign(f.query(f.Model, series.Whole))
	}
	var unpinned []int
	joined := map[int]bool{} // by a label, which two cannot share
	for u, unit := range f.known.Units {
		pin, unexplained := pinned.Fixed[unit.Members[0]], 0
		if pin != num.Absent && pin < f.Model.Envs {
			f.known.Fix(u, pin)
			continue
		}
		for _, i := range unit.Members {
			if assignments[i].Unexplained {
				unexplained++
			}
		}
		env := assignments[unit.Members[0]].Env
		if unpinned = append(unpinned, unit.Members...); !joining || pin != num.Absent || joined[env] || 2*unexplained >= len(unit.Members) {
			novel = append(novel, unit.Members...)
		} else {
			joined[env] = f.Strategy == Oracle
		}
	}
	if len(novel) < f.Envs {
		novel = unpinned
	}
	slices.Sort(novel)
	return novel, f.Err()
}

// extend returns a copy of a model with environments for all of the fit's data.
func (f *fit) extend(old *predict.Model) *predict.Model {
	if old.Clock != nil {
		return f.extendByShape(old)
	}
	var t *train.Trial
	if old.Arch.Equation != nil {
		old, t = f.learnParameters(old)
	} else {
		t = f.learnNew(old)
	}
	if f.Fail(t.CheckSize(old.Envs + t.Envs)); f.Err() != nil {
		return nil
	}
	if n := t.Loss.Noise(); n.Unlike(old.Loss.Noise()) && !slices.ContainsFunc(old.Calibration.Sensings, func(s predict.Sensing) bool { return !n.Unlike(s.Loss.Noise) }) {
		c := f.calibrate(t).Calibration
		f.sensing = &predict.Sensing{Loss: t.Loss.Form(), Discount: c.Discount, Limit: c.Limit}
	}
	t.NumberByAppearance(len(f.known.Names))
	m := extended(old, t, f.data)
	f.addMargins(m, t)
	return m
}

// learnNew returns a trial of the new environments alone, on m's shared weights.
func (f *fit) learnNew(m *predict.Model) *train.Trial {
	codesOnly, withOffsets := m.Arch, m.Arch
	codesOnly.Offsets, withOffsets.Offsets = false, m.Arch.Model != model.LEADS
	if f.Network.Single {
		t := f.startRandomly(model.NewBase(codesOnly), true)
		copy(t.Params, m.SharedPart())
		f.alternate(t)
		return t
	}
	nearest := f.nearestEnv(m)
	roaming := f.roam(m, nearest)
	base := model.NewBase(withOffsets)
	if f.Fail(base.CheckSize(roaming.Envs)); f.Err() != nil {
		return roaming
	}
	onShared := func(b *model.Base) *train.Trial {
		t := roaming.Clone()
		t.Frozen = true
		t.Use(model.NewDynamics(b, t.Envs))
		copy(t.Params, m.SharedPart())
		for env := range t.Envs {
			copy(t.OwnPart(env), m.OwnPart(nearest))
		}
		return t
	}
	t := onShared(base)
	for env := range t.Envs {
		weights := roaming.WeightsOf(env)
		for _, k := range t.Blocks {
			for j := 0; k.Own != num.Absent && j < k.N; j++ {
				t.OwnPart(env)[k.Own+j] += weights[k.At+j] - roaming.Anchor[k.At+j]
			}
		}
	}
	if f.Train(t, tuning.Adapting); withOffsets.Offsets && !f.Hurried() {
		plain := onShared(model.NewBase(codesOnly))
		plain.Loss.Noise().Loosen(f.scaling)
		f.Train(plain, tuning.Widening)
		gain := t.Residuals(f.Engine, false).Discount * (plain.Deviance(f.Engine) - t.Deviance(f.Engine))
		if gain < tuning.OffsetsWorth*float64(t.Envs)*math.Log(float64(t.Values())) {
			t = plain
		}
	}
	f.alternate(t)
	return t
}

// roam finds the new labels on a copy of one environment that may move in every weight
// that differs between environments, since they may lie outside the span of the codes.
func (f *fit) roam(m *predict.Model, from int) *train.Trial {
	base := m.Around(m.WeightsOf(from), tuning.RoamingCode)
	t := f.coverData(func(from sample) *train.Trial {
		labels, envs := f.softLabels(from)
		t := f.newTrial(f.newDynamics(base, envs, tuning.HyperStart, 0), from, labels)
		t.Trainer.Start(f.Session, t)
		f.Train(t, tuning.Exploring)
		f.Train(t, tuning.Releasing)
		return f.count(t, from)
	})
	if form := t.Loss.Form(); len(m.Arch.Grid) > 0 {
		form.Horizon = m.Loss.Form().Horizon
		t.Loss = form.New()
	}
	f.Train(t, tuning.Widening)
	return t
}

// nearestEnv returns the known environment that most of the new data is closest to.
func (f *fit) nearestEnv(m *predict.Model) int {
	q, votes := f.query(m, series.Whole), make([]int, m.Envs)
	q.Data = f.data.Subset(num.UpTo(min(len(f.data.Trajectories), f.budget().Most)))
	q.Known = series.Grouped(q.Data, series.ByNone)
	for _, a := range f.assign(q) {
		votes[a.Env]++
	}
	return slices.Index(votes, slices.Max(votes))
}

// extended returns a copy of a model with a trial's environments appended.
func extended(old *predict.Model, t *train.Trial, data *series.Data) *predict.Model {
	m, base := *old, old.Base
	if t.Own > old.Own {
		base = t.Base
	}
	if a := m.Calibration.Alarm; a != nil && a.Centre != nil {
		m.Calibration.Alarm = nil // the new environments are regimes
	}
	wider := predict.Range{FirstEnv: old.Envs}
	wider.Low, wider.High = m.Scaling.RangeWith(data)
	m.Calibration.Ranges, m.Dynamics = append(slices.Clip(m.Calibration.Ranges), wider), model.NewDynamics(base, old.Envs+t.Envs)
	copy(m.Params, old.SharedPart())
	for env := range old.Envs {
		copy(m.OwnPart(env), old.OwnPart(env))
	}
	for env := range t.Envs {
		copy(m.OwnPart(old.Envs+env), t.OwnPart(env))
	}
	return &m
}
