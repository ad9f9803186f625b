package model

import (
	"cmp"
	"fmt"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

// mlp is a linear map plus two hidden layers.
type mlp struct{}

func (mlp) Name() string { return "mlp" }

func (f mlp) Candidates(r *Request) []Architecture {
	if r.Net == "" && (len(r.Grid) > 0 || r.Degree > 0 || r.Many() && r.Width == 0 && r.Variables() > tuning.MostDenseVariables) {
		return nil
	}
	a := r.pointwise(f)
	a.Width = r.firstWidth()
	return []Architecture{a}
}

func (r *Request) firstWidth() int {
	return cmp.Or(r.Width, tuning.FirstWidth*num.CeilDiv(r.Variables(), tuning.VariablesPerWidth))
}

func (mlp) Moves(r *Request) []Move {
	return []Move{{Change: func(a *Architecture) bool {
		a.Width *= 2
		return r.Width == 0 && a.Width <= tuning.Widest
	}}}
}

func (mlp) Check(a *Architecture) error { return a.checkWidth() }

// Build starts as the zero field, so that no first rollout diverges.
func (mlp) Build(a *Architecture) nn.Layer {
	return nn.Sum(nn.Zeroed(nn.Dense("linear", a.Variables(), a.States, nn.Linear)), nn.Chain(
		nn.Dense("l0", a.Variables(), a.Width, nn.SiLU),
		nn.Common(nn.Dense("l1", a.Width, a.Width, nn.SiLU)),
		nn.Zeroed(nn.Dense("l2", a.Width, a.States, nn.Linear)),
	))
}

func (mlp) Describe(a *Architecture) string { return fmt.Sprintf("MLP 2×%d", a.Width) }
