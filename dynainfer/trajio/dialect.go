package trajio

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// sampleRows is the number of rows in which the header is looked for.
const sampleRows = 300

// dialect says how a table is written and where it starts.
type dialect struct {
	delimiter rune
	header    []string
	offset    int64  // of the first byte after the header
	score     [3]int // known names; 1 if no cell is a number; cells
}

func newCSVReader(r io.Reader, delimiter rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord = delimiter, -1
	c.TrimLeadingSpace = delimiter != '\t' // which would swallow empty cells
	return c
}

// findDialect picks the delimiter and the header row that make most sense of
// the start of a file. known holds names that a header is likely to have.
func findDialect(start []byte, known []string) (dialect, error) {
	keys := map[string]bool{}
	for _, name := range known {
		keys[nameKey(name)] = nameKey(name) != ""
	}
	var best dialect
	for _, delimiter := range "\t;,|" {
		if d := findHeader(start, delimiter, keys); slices.Compare(d.score[:], best.score[:]) > 0 {
			best = d
		}
	}
	// Spaces also occur inside names and titles, so they come last.
	if best.score[0] == 0 {
		if d := findHeader(start, ' ', keys); best.header == nil || d.score[0] > 0 {
			best = d
		}
	}
	if best.header != nil {
		return best, nil
	}
	if len(bytes.TrimSpace(start)) == 0 {
		return best, errors.New("the file is empty")
	}
	return best, errors.New("found no header row with data under it; a table needs a row of column names such as trajectory,t,x,y")
}

// findHeader returns the row that has most known names, then no numbers, then
// most cells, among those that are as wide as the rows below them.
func findHeader(start []byte, delimiter rune, known map[string]bool) (best dialect) {
	rows, offsets := splitSample(start, delimiter)
	for i, row := range rows {
		below := rows[i+1:]
		if len(below) == 0 {
			break
		}
		width, usual := len(trimEmpty(row)), usualWidth(below)
		widest := len(slices.MaxFunc(below, func(a, b []string) int { return len(a) - len(b) }))
		score := [3]int{0, 1, width}
		numbers := 0
		for _, cell := range row {
			if known[nameKey(cell)] || known[nameKey(withoutUnit(cell))] {
				score[0]++
			}
			if startsWithNumber(cell) {
				score[1] = 0
				numbers++
			}
		}
		if score[0] == 0 && numbers >= max(2, width-1) && width >= usual {
			break // the data has begun
		}
		fits := width >= 2 && usual >= 2 && width <= widest+1 && len(row) >= usual-1 || width == 1 && widest == 1 && score[0] > 0
		if fits && score[0]+score[1] > 0 && slices.Compare(score[:], best.score[:]) > 0 {
			if hasRowNames(row, below, delimiter) {
				row = slices.Insert(row, 0, "")
			}
			best = dialect{delimiter, row, offsets[i], score}
		}
	}
	return best
}

// splitSample returns the first rows that are not blank, and where each ends.
func splitSample(start []byte, delimiter rune) (rows [][]string, offsets []int64) {
	c := newCSVReader(bytes.NewReader(start), delimiter)
	for len(rows) < sampleRows {
		row, err := c.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		trimCells(row)
		if err != nil || len(trimEmpty(row)) == 0 {
			continue
		}
		// numpy.savetxt writes the header as a comment.
		if name, ok := strings.CutPrefix(row[0], "#"); ok && name == "" && delimiter == ' ' && len(row) > 1 {
			row = row[1:]
		} else if ok && strings.HasPrefix(name, " ") {
			row[0] = strings.TrimSpace(name)
		}
		rows, offsets = append(rows, row), append(offsets, c.InputOffset())
	}
	return rows, offsets
}

func usualWidth(rows [][]string) int {
	widths := mapped(rows, func(row []string) int { return len(trimEmpty(row)) })
	slices.Sort(widths)
	return widths[len(widths)/2]
}

// hasRowNames recognises R's write.table, whose header omits the first column.
// Among commas, an extra cell is more likely half of a decimal number.
func hasRowNames(header []string, rows [][]string, delimiter rune) bool {
	seen := map[string]bool{}
	for _, row := range rows {
		if len(trimEmpty(row)) != len(header)+1 || seen[row[0]] {
			return false
		}
		seen[row[0]] = true
	}
	return delimiter != ','
}

// trimCells also makes no-break spaces ordinary, since they look the same.
func trimCells(row []string) {
	for i, cell := range row {
		row[i] = strings.TrimSpace(strings.ReplaceAll(cell, "\u00a0", " "))
	}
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
