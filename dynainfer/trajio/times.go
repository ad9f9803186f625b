package trajio

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const compactDate = "20060102"

var (
	yearPattern = regexp.MustCompile(`\d{4}`)

	clearDates = []string{"2006-01-02", "2006-1-2", "2006/01/02", "2006/1/2", "2006.01.02", "02.01.2006", "2.1.2006", "02.01.06", "2006-01",
		"2 Jan 2006", "2 January 2006", "02-Jan-2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Jan 2006",
		"Mon, 02 Jan 2006", "Monday, January 2, 2006"}
	// orderedDates need to be told whether the day or the month comes first.
	orderedDates = map[string][]string{
		"dmy": {"02/01/2006", "2/1/2006", "02-01-2006", "2-1-2006", "02/01/06", "2/1/06"},
		"mdy": {"01/02/2006", "1/2/2006", "01-02-2006", "1-2-2006", "01/02/06", "1/2/06"},
	}
)

// dateLayouts has all layouts for each order of day and month, and for none.
var dateLayouts = sync.OnceValue(func() map[string][]string {
	layouts := map[string][]string{"": withClocks(clearDates)}
	for order, dates := range orderedDates {
		layouts[order] = slices.Concat(layouts[""], withClocks(dates))
	}
	return layouts
})

// withClocks lists each date alone and with every way to write a time of day.
func withClocks(dates []string) []string {
	layouts := slices.Clone(dates)
	for _, date := range dates {
		for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM", " 3:04:05PM", " 3:04PM", ", 15:04:05", ", 3:04:05 PM"} {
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
	return &dateParser{layouts: dateLayouts()[order]}
}

func (p *dateParser) parse(text string) (time.Time, string, bool) {
	text = strings.ToUpper(strings.ReplaceAll(text, "\u202f", " "))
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

// times reads a column of numbers, dates, clock readings or durations, and notes
// in l how they were written.
func (t *table) times(column int, r *request, l *Layout) (times []float64, err error) {
	first := "0" // which goes with numbers and with durations
	for row := range t.rows {
		cell := t.cell(row, column)
		if isMissing(cell) {
			return nil, t.errorAt(row, column, "the time is missing")
		} else if first == "0" {
			first = cell
		}
	}
	_, point := parseNumber(first, '.')
	_, comma := parseNumber(first, ',')
	kind := &t.notes[column].timeKind
	sinceDayZero, in1900 := parseExcelDays(first)
	if _, _, ok := parseElapsed(first); ok && !point && !comma || in1900 && sinceDayZero < secondsInDay {
		*kind = "elapsed"
		return t.elapsedTimes(column, first, l)
	}
	if !point && !comma {
		times, err = t.datesInEitherOrder(column, r, l)
		*kind = fmt.Sprint("dates, zone ", hasZone(l.TimeFormat))
		return times, err
	}
	if _, err := time.Parse(compactDate, first); err == nil && first >= "19" && first < "22" {
		if times, _, err := t.dates(column, &dateParser{layouts: []string{compactDate}}, l); err == nil {
			*kind = compactDate
			return times, nil
		}
	}
	*kind = "numbers"
	return t.numbers(column, r)
}

// openOrder is the error for dates in which either the day or the month may come first.
type openOrder struct{ unsettled }

func (o openOrder) Unwrap() error { return o.unsettled }

// datesInEitherOrder accepts 01/02/2024 only if the option, other rows or an
// earlier fit settle whether the day or the month comes first.
func (t *table) datesInEitherOrder(column int, r *request, l *Layout) ([]float64, error) {
	if r.Dates != "" {
		l.Dates = r.Dates
		times, _, err := t.dates(column, newDateParser(r.Dates), l)
		return times, err
	}
	usual := cmp.Or(r.stored.Dates, r.pieceOrder)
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
	case r.stored.Dates == "" && !yearPattern.MatchString(cell): // the year may come first, too
	case fitsDMY && (!fitsMDY || usual == "dmy"):
		*l = dayFirst
		return dmy, dmyErr
	case fitsMDY && (!fitsDMY || usual == "mdy"):
		*l = monthFirst
		return mdy, mdyErr
	}
	return nil, openOrder{unsettled{t.errorAt(doubtful, column, "the date %.40q is ambiguous; write it as year-month-day, or give --dates dmy or --dates mdy", cell)}}
}

// dates also returns the number of rows that it could read.
func (t *table) dates(column int, p *dateParser, l *Layout) ([]float64, int, error) {
	times := make([]float64, t.rows)
	longest, offset := "", 0
	for row := range times {
		cell := t.cell(row, column)
		date, layout, ok := p.parse(cell)
		if !ok {
			return nil, row, t.errorAt(row, column, "%.40q is not a time: write all as numbers, as durations like 1:30:00, or as dates like 2024-01-31 or 2024-01-31 13:45:00", cell)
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
	if l.elapsed() {
		return formatElapsed(t, l.TimeFormat)
	}
	date := time.UnixMicro(int64(math.Round(t * 1e6))).In(time.FixedZone("", l.Zone))
	text := date.Format(strings.Replace(l.TimeFormat, ":05", ":05.999999", 1))
	if back, err := time.Parse(l.TimeFormat, text); err == nil && back.Equal(date) {
		return text
	}
	if hasZone(l.TimeFormat) {
		return date.Format(time.RFC3339Nano)
	}
	return date.Format("2006-01-02 15:04:05.999999")
}

// ParseTime reads one time as the data has them. A date without a time zone is
// in the data's. Beside clocks, durations or dates, a bare number is refused
// unless its unit is clear.
func (l *Layout) ParseTime(text string) (float64, error) {
	text = strings.TrimSpace(text)
	if l.elapsed() {
		if t, _, ok := parseElapsed(text); ok {
			return t, nil
		}
	}
	parser := newDateParser(l.Dates)
	if l.Dated() {
		parser.worked = []string{l.TimeFormat}
	}
	if date, layout, ok := parser.parse(text); ok && l.Epoch {
		if hasZone(layout) {
			return epochSeconds(date), nil
		}
		return epochSeconds(date) - float64(l.Zone), nil
	}
	if t, ok := parseNumber(text, '.'); ok && !math.IsNaN(t) && !math.IsInf(t, 0) {
		switch unit := unitOf(l.TimeFormat); {
		case unit > 0:
			return t * unit, nil
		case l.elapsed():
			return 0, fmt.Errorf("%[1]s has no unit, and the data's times are like %[2]s; write them so, or as %[1]sh, %[1]smin or %[1]ss", text, l.FormatTime(5400))
		case !l.Dated() || canBeEpoch(t):
			return t, nil
		}
	}
	for _, order := range Choices("dates") {
		if _, _, ok := newDateParser(order).parse(text); ok && l.Epoch && l.Dates == "" {
			return 0, fmt.Errorf("the date %q needs --dates dmy or --dates mdy; or write it as year-month-day", text)
		}
	}
	example := 12.5
	if l.Dated() {
		example = float64(1706659200 - l.Zone)
	}
	return 0, fmt.Errorf("%q is not a time like the data's, such as %s", text, l.FormatTime(example))
}

// canBeEpoch is true of seconds later than 1973, and before the year 5000.
func canBeEpoch(t float64) bool { return t >= 1e8 && t < 1e11 }

// Dated reports whether the times were dates, and so are seconds since 1970.
func (l *Layout) Dated() bool { return l.TimeFormat != "" && !l.elapsed() }

// sameClock refuses to mix times that became seconds with numbers in some other
// unit. ratio is l's typical step over the other's.
func (l *Layout) sameClock(other *Layout, ratio float64, otherName string) error {
	const alike = 20 // less than the 60 between units
	switch {
	case l.Dated() && !other.Epoch:
		return fmt.Errorf("its times are dates, but those of %s are not", otherName)
	case other.Dated() && !l.Epoch:
		return fmt.Errorf("its times are not dates, but those of %s are", otherName)
	case l.elapsed() != other.elapsed() && l.Time != "" && other.Time != "" && ratio > 0 && !math.IsInf(ratio, 0) && max(ratio, 1/ratio) > alike:
		return fmt.Errorf("its times and those of %s seem to differ in unit: clocks and durations count as seconds, so write both alike", otherName)
	}
	return nil
}
