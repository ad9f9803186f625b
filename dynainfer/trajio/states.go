package trajio

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Whether a column is a state, and why not.
const (
	isState      = "a state"
	isEmpty      = "empty"
	isConstant   = "constant in each trajectory"
	isText       = "text"
	isCounter    = "a row counter"
	isRowName    = "row names"
	isClock      = "follows the time"
	isRecordCode = "a code of dosing records"
	isNoWell     = "not a well"
)

// columnNote is what some rows of a table showed about a column. A field is
// empty if they showed nothing.
type columnNote struct {
	name    string
	unnamed bool
	reason  string

	mark, timeKind, rowOrder string // how it was read
}

// merge adds what other rows showed, and reports whether they were read as all would be.
func (n *columnNote) merge(other columnNote) bool {
	agree := func(a *string, b string) bool {
		*a = cmp.Or(*a, b)
		return b == "" || *a == b
	}
	givesWay := func(a, b string) bool {
		return a == b || a == isEmpty || a == isConstant && (b == isState || b == isText)
	}
	if givesWay(n.reason, other.reason) {
		n.reason = other.reason
	}
	return givesWay(other.reason, n.reason) && agree(&n.mark, other.mark) && agree(&n.timeKind, other.timeKind) && agree(&n.rowOrder, other.rowOrder)
}

// guessStates notes what each column without a role looks like, and returns the measurements.
func (s *sheet) guessStates(r *request) (states []int, err error) {
	for column := range s.names {
		if _, taken := s.taken[column]; taken {
			continue
		}
		reason, err := s.classify(column, r)
		if err != nil {
			return nil, unsettled{fmt.Errorf("%w (or choose the states with --state)", err)}
		}
		if s.notes[column].reason = reason; reason != isState {
			continue
		}
		twin := slices.Index(s.names, s.names[column])
		switch {
		case twin == column || s.names[column] == "":
			states = append(states, column)
		case !s.sameCells(twin, column):
			return nil, errTwins(twin, column, s.names[column])
		}
	}
	return states, nil
}

// What R and pandas call a table's row names. The second kind may also name a measurement.
var (
	rowNames   = regexp.MustCompile(`^(Unnamed: 0(\.\d+)*|(?i:row[._ ]?names)|\.\.\.1|__index_level_\d+__)$`)
	indexNames = regexp.MustCompile(`^(?i:index|idx|level_\d+|row|row[._ ]?id|obs|unnamed: \d+|\.\.\.\d+)$`)
)

func (s *sheet) classify(column int, r *request) (string, error) {
	name := s.names[column]
	leading := column == 0 || column < slices.Max(append([]int{s.time}, s.id...))
	if rowNames.MatchString(name) {
		return isRowName, nil
	}
	if r.doses() != nil && recordCodes.MatchString(name) {
		return isRecordCode, nil
	}
	if facts, conflict := s.facts(column); conflict == nil {
		if slices.ContainsFunc(facts, func(fact string) bool { return !isMissing(fact) }) {
			return isConstant, nil
		}
		return isEmpty, nil
	}
	if name == "" && leading || column == 0 && (name == "X" || name == "V1" || indexNames.MatchString(name)) && s.holdsDottedNames(column) {
		return isRowName, nil
	} else if !s.mostlyNumbers(column) {
		return isText, nil
	}
	values, err := s.values(column, r)
	if err != nil {
		return "", err
	}
	whole := !slices.ContainsFunc(values, isFraction)
	switch {
	case s.steps(values, 0):
		return isConstant, nil
	case whole && (s.steps(values, 1) || countsRows(values)):
		return isCounter, nil
	// Rows that were dropped or shuffled leave an index with gaps, or out of order.
	case whole && (name == "" || indexNames.MatchString(name)) && s.neverRepeats(values),
		whole && column == 0 && (len(s.ids) > 1 || name == "X" && s.time > 0) && increases(values):
		return isRowName, nil
	case s.followsTime(values):
		return isClock, nil
	}
	return isState, nil
}

var dottedName = regexp.MustCompile(`^(\d+(?:\.\d+)*)\.([1-9]\d*)$`)

// holdsDottedNames recognises the row names that R gives to repeated or stacked rows, such as
// 7, 7.1, 7.2. Unlike measurements, they are all different and count up after the point.
func (s *sheet) holdsDottedNames(column int) bool {
	seen := map[string]bool{}
	for row := range s.rows {
		cell := s.cell(row, column)
		if seen[cell] || strings.Trim(cell, "0123456789") != "" && !dottedName.MatchString(cell) {
			return false
		}
		seen[cell] = true
	}
	dotted, counting := 0, 0
	for cell := range seen {
		if parts := dottedName.FindStringSubmatch(cell); parts != nil {
			k, _ := strconv.Atoi(parts[2])
			if dotted++; seen[parts[1]+"."+strconv.Itoa(k-1)] || k == 1 {
				counting++
			}
		}
	}
	return 2*counting > dotted
}

func increases(values []float64) bool {
	for k := 1; k < len(values); k++ {
		if values[k] <= values[k-1] {
			return false
		}
	}
	return true
}

// neverRepeats reports whether the values within each trajectory are distinct.
func (s *sheet) neverRepeats(values []float64) bool {
	for i := range s.ids {
		own := mapped(s.rowsOf(i), func(row int32) float64 { return values[row] })
		if slices.Sort(own); !increases(own) {
			return false
		}
	}
	return true
}

func isFraction(v float64) bool { return v != math.Trunc(v) }

func countsRows(values []float64) bool {
	for row, v := range values {
		if v != values[0]+float64(row) {
			return false
		}
	}
	return true
}

// steps reports whether values rise by step from each sample of a trajectory
// to the next.
func (s *sheet) steps(values []float64, step float64) bool {
	for i := range s.ids {
		previous := math.NaN()
		for _, row := range s.rowsOf(i) {
			v := values[row]
			if !math.IsNaN(v+previous) && v != previous+step {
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
	early, late := s.order[0], s.order[0]
	for i := range s.ids {
		rows := s.rowsOf(i)
		if s.times[rows[0]] < s.times[early] {
			early = rows[0]
		}
		if last := rows[len(rows)-1]; s.times[last] > s.times[late] {
			late = last
		}
	}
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
