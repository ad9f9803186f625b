package loss

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// filter runs the smoother on a block of tracks, one in each lane.
type filter struct {
	smooth.Posterior // of one of these two
	full             smooth.Smoother
	diagonal         smooth.Diagonal
	sweep            flow.Sweep
	batch            flow.Batch
	transition       num.Lanes[float32]

	tracks []*Track
	series []*series.Series
	owns   [][]float32 // each lane's parameters
	cells  []float64   // scratch, laid out as one track's X
}

// take makes the chosen pairs the block.
func (f *filter) take(d *model.Dynamics, pairs []Pair, chosen []int) {
	f.tracks, f.owns = f.tracks[:0], f.owns[:0]
	for _, i := range chosen {
		f.tracks, f.owns = append(f.tracks, pairs[i].Track), append(f.owns, d.OwnPart(pairs[i].Env))
	}
}

// read takes in the tracks' present estimates.
func (f *filter) read(a *model.Architecture, n *Noise) {
	f.series = f.series[:0]
	for _, t := range f.tracks {
		f.series = append(f.series, &t.Series)
	}
	f.batch.Set(f.series)
	if f.Posterior = (smooth.Posterior{Problem: &f.full.Problem, States: &f.full}); n.Diagonal {
		f.Posterior = smooth.Posterior{Problem: &f.diagonal.Problem, States: &f.diagonal}
	}
	f.Reset(a.States, f.batch.Intervals, len(f.tracks))
	for lane, t := range f.tracks {
		for c := range a.States {
			if c < a.States-a.Kept() {
				f.readChannel(lane, t, c, c >= a.States-a.Hidden, n)
			} else {
				f.readLevel(lane, t, c, a, n)
			}
		}
		f.End(lane, t.Intervals())
	}
}

// readLevel takes in an offset, a true state or a memory, of which only the start has a prior.
func (f *filter) readLevel(lane int, t *Track, c int, a *model.Architecture, n *Noise) {
	mean, variance, channel := float32(0), float64(tuning.LevelVariance), c-(a.States-a.Kept())
	if a.Drift {
		mean, variance = t.guess[c], tuning.DriftSteps*n.Model[channel]+n.Measurement[channel]
	} else if a.Delay != nil { // a smooth past has little of the higher polynomials
		mean, variance, channel = t.guess[c], variance/num.Square(float64(1+channel)), a.Delay.Channel
	}
	f.Measure(lane, 0, c, float64(mean-t.Z[c]), variance)
	for k, dt := range t.DT {
		f.Measure(lane, k+1, c, 0, t.levelVariance())
		f.Step(lane, k, c, float64(t.Z[k*t.Size+c])-float64(t.Z[(k+1)*t.Size+c]), t.Factor(n, channel, t.Z[k*t.Size+channel])*n.Process(c, dt))
	}
}

// levelVariance ties such a state to its last estimate, as loosely in all as a missing cell is.
func (t *Track) levelVariance() float64 { return tuning.VagueVariance * float64(max(t.Intervals(), 1)) }

// LevelCost is what those ties add to a misfit's LogDet for each level, although they are no data.
func (t *Track) LevelCost() float64 { return float64(t.Intervals()) * math.Log(t.levelVariance()) }

func (f *filter) readChannel(lane int, t *Track, c int, hidden bool, n *Noise) {
	length, process := float32(0), 0.0
	for k, cell := 0, c; cell < len(t.Z); k, cell = k+1, cell+t.Size {
		z := float64(t.Z[cell])
		switch x := t.X[cell]; {
		case t.Held(k) || hidden && n.Untied || !hidden && (num.IsMissing(x) || t.dismissed(cell)):
			f.Measure(lane, k, c, 0, tuning.VagueVariance)
		case hidden:
			f.Measure(lane, k, c, float64(t.guess[cell])-z, tuning.GuessVariance)
		default:
			f.Measure(lane, k, c, float64(x)-z, t.Factor(n, c, t.Z[cell])*n.Measurement[c]+float64(t.Excess[cell]))
		}
		if k == len(t.DT) {
			return
		}
		next, variance := t.Z[cell+t.Size], float64(tuning.VagueVariance)
		// A diagonal filter does not know how fast it loses its way, so it does not bridge what is held out.
		if dt := t.DT[k]; dt > 0 && (!n.Diagonal || !t.Held(k+1)) {
			if dt != length {
				length, process = dt, n.Process(c, dt)
			}
			variance = process * t.Factor(n, c, (t.Z[cell]+next)/2)
		}
		f.Step(lane, k, c, z-float64(next), variance)
	}
}

// run filters what read took in, under each lane's parameters or one for all. Unless
// keep is set, it finds only the misfits.
func (f *filter) run(w *flow.Worker, d *model.Dynamics, owns [][]float32, keep bool) {
	if f.isDiagonal() {
		f.sweep.Begin(w, d, owns, &f.batch)
		f.diagonal.Filter(&f.sweep)
		return
	}
	w.Transitions(&f.transition, d, owns, &f.batch)
	f.full.Filter(&f.transition, keep)
}

func (f *filter) isDiagonal() bool { return f.Problem == &f.diagonal.Problem }

func (f *filter) solve(information bool) {
	if f.isDiagonal() {
		f.diagonal.Solve(&f.sweep, information)
	} else {
		f.full.Solve(information)
	}
}

func (f *filter) misfit(lane int) (m Misfit) {
	m.Squares, m.LogDet = f.Cost(lane)
	return m
}

// blocksOf divides n tracks among filters. Those of like length go together, since a
// block takes as long as its longest.
func blocksOf(d *model.Dynamics, n int, track func(int) *Track) (blocks [][]int) {
	order := num.UpTo(n)
	slices.SortStableFunc(order, func(a, b int) int { return track(b).Intervals() - track(a).Intervals() })
	most := lanes.Width
	if !flow.OnLanes(d.Base) {
		// Here each track costs by itself, so smaller blocks serve more cores.
		const fewest, blocks = 8, 16
		most = num.Clamp(n/blocks, fewest, most)
	}
	const mostEntries = 1 << 21 // of the transitions of one block
	perCell := d.Arch.States
	if Diagonal(d.Base) {
		perCell = 2
	}
	for len(order) > 0 {
		longest := track(order[0])
		size := num.Clamp(mostEntries/(len(longest.X)*perCell), 1, min(most, len(order)))
		blocks, order = append(blocks, order[:size]), order[size:]
	}
	return blocks
}

// eachBlock calls visit with a filter that has taken some of the pairs, in parallel.
// Once the engine has halted, pairs diverge instead.
func (e *Engine) eachBlock(d *model.Dynamics, pairs []Pair, visit func(w *flow.Worker, f *filter, chosen []int)) {
	blocks := blocksOf(d, len(pairs), func(i int) *Track { return pairs[i].Track })
	e.Run(len(blocks), func(w *flow.Worker, b int) {
		for _, i := range blocks[b] {
			pairs[i].Misfit, pairs[i].Moved = diverged, false
		}
		if f := &e.scratch[w.Index].filter; !e.Halted() {
			f.take(d, pairs, blocks[b])
			visit(w, f, blocks[b])
		}
	})
}
