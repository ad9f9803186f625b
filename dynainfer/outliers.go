package dynainfer

import (
	"math"
	"slices"
)

const (
	// A cell is an outlier if the others predict it worse than outlierScore
	// deviations, and by more than outlierSize in scaled units.
	outlierScore = 4.0
	outlierSize  = 0.05
	// outlierKnots is the shortest series in which an outlier can be told from
	// other dynamics.
	outlierKnots = 6
)

// startEstimates gives s estimates of its own. Spikes start from a running
// median, and hidden states from derivatives of the measured ones.
func (s *series) startEstimates(hidden int, n *noise) {
	d := s.size()
	s.z, s.excess = slices.Clone(s.z), make([]float32, len(s.x))
	s.restart = s.z
	for c := range d - hidden {
		s.screenSpikes(c, math.Sqrt(n.Measurement[c]))
	}
	for c := d - hidden; c < d; c++ {
		s.differentiate(c, c-(d-hidden), n)
	}
	if hidden > 0 {
		s.guess = slices.Clone(s.z)
	}
}

func (s *series) screenSpikes(c int, sigma float64) {
	d, knots := s.size(), len(s.sample)
	if knots < outlierKnots {
		return
	}
	column, changes := make([]float64, knots), make([]float64, knots-1)
	for k := range column {
		if column[k] = float64(s.z[k*d+c]); k > 0 {
			changes[k-1] = math.Abs(column[k] - column[k-1])
		}
	}
	threshold := outlierSize + outlierScore*sigma + 1.5*quantile(changes, 0.7)
	for k := range knots {
		var window [5]float64
		reach := min(2, k, knots-1-k)
		n := copy(window[:], column[k-reach:k+reach+1])
		if inward := 1 - 2*min(k, 1); reach == 0 {
			// Tukey's rule for an end: the median with its neighbour and a steep extrapolation.
			next, after := column[k+inward], column[k+2*inward]
			window[1], window[2], n = next, 3*next-2*after, 3
		}
		median := quantile(window[:n], 0.5)
		if off := column[k] - median; math.Abs(off) > threshold && !isMissing(s.x[k*d+c]) {
			s.z[k*d+c], s.excess[k*d+c] = float32(median), float32(outlierScore*off*off)
		}
	}
}

// dropOutliers makes the outliers missing, without touching the shared values.
func (s *series) dropOutliers() {
	for cell, excess := range s.excess {
		if cell == 0 {
			s.x = slices.Clone(s.x)
		}
		if excess > 0 {
			s.x[cell] = missing
			s.observed--
		}
	}
}

// differentiate sets channel c to a local slope of channel from, over a wider
// window where noise would otherwise swamp it.
func (s *series) differentiate(c, from int, n *noise) {
	d, reach := s.size(), 1
	if math.Sqrt(slices.Max(n.Measurement)) > n.Step/10 {
		reach = 2
	}
	for k := range s.sample {
		first, last, span := max(0, k-reach), min(s.intervals(), k+reach), float32(0)
		for _, dt := range s.dt[first:last] {
			span += dt
		}
		if span > 0 {
			s.z[k*d+c] = clamp((s.z[last*d+from]-s.z[first*d+from])/span, -5, 5)
		}
	}
}

// reviseOutliers widens the variance of cells that the rest of the series
// contradicts, and clears it where it no longer does. It needs w.band solved and
// inverted, and reports whether the set of outliers changed.
func (w *worker) reviseOutliers(s *series) (changed bool) {
	b, d := &w.band, w.size
	if len(s.sample) < outlierKnots {
		return false
	}
	scores, flagged := b.stepGrip, 0 // no longer needed, and of the right size
	for cell := range s.x {
		scores[cell] = 0
		if s.held(cell/d) || isMissing(s.x[cell]) || !(b.grip[cell] > 0) {
			continue
		}
		off := b.pull[cell] / b.grip[cell]
		variance := max(1/b.grip[cell]-float64(s.excess[cell]), w.form.Noise.Measurement[cell%d]+b.q[0]/2)
		score := off * off / variance
		outlier := score > outlierScore*outlierScore && math.Abs(off) > outlierSize
		switch {
		case s.excess[cell] > 0 && outlier:
			s.excess[cell] = float32(off * off * min(score/(outlierScore*outlierScore), 100))
			flagged++
		case s.excess[cell] > 0:
			s.excess[cell], changed = 0, true
		case outlier:
			scores[cell] = score
		}
	}
	// A spike drags its neighbours' scores up, so only the worst nearby is taken.
	// A series with more than a tenth of outliers is unexplained, not spiky.
	for cell, score := range scores[:len(s.x)] {
		k := cell / d
		if score > 0 && flagged < max(2, s.observed/10) && score == slices.Max(scores[max(0, k-2)*d:min(len(s.x), (k+3)*d)]) && s.sticksOut(cell, b.pull[cell]/b.grip[cell]) {
			off := b.pull[cell] / b.grip[cell]
			s.excess[cell], changed = float32(outlierScore*off*off), true
			flagged++
		}
	}
	return changed
}

// sticksOut reports whether a cell departs from the line through its neighbours
// by a good part of off. Where it does not, the fault is the model's.
func (s *series) sticksOut(cell int, off float64) bool {
	d := s.size()
	var line float32
	switch {
	case cell < d:
		line = 2*s.z[cell+d] - s.z[cell+2*d]
	case cell >= len(s.x)-d:
		line = 2*s.z[cell-d] - s.z[cell-2*d]
	default:
		line = (s.z[cell-d] + s.z[cell+d]) / 2
	}
	return math.Abs(float64(s.x[cell]-line)) > math.Abs(off)/3
}

// guessNoise starts the noise levels from fourth divided differences, which
// cancel the signal wherever a cubic describes it.
func guessNoise(all []series, states int, sc *scaling) *noise {
	n := &noise{Step: sc.Step / sc.TimeUnit, Measurement: make([]float64, states), Ceiling: make([]float64, states)}
	n.Process = filled(states, roughProcess(sc))
	for c := range sc.Channels {
		var sizes []float64
		for i := range all {
			sizes = all[i].appendFourthDifferences(sizes, c)
		}
		const medianOfHalfNormal = 0.6745
		sigma := 0.01
		if len(sizes) > 0 {
			sigma = clamp(quantile(sizes, 0.5)/medianOfHalfNormal, 1e-4, 1)
		}
		n.Measurement[c], n.Ceiling[c] = sigma*sigma, 4*sigma*sigma
	}
	return n
}

// roughProcess is the error variance of a model that has yet to learn.
func roughProcess(sc *scaling) float64 { return max(0.1*sc.Change*sc.Change, 1e-6) }

// appendFourthDifferences appends sizes that have the noise's own deviation.
func (s *series) appendFourthDifferences(sizes []float64, c int) []float64 {
	var times, values []float64
	now := 0.0
	for k := range s.sample {
		if v := s.x[k*s.size()+c]; !isMissing(v) {
			times, values = append(times, now), append(values, float64(v))
		}
		if k < s.intervals() {
			now += float64(s.dt[k])
		}
	}
	const points = 5
	for first := 0; first+points <= len(times); first++ {
		var sum, norm float64
		for i := first; i < first+points; i++ {
			weight := 1.0
			for j := first; j < first+points; j++ {
				if j != i {
					weight /= times[i] - times[j]
				}
			}
			sum, norm = sum+weight*values[i], norm+weight*weight
		}
		if size := math.Abs(sum) / math.Sqrt(norm); finite(size) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}
