package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// idMap is a table of facts with a row for each trajectory.
type idMap struct {
	*table
	key     string // the name over the ids
	columns []int  // of the facts
	roles   [3]int // columns of the label, pin and group, or noColumn
	exact   map[string]int
	loose   map[string]int // by looseID; -1 where that is shared
}

// readMap reads the map, and takes over the roles that its columns fill.
func (r *request) readMap() error {
	hints := hintsFor(false, slices.Concat(idNames, labelNames, r.ID, []string{wellName, r.Label, r.Pin, r.Group})...)
	text, delimiters, err := r.mapText(hints)
	if err != nil {
		return err
	}
	d, err := findDialect(text, hints, delimiters)
	if err != nil {
		return err
	}
	d.allText = true
	t, err := readRows(d, piece{text: text[d.offset:], line: strings.Count(text[:d.offset], "\n")}, r.threads)
	if err != nil {
		return err
	} else if t.rows == 0 {
		return errNoRows
	}
	m := &idMap{table: t}
	picker := &columnPicker{t: t}
	if err := m.index(m.firstColumn()); err != nil {
		// The first column cannot be the ids, but another may be named as they are.
		named := picker.free(slices.Concat(r.ID, r.stored.ID, idNames, []string{wellName})...)
		if named < 0 || m.index(named) != nil {
			return err
		}
	}
	for role, name := range [...]*string{&r.Label, &r.Pin, &r.Group} {
		names := []string{*name}
		if *name == "" {
			names = [...][]string{append([]string{r.stored.Label}, labelNames...), nil, {r.stored.Group}}[role]
		}
		if m.roles[role] = picker.free(names...); m.roles[role] >= 0 {
			*name = ""
		}
	}
	r.idMap = m
	return picker.err
}

func (r *request) mapText(hints headerHints) (text, delimiters string, err error) {
	if r.Map == "-" {
		return "", "", errors.New("--map needs a file; standard input is for the data")
	}
	src := &source{path: r.Map}
	err = src.use(nil, true, func(content *io.SectionReader) error {
		if delimiters = anyDelimiter; kindOf(content, r.Map) != workbookFile {
			text, err = readAll("", r.decoded(content), content.Size())
			return err
		}
		b, err := openWorkbook(content)
		if err != nil {
			return err
		}
		defer b.Close()
		// The map may be on another sheet of the data's own workbook.
		sheet, err := b.choose("", func(start string) bool {
			d, err := findDialect(start, hints, ",")
			return err == nil && d.score[0] > 0 && !r.holdsSamples(start)
		}, "save the map as a file of its own")
		if delimiters = ","; err == nil {
			text, err = b.text(sheet, math.MaxInt)
		}
		return err
	})
	return text, delimiters, err
}

// firstColumn passes over R's and pandas' row numbers.
func (m *idMap) firstColumn() (first int) {
	for first < len(m.names)-2 && (m.names[first] == "" || rowNames.MatchString(m.names[first])) && (m.cell(0, first) == "" || isOneOf(m.names[first+1], append([]string{wellName}, idNames...))) {
		first++
	}
	return first
}

// index takes a column for the ids, and the others for facts.
func (m *idMap) index(key int) error {
	first := m.firstColumn()
	m.key, m.columns, m.exact, m.loose = m.title(key), nil, map[string]int{}, map[string]int{}
	for column := first; column < len(m.names); column++ {
		if column != key {
			m.columns = append(m.columns, column)
		}
	}
	for row := range m.rows {
		id := fromSpreadsheet(m.cell(row, key))
		if earlier, seen := m.exact[id]; id == "" {
			return m.errorAt(row, key, "the id is empty")
		} else if seen && !slices.Equal(m.row(row)[first:], m.row(earlier)[first:]) {
			return m.errorAt(row, key, "row %d has %.40q already, with other values; the first column must hold the ids, each once", m.line(earlier), id)
		} else if seen {
			continue
		}
		m.exact[id] = row
		if _, shared := m.loose[looseID(id)]; shared {
			m.loose[looseID(id)] = -1
		} else {
			m.loose[looseID(id)] = row
		}
	}
	return nil
}

// looseID drops what programs change: letter case, and the zeros of A01, 007 and 7.0.
func looseID(id string) string {
	id = strings.TrimSuffix(strings.ToLower(id), ".0")
	stem := strings.TrimRight(id, "0123456789")
	if stem == id || strings.HasSuffix(stem, ".") {
		return id
	}
	return stem + cmp.Or(strings.TrimLeft(id[len(stem):], "0"), "0")
}

// rowOf returns -1 if the map lacks the id.
func (m *idMap) rowOf(id string) int {
	if row, ok := m.exact[id]; ok {
		return row
	} else if row, ok := m.loose[looseID(id)]; ok {
		return row
	}
	return -1
}

func (m *idMap) has(id string) bool { return id != "" && m.rowOf(id) >= 0 }

// join adds the facts to the trajectories of a file. A row may name one as file:id.
func (m *idMap) join(p *part, file string) error {
	rows := make([]int, len(p.Trajectories))
	for i, tr := range p.Trajectories {
		if rows[i] = m.rowOf(file + ":" + tr.ID); rows[i] < 0 {
			rows[i] = m.rowOf(tr.ID)
		}
	}
	p.unmapped = countFunc(rows, func(row int) bool { return row < 0 })
	for column := range m.names {
		if !slices.Contains(m.columns, column) && !slices.Contains(m.roles[:], column) {
			continue
		}
		name := m.title(column)
		facts, err := m.facts(p, rows, column)
		if err != nil {
			return err
		}
		for role, from := range m.roles {
			if from == column {
				p.setFacts(role, name, facts)
			}
		}
		if at := indexOfName(p.Attributes, name); at >= 0 {
			for i, fact := range facts {
				p.Trajectories[i].Attributes[at] = fact
			}
		} else if column != m.roles[labelRole] || !isLabelName(name) {
			p.addAttribute(name, facts)
		}
	}
	return nil
}

// facts returns a column's value for each trajectory. The data may have it too, but no other.
func (m *idMap) facts(p *part, rows []int, column int) ([]string, error) {
	name := m.title(column)
	facts, own := make([]string, len(rows)), indexOfName(p.Attributes, name)
	for i, row := range rows {
		tr := &p.Trajectories[i]
		if own >= 0 {
			facts[i] = tr.Attributes[own]
		} else if sameName(name, p.layout.Label) {
			facts[i] = tr.Label
		}
		if row < 0 || isBlank(m.cell(row, column)) {
			continue
		}
		fact := fromSpreadsheet(m.cell(row, column))
		if facts[i] != "" && looseID(facts[i]) != looseID(fact) {
			return nil, fmt.Errorf("trajectory %.40q has %.40q as its %.40q, but row %d of the map has %.40q", tr.ID, facts[i], name, m.line(row), fact)
		}
		facts[i] = fact
	}
	return facts, nil
}
