package predict

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Segment has the fields of dynainfer.Segment, so that the two convert. It counts in knots
// until a verdict is complete, and then in the data's samples.
type Segment struct {
	From, To         int
	Env              int
	Probability      float64
	Earliest, Latest int
}

// findSwitches gives segments to the verdicts that change environment. Such a verdict takes
// the environment that covers most of it.
func (q *Query) findSwitches(block []verdict, units []series.Unit) {
	c, first := &q.Model.Calibration, 0
	var suspects []*verdict
	for _, u := range units {
		// Only a misfit on the high side leaves a second environment something to gain.
		v := &block[first]
		plain := loss.Misfit{Squares: v.misfits[v.Env].Squares * max(v.track.Scale(), 1)}
		if first += len(u.Members); !q.Model.Steady && q.Model.Envs > 1 && len(u.Members) == 1 && !u.Pinned &&
			v.track.Intervals() >= tuning.ShortestSwitching && (q.Model.Loss.Form().Drives != nil || !c.within(tuning.SwitchDeviations, plain, v.count())) {
			suspects = append(suspects, v)
		}
	}
	smoothed := q.unsmooth(suspects)
	var switching []*verdict
	for some := range slices.Chunk(q.withUnlikeEnds(slices.Clone(suspects)), max(1, tuning.RunsAtOnce/q.Model.Envs)) {
		for i, runs := range q.runs(some) {
			if segments := c.segments(runs, some[i]); len(segments) > 1 {
				some[i].segments = num.Map(segments, func(s cluster.Segment) Segment { return Segment{From: s.From, To: s.To, Env: s.Env} })
				switching = append(switching, some[i])
			}
		}
	}
	q.placeChanges(switching)
	q.smoothSegments(switching)
	q.settleSegments(q.withoutSteady(q.confirmSegments(switching)))
	for i, v := range suspects {
		if v.segments == nil {
			v.track = smoothed[i]
		}
	}
}

// unsmooth takes the estimates of measured states back to the data, and returns the tracks as they
// were. Under one environment the other's part has been bent to it, or dismissed as outliers.
func (q *Query) unsmooth(verdicts []*verdict) []loss.Track {
	m, smoothed := q.Model, num.Map(verdicts, func(v *verdict) loss.Track { return v.track })
	if m.Loss.Noise() != nil && m.Arch.Hidden == 0 {
		q.Engine.Each(len(verdicts), func(w *flow.Worker, i int) {
			v, b := verdicts[i], &q.builders[w.Index]
			v.track = m.Loss.Track(b.Series(q.Data.Trajectories[v.source], v.rows), &m.Arch, &b.Arena)
			v.track.Borrow(&smoothed[i])
		})
	}
	return smoothed
}

// withUnlikeEnds drops the short tracks whose first and last thirds prefer the same
// environment. They have no room to change and change back.
func (q *Query) withUnlikeEnds(suspects []*verdict) []*verdict {
	m, short := q.Model, func(v *verdict) bool { return v.track.Intervals() < tuning.ShortestReturning }
	var ends []*loss.Track
	for _, v := range suspects {
		if n := v.track.Intervals(); short(v) {
			ends = append(ends, new(v.track.Part(0, n/3)), new(v.track.Part(n*2/3, n)))
		}
	}
	table := make([]loss.Misfit, len(ends)*m.Envs)
	m.Loss.Tabulate(q.Engine, m.Dynamics, ends, table)
	costs := num.Map(table, loss.Misfit.Cost)
	return slices.DeleteFunc(suspects, func(v *verdict) bool {
		if !short(v) {
			return false
		}
		own := costs
		costs = costs[2*m.Envs:]
		return cluster.Best(0, own[:m.Envs]) == cluster.Best(0, own[m.Envs:][:m.Envs])
	})
}

