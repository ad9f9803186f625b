// Package terms finds sparse laws. It linearises a trained model once, and then compares
// sums of terms on that quadratic, which costs no integration.
package terms

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// The kinds of term.
const (
	Powers       = "powers"
	Sines        = "sines"
	Ratios       = "ratios"
	Saturating   = "saturating"
	Exponentials = "exponentials"
	Logarithms   = "logarithms"
	Absolute     = "absolute"
	Derivatives  = "derivatives"
)

// Kinds lists them.
var Kinds = []string{Powers, Sines, Ratios, Saturating, Exponentials, Logarithms, Absolute, Derivatives}

// Term is a function of the variables, in the user's units.
type Term struct {
	Shape formula.Expr
	// Inner holds the constants within the shape, each centred where a search starts it.
	Inner []formula.Parameter
	// Rarity is the charge for having it, beyond that for its constants.
	Rarity float64

	kind string
	form string // the shape as text, which is the same wherever the constants start
}

func (t *Term) columns() int { return 1 + len(t.Inner) }

// extent is where the data has a variable.
type extent struct {
	x                formula.Expr
	low, high        float64
	quartiles        [3]float64
	bulk             [2]float64 // the range without the few values that noise puts furthest out
	learnedFrequency float64
	// period is that of an angle that wraps. Its turn is arbitrary, so only its sines mean anything.
	period float64
	// relative says that its noise is in proportion to it, as that of an amount is, and no angle's.
	relative bool
}

func (v extent) span() float64 { return v.high - v.low }
func (v extent) size() float64 { return max(v.high, -v.low) }

// Library returns the terms of the given kinds that make sense where a trial's data lies,
// and the extra ones. The commonest come first.
func Library(t *train.Trial, kinds []string, stated *formula.Bound) (library []*Term) {
	variables := extents(t)
	extra := statedTerms(stated, variables)
	all := monomials(variables)
	if len(t.Arch.Grid) > 0 {
		all = append(all, derivatives(&t.Arch, variables)...)
	}
	for i, v := range variables {
		for _, f := range functionsOf(v) {
			all = append(append(all, f), productsOf(f, i, variables)...)
		}
	}
	all = slices.DeleteFunc(all, func(term Term) bool { return !slices.Contains(kinds, term.kind) })
	slices.SortStableFunc(all, func(a, b Term) int {
		return cmp.Compare(a.Rarity+float64(len(a.Inner)), b.Rarity+float64(len(b.Inner)))
	})
	numbered := func(prefix string, n int) []string {
		return num.Map(num.UpTo(n), func(i int) string { return prefix + strconv.Itoa(i) })
	}
	names := formula.Printer{Variables: numbered("x", t.Arch.FormulaVariables()), Parameters: numbered("k", formula.MaxParameters), Digits: -1}
	room := tuning.LibraryColumns / t.Arch.States
	for i, term := range slices.Concat(extra, all) {
		if room -= term.columns(); room >= 0 || i < len(extra) {
			term.form = names.Print(term.Shape)
			library = append(library, &term)
		}
	}
	return library
}

// statedTerms returns the user's terms. Their constants start at 1, and at about the size of
// each variable in the term and its reciprocal.
func statedTerms(b *formula.Bound, variables []extent) (out []Term) {
	for i := 0; b != nil && i < len(b.Rates); i++ {
		constants, inner := make([]formula.Expr, len(b.Parameters)), 0
		for k := range constants {
			if b.Rates[i].Uses(formula.Param(k)) {
				constants[k], inner = formula.Param(inner), inner+1
			}
		}
		starts := []float64{1}
		for _, v := range variables {
			if inner > 0 && b.Rates[i].Uses(v.x) {
				starts = append(starts, v.size()/2, v.size()/8, 2/v.size(), 8/v.size())
			}
		}
		for _, start := range starts {
			out = append(out, Term{Shape: b.Rates[i].Substitute(nil, constants), Inner: slices.Repeat([]formula.Parameter{positive(start)}, inner)})
		}
	}
	return out
}

