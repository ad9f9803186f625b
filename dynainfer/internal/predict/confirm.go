package predict

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// scoreSegments returns the verdicts' segments in order, and the misfits of each under every environment.
func (q *Query) scoreSegments(verdicts []*verdict) (parts []*loss.Track, table []loss.Misfit) {
	for _, v := range verdicts {
		for _, s := range v.segments {
			parts = append(parts, new(v.track.Part(s.From, s.To)))
		}
	}
	table = make([]loss.Misfit, len(parts)*q.Model.Envs)
	q.Model.Loss.Tabulate(q.Engine, q.Model.Dynamics, parts, table)
	return parts, table
}

// confirmSegments joins a segment to a neighbour whose environment explains it about as well. Such a
// one was chosen for its fresh start. It returns the verdicts that still change.
func (q *Query) confirmSegments(verdicts []*verdict) []*verdict {
	c, envs := &q.Model.Calibration, q.Model.Envs
	_, table := q.scoreSegments(verdicts)
	return slices.DeleteFunc(verdicts, func(v *verdict) bool {
		for i := range v.segments {
			s, costs := &v.segments[i], num.Map(table[:envs], c.cost)
			table = table[envs:]
			best, least := s.Env, costs[s.Env]+tuning.SwitchEvidence/2
			if s.To-s.From < tuning.ShortestSegment {
				least = math.Inf(1)
			}
			for _, j := range []int{i - 1, i + 1} {
				if j >= 0 && j < len(v.segments) && costs[v.segments[j].Env] < least {
					best, least = v.segments[j].Env, costs[v.segments[j].Env]
				}
			}
			s.Env = best
		}
		joined := v.segments[:1]
		for _, s := range v.segments[1:] {
			if last := &joined[len(joined)-1]; last.Env == s.Env {
				last.To = s.To
			} else {
				joined = append(joined, s)
			}
		}
		if v.segments = joined; len(joined) == 1 {
			v.segments = nil
		}
		return v.segments == nil
	})
}

// withoutSteady drops the verdicts whose doubtful changes one code of their own explains as well, at the
// price of one change. An environment in between two others would otherwise seem to alternate.
func (q *Query) withoutSteady(verdicts []*verdict) []*verdict {
	m, c := q.Model, &q.Model.Calibration
	if m.Code == 0 || m.Loss.Noise() == nil {
		return verdicts
	}
	var doubtful []*verdict
	var squares []float64 // under their segments
	_, table := q.scoreSegments(verdicts)
	for _, v := range verdicts {
		var divided loss.Misfit
		for _, s := range v.segments {
			divided.Squares, table = divided.Squares+table[s.Env].Squares, table[m.Envs:]
		}
		if len(v.segments) > 2 || !c.within(tuning.SwitchDeviations, divided, v.count()) {
			doubtful, squares = append(doubtful, v), append(squares, divided.Squares)
		}
	}
	pairs := num.Map(doubtful, func(v *verdict) loss.Pair { return loss.Pair{Track: &v.track, Env: v.Env} })
	m.Loss.Residuals(q.Engine, m.Dynamics, pairs, true, func(i int, errors []float32, slopes kernels.Matrix) {
		if v, step := doubtful[i], cluster.GaussNewton(make([]float64, m.Code), errors, slopes); step.H != nil {
			own, further := kernels.Dot(errors, errors)+step.At(step.Minimiser()), float64(len(v.segments)-2)
			if c.Discount*(own-squares[i])/c.Variance < further*ChangeCharge(v.track.Intervals(), m.Envs) {
				v.segments = nil
			}
		}
	})
	return slices.DeleteFunc(verdicts, func(v *verdict) bool { return v.segments == nil })
}
