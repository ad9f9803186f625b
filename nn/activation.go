package nn

import (
	"math"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Activation is the function that follows a layer's affine map.
type Activation int

// The activations.
const (
	Linear Activation = iota // x
	SiLU                     // x·σ(x)
	Swish                    // x·σ(x·softplus β)/1.1, with β learned from a start of 0.5
)

const swishGain = 1 / 1.1

// params lists what the activation learns.
func (a Activation) params(name string) []Param {
	if a != Swish {
		return nil
	}
	return []Param{Scalar(name+".beta", 0.5)}
}

// loadedActivation is an activation at given weights.
type loadedActivation struct {
	kernels.Swish
	learned      bool
	slopePerBeta float32
}

// load reads the activation's parameter, if it has one, from the head of weights.
func (a Activation) load(weights []float32) loadedActivation {
	switch a {
	case SiLU:
		return loadedActivation{Swish: kernels.Swish{Slope: 1, Gain: 1}}
	case Swish:
		beta := float64(weights[0])
		softplus := max(beta, 0) + math.Log1p(math.Exp(-math.Abs(beta)))
		return loadedActivation{kernels.Swish{Slope: float32(softplus), Gain: swishGain}, true, float32(1 / (1 + math.Exp(-beta)))}
	}
	return loadedActivation{}
}

// backward sets dz from the gradient dy at the output and the input z, which
// all hold the given number of rows. It adds the gradient of β to the head of g.
func (a *loadedActivation) backward(dz, dy, z []float32, rows int, g Grad) {
	if !a.learned || g.Data == nil {
		a.Grad(dz, dy, z)
		return
	}
	if g.Stride == 0 {
		rows = 1
	}
	n := len(z) / rows
	for r := range rows {
		g.Data[r*g.Stride] += a.slopePerBeta * a.Grad(dz[r*n:][:n], dy[r*n:][:n], z[r*n:][:n])
	}
}
