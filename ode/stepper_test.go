package ode

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

var methods = []*Tableau{Euler, Midpoint, RK4, RK38, Rosenbrock}

func TestOrderOfConvergence(t *testing.T) {
	// x' = −2t·x² has the solution 1/(1 + t²).
	field := Func[float64](func(dst, x []float64, t float64) { dst[0] = -2 * t * x[0] * x[0] })
	for _, m := range methods {
		errorAt := func(steps int) float64 {
			x := []float64{0.5}
			(&Stepper[float64]{Method: m, Substeps: steps}).Advance(field, x, 1, 3)
			return math.Abs(x[0] - 0.1)
		}
		if order := math.Log2(errorAt(128) / errorAt(256)); !(math.Abs(order-float64(m.Order)) < 0.1) {
			t.Errorf("%s shows order %.2f, want %d", m.Name, order, m.Order)
		}
	}
}

// pendulum is driven, and remembers the angles that it has seen.
type pendulum[T Float] struct{ angles []float64 }

func (p *pendulum[T]) Rate(dst, x []T, t float64) {
	p.angles = append(p.angles, float64(x[0]))
	dst[0], dst[1] = x[1], T(math.Cos(t)-math.Sin(float64(x[0])))
}

func (p *pendulum[T]) Pull(dx, dRate []T) {
	last := len(p.angles) - 1
	dx[0], dx[1] = -dRate[1]*T(math.Cos(p.angles[last])), dRate[0]
	p.angles = p.angles[:last]
}

func checkPull[T Float](t *testing.T, tolerance float64) {
	s := Stepper[T]{Substeps: 3, Record: true}
	for _, m := range methods {
		loss := func(angle, speed float64) float64 {
			x := []float64{angle, speed}
			(&Stepper[float64]{Method: m, Substeps: 3}).Advance(new(pendulum[float64]), x, 1, 3)
			return 2*x[0] - x[1]
		}
		h, tolerance := 1e-5, tolerance
		if m.Implicit() { // whose own differences carry the square root of the rounding
			h, tolerance = 1e-3, math.Sqrt(tolerance)/3
		}
		want := []float64{(loss(1+h, 0.5) - loss(1-h, 0.5)) / (2 * h), (loss(1, 0.5+h) - loss(1, 0.5-h)) / (2 * h)}

		s.Method = m
		field, x, adjoint := new(pendulum[T]), make([]T, 2), make([]T, 2)
		allocations := testing.AllocsPerRun(2, func() {
			x[0], x[1], adjoint[0], adjoint[1] = 1, 0.5, 2, -1
			s.Advance(field, x, 1, 3)
			s.Pull(field, adjoint, 1, 3)
		})
		if allocations != 0 || len(field.angles) != 0 {
			t.Errorf("%s: %v allocations, and %d evaluations not undone", m.Name, allocations, len(field.angles))
		}
		for i := range want {
			if !(math.Abs(float64(adjoint[i])-want[i]) < tolerance) {
				t.Errorf("%s: the gradient is %v, but finite differences give %v", m.Name, adjoint, want)
			}
		}
	}
}

func TestPullMatchesFiniteDifferences(t *testing.T) {
	checkPull[float64](t, 1e-8)
	checkPull[float32](t, 1e-5)
}

func TestAMissingPartPanicsWithItsName(t *testing.T) {
	for cause, misuse := range map[string]func(){
		"Method is nil": func() { new(Stepper[float64]).Advance(new(pendulum[float64]), []float64{1, 0}, 0, 1) },
		"does not divide": func() {
			(&Stepper[float64]{Method: Rosenbrock, Size: 3}).Advance(new(pendulum[float64]), []float64{1, 0}, 0, 1)
		},
		"Stepper.Record": func() { (&Stepper[float64]{Method: Rosenbrock}).Pull(new(pendulum[float64]), []float64{1, 0}, 0, 1) },
		"field is nil":   func() { (&Stepper[float64]{Method: RK4}).Pull(nil, []float64{1, 0}, 0, 1) },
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

func TestLongStepsFollowStiffSystemsSideBySide(t *testing.T) {
	// x follows y with a rate k, so x = y·k/(k − 1) once the start has died out.
	rates := []float64{1e3, 1e7}
	field := Func[float64](func(dst, x []float64, _ float64) {
		for i, k := range rates {
			dst[2*i], dst[2*i+1] = k*(x[2*i+1]-x[2*i]), -x[2*i+1]
		}
	})
	x := []float64{0, 1, 5, 2}
	(&Stepper[float64]{Method: Rosenbrock, Substeps: 20, Size: 2}).Advance(field, x, 0, 1)
	for i, k := range rates {
		if y := float64(i+1) / math.E; !(math.Abs(x[2*i+1]-y) < 1e-5 && math.Abs(x[2*i]-y*k/(k-1)) < 1e-5) {
			t.Errorf("at a rate of %g the state is %v, want y = %g", k, x[2*i:][:2], y)
		}
	}
}
