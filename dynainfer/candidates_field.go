package dynainfer

import "cmp"

// fieldCandidates lists the networks for data on a grid: diffusion with a
// pointwise reaction, and an FNO with a forcing and without.
func (f *fit) fieldCandidates(pointwise []architecture) (list []architecture) {
	s := &f.settings
	if s.Net != netFNO {
		// The richest polynomial that Levenberg-Marquardt can take, or else the first.
		for i, a := range pointwise {
			a.Net, a.Solver, a.Substeps = netReaction, cmp.Or(s.Solver, "midpoint"), cmp.Or(s.Substeps, firstSubsteps)
			if i == 0 || a.Degree > 0 && (a.Degree < 3 || a.monomials()*float64(a.States) < mostDifferenced*2/3) {
				list = []architecture{a}
			}
		}
	}
	if a := pointwise[0]; s.Net == netFNO || s.Net == "" && !a.Walls && s.Degree == 0 {
		a.Net, a.Degree, a.Width, a.Modes, a.Head = netFNO, 0, cmp.Or(s.Width, max(12, 3*a.States)), cmp.Or(s.Modes, 6), 32
		// With two stages the forcing and the state can meet within a step.
		a.Solver, a.Code = cmp.Or(s.Solver, "midpoint"), cmp.Or(s.Code, 3)
		forced := a
		forced.Forced = true
		list = append(list, forced, a)
	}
	return list
}

const firstSubsteps = 64

func mostSubsteps(a *architecture) int {
	if a.Net == netReaction {
		return 512
	}
	return 8
}
