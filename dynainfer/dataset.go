package dynainfer

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// Limits on a data set, well above real use. Readers check them before they
// take memory.
const (
	MaxTrajectories = 10_000_000
	MaxSamples      = series.MaxSamples // 10 million, in one trajectory
	MaxChannels     = 1024              // states, and inputs
	MaxGridPoints   = 1 << 20
	MaxValues       = series.MaxValues // 2³⁰, in the whole data set
	MaxEnvs         = series.MaxEnvs   // 4096
	// MaxForecastValues limits what Query.Until adds to the forecasts of one call: 2 GB.
	MaxForecastValues = 1 << 28
)

// minGridSide is the shortest axis that the stencils work on.
const minGridSide = 4

// Trajectory is one recorded series, in the user's units.
type Trajectory struct {
	ID     string
	Times  []float64 // strictly increasing; may be shared between trajectories
	States []float64 // [time, channel, grid...]; NaN is missing
	Inputs []float64 // [time, input, grid...], linear between samples; NaN is interpolated

	// Label is the true environment, if known. It is read only by the Oracle
	// strategy and for the adjusted Rand index.
	Label string
	// Pin fixes the environment and gives it this name.
	Pin string
	// Group keeps trajectories with the same non-empty value in one environment.
	Group string
	// Attributes holds a value for each of Dataset.Attributes. A fit ignores them.
	Attributes []string
}

// Dataset is a set of trajectories of one system. Nothing in this package
// changes it.
type Dataset struct {
	Channels     []string // names of the state channels
	Inputs       []string // names of the driving inputs
	Grid         []int    // none, one or two axes
	Attributes   []string // names of facts that are constant within a trajectory
	Trajectories []Trajectory
}

// NewDataset makes a data set from states as [trajectory][time][channel], all
// sampled at the given times. A shorter trajectory uses the first of the times.
func NewDataset(times []float64, states [][][]float64) (*Dataset, error) {
	d := &Dataset{}
	for i, samples := range states {
		if len(samples) > len(times) {
			return nil, fault.New(ErrData, "trajectory %d has %d samples, but there are %d times", i, len(samples), len(times))
		}
		tr := Trajectory{ID: strconv.Itoa(i), Times: times[:len(samples)]}
		for k, sample := range samples {
			for c := len(d.Channels); i+k == 0 && c < len(sample); c++ {
				d.Channels = append(d.Channels, "x"+strconv.Itoa(c))
			}
			if len(sample) != len(d.Channels) {
				return nil, fault.New(ErrData, "trajectory %d, sample %d has %d channels, not %d", i, k, len(sample), len(d.Channels))
			}
			tr.States = append(tr.States, sample...)
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d, d.Validate()
}

// Points returns the number of grid points, which is 1 without a grid.
func (d *Dataset) Points() int { return num.Product(d.Grid) }

// Labelled reports whether every trajectory has a true label.
func (d *Dataset) Labelled() bool {
	for i := range d.Trajectories {
		if d.Trajectories[i].Label == "" {
			return false
		}
	}
	return len(d.Trajectories) > 0
}

// Validate returns the first inconsistency in the data set, with its place.
func (d *Dataset) Validate() error {
	switch {
	case d == nil || len(d.Trajectories) == 0:
		return fault.New(ErrData, "the data has no trajectories")
	case len(d.Trajectories) > MaxTrajectories:
		return fault.New(ErrTooLarge, "the data has %d trajectories; the limit is %d", len(d.Trajectories), MaxTrajectories)
	}
	if err := checkShape(len(d.Channels), len(d.Inputs), d.Grid); err != nil {
		return err
	}
	values := 0
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		if values += len(tr.States) + len(tr.Inputs); values > MaxValues {
			return fault.New(ErrTooLarge, "the data has more than %d values, which is the limit", MaxValues)
		}
		if err := d.checkTrajectory(tr); err != nil {
			return fmt.Errorf("trajectory %s: %w", series.Name(tr.ID, i), err)
		}
	}
	return nil
}

func checkShape(channels, inputs int, grid []int) error {
	switch {
	case channels == 0:
		return fault.New(ErrData, "the data has no state channels")
	case max(channels, inputs) > MaxChannels:
		return fault.New(ErrTooLarge, "the data has %d channels; the limit is %d", max(channels, inputs), MaxChannels)
	case len(grid) > 2:
		return fault.New(ErrTooLarge, "the grid has %d axes; the limit is 2", len(grid))
	}
	for _, side := range grid {
		if side < minGridSide || side > MaxGridPoints || num.Product(grid) > MaxGridPoints {
			return fault.New(ErrData, "the grid is %v; it needs at least %d points a side and at most %d in all", grid, minGridSide, MaxGridPoints)
		}
	}
	return nil
}

func (d *Dataset) checkTrajectory(tr *Trajectory) error {
	n, points := len(tr.Times), d.Points()
	switch {
	case n == 0:
		return fault.New(ErrData, "it has no samples")
	case n > MaxSamples:
		return fault.New(ErrTooLarge, "it has %d samples; the limit is %d", n, MaxSamples)
	case len(tr.States) != n*len(d.Channels)*points:
		return fault.New(ErrData, "it has %d state values, but %d times need %d", len(tr.States), n, n*len(d.Channels)*points)
	case len(tr.Inputs) != n*len(d.Inputs)*points:
		return fault.New(ErrData, "it has %d input values, but %d times need %d", len(tr.Inputs), n, n*len(d.Inputs)*points)
	case len(tr.Attributes) != len(d.Attributes):
		return fault.New(ErrData, "it has %d attributes, not %d", len(tr.Attributes), len(d.Attributes))
	}
	for k, t := range tr.Times {
		if !num.Finite(t) {
			return fault.New(ErrData, "the time of sample %d is %v", k, t)
		}
		if k > 0 && t <= tr.Times[k-1] {
			return fault.New(ErrData, "times must increase, but sample %d at %v follows %v", k, t, tr.Times[k-1])
		}
	}
	if err := checkNoInfinity(tr.States, d.Channels, points); err != nil {
		return err
	}
	return checkNoInfinity(tr.Inputs, d.Inputs, points)
}

func checkNoInfinity(values []float64, names []string, points int) error {
	for i, v := range values {
		if math.IsInf(v, 0) {
			return fault.New(ErrData, "%q is infinite at sample %d", names[i/points%len(names)], i/points/len(names))
		}
	}
	return nil
}

// view returns the data as the core takes it.
func (d *Dataset) view() *series.Data {
	out := &series.Data{Channels: d.Channels, Inputs: d.Inputs, Grid: d.Grid, Trajectories: make([]*series.Trajectory, len(d.Trajectories))}
	for i := range d.Trajectories {
		out.Trajectories[i] = (*series.Trajectory)(&d.Trajectories[i])
	}
	return out
}
