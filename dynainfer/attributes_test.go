package dynainfer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// cohort has n trajectories in three environments, each with a code near its environment's.
// describe returns a trajectory's attributes.
func cohort(n int, seed uint64, describe func(rng *rand.Rand, i, env int, code []float64) []any) (*dynainfer.Dataset, *dynainfer.Result) {
	d, r, rng := &dynainfer.Dataset{Channels: []string{"x"}}, &dynainfer.Result{}, rand.New(rand.NewPCG(seed, 0))
	for i := range n {
		env := 3 * i / n
		code := []float64{float64(env) + 0.2*rng.NormFloat64(), rng.NormFloat64()}
		tr := dynainfer.Trajectory{Times: []float64{0}, States: []float64{rng.Float64()}}
		for at, value := range describe(rng, i, env, code) {
			if tr.Attributes = append(tr.Attributes, fmt.Sprint(value)); i == 0 {
				d.Attributes = append(d.Attributes, strconv.Itoa(at))
			}
		}
		d.Trajectories, r.Assignments, r.Codes = append(d.Trajectories, tr), append(r.Assignments, dynainfer.Assignment{Env: env}), append(r.Codes, code)
	}
	return d, r
}

func association(found []dynainfer.Association, attribute int, with string) (a dynainfer.Association) {
	if at := slices.IndexFunc(found, func(a dynainfer.Association) bool { return a.Attribute == strconv.Itoa(attribute) && a.With == with }); at >= 0 {
		a = found[at]
	}
	return a
}

func TestAttributesThatMatterAreNamed(t *testing.T) {
	for _, n := range []int{45, 30_000} {
		d, r := cohort(n, 1, func(rng *rand.Rand, i, env int, code []float64) []any {
			sparse := map[bool]string{true: "strain " + strconv.Itoa(env)}[i%2 == 0]
			return []any{sparse, math.Exp(float64(env) + 0.3*rng.NormFloat64()), []int{1 + i%2*2, 2, 1 + i%2*2}[env], 70 + code[1], "unit " + strconv.Itoa(i), i + 1, "same"}
		})
		found := r.Associations(d)
		for attribute, want := range []struct {
			with      string
			low, high float64
		}{{"environments", 1, 1}, {"environments", 0.7, 0.9}, {"environments", 0.4, 0.55}, {"codes", 1, 1}} {
			if a := association(found, attribute, want.with); !a.Significant || a.Effect < want.low || a.Effect > want.high {
				t.Errorf("attribute %d of %d trajectories: %+v", attribute, n, a)
			}
		}
		if len(found) != 8 || association(found, 3, "environments").Significant {
			t.Errorf("ids, counts and constants say nothing, nor does the weight of the environment: %+v", found)
		}
		slices.Reverse(d.Trajectories)
		slices.Reverse(r.Assignments)
		slices.Reverse(r.Codes)
		if again := r.Associations(d); !slices.Equal(again, found) {
			t.Errorf("another order gives %+v, not %+v", again, found)
		}
	}
}

func TestEffectOfCategoriesIsCramersV(t *testing.T) {
	const n = 300
	observed, expected, sizes := make([]float64, 6), make([]float64, 6), [2]float64{}
	d, r := cohort(n, 2, func(rng *rand.Rand, _, env int, _ []float64) []any {
		sex := min(rng.IntN(2+2*env), 1)
		observed[2*env+sex]++
		sizes[sex]++
		return []any{"fm"[sex : sex+1]}
	})
	for cell := range expected {
		expected[cell] = sizes[cell%2] / 3
	}
	chance := 2.0 / (n - 1)
	want := (stat.ChiSquare(observed, expected)/n - chance) / (1 - chance)
	if got := association(r.Associations(d), 0, "environments").Effect; math.Abs(got-want) > 1e-4 || want < 0.03 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAttributesKeepTheirFalseAlarmRate(t *testing.T) {
	const trials = 300
	for _, grouped := range []bool{false, true} {
		alarms := 0
		for seed := range uint64(trials) {
			var own []any
			d, r := cohort(24, seed, func(rng *rand.Rand, i, _ int, _ []float64) []any {
				if !grouped || i%2 == 0 {
					own = []any{rng.IntN(2), rng.IntN(4), rng.ExpFloat64(), "site " + strconv.Itoa(rng.IntN(15)), []string{"", "a", "b"}[rng.IntN(3)]}
				}
				return own
			})
			for i := 0; grouped && i < len(d.Trajectories); i++ {
				d.Trajectories[i].Group = strconv.Itoa(i / 2)
			}
			if r.Associations(d)[0].Significant {
				alarms++
			}
		}
		// The bounds hold 99% of a binomial with a rate of 5%, and nearly all with one of 4%.
		if alarms < 4 || alarms > 25 {
			t.Errorf("grouped %v: %d alarms in %d data sets", grouped, alarms, trials)
		}
	}
}

func BenchmarkAssociations(b *testing.B) {
	d, r := cohort(100_000, 0, func(rng *rand.Rand, _, env int, _ []float64) []any {
		return []any{env, rng.Float64(), "site " + strconv.Itoa(rng.IntN(15))}
	})
	for b.Loop() {
		r.Associations(d)
	}
}
