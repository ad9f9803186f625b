package loss

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// Track is a series, or a segment of one, with what a loss has estimated of it.
// Under a likelihood Z is the track's own, and smoothing changes it in place.
type Track struct {
	series.Series
	// Excess is the variance that outliers have on top of the noise, laid out as X.
	// It is nil where Z is not estimated.
	Excess []float32
	// scale has one value, which multiplies the track's variances.
	scale []float32
	// The intervals from HeldFrom to HeldTo are kept from training.
	HeldFrom, HeldTo int

	// guess is the first Z, where there are hidden states. Any invertible function of
	// them would fit as well, so they are tied loosely to it.
	guess []float32
	rates *series.Series // what the derivative loss rolls out
}

// Held reports whether the sample at a knot is kept from training.
func (t *Track) Held(knot int) bool { return knot > t.HeldFrom && knot <= t.HeldTo }

// Scale is how many times the usual variances the track has.
func (t *Track) Scale() float64 {
	if t.scale == nil {
		return 1
	}
	return float64(t.scale[0])
}

// Borrow gives a new track what its data cannot tell, from a smoothed one: the scale, and the
// estimates of the cells that are missing or seem to be spikes.
func (t *Track) Borrow(smoothed *Track) {
	copy(t.scale, smoothed.scale)
	for cell, x := range t.X {
		if num.IsMissing(x) || t.Excess[cell] > 0 {
			t.Z[cell], t.Excess[cell] = smoothed.Z[cell], smoothed.Excess[cell]
		}
	}
}

// Explained counts the measured values outside the held-out stretch, less those
// that only fix the start.
func (t *Track) Explained() int {
	return max(0, t.Observed-t.Size+t.Opened-t.MeasuredAfter(t.HeldFrom, t.HeldTo))
}

// Part returns a view of some intervals, with none of them held out.
func (t *Track) Part(from, to int) Track {
	out := Track{Series: t.Series.Part(from, to), Excess: t.Cut(t.Excess, from, to), guess: t.Cut(t.guess, from, to), scale: t.scale}
	if t.rates != nil {
		out.rates = new(t.rates.Part(from, to))
	}
	return out
}

// Estimates lists the values that smoothing changes.
func (t *Track) Estimates() [][]float32 {
	if t.Excess == nil {
		return nil
	}
	return [][]float32{t.Z, t.Excess, t.scale}
}

// Clone returns a track whose estimates can change without touching t.
func (t *Track) Clone() Track {
	out := *t
	if t.Excess != nil {
		out.Z, out.Excess, out.scale = slices.Clone(t.Z), slices.Clone(t.Excess), slices.Clone(t.scale)
		out.Restart = out.Z
	}
	return out
}

// WithoutOutliers returns a view of the series in which they are missing.
func (t *Track) WithoutOutliers() series.Series {
	if !slices.ContainsFunc(t.Excess, func(v float32) bool { return v > 0 }) {
		return t.Series
	}
	x := slices.Clone(t.X)
	for cell, excess := range t.Excess {
		if excess > 0 {
			x[cell] = num.Missing
		}
	}
	return t.WithTargets(x)
}