func extents(t *train.Trial) (out []extent) {
	const mostValues = 2000
	units, a := model.UnitsOf(t.Scaling), &t.Arch
	for j := range a.Variables() {
		var values []float32
		for i := range t.Tracks {
			source, at, stride := t.Tracks[i].Z, j, a.States
			if j >= a.States {
				source, at, stride = t.Tracks[i].U, j-a.States, a.Inputs
			}
			for points := a.Points(); at*points < len(source); at += stride {
				values = append(values, source[at*points:][:points]...)
			}
		}
		restore := func(z float64) float64 { return units.Values[j].Eval(num.Filled(a.Variables(), z), nil) }
		v := extent{x: formula.Var(j), low: restore(float64(slices.Min(values))), high: restore(float64(slices.Max(values)))}
		few := num.Map(num.Spread(len(values), mostValues), func(i int) float64 { return float64(values[i]) })
		for q := range v.quartiles {
			v.quartiles[q] = restore(num.Quantile(few, float64(q+1)/4))
		}
		v.bulk = [2]float64{restore(num.Quantile(few, tuning.StrayShare)), restore(num.Quantile(few, 1-tuning.StrayShare))}
		if at := slices.IndexFunc(t.SharedParams, func(p model.Placed) bool { return p.Name == "shared/frequency" }); at >= 0 {
			v.learnedFrequency = math.Abs(float64(t.SharedParams[at].In(t.Params)[j])) / (restore(0.5) - restore(-0.5))
		}
		if n := t.Loss.Noise(); n != nil && j < len(n.Shapes) {
			v.relative = n.Shapes[j].Share > 0
		}
		for _, angle := range t.Scaling.Angles {
			if angle.Channel == j {
				v.period = angle.Period
			}
		}
		if v.span() > 0 {
			out = append(out, v)
		}
	}
	return out
}

// monomials returns the constant, and the products of up to three variables, or five if
// there are few.
func monomials(variables []extent) (out []Term) {
	highest := 3
	if len(variables) <= 2 {
		highest = tuning.HighestDegree
	}
	var extend func(factors []formula.Expr, degree, from int)
	extend = func(factors []formula.Expr, degree, from int) {
		term := Term{Shape: formula.Product(factors...), Rarity: tuning.ProductCharge * float64(max(degree-1, 0)), kind: Powers}
		if degree > 3 {
			term.Rarity += tuning.FunctionCharge
		}
		out = append(out, term)
		for j := from; j < len(variables); j++ {
			for power := 1; degree+power <= highest && variables[j].period == 0; power++ {
				extend(append(slices.Clip(factors), formula.Pow(variables[j].x, float64(power))), degree+power, j+1)
			}
		}
	}
	extend(nil, 0, 0)
	return out
}

func positive(centre float64) formula.Parameter {
	return formula.Parameter{Centre: centre, Scale: centre, Low: new(0.0)}
}

