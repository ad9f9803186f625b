package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Estimate returns a value and its interval, with the digits that tell them apart.
func Estimate(e dynainfer.Estimate) (value, interval string) {
	digits := 4
	if needed := math.Log10(math.Abs(e.Value)/(e.High-e.Low)) + 2; needed > 4 {
		digits = int(min(needed, 7))
	}
	text := func(v float64) string { return strconv.FormatFloat(v, 'g', digits, 64) }
	if math.IsNaN(e.Low) {
		return text(e.Value), "unknown"
	}
	return text(e.Value), text(e.Low) + " to " + text(e.High)
}

// FixedPoint describes one in a few words.
func FixedPoint(p dynainfer.FixedPoint) string {
	var parts []string
	for _, x := range p.State {
		parts = append(parts, fmt.Sprintf("%s = %.4g", dynainfer.Spell(x.Name).Text, x.Value))
	}
	text := strings.Join(parts, ", ") + ": " + p.Stability
	if p.Period > 0 {
		text += fmt.Sprintf(", period %.4g", p.Period)
	}
	return text
}

// Preamble says in a sentence what an explanation holds.
func Preamble(x *dynainfer.Explanation) string {
	switch {
	case x.Kind == dynainfer.ByPolynomial:
		return "These are the model's polynomials, written out. They are no law: the data may not need every term."
	case x.Kind == dynainfer.ByLaw && x.Differing == nil:
		return "One set of equations describes all the data."
	case x.Kind == dynainfer.ByLaw:
		var names []string
		for _, name := range x.Differing {
			names = append(names, dynainfer.Spell(name).Text)
		}
		return fmt.Sprintf("The environments have the same equations, and differ in %s.", strings.Join(names, ", "))
	case slices.ContainsFunc(x.Environments, func(e dynainfer.Explained) bool { return e.Measures != nil }):
		return "The model is not an equation, so these are measures of its fitted curves, with 95% intervals over each environment's trajectories."
	}
	return "The model is not an equation, and holds no measures of its curves."
}

// Support says where the equations can be trusted.
func Support(x *dynainfer.Explanation) string {
	var parts []string
	for _, r := range x.Range {
		parts = append(parts, fmt.Sprintf("%s from %.4g to %.4g", dynainfer.Spell(r.Name).Text, r.Value[0], r.Value[1]))
	}
	return "The data supports the equations for " + strings.Join(parts, ", ") + "."
}
