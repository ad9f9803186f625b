package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

// CanExpand reports whether the network is a polynomial in the user's units, and of a length
// that can be read.
func (d *Dynamics) CanExpand(sc *series.Scaling) bool {
	const mostTerms = 100_000
	a := &d.Arch
	polynomial := a.Net == PolyName && len(a.Grid) == 0 || a.Net == reactionName && a.Degree > 0 && !a.Flux && !a.Fourth
	return polynomial && sc.Readout == nil && a.Hidden == 0 && !a.Framed() && !a.Map && a.Terms()*float64(d.Envs) <= mostTerms &&
		!slices.ContainsFunc(UnitsOf(sc).Gains, func(gain formula.Expr) bool { return gain.Op != formula.OpNumber })
}

// Expand returns an environment's rates in the user's units, where CanExpand allows it. A
// field's have the Differences of each state as further variables, and no negligible terms.
func (d *Dynamics) Expand(sc *series.Scaling, env int) (rates []formula.Expr) {
	if d.Arch.Couplings != nil {
		return d.expandCouplings(sc, env)
	}
	monomials := []Monomial{{}} // in the network's order
	for i := 0; i < len(monomials); i++ {
		for j := slices.Max(append([]int{0}, monomials[i]...)); j < d.Arch.Variables() && len(monomials[i]) < d.Arch.Degree; j++ {
			monomials = append(monomials, append(slices.Clone(monomials[i]), j))
		}
	}
	for c := range d.Arch.States {
		sum := newExpansion(sc)
		stencil := make([]float64, len(Differences))
		// LEADS has two networks, one after the other.
		for weights := range slices.Chunk(d.WeightsOf(env), nn.Size(d.Single.Params())) {
			for _, p := range d.Single.Params() {
				own := weights[c*p.Size()/d.Arch.States:][:p.Size()/d.Arch.States]
				for i, w := range own {
					rate := float64(w) * d.Arch.Gain / sc.TimeUnit
					switch p.Name {
					case "poly.w":
						sum.add(rate*sc.Scale[c], nil, monomials[1+i])
					case "poly.b":
						sum.add(rate*sc.Scale[c], nil, nil)
					}
					for k, share := range stencils[p.Name] {
						stencil[k] += share * rate
					}
				}
				weights = weights[p.Size():]
			}
		}
		terms := sum.terms(formula.Var)
		if len(d.Arch.Grid) > 0 {
			terms = d.fieldTerms(sc, c, stencil, terms)
		}
		rates = append(rates, formula.Sum(terms...))
	}
	return rates
}

// expandCouplings keeps LEADS's two networks apart, since their saturations differ.
func (d *Dynamics) expandCouplings(sc *series.Scaling, env int) []formula.Expr {
	rates, bent, n := make([][]formula.Expr, d.Arch.States), d.Arch.saturating(), d.Arch.Variables()
	for weights := range slices.Chunk(num.Convert[float64](d.WeightsOf(env)), nn.Size(d.Single.Params())) {
		bends, coefficients := weights[:2*len(bent)], weights[2*len(bent):]
		factor := func(j int) formula.Expr {
			if j < n {
				return formula.Var(j)
			}
			own := bends[2*slices.Index(bent, j-n):]
			slope := (1 + own[0]) / sc.Scale[j-n]
			return formula.Of(formula.Tanh, formula.Sum(formula.Product(formula.Number(slope), formula.Var(j-n)), formula.Number(own[1]-slope*sc.Mean[j-n])))
		}
		for c, monomials := range d.Arch.Couplings {
			sum := newExpansion(sc)
			for i, m := range monomials {
				sum.add(coefficients[i]*d.Arch.Gain/sc.TimeUnit*sc.Scale[c], nil, m)
			}
			rates[c], coefficients = append(rates[c], sum.terms(factor)...), coefficients[len(monomials):]
		}
	}
	return num.Map(rates, func(terms []formula.Expr) formula.Expr { return formula.Sum(terms...) })
}

// expansion is a polynomial in the user's units.
type expansion struct {
	sc           *series.Scaling
	monomials    []Monomial
	coefficients map[string]float64
}

func newExpansion(sc *series.Scaling) *expansion {
	return &expansion{sc: sc, coefficients: map[string]float64{}}
}

// add takes in a product of factors in the user's units, and of scaled ones. Each (x − mean)/scale gives two terms.
func (e *expansion) add(coefficient float64, kept, scaled Monomial) {
	if len(scaled) > 0 && scaled[0] < len(e.sc.Scale) {
		j := scaled[0]
		e.add(coefficient/e.sc.Scale[j], append(slices.Clip(kept), j), scaled[1:])
		e.add(-coefficient*e.sc.Mean[j]/e.sc.Scale[j], kept, scaled[1:])
		return
	}
	m := slices.Concat(kept, scaled) // saturations come last, and have no units
	key := fmt.Sprint(m)
	if _, seen := e.coefficients[key]; !seen {
		e.monomials = append(e.monomials, m)
	}
	e.coefficients[key] += coefficient
}

// terms returns them by rising degree.
func (e *expansion) terms(factor func(j int) formula.Expr) []formula.Expr {
	slices.SortFunc(e.monomials, func(a, b Monomial) int { return cmp.Or(len(a)-len(b), slices.Compare(a, b)) })
	return num.Map(e.monomials, func(m Monomial) formula.Expr {
		factors := []formula.Expr{formula.Number(e.coefficients[fmt.Sprint(m)])}
		for len(m) > 0 {
			power, _ := slices.BinarySearch(m, m[0]+1)
			factors, m = append(factors, formula.Pow(factor(m[0]), float64(power))), m[power:]
		}
		return formula.Product(factors...)
	})
}

// stencils gives each parameter of nn.Diffusion its share in each of them.
var stencils = map[string][]float64{
	"diffusion.rate": {1, 1}, "diffusion.stretch": {1, -1}, "diffusion.corners": {2: 0.25}, "diffusion.driftx": {3: 1}, "diffusion.drifty": {4: 1},
}

// fieldTerms puts a state's differences before its pointwise terms, and drops those that are
// negligible where every variable has a typical size.
func (d *Dynamics) fieldTerms(sc *series.Scaling, state int, stencil []float64, pointwise []formula.Expr) (terms []formula.Expr) {
	typical := num.Map(num.UpTo(len(sc.Scale)), func(j int) float64 { return math.Abs(sc.Mean[j]) + sc.Scale[j] })
	for k, coefficient := range stencil {
		if len(d.Arch.Grid) > 1 || !strings.Contains(Differences[k], "y") {
			terms = append(terms, formula.Product(formula.Number(coefficient), formula.Var(len(typical)+state*len(stencil)+k)))
		}
	}
	typical = append(typical, num.Filled(d.Arch.States*len(stencil), sc.Scale[state])...)
	terms = append(terms, pointwise...)
	size := func(term formula.Expr) float64 { return math.Abs(term.Eval(typical, nil)) }
	largest := slices.Max(num.Map(terms, size))
	return slices.DeleteFunc(terms, func(term formula.Expr) bool { return size(term) < tuning.NegligibleTerm*largest })
}
