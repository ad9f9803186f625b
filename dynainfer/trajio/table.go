package trajio

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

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

var errNoRows = errors.New("there are no rows under the header")

// piece is some whole rows of a table.
type piece struct {
	text        string
	line        int // lines before it
	first, last bool
}

// readRows splits a piece into cells. Where the piece is large it first tries
// stretches of lines in parallel, which works unless a cell spans two of them.
func readRows(d dialect, p piece, threads int) (*table, error) {
	t := newTable(d, threads)
	if threads == 1 || len(p.text) < 2*pieceBytes {
		return t, t.split(p)
	}
	stretches := func(yield func(piece) bool) {
		for rest := p; rest.text != ""; rest.first = false {
			next, cut := rest, min(pieceBytes, len(rest.text))
			end, _, _ := strings.Cut(rest.text[cut:], "\n")
			cut = min(cut+len(end)+1, len(rest.text))
			next.text, rest.text = rest.text[:cut], rest.text[cut:]
			if rest.line += strings.Count(next.text, "\n"); !yield(next) {
				return
			}
		}
	}
	t.reserve(p.text)
	var rewritten strings.Builder
	offset := 0
	err := inOrder(threads, stretches, func(p piece) (*table, error) {
		stretch := newTable(d, 1)
		return stretch, stretch.split(p)
	}, func(stretch *table) error {
		own := spanOf(stretch.own, 0)
		for _, c := range stretch.cells {
			if c >= own {
				c += spanOf(len(p.text)+rewritten.Len(), 0) - own
			} else {
				c += spanOf(offset, 0)
			}
			t.cells = append(t.cells, c)
		}
		rewritten.WriteString(stretch.text[stretch.own:])
		t.lines, t.rows, offset = append(t.lines, stretch.lines...), t.rows+stretch.rows, offset+stretch.own
		return t.checkSize()
	})
	if errors.Is(err, errQuote) {
		t = newTable(d, threads)
		return t, t.split(p)
	}
	t.text = p.text + rewritten.String()
	return t, err
}

// reserve makes room for the rows that text can hold.
func (t *table) reserve(text string) {
	rows := min(strings.Count(text, "\n"), len(text)/len(t.names), dynainfer.MaxValues/len(t.names)) + 2
	t.cells, t.lines = slices.Grow(t.cells, rows*len(t.names)), slices.Grow(t.lines, rows)
}

func (t *table) checkSize() error {
	if len(t.cells) > dynainfer.MaxValues {
		return fmt.Errorf("the table passes the limit of %d cells", dynainfer.MaxValues)
	}
	return nil
}

func (t *table) split(p piece) error {
	s, valid, width := newSplitter(p.text, t.delimiter, p.line), isValidText(p.text), len(t.names)
	t.reserve(p.text)
	defer func() { t.text, t.own = p.text+string(s.rewritten), len(p.text) }() // the rows before a fault can be read
	for !s.done() {
		if strings.HasPrefix(p.text[s.at:], "# ") {
			s.skipLine()
			continue
		}
		from, line, start := s.at, s.line+1, len(t.cells)
		cells, err := s.row(t.cells)
		if errors.Is(err, errQuote) {
			return unsettled{fmt.Errorf("row %d, column %d: %w", line, len(cells)-start+1, err)}
		} else if err != nil {
			return fmt.Errorf("row %d: %w", line, err)
		}
		atTop := p.first && t.rows == 0 && !t.allText
		if atTop || len(cells)-start != width || !t.isOrdinary(s, cells[start:]) {
			row := mapped(cells[start:], s.cell)
			if t.holdsNoData(row, atTop) {
				continue
			} else if err := t.checkWidth(row); err != nil {
				return fmt.Errorf("row %d: %w", line, err)
			}
			cells = append(cells, make([]span, max(0, width-len(row)))...)[:start+width]
		}
		if !valid && !isValidText(p.text[from:min(s.at, len(p.text))]) {
			return fmt.Errorf("row %d: %w", line, errNotText)
		}
		t.cells, t.lines, t.rows = cells, append(t.lines, uint32(line)), t.rows+1
		if err := t.checkSize(); err != nil {
			return err
		}
	}
	return nil
}

// isOrdinary tells quickly that a row is not blank, a comment or the header.
func (t *table) isOrdinary(s *splitter, row []span) bool {
	for column, c := range row {
		if cell := s.cell(c); cell != "" {
			return cell[0] != '#' && cell != t.names[column]
		}
	}
	return false
}

// holdsNoData is true of blank rows, comments, a repeated header and, at the
// top, a row of units or of dashes.
func (t *table) holdsNoData(row []string, atTop bool) bool {
	row = trimEmpty(row)
	switch {
	case len(row) == 0 || slices.Equal(row, trimEmpty(t.names)) || t.names[0] == "" && slices.Equal(row, trimEmpty(t.names[1:])):
		return true
	case strings.HasPrefix(row[0], "#") && !isMissing(row[0]) && !t.allText:
		return row[0] == "#" || row[0][1] == ' ' || !slices.ContainsFunc(row, startsWithNumber)
	}
	return atTop && !slices.ContainsFunc(row, func(cell string) bool {
		return startsWithNumber(strings.TrimPrefix(cell, "1/")) || isMissing(cell) && strings.Trim(cell, "-–—.?") != "" || yearPattern.MatchString(cell)
	})
}

func (t *table) checkWidth(row []string) error {
	switch header := len(trimEmpty(t.names)); {
	case len(row) < header:
		return fmt.Errorf("it has only %d of the header's %d cells; every row needs them all, empty or NA where missing", len(row), header)
	case len(trimEmpty(row)) > len(t.names):
		return fmt.Errorf("it has %d cells, but the header has %d; quote any cell that contains %q", len(row), header, t.delimiter)
	}
	return nil
}

var summaryWord = regexp.MustCompile(`(?i)^((grand|sub|overall)[ -]?)?(totals?|sums?|means?|averages?|avg|median|min|max|count|all|sd|std|stdev|summe|gesamt|mittelwert|somme|moyenne|suma|totale|totaal|合計|合计|итого)[.:]?$`)

// summaryColumn returns the column in which a row calls itself a total or the like, or -1.
func summaryColumn(row []string) int {
	return slices.IndexFunc(row[:min(len(row), 3)], func(cell string) bool { return summaryWord.MatchString(cell) })
}

// dropTotals drops the last rows if they sum up the others: each has a word
// such as Total that its column has nowhere else, in place of its id or time.
func (t *table) dropTotals(id []int, time int) {
	for t.rows > 1 {
		last := t.row(t.rows - 1)
		column := summaryColumn(last)
		if column < 0 || time >= 0 && column != time && !slices.Contains(id, column) && !isMissing(last[time]) && (id == nil || last[id[0]] != "") {
			return
		}
		for row := range t.rows - 1 {
			if t.cell(row, column) == last[column] {
				return
			}
		}
		t.skipped = append(t.skipped, fmt.Sprintf("row %d (%s)", t.line(t.rows-1), last[column]))
		t.truncate(t.rows - 1)
	}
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
