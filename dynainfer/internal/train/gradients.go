package train

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// This file reads the gradients that single tracks have in the weights, under a diagonal likelihood.

// probe calls visit with random gradients of the pieces, and returns each weight's curvature over all
// pieces, and the number of visits to each.
func probe(e *loss.Engine, t *Trial, o *loss.Objective, visit func(piece int)) (curvatures []float32, visits int) {
	curvatures, visits = make([]float32, t.Weights), num.CeilDiv(tuning.CurvatureProbes, len(o.Pieces))
	for round := range visits {
		o.Evaluate(e, t.Dynamics, 1+round)
		for i := range o.Pieces {
			kernels.MultiplyAdd(curvatures, o.Gradients.Row(i), o.Gradients.Row(i))
			visit(i)
		}
	}
	kernels.Scale(curvatures, 1/float32(visits), curvatures)
	return curvatures, visits
}

// dispersion is how many times more the tracks' gradients scatter than independent errors would
// make them. A diagonal filter leaves errors that are correlated across channels, and a label buys
// that much more of them back.
func (t *Trial) dispersion(e *loss.Engine) float64 {
	var o loss.Objective
	o.Set(t.Loss.Noise(), e, t.Dynamics, t.Pairs())
	curvatures, _ := probe(e, t, &o, func(int) {})
	o.Evaluate(e, t.Dynamics, 0)
	squares := make([]float32, t.Weights)
	for i := range o.Pieces {
		kernels.MultiplyAdd(squares, o.Gradients.Row(i), o.Gradients.Row(i))
	}
	return max(1, num.Quantile(num.Map(num.UpTo(t.Weights), func(j int) float64 { return float64(squares[j] / (curvatures[j] + tuning.SharedPrecision)) }), 0.5))
}
