package formula

import (
	_ "embed" // for sympyNames
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// NamePattern matches the names that need no quotes in an equation.
const NamePattern = `[\pL_][\pL\pN_]*`

// sympyNames are those that sympify, in SymPy 1.14, does not read as a symbol.
//
//go:embed sympy_names.txt
var sympyNames string

var (
	takenBySymPy = sync.OnceValue(func() []string { return strings.Fields(sympyNames) }) // sorted

	bareName   = regexp.MustCompile("^" + NamePattern + "$")
	pythonName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)
	// A name may end in digits, or in the axes of a field's difference.
	indexed = regexp.MustCompile(`^([A-Za-z]+)([0-9]*)(?:_([xy]{1,4}))?$`)
	greek   = strings.Fields("alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi psi omega")

	latexEscapes = strings.NewReplacer(`\`, `\textbackslash{}`, "^", `\textasciicircum{}`, "~", `\textasciitilde{}`,
		"{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "_", `\_`, "%", `\%`)
)

// Name writes a user's name so that it stays a name, whatever it holds.
func (p Printer) Name(name string) string {
	switch _, taken := slices.BinarySearch(takenBySymPy(), name); {
	case p.Style == LaTeX:
		return latexName(name)
	case p.Style == Plain && bareName.MatchString(name), p.Style == SymPy && pythonName.MatchString(name) && !taken:
		return name
	case p.Style == Plain:
		return strconv.Quote(name)
	}
	quoted := strconv.Quote(name)
	return "Symbol('" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "')"
}

func latexName(name string) string {
	parts := indexed.FindStringSubmatch(name)
	if parts == nil {
		return `\text{` + latexEscapes.Replace(strings.Join(strings.FieldsFunc(name, unicode.IsControl), " ")) + "}"
	}
	stem, index := parts[1], strings.Trim(parts[2]+","+parts[3], ",")
	if slices.Contains(greek, stem) {
		stem = `\` + stem
	} else if len(stem) > 1 {
		stem = `\text{` + stem + "}"
	}
	if index == "" {
		return stem
	}
	return stem + "_{" + index + "}"
}
