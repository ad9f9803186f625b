package trajio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode"
)

// span is where a cell is in its table's text: an offset above a length.
type span uint64

const spanLengthBits = 24

func spanOf(from, length int) span { return span(from)<<spanLengthBits | span(length) }

func (s span) in(text string) string { return text[s>>spanLengthBits:][:s&(1<<spanLengthBits-1)] }

var (
	errLongRow = fmt.Errorf("it is longer than the limit of %d MiB; is a closing quote missing?", maxRowBytes>>20)
	errQuote   = errors.New(`a quote is missing or stray; within quotes, write a quote as ""`)
)

const noBreakSpace = "\u00a0"

// splitter cuts text into rows of trimmed cells, without copying them.
// encoding/csv makes a string of each row, and cannot read R's \" for a quote.
type splitter struct {
	text      string
	delimiter byte
	at        int // where the next row starts
	line      int // lines before it
	// rewritten has the cells that differ from their text. Their spans count it as following text.
	rewritten []byte
	noBreak   bool // the text has no-break spaces
}

func newSplitter(text string, delimiter byte, line int) *splitter {
	return &splitter{text: text, delimiter: delimiter, line: line, noBreak: strings.Contains(text, noBreakSpace)}
}

func (s *splitter) done() bool { return s.at >= len(s.text) }

func (s *splitter) cell(c span) string {
	if start := spanOf(len(s.text), 0); c >= start {
		return (c - start).in(frozen(s.rewritten))
	}
	return c.in(s.text)
}

// cells returns the next row as text, or nil if it is malformed.
func (s *splitter) cells() []string {
	row, err := s.row(nil)
	if err != nil {
		s.skipLine()
		return nil
	}
	return mapped(row, s.cell)
}

func (s *splitter) skipLine() {
	line, _, _ := strings.Cut(s.text[s.at:], "\n")
	s.at, s.line = s.at+len(line)+1, s.line+1
}

// row appends the next row's cells. After an error it has not moved.
func (s *splitter) row(cells []span) ([]span, error) {
	text, lines := s.text, 1
	for from := s.at; ; {
		to := s.stop(from)
		if to > from && isPlain(text[from]) && isPlain(text[to-1]) && !s.noBreak {
			cells = append(cells, spanOf(from, to-from))
		} else {
			cell, end, err := s.awkwardCell(from)
			if err != nil {
				return cells, err
			}
			cells, to, lines = append(cells, s.keep(cell)), end, lines+strings.Count(text[from:end], "\n")
		}
		if to-s.at > maxRowBytes {
			return cells, errLongRow
		}
		if from = to + 1; to == len(text) || text[to] == '\n' {
			s.at, s.line = from, s.line+lines
			return cells, nil
		}
	}
}

// isPlain is true of a byte that needs no care at the edge of a cell.
func isPlain(c byte) bool { return c-'#' < 0x80-'#' }

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

func eightBytes(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:8])) }

// stop finds the next delimiter or line end, eight bytes at a time.
func (s *splitter) stop(at int) int {
	text, delimiters := s.text, lowBits*uint64(s.delimiter)
	for ; at+8 <= len(text); at += 8 {
		word := eightBytes(text[at:])
		a, b := word^delimiters, word^(lowBits*'\n')
		if zeros := ((a-lowBits)&^a | (b-lowBits)&^b) & highBits; zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	for at < len(text) && text[at] != s.delimiter && text[at] != '\n' {
		at++
	}
	return at
}

// content is the text of a cell, and its offset, or -1 if it was rewritten.
type content struct {
	text string
	from int
}

// keep trims a cell. It makes no-break spaces ordinary, since they look the same.
func (s *splitter) keep(c content) span {
	text := strings.TrimLeftFunc(c.text, unicode.IsSpace)
	from := c.from + len(c.text) - len(text)
	if text = strings.TrimSpace(text); c.from < 0 || s.noBreak && strings.Contains(text, noBreakSpace) {
		text, from = strings.ReplaceAll(text, noBreakSpace, " "), len(s.text)+len(s.rewritten)
		s.rewritten = append(s.rewritten, text...)
	}
	if text == "" {
		return 0
	}
	return spanOf(from, len(text))
}

func (s *splitter) skipSpaces(at int) int {
	for at < len(s.text) && (s.text[at] == ' ' || s.text[at] == '\t' && s.delimiter != '\t') {
		at++
	}
	return at
}

// awkwardCell reads a cell that may be empty, padded or quoted, and returns where it stops.
func (s *splitter) awkwardCell(from int) (content, int, error) {
	if from = s.skipSpaces(from); from == len(s.text) || s.text[from] != '"' {
		to := s.stop(from)
		return content{s.text[from:to], from}, to, nil
	}
	from++
	rest := s.text[from:min(len(s.text), from+maxRowBytes)]
	if first := strings.IndexByte(rest, '"'); first > 0 && rest[first-1] == '\\' {
		line, _, _ := strings.Cut(rest, "\n")
		if c, to, ok := s.quoted(from, line, `\"`); ok {
			return c, to, nil
		}
	}
	if c, to, ok := s.quoted(from, rest, `""`); ok {
		return c, to, nil
	} else if len(rest) == maxRowBytes && !strings.Contains(rest, `"`) {
		return c, to, errLongRow
	}
	return content{}, 0, errQuote
}

// quoted reads a cell whose opening quote is before rest, and in which escape stands for a quote.
func (s *splitter) quoted(from int, rest, escape string) (c content, to int, ok bool) {
	for at, offset := 0, from; ; at++ {
		next := strings.IndexByte(rest[at:], '"')
		if next < 0 {
			return c, 0, false
		}
		at += next
		switch {
		case escape[0] == '"' && strings.HasPrefix(rest[at:], escape):
			at, offset = at+1, -1
		case escape[0] != '"' && strings.HasSuffix(rest[:at+1], escape):
			offset = -1
		default:
			if c, to = (content{rest[:at], offset}), from+at+1; offset < 0 {
				c.text = strings.ReplaceAll(c.text, escape, `"`)
			}
			if s.delimiter != ' ' {
				to = s.skipSpaces(to)
			}
			return c, to, to == len(s.text) || s.text[to] == s.delimiter || s.text[to] == '\n'
		}
	}
}
