package dynainfer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// accept checks that data is of the kind that the model was fitted on, and returns a
// view with its channels and inputs in the model's order. Unless the channels were in
// that order, it also returns where the data has each of the model's.
func (m *Model) accept(data *Dataset) (view *series.Data, order []int, err error) {
	if !m.fitted() {
		return nil, nil, errNoModel
	}
	if err := cmp.Or(kernels.Err(), data.Validate()); err != nil {
		return nil, nil, err
	}
	order, channelsErr := match(data.Channels, m.channels, "state channel")
	inputOrder, inputsErr := match(data.Inputs, m.inputs, "input")
	if err := cmp.Or(channelsErr, inputsErr); err != nil {
		return nil, nil, err
	}
	if grid := m.core.Arch.Grid; !slices.Equal(data.Grid, grid) {
		return nil, nil, fault.New(fault.ErrMismatch, "the data's grid is %v, but the model's is %v", data.Grid, grid)
	}
	view = data.view()
	view.Channels, view.Inputs = m.channels, m.inputs
	for i := 0; (order != nil || inputOrder != nil) && i < len(view.Trajectories); i++ {
		tr := view.Trajectories[i]
		own := *tr
		own.States, own.Inputs = reorder(tr.States, order, data.Points(), false), reorder(tr.Inputs, inputOrder, data.Points(), false)
		view.Trajectories[i] = &own
	}
	if err := addCovariates(view, data.Attributes, m.covariates); err != nil {
		return nil, nil, err
	}
	return view, order, m.core.Scaling.CheckValues(view)
}

// match returns the position among given of each wanted name, or nil if they are to be
// taken as they come: the same, or under names that say nothing.
func match(given, wanted []string, noun string) (order []int, err error) {
	if len(given) != len(wanted) {
		return nil, fault.New(fault.ErrMismatch, "the data has %s, but the model has %d (%s)", num.Plural(len(given), noun), len(wanted), strings.Join(wanted, ", "))
	}
	moved := false
	for i, name := range wanted {
		at := slices.Index(given, name)
		if given[i] == name {
			at = i
		}
		order, moved = append(order, at), moved || at != i && at != num.Absent
	}
	switch {
	case !moved:
		return nil, nil
	case !slices.Equal(slices.Sorted(slices.Values(order)), num.UpTo(len(order))):
		return nil, fault.New(fault.ErrMismatch, "the data's %ss (%s) are only in part the model's (%s), and in another order", noun, strings.Join(given, ", "), strings.Join(wanted, ", "))
	}
	return order, nil
}

// reorder returns [time, channel, point] values with channel c taken from order[c], or
// with back set, put there.
func reorder(values []float64, order []int, points int, back bool) []float64 {
	if order == nil || values == nil {
		return values
	}
	out := make([]float64, len(values))
	for at := 0; at < len(values); at += len(order) * points {
		for to, from := range order {
			if back {
				to, from = from, to
			}
			copy(out[at+to*points:][:points], values[at+from*points:])
		}
	}
	return out
}
