package trajio

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// isBlank is true of what programs write for a missing value of any type.
func isBlank(cell string) bool {
	if len(cell) > 4 || cell != "" && isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "nat", `\n`:
		return true
	}
	return false
}

// isMissing adds what people type for a missing number. As a label, "none"
// means something.
func isMissing(cell string) bool {
	if len(cell) > 7 || cell != "" && isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "none", "missing", "n.a.", "-", "--", "–", "—", ".", "?":
		return true
	}
	return isBlank(cell)
}

func isDigit(c byte) bool { return c-'0' < 10 }

func startsWithNumber(cell string) bool {
	cell = strings.TrimLeft(cell, "+-−.,")
	return cell != "" && isDigit(cell[0])
}

var groupedNumber = map[byte]*regexp.Regexp{
	'.': regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([,'’ \x{202f}\x{2009}]\d{3})+(\.\d*)?$`),
	',': regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([.'’ \x{202f}\x{2009}]\d{3})+(,\d*)?$`),
}

// parseNumber reads a number with the given decimal mark, and thousands
// separators if they are in the right places.
func parseNumber(cell string, mark byte) (float64, bool) {
	plain := cell
	if mark == ',' {
		plain = strings.Replace(cell, ",", ".", 1)
	}
	if mark == '.' || !strings.Contains(cell, ".") {
		if v, err := strconv.ParseFloat(plain, 64); err == nil || math.IsInf(v, 0) {
			return v, !strings.ContainsAny(cell, "_xX")
		}
	}
	if strings.Contains(cell, "−") {
		return parseNumber(strings.ReplaceAll(cell, "−", "-"), mark)
	}
	if !groupedNumber[mark].MatchString(cell) {
		return 0, false
	}
	v, err := strconv.ParseFloat(strings.Map(func(r rune) rune {
		switch {
		case r == rune(mark):
			return '.'
		case r == '-' || r >= '0' && r <= '9':
			return r
		}
		return -1
	}, cell), 64)
	return v, err == nil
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
		if !strings.ContainsAny(cell, ".,") || !startsWithNumber(cell) {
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
// by the option, the column's other cells, or the other columns.
func (t *table) decimalMark(column int, r *request) (byte, error) {
	marks := map[string]byte{"point": '.', "comma": ','}
	if r.Decimal != "" {
		return marks[r.Decimal], nil
	}
	own := t.ownMark(column)
	if own.mark != 0 {
		return own.mark, nil
	} else if own.doubtful < 0 {
		return '.', nil
	}
	cell := t.cell(own.doubtful, column)
	if t.delimiter == ',' && strings.Contains(cell, ".") {
		return '.', nil
	}
	seen := map[byte]bool{}
	for other := range t.names {
		seen[t.ownMark(other).mark] = true
	}
	switch {
	case seen[','] && !seen['.']:
		return ',', nil
	case seen['.'] && !seen[','], !seen[','] && t.delimiter != ';' && strings.Contains(cell, "."):
		return '.', nil
	case r.stored.Decimal != "":
		return marks[r.stored.Decimal], nil
	}
	return 0, t.errorAt(own.doubtful, column, "%q is ambiguous: the mark may be decimal or for thousands; give --decimal point or --decimal comma", cell)
}

// numbers reads a column, with NaN where a cell is missing.
func (t *table) numbers(column int, r *request) ([]float64, error) {
	mark, err := t.decimalMark(column, r)
	if err != nil {
		return nil, err
	}
	values := make([]float64, t.rows)
	for row := range values {
		cell := t.cell(row, column)
		if isMissing(cell) {
			values[row] = math.NaN()
			continue
		}
		v, ok := parseNumber(cell, mark)
		if !ok {
			if _, ok := parseNumber(cell, '.'+','-mark); ok {
				return nil, t.errorAt(row, column, "%.40q does not have %q as its decimal mark, as the column must throughout", cell, mark)
			}
			return nil, t.errorAt(row, column, "%.40q is not a number; leave a missing value empty or write NA", cell)
		}
		if math.IsInf(v, 0) {
			return nil, t.errorAt(row, column, "%.40q is infinite; leave a missing value empty or write NA", cell)
		}
		values[row] = v
	}
	return values, nil
}

// quantityPattern matches a number that someone decorated, such as "<0.1" or "12 mm".
var quantityPattern = regexp.MustCompile(`^[<>~≤≥$€£'(]? ?[-+−]?[\d.,]*\d ?(%|\)|[\pL\p{Sc}°/]{1,5})?$`)

// mostlyNumbers reports whether a column is meant to hold numbers, so that
// any text in it is a mistake to report and not a reason to drop it.
func (t *table) mostlyNumbers(column int) bool {
	const enough = 2000
	numbers, filled := 0, 0
	for row := 0; row < t.rows && filled < enough; row++ {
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
