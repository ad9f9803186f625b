package model

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/nn"
)

// equation is a formula for each rate, with one weight for each parameter.
type equation struct{ fixed }

// EquationName is the family's name. No request can ask for it without the formulas.
const EquationName = "equation"

// Equation is the rates of the states in the user's units. It is never changed once it
// is part of an architecture.
type Equation struct {
	Rates      []formula.Expr      `json:"rates"`
	Parameters []formula.Parameter `json:"parameters"`
	Units
	// Starts are values at time 0. Readouts are channels that are formulas of the states, and
	// have a rate of 0.
	Starts   []formula.Assignment `json:"starts,omitempty"`
	Readouts []formula.Assignment `json:"readouts,omitempty"`
	// Fine makes a field's differences accurate to the fourth order, as suits a continuum. Data
	// that was simulated on its grid has those of the second.
	Fine bool `json:"fine,omitempty"`
	// Hidden names the states that were not measured.
	Hidden []string `json:"hidden,omitempty"`
	// Rivals are other forms of a rate that fitted the data as well.
	Rivals []Rival `json:"rivals,omitempty"`
}

// Rival is a state's rate in an average environment.
type Rival struct {
	State int          `json:"state"`
	Rate  formula.Expr `json:"rate"`
}

// Units is a scaling, as formulas of the scaled variables.
type Units struct {
	Values []formula.Expr `json:"values"` // of each variable, in the user's units
	Gains  []formula.Expr `json:"gains"`  // of each state: its scaled rate where the user's is 1
}

// UnitsOf returns those of a scaling.
func UnitsOf(sc *series.Scaling) (u Units) {
	for j, scale := range sc.Scale {
		if input := j - sc.Channels; input >= 0 && input < len(sc.Timings) && sc.Timings[input].Dose {
			scale /= sc.TimeUnit // a rate of infusion
		}
		value := formula.Sum(formula.Number(sc.Mean[j]), formula.Product(formula.Number(scale), formula.Var(j)))
		if gain := formula.Number(sc.TimeUnit / scale); j < sc.Channels && sc.Log {
			// The mean goes outside, where it cannot overflow.
			value = formula.Product(formula.Number(math.Exp(sc.Mean[j])), formula.Of(formula.Exp, formula.Product(formula.Number(scale), formula.Var(j))))
			u.Gains = append(u.Gains, formula.Div(gain, value))
		} else if j < sc.Channels {
			u.Gains = append(u.Gains, gain)
		}
		u.Values = append(u.Values, value)
	}
	for k := 0; sc.Points > 1 && k < sc.Channels*len(Differences); k++ {
		u.Values = append(u.Values, formula.Product(formula.Number(sc.Scale[k/len(Differences)]), formula.Var(len(u.Values))))
	}
	return u
}

// Scaled returns a formula in the user's units as one of scaled variables and of weights.
func (u Units) Scaled(e formula.Expr, parameters []formula.Parameter) formula.Expr {
	values := make([]formula.Expr, len(parameters))
	for i, p := range parameters {
		values[i] = p.Of(formula.Param(i))
	}
	return e.Substitute(u.Values, values)
}

// Differing lists the parameters that are not common.
func (e *Equation) Differing() []int {
	return slices.DeleteFunc(num.UpTo(len(e.Parameters)), func(i int) bool { return e.Parameters[i].Common })
}

// Freeing returns a copy in which the chosen parameters may differ too, unless they are tied.
func (e *Equation) Freeing(chosen func(parameter int) bool) *Equation {
	out := *e
	out.Parameters = slices.Clone(e.Parameters)
	for i, p := range out.Parameters {
		out.Parameters[i].Common = p.Tied || p.Common && !chosen(i)
	}
	return &out
}

// Recentred returns a copy in which the parameters have these values where their weights are 0.
func (e *Equation) Recentred(values []float64) *Equation {
	out := *e
	out.Parameters = slices.Clone(e.Parameters)
	for i, p := range e.Parameters {
		value, room := values[i], math.Inf(1)
		if p.Low != nil && p.High != nil {
			room = *p.High - *p.Low
		}
		// Next to a bound a weight has no slope, and could never leave it.
		if p.Low != nil {
			value = max(value, *p.Low+tuning.BoundMargin*min(room, max(p.Centre-*p.Low, math.Abs(*p.Low))))
		}
		if p.High != nil {
			value = min(value, *p.High-tuning.BoundMargin*min(room, max(*p.High-p.Centre, math.Abs(*p.High))))
		}
		moved := formula.Declared{Low: p.Low, High: p.High}.At(value)
		out.Parameters[i].Centre, out.Parameters[i].Scale = moved.Centre, max(moved.Scale, p.Scale)
	}
	return &out
}

func (equation) Name() string                       { return EquationName }
func (equation) Candidates(*Request) []Architecture { return nil }

func (equation) Describe(a *Architecture) string {
	return "equation of " + num.Plural(len(a.Equation.Parameters), "parameter")
}

