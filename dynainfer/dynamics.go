package dynainfer

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dynainfer-go/dynainfer/nn"
)

// dynamics is a base model with its numbers.
type dynamics struct {
	*base
	envs   int
	params []float32 // the shared parameters, then each environment's own
}

// maxParams limits a whole model.
const maxParams = 1 << 27

func newDynamics(b *base, envs int) *dynamics {
	if size := b.shared + envs*b.own; size > maxParams {
		check(badSetting("envs", "%d environments of this network need %d weights; the limit is %d", envs, size, maxParams))
	}
	return &dynamics{base: b, envs: envs, params: make([]float32, b.shared+envs*b.own)}
}

func (d *dynamics) sharedPart() []float32 { return d.params[:d.shared] }

func (d *dynamics) ownPart(env int) []float32 { return d.params[d.shared+env*d.own:][:d.own] }

func (d *dynamics) codeOf(env int) []float64 { return widen(d.ownPart(env)[:d.code]) }

func (d *dynamics) weightsOf(env int) []float32 {
	w := make([]float32, d.weights)
	d.compose(w, d.sharedPart(), d.ownPart(env))
	return w
}

// withEnvs returns a copy whose environment e is d's from[e].
func (d *dynamics) withEnvs(from []int) *dynamics {
	out := newDynamics(d.base, len(from))
	copy(out.params, d.sharedPart())
	for e, source := range from {
		copy(out.ownPart(e), d.ownPart(source))
	}
	return out
}

// Half-widths of the uniform start of CoDA's hypernetwork.
const (
	paperHyperStart = math.Sqrt2 / 2
	softHyperStart  = 0.02
)

// initialise draws the first parameters. A positive normal is the deviation of
// the paper's start for LEADS.
func (d *dynamics) initialise(rng *rand.Rand, hyper, normal float64) {
	fill := func(part []float32, p placedParam) {
		values := part[p.at:][:p.Size()]
		draw := func(next func() float64) {
			for i := range values {
				values[i] = float32(next())
			}
		}
		paperLEADS := d.arch.Model == LEADS && normal > 0
		switch {
		case p.kind == hyperKind:
			draw(func() float64 { return hyper * (2*rng.Float64() - 1) })
		case p.kind == ownKind && d.arch.Offsets, paperLEADS && p.Role == nn.Bias:
			clear(values)
		case paperLEADS && p.Role == nn.Weight:
			draw(func() float64 { return normal * rng.NormFloat64() })
		case paperLEADS && p.Role == nn.Spectral:
			draw(func() float64 { return rng.Float64() / math.Sqrt(float64(p.Shape[0])) })
		default:
			nn.Initialize(values, []nn.Param{p.Param}, rng)
		}
	}
	for _, p := range d.sharedParams {
		fill(d.sharedPart(), p)
	}
	for e := range d.envs {
		for _, p := range d.ownParams {
			fill(d.ownPart(e), p)
		}
	}
}

// inherit copies what a smaller network has learned into a freshly initialised
// one, which then computes the same function.
func (d *dynamics) inherit(old *dynamics) {
	inheritParams(d.sharedPart(), d.sharedParams, old.sharedPart(), old.sharedParams)
	for e := range min(d.envs, old.envs) {
		inheritParams(d.ownPart(e), d.ownParams, old.ownPart(e), old.ownParams)
	}
}

func inheritParams(dst []float32, params []placedParam, src []float32, old []placedParam) {
	for _, p := range params {
		i := slices.IndexFunc(old, func(q placedParam) bool { return q.Name == p.Name })
		if i >= 0 {
			copyCorner(dst[p.at:][:p.Size()], p.Shape, src[old[i].at:][:old[i].Size()], old[i].Shape)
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
