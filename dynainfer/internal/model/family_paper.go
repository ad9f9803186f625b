package model

import (
	"cmp"
	"fmt"

	"github.com/dynainfer-go/dynainfer/nn"
)

// The paper's three networks, at its sizes. No search tries them.
type (
	paperMLP  struct{ fixed }
	paperConv struct{ fixed }
	paperFNO  struct{ fixed }
)

func (paperMLP) Name() string  { return "paper-mlp" }
func (paperConv) Name() string { return "paper-conv" }
func (paperFNO) Name() string  { return "paper-fno" }

// ifNamed returns the one form of a family that the request names.
func (r *Request) ifNamed(f Family, width, modes, head int) []Architecture {
	if r.Net == "" {
		return nil
	}
	a := r.form(f)
	a.Width, a.Modes, a.Head = width, modes, head
	return []Architecture{a}
}

func (f paperMLP) Candidates(r *Request) []Architecture {
	return r.ifNamed(f, cmp.Or(r.Width, 64), 0, 0)
}
func (f paperConv) Candidates(r *Request) []Architecture {
	return r.ifNamed(f, cmp.Or(r.Width, 64), 0, 0)
}
func (f paperFNO) Candidates(r *Request) []Architecture {
	return r.ifNamed(f, cmp.Or(r.Width, 10), cmp.Or(r.Modes, 12), 128)
}

func (paperMLP) Check(a *Architecture) error  { return a.checkWidth() }
func (paperConv) Check(a *Architecture) error { return cmp.Or(a.checkGrid(), a.checkWidth()) }
func (paperFNO) Check(a *Architecture) error  { return fno{}.Check(a) }

func (paperMLP) Build(a *Architecture) nn.Layer {
	return nn.MLP(a.Variables(), a.States, a.Width, 4, nn.Swish)
}

func (paperConv) Build(a *Architecture) nn.Layer {
	return nn.ConvNet(a.Variables(), a.States, a.Width, a.Grid, 1)
}

func (paperFNO) Build(a *Architecture) nn.Layer {
	return nn.FNO(nn.FNOConfig{In: a.Variables(), Out: a.States, Width: a.Width, Modes: a.Modes, Head: a.Head, Grid: a.Grid, Coordinates: true, Act: nn.Swish})
}

func (paperMLP) Describe(a *Architecture) string {
	return fmt.Sprintf("the paper's MLP of width %d", a.Width)
}

func (paperConv) Describe(a *Architecture) string {
	return fmt.Sprintf("the paper's convolutional network of width %d", a.Width)
}

func (paperFNO) Describe(a *Architecture) string { return "the paper's " + fno{}.Describe(a) }
