package dynainfer

import (
	"cmp"
	"math"
	"slices"
)

// candidates lists the networks to compare, simplest first. They are general
// forms; the settings narrow the list, and the data's values do not.
func (f *fit) candidates() []architecture {
	s, grid := &f.settings, f.data.Grid
	a := architecture{
		States: f.scaling.Channels + max(s.Hidden, 0), Hidden: max(s.Hidden, 0), Inputs: f.scaling.inputs(), Grid: grid,
		Gain: cmp.Or(s.Gain, 1), Solver: cmp.Or(s.Solver, "rk4"), Substeps: cmp.Or(s.Substeps, 1),
		Model: s.Model, Code: cmp.Or(s.Code, 2), Walls: s.Edges == edgesWalls, custom: s.Network,
	}
	if f.only != nil {
		a = *f.only
	}
	if a.Model == LEADS {
		// LEADS starts from the labels that CoDA finds.
		a.Model, a.Code = CoDAL2, cmp.Or(a.Code, 2)
	}
	with := func(net string, width, degree int) architecture {
		out := a
		out.Net, out.Width, out.Degree = net, width, degree
		return out
	}
	switch {
	case f.only != nil:
		return []architecture{a}
	case s.Network != nil:
		return []architecture{with(netCustom, 0, 0)}
	case s.Net == netPaperMLP || s.Net == netPaperConv:
		return []architecture{with(s.Net, cmp.Or(s.Width, 64), 0)}
	case s.Net == netWaves:
		return []architecture{with(s.Net, 0, cmp.Or(s.Degree, 1))}
	case s.Net == netPaperFNO:
		a.Modes, a.Head = cmp.Or(s.Modes, 12), paperHead
		return []architecture{with(s.Net, cmp.Or(s.Width, 10), 0)}
	}
	var list []architecture
	if s.Net == netPoly || s.Net != netMLP && (s.Width == 0 || s.Degree > 0) && s.Start != startRandom {
		const mostTerms, mostQuadraticTerms = 1500, 10_000
		for _, degree := range slices.Compact([]int{cmp.Or(s.Degree, 1), cmp.Or(s.Degree, 2), cmp.Or(s.Degree, 3)}) {
			poly := with(netPoly, 0, degree)
			if terms := poly.monomials() * float64(a.States); len(list) == 0 || terms < mostTerms || degree == 2 && terms < mostQuadraticTerms {
				list = append(list, poly)
			}
		}
	}
	const mostPeriodic = 64
	if s.Net == "" && s.Width == 0 && s.Degree == 0 && len(grid) == 0 && a.States+a.Inputs <= mostPeriodic {
		list = append(list, with(netWaves, 0, 1))
	}
	if s.Net == netMLP || s.Net != netPoly && s.Degree == 0 {
		list = append(list, with(netMLP, cmp.Or(s.Width, 16*ceilDiv(a.States+a.Inputs, 12)), 0))
	}
	if s.Start == startRandom {
		list = list[len(list)-1:]
	}
	if len(grid) > 0 && s.Net != netPoly && s.Net != netMLP || s.Net == netReaction || s.Net == netFNO {
		return f.fieldCandidates(list)
	}
	for i := range list {
		list[i].Substeps = cmp.Or(s.Substeps, clamp(int(math.Ceil(f.scaling.Change/0.5)), 1, 4))
	}
	return list
}

// candidatesWith gives the candidates a number of hidden states.
func (f *fit) candidatesWith(hidden int) []architecture {
	list := f.candidates()
	for i := range list {
		list[i].States, list[i].Hidden = f.scaling.Channels+hidden, hidden
	}
	return list
}

// larger lists the ways to enlarge a network that the settings leave open. Each
// reports whether it applies.
func (f *fit) larger(envs int) []func(*architecture) bool {
	const longestCode, widest, highestDegree, mostTerms = 6, 64, 5, 400
	s := &f.settings
	if f.only != nil {
		return nil
	}
	return []func(*architecture) bool{
		func(a *architecture) bool {
			a.Code++
			return s.Code == 0 && a.Code <= min(longestCode, envs-1)
		},
		func(a *architecture) bool {
			// Two degrees at once, since an odd or even function gains nothing from one.
			if a.Degree == 3 || a.Net == netWaves {
				a.Degree += 2
				return s.Degree == 0 && a.Degree <= highestDegree && a.monomials()*float64(a.States) < mostTerms
			}
			a.Width *= 2
			return s.Width == 0 && a.Net == netMLP && a.Width <= widest
		},
	}
}
