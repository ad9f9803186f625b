package systems

import (
	"math"
	"math/rand/v2"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/ode"
)

func grayScott() *Benchmark {
	return &Benchmark{
		About:        "Gray-Scott reaction and diffusion",
		Channels:     []string{"u", "v"},
		Grid:         []int{32, 32},
		Parameters:   []string{"F", "k"},
		Envs:         Envs(10, 10, []float64{0.037, 0.060}, []float64{0.030, 0.062}, []float64{0.039, 0.058}),
		AdaptEnvs:    Envs(10, 10, []float64{0.033, 0.059}, []float64{0.036, 0.061}),
		Times:        EvenTimes(10, 40),
		Start:        threeBlocks,
		SharedStarts: true,
		Equation: func(s Setup) (ode.Field[float64], float64) {
			feed, kill, n := s.Params[0], s.Params[1], s.Grid[0]*s.Grid[1]
			laplacian := newLaplacian(s.Grid, 9)
			return ode.Func[float64](func(dst, x []float64, _ float64) {
				laplacian(dst, x)
				for i, u := range x[:n] {
					v := x[n+i]
					dst[i] = 0.2097*dst[i] - u*v*v + feed*(1-u)
					dst[n+i] = 0.105*dst[n+i] + u*v*v - (feed+kill)*v
				}
			}), 0.25
		},
	}
}

// threeBlocks seeds a nearly pure u with three 3×3 blocks of v.
func threeBlocks(rng *rand.Rand, grid []int, x []float64) {
	u, v := x[:len(x)/2], x[len(x)/2:]
	for i := range u {
		u[i], v[i] = 0.95, 0.05
	}
	for range 3 {
		top, left := rng.IntN(grid[0]-2), rng.IntN(grid[1]-2)
		for cell := range 9 {
			i := (top+cell/3)*grid[1] + left + cell%3
			u[i], v[i] = 0, 1
		}
	}
}

func fisher() *Benchmark {
	return &Benchmark{
		About:      "Fisher-KPP invasion fronts",
		Channels:   []string{"density"},
		Grid:       []int{18, 28},
		Parameters: []string{"D", "r"},
		Envs:       Envs(6, 8, []float64{0.3, 0.5}, []float64{0.3, 0.9}, []float64{0.8, 0.7}),
		AdaptEnvs:  Envs(4, 8, []float64{0.55, 0.6}, []float64{0.5, 1.1}),
		Times:      EvenTimes(10, 0.5),
		Start:      threeColonies,
		Equation: func(s Setup) (ode.Field[float64], float64) {
			diffusion, growth := s.Params[0], s.Params[1]
			laplacian := newLaplacian(s.Grid, 5)
			return ode.Func[float64](func(dst, x []float64, _ float64) {
				laplacian(dst, x)
				for i, u := range x {
					dst[i] = diffusion*dst[i] + growth*u*(1-u)
				}
			}), 0.04 / max(1, diffusion, growth)
		},
	}
}

// threeColonies puts three Gaussian bumps on an empty periodic grid.
func threeColonies(rng *rand.Rand, grid []int, x []float64) {
	rows, cols := float64(grid[0]), float64(grid[1])
	for range 3 {
		row, col := uniform(rng, 0, rows), uniform(rng, 0, cols)
		height, width := uniform(rng, 0.3, 0.9), uniform(rng, 1, 2.5)
		for i := range x {
			distance := math.Hypot(math.Remainder(float64(i/grid[1])-row, rows), math.Remainder(float64(i%grid[1])-col, cols)) / width
			x[i] += (1 - x[i]) * height * math.Exp(-distance*distance/2)
		}
	}
}

func heat() *Benchmark {
	return &Benchmark{
		About:      "diffusion along a rod whose ends are held at 1 and 0",
		Channels:   []string{"temperature"},
		Grid:       []int{32},
		Parameters: []string{"D"},
		Envs:       Envs(8, 8, []float64{0.5}, []float64{1}, []float64{2}),
		AdaptEnvs:  Envs(4, 8, []float64{0.75}, []float64{3}),
		Times:      EvenTimes(16, 1),
		Start:      rippledSlope,
		Equation: func(s Setup) (ode.Field[float64], float64) {
			return ode.Func[float64](func(dst, x []float64, _ float64) {
				dst[0], dst[len(x)-1] = 0, 0
				for i := 1; i < len(x)-1; i++ {
					dst[i] = s.Params[0] * (x[i-1] - 2*x[i] + x[i+1])
				}
			}), 0.05 / max(1, s.Params[0])
		},
	}
}

// rippledSlope adds six random sine modes to the line from 1 to 0.
func rippledSlope(rng *rand.Rand, _ []int, x []float64) {
	last := len(x) - 1
	for i := range x {
		x[i] = 1 - float64(i)/float64(last)
	}
	for mode := 1; mode <= 6; mode++ {
		amplitude := uniform(rng, -0.3, 0.3)
		for i := 1; i < last; i++ {
			x[i] += amplitude * math.Sin(math.Pi*float64(mode*i)/float64(last))
		}
	}
}

// newLaplacian returns the periodic Laplacian of every channel, at spacing 1.
// The kernel works in float32, whose rounding is far below the solver's error.
func newLaplacian(grid []int, stencilPoints int) func(dst, x []float64) {
	n := grid[0] * grid[1]
	in, out := make([]float32, n), make([]float32, n)
	return func(dst, x []float64) {
		for at := 0; at < len(x); at += n {
			for i, v := range x[at:][:n] {
				in[i] = float32(v)
			}
			kernels.Laplacian(out, in, grid[1], stencilPoints, 1)
			for i, v := range out {
				dst[at+i] = float64(v)
			}
		}
	}
}