// functionsOf returns the functions of one variable. Inner constants start on a grid that
// is fine enough for a tangent to reach from one point to the next.
func functionsOf(v extent) (out []Term) {
	const usual, rare = tuning.FunctionCharge, tuning.RareCharge
	x, k, m, one := v.x, formula.Param(0), formula.Param(1), formula.Number(1)
	of, sum, product, div := formula.Of, formula.Sum, formula.Product, formula.Div
	add := func(applies bool, kind string, rarity float64, shape formula.Expr, inner ...formula.Parameter) {
		if applies {
			out = append(out, Term{Shape: shape, Inner: inner, Rarity: rarity, kind: kind})
		}
	}
	amount, signed := v.low > -v.span()/20, v.low < -v.span()/20 && v.high > v.span()/20
	for _, wave := range []formula.Op{formula.Sin, formula.Cos} {
		add(v.isAngle(), Sines, usual, of(wave, v.radians()))
		add(v.learnedFrequency > 0 && v.period == 0 && !v.relative, Sines, usual, of(wave, product(k, x)), positive(v.learnedFrequency))
	}
	if v.period > 0 {
		return out
	}
	add(v.hasReciprocal(), Ratios, usual, div(one, x))
	add(v.low > 0, Logarithms, usual, of(formula.Log, x))
	add(v.low > 0, Ratios, rare, of(formula.Sqrt, x))
	add(signed, Absolute, usual, product(x, of(formula.Abs, x)))
	add(signed, Absolute, rare, of(formula.Abs, x))
	for _, share := range []float64{0.01, 0.05, 0.2, 0.8} {
		half := share * v.size()
		add(amount && half > -3*v.low, Saturating, usual, div(x, sum(k, x)), positive(half))
		add(amount, Saturating, usual+tuning.ProductCharge, div(formula.Pow(x, 2), sum(formula.Pow(k, 2), formula.Pow(x, 2))), positive(half))
		add(signed && share > 0.01, Saturating, rare, of(formula.Tanh, product(k, x)), positive(1/half))
	}
	for _, folds := range []float64{1.5, 5} {
		rate := folds / v.span()
		add(rate*v.size() < tuning.LargestPower, Exponentials, usual, of(formula.Exp, product(k, x)), positive(rate))
		add(rate*v.size() < tuning.LargestPower, Exponentials, usual, of(formula.Exp, product(formula.Neg(k), x)), positive(rate))
	}
	for _, middle := range v.quartiles {
		hill := of(formula.OpPower, div(k, x), m)
		add(v.low > 0, Saturating, rare, div(one, sum(one, hill)), positive(middle), positive(3))
		for _, width := range []float64{v.span() / 6, max((v.quartiles[2]-v.quartiles[0])/4, v.span()/50)} {
			for _, distance := range []formula.Expr{sum(x, formula.Neg(m)), sum(m, formula.Neg(x))} {
				logistic := div(one, sum(one, of(formula.Exp, product(k, distance))))
				add(true, Saturating, rare, logistic, positive(1/width), formula.Parameter{Centre: middle, Scale: width})
			}
		}
	}
	return out
}

func (v extent) isAngle() bool {
	return v.period > 0 || !v.relative && v.span() > tuning.NarrowestAngle && v.size() < tuning.WidestAngle
}

func (v extent) radians() formula.Expr {
	if v.period == 0 {
		return v.x
	}
	return formula.Product(formula.Number(2*math.Pi/v.period), v.x)
}

func (v extent) hasReciprocal() bool { return max(v.bulk[0], -v.bulk[1])*tuning.NearestPole > v.size() }

// productsOf returns those of a usual function of variable i with a variable and, if it is
// a plain sine or cosine, with a reciprocal or another such.
func productsOf(f Term, i int, variables []extent) (out []Term) {
	add := func(rarity float64, shape formula.Expr) {
		out = append(out, Term{Shape: shape, Inner: f.Inner, Rarity: f.Rarity + rarity, kind: f.kind})
	}
	for j, v := range variables {
		if f.Rarity <= tuning.FunctionCharge && v.period == 0 && (j != i || f.kind == Sines || f.kind == Logarithms || f.kind == Exponentials) {
			add(tuning.ProductCharge, formula.Product(v.x, f.Shape))
		}
		if f.kind != Sines || f.Inner != nil {
			continue
		}
		if j != i && v.period == 0 && v.hasReciprocal() {
			add(tuning.FunctionCharge, formula.Div(f.Shape, v.x))
		}
		for _, wave := range []formula.Op{formula.Sin, formula.Cos} {
			if v.isAngle() && (j > i || j == i && wave == formula.Cos) {
				add(tuning.ProductCharge, formula.Product(f.Shape, formula.Of(wave, v.radians())))
			}
		}
	}
	return out
}
