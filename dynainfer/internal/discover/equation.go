package discover

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/ode"
)

// withEquation returns a copy of a trial whose model is an equation, with the given weights
// in each environment. It returns nil if no model can hold the equation.
func (f *fit) withEquation(from *train.Trial, eq *model.Equation, weights [][]float64) *train.Trial {
	a := model.Architecture{
		Net: model.EquationName, States: from.Arch.States, Hidden: from.Arch.Hidden, Inputs: from.Arch.Inputs, Gain: 1,
		Grid: from.Arch.Grid, Model: from.Arch.Model, Equation: eq,
		Code: cmp.Or(f.Network.Code, num.Clamp(len(eq.Differing()), 1, tuning.LongestCode)),
	}
	if a.Solver, a.Substeps = f.solverFor(&from.Arch); a.Check() != nil || f.Err() != nil {
		return nil
	}
	t := from.Clone()
	t.Use(model.Spanning(a, weights, float64(len(t.Tracks))/float64(len(weights))))
	return t
}

// refined returns a trial with enough substeps that the solver's error is lost in the noise,
// or t itself if it has them. A network absorbs that error, and an equation's parameters
// must not. Where implicit steps get there for less, it takes those.
func (f *fit) refined(t *train.Trial) *train.Trial {
	if len(t.Arch.Grid) > 0 {
		return f.stabilised(t)
	}
	few := t.Keep(num.Spread(len(t.Tracks), lanes.Width))
	var batch flow.Batch
	batch.Set(num.Map(few.Pairs(), func(p loss.Pair) *series.Series { return &p.Track.Series }))
	steps := func(a model.Architecture) (out num.Lanes[float32]) {
		d := &model.Dynamics{Base: t.Base, Envs: t.Envs, Params: t.Params}
		if a.Substeps != t.Arch.Substeps || a.Solver != t.Arch.Solver {
			d.Base = model.NewBase(a)
		}
		f.Run(1, func(w *flow.Worker, _ int) { w.Changes(&out, d, num.Map(few.Labels, t.OwnPart), &batch) })
		return out
	}
	allowed := max(tuning.LawResolution*f.scaling.Change/3, tuning.SolverNoise*math.Sqrt(slices.Min(t.Loss.Noise().Measurement[:f.scaling.States()])))
	converge := func(a model.Architecture, most int) (_ model.Architecture, converged bool) {
		for coarse := steps(a); f.Network.Substeps == 0 && a.Substeps <= most; a.Substeps *= 2 {
			finer := a
			finer.Substeps *= 2
			fine := steps(finer)
			if converged = kernels.SquaredError(coarse.Data, fine.Data) < allowed*allowed*float64(few.Values()); converged || finer.Substeps > most {
				break
			}
			coarse = fine
		}
		return a, converged
	}
	a, converged := converge(t.Arch, tuning.MostEquationSubsteps)
	if stiff := a; a.Substeps >= tuning.MostEquationSubsteps && f.Network.Solver == "" && !a.Method().Implicit() {
		most := a.Substeps
		if stiff.Solver, stiff.Substeps = ode.Rosenbrock.Name, 1; converged {
			most /= 2 * tuning.ImplicitCost
		}
		if stiff.Check() == nil {
			if stiff, converged = converge(stiff, most); converged {
				a = stiff
			}
		}
	}
	if a.Substeps == t.Arch.Substeps && a.Solver == t.Arch.Solver {
		return t
	}
	return f.recast(t, a)
}

// reoptimise trains an equation from near its optimum.
func (f *fit) reoptimise(t *train.Trial) *train.Trial {
	f.Train(t, tuning.Refitting)
	if finer := f.refined(t); finer != t {
		t = finer
		f.Train(t, tuning.Refitting)
	}
	return t
}

