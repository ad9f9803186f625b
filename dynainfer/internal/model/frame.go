package model

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Frame is what is known of the dynamics, whatever the network f. With angles θ, and doses d, which
// arrive as inputs over a very short interval,
//
//	z' = f(z, sin θ, cos θ, u) + G·d
//
// A sensor x may be off the true state z by a constant b, or by an amount that wanders and decays:
//
//	x = z + b,  b' = 0       or       x' = z' − k·(x − z)
//
// Errors enter through x alone. So they move the true state in the first form, and not in the second.
type Frame struct {
	// Levels counts the last hidden states, one for each channel: its b, or under Drift its z.
	Levels int    `json:"levels,omitempty"`
	Drift  bool   `json:"drift,omitempty"`
	Angles []int  `json:"angles,omitempty"` // channels
	Doses  []Dose `json:"doses,omitempty"`
	Delay  *Delay `json:"delay,omitempty"`
	// Speeds multiply the rates of the channels, where those differ by orders of magnitude.
	Speeds []float64 `json:"speeds,omitempty"`
}

// Dose is an input that makes a state jump.
type Dose struct {
	Input int `json:"input"`
	State int `json:"state"` // or Absent for any
}

// Framed reports whether the network sees anything but the states and inputs as they are.
func (f *Frame) Framed() bool {
	return f.Levels+len(f.Angles)+len(f.Doses)+len(f.Speeds)+f.Memory() > 0
}

// Kept counts the last hidden states, whose rates are the frame's and not the network's.
func (f *Frame) Kept() int { return f.Levels + f.Memory() }

// inner returns the architecture as its family sees it. Cosines and a delayed state count as inputs, and doses are zero.
func (a *Architecture) inner() *Architecture {
	in := *a
	in.Frame, in.States, in.Hidden, in.Inputs = Frame{}, a.States-a.Kept(), a.Hidden-a.Kept(), a.Inputs+len(a.Angles)+min(a.Memory(), 1)
	return &in
}

// AppendSeen appends the variables that a network without levels reads.
func (a *Architecture) AppendSeen(dst, state, inputs []float32) []float32 {
	first := len(dst)
	dst = append(append(dst, state...), inputs...)
	for _, d := range a.Doses {
		dst[first+a.States+d.Input] = 0
	}
	for _, c := range a.Angles {
		sin, cos := math.Sincos(float64(state[c]))
		dst = append(dst, float32(cos))
		dst[first+c] = float32(sin)
	}
	return dst
}

func (a *Architecture) checkFrame() error {
	measured, inputs := a.States-a.Hidden, num.Map(a.Doses, func(d Dose) int { return d.Input })
	distinctBelow := func(values []int, limit int) bool {
		sorted := slices.Compact(slices.Sorted(slices.Values(values)))
		return len(values) == 0 || len(sorted) == len(values) && sorted[0] >= 0 && sorted[len(sorted)-1] < limit
	}
	if a.Framed() && len(a.Grid) > 0 || a.Levels != 0 && (a.Levels != measured || a.Levels > a.Hidden) || a.Drift && a.Levels == 0 || !distinctBelow(a.Angles, measured) || !distinctBelow(inputs, a.Inputs) ||
		slices.ContainsFunc(a.Doses, func(d Dose) bool { return d.State < num.Absent || d.State >= measured }) {
		return fault.Setting("net", "its levels, angles or doses do not suit its states and inputs")
	}
	if d := a.Delay; len(a.Speeds) > measured || d != nil && (a.Levels > 0 || d.Order < 1 || d.Order > a.Hidden || d.Channel < 0 || d.Channel >= measured || !(d.Time > 0)) {
		return fault.Setting("net", "its speeds or its delay do not suit its states")
	}
	return nil
}

