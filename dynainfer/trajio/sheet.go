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
	layout  Layout
	ids     []string  // in order of first appearance
	starts  []int     // of each trajectory in order, and the end
	order   []int32   // rows by trajectory, then by time
	times   []float64 // of each row
	parsed  map[int][]float64
	reasons map[int]string // why a column is not a state
}

func (s *sheet) rowsOf(trajectory int) []int32 {
	return s.order[s.starts[trajectory]:s.starts[trajectory+1]]
}

func newSheet(t *table, r *request) (*sheet, error) {
	c, err := pickRoles(t, r)
	if err != nil {
		return nil, err
	}
	s := &sheet{table: t, roles: c, parsed: map[int][]float64{}, reasons: map[int]string{}}
	s.layout.ID = mapped(c.id, t.title)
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

func (s *sheet) groupRows() error {
	owner, index := make([]int32, s.rows), map[string]int32{}
	s.starts = []int{0}
	for row := range owner {
		id, err := s.idOf(row)
		if err != nil {
			return err
		}
		if row > 0 && id == s.ids[owner[row-1]] {
			owner[row] = owner[row-1]
		} else if i, ok := index[id]; ok {
			owner[row] = i
		} else if len(s.ids) == dynainfer.MaxTrajectories {
			return fmt.Errorf("row %d: there are more than the limit of %d trajectories", s.line(row), dynainfer.MaxTrajectories)
		} else {
			id = strings.Clone(id) // so that the table's text can be freed
			owner[row], index[id] = int32(len(s.ids)), int32(len(s.ids))
			s.ids, s.starts = append(s.ids, id), append(s.starts, 0)
		}
		s.starts[owner[row]+1]++
	}
	for i := range s.ids {
		s.starts[i+1] += s.starts[i]
	}
	next := slices.Clone(s.starts)
	s.order = make([]int32, s.rows)
	for row, i := range owner {
		s.order[next[i]] = int32(row)
		next[i]++
	}
	return nil
}

func (s *sheet) sortByTime() error {
	for i, id := range s.ids {
		rows := s.rowsOf(i)
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(cmp.Compare(s.times[a], s.times[b]), cmp.Compare(a, b)) })
		for k := 1; k < len(rows); k++ {
			if row, earlier := int(rows[k]), int(rows[k-1]); s.times[row] == s.times[earlier] {
				where := fmt.Sprintf("trajectory %.40q already has it in row %d; remove one, or add the column that tells them apart to --id", id, s.line(earlier))
				if s.id == nil {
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
		s.parsed[column], err = s.numbers(column, r)
	}
	return s.parsed[column], err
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
				facts[i] = strings.Clone(cell)
			default:
				return nil, s.errorAt(int(row), column, "trajectory %.40q has both %.40q and %.40q, but needs one value throughout", s.ids[i], facts[i], cell)
			}
		}
	}
	return mapped(facts, fromSpreadsheet), nil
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

// part turns the sheet into trajectories. guessed names the states unless
// they were chosen already.
func (s *sheet) part(guessed []string, r *request) (*part, error) {
	if s.state == nil {
		p := &columnPicker{t: s.table, taken: s.taken}
		if s.state = p.need("state", guessed...); p.err != nil {
			return nil, p.err
		}
	}
	s.noteSkipped()
	if len(s.state) == 0 {
		return nil, fmt.Errorf("no column looks like a state (left out: %s); name the states with --state", cmp.Or(printable(joinFew(s.layout.Skipped)), "none"))
	}
	states, err := s.gather(s.state, r)
	if err != nil {
		return nil, err
	}
	inputs, err := s.gather(s.input, r)
	if err != nil {
		return nil, err
	}
	p := &part{path: s.path, layout: s.layout, named: s.id != nil, namedChannels: true}
	p.Channels, p.Inputs = mapped(s.state, s.title), mapped(s.input, s.title)
	p.Trajectories = make([]dynainfer.Trajectory, len(s.ids))
	times := mapped(s.order, func(row int32) float64 { return s.times[row] })
	for i, id := range s.ids {
		from, to := s.starts[i], s.starts[i+1]
		p.Trajectories[i] = dynainfer.Trajectory{
			ID: id, Times: window(times, from, to, 1), States: window(states, from, to, len(s.state)), Inputs: window(inputs, from, to, len(s.input)),
		}
	}
	return p, s.addFacts(p)
}

// window returns the items from..to of the given width, or nil if that is none.
func window(values []float64, from, to, width int) []float64 {
	if width == 0 {
		return nil
	}
	return values[from*width : to*width : to*width]
}

func (s *sheet) noteSkipped() {
	for column := range s.names {
		_, taken := s.taken[column]
		if why := s.reasons[column]; !taken && why != "" && (why != isEmpty || s.names[column] != "") {
			s.layout.Skipped = append(s.layout.Skipped, s.title(column)+" ("+why+")")
		}
	}
}

// addFacts fills in labels, pins, groups and attributes.
func (s *sheet) addFacts(p *part) error {
	for role, column := range [...]int{s.label, s.pin, s.group} {
		if column == fileColumn {
			*p.layout.factNames()[role] = FileColumn
		} else if column != noColumn {
			facts, err := s.facts(column)
			if err != nil && role == labelRole && s.guessedLabel {
				p.layout.Skipped = append(p.layout.Skipped, s.title(column)+" (changes within a trajectory)")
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
		if column == s.label && isLabelName(s.names[column]) {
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
