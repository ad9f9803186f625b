package model

import (
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// CanExpand reports whether the network is a polynomial in the user's units, and of a length
// that can be read.
func (d *Dynamics) CanExpand(sc *series.Scaling) bool {
	const mostTerms = 100_000
	a := &d.Arch
	return a.Net == poly{}.Name() && a.Hidden == 0 && len(a.Grid) == 0 && a.Terms()*float64(d.Envs) <= mostTerms &&
		!slices.ContainsFunc(UnitsOf(sc).Gains, func(gain formula.Expr) bool { return gain.Op != formula.OpNumber })
}

// Expand returns an environment's rates in the user's units, where CanExpand allows it.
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
		// LEADS has two networks, one after the other.
		for weights := range slices.Chunk(d.WeightsOf(env), d.Arch.States*len(monomials)) {
			slopes, bias := weights[c*(len(monomials)-1):], weights[len(weights)-d.Arch.States+c]
			for i, w := range append([]float32{bias}, slopes[:len(monomials)-1]...) {
				add(float64(w)*d.Arch.Gain*sc.Scale[c]/sc.TimeUnit, nil, monomials[i])
			}
		}
		rates = append(rates, formula.Sum(num.Map(num.UpTo(len(sums)), func(i int) formula.Expr {
			factors := []formula.Expr{formula.Number(sums[i])}
			for rest := monomials[i]; len(rest) > 0; {
				power, _ := slices.BinarySearch(rest, rest[0]+1)
				factors, rest = append(factors, formula.Pow(formula.Var(rest[0]), float64(power))), rest[power:]
			}
			return formula.Product(factors...)
		})...))
	}
	return rates
}
