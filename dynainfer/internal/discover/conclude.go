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
	c, forecasting := &f.Model.Calibration, t
	c.Margins, f.unseen = f.margins(t), f.crossFit(t)
	if t.Code > 0 && !f.Network.Single {
		codes := t.Residuals(f.Engine, true).Codes
		f.Codes = make([][]float64, len(f.data.Trajectories))
		for i, q := range codes {
			f.Codes[t.Tracks[i].Source] = q.Minimiser()
		}
		if t.Loss.Noise().Noisy() {
			c.Scatter = codeDoubt(t, codes)
		}
		if f.Scattered || t.Rough() {
			forecasting = f.tryOwnCodes(t, codes)
		}
	}
	// The noise levels of a rough model are those of one step, and say little of a forecast.
	// The doubt in an own code leaves out that in the shared weights, so it can only be too small.
	// The diagonal filter's are right for the first steps, and so may not be narrowed for the later ones.
	if (forecasting.Rough() || c.Own != nil || t.Loss.Noise().IsDiagonal()) && !f.Hurried() {
		widen, err := f.fromFirstThird(f.Model).Widening()
		if f.Fail(err); forecasting.Rough() || widen > 1 {
			c.Widen = widen
		}
	}
	if c.Prefix = f.Prefix; c.Prefix == 0 {
		c.Prefix = f.choosePrefix(t)
	}
	f.calibrateField(forecasting)
}

// tryOwnCodes lets forecasts infer a code of their own, if that makes them better. It returns
// the trial whose errors are then those of a forecast.
func (f *fit) tryOwnCodes(t *train.Trial, codes []cluster.Quadratic) *train.Trial {
	mixture, m := cluster.NewMixture(codes), *f.Model
	if m.Calibration.Scatter, _ = mixture.Fit(t.Labels, t.Envs); f.Scattered {
		*f.Model = m
	}
	if !mixture.Shows(m.Calibration.Scatter) || !t.Trainer.Converges() || f.Hurried() {
		return t
	}
	each := t.Clone()
	each.Frozen = true
	each.Adopt(cluster.NewPartition(num.UpTo(len(codes)), len(codes), 0, codes))
	f.Within(0.1, true, func() { f.Train(each, tuning.Absorbing) })
	own := f.calibrate(each)
	m.Calibration.Own = &predict.Own{Loss: own.Loss.Form(), Variance: own.Calibration.Variance, Discount: own.Calibration.Discount}
	if f.skill(&m).After.Value() >= f.skill(f.Model).After.Value() {
		return t
	}
	*f.Model = m
	return each
}

// fromFirstThird asks for forecasts of some of the training trajectories.
func (f *fit) fromFirstThird(m *predict.Model) *predict.Query {
	q := f.query(m, series.FirstThird)
	q.Known = f.known.Ordered(f.data.Order()).Few(tuning.SkillUnits)
	return q
}

func (f *fit) skill(m *predict.Model) *predict.Evaluation {
	e, err := f.fromFirstThird(m).Evaluate(nil)
	f.Fail(err)
	return e
}

// codeDoubt returns how little the noise lets an environment's code be known.
func codeDoubt(t *train.Trial, codes []cluster.Quadratic) cluster.Square {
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
	if !noise.Noisy() && t.Filter() == nil && !t.Rough() && !gappy && t.Arch.Hidden == 0 {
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
	if f.completeIndividuals(); f.Cut == "" {
		f.Skill = f.skill(f.Model)
		f.calibrateAlarm()
	}
	return &f.Found, f.Err()
}

// calibrateAlarm takes the trajectories that keep to one environment as healthy.
func (f *fit) calibrateAlarm() {
	m := f.Model
	if m.Calibration.Alarm != nil || m.Loss.Noise() == nil || m.Scaling.Opening != nil || f.Err() != nil {
		return
	}
	var healthy []*series.Trajectory
	var envs []int
	order, rows := f.data.Order(), 0
	for _, at := range num.Stream(f.Seed, num.ForSample).Perm(len(order)) {
		tr, a := f.data.Trajectories[order[at]], f.Evaluation.Assignments[order[at]]
		if rows >= tuning.AlarmRows && len(healthy) >= tuning.AlarmUnits {
			break
		} else if !a.Switches && !a.Unexplained {
			healthy, envs, rows = append(healthy, tr), append(envs, a.Env), rows+len(tr.Times)
		}
	}
	if healthy != nil {
		f.Model = new(*m)
		f.Model.Calibration.Alarm = predict.CalibrateAlarm(m, healthy, envs, f.unseen, f.Continuum)
	}
}

// dropEmpty reports whether there were empty environments from first on.
func (f *fit) dropEmpty(first int) bool {
	used := make([]bool, f.Model.Envs)
	for _, a := range f.Evaluation.Assignments {
		used[a.Env] = true
	}
	for _, segments := range f.Evaluation.Segments {
		for _, s := range segments {
			used[s.Env] = true
		}
	}
	kept := slices.DeleteFunc(num.UpTo(len(used)), func(env int) bool { return env >= first && !used[env] })
	if len(kept) == len(used) {
		return false
	}
	f.Model, f.Names = f.Model.Keep(kept), series.NumberNames(f.Names[:first], len(kept))
	return true
}
