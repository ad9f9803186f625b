package predict

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/clock"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// Probabilities returns that of each environment for each trajectory that is in a unit.
func (q *Query) Probabilities() ([][]float64, error) {
	out, envs := make([][]float64, len(q.Data.Trajectories)), q.Model.Envs
	if q.Model.Clock != nil {
		return out, q.eachUnit(func(c *clock.Worker, u series.Unit) {
			odds := q.Model.Clock.Priors()
			q.labelByShape(c, u, odds)
			for _, i := range u.Members {
				out[i] = slices.Clone(odds)
			}
		})
	}
	all := make([]float64, len(out)*envs)
	return out, q.each(func(block []verdict) {
		for i := range block {
			v := &block[i]
			row := slices.Clip(all[v.source*envs:][:envs])
			if out[v.source] = row; v.segments == nil {
				copy(row, v.odds)
			}
			for _, s := range v.segments {
				row[s.Env] += float64(s.To-s.From) / float64(v.segments[len(v.segments)-1].To-v.segments[0].From)
			}
		}
	})
}
