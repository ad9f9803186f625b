package trajio

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// isBlank is true of what programs write for a missing value of any type.
func isBlank(cell string) bool {
	return cell == "" || len(cell) <= 4 && !isDigit(cell[0]) && isWord(cell, "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "nat", `\n`)
}

// isMissing adds what people type for a missing number. As a label, "none"
// means something.
func isMissing(cell string) bool {
	return isBlank(cell) || len(cell) <= 7 && !isDigit(cell[0]) && isWord(cell, "none", "missing", "n.a.", "-", "--", "–", "—", ".", "?")
}

func isWord(cell string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(cell) && strings.EqualFold(word, cell) })
}

// parseSwitch reads true and false as 1 and 0.
func parseSwitch(cell string) (float64, bool) {
	if isWord(cell, "true", "t", "yes", "y", "on", "1", "wahr", "vrai", "verdadero") {
		return 1, true
	}
	return 0, isWord(cell, "false", "f", "no", "n", "off", "0", "falsch", "faux", "falso")
}

func isDigit(c byte) bool { return c-'0' < 10 }

func startsWithNumber(cell string) bool {
	cell = strings.TrimLeft(cell, "+-−.,")
	return cell != "" && isDigit(cell[0])
}

// parseNumber reads a number with the given decimal mark, and thousands
// separators if they are all alike and in the right places.
func parseNumber(cell string, mark byte) (float64, bool) {
	if v, ok := parseDecimal(cell, mark); ok {
		return v, true
	}
	cell = withoutThousands(strings.ReplaceAll(cell, "−", "-"), mark)
	if strings.IndexByte(cell, otherMark(mark)) >= 0 || strings.ContainsAny(cell, "_xX") {
		return 0, false
	}
	v, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return v, err == nil || math.IsInf(v, 0)
}

func otherMark(mark byte) byte { return '.' + ',' - mark }

func withoutThousands(cell string, mark byte) string {
	whole, _, _ := strings.Cut(cell, string(mark))
	digits := strings.TrimLeft(whole, "+-")
	groups := strings.TrimLeft(digits, "0123456789")
	separator, size := utf8.DecodeRuneInString(groups)
	if lead := len(digits) - len(groups); lead < 1 || lead > 3 || digits[0] == '0' || !strings.ContainsRune(".,'’ \u202f\u2009", separator) {
		return cell
	}
	for group := range strings.SplitSeq(groups[size:], groups[:size]) {
		if len(group) != 3 || strings.Trim(group, "0123456789") != "" {
			return cell
		}
	}
	return strings.ReplaceAll(whole, groups[:size], "") + cell[len(whole):]
}

// columnMark is what a column's own cells say about its decimal mark.
type columnMark struct {
	mark     byte // 0 if no cell settles it
	doubtful int  // first row that reads differently under each mark, or -1
}

func (t *table) ownMark(column int) columnMark {
	m, done := t.marks[column]
	if done {
		return m
	}
	m.doubtful = -1
	for row := 0; row < t.rows && m.mark == 0; row++ {
		cell := t.cell(row, column)
		if strings.IndexByte(cell, '.') < 0 && strings.IndexByte(cell, ',') < 0 || !startsWithNumber(cell) {
			continue
		}
		_, point := parseNumber(cell, '.')
		_, comma := parseNumber(cell, ',')
		switch {
		case point && comma && m.doubtful < 0:
			m.doubtful = row
		case point && !comma:
			m.mark = '.'
		case comma && !point:
			m.mark = ','
		}
	}
	t.marks[column] = m
	return m
}

