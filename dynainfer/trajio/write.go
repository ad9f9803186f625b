package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

var (
	delimiters      = map[string]rune{".csv": ',', ".tsv": '\t', ".txt": '\t'}
	errFieldAsTable = errors.New("fields on a grid do not fit in a table; write a .npz file")
)

// CheckOutput reports whether a data set or forecasts can be saved under this name.
func CheckOutput(path string) error {
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".npz" && delimiters[extension] == 0 {
		return fmt.Errorf("%s: the name must end in .csv, .tsv or .npz", path)
	}
	return nil
}

// saver is [Save] or [Guard.Save].
type saver func(path string, write func(io.Writer) error) error

// saveByExtension writes arrays or a table.
func saveByExtension(save saver, path string, arrays func() (dynainfer.Arrays, error), table func(io.Writer, rune) error) error {
	if err := CheckOutput(path); err != nil {
		return err
	}
	if delimiter := delimiters[strings.ToLower(filepath.Ext(path))]; delimiter != 0 {
		return save(path, func(w io.Writer) error { return table(w, delimiter) })
	}
	a, err := arrays()
	if err != nil {
		return inFile(path, err)
	}
	return save(path, func(w io.Writer) error { return writeArrays(w, a) })
}

// SaveDataset writes a data set as .npz, .csv or .tsv. Pins and groups are left
// out. In a table, inputs are ordinary columns.
func SaveDataset(path string, d *dynainfer.Dataset) error { return saveDataset(Save, path, d) }

// SaveDataset is [SaveDataset] through [Guard.Save].
func (g Guard) SaveDataset(path string, d *dynainfer.Dataset) error {
	return saveDataset(g.Save, path, d)
}

func saveDataset(save saver, path string, d *dynainfer.Dataset) error {
	if err := d.Validate(); err != nil {
		return inFile(path, err)
	}
	return saveByExtension(save, path,
		func() (dynainfer.Arrays, error) { return datasetArrays(d) },
		func(w io.Writer, delimiter rune) error { return writeDataset(w, delimiter, d) })
}

func labelsOf(d *dynainfer.Dataset) []string {
	labels := mapped(d.Trajectories, func(tr dynainfer.Trajectory) string { return tr.Label })
	if cmp.Or(labels...) == "" {
		return nil
	}
	return labels
}

func writeDataset(w io.Writer, delimiter rune, d *dynainfer.Dataset) error {
	if len(d.Grid) > 0 {
		return errFieldAsTable
	}
	labels := labelsOf(d)
	t := newTableWriter(w, delimiter, []string{keyIDs, keyTimes}, d.Channels, d.Inputs, onlyIf(labels != nil, keyLabels), d.Attributes)
	for i, tr := range d.Trajectories {
		facts := append(onlyIf(labels != nil, tr.Label), tr.Attributes...)
		for k, time := range tr.Times {
			t.text(idOf(d, i))
			t.numbers(time)
			t.numbers(window(tr.States, k, k+1, len(d.Channels))...)
			t.numbers(window(tr.Inputs, k, k+1, len(d.Inputs))...)
			t.text(facts...)
			t.endRow()
		}
	}
	return t.close()
}

func onlyIf(condition bool, names ...string) []string {
	if condition {
		return names
	}
	return nil
}

func datasetArrays(d *dynainfer.Dataset) (dynainfer.Arrays, error) {
	s, err := newStacker(d, mapped(d.Trajectories, func(tr dynainfer.Trajectory) []float64 { return tr.Times }))
	if err != nil {
		return nil, err
	}
	s.stack(keyStates, len(d.Channels), func(i int) []float64 { return d.Trajectories[i].States })
	if len(d.Inputs) > 0 {
		s.stack(keyInputs, len(d.Inputs), func(i int) []float64 { return d.Trajectories[i].Inputs })
		s.name(keyInputNames, "u", d.Inputs)
	}
	if labels := labelsOf(d); labels != nil {
		s.arrays[keyLabels] = namesArray(labels)
	}
	for a, name := range d.Attributes {
		if _, reserved := s.arrays[name]; !reserved && !slices.Contains([]string{keyInputs, keyLabels, keyIDs, keyChannels, keyInputNames}, name) {
			s.arrays[name] = namesArray(mapped(d.Trajectories, func(tr dynainfer.Trajectory) string { return tr.Attributes[a] }))
		}
	}
	return s.arrays, nil
}

// stacker builds an archive from trajectories, padding the short ones with NaN.
type stacker struct {
	d       *dynainfer.Dataset
	samples int
	arrays  dynainfer.Arrays
}

// newStacker starts with the times, and with ids and channel names unless they are the defaults.
func newStacker(d *dynainfer.Dataset, times [][]float64) (*stacker, error) {
	s := &stacker{d: d, arrays: dynainfer.Arrays{}}
	shared, ids := true, make([]string, len(times))
	for i, own := range times {
		s.samples, shared, ids[i] = max(s.samples, len(own)), shared && slices.Equal(own, times[0]), idOf(d, i)
	}
	if _, err := countValues([]int{len(times), s.samples, len(d.Channels) + len(d.Inputs), d.Points()}); err != nil {
		return nil, fmt.Errorf("padded to one length, %w; write a table", err)
	}
	if shared && len(times) > 0 {
		s.arrays[keyTimes] = vector(times[0])
	} else {
		s.pad(keyTimes, nil, func(i int) []float64 { return times[i] })
	}
	if !slices.Equal(ids, numbered("", len(ids))) {
		s.arrays[keyIDs] = namesArray(ids)
	}
	s.name(keyChannels, "x", d.Channels)
	return s, nil
}

