// Package model says what a model is: a family of networks, a base model by which
// environments share the network's weights, the numbers, and their prior.
package model

import (
	"cmp"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/nn"
)

// families lists every family, in the order in which the search tries them.
var families = []Family{
	poly{},
	waves{},
	mlp{},
	reaction{},
	fno{},
	paperMLP{},
	paperConv{},
	paperFNO{},
	equation{},
	custom{},
}

// Family is a kind of network, which maps states and inputs to the states' rates.
type Family interface {
	Name() string
	// Candidates lists the forms to compare, simplest first. Unless the request
	// names the family, that is none for data or settings that it does not suit.
	Candidates(r *Request) []Architecture
	// Moves lists the changes that a search may try, in order.
	Moves(r *Request) []Move
	// Check refuses a form that cannot be built, before it takes memory.
	Check(a *Architecture) error
	Build(a *Architecture) nn.Layer
	Describe(a *Architecture) string
}

// Seeder is a Family that has weights which training cannot find from a random start.
type Seeder interface {
	Seed(d *Dynamics, data []*series.Series)
}

// Stiff is a Family whose solver may run into its limit of stability.
type Stiff interface {
	// MostSubsteps bounds the search for enough of them.
	MostSubsteps() int
}

// Move is a change of architecture.
type Move struct {
	// Change reports whether the move applies. It is repeated while it helps.
	Change func(*Architecture) bool
	// Afresh says that the result is another form, to be trained from the start.
	// Otherwise it is larger, and begins with what the smaller has learned.
	Afresh bool
	// Extends says that such a form has all of the last one's terms, and so begins with them too.
	Extends bool
	// Costly moves are made only where the errors are the model's, and not noise.
	Costly bool
}

// Request is what the user and the data's shape leave open. Its zero fields are open.
type Request struct {
	Architecture
	// Periodic rules out walls.
	Periodic bool
	// Single asks for the one most flexible form, since there will be no search.
	Single bool
	// Change is the typical change of a value between knots, scaled.
	Change float64
	// Generations says that the samples may be those of a map.
	Generations bool
}

// form fills in what every family has.
func (r *Request) form(f Family) Architecture {
	code := 2
	if r.Many() { // where a spare entry fits enough noise to pass for environments
		code = 1
	}
	return Architecture{
		Net: f.Name(), States: r.States, Hidden: r.Hidden, Inputs: r.Inputs, Grid: r.Grid, Walls: r.Walls, Custom: r.Custom, Frame: r.Frame,
		Gain: cmp.Or(r.Gain, 1), Solver: cmp.Or(r.Solver, "rk4"), Substeps: cmp.Or(r.Substeps, 1), Model: r.Model, Code: cmp.Or(r.Code, code),
	}
}

// Candidates lists the networks to compare. They are general forms: the settings
// narrow the list, and the data's values do not.
func (r *Request) Candidates() (list []Architecture, err error) {
	if r.Custom != nil {
		r.Net = customName
	}
	for _, f := range families {
		if r.Net == "" || r.Net == f.Name() {
			list = append(list, r.withMaps(f.Candidates(r))...)
		}
	}
	for i := range list {
		err = cmp.Or(err, list[i].Check())
	}
	return list, err
}

// withMaps appends each form as a map. Those come second, since a flow is also a map.
func (r *Request) withMaps(flows []Architecture) []Architecture {
	for _, a := range flows {
		if a.Map, a.Solver, a.Substeps = true, "euler", 1; r.Generations && !r.Single && r.Custom == nil && r.Solver == "" && r.Substeps == 0 {
			flows = append(flows, a)
		}
	}
	return flows
}

// Names lists the families that a user can ask for.
func Names() []string {
	return slices.DeleteFunc(num.Map(families, Family.Name), func(name string) bool { return name == customName || name == EquationName })
}

// fixed is embedded by a Family that no search changes.
type fixed struct{}

func (fixed) Moves(*Request) []Move { return nil }
