package trajio

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	secondsInDay  = 86400
	secondsInYear = 365.2425 * secondsInDay
)

// Formats of clocks and durations. One with a # is a number and its unit, as in "# min".
const (
	clockFormat   = "h:mm:ss"
	halfDayFormat = "h:mm:ss AM"
	daysFormat    = "d days hh:mm:ss"
	minutesFormat = "mm:ss.0" // read only; written as a clock
)

func (l *Layout) elapsed() bool {
	return strings.HasSuffix(strings.TrimSuffix(l.TimeFormat, " AM"), clockFormat) || l.TimeFormat == minutesFormat || strings.Contains(l.TimeFormat, "#")
}

var unitSeconds = func() map[string]float64 {
	units := map[string]float64{}
	for names, seconds := range map[string]float64{
		"ns nanosecond": 1e-9, "us µs μs microsecond": 1e-6, "ms msec millisecond": 1e-3, "s sec second": 1, "m min minute": 60, "h hr hour": 3600,
		"d day": secondsInDay, "w wk week": 7 * secondsInDay, "mo month": secondsInYear / 12, "y yr year": secondsInYear,
	} {
		for name := range strings.FieldsSeq(names) {
			if units[name] = seconds; len(name) > 1 {
				units[name+"s"] = seconds
			}
		}
	}
	return units
}()

// unitOf returns the seconds in a format's one unit, or 0.
func unitOf(format string) float64 {
	if !strings.Contains(format, "#") {
		return 0
	}
	return unitSeconds[strings.ToLower(strings.Trim(format, "# "))]
}

// parseElapsed reads a clock or a duration, as seconds.
func parseElapsed(text string) (seconds float64, format string, ok bool) {
	if text == "0" {
		return 0, "", true
	}
	text, _, _ = strings.Cut(text, " (~") // lubridate repeats it, rounded
	rest, negative := strings.CutPrefix(strings.Replace(text, "−", "-", 1), "-")
	sign := 1.0
	if negative {
		sign = -1
	}
	if seconds, format, ok = parseClock(rest); ok {
		return sign * seconds, format, true
	}
	// As in "Day 3".
	if number := strings.TrimLeftFunc(rest, unicode.IsLetter); len(rest)-len(number) > 2 {
		number = strings.TrimSpace(number)
		v, ok := parseNumber(number, '.')
		format = strings.TrimSuffix(rest, number) + "#"
		return sign * v * unitOf(format), format, ok && unitOf(format) > 0 && math.Abs(v) < math.MaxFloat32
	}
	if iso, ok := strings.CutPrefix(rest, "P"); ok {
		days, clock, _ := strings.Cut(iso, "T")
		rest = strings.Replace(days, "M", "mo", 1) + clock
	}
	for terms := 0; rest != ""; terms++ {
		// The sign of pandas' and Python's "-1 days +23:30:00" is for the days alone.
		if clock, _, ok := parseClock(rest); ok {
			return sign*seconds + clock, daysFormat, true
		}
		afterNumber := strings.TrimLeft(rest, "0123456789.,")
		if len(afterNumber) > 2 && afterNumber[0]|0x20 == 'e' {
			afterNumber = strings.TrimLeft(afterNumber[1:], "+-0123456789")
		}
		afterUnit := strings.TrimLeftFunc(strings.TrimLeft(afterNumber, " "), unicode.IsLetter)
		v, ok := parseNumber(strings.Replace(rest[:len(rest)-len(afterNumber)], ",", ".", 1), '.')
		if format = "#" + afterNumber[:len(afterNumber)-len(afterUnit)]; !ok || unitOf(format) == 0 || v > math.MaxFloat32 {
			return 0, "", false
		}
		if seconds, rest = seconds+v*unitOf(format), strings.TrimLeft(afterUnit, " ,+"); terms > 0 {
			format = clockFormat
		}
	}
	return sign * seconds, format, format != ""
}

