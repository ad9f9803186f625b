package dynainfer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Assign returns the environment that explains each trajectory best. It keeps
// pins and groups, and never reads labels.
func (m *Model) Assign(ctx context.Context, data *Dataset, q Query) ([]Assignment, error) {
	var out []Assignment
	err := m.ask(ctx, data, q, false, func(in *inquiry) {
		out = make([]Assignment, len(data.Trajectories))
		in.each(func(block []verdict) {
			for _, v := range block {
				out[v.s.source] = v.Assignment
			}
		})
	})
	return out, err
}

// inquiry assigns a data set to a model's environments, a block at a time, so that
// memory does not grow with the data.
type inquiry struct {
	*engine
	m      *Model
	data   *Dataset
	known  *labelling
	prefix func(samples int) int
	pause  func() // may abort
}

// verdict is what an inquiry found out about one trajectory.
type verdict struct {
	Assignment
	s       series // the prefix, with the states estimated under Env
	prefix  int    // its samples
	misfits []misfit
	odds    []float64 // the probability of each environment
}

func allSamples(samples int) int { return samples }
func firstThird(samples int) int { return max(2, (samples+1)/3) }

func firstSamples(n int) func(int) int { return func(int) int { return n } }

func (m *Model) ask(ctx context.Context, data *Dataset, q Query, forecasting bool, body func(*inquiry)) (err error) {
	e := newEngine(q.Threads)
	defer e.close()
	defer catch(&err)
	in, err := m.inquire(e, data, q, forecasting)
	if err != nil {
		return err
	}
	in.pause = func() { check(ctx.Err()) }
	body(in)
	return nil
}

// accepts checks that data is of the kind that the model was fitted on.
func (m *Model) accepts(data *Dataset) error {
	if err := cmp.Or(kernels.Err(), data.Validate()); err != nil {
		return err
	}
	switch {
	case len(data.Channels) != len(m.channels):
		return fmt.Errorf("the data has %s, but the model has %d (%s)", plural(len(data.Channels), "state channel"), len(m.channels), strings.Join(m.channels, ", "))
	case len(data.Inputs) != len(m.inputs):
		return fmt.Errorf("the data has %s, but the model has %d", plural(len(data.Inputs), "input"), len(m.inputs))
	case !slices.Equal(data.Grid, m.arch.Grid):
		return fmt.Errorf("the data's grid is %v, but the model's is %v", data.Grid, m.arch.Grid)
	}
	return m.scaling.checkValues(data)
}

func (m *Model) inquire(e *engine, data *Dataset, q Query, forecasting bool) (*inquiry, error) {
	switch {
	case q.Prefix < 0:
		return nil, badSetting("prefix", "%d is negative", q.Prefix)
	case !(q.Band >= 0 && q.Band < 1):
		return nil, badSetting("band", "%v is not a share between 0 and 1", q.Band)
	case q.Env != "" && !slices.Contains(m.names, q.Env):
		return nil, badSetting("env", "the model has no environment %q", q.Env)
	}
	if err := m.accepts(data); err != nil {
		return nil, err
	}
	group, pin := groupOf, pinOf
	switch {
	case q.Env != "":
		pin = func(*Trajectory) string { return q.Env }
	case forecasting && m.settings.Strategy == Oracle:
		// Labels that are not the model's names still say which trajectories belong together.
		group, pin = labelOf, func(tr *Trajectory) string {
			if m.adapted || !slices.Contains(m.names, tr.Label) {
				return ""
			}
			return tr.Label
		}
	}
	known, err := newLabelling(data, m.names, group, pin)
	if err != nil {
		return nil, err
	}
	if len(known.names) > len(m.names) {
		return nil, fmt.Errorf("a trajectory is pinned to %q, but the model has no such environment", known.names[len(m.names)])
	}
	in := &inquiry{engine: e, m: m, data: data, known: known, prefix: allSamples}
	if q.Prefix > 0 || forecasting {
		in.prefix = firstSamples(cmp.Or(q.Prefix, m.calibration.Prefix))
	}
	return in, nil
}

// inquire is for the fit's own data, whose labels may be fixed.
func (f *fit) inquire(m *Model, prefix func(int) int) *inquiry {
	return &inquiry{engine: f.engine, m: m, data: f.data, known: f.known, prefix: prefix, pause: f.pauseBetweenRuns}
}

func (in *inquiry) each(visit func([]verdict)) {
	const pairsPerBlock, valuesPerBlock = 1 << 15, 1 << 21
	for units := in.known.units; len(units) > 0; {
		in.pause()
		var block []verdict
		n, values := 0, 0
		for ; n < len(units) && len(block)*in.m.envs < pairsPerBlock && values < valuesPerBlock; n++ {
			for _, i := range units[n].members {
				block, values = append(block, verdict{s: series{source: i}}), values+len(in.data.Trajectories[i].States)
			}
		}
		in.judge(block, units[:n])
		visit(block)
		units = units[n:]
	}
}

