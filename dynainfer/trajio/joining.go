package trajio

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// joinLong joins long tables that have the same columns. Without ids, each is a
// trajectory if its times start again.
func (r *request) joinLong(tables []*table) (*table, error) {
	if len(tables) == 1 {
		return tables[0], nil
	}
	first := tables[0]
	c, err := pickRoles(first, r)
	if err != nil {
		return nil, err
	}
	d, titles := first.dialect, tableTitles(tables)
	separate := c.id == nil && r.startsAgain(tables, c.time)
	if separate {
		d.names = append(slices.Clone(d.names), keyIDs)
	}
	all := newTable(d, r.threads)
	var text strings.Builder
	for i, t := range tables {
		places := mapped(first.names, func(name string) int { return indexOfName(t.names, name) })
		if slices.Equal(t.names, first.names) {
			for column := range places {
				places[column] = column
			}
		} else if slices.Contains(places, -1) || countFunc(t.names, isFilled) != countFunc(first.names, isFilled) {
			return nil, fmt.Errorf("row %d: this table has the columns %s, but the first has %s; join them, or give each its own file", t.line(0), listNames(t.names), listNames(first.names))
		}
		if c, err := pickRoles(t, r); err == nil {
			t.dropTotals(c.id, c.time)
		}
		for row := range t.rows {
			for _, column := range places {
				all.cells = append(all.cells, t.cells[row*len(t.names)+column]+spanOf(text.Len(), 0))
			}
			if separate {
				all.cells = append(all.cells, spanOf(text.Len()+len(t.text), len(titles[i])))
			}
		}
		text.WriteString(t.text + titles[i])
		all.lines, all.rows, all.skipped = append(all.lines, t.lines...), all.rows+t.rows, append(all.skipped, t.skipped...)
	}
	all.text = text.String()
	return all, all.checkSize()
}

// startsAgain reports whether the second table's times overlap the first's, or it has only a title to go by.
func (r *request) startsAgain(tables []*table, time int) bool {
	if time < 0 {
		return tables[1].above != ""
	}
	other, _ := tables[1].find(tables[0].title(time))
	if other < 0 {
		return false
	}
	before, errBefore := tables[0].times(time, r, &Layout{})
	after, errAfter := tables[1].times(other, r, &Layout{})
	return errBefore == nil && errAfter == nil && slices.Min(after) <= slices.Max(before) && slices.Min(before) <= slices.Max(after)
}

// tableTitles numbers the tables unless each has a title of its own.
func tableTitles(tables []*table) []string {
	titles := mapped(tables, func(t *table) string { return t.above })
	if slices.Contains(titles, "") || hasRepeats(titles) {
		for i := range titles {
			titles[i] = strconv.Itoa(i + 1)
		}
	}
	return titles
}

// joinWide joins wide tables. Where they have the same trajectories, each title is a channel.
func joinWide(parts []*part, tables []*table) (*part, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	p := *parts[0]
	p.Trajectories = nil
	index, sources := map[string]int{}, [][]wideSeries(nil)
	for i, own := range parts {
		if own.layout.elapsed() != p.layout.elapsed() || own.layout.Dated() != p.layout.Dated() || !slices.Equal(own.Channels, p.Channels) || !slices.Equal(own.Attributes, p.Attributes) {
			return nil, fmt.Errorf("row %d: this table differs from the first in its columns or its kind of times; give each its own file", tables[i].line(0))
		}
		p.layout.addSkipped(slices.Concat(own.skippedColumns(), own.layout.Skipped)...)
		for _, tr := range own.Trajectories {
			at, seen := index[tr.ID]
			if !seen || !p.named {
				at, index[tr.ID] = len(sources), len(sources)
				p.Trajectories, sources = append(p.Trajectories, tr), append(sources, nil)
			}
			sources[at] = append(sources[at], wideSeries{tr, tables[i]})
		}
	}
	if !slices.ContainsFunc(sources, func(series []wideSeries) bool { return len(series) > 1 }) {
		return &p, nil
	}
	return &p, p.titlesToChannels(sources)
}

// wideSeries is what one table has of a trajectory.
type wideSeries struct {
	dynainfer.Trajectory
	table *table
}

func (p *part) titlesToChannels(sources [][]wideSeries) error {
	if len(p.Channels) > 1 {
		return fmt.Errorf("several tables have the same trajectories and the channels %s; give each its own file", listNames(p.Channels))
	}
	p.Channels = nil
	for _, series := range sources {
		for _, s := range series {
			if name := cmp.Or(s.table.above, wideState); !slices.Contains(p.Channels, name) {
				if p.Channels = append(p.Channels, name); len(p.Channels) > dynainfer.MaxChannels {
					return p.Validate()
				}
			}
		}
	}
	width, inputs, values := len(p.Channels), len(p.Inputs), 0
	for i, series := range sources {
		tr := &p.Trajectories[i]
		tr.Times = slices.Concat(mapped(series, func(s wideSeries) []float64 { return s.Times })...)
		slices.Sort(tr.Times)
		tr.Times = slices.Compact(tr.Times)
		if values += len(tr.Times) * (width + inputs); values > dynainfer.MaxValues {
			return errTooMuchData
		}
		tr.States, tr.Inputs = slices.Repeat([]float64{math.NaN()}, len(tr.Times)*width), slices.Repeat([]float64{math.NaN()}, len(tr.Times)*inputs)
		for _, s := range series {
			channel := slices.Index(p.Channels, cmp.Or(s.table.above, wideState))
			for k, time := range s.Times {
				at, _ := slices.BinarySearch(tr.Times, time)
				if !math.IsNaN(tr.States[at*width+channel]) {
					return fmt.Errorf("row %d: an earlier table has %.40q at the same times; if they measure different things, put a title of its own above each", s.table.line(0), tr.ID)
				}
				tr.States[at*width+channel] = s.States[k]
				copy(window(tr.Inputs, at, at+1, inputs), window(s.Inputs, k, k+1, inputs))
			}
		}
	}
	if p.namedChannels = width > 1; width == 1 {
		p.Channels = []string{wideState}
	}
	return nil
}
