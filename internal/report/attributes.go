package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func (b *builder) attributes() section {
	const always, most, mostValues = 2, 6, 16
	s := section{Title: "Attributes", Panels: []panel{b.plates(), b.confusion(), b.associations()}}
	shown := map[string]bool{}
	for _, a := range b.summary.Attributes {
		if shown[a.Attribute] || a.Attribute == b.layout.Label && b.ARI != nil || len(shown) == most || len(shown) >= always && !a.Significant {
			continue
		}
		at := slices.Index(b.data.Attributes, a.Attribute)
		values := b.column(func(tr *dynainfer.Trajectory) string { return tr.Attributes[at] })
		var p panel
		numbers, many := asNumbers(values), moreThan(mostValues, values)
		if numbers != nil && many {
			p = b.rangeTable(numbers)
		} else {
			p = b.crossTable(a.Attribute, values, mostValues)
		}
		// A few values that go best with the environments have their table.
		if b.followsCodes(a.Attribute) && (many && numbers != nil || !many && a.With == "codes") {
			s.Panels = append(s.Panels, b.againstCode(at, values, !many))
		}
		if p.Title, shown[a.Attribute] = shorten(a.Attribute, 40)+" against environments", true; len(b.names) > 1 {
			s.Panels = append(s.Panels, p)
		}
	}
	if len(b.summary.Attributes) == 0 {
		s.Title = "Against what you know"
	}
	return s
}

// moreThan reports whether there are more than n distinct values.
func moreThan(n int, values []string) bool {
	seen := map[string]bool{}
	return slices.ContainsFunc(values, func(value string) bool {
		seen[value] = true
		return len(seen) > n
	})
}

func (b *builder) followsCodes(attribute string) bool {
	return slices.ContainsFunc(b.summary.Attributes, func(a dynainfer.Association) bool {
		return a.Attribute == attribute && a.With == "codes" && a.Significant
	})
}

func (b *builder) associations() panel {
	const most = 12
	p := panel{
		Title: "What goes with the result", table: table{Head: cells("attribute", "with the", "effect", "p", "significant")},
		Caption: "An effect is 0 for no relation, and 1 where one fixes the other. The p-values allow for every attribute that was tried, so chance alone gives a “yes” in at most one data set in twenty.",
	}
	for _, a := range first(b.summary.Attributes, most) {
		row := cells(shorten(a.Attribute, 32), a.With, fmt.Sprintf("%.2f", a.Effect), compact(a.P, 2), cmp.Or(when(a.Significant, "yes"), "no"))
		if a.Significant {
			row[2].Shade = shade(a.Effect)
		}
		p.Rows = append(p.Rows, row)
	}
	p.Caption += when(len(b.summary.Attributes) > most, " summary.json lists all.")
	return p
}

func shade(share float64) int { return 8 + int(42*share) }

func (b *builder) column(value func(*dynainfer.Trajectory) string) []string {
	values := make([]string, len(b.data.Trajectories))
	for i := range values {
		values[i] = value(&b.data.Trajectories[i])
	}
	return values
}

func (b *builder) confusion() panel {
	if b.ARI == nil {
		return panel{}
	}
	p := b.crossTable(cmp.Or(b.layout.Label, "label"), b.column(func(tr *dynainfer.Trajectory) string { return tr.Label }), mostEnvs)
	p.Title = "True labels against environments"
	p.Caption = fmt.Sprintf("A perfect match has one filled cell in each row and column. The adjusted Rand index is %s. %s", compact(*b.ARI, 3), p.Caption)
	return p
}

func asNumber(text string) (float64, bool) {
	v, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return v, err == nil && finite(v)
}

