package dynainfer

import "cmp"

// fieldCandidates lists the networks for data on a grid: diffusion with each of
// the pointwise reactions, and an FNO with a forcing.
func (f *fit) fieldCandidates(pointwise []architecture) (list []architecture) {
	s := &f.settings
	for _, a := range pointwise {
		if s.Net == netFNO || a.Degree > 0 && a.Degree < 3 && len(pointwise) > 1 {
			continue
		}
		a.Net, a.Solver, a.Substeps = netReaction, cmp.Or(s.Solver, "midpoint"), cmp.Or(s.Substeps, 16)
		list = append(list, a)
		if a.Walls = true; s.Edges == "" && len(list) == 1 {
			list = append(list, a)
		}
	}
	if a := pointwise[0]; s.Net == netFNO || s.Net == "" && !a.Walls {
		a.Net, a.Degree, a.Width, a.Modes, a.Head = netFNO, 0, cmp.Or(s.Width, 10), cmp.Or(s.Modes, 6), 32
		a.Solver, a.Code = cmp.Or(s.Solver, "euler"), cmp.Or(s.Code, 3)
		list = append(list, a)
	}
	return list
}

func mostSubsteps(a *architecture) int {
	if a.Net == netReaction {
		return 128
	}
	return 8
}