func (s *stacker) name(key, prefix string, names []string) {
	if !slices.Equal(names, numbered(prefix, len(names))) {
		s.arrays[key] = vector(names)
	}
}

func (s *stacker) stack(key string, channels int, series func(int) []float64) {
	s.pad(key, append([]int{channels}, s.d.Grid...), series)
}

func (s *stacker) pad(key string, sample []int, series func(int) []float64) {
	n, width := len(s.d.Trajectories), s.samples*product(sample)
	data := slices.Repeat([]float64{math.NaN()}, n*width)
	for i := range n {
		copy(window(data, i, i+1, width), series(i))
	}
	s.arrays[key] = dynainfer.Array{Shape: append([]int{n, s.samples}, sample...), Data: data}
}

func vector[T any](data []T) dynainfer.Array {
	return dynainfer.Array{Shape: []int{len(data)}, Data: data}
}

// namesArray holds integers if every name is one, and otherwise text.
func namesArray(names []string) dynainfer.Array {
	integers := make([]int64, len(names))
	for i, name := range names {
		if integers[i], _ = strconv.ParseInt(name, 10, 64); strconv.FormatInt(integers[i], 10) != name {
			return vector(names)
		}
	}
	return vector(integers)
}

// SaveForecasts writes the forecasts for d as .npz, .csv or .tsv, under the
// names and time format of l, which may be nil. envs is the model's Envs.
func SaveForecasts(path string, d *dynainfer.Dataset, l *Layout, envs []string, forecasts []dynainfer.Forecast) error {
	return saveByExtension(Save, path,
		func() (dynainfer.Arrays, error) { return forecastArrays(d, envs, forecasts) },
		func(w io.Writer, delimiter rune) error { return writeForecasts(w, delimiter, d, l, envs, forecasts) })
}

// WriteForecasts writes what [SaveForecasts] puts in a .csv file.
func WriteForecasts(w io.Writer, d *dynainfer.Dataset, l *Layout, envs []string, forecasts []dynainfer.Forecast) error {
	return writeForecasts(w, ',', d, l, envs, forecasts)
}

func hasBands(forecasts []dynainfer.Forecast) bool {
	return len(forecasts) > 0 && forecasts[0].Lower != nil
}

func writeForecasts(w io.Writer, delimiter rune, d *dynainfer.Dataset, l *Layout, envs []string, forecasts []dynainfer.Forecast) error {
	if len(d.Grid) > 0 {
		return errFieldAsTable
	}
	if err := checkCount(d, len(forecasts)); err != nil {
		return err
	}
	l = cmp.Or(l, &Layout{})
	// An id of several columns comes back joined, and in its parts.
	idName, idParts := keyIDs, []int(nil)
	for _, name := range l.ID {
		if len(l.ID) == 1 {
			idName = name
		} else if at := slices.Index(d.Attributes, name); at >= 0 {
			idParts = append(idParts, at)
		}
	}
	var bounds []string
	for _, name := range onlyIf(hasBands(forecasts), d.Channels...) {
		bounds = append(bounds, name+"_lower", name+"_upper")
	}
	t := newTableWriter(w, delimiter, []string{idName}, mapped(idParts, func(at int) string { return d.Attributes[at] }),
		[]string{cmp.Or(l.Time, keyTimes)}, d.Channels, bounds, []string{keyLabels, "probability", "out_of_range"})
	channels := len(d.Channels)
	for i, f := range forecasts {
		id := append([]string{idOf(d, i)}, mapped(idParts, func(at int) string { return d.Trajectories[i].Attributes[at] })...)
		for k, time := range f.Times {
			t.text(id...)
			t.plain(l.FormatTime(time))
			t.numbers(window(f.States, k, k+1, channels)...)
			for c := range len(bounds) / 2 {
				t.numbers(f.Lower[k*channels+c], f.Upper[k*channels+c])
			}
			t.text(envs[f.Env])
			t.statistics(f.Probability)
			t.plain(strconv.FormatBool(f.OutOfRange))
			t.endRow()
		}
	}
	return t.close()
}

func forecastArrays(d *dynainfer.Dataset, envs []string, forecasts []dynainfer.Forecast) (dynainfer.Arrays, error) {
	if err := checkCount(d, len(forecasts)); err != nil {
		return nil, err
	}
	s, err := newStacker(d, mapped(forecasts, func(f dynainfer.Forecast) []float64 { return f.Times }))
	if err != nil {
		return nil, err
	}
	s.stack(keyStates, len(d.Channels), func(i int) []float64 { return forecasts[i].States })
	if hasBands(forecasts) {
		s.stack("lower", len(d.Channels), func(i int) []float64 { return forecasts[i].Lower })
		s.stack("upper", len(d.Channels), func(i int) []float64 { return forecasts[i].Upper })
	}
	s.arrays[keyLabels] = namesArray(mapped(forecasts, func(f dynainfer.Forecast) string { return envs[f.Env] }))
	s.arrays["probability"] = vector(mapped(forecasts, func(f dynainfer.Forecast) float64 { return f.Probability }))
	s.arrays["out_of_range"] = vector(mapped(forecasts, func(f dynainfer.Forecast) uint8 {
		if f.OutOfRange {
			return 1
		}
		return 0
	}))
	return s.arrays, nil
}
