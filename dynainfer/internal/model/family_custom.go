package model

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/nn"
)

// custom is the user's own network.
type custom struct{ fixed }

const customName = "custom"

// IsCustom reports whether only the user's program can build the network.
func (a *Architecture) IsCustom() bool { return a.Net == customName }

func (custom) Name() string                           { return customName }
func (custom) Describe(*Architecture) string          { return "custom network" }
func (f custom) Candidates(r *Request) []Architecture { return r.ifNamed(f, 0, 0, 0) }
func (custom) Build(a *Architecture) nn.Layer         { return a.Custom(a.Variables(), a.States, a.Grid) }

// Check runs the network once, forward and back. Layers panic on a wrong shape, as
// slices do, and here that is the user's setting at fault.
func (f custom) Check(a *Architecture) (err error) {
	const name = "network"
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.Setting(name, "it cannot map %d channels to %d: %v", a.Variables(), a.States, cause)
		}
	}()
	l := f.Build(a)
	if l == nil {
		return fault.Setting(name, "it returned no layer")
	}
	names := map[string]bool{}
	for _, p := range l.Params() {
		if names[p.Name] {
			return fault.Setting(name, "it has two parameters named %q", p.Name)
		}
		names[p.Name] = true
	}
	// Two rows, since one would let a layer with too few inputs pass.
	const rows = 2
	op, tape, size := l.New(), &nn.Tape{}, nn.Size(l.Params())
	op.Load(make([]float32, size))
	tape.Reset(true)
	x := nn.Tensor{Data: make([]float32, rows*a.Variables()*a.Points()), Rows: rows, Channels: a.Variables()}
	y := op.Forward(tape, x)
	if len(y.Data) != rows*a.StateSize() {
		return fault.Setting(name, "it returns %d values for a state of %d", len(y.Data)/rows, a.StateSize())
	}
	if dx := op.Backward(tape, y, nn.Grad{Data: make([]float32, size)}); len(dx.Data) != len(x.Data) {
		return fault.Setting(name, "it reads %d values of the %d that it is given", len(dx.Data)/rows, len(x.Data)/rows)
	}
	return nil
}
