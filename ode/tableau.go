package ode

// Tableau is the Butcher tableau of a Runge-Kutta method that is explicit, or linearly implicit.
type Tableau struct {
	Name  string
	Order int
	// A[i] holds the weights of the i earlier stages in the state of stage i.
	A [][]float64
	// B holds each stage's weight in the step, and C its time within the step.
	B, C []float64
	// Gamma and G[i], which is laid out as A[i], weigh the stages that the Jacobian multiplies
	// in stage i: its own, and the earlier ones. An explicit method has neither.
	Gamma float64
	G     [][]float64
}

// Implicit reports whether each stage solves a linear system.
func (m *Tableau) Implicit() bool { return m.Gamma != 0 }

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

	// Rosenbrock is ROS34PW2 of Rang and Angermann (2005), for stiff equations. It is L-stable,
	// and has order 3 even where the Jacobian is inexact.
	Rosenbrock = &Tableau{
		Name: "rosenbrock", Order: 3, Gamma: 0.43586652150845900,
		A: [][]float64{{}, {0.87173304301691801}, {0.84457060015369423, -0.11299064236484185}, {0, 0, 1}},
		G: [][]float64{{}, {-0.87173304301691801}, {-0.90338057013044082, 0.054180672388095326}, {0.24212380706095346, -1.2232505839045147, 0.54526025533510214}},
		B: []float64{0.24212380706095346, -1.2232505839045147, 1.5452602553351020, 0.43586652150845900},
		C: []float64{0, 0.87173304301691801, 0.73157995778885238, 1},
	}
)
