package ode_test

import (
	"fmt"
	"math"

	"github.com/dynainfer-go/dynainfer/ode"
)

func Example() {
	spring := ode.Func[float64](func(dst, x []float64, _ float64) { dst[0], dst[1] = x[1], -x[0] })
	stepper := ode.Stepper[float64]{Method: ode.RK4, Substeps: 50}
	x := []float64{1, 0}
	stepper.Advance(spring, x, 0, math.Pi/3)
	fmt.Printf("%.6f\n", x)
	// Output: [0.500000 -0.866025]
}

// decay is dx/dt = −x. Being linear, it has nothing to remember for Pull.
type decay struct{}

func (decay) Rate(dst, x []float64, _ float64) { dst[0] = -x[0] }
func (decay) Pull(dx, dRate []float64)         { dx[0] = -dRate[0] }

// Two Euler steps halve the state twice, and the gradient says just that.
func ExampleStepper_Pull() {
	stepper := ode.Stepper[float64]{Method: ode.Euler, Substeps: 2}
	x, gradient := []float64{8}, []float64{1}
	stepper.Advance(decay{}, x, 0, 1)
	stepper.Pull(decay{}, gradient, 0, 1)
	fmt.Println(x, gradient)
	// Output: [2] [0.25]
}
