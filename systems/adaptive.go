package systems

import (
	"context"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/ode"
)

// followError writes the states at the given times, by implicit steps whose error is estimated from
// two of half the length. Where they shrink to nothing, as at a pole, the states are NaN.
func followError(ctx context.Context, field ode.Field[float64], x, times, states []float64) {
	const tolerance, mostSteps, negligible = 1e-7, 200_000, 1e-6
	whole, halves := make([]float64, len(x)), make([]float64, len(x))
	stepper, h := ode.Stepper[float64]{Method: ode.Rosenbrock}, math.Inf(1)
	t := times[0]
	for k, until := range times {
		for steps := 0; t < until && ctx.Err() == nil; steps++ {
			if h = min(h, until-t); steps == mostSteps || t+h == t {
				states[len(states)-1] = math.NaN()
				return
			}
			stepper.Scale = max(slices.Max(x), -slices.Min(x))
			for i, y := range [][]float64{whole, halves} {
				copy(y, x)
				stepper.Substeps = 1 + i
				stepper.Advance(field, y, t, t+h)
			}
			ratio := 0.0
			for i, v := range halves {
				ratio = max(ratio, math.Abs(v-whole[i])/(tolerance*max(math.Abs(v), math.Abs(x[i]), negligible*stepper.Scale)+1e-300))
			}
			if math.IsNaN(ratio) {
				ratio = math.Inf(1)
			} else if ratio <= 1 {
				for i, v := range halves {
					x[i] = v + (v-whole[i])/7 // Richardson's extrapolation from order 3
				}
				t = min(t+h, until)
			}
			h *= min(max(0.8/math.Sqrt(math.Sqrt(ratio)), 0.1), 5)
		}
		copy(states[k*len(x):], x)
	}
}
