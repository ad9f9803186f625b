package trajio

import "fmt"

// table holds the cells under one header, or some of their rows, as text.
type table struct {
	dialect
	text     string
	own      int      // bytes of text that the file has; rewritten cells follow
	cells    []span   // [row, column]
	lines    []uint32 // of each row in the file
	rows     int
	threads  int
	inHeader bool     // its rows are cells of a header, and lines has their columns
	skipped  []string // notes on rows that were left out

	marks     map[int]columnMark // filled on demand
	marksSeen map[byte]bool
	notes     []columnNote
}

func newTable(d dialect, threads int) *table {
	return &table{dialect: d, threads: threads, marks: map[int]columnMark{}, notes: make([]columnNote, len(d.names))}
}

func (t *table) cell(row, column int) string { return t.cells[row*len(t.names)+column].in(t.text) }

func (t *table) row(row int) []string {
	return mapped(window(t.cells, row, row+1, len(t.names)), func(c span) string { return c.in(t.text) })
}

func (t *table) line(row int) int { return int(t.lines[row]) }

// keepRows drops the other rows.
func (t *table) keepRows(keep func(row int) bool) {
	kept, width := 0, len(t.names)
	for row := range t.rows {
		if keep(row) {
			copy(window(t.cells, kept, kept+1, width), window(t.cells, row, row+1, width))
			t.lines[kept] = t.lines[row]
			kept++
		}
	}
	t.truncate(kept)
}

func (t *table) truncate(rows int) {
	t.rows, t.cells, t.lines = rows, t.cells[:rows*len(t.names)], t.lines[:rows]
}

// title names a column for people.
func (t *table) title(column int) string {
	if t.names[column] == "" {
		return fmt.Sprintf("column %d", column+1)
	}
	return t.names[column]
}

func (t *table) errorAt(row, column int, format string, args ...any) error {
	if t.inHeader {
		return fmt.Errorf("column %d of the header: %s", t.line(row), fmt.Sprintf(format, args...))
	}
	return fmt.Errorf("row %d, column %.40q: %s", t.line(row), t.title(column), fmt.Sprintf(format, args...))
}

// find returns the column with this name, or -1. An exact match comes before
// one that differs in letter case, spacing or unit.
func (t *table) find(name string) (int, error) {
	for _, matches := range []func(string) bool{
		func(have string) bool { return have == name },
		func(have string) bool { return sameName(have, name) },
		func(have string) bool { return sameName(withoutUnit(have), name) },
	} {
		found := -1
		for column := range t.names {
			if !matches(t.title(column)) {
				continue
			}
			if found >= 0 && t.sameCells(found, column) {
				continue
			} else if found >= 0 {
				return -1, errTwins(found, column, name)
			}
			found = column
		}
		if found >= 0 {
			return found, nil
		}
	}
	return -1, nil
}

func errTwins(a, b int, name string) error {
	return fmt.Errorf("columns %d and %d are both called %q; rename one", a+1, b+1, name)
}

func (t *table) sameCells(a, b int) bool {
	for row := range t.rows {
		if t.cell(row, a) != t.cell(row, b) {
			return false
		}
	}
	return true
}
