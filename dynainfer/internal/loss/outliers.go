package loss

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// screenSpikes moves the estimate of channel c to a running median where the data is
// far from it, and makes those cells outliers. It needs no model.
func (t *Track) screenSpikes(c int, sigma float64) {
	d, knots := t.Size, len(t.Sample)
	if knots < tuning.OutlierKnots {
		return
	}
	var few [64]float32
	column := slices.Grow(few[:0], knots)[:knots]
	for k := range column {
		column[k] = t.Z[k*d+c]
	}
	least := tuning.OutlierSize + tuning.OutlierScore*sigma
	for k, v := range column {
		// A value between its neighbours' neighbours, in order, is its own median.
		if k > 1 && k+2 < knots && (column[k-2] < v) == (column[k-1] < v) && (column[k+1] < v) == (column[k+2] < v) && (column[k-1] < v) != (column[k+1] < v) {
			continue
		}
		median, spread := runningMedian(column, k)
		off := float64(v - median)
		if beyond := (math.Abs(off) - least) / tuning.SpikeChanges; beyond > float64(spread) && exceedsChanges(column, float32(beyond)) && !num.IsMissing(t.X[k*d+c]) {
			t.Z[k*d+c], t.Excess[k*d+c] = median, float32(min(tuning.OutlierScore*off*off, math.MaxFloat32))
		}
	}
}

// runningMedian is that of five values around k, or of three near an end. It also returns
// the range of the others, which is small beside a spike but not beside a smooth peak.
func runningMedian(column []float32, k int) (middle, spread float32) {
	v, last := column[k], len(column)-1
	switch k {
	case 0: // Tukey's rule, with room for a start that decays fast
		return median(v, column[1], column[1]+tuning.SteepestStart*(column[1]-column[2])), 0
	case last:
		return median(v, column[k-1], 3*column[k-1]-2*column[k-2]), 0
	case 1, last - 1:
		return median(column[k-1], v, column[k+1]), 0
	}
	a, b, c, d := column[k-2], column[k-1], column[k+1], column[k+2]
	return median(v, max(min(a, b), min(c, d)), min(max(a, b), max(c, d))), max(a, b, c, d) - min(a, b, c, d)
}

func median(a, b, c float32) float32 { return max(min(a, b), min(max(a, b), c)) }

// exceedsChanges reports whether size is above a high quantile of the changes from
// one value to the next, among those near enough to count quickly.
func exceedsChanges(column []float32, size float32) bool {
	const most = 1024
	stride, smaller, n := num.CeilDiv(len(column), most), 0, 0
	for k := 1; k < len(column); k, n = k+stride, n+1 {
		if change := column[k] - column[k-1]; change*change < size*size {
			smaller++
		}
	}
	return smaller > num.Rank(n, tuning.SpikeQuantile)
}

// reviseOutliers widens the variance of cells that the rest of a lane's track
// contradicts, and clears it where it no longer does. It needs the smoother's
// information, and reports whether the set of outliers changed.
func (f *filter) reviseOutliers(lane int, n *Noise) (changed bool) {
	const limit = tuning.OutlierScore * tuning.OutlierScore
	t := f.tracks[lane]
	if len(t.Sample) < tuning.OutlierKnots {
		return false
	}
	d, scores, flagged, suspects := t.Size, num.Zeroed(f.cells, len(t.X)), 0, 0
	for k := range t.Sample {
		for c := range d {
			cell := k*d + c
			u, information := f.Cell(lane, k, c)
			if t.dismissed(cell) {
				t.Excess[cell] = float32(min(tuning.OutlierScore*num.Square(float64(t.X[cell]-t.Z[cell])), math.MaxFloat32))
				flagged++
				continue
			}
			if t.Excess[cell] == 0 && u*u <= limit*information || t.Held(k) || num.IsMissing(t.X[cell]) || !(information > 0) {
				continue
			}
			// Less the excess, rounding may leave too little of the variance.
			off, least := u/information, t.Factor(n, c, t.Z[cell])*(n.Measurement[c]+t.leastProcess(n, k, c)/2)
			score := off * off / max(1/information-float64(t.Excess[cell]), least)
			switch outlier := score > limit && math.Abs(off) > tuning.OutlierSize; {
			case t.Excess[cell] > 0 && outlier:
				t.Excess[cell] = float32(off * off * min(score/limit, tuning.MostExcess))
				flagged++
			case t.Excess[cell] > 0:
				t.Excess[cell], changed = 0, true
			case outlier:
				scores[cell] = score
				suspects++
			}
		}
	}
	// A spike drags its neighbours' scores up, so only the worst nearby is taken.
	for cell := 0; suspects > 0 && cell < len(scores) && flagged < max(2, int(tuning.MostOutliers*float64(t.Observed))); cell++ {
		if k := cell / d; scores[cell] > 0 && scores[cell] == slices.Max(scores[max(0, k-2)*d:min(len(scores), (k+3)*d)]) {
			if u, information := f.Cell(lane, k, cell%d); t.sticksOut(cell, u/information) {
				t.Excess[cell], changed = float32(tuning.OutlierScore*num.Square(u/information)), true
				flagged++
			}
		}
	}
	return changed
}

// dismissed reports whether a cell is so far off that it counts as missing. Its variance
// would otherwise swamp the others' in rounding.
func (t *Track) dismissed(cell int) bool { return t.Excess[cell] > tuning.DismissedVariance }

// Deviations says how far an outlier is from its estimate, which rests on the other cells.
func (t *Track) Deviations(n *Noise, cell int) float64 {
	k, c := cell/t.Size, cell%t.Size
	return math.Abs(float64(t.X[cell]-t.Z[cell])) / math.Sqrt(t.Factor(n, c, t.Z[cell])*(tuning.EstimateDoubt*n.Measurement[c]+t.leastProcess(n, k, c)))
}

// leastProcess is the variance of the model's error in channel c over the shorter of
// the intervals beside knot k.
func (t *Track) leastProcess(n *Noise, k, c int) float64 {
	return min(n.Process(c, t.DT[max(k-1, 0)]), n.Process(c, t.DT[min(k, t.Intervals()-1)]))
}

// sticksOut reports whether a cell departs from the line through its neighbours
// by a good part of off. Where it does not, the fault is the model's.
func (t *Track) sticksOut(cell int, off float64) bool {
	d := t.Size
	var line float32
	switch {
	case cell < d:
		line = 2*t.Z[cell+d] - t.Z[cell+2*d]
	case cell >= len(t.X)-d:
		line = 2*t.Z[cell-d] - t.Z[cell-2*d]
	default:
		line = (t.Z[cell-d] + t.Z[cell+d]) / 2
	}
	return math.Abs(float64(t.X[cell]-line)) > tuning.SpikeShare*math.Abs(off)
}
