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
		return "These are the model's polynomials, written out. They are no law: no term was tested for whether the data needs it."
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

// explanation returns the tables of the equations and of their parameters, or of measures.
func (b *builder) explanation() []table {
	x, err := b.Model.Explain()
	if err != nil || x.Kind == dynainfer.ByPolynomial {
		return nil
	}
	form := table{Title: "Equations", Head: cells("state", "rate"), Caption: Support(x)}
	for _, rate := range x.Form {
		form.Rows = append(form.Rows, append(cells(rate.Name), cell{Text: rate.Value.Text}))
	}
	for _, r := range x.Rivals {
		form.Caption += fmt.Sprintf(" It cannot rule out %s' = %s.", dynainfer.Spell(r.State).Text, r.Rate.Text)
	}
	values := table{Title: "What differs", Head: cells("quantity", "environment", "value", "95% interval"), Caption: Preamble(x) + " parameters.csv has every value."}
	row := func(name string, env cell, e dynainfer.Estimate) {
		values.Rows = append(values.Rows, slices.Concat(cells(name), []cell{env}, cells(Estimate(e))))
	}
	for _, env := range b.largest(mostEnvs) {
		for _, p := range slices.Concat(x.Environments[env].Parameters, x.Environments[env].Measures) {
			if !slices.Contains(x.Common, p.Name) {
				row(p.Name, b.envCell(env), p.Value)
			}
		}
	}
	slices.SortStableFunc(values.Rows, func(a, b []cell) int { return strings.Compare(a[0].Text, b[0].Text) })
	const mostRows = 60
	values.Rows = values.Rows[:min(len(values.Rows), mostRows)]
	for _, name := range x.Common {
		row(name, cell{Text: "all"}, x.Environments[0].Parameters.Get(name))
	}
	return []table{form, values}
}
