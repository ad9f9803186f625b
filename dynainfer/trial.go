package dynainfer

import (
	"math"
	"slices"
)

// trial is a model in training, with the series that it trains on.
type trial struct {
	*dynamics
	form   lossForm
	series []series
	labels []int
	units  []unit
	// frozen keeps the shared parameters as they are.
	frozen bool
	// hosting is set while stretches and guests are held out.
	hosting bool
	damping float64 // Levenberg-Marquardt's, carried from stage to stage
}

// unit is a set of series that share one label.
type unit struct {
	members []int
	pinned  bool
}

func (t *trial) clone() *trial {
	out := *t
	out.dynamics, out.labels = t.withEnvs(upTo(t.envs)), slices.Clone(t.labels)
	out.form.Noise = t.form.Noise.clone()
	out.series = make([]series, len(t.series))
	for i := range t.series {
		out.series[i] = t.series[i].clone()
	}
	return &out
}

// trainable is the offset of the first parameter that training may change.
func (t *trial) trainable() int {
	if t.frozen {
		return t.shared
	}
	return 0
}

func (t *trial) labelOf(u unit) int { return t.labels[u.members[0]] }

func (t *trial) setLabel(u unit, label int) {
	for _, i := range u.members {
		t.labels[i] = label
	}
}

// sizes counts the series in each environment.
func (t *trial) sizes() []int {
	sizes := make([]int, t.envs)
	for _, label := range t.labels {
		sizes[label]++
	}
	return sizes
}

// values counts the measured values that the model has to explain.
func (t *trial) values() (n int) {
	for i := range t.series {
		n += t.series[i].explained()
	}
	return max(n, 1)
}

// explained counts the measured values outside the held-out stretch, less those
// that only fix the start.
func (s *series) explained() int {
	size := s.size()
	return max(0, s.observed-size-countMeasured(s.x[(s.heldFrom+1)*size:(s.heldTo+1)*size]))
}

// divergedSquares stands in for +Inf in a total, so that one series that diverges
// does not hide what happens to the others.
const divergedSquares = 1e15

// score returns the misfit of every series under its label.
func (t *trial) score(e *engine) (total misfit, each []stretch) {
	each = make([]stretch, len(t.series))
	for i := range each {
		each[i] = whole(&t.series[i], t.labels[i])
	}
	e.use(t.dynamics, t.form)
	e.score(each)
	for i := range each {
		total.squares += min(each[i].squares, divergedSquares)
		total.logDet += each[i].logDet
	}
	return total, each
}

// rough reports whether the model's own error is a noticeable part of a typical
// change, and more than the slack that noise leaves it.
func (t *trial) rough(sc *scaling) bool {
	const noticeable = 0.03
	for c := 0; t.form.Noise != nil && c < sc.Channels; c++ {
		if tau := math.Sqrt(t.form.Noise.Process[c]); tau > noticeable*sc.Change && tau > 3*searchSlack*t.form.Noise.sigma(c) {
			return true
		}
	}
	return false
}

// meanSquare turns summed squares over count values into scaled units.
func (form *lossForm) meanSquare(squares float64, count int) float64 {
	return squares / float64(max(count, 1)) * form.Noise.typical()
}
