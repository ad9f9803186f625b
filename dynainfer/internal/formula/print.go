package formula

import (
	"strconv"
	"strings"
	"unicode"
)

// Style is a notation.
type Style int

// The notations.
const (
	Plain Style = iota // what users write
	SymPy
	LaTeX
)

// Printer writes formulas.
type Printer struct {
	Style                 Style
	Variables, Parameters []string // names
	Digits                int      // of a number; -1 gives all that it has
}

// How tightly a piece of text holds together.
const (
	asSum = iota
	asProduct
	asPower
	asAtom
)

// Print returns e as text.
func (p Printer) Print(e Expr) string { return p.within(e, asSum) }

// within brackets e unless it holds together at least so tightly.
func (p Printer) within(e Expr, least int) string {
	text, binding := p.print(e)
	switch {
	case binding >= least:
		return text
	case p.Style == LaTeX:
		return `\left(` + text + `\right)`
	}
	return "(" + text + ")"
}

// unsigned returns e without the signs that lead it, and whether they make it negative.
func unsigned(e Expr) (Expr, bool) {
	switch e.Op {
	case OpNumber:
		if e.Value < 0 {
			return Number(-e.Value), true
		}
	case OpNegative:
		inner, negative := unsigned(e.Args[0])
		return inner, !negative
	case OpProduct, OpQuotient:
		first, negative := unsigned(e.Args[0])
		return Of(e.Op, append([]Expr{first}, e.Args[1:]...)...), negative
	}
	return e, false
}

func (p Printer) print(e Expr) (text string, binding int) {
	e, negative := unsigned(e)
	if negative {
		return "-" + p.within(e, asProduct), asSum
	}
	switch e.Op {
	case OpNumber:
		return p.number(e.Value)
	case OpVariable:
		return p.Name(p.Variables[e.Index]), asAtom
	case OpParameter:
		return p.Name(p.Parameters[e.Index]), asAtom
	case OpSum:
		parts := []string{p.Print(e.Args[0])}
		for _, term := range e.Args[1:] {
			term, negative := unsigned(term)
			parts = append(parts, map[bool]string{false: "+", true: "-"}[negative], p.within(term, asProduct))
		}
		return strings.Join(parts, " "), asSum
	case OpProduct:
		return p.product(e.Args), asProduct
	case OpQuotient:
		if p.Style == LaTeX {
			return `\frac{` + p.Print(e.Args[0]) + "}{" + p.Print(e.Args[1]) + "}", asPower
		}
		return p.within(e.Args[0], asProduct) + "/" + p.within(e.Args[1], asPower), asProduct
	case OpPower:
		if p.Style == LaTeX {
			return "{" + p.within(e.Args[0], asAtom) + "}^{" + p.Print(e.Args[1]) + "}", asPower
		}
		return p.within(e.Args[0], asAtom) + [...]string{Plain: "^", SymPy: "**"}[p.Style] + p.within(e.Args[1], asAtom), asPower
	}
	return p.call(e.Op, p.Print(e.Args[0])), asAtom
}

func (p Printer) product(factors []Expr) string {
	var text strings.Builder
	for i, factor := range factors {
		part := p.within(factor, asProduct)
		switch {
		case i == 0:
		case p.Style != LaTeX:
			text.WriteString("*")
		case unicode.IsDigit(rune(strings.TrimLeft(part, "{")[0])):
			text.WriteString(` \cdot `)
		default:
			text.WriteString(`\,`)
		}
		text.WriteString(part)
	}
	return text.String()
}

func (p Printer) call(function Op, arg string) string {
	switch {
	case p.Style == SymPy && function == Abs:
		return "Abs(" + arg + ")"
	case p.Style != LaTeX:
		return string(function) + "(" + arg + ")"
	case function == Abs:
		return `\left|` + arg + `\right|`
	case function == Sqrt:
		return `\sqrt{` + arg + "}"
	}
	return `\` + string(function) + `\left(` + arg + `\right)`
}

func (p Printer) number(v float64) (string, int) {
	text := strconv.FormatFloat(v, 'g', p.Digits, 64)
	if digits, exponent, found := strings.Cut(text, "e"); found && p.Style == LaTeX {
		power, _ := strconv.Atoi(exponent)
		return digits + ` \times 10^{` + strconv.Itoa(power) + "}", asProduct
	}
	return text, asAtom
}
