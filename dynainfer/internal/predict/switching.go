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
// one after the other far better than any one does, or else nil. Only tracks whose
// misfit is on the high side are examined.
func (m *Model) Segments(e *loss.Engine, pairs []loss.Pair) [][]cluster.Segment {
	type cut struct{ pair, at int }
	var cuts []cut
	var parts []*loss.Track
	out, c := make([][]cluster.Segment, len(pairs)), &m.Calibration
	for i, p := range pairs {
		n := p.Track.Intervals()
		if m.Envs == 1 || n < tuning.ShortestSwitching || c.ordinary(p.Misfit, max(p.Track.Explained(), 1)) {
			continue
		}
		for _, at := range [...]int{n / 3, (n + 1) / 2, n * 2 / 3} {
			cuts, parts = append(cuts, cut{i, at}), append(parts, new(p.Track.Part(0, at)), new(p.Track.Part(at, n)))
		}
	}
	table := make([]loss.Misfit, len(parts)*m.Envs)
	m.Loss.Tabulate(e, m.Dynamics, parts, table)
	squares, strongest := num.Map(table, func(m loss.Misfit) float64 { return m.Squares }), make([]float64, len(pairs))
	for i, cut := range cuts {
		track, own := pairs[cut.pair].Track, squares[2*i*m.Envs:]
		segments, ratio := cluster.Split(cut.at, track.Intervals(), own[:m.Envs], own[m.Envs:][:m.Envs])
		if evidence := -c.Discount * float64(track.Explained()) * math.Log(ratio); evidence > max(tuning.SwitchEvidence, strongest[cut.pair]) {
			out[cut.pair], strongest[cut.pair] = segments, evidence
		}
	}
	return out
}