// spacing is that of the knots at which a change is first looked for.
func spacing(t *loss.Track) int {
	return num.Clamp(t.Intervals()/tuning.ChangePlaces, 1, tuning.WidestChangeSpacing)
}

// follow returns the summed squares of each pair, after each of its intervals.
func (q *Query) follow(pairs []loss.Pair) [][]float64 {
	m := q.Model
	sums := num.Map(pairs, func(p loss.Pair) []float64 { return num.Filled(p.Track.Intervals(), math.Inf(1)) })
	m.Loss.Residuals(q.Engine, m.Dynamics, pairs, false, func(i int, errors []float32, _ kernels.Matrix) {
		sum, track := 0.0, pairs[i].Track
		logDet := m.Loss.Form().Drives.LogDet(pairs[i].Env, track.Size)
		for k := range sums[i] {
			sum += kernels.Dot(track.Row(errors, k), track.Row(errors, k))/m.Calibration.Variance + logDet
			sums[i][k] = sum
		}
	})
	return sums
}

// runs restarts the filter at evenly spaced knots of each track. A filter remembers, so one
// that has come through another environment's part would misjudge what follows.
func (q *Query) runs(verdicts []*verdict) (all []cluster.Runs) {
	var pairs []loss.Pair
	for _, v := range verdicts {
		step := spacing(&v.track)
		r := cluster.Runs{Intervals: v.track.Intervals(), Envs: q.Model.Envs}
		for start := 0; start <= r.Intervals-tuning.ShortestSegment; start += step {
			part := new(v.track.Part(start, min(start+tuning.LongestRun, r.Intervals)))
			for env := range r.Envs {
				pairs = append(pairs, loss.Pair{Track: part, Env: env})
			}
			r.Starts = append(r.Starts, start)
		}
		all = append(all, r)
	}
	costs := q.follow(pairs)
	for i := range all {
		n := len(all[i].Starts) * all[i].Envs
		all[i].Costs, costs = costs[:n], costs[n:]
	}
	return all
}

// ChangeCharge is the deviance that a change must gain: that of naming its place and its environment.
func ChangeCharge(intervals, envs int) float64 {
	return tuning.SwitchEvidence + 2*math.Log(float64(max(intervals, 1))) + math.Log(float64(envs))
}

// segments takes the charges in units of the track's own level of error, which is what remains
// once its changes are allowed for.
func (c *Calibration) segments(r cluster.Runs, v *verdict) (segments []cluster.Segment) {
	change := ChangeCharge(r.Intervals, r.Envs) / c.Discount
	least := min(1, 1/v.track.Scale()) // since a change makes a sensor seem noisy
	for level, pass := least, 0; pass < tuning.LevelPasses; pass++ {
		var cost float64
		if segments, cost = r.Segments(level*float64(min(v.track.Size, tuning.MostRestartGain)), level*change); len(segments) < 2 {
			break
		}
		level = max(cost/float64(v.count()), least)
	}
	return segments
}

