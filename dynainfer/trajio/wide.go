package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Names for what a wide table leaves unnamed.
const (
	wellName  = "well"
	wideState = "value"
	wideTime  = "time"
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
	const fewest = 6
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
	case len(wells) < fewest || others > 4+len(wells)/4 || !slices.ContainsFunc(strings.Split("ABCDEFGHIJKLMNOP", ""), func(letter string) bool { return letters[letter] }):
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
	case inRows && (r.stored.Wide != "" || t.wellColumn() >= 0 && r.DT == 0):
		return WideRows
	case hasID || t.wellColumn() >= 0:
		return ""
	case r.stored.Wide != "" || isPlate(t.names) || r.idMap != nil && countFunc(t.names, r.idMap.has) >= 2:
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

// numberedName matches names such as "day_3", "X0.5" and "OD 30 min".
var numberedName = regexp.MustCompile(`^(\pL[\pL_ .=]*?)(-?\d+(?:[.,:]\d+)*(?: ?\pL+)?)\)?$`)

// checkNotWide refuses a table without ids whose many states may be trajectories.
func (s *sheet) checkNotWide(r *request) error {
	const many, manyAlike = 13, 6
	stems := mapped(s.state, func(column int) string { return strings.TrimRight(s.names[column], "0123456789") })
	alike := len(slices.Compact(stems)) == 1 && (len(stems[0]) != 1 || isWell(s.names[s.state[0]]))
	if n := len(s.state); s.id != nil || r.Wide != "" || r.forModel || n <= r.files || n < manyAlike || n < many && !alike {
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

func (r *request) readWideColumns(t *table) (*part, error) {
	c, err := pickRoles(t, r)
	if err != nil {
		return nil, err
	}
	t.dropTotals(c.id, c.time)
	t.dropUnread(c)
	s, err := newSheet(t, c, r)
	if err != nil {
		return nil, err
	}
	plate := isPlate(t.names)
	if s.state == nil {
		if err := s.guessTrajectories(r, plate); err != nil {
			return nil, err
		}
	}
	all, err := s.part(r)
	if err != nil {
		return nil, err
	}
	if !all.named { // a steady temperature says nothing about one well
		all.Attributes, all.Trajectories[0].Attributes = nil, nil
	}
	p, names := *all, all.Channels
	p.Channels, p.Trajectories, p.named = []string{wideState}, nil, true
	if p.layout.ID = []string{keyIDs}; plate && !all.named {
		p.layout.ID = []string{wellName}
	}
	for _, group := range all.Trajectories {
		states := make([]float64, len(group.States))
		for c, name := range names {
			tr := group
			if tr.ID = fromSpreadsheet(name); all.named {
				tr.ID = group.ID + "/" + tr.ID
			}
			tr.States, tr.Attributes = window(states, c, c+1, len(group.Times)), slices.Clip(slices.Clone(group.Attributes))
			for k := range tr.States {
				tr.States[k] = group.States[k*len(names)+c]
			}
			if !allMissing(tr.States) {
				p.Trajectories = append(p.Trajectories, tr)
			}
		}
	}
	if len(p.Trajectories) == 0 {
		return nil, errors.New("no column holds a trajectory; name them with --state")
	}
	return &p, nil
}

// dropUnread drops the rows that a plate reader leaves when it is stopped early:
// they have the first time again, or none, and nothing else.
func (t *table) dropUnread(c *roles) {
	for c.time >= 0 && t.rows > 1 {
		last := t.row(t.rows - 1)
		if time := last[c.time]; time != "" && time != t.cell(0, c.time) && strings.Trim(time, "0:") != "" || countFunc(last, isFilled) > 1 {
			return
		}
		t.truncate(t.rows - 1)
	}
}

// guessTrajectories takes a plate's wells, or else the columns of numbers. A blank well is flat.
func (s *sheet) guessTrajectories(r *request, plate bool) error {
	for column, name := range s.names {
		if _, taken := s.taken[column]; taken {
			continue
		}
		reason := isNoWell
		if !plate || isWell(name) || name == "" || r.idMap != nil && r.idMap.has(name) {
			var err error
			if reason, err = s.classify(column, r); err != nil {
				return err
			}
		}
		if reason == isState && (name != "" || !plate) || reason != isNoWell && reason != isEmpty && name != "" && (plate || reason == isConstant && s.id == nil && s.mostlyNumbers(column)) {
			s.state = append(s.state, column)
		} else {
			s.notes[column].reason = strings.Replace(reason, isState, isNoWell, 1)
		}
	}
	return nil
}

// headerTimes is where a table with a trajectory in each row has its samples.
type headerTimes struct {
	channels []string // the names before the times
	columns  [][]int  // of each channel
	times    []string
}

// timesInHeader finds the columns named by a time, or by a channel and a time, or returns nil.
func (t *table) timesInHeader() *headerTimes {
	var stems []string
	columns, times, dates := map[string][]int{}, map[string][]string{}, newDateParser("")
	for column, name := range t.names {
		stem, time := "", name
		if !startsWithNumber(name) {
			match := numberedName.FindStringSubmatch(name)
			if match != nil && !isMonth(match[1]) {
				stem, time = match[1], match[2]
			} else if !isMonth(name) {
				continue
			} else if _, _, ok := dates.parse(name); !ok {
				continue
			}
		}
		if columns[stem] == nil {
			stems = append(stems, stem)
		}
		columns[stem], times[stem] = append(columns[stem], column), append(times[stem], time)
	}
	h := &headerTimes{}
	for _, stem := range stems {
		if len(times[stem]) > len(h.times) {
			h = &headerTimes{times: times[stem]}
		}
		if slices.Equal(times[stem], h.times) {
			h.channels, h.columns = append(h.channels, strings.TrimRight(stem, "_ .=")), append(h.columns, columns[stem])
		}
	}
	if len(h.times) < 2 {
		return nil
	}
	return h
}

var monthName = regexp.MustCompile(`^(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?i:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?( |$)`)

func isMonth(text string) bool { return monthName.MatchString(text) }

func (r *request) readWideRows(t *table) (*part, error) {
	h := t.timesInHeader()
	if h == nil {
		return nil, fmt.Errorf("--wide rows needs times in the header, but it has %s", listNames(t.names))
	} else if len(r.State)+len(r.Input) > 0 {
		return nil, errors.New("--state and --input do not apply to a table with a trajectory in each row")
	}
	clock, err := r.headerClock(t, h)
	if err != nil {
		return nil, err
	}
	picker := &columnPicker{t: t, taken: map[int]string{}}
	c := &roles{taken: picker.taken, time: noColumn}
	for _, row := range clock.order {
		for _, columns := range h.columns {
			c.state, c.taken[columns[row]] = append(c.state, columns[row]), "state"
		}
	}
	idName := t.pickRowIDs(picker, c, r)
	if picker.pickFacts(c, r); picker.err != nil {
		return nil, picker.err
	}
	picker.guessLabel(c)
	t.dropTotals(c.id, noColumn)
	if wells := t.wellColumn(); len(c.id) == 1 && c.id[0] == wells && isOneOf(t.names[wells], timeNames) {
		t.keepWells(wells)
	}
	s := &sheet{table: t, roles: c, layout: clock.layout, parsed: map[int][]float64{}, times: make([]float64, t.rows)}
	s.layout.ID, s.layout.Skipped = idName, t.skipped
	if err := s.oneRowEach(); err != nil {
		return nil, err
	}
	p, err := s.part(r)
	if err != nil {
		return nil, err
	}
	if p.Channels = h.channels; len(h.channels) == 1 {
		p.Channels = []string{wideState}
	}
	times := mapped(clock.order, func(row int32) float64 { return clock.times[row] })
	for i := range p.Trajectories {
		p.Trajectories[i].Times = times
	}
	p.Trajectories = slices.DeleteFunc(p.Trajectories, func(tr dynainfer.Trajectory) bool { return p.named && allMissing(tr.States) })
	if len(p.Trajectories) == 0 {
		return nil, errNoRows
	}
	return p, nil
}

// headerClock reads the header's times as the one column of a table.
func (r *request) headerClock(t *table, h *headerTimes) (*sheet, error) {
	column := newTable(dialect{delimiter: t.delimiter, names: []string{wideTime}}, 1)
	column.text, column.rows, column.lines = strings.Join(h.times, ""), len(h.times), make([]uint32, len(h.times))
	at := 0
	for k, time := range h.times {
		column.cells, column.lines[k], at = append(column.cells, spanOf(at, len(time))), uint32(h.columns[0][k]+1), at+len(time)
	}
	column.inHeader = true
	clock, err := newSheet(column, &roles{time: 0, taken: map[int]string{0: "time"}}, r)
	if err != nil {
		return nil, err
	}
	// Without this, a first row of data could pass for the header.
	reversed := slices.Clone(clock.order)
	if slices.Reverse(reversed); h.channels[0] == "" && !slices.IsSorted(clock.order) && !slices.IsSorted(reversed) {
		return nil, fmt.Errorf("the times in the header are not in order: %s", listNames(h.times))
	}
	return clock, nil
}

// pickRowIDs takes the id from the options, the usual names, the wells or the
// first other column, and returns its name.
func (t *table) pickRowIDs(p *columnPicker, c *roles, r *request) []string {
	if c.id = p.need("id", r.ID...); c.id != nil {
		return mapped(c.id, func(column int) string { return t.title(max(column, 0)) })
	}
	candidates := []int{p.free(slices.Concat(r.stored.ID, idNames)...), t.wellColumn()}
	for column, name := range t.names {
		if name != "" && !isOneOf(name, append([]string{r.Label, r.Pin, r.Group}, labelNames...)) && !rowNames.MatchString(name) {
			candidates = append(candidates, column)
		}
	}
	for _, column := range append(candidates, 0) {
		if _, taken := c.taken[column]; column < 0 || taken || t.cell(0, column) == "" || isLabelName(t.names[column]) {
			continue
		}
		c.id, c.taken[column] = []int{column}, "id"
		switch name := t.names[column]; {
		case name != "" && !isOneOf(name, timeNames):
			return []string{name}
		case column == t.wellColumn():
			return []string{wellName}
		}
		return []string{keyIDs}
	}
	return nil
}

// keepWells drops the rows, such as the temperature, that a reader puts among the wells.
func (t *table) keepWells(column int) {
	t.keepRows(func(row int) bool {
		name := t.cell(row, column)
		if !isWell(name) {
			t.skipped = append(t.skipped, cmp.Or(strings.Clone(name), "row "+strconv.Itoa(t.line(row)))+" ("+isNoWell+")")
		}
		return isWell(name)
	})
}

// oneRowEach makes each row a trajectory.
func (s *sheet) oneRowEach() error {
	if s.id == nil {
		s.ids, s.starts, s.order = make([]string, s.rows), make([]int, s.rows+1), make([]int32, s.rows)
		for row := range s.rows {
			s.order[row], s.starts[row+1] = int32(row), row+1
		}
		return nil
	}
	if err := s.groupRows(); err != nil {
		return err
	}
	for i, id := range s.ids {
		if rows := s.rowsOf(i); len(rows) > 1 {
			return s.errorAt(int(rows[1]), s.id[0], "row %d is trajectory %.40q already; name the columns that tell them apart with --id", s.line(int(rows[0])), id)
		}
	}
	return nil
}
