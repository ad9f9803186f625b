package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

// poly is a polynomial of the states and inputs.
type poly struct{}

// PolyName is the family's name.
const PolyName = "poly"

func (poly) Name() string { return PolyName }

func (f poly) Candidates(r *Request) []Architecture {
	if r.Net == "" && (len(r.Grid) > 0 || r.Degree == 0 && (r.Width > 0 || r.Single)) {
		return nil
	}
	list := polynomials(r.pointwise(f), r.Degree)
	if r.Single {
		return list[len(list)-1:]
	}
	if r.Many() && r.Degree == 0 {
		return coupled(list[0])
	}
	return list
}

// pointwise is form, with enough substeps that none changes the state by much.
func (r *Request) pointwise(f Family) Architecture {
	a := r.form(f)
	a.Substeps = cmp.Or(r.Substeps, num.Clamp(int(math.Ceil(r.Change/tuning.ChangePerSubstep)), 1, tuning.MostFirstSubsteps))
	return a
}

// polynomials gives a the degree, or else each that the number of variables allows.
func polynomials(a Architecture, degree int) (list []Architecture) {
	for _, a.Degree = range slices.Compact([]int{cmp.Or(degree, 1), cmp.Or(degree, 2), cmp.Or(degree, 3)}) {
		if len(list) == 0 || a.Terms() < tuning.MostTerms || a.Degree == 2 && a.Terms() < tuning.MostQuadraticTerms {
			list = append(list, a)
		}
	}
	return list
}

func (poly) Moves(r *Request) []Move { return []Move{raiseDegree(r, 3, tuning.MostRaisedTerms)} }

// raiseDegree adds two degrees at once, since an odd or even function gains
// nothing from one.
func raiseDegree(r *Request, from int, mostTerms float64) Move {
	return Move{Change: func(a *Architecture) bool {
		a.Degree += 2
		return r.Degree == 0 && a.Couplings == nil && a.Degree-2 >= from && a.Degree <= tuning.HighestDegree && a.Terms() < mostTerms
	}}
}

func (poly) Check(a *Architecture) error {
	switch {
	case a.Degree < 1:
		return fault.Setting("degree", "%s needs one", a.Net)
	case a.Couplings != nil:
		return a.checkCouplings()
	case a.Terms() > maxWeights/16:
		return fault.Setting("degree", "a polynomial of degree %d in %d variables has too many terms", a.Degree, a.Variables())
	}
	return nil
}

// Build starts as the zero field, so that no first rollout diverges.
func (poly) Build(a *Architecture) nn.Layer {
	if a.Couplings != nil {
		return a.sparse()
	}
	in := a.Variables()
	return nn.Chain(nn.Monomials(in, a.Degree), nn.Zeroed(nn.Dense("poly", nn.MonomialCount(in, a.Degree), a.States, nn.Linear)))
}

func (poly) Describe(a *Architecture) string {
	if a.Couplings != nil {
		return fmt.Sprintf("sparse polynomial of %.0f terms", a.Terms())
	}
	return fmt.Sprintf("polynomial of degree %d", a.Degree)
}

// Terms counts the coefficients of the polynomial part, in floating point, since
// the count may overflow.
func (a *Architecture) Terms() float64 {
	if a.Couplings != nil {
		return float64(len(slices.Concat(a.Couplings...)))
	}
	count := float64(a.States)
	for k := 1; k <= a.Degree; k++ {
		count *= float64(a.Variables()+k) / float64(k)
	}
	return count
}
