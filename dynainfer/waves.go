package dynainfer

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// waves is a sum of one sinusoid of each variable, at a learned frequency. Angles
// and seasons enter rates that way, and neither a polynomial nor a small MLP can
// follow them over several turns.
func (a *architecture) waves() nn.Layer {
	in := a.States + a.Inputs
	sinusoids := nn.Func(nn.FuncConfig{
		Out:       2 * in,
		Constants: []nn.Param{{Name: "frequency", Shape: []int{in}, Role: nn.Constant, Common: true}},
		Eval: func(y, x, frequency []float64) {
			for i, v := range x {
				y[2*i], y[2*i+1] = math.Sincos(frequency[i] * v)
			}
		},
		VJP: func(dx, dFrequency, dy, x, frequency []float64) {
			for i, v := range x {
				sin, cos := math.Sincos(frequency[i] * v)
				slope := dy[2*i]*cos - dy[2*i+1]*sin
				dx[i], dFrequency[i] = slope*frequency[i], slope*v
			}
		},
	})
	return nn.Chain(sinusoids, nn.Zeroed(nn.Dense("waves", 2*in, a.States, nn.Linear)))
}

// guessFrequencies starts each frequency at the peak of a periodogram, since
// training cannot cross from one peak to the next. The periodogram is the share of
// the finite-difference rates that a sinusoid explains beyond a linear function.
func (t *trial) guessFrequencies() {
	at := slices.IndexFunc(t.sharedParams, func(p placedParam) bool { return p.Name == "shared/frequency" })
	variables, rates := t.differences()
	if len(rates[0]) < 2 {
		return
	}
	basis := [][]float64{}
	for _, column := range append([][]float64{filled(len(rates[0]), 1.0)}, variables...) {
		basis = appendOrthonormal(basis, slices.Clone(column))
	}
	sin, cos := make([]float64, len(rates[0])), make([]float64, len(rates[0]))
	for i, values := range variables {
		// In radians over the variable's range; the gaps widen as the peaks lose their use.
		const slowest, fastest = 3, 150
		span, best := max(slices.Max(values)-slices.Min(values), 1), -1.0
		for turn := float64(slowest); turn < fastest; turn += 0.5 + turn/100 {
			for k, v := range values {
				sin[k], cos[k] = math.Sincos(turn / span * v)
			}
			power := 0.0
			for _, direction := range appendOrthonormal(appendOrthonormal(slices.Clip(basis), sin), cos)[len(basis):] {
				for _, rate := range rates {
					power += square(kernels.Dot64(direction, rate))
				}
			}
			if power > best {
				best, t.params[t.sharedParams[at].at+i] = power, float32(turn/span)
			}
		}
	}
}

// differences returns, for a bounded number of intervals, each variable in the
// middle and each state's rate across it.
func (t *trial) differences() (variables, rates [][]float64) {
	const most = 800
	states, inputs := t.arch.States, t.arch.Inputs
	variables, rates = make([][]float64, states+inputs), make([][]float64, states)
	every, seen := ceilDiv(t.values()/t.arch.stateSize()+1, most), 0
	for i := range t.series {
		s := &t.series[i]
		for k, dt := range s.dt {
			if seen++; seen%every != 0 || dt == 0 || s.held(k) || s.held(k+1) {
				continue
			}
			for c := range states {
				from, to := s.z[k*states+c], s.z[(k+1)*states+c]
				variables[c], rates[c] = append(variables[c], float64(from+to)/2), append(rates[c], float64((to-from)/dt))
			}
			for c := range inputs {
				variables[states+c] = append(variables[states+c], float64(s.u[k*inputs+c]+s.u[(k+1)*inputs+c])/2)
			}
		}
	}
	return variables, rates
}

// appendOrthonormal adds what column, which it overwrites, has beyond the basis.
func appendOrthonormal(basis [][]float64, column []float64) [][]float64 {
	for _, direction := range basis {
		kernels.Axpy64(column, -kernels.Dot64(column, direction), direction)
	}
	norm := math.Sqrt(kernels.Dot64(column, column))
	if norm < 1e-6 {
		return basis
	}
	kernels.Scale64(column, 1/norm, column)
	return append(basis, column)
}
