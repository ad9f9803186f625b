package nn_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

// Train a neural ODE on where a swing is one time unit after each of four starts.
func ExampleField() {
	starts := []float32{1, 0, 0, 1, -1, 0, 0, -1} // [row, channel]
	sin, cos := float32(math.Sin(1)), float32(math.Cos(1))
	ends := []float32{cos, -sin, sin, cos, -cos, sin, -sin, -cos}

	net := nn.MLP(2, 2, 16, 2, nn.SiLU)
	weights := make([]float32, nn.Size(net.Params()))
	nn.Initialize(weights, net.Params(), rand.New(rand.NewPCG(1, 1)))
	field, optimizer := nn.NewField(net, 2), nn.NewAdam(net.Params())
	stepper := ode.Stepper[float32]{Method: ode.RK4, Substeps: 4}
	const steps = 500
	for step := range steps {
		field.Load(weights, true)
		x := slices.Clone(starts)
		stepper.Advance(field, x, 0, 1)
		for i := range x {
			x[i] -= ends[i] // the gradient of half the squared error
		}
		stepper.Pull(field, x, 0, 1)
		optimizer.Step(weights, field.Gradient(), float32(0.02*nn.Cosine(step, steps)))
	}

	field.Load(weights, false)
	x := []float32{1, 0}
	stepper.Advance(field, x, 0, 1)
	fmt.Printf("%.2f, and truly [%.2f %.2f]\n", x, cos, -sin)
	// Output: [0.54 -0.84], and truly [0.54 -0.84]
}

func normals(rng *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(rng.NormFloat64())
	}
	return values
}

func TestFieldMatchesFiniteDifferences(t *testing.T) {
	swing := nn.Func(nn.FuncConfig{
		Out: 2, Constants: []nn.Param{nn.Scalar("stiffness", 1)},
		Eval: func(y, x, c []float64) { y[0], y[1] = x[1], -c[0]*math.Sin(x[0]) },
	})
	grid := []int{4, 6}
	for name, c := range map[string]struct {
		layer  nn.Layer
		grid   []int
		values int
	}{
		"one sample":    {nn.MLP(2, 2, 8, 3, nn.SiLU), nil, 2},
		"a large batch": {nn.MLP(2, 2, 8, 3, nn.SiLU), nil, 2 * 40},
		"known physics": {nn.Sum(swing, nn.Dense("rest", 2, 2, nn.Linear)), nil, 2 * 3},
		"convolutions":  {nn.ConvNet(2, 2, 4, grid, 1), grid, 2 * 2 * 24},
	} {
		for _, method := range []*ode.Tableau{ode.Euler, ode.RK4} {
			rng := rand.New(rand.NewPCG(1, 2))
			weights, start, direction := make([]float32, nn.Size(c.layer.Params())), normals(rng, c.values), normals(rng, c.values)
			nn.Initialize(weights, c.layer.Params(), rng)
			field, stepper := nn.NewField(c.layer, 2, c.grid...), ode.Stepper[float32]{Method: method, Substeps: 3}
			x, adjoint := make([]float32, c.values), make([]float32, c.values)
			loss := func(record bool) float64 {
				field.Load(weights, record)
				copy(x, start)
				stepper.Advance(field, x, 0, 1)
				return kernels.Dot(x, direction)
			}
			// Nothing reads the gradient between runs, so Load has to drop all of it.
			if allocations := testing.AllocsPerRun(2, func() {
				loss(true)
				copy(adjoint, direction)
				stepper.Pull(field, adjoint, 0, 1)
			}); allocations > 0 {
				t.Errorf("%s, %s: %v allocations", name, method.Name, allocations)
			}
			for what, pair := range map[string][2][]float32{"weight": {weights, slices.Clone(field.Gradient())}, "start": {start, adjoint}} {
				values, gradient := pair[0], pair[1]
				tolerance := 3e-3 * float64(max(slices.Max(gradient), -slices.Min(gradient)))
				for i, v := range values {
					const h = 1.0 / 128
					values[i] = v + h
					above := loss(false)
					values[i] = v - h
					want := (above - loss(false)) / (2 * h)
					if values[i] = v; !(math.Abs(float64(gradient[i])-want) <= tolerance) {
						t.Fatalf("%s, %s: the gradient at %s %d is %v, but finite differences give %v", name, method.Name, what, i, gradient[i], want)
					}
				}
			}
		}
	}
}

func TestFieldSumsTheGradientOverSolves(t *testing.T) {
	// One Euler step of dx/dt = w·x + b has the gradient (x, 1) in (w, b).
	field, stepper, weights := nn.NewField(nn.Dense("line", 1, 1, nn.Linear), 1), ode.Stepper[float32]{Method: ode.Euler}, []float32{2, 1}
	field.Load(weights, true)
	clear(weights)
	for _, start := range []float32{3, 5} {
		x, adjoint := []float32{start}, []float32{1}
		stepper.Advance(field, x, 0, 1)
		if stepper.Pull(field, adjoint, 0, 1); x[0] != 3*start+1 || adjoint[0] != 3 {
			t.Errorf("from %v the state is %v, and its gradient %v", start, x, adjoint)
		}
	}
	if got := field.Gradient(); !slices.Equal(got, []float32{8, 2}) {
		t.Errorf("the gradient is %v", got)
	}
}

func TestMisusePanicsWithItsCause(t *testing.T) {
	line, x := nn.Dense("line", 2, 2, nn.Linear), make([]float32, 2)
	loaded := func(l nn.Layer) *nn.Field {
		field := nn.NewField(l, 2)
		field.Load(make([]float32, nn.Size(l.Params())), false)
		return field
	}
	for cause, misuse := range map[string]func(){
		"layer 2 of Chain is nil":           func() { nn.Chain(line, nil) },
		"layer 1 of Sum is nil":             func() { nn.Sum(nil, line) },
		"Sum has no layers":                 func() { nn.Sum() },
		"of Scaled is nil":                  func() { nn.Scaled(nil, 1) },
		"of Named is nil":                   func() { nn.Named("a.", nil) },
		"of Common is nil":                  func() { nn.Common(nil) },
		"of Zeroed is nil":                  func() { nn.Zeroed(nil) },
		"of NewField is nil":                func() { nn.NewField(nil, 2) },
		"Eval is nil":                       func() { nn.Func(nn.FuncConfig{Out: 1}) },
		"given 0 channels":                  func() { nn.NewField(line, 0) },
		"6 weights, not 2":                  func() { nn.NewField(line, 2).Load(x, true) },
		"before Load":                       func() { nn.NewField(line, 2).Rate(x, x, 0) },
		"no recorded Rate":                  func() { loaded(line).Pull(x, x) },
		"of 2 values, and was given 1":      func() { loaded(line).Rate(x[:1], x[:1], 0) },
		"returns 3 values for a state of 2": func() { loaded(nn.Dense("wide", 2, 3, nn.Linear)).Rate(x, x, 0) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
					t.Errorf("want a panic with %q, got %s", cause, got)
				}
			}()
			misuse()
		}()
	}
}
