package model

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Monomial lists the factors of a product, in rising order. With none it is 1. For n variables, factor j
// is variable j, and factor n + j is tanh(slope·variable + shift), as genes and neurons saturate.
type Monomial []int

// Many reports whether the search is for the couplings of many states.
func (r *Request) Many() bool {
	return r.States > tuning.FewChannels && len(r.Grid) == 0 && r.Hidden == 0 && !r.Single && r.Custom == nil
}

// coupled returns a sparse polynomial, which has yet to get its terms from the data, and the
// linear one if that is not too large.
func coupled(linear Architecture) []Architecture {
	sparse := linear
	sparse.Degree, sparse.Couplings = 3, num.Map(num.UpTo(linear.States), func(c int) []Monomial { return []Monomial{{}, {c}} })
	if linear.Variables() > tuning.MostDenseVariables {
		return []Architecture{sparse}
	}
	return []Architecture{sparse, linear}
}

func (a *Architecture) checkCouplings() error {
	impossible := func(m Monomial) bool {
		return len(m) > a.Degree || !slices.IsSorted(m) || len(m) > 0 && (m[0] < 0 || m[len(m)-1] >= 2*a.Variables())
	}
	if len(a.Couplings) != a.States || len(a.Grid) > 0 || a.Terms() == 0 || a.Terms() > float64(a.States*tuning.MostRateWeights) ||
		slices.ContainsFunc(slices.Concat(a.Couplings...), impossible) {
		return fault.Setting("net", "its couplings do not suit its states and inputs")
	}
	return nil
}

// saturating lists the variables whose tanh is a factor.
func (a *Architecture) saturating() (variables []int) {
	for _, j := range slices.Concat(slices.Concat(a.Couplings...)...) {
		if j >= a.Variables() {
			variables = append(variables, j-a.Variables())
		}
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// sparse is the network of some couplings.
func (a *Architecture) sparse() nn.Layer {
	if bent := a.saturating(); bent != nil {
		return nn.Chain(newSaturations(a.Variables(), bent), newProducts(a.Couplings))
	}
	return newProducts(a.Couplings)
}

// saturations gives every factor. It has a slope, less 1, and a shift for those that are used.
type saturations struct {
	nn.Layer
	used []int
}

func newSaturations(n int, used []int) nn.Layer {
	return saturations{nn.Func(nn.FuncConfig{
		Out: 2 * n, Constants: []nn.Param{{Name: "saturations", Shape: []int{len(used), 2}, Role: nn.Constant, Common: true}},
		Eval: func(y, x, weights []float64) {
			copy(y, x)
			for i, j := range used {
				y[n+j] = math.Tanh((1+weights[2*i])*x[j] + weights[2*i+1])
			}
		},
		VJP: func(dx, dWeights, dy, x, weights []float64) {
			copy(dx, dy)
			for i, j := range used {
				pull := dy[n+j] * (1 - num.Square(math.Tanh((1+weights[2*i])*x[j]+weights[2*i+1])))
				dx[j], dWeights[2*i], dWeights[2*i+1] = dx[j]+pull*(1+weights[2*i]), pull*x[j], pull
			}
		},
	}), used}
}

func (l saturations) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	y := slices.Concat(x, make([]lanes.Value, len(x)))
	for i, j := range l.used {
		y[len(x)+j] = g.Tanh(g.Add(x[j], g.Mul(weights[2*i], x[j]), weights[2*i+1]))
	}
	return y
}

// products has one weight for each term of each rate, in order.
type products struct {
	nn.Layer
	rates [][]Monomial
}

// without returns the product of all factors but one.
func (m Monomial) without(skipped int, x []float64) float64 {
	product := 1.0
	for i, j := range m {
		if i != skipped {
			product *= x[j]
		}
	}
	return product
}

func newProducts(rates [][]Monomial) nn.Layer {
	return products{nn.Func(nn.FuncConfig{
		Out:       len(rates),
		Constants: []nn.Param{{Name: "terms", Shape: []int{len(slices.Concat(rates...))}, Role: nn.Constant}},
		Eval: func(y, x, weights []float64) {
			for c, rate := range rates {
				for _, m := range rate {
					y[c], weights = y[c]+weights[0]*m.without(num.Absent, x), weights[1:]
				}
			}
		},
		VJP: func(dx, dWeights, dy, x, weights []float64) {
			at := 0
			for c, rate := range rates {
				for _, m := range rate {
					for i, j := range m {
						dx[j] += dy[c] * weights[at] * m.without(i, x)
					}
					dWeights[at], at = dy[c]*m.without(num.Absent, x), at+1
				}
			}
		},
	}), rates}
}

func (l products) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	return num.Map(l.rates, func(rate []Monomial) lanes.Value {
		own := weights[:len(rate)]
		weights = weights[len(rate):]
		return g.Dot(own, num.Map(rate, func(m Monomial) lanes.Value {
			product := g.Const(1)
			for _, j := range m {
				product = g.Mul(product, x[j])
			}
			return product
		}))
	})
}
