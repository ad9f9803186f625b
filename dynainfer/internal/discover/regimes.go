package discover

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/regime"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/ode"
)

// regimes is a division of long recordings by their local linear dynamics and their fluctuations.
type regimes struct {
	*regime.Found
	arch   model.Architecture
	series []series.Series
}

// findRegimes returns nil unless there are some that last, and that explain much.
func (f *fit) findRegimes() *regimes {
	r := &regimes{arch: model.Architecture{Net: model.PolyName, States: f.scaling.States(), Inputs: f.Network.Inputs, Degree: 1, Gain: 1, Solver: ode.Euler.Name, Substeps: 1, Model: model.LEADS}}
	if base := model.NewBase(r.arch); f.Clock != ClockIfBetter || f.Network.Framed() || !loss.CanEstimate(base, loss.Diagonal(base)) || len(f.known.Names) > 0 || len(f.known.Units) < len(f.data.Trajectories) {
		return nil
	}
	b, from, intervals := series.Builder{Scaling: f.scaling}, f.draw(f.budget(), f.known.Fixed, nil), 0
	for _, i := range from.members {
		whole := b.Series(f.data.Trajectories[i], series.Whole(f.data.Trajectories[i]))
		part := whole.Part(0, min(whole.Intervals(), max(tuning.RegimeIntervals/len(from.members), tuning.DenseSamples)))
		part.Source = i
		r.series, intervals = append(r.series, part), intervals+part.Intervals()
	}
	charge := tuning.CountCharge * predict.ChangeCharge(intervals/len(r.series), tuning.FewLabels)
	if r.Found = regime.Find(r.series, f.scaling.Step/f.scaling.TimeUnit, f.Envs, charge, f.Session.Hurried); r.Found == nil {
		return nil
	}
	if r.Gain < -math.Log(tuning.WindowGain) || intervals < tuning.Window*len(slices.Concat(r.Segments...)) {
		return nil
	}
	return r
}

// replaces reports whether a division has no law, and predicts a step no better.
func (r *regimes) replaces(d *division) bool {
	return r != nil && (d.lawless() || d.trial.Rough()) && tuning.WindowGain*r.Error < d.error()
}

// finishByRegimes makes them the model.
func (f *fit) finishByRegimes(r *regimes) {
	at, bySource := cuts{}, map[int]int{}
	for i, s := range r.series {
		for _, segment := range r.Segments[i][min(1, len(r.Segments[i])):] {
			at[s.Source] = append(at[s.Source], s.SampleFrom(segment.From))
		}
		at[s.Source], bySource[s.Source] = slices.Compact(append(at[s.Source], s.SampleFrom(s.Intervals()))), i
	}
	d := f.cut(at)
	from, labels := sample{nil, series.MaxSamples}, make([]int, len(d.origins))
	for _, part := range d.data.Order() {
		if i, ok := bySource[d.origins[part]]; ok {
			s, times := &r.series[i], f.data.Trajectories[d.origins[part]].Times
			if j := slices.IndexFunc(r.Segments[i], func(own cluster.Segment) bool {
				return times[s.SampleFrom(own.From)] == d.data.Trajectories[part].Times[0]
			}); j >= 0 {
				from.members, labels[part] = append(from.members, part), r.Segments[i][j].Env
			}
		}
	}
	t := d.newTrial(r.dynamics(), from, labels)
	t.NumberByAppearance(0)
	d.drive(t)
	d.Found = Found{Trials: f.Trials, Converged: !f.Session.Hurried()}
	for i := range d.Trials {
		d.Trials[i].Chosen = false
	}
	d.listEvidence(r.Evidence)
	if len(r.series) > 1 {
		d.Counts = r.Evidence.Resample(num.Stream(f.Seed, num.ForResamples))
	}
	d.finish(t)
	f.Found = d.found(len(f.data.Trajectories))
}

// dynamics gives each regime a network of its own.
func (r *regimes) dynamics() *model.Dynamics {
	d := model.NewDynamics(model.NewBase(r.arch), len(r.Weights))
	for env, w := range r.Weights {
		own, slopes := d.OwnPart(env), w.Cols-1
		for at, v := range w.Data {
			if c, j := at/w.Cols, at%w.Cols; j < slopes {
				own[c*slopes+j] = float32(v)
			} else {
				own[w.Rows*slopes+c] = float32(v)
			}
		}
	}
	return d
}

// drive sets a trial's noise to that of its loudest environment, so that none of theirs passes for
// a spike, and gives each its own.
func (f *fit) drive(t *train.Trial) {
	form, states := t.Loss.Form(), t.Arch.States
	n := form.Noise
	n.Shapes, n.Spread = nil, 0
	num.Fill(n.Measurement, tuning.LeastVariance)
	num.Fill(n.Model, 1)
	for _, u := range loss.EstimateDrives(t.Loss, f.Engine, t.Dynamics, t.Pairs()) {
		variances := make([]float64, states)
		for at, v := range u {
			variances[at%states] += v * v
		}
		for c := range variances {
			n.Ceiling[c] = max(n.Ceiling[c], variances[c])
		}
	}
	copy(n.Model, n.Ceiling)
	form.Drives = loss.EstimateDrives(t.Loss, f.Engine, t.Dynamics, t.Pairs())
	t.Loss = form.New()
}
