package model

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Dynamics is a base model with its numbers.
type Dynamics struct {
	*Base
	Envs   int
	Params []float32 // the shared parameters, then each environment's own
}

// maxParams limits a whole model.
const maxParams = 1 << 27

// CheckSize refuses more environments than the limit on parameters allows.
func (b *Base) CheckSize(envs int) error {
	if size := b.Shared + envs*b.Own; size > maxParams {
		return fault.Setting("envs", "%d environments of this network need %d weights; the limit is %d", envs, size, maxParams)
	}
	return nil
}

// NewDynamics returns zeros.
func NewDynamics(b *Base, envs int) *Dynamics {
	return &Dynamics{Base: b, Envs: envs, Params: make([]float32, b.Shared+envs*b.Own)}
}

// ClockName stands for the network of a model that has none.
const ClockName = "clock"

// Lawless returns dynamics that have a shape and no weights, for such a model.
func Lawless(states, inputs, envs int) *Dynamics {
	return NewDynamics(&Base{Arch: Architecture{Net: ClockName, States: states, Inputs: inputs}}, envs)
}

// SharedPart returns the parameters that all environments have in common.
func (d *Dynamics) SharedPart() []float32 { return d.Params[:d.Shared] }

// OwnPart returns those of one environment.
func (d *Dynamics) OwnPart(env int) []float32 { return d.Params[d.Shared+env*d.Own:][:d.Own] }

// CodeOf returns a copy of an environment's code.
func (d *Dynamics) CodeOf(env int) []float64 { return num.Convert[float64](d.OwnPart(env)[:d.Code]) }

// SetCode changes an environment's code.
func (d *Dynamics) SetCode(env int, code []float64) { copy(d.OwnPart(env), num.Convert[float32](code)) }

// WeightsOf returns what an environment evaluates.
func (d *Dynamics) WeightsOf(env int) []float32 {
	w := make([]float32, d.Weights)
	d.Compose(w, d.SharedPart(), d.OwnPart(env))
	return w
}

// Rate returns an environment's rates for one row of states and inputs.
func (d *Dynamics) Rate(env int, variables []float32) []float32 {
	op, weights := d.Layer.New(), d.WeightsOf(env)
	op.Load(weights)
	rates := op.Forward(&nn.Tape{}, nn.Tensor{Data: variables, Rows: 1, Channels: d.Arch.Variables()}).Data
	if eq := d.Arch.Equation; eq != nil {
		eq.followReadouts(rates, variables, weights)
	}
	return rates
}

// WithEnvs returns a copy whose environment e is d's from[e].
func (d *Dynamics) WithEnvs(from []int) *Dynamics {
	out := NewDynamics(d.Base, len(from))
	copy(out.Params, d.SharedPart())
	for e, source := range from {
		copy(out.OwnPart(e), d.OwnPart(source))
	}
	return out
}

// PaperHyperStart is the half-width of the paper's uniform start of the hypernetwork.
const PaperHyperStart = math.Sqrt2 / 2

// Initialise draws the first parameters: the hypernetwork from ±hyper. A positive
// normal is the deviation of the paper's start for LEADS.
func (d *Dynamics) Initialise(rng *rand.Rand, hyper, normal float64) {
	paperLEADS := d.Arch.Model == LEADS && normal > 0
	fill := func(values []float32, p Placed) {
		draw := func(next func() float64) {
			for i := range values {
				values[i] = float32(next())
			}
		}
		switch {
		case p.kind == hyperKind:
			draw(func() float64 { return hyper * (2*rng.Float64() - 1) })
		case p.kind == ownKind && d.Arch.Offsets, paperLEADS && p.Role == nn.Bias:
			clear(values)
		case paperLEADS && p.Role == nn.Weight:
			draw(func() float64 { return normal * rng.NormFloat64() })
		case paperLEADS && p.Role == nn.Spectral:
			draw(func() float64 { return rng.Float64() / math.Sqrt(float64(p.Shape[0])) })
		default:
			nn.Initialize(values, []nn.Param{p.Param}, rng)
		}
	}
	for _, p := range d.SharedParams {
		fill(p.In(d.Params), p)
	}
	for e := range d.Envs {
		for _, p := range d.OwnParams {
			fill(p.In(d.OwnPart(e)), p)
		}
	}
}

// Inherit copies what a smaller network has learned into a freshly initialised
// one, which then computes the same function.
func (d *Dynamics) Inherit(old *Dynamics) {
	inherit(d.SharedPart(), d.SharedParams, old.SharedPart(), old.SharedParams)
	for e := range min(d.Envs, old.Envs) {
		inherit(d.OwnPart(e), d.OwnParams, old.OwnPart(e), old.OwnParams)
	}
}

func inherit(dst []float32, params []Placed, src []float32, old []Placed) {
	for _, p := range params {
		if i := slices.IndexFunc(old, func(q Placed) bool { return q.Name == p.Name }); i >= 0 {
			copyCorner(p.In(dst), p.Shape, old[i].In(src), old[i].Shape)
		} else if p.inStencil() {
			clear(p.In(dst))
		}
	}
}

// copyCorner copies an array into the first corner of a larger one. Along the
// first axis (new units) the rest is left; along the others (new inputs of old
// units) it is cleared.
func copyCorner(dst []float32, dstShape []int, src []float32, srcShape []int) {
	if len(dstShape) <= 1 {
		copy(dst, src)
		return
	}
	dstStep, srcStep := len(dst)/dstShape[0], len(src)/srcShape[0]
	for i := range min(dstShape[0], srcShape[0]) {
		row := dst[i*dstStep:][:dstStep]
		clear(row)
		copyCorner(row, dstShape[1:], src[i*srcStep:][:srcStep], srcShape[1:])
	}
}
