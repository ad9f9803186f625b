package dynainfer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/discover"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// findings says what the user should know about a fit, which may have chosen its own count.
func findings(s *train.Session, found *discover.Found, m *Model, counted bool) (list []Finding) {
	e, hidden, byShape := found.Evaluation, found.Model.Arch.Hidden-found.Model.Arch.Kept(), found.Model.Clock != nil
	var envs, switching, unexplained []int
	for i, a := range e.Assignments {
		if envs = append(envs, a.Env); a.Switches {
			switching = append(switching, i)
		} else if a.Unexplained {
			unexplained = append(unexplained, i)
		}
	}
	note := func(applies bool, kind string, trajectories []int, format string, args ...any) {
		if applies {
			list = append(list, Finding{Kind: kind, Text: fmt.Sprintf(format, args...), Trajectories: trajectories})
		}
	}
	of := func(list []int) string { return fmt.Sprintf("%d of %d trajectories", len(list), len(envs)) }
	note(s.Cut != "", "max-time", nil,
		"The limit of %v cut the fit short in its %s stage, so the network, the number of environments and the labels may not be those of a full fit.", s.MaxTime, s.Cut)
	if found.Skill != nil {
		after, naive, name := found.Skill.After.Value(), found.Skill.LastValue.Value(), "repeating the last value"
		if level := found.Skill.Level.Value(); level < naive {
			naive, name = level, "the mean of the data"
		}
		note(naive > 0 && after >= tuning.LeastSkill*naive, "no-skill", nil,
			"Forecasts from the first third of a trajectory are no better than %s (mean squared error %.3g against %.3g), so the dynamics were not learned.", name, after, naive)
	}
	note(byShape, "by-shape", nil, "No law of motion forecasts this data clearly better than curves in time do, so the environments are groups of like shape and fluctuation.")
	note(found.Model.Loss.Form().Drives != nil, "regimes", nil, "No law of motion was found, so the environments are regimes that each have linear dynamics and random fluctuations of their own.")
	if shares := found.Counts; counted && !found.Continuum && shares != nil {
		counts := slices.SortedFunc(maps.Keys(shares), func(a, b int) int { return cmp.Or(cmp.Compare(shares[b], shares[a]), a-b) })
		counts = slices.DeleteFunc(counts, func(n int) bool { return shares[n] < 0.01 })
		note(shares[counts[0]] < tuning.StableShare, "unstable", nil, "The number of environments is in doubt. Resamples of the trajectories prefer %s.",
			strings.Join(num.Map(counts, func(n int) string { return fmt.Sprintf("%d (%.0f%%)", n, 100*shares[n]) }), ", "))
	}
	note(found.Continuum, "continuum", nil,
		"The trajectories differ by degrees and do not fall into groups. The %d environments are bands of a continuum, and their number means little.", len(found.Names))
	note(found.Scattered && !found.Continuum, "scatter", nil,
		"Trajectories also differ a little within each environment. The count allows for that, so it is lower than the evidence for identical trajectories suggests.")
	note(m.settings.Strategy == Infer && !byShape && cluster.NeighboursAgree(e.Starts, envs), "starts-predict-labels", nil,
		"The starting states alone predict the labels, so the environments may be different regions of one system.")
	note(len(switching) > 0, "switching", switching, "The environment changes on the way in %s.", of(switching))
	note(len(unexplained) > 0, "unexplained", unexplained, "No environment explains %s as well as it does the others.", of(unexplained))
	note(len(e.OutOfRange) > 0, "out-of-range", e.OutOfRange, "The forecast leaves the range of the training data for %s.", of(e.OutOfRange))
	note(e.Outliers > 0, "outliers", nil, "The fit gave little weight to %s that the rest of the data contradicts.", num.Plural(e.Outliers, "value"))
	if found.Shortfall != nil {
		note(*found.Shortfall > 1, "remainder", nil, "The equations are not enough: a learned remainder gains %.3g times what noise could give it.", *found.Shortfall)
		note(*found.Shortfall <= 1, "no-remainder", nil, "The equations are enough: a learned remainder gains no more than noise could give it.")
	}
	note(hidden > 0 && found.Model.Arch.Equation == nil, "hidden-state", nil, "The measured channels alone do not fix the future, so the model has %s.", num.Plural(hidden, "hidden state"))
	if delay := found.Model.Arch.Delay; delay != nil {
		note(true, "delay", nil, "The rates depend on %q as it was some time before. In the order of the environments, the delay is %s units of time.", m.channels[delay.Channel],
			strings.Join(num.Map(num.UpTo(found.Model.Envs), func(env int) string {
				return fmt.Sprintf("%.3g", found.Model.DelayOf(env)*found.Model.Scaling.TimeUnit)
			}), ", "))
	}
	note(found.Model.Arch.Drift, "drift", nil, "The sensors drift about the true state, so their noise is correlated in time.")
	note(found.Model.Arch.Levels > 0 && !found.Model.Arch.Drift, "offsets", nil, "Each trajectory has an offset of its own in each channel. That alone makes no environment.")
	for j, t := range found.Model.Scaling.Timings[:min(len(found.Model.Scaling.Timings), len(m.inputs))] {
		note(t.Dose && !slices.ContainsFunc(m.settings.doses(), func(d dose) bool { return strings.EqualFold(d.input, m.inputs[j]) }), "dose", nil,
			"Input %q is zero but for single samples, so each of those is taken as an amount that arrives at once.", m.inputs[j])
		note(t.Lag > 0 && !byShape, "late-input", nil, "Input %q acts late, by %.3g units of time.", m.inputs[j], t.Lag)
	}
	return list
}
