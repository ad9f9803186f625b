// Package loss compares series with a model. A Loss is either the squared error of
// rollouts, or a likelihood under which the true states are unknown.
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
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Loss is a measure of misfit, with whatever it has to estimate along the way.
type Loss interface {
	Form() Form
	// Noise is nil where the data is taken as it is.
	Noise() *Noise
	// Track gives a series, whose last channels may be hidden, its first estimates.
	Track(s series.Series, a *model.Architecture, memory *num.Arena[float32]) Track
	// Score sets the misfit of every pair. Rollouts also restart at the forced knots.
	Score(e *Engine, d *model.Dynamics, pairs []Pair, forced []bool)
	// Tabulate scores every track under every environment, as [track, environment].
	Tabulate(e *Engine, d *model.Dynamics, tracks []*Track, table []Misfit)
	// Residuals calls visit, in parallel, for each pair that does not diverge. It gets
	// the errors whose squares make the misfit and, if slopes is set, their
	// derivatives in each entry of the code.
	Residuals(e *Engine, d *model.Dynamics, pairs []Pair, slopes bool, visit func(i int, errors []float32, slopes kernels.Matrix))
	// Smooth improves the estimates of each pair's track.
	Smooth(e *Engine, d *model.Dynamics, pairs []Pair, how Smoothing)
	// Rollouts returns what first-order training should roll out for a track.
	Rollouts(t *Track) series.Series
}

// Form is a Loss as it is stored.
type Form struct {
	// Horizon is the number of intervals after which a rollout restarts from the
	// data, or 0 if it never does.
	Horizon int `json:"horizon"`
	// Derivative compares rates with finite differences.
	Derivative bool `json:"derivative"`
	// Noise, if set, makes the loss a likelihood.
	Noise *Noise `json:"noise"`
	// Filter, if set, carries a field's rollouts from frame to frame, whatever the horizon.
	Filter *flow.Filter `json:"filter,omitempty"`
	Drives Drives       `json:"drives,omitempty"`
}

// New returns the loss, with noise levels of its own.
func (f Form) New() Loss {
	if f.Noise = f.Noise.Clone(); f.Drives != nil {
		return driven{likelihood{f}}
	} else if f.Noise != nil {
		return likelihood{f}
	}
	return rollout{f}
}

// Rules says how the form's rollouts run.
func (f Form) Rules(forced []bool) flow.Rules {
	return flow.Rules{Horizon: f.Horizon, Forced: forced, Derivative: f.Derivative, Filter: f.Filter}
}

// Diagonal reports whether a base has many states, and is one that their filter can follow. That
// filter learns nothing of one state from another, so none may be hidden.
func Diagonal(b *model.Base) bool {
	a := &b.Arch
	return a.States > tuning.FewChannels && a.Hidden == 0 && a.Equation == nil && flow.OnLanes(b)
}

// CanEstimate reports whether a base can have a likelihood, under the diagonal filter or the full one.
func CanEstimate(b *model.Base, diagonal bool) bool {
	if diagonal {
		return Diagonal(b)
	}
	return len(b.Arch.Grid) == 0 && b.Arch.States <= smooth.MaxStates
}

// Misfit is how badly an environment explains a track.
type Misfit struct {
	Squares float64 // summed squared error, whitened under a likelihood; +Inf on divergence
	LogDet  float64 // of the errors' covariance, under a likelihood
}

// Cost is what assignment minimises.
func (m Misfit) Cost() float64 { return m.Squares + m.LogDet }

// Capped stands in a large number for +Inf, so that in a total one series that
// diverges does not hide what happens to the others.
func (m Misfit) Capped() Misfit { return Misfit{min(m.Squares, mostSquares), m.LogDet} }

const mostSquares = 1e15

var diverged = Misfit{Squares: math.Inf(1)}

// Pair is a track under one environment.
type Pair struct {
	Track *Track
	Env   int
	// Limit, if positive, lets scoring stop once the cost has passed it.
	Limit float64
	Misfit
	// Moved says that Smooth changed the track's estimates noticeably.
	Moved bool
}

// Engine adds the scratch of the losses to a flow.Engine.
type Engine struct {
	*flow.Engine
	stretches []flow.Stretch
	scratch   []*scratch // by worker
}

// scratch is one worker's.
type scratch struct {
	filter
	values, weights []float32
	_               [64]byte
}

// NewEngine starts so many workers, or one for each core. Close stops them.
func NewEngine(threads int) *Engine {
	e := &Engine{Engine: flow.NewEngine(threads)}
	for range e.Pool.Size() {
		e.scratch = append(e.scratch, &scratch{})
	}
	return e
}

// tabulateByPairs is Tabulate by way of Score.
func tabulateByPairs(l Loss, e *Engine, d *model.Dynamics, tracks []*Track, table []Misfit) {
	pairs := slices.Grow([]Pair(nil), len(table))
	for _, t := range tracks {
		for env := range d.Envs {
			pairs = append(pairs, Pair{Track: t, Env: env})
		}
	}
	l.Score(e, d, pairs, nil)
	for i := range pairs {
		table[i] = pairs[i].Misfit
	}
}
