package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Names of arrays in a data set's archive.
const (
	keyStates, keyGrouped = "x", "X"
	keyInputs             = "u"
	keyTimes              = "t"
	keyLabels             = "env"
	keyIDs                = "trajectory"
	keyChannels           = "channels"
	keyInputNames         = "inputs"
)

// arrayData reads a data set from an archive.
type arrayData struct {
	archive
	*part
	leading []int // axes that count trajectories
	samples int
	step    float64
	used    map[string]bool
}

// readArrayData uses defaultStep, if it is not 0, where nothing gives the times.
func readArrayData(z archive, r *request, defaultStep float64) (*part, error) {
	a := &arrayData{archive: z, part: &part{}, step: cmp.Or(r.step(), defaultStep), used: map[string]bool{keyLabels: true, keyChannels: true, keyInputNames: true}}
	key := keyStates
	if z[keyStates] == nil && z[keyGrouped] != nil {
		key = keyGrouped
	}
	if err := a.readStates(key); err != nil {
		return nil, err
	}
	for _, step := range []func(*request) error{a.readInputs, a.readTimes, a.readNames, a.readFacts} {
		if err := step(r); err != nil {
			return nil, err
		}
	}
	if key == keyGrouped {
		// Environments of unequal size are padded with empty trajectories.
		a.Trajectories = slices.DeleteFunc(a.Trajectories, func(tr dynainfer.Trajectory) bool { return allMissing(tr.States) })
	}
	return a.part, a.pickChannels(r)
}

func (a *arrayData) readStates(key string) error {
	axes, want := 1, "[trajectory, time, channel]"
	if key == keyGrouped {
		axes, want = 2, "[environment, trajectory, time, channel]"
	}
	states, shape, err := readNamed(a.archive, key, func(x *npyArray) ([]float64, error) {
		if len(x.shape) < axes+2 || len(x.shape) > axes+4 || x.count == 0 {
			return nil, fmt.Errorf("it has shape %v, but needs %s, then at most two grid axes", x.shape, want)
		}
		for _, limit := range []struct {
			what        string
			have, limit int
		}{
			{"trajectories", product(x.shape[:axes]), dynainfer.MaxTrajectories}, {"samples", x.shape[axes], dynainfer.MaxSamples},
			{"channels", x.shape[axes+1], dynainfer.MaxChannels}, {"grid points", product(x.shape[axes+2:]), dynainfer.MaxGridPoints},
		} {
			if limit.have > limit.limit {
				return nil, fmt.Errorf("shape %v as %s has %d %s; the limit is %d", x.shape, want, limit.have, limit.what, limit.limit)
			}
		}
		return readNumbers[float64](x)
	})
	if err != nil {
		return err
	}
	a.leading, a.samples = shape[:axes], shape[axes]
	a.Channels = numbered("x", shape[axes+1])
	if len(shape) > axes+2 {
		a.Grid = shape[axes+2:]
	}
	a.Trajectories = make([]dynainfer.Trajectory, product(a.leading))
	for i := range a.Trajectories {
		a.Trajectories[i].States = window(states, i, i+1, product(shape[axes:]))
	}
	a.used[key] = true
	return nil
}

func (a *arrayData) readInputs(*request) error {
	key := keyInputs
	if a.archive[key] == nil && len(a.leading) == 2 {
		key = "U"
	}
	if a.archive[key] == nil {
		return nil
	}
	axis := len(a.leading) + 1
	inputs, shape, err := readNamed(a.archive, key, func(u *npyArray) ([]float64, error) {
		want := slices.Concat(a.leading, []int{a.samples, 1}, a.Grid)
		if len(u.shape) == len(want) {
			want[axis] = min(u.shape[axis], dynainfer.MaxChannels)
		}
		if !slices.Equal(u.shape, want) {
			return nil, fmt.Errorf("it has shape %v, but must be laid out as the states, such as %v", u.shape, want)
		}
		if u.count > dynainfer.MaxValues-len(a.Trajectories)*len(a.Trajectories[0].States) {
			return nil, fmt.Errorf("with the states it passes the limit of %d values", dynainfer.MaxValues)
		}
		return readNumbers[float64](u)
	})
	if err != nil {
		return err
	}
	a.Inputs = numbered("u", shape[axis])
	for i := range a.Trajectories {
		a.Trajectories[i].Inputs = window(inputs, i, i+1, product(shape[axis-1:]))
	}
	return nil
}

