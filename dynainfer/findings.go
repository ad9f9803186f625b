package dynainfer

import (
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// conclude labels all the data with the final model, and says what the user
// should know about the fit.
func (f *fit) conclude(m *Model) *Result {
	const mostSuspects = 10_000
	n := len(f.data.Trajectories)
	r := &Result{Model: m, Assignments: make([]Assignment, n), Trials: f.trials, Evidence: f.evidence}
	if m.code > 0 {
		r.Codes = f.codes
	}
	var total tally
	var switching, unexplained, outOfRange []int
	envs, starts, suspects := make([]int, n), make([][]float32, min(n, mostStarts)), 0
	from := f.progress
	done := 0
	in := f.inquire(m, allSamples)
	in.each(func(block []verdict) {
		for i, t := range in.tallies(block) {
			v := &block[i]
			source := v.s.source
			total.merge(&t)
			r.Assignments[source], envs[source] = v.Assignment, v.Env
			if source < len(starts) {
				starts[source] = slices.Clone(v.s.z[:m.scaling.Channels*m.scaling.Points])
			}
			if v.Switches {
				switching = append(switching, source)
			} else if v.Unexplained {
				unexplained = append(unexplained, source)
			}
			if t.outOfRange {
				outOfRange = append(outOfRange, source)
			}
			found := f.suspectsIn(&v.s)
			r.Suspects, suspects = append(r.Suspects, found[:min(len(found), mostSuspects-len(r.Suspects))]...), suspects+len(found)
		}
		done += len(block)
		f.report("label", from+0.9*(f.ceiling-from)*float64(done)/float64(n), m.envs, total.squares.mean())
	})
	r.TrainMSE, r.ARI = total.squares.mean(), f.data.agreement(envs)
	if !finite(r.TrainMSE) {
		check(errDiverged)
	}
	for c := 0; !m.adapted && c < len(total.scaled); c++ {
		m.calibration.Spread = append(m.calibration.Spread, math.Sqrt(total.scaled[c].mean()))
	}

	note := func(applies bool, kind string, trajectories []int, format string, args ...any) {
		if slices.Sort(trajectories); applies {
			r.Findings = append(r.Findings, Finding{Kind: kind, Text: fmt.Sprintf(format, args...), Trajectories: trajectories})
		}
	}
	of := func(list []int) string { return fmt.Sprintf("%d of %d trajectories", len(list), n) }
	skill := f.skill(m)
	note(skill.LastValueMSE > 0 && skill.AfterMSE >= skill.LastValueMSE, "no-skill", nil,
		"Forecasts from the first third of a trajectory are no better than repeating the last value (mean squared error %.3g against %.3g), so the dynamics were not learned.", skill.AfterMSE, skill.LastValueMSE)
	note(f.continuum, "continuum", nil,
		"The trajectories differ by degrees and do not fall into groups. The %d environments are bands of a continuum, and their number means little.", m.envs)
	note(f.scattered && !f.continuum, "scatter", nil, "Trajectories also differ a little within each environment. The count allows for that, so it is lower than the evidence for identical trajectories suggests.")
	note(f.settings.Strategy == Infer && startsPredictLabels(starts, envs), "starts-predict-labels", nil,
		"The starting states alone predict the labels, so the environments may be different regions of one system.")
	note(len(switching) > 0, "switching", switching, "In %s the two halves prefer different environments: conditions may have changed on the way.", of(switching))
	note(len(unexplained) > 0, "unexplained", unexplained, "No environment explains %s as well as it does the others.", of(unexplained))
	note(len(outOfRange) > 0, "out-of-range", outOfRange, "The forecast leaves the range of the training data for %s.", of(outOfRange))
	note(suspects > 0, "outliers", nil, "The fit gave little weight to %s that the rest of the data contradicts.", plural(suspects, "value"))
	note(m.arch.Hidden > 0, "hidden-state", nil, "The measured channels alone do not fix the future, so the model has %s.", plural(m.arch.Hidden, "hidden state"))
	return r
}

func (f *fit) suspectsIn(s *series) (found []Suspect) {
	for cell, excess := range s.excess {
		if excess > 0 {
			sample, c := int(s.sample[cell/s.size()]), cell%s.size()
			value := f.data.Trajectories[s.source].States[sample*f.scaling.Channels+c]
			found = append(found, Suspect{s.source, sample, c, value, f.scaling.restore(float64(s.z[cell]), c)})
		}
	}
	return found
}

// skill scores forecasts for some of the training trajectories, under their labels.
func (f *fit) skill(m *Model) *Scores {
	const mostUnits = 128
	in, few := f.inquire(m, firstThird), *f.known
	in.known, few.units = &few, nil
	for u := 0; u < len(f.known.units); u += ceilDiv(len(f.known.units), mostUnits) {
		few.units = append(few.units, f.known.units[u])
	}
	return in.evaluate()
}

const mostStarts = 500

// startsPredictLabels reports whether a start's nearest neighbour nearly always
// shares its label, far beyond chance.
func startsPredictLabels(starts [][]float32, envs []int) bool {
	var matches, chance float64
	for i, start := range starts {
		nearest, distance := i, math.Inf(1)
		for j, other := range starts {
			if j == i {
				continue
			}
			// Identical starts predict nothing unless all of them share the label.
			if d := kernels.SquaredError(start, other); d < distance || d == distance && envs[j] != envs[i] {
				nearest, distance = j, d
			}
			if envs[j] == envs[i] {
				chance += 1 / float64(len(starts)-1)
			}
		}
		if envs[nearest] == envs[i] {
			matches++
		}
	}
	n := float64(len(starts))
	return matches-chance > 0.8*(n-chance) && matches-chance > 3*math.Sqrt(chance*(1-chance/n)+0.25)
}
