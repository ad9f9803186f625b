package trajio

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
)

// pieceBytes is about how much of a large table is read as one part. Its text
// and cells stay in a core's cache.
const pieceBytes = 1 << 18

// readText reads a table. A large one with ids is cut between trajectories, and
// each piece is read as a table of its own.
func (src *source) readText(r request, file *io.SectionReader, each func(*part) error) error {
	rest := r.decoded(file)
	sample, ended, err := readUpTo(make([]byte, 0, min(2*file.Size()+1, maxRowBytes)), rest)
	if err != nil {
		return err
	}
	text := frozen(sample)
	if !src.whole && len(text) > r.pieceBytes {
		if c := r.newCutter(text, rest); c != nil {
			src.inPieces, r.pieceOrder = true, src.order
			err := inOrder(r.threads, c.pieces, func(p piece) (*part, error) { return r.readPiece(c.dialect, p) }, each)
			return cmp.Or(err, c.err)
		}
	}
	if !ended {
		if text, err = readAll(text, rest, file.Size()); err != nil {
			return err
		}
	}
	d, err := findDialect(text, r.headerHints(), anyDelimiter)
	if err != nil {
		return err
	}
	p, err := r.readTables(d, text)
	if err != nil {
		return err
	}
	return each(p)
}

func (r *request) readPiece(d dialect, p piece) (*part, error) {
	t, err := readRows(d, p, 1)
	defer t.release()
	var read *part
	if err == nil && t.rows == 0 {
		return nil, unsettled{errNoRows}
	} else if err == nil {
		read, err = r.readLong(t, p.last)
	}
	if err != nil && nextBlankLine(p.text, 0, d.delimiter) < len(p.text) {
		return nil, unsettled{err} // another table may start there
	}
	return read, err
}

// cutter ends each piece where the id changes.
type cutter struct {
	dialect
	id   []int
	time int
	size int
	line int
	rest *bufio.Reader
	err  error
}

// newCutter returns nil unless the start of a file shows a long table with ids.
func (r *request) newCutter(start string, rest io.Reader) *cutter {
	d, err := findDialect(start, r.headerHints(), anyDelimiter)
	if err != nil {
		return nil
	}
	t, err := topRows(d, start[:strings.LastIndexByte(start, '\n')+1])
	if err != nil || r.orientation(t) != "" {
		return nil
	}
	roles, err := pickRoles(t, r)
	if err != nil || roles.id == nil {
		return nil
	}
	return &cutter{
		dialect: d, id: roles.id, time: roles.time, size: r.pieceBytes, line: strings.Count(start[:d.offset], "\n"),
		rest: bufio.NewReader(io.MultiReader(strings.NewReader(start[d.offset:]), rest)),
	}
}

func (c *cutter) pieces(yield func(piece) bool) {
	var next string // the first line of the next piece
	for p := (piece{first: true}); !p.last; p.first = false {
		text := append(make([]byte, 0, len(next)+c.size+c.size/16), next...)
		filled, ended, err := readUpTo(text[:len(text):len(text)+c.size], c.rest)
		text, next = text[:len(filled)], ""
		if err == nil && !ended {
			text, next, err = c.finishTrajectory(text)
		}
		if c.err = err; err != nil {
			return
		}
		p.text, p.line, p.last = frozen(text), c.line, next == ""
		if c.line += strings.Count(p.text, "\n"); !yield(p) {
			return
		}
	}
}

// finishTrajectory adds lines to text until a row has another id than the row
// before it, and returns that row, or "" at the end.
func (c *cutter) finishTrajectory(text []byte) (_ []byte, next string, err error) {
	var previous []string
	for whole := false; ; whole = true {
		line, err := c.rest.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return append(text, line...), "", nil
		} else if err != nil {
			return nil, "", err
		}
		if id := c.idOf(line); whole && id != nil {
			if previous != nil && !slices.Equal(id, previous) {
				return text, line, nil
			}
			previous = id
		}
		text = append(text, line...)
	}
}

// idOf returns nil unless a line is an ordinary row by itself.
func (c *cutter) idOf(line string) []string {
	row := newSplitter(line, c.delimiter, 0).cells()
	if len(row) < len(trimEmpty(c.names)) || len(row) <= slices.Max(c.id) || strings.HasPrefix(row[0], "#") || !slices.ContainsFunc(row, startsWithNumber) {
		return nil
	}
	// Totals stay with the rows that they sum up.
	if c.time >= 0 && (c.time >= len(row) || row[c.time] == "" || totalPhrase.MatchString(row[c.time])) || summaryColumn([]string{row[c.id[0]]}) == 0 {
		return nil
	}
	if id := mapped(c.id, func(column int) string { return row[column] }); !slices.Contains(id, "") {
		return id
	}
	return nil
}
