package flow

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/ode"
)

// implicitRate returns the mean rate over a linearly implicit step from x, as package ode defines
// it but with the exact Jacobian. Formulas have derivatives of any order, so the step has its own.
func implicitRate(g *lanes.Graph, m *ode.Tableau, h lanes.Value, x []lanes.Value, rate func(states []lanes.Value, when float64) []lanes.Value) []lanes.Value {
	first := rate(x, 0)
	w := lanes.Matrix(g.Jacobian(first, x))
	for i, row := range w {
		for j, slope := range row {
			row[j] = g.Mul(g.Mul(h, g.Const(-m.Gamma)), slope)
		}
		row[i] = g.Add(row[i], g.Const(1))
	}
	solve, stages, zero := g.Eliminate(w), []lanes.Matrix(nil), lanes.Zeros(len(x), 1)
	for i := range m.B {
		f, s := first, combine(g, zero, g.Const(1/m.Gamma), m.G[i], stages).Flat()
		if i > 0 {
			f = rate(combine(g, lanes.Rows(x, 1), h, m.A[i], stages).Flat(), m.C[i])
		}
		u := solve(num.Map(num.UpTo(len(x)), func(c int) lanes.Value { return g.Add(f[c], s[c]) }))
		stages = append(stages, lanes.Rows(num.Map(num.UpTo(len(x)), func(c int) lanes.Value { return g.Sub(u[c], s[c]) }), 1))
	}
	return combine(g, zero, g.Const(1), m.B, stages).Flat()
}
