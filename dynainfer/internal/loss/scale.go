package loss

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// A sensor may be noisier than the others, which is no difference in the dynamics. So each
// track has a scale s on its variances, with ln s ~ N(0, ω²). Its n values estimate ln s
// with a variance of about 2/n.

// logLevel returns that estimate and its variance, which is +Inf if there is none.
func (t *Track) logLevel(m Misfit) (estimate, variance float64) {
	n := float64(t.Explained())
	if estimate = math.Log(t.Scale() * m.Squares / n); !num.Finite(estimate) {
		return 0, math.Inf(1)
	}
	return estimate + 1/n, 2 / n
}

// Rescale gives a track the scale that its misfit makes most probable.
func (n *Noise) Rescale(t *Track, m Misfit) { n.rescale(t, m, 0) }

func (n *Noise) rescale(t *Track, m Misfit, centre float64) {
	estimate, variance := t.logLevel(m)
	t.scale[0] = float32(math.Exp(num.Clamp((estimate-centre)*n.Spread/(n.Spread+variance), -tuning.WidestScale, tuning.WidestScale)))
}

// Varies reports whether tracks have scales of their own.
func (n *Noise) Varies() bool { return n != nil && n.Spread > 0 }

// reviseScales estimates ω² by moments, and with it each scale. It stays at zero unless the
// tracks differ plainly, and in their noise: a model's own errors always differ.
func (n *Noise) reviseScales(pairs []Pair) {
	var levels []float64
	chance := 0.0
	for _, p := range pairs {
		if estimate, variance := p.Track.logLevel(p.Misfit); num.Finite(variance) {
			levels, chance = append(levels, estimate), chance+variance
		}
	}
	if len(levels) < tuning.FewestScales {
		return
	}
	// Quartiles, since a few tracks that the model misses are not a spread of sensors.
	const quartileRange = 1.349 // of a normal distribution
	low, high := num.Quantile(levels, 0.25), num.Quantile(levels, 0.75)
	chance /= float64(len(levels))
	if n.Spread = num.Square((high-low)/quartileRange) - chance; !n.Noisy() || n.Spread < max(tuning.LeastSpread, tuning.SpreadOverChance*chance) {
		n.Spread = 0
	}
	for _, p := range pairs {
		n.rescale(p.Track, p.Misfit, (low+high)/2)
	}
}
