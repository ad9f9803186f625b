package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

var errFieldAsTable = errors.New("fields on a grid do not fit in a table; write a .npz file")

// delimiterOf returns 0 for a name that is not a table's.
func delimiterOf(path string) byte {
	return map[string]byte{".csv": ',', ".tsv": '\t', ".txt": '\t'}[strings.ToLower(filepath.Ext(path))]
}

// CheckOutput reports whether a data set or forecasts can be saved under this name.
func CheckOutput(path string) error {
	if !strings.EqualFold(filepath.Ext(path), ".npz") && delimiterOf(path) == 0 {
		return fmt.Errorf("%s: the name must end in .csv, .tsv or .npz", path)
	}
	return nil
}

// SaveDataset writes a data set as .npz, .csv or .tsv. Pins and groups are left
// out. In a table, inputs are ordinary columns.
func SaveDataset(path string, d *dynainfer.Dataset) error { return saveDataset(Save, path, d) }

// SaveDataset is [SaveDataset] through [Guard.Save].
func (g Guard) SaveDataset(path string, d *dynainfer.Dataset) error {
	return saveDataset(g.Save, path, d)
}

func saveDataset(save func(string, func(io.Writer) error) error, path string, d *dynainfer.Dataset) error {
	if err := cmp.Or(inFile(path, d.Validate()), CheckOutput(path)); err != nil {
		return err
	}
	return save(path, func(w io.Writer) error {
		if delimiter := delimiterOf(path); delimiter != 0 {
			return writeDataset(w, delimiter, d)
		}
		return writeDatasetArrays(w, filepath.Dir(path), d)
	})
}

func labelsOf(d *dynainfer.Dataset) []string {
	labels := mapped(d.Trajectories, func(tr dynainfer.Trajectory) string { return tr.Label })
	if cmp.Or(labels...) == "" {
		return nil
	}
	return labels
}

func writeDataset(w io.Writer, delimiter byte, d *dynainfer.Dataset) error {
	if len(d.Grid) > 0 {
		return errFieldAsTable
	}
	labelled, plain := labelsOf(d) != nil, &Layout{}
	t, err := newRowWriter(w, delimiter, []string{keyIDs, keyTimes}, d.Channels, d.Inputs, onlyIf(labelled, keyLabels), d.Attributes)
	if err != nil {
		return err
	}
	return t.write(len(d.Trajectories), func(i int) int { return len(d.Trajectories[i].Times) }, func(r *rowBuffer, i, from, to int) {
		tr := &d.Trajectories[i]
		r.before = r.repeatable(r.before, func() { r.text(idOf(d, i)) })
		r.after = r.repeatable(r.after, func() {
			r.text(onlyIf(labelled, tr.Label)...)
			r.text(tr.Attributes...)
		})
		for k := from; k < to; k++ {
			r.repeat(r.before)
			r.time(plain, k, tr.Times[k])
			r.numbers(tr.States[k*len(d.Channels):][:len(d.Channels)]...)
			r.numbers(tr.Inputs[k*len(d.Inputs):][:len(d.Inputs)]...)
			r.repeat(r.after)
			r.endRow()
		}
	})
}

func onlyIf(condition bool, names ...string) []string {
	if condition {
		return names
	}
	return nil
}

func sampleShape(names []string, d *dynainfer.Dataset) []int {
	return append([]int{len(names)}, d.Grid...)
}

func writeDatasetArrays(w io.Writer, dir string, d *dynainfer.Dataset) error {
	s, states, inputs := newStacker(dir, d), sampleShape(d.Channels, d), sampleShape(d.Inputs, d)
	defer s.close()
	for i, tr := range d.Trajectories {
		err := cmp.Or(s.begin(idOf(d, i), tr.Times), s.add(keyStates, states, tr.States))
		if err == nil && len(d.Inputs) > 0 {
			err = s.add(keyInputs, inputs, tr.Inputs)
		}
		if err != nil {
			return err
		}
	}
	s.name(keyInputNames, "u", d.Inputs)
	if labels := labelsOf(d); labels != nil {
		s.arrays[keyLabels] = namesArray(labels)
	}
	for a, name := range d.Attributes {
		if !slices.Contains([]string{keyStates, keyTimes, keyInputs, keyLabels, keyIDs, keyChannels, keyInputNames}, name) {
			s.arrays[name] = namesArray(mapped(d.Trajectories, func(tr dynainfer.Trajectory) string { return tr.Attributes[a] }))
		}
	}
	return s.write(w)
}
