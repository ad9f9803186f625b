package formula

import (
	"fmt"
	"math"
)

// MaxParameters limits a set of equations.
const MaxParameters = 100

// Parameter is a number to be fitted. Training sees a weight that has no units and no
// bounds, and that is 0 where the parameter is Centre.
type Parameter struct {
	Name string `json:"name"`
	// Common says that all environments share it, and Tied that they always must.
	Common bool    `json:"common,omitempty"`
	Tied   bool    `json:"tied,omitempty"`
	Centre float64 `json:"centre"`
	// Scale is the change for a unit of weight, where there is no bound.
	Scale float64  `json:"scale"`
	Low   *float64 `json:"low,omitempty"`
	High  *float64 `json:"high,omitempty"`
}

// Of returns the parameter as a rising function of its weight.
func (p Parameter) Of(weight Expr) Expr {
	switch {
	case p.Low != nil && p.High != nil:
		odds := Product(Number((*p.High-p.Centre)/(p.Centre-*p.Low)), Of(Exp, Neg(weight)))
		return Sum(Number(*p.Low), Div(Number(*p.High-*p.Low), Sum(Number(1), odds)))
	case p.Low != nil:
		return Sum(Number(*p.Low), Product(Number(p.Centre-*p.Low), Of(Exp, weight)))
	case p.High != nil:
		return Sum(Number(*p.High), Product(Number(p.Centre-*p.High), Of(Exp, Neg(weight))))
	}
	return Sum(Number(p.Centre), Product(Number(p.Scale), weight))
}

// Value returns the parameter at a weight.
func (p Parameter) Value(weight float64) float64 { return p.Of(Number(weight)).Eval(nil, nil) }

// Weight undoes Value.
func (p Parameter) Weight(value float64) (weight float64) {
	if p.Low == nil && p.High == nil {
		return (value - p.Centre) / p.Scale
	}
	const nearest = 1e-9 // to a bound, so that the weight is finite
	if p.Low != nil {
		weight += math.Log(max((value-*p.Low)/(p.Centre-*p.Low), nearest))
	}
	if p.High != nil {
		weight -= math.Log(max((*p.High-value)/(*p.High-p.Centre), nearest))
	}
	return weight
}

// Check refuses a parameter whose weight would mean nothing.
func (p Parameter) Check() error {
	if !(p.Scale > 0) || p.Low != nil && !(*p.Low < p.Centre) || p.High != nil && !(p.Centre < *p.High) || math.IsInf(p.Centre+p.Scale, 0) {
		return fmt.Errorf("the parameter %q is impossible", p.Name)
	}
	return nil
}
