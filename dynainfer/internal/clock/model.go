package clock

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Model is a fitted clock. It never changes, and is safe for concurrent use.
type Model struct {
	Axis   Axis         `json:"axis"`
	Ranges [][2]float64 `json:"ranges"` // of each channel's values
	// Populations differ in their warp. The codes and the bands are those of the first.
	Populations  []*Population `json:"populations"`
	Members      []Member      `json:"members"`
	Band         Band          `json:"band"`
	Spaces       [parts]Space  `json:"spaces"`
	Environments []Environment `json:"environments"`
	Labels       []int         `json:"labels"`    // of the exemplars
	First        int           `json:"first"`     // counts those of the first fit
	Tolerance    float64       `json:"tolerance"` // for the logarithm of a level
}

// Envs is the number of environments.
func (m *Model) Envs() int { return len(m.Environments) }

// Adapted reports whether an environment came after the first fit.
func (m *Model) Adapted(env int) bool { return m.Environments[env].Ranges != nil }

// Keep returns a copy with only some environments. The exemplars of the others belong to none.
func (m *Model) Keep(envs []int) *Model {
	out := *m
	out.Environments = num.Map(envs, func(e int) Environment { return m.Environments[e] })
	out.Labels = num.Map(m.Labels, func(e int) int { return slices.Index(envs, e) })
	return &out
}

// Codes returns the centre of each environment, in the space of Report.Codes.
func (m *Model) Codes() [][]float64 {
	return num.Map(m.Environments, func(e Environment) []float64 { return slices.Concat(e.Centres[:]...) })
}

func (m *Model) String() string {
	text := "clock: " + num.Plural(len(m.Axis.Knots), "knot")
	if slices.ContainsFunc(m.Populations[0].Channels, func(ch Channel) bool { return ch.Knee > 0 }) {
		text += ", logarithm"
	}
	return text
}

func within(low, high float64, values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(v >= low && v <= high) })
}

// large bounds what is in the model's own units.
const large = 1e12

// sized reports whether each vector has n moderate values.
func sized(n int, vectors ...[]float64) bool {
	return !slices.ContainsFunc(vectors, func(v []float64) bool { return len(v) != n || !within(-large, large, v...) })
}

func every[T any](values []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return !ok(v) })
}

// Check refuses a stored model that is damaged, or is not for so many channels and inputs.
func (m *Model) Check(channels, inputs int) error {
	damaged := func(part string) error { return fault.New(fault.ErrDamaged, "the clock's %s are damaged", part) }
	if m == nil || channels < 1 || !soundRanges(m.Ranges, channels) || len(m.Axis.Rests) != inputs {
		return damaged("channels")
	}
	a, n := &m.Axis, channels*m.Axis.size()
	switch {
	case len(a.Knots) < 2 || len(a.Knots) > mostKnots(channels, inputs) || !(a.Step > 0) || !num.Finite(a.Step+a.span()) ||
		!every(num.UpTo(len(a.Knots)-1), func(k int) bool { return a.Knots[k] < a.Knots[k+1] }):
		return damaged("knots")
	case len(m.Populations) < 1 || len(m.Populations) > 2 || !every(m.Populations, func(p *Population) bool {
		return p != nil && len(p.Channels) == channels && len(p.Regressors) == lags*inputs && len(p.Exemplars) == len(m.Labels) && p.sound(n)
	}):
		return damaged("populations")
	case len(m.Members) < 1 || len(m.Members) > tuning.ClockMembers || !every(m.Members, func(b Member) bool {
		return b.Population >= 0 && b.Population < len(m.Populations) && within(0, 1, b.Shrink, b.Weight, b.Nugget) && within(1, large, b.Ridge)
	}):
		return damaged("members")
	case len(m.Band.Widths) < 2 || !within(0, large, m.Band.Widths...) || !within(0, 1, m.Band.Power) || !within(0, large, m.Tolerance):
		return damaged("bands")
	case !m.Spaces[shape].sound(n) || !m.Spaces[noise].sound(2*channels):
		return damaged("codes")
	case m.Envs() < 1 || m.Envs() > series.MaxEnvs || m.First < 1 || m.First > len(m.Labels) || !every(m.Labels, func(e int) bool { return e >= num.Absent && e < m.Envs() }) ||
		!every(m.Environments, func(e Environment) bool {
			return (e.Ranges == nil || soundRanges(e.Ranges, channels)) && within(1/large, large, e.Share, e.Level, e.Scales[shape], e.Scales[noise]) &&
				sized(len(m.Spaces[shape].Axes), e.Centres[shape]) && sized(len(m.Spaces[noise].Axes), e.Centres[noise])
		}):
		return damaged("environments")
	}
	return nil
}

func soundRanges(ranges [][2]float64, channels int) bool {
	return len(ranges) == channels && every(ranges, func(r [2]float64) bool {
		return within(-series.MaxMagnitude, r[1], r[0]) && r[1] <= series.MaxMagnitude
	})
}

func (w Warp) sound() bool {
	return within(0, math.MaxFloat64, w.Knee, w.Scale, math.Abs(w.Mean)) && w.Scale > 0
}

func (p *Population) sound(n int) bool {
	return sized(n, p.Mean) && sized(n*n, p.Scatter) && sized(n, p.Exemplars...) && within(0, 1, p.Shrink) && every(p.Regressors, Warp.sound) &&
		every(num.UpTo(n), func(k int) bool { return p.Scatter[k*n+k] >= 0 }) &&
		every(p.Channels, func(ch Channel) bool {
			return ch.sound() && within(0, 1, ch.Lasting, ch.Memory) && within(1/large, large, ch.Length, ch.Noise)
		})
}

func (s *Space) sound(n int) bool {
	axes := len(s.Axes)
	return axes >= 1 && axes <= mostAxes && sized(n, s.Axes...) && sized(axes*axes, s.Scatter) && len(s.Floor) == axes && within(1/large, large, s.Floor...)
}
