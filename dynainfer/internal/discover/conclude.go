package discover

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// finish turns the final trial into a model.
func (f *fit) finish(t *train.Trial) {
	if f.Err() != nil {
		return
	}
	t.NumberByAppearance(len(f.known.Names))
	f.Model, f.Names = f.calibrate(t), series.NumberNames(f.known.Names, t.Envs)
	c := &f.Model.Calibration
	if inDoubt := f.Scattered || t.Loss.Noise().Noisy(); t.Code > 0 && (inDoubt || !f.Network.Single) {
		codes := t.Residuals(f.Engine, true).Codes
		if inDoubt {
			c.Scatter = f.codeDoubt(t, codes)
		}
		if !f.Network.Single {
			f.Codes = make([][]float64, len(f.data.Trajectories))
			for i, q := range codes {
				f.Codes[t.Tracks[i].Source] = q.Minimiser()
			}
		}
	}
	if c.Prefix = f.Prefix; c.Prefix == 0 {
		c.Prefix = f.choosePrefix(t)
	}
}

// codeDoubt returns the covariance of a new trajectory's code about its environment's:
// the scatter, or else how little the noise lets that code be known.
func (f *fit) codeDoubt(t *train.Trial, codes []cluster.Quadratic) cluster.Square {
	if f.Scattered {
		scatter, _ := cluster.NewMixture(codes).Fit(t.Labels, t.Envs)
		return scatter
	}
	doubt := make(cluster.Square, t.Code*t.Code)
	for _, sum := range cluster.NewPartition(t.Labels, t.Envs, 0, codes).Sums {
		if own, _ := sum.H.Inverse(); sum.H[0] > 0 {
			kernels.Axpy64(doubt, tuning.CodeDoubt/float64(t.Envs), own)
		}
	}
	return doubt
}

// choosePrefix returns 2 for clean, complete data. Otherwise it returns the shortest
// prefix that gives nearly every trajectory the label that all of it does.
func (f *fit) choosePrefix(t *train.Trial) int {
	few, noise, stride := t.Keep(num.Spread(len(t.Tracks), tuning.PrefixTracks)), t.Loss.Noise(), f.scaling.Stride
	data := f.data.Subset(num.Map(few.Tracks, func(track loss.Track) int { return track.Source }))
	gappy := noise != nil && slices.ContainsFunc(data.Trajectories, func(tr *series.Trajectory) bool { return slices.ContainsFunc(tr.States, math.IsNaN) })
	if !noise.Noisy() && !t.Rough() && !gappy && t.Arch.Hidden == 0 {
		return 1 + stride
	}
	length := int(num.Quantile(num.Map(data.Trajectories, func(tr *series.Trajectory) float64 { return float64(len(tr.Times)) }), 0.5))
	prefix, q := max(tuning.CleanPrefix*stride+1, length/tuning.HeldOutOneIn), f.query(f.Model, nil)
	q.Data, q.Known = data, series.Grouped(data, series.ByNone)
	for ; f.Strategy == Infer && prefix < length/2 && !f.Hurried(); prefix += max(1, prefix/4) {
		q.Prefix = series.FirstValues(prefix)
		agreeing := 0
		for i, a := range f.assign(q) {
			if a.Env == few.Labels[i] {
				agreeing++
			}
		}
		if float64(agreeing) >= tuning.PrefixAgreement*float64(len(few.Labels)) {
			break
		}
	}
	return max(2, min(prefix, length/2))
}

// conclude labels all the data with the final model. Environments that no trajectory
// takes are dropped, but for the first few and those with fixed labels.
func (f *fit) conclude(kept int) (*Found, error) {
	if err := f.Err(); err != nil {
		return nil, err
	}
	var err error
	for f.Evaluation == nil {
		before := 0
		if f.Evaluation, err = f.query(f.Model, series.Whole).Evaluate(func(done int, sofar *predict.Errors) {
			f.Report("label", 0.9*float64(done-before)/float64(len(f.data.Trajectories)-before), f.Model.Envs, sofar.Squares.Value())
			before = done
		}); err != nil {
			return nil, err
		}
		if f.dropEmpty(max(kept, slices.Max(f.known.Fixed)+1)) {
			f.Evaluation = nil
		}
	}
	if !num.Finite(f.Evaluation.Squares.Value()) {
		return nil, fault.ErrDiverged
	}
	if c := &f.Model.Calibration; c.Spread == nil {
		c.Spread = num.Map(f.Evaluation.Scaled, func(m predict.Mean) float64 { return math.Sqrt(m.Value()) })
	}
	q := f.query(f.Model, series.FirstThird)
	if q.Known = f.known.Few(tuning.SkillUnits); f.Cut == "" {
		f.Skill, err = q.Evaluate(nil)
	}
	return &f.Found, err
}

// dropEmpty reports whether there were empty environments from first on.
func (f *fit) dropEmpty(first int) bool {
	used := make([]bool, f.Model.Envs)
	for _, a := range f.Evaluation.Assignments {
		used[a.Env] = true
	}
	kept := slices.DeleteFunc(num.UpTo(len(used)), func(env int) bool { return env >= first && !used[env] })
	if len(kept) == len(used) {
		return false
	}
	m := *f.Model
	m.Dynamics = m.WithEnvs(kept)
	f.Model, f.Names = &m, series.NumberNames(f.Names[:first], len(kept))
	return true
}
