package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// sampleRows is the number of rows in which the header is looked for.
const sampleRows = 300

// dialect says how a table is written and where it starts.
type dialect struct {
	delimiter byte
	names     []string
	above     string // the nearest title
	offset    int    // of the first byte after the header
	score     [3]int // known names; 1 if no cell is a number; cells
	allText   bool   // a row needs no number to be data
}

// headerHints is what a header is likely to have.
type headerHints struct {
	keys  map[string]bool // from nameKey
	times bool            // they may stand in the header
}

func hintsFor(times bool, names ...string) headerHints {
	h := headerHints{map[string]bool{}, times}
	for _, name := range names {
		h.keys[nameKey(name)] = nameKey(name) != ""
	}
	return h
}

func (r *request) headerHints() headerHints {
	return hintsFor(r.Wide == WideRows || r.Wide == WideEither || r.Wide == "" && r.stored.Wide == WideRows,
		slices.Concat(idNames, timeNames, labelNames, r.ID, r.State, r.Input, r.stored.ID, r.stored.State, []string{wellName, r.Time, r.stored.Time})...)
}

// findDialect picks the delimiter and the header row that make most sense of
// the start of a text.
func findDialect(text string, hints headerHints, delimiters string) (best dialect, err error) {
	start := text
	if len(text) >= maxRowBytes {
		if start = text[:strings.LastIndexByte(text[:maxRowBytes], '\n')+1]; start == "" && isValidText(strings.ToValidUTF8(text[:maxRowBytes], "")) {
			return best, fmt.Errorf("row 1: %w", errLongRow)
		}
	}
	for _, delimiter := range []byte(delimiters) {
		switch d := findHeader(start, delimiter, hints); {
		case delimiter != ' ' && slices.Compare(d.score[:], best.score[:]) > 0:
			best = d
		// Spaces also occur inside names and titles, so they come last.
		case delimiter == ' ' && best.score[0] == 0 && (best.names == nil || d.score[0] > 0):
			best = d
		}
	}
	switch {
	case best.names == nil && !isValidText(cmp.Or(start, text)):
		return best, errNotText
	case strings.TrimSpace(text) == "":
		return best, errors.New("the file is empty")
	case best.names == nil:
		return best, errors.New("found no header row with data under it; a table needs a row of column names such as trajectory,t,x,y, or --wide rows if its first row has times")
	case !isValidText(strings.Join(best.names, ",")):
		return best, fmt.Errorf("row %d: %w", strings.Count(start[:best.offset], "\n"), errNotText)
	case len(best.names) > maxColumns:
		return best, fmt.Errorf("it has %d columns; the limit is %d", len(best.names), maxColumns)
	}
	best.names = mapped(best.names, strings.Clone) // so that the text can be freed
	return best, nil
}

const anyDelimiter = "\t;,| "

// findHeader returns the row that has most known names, then no numbers, then
// most cells, among those that are as wide as the rows below them.
func findHeader(start string, delimiter byte, hints headerHints) (best dialect) {
	rows, ends := splitSample(start, delimiter)
	widths := mapped(rows, func(row []string) int { return len(trimEmpty(row)) })
	numbersSeen, under := false, 0
	for i, row := range rows[:max(0, len(rows)-1)] {
		below, width, numbers := rows[i+1:], widths[i], countFunc(row, startsWithNumber)
		score := [3]int{countFunc(row, func(cell string) bool { return hints.keys[nameKey(cell)] || hints.keys[nameKey(withoutUnit(cell))] }), 0, width}
		if width < 2 && score[0] == 0 {
			continue // as is every row under a wrong delimiter, which must not cost a sort each
		}
		usual := slices.Sorted(slices.Values(widths[i+1:]))[len(below)/2]
		widest := len(slices.MaxFunc(below, func(a, b []string) int { return len(a) - len(b) }))
		if numbers == 0 {
			score[1] = 1
		}
		wide := isPlate(row) || isRowOfTimes(row) && !slices.ContainsFunc(row, isWell) && (hints.times || score[0] > 0 || slices.ContainsFunc(below[0], isWell))
		if wide = wide || hints.times && width > 2 && 2*countFunc(row, numberedName.MatchString) > width; wide {
			score[0]++
		}
		if score[0] == 0 && numbers >= max(2, width-1) && width >= usual {
			if numbersSeen = true; best.names != nil {
				break // the data has begun
			}
		}
		fits := width >= 2 && usual >= 2 && width <= widest+1 && (len(row) >= usual-1 && 2*width >= usual || wide) || width == 1 && widest == 1 && score[0] > 0
		// Plate readers put other numbers above the table.
		if fits && (wide || !numbersSeen) && score[0]+score[1] > 0 && slices.Compare(score[:], best.score[:]) > 0 {
			if hasRowNames(row, below, delimiter, strings.HasPrefix(start[ends[i]:], `"`)) {
				row = slices.Insert(row, 0, "")
			}
			best, under = dialect{delimiter: delimiter, names: row, above: titleOf(rows[:i]), offset: ends[i], score: score}, 0
		} else if numbers >= 2 && best.score[0] > 0 && (best.score[1] > 0 || isRowOfTimes(best.names)) {
			if under++; under == 2 {
				break // a later header belongs to another table
			}
		}
	}
	return best
}

