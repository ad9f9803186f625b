package ode

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack/gonum"
)

// This file has the steps of a linearly implicit method. With W = I − h·Γ·J,
//
//	sᵢ = Σⱼ Gᵢⱼ/Γ·kⱼ,   W·uᵢ = f(x + h·Σⱼ Aᵢⱼkⱼ) + sᵢ,   kᵢ = uᵢ − sᵢ
//
// J comes from differences of the field, so its gradient needs only the field's own.

// solution is what a step has solved for, and Pull needs again.
type solution struct {
	nudge   float64
	factors []float64 // LU of each system's W
	pivots  []int
	u       []float64 // [stage, value]
}

// Forget drops the steps that were recorded.
func (s *Stepper[T]) Forget() { s.solutions, s.undone = s.solutions[:0], 0 }

// Rewind lets the recorded steps be undone again.
func (s *Stepper[T]) Rewind() { s.undone = 0 }

func resized[V any](values []V, n int) []V {
	if cap(values) < n {
		return make([]V, n)
	}
	return values[:n]
}

// nextSolution returns memory for a step on n values, in systems of d.
func (s *Stepper[T]) nextSolution(n, d int) *solution {
	if !s.Record {
		s.Forget()
	}
	at := len(s.solutions) - s.undone
	if s.undone = 0; at == cap(s.solutions) {
		s.solutions = append(s.solutions[:at], solution{})
	}
	s.solutions = s.solutions[:at+1]
	own := &s.solutions[at]
	own.factors, own.pivots, own.u = resized(own.factors, n*d), resized(own.pivots, n), resized(own.u, s.Method.Stages()*n)
	return own
}

// solve overwrites values with W⁻¹, or its transpose, times them.
func (own *solution) solve(how blas.Transpose, values []float64, d int) {
	for at := 0; at < len(values); at += d {
		gonum.Implementation{}.Dgetrs(how, d, 1, own.factors[at*d:][:d*d], d, own.pivots[at:][:d], values[at:][:d], 1)
	}
}

func (s *Stepper[T]) advanceImplicitly(f Field[T], x []T, t, h float64) {
	m, n := s.Method, len(x)
	d := cmp.Or(s.Size, n)
	own := s.nextSolution(n, d)
	// The square root of the precision, as a power of two so that it does not vary with x.
	if own.nudge = 0x1p-26; float64(T(1)+T(0x1p-30)) == 1 {
		own.nudge = 0x1p-11
	}
	own.nudge = math.Ldexp(own.nudge, math.Ilogb(cmp.Or(s.Scale, 1)))
	for j := range d {
		copy(s.point, x)
		for at := j; at < n; at += d {
			s.point[at] += T(own.nudge)
		}
		f.Rate(s.stages[0], s.point, t)
		for i, rate := range s.stages[0] {
			own.factors[i*d+j] = float64(rate)
		}
	}
	for i, row := range m.A {
		for j, a := range row {
			s.add(h*a, s.stages[j])
		}
		s.sum(s.point, x)
		if f.Rate(s.stages[i], s.point, t+m.C[i]*h); i == 0 {
			own.factor(widened(own.u[:n], s.stages[0]), h*m.Gamma, d)
		}
		for j, g := range m.G[i] {
			s.add(g/m.Gamma, s.stages[j])
		}
		s.sum(s.point, nil)
		u := widened(own.u[i*n:][:n], s.stages[i])
		for at, v := range s.point {
			u[at] += float64(v)
		}
		own.solve(blas.NoTrans, u, d)
		for at, v := range s.point {
			s.stages[i][at] = T(u[at] - float64(v))
		}
	}
}

func widened[T Float](dst []float64, src []T) []float64 {
	for i, v := range src {
		dst[i] = float64(v)
	}
	return dst
}

// factor turns the nudged rates into the factors of W. A singular one gives steps that are not finite.
func (own *solution) factor(rates []float64, hGamma float64, d int) {
	for i, rate := range rates {
		row := own.factors[i*d:][:d]
		for j, nudged := range row {
			row[j] = -hGamma * (nudged - rate) / own.nudge
		}
		row[i%d]++
	}
	for at := 0; at < len(rates); at += d {
		gonum.Implementation{}.Dgetf2(d, d, own.factors[at*d:][:d*d], d, own.pivots[at:][:d])
	}
}

// pullImplicitly leaves in the stages what the step adds to the adjoint.
func (s *Stepper[T]) pullImplicitly(f Reversible[T], adjoint []T, h float64) {
	if !s.Record || s.undone == len(s.solutions) {
		panic("ode: there is no implicit step to undo; set Stepper.Record before Advance")
	}
	s.undone++
	m, n, own := s.Method, len(adjoint), &s.solutions[len(s.solutions)-s.undone]
	d := cmp.Or(s.Size, n)
	s.wide = resized(s.wide, (m.Stages()+1+d)*n)
	clear(s.wide)
	bySum, byRate, byNudged := s.wide[:m.Stages()*n], s.wide[m.Stages()*n:][:n], s.wide[(m.Stages()+1)*n:]
	for i := len(m.B) - 1; i >= 0; i-- {
		s.addLater(i, adjoint, h)
		s.sum(s.point, nil)
		widened(byRate, s.point)
		for j := i + 1; j < len(m.B); j++ {
			for at, v := range bySum[j*n:][:n] {
				byRate[at] += m.G[j][i] / m.Gamma * v
			}
		}
		for at, v := range byRate {
			bySum[i*n+at] = -v
		}
		own.solve(blas.Trans, byRate, d)
		for at, v := range byRate {
			bySum[i*n+at] += v
			plain := v
			for j, u := range own.u[i*n+at-at%d:][:d] {
				if byNudged[j*n+at] += h * m.Gamma * v * u / own.nudge; i == 0 {
					plain -= byNudged[j*n+at]
				}
			}
			s.point[at] = T(plain)
		}
		f.Pull(s.stages[i], s.point)
	}
	for j := d - 1; j >= 0; j-- {
		for at, v := range byNudged[j*n:][:n] {
			s.point[at] = T(v)
		}
		f.Pull(s.spare, s.point)
		s.add(1, s.spare)
		s.sum(s.stages[0], s.stages[0])
	}
}
