package discover

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// leftover is what remains of a part's errors under the code that suits it best.
type leftover struct{ squares, lagged float64 }

// split is a track's errors with one code before a knot and another after it.
type split struct {
	track, knot int
	leftover
}

// suspectChanges cuts each track where two codes of its own explain it far better than one. That
// needs no environments, which a trajectory that changes would blur, or get to itself.
func (f *fit) suspectChanges(t *train.Trial) cuts {
	var whole, coarse, fine []split
	spacing := func(track int) int {
		return max(tuning.ShortestSegment, t.Tracks[track].Intervals()/tuning.SuspectedPlaces)
	}
	for _, u := range t.Units {
		i := u.Members[0]
		if n := t.Tracks[i].Intervals(); len(u.Members) == 1 && !u.Pinned && n >= tuning.ShortestSwitching {
			whole = append(whole, split{track: i})
			for knot := spacing(i); knot <= n-tuning.ShortestSegment; knot += spacing(i) {
				coarse = append(coarse, split{track: i, knot: knot})
			}
		}
	}
	unsplit := f.bestSplits(t, whole)
	evidence := func(s split) float64 {
		track := &t.Tracks[s.track]
		n, correlation := float64(track.Explained()), num.Clamp(s.lagged/s.squares, 0, 1)
		floor := n * num.Square(tuning.Resolution*t.Scaling.Change) / t.Loss.Noise().Typical()
		values := max(n*(1-correlation)/(1+correlation), tuning.LeastEvidence)
		charge := predict.ChangeCharge(track.Intervals(), 1) + float64(t.Code)*math.Log(values) + 2*float64(min(track.Size, tuning.MostRestartGain))
		return values * math.Log((unsplit[s.track].squares+floor)/(s.squares+floor)) / charge
	}
	best := f.bestSplits(t, coarse)
	for _, s := range best {
		for knot := max(s.knot-spacing(s.track)+1, tuning.ShortestSegment); s.knot > 0 && evidence(s) > tuning.FaintChange && knot < s.knot+spacing(s.track); knot++ {
			if knot <= t.Tracks[s.track].Intervals()-tuning.ShortestSegment {
				fine = append(fine, split{track: s.track, knot: knot})
			}
		}
	}
	at, strongest := cuts{}, 0.0
	for _, s := range f.bestSplits(t, fine) {
		if track := &t.Tracks[s.track]; s.knot > 0 && track.SampleFrom(s.knot) > 0 && evidence(s) > tuning.LikelyChange {
			at[track.Source], strongest = []int{track.SampleFrom(s.knot)}, max(strongest, evidence(s))
		}
	}
	// One plain change makes others likelier.
	if strongest < 1 {
		return nil
	}
	return at
}

// bestSplits returns the best of the given splits for each track. One at knot 0 is the whole.
func (f *fit) bestSplits(t *train.Trial, splits []split) []split {
	var pairs []loss.Pair
	for _, s := range splits {
		track, env := &t.Tracks[s.track], t.Labels[s.track]
		pairs = append(pairs, loss.Pair{Track: new(track.Part(0, s.knot)), Env: env}, loss.Pair{Track: new(track.Part(s.knot, track.Intervals())), Env: env})
	}
	parts, level := num.Map(pairs, func(p loss.Pair) leftover { return leftover{squares: 1e30 * float64(p.Track.Intervals())} }), 1.0
	if t.Loss.Noise() == nil {
		level = train.Total(t.Score(f.Engine)).Squares / float64(t.Values())
	}
	t.Loss.Residuals(f.Engine, t.Dynamics, pairs, true, func(i int, errors []float32, slopes kernels.Matrix) {
		q := cluster.GaussNewton(make([]float64, t.Code), errors, slopes)
		if q.H == nil {
			return
		}
		for c := range t.Code {
			q.H[c*t.Code+c] += level // the prior
		}
		left := append([]float32(nil), errors...)
		for c, step := range q.Minimiser() {
			kernels.Axpy(left, float32(step), slopes.Row(c))
		}
		lag := min(pairs[i].Track.Size, len(left))
		parts[i] = leftover{kernels.Dot(left, left), kernels.Dot(left[lag:], left[:len(left)-lag])}
	})
	best := num.Filled(len(t.Tracks), split{leftover: leftover{squares: math.Inf(1)}})
	for i, s := range splits {
		if s.leftover = (leftover{parts[2*i].squares + parts[2*i+1].squares, parts[2*i].lagged + parts[2*i+1].lagged}); s.squares < best[s.track].squares {
			best[s.track] = s
		}
	}
	return best
}
