package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot/vg"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func (b *builder) changes() section {
	if b.summary.Changes == 0 {
		return section{}
	}
	changing := slices.Sorted(maps.Keys(b.Segments))
	return section{Title: "Changes of environment", Panels: []panel{b.timelines(changing), b.changeTimes(changing), b.transitions(changing)}}
}

func (b *builder) timelines(changing []int) panel {
	const mostRows, mostBars, half = 40, 2000, 0.36
	examples := mapped(first(changing, mostRows), b.whole)
	v, bars, cut := b.newView(examples), mostBars/len(examples), false
	c := newChart(v.clock, rowAxis("", mapped(examples, func(e example) string { return e.ID })))
	for row, e := range examples {
		y := -float64(row)
		for _, s := range first(b.parts(e.source), bars) {
			from, to := v.time(&e, s.From), v.time(&e, min(s.To, len(e.Times)-1))
			c.area([]point{{from, y - half}, {to, y - half}, {to, y + half}, {from, y + half}}, colourOf(s.Env))
		}
		for _, s := range first(b.parts(e.source), bars)[1:] {
			c.line([]point{{v.time(&e, s.Earliest), y}, {v.time(&e, s.Latest), y}}, ink, 3)
		}
		cut = cut || len(b.parts(e.source)) > bars
	}
	return panel{
		Title: "Timelines", Legend: b.envLegend(), Drawings: []*drawing{c.drawing(figureName("timelines"), rowsSize(len(examples)))},
		Caption: "A row is a trajectory that changes, and a mark is the 95% interval of a change's time. " +
			when(len(examples) < len(changing), fmt.Sprintf("Shown: the first %d of %d. ", len(examples), len(changing))) +
			when(cut, fmt.Sprintf("A row ends after %d segments.", bars)),
	}
}

// rowsSize suits a chart with a rowAxis.
func rowsSize(rows int) size { return size{large.width, vg.Length(55 + 18*rows)} }

func (b *builder) changeTimes(changing []int) panel {
	const most = 12
	p := panel{Title: "When", table: table{Head: cells("trajectory", "from", "to", "at", "95% interval")}}
	for _, i := range first(changing, most) {
		parts := first(b.parts(i), most+1-len(p.Rows))
		at := func(sample int) string {
			t := b.data.Trajectories[i].Times[sample]
			if b.layout.TimeFormat != "" {
				return b.layout.FormatTime(t)
			}
			return strconv.FormatFloat(t, 'g', 10, 64)
		}
		for k, s := range parts[1:] {
			interval := at(s.Earliest) + when(s.Earliest < s.Latest, " to "+at(s.Latest))
			p.Rows = append(p.Rows, slices.Concat(cells(shorten(b.id(i), 24)), []cell{b.envCell(parts[k].Env), b.envCell(s.Env)}, cells(at(s.From), interval)))
		}
	}
	p.Caption = "The time is that of the first sample under the new environment. " +
		when(b.summary.Changes > most, fmt.Sprintf("These are the first %d; segments.csv has all %d.", most, b.summary.Changes))
	return p
}

// transitions says what is different after the commonest kinds of change.
func (b *builder) transitions(changing []int) panel {
	const most, mostEach, reach = 8, 8, 12
	counts, near := map[[2]int]int{}, map[[2]int][]example{}
	for _, i := range changing {
		for k, s := range b.parts(i)[1:] {
			before := b.parts(i)[k]
			kind := [2]int{before.Env, s.Env}
			if counts[kind]++; counts[kind] <= mostEach {
				near[kind] = append(near[kind], b.stretch(i, max(before.From, s.From-reach), min(s.To, s.From+reach)))
			}
		}
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(p, q [2]int) int { return cmp.Or(counts[q]-counts[p], p[0]-q[0], p[1]-q[1]) })
	law, columns := b.explanation.Kind == dynainfer.ByLaw, 4
	if law {
		columns++
	}
	p := panel{Title: "What changes", table: table{Head: cells("from", "to", "times", "channels", "coefficients")[:columns]}}
	for _, kind := range first(kinds, most) {
		p.Rows = append(p.Rows, []cell{
			b.envCell(kind[0]), b.envCell(kind[1]), {Text: strconv.Itoa(counts[kind])},
			{Text: cmp.Or(b.changedChannels(b.contrast(kind[0], kind[1], near[kind])), "–"), Wraps: true},
			{Text: cmp.Or(b.changedCoefficients(kind[0], kind[1]), "–"), Wraps: true},
		}[:columns])
	}
	p.Caption = "A percentage is how much a channel's rate differs between the two environments, as a share of its size, at the states around the change. " +
		cmp.Or(when(law, "A coefficient is listed if its two intervals lie apart. "), "Only an equation has coefficients to name. ") +
		when(len(kinds) > most, fmt.Sprintf("Shown: the %d commonest of %d kinds of change.", most, len(kinds)))
	return p
}

func (b *builder) changedChannels(contrasts []float64) string {
	const notable = 0.25 // of the largest
	order := spread(len(contrasts), len(contrasts))
	slices.SortStableFunc(order, func(c, d int) int { return cmp.Compare(contrasts[d], contrasts[c]) })
	var names []string
	for _, c := range order {
		if contrasts[c] > notable*contrasts[order[0]] {
			names = append(names, fmt.Sprintf("%s (%s%%)", shorten(b.data.Channels[c], 30), compact(100*contrasts[c], 2)))
		}
	}
	return listed(names)
}

func (b *builder) changedCoefficients(from, to int) string {
	var changed []string
	for _, name := range b.explanation.Differing {
		old, fresh := b.explanation.Environments[from].Parameters.Get(name), b.explanation.Environments[to].Parameters.Get(name)
		if apart(old, fresh) {
			changed = append(changed, fmt.Sprintf("%s: %s → %s", shorten(name, 30), compact(old.Value, 3), compact(fresh.Value, 3)))
		}
	}
	return strings.Join(first(changed, 8), "; ")
}

// contrast returns how far each channel's rate differs between two environments, as a share
// of its size, at a few samples of the examples. It is nil if the model has no rates.
func (b *builder) contrast(from, to int, examples []example) []float64 {
	const mostSamples = 32
	if len(b.data.Grid) > 0 {
		return nil
	}
	hidden := make([]float64, b.info.Hidden)
	var differences, sizes []rootMeanSquare
	for _, e := range examples {
		for _, k := range spread(len(e.Times), max(1, mostSamples/len(examples))) {
			sample := b.stretch(e.source, e.from+k, e.from+k+1)
			state := slices.Concat(sample.States, hidden)
			old, errOld := b.Model.Rate(b.names[from], sample.Times[0], state, sample.Inputs)
			fresh, errFresh := b.Model.Rate(b.names[to], sample.Times[0], state, sample.Inputs)
			if errOld != nil || errFresh != nil { // as at a missing value
				continue
			} else if sizes == nil {
				differences, sizes = make([]rootMeanSquare, len(sample.States)), make([]rootMeanSquare, len(sample.States))
			}
			for c := range sizes {
				differences[c].add(fresh[c] - old[c])
				sizes[c].add(max(math.Abs(fresh[c]), math.Abs(old[c])))
			}
		}
	}
	var shares []float64
	for c := range sizes {
		shares = append(shares, differences[c].value()/max(sizes[c].value(), math.SmallestNonzeroFloat64))
	}
	return shares
}
