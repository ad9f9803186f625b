package systems

import (
	"math"
	"math/rand/v2"

	"github.com/dynainfer-go/dynainfer/ode"
)

func lotkaVolterra() *Benchmark {
	var params [][]float64
	// β and δ, in the order of the authors' files.
	for _, p := range [][2]float64{{0.5, 0.5}, {0.75, 0.5}, {1, 0.5}, {0.5, 0.75}, {0.5, 1}, {0.75, 0.75}, {0.75, 1}, {1, 0.75}, {1, 1}} {
		params = append(params, []float64{0.5, p[0], 0.5, p[1]})
	}
	return &Benchmark{
		About:        "Lotka-Volterra prey and predators",
		Channels:     []string{"prey", "predator"},
		Parameters:   []string{"alpha", "beta", "gamma", "delta"},
		Envs:         Envs(4, 32, params...),
		AdaptEnvs:    Envs(4, 32, []float64{0.7, 0.8, 0.5, 0.5}, []float64{0.6, 0.7, 0.5, 0.5}),
		Times:        EvenTimes(20, 0.5),
		Start:        Box([2]float64{1, 2}, [2]float64{1, 2}),
		SharedStarts: true,
		Equation: func(s Setup) (ode.Field[float64], float64) {
			alpha, beta, gamma, delta := s.Params[0], s.Params[1], s.Params[2], s.Params[3]
			return ode.Func[float64](func(dst, x []float64, _ float64) {
				dst[0] = alpha*x[0] - beta*x[0]*x[1]
				dst[1] = delta*x[0]*x[1] - gamma*x[1]
			}), 0.0125
		},
	}
}

func pendulum() *Benchmark {
	b := &Benchmark{
		About:      "damped pendulums of four lengths, in unequal groups",
		Channels:   []string{"angle", "velocity"},
		Parameters: []string{"p"},
		Envs:       Envs(0, 16, []float64{0.6}, []float64{1}, []float64{1.6}, []float64{2.5}),
		AdaptEnvs:  Envs(4, 16, []float64{1.3}, []float64{3.2}),
		Times:      EvenTimes(60, 0.2),
		Start:      Box([2]float64{-2, 2}, [2]float64{-1, 1}),
		Equation: func(s Setup) (ode.Field[float64], float64) {
			return ode.Func[float64](func(dst, x []float64, t float64) {
				dst[0] = x[1]
				dst[1] = -s.Params[0]*math.Sin(x[0]) - 0.2*x[1] + s.Drive(t)
			}), 0.01
		},
	}
	for e, n := range []int{12, 8, 6, 4} {
		b.Envs[e].Train = n
	}
	return b
}

func drivenPendulum() *Benchmark {
	b := pendulum()
	b.About = "the same pendulums, each pushed by a measured torque"
	b.Drive = func(rng *rand.Rand) func(float64) float64 {
		amplitude, frequency, phase := uniform(rng, 0.3, 1), uniform(rng, 0.5, 1.5), uniform(rng, 0, 2*math.Pi)
		return func(t float64) float64 { return amplitude * math.Sin(frequency*t+phase) }
	}
	return b
}

func lorenz() *Benchmark {
	return &Benchmark{
		About:      "Lorenz's chaotic convection model",
		Channels:   []string{"x", "y", "z"},
		Parameters: []string{"rho"},
		Envs:       Envs(8, 16, []float64{24}, []float64{28}, []float64{35}),
		AdaptEnvs:  Envs(4, 16, []float64{31}, []float64{40}),
		Times:      EvenTimes(100, 0.04),
		Start:      Box([2]float64{-10, 10}, [2]float64{-10, 10}, [2]float64{10, 30}),
		Equation: func(s Setup) (ode.Field[float64], float64) {
			return ode.Func[float64](func(dst, x []float64, _ float64) {
				dst[0] = 10 * (x[1] - x[0])
				dst[1] = x[0]*(s.Params[0]-x[2]) - x[1]
				dst[2] = x[0]*x[1] - 8.0/3*x[2]
			}), 0.0005
		},
	}
}

func selkov() *Benchmark {
	return &Benchmark{
		About:      "Sel'kov's glycolysis, at rest or oscillating",
		Channels:   []string{"x", "y"},
		Parameters: []string{"b"},
		Envs:       Envs(8, 16, []float64{0.2}, []float64{0.6}, []float64{1}),
		AdaptEnvs:  Envs(4, 16, []float64{0.4}, []float64{0.8}),
		Times:      EvenTimes(50, 0.25),
		Start:      Box([2]float64{0, 2}, [2]float64{0, 2}),
		Equation: func(s Setup) (ode.Field[float64], float64) {
			return ode.Func[float64](func(dst, x []float64, _ float64) {
				converted := 0.1*x[1] + x[0]*x[0]*x[1]
				dst[0] = converted - x[0]
				dst[1] = s.Params[0] - converted
			}), 0.005
		},
	}
}
