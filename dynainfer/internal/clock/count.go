package clock

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// search fits rising counts, each partly from the one before, so that a count has the
// same groups whether it is given or found. It returns them all, and the chosen one.
func (f *fitting) search(base mixture, starts int) (tried []*mixture, best *mixture) {
	free := 0
	for _, u := range base.units {
		if u.fixed == num.Absent {
			free++
		}
	}
	first := max(f.pinned, 1)
	last := max(first, min(tuning.ClockMostEnvs, f.pinned+free, len(base.points)/3))
	if f.Envs > 0 {
		last = num.Clamp(f.Envs, first, max(first, f.pinned+free))
	}
	var previous *mixture
	for count := first; count <= last; count++ {
		if f.Envs > 0 && (count > tuning.ClockMostEnvs || f.halted()) {
			count = last
		}
		previous = f.fitCount(base, count, starts, previous)
		if tried = append(tried, previous); best == nil || f.Envs > 0 || previous.score < best.score {
			best = previous
		}
		if f.Envs == 0 && (count >= len(best.envs)+tuning.ClockPatience || f.halted()) {
			break
		}
	}
	return tried, best
}

// fitCount races starts from k-means in several metrics, half of them from the previous groups.
func (f *fitting) fitCount(base mixture, count, starts int, previous *mixture) (best *mixture) {
	random, views := num.Stream(f.Seed, num.ForLoops+count), base.views(previous)
	var seen [][]int
	for s := range starts {
		labels := num.Map(base.units, func(u unit) int { return u.fixed })
		if s%2 == 1 && previous != nil {
			labels = previous.labels()
		}
		base.kMeans(views[s/2%len(views)], labels, count, random)
		if slices.ContainsFunc(seen, func(other []int) bool { return agreement(labels, other, count) == 1 }) {
			continue
		}
		m := base.start(labels, count)
		if m.refine(tuning.ClockTrialSteps); best == nil || m.score < best.score {
			best = m
		}
		if seen = append(seen, labels); f.halted() {
			break
		}
	}
	best.refine(tuning.ClockFinalSteps)
	return best
}

// views returns the units' mean codes: in units of the floor, each part alone, and
// whitened by the scatter that the previous groups leave.
func (m *mixture) views(previous *mixture) (out [4][][]float64) {
	var roots [parts]cluster.Square
	if previous != nil {
		for part, precision := range previous.spread(m.points[0].doubt).precision {
			roots[part] = precision.Root().Data
		}
	}
	for _, u := range m.units {
		var own, white [parts][]float64
		for part, floor := range [parts]float64{tuning.ClockShapeFloor, tuning.ClockNoiseFloor / 4} {
			own[part] = make([]float64, len(m.spaces[part].Axes))
			for _, i := range u.members {
				kernels.Axpy64(own[part], 1/float64(len(u.members)), m.points[i].code[part])
			}
			if white[part] = own[part]; previous != nil {
				white[part] = roots[part].Apply(own[part])
			}
			floats.Scale(1/math.Sqrt(floor), own[part])
		}
		for v, own := range [][]float64{slices.Concat(own[:]...), slices.Concat(white[:]...), own[shape], own[noise]} {
			out[v] = append(out[v], own)
		}
	}
	return out
}

func distance(a, b []float64) (sum float64) {
	for k, v := range a {
		sum += (v - b[k]) * (v - b[k])
	}
	return sum
}

// kMeans completes and improves labels, some of which are Absent. Empty groups are seeded as in k-means++.
func (m *mixture) kMeans(x [][]float64, labels []int, count int, random *rand.Rand) {
	for range tuning.ClockTrialSteps + 1 {
		centres, sizes := make([][]float64, count), make([]float64, count)
		for u, label := range labels {
			if label != num.Absent {
				if sizes[label]++; centres[label] == nil {
					centres[label] = slices.Clone(x[u])
				}
				for k, v := range x[u] {
					centres[label][k] += (v - centres[label][k]) / sizes[label]
				}
			}
		}
		nearest := num.Filled(len(x), math.MaxFloat32)
		claim := func(e int) {
			for u, unit := range m.units {
				if d := distance(x[u], centres[e]); unit.fixed != num.Absent {
					nearest[u] = 0
				} else if d < nearest[u] || labels[u] == num.Absent {
					nearest[u], labels[u] = d, e
				}
			}
		}
		for e := range count {
			if sizes[e] > 0 {
				claim(e)
			}
		}
		for e := range count {
			if sizes[e] == 0 {
				centres[e] = x[least(num.Map(nearest, func(d float64) float64 { return random.ExpFloat64() / d }))]
				claim(e)
			}
		}
	}
}

// agreement is the share of units that stay with the bulk of their group, whichever way is less.
func agreement(a, b []int, count int) float64 {
	table := make([]int, count*count)
	for u := range a {
		table[a[u]*count+b[u]]++
	}
	rows, columns := 0, 0
	for e := range count {
		rows += slices.Max(table[e*count:][:count])
		columns += slices.Max(num.Map(num.UpTo(count), func(other int) int { return table[other*count+e] }))
	}
	return float64(min(rows, columns)) / float64(len(a))
}

// resample repeats the search without each of some parts of the free units, and returns the
// share of them that find each count.
func (f *fitting) resample(base mixture, count int) map[int]float64 {
	found, shares := num.Filled(tuning.ClockResamples, count), map[int]float64{}
	turns := series.RandomLabels(len(base.units), len(found), f.Seed)
	f.Pool.Run(len(found), func(_, r int) {
		part := base
		part.units = nil
		for u, unit := range base.units {
			if turns[u] != r || unit.fixed != num.Absent || len(base.units) <= count+1 {
				part.units = append(part.units, unit)
			}
		}
		if !f.halted() {
			_, own := f.search(part, tuning.ClockStarts/2)
			found[r] = len(own.envs)
		}
	})
	for _, own := range found {
		shares[own] += 1 / float64(len(found))
	}
	return shares
}

// gapless reports whether all groups are joined by stretches that are hardly thinner than they are.
func (m *mixture) gapless() bool {
	labels, joined := m.labels(), []int{0}
	for at := 0; at < len(joined); at++ {
		for b := range m.envs {
			if !slices.Contains(joined, b) && m.touch(labels, joined[at], b) {
				joined = append(joined, b)
			}
		}
	}
	return len(joined) == len(m.envs)
}

// touch counts two groups' points around each centre and midway, along the line that best parts them.
func (m *mixture) touch(labels []int, a, b int) bool {
	var thirds [3]float64
	for u, label := range labels {
		if label != a && label != b {
			continue
		}
		p := m.points[m.units[u].members[0]]
		along, length := 0.0, 0.0
		for part, precision := range m.spread(p.doubt).precision {
			line := plus(m.envs[b].Centres[part], -1, m.envs[a].Centres[part])
			along += kernels.Dot64(precision.Apply(line), plus(p.x[part], -1, m.envs[a].Centres[part]))
			length += precision.Form(line)
		}
		for k := range thirds {
			if math.Abs(along/length-float64(k)/2) < 0.2 {
				thirds[k]++
			}
		}
	}
	return thirds[1] > tuning.ClockGap*min(thirds[0], thirds[2])
}
