package model

import (
	"cmp"
	"path"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// reaction is learned diffusion and drift on a grid, plus a pointwise network. Hidden states are the
// velocities of the first channels, whose accelerations it then gives.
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
	if a.Hidden > 0 { // a wave grows under the midpoint rule
		a.Solver = cmp.Or(r.Solver, "rk4")
	}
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
		{Afresh: true, Extends: true, Change: func(a *Architecture) bool { return switchOn(&a.Flux) && a.Weights() <= tuning.MostDifferenced }},
		// Such equations are mostly stirred by a flux, which gains nothing until they have both.
		{Afresh: true, Extends: true, Change: func(a *Architecture) bool {
			if a.Flux = true; !switchOn(&a.Fourth) || a.Walls {
				return false
			}
			a.Flux = a.Weights() <= tuning.MostDifferenced
			return a.Weights() <= tuning.MostDifferenced
		}},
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

func (f reaction) Check(a *Architecture) error {
	if a.Fourth && a.Walls {
		return fault.Setting("edges", "fourth derivatives need a periodic grid")
	}
	return cmp.Or(a.checkGrid(), f.local(a).Check(a))
}

func (f reaction) Build(a *Architecture) nn.Layer {
	if a.Hidden == 0 {
		return f.firstOrder(a)
	}
	// The network takes the velocities as inputs, and they diffuse too.
	inner, measured := *a, a.States-a.Hidden
	inner.States, inner.Hidden, inner.Inputs = measured, 0, a.Inputs+a.Hidden
	velocities := nn.Channels(a.Variables(), num.Map(num.UpTo(a.Hidden), func(c int) int { return measured + c }))
	given, moved, damped := num.Filled(a.States, num.Absent), num.Filled(a.States, num.Absent), num.Filled(a.States, num.Absent)
	copy(given, num.UpTo(measured))
	for c := range a.Hidden {
		given[c], given[measured+c], moved[c], damped[measured+c] = num.Absent, c, measured+c, c
	}
	return nn.Sum(
		nn.Chain(f.firstOrder(&inner), nn.Channels(measured, given)),
		nn.Channels(a.Variables(), moved),
		nn.Chain(velocities, nn.Diffusion("damping", a.Hidden, a.Hidden, a.Grid, a.Walls), nn.Channels(a.Hidden, damped)),
	)
}

func (f reaction) firstOrder(a *Architecture) nn.Layer {
	in, out := a.Variables(), a.States
	// Each further stencil acts on one more Laplacian. The last mostly corrects the one before.
	stencil := func(in int, names ...string) (l nn.Layer) {
		for i, name := range slices.Backward(names) {
			channels := out
			if i == 0 {
				channels = in
			}
			if own := nn.Diffusion(name, channels, out, a.Grid, a.Walls); l == nil {
				l = own
			} else {
				l = nn.Sum(own, nn.Chain(nn.Laplacian(channels, out, a.Grid), l))
			}
		}
		return l
	}
	spreading, carrying := []string{"diffusion"}, []string{"transport"}
	if a.Fourth {
		spreading, carrying = append(spreading, "fourth", "sixth"), append(carrying, "transport4")
	}
	l := nn.Sum(stencil(in, spreading...), f.local(a).Build(a))
	if !a.Flux {
		return l
	}
	return nn.Sum(l, nn.Chain(nn.Monomials(in, 2), nn.Common(nn.Dense("flux", nn.MonomialCount(in, 2), out, nn.Linear)), stencil(out, carrying...)))
}

func (f reaction) Describe(a *Architecture) string {
	text := "diffusion + " + f.local(a).Describe(a)
	if a.Flux {
		text += " + flux"
	}
	if a.Fourth {
		text += " + fourth order"
	}
	if a.Walls {
		text += ", walls"
	}
	return text
}

func (p Placed) inStencil() bool { return stencils["diffusion"+path.Ext(p.Name)] != nil }

// LooseWeights counts those of LoosenStencils in which environments may differ.
func (b *Base) LooseWeights() (n int) {
	for _, p := range b.SharedParams {
		if p.kind == hyperKind && p.inStencil() {
			n += p.Size() / b.Code
		}
	}
	return n
}

// LoosenStencils lowers the prior's precision of each weight that multiplies a difference. Those of a
// smooth field are small, so the weight is large, and noise would leave it to the prior.
func (d *Dynamics) LoosenStencils(precision []float64) {
	loosen := func(params []Placed, part []float64) {
		for _, p := range params {
			if p.inStencil() {
				own := part[p.At:][:p.Size()]
				kernels.Scale64(own, num.Square(tuning.TypicalDifference), own)
			}
		}
	}
	loosen(d.SharedParams, precision)
	for env := range d.Envs {
		loosen(d.OwnParams, precision[d.Shared+env*d.Own:])
	}
}
