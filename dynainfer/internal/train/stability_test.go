package train

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
)

func TestTheFastestModeIsThatOfTheStencil(t *testing.T) {
	a := model.Architecture{Net: "reaction", States: 1, Grid: []int{64}, Degree: 1, Gain: 1, Solver: "midpoint", Substeps: 1, Model: model.CoDAL2, Code: 1}
	for _, c := range []struct {
		rate, drift float32
		want        complex128
	}{{3, 0, -12}, {0, 5, -5i}, {0, 0, 0}} {
		d := model.NewDynamics(model.NewBase(a), 1)
		for _, p := range d.SharedParams {
			p.In(d.Params)[0] = map[string]float32{"shared/diffusion.rate": c.rate, "shared/diffusion.driftx": c.drift}[p.Name]
		}
		got := fastestMode(d, 0, make([]float32, 64))
		if cmplx.Abs(complex(real(got), -math.Abs(imag(got)))-c.want) > 0.1*cmplx.Abs(c.want) {
			t.Errorf("with diffusion %v and drift %v the rate is %v, want %v", c.rate, c.drift, got, c.want)
		}
	}
}

// The limits on the real axis are 2 for the midpoint rule and 2.785 for RK4, which also reaches 2.83
// along the imaginary one. The midpoint rule lets a wave grow by θ⁴/8 in each step.
func TestSubstepsMeetTheKnownLimitsOfStability(t *testing.T) {
	for _, c := range []struct {
		exponent    complex128
		order, want int
	}{{-99, 2, 50}, {-99, 4, 36}, {99i, 4, 35}, {8i, 2, 18}, {5, 2, 1}} {
		if got := substepsFor(c.exponent, c.order); max(got-c.want, c.want-got) > c.want/30 {
			t.Errorf("%v at order %d needs %d substeps, want %d", c.exponent, c.order, got, c.want)
		}
	}
}
