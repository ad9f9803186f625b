package trajio

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Names for what a wide table leaves unnamed.
const (
	wellName  = "well"
	wideState = "value"
	wideTime  = "time"
)

// So many columns may be trajectories; fewer, if they are wells or are numbered alike.
const (
	manyColumns = 13
	manyAlike   = 6
)

func (l *Layout) unnamedState() bool {
	return l.Wide != "" && slices.Equal(l.State, []string{wideState})
}

// wellPattern covers plates of up to 1,536 wells.
var wellPattern = regexp.MustCompile(`^(?i:([A-Z]|A[A-F]))(0?[1-9]|[1-3]\d|4[0-8])$`)

func isWell(name string) bool { return len(name) <= 4 && wellPattern.MatchString(name) }

// isPlate reports whether nearly all the names are wells, and fill enough of a
// plate not to be channels such as N1 to N6, or electrodes.
func isPlate(names []string) bool {
	letters, numbers, wells := map[string]bool{}, map[int]bool{}, map[string]bool{}
	for _, name := range names {
		if isWell(name) {
			match := wellPattern.FindStringSubmatch(strings.ToUpper(name))
			number, _ := strconv.Atoi(match[2])
			letters[match[1]], numbers[number], wells[name] = true, true, true
		}
	}
	others := countFunc(slices.Compact(slices.Sorted(slices.Values(names))), isFilled) - len(wells)
	switch {
	case len(wells) < manyAlike || others > 4+len(wells)/4 || !slices.ContainsFunc(strings.Split("ABCDEFGHIJKLMNOP", ""), func(letter string) bool { return letters[letter] }):
		return false
	case len(letters) == 1:
		return len(wells)%12 == 0
	}
	return 2*len(wells) > len(letters)*len(numbers) || len(wells) >= 24 && len(letters) >= 4
}

// isRowOfTimes is true of a header that may have a time over most columns.
func isRowOfTimes(row []string) bool {
	n := countFunc(row, startsWithNumber)
	return n >= 2 && 2*n >= countFunc(row, isFilled)
}

// orientation returns WideColumns or WideRows, or "" for a long table.
func (r *request) orientation(t *table) string {
	picker := &columnPicker{t: t}
	hasAll := func(names []string) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !t.has(name) })
	}
	time := picker.free(slices.Concat([]string{r.Time, r.stored.Time}, timeNames)...)
	hasID := len(r.ID) > 0 || hasAll(r.stored.ID) || picker.free(idNames...) >= 0
	// Tecan's header starts with "Time [s]", above the wells.
	inRows := (time < 0 || time == t.wellColumn()) && t.timesInHeader() != nil
	switch {
	case r.Wide == WideEither && inRows:
		return WideRows
	case r.Wide == WideEither:
		return WideColumns
	case r.Wide == WideNever:
		return ""
	case r.Wide != "":
		return r.Wide
	case len(r.State) > 0 || hasAll(r.stored.State):
		return ""
	case inRows && (r.stored.Wide != "" || t.hasRowForEachWell() && r.DT == 0):
		return WideRows
	case isPlate(t.names) && (!hasID || countFunc(t.names, isWell) >= manyColumns):
		return WideColumns
	case hasID || t.wellColumn() >= 0:
		return ""
	case r.stored.Wide != "" || r.idMap != nil && countFunc(t.names, r.idMap.has) >= 2:
		return WideColumns
	}
	return ""
}

// wellColumn returns the column, among the first few, that holds mostly wells, or -1.
func (t *table) wellColumn() int {
	for column := range min(len(t.names), 4) {
		wells, rows := 0, min(t.rows, sampleRows)
		for row := range rows {
			if isWell(t.cell(row, column)) {
				wells++
			}
		}
		if 2*wells > rows {
			return column
		}
	}
	return noColumn
}

// hasRowForEachWell is false where a well comes twice, as in a long table.
func (t *table) hasRowForEachWell() bool {
	column, seen := t.wellColumn(), map[string]bool{}
	for row := 0; column >= 0 && row < t.rows; row++ {
		seen[t.cell(row, column)] = true
	}
	return 2*len(seen) > t.rows || column >= 0 && isRowOfTimes(t.names)
}

// numberedName matches names such as "day_3", "X0.5" and "OD 30 min".
var numberedName = regexp.MustCompile(`^(\pL[\pL_ .=]*?)(-?\d+(?:[.,:]\d+)*(?: ?\pL+)?)\)?$`)

// checkNotWide refuses a table without ids whose many states may be trajectories.
func (s *sheet) checkNotWide(r *request) error {
	const strays = 2 // such as a temperature beside the wells
	counts, alike := map[string]int{}, 0
	for _, column := range s.state {
		// Wells count from 1, so x0, x1, ... are channels.
		if stem := strings.TrimRight(s.names[column], "0123456789"); len(stem) != 1 || isWell(s.names[column]) && !slices.Contains(s.names, stem+"0") {
			counts[stem]++
			alike = max(alike, counts[stem])
		}
	}
	if n := len(s.state); s.id != nil || r.Wide != "" || r.forModel || n <= r.files || n < manyColumns && alike < max(manyAlike, n-strays) {
		return nil
	}
	return fmt.Errorf("it has no id column and %d columns of measurements; give --wide if each is a trajectory, or --wide no if they are the states of one", len(s.state))
}

// readWide reads a table with a trajectory in each column or row.
func (r *request) readWide(t *table, orientation string) (p *part, err error) {
	own := *r
	own.stored.State = nil
	if orientation == WideRows {
		p, err = own.readWideRows(t)
	} else {
		p, err = own.readWideColumns(t)
	}
	if err != nil {
		return nil, err
	}
	p.layout.Wide, p.alone, p.namedChannels = orientation, false, len(p.Channels) > 1
	return p, nil
}
