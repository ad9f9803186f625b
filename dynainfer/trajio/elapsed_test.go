package trajio

import (
	"fmt"
	"strings"
	"testing"
)

func TestDurationsAndClocks(t *testing.T) {
	for text, want := range map[string]float64{
		"1:30": 5400, "-0:00:01,5": -1.5, "100:00:00": 360000, "30:00.5": 1800.5, "01:02:03:04": 93784, "1.02:03:04": 93784,
		"12:15 am": 900, "9:00:00\u202fPM": 75600, "12:00 p.m.": 43200, "9am": 32400,
		"0 days 00:30:00": 1800, "-1 days +23:30:00": -1800, "1 day, 0:00:01": 86401, "3 days": 259200,
		"0.5 sec": 0.5, "1e-05 sec": 1e-5, "2 hr": 7200, "5 mins": 300, "250ms": 0.25, "-1h30m": -5400, "1 h 15 min": 4500,
		"1d 1H 0M 2S": 90002, "1800s (~30 minutes)": 1800, "P1DT0H30M0S": 88200, "week 2": 1209600,
	} {
		if got, _, ok := parseElapsed(text); !ok || got != want {
			t.Errorf("%q: got %v, %v, not %v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "-", "12", "1:60", "1:5", "13:00 PM", "1.5:00", "1:00:00:00:00", "5 mm", "h", "day", "P", "2 Jan 2006", "2024-01-01 10:00", "1 h 30"} {
		if got, _, ok := parseElapsed(text); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func clockTable(header, times string) string {
	table := header + ",x\n"
	for k, time := range strings.Split(times, "|") {
		table += fmt.Sprintf("%s,%d\n", time, 7*k*k%11)
	}
	return table
}

func TestClocksPassMidnight(t *testing.T) {
	for _, c := range []struct {
		header, times string
		hours         []float64
	}{
		{"t", "22:00|23:30|0:15|2:00", []float64{22, 23.5, 24.25, 26}},
		{"t", "11:00 PM|12:00 AM|1:00 AM", []float64{23, 24, 25}},
		{"t", "2:00|0:15|23:30|22:00", []float64{22, 23.5, 24.25, 26}},
		{"t", "8:00|20:00|8:00|20:00|8:00", []float64{8, 20, 32, 44, 56}},
		{"t", "30:00.0|45:00.0|00:00.0|15:00.0", []float64{0.5, 0.75, 1, 1.25}},
		{"Time (mm:ss)", "00:00|30:00|90:00", []float64{0, 0.5, 1.5}},
		{"t", "0:00|1:00|23:00", []float64{0, 1, 23}},
		{"t", "23:00|1:00|25:00", []float64{1, 23, 25}},
		{"t", "2:00|0:00|9:00|1:00", []float64{0, 1, 2, 9}},
		{"t", "10:00|9:00|12:00|11:00", []float64{9, 10, 11, 12}},
		{"t", "23:00:00|1/1/1900 1:00:00 AM|1/2/1900", []float64{23, 25, 48}},
		{"t", "00.01.1900 12:00|02.01.1900 01:00", []float64{12, 49}},
		{"t", "0|30 min|2 h", []float64{0, 0.5, 2}},
		{"date,time", "2024-02-28,9:00|2024-02-29,10:00|2024-03-01,11:00", []float64{9, 34, 59}},
		{"Day,Time", "2,9:00|1,17:00|1,9:00", []float64{9, 17, 33}},
		{"date,time", "2024-02-28,0:00|2024-02-28,5:00|2024-02-29,10:00", []float64{0, 5, 10}},
	} {
		t.Run(c.times, func(t *testing.T) {
			d, _ := readText(t, Options{}, clockTable(c.header, c.times))
			same(t, mapped(d.Trajectories[0].Times, func(s float64) float64 { return s / 3600 }), c.hours)
			same(t, d.Channels, []string{"x"})
		})
	}
	for times, want := range map[string]string{
		"23:00|1:00|22:00|0:00":          "midnight",
		"9:00|17:00|9:05|17:02":          "midnight",
		"11:30|12:30|1:30|2:30":          "midnight",
		"11:00|12:00|13:00|11:00|12:00":  "--id",
		"0:00|4:00|8:00|12:00|0:00|4:00": "--id",
	} {
		_, err := Load(tempFile(t, "data.csv", clockTable("t", times)))
		refused(t, err, want)
	}
}

func TestBareNumberNeedsAClearUnit(t *testing.T) {
	_, clock := readText(t, Options{}, clockTable("t", "0:00:00|0:30:00"))
	_, err := clock.ParseTime("30")
	refused(t, err, "no unit", "30h", "1:30:00")
	_, dated := readText(t, Options{}, clockTable("t", "2024-01-01|2024-01-02"))
	_, err = dated.ParseTime("30")
	refused(t, err, "2024-01-31")
	_, hours := readText(t, Options{}, clockTable("t", "0 hr|1 hr"))
	_, spans, err := Read(Options{}, tempFile(t, "data.npz", zipBytes(files{"x": plainStates, "t": npyBytes("<m8[h]", false, "(3,)", []int64{0, 1, 2})})))
	check(t, err)
	_, err = spans.ParseTime("30")
	refused(t, err, "no unit")
	for text, l := range map[string]*Layout{"30h": clock, "30:00:00": clock, "1800 min": spans, "30": hours} {
		until, err := l.ParseTime(text)
		check(t, err)
		same(t, until, 30*3600)
	}
}

func TestClocksDoNotMixWithHours(t *testing.T) {
	clock := tempFile(t, "clock.csv", clockTable("t", "0:00|0:30|1:00"))
	hours, seconds := tempFile(t, "hours.csv", clockTable("t", "0|0.5|1")), tempFile(t, "seconds.csv", clockTable("t", "0|900|1800"))
	_, err := Load(clock, hours)
	refused(t, err, "hours.csv", "unit")
	_, _, err = ReadFor(quickModel(t, Options{}, hours), Options{}, clock)
	refused(t, err, "clock.csv", "unit")
	_, err = Load(clock, seconds)
	check(t, err)
}
