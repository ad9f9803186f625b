package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// waves is a polynomial plus one sinusoid of each variable, at a learned frequency.
// Angles and seasons enter rates that way, and neither a polynomial nor a small MLP
// can follow them over several turns.
type waves struct{}

func (waves) Name() string { return "waves" }

func (f waves) Candidates(r *Request) []Architecture {
	if r.Net == "" && (len(r.Grid) > 0 || r.Degree > 0 || r.Width > 0 || r.Single || r.Framed() || r.Many() || r.Variables() > tuning.MostPeriodicVariables) {
		return nil
	}
	a := r.pointwise(f)
	a.Degree = cmp.Or(r.Degree, 1)
	return []Architecture{a}
}

func (waves) Moves(r *Request) []Move { return []Move{raiseDegree(r, 1, tuning.MostRaisedTerms)} }

func (waves) Check(a *Architecture) error {
	if len(a.Grid) > 0 {
		return fault.Setting("net", "%s does not work on a grid", a.Net)
	}
	return poly{}.Check(a)
}

func (waves) Describe(a *Architecture) string { return poly{}.Describe(a) + " + sinusoids" }

func (waves) Build(a *Architecture) nn.Layer {
	in := a.Variables()
	both := nn.Func(nn.FuncConfig{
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
	return nn.Sum(poly{}.Build(a), nn.Chain(sinusoids{both}, nn.Zeroed(nn.Dense("waves", 2*in, a.States, nn.Linear))))
}

type sinusoids struct{ nn.Layer }

func (sinusoids) Trace(g *lanes.Graph, x, frequency []lanes.Value) (y []lanes.Value) {
	for i, v := range x {
		angle := g.Mul(frequency[i], v)
		y = append(y, g.Sin(angle), g.Cos(angle))
	}
	return y
}

// Seed starts each frequency at the peak of a periodogram, since training cannot
// cross from one peak to the next. The periodogram is the share of the
// finite-difference rates that a sinusoid explains beyond a linear function.
func (waves) Seed(d *Dynamics, data []*series.Series) {
	frequencies := d.SharedParams[slices.IndexFunc(d.SharedParams, func(p Placed) bool { return p.Name == "shared/frequency" })].In(d.Params)
	variables, rates := finiteDifferences(&d.Arch, data)
	n := len(rates[0])
	if n < 2 {
		return
	}
	basis := num.AppendOrthonormal(nil, num.Filled(n, 1.0))
	for _, column := range variables {
		basis = num.AppendOrthonormal(basis, slices.Clone(column))
	}
	sin, cos := make([]float64, n), make([]float64, n)
	if d.Arch.Framed() {
		variables = variables[:d.Arch.States-d.Arch.Kept()]
	}
	for i, values := range variables {
		span, best := max(slices.Max(values)-slices.Min(values), 1), -1.0
		// The gaps widen as the peaks lose their use.
		for turn := float64(tuning.SlowestWave); turn < tuning.FastestWave; turn += 0.5 + turn/100 {
			for k, v := range values {
				sin[k], cos[k] = math.Sincos(turn / span * v)
			}
			power := 0.0
			for _, direction := range num.AppendOrthonormal(num.AppendOrthonormal(slices.Clip(basis), sin), cos)[len(basis):] {
				for _, rate := range rates {
					power += num.Square(kernels.Dot64(direction, rate))
				}
			}
			if power > best {
				best, frequencies[i] = power, float32(turn/span)
			}
		}
	}
}

// finiteDifferences returns, for a bounded number of intervals, each variable in the
// middle and each state's rate across it.
func finiteDifferences(a *Architecture, data []*series.Series) (variables, rates [][]float64) {
	variables, rates = make([][]float64, a.Variables()), make([][]float64, a.States)
	total, seen := 1, 0
	for _, s := range data {
		total += s.Intervals()
	}
	for _, s := range data {
		for k, dt := range s.DT {
			if seen++; seen%num.CeilDiv(total, tuning.PeriodogramIntervals) != 0 || dt == 0 {
				continue
			}
			for c, from := range s.Row(s.Z, k) {
				to := s.Row(s.Z, k+1)[c]
				variables[c], rates[c] = append(variables[c], float64(from+to)/2), append(rates[c], float64((to-from)/dt))
			}
			for c := range a.Inputs {
				variables[a.States+c] = append(variables[a.States+c], float64(s.U[k*a.Inputs+c]+s.U[(k+1)*a.Inputs+c])/2)
			}
		}
	}
	return variables, rates
}
