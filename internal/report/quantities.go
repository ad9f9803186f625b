package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// quantity is a parameter or a measure, in the environments that have it.
type quantity struct {
	name   string
	values map[int]dynainfer.Estimate
	// separation grows with the gaps between its intervals, and is 0 if all overlap.
	separation float64
}

// apart is false where an interval is unknown.
func apart(e, f dynainfer.Estimate) bool { return e.Low > f.High || f.Low > e.High }

// timePowers says how each measure of a curve scales with the unit of time.
var timePowers = map[string]float64{" steepest rate": 1, " decay": 1, " lag": -1, " period": -1}

// quantitiesOf returns first those that set the environments furthest apart. The unit of time
// is in the data's, and applies only to measures.
func quantitiesOf(x *dynainfer.Explanation, envs []int, timeUnit float64) (all []quantity) {
	places := map[string]int{}
	for _, env := range first(envs, len(x.Environments)) {
		for _, row := range slices.Concat(x.Environments[env].Parameters, x.Environments[env].Measures) {
			if slices.Contains(x.Common, row.Name) {
				continue
			} else if _, seen := places[row.Name]; !seen {
				places[row.Name], all = len(all), append(all, quantity{name: row.Name, values: map[int]dynainfer.Estimate{}})
			}
			q, scale := &all[places[row.Name]], math.Pow(timeUnit, timePowers[row.Name[strings.LastIndex(row.Name, ":")+1:]])
			e := dynainfer.Estimate{Value: scale * row.Value.Value, Low: scale * row.Value.Low, High: scale * row.Value.High}
			for _, other := range envs {
				if f, known := q.values[other]; known && apart(e, f) {
					q.separation += math.Log1p(min(math.Abs(e.Value-f.Value)/(e.High-e.Low+f.High-f.Low), 1e6))
				}
			}
			q.values[env] = e
		}
	}
	slices.SortStableFunc(all, func(p, q quantity) int { return cmp.Compare(q.separation, p.separation) })
	return all
}

// Clearest gives the values of what best tells the environments apart, or nothing if none does.
func Clearest(x *dynainfer.Explanation) string {
	envs := first(spread(len(x.Environments), len(x.Environments)), mostEnvs)
	quantities := quantitiesOf(x, envs, 1)
	if len(quantities) == 0 || quantities[0].separation == 0 {
		return ""
	}
	var values []string
	for _, env := range envs {
		if e, known := quantities[0].values[env]; known {
			values = append(values, compact(e.Value, 3)+" in "+x.Environments[env].Name)
		}
	}
	return fmt.Sprintf("%s (%s)", quantities[0].name, listed(values))
}
