package trajio

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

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
		stretch.release()
		return t.checkSize()
	})
	if errors.Is(err, errQuote) {
		t = newTable(d, threads)
		return t, t.split(p)
	}
	t.text = p.text + rewritten.String()
	return t, err
}

// spareCells saves each piece of a large table from allocating and clearing its own.
var spareCells = sync.Pool{New: func() any { return new([]span) }}

// release ends the use of a piece's cells.
func (t *table) release() {
	spareCells.Put(new(t.cells[:0]))
	t.cells = nil
}

// reserve makes room for the rows that text can hold.
func (t *table) reserve(text string) {
	rows := min(strings.Count(text, "\n"), len(text)/len(t.names), dynainfer.MaxValues/len(t.names)) + 2
	t.cells, t.lines = slices.Grow(*spareCells.Get().(*[]span), rows*len(t.names)), slices.Grow(t.lines, rows)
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