func (a *arrayData) readTimes(r *request) error {
	key := cmp.Or(r.Time, a.firstOf(r.stored.Time, keyTimes, "time"))
	var times []float64
	if key == "" {
		if a.step == 0 {
			return fmt.Errorf("there is no array %q of times, only %s; add it, or give the step with --dt", keyTimes, listNames(a.names()))
		}
		a.layout.DT = a.step
		for k := range a.samples {
			times = append(times, float64(k)*a.layout.DT)
		}
	} else {
		var err error
		own := append(slices.Clone(a.leading), a.samples)
		times, _, err = readNamed(a.archive, key, func(t *npyArray) ([]float64, error) {
			if !slices.Equal(t.shape, own) && !slices.Equal(t.shape, []int{a.samples}) {
				return nil, fmt.Errorf("it has shape %v, but the states have %d time samples, so it needs [%d] or %v", t.shape, a.samples, a.samples, own)
			}
			if t.kind == 'M' {
				a.layout.TimeFormat = "2006-01-02T15:04:05"
			}
			return readNumbers[float64](t)
		})
		if err != nil {
			return err
		}
		a.layout.Time, a.used[key] = key, true
	}
	for i := range a.Trajectories {
		own := i % (len(times) / a.samples)
		a.Trajectories[i].Times = window(times, own, own+1, a.samples)
	}
	return nil
}

func (a *arrayData) firstOf(keys ...string) string {
	for _, key := range keys {
		if key != "" && a.archive[key] != nil {
			return key
		}
	}
	return ""
}

// readNames replaces x0, x1, ... if the file names its channels.
func (a *arrayData) readNames(*request) error {
	for _, list := range []struct {
		key   string
		names []string
	}{{keyChannels, a.Channels}, {keyInputNames, a.Inputs}} {
		if a.archive[list.key] == nil {
			continue
		}
		names, err := a.texts(list.key, []int{len(list.names)})
		if err != nil {
			return err
		}
		copy(list.names, names)
		a.namedChannels = true
	}
	return nil
}

func (a *arrayData) texts(key string, shape []int) ([]string, error) {
	texts, _, err := readNamed(a.archive, key, func(v *npyArray) ([]string, error) {
		if !slices.Equal(v.shape, shape) {
			return nil, fmt.Errorf("it has shape %v, but the states need %v", v.shape, shape)
		}
		return readTexts(v)
	})
	return texts, err
}

func (a *arrayData) readFacts(r *request) error {
	if len(r.ID) > 1 {
		return errors.New("--id takes one array of an archive")
	}
	if key := cmp.Or(append(slices.Clone(r.ID), a.firstOf(idNames...))...); key != "" {
		ids, err := a.texts(key, a.leading)
		if err != nil {
			return err
		}
		a.named, a.layout.ID, a.used[key] = true, []string{key}, true
		for i, id := range ids {
			a.Trajectories[i].ID = id
		}
	}
	stored := func(key string) string {
		if key == FileColumn {
			return key
		}
		return a.firstOf(key)
	}
	for role, key := range [...]string{cmp.Or(r.Label, stored(r.stored.Label), a.firstOf(labelNames...)), r.Pin, cmp.Or(r.Group, stored(r.stored.Group))} {
		switch {
		case role == labelRole && len(a.leading) == 2 && r.Label == "":
			a.setFacts(role, "first axis", a.firstAxis())
		case key == FileColumn && a.archive[key] == nil:
			*a.layout.factNames()[role] = FileColumn
		case key != "":
			facts, err := a.texts(key, a.leading)
			if err != nil {
				return err
			}
			a.setFacts(role, key, facts)
		}
	}
	for _, key := range a.names() {
		if a.used[key] || isLabelName(key) || len(a.Attributes) == maxColumns {
			continue
		}
		// Other arrays are the file's own business, unless they describe trajectories.
		if facts, err := a.texts(key, a.leading); err == nil {
			a.addAttribute(key, facts)
		}
	}
	return nil
}

func (a *arrayData) firstAxis() []string {
	labels := make([]string, len(a.Trajectories))
	for i := range labels {
		labels[i] = strconv.Itoa(i / a.leading[1])
	}
	return labels
}

// pickChannels applies --state and --input, or the model's names.
func (a *arrayData) pickChannels(r *request) error {
	all := slices.Concat(a.Channels, a.Inputs)
	has := func(name string) bool { return indexOfName(all, name) >= 0 }
	states, inputs := r.State, r.Input
	if a.namedChannels || !slices.ContainsFunc(r.stored.State, func(name string) bool { return !has(name) }) && r.stored.Subset {
		states, inputs = wanted(r.State, r.stored.State, "x", has), wanted(r.Input, r.stored.Input, "u", has)
	}
	if len(states) == 0 {
		states = slices.DeleteFunc(slices.Clone(a.Channels), func(name string) bool { return indexOfName(inputs, name) >= 0 })
	}
	a.layout.Subset = len(r.State)+len(r.Input) > 0 || r.stored.Subset
	return a.selectChannels(states, orElse(inputs, a.Inputs))
}

func product(sides []int) int {
	n := 1
	for _, side := range sides {
		n *= side
	}
	return n
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

func allMissing(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !math.IsNaN(v) })
}
