package formula

import (
	"regexp"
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

// NamePattern matches the names that need no quotes in an equation.
const NamePattern = `[\pL_][\pL\pN_]*`

var (
	bareName = regexp.MustCompile("^" + NamePattern + "$")
	// shortName is a letter with an optional index. SymPy has a use of its own for about
	// a thousand longer names, and for a few capitals.
	shortName = regexp.MustCompile(`^([A-Za-z])([0-9]*)$`)
	sympyName = regexp.MustCompile(`^(E1|[EINOQS])$`)

	latexEscapes = strings.NewReplacer(`\`, `\textbackslash{}`, "^", `\textasciicircum{}`, "~", `\textasciitilde{}`,
		"{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "_", `\_`, "%", `\%`)
)

// Name writes a user's name so that it stays a name, whatever it holds.
func (p Printer) Name(name string) string {
	short := shortName.FindStringSubmatch(name)
	switch {
	case p.Style == Plain && bareName.MatchString(name), p.Style == SymPy && short != nil && !sympyName.MatchString(name):
		return name
	case p.Style == Plain:
		return strconv.Quote(name)
	case p.Style == SymPy:
		quoted := strconv.Quote(name)
		return "Symbol('" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "')"
	case short == nil:
		return `\text{` + latexEscapes.Replace(strings.Join(strings.FieldsFunc(name, unicode.IsControl), " ")) + "}"
	case short[2] != "":
		return short[1] + "_{" + short[2] + "}"
	}
	return name
}