func (equation) Check(a *Architecture) error {
	e := a.Equation
	if e == nil || len(e.Rates) != a.States || len(e.Gains) != a.States || len(e.Values) != a.FormulaVariables() || len(e.Hidden) != a.Hidden ||
		len(e.Parameters) == 0 || len(e.Parameters) > formula.MaxParameters || a.Model == LEADS {
		return fault.Setting("equation", "it does not suit the model")
	}
	var faults []error
	for _, rate := range e.Rates {
		faults = append(faults, rate.Check(a.FormulaVariables(), len(e.Parameters)))
	}
	for _, unit := range slices.Concat(e.Values, e.Gains) {
		const mostUnitNodes = 32 // since each variable of a rate becomes one
		if faults = append(faults, unit.Check(a.FormulaVariables(), 0)); unit.Nodes() > mostUnitNodes {
			faults = append(faults, errors.New("its units are impossible"))
		}
	}
	for _, set := range slices.Concat(e.Starts, e.Readouts) {
		if faults = append(faults, set.Value.Check(a.FormulaVariables(), len(e.Parameters))); set.State < 0 || set.State >= a.States || len(a.Grid) > 0 {
			faults = append(faults, errors.New("it gives a value to no state"))
		}
	}
	for _, r := range e.Rivals {
		if faults = append(faults, r.Rate.Check(a.FormulaVariables(), 0)); r.State < 0 || r.State >= a.States {
			faults = append(faults, errors.New("a rival is of no state"))
		}
	}
	if err := errors.Join(append(faults, num.Map(e.Parameters, formula.Parameter.Check)...)...); err != nil {
		return fault.Setting("equation", "%v", err)
	}
	return nil
}

func (equation) Build(a *Architecture) nn.Layer {
	e, l := a.Equation, formulaLayer{}
	for c, rate := range e.Rates {
		l.rates = append(l.rates, formula.Product(e.Gains[c], e.Scaled(rate, e.Parameters)))
	}
	weights := num.Map(e.Parameters, func(p formula.Parameter) nn.Param {
		weight := nn.Scalar(p.Name, 0)
		weight.Common = p.Common
		return weight
	})
	if len(a.Grid) > 0 {
		return a.OnGrid(l.rates, weights)
	}
	l.Layer = nn.Func(nn.FuncConfig{
		Out: a.States, Constants: weights,
		Eval: func(y, x, weights []float64) {
			for c, rate := range l.rates {
				y[c] = rate.Eval(x, weights)
			}
		},
	})
	return l
}

type formulaLayer struct {
	nn.Layer
	rates []formula.Expr // scaled
}

func (l formulaLayer) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	return num.Map(l.rates, func(rate formula.Expr) lanes.Value { return rate.Trace(g, x, weights) })
}

// For returns the prior as it suits an architecture. A network needs a stiff one, which
// would bias the few parameters of an equation.
func (p Prior) For(a *Architecture) Prior {
	if a.Equation == nil {
		return p
	}
	return Prior{Shared: tuning.ParameterPrecision, Own: tuning.ParameterPrecision, Hyper: tuning.DifferencePrecision, Code: p.Code}
}

// Spanning returns an equation's dynamics in which each environment has the given weights,
// as nearly as the length of the code allows. The codes have the size that the prior likes.
func Spanning(a Architecture, weights [][]float64, seriesPerEnv float64) *Dynamics {
	d, differing := NewDynamics(NewBase(a), len(weights)), a.Equation.Differing()
	for _, own := range weights {
		for i, k := range d.Blocks {
			d.Params[k.Shared] += float32(own[i] / float64(d.Envs))
		}
	}
	if len(differing) == 0 {
		return d
	}
	departures := mat.NewDense(d.Envs, len(differing), nil)
	for env, own := range weights {
		for j, i := range differing {
			departures.Set(env, j, own[i]-float64(d.Params[d.Blocks[i].Shared]))
		}
	}
	var svd mat.SVD
	if !num.Finite(mat.Sum(departures)) || !svd.Factorize(departures, mat.SVDFullV) {
		return d
	}
	var directions mat.Dense
	svd.VTo(&directions)
	for c := range min(d.Code, len(differing)) {
		var along mat.VecDense
		along.MulVec(departures, directions.ColView(c))
		slope := math.Sqrt(max(along.Norm(2), tuning.LeastDifference) * math.Sqrt(seriesPerEnv/tuning.DifferencePrecision))
		for j, i := range differing {
			d.Blocks[i].HyperRow(d.Params, c)[0] = float32(slope * directions.At(j, c))
		}
		for env := range d.Envs {
			d.OwnPart(env)[c] = float32(along.AtVec(env) / slope)
		}
	}
	return d
}

// AllWeights returns those of each environment.
func (d *Dynamics) AllWeights() [][]float64 {
	return num.Map(num.UpTo(d.Envs), func(env int) []float64 { return num.Convert[float64](d.WeightsOf(env)) })
}

// ValuesOf returns the parameters of an equation in an environment.
func (d *Dynamics) ValuesOf(env int) []float64 {
	values := num.Convert[float64](d.WeightsOf(env))
	for i, p := range d.Arch.Equation.Parameters {
		values[i] = p.Value(values[i])
	}
	return values
}
