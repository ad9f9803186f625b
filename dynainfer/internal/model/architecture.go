package model

import (
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

// The base models.
const (
	CoDAL2 = "coda-l2"
	CoDAL1 = "coda-l1"
	LEADS  = "leads"
)

// Solvers lists the Runge-Kutta methods.
var Solvers = []*ode.Tableau{ode.Euler, ode.Midpoint, ode.RK4, ode.RK38, ode.Rosenbrock}

// maxWeights limits one network.
const maxWeights = 1 << 25

// Architecture is all that a model is, short of its numbers.
type Architecture struct {
	Net      string  `json:"net"`
	States   int     `json:"states"` // channels, the hidden ones last
	Hidden   int     `json:"hidden"`
	Inputs   int     `json:"inputs"` // channels, time last
	Grid     []int   `json:"grid"`
	Width    int     `json:"width"`
	Degree   int     `json:"degree"`
	Modes    int     `json:"modes"`
	Head     int     `json:"head"`
	Gain     float64 `json:"gain"`
	Walls    bool    `json:"walls"`
	Flux     bool    `json:"flux"`             // a reaction network also carries a quadratic of the state
	Fourth   bool    `json:"fourth,omitempty"` // and has differences of higher orders
	Forced   bool    `json:"forced"`           // an FNO's environments differ in a forcing, and not in the operator
	Solver   string  `json:"solver"`
	Substeps int     `json:"substeps"`
	Model    string  `json:"model"`
	Code     int     `json:"code"`
	// Offsets gives each CoDA environment weights of its own, added to what its
	// code gives. Adaptation needs them beyond the span of the codes.
	Offsets bool `json:"offsets"`
	// Map says that one Euler step is the law itself, from one generation to the next.
	Map bool `json:"map,omitempty"`
	Frame
	// Couplings, if set, holds the only terms that each rate of a polynomial has.
	Couplings [][]Monomial `json:"couplings,omitempty"`
	// Equation holds the formulas of that family.
	Equation *Equation `json:"equation,omitempty"`

	Custom func(in, out int, grid []int) nn.Layer `json:"-"`
}

// Family returns nil if there is none of that name.
func (a *Architecture) Family() Family {
	if i := slices.IndexFunc(families, func(f Family) bool { return f.Name() == a.Net }); i >= 0 {
		return families[i]
	}
	return nil
}

// Method returns the solver's tableau, or nil if there is none of that name.
func (a *Architecture) Method() *ode.Tableau {
	if i := slices.IndexFunc(Solvers, func(m *ode.Tableau) bool { return m.Name == a.Solver }); i >= 0 {
		return Solvers[i]
	}
	return nil
}

// Points is the size of the grid, or 1.
func (a *Architecture) Points() int { return num.Product(a.Grid) }

// StateSize is the number of values in one state.
func (a *Architecture) StateSize() int { return a.States * a.Points() }

// Variables counts the channels that the network reads.
func (a *Architecture) Variables() int { return a.States + a.Inputs }

// Check refuses an architecture that cannot be built, before it takes memory.
func (a *Architecture) Check() error {
	switch {
	case a.Family() == nil || a.Method() == nil:
		return fault.Setting("net", "there is no network %q with the solver %q", a.Net, a.Solver)
	case a.Hidden > 0 && len(a.Grid) > 0 && (a.Net != reactionName || 2*a.Hidden > a.States):
		return fault.Setting("hidden", "a field's hidden states are the velocities of its channels, under the reaction network")
	case a.Method().Implicit() && (len(a.Grid) > 0 || a.States > tuning.MostImplicitStates):
		return fault.Setting("solver", "%s takes at most %d states, and no grid", a.Solver, tuning.MostImplicitStates)
	case a.Equation != nil && a.Net != EquationName:
		return fault.Setting("net", "%s has no formulas", a.Net)
	case a.Couplings != nil && a.Net != PolyName:
		return fault.Setting("net", "%s has no couplings", a.Net)
	case a.Walls && a.Net != reactionName:
		return fault.Setting("edges", "only the reaction network has walls")
	}
	if err := a.checkFrame(); err != nil {
		return err
	}
	return a.Family().Check(a.inner())
}

func (a *Architecture) checkGrid() error {
	if len(a.Grid) == 0 {
		return fault.Setting("net", "%s needs data on a grid", a.Net)
	}
	return nil
}

func (a *Architecture) checkWidth() error {
	if a.Width < 1 {
		return fault.Setting("width", "%s needs one", a.Net)
	}
	return nil
}

// layer builds one network.
func (a *Architecture) layer() nn.Layer {
	return a.around(nn.Scaled(a.Family().Build(a.inner()), float32(a.Gain)))
}

// Weights counts those of one network.
func (a *Architecture) Weights() int { return nn.Size(a.layer().Params()) }

func (a *Architecture) String() string {
	text := a.Family().Describe(a.inner())
	if a.Hidden > a.Kept() {
		text += ", " + num.Plural(a.Hidden-a.Kept(), "hidden state")
	}
	if a.Delay != nil {
		text += ", a delayed state"
	}
	if a.Drift {
		text += ", drifting sensors"
	} else if a.Levels > 0 {
		text += ", own offsets"
	}
	if a.Model != LEADS {
		text += fmt.Sprintf(", codes of length %d", a.Code)
	}
	if a.Map {
		return text + ", as a map"
	}
	return text + ", " + num.Plural(a.Substeps, a.Solver+" step") + " a sample"
}