// asNumbers has NaN for an empty value. It is nil if any other is no number.
func asNumbers(values []string) []float64 {
	numbers := make([]float64, len(values))
	for i, text := range values {
		var ok bool
		if text == "" {
			numbers[i] = math.NaN()
		} else if numbers[i], ok = asNumber(text); !ok {
			return nil
		}
	}
	return numbers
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

// crossTable counts trajectories by value and by the environment that covers most of them.
// It has a caption only if some values are left out.
func (b *builder) crossTable(name string, values []string, most int) panel {
	totals := map[string]int{}
	for _, value := range values {
		totals[value]++
	}
	p := panel{table: table{Head: cells(name), Matrix: true}}
	shown := least(slices.Collect(maps.Keys(totals)), most, func(a, b string) int { return cmp.Or(totals[b]-totals[a], cmp.Compare(a, b)) })
	p.Caption = when(len(totals) > most, fmt.Sprintf("Shown: the %d commonest of %d values.", most, len(totals)))
	slices.SortFunc(shown, naturally)
	counts := map[int][]int{}
	envs := b.largest(mostEnvs)
	for _, env := range envs {
		counts[env] = make([]int, len(shown))
		for _, i := range b.members[env] {
			if row := slices.Index(shown, values[i]); row >= 0 && b.Assignments[i].Env == env {
				counts[env][row]++
			}
		}
	}
	// Each environment goes under its commonest value, so that a match is a diagonal.
	home := func(env int) int { return slices.Index(counts[env], slices.Max(counts[env])) }
	slices.SortStableFunc(envs, func(a, b int) int { return home(a) - home(b) })
	p.Head = append(p.Head, mapped(envs, b.envCell)...)
	for row, value := range shown {
		p.Rows = append(p.Rows, append(cells(cmp.Or(value, "(empty)")), mapped(envs, func(env int) (c cell) {
			if n := counts[env][row]; n > 0 {
				c = cell{Text: strconv.Itoa(n), Shade: shade(float64(n) / float64(totals[value]))}
			}
			return c
		})...))
	}
	return p
}

// rangeTable suits a measured attribute.
func (b *builder) rangeTable(values []float64) panel {
	p := panel{table: table{Head: cells("environment", "least", "median", "greatest")}}
	for _, env := range b.largest(mostEnvs) {
		numbers := slices.DeleteFunc(mapped(b.members[env], func(i int) float64 { return values[i] }), math.IsNaN)
		if n := len(numbers); n > 0 {
			slices.Sort(numbers)
			median := (numbers[(n-1)/2] + numbers[n/2]) / 2
			p.Rows = append(p.Rows, append([]cell{b.envCell(env)}, cells(compact(numbers[0], 4), compact(median, 4), compact(numbers[n-1], 4))...))
		}
	}
	return p
}

// againstCode draws an attribute, which is a few categories or else numbers, against the number
// of the code that follows it best.
func (b *builder) againstCode(attribute int, values []string, few bool) panel {
	known := slices.DeleteFunc(b.coded(), func(i int) bool { return values[i] == "" })
	if len(known) == 0 {
		return panel{}
	}
	name, texts := b.data.Attributes[attribute], mapped(known, func(i int) string { return values[i] })
	heights, categories := asNumbers(texts), slices.Compact(slices.SortedFunc(slices.Values(texts), naturally))
	if few {
		heights = mapped(texts, func(text string) float64 { return -float64(slices.Index(categories, text)) })
	}
	closeness := func(c int) float64 {
		code, guess := mapped(known, func(i int) float64 { return b.Codes[i][c] }), heights
		if few {
			sums, sizes := map[float64]float64{}, map[float64]float64{}
			for k, height := range heights {
				sums[height], sizes[height] = sums[height]+code[k], sizes[height]+1
			}
			guess = mapped(heights, func(height float64) float64 { return sums[height] / sizes[height] })
		}
		return math.Abs(stat.Correlation(guess, code, nil))
	}
	length := len(b.Codes[known[0]])
	best := slices.MaxFunc(spread(length, length), func(c, d int) int { return cmp.Compare(closeness(c), closeness(d)) })
	groups := make([][]point, len(b.names))
	for k, i := range known {
		groups[b.Assignments[i].Env] = append(groups[b.Assignments[i].Env], point{b.Codes[i][best], heights[k]})
	}
	x, y := extent(slices.Concat(groups...))
	up, size := axis{name: name, span: y.padded(0.06)}, large
	if few {
		up, size = rowAxis(name, categories), rowsSize(max(len(categories), 5))
	}
	c := newChart(axis{name: "code " + strconv.Itoa(best+1), span: x.padded(0.06)}, up)
	scatter(c, groups, 6)
	return panel{
		Title: shorten(name, 40) + " against codes", Legend: b.envLegend(), Drawings: []*drawing{c.drawing(figureName("attribute", attribute), size)},
		Caption: "A dot is a trajectory. labels.csv has each one's code.",
	}
}