// decimalMark decides whether 1,234 or 1.234 is about one or about a thousand:
// by the option, the column's other cells, or the other columns. It returns 0
// for a column without marks.
func (t *table) decimalMark(column int, r *request) (byte, error) {
	marks := map[string]byte{"point": '.', "comma": ','}
	if r.Decimal != "" {
		return marks[r.Decimal], nil
	}
	own := t.ownMark(column)
	if own.mark != 0 {
		return own.mark, nil
	} else if own.doubtful < 0 {
		return 0, nil
	}
	cell := t.cell(own.doubtful, column)
	if t.delimiter == ',' && strings.Contains(cell, ".") {
		return '.', nil
	}
	if t.marksSeen == nil {
		t.marksSeen = map[byte]bool{}
		for other := range t.names {
			t.marksSeen[t.ownMark(other).mark] = true
		}
	}
	seen := t.marksSeen
	switch {
	case seen[','] && !seen['.']:
		return ',', nil
	case seen['.'] && !seen[','], !seen[','] && t.delimiter != ';' && strings.Contains(cell, "."):
		return '.', nil
	case r.stored.Decimal != "":
		return marks[r.stored.Decimal], nil
	}
	return 0, unsettled{t.errorAt(own.doubtful, column, "%q is ambiguous: the mark may be decimal or for thousands; give --decimal point or --decimal comma", cell)}
}

// numbers reads a column, with NaN where a cell is missing.
func (t *table) numbers(column int, r *request) ([]float64, error) {
	mark, err := t.decimalMark(column, r)
	if err != nil {
		return nil, err
	} else if mark != 0 {
		t.notes[column].mark = string(mark)
	}
	mark = cmp.Or(mark, '.')
	values, switches := make([]float64, t.rows), t.holdsSwitches(column)
	return values, inRanges(t.threads, t.rows, func(from, to int) error {
		for row := from; row < to; row++ {
			cell := t.cell(row, column)
			v, ok := parseDecimal(cell, mark)
			if !ok {
				var problem string
				if v, problem = parseUnusual(cell, mark, switches); problem != "" {
					return t.errorAt(row, column, "%.40q %s", cell, problem)
				}
			}
			values[row] = v
		}
		return nil
	})
}

func parseUnusual(cell string, mark byte, switches bool) (v float64, problem string) {
	if isMissing(cell) {
		return math.NaN(), ""
	} else if v, ok := parseSwitch(cell); ok && switches {
		return v, ""
	}
	// A value beyond what a sensor shows is read as that limit, which a fit finds by the pile there.
	v, ok := parseNumber(strings.TrimLeft(cell, "<>≤≥= "), mark)
	switch {
	case ok && math.IsInf(v, 0):
		return 0, "is infinite; leave a missing value empty or write NA"
	case ok:
		return v, ""
	}
	if _, ok := parseNumber(cell, otherMark(mark)); ok {
		return 0, fmt.Sprintf("does not have %q as its decimal mark, as the column must throughout", mark)
	}
	return 0, "is not a number; leave a missing value empty or write NA"
}

// holdsSwitches is true of a column that has nothing but true and false.
func (t *table) holdsSwitches(column int) bool {
	for row := range t.rows {
		if _, ok := parseSwitch(t.cell(row, column)); !ok && !isMissing(t.cell(row, column)) {
			return false
		}
	}
	return true
}

// quantityPattern matches a number that someone decorated, such as "<0.1" or "12 mm".
var quantityPattern = regexp.MustCompile(`^[<>~≤≥$€£'(]? ?[-+−]?[\d.,]*\d ?(%|\)|[\pL\p{Sc}°/]{1,5})?$`)

// mostlyNumbers reports whether a column is meant to hold numbers, so that
// any text in it is a mistake to report and not a reason to drop it.
func (t *table) mostlyNumbers(column int) bool {
	const enough = 2000
	numbers, filled := 0, 0
	for row := 0; row < t.rows && filled < enough && 4*numbers < min(enough, t.rows); row++ {
		cell := t.cell(row, column)
		if isMissing(cell) {
			continue
		}
		filled++
		if _, ok := parseNumber(cell, '.'); ok {
			numbers++
		} else if _, ok := parseNumber(cell, ','); ok || quantityPattern.MatchString(cell) {
			numbers++
		}
	}
	return numbers > 0 && 4*numbers >= filled
}
