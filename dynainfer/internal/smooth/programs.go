package smooth

import (
	"slices"
	"sync"

	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// Input banks of the forward program.
const (
	inTransition = iota
	inKnots
	inStep
	inPrevious
	inTotals
)

// Those of the backward programs, after inTransition.
const (
	inFactor = iota + 1
	inLater
)

type compiled struct {
	forward  *lanes.Program[float64]
	backward [2]func() *lanes.Program[float64]
}

// programs holds those of each size of state, compiled at first use.
var programs = func() (all [MaxStates + 1]func() compiled) {
	for d := range all {
		all[d] = sync.OnceValue(func() compiled {
			c := compiled{forward: compileForward(d)}
			for i := range c.backward {
				c.backward[i] = sync.OnceValue(func() *lanes.Program[float64] { return compileBackward(d, i > 0) })
			}
			return c
		})
	}
	return all
}()

type (
	vector = []lanes.Value
	matrix = lanes.Matrix
)

// logarithm adds that of its second bank to its first.
var logarithm = sync.OnceValue(func() *lanes.Program[float64] {
	g := lanes.NewGraph()
	return lanes.Compile[float64](g, vector{g.Add(g.Input(1)[0], g.Log(g.Input(1)[0]))})
})

// factorOf names the first parts of one step of the factor. Zeros above the diagonal
// fold away.
func factorOf(bank vector, d int) (inverse matrix, white vector) {
	inverse = lanes.Rows(slices.Clone(bank[:d*d]), d)
	for i := range inverse {
		clear(inverse[i][i+1:])
	}
	return inverse, bank[d*d:][:d]
}

// compileForward is one block row of Cholesky's method:
//
//	B = −A·Vₖ·Lₖ₋₁⁻ᵀ,  LₖLₖᵀ = A·Vₖ·Aᵀ + Q + Vₖ₊₁ − BBᵀ,  wₖ = Lₖ⁻¹(eₖ − B·wₖ₋₁)
func compileForward(d int) *lanes.Program[float64] {
	g := lanes.NewGraph()
	transition, knots, step := lanes.Rows(g.Input(d+d*d), d), lanes.Rows(g.Input(4*d), d), lanes.Rows(g.Input(2*d), d)
	previous, previousWhite := factorOf(g.Input(d*d+d), d)
	totals := g.Input(2) // the squares, and the product of some pivots
	change, a, fall, q := transition[0], transition[1:], step[0], step[1]
	m, v, nextM, nextV := knots[0], knots[1], knots[2], knots[3]

	av, below, errors := lanes.Zeros(d, d), lanes.Zeros(d, d), make(vector, d)
	for i := range d {
		for c := range d {
			av[i][c] = g.Mul(a[i][c], v[c])
		}
		for j := range d {
			below[i][j] = g.Neg(g.Dot(av[i], previous[j]))
		}
		errors[i] = g.Sub(g.Add(change[i], fall[i], g.Dot(a[i], m)), g.Add(nextM[i], g.Dot(below[i], previousWhite)))
	}
	l, inverse, determinant := lanes.Zeros(d, d), lanes.Zeros(d, d), totals[1]
	for i := range d {
		rest := func(j int) lanes.Value {
			return g.Sub(g.Dot(av[i], a[j]), g.Add(g.Dot(below[i], below[j]), g.Dot(l[i][:j], l[j][:j])))
		}
		for j := range i {
			l[i][j] = g.Mul(rest(j), inverse[j][j])
		}
		// Only rounding can take a pivot below its own Q.
		pivot := g.Max(g.Add(rest(i), q[i], nextV[i]), q[i])
		inverse[i][i], determinant = g.Div(g.Const(1), g.Sqrt(pivot)), g.Mul(determinant, pivot)
		for j, column := range inverse.T()[:i] {
			inverse[i][j] = g.Neg(g.Mul(g.Dot(l[i][:i], column[:i]), inverse[i][i]))
		}
	}
	white := g.Apply(inverse, errors)
	return lanes.Compile[float64](g, slices.Concat(inverse.Flat(), white, below.Flat()),
		vector{g.Add(totals[0], g.Dot(white, white)), determinant})
}

// compileBackward is one step of solving Lᵀα = w, and of the recurrence for the
// diagonal blocks of S⁻¹. With primes for the step after,
//
//	α = Lₖ⁻ᵀ(w − B'ᵀα'),  Z = Lₖ⁻ᵀ(I + B'ᵀZ'B')Lₖ⁻¹
//	uₖ₊₁ = A'ᵀα' − α,     Dₖ₊₁ = diag(A'ᵀZ'A' + 2A'ᵀZ'B'Lₖ⁻¹ + Z)
func compileBackward(d int, information bool) *lanes.Program[float64] {
	g := lanes.NewGraph()
	aT := lanes.Rows(g.Input(d+d*d), d)[1:].T()
	factor := g.Input(2*d*d + d)
	inverse, white := factorOf(factor, d)
	below := lanes.Rows(factor[d*d+d:], d)
	later := lanes.Rows(g.Input(3*d+2*d*d), d)
	aAlpha, aZA, bAlpha, bZB, aZB := later[0], later[1], later[2], later[3:3+d], later[3+d:]

	rest, u := make(vector, d), make(vector, d)
	for i := range d {
		rest[i] = g.Sub(white[i], bAlpha[i])
	}
	inverseT := inverse.T()
	alpha := g.Apply(inverseT, rest)
	for i := range d {
		u[i] = g.Sub(aAlpha[i], alpha[i])
	}
	carry := lanes.Zeros(3+2*d, d)
	carry[0], carry[2] = g.Apply(aT, alpha), g.Apply(below.T(), alpha)
	stepInformation, knotInformation := make(vector, d), make(vector, d)
	if information {
		middle := lanes.Rows(bZB.Flat(), d)
		for i := range d {
			middle[i][i] = g.Add(middle[i][i], g.Const(1))
		}
		z := g.Symmetric(inverseT, g.Product(middle, inverse))
		zb, za := g.Product(z, below), g.Product(z, aT.T()).T()
		copy(carry[3:], g.Symmetric(below.T(), zb))
		copy(carry[3+d:], g.Product(aT, zb))
		for i := range d {
			cross := g.Dot(aZB[i], inverseT[i])
			carry[1][i], stepInformation[i], knotInformation[i] = g.Dot(aT[i], za[i]), z[i][i], g.Add(aZA[i], cross, cross, z[i][i])
		}
	}
	return lanes.Compile[float64](g, slices.Concat(alpha, stepInformation), slices.Concat(u, knotInformation), carry.Flat())
}
