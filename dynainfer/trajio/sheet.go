package trajio

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// sheet is a table whose rows have been sorted into trajectories.
type sheet struct {
	*table
	*roles
	layout Layout
	ids    []string  // in order of first appearance
	starts []int     // of each trajectory in order, and the end
	order  []int32   // rows by trajectory, then by time
	times  []float64 // of each row
	parsed map[int][]float64
	dosed  []bool // by row; see doseRows
}

func (s *sheet) rowsOf(trajectory int) []int32 {
	return s.order[s.starts[trajectory]:s.starts[trajectory+1]]
}

// readLong reads a table with a sample in each row, whose end may have totals.
func (r *request) readLong(t *table, atEnd bool) (*part, error) {
	c, err := pickRoles(t, r)
	if err != nil {
		return nil, err
	}
	if atEnd {
		t.dropTotals(c.id, c.time)
	}
	t.dropSubtotals(c.time)
	s, err := newSheet(t, c, r)
	if err != nil {
		return nil, err
	}
	guessed := s.state == nil
	if guessed {
		if s.state, err = s.guessStates(r); err != nil {
			return nil, err
		} else if err := s.checkNotWide(r); err != nil {
			return nil, err
		}
	}
	if guessed && r.guessed != nil {
		picker := &columnPicker{t: t, taken: s.taken}
		if s.state = picker.need("state", r.guessed...); picker.err != nil {
			return nil, picker.err
		}
	}
	p, err := s.part(r)
	if err != nil {
		return nil, err
	}
	p.guessed = guessed
	return p, p.finish(r)
}

func newSheet(t *table, c *roles, r *request) (s *sheet, err error) {
	s = &sheet{table: t, roles: c, parsed: map[int][]float64{}}
	s.layout.ID, s.layout.Skipped = mapped(c.id, t.title), t.skipped
	if err := s.groupRows(); err != nil {
		return nil, err
	}
	if c.time == noColumn {
		s.layout.DT, s.times = r.step(), make([]float64, t.rows)
		for i := range s.ids {
			for k, row := range s.rowsOf(i) {
				s.times[row] = float64(k) * s.layout.DT
			}
		}
		return s, nil
	}
	s.layout.Time = t.title(c.time)
	if s.times, err = t.times(c.time, r, &s.layout); err != nil {
		return nil, err
	}
	if err := s.countDays(r); err != nil {
		return nil, err
	}
	if s.dosed, err = s.doseRows(r); err != nil {
		return nil, err
	}
	return s, s.sortByTime()
}

// idOf joins the id columns with slashes, quoting a part that has one.
func (s *sheet) idOf(row int) (string, error) {
	id := ""
	for k, column := range s.id {
		cell := fromSpreadsheet(s.cell(row, column))
		if cell == "" {
			return "", s.errorAt(row, column, "the trajectory's id is empty; fill it in on every row")
		}
		if len(s.id) > 1 && strings.ContainsAny(cell, `/"`) {
			cell = strconv.Quote(cell)
		}
		if k > 0 {
			id += "/"
		}
		id += cell
	}
	return id, nil
}

func (s *sheet) sameID(a, b int) bool {
	for _, column := range s.id {
		if s.cell(a, column) != s.cell(b, column) {
			return false
		}
	}
	return true
}

func (s *sheet) groupRows() error {
	owner, index := make([]int32, s.rows), map[string]int32{}
	s.starts = []int{0}
	for row := range owner {
		if row > 0 && s.sameID(row, row-1) {
			owner[row] = owner[row-1]
		} else if id, err := s.idOf(row); err != nil {
			return err
		} else if i, ok := index[id]; ok {
			owner[row] = i
		} else if len(s.ids) == dynainfer.MaxTrajectories {
			return fmt.Errorf("row %d: there are more than the limit of %d trajectories", s.line(row), dynainfer.MaxTrajectories)
		} else {
			owner[row], index[id] = int32(len(s.ids)), int32(len(s.ids))
			s.ids, s.starts = append(s.ids, id), append(s.starts, 0)
		}
		s.starts[owner[row]+1]++
	}
	for i := range s.ids {
		s.starts[i+1] += s.starts[i]
	}
	// A copy lets the table's text be freed.
	s.ids = packed(len(s.ids), func(text []byte, i int) []byte { return append(text, s.ids[i]...) })
	next := slices.Clone(s.starts)
	s.order = make([]int32, s.rows)
	for row, i := range owner {
		s.order[next[i]] = int32(row)
		next[i]++
	}
	return nil
}

func (s *sheet) rising(rows []int32) bool {
	for k := 1; k < len(rows); k++ {
		if s.times[rows[k]] <= s.times[rows[k-1]] {
			return false
		}
	}
	return true
}

