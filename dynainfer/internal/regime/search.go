package regime

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Found is the division with the least score.
type Found struct {
	Segments [][]cluster.Segment // of each series
	// Weights holds each regime's rates, as [channel, feature], for the features z, u and 1.
	Weights  []kernels.Matrix64
	Evidence cluster.Evidence
	// Gain is the deviance for each value that the changes save, against a regime for each series.
	Gain float64
	// Error is the mean square of a step's, with an allowance for the weights.
	Error float64
}

// search holds a labelling. Rows outside its segments have no regime yet.
type search struct {
	*table
	columns  kernels.Matrix64
	charge   float64 // for a change
	segments [][]cluster.Segment
	regimes  []sums
}

// Find starts from a regime for each of many windows, and alternates merging them with the paper's
// loop. It returns the count that is wanted, or else the best; or nil if halted, or if too much is missing.
func Find(all []series.Series, step float64, wanted int, charge float64, halted func() bool) *Found {
	s := &search{table: newTable(all, step), charge: charge}
	measured := s.sum(0, s.rows.Rows).count()
	if 2*measured < float64(s.rows.Rows) {
		return nil
	}
	s.columns = num.ZeroMatrix(s.columns, s.rows.Cols, s.rows.Rows)
	for at, v := range s.rows.Data {
		s.columns.Row(at % s.rows.Cols)[at/s.rows.Cols] = v
	}
	var best *search
	evidence := cluster.Evidence{}
	for s.startFromWindows(); len(s.regimes) > max(wanted, 1); {
		if s.merge(max(wanted, 1)); halted() {
			return nil
		}
		for pass := 0; pass < tuning.RegimePasses && len(s.regimes) <= tuning.MostRegimes; pass++ {
			s.assign()
		}
		if n := len(s.regimes); n <= tuning.MostRegimes {
			if evidence[n] = s.score(); wanted > 0 || evidence.Best() == n {
				best = new(*s)
			}
		}
	}
	if best == nil || !num.Finite(evidence[len(best.regimes)].Total()) {
		return nil
	}
	return best.found(evidence, measured, step)
}

func (s *search) startFromWindows() {
	type window struct{ series, from, to int }
	var windows []window
	for i, end := range s.starts[1:] {
		length := end - s.starts[i]
		for k, n := 0, max(length/tuning.Window, 1); k < n; k++ {
			windows = append(windows, window{i, length * k / n, length * (k + 1) / n})
		}
	}
	s.segments = make([][]cluster.Segment, len(s.starts)-1)
	for env, at := range num.Spread(len(windows), tuning.MostWindows) {
		w := windows[at]
		s.segments[w.series] = append(s.segments[w.series], cluster.Segment{From: w.from, To: w.to, Env: env})
	}
	s.update()
}

func (s *search) sumOf(series int, segment cluster.Segment) sums {
	return s.sum(s.starts[series]+segment.From, s.starts[series]+segment.To)
}

// update sums the rows of each regime, and numbers those that have any by their first appearance.
func (s *search) update() {
	var order []int
	s.regimes = nil
	for i, own := range s.segments {
		for j, segment := range own {
			if own[j].Env = slices.Index(order, segment.Env); own[j].Env < 0 {
				own[j].Env, order, s.regimes = len(order), append(order, segment.Env), append(s.regimes, make(sums, len(s.prior)))
			}
			kernels.Axpy64(s.regimes[own[j].Env], 1, s.sumOf(i, segment))
		}
	}
}

// merge joins the cheapest pairs: several while there are many regimes, and then one.
func (s *search) merge(fewest int) {
	type pair struct {
		a, b int
		cost float64
	}
	var pairs []pair
	alone, into := num.Map(s.regimes, s.deviance), num.Filled(len(s.regimes), num.Absent)
	for a := range s.regimes {
		for b := range a {
			pairs = append(pairs, pair{a, b, s.deviance(s.regimes[a].plus(1, s.regimes[b])) - alone[a] - alone[b]})
		}
	}
	slices.SortStableFunc(pairs, func(p, q pair) int { return cmp.Compare(p.cost, q.cost) })
	left := num.Clamp(len(s.regimes)/tuning.FewLabels, 1, len(s.regimes)-fewest)
	for _, p := range pairs {
		if left > 0 && into[p.a] == num.Absent && into[p.b] == num.Absent {
			into[p.a], into[p.b], left = p.b, p.b, left-1
		}
	}
	s.segments = num.Map(s.segments, func(own []cluster.Segment) []cluster.Segment {
		return num.Map(own, func(segment cluster.Segment) cluster.Segment {
			if into[segment.Env] != num.Absent {
				segment.Env = into[segment.Env]
			}
			return segment
		})
	})
	s.update()
}

// assign finds the cheapest segments, and updates the regimes.
func (s *search) assign() {
	costs := num.Map(s.regimes, func(own sums) []float64 { return s.costs(own, s.columns) })
	s.segments = num.Map(num.UpTo(len(s.segments)), func(i int) []cluster.Segment {
		runs := cluster.Runs{Intervals: s.starts[i+1] - s.starts[i], Envs: len(costs)}
		runs.Starts = num.UpTo(runs.Intervals)
		for row := s.starts[i]; row < s.starts[i+1]; row++ {
			for _, own := range costs {
				runs.Costs = append(runs.Costs, own[row:][:1])
			}
		}
		segments, _ := runs.Segments(0, s.charge)
		return segments
	})
	s.update()
}

// score holds each segment out: it is the deviance of its rows, given the other segments of its regime.
func (s *search) score() (score cluster.Score) {
	whole := num.Map(s.regimes, s.deviance)
	for i, own := range s.segments {
		total := s.charge * float64(max(len(own)-1, 0))
		for _, segment := range own {
			total += whole[segment.Env] - s.deviance(s.regimes[segment.Env].plus(-1, s.sumOf(i, segment)))
		}
		score.Each = append(score.Each, total)
	}
	return score
}

func (s *search) found(evidence cluster.Evidence, measured, step float64) *Found {
	f, values := &Found{Segments: s.segments, Evidence: evidence}, measured*float64(s.channels)
	for i, end := range s.starts[1:] {
		f.Gain += s.deviance(s.sum(s.starts[i], end)) / values
	}
	for _, own := range s.regimes {
		u := s.factor(own)
		w, allowance := s.weights(u), (own.count()+float64(s.features))/max(own.count()-float64(s.features), 1)
		kernels.Axpy64(w.Data, 1, s.pooled.Data)
		kernels.Scale64(w.Data, 1/step, w.Data)
		f.Weights, f.Gain = append(f.Weights, w), f.Gain-s.deviance(own)/values
		for i := s.features; i < u.Rows; i++ {
			f.Error += math.Min(allowance, 2) * kernels.Dot64(u.Row(i)[i:], u.Row(i)[i:]) / values
		}
	}
	f.Gain -= s.charge * float64(len(slices.Concat(s.segments...))-len(s.segments)) / values
	return f
}
