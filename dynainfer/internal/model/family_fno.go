package model

import (
	"cmp"
	"fmt"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

// fno is a Fourier neural operator, whose environments differ in a forcing field
// or in the operator.
type fno struct{ fixed }

func (fno) Name() string { return "fno" }

func (f fno) Candidates(r *Request) []Architecture {
	if r.Net == "" && (len(r.Grid) == 0 || r.Walls || r.Degree > 0 || r.Hidden > 0) {
		return nil
	}
	a := r.form(f)
	a.Width = cmp.Or(r.Width, max(tuning.OperatorWidth, tuning.OperatorWidthPerState*a.States))
	a.Modes, a.Head = cmp.Or(r.Modes, tuning.OperatorModes), tuning.OperatorHead
	// With two stages the forcing and the state can meet within a step.
	a.Solver, a.Code = cmp.Or(r.Solver, "midpoint"), cmp.Or(r.Code, tuning.OperatorCode)
	forced := a
	forced.Forced = true
	return []Architecture{forced, a}
}

func (fno) Check(a *Architecture) error {
	const widestHead = 1024
	switch {
	case a.Modes < 1 || a.Head < 1 || a.Head > widestHead:
		return fault.Setting("modes", "%s needs modes and a head", a.Net)
	case a.Width*a.Width*a.Modes*a.Modes > maxWeights/16:
		return fault.Setting("width", "width %d with %d modes needs more than %d weights", a.Width, a.Modes, maxWeights)
	}
	return cmp.Or(a.checkGrid(), a.checkWidth())
}

func (fno) Build(a *Architecture) nn.Layer {
	l := nn.FNO(nn.FNOConfig{In: a.Variables(), Out: a.States, Width: a.Width, Modes: a.Modes, Head: a.Head, Layers: 2, Grid: a.Grid, Act: nn.SiLU})
	if a.Forced {
		return nn.Sum(nn.Common(l), nn.Forcing("forcing", a.States, a.Grid))
	}
	return l
}

func (fno) Describe(a *Architecture) string {
	text := fmt.Sprintf("FNO of width %d with %d modes", a.Width, a.Modes)
	if a.Forced {
		text += " + forcing"
	}
	return text
}
