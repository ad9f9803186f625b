package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// table is left out of the page if it has no rows.
type table struct {
	Title, Caption string
	Head           []cell
	Rows           [][]cell
	Matrix         bool // of counts, set close
}

type cell struct {
	Text   string
	Colour string // of a dot before the text
	Shade  int    // per cent
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].Text = shorten(text, 120)
	}
	return row
}

func (b *builder) envCell(env int) cell {
	return cell{Text: shorten(b.names[env], 40), Colour: hex(colourOf(env))}
}

func (b *builder) environments() table {
	t := table{Title: "Members", Head: cells("environment", "trajectories", "median loss", "for example")}
	for _, env := range b.largest(mostEnvs) {
		e := b.summary.Environments[env]
		t.Rows = append(t.Rows, append([]cell{b.envCell(env)}, cells(strconv.Itoa(e.Trajectories), compact(e.Loss, 3), listed(e.Examples[:min(len(e.Examples), 4)]))...))
	}
	if len(t.Rows) < len(b.names) {
		t.Caption = fmt.Sprintf("The %d largest of %d. summary.json lists all.", len(t.Rows), len(b.names))
	}
	return t
}

func (b *builder) leastSure() table {
	const most = 8
	if len(b.names) < 2 {
		return table{}
	}
	t := table{
		Title: "Least sure trajectories", Head: cells("trajectory", "environment", "probability", "margin", "loss", "flags"),
		Caption: "The margin is the log-likelihood lead over the next best environment. labels.csv has every trajectory.",
	}
	order := spread(len(b.Assignments), len(b.Assignments))
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(cmp.Compare(b.Assignments[i].Margin, b.Assignments[j].Margin), i-j) })
	for _, i := range order[:min(len(order), most)] {
		a := b.Assignments[i]
		var flags []string
		if a.Unexplained {
			flags = append(flags, "unexplained")
		}
		if a.Switches {
			flags = append(flags, "switches")
		}
		t.Rows = append(t.Rows, slices.Concat(cells(b.id(i)), []cell{b.envCell(a.Env)},
			cells(fmt.Sprintf("%.2f", a.Probability), compact(a.Margin, 3), compact(a.Loss, 3), cmp.Or(listed(flags), "–"))))
	}
	return t
}

func (b *builder) suspects() table {
	const most = 30
	t := table{Title: "Suspect cells", Head: cells("trajectory", "time", "channel", "value", "expected"), Caption: "The fit discounted these values as outliers."}
	for _, s := range b.summary.Suspects[:min(len(b.summary.Suspects), most)] {
		t.Rows = append(t.Rows, cells(s.Trajectory, s.Time, s.Channel, compact(s.Value, 5), compact(s.Expected, 5)))
	}
	if b.summary.SuspectCount > most {
		t.Caption += fmt.Sprintf(" These are the first %d; summary.json lists %d.", most, len(b.summary.Suspects))
	}
	return t
}

func (b *builder) trials() table {
	t := table{Title: "Networks tried", Head: cells("network", "held-out error", "chosen"), Caption: "Scored on stretches held out of the training trajectories, in scaled units."}
	for _, trial := range b.Trials {
		t.Rows = append(t.Rows, cells(trial.Network, compact(trial.Error, 3), map[bool]string{true: "yes"}[trial.Chosen]))
	}
	return t
}

func (b *builder) holdout() table {
	h := b.Holdout
	if h == nil {
		return table{}
	}
	return table{
		Title: "Held-out forecasts", Head: cells("forecast", "mean squared error"),
		Caption: fmt.Sprintf("For %s that an extra fit did not see, from their first third.", count(h.Trajectories, "trajectory")),
		Rows: [][]cell{
			cells("with environments", compact(h.MSE, 3)), cells("the same network, all in one", compact(h.AllInOneMSE, 3)),
			cells("repeating the last value", compact(h.LastValueMSE, 3)),
		},
	}
}

func (b *builder) column(value func(*dynainfer.Trajectory) string) []string {
	values := make([]string, len(b.data.Trajectories))
	for i := range values {
		values[i] = value(&b.data.Trajectories[i])
	}
	return values
}

func (b *builder) confusion() table {
	if b.ARI == nil {
		return table{}
	}
	t := b.crossTable(cmp.Or(b.layout.Label, "label"), b.column(func(tr *dynainfer.Trajectory) string { return tr.Label }), mostEnvs)
	t.Title, t.Caption = "True labels against environments", "A perfect match has one filled cell in each row and column."+t.Caption
	return t
}

