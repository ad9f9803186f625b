package systems

import (
	"math"
	"math/cmplx"
	"math/rand/v2"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/dynainfer-go/dynainfer/ode"
)

func navierStokes() *Benchmark {
	forced := func(ax, ay, bx, by float64) []float64 { return []float64{1e-3, 0.1, ax, ay, bx, by} }
	return &Benchmark{
		About:        "Navier-Stokes vorticity under four forcings",
		Channels:     []string{"vorticity"},
		Grid:         []int{32, 32},
		MinSide:      8, // so that dealiasing spares the forcing
		Parameters:   []string{"viscosity", "amplitude", "ax", "ay", "bx", "by"},
		Envs:         Envs(8, 32, forced(1, 1, 1, 1), forced(1, 1, 1, 2), forced(1, 1, 2, 1), forced(1, 2, 2, 1)),
		AdaptEnvs:    Envs(8, 32, forced(2, 1, 1, 2), forced(2, 1, 2, 1)),
		Times:        EvenTimes(10, 1),
		Start:        gaussianField,
		SharedStarts: true,
		SpinUp:       28.5,
		Equation:     newFluid,
	}
}

// torus transforms fields on the periodic unit square. Axis 0 is x.
type torus struct {
	rows, cols  int
	along, down *fourier.CmplxFFT
	values      []complex128 // transformed in place
	column      []complex128
}

func newTorus(grid []int) *torus {
	rows, cols := grid[0], grid[1]
	return &torus{rows, cols, fourier.NewCmplxFFT(cols), fourier.NewCmplxFFT(rows), make([]complex128, rows*cols), make([]complex128, rows)}
}

// band is the largest wave number that the 2/3 rule keeps on an axis.
func band(n int) int { return (n - 1) / 3 }

// transformRows and transformColumns are unnormalised. The latter skips the
// columns outside the band, which are zero or about to be dropped.
func (t *torus) transformRows(transform func(dst, src []complex128) []complex128) {
	for r := range t.rows {
		row := t.values[r*t.cols:][:t.cols]
		transform(row, row)
	}
}

func (t *torus) transformColumns(transform func(dst, src []complex128) []complex128) {
	for k := -band(t.cols); k <= band(t.cols); k++ {
		c := (k + t.cols) % t.cols
		for r := range t.column {
			t.column[r] = t.values[r*t.cols+c]
		}
		for r, v := range transform(t.column, t.column) {
			t.values[r*t.cols+c] = v
		}
	}
}

func (t *torus) toSpectrum() {
	t.transformRows(t.along.Coefficients)
	t.transformColumns(t.down.Coefficients)
}

func (t *torus) toSpace() {
	t.transformColumns(t.down.Sequence)
	t.transformRows(t.along.Sequence)
}

// mode is a Fourier mode within the band.
type mode struct {
	at, mirror int     // indices of k and -k
	kx, ky     float64 // radians a unit length
}

func (m mode) squared() float64 { return m.kx*m.kx + m.ky*m.ky }

func (t *torus) modes() []mode {
	var modes []mode
	for kx := -band(t.rows); kx <= band(t.rows); kx++ {
		for ky := -band(t.cols); ky <= band(t.cols); ky++ {
			index := func(sign int) int { return (sign*kx+t.rows)%t.rows*t.cols + (sign*ky+t.cols)%t.cols }
			modes = append(modes, mode{index(1), index(-1), 2 * math.Pi * float64(kx), 2 * math.Pi * float64(ky)})
		}
	}
	return modes
}

func (t *torus) realPart(dst []float64) {
	for i, v := range t.values {
		dst[i] = real(v)
	}
}

// gaussianField draws from N(0, τ^(2α-2) (-Δ + τ²)^-α), within the band.
func gaussianField(rng *rand.Rand, grid []int, x []float64) {
	const alpha, tau = 2.5, 7.0
	t := newTorus(grid)
	for _, m := range t.modes() {
		if m.at != 0 {
			size := math.Sqrt2 * math.Pow(tau, alpha-1) * math.Pow(m.squared()+tau*tau, -alpha/2)
			t.values[m.at] = complex(size*rng.NormFloat64(), size*rng.NormFloat64())
		}
	}
	t.toSpace()
	t.realPart(x)
}

// fluid is the vorticity equation. Its state is the real and imaginary part of
// each mode in the band.
type fluid struct {
	*torus
	kept      []mode
	viscosity float64
	forcing   []float64
}

func newFluid(s Setup) (ode.Field[float64], float64) {
	f := &fluid{torus: newTorus(s.Grid), viscosity: s.Params[0]}
	f.kept = f.modes()
	amplitude, a, b := s.Params[1], s.Params[2:4], s.Params[4:6]
	force := make([]float64, len(f.values))
	for i := range force {
		x, y := 2*math.Pi*float64(i/f.cols)/float64(f.rows), 2*math.Pi*float64(i%f.cols)/float64(f.cols)
		force[i] = amplitude * (math.Sin(a[0]*x+a[1]*y) + math.Cos(b[0]*x+b[1]*y))
	}
	f.forcing = f.encode(force)
	// The step is bounded by advection across a cell, and by the fastest decay.
	return f, min(0.1, 2/float64(max(f.rows, f.cols)), 2/(f.viscosity*f.kept[0].squared()))
}

func (f *fluid) encode(values []float64) []float64 {
	for i, v := range values {
		f.values[i] = complex(v/float64(len(values)), 0)
	}
	f.toSpectrum()
	state := make([]float64, 0, 2*len(f.kept))
	for _, m := range f.kept {
		state = append(state, real(f.values[m.at]), imag(f.values[m.at]))
	}
	return state
}

func (f *fluid) decode(values, state []float64) {
	clear(f.values)
	for j, m := range f.kept {
		f.values[m.at] = complex(state[2*j], state[2*j+1])
	}
	f.toSpace()
	f.realPart(values)
}

// Rate takes two transforms, not five, by Basdevant's form of the advection,
// (∂xx − ∂yy)(uv) + ∂xy(v² − u²): both products are parts of (u + iv)².
func (f *fluid) Rate(dst, w []float64, _ float64) {
	clear(f.values)
	for j, m := range f.kept {
		if m.at != 0 { // u = ∂ψ/∂y and v = −∂ψ/∂x, where −Δψ = w
			inverse := 1 / m.squared()
			f.values[m.at] = complex(m.kx*inverse, m.ky*inverse) * complex(w[2*j], w[2*j+1])
		}
	}
	f.toSpace()
	for i, velocity := range f.values {
		f.values[i] = velocity * velocity
	}
	f.toSpectrum()
	norm := 1 / float64(len(f.values))
	for j, m := range f.kept {
		here, mirrored := f.values[m.at], cmplx.Conj(f.values[m.mirror])
		advection := complex(m.kx*m.ky/2, 0)*(here+mirrored) + complex(0, (m.kx*m.kx-m.ky*m.ky)/4)*(here-mirrored)
		decay := f.viscosity * m.squared()
		dst[2*j] = f.forcing[2*j] - norm*real(advection) - decay*w[2*j]
		dst[2*j+1] = f.forcing[2*j+1] - norm*imag(advection) - decay*w[2*j+1]
	}
}
