package dynainfer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/discover"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
)

// Equation is what package equation reads from a user's text. Its JSON is that text, so one
// that comes from a stored model has to be parsed again before another fit.
type Equation = formula.Stated

// bind puts the user's equations or terms to a data set. It returns the recipe, and the data
// as that takes it.
func (s *Settings) bind(data *Dataset) (o discover.Options, view *series.Data, err error) {
	o, view = s.recipe(), data.view()
	if s.MoreTerms != nil {
		o.Terms.Extra, err = s.MoreTerms.Bind(data.Channels, data.Inputs, nil)
		if err != nil || s.MoreTerms.States != nil || s.ownNetwork() != "" {
			return o, nil, fault.Setting("more-terms", "it needs parsed terms, and a fit that chooses its own network")
		}
		// A hidden state would stand in for the very terms that the user suspects.
		o.SearchHidden, o.Units.TimeInput = false, o.Units.TimeInput || o.Terms.Extra.Time
	}
	if s.Equation == nil {
		return o, view, nil
	}
	b, err := s.Equation.Bind(data.Channels, data.Inputs, data.Attributes)
	switch {
	case err != nil:
		return o, nil, fault.Setting("equation", "%v", err)
	case s.ownNetwork() != "":
		return o, nil, fault.Setting(s.ownNetwork(), "it does not go with an equation")
	case s.Hidden > 0 || s.MoreTerms != nil || s.Terms != "":
		return o, nil, fault.Setting("equation", "it states its own states and terms")
	case len(data.Grid) > 0 || len(b.Rates) > smooth.MaxStates || s.Equation.States == nil:
		return o, nil, fault.Setting("equation", "it needs rates of 1 to %d states, without a grid", smooth.MaxStates)
	case len(b.Parameters) == 0:
		return o, nil, fault.Setting("equation", "it has no parameter to fit")
	}
	if set := len(b.Starts) + len(b.Readouts); set > 0 {
		o.Units.Opening = &series.Opening{States: set, AtZero: len(b.Starts) > 0}
	}
	if b.Starts != nil { // a later segment has no time 0 to start from
		if s.Switches == On {
			return o, nil, fault.Setting("switches", "it does not go with a stated start")
		}
		s.Switches, o.Steady = Off, true
	}
	o.Stated, o.Remainder, o.Network.Hidden, o.Units.TimeInput = b, s.Remainder, len(b.Hidden), b.Time
	return o, view, addCovariates(view, data.Attributes, b.Covariates)
}

// addCovariates makes some attributes inputs of a view, which stay level.
func addCovariates(view *series.Data, attributes, covariates []string) error {
	if len(covariates) == 0 {
		return nil
	}
	given := len(view.Inputs)
	view.Inputs = slices.Concat(view.Inputs, covariates)
	for i, tr := range view.Trajectories {
		var values []float64
		for _, name := range covariates {
			at := slices.Index(attributes, name)
			if at < 0 {
				return fault.New(ErrMismatch, "the equations need the attribute %q, which the data lacks", name)
			}
			v, err := strconv.ParseFloat(strings.TrimSpace(tr.Attributes[at]), 64)
			if err != nil || !num.Finite(v) || max(v, -v) > series.MaxMagnitude {
				return fault.New(ErrData, "trajectory %s: the equations need a number for %q, with a point for any decimals, and not %q", view.Name(i), name, tr.Attributes[at])
			}
			values = append(values, v)
		}
		own := *tr
		own.Inputs = make([]float64, 0, len(tr.Times)*len(view.Inputs))
		for k := range tr.Times {
			own.Inputs = append(append(own.Inputs, tr.Inputs[k*given:][:given]...), values...)
		}
		view.Trajectories[i] = &own
	}
	return nil
}
