package nn

import (
	"math"
	"math/rand/v2"
)

// Scalar describes one learned number.
func Scalar(name string, start float32) Param {
	return Param{Name: name, Shape: []int{1}, Role: Constant, Start: start}
}

// affineParams describes the weights and biases of a map between channels.
func affineParams(name string, in, out int) []Param {
	return []Param{
		{Name: name + ".w", Shape: []int{out, in}, Role: Weight, FanIn: in},
		{Name: name + ".b", Shape: []int{out}, Role: Bias, FanIn: in},
	}
}

// Initialize fills the flat vector dst with starting values, by each array's role.
//
//nolint:misspell // identifiers follow Go's spelling
func Initialize(dst []float32, params []Param, rng *rand.Rand) {
	for _, p := range params {
		values := dst[:p.Size()]
		dst = dst[len(values):]
		bound := 1 / math.Sqrt(float64(max(p.FanIn, 1)))
		for i := range values {
			switch p.Role {
			case Weight, Bias:
				values[i] = float32(bound * (2*rng.Float64() - 1))
			case Spectral:
				values[i] = float32(rng.Float64() / float64(p.Shape[0]*p.Shape[1]))
			case Constant:
				values[i] = p.Start
			}
		}
	}
}

// Named returns l with prefix put, as it is, before the name of every parameter.
func Named(prefix string, l Layer) Layer {
	requireLayers("Named", l)
	return redescribed{l, func(p *Param) { p.Name = prefix + p.Name }}
}

// Common returns l with every parameter marked as common to all variants.
func Common(l Layer) Layer {
	requireLayers("Common", l)
	return redescribed{l, func(p *Param) { p.Common = true }}
}

// Zeroed returns l with every parameter starting at zero.
func Zeroed(l Layer) Layer {
	requireLayers("Zeroed", l)
	return redescribed{l, func(p *Param) { p.Role, p.Start = Constant, 0 }}
}

// redescribed changes the description of a layer's parameters and nothing else.
type redescribed struct {
	Layer
	change func(*Param)
}

func (l redescribed) Params() []Param {
	params := append([]Param(nil), l.Layer.Params()...)
	for i := range params {
		l.change(&params[i])
	}
	return params
}

// row returns the gradient that row r of a batch adds to.
func (g Grad) row(r int) Grad { return Grad{Data: g.From(r * g.Stride).Data} }

// immediate is embedded by an Op that puts nothing off.
type immediate struct{}

func (immediate) Flush(Grad) {}

// fixed is embedded by a layer with no weights and no scratch, which can
// therefore be its own Op.
type fixed struct{ immediate }

func (fixed) Params() []Param { return nil }
func (fixed) Load([]float32)  {}
