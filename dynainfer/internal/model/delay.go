package model

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Delay lets the network see a channel x as it was a time τ before. The last hidden states hold
// x over that time, by its coefficients m in Legendre polynomials (Voelker et al. 2019):
//
//	τ·mᵢ' = (2i + 1)·((−1)ⁱ·x − Σⱼ sᵢⱼ·mⱼ),   sᵢⱼ = 1 if i < j, or else (−1)^(i−j)
//
// Their sum is x(t − τ), and is kept in place of m₀. The model thus stays an ordinary differential
// equation, in which ln(τ/Time) is a weight like any other.
type Delay struct {
	Channel int     `json:"channel"`
	Order   int     `json:"order"` // states
	Time    float64 `json:"time"`  // in the model's unit
}

const delayName = "delay"

// Memory counts the states that hold the past.
func (f *Frame) Memory() int {
	if f.Delay == nil {
		return 0
	}
	return f.Delay.Order
}

// matrix returns τ times the rates of those states, as a linear map of x and of them.
func (d *Delay) matrix() kernels.Matrix64 {
	out := num.ZeroMatrix(kernels.Matrix64{}, d.Order, 1+d.Order)
	for i := range d.Order {
		row, size := out.Row(i), float64(2*i+1)
		row[0] = size * math.Pow(-1, float64(i))
		for j := range d.Order {
			row[1+j] = -size * math.Pow(-1, float64(max(i-j, 0)))
		}
		for j := 2; j < len(row); j++ {
			row[j] -= row[1]
		}
		if i > 0 {
			kernels.Axpy64(out.Row(0), 1, row)
		}
	}
	return out
}

// Recall sets the memory at each knot from the channel, with a level past before the first.
func (d *Delay) Recall(z, dts []float32) {
	const substeps = 16
	size, m := len(z)/(len(dts)+1), d.matrix()
	state, rates := make([]float64, 1+d.Order), make([]float64, d.Order)
	for k := range len(dts) + 1 {
		x := float64(z[k*size+d.Channel])
		if k == 0 || dts[k-1] == 0 {
			clear(state)
			state[0], state[1] = x, x
		}
		for step, before := 0, state[0]; k > 0 && step < substeps; step++ {
			state[0] = before + (x-before)*(float64(step)+0.5)/substeps
			for i := range rates {
				rates[i] = kernels.Dot64(m.Row(i), state)
			}
			// Euler's method is stable below this length.
			kernels.Axpy64(state[1:], min(float64(dts[k-1])/d.Time/substeps, 0.25/float64(d.Order)), rates)
		}
		state[0] = x
		copy(z[(k+1)*size-d.Order:], num.Convert[float32](state[1:]))
	}
}

// DelayOf returns an environment's τ, in the model's unit.
func (d *Dynamics) DelayOf(env int) float64 {
	at, logarithm, weights := 0, 0.0, d.WeightsOf(env)
	for _, p := range d.Layer.Params() {
		if p.Name == delayName {
			logarithm += float64(weights[at])
		}
		at += p.Size()
	}
	return d.Arch.Delay.Time * math.Exp(logarithm)
}

type memoryLayer struct {
	nn.Layer
	matrix kernels.Matrix64
}

// layer returns the memory's rates, among those of so many states.
func (d *Delay) layer(states int) nn.Layer {
	m, first := d.matrix(), states-d.Order
	kernels.Scale64(m.Data, 1/d.Time, m.Data)
	rates := memoryLayer{nn.Func(nn.FuncConfig{
		Out: d.Order, Constants: []nn.Param{nn.Scalar(delayName, 0)},
		Eval: func(y, x, weights []float64) {
			for i := range y {
				y[i] = math.Exp(-weights[0]) * kernels.Dot64(m.Row(i), x)
			}
		},
	}), m}
	memory := num.UpTo(states)[first:]
	return nn.Chain(features(num.Map(append([]int{d.Channel}, memory...), plain)), rates,
		features(num.Map(num.UpTo(states), func(state int) feature { return plain(slices.Index(memory, state)) })))
}

func (l memoryLayer) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	return num.Map(num.UpTo(l.matrix.Rows), func(i int) lanes.Value {
		return g.Mul(g.Exp(g.Neg(weights[0])), g.Dot(num.Map(l.matrix.Row(i), g.Const), x))
	})
}
