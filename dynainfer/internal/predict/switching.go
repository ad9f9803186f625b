package predict

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

func (q *Query) findSwitches(block []verdict) {
	pairs := make([]loss.Pair, len(block))
	for i := range block {
		v := &block[i]
		pairs[i] = loss.Pair{Track: &v.track, Env: v.Env, Misfit: v.misfits[v.Env]}
	}
	for i, segments := range q.Model.Segments(q.Engine, pairs) {
		block[i].Switches = len(segments) > 1
	}
}

// Segments returns, for each scored pair, the two environments that explain its track
// one after the other far better than any one does, or else nil. A track is examined only
// if its misfit is on the high side, and its two ends prefer different environments.
func (m *Model) Segments(e *loss.Engine, pairs []loss.Pair) [][]cluster.Segment {
	out, c := make([][]cluster.Segment, len(pairs)), &m.Calibration
	var cuts []cut
	for i, p := range pairs {
		if n := p.Track.Intervals(); m.Envs > 1 && n >= tuning.ShortestSwitching && !c.within(tuning.SwitchDeviations, p.Misfit, max(p.Track.Explained(), 1)) {
			cuts = append(cuts, cut{i, p.Track, n / 3, n * 2 / 3})
		}
	}
	var finer []cut
	m.split(e, cuts, func(ends cut, segments []cluster.Segment, _ float64) {
		if segments[0].Env != segments[1].Env {
			for _, at := range [...]int{ends.end, (ends.track.Intervals() + 1) / 2, ends.start} {
				finer = append(finer, cut{ends.pair, ends.track, at, at})
			}
		}
	})
	strongest := make([]float64, len(pairs))
	m.split(e, finer, func(at cut, segments []cluster.Segment, ratio float64) {
		if evidence := -c.Discount * float64(at.track.Explained()) * math.Log(ratio); evidence > max(tuning.SwitchEvidence, strongest[at.pair]) {
			out[at.pair], strongest[at.pair] = segments, evidence
		}
	})
	return out
}

// cut names two parts of a pair's track: the one up to end, and the one from start on.
type cut struct {
	pair       int
	track      *loss.Track
	end, start int
}

// split calls visit with what cluster.Split makes of each cut.
func (m *Model) split(e *loss.Engine, cuts []cut, visit func(c cut, segments []cluster.Segment, ratio float64)) {
	parts, table := make([]*loss.Track, 0, 2*len(cuts)), make([]loss.Misfit, 2*len(cuts)*m.Envs)
	for _, c := range cuts {
		parts = append(parts, new(c.track.Part(0, c.end)), new(c.track.Part(c.start, c.track.Intervals())))
	}
	m.Loss.Tabulate(e, m.Dynamics, parts, table)
	squares := num.Map(table, func(m loss.Misfit) float64 { return m.Squares })
	for i, c := range cuts {
		own := squares[2*i*m.Envs:]
		segments, ratio := cluster.Split(c.start, c.track.Intervals(), own[:m.Envs], own[m.Envs:][:m.Envs])
		visit(c, segments, ratio)
	}
}
