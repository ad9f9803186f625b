package dynainfer

import (
	"context"
	"math"
	"slices"
)

// Evaluate forecasts each trajectory from its first samples, and scores the
// forecasts against the rest of the data.
func (m *Model) Evaluate(ctx context.Context, data *Dataset, q Query) (*Scores, error) {
	var scores *Scores
	err := m.ask(ctx, data, q, true, func(in *inquiry) { scores = in.evaluate() })
	return scores, err
}

// average is a mean in the making.
type average struct{ sum, count float64 }

func (a *average) add(v float64)        { a.sum, a.count = a.sum+v, a.count+1 }
func (a *average) merge(other *average) { a.sum, a.count = a.sum+other.sum, a.count+other.count }
func (a *average) mean() float64        { return a.sum / max(a.count, 1) }

// tally holds the errors of some forecasts.
type tally struct {
	squares, relative, after, lastValue average
	scaled                              []average // squares by channel, in scaled units
	outOfRange                          bool
}

func (t *tally) merge(other *tally) {
	t.squares.merge(&other.squares)
	t.relative.merge(&other.relative)
	t.after.merge(&other.after)
	t.lastValue.merge(&other.lastValue)
	t.scaled = append(t.scaled, make([]average, len(other.scaled)-len(t.scaled))...)
	for c := range other.scaled {
		t.scaled[c].merge(&other.scaled[c])
	}
}

// tallies scores a block, in one tally for each verdict.
func (in *inquiry) tallies(block []verdict) []tally {
	m, out := in.m, make([]tally, len(block))
	times := func(source int) []float64 { return in.data.Trajectories[source].Times }
	rollouts := in.project(block, times, true)
	forecasts := rollouts
	if slices.ContainsFunc(block, func(v verdict) bool { return m.followsPrefix(&v) && v.prefix < len(times(v.s.source)) }) {
		forecasts = in.project(block, times, false)
	}
	in.engine.each(len(block), func(_ *worker, i int) {
		t, tr := tally{scaled: make([]average, len(m.channels))}, &in.data.Trajectories[block[i].s.source]
		rollout, forecast := m.restore(rollouts[i].s, rollouts[i].path), m.restore(forecasts[i].s, forecasts[i].path)
		size := len(tr.States) / len(tr.Times)
		last := filled(size, math.NaN())
		for j, want := range tr.States {
			if math.IsNaN(want) {
				continue
			}
			c := j % size / m.scaling.Points
			t.squares.add(square(want - rollout[j]))
			t.relative.add(min(math.Abs((want-rollout[j])/(want+1e-8)), maxMagnitude))
			t.scaled[c].add(square(m.scaling.state(want, c) - m.scaling.state(rollout[j], c)))
			if j < block[i].prefix*size {
				last[j%size] = want
			} else if !math.IsNaN(last[j%size]) {
				t.after.add(square(want - forecast[j]))
				t.lastValue.add(square(want - last[j%size]))
			}
		}
		t.outOfRange = m.leavesRange(&forecasts[i])
		out[i] = t
	})
	return out
}

func square(v float64) float64 { return v * v }

func (in *inquiry) evaluate() *Scores {
	var total tally
	scores, envs := &Scores{}, make([]int, len(in.data.Trajectories))
	in.each(func(block []verdict) {
		for i, t := range in.tallies(block) {
			total.merge(&t)
			envs[block[i].s.source], scores.Prefix = block[i].Env, max(scores.Prefix, block[i].prefix)
			if t.outOfRange {
				scores.OutOfRange++
			}
			if block[i].Unexplained {
				scores.Unexplained++
			}
		}
	})
	scores.MSE, scores.MAPE = total.squares.mean(), 100*total.relative.mean()
	scores.AfterMSE, scores.LastValueMSE, scores.ARI = total.after.mean(), total.lastValue.mean(), in.data.agreement(envs)
	return scores
}

// agreement returns the adjusted Rand index against the true labels, if there are any.
func (d *Dataset) agreement(envs []int) *float64 {
	if !d.Labelled() {
		return nil
	}
	labels := make([]string, len(envs))
	for i := range labels {
		labels[i] = d.Trajectories[i].Label
	}
	index := ARI(labels, envs)
	return &index
}

// ARI returns the adjusted Rand index of two labellings of the same items: 1 if
// they group them alike, and about 0 if they agree only by chance. It panics if
// their lengths differ.
func ARI[A, B comparable](a []A, b []B) float64 {
	if len(a) != len(b) {
		panic("dynainfer: labellings of different lengths")
	}
	type both struct {
		a A
		b B
	}
	inA, inB, inBoth := map[A]int64{}, map[B]int64{}, map[both]int64{}
	var pairsA, pairsB, pairsBoth int64
	for i := range a {
		key := both{a[i], b[i]}
		pairsA, pairsB, pairsBoth = pairsA+inA[a[i]], pairsB+inB[b[i]], pairsBoth+inBoth[key]
		inA[a[i]]++
		inB[b[i]]++
		inBoth[key]++
	}
	if pairsA == pairsBoth && pairsB == pairsBoth {
		return 1
	}
	n := float64(len(a))
	chance := float64(pairsA) * float64(pairsB) / (n * (n - 1) / 2)
	return (float64(pairsBoth) - chance) / (float64(pairsA+pairsB)/2 - chance)
}
