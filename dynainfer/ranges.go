package dynainfer

import "slices"

// trainingRange is the range of each channel, scaled, in the data that the
// environments from FirstEnv on have learned from.
type trainingRange struct {
	FirstEnv int       `json:"first_env"`
	Low      []float64 `json:"low"`
	High     []float64 `json:"high"`
}

// bounds limits each channel of a state.
type bounds struct{ low, high []float32 }

// boundsOf returns an environment's training range, widened on each side by a
// multiple of itself. A hidden channel has a nominal range.
func (m *Model) boundsOf(env int, by float64) *bounds {
	r := trainingRange{Low: m.scaling.Low, High: m.scaling.High}
	for _, later := range m.calibration.Ranges {
		if later.FirstEnv <= env {
			r = later
		}
	}
	b := &bounds{make([]float32, m.arch.States), make([]float32, m.arch.States)}
	for c := range b.low {
		low, high := -5.0, 5.0
		if c < len(r.Low) {
			low, high = r.Low[c], r.High[c]
		}
		room := by * max(high-low, 1e-3)
		b.low[c], b.high[c] = float32(low-room), float32(high+room)
	}
	return b
}

// How many times the training range a forecast may go beyond it: under a model that
// is nearly exact, and under a rough one or after running away.
const farReach, nearReach = 10, 0.25

// tame holds a path that ran away to its bounds near the training range instead,
// since nothing beyond that can be trusted.
func (m *Model) tame(st *stretch) {
	size, points, ranAway := st.s.size(), m.scaling.Points, false
	for j := size; j < len(st.path) && !ranAway; j++ {
		c := j % size / points
		ranAway = st.path[j] == st.bounds.low[c] || st.path[j] == st.bounds.high[c]
	}
	if !ranAway {
		return
	}
	near := m.boundsOf(st.env, nearReach)
	for j := size; j < len(st.path); j++ {
		if c, last := j%size/points, st.path[j-size]; isMissing(st.s.restart[j]) {
			st.path[j] = clamp(st.path[j], min(near.low[c], last), max(near.high[c], last))
		}
	}
}

// leavesRange reports whether a path's measured channels leave the training range.
func (m *Model) leavesRange(st *stretch) bool {
	const tolerance = 0.1 // of the range
	b, points := m.boundsOf(st.env, tolerance), m.scaling.Points
	for at := 0; at < len(st.path); at += points {
		c, values := at/points%m.arch.States, st.path[at:][:points]
		if c < m.scaling.Channels && (slices.Min(values) < b.low[c] || slices.Max(values) > b.high[c]) {
			return true
		}
	}
	return false
}

// rangeWith returns the range of the first training data and of more.
func (sc *scaling) rangeWith(more *Dataset, firstEnv int) trainingRange {
	r := trainingRange{firstEnv, slices.Clone(sc.Low), slices.Clone(sc.High)}
	for c := range r.Low {
		if values, low, high := sc.survey(more, c, sc.Channels, statesOf); len(values) > 0 {
			r.Low[c], r.High[c] = min(r.Low[c], sc.state(low, c)), max(r.High[c], sc.state(high, c))
		}
	}
	return r
}

func statesOf(tr *Trajectory) []float64 { return tr.States }
