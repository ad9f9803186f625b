package dynainfer

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Association says how closely an attribute goes with the environments, or with the
// trajectories' own codes.
type Association struct {
	Attribute string `json:"attribute"`
	With      string `json:"with"` // "environments" or "codes"
	// Effect is the share of variation that the two have in common, less what chance gives:
	// 0 for none, and 1 where one fixes the other. It is the square of Cramér's V for
	// categories against environments, and otherwise η² or R² of the ranks.
	Effect float64 `json:"effect"`
	// P is the chance that the best of all the attributes would look as good, if none had
	// anything to do with the result. Significant is set if that is at most 5%.
	P           float64 `json:"p"`
	Significant bool    `json:"significant"`
}

const (
	shuffles   = 499
	falseAlarm = 0.05
	// The sample is topped up to fewestTested of each environment, so that a rare one shows.
	mostTested, fewestTested = 1000, 10
)

// Associations tests each attribute of the data that r was fitted to, and returns the
// significant ones first, by falling effect. It shuffles the attributes of about 1,000
// trajectories at most, of which a group gives one. It leaves out an attribute that is
// constant, that only names or numbers the trajectories, or that holds their pins.
func (r *Result) Associations(d *Dataset) []Association {
	if len(d.Attributes) == 0 || len(d.Trajectories) != len(r.Assignments) {
		return nil
	}
	rng, order := num.Stream(0, num.ForResamples), slices.Clone(d.view().Order())
	rng.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	tests := r.testAttributes(d, "environments", r.sample(d, order), rng, func(rows []int) outcome {
		return categories(num.Map(rows, func(i int) int { return r.Assignments[i].Env }))
	})
	coded := slices.DeleteFunc(order, func(i int) bool { return i >= len(r.Codes) || len(r.Codes[i]) == 0 })
	tests = append(tests, r.testAttributes(d, "codes", r.sample(d, coded), rng, func(rows []int) outcome {
		return quantities(num.Map(rows, func(i int) []float64 { return r.Codes[i] }))
	})...)
	allowForAll(tests)

	slices.SortStableFunc(tests, func(a, b test) int {
		if a.Significant != b.Significant {
			return cmp.Compare(a.P, b.P)
		}
		return cmp.Compare(b.Effect, a.Effect)
	})
	var found []Association
	seen := map[[2]string]bool{} // numbers that repeat were tried as categories too
	for _, t := range tests {
		if key := [2]string{t.Attribute, t.With}; !seen[key] {
			found, seen[key] = append(found, t.Association), true
		}
	}
	return found
}

// sample never looks at an attribute, so shuffles of it are as likely as the data's own order.
func (r *Result) sample(d *Dataset, order []int) (rows []int) {
	sizes, groups := map[int]int{}, map[string]bool{}
	for _, i := range order {
		env, group := r.Assignments[i].Env, d.Trajectories[i].Group
		if len(rows) >= 2*mostTested || len(rows) >= mostTested && sizes[env] >= fewestTested || group != "" && groups[group] {
			continue
		}
		rows, sizes[env], groups[group] = append(rows, i), sizes[env]+1, true
	}
	return rows
}

// test holds an attribute's statistic under each shuffle, of which the first changes nothing.
type test struct {
	Association
	reading    reading
	statistics []float64
}

func (r *Result) testAttributes(d *Dataset, with string, rows []int, rng *rand.Rand, outcomeOf func(rows []int) outcome) (tests []test) {
	if len(rows) == 0 {
		return nil
	}
	for at, name := range d.Attributes {
		if !d.informative(at) {
			continue
		}
		values := num.Map(rows, func(i int) string { return d.Trajectories[i].Attributes[at] })
		for _, reading := range readingsOf(values) {
			// The effect is that among the trajectories that have a value.
			places := make([]int, len(rows))
			for k, row := range reading.rows {
				places[row] = k
			}
			known := outcomeOf(num.Map(reading.rows, func(row int) int { return rows[row] }))
			most, chance := float64(min(reading.freedom, known.freedom)), float64(reading.freedom*known.freedom)/float64(len(reading.rows)-1)
			if chance < most {
				effect := num.Clamp((reading.shared(known, places)-chance)/(most-chance), 0, 1)
				tests = append(tests, test{Association: Association{Attribute: name, With: with, Effect: math.Round(1e4*effect) / 1e4}, reading: reading})
			}
		}
	}
	all, places := outcomeOf(rows), num.UpTo(len(rows))
	for range 1 + shuffles {
		for i := range tests {
			const ties = 1e9 // which rounding must not break
			tests[i].statistics = append(tests[i].statistics, math.Round(ties*tests[i].reading.shared(all, places)))
		}
		rng.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
	}
	return tests
}

// informative is false for the pins, and for numbers that only count the trajectories.
func (d *Dataset) informative(attribute int) bool {
	n := len(d.Trajectories)
	if !slices.ContainsFunc(d.Trajectories, func(tr Trajectory) bool { return tr.Attributes[attribute] != tr.Pin }) {
		return false
	}
	counted := make([]bool, n+1)
	for i := range d.Trajectories {
		k, err := strconv.Atoi(d.Trajectories[i].Attributes[attribute])
		if err != nil || k < 0 || k > n || counted[k] {
			return true
		}
		counted[k] = true
	}
	return false
}

