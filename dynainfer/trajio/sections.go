package trajio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// readTables reads a text whose first table has the dialect d. Blank rows may
// set off more tables of the same kind, titles and summaries.
func (r *request) readTables(d dialect, text string) (*part, error) {
	top, err := topRows(d, text)
	if err != nil {
		return nil, err
	}
	orientation := r.orientation(top)
	finder := newTableFinder(top, text, orientation, r)
	var tables []*table
	for line, at := 0, 0; d.names != nil; {
		end, next, skipped := finder.endOf(d)
		line, at = line+strings.Count(text[at:d.offset], "\n"), d.offset
		t, err := readRows(d, piece{text: text[at:end], line: line, first: true}, r.threads)
		if err != nil {
			return nil, err
		}
		if skipped >= 0 {
			t.skipped = append(t.skipped, fmt.Sprintf("rows from %d (another kind of table)", line+1+strings.Count(text[at:skipped], "\n")))
		}
		if d = next; t.rows > 0 {
			tables = append(tables, t)
		}
	}
	if len(tables) == 0 {
		return nil, errNoRows
	} else if orientation == "" {
		t, err := r.joinLong(tables)
		if err != nil {
			return nil, err
		}
		return r.readLong(t, true)
	}
	parts := make([]*part, len(tables))
	for i, t := range tables {
		if parts[i], err = r.readWide(t, orientation); err != nil {
			return nil, err
		}
	}
	p, err := joinWide(parts, tables)
	if err != nil {
		return nil, err
	}
	if p.namedChannels && len(r.stored.State) > 0 && !r.stored.unnamedState() {
		if err := p.selectChannels(orElse(wanted(nil, r.stored.State, "x", func(string) bool { return false }), p.Channels), p.Inputs); err != nil {
			return nil, err
		}
	}
	return p, p.finish(r)
}

// topRows returns the first rows under a header, up to any fault.
func topRows(d dialect, text string) (*table, error) {
	s := newSplitter(text[d.offset:min(len(text), d.offset+2*maxRowBytes)], d.delimiter, 0)
	for n := 0; n < sampleRows && !s.done() && s.at < maxRowBytes; n++ {
		s.cells()
	}
	t := newTable(d, 1)
	err := t.split(piece{text: s.text[:min(s.at, len(s.text))], line: strings.Count(text[:d.offset], "\n"), first: true})
	if t.rows == 0 {
		return nil, cmp.Or(err, errNoRows)
	}
	return t, nil
}

// nextBlankLine returns the start of the first line from at that has no text, or the end.
func nextBlankLine(text string, at int, delimiter byte) int {
	for at < len(text) {
		first := at
		for first < len(text) && (text[first] == delimiter || text[first] == ' ' || text[first] == '\t') {
			first++
		}
		length := strings.IndexByte(text[first:], '\n')
		if length == 0 || first == len(text) {
			return at
		} else if length < 0 {
			break
		}
		at = first + length + 1
	}
	return len(text)
}

// tableFinder tells where one table of a text ends and the next begins.
type tableFinder struct {
	*splitter
	orientation string
	key         string // the name over the times, or over the ids of rows; every header has it
	wells       bool   // the ids of rows are wells
}

func newTableFinder(top *table, text, orientation string, r *request) *tableFinder {
	f := &tableFinder{splitter: &splitter{text: text, delimiter: top.delimiter, noBreak: true}, orientation: orientation, wells: top.wellColumn() >= 0}
	column := (&columnPicker{t: top}).free(slices.Concat([]string{r.Time, r.stored.Time}, timeNames)...)
	if orientation == WideRows {
		column = max(top.wellColumn(), 0)
	} else if column < 0 {
		column = max(slices.IndexFunc(top.names, isFilled), 0)
	}
	f.key = top.names[column]
	return f
}

// keyColumn returns where a row has the key if it is a header, or -1.
func (f *tableFinder) keyColumn(row []string) int {
	return slices.IndexFunc(row, func(name string) bool { return strings.EqualFold(name, f.key) })
}

func (f *tableFinder) isHeader(row []string) bool {
	if f.orientation == WideRows {
		return f.keyColumn(row) >= 0 && f.key != "" && countFunc(row, isFilled) > 2 || f.key == "" && len(row) > 0 && row[0] == "" && isRowOfTimes(row) && f.wellFollows()
	}
	return f.keyColumn(row) >= 0 && countFunc(row, isFilled) >= 2 && (f.orientation != "" && countFunc(row, isFilled) > 2 || !slices.ContainsFunc(row, startsWithNumber))
}

func (f *tableFinder) wellFollows() bool {
	ahead := *f.splitter
	return !ahead.done() && slices.ContainsFunc(ahead.cells(), isWell)
}

// aboutAsWide allows a row to end in some empty cells.
func (d *dialect) aboutAsWide(row []string) bool {
	width, full := len(trimEmpty(row)), len(trimEmpty(d.names))
	return width <= full && 4*width >= 3*full
}

// isData reports whether a row could belong to the table under d. Strictly, it is about as wide.
func (f *tableFinder) isData(row []string, d dialect, strictly bool) bool {
	key := max(f.keyColumn(d.names), 0)
	if key >= len(row) || strictly && !d.aboutAsWide(row) {
		return false
	} else if f.orientation == WideRows {
		return isWell(row[key]) || !f.wells && row[key] != "" && slices.ContainsFunc(row, startsWithNumber) && countFunc(row, isFilled) > 2
	}
	return (startsWithNumber(row[key]) || isMonth(row[key])) && (countFunc(row, isFilled) >= 2 || f.orientation == "" && !strictly && len(d.names) == len(row) && key > 0)
}

// endOf returns where the table under d ends, the next table if there is one,
// and where other numbers between them start, or -1. Whatever might be a faulty
// row of the table is left in it.
func (f *tableFinder) endOf(d dialect) (end int, next dialect, skipped int) {
search:
	for f.at = d.offset; ; {
		end, skipped = nextBlankLine(f.text, f.at, f.delimiter), -1
		var titles [][]string
		foreign := f.orientation != "" // numbers are not this table's; a long one needs another header for that
		for f.at, f.rewritten = end, nil; !f.done(); {
			from := f.at
			row := f.cells()
			switch filled := countFunc(row, isFilled); {
			case filled == 0 && row != nil:
				continue
			case f.isHeader(row):
				if d.names[0] == "" && len(row) == len(d.names)-1 && row[0] != "" { // R's row names
					row = slices.Insert(row, 0, "")
				}
				return end, dialect{delimiter: f.delimiter, names: mapped(row, strings.Clone), above: titleOf(titles), offset: min(f.at, len(f.text))}, skipped
			case f.isData(row, d, titles != nil), row == nil && !foreign:
				continue search
			case filled >= 2 && slices.ContainsFunc(row, startsWithNumber) && !strings.HasPrefix(row[0], "#"):
				if !foreign || titles == nil && summaryColumn(row) < 0 && d.aboutAsWide(row) && f.orientation != WideRows {
					continue search
				} else if skipped < 0 {
					skipped = from
				}
			case filled >= 2 && !slices.ContainsFunc(row, func(cell string) bool { return cell != "" && isMissing(cell) }) && !strings.HasPrefix(row[0], "#"):
				foreign = true
			}
			titles = append(titles, row)
		}
		return end, dialect{}, skipped
	}
}
