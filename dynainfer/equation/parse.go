// Package equation reads equations that a user has written, for [dynainfer.Settings] and
// for simulation. The text is parsed into a tree, and never run as code.
//
//	N' = r*N*(1 - N/K)  # a rate, also as dN/dt; other names are parameters
//	K ~ 100; K > 0      # a value to start from, and a bound
//	common r            # the same in all environments
//
// docs/equations.md has the whole notation.
package equation

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
)

// Limits on a text.
const (
	MaxLength  = 10_000 // bytes
	MaxNesting = 20     // of brackets and powers
	MaxNames   = 30     // besides those of the states
)

// Error is a mistake in the text. Lines and columns count from 1.
type Error struct {
	Line, Column int
	Reason       string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Reason)
}

// Parse reads equations. Its error is an [*Error].
func Parse(text string) (*dynainfer.Equation, error) {
	tree, r, err := parse(documents(), text)
	if err != nil {
		return nil, err
	}
	var rates []*sum
	for i := range tree.Statements {
		if s := &tree.Statements[i]; s.Is != nil && !s.Start && r.define(s) {
			rates = append(rates, s.Is)
		}
	}
	if rates == nil {
		r.fail(lexer.Position{Line: 1, Column: 1}, "there is no rate, such as x' = -k*x")
	}
	for _, rate := range rates {
		r.Rates = append(r.Rates, r.whole(rate))
	}
	r.Guesses = make([][]float64, len(r.States))
	for _, s := range tree.Statements {
		if s.Is != nil && s.Start {
			r.start(s)
		} else if r.definitions[s.Name] != nil {
			r.definition(s.Pos, s.Name)
		}
	}
	for name, e := range r.Defined {
		for state := range r.States {
			if !r.used[name] && e.Uses(formula.Var(state)) && !slices.Contains(r.Outputs, name) {
				r.Outputs = append(r.Outputs, name)
			}
		}
	}
	slices.Sort(r.Outputs)
	for _, s := range tree.Statements {
		if s.Is == nil {
			r.declare(s)
		}
	}
	return r.result()
}

// ParseTerms reads formulas that are separated by commas, for Settings.MoreTerms. A name
// that the data lacks is a constant to be fitted.
func ParseTerms(text string) (*dynainfer.Equation, error) {
	tree, r, err := parse(termLists(), text)
	if err != nil {
		return nil, err
	}
	for i := range tree.Terms {
		r.Rates = append(r.Rates, r.whole(&tree.Terms[i]))
	}
	return r.result()
}

// typography is what a word processor makes of signs and of the ends of lines.
var typography = strings.NewReplacer("\r\n", "\n", "\r", "\n", "−", "-", "–", "-", "×", "*", "·", "*")

func parse[Grammar any](parser *participle.Parser[Grammar], text string) (*Grammar, *reader, error) {
	if len(text) > MaxLength {
		return nil, nil, &Error{1, 1, fmt.Sprintf("the text is longer than %d bytes", MaxLength)}
	}
	tree, err := parser.ParseString("", typography.Replace(text))
	if mistake, ok := errors.AsType[participle.Error](err); ok {
		reason, _, _ := strings.Cut(mistake.Message(), " (expected")
		reason = strings.NewReplacer(`token "<EOF>"`, "end", `token "\n"`, "end of line", "token ", "", "lexer: ", "").Replace(reason)
		return nil, nil, &Error{mistake.Position().Line, mistake.Position().Column, reason}
	}
	r := &reader{definitions: map[string]*sum{}, used: map[string]bool{}, Stated: formula.Stated{Text: text, Defined: map[string]formula.Expr{}}}
	return tree, r, err
}

// reader turns a tree into formulas. Its first error sticks.
type reader struct {
	formula.Stated
	definitions map[string]*sum
	used        map[string]bool // definitions that another formula has
	open        []string        // definitions that are being read
	depth       int
	err         error
}

func (r *reader) result() (*dynainfer.Equation, error) {
	if r.err != nil {
		return nil, r.err
	}
	return &r.Stated, nil
}

func (r *reader) fail(at lexer.Position, format string, args ...any) formula.Expr {
	r.err = cmp.Or(r.err, error(&Error{at.Line, at.Column, fmt.Sprintf(format, args...)}))
	return formula.Number(0)
}

// define notes a rate or a definition, and reports whether it is a rate.
func (r *reader) define(s *statement) bool {
	name, derivative := s.Name, true
	if s.ByTime {
		name, derivative = strings.CutPrefix(name, "d")
	}
	switch {
	case s.Above != nil || !derivative || name == "":
		r.fail(s.Pos, "a rate is written as x' = ... or dx/dt = ...")
	case slices.Contains(r.States, name) || r.definitions[name] != nil:
		r.fail(s.Pos, "%q has two equations", name)
	case s.Prime || s.ByTime:
		r.States = append(r.States, name)
		return true
	default:
		r.definitions[name] = s.Is
	}
	return false
}

// start takes the value of a state at time 0.
func (r *reader) start(s statement) {
	added := formula.Assignment{State: slices.Index(r.States, s.Name), Value: r.whole(s.Is)}
	if added.State < 0 || s.Above != nil {
		r.fail(s.Pos, "%q has no rate, and so no start", s.Name)
	}
	if slices.ContainsFunc(r.Starts, func(other formula.Assignment) bool { return other.State == added.State }) {
		r.fail(s.Pos, "%q has two starts", s.Name)
	}
	r.Starts = append(r.Starts, added)
	for _, other := range r.Starts {
		if added.Value.Uses(formula.Var(other.State)) || other.Value.Uses(formula.Var(added.State)) {
			r.fail(s.Pos, "a start cannot use a state whose own start is stated; write that out")
		}
	}
}

