package smooth

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// problem is one lane's, laid out by cell.
type problem struct {
	d, n               int
	m, v               []float64 // of the knots
	change, fall, q, a []float64 // of the intervals
}

// newProblem gives every seventh cell the variance vague, if that is positive.
func newProblem(rng *rand.Rand, d, n int, vague float64) problem {
	draw := func(count int, next func() float64) []float64 {
		return num.Map(num.UpTo(count), func(int) float64 { return float64(float32(next())) })
	}
	p := problem{
		d: d, n: n, m: draw((n+1)*d, rng.NormFloat64), v: draw((n+1)*d, rng.ExpFloat64),
		change: draw(n*d, rng.NormFloat64), fall: draw(n*d, rng.NormFloat64), a: draw(n*d*d, rng.NormFloat64),
		q: draw(n*d, func() float64 { return 0.01 + rng.ExpFloat64()/10 }),
	}
	for cell := 1; vague > 0 && cell < len(p.v); cell += 7 {
		p.m[cell], p.v[cell] = 0, vague
	}
	return p
}

// link returns the matrix that gives Aₖδₖ − δₖ₊₁ for the first n intervals.
func (p problem) link(n int) *mat.Dense {
	link := mat.NewDense(n*p.d, (n+1)*p.d, nil)
	for row := range n * p.d {
		copy(link.RawRowView(row)[row/p.d*p.d:], p.a[row*p.d:][:p.d])
		link.Set(row, row+p.d, -1)
	}
	return link
}

func reciprocals(values []float64) *mat.DiagDense {
	return mat.NewDiagDense(len(values), num.Map(values, func(v float64) float64 { return 1 / v }))
}

func inverse(t *testing.T, m mat.Matrix) *mat.Dense {
	var out mat.Dense
	if err := out.Inverse(m); err != nil {
		t.Fatal(err)
	}
	return &out
}

func diagonal(m mat.Matrix) []float64 {
	rows, _ := m.Dims()
	return num.Map(num.UpTo(rows), func(i int) float64 { return m.At(i, i) })
}

// posterior returns the covariance of the knots up to k, given only those, from its
// precision. The smoother works with the other form, the errors' covariance.
func (p problem) posterior(t *testing.T, k int) *mat.Dense {
	precision := mat.DenseCopyOf(reciprocals(p.v[:(k+1)*p.d]))
	if k > 0 {
		var steps mat.Dense
		steps.Product(p.link(k).T(), reciprocals(p.q[:k*p.d]), p.link(k))
		precision.Add(precision, &steps)
	}
	return inverse(t, precision)
}

func filter(s *Smoother, problems []problem, keep bool) {
	d, longest := problems[0].d, slices.Max(num.Map(problems, func(p problem) int { return p.n }))
	s.Reset(d, longest, len(problems))
	transition := &num.Lanes[float32]{}
	transition.Resize(longest, d+d*d, len(problems))
	for lane, p := range problems {
		for cell := range p.m {
			s.Measure(lane, cell/d, cell%d, p.m[cell], p.v[cell])
		}
		for cell := range p.q {
			k, c := cell/d, cell%d
			s.Step(lane, k, c, p.fall[cell], p.q[cell])
			transition.Set(k*transition.Entries+c, lane, float32(p.change[cell]))
			for j, v := range p.a[cell*d:][:d] {
				transition.Set(k*transition.Entries+d+c*d+j, lane, float32(v))
			}
		}
		s.End(lane, p.n)
	}
	s.Filter(transition, keep)
}

func TestSmootherMatchesDenseAlgebra(t *testing.T) {
	var s Smoother // serves every size in turn, as a worker's does
	for _, c := range []struct {
		states, count    int
		vague, tolerance float64
	}{
		{1, lanes.Width, 0, 1e-9}, {2, lanes.Width, 0, 1e-9}, {2, 1, 0, 1e-9}, {3, 7, 0, 1e-9}, {4, 5, 0, 1e-9}, {MaxStates, 2, 0, 1e-9},
		{1, 5, 1e4, 1e-6}, {3, 5, 1e4, 1e-6},
	} {
		t.Run(fmt.Sprintf("%d states, %d lanes, vague %g", c.states, c.count, c.vague), func(t *testing.T) {
			rng := num.Stream(1, c.states)
			problems := num.Map(num.UpTo(c.count), func(lane int) problem { return newProblem(rng, c.states, 1+(4+2*lane)%5, c.vague) })
			filter(&s, problems, false)
			for lane, p := range problems {
				p.checkCost(t, &s, lane, c.tolerance)
			}
			filter(&s, problems, true)
			for lane, p := range problems {
				p.checkFilter(t, &s, lane, c.tolerance)
			}
			for _, information := range []bool{false, true} {
				s.Solve(information)
				for lane, p := range problems {
					p.checkSmoother(t, &s, lane, information, c.tolerance)
				}
			}
		})
	}
}

