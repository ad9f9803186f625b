package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Column names that need no option, best first.
var (
	idNames    = []string{"trajectory", "id", "trajectory id"}
	timeNames  = []string{"time", "t", "timestamp", "datetime", "date"}
	labelNames = []string{"env", "label"}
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

func (p *columnPicker) pickFacts(c *roles, r *request) {
	c.label = p.fact("label", cmp.Or(r.Label, r.stored.Label), r.Label != "")
	c.pin = p.fact("pin", r.Pin, true)
	c.group = p.fact("group", cmp.Or(r.Group, r.stored.Group), r.Group != "")
}

func (p *columnPicker) guessLabel(c *roles) {
	if c.label == noColumn {
		c.label, c.guessedLabel = p.guess("label", labelNames...), true
	}
}

// pickRoles follows the options, then the model's stored choice, then the usual names.
func pickRoles(t *table, r *request) (*roles, error) {
	p := &columnPicker{t: t, taken: map[int]string{}}
	c := &roles{taken: p.taken, time: noColumn}
	c.id = p.need("id", r.ID...)
	if r.Time != "" {
		c.time = p.need("time", r.Time)[0]
	}
	c.state = p.need("state", r.wantedStates(t.has)...)
	c.input = p.need("input", orElse(r.Input, r.stored.Input)...)

	if stored := r.stored.ID; c.id == nil && len(stored) > 0 && !slices.ContainsFunc(stored, func(name string) bool { return p.free(name) < 0 }) {
		c.id = p.need("id", stored...)
	}
	p.pickFacts(c, r)
	if c.id == nil {
		if column := p.guess("id", idNames...); column >= 0 {
			c.id = []int{column}
		} else if column = p.free(wellName); column >= 0 && isWell(t.cell(0, column)) {
			c.id = p.need("id", wellName)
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
	p.guessLabel(c)
	if p.err == nil && c.time < 0 && r.step() == 0 {
		advice := "or give the step between rows with --dt"
		if t.timesInHeader() != nil && !isPlate(t.names) {
			advice = "or give --wide rows if the header holds the times"
		}
		return nil, fmt.Errorf("no column is called t or time; name one of %s with --time, %s", listNames(t.names), advice)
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
