package trajio

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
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
		t, err := r.stack(tables)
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

// isData reports whether a row could belong to the table under d. Strictly, it is as wide.
func (f *tableFinder) isData(row []string, d dialect, strictly bool) bool {
	key := max(f.keyColumn(d.names), 0)
	if key >= len(row) || strictly && len(trimEmpty(row)) != len(trimEmpty(d.names)) {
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
				if !foreign || titles == nil && summaryColumn(row) < 0 && len(trimEmpty(row)) == len(trimEmpty(d.names)) && f.orientation != WideRows {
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

// stack joins long tables that have the same columns. Without ids, each is a
// trajectory if its times start again.
func (r *request) stack(tables []*table) (*table, error) {
	if len(tables) == 1 {
		return tables[0], nil
	}
	first := tables[0]
	c, err := pickRoles(first, r)
	if err != nil {
		return nil, err
	}
	d, titles := first.dialect, tableTitles(tables)
	separate := c.id == nil && r.startsAgain(tables, c.time)
	if separate {
		d.names = append(slices.Clone(d.names), keyIDs)
	}
	all := newTable(d, r.threads)
	var text strings.Builder
	for i, t := range tables {
		places := mapped(first.names, func(name string) int { return indexOfName(t.names, name) })
		if slices.Equal(t.names, first.names) {
			for column := range places {
				places[column] = column
			}
		} else if slices.Contains(places, -1) || countFunc(t.names, isFilled) != countFunc(first.names, isFilled) {
			return nil, fmt.Errorf("row %d: this table has the columns %s, but the first has %s; join them, or give each its own file", t.line(0), listNames(t.names), listNames(first.names))
		}
		if c, err := pickRoles(t, r); err == nil {
			t.dropTotals(c.id, c.time)
		}
		for row := range t.rows {
			for _, column := range places {
				all.cells = append(all.cells, t.cells[row*len(t.names)+column]+spanOf(text.Len(), 0))
			}
			if separate {
				all.cells = append(all.cells, spanOf(text.Len()+len(t.text), len(titles[i])))
			}
		}
		text.WriteString(t.text + titles[i])
		all.lines, all.rows, all.skipped = append(all.lines, t.lines...), all.rows+t.rows, append(all.skipped, t.skipped...)
	}
	all.text = text.String()
	return all, all.checkSize()
}

// startsAgain reports whether the second table's times overlap the first's, or it has only a title to go by.
func (r *request) startsAgain(tables []*table, time int) bool {
	if time < 0 {
		return tables[1].above != ""
	}
	other, _ := tables[1].find(tables[0].title(time))
	if other < 0 {
		return false
	}
	before, errBefore := tables[0].times(time, r, &Layout{})
	after, errAfter := tables[1].times(other, r, &Layout{})
	return errBefore == nil && errAfter == nil && slices.Min(after) <= slices.Max(before) && slices.Min(before) <= slices.Max(after)
}

// tableTitles numbers the tables unless each has a title of its own.
func tableTitles(tables []*table) []string {
	titles := mapped(tables, func(t *table) string { return t.above })
	if slices.Contains(titles, "") || hasRepeats(titles) {
		for i := range titles {
			titles[i] = strconv.Itoa(i + 1)
		}
	}
	return titles
}

// joinWide joins wide tables. Where they have the same trajectories, each title is a channel.
func joinWide(parts []*part, tables []*table) (*part, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	p := *parts[0]
	p.Trajectories = nil
	index, sources := map[string]int{}, [][]wideSeries(nil)
	for i, own := range parts {
		if own.layout.elapsed() != p.layout.elapsed() || own.layout.dated() != p.layout.dated() || !slices.Equal(own.Channels, p.Channels) || !slices.Equal(own.Attributes, p.Attributes) {
			return nil, fmt.Errorf("row %d: this table differs from the first in its columns or its kind of times; give each its own file", tables[i].line(0))
		}
		p.layout.addSkipped(slices.Concat(own.skippedColumns(), own.layout.Skipped)...)
		for _, tr := range own.Trajectories {
			at, seen := index[tr.ID]
			if !seen || !p.named {
				at, index[tr.ID] = len(sources), len(sources)
				p.Trajectories, sources = append(p.Trajectories, tr), append(sources, nil)
			}
			sources[at] = append(sources[at], wideSeries{tr, tables[i]})
		}
	}
	if !slices.ContainsFunc(sources, func(series []wideSeries) bool { return len(series) > 1 }) {
		return &p, nil
	}
	return &p, p.titlesToChannels(sources)
}

// wideSeries is what one table has of a trajectory.
type wideSeries struct {
	dynainfer.Trajectory
	table *table
}

func (p *part) titlesToChannels(sources [][]wideSeries) error {
	if len(p.Channels) > 1 {
		return fmt.Errorf("several tables have the same trajectories and the channels %s; give each its own file", listNames(p.Channels))
	}
	p.Channels = nil
	for _, series := range sources {
		for _, s := range series {
			if name := cmp.Or(s.table.above, wideState); !slices.Contains(p.Channels, name) {
				if p.Channels = append(p.Channels, name); len(p.Channels) > dynainfer.MaxChannels {
					return p.Validate()
				}
			}
		}
	}
	width, inputs, values := len(p.Channels), len(p.Inputs), 0
	for i, series := range sources {
		tr := &p.Trajectories[i]
		tr.Times = slices.Concat(mapped(series, func(s wideSeries) []float64 { return s.Times })...)
		slices.Sort(tr.Times)
		tr.Times = slices.Compact(tr.Times)
		if values += len(tr.Times) * (width + inputs); values > dynainfer.MaxValues {
			return errTooMuchData
		}
		tr.States, tr.Inputs = slices.Repeat([]float64{math.NaN()}, len(tr.Times)*width), slices.Repeat([]float64{math.NaN()}, len(tr.Times)*inputs)
		for _, s := range series {
			channel := slices.Index(p.Channels, cmp.Or(s.table.above, wideState))
			for k, time := range s.Times {
				at, _ := slices.BinarySearch(tr.Times, time)
				if !math.IsNaN(tr.States[at*width+channel]) {
					return fmt.Errorf("row %d: an earlier table has %.40q at the same times; if they measure different things, put a title of its own above each", s.table.line(0), tr.ID)
				}
				tr.States[at*width+channel] = s.States[k]
				copy(window(tr.Inputs, at, at+1, inputs), window(s.Inputs, k, k+1, inputs))
			}
		}
	}
	if p.namedChannels = width > 1; width == 1 {
		p.Channels = []string{wideState}
	}
	return nil
}
