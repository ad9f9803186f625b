package dynainfer

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/discover"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// Explain returns each environment's equations, if the model is a law, or a polynomial that is
// sparse or was asked for. For any other model it has only measures of the fitted curves.
func (m *Model) Explain() (*Explanation, error) {
	if !m.fitted() {
		return nil, errNoModel
	}
	x, low, high := &Explanation{Kind: ByMeasures}, m.bound(false), m.bound(true)
	x.Range = tableOf(m.channels, func(c int) [2]float64 { return [2]float64{low[c], high[c]} })
	x.Environments = num.Map(m.names, func(name string) Explained { return Explained{Name: name} })
	switch {
	case m.core.Arch.Equation != nil:
		m.explainLaw(x, low, high)
	case m.measures == nil && m.core.CanExpand(m.core.Scaling):
		x.Kind = ByPolynomial
		for env := range x.Environments {
			x.Environments[env].Equations = m.formulas(m.core.Expand(m.core.Scaling, env), nil)
		}
	default:
		for env, measures := range m.measures {
			x.Environments[env].Measures = num.Map(measures, measure.named)
		}
	}
	return x, nil
}

// bound returns the least or the greatest value of each channel in all the data that the
// model has learned from.
func (m *Model) bound(greatest bool) []float64 {
	sc := m.core.Scaling
	return num.Map(num.UpTo(sc.Channels), func(c int) float64 {
		values := []float64{sc.Low[c], sc.High[c]}
		for _, r := range m.core.Calibration.Ranges {
			values = append(values, r.Low[c], r.High[c])
		}
		if greatest {
			return sc.Restore(slices.Max(values), c)
		}
		return sc.Restore(slices.Min(values), c)
	})
}

func (m *Model) explainLaw(x *Explanation, low, high []float64) {
	const mostWithFixedPoints = 100 // environments, since each takes a search
	eq, a := m.core.Arch.Equation, &m.core.Arch
	x.Kind, x.Form = ByLaw, m.formulas(eq.Rates, parameterNames(eq))
	assigned := func(a formula.Assignment) Named[Formula] {
		return Named[Formula]{m.variables()[a.State], m.formula(a.Value, parameterNames(eq))}
	}
	x.Starts, x.Measured = num.Map(eq.Starts, assigned), num.Map(eq.Readouts, assigned)
	for env := range x.Environments {
		e, values := &x.Environments[env], m.core.ValuesOf(env)
		var margins []float64
		if m.core.Calibration.Margins != nil {
			margins = m.core.Calibration.Margins[env]
		}
		rates := num.Map(eq.Rates, func(rate formula.Expr) formula.Expr { return rate.Substitute(nil, num.Map(values, formula.Number)) })
		e.Equations, e.Parameters = m.formulas(rates, nil), estimates(eq, num.Convert[float64](m.core.WeightsOf(env)), margins)
		if a.Inputs == 0 && a.Hidden == 0 && eq.Readouts == nil && len(a.Grid) == 0 && env < mostWithFixedPoints {
			e.FixedPoints = num.Map(formula.FixedPoints(rates, low, high), func(p formula.FixedPoint) FixedPoint {
				return FixedPoint{tableOf(m.channels, func(c int) float64 { return p.State[c] }), p.Stability, p.Period}
			})
		}
	}
	for i, p := range x.Environments[0].Parameters {
		if slices.ContainsFunc(x.Environments, func(e Explained) bool { return e.Parameters[i].Value.Value != p.Value.Value }) {
			x.Differing = append(x.Differing, p.Name)
		} else {
			x.Common = append(x.Common, p.Name)
		}
	}
	x.Rivals = num.Map(eq.Rivals, func(r model.Rival) Rival { return Rival{m.variables()[r.State], m.formula(r.Rate, nil)} })
}

func parameterNames(eq *model.Equation) []string {
	return num.Map(eq.Parameters, func(p formula.Parameter) string { return p.Name })
}

// estimates turns weights, and their margins if those are known, into parameters.
func estimates(eq *model.Equation, weights, margins []float64) Table[Estimate] {
	return tableOf(parameterNames(eq), func(i int) Estimate {
		p, margin := eq.Parameters[i], math.NaN()
		if margins != nil {
			margin = margins[i]
		}
		return Estimate{p.Value(weights[i]), p.Value(weights[i] - margin), p.Value(weights[i] + margin)}
	})
}

// individuals returns Result.Parameters.
func individuals(found *discover.Found) map[int]Table[Estimate] {
	eq := found.Model.Arch.Equation
	if eq == nil || len(eq.Differing()) == 0 {
		return nil
	}
	out := map[int]Table[Estimate]{}
	for i, own := range found.Individuals {
		all := estimates(eq, own.Weights, own.Margins)
		out[i] = num.Map(eq.Differing(), func(p int) Named[Estimate] { return all[p] })
	}
	return out
}

// variables names what the model's rates depend on: states, inputs, time, and a field's differences.
func (m *Model) variables() []string {
	var hidden []string
	if eq := m.core.Arch.Equation; eq != nil {
		hidden = eq.Hidden
	}
	names := slices.Concat(m.channels, hidden, m.inputs, m.covariates)
	if m.core.Scaling.Time {
		time := "t"
		for slices.Contains(names, time) {
			time += "_"
		}
		names = append(names, time)
	}
	for c := 0; len(m.core.Arch.Grid) > 0 && c < len(m.channels); c++ {
		names = append(names, num.Map(model.Differences, func(suffix string) string { return m.channels[c] + suffix })...)
	}
	return names
}

func (m *Model) formula(e formula.Expr, parameters []string) Formula {
	const shown, kept = 4, 7 // digits; the second is all that float32 has
	in := func(style formula.Style, digits int) string {
		return formula.Printer{Style: style, Variables: m.variables(), Parameters: parameters, Digits: digits}.Print(e)
	}
	return Formula{in(formula.Plain, shown), in(formula.SymPy, kept), in(formula.LaTeX, shown)}
}

func (m *Model) formulas(rates []formula.Expr, parameters []string) Table[Formula] {
	table := tableOf(m.variables()[:len(rates)], func(c int) Formula { return m.formula(rates[c], parameters) })
	if eq := m.core.Arch.Equation; eq != nil {
		for _, readout := range eq.Readouts {
			table = slices.DeleteFunc(table, func(row Named[Formula]) bool { return row.Name == m.variables()[readout.State] })
		}
	}
	return table
}

// Spell returns a name as an equation has it.
func Spell(name string) Formula {
	in := func(style formula.Style) string { return formula.Printer{Style: style}.Name(name) }
	return Formula{in(formula.Plain), in(formula.SymPy), in(formula.LaTeX)}
}
