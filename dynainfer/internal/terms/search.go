package terms

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// propose searches each rate in turn.
func (l *linearisation) propose(w Weighing) Proposal {
	p := Proposal{Law: make(Law, len(l.rates)), Ratio: 1}
	if l.values == 0 {
		return p
	}
	for state, q := range l.rates {
		s := &search{quadratic: q, floor: w.Floor, evidence: max(w.Discount*l.values, tuning.LawEvidence), seen: map[string]scored{}}
		finalists := slices.Concat(
			s.beam(func(g *group) bool { return g.kind == Powers }),
			s.beam(func(g *group) bool { return g.inner == nil }),
			s.beam(func(*group) bool { return true }),
		)
		chosen, near := s.choose(finalists)
		l.moved = 0
		p.Law[state], p.Ratio = l.entries(state, chosen.support), p.Ratio*chosen.squares/l.squares
		p.moved = max(p.moved, l.moved)
		for _, rival := range s.rivals(chosen, near) {
			if rate := average(l.entries(state, rival)); rate.Check(math.MaxInt, 0) == nil {
				p.Rivals = append(p.Rivals, model.Rival{State: state, Rate: rate})
			}
		}
	}
	return p
}

// search is that of one rate.
type search struct {
	*quadratic
	floor, evidence float64
	seen            map[string]scored // by the beam
}

type scored struct {
	support
	squares, score float64
}

func byScore(a, b scored) int { return cmp.Compare(a.score, b.score) }

func (s *search) deviance(squares float64) float64 {
	return s.evidence * math.Log(squares/s.values+s.floor)
}

// charge is that of a support, or with tied set what it would be if nothing differed.
func (s *search) charge(of support, tied bool) (sum float64) {
	for _, p := range of {
		if tied {
			p.own = 0
		}
		sum += chargeOf(s.groups[p.group].Term, bits.OnesCount(p.own), len(s.envs), s.evidence)
	}
	return sum
}

func (s *search) score(of support) scored {
	squares := s.attainable(of)
	return scored{of, squares, s.deviance(squares) + s.charge(of, false)}
}

// loose and tight return a group with as much, and as little, of its own as it can have.
func (s *search) loose(group int) pick {
	if len(s.envs) == 1 || s.groups[group].tied {
		return pick{group: group}
	}
	return pick{group, 1<<s.groups[group].columns() - 1}
}

func (s *search) tight(group int) pick {
	p := pick{group: group}
	for k := range s.groups[group].inner {
		if s.groups[group].differs(k) {
			p.own |= 2 << k
		}
	}
	return p
}

// admits reports whether a group may join a support. Two of one form would only stand in
// for one with other constants.
func (s *search) admits(to support, group int) bool {
	return len(to) < tuning.MostRateTerms && !slices.ContainsFunc(to, func(p pick) bool { return s.groups[p.group].form == s.groups[group].form })
}

// bound scores a support with all coefficients own and none charged for, which no way of
// tying them can beat. It also returns a key of the groups.
func (s *search) bound(of support) (scored, string) {
	var bytes []byte
	for _, p := range of {
		bytes = binary.AppendUvarint(bytes, uint64(p.group))
	}
	key := string(bytes)
	known, ok := s.seen[key]
	if !ok {
		known = scored{support: of, squares: s.attainable(of)}
		known.score = s.deviance(known.squares) + s.charge(of, true)
		s.seen[key] = known
	}
	return known, key
}

// beam keeps the best few supports of each number of columns, and tries additions and
// removals on each until none is new. It returns those that it kept.
func (s *search) beam(allowed func(*group) bool) []scored {
	type member struct {
		scored
		expanded bool
	}
	var levels [][]member
	offered, best := map[string]bool{}, scored{score: math.Inf(1)}
	size := func(of support) (n int) {
		for _, p := range of {
			n += s.groups[p.group].columns()
		}
		return n
	}
	offer := func(of support) {
		c, key := s.bound(of)
		if offered[key] || of != nil && math.IsInf(c.squares, 1) {
			return
		}
		if offered[key] = true; c.score < best.score {
			best = c
		}
		n := size(of)
		levels = append(levels, make([][]member, max(0, n+1-len(levels)))...)
		at, _ := slices.BinarySearchFunc(levels[n], c, func(m member, c scored) int { return byScore(m.scored, c) })
		levels[n] = slices.Insert(levels[n], at, member{scored: c})
		levels[n] = levels[n][:min(len(levels[n]), tuning.BeamWidth)]
	}
	offer(nil)
	if !slices.ContainsFunc(s.present, func(g int) bool { return !allowed(&s.groups[g]) }) {
		offer(num.Map(slices.Sorted(slices.Values(s.present)), s.loose))
	}
	for n := 0; n < len(levels) && n < size(best.support)+tuning.BeamPatience; n++ {
		at := slices.IndexFunc(levels[n], func(m member) bool { return !m.expanded })
		if at < 0 {
			continue
		}
		from := levels[n][at].scored
		levels[n][at].expanded, n = true, -1
		for i := range from.support {
			offer(from.without(i))
		}
		// No addition helps a support whose charges alone put it behind.
		if s.charge(from.support, true)+s.deviance(best.squares) < best.score+tuning.BeamPatience*math.Log(s.evidence) {
			for _, group := range s.shortlist(from.support, allowed) {
				offer(from.with(s.loose(group)))
			}
		}
	}
	return num.Map(slices.Concat(levels...), func(m member) scored { return m.scored })
}

