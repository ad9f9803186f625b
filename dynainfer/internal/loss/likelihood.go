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
	"github.com/dynainfer-go/dynainfer/kernels"
)

// likelihood is −2 log of the density of the measurements, with the true states
// integrated out about their estimate. With σ → 0 it is the one-step loss, and with
// τ → 0 a rollout from a fitted start.
type likelihood struct{ form Form }

func (l likelihood) Form() Form    { return l.form }
func (l likelihood) Noise() *Noise { return l.form.Noise }

// Track starts spikes from a running median, and hidden states from derivatives of
// the measured ones.
func (l likelihood) Track(s series.Series, a *model.Architecture, memory *num.Arena[float32]) Track {
	t, measured := Track{Series: s, Excess: memory.Take(len(s.X)), scale: memory.Copy([]float32{1})}, s.Size-a.Hidden
	t.Z = memory.Copy(s.Z)
	t.Restart = t.Z
	if clear(t.Excess); a.Map && !s.Complete() {
		t.skipUnmeasured(memory)
	}
	for c := 0; c < measured && len(a.Doses) == 0 && !a.Map; c++ {
		t.screenSpikes(c, l.Noise().Sigma(c))
	}
	for c := measured; c < s.Size-a.Kept() && !l.Noise().Untied; c++ {
		t.differentiate(c, c-measured, l.Noise())
	}
	for c := range a.Levels {
		t.guessLevel(s.Size-a.Levels+c, c, a.Drift)
	}
	if a.Delay != nil {
		a.Delay.Recall(t.Z, t.DT)
	}
	if a.Hidden > 0 {
		t.guess = memory.Copy(t.Z)
	}
	return t
}

// skipUnmeasured takes the two sides of a gap as unrelated. A line between them says nothing of
// where a map has been.
func (t *Track) skipUnmeasured(memory *num.Arena[float32]) {
	t.DT = memory.Copy(t.DT)
	for k := range t.DT {
		if !t.Measured(k) || !t.Measured(k+1) {
			t.DT[k] = 0
		}
	}
}

// guessLevel sets channel c to the mean of channel from, or to that channel itself if it drifts.
func (t *Track) guessLevel(c, from int, drifts bool) {
	var mean float32
	for k := range t.Sample {
		mean += t.Row(t.Z, k)[from] / float32(len(t.Sample))
	}
	for k := range t.Sample {
		if t.Row(t.Z, k)[c] = mean; drifts {
			t.Row(t.Z, k)[c] = t.Row(t.Z, k)[from]
		}
	}
}

// differentiate sets channel c to a local slope of channel from, over a wider
// window where noise would otherwise swamp it.
func (t *Track) differentiate(c, from int, n *Noise) {
	d, reach := t.Size, 1
	if math.Sqrt(slices.Max(n.Measurement)) > tuning.SlopeNoise*n.Step {
		reach = 2
	}
	for k := range t.Sample {
		first, last, span := max(0, k-reach), min(t.Intervals(), k+reach), float32(0)
		for _, dt := range t.DT[first:last] {
			span += dt
		}
		if span > 0 {
			t.Z[k*d+c] = num.Clamp((t.Z[last*d+from]-t.Z[first*d+from])/span, -tuning.HiddenRange, tuning.HiddenRange)
		}
	}
}

// Rollouts start from what was measured, outliers aside. Estimated states lean toward
// the model that estimated them, and training from them would hold it where it is.
func (likelihood) Rollouts(t *Track) series.Series {
	s := t.WithoutOutliers()
	s = s.AsMeasured()
	s.Restart = s.Z
	return s
}

func (l likelihood) Score(e *Engine, d *model.Dynamics, pairs []Pair, _ []bool) {
	l.filterPairs(e, d, pairs, nil)
}

// filterPairs is Score, and calls visit, if it is set, while a filter holds the chosen pairs.
func (l likelihood) filterPairs(e *Engine, d *model.Dynamics, pairs []Pair, visit func(w *flow.Worker, f *filter, chosen []int)) {
	e.eachBlock(d, pairs, func(w *flow.Worker, f *filter, chosen []int) {
		f.read(&d.Arch, l.Noise())
		f.run(w, d, f.owns, visit != nil)
		for lane, i := range chosen {
			pairs[i].Misfit = f.misfit(lane)
		}
		if visit != nil {
			visit(w, f, chosen)
		}
	})
}