func countFunc[T any](items []T, is func(T) bool) (n int) {
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}

func isFilled(cell string) bool { return cell != "" }

// titleOf returns the last of the rows that is no more than a name and a value.
func titleOf(rows [][]string) string {
	for _, row := range slices.Backward(rows) {
		if filled := slices.DeleteFunc(slices.Clone(row), func(cell string) bool { return cell == "" }); len(filled) <= 2 {
			return strings.Clone(strings.ToValidUTF8(strings.Join(filled, " "), "?"))
		}
	}
	return ""
}

// splitSample returns the first rows that are not blank, and where each ends.
func splitSample(start string, delimiter byte) (rows [][]string, ends []int) {
	for s := newSplitter(start, delimiter, 0); len(rows) < sampleRows && !s.done(); {
		row := s.cells()
		if row == nil && len(rows) > 1 && !strings.Contains(start[min(s.at, len(start)):], `"`) {
			break // all the rest is within a quote
		} else if len(trimEmpty(row)) == 0 {
			continue
		}
		// numpy.savetxt writes the header as a comment.
		if name, ok := strings.CutPrefix(row[0], "#"); ok && name == "" && delimiter == ' ' && len(row) > 1 {
			row = row[1:]
		} else if ok && strings.HasPrefix(name, " ") {
			row[0] = strings.TrimSpace(name)
		}
		rows, ends = append(rows, row), append(ends, min(s.at, len(start)))
	}
	return rows, ends
}

// hasRowNames recognises R's write.table, whose header omits the first column.
// Among commas, an extra cell may also be half of a decimal number; but not
// after a quoted name, beside decimal points, or after an id that is new in every row.
func hasRowNames(header []string, rows [][]string, delimiter byte, quoted bool) bool {
	seen := map[string]bool{}
	for _, row := range rows {
		if len(row) <= len(header) || len(trimEmpty(row)) > len(header)+1 || seen[row[0]] {
			return false
		}
		seen[row[0]] = true
	}
	if !slices.ContainsFunc(rows, func(row []string) bool { return row[len(header)] != "" }) {
		return false // the rows end in a delimiter
	}
	counted, points := true, false
	for k, row := range rows {
		counted, quoted = counted && row[0] == strconv.Itoa(k+1), quoted && len(row) == len(header)+1
		points = points || slices.ContainsFunc(row, func(cell string) bool { return startsWithNumber(cell) && strings.Contains(cell, ".") })
	}
	return delimiter != ',' || quoted || counted && points || isOneOf(header[0], idNames)
}

func isOneOf(name string, names []string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return sameName(name, other) || sameName(withoutUnit(name), other) })
}

func trimEmpty(row []string) []string {
	for len(row) > 0 && row[len(row)-1] == "" {
		row = row[:len(row)-1]
	}
	return row
}

var nameSpacing = strings.NewReplacer("_", "", "-", "", " ", "")

// nameKey drops letter case and how words are joined.
func nameKey(name string) string { return strings.ToLower(nameSpacing.Replace(name)) }

func sameName(a, b string) bool { return nameKey(a) != "" && nameKey(a) == nameKey(b) }

// withoutUnit turns "Time (h)" into "Time".
func withoutUnit(name string) string {
	if i := strings.IndexAny(name, "(["); i > 0 {
		return strings.TrimSpace(name[:i])
	}
	return name
}
