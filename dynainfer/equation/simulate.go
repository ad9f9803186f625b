package equation

import (
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/ode"
	"github.com/dynainfer-go/dynainfer/systems"
)

// Benchmark returns equations as a system to simulate at the given times, with splits Train
// and Test. Each parameter needs a value, or one for each environment, and each state a start
// or a range of them, as in "K ~ 50, 80; N(0) ~ 1 to 5".
func Benchmark(e *dynainfer.Equation, times []float64) (*systems.Benchmark, error) {
	const perEnv = 8
	refuse := func(format string, args ...any) (*systems.Benchmark, error) {
		return nil, &dynainfer.SettingError{Name: "equation", Reason: fmt.Sprintf(format, args...)}
	}
	bound, err := e.Bind(e.States, nil, nil)
	if err != nil || len(times) < 2 {
		return refuse("it needs rates that were parsed, and two times")
	}
	b, envs := &systems.Benchmark{Name: "equation", About: e.Text, Channels: e.States, Times: times}, 1
	for _, p := range bound.Parameters {
		envs = max(envs, len(p.Values))
	}
	params := make([][]float64, envs)
	for _, p := range bound.Parameters {
		if len(p.Values) != 1 && len(p.Values) != envs {
			return refuse("%q needs a value, or one for each environment, as in %s ~ 1, 2", p.Name, p.Name)
		}
		b.Parameters = append(b.Parameters, p.Name)
		for env := range params {
			params[env] = append(params[env], p.Values[env%len(p.Values)])
		}
	}
	ranges := make([][2]float64, len(e.States))
	for i, guess := range e.Guesses {
		if guess != nil {
			ranges[i] = [2]float64{slices.Min(guess), slices.Max(guess)}
		} else if !slices.ContainsFunc(bound.Starts, func(start formula.Assignment) bool { return start.State == i }) {
			return refuse("%q needs a start, as in %s(0) = 1 or %[2]s(0) ~ 1 to 2", e.States[i], e.States[i])
		}
	}
	if bound.Starts != nil && times[0] != 0 {
		return refuse("it states a start, so the times must begin at 0")
	}
	b.Given = func(params, x []float64) {
		for _, start := range bound.Starts {
			x[start.State] = start.Value.Eval(append(slices.Clone(x), 0), params)
		}
	}
	b.Envs, b.Start = systems.Envs(perEnv, perEnv, params...), systems.Box(ranges...)
	b.Equation = func(s systems.Setup) (ode.Field[float64], float64) {
		return &field{rates: bound.Rates, parameters: s.Params}, 0
	}
	return b, nil
}

type field struct {
	rates                 []formula.Expr
	parameters, variables []float64
}

func (f *field) Rate(dst, x []float64, t float64) {
	f.variables = append(append(f.variables[:0], x...), t)
	for i, rate := range f.rates {
		dst[i] = rate.Eval(f.variables, f.parameters)
	}
}