// declare takes a statement of values, of bounds or of what is common.
func (r *reader) declare(s statement) {
	parameter := func(name string) *formula.Declared {
		at := slices.IndexFunc(r.Names, func(d formula.Declared) bool { return d.Name == name })
		if at < 0 || s.Prime || s.ByTime || s.Start {
			r.fail(s.Pos, "%q is not a parameter of the equations", name)
			return &formula.Declared{}
		}
		return &r.Names[at]
	}
	for _, name := range s.Common {
		parameter(name).Common = true
	}
	var values []float64
	for _, v := range s.Values {
		values = append(values, v.Value)
	}
	if state := slices.Index(r.States, s.Name); s.Start && state >= 0 && len(values) > 0 && len(values) <= 2 {
		r.Guesses[state] = values
		return
	}
	if s.Common != nil {
		return
	}
	d := parameter(s.Name)
	if low := cmp.Or(s.Low, s.Above); low != nil {
		d.Low = &low.Value
	}
	if s.High != nil {
		d.High = &s.High.Value
	}
	d.Values = append(d.Values, values...)
	outside := func(v float64) bool { return d.Low != nil && v < *d.Low || d.High != nil && v > *d.High }
	if d.Low != nil && d.High != nil && *d.Low >= *d.High || slices.ContainsFunc(d.Values, outside) {
		r.fail(s.Pos, "the bounds of %q leave no room for it", s.Name)
	}
}

// whole reads a formula, and holds it to the limits.
func (r *reader) whole(s *sum) formula.Expr {
	e := r.sum(s)
	if err := e.Check(len(r.States), len(r.Names)); err != nil {
		return r.fail(s.First.First.Pos, "%v", err)
	}
	return e
}

func (r *reader) sum(s *sum) formula.Expr {
	terms := []formula.Expr{r.product(&s.First)}
	for _, next := range s.Rest {
		if terms = append(terms, r.product(&next.Term)); next.Op == "-" {
			terms[len(terms)-1] = formula.Neg(terms[len(terms)-1])
		}
	}
	return formula.Sum(terms...)
}

func (r *reader) product(p *product) formula.Expr {
	e := r.power(&p.First)
	for _, next := range p.Rest {
		if factor := r.power(&next.Factor); next.Op == "/" {
			e = formula.Div(e, factor)
		} else {
			e = formula.Product(e, factor)
		}
	}
	return e
}

func (r *reader) power(p *power) (e formula.Expr) {
	defer func() { r.depth-- }()
	if r.depth++; r.depth > MaxNesting+1 || r.err != nil {
		return r.fail(p.Pos, "this is nested more than %d deep", MaxNesting)
	}
	switch {
	case p.Number != nil:
		e = formula.Number(*p.Number)
	case p.Inner != nil:
		e = r.sum(p.Inner)
	case p.Argument != nil:
		e = r.call(p.Pos, p.Name, r.sum(p.Argument))
	default:
		e = r.name(p.Pos, p.Name)
	}
	if p.Exponent != nil {
		e = formula.Of(formula.OpPower, e, r.power(p.Exponent))
	}
	if p.Negative {
		return formula.Neg(e)
	}
	return e
}

func (r *reader) call(at lexer.Position, name string, arg formula.Expr) formula.Expr {
	switch op := formula.Op(strings.ToLower(name)); {
	case op.IsFunction():
		return formula.Of(op, arg)
	case op == "ln":
		return formula.Of(formula.Log, arg)
	case op == "tan":
		return formula.Div(formula.Of(formula.Sin, arg), formula.Of(formula.Cos, arg))
	case op == "cot":
		return formula.Div(formula.Of(formula.Cos, arg), formula.Of(formula.Sin, arg))
	}
	return r.fail(at, "%q is none of exp, log, sqrt, abs, sin, cos, tan, cot and tanh; a product needs a *", name)
}

func (r *reader) name(at lexer.Position, name string) formula.Expr {
	if state := slices.Index(r.States, name); state >= 0 {
		return formula.Var(state)
	}
	if r.definitions[name] != nil {
		r.used[name] = true
		return r.definition(at, name)
	}
	if name == "pi" {
		return formula.Number(math.Pi)
	}
	index := slices.IndexFunc(r.Names, func(d formula.Declared) bool { return d.Name == name })
	if index < 0 {
		if index, r.Names = len(r.Names), append(r.Names, formula.Declared{Name: name}); index == MaxNames {
			return r.fail(at, "there may be %d names besides the states", MaxNames)
		}
	}
	return formula.Param(index)
}

func (r *reader) definition(at lexer.Position, name string) formula.Expr {
	if slices.Contains(r.open, name) {
		return r.fail(at, "%q is defined by itself; a rate needs a prime, as in x' = ...", name)
	}
	if _, read := r.Defined[name]; !read {
		r.open = append(r.open, name)
		r.Defined[name] = r.whole(r.definitions[name])
		r.open = r.open[:len(r.open)-1]
	}
	return r.Defined[name]
}
