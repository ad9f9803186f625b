package dynainfer

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// onGridOf returns the model for a data set whose grid may be another than its own.
func (m *Model) onGridOf(ctx context.Context, data *Dataset, q Query) (*Model, error) {
	if !m.fitted() || data == nil || q.Cell == 0 && slices.Equal(data.Grid, m.core.Arch.Grid) {
		return m, nil
	}
	if err := data.Validate(); err != nil {
		return nil, err
	}
	switch spanning := m.core.Arch.SpanningCell(data.Grid); {
	case !(q.Cell >= 0) || math.IsInf(q.Cell, 1):
		return nil, fault.Setting("cell", "%v is not a positive width", q.Cell)
	case len(data.Grid)+len(m.core.Arch.Grid) == 0:
		return nil, fault.Setting("cell", "neither the model nor the data has a grid")
	case q.Cell > 0 || spanning == 0:
		return m.regridded(data.Grid, cmp.Or(q.Cell, 1))
	default:
		return m.likelierGrid(ctx, data, q, spanning)
	}
}

func (m *Model) regridded(grid []int, cell float64) (*Model, error) {
	if cell == 1 && slices.Equal(grid, m.core.Arch.Grid) {
		return m, nil
	}
	out := *m
	core, err := m.core.Regridded(slices.Clone(grid), cell)
	if out.core = core; err != nil {
		return nil, fault.New(fault.ErrMismatch, "the data's grid is %v, but the model's is %v, and %s", grid, m.core.Arch.Grid, err.Error())
	}
	return &out, nil
}

// likelierGrid tells more cells of the same size from other cells on the same domain. Where the
// network allows both, the first samples of a few trajectories decide.
func (m *Model) likelierGrid(ctx context.Context, data *Dataset, q Query, spanning float64) (*Model, error) {
	larger, err := m.regridded(data.Grid, 1)
	if err != nil {
		return m.regridded(data.Grid, spanning)
	}
	finer, _ := m.regridded(data.Grid, spanning)
	if finer == nil {
		return larger, nil
	}
	few, lead := *data, 0.0
	few.Trajectories = num.Map(num.Spread(len(data.Trajectories), tuning.RegridTrajectories), func(i int) Trajectory { return data.Trajectories[i] })
	q.Prefix = cmp.Or(q.Prefix, m.core.Calibration.Prefix)
	for sign, rival := range []*Model{finer, larger} {
		found, err := rival.Assign(ctx, &few, q)
		if err != nil {
			return nil, err
		}
		for _, a := range found {
			lead += float64(1-2*sign) * math.Log(min(a.Loss, tuning.PoorError)+tuning.LeastVariance) / float64(len(found))
		}
	}
	switch {
	case lead > tuning.RegridLead:
		return larger, nil
	case lead < -tuning.RegridLead:
		return finer, nil
	}
	return nil, fault.Setting("cell", "the data's grid is %v and the model's is %v, but the first samples do not show the size of its cells; give 1 for the same size, or %.4g for the same domain",
		data.Grid, m.core.Arch.Grid, spanning)
}