// placeChanges tries each knot near each change, and keeps the best and the range of the plausible.
func (q *Query) placeChanges(verdicts []*verdict) {
	type change struct {
		v                  *verdict
		at                 int // the segment that begins with it
		start, first, last int // of the run before it, and the knots to try
	}
	var changes []change
	var pairs []loss.Pair
	for _, v := range verdicts {
		step := spacing(&v.track)
		for at := 1; at < len(v.segments); at++ {
			before, after := v.segments[at-1], v.segments[at]
			// Halves of the neighbours keep the changes in order.
			c := change{v, at, max(before.From, after.From-tuning.LongestRun), max(after.From-2*step, (before.From+after.From)/2+1), min(after.From+2*step, (after.From+after.To)/2)}
			pairs = append(pairs, loss.Pair{Track: new(v.track.Part(c.start, c.last)), Env: before.Env})
			for knot := c.first; knot <= c.last; knot++ {
				pairs = append(pairs, loss.Pair{Track: new(v.track.Part(knot, min(after.To, after.From+tuning.LongestRun))), Env: after.Env})
			}
			changes = append(changes, c)
		}
	}
	sums := q.follow(pairs)
	for _, c := range changes {
		before, odds := sums[0], make([]float64, c.last-c.first+1)
		for i := range odds {
			after := sums[1+i]
			odds[i] = before[c.first+i-c.start-1] + after[len(after)-1]
		}
		level := max(slices.Min(odds)/float64((len(before)+len(sums[len(odds)]))*c.v.track.Size), 1)
		sums = sums[1+len(odds):]
		kernels.Scale64(odds, q.Model.Calibration.Discount/level/2, odds)
		s := &c.v.segments[c.at]
		if s.Earliest, s.Latest = c.first, c.last; !num.Finite(level) {
			continue
		}
		s.From = c.first + cluster.Best(0, odds)
		c.v.segments[c.at-1].To = s.From
		softmin(odds)
		for tail := odds[0]; tail < tuning.ChangeTail && s.Earliest < s.From; tail += odds[s.Earliest-c.first] {
			s.Earliest++
		}
		for tail := odds[len(odds)-1]; tail < tuning.ChangeTail && s.Latest > s.From; tail += odds[s.Latest-c.first] {
			s.Latest--
		}
	}
}

// smoothSegments estimates each segment's states under its own environment.
func (q *Query) smoothSegments(verdicts []*verdict) {
	m := q.Model
	var pairs []loss.Pair
	// Neighbours share a knot, so they take turns.
	for turn := range 2 {
		pairs = pairs[:0]
		for _, v := range verdicts {
			for i, s := range v.segments {
				if i%2 == turn {
					pairs = append(pairs, loss.Pair{Track: new(v.track.Part(s.From, s.To)), Env: s.Env})
				}
			}
		}
		m.Loss.Smooth(q.Engine, m.Dynamics, pairs, loss.Smoothing{Steps: tuning.SmoothingSteps, Outliers: true})
	}
}

// settleSegments completes the verdicts.
func (q *Query) settleSegments(verdicts []*verdict) {
	m, c := q.Model, &q.Model.Calibration
	parts, table := q.scoreSegments(verdicts)
	for _, v := range verdicts {
		covered, total := make([]float64, m.Envs), 0.0
		v.Switches, v.Unexplained = true, v.track.Stray
		for i := range v.segments {
			s, misfits := &v.segments[i], table[:m.Envs]
			v.odds, total = num.Map(misfits, c.cost), total+misfits[s.Env].Squares
			softmin(v.odds)
			s.Probability, v.Unexplained = v.odds[s.Env], v.Unexplained || c.unexplained(misfits, max(parts[0].Explained(), 1))
			table, parts, covered[s.Env], v.now = table[m.Envs:], parts[1:], covered[s.Env]-float64(s.To-s.From), s.Env
		}
		v.Env, v.Loss = cluster.Best(0, covered), m.Loss.Noise().MeanSquare(v.track.Scale()*total, v.count())
		v.Probability = v.segments[slices.IndexFunc(v.segments, func(s Segment) bool { return s.Env == v.Env })].Probability
		v.Margin = math.Log(v.Probability / max(1-v.Probability, 1e-16))
		v.inSamples()
	}
}

// inSamples turns the segments' knots into samples. What came before the last change says
// nothing of what follows, so the track is cut there.
func (v *verdict) inSamples() {
	t, last := &v.track, v.segments[len(v.segments)-1]
	t.DT = slices.Clone(t.DT)
	t.DT[last.From-1] = 0
	for i := range v.segments {
		s := &v.segments[i]
		s.From, s.To, s.Earliest, s.Latest = t.SampleFrom(s.From), t.SampleFrom(s.To), t.SampleFrom(s.Earliest), t.SampleFrom(s.Latest)
	}
	v.segments[len(v.segments)-1].To = v.rows
}