// shortlist returns the groups whose first column would gain most.
func (s *search) shortlist(to support, allowed func(*group) bool) (list []int) {
	gains := s.gains(to)
	gain := func(group int) float64 { return gains[s.groups[group].at] }
	for i := range s.groups {
		if len(list) == tuning.Shortlist && !(gain(i) > gain(list[len(list)-1])) || !allowed(&s.groups[i]) || !s.admits(to, i) {
			continue
		}
		at, _ := slices.BinarySearchFunc(list, i, func(a, b int) int { return cmp.Compare(gain(b), gain(a)) })
		list = slices.Insert(list, at, i)
		list = list[:min(len(list), tuning.Shortlist)]
	}
	return list
}

// tie decides which constants are common, from both extremes.
func (s *search) tie(of support) scored {
	descend := func(start func(group int) pick) scored {
		best := s.score(num.Map(of, func(p pick) pick { return start(p.group) }))
		for from := (scored{score: math.Inf(1)}); best.score < from.score && len(s.envs) > 1; {
			from = best
			for i, p := range from.support {
				for k := range s.groups[p.group].columns() {
					changed := slices.Clone(from.support)
					if changed[i].own ^= 1 << k; !s.tight(p.group).owns(k) && s.loose(p.group).owns(k) {
						best = slices.MinFunc([]scored{best, s.score(changed)}, byScore)
					}
				}
			}
		}
		return best
	}
	return slices.MinFunc([]scored{descend(s.tight), descend(s.loose)}, byScore)
}

// choose ties the finalists that could win, and improves the best by single additions,
// removals and swaps. It also returns the supports that it came across.
func (s *search) choose(finalists []scored) (best scored, near []scored) {
	for i, c := range finalists {
		finalists[i].score = s.deviance(c.squares) + s.charge(c.support, true)
	}
	slices.SortStableFunc(finalists, byScore)
	finalists = slices.CompactFunc(slices.Clone(finalists), func(a, b scored) bool { return slices.Equal(a.support, b.support) })
	best = s.tie(finalists[0].support)
	for _, c := range finalists[1:min(len(finalists), tuning.BeamWidth*tuning.BeamPatience)] {
		if c.score < best.score+tuning.RivalMargin {
			near = append(near, best, s.tie(c.support))
			best = slices.MinFunc(near, byScore)
		}
	}
	for from := (scored{score: math.Inf(1)}); best.score < from.score; {
		from = best
		for i := -1; i < len(from.support); i++ {
			rest, own := from.support, uint(0)
			if i >= 0 {
				rest, own = from.without(i), from.support[i].own&1
				near = append(near, s.score(rest))
			}
			for group := range s.groups {
				if p := s.tight(group); s.admits(rest, group) {
					p.own |= own
					if c := s.score(rest.with(p)); c.score < from.score+2*tuning.RivalMargin {
						near = append(near, c)
					}
				}
			}
		}
		if better := slices.MinFunc(append(near, from), byScore); better.score < from.score {
			best = slices.MinFunc([]scored{better, s.tie(better.support)}, byScore)
		}
	}
	return best, near
}

// rivals returns other forms, no longer than the best, that the data does not rule out.
func (s *search) rivals(best scored, near []scored) (out []support) {
	forms := func(of support) []string {
		return slices.Sorted(slices.Values(num.Map(of, func(p pick) string { return s.groups[p.group].form })))
	}
	slices.SortStableFunc(near, byScore)
	for _, c := range near {
		known := slices.ContainsFunc(append(out, best.support), func(other support) bool { return slices.Equal(forms(other), forms(c.support)) })
		if !known && len(out) < tuning.MostRivals && len(c.support) <= len(best.support) && s.deviance(c.squares) < s.deviance(best.squares)+tuning.RivalMargin {
			out = append(out, c.support)
		}
	}
	return out
}
