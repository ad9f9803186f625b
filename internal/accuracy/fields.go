package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/ode"
	"github.com/dynainfer-go/dynainfer/systems"
)

// fieldCases has each system with three environments, and its twin with one.
func fieldCases() (all []testCase) {
	for _, c := range []struct {
		name string
		source
	}{
		{"Bistable ring, 10% noise, gaps", source{system: "heat", noise: 0.1, change: bistable}.with(gaps)},
		{"Wave, height only, 2% noise", source{system: "heat", noise: 0.02, change: wave}.with(heightOnly)},
		{"Heated ring, an input, 5% noise", source{system: "heat", noise: 0.05, change: heated}},
		{"Kuramoto-Sivashinsky, 2% noise", source{system: "heat", noise: 0.02, change: flame}},
	} {
		twin := c.source
		twin.change = func(b *systems.Benchmark, rng *rand.Rand) {
			c.change(b, rng)
			b.Envs = b.Envs[1:2]
			b.Envs[0].Train = 12
		}
		all = append(all, nearly(c.name, c.source), exact(c.name+", one environment", twin))
	}
	return append(all, covered("Bistable ring, 10% noise, bands", source{system: "heat", noise: 0.1, change: bistable}))
}

const ringCells = 32

// ring replaces a benchmark by an equation on a periodic line, which starts from a few random modes.
func ring(b *systems.Benchmark, channels int, times []float64, params ...[]float64) {
	b.Grid, b.Channels, b.Parameters = []int{ringCells}, []string{"h", "v"}[:channels], make([]string, len(params[0]))
	b.Envs, b.Times = systems.Envs(5, 5, params...), times
	b.Start = func(rng *rand.Rand, grid []int, x []float64) {
		for line := range slices.Chunk(x, grid[0]) {
			for mode := 1.0; mode <= 5; mode++ {
				amplitude, phase := 0.4*rng.NormFloat64(), 2*math.Pi*rng.Float64()
				for i := range line {
					line[i] += amplitude * math.Sin(2*math.Pi*mode*float64(i)/float64(len(line))+phase)
				}
			}
		}
	}
}

func curvature(x []float64, i int) float64 {
	return x[(i+len(x)-1)%len(x)] - 2*x[i] + x[(i+1)%len(x)]
}

// cellwise makes an equation of the rate in each cell.
func cellwise(rate func(s systems.Setup, x []float64, i int, t float64) float64) func(systems.Setup) (ode.Field[float64], float64) {
	return func(s systems.Setup) (ode.Field[float64], float64) {
		return ode.Func[float64](func(dst, x []float64, t float64) {
			for i := range dst {
				dst[i] = rate(s, x, i, t)
			}
		}), 0.05
	}
}

func bistable(b *systems.Benchmark, _ *rand.Rand) {
	ring(b, 1, systems.EvenTimes(14, 0.4), []float64{0.4, 0.5}, []float64{1, 0.5}, []float64{1, 1})
	b.Equation = cellwise(func(s systems.Setup, x []float64, i int, _ float64) float64 {
		return s.Params[0]*curvature(x, i) + s.Params[1]*x[i]*(1-x[i]*x[i])
	})
}

func wave(b *systems.Benchmark, _ *rand.Rand) {
	ring(b, 2, systems.EvenTimes(20, 0.5), []float64{1, 0.05}, []float64{1.5, 0.05}, []float64{1.5, 0.25})
	b.Equation = cellwise(func(s systems.Setup, x []float64, i int, _ float64) float64 {
		n := len(x) / 2
		if i < n {
			return x[n+i]
		}
		return s.Params[0]*curvature(x[:n], i-n) - s.Params[1]*x[i]
	})
}

func heightOnly(d *dynainfer.Dataset, _ *rand.Rand) {
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		for k := range tr.Times {
			copy(tr.States[k*d.Points():], tr.States[2*k*d.Points():][:d.Points()])
		}
		tr.States = tr.States[:len(tr.Times)*d.Points()]
	}
	d.Channels = d.Channels[:1]
}

// heated has a lamp whose power is the input. Two of its environments differ only in what they absorb.
func heated(b *systems.Benchmark, _ *rand.Rand) {
	ring(b, 1, systems.EvenTimes(16, 0.5), []float64{0.5, 0.3}, []float64{0.5, 0.5}, []float64{1, 0.5})
	b.Drive = func(rng *rand.Rand) func(float64) float64 {
		speed, phase := 0.5+0.5*rng.Float64(), 2*math.Pi*rng.Float64()
		return func(t float64) float64 { return math.Sin(speed*t + phase) }
	}
	b.Equation = cellwise(func(s systems.Setup, x []float64, i int, t float64) float64 {
		return s.Params[0]*curvature(x, i) - 0.1*x[i] + s.Params[1]*s.Drive(t)
	})
}

// flame is h' = −h·hₓ − hₓₓ − ν·hₓₓₓₓ on a ring of length 30, where it is chaotic. Its derivatives
// are spectral, so no stencil is exact.
func flame(b *systems.Benchmark, _ *rand.Rand) {
	ring(b, 1, systems.EvenTimes(16, 0.5), []float64{0.8}, []float64{1}, []float64{1.3})
	const length, cells = 30.0, ringCells
	b.SpinUp = 20
	b.Equation = func(s systems.Setup) (ode.Field[float64], float64) {
		fft, modes, squares := fourier.NewFFT(cells), make([]complex128, cells/2+1), make([]complex128, cells/2+1)
		return ode.Func[float64](func(dst, x []float64, _ float64) {
			for i, h := range x {
				dst[i] = h * h / 2
			}
			fft.Coefficients(modes, x)
			fft.Coefficients(squares, dst)
			for m := range modes {
				k := 2 * math.Pi * float64(m) / length
				if modes[m] *= complex(max(k*k-s.Params[0]*k*k*k*k, -100), 0); 2*m < cells {
					modes[m] -= complex(0, k) * squares[m]
				}
				modes[m] /= cells
			}
			fft.Sequence(dst, modes)
		}), 0.02
	}
}
