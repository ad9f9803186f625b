package bridge

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// source is a data set as files, as the columns of a table, or as the .npz archives
// "data/0", "data/1", .... The command's readers take all three.
type source struct {
	Options trajio.Options
	Paths   []string
	Columns []column
	// Archives counts them. Those of a list each hold its trajectories of about one
	// length, under their positions as ids, so that padding stays small.
	Archives int

	Label, Pin, Group *facts
}

// column describes the array "data/I", which holds numbers or positions in Levels.
type column struct {
	Name   string
	Levels []string // a negative position is a missing value
}

// facts holds a text for each trajectory, or for some by their ids.
type facts struct {
	All  []string
	ByID map[string]string
}

// standardInput is the readers' name for what comes from memory here.
const standardInput = "standard input"

// readError is a fault of the data. It names no file where there was none.
type readError struct{ error }

func (e readError) Error() string { return strings.TrimPrefix(e.error.Error(), standardInput+": ") }
func (e readError) Unwrap() error { return e.error }

// read reads the request's data, for a model if there is one.
func (r *request) read(m *dynainfer.Model) (*dynainfer.Dataset, *trajio.Layout, error) {
	s := &r.Data
	d, l, err := s.parse(m, under(r.arrays, "data/"))
	if err == nil {
		err = cmp.Or(
			s.Label.give(d, "label", func(tr *dynainfer.Trajectory, text string) { tr.Label = text }),
			s.Pin.give(d, "pin", func(tr *dynainfer.Trajectory, text string) { tr.Pin = text }),
			s.Group.give(d, "group", func(tr *dynainfer.Trajectory, text string) { tr.Group = text }))
	}
	if err != nil {
		return nil, nil, readError{err}
	}
	return d, l, nil
}

func (s *source) parse(m *dynainfer.Model, arrays dynainfer.Arrays) (*dynainfer.Dataset, *trajio.Layout, error) {
	read := func(content []byte, paths ...string) (*dynainfer.Dataset, *trajio.Layout, error) {
		o := s.Options
		o.Stdin = bytes.NewReader(content)
		return trajio.ReadFor(m, o, paths...)
	}
	switch {
	case s.Columns != nil:
		text, err := s.table(arrays)
		if err != nil {
			return nil, nil, err
		}
		d, l, err := read(text, "-")
		if err == nil && len(d.Trajectories) == 1 && d.Trajectories[0].ID == standardInput {
			d.Trajectories[0].ID = "0"
		}
		return d, l, err
	case s.Archives == 0:
		return read(nil, s.Paths...)
	}
	all, l, err := read(valuesOf[uint8](arrays, "0"), "-")
	for i := 1; i < s.Archives && err == nil; i++ {
		var more *dynainfer.Dataset
		if more, _, err = read(valuesOf[uint8](arrays, strconv.Itoa(i)), "-"); err == nil {
			all.Trajectories = append(all.Trajectories, more.Trajectories...)
		}
	}
	if err == nil && s.Archives > 1 {
		slices.SortFunc(all.Trajectories, func(a, b dynainfer.Trajectory) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	}
	return all, l, err
}

// table writes the columns as CSV, which is many times quicker here than in pandas.
func (s *source) table(arrays dynainfer.Arrays) ([]byte, error) {
	var text []byte
	cells, rows := make([]func(text []byte, row int) []byte, len(s.Columns)), 0
	for i, c := range s.Columns {
		array := arrays[strconv.Itoa(i)]
		if len(array.Shape) != 1 || i > 0 && array.Shape[0] != rows {
			return nil, fmt.Errorf("column %q has shape %v", c.Name, array.Shape)
		}
		rows, text = array.Shape[0], append(text, cellOf(c.Name)+","...)
		switch values := array.Data.(type) {
		case []float64:
			cells[i] = func(text []byte, row int) []byte { return appendNumber(text, values[row]) }
		case []int64:
			levels := each(c.Levels, cellOf)
			cells[i] = func(text []byte, row int) []byte {
				if v := values[row]; c.Levels == nil {
					return strconv.AppendInt(text, v, 10)
				} else if v >= 0 && v < int64(len(c.Levels)) {
					return append(text, levels[v]...)
				}
				return text
			}
		default:
			return nil, fmt.Errorf("column %q has the type %T", c.Name, values)
		}
	}
	if rows == 0 {
		return nil, errors.New("the frame is empty")
	}
	text[len(text)-1] = '\n'
	for row := range rows {
		start := len(text)
		for _, cell := range cells {
			text = append(cell(text, row), ',')
		}
		if text[len(text)-1] = '\n'; row == rows/16 {
			text = slices.Grow(text, min((len(text)-start)*rows, 18*len(text)))
		}
	}
	return text, nil
}

// cellOf quotes only what might be misread, since a table without quotes is read faster.
func cellOf(text string) string {
	if !strings.ContainsAny(text, "\",;|#\\ \t\r\n") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}

// appendNumber writes as Python does, but for ".0", so that Python recognises an id.
func appendNumber(text []byte, v float64) []byte {
	if size := math.Abs(v); size > 0 && size < 1e-4 || size >= 1e16 {
		return strconv.AppendFloat(text, v, 'e', -1, 64)
	}
	return trajio.AppendNumber(text, v)
}

func (f *facts) give(d *dynainfer.Dataset, role string, set func(*dynainfer.Trajectory, string)) error {
	if f == nil {
		return nil
	}
	if f.ByID == nil && len(f.All) != len(d.Trajectories) {
		return fmt.Errorf("there are %d %ss for %d trajectories", len(f.All), role, len(d.Trajectories))
	}
	for i, text := range f.All {
		set(&d.Trajectories[i], text)
	}
	if len(f.ByID) == 0 {
		return nil
	}
	positions := map[string]int{}
	for i, id := range ids(d) {
		positions[id] = i
	}
	for id, text := range f.ByID {
		i, known := positions[id]
		if !known {
			return fmt.Errorf("there is a %s for %q, but no such trajectory", role, id)
		}
		set(&d.Trajectories[i], text)
	}
	return nil
}

func ids(d *dynainfer.Dataset) []string {
	list := make([]string, len(d.Trajectories))
	for i := range list {
		if list[i] = d.Trajectories[i].ID; list[i] == "" {
			list[i] = strconv.Itoa(i)
		}
	}
	return list
}

// replyOn starts a reply with what Python needs to give results the data's form.
func (r *request) replyOn(d *dynainfer.Dataset, l *trajio.Layout) *reply {
	a := newReply()
	a.addLayout(l)
	if r.Data.Archives == 0 {
		a.head["ids"] = ids(d)
	}
	return a
}

func (a *reply) addLayout(l *trajio.Layout) {
	a.head["columns"], a.head["dated"] = l, l.Dated()
}
