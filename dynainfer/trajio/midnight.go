package trajio

import (
	"math"
	"slices"
	"strings"
)

// countDays makes clock readings that pass midnight count on, as in 25:30:00.
// A date column says which day it is. Without one, the order of the rows does.
func (s *sheet) countDays(r *request) error {
	period := float64(secondsInDay)
	switch s.layout.TimeFormat {
	case minutesFormat: // Excel drops the hours
		period = 3600
	case clockFormat, halfDayFormat:
	default:
		return nil
	}
	note := &s.notes[s.time]
	if slices.Min(s.times) < 0 || slices.Max(s.times) >= period || !strings.ContainsAny(s.cell(s.rows-1, s.time), ":Mm") {
		note.rowOrder = "any"
		return nil
	}
	turn := s.firstTurn()
	if dated, err := s.addDates(r, turn < 0); dated || err != nil || turn < 0 {
		return err
	}
	for _, direction := range []float64{1, -1} {
		if days := s.unwrapped(direction, period); days != nil {
			s.times, note.rowOrder = days, map[float64]string{1: "forwards", -1: "backwards"}[direction]
			return nil
		}
	}
	if note.rowOrder = "any"; !s.sortsSafely(period) {
		return unsettled{s.errorAt(turn, s.time, "the clock goes back to %.40s, and the rows do not show whether midnight has passed; put them in order, add a date column, or count hours on past 24", s.cell(turn, s.time))}
	}
	return nil
}

// firstTurn returns the first row whose time is before that of the row before it in its trajectory, or -1.
func (s *sheet) firstTurn() int {
	for i := range s.ids {
		rows := s.rowsOf(i)
		for k := 1; k < len(rows); k++ {
			if s.times[rows[k]] < s.times[rows[k-1]] {
				return int(rows[k])
			}
		}
	}
	return -1
}

// addDates counts from the midnight before each trajectory, if a date column
// changes within one. Times that only rise, from 0:00:00, are elapsed already.
func (s *sheet) addDates(r *request, rising bool) (bool, error) {
	picker := &columnPicker{t: s.table, taken: s.taken}
	column := picker.free("date", "day", "datum")
	if column < 0 || rising && s.times[s.order[0]] == 0 && s.rising(s.rowsOf(0)) {
		return false, nil
	}
	if _, conflict := s.facts(column); conflict == nil {
		return false, nil //nolint:nilerr // one date in each trajectory
	}
	var format Layout
	days, err := s.table.times(column, r, &format)
	if err != nil {
		return false, err
	}
	unit := 1.0
	if format.TimeFormat == "" {
		unit = secondsInDay
	}
	for i := range s.ids {
		own := mapped(s.rowsOf(i), func(row int32) float64 { return math.Floor((unit*days[row] + float64(format.Zone)) / secondsInDay) })
		first := slices.Min(own)
		for k, row := range s.rowsOf(i) {
			s.times[row] += (own[k] - first) * secondsInDay
		}
	}
	s.layout.Dates, s.notes[s.time].rowOrder, s.taken[column] = format.Dates, "dated", "time"
	return true, nil
}

// unwrapped returns the times if, in this direction, each row follows the one
// before it within half of a period, or nil.
func (s *sheet) unwrapped(direction, period float64) []float64 {
	times := slices.Clone(s.times)
	for i := range s.ids {
		rows := slices.Clone(s.rowsOf(i))
		if direction < 0 {
			slices.Reverse(rows)
		}
		var passed, longest, longestOver float64 // the last two of the steps within a day, and over midnight
		for k := 1; k < len(rows); k++ {
			if step := s.times[rows[k]] - s.times[rows[k-1]]; step >= 0 {
				longest = max(longest, step)
			} else {
				passed, longestOver = passed+period, max(longestOver, step+period)
			}
			times[rows[k]] += passed
		}
		// A long jump back to a time that was seen is more likely another trajectory.
		again := times[rows[len(rows)-1]]-times[rows[0]] >= period && longestOver > 2*longest
		if passed > 0 && (max(longest, longestOver) > period/2 || again) {
			return nil
		}
	}
	return times
}

// sortsSafely reports whether rows in no order can be taken as within one day:
// each trajectory starts at 0 or is evenly spaced, and has no gap of half a period.
// A repeated time is reported as such.
func (s *sheet) sortsSafely(period float64) bool {
	for i := range s.ids {
		times := mapped(s.rowsOf(i), func(row int32) float64 { return s.times[row] })
		if increases(times) {
			continue
		}
		slices.Sort(times)
		if !increases(times) {
			return true
		}
		usual := typicalStep(times)
		for k := 1; k < len(times); k++ {
			step := times[k] - times[k-1]
			if step > period/2 || times[0] > 0 && (step < usual/2 || step > 4*usual) {
				return false
			}
		}
	}
	return true
}
