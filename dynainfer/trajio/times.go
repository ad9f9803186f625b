package trajio

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// clockFormat stands for elapsed time written as hours:minutes:seconds.
const clockFormat = "h:mm:ss"

const compactDate = "20060102"

var (
	yearPattern  = regexp.MustCompile(`\d{4}`)
	clockPattern = regexp.MustCompile(`^(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?$`)

	clearDates = withClocks("2006-01-02", "2006-1-2", "2006/01/02", "2006/1/2", "2006.01.02", "02.01.2006", "2.1.2006", "02.01.06", "2006-01",
		"2 Jan 2006", "2 January 2006", "02-Jan-2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Jan 2006",
		"Mon, 02 Jan 2006", "Monday, January 2, 2006")
	// orderedDates need to be told whether the day or the month comes first.
	orderedDates = map[string][]string{
		"dmy": withClocks("02/01/2006", "2/1/2006", "02-01-2006", "2-1-2006", "02/01/06", "2/1/06"),
		"mdy": withClocks("01/02/2006", "1/2/2006", "01-02-2006", "1-2-2006", "01/02/06", "1/2/06"),
	}
)

// withClocks lists each date alone and with every way to write a time of day.
func withClocks(dates ...string) []string {
	layouts := slices.Clone(dates)
	for _, date := range dates {
		for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"} {
				layouts = append(layouts, date+clock+zone)
			}
		}
	}
	return layouts
}

func hasZone(layout string) bool {
	return strings.Contains(layout, "Z07") || strings.HasSuffix(layout, "UTC") || strings.HasSuffix(layout, "GMT")
}

// dateParser tries the layouts that have worked before the rest.
type dateParser struct{ layouts, worked []string }

func newDateParser(order string) *dateParser {
	return &dateParser{layouts: slices.Concat(clearDates, orderedDates[order])}
}

func (p *dateParser) parse(text string) (time.Time, string, bool) {
	text = strings.ToUpper(text)
	for _, layout := range p.worked {
		if date, err := time.Parse(layout, text); err == nil {
			return date, layout, true
		}
	}
	for _, layout := range p.layouts {
		if date, err := time.Parse(layout, text); err == nil {
			if !slices.Contains(p.worked, layout) {
				p.worked = append(p.worked, layout)
			}
			return date, layout, true
		}
	}
	return time.Time{}, "", false
}

func epochSeconds(date time.Time) float64 {
	return float64(date.Unix()) + float64(date.Nanosecond())/1e9
}

func parseClock(text string) (float64, bool) {
	match := clockPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	seconds := 0.0
	for _, part := range match[2:] {
		v, _ := parseNumber(strings.Replace(part, ",", ".", 1), '.')
		seconds = 60*seconds + v
	}
	if match[1] != "" {
		seconds = -seconds
	}
	return seconds, true
}

// times reads a column of numbers, dates or clock readings, and notes in l how
// they were written.
func (t *table) times(column int, r *request, l *Layout) ([]float64, error) {
	for row := range t.rows {
		if isMissing(t.cell(row, column)) {
			return nil, t.errorAt(row, column, "the time is missing")
		}
	}
	first := t.cell(0, column)
	_, point := parseNumber(first, '.')
	_, comma := parseNumber(first, ',')
	if _, isClock := parseClock(first); isClock {
		l.TimeFormat = clockFormat
		return t.clockTimes(column)
	}
	if point || comma {
		if _, err := time.Parse(compactDate, first); err == nil && first >= "19" && first < "22" {
			if times, _, err := t.dates(column, &dateParser{layouts: []string{compactDate}}, l); err == nil {
				return times, nil
			}
		}
		return t.numbers(column, r)
	}
	if r.Dates != "" {
		l.Dates = r.Dates
		times, _, err := t.dates(column, newDateParser(r.Dates), l)
		return times, err
	}
	return t.datesInEitherOrder(column, r.stored.Dates, l)
}

func (t *table) clockTimes(column int) ([]float64, error) {
	times := make([]float64, t.rows)
	for row := range times {
		var ok bool
		if times[row], ok = parseClock(t.cell(row, column)); !ok {
			return nil, t.errorAt(row, column, "%.40q is not a time like the %q above it", t.cell(row, column), t.cell(0, column))
		}
	}
	return times, nil
}

