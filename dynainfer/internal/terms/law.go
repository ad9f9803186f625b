package terms

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Law is a sum of terms for each state.
type Law [][]Entry

// Entry is a term of a law. Its constants are its coefficient, and then its inner ones.
type Entry struct {
	*Term
	values [][]float64 // [constant, environment]
	own    []bool      // of each constant
}

// chargeOf returns what a term costs where there are so many independent values.
func chargeOf(t *Term, own, envs int, evidence float64) float64 {
	return t.Rarity + float64(t.columns())*math.Log(evidence) + float64(own*envs)*tuning.OwnCharge
}

// Charge is what the law's terms cost, in deviance.
func (l Law) Charge(evidence float64) (sum float64) {
	for _, e := range slices.Concat(l...) {
		own := slices.DeleteFunc(slices.Clone(e.own), func(own bool) bool { return !own })
		sum += chargeOf(e.Term, len(own), len(e.values[0]), evidence)
	}
	return sum
}

// Sparse reports whether every rate stopped short of the most terms that a search allows.
func (l Law) Sparse() bool {
	return !slices.ContainsFunc(l, func(rate []Entry) bool { return len(rate) >= tuning.MostRateTerms })
}

// Form is the same text for laws that differ only in their numbers.
func (l Law) Form() string {
	return fmt.Sprint(num.Map(l, func(rate []Entry) []string {
		return slices.Sorted(slices.Values(num.Map(rate, func(e Entry) string { return fmt.Sprint(e.form, e.own) })))
	}))
}

// Equation returns the law as a model takes it, and each environment's weights. Parameters
// are numbered, under names that are not taken.
func (l Law) Equation(units model.Units, taken []string) (eq *model.Equation, weights [][]float64) {
	eq = &model.Equation{Units: units}
	prefix := "c"
	for slices.ContainsFunc(num.UpTo(formula.MaxParameters+1), func(i int) bool { return slices.Contains(taken, fmt.Sprint(prefix, i)) }) {
		prefix += "c"
	}
	for _, rate := range l {
		var terms []formula.Expr
		for _, e := range rate {
			weights = slices.Grow(weights, len(e.values[0]))[:len(e.values[0])]
			var constants []formula.Expr
			for k, values := range e.values {
				p := e.parameter(k)
				p.Name, p.Common = fmt.Sprint(prefix, len(eq.Parameters)+1), !e.own[k]
				constants, eq.Parameters = append(constants, formula.Param(len(eq.Parameters))), append(eq.Parameters, p)
				for env, v := range values {
					weights[env] = append(weights[env], p.Weight(v*e.sign(k)))
				}
			}
			term := formula.Product(constants[0], e.Shape.Substitute(nil, constants[1:]))
			if e.sign(0) < 0 {
				term = formula.Neg(term)
			}
			terms = append(terms, term)
		}
		eq.Rates = append(eq.Rates, formula.Sum(terms...))
	}
	return eq, weights
}

// sign is −1 for a coefficient that is written as a positive one, and subtracted.
func (e Entry) sign(constant int) float64 {
	if constant == 0 && slices.Max(e.values[0]) < 0 {
		return -1
	}
	return 1
}

// parameter returns a constant, centred on its mean.
func (e Entry) parameter(constant int) formula.Parameter {
	values := e.values[constant]
	p := formula.Parameter{Scale: max(slices.Max(values), -slices.Min(values), math.SmallestNonzeroFloat64)}
	if constant > 0 {
		p = e.Inner[constant-1]
	}
	p.Centre = stat.Mean(values, nil) * e.sign(constant)
	return p
}

// As returns the law with the numbers of dynamics that were made from its Equation, and
// that may have other environments by now.
func (l Law) As(d *model.Dynamics) Law {
	all, at := num.Map(num.UpTo(d.Envs), d.ValuesOf), 0
	return num.Map(l, func(rate []Entry) []Entry {
		return num.Map(rate, func(e Entry) Entry {
			out := Entry{Term: e.Term}
			for k := range e.values {
				out.values = append(out.values, num.Map(all, func(values []float64) float64 { return values[at] * e.sign(k) }))
				out.own = append(out.own, !d.Arch.Equation.Parameters[at].Common && d.Envs > 1)
				at++
			}
			return out
		})
	})
}

// average returns a rate with the mean of each constant.
func average(rate []Entry) formula.Expr {
	return formula.Sum(num.Map(rate, func(e Entry) formula.Expr {
		means := num.Map(e.values, func(values []float64) formula.Expr { return formula.Number(stat.Mean(values, nil)) })
		return formula.Product(means[0], e.Shape.Substitute(nil, means[1:]))
	})...)
}

// WithRemainder returns a trial's equation with the commonest powers added to each rate, as
// many as a model can hold, and weights under which they add nothing.
func WithRemainder(t *train.Trial) (*model.Equation, [][]float64) {
	eq := *t.Arch.Equation
	eq.Rates, eq.Parameters = slices.Clone(eq.Rates), slices.Clone(eq.Parameters)
	// Centred variables keep the powers apart.
	typical := num.Filled(len(eq.Values), 1.0)
	var variables []extent
	for j, value := range eq.Values {
		middle := value.Eval(make([]float64, len(typical)), nil)
		centred := formula.Div(formula.Sum(formula.Var(j), formula.Number(-middle)), formula.Number(value.Eval(typical, nil)-middle))
		variables = append(variables, extent{x: centred})
	}
	powers := slices.DeleteFunc(monomials(variables), func(term Term) bool { return term.Rarity > 2*tuning.ProductCharge })
	slices.SortStableFunc(powers, func(a, b Term) int { return cmp.Compare(a.Rarity, b.Rarity) })
	powers = powers[:min(len(powers), (formula.MaxParameters-len(eq.Parameters))/len(eq.Rates))]
	for c := range eq.Rates {
		for _, power := range powers {
			eq.Rates[c] = formula.Sum(eq.Rates[c], formula.Product(formula.Param(len(eq.Parameters)), power.Shape))
			eq.Parameters = append(eq.Parameters, formula.Parameter{Name: fmt.Sprint("\n", len(eq.Parameters)), Common: true, Scale: 1 / eq.Gains[c].Eval(typical, nil)})
		}
	}
	return &eq, num.Map(t.AllWeights(), func(own []float64) []float64 { return append(own, make([]float64, len(eq.Parameters)-len(own))...) })
}
