package predict

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/clock"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// ByClock returns a model whose environments are groups of like curves, with no law behind them.
func ByClock(c *clock.Model, sc *series.Scaling, prefix int) *Model {
	return &Model{
		Dynamics: model.Lawless(sc.Channels, sc.NetworkInputs(), c.Envs()), Scaling: sc.Direct(), Loss: loss.Form{}.New(), Clock: c, Steady: true,
		Calibration: Calibration{Variance: 1, Discount: 1, Reach: 1, Prefix: prefix},
	}
}

// eachUnit visits the units with a worker's own clock, a block at a time.
func (q *Query) eachUnit(visit func(c *clock.Worker, u series.Unit)) error {
	const unitsAtOnce = 1 << 12
	clocks := num.Map(num.UpTo(q.Engine.Pool.Size()), func(int) *clock.Worker { return q.Model.Clock.NewWorker() })
	for units := range slices.Chunk(q.Known.Units, unitsAtOnce) {
		q.Engine.Each(len(units), func(w *flow.Worker, u int) {
			if !q.Engine.Halted() {
				visit(clocks[w.Index], units[u])
			}
		})
		if err := q.Err(); err != nil {
			return err
		}
	}
	return nil
}

// labelByShape returns the assignments of a unit's members. It turns the clock's Priors into their odds.
func (q *Query) labelByShape(c *clock.Worker, u series.Unit, odds []float64) []Assignment {
	out := num.Map(u.Members, func(i int) (a Assignment) {
		tr := q.Data.Trajectories[i]
		a.Loss, a.Unexplained = c.AddCosts(odds, tr, q.Prefix(tr))
		return a
	})
	env, margin, probability := choose(odds, q.Known.Fixed[u.Members[0]])
	for i := range out {
		out[i].Env, out[i].Margin, out[i].Probability = env, margin, probability
	}
	return out
}

// forecastByShape draws on all curves of the first fit, unless more than the prefix speaks for an environment.
func (q *Query) forecastByShape(c *clock.Worker, u series.Unit, a Assignment, tr *series.Trajectory, rows int, times []float64, band float64) Forecast {
	f, env := Forecast{Assignment: a, States: make([]float64, len(times)*tr.Size())}, a.Env
	if !u.Pinned && len(u.Members) == 1 && rows == q.Prefix(tr) && !q.Model.Clock.Adapted(env) {
		env = num.Absent
	}
	if band > 0 {
		f.Lower, f.Upper = slices.Clone(f.States), slices.Clone(f.States)
	}
	c.Forecast(tr, rows, times, env, band, f.States, f.Lower, f.Upper)
	for _, values := range [][]float64{f.States, f.Lower, f.Upper} {
		q.Model.Scaling.Show(values, tr, rows)
	}
	return f
}

func (q *Query) evaluateByShape() (*Evaluation, error) {
	sc, all := q.Model.Scaling, q.Data.Trajectories
	out, errors := &Evaluation{Assignments: make([]Assignment, len(all)), Errors: Errors{Scaled: make([]Mean, sc.Channels)}}, make([]Errors, len(all))
	err := q.eachUnit(func(c *clock.Worker, u series.Unit) {
		for at, a := range q.labelByShape(c, u, q.Model.Clock.Priors()) {
			i := u.Members[at]
			tr, rows := all[i], q.Prefix(all[i])
			out.Assignments[i], errors[i].Scaled = a, make([]Mean, sc.Channels)
			errors[i].compareRollout(sc, tr, q.forecastByShape(c, u, a, tr, series.FirstSamples(1)(tr), tr.Times, 0).States)
			if rows < tr.MeasuredEnd() {
				errors[i].compareForecast(sc, tr, rows, q.forecastByShape(c, u, a, tr, rows, tr.Times, 0).States, make([]float64, sc.Channels))
			}
		}
	})
	for _, u := range q.Known.Units {
		for _, i := range u.Members {
			if out.LongestPrefix = max(out.LongestPrefix, q.Prefix(all[i])); err == nil {
				out.merge(&errors[i])
			}
		}
	}
	return out, err
}
