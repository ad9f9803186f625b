package dynainfer

import (
	"errors"
	"fmt"
	"math"
	"strconv"
)

// Limits on a data set, well above real use. Readers check them before they
// take memory.
const (
	MaxTrajectories = 10_000_000
	MaxSamples      = 10_000_000 // in one trajectory
	MaxChannels     = 1024       // states, and inputs
	MaxGridPoints   = 1 << 20
	MaxValues       = 1 << 30 // in the whole data set
	MaxEnvs         = 4096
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
	for i, series := range states {
		if len(series) > len(times) {
			return nil, fmt.Errorf("trajectory %d has %d samples, but there are %d times", i, len(series), len(times))
		}
		tr := Trajectory{ID: strconv.Itoa(i), Times: times[:len(series)]}
		for k, sample := range series {
			for c := len(d.Channels); i+k == 0 && c < len(sample); c++ {
				d.Channels = append(d.Channels, "x"+strconv.Itoa(c))
			}
			if len(sample) != len(d.Channels) {
				return nil, fmt.Errorf("trajectory %d, sample %d has %d channels, not %d", i, k, len(sample), len(d.Channels))
			}
			tr.States = append(tr.States, sample...)
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d, d.Validate()
}

// Points returns the number of grid points, which is 1 without a grid.
func (d *Dataset) Points() int { return gridPoints(d.Grid) }

func gridPoints(grid []int) int {
	n := 1
	for _, side := range grid {
		n *= side
	}
	return n
}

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
		return errors.New("the data has no trajectories")
	case len(d.Trajectories) > MaxTrajectories:
		return fmt.Errorf("the data has %d trajectories; the limit is %d", len(d.Trajectories), MaxTrajectories)
	}
	if err := checkShape(len(d.Channels), len(d.Inputs), d.Grid); err != nil {
		return err
	}
	values := 0
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		if values += len(tr.States) + len(tr.Inputs); values > MaxValues {
			return fmt.Errorf("the data has more than %d values, which is the limit", MaxValues)
		}
		if err := d.checkTrajectory(tr); err != nil {
			return fmt.Errorf("trajectory %s: %w", d.name(i), err)
		}
	}
	return nil
}

func checkShape(channels, inputs int, grid []int) error {
	switch {
	case channels == 0:
		return errors.New("the data has no state channels")
	case max(channels, inputs) > MaxChannels:
		return fmt.Errorf("the data has %d channels; the limit is %d", max(channels, inputs), MaxChannels)
	case len(grid) > 2:
		return fmt.Errorf("the grid has %d axes; the limit is 2", len(grid))
	}
	for _, side := range grid {
		if side < minGridSide || side > MaxGridPoints || gridPoints(grid) > MaxGridPoints {
			return fmt.Errorf("the grid is %v; it needs at least %d points a side and at most %d in all", grid, minGridSide, MaxGridPoints)
		}
	}
	return nil
}

func (d *Dataset) checkTrajectory(tr *Trajectory) error {
	n, points := len(tr.Times), d.Points()
	switch {
	case n == 0:
		return errors.New("it has no samples")
	case n > MaxSamples:
		return fmt.Errorf("it has %d samples; the limit is %d", n, MaxSamples)
	case len(tr.States) != n*len(d.Channels)*points:
		return fmt.Errorf("it has %d state values, but %d times need %d", len(tr.States), n, n*len(d.Channels)*points)
	case len(tr.Inputs) != n*len(d.Inputs)*points:
		return fmt.Errorf("it has %d input values, but %d times need %d", len(tr.Inputs), n, n*len(d.Inputs)*points)
	case len(tr.Attributes) != len(d.Attributes):
		return fmt.Errorf("it has %d attributes, not %d", len(tr.Attributes), len(d.Attributes))
	}
	for k, t := range tr.Times {
		if !finite(t) {
			return fmt.Errorf("the time of sample %d is %v", k, t)
		}
		if k > 0 && t <= tr.Times[k-1] {
			return fmt.Errorf("times must increase, but sample %d at %v follows %v", k, t, tr.Times[k-1])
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
			return fmt.Errorf("%q is infinite at sample %d", names[i/points%len(names)], i/points/len(names))
		}
	}
	return nil
}

// name identifies trajectory i in messages.
func (d *Dataset) name(i int) string {
	if id := d.Trajectories[i].ID; id != "" {
		return strconv.Quote(id)
	}
	return strconv.Itoa(i)
}

// subset returns a view of the chosen trajectories.
func (d *Dataset) subset(chosen []int) *Dataset {
	out := *d
	out.Trajectories = make([]Trajectory, len(chosen))
	for i, from := range chosen {
		out.Trajectories[i] = d.Trajectories[from]
	}
	return &out
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