// parseClock reads h:mm, h:mm:ss, either with AM or PM, Excel's mm:ss.0, and
// days before a clock as MATLAB and .NET write them.
func parseClock(text string) (seconds float64, format string, ok bool) {
	digits := strings.TrimRightFunc(text, func(r rune) bool { return r < '0' || r > '9' })
	half := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text[len(digits):]), ".", ""))
	fields := strings.Split(digits, ":")
	if days, hours, ok := strings.Cut(fields[0], "."); ok && len(fields) == 3 {
		fields = []string{days, hours, fields[1], fields[2]}
	}
	if len(fields) > 4 || half == "" && len(fields) < 2 || half != "" && half != "am" && half != "pm" {
		return 0, "", false
	}
	format, units := clockFormat, []float64{3600, 60, 1}
	if len(fields) == 4 {
		units = []float64{secondsInDay, 3600, 60, 1}
	} else if len(fields) == 2 && strings.ContainsAny(fields[1], ".,") {
		format, units = minutesFormat, units[1:]
	}
	for k, field := range fields {
		whole, fraction, _ := strings.Cut(strings.Replace(field, ",", ".", 1), ".")
		n, err := strconv.ParseUint(whole, 10, 32)
		v := float64(n)
		if fraction != "" && units[k] == 1 && strings.Trim(fraction, "0123456789") == "" {
			v, _ = strconv.ParseFloat(whole+"."+fraction, 64)
		} else if whole != field {
			return 0, "", false
		}
		if err != nil || k > 0 && (len(whole) != 2 || v*units[k] >= units[k-1]) {
			return 0, "", false
		}
		seconds += v * units[k]
	}
	if half == "" {
		return seconds, format, true
	}
	const noon = secondsInDay / 2
	ok = seconds < noon+3600 && format == clockFormat
	if seconds = math.Mod(seconds, noon); half == "pm" {
		seconds += noon
	}
	return seconds, halfDayFormat, ok
}

// excelDays matches a duration that Excel shows as a time in January 1900, from its day 0.
var excelDays = regexp.MustCompile(`^(?:0?1/(\d\d?)/1900|(\d\d?)[/.]0?1[/.]1900|1900-01-(\d\d))(?: +(.+))?$`)

func parseExcelDays(text string) (float64, bool) {
	match := excelDays.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	days, _ := strconv.Atoi(match[1] + match[2] + match[3])
	seconds, _, ok := parseClock(cmp.Or(match[4], "0:00"))
	return float64(days)*secondsInDay + seconds, ok
}

func formatElapsed(t float64, format string) string {
	if unit := unitOf(format); unit > 0 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(t/unit, 'e', 14, 64), 64) // undoes the product's error
		return strings.Replace(format, "#", formatNumber(rounded, 64), 1)
	}
	whole, fraction := math.Modf(math.Abs(t))
	grain := 1e3 // nanoseconds, where a float64 holds no finer ones
	if whole < 1e6 {
		grain = 1
	}
	clock := time.Unix(int64(whole), int64(math.Round(fraction*1e9/grain)*grain)).UTC()
	switch hours, rest := clock.Unix()/3600, clock.Format(":04:05.999999999"); {
	case t < 0:
		return fmt.Sprint("-", hours, rest)
	case format == daysFormat:
		return fmt.Sprintf("%d days %02d%s", hours/24, hours%24, rest)
	case format == halfDayFormat && hours < 24:
		return clock.Format("3:04:05.999999999 PM")
	default:
		return fmt.Sprint(hours, rest)
	}
}

// elapsedTimes reads a column of clocks or durations like the given one.
func (t *table) elapsedTimes(column int, like string, l *Layout) ([]float64, error) {
	_, usual, _ := parseElapsed(like)
	l.TimeFormat = cmp.Or(usual, clockFormat)
	name := strings.ToLower(t.names[column])
	// Two fields are hours and minutes, unless the name or a fraction shows otherwise.
	inMinutes := l.TimeFormat == minutesFormat || strings.Contains(name, "m:s") && !strings.Contains(name, "h:m") || strings.Contains(name, "min:s") && !strings.Contains(name, "h:")
	times := make([]float64, t.rows)
	for row := range times {
		cell := t.cell(row, column)
		seconds, format, ok := parseElapsed(cell)
		if !ok {
			seconds, ok = parseExcelDays(cell)
		}
		if !ok || format == minutesFormat && !inMinutes {
			return nil, t.errorAt(row, column, "%.40q is not a time like the %q above it", cell, like)
		}
		if inMinutes && format == clockFormat && strings.Count(cell, ":") == 1 {
			seconds /= 60
		}
		if unit := unitOf(l.TimeFormat); unit > 0 && format != "" && unitOf(format) != unit {
			l.TimeFormat = clockFormat
		}
		times[row] = seconds
	}
	if inMinutes {
		t.notes[column].timeKind = minutesFormat
	}
	return times, nil
}