// errors returns e, and its covariance S = Q + link·V·linkᵀ in full.
func (p problem) errors() (*mat.VecDense, *mat.Dense) {
	var e mat.VecDense
	var covariance mat.Dense
	link := p.link(p.n)
	e.MulVec(link, mat.NewVecDense(len(p.m), p.m))
	e.AddVec(&e, mat.NewVecDense(len(p.fall), p.fall))
	e.AddVec(&e, mat.NewVecDense(len(p.change), p.change))
	covariance.Product(link, mat.NewDiagDense(len(p.v), p.v), link.T())
	covariance.Add(&covariance, mat.NewDiagDense(len(p.q), p.q))
	return &e, &covariance
}

func (p problem) checkCost(t *testing.T, s *Smoother, lane int, tolerance float64) {
	e, covariance := p.errors()
	squares, logDet := s.Cost(lane)
	wantLogDet, _ := mat.LogDet(covariance)
	coretest.Near(t, "the squares", squares, mat.Inner(e, inverse(t, covariance), e), tolerance)
	coretest.Near(t, "the log determinant", logDet, wantLogDet, tolerance)
}

func (p problem) checkFilter(t *testing.T, s *Smoother, lane int, tolerance float64) {
	p.checkCost(t, s, lane, tolerance)
	e, covariance := p.errors()
	got := make([]float64, p.d*p.d)
	for k := range p.n + 1 {
		s.Covariance(got, lane, k)
		want := mat.DenseCopyOf(p.posterior(t, k).Slice(k*p.d, (k+1)*p.d, k*p.d, (k+1)*p.d))
		coretest.Close(t, "the filter's covariance", got, want.RawMatrix().Data, tolerance)
	}

	var cholesky mat.Cholesky
	var l mat.TriDense
	if !cholesky.Factorize(mat.NewSymDense(e.Len(), covariance.RawMatrix().Data)) {
		t.Fatal("S is not definite")
	}
	cholesky.LTo(&l)
	var white mat.VecDense
	var w Whitening
	white.MulVec(inverse(t, &l), e)
	s.Whitening(&w, lane, p.n)
	coretest.Close(t, "the whitened errors", w.Errors, white.RawVector().Data, 1e-6)
	identity, whitened := make([]float32, e.Len()*e.Len()), make([]float32, e.Len()*e.Len())
	for i := range e.Len() {
		identity[i*e.Len()+i] = 1
	}
	w.Apply(num.Matrix(whitened, e.Len(), e.Len()), num.Matrix(identity, e.Len(), e.Len()))
	coretest.Close(t, "the whitened rows", whitened, inverse(t, &l).RawMatrix().Data, 1e-5)
}

func (p problem) checkSmoother(t *testing.T, s *Smoother, lane int, information bool, tolerance float64) {
	byCell := func(cells int, value func(lane, k, c int) (float64, float64)) (first, second []float64) {
		for cell := range cells {
			a, b := value(lane, cell/p.d, cell%p.d)
			first, second = append(first, a), append(second, b)
		}
		return first, second
	}
	shifts, variances := byCell(len(p.m), func(lane, k, c int) (float64, float64) { return s.Shift(lane, k, c), s.Variance(lane, k, c) })
	link, posterior := p.link(p.n), p.posterior(t, p.n)
	var pull, mean mat.VecDense
	pull.MulVec(link.T(), mat.NewVecDense(len(p.q), num.Map(num.UpTo(len(p.q)), func(i int) float64 { return -(p.change[i] + p.fall[i]) / p.q[i] })))
	for cell := range p.m {
		pull.SetVec(cell, pull.AtVec(cell)+p.m[cell]/p.v[cell])
	}
	mean.MulVec(posterior, &pull)
	coretest.Close(t, "the shifts", shifts, mean.RawVector().Data, tolerance)
	if !information {
		return
	}
	coretest.Close(t, "the variances", variances, diagonal(posterior), tolerance)

	e, covariance := p.errors()
	precision := inverse(t, covariance)
	var alpha, wantU mat.VecDense
	var wantD mat.Dense
	alpha.MulVec(precision, e)
	wantU.MulVec(link.T(), &alpha)
	wantD.Product(link.T(), precision, link)
	u, d := byCell(len(p.m), s.Cell)
	coretest.Close(t, "the smoothing errors", u, wantU.RawVector().Data, tolerance)
	coretest.Close(t, "their information", d, diagonal(&wantD), tolerance)

	seen, expected := byCell(len(p.q), s.Disturbance)
	coretest.Close(t, "the disturbances", seen, num.Map(num.UpTo(len(p.q)), func(i int) float64 { return p.q[i] * num.Square(alpha.AtVec(i)) }), tolerance)
	coretest.Close(t, "their expectation", expected, num.Map(num.UpTo(len(p.q)), func(i int) float64 { return p.q[i] * precision.At(i, i) }), tolerance)
}

func TestALaneThatOverflowsSparesTheOthers(t *testing.T) {
	rng := num.Stream(2, 0)
	problems := []problem{newProblem(rng, 2, 4, 0), newProblem(rng, 2, 4, 0)}
	problems[0].a[5] = math.Inf(1)
	var s Smoother
	filter(&s, problems, true)
	if squares, logDet := s.Cost(0); !math.IsInf(squares, 1) || logDet != 0 {
		t.Errorf("the cost is %g and %g", squares, logDet)
	}
	problems[1].checkFilter(t, &s, 1, 1e-9)
}