// allowForAll compares each test with the best of all under each shuffle: Westfall and Young's
// least p-value. Ties, which are common among many tests, go by distance from the mean.
func allowForAll(tests []test) {
	best, own := make([]float64, 1+shuffles), make([]float64, len(tests))
	for i, t := range tests {
		sorted := slices.Sorted(slices.Values(t.statistics))
		mean := kernels.Dot64(sorted, num.Filled(len(sorted), 1/float64(len(sorted))))
		for s, v := range t.statistics {
			below, _ := slices.BinarySearch(sorted, v)
			score := float64(below) + v/(v+mean+1)
			if best[s] = max(best[s], score); s == 0 {
				own[i] = score
			}
		}
	}
	slices.Sort(best)
	for i := range tests {
		below, _ := slices.BinarySearch(best, own[i])
		tests[i].P = float64(len(best)-below) / float64(len(best))
		tests[i].Significant = tests[i].P <= falseAlarm
	}
}

// outcome is environments or codes as orthonormal columns. A row's entries start at column first.
type outcome struct {
	first   []int
	rows    [][]float64
	freedom int
	sums    []float64 // scratch, by column
}

func categories(labels []int) outcome {
	sizes, columns := map[int]float64{}, map[int]int{}
	for _, label := range labels {
		if sizes[label]++; sizes[label] == 1 {
			columns[label] = len(columns)
		}
	}
	return outcome{
		first: num.Map(labels, func(label int) int { return columns[label] }), freedom: len(sizes) - 1, sums: make([]float64, len(sizes)),
		rows: num.Map(labels, func(label int) []float64 { return []float64{1 / math.Sqrt(sizes[label])} }),
	}
}

func quantities(codes [][]float64) outcome {
	var basis [][]float64
	for c := range codes[0] {
		basis = num.AppendOrthonormal(basis, ranks(num.Map(codes, func(code []float64) float64 { return code[c] })))
	}
	return outcome{
		first: make([]int, len(codes)), freedom: len(basis), sums: make([]float64, len(basis)),
		rows: num.Map(num.UpTo(len(codes)), func(i int) []float64 { return num.Map(basis, func(column []float64) float64 { return column[i] }) }),
	}
}

// ranks are centred, and equal values share theirs.
func ranks(values []float64) []float64 {
	sorted := slices.Sorted(slices.Values(values))
	return num.Map(values, func(v float64) float64 {
		below, _ := slices.BinarySearch(sorted, v)
		upTo, _ := slices.BinarySearch(sorted, math.Nextafter(v, math.Inf(1)))
		return float64(below+upTo-len(values)) / 2
	})
}

// reading is an attribute as orthonormal columns: its ranks, or one for each category.
type reading struct {
	rows    []int // of the sample that have a value
	columns []column
	freedom int
}

type column struct {
	rows    []int
	weights []float64
	sign    float64 // negative for the mean, which categories span too
}

func evenColumn(rows []int, sign float64) column {
	return column{rows, num.Filled(len(rows), 1/math.Sqrt(float64(len(rows)))), sign}
}

// readingsOf takes values as categories, and also as quantities if all are numbers.
func readingsOf(values []string) (readings []reading) {
	var rows []int
	var numbers []float64
	var members [][]int
	category := map[string]int{}
	for row, value := range values {
		if value == "" {
			continue
		}
		if v, err := strconv.ParseFloat(strings.Replace(value, ",", ".", 1), 64); err == nil && num.Finite(v) {
			numbers = append(numbers, v)
		}
		if _, seen := category[value]; !seen {
			category[value], members = len(members), append(members, nil)
		}
		rows, members[category[value]] = append(rows, row), append(members[category[value]], row)
	}
	if len(members) < 2 {
		return nil
	}
	numeric := len(numbers) == len(rows)
	if basis := num.AppendOrthonormal(nil, ranks(numbers)); numeric && basis != nil {
		readings = append(readings, reading{rows, []column{{rows, basis[0], 1}}, 1})
	}
	// A batch's number is a name, but a weight that happens to come twice is not.
	if !numeric || len(members) > 2 && 2*len(members) <= len(rows) {
		columns := num.Map(members, func(own []int) column { return evenColumn(own, 1) })
		readings = append(readings, reading{rows, append(columns, evenColumn(rows, -1)), len(members) - 1})
	}
	return readings
}

// shared returns Pillai's trace, the sum of the squared canonical correlations, with each
// row of the sample set beside that place of the outcome.
func (r reading) shared(o outcome, places []int) (trace float64) {
	for _, c := range r.columns {
		clear(o.sums)
		for k, row := range c.rows {
			sums := o.sums[o.first[places[row]]:]
			for j, v := range o.rows[places[row]] {
				sums[j] += c.weights[k] * v
			}
		}
		for _, sum := range o.sums {
			trace += c.sign * sum * sum
		}
	}
	return max(trace, 0)
}
