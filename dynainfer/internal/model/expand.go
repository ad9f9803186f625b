package model

import (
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
	polynomial := a.Net == poly{}.Name() && len(a.Grid) == 0 || a.Net == reactionName && a.Degree > 0 && !a.Flux
	return polynomial && a.Hidden == 0 && !a.Framed() && !a.Map && a.Terms()*float64(d.Envs) <= mostTerms &&
		!slices.ContainsFunc(UnitsOf(sc).Gains, func(gain formula.Expr) bool { return gain.Op != formula.OpNumber })
}

// Expand returns an environment's rates in the user's units, where CanExpand allows it. A
// field's have the Differences of each state as further variables, and no negligible terms.
func (d *Dynamics) Expand(sc *series.Scaling, env int) (rates []formula.Expr) {
	// A monomial lists its factors in rising order, and these are in the network's order.
	monomials, position := [][]int{nil}, map[string]int{}
	for i := 0; i < len(monomials); i++ {
		position[fmt.Sprint(monomials[i])] = i
		for j := slices.Max(append([]int{0}, monomials[i]...)); j < d.Arch.Variables() && len(monomials[i]) < d.Arch.Degree; j++ {
			monomials = append(monomials, append(slices.Clone(monomials[i]), j))
		}
	}
	for c := range d.Arch.States {
		sums := make([]float64, len(monomials))
		// Each factor (x − mean)/scale gives two terms.
		var add func(coefficient float64, kept, left []int)
		add = func(coefficient float64, kept, left []int) {
			if len(left) == 0 {
				sums[position[fmt.Sprint(kept)]] += coefficient
				return
			}
			j := left[0]
			add(coefficient/sc.Scale[j], append(slices.Clip(kept), j), left[1:])
			add(-coefficient*sc.Mean[j]/sc.Scale[j], kept, left[1:])
		}
		stencil := make([]float64, len(Differences))
		// LEADS has two networks, one after the other.
		for weights := range slices.Chunk(d.WeightsOf(env), nn.Size(d.Single.Params())) {
			for _, p := range d.Single.Params() {
				own := weights[c*p.Size()/d.Arch.States:][:p.Size()/d.Arch.States]
				for i, w := range own {
					rate := float64(w) * d.Arch.Gain / sc.TimeUnit
					switch p.Name {
					case "poly.w":
						add(rate*sc.Scale[c], nil, monomials[1+i])
					case "poly.b":
						add(rate*sc.Scale[c], nil, nil)
					}
					for k, share := range stencils[p.Name] {
						stencil[k] += share * rate
					}
				}
				weights = weights[p.Size():]
			}
		}
		terms := num.Map(num.UpTo(len(sums)), func(i int) formula.Expr {
			factors := []formula.Expr{formula.Number(sums[i])}
			for rest := monomials[i]; len(rest) > 0; {
				power, _ := slices.BinarySearch(rest, rest[0]+1)
				factors, rest = append(factors, formula.Pow(formula.Var(rest[0]), float64(power))), rest[power:]
			}
			return formula.Product(factors...)
		})
		if len(d.Arch.Grid) > 0 {
			terms = d.fieldTerms(sc, c, stencil, terms)
		}
		rates = append(rates, formula.Sum(terms...))
	}
	return rates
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
