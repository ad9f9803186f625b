package dynainfer

import "math"

// stretch is a part of a series to be evaluated under one environment.
type stretch struct {
	s        *series
	from, to int // intervals
	env      int
	// limit lets a rollout stop once its cost has passed it.
	limit float64
	// path, if set, receives the state at each knot, kept within bounds.
	path   []float32
	bounds *bounds
	// errors, if set, receives the error at the end of each interval.
	errors []float32
	misfit
}

func whole(s *series, env int) stretch {
	return stretch{s: s, to: s.intervals(), env: env, limit: math.Inf(1)}
}

// misfit is how badly an environment explains a stretch.
type misfit struct {
	squares float64 // summed squared error, whitened under a likelihood; +Inf on divergence
	logDet  float64 // of the errors' covariance, under a likelihood
}

func (m *misfit) cost() float64 { return m.squares + m.logDet }

func (m *misfit) add(squares float64) {
	if math.IsNaN(squares) {
		squares = math.Inf(1)
	}
	m.squares += squares
}

// schedule divides stretches into tasks of one environment each. The division
// depends on the work alone, so results do not depend on the number of threads.
type schedule struct {
	order []*stretch // by environment
	ends  []int
	spans []span
}

type span struct{ env, from, to int }

// rowsPerTask balances the efficiency of tall products against having tasks for
// many cores. One field is a task by itself.
func rowsPerTask(d *dynamics, stretches int) int {
	const fewest, most, tasks, valuesPerTask = 24, 64, 128, 1024
	return clamp(valuesPerTask/gridPoints(d.arch.Grid), 1, clamp(stretches/tasks, fewest, most))
}

func (p *schedule) plan(stretches []stretch, envs, perTask int) {
	p.order, p.ends, p.spans = resized(p.order, len(stretches)), zeroed(p.ends, envs), p.spans[:0]
	for i := range stretches {
		p.ends[stretches[i].env]++
	}
	start := 0
	for env, count := range p.ends {
		for tasks, i := ceilDiv(count, perTask), 0; i < tasks; i++ {
			p.spans = append(p.spans, span{env, start + count*i/tasks, start + count*(i+1)/tasks})
		}
		p.ends[env], start = start, start+count
	}
	for i := range stretches {
		env := stretches[i].env
		p.order[p.ends[env]] = &stretches[i]
		p.ends[env]++
	}
}

type scorer struct {
	*engine
	schedule
	task func(worker, task int)
}

// score fills in the misfit of every stretch, under the loss in use.
func (e *engine) score(stretches []stretch) {
	perTask := rowsPerTask(e.d, len(stretches))
	if e.form.Noise != nil {
		perTask = clamp(len(stretches)/128, 1, 32)
	}
	e.scorer.plan(stretches, e.d.envs, perTask)
	e.pool.Run(len(e.scorer.spans), e.scorer.task)
}

func (s *scorer) scoreSpan(worker, task int) {
	w, span := s.workers[worker], s.spans[task]
	w.load(span.env)
	if s.form.Noise == nil {
		w.roll(s.order[span.from:span.to])
		return
	}
	for _, st := range s.order[span.from:span.to] {
		st.misfit = w.whiten(st.s, nil)
	}
}
