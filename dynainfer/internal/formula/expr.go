// Package formula is the one representation of equations, whether a search found them or
// a user wrote them: a small tree that can be stored, printed, evaluated and traced.
package formula

import (
	"fmt"
	"math"
	"slices"
)

// Op says what a node computes.
type Op string

// The operations. Any other is the name of a function of one argument.
const (
	OpNumber    Op = "number"
	OpVariable  Op = "variable"
	OpParameter Op = "parameter"
	OpSum       Op = "+" // of any number of arguments, as is a product
	OpProduct   Op = "*"
	OpNegative  Op = "-"
	OpQuotient  Op = "/"
	OpPower     Op = "^"
)

// The functions.
const (
	Exp  Op = "exp"
	Log  Op = "log"
	Sin  Op = "sin"
	Cos  Op = "cos"
	Tanh Op = "tanh"
	Abs  Op = "abs"
	Sqrt Op = "sqrt"
)

var functions = map[Op]func(float64) float64{
	Exp: math.Exp, Log: math.Log, Sin: math.Sin, Cos: math.Cos, Tanh: math.Tanh, Abs: math.Abs, Sqrt: math.Sqrt,
}

// IsFunction reports whether op is one of the functions.
func (op Op) IsFunction() bool { return functions[op] != nil }

// Limits on one formula.
const (
	MaxNodes = 2000
	MaxDepth = 100
)

// Expr is a formula. Its parts may be shared, so nothing changes one in place.
type Expr struct {
	Op    Op      `json:"op"`
	Value float64 `json:"value,omitempty"` // of a number
	Index int     `json:"index,omitempty"` // of a variable or a parameter
	Args  []Expr  `json:"args,omitempty"`
}

// Number returns a constant.
func Number(v float64) Expr { return Expr{Op: OpNumber, Value: v} }

// Var returns a variable: a state, an input or time.
func Var(index int) Expr { return Expr{Op: OpVariable, Index: index} }

// Param returns a parameter.
func Param(index int) Expr { return Expr{Op: OpParameter, Index: index} }

// Neg returns −a.
func Neg(a Expr) Expr { return Of(OpNegative, a) }

// Div returns a/b.
func Div(a, b Expr) Expr { return Of(OpQuotient, a, b) }

// Pow returns a to a fixed power.
func Pow(a Expr, power float64) Expr {
	if power == 1 {
		return a
	}
	return Of(OpPower, a, Number(power))
}

// Of applies an operation.
func Of(op Op, args ...Expr) Expr { return Expr{Op: op, Args: args} }

// Sum adds the terms.
func Sum(terms ...Expr) Expr { return joined(OpSum, 0, terms) }

// Product multiplies the factors. A last one that is a quotient takes the others into its
// numerator, as people write it.
func Product(factors ...Expr) Expr {
	if last := len(factors) - 1; last > 0 && factors[last].Op == OpQuotient {
		return Div(Product(append(slices.Clone(factors[:last]), factors[last].Args[0])...), factors[last].Args[1])
	}
	return joined(OpProduct, 1, factors)
}

func joined(op Op, neutral float64, parts []Expr) Expr {
	var args []Expr
	for _, part := range parts {
		if part.Op == op {
			args = append(args, part.Args...)
		} else if part.Op != OpNumber || part.Value != neutral {
			args = append(args, part)
		}
	}
	switch len(args) {
	case 0:
		return Number(neutral)
	case 1:
		return args[0]
	}
	return Of(op, args...)
}

// Substitute returns e with its variables and parameters replaced. A nil list keeps them.
func (e Expr) Substitute(variables, parameters []Expr) Expr {
	switch {
	case e.Op == OpVariable && variables != nil:
		return variables[e.Index]
	case e.Op == OpParameter && parameters != nil:
		return parameters[e.Index]
	}
	e.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		e.Args[i] = arg.Substitute(variables, parameters)
	}
	return e
}

// Uses reports whether a variable or a parameter occurs in e.
func (e Expr) Uses(leaf Expr) bool {
	return e.Op == leaf.Op && e.Index == leaf.Index || slices.ContainsFunc(e.Args, func(arg Expr) bool { return arg.Uses(leaf) })
}

// Eval returns the value of e, which is NaN outside its domain.
func (e Expr) Eval(variables, parameters []float64) float64 {
	switch e.Op {
	case OpNumber:
		return e.Value
	case OpVariable:
		return variables[e.Index]
	case OpParameter:
		return parameters[e.Index]
	}
	v := e.Args[0].Eval(variables, parameters)
	for i := 1; i < len(e.Args); i++ {
		switch next := e.Args[i].Eval(variables, parameters); e.Op {
		case OpSum:
			v += next
		case OpProduct:
			v *= next
		case OpQuotient:
			v /= next
		case OpPower:
			v = math.Pow(v, next)
		}
	}
	switch {
	case len(e.Args) > 1:
		return v
	case e.Op == OpNegative:
		return -v
	}
	return functions[e.Op](v)
}

// Check refuses a formula that is malformed, too large, or not of so many variables and
// parameters. Every other method needs one that it accepts.
func (e Expr) Check(variables, parameters int) error {
	nodes := 0
	var check func(e Expr, depth int) error
	check = func(e Expr, depth int) error {
		if nodes++; nodes > MaxNodes || depth > MaxDepth {
			return fmt.Errorf("a formula may have %d parts, nested %d deep", MaxNodes, MaxDepth)
		}
		if !e.wellFormed(variables, parameters) {
			return fmt.Errorf("a formula has an impossible %q", e.Op)
		}
		for _, arg := range e.Args {
			if err := check(arg, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return check(e, 1)
}

func (e Expr) wellFormed(variables, parameters int) bool {
	switch n := len(e.Args); e.Op {
	case OpNumber:
		return n == 0 && e.Value-e.Value == 0
	case OpVariable:
		return n == 0 && e.Index >= 0 && e.Index < variables
	case OpParameter:
		return n == 0 && e.Index >= 0 && e.Index < parameters
	case OpSum, OpProduct:
		return n >= 2
	case OpQuotient, OpPower:
		return n == 2
	default:
		return n == 1 && (e.Op == OpNegative || e.Op.IsFunction())
	}
}

// Nodes counts the parts of e.
func (e Expr) Nodes() int {
	n := 1
	for _, arg := range e.Args {
		n += arg.Nodes()
	}
	return n
}
