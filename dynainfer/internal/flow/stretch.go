package flow

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/ode"
)

// Stretch is a part of a series, to be rolled out under one environment.
type Stretch struct {
	S        *series.Series
	From, To int // intervals
	Env      int
	// Limit lets a rollout stop once its squares have passed it.
	Limit float64
	// Path, if set, receives the state at each knot, kept within Bounds.
	Path   []float32
	Bounds *Bounds
	// Errors, if set, receives the error at the end of each interval.
	Errors []float32
	// Squares receives the summed squared error, or +Inf on divergence.
	Squares float64
}

// Bounds limits each channel of a state.
type Bounds struct{ Low, High []float32 }

// NewStretch returns one with no limit.
func NewStretch(s *series.Series, from, to, env int) Stretch {
	return Stretch{S: s, From: from, To: to, Env: env, Limit: math.Inf(1)}
}

// Whole returns the stretch of all of s.
func Whole(s *series.Series, env int) Stretch { return NewStretch(s, 0, s.Intervals(), env) }

// Values counts the cells that a stretch predicts.
func (st *Stretch) Values() int { return (st.To - st.From) * st.S.Size }

// Rules says how a rollout runs. Under the zero value it never restarts.
type Rules struct {
	// Horizon, if positive, is the number of intervals after which it restarts.
	Horizon int
	// Forced marks further knots at which it does: the paper's teacher forcing.
	Forced []bool
	// Derivative takes one Euler step an interval, for series.AsDerivatives.
	Derivative bool
	// Filter, if set, takes the place of all restarts. Gradients ignore it.
	Filter *Filter
}

func (r *Rules) restarts(k int) bool {
	return r.Horizon > 0 && k%r.Horizon == 0 || k < len(r.Forced) && r.Forced[k]
}

func (r *Rules) solver(b *model.Base) solver {
	if r.Derivative {
		return solver{ode.Euler, 1}
	}
	return solverOf(b)
}

// schedule divides stretches into tasks of one environment each.
type schedule struct {
	order []*Stretch // by environment
	ends  []int
	spans []span
}

type span struct{ env, from, to int }

// rowsPerTask balances the efficiency of tall products against having tasks for
// many cores. One field is a task by itself.
func rowsPerTask(b *model.Base, stretches int) int {
	const fewest, most, tasks, valuesPerTask = 24, 64, 128, 1024
	if OnLanes(b) {
		return width
	}
	return num.Clamp(valuesPerTask/b.Arch.Points(), 1, num.Clamp(stretches/tasks, fewest, most))
}

func (p *schedule) plan(stretches []Stretch, envs, perTask int) {
	p.order, p.ends, p.spans = num.Resized(p.order, len(stretches)), num.Zeroed(p.ends, envs), p.spans[:0]
	for i := range stretches {
		p.ends[stretches[i].Env]++
	}
	start := 0
	for env, count := range p.ends {
		for tasks, i := num.CeilDiv(count, perTask), 0; i < tasks; i++ {
			p.spans = append(p.spans, span{env, start + count*i/tasks, start + count*(i+1)/tasks})
		}
		p.ends[env], start = start, start+count
	}
	for i := range stretches {
		env := stretches[i].Env
		p.order[p.ends[env]] = &stretches[i]
		p.ends[env]++
	}
}

// scorer holds the arguments of Roll, so that its task need not be allocated.
type scorer struct {
	schedule
	d     *model.Dynamics
	rules Rules
	task  func(*Worker, int)
}

// Roll rolls every stretch out.
func (e *Engine) Roll(d *model.Dynamics, rules Rules, stretches []Stretch) {
	s := &e.scorer
	s.d, s.rules = d, rules
	s.plan(stretches, d.Envs, rowsPerTask(d.Base, len(stretches)))
	e.Run(len(s.spans), s.task)
}

func (s *scorer) scoreSpan(w *Worker, task int) {
	span := s.spans[task]
	w.load(s.d, span.env, s.rules.solver(s.d.Base))
	w.roll(s.order[span.from:span.to], &s.rules)
}

// RollUnder rolls one stretch out under the given weights, whatever its Env.
func (w *Worker) RollUnder(b *model.Base, weights []float32, rules Rules, st *Stretch) {
	w.prepare(b)
	w.loadWeights(weights, rules.solver(b))
	w.roll([]*Stretch{st}, &rules)
}