// attributes tabulates the columns that say most about the environments, and
// names the one that they follow, if any.
func (b *builder) attributes() (tables []table, followed string) {
	const mostExamined, mostTables, mostValues, closeAgreement = 64, 8, 20, 0.8
	type attribute struct {
		name      string
		values    []string
		agreement float64
	}
	var all []attribute
	envs := make([]int, len(b.Assignments))
	for i, a := range b.Assignments {
		envs[i] = a.Env
	}
	for at, name := range b.data.Attributes[:min(len(b.data.Attributes), mostExamined)] {
		values := b.column(func(tr *dynainfer.Trajectory) string { return tr.Attributes[at] })
		if (name != b.layout.Label || b.ARI == nil) && slices.Min(values) != slices.Max(values) {
			all = append(all, attribute{name, values, dynainfer.ARI(values, envs)})
		}
	}
	slices.SortStableFunc(all, func(a, b attribute) int { return cmp.Compare(b.agreement, a.agreement) })
	for _, a := range all[:min(len(all), mostTables)] {
		t := b.crossTable(a.name, a.values, mostValues)
		if t.Caption != "" {
			if ranges := b.rangeTable(a.values); ranges.Rows != nil {
				t = ranges
			}
		}
		t.Title = a.name + " against environments"
		tables = append(tables, t)
	}
	if len(all) > 0 && all[0].agreement >= closeAgreement && all[0].name != b.layout.Pin {
		followed = all[0].name
	}
	return tables, followed
}

func asNumber(text string) (float64, bool) {
	v, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return v, err == nil && finite(v)
}

// naturally orders numbers by value, and before text.
func naturally(a, b string) int {
	rank := func(text string) float64 {
		if v, ok := asNumber(text); ok {
			return v
		}
		return math.Inf(1)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

// crossTable counts trajectories by value and environment. It has a caption only
// if some values are left out.
func (b *builder) crossTable(name string, values []string, most int) table {
	totals := map[string]int{}
	for _, value := range values {
		totals[value]++
	}
	t := table{Head: cells(name), Matrix: true}
	shown := slices.SortedFunc(maps.Keys(totals), func(a, b string) int { return cmp.Or(totals[b]-totals[a], cmp.Compare(a, b)) })
	if len(shown) > most {
		t.Caption, shown = fmt.Sprintf(" Shown: the %d commonest of %d values.", most, len(shown)), shown[:most]
	}
	slices.SortFunc(shown, naturally)
	counts := map[int][]int{}
	envs := b.largest(mostEnvs)
	for _, env := range envs {
		counts[env] = make([]int, len(shown))
		for _, i := range b.members[env] {
			if row := slices.Index(shown, values[i]); row >= 0 {
				counts[env][row]++
			}
		}
	}
	// Each environment goes under its commonest value, so that a match is a diagonal.
	home := func(env int) int { return slices.Index(counts[env], slices.Max(counts[env])) }
	slices.SortStableFunc(envs, func(a, b int) int { return home(a) - home(b) })
	for _, env := range envs {
		t.Head = append(t.Head, b.envCell(env))
	}
	for row, value := range shown {
		line := cells(cmp.Or(value, "(empty)"))
		for _, env := range envs {
			c := cell{}
			if n := counts[env][row]; n > 0 {
				c = cell{Text: strconv.Itoa(n), Shade: 8 + 42*n/totals[value]}
			}
			line = append(line, c)
		}
		t.Rows = append(t.Rows, line)
	}
	return t
}

// rangeTable suits a measured attribute. It is empty unless all values are numbers.
func (b *builder) rangeTable(values []string) table {
	t := table{Head: cells("environment", "least", "median", "greatest")}
	for _, env := range b.largest(mostEnvs) {
		var numbers []float64
		for _, i := range b.members[env] {
			if v, ok := asNumber(values[i]); ok {
				numbers = append(numbers, v)
			} else if values[i] != "" {
				return table{}
			}
		}
		if n := len(numbers); n > 0 {
			slices.Sort(numbers)
			median := (numbers[(n-1)/2] + numbers[n/2]) / 2
			t.Rows = append(t.Rows, append([]cell{b.envCell(env)}, cells(compact(numbers[0], 4), compact(median, 4), compact(numbers[n-1], 4))...))
		}
	}
	return t
}