func (s *sheet) sortByTime() error {
	for i, id := range s.ids {
		rows := s.rowsOf(i)
		if s.rising(rows) {
			continue
		}
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(cmp.Compare(s.times[a], s.times[b]), cmp.Compare(a, b)) })
		if s.dosed != nil {
			rows = slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return s.dosed[row] })
		}
		for k := 1; k < len(rows); k++ {
			if row, earlier := int(rows[k]), int(rows[k-1]); s.times[row] == s.times[earlier] {
				where := fmt.Sprintf("trajectory %.40q already has it in row %d; remove one, or add the column that tells them apart to --id", id, s.line(earlier))
				if s.inHeader {
					where = fmt.Sprintf("column %d has it too", s.line(earlier))
				} else if s.id == nil {
					where = fmt.Sprintf("row %d has it too; name the column that tells trajectories apart with --id", s.line(earlier))
				}
				return s.errorAt(row, s.time, "the time %.40s is repeated: %s", s.cell(row, s.time), where)
			}
		}
	}
	return nil
}

func (s *sheet) values(column int, r *request) (values []float64, err error) {
	if s.parsed[column] == nil {
		if values, err = s.numbers(column, r); err != nil {
			return nil, err
		}
		s.parsed[column] = values
	}
	return s.parsed[column], nil
}

// facts returns a column's one value in each trajectory. It may be filled in on
// only some rows, and two different values are an error.
func (s *sheet) facts(column int) ([]string, error) {
	facts := make([]string, len(s.ids))
	for i := range facts {
		for _, row := range s.rowsOf(i) {
			switch cell := s.cell(int(row), column); {
			case cell == facts[i] || isBlank(cell):
			case facts[i] == "":
				facts[i] = cell
			default:
				return nil, s.errorAt(int(row), column, "trajectory %.40q has both %.40q and %.40q, but needs one value throughout", s.ids[i], facts[i], cell)
			}
		}
	}
	return packed(len(facts), func(text []byte, i int) []byte { return append(text, fromSpreadsheet(facts[i])...) }), nil
}

// gather lays columns out as [trajectory, time, column].
func (s *sheet) gather(columns []int, r *request) ([]float64, error) {
	out := make([]float64, s.rows*len(columns))
	for c, column := range columns {
		values, err := s.values(column, r)
		if err != nil {
			return nil, err
		}
		for k, row := range s.order {
			out[k*len(columns)+c] = values[row]
		}
		delete(s.parsed, column)
	}
	return out, nil
}

// part turns the sheet into trajectories.
func (s *sheet) part(r *request) (*part, error) {
	for _, column := range s.state {
		s.taken[column] = "state"
	}
	states, err := s.gather(s.state, r)
	if err != nil {
		return nil, err
	}
	inputs, err := s.gather(s.input, r)
	if err != nil {
		return nil, err
	}
	p := &part{layout: s.layout, named: s.id != nil, alone: s.id == nil, namedChannels: true, columns: s.notes}
	for column := range p.columns {
		p.columns[column].name, p.columns[column].unnamed = s.title(column), s.names[column] == ""
	}
	p.Channels, p.Inputs = mapped(s.state, s.title), mapped(s.input, s.title)
	p.Trajectories = make([]dynainfer.Trajectory, len(s.ids))
	var times []float64 // shared with the trajectory before, if they are the same
	for i, id := range s.ids {
		from, to := s.starts[i], s.starts[i+1]
		if !slices.EqualFunc(times, s.rowsOf(i), func(t float64, row int32) bool { return t == s.times[row] }) {
			times = mapped(s.rowsOf(i), func(row int32) float64 { return s.times[row] })
		}
		p.Trajectories[i] = dynainfer.Trajectory{ID: id, Times: times, States: window(states, from, to, len(s.state)), Inputs: window(inputs, from, to, len(s.input))}
		s.joinDoses(&p.Trajectories[i], s.rowsOf(i), r)
	}
	return p, s.addFacts(p)
}

// addFacts fills in labels, pins, groups and attributes.
func (s *sheet) addFacts(p *part) error {
	for role, column := range [...]int{s.label, s.pin, s.group} {
		if column == fileColumn {
			p.fromFile[role] = true
		} else if column != noColumn {
			facts, err := s.facts(column)
			if err != nil && role == labelRole && s.guessedLabel {
				p.layout.skip(s.title(column), "changes within a trajectory")
				continue
			} else if err != nil {
				return err
			}
			p.setFacts(role, s.title(column), facts)
		}
	}
	for column := range s.names {
		switch s.taken[column] {
		case "time", "state", "input":
			continue
		case "id":
			if len(s.id) == 1 {
				continue
			}
		}
		if s.label >= 0 && s.names[column] == s.names[s.label] && isLabelName(s.names[column]) {
			continue
		}
		if facts, err := s.facts(column); err == nil {
			p.addAttribute(s.title(column), facts)
		}
	}
	return nil
}

// isLabelName keeps the true labels from standing in the results under a name
// that suggests they were found.
func isLabelName(name string) bool {
	return slices.ContainsFunc(labelNames, func(label string) bool { return sameName(name, label) })
}
