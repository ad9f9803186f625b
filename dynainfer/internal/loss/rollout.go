package loss

import (
	"cmp"
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// rollout is the squared error of rollouts, which take the data as it is: they
// restart from the measured cells, and run on through missing ones. A field's may
// follow a filter instead.
type rollout struct{ form Form }

func (l rollout) Form() Form                                       { return l.form }
func (rollout) Noise() *Noise                                      { return nil }
func (rollout) Smooth(*Engine, *model.Dynamics, []Pair, Smoothing) {}
func (rollout) Rollouts(t *Track) series.Series                    { return *t.rolled() }

func (l rollout) Track(s series.Series, a *model.Architecture, _ *num.Arena[float32]) Track {
	// Nothing can be rolled out before the first measurement.
	t := Track{Series: s.WaitFor(s.FirstMeasured())}
	if len(a.Grid) > 0 {
		t.Noise = t.Grain(a.States-a.Hidden, a.Grid)
	}
	if l.form.Derivative {
		t.rates = new(t.AsDerivatives())
	}
	return t
}

// Follow makes rollouts start and restart from the states that a filter estimates under an
// environment. It leaves the track's old memory as it is.
func (t *Track) Follow(w *flow.Worker, d *model.Dynamics, env int, f *flow.Filter) {
	st := flow.Whole(&t.Series, env)
	st.Path = make([]float32, len(t.X))
	w.RollUnder(d.Base, d.WeightsOf(env), flow.Rules{Filter: f}, &st)
	t.Z, t.Restart = st.Path, st.Path
}

func (t *Track) rolled() *series.Series { return cmp.Or(t.rates, &t.Series) }

func (l rollout) Score(e *Engine, d *model.Dynamics, pairs []Pair, forced []bool) {
	e.stretches = num.Resized(e.stretches, len(pairs))
	for i, p := range pairs {
		e.stretches[i] = flow.Whole(p.Track.rolled(), p.Env)
		e.stretches[i].Limit = cmp.Or(p.Limit, math.Inf(1))
	}
	e.Roll(d, l.form.Rules(forced), e.stretches)
	for i := range pairs {
		pairs[i].Misfit = Misfit{Squares: e.stretches[i].Squares}
	}
}

func (l rollout) Tabulate(e *Engine, d *model.Dynamics, tracks []*Track, table []Misfit) {
	tabulateByPairs(l, e, d, tracks, table)
}

func (l rollout) Residuals(e *Engine, d *model.Dynamics, pairs []Pair, slopes bool, visit func(int, []float32, kernels.Matrix)) {
	n := 0
	if slopes {
		n = d.Code
	}
	e.Each(len(pairs), func(w *flow.Worker, i int) {
		own := d.OwnPart(pairs[i].Env)
		rows, sound := e.Differences(w, d, l.form.Rules(nil), flow.Whole(pairs[i].Track.rolled(), pairs[i].Env), n, func(weights []float32, c int) float32 {
			d.Compose(weights, d.SharedPart(), nudgeCode(own, c))
			return tuning.CodeNudge
		})
		if sound {
			visit(i, rows.Row(n), num.Matrix(rows.Data, n, rows.Cols))
		}
	})
}

func nudgeCode(own []float32, c int) []float32 {
	nudged := append([]float32(nil), own...)
	nudged[c] += tuning.CodeNudge
	return nudged
}

// Differences returns the slopes of a stretch's errors along n directions, and then
// the errors, as rows in the worker's memory. It reports whether they are all finite.
// nudge moves the weights along one direction, and returns how far.
func (e *Engine) Differences(w *flow.Worker, d *model.Dynamics, rules flow.Rules, st flow.Stretch, n int, nudge func(weights []float32, direction int) float32) (rows kernels.Matrix, sound bool) {
	s := e.scratch[w.Index]
	s.values, s.weights = num.Resized(s.values, (n+1)*st.Values()), num.Resized(s.weights, d.Weights)
	rows = num.Matrix(s.values, n+1, st.Values())
	for j := n; j >= 0; j-- {
		d.Compose(s.weights, d.SharedPart(), d.OwnPart(st.Env))
		distance := float32(0)
		if j < n {
			distance = nudge(s.weights, j)
		}
		st.Errors = rows.Row(j)
		if w.RollUnder(d.Base, s.weights, rules, &st); st.Squares > mostSquares {
			return rows, false
		}
		if j < n {
			kernels.Axpy(st.Errors, -1, rows.Row(n))
			kernels.Scale(st.Errors, 1/distance, st.Errors)
		}
	}
	return rows, true
}
