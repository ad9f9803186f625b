package trajio

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// blockRows is the number of rows that share one string. Blocks keep a large
// table near the size of its file, and it is never copied as it grows.
const blockRows = 512

// table holds a file's cells as text.
type table struct {
	path      string
	delimiter rune
	names     []string
	rows      int
	blocks    []block
	marks     map[int]columnMark // filled on demand
}

type block struct {
	text  string
	ends  []uint32 // of each cell in text, after a leading 0
	lines []uint32 // of each row in the file
}

func (t *table) cell(row, column int) string {
	b, i := &t.blocks[row/blockRows], row%blockRows*len(t.names)+column
	return b.text[b.ends[i]:b.ends[i+1]]
}

func (t *table) line(row int) int { return int(t.blocks[row/blockRows].lines[row%blockRows]) }

// title names a column for people.
func (t *table) title(column int) string {
	if t.names[column] == "" {
		return fmt.Sprintf("column %d", column+1)
	}
	return t.names[column]
}

func (t *table) errorAt(row, column int, format string, args ...any) error {
	return fmt.Errorf("row %d, column %.40q: %s", t.line(row), t.title(column), fmt.Sprintf(format, args...))
}

func readTable(r io.Reader, known []string) (*table, error) {
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	start, err := io.ReadAll(io.LimitReader(r, maxRowBytes))
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(start, 0) >= 0 {
		return nil, errors.New("it is neither a NumPy file nor a table in UTF-8 text; unpack it, or save it as \"CSV UTF-8\"")
	}
	if bytes.IndexByte(start, '\n') < 0 { // old Macs end lines with a carriage return
		start = bytes.ReplaceAll(start, []byte("\r"), []byte("\n"))
		r = transform.NewReader(r, runes.Map(returnToNewline))
	}
	whole := start
	if len(start) == maxRowBytes {
		if whole = start[:bytes.LastIndexByte(start, '\n')+1]; len(whole) == 0 {
			return nil, fmt.Errorf("row 1: %w", errLongRow)
		}
	}
	d, err := findDialect(whole, known)
	if err != nil {
		return nil, err
	}
	if len(d.header) > maxColumns {
		return nil, fmt.Errorf("it has %d columns; the limit is %d", len(d.header), maxColumns)
	}
	t := &table{delimiter: d.delimiter, names: d.header, marks: map[int]columnMark{}}
	headerLine := bytes.Count(start[:d.offset], []byte("\n"))
	if !utf8.ValidString(strings.Join(d.header, ",")) {
		return nil, fmt.Errorf("row %d: %w", headerLine, errNotUTF8)
	}
	return t, t.readRows(io.MultiReader(bytes.NewReader(start[d.offset:]), r), headerLine)
}

func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

var (
	errLongRow = fmt.Errorf("it is longer than the limit of %d MiB; is a closing quote missing?", maxRowBytes>>20)
	errNotUTF8 = errors.New("the text is not UTF-8; save the file as \"CSV UTF-8\"")
)

func (t *table) readRows(r io.Reader, headerLine int) error {
	const buffer = 1 << 16
	limited := &io.LimitedReader{R: r}
	c := newCSVReader(bufio.NewReaderSize(limited, buffer), t.delimiter)
	c.ReuseRecord = true
	var text []byte
	open := block{ends: []uint32{0}}
	closeBlock := func() {
		t.blocks = append(t.blocks, block{string(text), slices.Clone(open.ends), slices.Clone(open.lines)})
		text, open.ends, open.lines = text[:0], open.ends[:1], open.lines[:0]
	}
	for line := headerLine; ; {
		limited.N = maxRowBytes + buffer
		row, err := c.Read()
		var syntax *csv.ParseError
		switch {
		case limited.N == 0:
			return fmt.Errorf("row %d: %w", line+1, errLongRow)
		case errors.Is(err, io.EOF):
			closeBlock()
			if t.rows == 0 {
				return errors.New("there are no rows under the header")
			}
			return nil
		case errors.As(err, &syntax):
			return fmt.Errorf("row %d, column %d: %w", headerLine+syntax.StartLine, len(row)+1, syntax.Err)
		case err != nil:
			return err
		case c.InputOffset() > maxFileBytes || (t.rows+1)*len(t.names) > dynainfer.MaxValues:
			return fmt.Errorf("the table passes the limit of %d GiB or %d cells", maxFileBytes>>30, dynainfer.MaxValues)
		}
		line, _ = c.FieldPos(0)
		line += headerLine
		trimCells(row)
		if t.holdsNoData(row) {
			continue
		}
		if err := t.checkWidth(row); err != nil {
			return fmt.Errorf("row %d: %w", line, err)
		}
		from := len(text)
		for column := range t.names {
			if column < len(row) {
				text = append(text, row[column]...)
			}
			open.ends = append(open.ends, uint32(len(text)))
		}
		if !utf8.Valid(text[from:]) {
			return fmt.Errorf("row %d: %w", line, errNotUTF8)
		}
		open.lines = append(open.lines, uint32(line))
		if t.rows++; t.rows%blockRows == 0 {
			closeBlock()
		}
	}
}

// holdsNoData is true of blank rows, comments, a repeated header and a row of
// units under the header.
func (t *table) holdsNoData(row []string) bool {
	row = trimEmpty(row)
	switch {
	case len(row) == 0 || slices.Equal(row, trimEmpty(t.names)):
		return true
	case strings.HasPrefix(row[0], "#") && !isMissing(row[0]):
		return row[0] == "#" || row[0][1] == ' ' || !slices.ContainsFunc(row, startsWithNumber)
	}
	return t.rows == 0 && !slices.ContainsFunc(row, func(cell string) bool {
		return startsWithNumber(cell) || len(cell) > 1 && isMissing(cell) || yearPattern.MatchString(cell)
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
			if found >= 0 {
				return -1, fmt.Errorf("columns %d and %d are both called %q; rename one", found+1, column+1, name)
			}
			found = column
		}
		if found >= 0 {
			return found, nil
		}
	}
	return -1, nil
}
