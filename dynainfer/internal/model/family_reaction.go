package model

import (
	"cmp"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

// reaction is learned diffusion and drift on a grid, plus a pointwise network.
type reaction struct{}

const reactionName = "reaction"

func (reaction) Name() string      { return reactionName }
func (reaction) MostSubsteps() int { return tuning.MostStiffSubsteps }

func (f reaction) Candidates(r *Request) []Architecture {
	if r.Net == "" && len(r.Grid) == 0 {
		return nil
	}
	a := r.form(f)
	a.Solver, a.Substeps = cmp.Or(r.Solver, "midpoint"), cmp.Or(r.Substeps, tuning.FirstStiffSubsteps)
	if r.Degree == 0 && (r.Width > 0 || r.Single) {
		a.Width = r.firstWidth()
		return []Architecture{a}
	}
	// The richest polynomial that leaves room for a flux under Levenberg-Marquardt.
	for i, richer := range polynomials(a, r.Degree) {
		if i == 0 || richer.Degree < 3 || richer.Terms() < tuning.MostDifferenced*2/3 {
			a = richer
		}
	}
	if a.Check() == nil && a.Weights() <= tuning.MostDifferenced && !r.Single {
		a.Substeps = cmp.Or(r.Substeps, tuning.FirstFieldSubsteps)
	}
	return []Architecture{a}
}

func (reaction) Moves(r *Request) []Move {
	return []Move{
		{Afresh: true, Change: func(a *Architecture) bool { return switchOn(&a.Walls) && !r.Periodic }},
		{Afresh: true, Change: func(a *Architecture) bool { return switchOn(&a.Flux) && a.Weights() <= tuning.MostDifferenced }},
		{Change: func(a *Architecture) bool {
			return raiseDegree(r, 3, tuning.MostDifferenced).Change(a) && a.Weights() <= tuning.MostDifferenced
		}},
		{Costly: true, Change: func(a *Architecture) bool {
			polynomial := a.Degree > 0
			a.Degree, a.Width = 0, tuning.FirstWidth
			return polynomial && r.Degree == 0
		}},
	}
}

func switchOn(option *bool) (wasOff bool) {
	wasOff, *option = !*option, true
	return wasOff
}

func (reaction) local(a *Architecture) Family {
	if a.Degree > 0 {
		return poly{}
	}
	return mlp{}
}

func (f reaction) Check(a *Architecture) error { return cmp.Or(a.checkGrid(), f.local(a).Check(a)) }

func (f reaction) Build(a *Architecture) nn.Layer {
	in, out := a.Variables(), a.States
	l := nn.Sum(nn.Diffusion("diffusion", in, out, a.Grid, a.Walls), f.local(a).Build(a))
	if !a.Flux {
		return l
	}
	return nn.Sum(l, nn.Chain(
		nn.Monomials(in, 2),
		nn.Common(nn.Dense("flux", nn.MonomialCount(in, 2), out, nn.Linear)),
		nn.Diffusion("transport", out, out, a.Grid, a.Walls),
	))
}

func (f reaction) Describe(a *Architecture) string {
	text := "diffusion + " + f.local(a).Describe(a)
	if a.Flux {
		text += " + flux"
	}
	if a.Walls {
		text += ", walls"
	}
	return text
}
