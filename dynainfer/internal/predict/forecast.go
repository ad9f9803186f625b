package predict

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/clock"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Forecast is a predicted trajectory in the data's units, as [time, channel, grid...].
type Forecast struct {
	Assignment
	States, Lower, Upper []float64
	OutOfRange           bool
}

// Forecast predicts each trajectory at its given times, with bands that should cover a
// share of the samples if that is positive. It calls visit in parallel.
func (q *Query) Forecast(times func(source int) []float64, share float64, visit func(source int, f Forecast)) error {
	if q.Model.Clock != nil {
		return q.eachUnit(func(c *clock.Worker, u series.Unit) {
			for at, a := range q.labelByShape(c, u, q.Model.Clock.Priors()) {
				tr := q.Data.Trajectories[u.Members[at]]
				visit(u.Members[at], q.forecastByShape(c, u, a, tr, q.Prefix(tr), times(u.Members[at]), share))
			}
		})
	}
	q.times = times
	return q.each(func(block []verdict) {
		under := q.individualise(block)
		paths := q.project(block, under, false)
		var bands *bands
		if share > 0 {
			bands = q.newBands(block, under, share)
		}
		q.Engine.Each(len(block), func(w *flow.Worker, i int) {
			v := &block[i]
			p, size := &paths[i], len(times(v.source))*q.Data.Trajectories[v.source].Size()
			f := Forecast{Assignment: v.Assignment, OutOfRange: q.leavesRange(p)}
			if bands == nil {
				f.States = make([]float64, size)
			} else {
				all := make([]float64, 3*size)
				f.States, f.Lower, f.Upper = all[:size:size], all[size:][:size:size], all[2*size:]
				lower, upper := bands.around(w, i, p)
				q.restore(f.Lower, v, p.S, lower)
				q.restore(f.Upper, v, p.S, upper)
			}
			q.restore(f.States, v, p.S, q.builders[w.Index].shown(p.S, p.Path))
			q.Model.Scaling.Wrap(f.States, f.Lower, f.Upper)
			visit(v.source, f)
		})
	})
}

// followsPrefix reports whether a forecast passes through the states estimated along the
// prefix. Otherwise the first sample is as good as any, and the forecast starts there.
func (m *Model) followsPrefix(v *verdict) bool {
	n := m.Loss.Noise()
	return v.Switches || n != nil && m.Arch.Hidden > 0 || m.Loss.Form().Filter != nil || !m.FromStart && (n.Noisy() || v.rows > tuning.CleanPrefix || !v.track.Measured(0))
}

// project rolls each verdict's environment out, and returns stretches that hold the paths.
func (q *Query) project(block []verdict, under *individuals, fromStart bool) []flow.Stretch {
	m, paths, lines := q.Model, make([]flow.Stretch, len(block)), make([]series.Series, len(block))
	q.Engine.Each(len(block), func(w *flow.Worker, i int) {
		v, line, b := &block[i], &lines[i], &q.builders[w.Index]
		*line = b.Timeline(q.Data.Trajectories[v.source], q.times(v.source))
		line.Z = v.track.Row(v.track.Z, 0)
		// Where states are not estimated, only measured cells are worth restarting from.
		known, follows := v.track.Restart, !fromStart && m.followsPrefix(v)
		for knot, from := range sharedKnots(line, &v.track.Series) {
			if follows {
				copy(line.Row(line.Restart, knot), v.track.Row(known, from))
			}
			if from > 0 && m.Loss.Noise() == nil && from == v.track.FirstMeasured() {
				*line = line.WaitFor(knot)
				line.Z = slices.Repeat(line.Z, knot+1)
			}
		}
		paths[i] = flow.Whole(line, under.of(block, i))
		paths[i].Path, paths[i].Bounds = b.Take(len(line.X)), q.bounds[v.now].reach
	})
	q.Engine.Roll(under.Dynamics, flow.Rules{Horizon: 1}, paths)
	q.Engine.Each(len(paths), func(_ *flow.Worker, i int) {
		paths[i].Env = block[i].now
		q.tame(&paths[i])
	})
	return paths
}

// sharedKnots yields the knots of a timeline and of a prefix that are the same sample.
func sharedKnots(line, prefix *series.Series) func(yield func(knot, from int) bool) {
	return func(yield func(int, int) bool) {
		if line.Opened > 0 && !yield(0, 0) { // which is before any sample
			return
		}
		for knot, from := 0, 0; knot < len(line.Sample) && from < len(prefix.Sample); {
			switch there := prefix.Sample[from]; {
			case there == num.Absent:
				from++
			case there != line.Sample[knot]:
				knot++
			case yield(knot, from):
				from++
			default:
				return
			}
		}
	}
}

// restore writes a shown path's measured channels at the samples, as the sensors would show them.
func (q *Query) restore(dst []float64, v *verdict, line *series.Series, path []float32) {
	sc, size := q.Model.Scaling, len(path)/len(line.Sample)
	defer sc.Show(dst, q.Data.Trajectories[v.source], v.rows)
	for knot, sample := range line.Sample {
		for c := 0; sample != num.Absent && c < sc.Channels; c++ {
			to := dst[(int(sample)*sc.Channels+c)*sc.Points:][:sc.Points]
			for j, value := range path[knot*size+c*sc.Points:][:sc.Points] {
				to[j] = sc.Restore(float64(value), c)
			}
		}
	}
}

// bounds holds an environment's training range, widened for three purposes.
type bounds struct{ reach, tamed, flagged *flow.Bounds }

func (m *Model) boundsFor(env int) bounds {
	return bounds{m.boundsOf(env, m.Calibration.Reach), m.boundsOf(env, tuning.NearReach), m.boundsOf(env, tuning.RangeTolerance)}
}

// beyond reports whether any of the first channels of a path meets the bounds or passes them.
func beyond(path []float32, b *flow.Bounds, channels, points int, meets func(v, low, high float32) bool) bool {
	for at, c := 0, 0; at < len(path); at += points {
		for j := 0; c < channels && j < points; j++ {
			if meets(path[at+j], b.Low[c], b.High[c]) {
				return true
			}
		}
		if c++; c == len(b.Low) {
			c = 0
		}
	}
	return false
}

// tame holds a path that ran away to its bounds near the training range instead, since
// nothing beyond that can be trusted.
func (q *Query) tame(st *flow.Stretch) {
	size, points := st.S.Size, q.Model.Scaling.Points
	if !beyond(st.Path[size:], st.Bounds, len(st.Bounds.Low), points, func(v, low, high float32) bool { return v == low || v == high }) {
		return
	}
	for j := size; j < len(st.Path); j++ {
		if num.IsMissing(st.S.Restart[j]) {
			q.bounds[st.Env].tamed.Keep(j%size/points, st.Path[j:j+1], st.Path[j-size:])
		}
	}
}

// leavesRange reports whether a path's measured channels leave the training range.
func (q *Query) leavesRange(st *flow.Stretch) bool {
	sc := q.Model.Scaling
	return beyond(st.Path, q.bounds[st.Env].flagged, sc.States(), sc.Points, func(v, low, high float32) bool { return v < low || v > high })
}