// datesInEitherOrder accepts 01/02/2024 only if other rows, or an earlier fit,
// settle whether the day or the month comes first.
func (t *table) datesInEitherOrder(column int, stored string, l *Layout) ([]float64, error) {
	times, doubtful, err := t.dates(column, newDateParser(""), l)
	if err == nil {
		return times, nil
	}
	dayFirst, monthFirst := *l, *l
	dayFirst.Dates, monthFirst.Dates = "dmy", "mdy"
	dmy, dmyRows, dmyErr := t.dates(column, newDateParser("dmy"), &dayFirst)
	mdy, mdyRows, mdyErr := t.dates(column, newDateParser("mdy"), &monthFirst)
	cell, fitsDMY, fitsMDY := t.cell(doubtful, column), dmyErr == nil, mdyErr == nil
	switch {
	case !fitsDMY && !fitsMDY && dmyRows >= mdyRows:
		return nil, dmyErr
	case !fitsDMY && !fitsMDY:
		return nil, mdyErr
	case stored == "" && !yearPattern.MatchString(cell): // the year may come first, too
	case fitsDMY && (!fitsMDY || stored == "dmy"):
		*l = dayFirst
		return dmy, dmyErr
	case fitsMDY && (!fitsDMY || stored == "mdy"):
		*l = monthFirst
		return mdy, mdyErr
	}
	return nil, t.errorAt(doubtful, column, "the date %.40q is ambiguous; write it as year-month-day, or give --dates dmy or --dates mdy", cell)
}

// dates also returns the number of rows that it could read.
func (t *table) dates(column int, p *dateParser, l *Layout) ([]float64, int, error) {
	times := make([]float64, t.rows)
	longest, offset := "", 0
	for row := range times {
		cell := t.cell(row, column)
		date, layout, ok := p.parse(cell)
		if !ok {
			return nil, row, t.errorAt(row, column, "%.40q is not a time: write all as numbers, or all as dates like 2024-01-31 or 2024-01-31 13:45:00", cell)
		}
		if row > 0 && layout != longest && hasZone(layout) != hasZone(longest) {
			return nil, row, t.errorAt(row, column, "%.40q is ambiguous: only some of the times have a time zone", cell)
		}
		if len(layout) > len(longest) {
			longest = layout
			_, offset = date.Zone()
		}
		times[row] = epochSeconds(date)
	}
	l.TimeFormat, l.Zone = longest, offset
	return times, t.rows, nil
}

// FormatTime writes a time as the data did. A date that needs more digits than
// the data's format has is written in full.
func (l *Layout) FormatTime(t float64) string {
	const year10000 = 253402300800
	if l == nil || l.TimeFormat == "" || !(math.Abs(t) < year10000) {
		return formatNumber(t, 64)
	}
	micros := int64(math.Round(t * 1e6))
	if l.TimeFormat == clockFormat {
		sign := ""
		if micros < 0 {
			sign, micros = "-", -micros
		}
		return sign + strconv.FormatInt(micros/3600e6, 10) + time.UnixMicro(micros).UTC().Format(":04:05.999999")
	}
	date := time.UnixMicro(micros).In(time.FixedZone("", l.Zone))
	text := date.Format(strings.Replace(l.TimeFormat, ":05", ":05.999999", 1))
	if back, err := time.Parse(l.TimeFormat, text); err == nil && back.Equal(date) {
		return text
	}
	if hasZone(l.TimeFormat) {
		return date.Format(time.RFC3339Nano)
	}
	return date.Format("2006-01-02 15:04:05.999999")
}

// ParseTime reads one time: a date or a clock reading if the data had those, or
// a number. A date without a time zone is in the data's.
func (l *Layout) ParseTime(text string) (float64, error) {
	text = strings.TrimSpace(text)
	if t, ok := parseClock(text); ok && l.TimeFormat == clockFormat {
		return t, nil
	}
	parser := newDateParser(l.Dates)
	if l.dated() {
		parser.worked = []string{l.TimeFormat}
	}
	if date, layout, ok := parser.parse(text); ok && l.Epoch {
		if hasZone(layout) {
			return epochSeconds(date), nil
		}
		return epochSeconds(date) - float64(l.Zone), nil
	}
	if t, ok := parseNumber(text, '.'); ok && !math.IsNaN(t) && !math.IsInf(t, 0) {
		return t, nil
	}
	example := 12.5
	if l.dated() {
		example = float64(1706659200 - l.Zone)
	}
	return 0, fmt.Errorf("%q is not a time like the data's, such as %s", text, l.FormatTime(example))
}

func (l *Layout) dated() bool { return l.TimeFormat != "" && l.TimeFormat != clockFormat }
