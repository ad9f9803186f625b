package model

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// Stating returns a user's equations, still without their parameters.
func Stating(b *formula.Bound, units Units) *Equation {
	return &Equation{Rates: b.Rates, Starts: b.Starts, Readouts: b.Readouts, Hidden: b.Hidden, Units: units}
}

// WithHidden returns the units with unmeasured states after the channels.
func (u Units) WithHidden(sc *series.Scaling, centres, scales []float64) Units {
	shifted := num.Map(num.UpTo(len(u.Values)), func(j int) formula.Expr { return formula.Var(j + len(scales)*min(1, j/sc.Channels)) })
	u.Values, u.Gains = num.Map(u.Values, func(e formula.Expr) formula.Expr { return e.Substitute(shifted, nil) }), slices.Clone(u.Gains)
	for i, scale := range scales {
		u.Values = slices.Insert(u.Values, sc.Channels+i, formula.Sum(formula.Number(centres[i]), formula.Product(formula.Number(scale), formula.Var(sc.Channels+i))))
		u.Gains = append(u.Gains, formula.Number(sc.TimeUnit/scale))
	}
	return u
}

// scaledValue returns what an assignment gives its state, all in scaled units. It undoes
// Values, which is a line or the exponential of one.
func (e *Equation) scaledValue(a formula.Assignment) formula.Expr {
	value := e.Scaled(a.Value, e.Parameters)
	at := func(z float64) float64 { return e.Values[a.State].Eval(num.Filled(len(e.Values), z), nil) }
	if e.Gains[a.State].Op != formula.OpNumber {
		log := func(e formula.Expr) formula.Expr { return formula.Of(formula.Log, e) }
		return formula.Div(log(formula.Div(value, formula.Number(at(0)))), formula.Number(log(formula.Number(at(1)/at(0))).Eval(nil, nil)))
	}
	return formula.Div(formula.Sum(value, formula.Number(-at(0))), formula.Number(at(1)-at(0)))
}

// Sets reports whether the equation gives any state a value, and not only a rate.
func (e *Equation) Sets() bool { return e != nil && len(e.Starts)+len(e.Readouts) > 0 }

// Corrections returns what the end of a step of length dt adds to each state: the starts if
// it is the opening, and then the readouts.
func (e *Equation) Corrections(g *lanes.Graph, variables, weights []lanes.Value, dt lanes.Value) []lanes.Value {
	zero, opened := g.Const(0), slices.Clone(variables)
	corrections := num.Filled(len(e.Rates), zero)
	for _, a := range e.Starts {
		jump := g.Sub(e.scaledValue(a).Trace(g, variables, weights), variables[a.State])
		corrections[a.State] = g.IfLess(zero, dt, g.IfLess(dt, g.Const(2*series.Instant), jump, zero), zero)
		opened[a.State] = g.Add(variables[a.State], corrections[a.State])
	}
	for _, a := range e.Readouts {
		corrections[a.State] = g.Sub(e.scaledValue(a).Trace(g, opened, weights), variables[a.State])
	}
	return corrections
}

// followReadouts sets their rates from those of the states, where the inputs stay level.
func (e *Equation) followReadouts(rates, variables, weights []float32) {
	const nudge = 1e-6
	for _, a := range e.Readouts {
		after := func(time float64) float64 {
			moved := num.Convert[float64](variables)
			for c, rate := range rates {
				moved[c] += time * float64(rate)
			}
			return e.scaledValue(a).Eval(moved, num.Convert[float64](weights))
		}
		rates[a.State] = float32((after(nudge) - after(-nudge)) / (2 * nudge))
	}
}
