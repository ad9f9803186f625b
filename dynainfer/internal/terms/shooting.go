package terms

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// shooting fits parameters to rollouts, where differences cannot: unmeasured states have none,
// and a stated start is in none. Measured states restart from the data, and the others run on in
// the user's units. Its values are the parameters, and then each track's unknown starts.
type shooting struct {
	*loss.Engine
	t       *train.Trial
	base    *model.Base
	tracks  []int
	unknown []int // unmeasured states without a stated start
}

func newShooting(e *loss.Engine, t *train.Trial, b *formula.Bound) *shooting {
	eq := model.Stating(b, model.UnitsOf(t.Scaling).WithHidden(t.Scaling, make([]float64, len(b.Hidden)), num.Filled(len(b.Hidden), 1.0)))
	eq.Parameters = num.Map(b.Parameters, func(p formula.Declared) formula.Parameter { return formula.Parameter{Name: p.Name, Scale: 1} })
	a := t.Arch
	a.Net, a.Equation, a.Offsets, a.Solver, a.Substeps = model.EquationName, eq, true, "rk4", tuning.ShootingSubsteps
	if t.Arch.Method().Implicit() {
		a.Solver, a.Substeps = t.Arch.Solver, tuning.ShootingSubsteps/tuning.ImplicitCost
	}
	if a.Frame, a.Map = (model.Frame{}), false; a.Check() != nil {
		return nil
	}
	s := &shooting{Engine: e, t: t, base: model.NewBase(a), tracks: num.Spread(len(t.Tracks), tuning.ShootingTracks)}
	s.unknown = slices.DeleteFunc(num.UpTo(a.States)[t.Scaling.Channels:], func(state int) bool {
		return slices.ContainsFunc(b.Starts, func(start formula.Assignment) bool { return start.State == state })
	})
	return s
}

// rollout returns a stretch over all of a track, from the given unknown starts.
func (s *shooting) rollout(track, env int, starts []float64) flow.Stretch {
	line := s.t.Tracks[track].WithoutOutliers()
	line.Z, line.Restart = slices.Clone(line.Z), line.X
	for j, state := range s.unknown {
		line.Z[state] = float32(starts[j])
	}
	return flow.Whole(&line, env)
}

// roll takes the parameters of each environment from the head of a list of values.
func (s *shooting) roll(values [][]float64, stretches []flow.Stretch) {
	d := model.NewDynamics(s.base, len(values))
	for env := range values {
		copy(d.OwnPart(env)[d.Code:], num.Convert[float32](values[env]))
	}
	s.Roll(d, flow.Rules{Horizon: 1}, stretches)
}

// normal returns the normal equations over a share of each track, by differences in proportion
// to the values or, for a start, to its first guess. One rollout nudges a start in all tracks.
func (s *shooting) normal(share float64, guess []float64) normal {
	parameters, unknown := s.base.Weights, len(s.unknown)
	columns := parameters + unknown
	position := func(column, track int) int { return column + min(column/parameters, 1)*track*unknown }
	return func(values []float64) (h cluster.Square, gradient []float64, squares float64) {
		n, nudged := len(values), num.Map(num.UpTo(columns+1), func(int) []float64 { return slices.Clone(values) })
		var stretches []flow.Stretch
		for i, track := range s.tracks {
			for column := range nudged {
				if at := position(column, i); column < columns {
					nudged[column][at] = values[at] + tuning.WeightNudge*max(math.Abs(values[at]), tuning.BoundMargin*math.Abs(guess[at])*float64(min(column/parameters, 1)))
				}
				st := s.rollout(track, column, nudged[column][position(parameters, i):])
				st.To = min(st.To, max(tuning.ShortestShot, int(share*float64(min(st.To, tuning.ThinnedSamples)))))
				st.Errors = make([]float32, st.Values())
				stretches = append(stretches, st)
			}
		}
		s.roll(nudged, stretches)
		h, gradient = make(cluster.Square, n*n), make([]float64, n)
		for i := range s.tracks {
			own := stretches[i*len(nudged):][:len(nudged)]
			errors := own[columns].Errors
			for a := range columns {
				row := position(a, i)
				kernels.Axpy(own[a].Errors, -1, errors)
				if distance := nudged[a][row] - values[row]; distance > 0 {
					kernels.Scale(own[a].Errors, float32(1/distance), own[a].Errors)
				}
				gradient[row] += kernels.Dot(own[a].Errors, errors)
				for b := range a + 1 {
					h[position(b, i)*n+row] += kernels.Dot(own[a].Errors, own[b].Errors)
				}
			}
			squares += own[columns].Squares
		}
		if !num.Finite(squares + kernels.Dot64(h, h)) {
			return nil, nil, math.Inf(1)
		}
		return h, gradient, squares
	}
}

// fit takes a few steps from every draw, and goes on with the best. Half of the draws begin on
// the head of the tracks, over which a wrong period does not yet cancel.
func (s *shooting) fit(draws []*draw, parameters []formula.Declared) []*draw {
	for i, d := range draws {
		if d.guess = d.values; i%2 == 1 {
			d.descend(s.normal(tuning.HeadShare, d.guess), parameters, true, tuning.ScreeningSteps)
		}
		d.descend(s.normal(1, d.guess), parameters, true, tuning.ScreeningSteps)
	}
	draws = ranked(draws)
	draws = draws[:min(len(draws), tuning.ShootingFinalists)]
	for _, d := range draws {
		d.descend(s.normal(1, d.guess), parameters, true, tuning.DrawSteps)
		d.descend(s.normal(1, d.guess), parameters, false, tuning.DrawSteps)
	}
	return draws
}

// follow returns units in which a draw's unmeasured states have a typical size, and a copy of
// the trial whose estimates of them follow its rollouts.
func (s *shooting) follow(values []float64) (model.Units, *train.Trial) {
	t, channels, starts := s.t.Clone(), s.t.Scaling.Channels, values[s.base.Weights:]
	anywhere := &flow.Bounds{Low: num.Filled[float32](t.Arch.States, -math.MaxFloat32), High: num.Filled[float32](t.Arch.States, math.MaxFloat32)}
	stretches := num.Map(num.UpTo(len(t.Tracks)), func(track int) flow.Stretch {
		st := s.rollout(track, 0, starts[max(0, slices.Index(s.tracks, track))*len(s.unknown):])
		st.Path, st.Bounds = make([]float32, len(st.S.X)), anywhere
		return st
	})
	s.roll([][]float64{values}, stretches)
	var centres, scales []float64
	for c := channels; c < t.Arch.States; c++ {
		var seen []float64
		for _, track := range s.tracks {
			for cell := t.Arch.States + c; cell < len(stretches[track].Path); cell += t.Arch.States {
				seen = append(seen, float64(stretches[track].Path[cell]))
			}
		}
		centre, scale := stat.PopMeanStdDev(seen, nil)
		if scale = max(scale, tuning.BoundMargin*math.Abs(centre)); !(scale > 0) {
			centre, scale = 0, 1
		}
		centres, scales = append(centres, centre), append(scales, scale)
		for track, st := range stretches {
			for cell := c; cell < len(st.Path); cell += t.Arch.States {
				t.Tracks[track].Z[cell] = float32(num.Clamp((float64(st.Path[cell])-centre)/scale, -tuning.HiddenRange, tuning.HiddenRange))
			}
		}
	}
	return model.UnitsOf(t.Scaling).WithHidden(t.Scaling, centres, scales), t
}
