package nn

import (
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Optimizer turns gradients into changes of a flat parameter vector.
type Optimizer interface {
	// Step changes weights in place. It leaves grad as it is.
	Step(weights, grad []float32, rate float32)
	// State returns a copy of all that is needed to continue with the same bits.
	State() []float32
	// Restore continues from the State of an optimiser of the same kind and size.
	Restore(state []float32) error
}

// NewAdam returns Adam, with β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.
func NewAdam(params []Param) Optimizer { return &adam{newMemory(2 * Size(params))} }

type adam struct{ memory }

func (a *adam) Step(weights, grad []float32, rate float32) {
	a.steps++
	n := len(a.values) / 2
	kernels.Adam(weights, a.values[:n], a.values[n:], grad,
		kernels.AdamStep{Rate: rate, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, GradScale: 1, Step: a.steps})
}

// memory is everything that an optimiser carries from one step to the next.
type memory struct {
	values []float32
	steps  int
}

func newMemory(n int) memory { return memory{values: aligned(n)} }

// stepRadix splits the count of steps in two, so that float32 holds it exactly.
const stepRadix = 1 << 20

func (m *memory) State() []float32 {
	return slices.Concat(m.values, []float32{float32(m.steps / stepRadix), float32(m.steps % stepRadix)})
}

func (m *memory) Restore(state []float32) error {
	n := len(m.values)
	if len(state) != n+2 {
		return fmt.Errorf("the optimiser's state has %d values, but this optimiser needs %d", len(state), n+2)
	}
	for _, digit := range state[n:] {
		if !(digit >= 0 && digit < stepRadix) {
			return fmt.Errorf("the optimiser's state is damaged: its count of steps holds %g", digit)
		}
	}
	copy(m.values, state)
	m.steps = int(state[n])*stepRadix + int(state[n+1])
	return nil
}

// Schedule gives the factor of the learning rate at a step, counted from 0, of
// a run of so many steps.
type Schedule func(step, steps int) float64

// Flat is the [Schedule] that keeps the rate as it is.
func Flat(_, _ int) float64 { return 1 }

// Cosine is the [Schedule] that warms up over the first fiftieth of the run, and
// falls along half a cosine towards zero.
func Cosine(step, steps int) float64 {
	warmUp := min(1, float64(step+1)/float64(steps/50+1))
	return warmUp * (1 + math.Cos(math.Pi*min(1, float64(step)/float64(max(steps, 1))))) / 2
}

// Clip shortens grad to maxNorm if it is longer, and returns the norm that it
// had. A maxNorm of zero sets no limit. If the norm is not finite, grad is left
// as it is, and the caller should skip the step.
func Clip(grad []float32, maxNorm float64) (norm float64) {
	norm = math.Sqrt(kernels.Dot(grad, grad))
	if maxNorm > 0 && norm > maxNorm && !math.IsInf(norm, 0) {
		kernels.Scale(grad, float32(maxNorm/norm), grad)
	}
	return norm
}
