package ode

// Tableau is the Butcher tableau of an explicit Runge-Kutta method.
type Tableau struct {
	Name  string
	Order int
	// A[i] holds the weights of the i earlier stages in the state of stage i.
	A [][]float64
	// B holds each stage's weight in the step, and C its time within the step.
	B, C []float64
}

// Stages returns the number of evaluations of the field in one step.
func (m *Tableau) Stages() int { return len(m.B) }

var (
	// Euler is the forward Euler method, of order 1.
	Euler = &Tableau{Name: "euler", Order: 1, A: [][]float64{{}}, B: []float64{1}, C: []float64{0}}

	// Midpoint is the explicit midpoint method, of order 2.
	Midpoint = &Tableau{
		Name: "midpoint", Order: 2,
		A: [][]float64{{}, {0.5}},
		B: []float64{0, 1},
		C: []float64{0, 0.5},
	}

	// RK4 is the classic method of order 4.
	RK4 = &Tableau{
		Name: "rk4", Order: 4,
		A: [][]float64{{}, {0.5}, {0, 0.5}, {0, 0, 1}},
		B: []float64{1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6},
		C: []float64{0, 0.5, 0.5, 1},
	}

	// RK38 is Kutta's 3/8 rule, of order 4.
	RK38 = &Tableau{
		Name: "rk38", Order: 4,
		A: [][]float64{{}, {1.0 / 3}, {-1.0 / 3, 1}, {1, -1, 1}},
		B: []float64{1.0 / 8, 3.0 / 8, 3.0 / 8, 1.0 / 8},
		C: []float64{0, 1.0 / 3, 2.0 / 3, 1},
	}
)