// judge scores a block under every environment. Where true states are estimated,
// it improves them under the winner and scores again, until they stay put.
func (in *inquiry) judge(block []verdict, units []unit) {
	const rounds, smoothingSteps, settled = 3, 3, 0.02
	m := in.m
	scored := make([]*series, len(block))
	in.engine.each(len(block), func(_ *worker, i int) { scored[i] = in.prepare(&block[i]) })
	in.use(m.dynamics, m.form)
	stale := filled(len(block), true)
	pairs := make([]stretch, 0, len(block)*m.envs)
	for round := 1; slices.Contains(stale, true); round++ {
		pairs = pairs[:0]
		for i := range block {
			for env := 0; stale[i] && env < m.envs; env++ {
				pairs = append(pairs, whole(scored[i], env))
			}
		}
		in.score(pairs)
		for i, next := 0, 0; i < len(block); i++ {
			for env := 0; stale[i] && env < m.envs; env, next = env+1, next+1 {
				block[i].misfits[env] = pairs[next].misfit
			}
		}
		rest := block
		for _, u := range units {
			in.decide(rest[:len(u.members)], in.known.fixed[u.members[0]])
			rest = rest[len(u.members):]
		}
		if m.form.Noise == nil {
			break
		}
		in.engine.each(len(block), func(w *worker, i int) {
			s, again := &block[i].s, false
			for step := 0; stale[i] && step < smoothingSteps; step++ {
				if w.load(block[i].Env); !finite(w.whiten(s, nil).squares) {
					break
				}
				moved := w.smooth(s) > settled
				w.band.invert()
				if !w.reviseOutliers(s) && !moved {
					break
				}
				again = true
			}
			stale[i] = again && round < rounds
		})
	}
	for i := range block {
		block[i].Switches = m.switches(in.engine, scored[i], block[i].misfits[block[i].Env].squares)
	}
}

// prepare makes the verdict's series, and returns the one to score.
func (in *inquiry) prepare(v *verdict) *series {
	m, source := in.m, v.s.source
	tr := &in.data.Trajectories[source]
	first, end := measuredSpan(tr)
	v.prefix = clamp(in.prefix(len(tr.Times)), first+1, end)
	v.s = m.scaling.newSeries(tr, v.prefix, m.arch.Hidden, false)
	v.s.source, v.misfits, v.odds = source, make([]misfit, m.envs), make([]float64, m.envs)
	if m.form.Noise != nil {
		v.s.startEstimates(m.arch.Hidden, m.form.Noise)
	}
	if m.form.Derivative {
		derivatives := v.s.asDerivatives()
		return &derivatives
	}
	return &v.s
}

// decide gives the members of one unit their environment.
func (in *inquiry) decide(members []verdict, fixed int) {
	c, odds := &in.m.calibration, members[0].odds
	clear(odds)
	for _, v := range members {
		for env, m := range v.misfits {
			odds[env] += c.Discount * (min(m.squares/c.Variance, divergedSquares) + m.logDet) / 2
		}
	}
	best := fixed
	if best == absent {
		best = leastCost(0, odds)
	}
	margin, own, least, total := math.Inf(1), odds[best], slices.Min(odds), 0.0
	for env, cost := range odds {
		if env != best {
			margin = min(margin, cost-own)
		}
		odds[env] = math.Exp(least - cost)
		total += odds[env]
	}
	if len(odds) == 1 {
		margin = 0
	}
	for env := range odds {
		odds[env] /= total
	}
	probability := odds[best]
	if fixed != absent {
		clear(odds)
		odds[fixed] = 1
	}
	for i := range members {
		v := &members[i]
		count, m := max(v.s.explained(), 1), v.misfits[best]
		v.odds, v.Assignment = odds, Assignment{
			Env: best, Loss: in.m.form.meanSquare(m.squares, count), Margin: margin, Probability: probability,
			Unexplained: c.unexplained(v.misfits, count),
		}
	}
}

// unexplained reports whether even the least misfit is beyond both the model's
// limit and what noise gives count values once in 100,000 times.
func (c *calibration) unexplained(misfits []misfit, count int) bool {
	n := float64(count)
	limit := max(c.Limit, 1+4.5*math.Sqrt(2/n)+10/n)
	return !slices.ContainsFunc(misfits, func(m misfit) bool { return m.squares/c.Variance/n <= limit })
}
