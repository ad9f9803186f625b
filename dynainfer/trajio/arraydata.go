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

// arrayData reads a data set from an archive, some trajectories at a time.
type arrayData struct {
	archive
	*request
	common  part  // all but the trajectories
	bare    bool  // a .npy file
	leading []int // axes that count trajectories
	samples int
	used    map[string]bool

	series      []seriesArray
	sharedTimes []float64
	facts       []factArray
}

// seriesArray is an open array with width numbers for each trajectory.
type seriesArray struct {
	*npyArray
	key   string
	width int
	field func(*dynainfer.Trajectory) *[]float64
}

// factArray is an open array with a value for each trajectory.
type factArray struct {
	*npyArray
	key string
	set func(p *part, facts []string)
}

// readArrayData passes on the trajectories in parts of about the given number of values.
func readArrayData(z archive, r *request, bare bool, values int, each func(*part) error) error {
	a := &arrayData{archive: z, request: r, bare: bare, used: map[string]bool{keyLabels: true, keyChannels: true, keyInputNames: true}}
	for _, step := range []func() error{a.skipPickled, a.openStates, a.openInputs, a.openTimes, a.readNames, a.openFacts} {
		if err := step(); err != nil {
			return err
		}
	}
	total, most := product(a.leading), max(1, values/(a.series[0].width+trajectoryValues))
	for first := 0; first < total; first += most {
		p, err := a.next(first, min(most, total-first))
		if err == nil && len(p.Trajectories) > 0 {
			err = each(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// next reads n trajectories.
func (a *arrayData) next(first, n int) (*part, error) {
	p := a.common
	p.alone = product(a.leading) == 1
	p.Trajectories = make([]dynainfer.Trajectory, n)
	for i := range p.Trajectories {
		p.Trajectories[i].Times = a.sharedTimes
	}
	for _, s := range a.series {
		values, err := readNumbers[float64](s.npyArray, n*s.width)
		if err != nil {
			return nil, inArray(s.key, err)
		}
		for i := range p.Trajectories {
			*s.field(&p.Trajectories[i]) = window(values, i, i+1, s.width)
		}
	}
	for _, f := range a.facts {
		facts, err := readTexts(f.npyArray, n)
		if err != nil {
			return nil, inArray(f.key, err)
		}
		f.set(&p, facts)
	}
	if len(a.leading) == 2 {
		if a.Label == "" {
			p.setFacts(labelRole, "first axis", packed(n, func(text []byte, i int) []byte {
				return strconv.AppendInt(text, int64((first+i)/a.leading[1]), 10)
			}))
		}
		// Environments of unequal size are padded with empty trajectories.
		p.Trajectories = slices.DeleteFunc(p.Trajectories, func(tr dynainfer.Trajectory) bool { return allMissing(tr.States) })
	}
	if err := a.pickChannels(&p); err != nil || len(p.Trajectories) == 0 {
		return &p, err
	}
	return &p, p.finish(a.request)
}

// skipPickled forgets the pickled arrays that the data can do without.
func (a *arrayData) skipPickled() error {
	needed := slices.Concat(a.ID, []string{keyStates, keyGrouped, a.Time, a.Label, a.Pin, a.Group})
	if a.DT == 0 {
		needed = append(needed, a.timesKey())
	}
	for _, key := range a.names() {
		if slices.Contains(needed, key) {
			continue
		}
		if _, err := a.archive[key](); errors.Is(err, errPickled) {
			delete(a.archive, key)
			a.common.layout.skip(key, "pickled, so never loaded")
		}
	}
	return nil
}

// open returns an array whose shape passes check.
func (a *arrayData) open(key string, check func(shape []int) error) (*npyArray, error) {
	array, _, err := readNamed(a.archive, key, func(v *npyArray) (*npyArray, error) { return v, check(v.shape) })
	return array, err
}

func (a *arrayData) openStates() error {
	key, axes, want := keyStates, 1, "[trajectory, time, channel]"
	if a.archive[keyStates] == nil && a.archive[keyGrouped] != nil {
		key, axes, want = keyGrouped, 2, "[environment, trajectory, time, channel]"
	}
	x, err := a.open(key, func(shape []int) error {
		if len(shape) < axes+2 || len(shape) > axes+4 || product(shape) == 0 {
			return fmt.Errorf("it has shape %v, but needs %s, then at most two grid axes", shape, want)
		}
		a.leading, a.samples = shape[:axes], shape[axes]
		if a.looksChannelsFirst(shape[axes+1]) {
			return fmt.Errorf("shape %v as %s has %d samples of %d channels; swap those axes with np.swapaxes(%s, %d, %d) or, if they are right, add times as t in a .npz file",
				shape, want, a.samples, shape[axes+1], key, axes, axes+1)
		}
		for _, limit := range []struct {
			what        string
			have, limit int
		}{
			{"trajectories", product(shape[:axes]), dynainfer.MaxTrajectories}, {"samples", shape[axes], dynainfer.MaxSamples},
			{"channels", shape[axes+1], dynainfer.MaxChannels}, {"grid points", product(shape[axes+2:]), dynainfer.MaxGridPoints},
		} {
			if limit.have > limit.limit {
				return fmt.Errorf("shape %v as %s has %d %s; the limit is %d", shape, want, limit.have, limit.what, limit.limit)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.common.Channels = numbered("x", x.shape[axes+1])
	if len(x.shape) > axes+2 {
		a.common.Grid = x.shape[axes+2:]
	}
	a.used[key] = true
	a.series = append(a.series, seriesArray{x, key, product(x.shape[axes:]), func(tr *dynainfer.Trajectory) *[]float64 { return &tr.States }})
	return nil
}

// looksChannelsFirst is true of a shape that makes more sense with its times
// and channels swapped. Times, names or a model settle it if they are there.
func (a *arrayData) looksChannelsFirst(channels int) bool {
	const fewChannels = 8
	length := func(key string) int {
		if v, err := a.open(key, func([]int) error { return nil }); err == nil && len(v.shape) > 0 {
			return v.shape[len(v.shape)-1]
		}
		return 0
	}
	switch times, names, fitted := length(a.timesKey()), length(keyChannels), len(a.stored.State); {
	case channels == a.samples:
		return false
	case times > 0:
		return times == channels
	case names > 0:
		return names == a.samples
	case a.forModel && !a.stored.Subset && len(a.State) == 0:
		return fitted == a.samples
	}
	return channels >= max(fewChannels, 2*a.samples) || channels > a.samples && a.samples <= 3 && channels > 4
}

func (a *arrayData) openInputs() error {
	key := keyInputs
	if a.archive[key] == nil && len(a.leading) == 2 {
		key = "U"
	}
	if a.archive[key] == nil {
		return nil
	}
	axis := len(a.leading) + 1
	u, err := a.open(key, func(shape []int) error {
		want := slices.Concat(a.leading, []int{a.samples, 1}, a.common.Grid)
		if len(shape) == len(want) {
			want[axis] = min(shape[axis], dynainfer.MaxChannels)
		}
		if !slices.Equal(shape, want) {
			return fmt.Errorf("it has shape %v, but must be laid out as the states, such as %v", shape, want)
		}
		if product(shape) > dynainfer.MaxValues-a.series[0].count {
			return fmt.Errorf("with the states it passes the limit of %d values", dynainfer.MaxValues)
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.common.Inputs = numbered("u", u.shape[axis])
	a.series = append(a.series, seriesArray{u, key, product(u.shape[axis-1:]), func(tr *dynainfer.Trajectory) *[]float64 { return &tr.Inputs }})
	return nil
}

func (a *arrayData) timesKey() string {
	return cmp.Or(a.Time, a.firstOf(a.stored.Time, keyTimes, "time"))
}

func (a *arrayData) openTimes() error {
	key, l := a.timesKey(), &a.common.layout
	if key == "" {
		return a.countTimes()
	}
	own := append(slices.Clone(a.leading), a.samples)
	t, err := a.open(key, func(shape []int) error {
		if !slices.Equal(shape, own) && !slices.Equal(shape, []int{a.samples}) {
			return fmt.Errorf("it has shape %v, but the states have %d time samples, so it needs [%d] or %v", shape, a.samples, a.samples, own)
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.Time, a.used[key] = key, true
	if t.unit != "" {
		l.TimeFormat = map[byte]string{'M': "2006-01-02T15:04:05", 'm': clockFormat}[t.kind]
	}
	if len(t.shape) == 1 {
		a.sharedTimes, err = readNumbers[float64](t, a.samples)
		return inArray(key, err)
	}
	a.series = append(a.series, seriesArray{t, key, a.samples, func(tr *dynainfer.Trajectory) *[]float64 { return &tr.Times }})
	return nil
}

// countTimes spaces samples that have no times.
func (a *arrayData) countTimes() error {
	step := a.step()
	switch {
	case step == 0 && !a.bare:
		return fmt.Errorf("there is no array %q of times, only %s; add it, or give the step with --dt", keyTimes, listNames(a.names()))
	case step == 0 && a.forModel && !(a.fitted.Step > 0):
		return errors.New("it has no times, and the model does not know its own step; give it with --dt")
	}
	a.common.layout.DT, a.sharedTimes = cmp.Or(step, a.fitted.Step, 1), make([]float64, a.samples)
	for k := range a.sharedTimes {
		a.sharedTimes[k] = float64(k) * a.common.layout.DT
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

func (a *arrayData) openShaped(key string, want []int) (*npyArray, error) {
	return a.open(key, func(shape []int) error {
		if !slices.Equal(shape, want) {
			return fmt.Errorf("it has shape %v, but the states need %v", shape, want)
		}
		return nil
	})
}

// readNames replaces x0, x1, ... if the file names its channels.
func (a *arrayData) readNames() error {
	for _, list := range []struct {
		key   string
		names []string
	}{{keyChannels, a.common.Channels}, {keyInputNames, a.common.Inputs}} {
		if a.archive[list.key] == nil || len(list.names) == 0 {
			continue
		}
		array, err := a.openShaped(list.key, []int{len(list.names)})
		if err != nil {
			return err
		}
		names, err := readTexts(array, array.count)
		if err != nil {
			return inArray(list.key, err)
		}
		copy(list.names, names)
		a.common.namedChannels = true
	}
	return nil
}

func (a *arrayData) openFact(key string, set func(*part, []string)) error {
	array, err := a.openShaped(key, a.leading)
	if err == nil {
		a.facts = append(a.facts, factArray{array, key, set})
	}
	return err
}

func (a *arrayData) openFacts() error {
	if len(a.ID) > 1 {
		return errors.New("--id takes one array of an archive")
	}
	if key := cmp.Or(append(slices.Clone(a.ID), a.firstOf(idNames...))...); key != "" {
		a.common.named, a.common.layout.ID, a.used[key] = true, []string{key}, true
		if err := a.openFact(key, (*part).setIDs); err != nil {
			return err
		}
	}
	stored := func(key string) string {
		if key == FileColumn {
			return key
		}
		return a.firstOf(key)
	}
	for role, key := range [...]string{cmp.Or(a.Label, stored(a.stored.Label), a.firstOf(labelNames...)), a.Pin, cmp.Or(a.Group, stored(a.stored.Group))} {
		switch {
		case key == "" || role == labelRole && len(a.leading) == 2 && a.Label == "":
		case key == FileColumn && a.archive[key] == nil:
			a.common.fromFile[role] = true
		default:
			if err := a.openFact(key, func(p *part, facts []string) { p.setFacts(role, key, facts) }); err != nil {
				return err
			}
		}
	}
	for _, key := range a.names() {
		if !a.used[key] && !isLabelName(key) && len(a.facts) < maxColumns {
			// Other arrays are the file's own business, unless they describe trajectories.
			_ = a.openFact(key, func(p *part, facts []string) { p.addAttribute(key, facts) })
		}
	}
	return nil
}

// pickChannels applies --state and --input, or the model's names.
func (a *arrayData) pickChannels(p *part) error {
	all := slices.Concat(p.Channels, p.Inputs)
	has := func(name string) bool { return indexOfName(all, name) >= 0 }
	states, inputs := a.State, a.Input
	if p.namedChannels || !slices.ContainsFunc(a.stored.State, func(name string) bool { return !has(name) }) && a.stored.Subset {
		states, inputs = a.wantedStates(has), wanted(a.Input, a.stored.Input, "u", has)
	}
	if len(states) == 0 {
		states = slices.DeleteFunc(slices.Clone(p.Channels), func(name string) bool { return indexOfName(inputs, name) >= 0 })
	}
	p.layout.Subset = len(a.State)+len(a.Input) > 0 || a.stored.Subset
	return p.selectChannels(states, orElse(inputs, p.Inputs))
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
