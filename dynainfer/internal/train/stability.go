package train

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// StableSubsteps returns the fewest under which the solver would let no mode of a field grow, even
// if it were faster by the factor room. No rollout shows that: on smooth data an instability
// starts from rounding. The result may pass tuning.MostStiffSubsteps.
func (t *Trial) StableSubsteps(e *flow.Engine, room float64) int {
	needs, order := make([]int, len(t.Tracks)), t.Arch.Method().Order
	e.Each(len(needs), func(_ *flow.Worker, i int) {
		s, inputs := &t.Tracks[i].Series, t.Arch.Inputs*t.Arch.Points()
		if needs[i] = 1; s.Intervals() > 0 {
			knot := (s.Intervals() + 1) / 2
			rate := fastestMode(t.Dynamics, t.Labels[i], slices.Concat(s.Row(s.Z, knot), s.U[knot*inputs:][:inputs]))
			needs[i] = substepsFor(rate*complex(room*float64(slices.Max(s.DT)), 0), order)
		}
	})
	return slices.Max(needs)
}

// substepsFor takes a mode's exponent over one interval.
func substepsFor(exponent complex128, order int) (n int) {
	for n = 1; n <= tuning.MostStiffSubsteps; n++ {
		z, factor := exponent/complex(float64(n), 0), complex(1, 0)
		for j := order; j > 0; j-- {
			factor = 1 + factor*z/complex(float64(j), 0)
		}
		if float64(n)*math.Log(cmplx.Abs(factor)) <= max(real(exponent), 0)+tuning.SpuriousGrowth {
			break
		}
	}
	return n
}

// fastestMode estimates the largest eigenvalue of the rate's Jacobian, by power iteration. That of a
// wave is one of a complex pair, which the last three iterates give.
func fastestMode(d *model.Dynamics, env int, variables []float32) complex128 {
	op, size := d.Layer.New(), d.Arch.StateSize()
	op.Load(d.WeightsOf(env))
	var tape nn.Tape
	rate := func(x []float32) []float32 {
		tape.Reset(false)
		return op.Forward(&tape, nn.Tensor{Data: x, Rows: 1, Channels: d.Arch.Variables()}).Data
	}
	here, moved := slices.Clone(rate(variables)), slices.Clone(variables)
	v := [3][]float32{make([]float32, size), make([]float32, size), make([]float32, size)}
	for j := range size {
		v[2][j] = float32(num.Mix(uint64(j))>>56) - 127.5
	}
	var gains [2]float64 // J·v[i] = gains[i]·v[i+1]
	for range tuning.PowerSteps {
		v, gains[0] = [3][]float32{v[1], v[2], v[0]}, gains[1]
		length := math.Sqrt(kernels.Dot(v[1], v[1]))
		nudge := tuning.ModeNudge * math.Sqrt(float64(size)) / length
		copy(moved, variables)
		kernels.Axpy(moved[:size], float32(nudge), v[1])
		copy(v[2], rate(moved))
		kernels.Axpy(v[2], -1, here)
		if gains[1] = 1 / nudge; kernels.Dot(v[2], v[2]) < tuning.LeastVariance {
			return 0
		}
	}
	// With a = v[0], b = Ja and c = Jb, least squares gives c = p·b + q·a.
	scales := [3]float64{1, gains[0], gains[0] * gains[1]}
	dot := func(i, j int) float64 { return scales[i] * scales[j] * kernels.Dot(v[i], v[j]) }
	aa, ab, bb, ac, bc := dot(0, 0), dot(0, 1), dot(1, 1), dot(0, 2), dot(1, 2)
	det := aa*bb - ab*ab
	if det < tuning.DistinctModes*aa*bb {
		return complex(math.Copysign(math.Sqrt(dot(2, 2)/bb), bc), 0)
	}
	p, q := (aa*bc-ab*ac)/det, (bb*ac-ab*bc)/det
	return complex(p/2, 0) - cmplx.Sqrt(complex(p*p/4+q, 0))
}

// SetSubsteps keeps the parameters, and their memory.
func (t *Trial) SetSubsteps(n int) {
	if a := t.Arch; a.Substeps != n {
		a.Substeps = n
		t.Dynamics = &model.Dynamics{Base: model.NewBase(a), Envs: t.Envs, Params: t.Params}
	}
}
