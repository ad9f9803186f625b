package formula

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// FixedPoint has the fields of dynainfer.FixedPoint.
type FixedPoint struct {
	State     []float64
	Stability string
	Period    float64
}

// box is a set of rates in units of a range of the states, from 0 to 1.
type box struct {
	rates     []Expr
	low, span []float64
}

func (b box) state(z []float64) []float64 {
	x := floats.MulTo(make([]float64, len(z)), z, b.span)
	floats.Add(x, b.low)
	return x
}

func (b box) rate(dst, z []float64) {
	x := b.state(z)
	for i, rate := range b.rates {
		dst[i] = rate.Eval(x, nil) / b.span[i]
	}
}

// jacobian returns nil outside the domain of the rates.
func (b box) jacobian(z []float64) *mat.Dense {
	j := mat.NewDense(len(z), len(z), nil)
	if fd.Jacobian(j, b.rate, z, &fd.JacobianSettings{Formula: fd.Central}); mat.Sum(j)*0 != 0 {
		return nil
	}
	return j
}

// Shares of the range of the states, or of the fastest rate near a point.
const (
	reach     = 0.25 // beyond the range, as far as forecasts go
	converged = 1e-9
	samePoint = 1e-4
	noGrowth  = 1e-3 // estimates are rarely better, so a slower growth has no sure sign
)

// newton moves z to a fixed point, and reports whether it found one within reach.
func (b box) newton(z []float64) bool {
	const steps, longest = 40, 0.5
	rate := make([]float64, len(z))
	for range steps {
		var svd mat.SVD
		var move mat.VecDense
		j := b.jacobian(z)
		if b.rate(rate, z); j == nil || floats.HasNaN(rate) || !svd.Factorize(j, mat.SVDThin) || svd.Rank(converged) == 0 {
			return false
		}
		svd.SolveVecTo(&move, mat.NewVecDense(len(z), rate), svd.Rank(converged))
		length := move.Norm(2)
		floats.AddScaled(z, -min(1, longest/length), move.RawVector().Data)
		if floats.Min(z) < -1 || floats.Max(z) > 2 {
			return false
		}
		if length < converged {
			return floats.Norm(rate, 2) < samePoint*svd.Values(nil)[0] && floats.Min(z) >= -reach && floats.Max(z) <= 1+reach
		}
	}
	return false
}

// classify reads the eigenvalues at a fixed point.
func (b box) classify(z []float64) (stability string, period float64) {
	var eigen mat.Eigen
	j := b.jacobian(z)
	if j == nil || !eigen.Factorize(j, mat.EigenNone) {
		return "neutral", 0
	}
	var grows, shrinks, flat bool
	leading := math.Inf(-1)
	for _, v := range eigen.Values(nil) {
		small := noGrowth * max(math.Abs(imag(v)), samePoint*j.Norm(2))
		grows, shrinks, flat = grows || real(v) > small, shrinks || real(v) < -small, flat || math.Abs(real(v)) <= small && imag(v) == 0
		if imag(v) > 0 && real(v) > leading {
			leading, period = real(v), 2*math.Pi/imag(v)
		}
	}
	switch {
	case flat:
		return "neutral", period
	case grows && shrinks:
		return "saddle", period
	case grows:
		return "unstable", period
	case period > 0 && leading >= -noGrowth*2*math.Pi/period:
		return "centre", period
	}
	return "stable", period
}

// FixedPoints returns those that Newton's method finds from starts all over a range, for
// rates without parameters. Of the neutral ones it returns only one.
func FixedPoints(rates []Expr, low, high []float64) (found []FixedPoint) {
	const starts = 48
	b := box{rates, low, floats.SubTo(make([]float64, len(low)), high, low)}
	var seen [][]float64
	for rng, i := rand.New(rand.NewPCG(1, 1)), 0; i < starts && floats.Min(b.span) > 0; i++ {
		z := make([]float64, len(rates))
		for c := range z {
			z[c] = (1+2*reach)*rng.Float64() - reach
		}
		if !b.newton(z) || slices.ContainsFunc(seen, func(other []float64) bool { return floats.Distance(z, other, 2) < samePoint }) {
			continue
		}
		seen = append(seen, z)
		p := FixedPoint{State: b.state(z)}
		for c, v := range p.State {
			if math.Abs(v) < converged*b.span[c] {
				p.State[c] = 0
			}
		}
		if p.Stability, p.Period = b.classify(z); p.Stability != "neutral" || !slices.ContainsFunc(found, func(q FixedPoint) bool { return q.Stability == p.Stability }) {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(p, q FixedPoint) int { return slices.Compare(p.State, q.State) })
	return found
}
