package formula

import (
	"reflect"
	"slices"
)

// fraction is a formula as factors above and below a line.
type fraction struct {
	above, below []Expr
	negative     bool
}

// join multiplies by e, or divides by it, and cancels what then stands on both sides.
func (f *fraction) join(e Expr, divide bool) {
	switch {
	case e.Op == OpProduct || e.Op == OpQuotient || e.Op == OpNegative:
		f.negative = f.negative != (e.Op == OpNegative)
		for i, arg := range e.Args {
			f.join(arg, divide != (e.Op == OpQuotient && i == 1))
		}
	case e.Op != OpNumber || e.Value != 1:
		side, other := &f.above, &f.below
		if divide {
			side, other = other, side
		}
		if at := slices.IndexFunc(*other, func(factor Expr) bool { return reflect.DeepEqual(factor, e) }); at >= 0 {
			*other = slices.Delete(*other, at, at+1)
		} else {
			*side = append(*side, e)
		}
	}
}

// times multiplies each term of e by a factor, as people would write the result.
func (e Expr) times(factor Expr) Expr {
	var f fraction
	if f.join(factor, false); len(f.above)+len(f.below) == 0 && !f.negative || e.Op == OpNumber && e.Value == 0 {
		return e
	}
	if e.Op == OpSum {
		terms := make([]Expr, len(e.Args))
		for i, term := range e.Args {
			terms[i] = term.times(factor)
		}
		return Sum(terms...)
	}
	f.join(e, false)
	if e = Product(f.above...); len(f.below) > 0 {
		e = Div(e, Product(f.below...))
	}
	if f.negative {
		return Neg(e)
	}
	return e
}

// Multiple returns the variable of which e is a fixed multiple, or else −1.
func (e Expr) Multiple() (variable int, factor float64) {
	var f fraction
	f.join(e, false)
	varies := func(factor Expr) bool { return factor.Op != OpNumber }
	at := slices.IndexFunc(f.above, varies)
	if at < 0 || f.above[at].Op != OpVariable || slices.ContainsFunc(slices.Concat(f.above[at+1:], f.below), varies) {
		return -1, 0
	}
	return f.above[at].Index, e.Eval(slices.Repeat([]float64{1}, f.above[at].Index+1), nil)
}