// around puts a network of the inner architecture in the frame.
func (a *Architecture) around(network nn.Layer) nn.Layer {
	if !a.Framed() {
		return network
	}
	moving := a.States - a.Kept()
	var seen, cosines []feature
	for c := range moving {
		own := plain(c)
		if c < a.Levels && a.Drift {
			own.of = moving + c
		} else if c < a.Levels {
			own.less = moving + c
		}
		if slices.Contains(a.Angles, c) {
			own.wave, cosines = sine, append(cosines, feature{c, own.less, cosine, 1})
		}
		seen = append(seen, own)
	}
	for j := range a.Inputs {
		seen = append(seen, plain(a.States+j))
	}
	for _, d := range a.Doses {
		seen[moving+d.Input] = plain(num.Absent)
	}
	if seen = append(seen, cosines...); a.Delay != nil {
		seen = append(seen, plain(moving))
	}
	rates := num.Map(num.UpTo(moving), plain)
	for c, speed := range a.Speeds {
		rates[c].factor = speed
	}
	terms := []nn.Layer{nn.Chain(features(seen), network, features(rates), a.spread(num.UpTo(moving)))}
	for _, d := range a.Doses {
		targets := num.UpTo(moving)
		if d.State != num.Absent {
			targets = []int{d.State}
		}
		terms = append(terms, nn.Chain(gains(fmt.Sprint("dose", d.Input), plain(a.States+d.Input), len(targets), 0), a.spread(targets)))
	}
	for c := 0; a.Drift && c < a.Levels; c++ {
		back := nn.Common(gains(fmt.Sprint("return", c), feature{moving + c, c, identity, 1}, 1, tuning.FirstReturn))
		terms = append(terms, nn.Chain(back, features(num.Map(num.UpTo(a.States), func(state int) feature { return plain(slices.Index([]int{c}, state)) }))))
	}
	if a.Delay != nil {
		terms = append(terms, a.Delay.layer(a.States))
	}
	return nn.Sum(terms...)
}

// spread gives the rates of some states their places among all. A true state moves with its channel.
func (a *Architecture) spread(states []int) nn.Layer {
	return features(num.Map(num.UpTo(a.States), func(c int) feature {
		if moving := a.States - a.Levels; a.Drift && c >= moving {
			c -= moving
		}
		return plain(slices.Index(states, c))
	}))
}

type gainLayer struct{ nn.Layer }

// gains multiplies one feature by each of n weights.
func gains(name string, of feature, n int, start float32) nn.Layer {
	return nn.Chain(features([]feature{of}), gainLayer{nn.Func(nn.FuncConfig{
		Out: n, Constants: []nn.Param{{Name: name, Shape: []int{n}, Role: nn.Constant, Start: start}},
		Eval: func(y, x, weights []float64) { floats.ScaleTo(y, x[0], weights) },
		VJP: func(dx, dWeights, dy, x, weights []float64) {
			dx[0] = floats.Dot(dy, weights)
			floats.ScaleTo(dWeights, x[0], dy)
		},
	})})
}

func (l gainLayer) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	return num.Map(weights[:nn.Size(l.Params())], func(w lanes.Value) lanes.Value { return g.Mul(w, x[0]) })
}

// feature is a wave of one variable less another. An Absent variable is zero.
type feature struct {
	of, less int
	wave     wave
	factor   float64 // of the identity
}

type wave int

const (
	identity wave = iota
	sine
	cosine
)

func plain(variable int) feature { return feature{variable, num.Absent, identity, 1} }

func (f feature) at(x []float64) (value, slope float64) {
	if f.of != num.Absent {
		value = x[f.of]
	}
	if f.less != num.Absent {
		value -= x[f.less]
	}
	switch f.wave {
	case sine:
		return math.Sincos(value)
	case cosine:
		return math.Cos(value), -math.Sin(value)
	}
	return f.factor * value, f.factor
}

type featureLayer struct {
	nn.Layer
	list []feature
}

func features(list []feature) nn.Layer {
	return featureLayer{nn.Func(nn.FuncConfig{
		Out: len(list),
		Eval: func(y, x, _ []float64) {
			for i, f := range list {
				y[i], _ = f.at(x)
			}
		},
		VJP: func(dx, _, dy, x, _ []float64) {
			for i, f := range list {
				_, slope := f.at(x)
				if f.of != num.Absent {
					dx[f.of] += slope * dy[i]
				}
				if f.less != num.Absent {
					dx[f.less] -= slope * dy[i]
				}
			}
		},
	}), list}
}

func (l featureLayer) Trace(g *lanes.Graph, x, _ []lanes.Value) []lanes.Value {
	return num.Map(l.list, func(f feature) lanes.Value {
		value := g.Const(0)
		if f.of != num.Absent {
			value = x[f.of]
		}
		if f.less != num.Absent {
			value = g.Sub(value, x[f.less])
		}
		switch f.wave {
		case sine:
			return g.Sin(value)
		case cosine:
			return g.Cos(value)
		}
		return g.Mul(g.Const(f.factor), value)
	})
}