// countUnder gives each unit of a trial parameters of its own, starting from those of its
// environment, and merges them into environments. eq has the trial's rates and weights.
func (f *fit) countUnder(from *train.Trial, eq *model.Equation) *train.Trial {
	all := sample{num.Map(from.Tracks, func(track loss.Track) int { return track.Source }), series.MaxSamples}
	labels, envs := f.softLabels(all)
	soft, before := *from, from.AllWeights()
	soft.Labels = num.Map(all.members, func(source int) int { return labels[source] })
	weights := num.Filled(envs, before[0])
	for i, label := range soft.Labels {
		weights[label] = before[from.Labels[i]]
	}
	t := f.withEquation(&soft, eq, weights)
	if t == nil {
		return nil
	}
	f.Train(t, tuning.Releasing)
	defer func(only *model.Architecture) { f.only = only }(f.only)
	f.only, f.runnersUp, f.skipped = &t.Arch, nil, nil
	return f.count(t, all)
}

// margins returns those of a final trial's environments if its model is an equation, and
// notes the weights of each of its tracks.
func (f *fit) margins(t *train.Trial) [][]float64 {
	if t.Arch.Equation == nil || t.Loss.Noise() == nil && len(t.Arch.Grid) == 0 {
		return nil
	}
	c := terms.NewCurvature(f.Engine, t)
	f.Individuals = map[int]Individual{}
	f.noteIndividuals(t, c)
	margins := c.Margins()
	if len(t.Arch.Grid) > 0 {
		c.AllowForNoise(f.Engine, margins, num.Stream(f.Seed, num.ForBands))
	}
	f.poolIndividuals(t, margins)
	return margins
}

// reopened returns a model with the same environments, whose equation frees more parameters,
// and whose environments may depart from their codes.
func reopened(old *predict.Model, eq *model.Equation) *predict.Model {
	m, a := *old, old.Arch
	a.Equation, a.Offsets = eq, true
	m.Dynamics = model.NewDynamics(model.NewBase(a), old.Envs)
	m.Inherit(old.Dynamics)
	return &m
}

// learnParameters is learnNew for an equation. New environments may differ in a parameter
// that was common, so it also returns the old model with room for that.
func (f *fit) learnParameters(old *predict.Model) (*predict.Model, *train.Trial) {
	eq, nearest := old.Arch.Equation, f.nearestEnv(old)
	open := reopened(old, eq.Freeing(func(int) bool { return true }))
	roaming := f.roam(open, nearest)
	if f.Err() != nil {
		return old, roaming
	}
	known := old.WeightsOf(nearest)
	on := func(m *predict.Model, from *train.Trial) *train.Trial {
		t := from.Clone()
		t.Frozen = true
		t.Use(m.WithEnvs(num.Filled(from.Envs, nearest)))
		for env := range t.Envs {
			for i, w := range from.WeightsOf(env) {
				if k := t.Blocks[i]; k.Own != num.Absent {
					t.OwnPart(env)[k.Own] += w - known[i]
				}
			}
		}
		f.Train(t, tuning.Adapting)
		return t
	}
	free := on(open, roaming)
	margins, weights := f.margins(free), free.AllWeights()
	m := reopened(old, eq.Freeing(func(i int) bool {
		return margins == nil || slices.ContainsFunc(num.UpTo(free.Envs), func(env int) bool {
			doubt := max(margins[env][i], tuning.ExactLaw)
			if old.Calibration.Margins != nil {
				doubt = math.Hypot(doubt, old.Calibration.Margins[nearest][i])
			}
			return math.Abs(weights[env][i]-float64(known[i])) > tuning.NewDifference*doubt
		})
	}))
	t := on(m, free)
	f.alternate(t)
	return m, t
}

// addMargins extends those of an adapted model to the environments of a trial. Common
// parameters were frozen, and so keep theirs.
func (f *fit) addMargins(m *predict.Model, t *train.Trial) {
	old, added := m.Calibration.Margins, f.margins(t)
	if m.Calibration.Margins = nil; old == nil || added == nil {
		return
	}
	for _, margins := range added {
		for i, p := range m.Arch.Equation.Parameters {
			if p.Common {
				margins[i] = old[0][i]
			}
		}
	}
	m.Calibration.Margins = slices.Concat(old, added)
}
