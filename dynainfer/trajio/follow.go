package trajio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// LiveRow is a row of a table that is still being written.
type LiveRow struct {
	dynainfer.Row
	Line int    // of the table, from 1
	When string // the time, as it was written
	Err  error  // why the row cannot be read
}

// Follow reads a long table for a model as its lines arrive, and calls each with all that have
// come so far. The rows are valid only during the call. A faulty row ends nothing.
func Follow(m *dynainfer.Model, o Options, input io.Reader, each func([]LiveRow) error) error {
	r, err := newRequest(m, o, []string{"-"})
	if err != nil {
		return err
	}
	r.stored.Input = slices.Concat(r.stored.Input, r.fitted.Covariates)
	f, text, buffer := &follower{request: r, counts: map[string]float64{}}, o.decoded(input), make([]byte, 0, maxRowBytes+readBuffer)
	for ended, overlong := false, false; !ended; {
		n, err := text.Read(buffer[len(buffer):min(len(buffer)+readBuffer, cap(buffer))])
		if ended, buffer = errors.Is(err, io.EOF), buffer[:len(buffer)+n]; err != nil && !ended {
			return err
		}
		whole := bytes.LastIndexByte(buffer, '\n') + 1
		if ended {
			whole = len(buffer)
		}
		lines := string(buffer[:whole])
		if f.rows, f.values = f.rows[:0], f.values[:0]; overlong && whole > 0 {
			_, lines, _ = strings.Cut(lines, "\n")
			f.line++
			f.rows, overlong = append(f.rows, LiveRow{Line: f.line, Err: errLongRow}), false
		}
		if err := f.take(lines, ended); err != nil {
			return err
		}
		if buffer = slices.Delete(buffer, 0, whole); len(buffer) > maxRowBytes {
			buffer, overlong = buffer[:0], true
		}
		if len(f.rows) > 0 {
			if err := each(f.rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// follower turns lines into rows.
type follower struct {
	*request
	sheet *sheet // once the header has come; it holds one row at a time
	start string // the lines until then
	line  int
	begun bool   // a row of data has come
	marks []byte // each column's decimal mark, or 0 until it is known

	counts       map[string]float64 // of rows, where they have no times
	latest, days float64            // of a clock, which starts again at midnight

	rows   []LiveRow
	values []float64
}

func (f *follower) take(lines string, ended bool) (err error) {
	if f.sheet == nil {
		if lines, err = f.findHeader(lines, ended); f.sheet == nil {
			return err
		}
	}
	for line := range strings.Lines(lines) {
		f.line++
		row := LiveRow{Line: f.line}
		if data, err := f.read(line, &row); data {
			row.Err = err
			f.rows = append(f.rows, row)
		}
	}
	return nil
}

// findHeader returns the lines after it, once one of them has come.
func (f *follower) findHeader(lines string, ended bool) (rest string, err error) {
	f.start += lines
	d, err := findDialect(f.start, f.headerHints(), anyDelimiter)
	if unclear := err != nil || d.score[0] == 0; unclear && !ended && strings.Count(f.start, "\n") < sampleRows && len(f.start) < maxRowBytes {
		return "", nil //nolint:nilerr // more lines may settle it
	} else if err != nil {
		return "", err
	}
	t := newTable(d, 1)
	t.rows, t.cells, t.lines = 1, make([]span, len(d.names)), []uint32{0}
	f.stored.Label, f.stored.Group = "", ""
	c, err := pickRoles(t, f.request)
	if err != nil {
		return "", err
	}
	for column, unnamed := 0, c.state == nil; unnamed && column < len(d.names); column++ {
		if _, taken := c.taken[column]; !taken {
			c.state = append(c.state, column)
		}
	}
	if len(c.state) != len(f.fitted.Channels) {
		return "", fmt.Errorf("the table has %d states, but the model has %d; choose them with --state", len(c.state), len(f.fitted.Channels))
	}
	f.marks = make([]byte, len(d.names))
	f.sheet, f.line = &sheet{table: t, roles: c}, strings.Count(f.start[:d.offset], "\n")
	return f.start[d.offset:], nil
}

// read reports whether a line is meant as data.
func (f *follower) read(line string, row *LiveRow) (data bool, err error) {
	s, split := f.sheet, newSplitter(line, f.sheet.delimiter, 0)
	if s.cells, err = split.row(s.cells[:0]); err != nil {
		return true, err
	}
	if s.text = line; len(split.rewritten) > 0 {
		s.text += string(split.rewritten)
	}
	if !f.begun || len(s.cells) != len(s.names) || !s.isOrdinary(split, s.cells) {
		cells := mapped(s.cells, split.cell)
		if s.holdsNoData(cells, !f.begun) {
			return false, nil
		} else if err := s.checkWidth(cells); err != nil {
			return true, err
		}
		s.cells = append(s.cells, make([]span, len(s.names))...)
	}
	if s.lines[0], f.begun = uint32(f.line), true; !isValidText(line) {
		return true, errNotText
	}
	if row.ID, err = s.idOf(0); err != nil {
		return true, errors.New("the trajectory's id is empty")
	}
	from := len(f.values)
	for _, columns := range [][]int{s.state, s.input} {
		for _, column := range columns {
			v, err := f.number(column)
			if f.values = append(f.values, v); err != nil {
				return true, err
			}
		}
	}
	row.States, row.Inputs = f.values[from:][:len(s.state)], f.values[from+len(s.state):]
	return true, f.readTime(row)
}

// number settles a decimal mark as a whole table would, from the rows so far. A cell that
// contradicts it settles it anew, so that one bad row cannot spoil the rest.
func (f *follower) number(column int) (float64, error) {
	s := f.sheet
	cell := s.cell(0, column)
	if mark := f.marks[column]; mark != 0 || !strings.ContainsAny(cell, ".,") {
		if v, ok := parseNumber(cell, cmp.Or(mark, '.')); ok && !math.IsInf(v, 0) {
			return v, nil
		}
	}
	mark := f.marks[column]
	if startsWithNumber(strings.TrimLeft(cell, "<>≤≥= ")) && strings.ContainsAny(cell, ".,") {
		maps.DeleteFunc(s.marks, func(c int, m columnMark) bool { return c == column || m.mark == 0 })
		s.marksSeen = nil
		settled, err := s.decimalMark(column, f.request)
		if err != nil {
			return 0, err
		}
		mark = cmp.Or(settled, mark)
	}
	v, problem := parseUnusual(cell, cmp.Or(mark, '.'), true)
	if problem != "" {
		return 0, fmt.Errorf("column %.40q: %.40q %s", s.title(column), cell, problem)
	}
	f.marks[column] = mark
	return v, nil
}

func (f *follower) readTime(row *LiveRow) (err error) {
	if f.sheet.time == noColumn {
		if _, known := f.counts[row.ID]; !known {
			row.ID = strings.Clone(row.ID)
		}
		row.Time = f.counts[row.ID] * f.step()
		row.When, f.counts[row.ID] = formatNumber(row.Time, 64), f.counts[row.ID]+1
		return nil
	}
	row.When = f.sheet.cell(0, f.sheet.time)
	if f.stored.TimeFormat == "" {
		t, err := f.number(f.sheet.time)
		if row.Time = t; err == nil && !math.IsNaN(t) || errors.As(err, new(unsettled)) {
			return err
		}
	}
	l := f.stored
	l.Dates = cmp.Or(f.Dates, l.Dates)
	if row.Time, err = l.ParseTime(row.When); err != nil || !strings.HasPrefix(l.TimeFormat, "h:") || row.Time >= secondsInDay {
		return err
	}
	// The nearest day, so that a row from just before midnight may come late.
	days := f.days + math.Round((f.latest-row.Time)/secondsInDay)
	if f.latest == 0 {
		days = 0
	}
	if days >= f.days {
		f.latest, f.days = max(row.Time, 1), days
	}
	row.Time += days * secondsInDay
	return nil
}
