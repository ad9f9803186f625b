package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Column names that need no option, best first.
var (
	idNames      = []string{"trajectory", "id", "trajectory id"}
	timeNames    = []string{"time", "t", "timestamp", "datetime", "date"}
	labelNames   = []string{"env", "label"}
	counterNames = []string{"Unnamed: 0", "rownames", "row.names", "...1"}
)

// noColumn and fileColumn stand in for the index of a column.
const (
	noColumn   = -1
	fileColumn = -2
)

// roles says what each chosen column of a table is for.
type roles struct {
	id, state, input        []int
	time, label, pin, group int
	taken                   map[int]string // column to flag
	guessedLabel            bool
}

// columnPicker keeps the first error, so that a run of choices reads as a list.
type columnPicker struct {
	t     *table
	taken map[int]string
	err   error
}

// need returns the named columns, which must exist and have no other role.
func (p *columnPicker) need(flag string, names ...string) (columns []int) {
	for _, name := range names {
		column, err := p.t.find(name)
		other, taken := p.taken[column]
		switch {
		case p.err != nil:
		case err != nil:
			p.err = err
		case column < 0:
			p.err = fmt.Errorf("there is no %s column %q; the header has %s", flag, name, listNames(p.t.names))
		case taken:
			p.err = fmt.Errorf("column %q is given as both --%s and --%s", name, other, flag)
		}
		p.taken[column] = flag
		columns = append(columns, column)
	}
	return columns
}

// free returns the first of the names that is a column without a role.
func (p *columnPicker) free(names ...string) int {
	for _, name := range names {
		column, err := p.t.find(name)
		if p.err == nil {
			p.err = err
		}
		if _, taken := p.taken[column]; column >= 0 && !taken {
			return column
		}
	}
	return noColumn
}

// guess takes the first of the names that is free.
func (p *columnPicker) guess(flag string, names ...string) int {
	column := p.free(names...)
	if column >= 0 {
		p.taken[column] = flag
	}
	return column
}

// fact picks a column that describes whole trajectories. It may be part of the id.
func (p *columnPicker) fact(flag, name string, required bool) int {
	column, _ := p.t.find(name)
	switch {
	case name == "":
		return noColumn
	case column < 0 && name == FileColumn:
		return fileColumn
	case column < 0 && !required:
		return noColumn
	case slices.Contains([]string{"id", "label", "pin"}, p.taken[column]):
		return column
	}
	return p.need(flag, name)[0]
}

// pickRoles follows the options, then the model's stored choice, then the usual names.
func pickRoles(t *table, r *request) (*roles, error) {
	p := &columnPicker{t: t, taken: map[int]string{}}
	c := &roles{taken: p.taken, time: noColumn}
	c.id = p.need("id", r.ID...)
	if r.Time != "" {
		c.time = p.need("time", r.Time)[0]
	}
	c.state = p.need("state", wanted(r.State, r.stored.State, "x", t.has)...)
	c.input = p.need("input", orElse(r.Input, r.stored.Input)...)

	if stored := r.stored.ID; c.id == nil && len(stored) > 0 && !slices.ContainsFunc(stored, func(name string) bool { return p.free(name) < 0 }) {
		c.id = p.need("id", stored...)
	}
	c.label = p.fact("label", cmp.Or(r.Label, r.stored.Label), r.Label != "")
	c.pin = p.fact("pin", r.Pin, true)
	c.group = p.fact("group", cmp.Or(r.Group, r.stored.Group), r.Group != "")
	if c.id == nil {
		if column := p.guess("id", idNames...); column >= 0 {
			c.id = []int{column}
		}
	}
	if c.time < 0 {
		c.time = p.guess("time", r.stored.Time)
	}
	if c.time < 0 {
		// A capital T beside "time" is a temperature.
		if short := p.free("t"); p.err == nil && short >= 0 && t.names[short][0] == 't' && p.free("time") >= 0 {
			return nil, errors.New(`both "t" and "time" could be the time; name one with --time`)
		}
		c.time = p.guess("time", timeNames...)
	}
	if c.label == noColumn {
		c.label, c.guessedLabel = p.guess("label", labelNames...), true
	}
	if p.err == nil && c.time < 0 && r.step() == 0 {
		return nil, fmt.Errorf("no column is called t or time; name one of %s with --time, or give the step between rows with --dt", listNames(t.names))
	}
	return c, p.err
}

