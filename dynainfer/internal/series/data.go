// Package series turns recorded trajectories into series in a model's units, and
// keeps what is known of their labels. Nothing here changes the data.
package series

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// Limits on a data set. Package dynainfer documents them.
const (
	MaxSamples = 10_000_000
	MaxValues  = 1 << 30
	MaxEnvs    = 4096
	// MaxMagnitude keeps every square and sum of a value finite.
	MaxMagnitude = 1e100
)

// Trajectory has the fields of dynainfer.Trajectory, so that pointers convert.
type Trajectory struct {
	ID                    string
	Times, States, Inputs []float64
	Label, Pin, Group     string
	Attributes            []string
}

// Data is a view of a valid data set.
type Data struct {
	Channels, Inputs []string
	Grid             []int
	Trajectories     []*Trajectory
	order            []int
}

// Name identifies trajectory i in messages.
func (d *Data) Name(i int) string { return Name(d.Trajectories[i].ID, i) }

// Name identifies a trajectory by its id, or else by its position.
func Name(id string, position int) string {
	if id != "" {
		return strconv.Quote(id)
	}
	return strconv.Itoa(position)
}

// Subset returns a view of the chosen trajectories.
func (d *Data) Subset(chosen []int) *Data {
	out := *d
	out.order, out.Trajectories = nil, num.Map(chosen, func(i int) *Trajectory { return d.Trajectories[i] })
	return &out
}

// WithoutPins returns a view in which no trajectory is pinned.
func (d *Data) WithoutPins() *Data {
	out := *d
	out.Trajectories = num.Map(d.Trajectories, func(tr *Trajectory) *Trajectory {
		free := *tr
		free.Pin = ""
		return &free
	})
	return &out
}

// Labelled reports whether every trajectory has a true label.
func (d *Data) Labelled() bool {
	return !slices.ContainsFunc(d.Trajectories, func(tr *Trajectory) bool { return tr.Label == "" })
}

// Size is the number of state values in one sample.
func (tr *Trajectory) Size() int { return len(tr.States) / len(tr.Times) }

// measured counts the state values of a sample that are not missing.
func (tr *Trajectory) measured(sample, size int) (n int) {
	for _, v := range tr.States[sample*size:][:size] {
		if !math.IsNaN(v) {
			n++
		}
	}
	return n
}

// MeasuredEnd returns the number of samples up to the last with a measured state.
func (tr *Trajectory) MeasuredEnd() int {
	end, size := len(tr.Times), tr.Size()
	for end > 1 && tr.measured(end-1, size) == 0 {
		end--
	}
	return end
}

// Prefix says how many leading rows of a trajectory to look at.
type Prefix func(*Trajectory) int

// Whole is the Prefix of all that was measured.
func Whole(tr *Trajectory) int { return tr.MeasuredEnd() }

// FirstThird is the Prefix from which forecasts are scored against the rest.
func FirstThird(tr *Trajectory) int { return FirstSamples(max(2, (len(tr.Times)+1)/3))(tr) }

// FirstSamples is the Prefix that has n samples in which something was measured.
func FirstSamples(n int) Prefix {
	return func(tr *Trajectory) int { return tr.rowsUntil(n, 1) }
}

// FirstValues is the Prefix that has as many values as n of a trajectory's fullest
// samples, and so says as much where some are partly blank.
func FirstValues(n int) Prefix {
	return func(tr *Trajectory) int {
		fullest, size := 0, tr.Size()
		for k := 0; k < len(tr.Times) && fullest < size; k++ {
			fullest = max(fullest, tr.measured(k, size))
		}
		return tr.rowsUntil(n*fullest, fullest)
	}
}

// rowsUntil returns the rows that hold so many values, of which one row counts
// for at most perRow. It stops at the last measured one.
func (tr *Trajectory) rowsUntil(values, perRow int) (rows int) {
	for k, size := 0, tr.Size(); k < len(tr.Times) && values > 0; k++ {
		if n := tr.measured(k, size); n > 0 {
			rows, values = k+1, values-min(n, perRow)
		}
	}
	return rows
}

// Order returns the positions of the trajectories, sorted by what they hold. Whatever is
// drawn or summed in that order does not depend on the order of the data.
func (d *Data) Order() []int {
	if d.order != nil {
		return d.order
	}
	type keyed struct {
		first    float64
		position int
	}
	keys := make([]keyed, len(d.Trajectories))
	for i, tr := range d.Trajectories {
		keys[i] = keyed{tr.States[0], i}
	}
	slices.SortFunc(keys, func(x, y keyed) int {
		if c := cmp.Compare(x.first, y.first); c != 0 {
			return c
		}
		a, b := d.Trajectories[x.position], d.Trajectories[y.position]
		if c := slices.Compare(a.States, b.States); c != 0 {
			return c
		}
		return cmp.Or(slices.Compare(a.Times, b.Times), slices.Compare(a.Inputs, b.Inputs), x.position-y.position)
	})
	d.order = num.Map(keys, func(k keyed) int { return k.position })
	return d.order
}

// Divide returns a view in which the trajectories are cut at the given samples, each of which
// ends one part and begins the next. It also returns where each part came from.
func (d *Data) Divide(at map[int][]int) (parts *Data, origins []int) {
	parts = &Data{Channels: d.Channels, Inputs: d.Inputs, Grid: d.Grid}
	for i, tr := range d.Trajectories {
		from, size, inputs := 0, tr.Size(), len(tr.Inputs)/len(tr.Times)
		for _, to := range append(slices.Clip(at[i]), len(tr.Times)-1) {
			part := tr
			if at[i] != nil {
				part = new(*tr)
				part.Times, part.States, part.Inputs = tr.Times[from:to+1], tr.States[from*size:(to+1)*size], tr.Inputs[from*inputs:(to+1)*inputs]
			}
			if from = to; anyMeasured(part.States, 1) {
				parts.Trajectories, origins = append(parts.Trajectories, part), append(origins, i)
			}
		}
	}
	return parts, origins
}