// Tabulate reads a block once for all environments, where that fills the lanes.
func (l likelihood) Tabulate(e *Engine, d *model.Dynamics, tracks []*Track, table []Misfit) {
	const fewestBlocks = 4
	if len(tracks) < fewestBlocks*lanes.Width {
		tabulateByPairs(l, e, d, tracks, table)
		return
	}
	blocks := blocksOf(d, len(tracks), func(i int) *Track { return tracks[i] })
	e.Run(len(blocks), func(w *flow.Worker, b int) {
		f := &e.scratch[w.Index].filter
		f.tracks = f.tracks[:0]
		for _, i := range blocks[b] {
			f.tracks = append(f.tracks, tracks[i])
			num.Fill(table[i*d.Envs:][:d.Envs], diverged)
		}
		f.read(&d.Arch, l.Noise())
		for env := 0; env < d.Envs && !e.Halted(); env++ {
			f.owns = append(f.owns[:0], d.OwnPart(env))
			f.run(w, d, f.owns, false)
			for lane, i := range blocks[b] {
				table[i*d.Envs+env] = f.misfit(lane)
			}
		}
	})
}

func (l likelihood) Residuals(e *Engine, d *model.Dynamics, pairs []Pair, slopes bool, visit func(int, []float32, kernels.Matrix)) {
	l.filterPairs(e, d, pairs, func(w *flow.Worker, f *filter, chosen []int) {
		if f.isDiagonal() {
			f.differences(w, d, slopes, func(lane int, errors []float32, slopes kernels.Matrix) { visit(chosen[lane], errors, slopes) })
			return
		}
		var nudged []num.Lanes[float32] // the steps under each nudge of the code
		for c := 0; slopes && c < d.Code; c++ {
			nudged = append(nudged, num.Lanes[float32]{})
			w.Changes(&nudged[c], d, num.Map(f.owns, func(own []float32) []float32 { return nudgeCode(own, c) }), &f.batch)
		}
		var whitening smooth.Whitening
		var raw, white, columns kernels.Matrix
		for lane, i := range chosen {
			t := pairs[i].Track
			if !num.Finite(pairs[i].Squares) || t.Intervals() == 0 {
				continue
			}
			f.full.Whitening(&whitening, lane, t.Intervals())
			if rows, n := len(whitening.Errors), len(nudged); n > 0 {
				raw, white, columns = num.ZeroMatrix(raw, rows, n), num.ZeroMatrix(white, rows, n), num.ZeroMatrix(columns, n, rows)
				for row := range rows {
					here := f.transition.At(row/t.Size*f.transition.Entries+row%t.Size, lane)
					for c := range nudged {
						raw.Data[row*n+c] = (nudged[c].At(row, lane) - here) / tuning.CodeNudge
					}
				}
				whitening.Apply(white, raw)
				kernels.Transpose(columns, white)
			}
			visit(i, whitening.Errors, columns)
		}
	})
}

// Whiten is Score for a likelihood, and keeps the factor of each pair.
func Whiten(l Loss, e *Engine, d *model.Dynamics, pairs []Pair, factors []smooth.Whitening) {
	l.(likelihood).filterPairs(e, d, pairs, func(_ *flow.Worker, f *filter, chosen []int) {
		for lane, i := range chosen {
			f.full.Whitening(&factors[i], lane, pairs[i].Track.Intervals())
		}
	})
}

// Smoothing says how to improve estimates.
type Smoothing struct {
	Steps    int // of Gauss-Newton; a track takes no more once it stays put
	Outliers bool
	// Visit, if set, sees pair i after each of its steps. Calls are in parallel.
	Visit func(i int, s smooth.Posterior, lane int)
}

func (l likelihood) Smooth(e *Engine, d *model.Dynamics, pairs []Pair, how Smoothing) {
	e.eachBlock(d, pairs, func(w *flow.Worker, f *filter, chosen []int) {
		var done [lanes.Width]bool
		for step := 0; step < how.Steps && slices.Contains(done[:len(chosen)], false); step++ {
			f.read(&d.Arch, l.Noise())
			f.run(w, d, f.owns, true)
			f.solve(how.Outliers || how.Visit != nil)
			for lane, i := range chosen {
				if done[lane] {
					continue
				}
				p := &pairs[i]
				if p.Misfit, done[lane] = f.misfit(lane), true; !num.Finite(p.Squares) {
					continue
				}
				moved := f.move(lane) > tuning.SettledMove
				if how.Visit != nil {
					how.Visit(i, f.Posterior, lane)
				}
				if how.Outliers && f.reviseOutliers(lane, l.Noise()) || moved {
					p.Moved, done[lane] = true, false
				}
			}
		}
	})
}

// move shifts a track's estimate toward the posterior mean, and returns how far that is.
func (f *filter) move(lane int) (largest float64) {
	t := f.tracks[lane]
	f.cells = num.Resized(f.cells, len(t.Z))
	for k := range t.Sample {
		for c := range t.Size {
			shift := f.Shift(lane, k, c)
			if f.cells[k*t.Size+c] = shift; !(math.Abs(shift) <= largest) {
				largest = max(largest, math.Abs(shift))
			}
		}
	}
	if !num.Finite(largest) {
		return 0
	}
	shorten := min(1, tuning.LongestMove/largest)
	for cell, shift := range f.cells {
		t.Z[cell] += float32(shorten * shift)
	}
	return largest
}