func (t *table) has(name string) bool {
	column, err := t.find(name)
	return column >= 0 || err != nil
}

func orElse(first, second []string) []string {
	if len(first) > 0 {
		return first
	}
	return second
}

// Why a column is not a state.
const (
	isEmpty    = "empty"
	isConstant = "constant in each trajectory"
	isText     = "text"
	isCounter  = "a row counter"
	isClock    = "follows the time"
)

// whyNotState returns "" for a column that looks like a measurement.
func (s *sheet) whyNotState(column int, r *request) (string, error) {
	name := s.names[column]
	if slices.Contains(counterNames, name) {
		return isCounter, nil
	}
	if facts, conflict := s.facts(column); conflict == nil {
		if slices.ContainsFunc(facts, func(fact string) bool { return !isMissing(fact) }) {
			return isConstant, nil
		}
		return isEmpty, nil
	}
	if !s.mostlyNumbers(column) {
		return isText, nil
	}
	values, err := s.values(column, r)
	switch {
	case err != nil:
		return "", err
	case s.steps(values, 0):
		return isConstant, nil
	case s.steps(values, 1) || countsRows(values) || name == "" && column == 0 && !slices.ContainsFunc(values, isFraction):
		return isCounter, nil
	case s.followsTime(values):
		return isClock, nil
	}
	return "", nil
}

func isFraction(v float64) bool { return v != math.Trunc(v) }

func countsRows(values []float64) bool {
	for row, v := range values {
		if isFraction(v) || v != values[0]+float64(row) {
			return false
		}
	}
	return true
}

// steps reports whether values rise by step from each sample of a trajectory
// to the next, as whole numbers unless step is 0.
func (s *sheet) steps(values []float64, step float64) bool {
	for i := range s.ids {
		previous := math.NaN()
		for _, row := range s.rowsOf(i) {
			v := values[row]
			if step != 0 && isFraction(v) || !math.IsNaN(v+previous) && v != previous+step {
				return false
			}
			if !math.IsNaN(v) {
				previous = v
			}
		}
	}
	return true
}

// followsTime reports whether values are the time again in other units, to the
// few digits that such a column is written with.
func (s *sheet) followsTime(values []float64) bool {
	early, late := slices.Index(s.times, slices.Min(s.times)), slices.Index(s.times, slices.Max(s.times))
	span := values[late] - values[early]
	slope := span / (s.times[late] - s.times[early])
	between := false
	for row, v := range values {
		if !(math.Abs(values[early]+slope*(s.times[row]-s.times[early])-v) <= 1e-4*span) {
			return false
		}
		between = between || s.times[row] != s.times[early] && s.times[row] != s.times[late]
	}
	return between
}

// guessStates returns the columns that look like measurements in any of the
// sheets, so that one file with a flat channel does not lose it.
func guessStates(sheets []*sheet, r *request) (states []string, err error) {
	for _, s := range sheets {
		for column := range s.names {
			if _, taken := s.taken[column]; taken || s.state != nil {
				continue
			}
			why, err := s.whyNotState(column, r)
			if err != nil {
				return nil, inFile(s.path, fmt.Errorf("%w (or choose the states with --state)", err))
			}
			name := s.title(column)
			s.reasons[column] = why
			if why == "" && !slices.ContainsFunc(states, func(state string) bool { return state == name || s != sheets[0] && strings.EqualFold(state, name) }) {
				states = append(states, name)
			}
		}
	}
	return states, nil
}
