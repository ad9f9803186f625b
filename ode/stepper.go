package ode

import "github.com/dynainfer-go/dynainfer/kernels"

// Float is a precision in which equations can be solved.
type Float interface{ float32 | float64 }

// Field is the right-hand side of dx/dt = f(x, t).
type Field[T Float] interface {
	// Rate sets dst = f(x, t). Both slices are reused after it returns, so a
	// field copies what it wants to keep.
	Rate(dst, x []T, t float64)
}

// Reversible is a field that remembers its evaluations, in order to
// differentiate them from last to first.
type Reversible[T Float] interface {
	Field[T]
	// Pull undoes the latest Rate that is not yet undone. Given the gradient at
	// that call's result, it overwrites dx with the gradient at its state.
	Pull(dx, dRate []T)
}

// Func makes a Field of a function.
type Func[T Float] func(dst, x []T, t float64)

// Rate calls f.
func (f Func[T]) Rate(dst, x []T, t float64) { f(dst, x, t) }

// Stepper takes steps of fixed size. It holds scratch space, so it serves one
// goroutine, and allocates only until it has seen its largest state.
type Stepper[T Float] struct {
	Method   *Tableau
	Substeps int // equal steps in one call of Advance; 0 means 1

	// A linearly implicit method takes the state as independent systems of Size values, or as one
	// if that is 0. It differentiates the field by nudges that suit values of about Scale, or 1.
	Size  int
	Scale float64
	// Record makes it keep its steps for Pull, until Forget.
	Record bool

	solutions []solution
	undone    int
	wide      []float64
	spare     []T

	store  []T
	stages [][]T // rates in Advance, gradients at the stages' states in Pull
	point  []T
	coef   []T // with terms, the sum being put together
	terms  [][]T
}

// Advance carries x, in place, from time t0 to t1.
func (s *Stepper[T]) Advance(f Field[T], x []T, t0, t1 float64) {
	steps, h := s.prepare(f, len(x), t0, t1)
	m := s.Method
	for step := range steps {
		t := t0 + float64(step)*h
		if m.Implicit() {
			s.advanceImplicitly(f, x, t, h)
		} else {
			s.advanceExplicitly(f, x, t, h)
		}
		for i, b := range m.B {
			s.add(h*b, s.stages[i])
		}
		s.sum(x, x)
	}
}

func (s *Stepper[T]) advanceExplicitly(f Field[T], x []T, t, h float64) {
	for i, row := range s.Method.A {
		at := x
		for j, a := range row {
			s.add(h*a, s.stages[j])
		}
		if len(s.terms) > 0 {
			at = s.point
			s.sum(at, x)
		}
		f.Rate(s.stages[i], at, t+s.Method.C[i]*h)
	}
}

// Pull undoes an Advance of f from t0 to t1. It turns adjoint, in place, from
// the gradient at the end into the gradient at the start. The result is exact
// for the steps that were taken, however coarse they were.
func (s *Stepper[T]) Pull(f Reversible[T], adjoint []T, t0, t1 float64) {
	steps, h := s.prepare(f, len(adjoint), t0, t1)
	m := s.Method
	for range steps {
		if m.Implicit() {
			s.pullImplicitly(f, adjoint, h)
		}
		for i := len(m.B) - 1; i >= 0 && !m.Implicit(); i-- {
			s.addLater(i, adjoint, h)
			s.sum(s.point, nil)
			f.Pull(s.stages[i], s.point)
		}
		for _, stage := range s.stages {
			s.add(1, stage)
		}
		s.sum(adjoint, adjoint)
	}
}

// addLater adds the gradient at stage i that comes through the step's end and the later stages' states.
func (s *Stepper[T]) addLater(i int, adjoint []T, h float64) {
	s.add(h*s.Method.B[i], adjoint)
	for j := i + 1; j < len(s.stages); j++ {
		s.add(h*s.Method.A[j][i], s.stages[j])
	}
}

// prepare sizes the scratch space for n values, and divides the interval.
func (s *Stepper[T]) prepare(f Field[T], n int, t0, t1 float64) (steps int, h float64) {
	if s.Method == nil {
		panic("ode: Stepper.Method is nil; set it to a tableau such as ode.RK4")
	}
	if f == nil {
		panic("ode: the field is nil")
	}
	if s.Size < 0 || s.Size > 0 && n%s.Size != 0 {
		panic("ode: Stepper.Size does not divide the state")
	}
	if count := s.Method.Stages(); len(s.point) != n || len(s.stages) != count {
		stride := (n + 15) &^ 15 // whole cache lines
		if len(s.store) < (count+2)*stride {
			s.store = make([]T, (count+2)*stride)
		}
		s.point, s.spare, s.stages = s.store[:n], s.store[(count+1)*stride:][:n], s.stages[:0]
		for i := range count {
			s.stages = append(s.stages, s.store[(i+1)*stride:][:n])
		}
	}
	steps = max(s.Substeps, 1)
	return steps, (t1 - t0) / float64(steps)
}

func (s *Stepper[T]) add(coef float64, term []T) {
	if coef != 0 {
		s.coef, s.terms = append(s.coef, T(coef)), append(s.terms, term)
	}
}

// sum sets dst to x, or zero if x is nil, plus the terms added since the last sum.
func (s *Stepper[T]) sum(dst, x []T) {
	if single, ok := any(s).(*Stepper[float32]); ok {
		kernels.Combine(any(dst).([]float32), any(x).([]float32), single.coef, single.terms)
	} else {
		for i := range dst {
			var change T
			for k, term := range s.terms {
				change += s.coef[k] * term[i]
			}
			if x != nil {
				change += x[i]
			}
			dst[i] = change
		}
	}
	s.coef, s.terms = s.coef[:0], s.terms[:0]
}
