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

// headerTimes is where a table with a trajectory in each row has its samples.
type headerTimes struct {
	channels []string // the names before the times
	columns  [][]int  // of each channel
	times    []string
}

// timesInHeader finds the columns named by a time, or by a channel and a time, or returns nil.
func (t *table) timesInHeader() *headerTimes {
	var stems []string
	columns, times := map[string][]int{}, map[string][]string{}
	for column, name := range t.names {
		stem, time := "", name
		if !startsWithNumber(name) {
			match := numberedName.FindStringSubmatch(name)
			if match != nil && !isMonth(match[1]) {
				stem, time = match[1], match[2]
			} else if !isMonth(name) {
				continue
			} else if _, _, ok := newDateParser("").parse(name); !ok {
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
	if err := s.noteOtherColumns(); err != nil {
		return nil, err
	}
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
		break
	}
	return []string{keyIDs}
}

// noteOtherColumns refuses numbers among the samples whose time cannot be read, and notes the other columns.
func (s *sheet) noteOtherColumns() error {
	first, last := slices.Min(s.state), slices.Max(s.state)
	for column, name := range s.names {
		if _, taken := s.taken[column]; taken || !s.mostlyNumbers(column) {
			continue
		}
		if column > first && column < last || name != "" && (isMissing(name) || name[0] == '#' && len(name) > 1) {
			return fmt.Errorf("column %d of the header: %.40q is not a time like %.40q", column+1, name, s.names[first])
		}
		s.notes[column].reason = "not a time"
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
