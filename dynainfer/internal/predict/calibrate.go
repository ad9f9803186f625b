package predict

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Calibrate wraps a trial with what is needed to judge other trajectories.
func Calibrate(e *loss.Engine, t *train.Trial) (*Model, error) {
	few, envs := t.Keep(num.Spread(len(t.Tracks), tuning.CalibrationTracks)), min(t.Envs, tuning.CalibrationRivals)
	var pairs []loss.Pair
	for _, p := range few.Pairs() {
		for shift := range envs {
			pairs = append(pairs, loss.Pair{Track: p.Track, Env: (p.Env + shift) % t.Envs})
		}
	}
	t.Loss.Score(e, t.Dynamics, pairs, nil)
	var own, rival []float64
	diverged := 0
	for i := range few.Tracks {
		row, count := pairs[i*envs:][:envs], float64(few.Tracks[i].Explained())
		if !num.Finite(row[0].Squares) {
			diverged++
		} else if count > 0 {
			nearest := math.Inf(1)
			for _, other := range row[1:] {
				nearest = min(nearest, other.Squares)
			}
			own, rival = append(own, row[0].Squares/count), append(rival, nearest/count)
		}
	}
	m := &Model{Dynamics: t.Dynamics, Scaling: t.Scaling, Loss: t.Loss}
	c, noise := &m.Calibration, t.Loss.Noise()
	c.Discount, c.Variance, c.Prefix, c.Reach = few.Residuals(e, false).Discount, 1, 2, tuning.FarReach
	if t.Rough() {
		c.Reach = tuning.NearReach
	}
	if noise == nil {
		c.Variance = max(num.Quantile(own, 0.5), tuning.LeastVariance)
	}
	c.setLimit(own, rival, noise.Noisy(), num.Square(tuning.NegligibleMisfit*t.Scaling.Change)/noise.Typical())
	if 2*diverged > len(few.Tracks) {
		return m, fault.ErrDiverged
	}
	return m, nil
}

// setLimit takes the mean squares of training tracks under their own environments and
// under the nearest other. On clean data an unseen trajectory can have many times the
// training error, so the limit lies halfway, in logarithms, to the error under a wrong label.
func (c *Calibration) setLimit(own, rival []float64, noisy bool, negligible float64) {
	usual, wrong := max(num.Quantile(own, 0.9), c.Variance), num.Quantile(rival, 0.5)
	limit := tuning.Leeway * usual
	if num.Finite(wrong) {
		limit = max(math.Sqrt(usual*wrong), wrong/tuning.Leeway)
	}
	if noisy || c.Discount > 0.5 {
		limit = min(limit, usual/c.Discount)
	}
	c.Limit = max(limit, tuning.LeastLeeway*usual, negligible) / c.Variance
}

// Widening returns the factor by which the bands of the query's forecasts must widen, or may
// narrow, to cover their share of the values after the prefix.
func (q *Query) Widening() (float64, error) {
	ratios := make([][]float64, len(q.Data.Trajectories))
	err := q.Forecast(func(i int) []float64 { return q.Data.Trajectories[i].Times }, tuning.CalibratedBand, func(i int, f Forecast) {
		tr := q.Data.Trajectories[i]
		for j := q.Prefix(tr) * tr.Size(); j < len(tr.States); j++ {
			off := tr.States[j] - f.States[j]
			if ratio := max(off/(f.Upper[j]-f.States[j]), -off/(f.States[j]-f.Lower[j])); !math.IsNaN(off) {
				ratios[i] = append(ratios[i], ratio)
			}
		}
	})
	all := slices.DeleteFunc(slices.Concat(ratios...), math.IsNaN)
	if len(all) == 0 {
		return 1, err
	}
	return num.Clamp(num.Quantile(all, tuning.CalibratedBand), 1/tuning.MostWidening, tuning.MostWidening), err
}
