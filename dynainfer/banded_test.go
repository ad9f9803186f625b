package dynainfer

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// TestBandSolverMatchesDenseAlgebra builds S = Q + BVBᵀ in full.
func TestBandSolverMatchesDenseAlgebra(t *testing.T) {
	rng := stream(1, 0)
	for d := 1; d <= 4; d++ {
		const n = 5
		var b bandSolver
		b.resize(d, n)
		for _, values := range [][]float64{b.a, b.r, b.m} {
			for i := range values {
				values[i] = rng.NormFloat64()
			}
		}
		for i := range b.v {
			b.v[i], b.q[i] = rng.ExpFloat64(), rng.ExpFloat64()/10
		}
		link := mat.NewDense(n*d, (n+1)*d, nil)
		for row := range n * d {
			copy(link.RawRowView(row)[row/d*d:], b.a[row*d:][:d])
			link.Set(row, row+d, -1)
		}
		var s, inverse, grip mat.Dense
		var e, alpha, pull mat.VecDense
		s.Product(link, mat.NewDiagDense(len(b.v), b.v), link.T())
		s.Add(&s, mat.NewDiagDense(n*d, b.q[:n*d]))
		if err := inverse.Inverse(&s); err != nil {
			t.Fatal(err)
		}
		e.MulVec(link, mat.NewVecDense(len(b.m), b.m))
		e.AddVec(&e, mat.NewVecDense(n*d, b.r[:n*d]))
		alpha.MulVec(&inverse, &e)
		pull.MulVec(link.T(), &alpha)
		grip.Product(link.T(), &inverse, link)
		diagonal := func(m *mat.Dense) (out []float64) {
			for i := range m.RawMatrix().Rows {
				out = append(out, m.At(i, i))
			}
			return out
		}

		closeTo(t, "the log determinant", []float64{b.factor()}, []float64{math.Log(mat.Det(&s))}, 1e-9)
		b.whitenErrors()
		b.solve()
		b.invert()
		closeTo(t, "pull", b.pull, pull.RawVector().Data, 1e-9)
		closeTo(t, "grip", b.grip, diagonal(&grip), 1e-9)
		closeTo(t, "stepGrip", b.stepGrip[:n*d], diagonal(&inverse), 1e-9)
		rows := convert[float32](e.RawVector().Data)
		b.whitenRows(matrixOf(rows, n*d, 1))
		closeTo(t, "the whitened rows", widen(rows), b.white[:n*d], 1e-5)
	}
}

// With the true states at their optimum, the normal equations' last column is half
// the gradient of the whitened squares.
func TestMarquardtGradientMatchesFiniteDifferences(t *testing.T) {
	for _, model := range []string{CoDAL2, LEADS} {
		f, tr := smallTrial(t, model, 5)
		for range 60 {
			tr.settle(f.engine, settling{})
		}
		m := newMarquardt(f.engine, tr, settling{}, 0)
		m.accumulate()
		var gradient []float64
		for i := range tr.shared {
			gradient = append(gradient, 2*m.gram.Row(i)[tr.shared])
		}
		for i := range m.cross.Rows {
			gradient = append(gradient, 2*m.cross.Row(i)[m.cross.Cols-1])
		}
		checkSlope(t, tr.params, gradient, func() float64 {
			total, _ := tr.score(f.engine)
			return total.squares
		})
	}
}

func TestGrowingKeepsTheFunction(t *testing.T) {
	for _, a := range []architecture{{Net: netMLP, Width: 4}, {Net: netPoly, Degree: 2}, {Net: netWaves, Degree: 1}} {
		f, tr := smallTrial(t, CoDAL2, 6)
		a.States, a.Inputs, a.Gain, a.Solver, a.Substeps, a.Model, a.Code = 2, 1, 0.1, "rk4", 1, CoDAL2, 2
		small := newDynamics(newBase(a), tr.envs)
		copy(small.params, slices.Repeat(tr.params, 2))
		if a.Code, a.Width = 3, 2*a.Width; a.Degree > 0 {
			a.Degree++
		}
		large := newDynamics(newBase(a), tr.envs)
		large.initialise(stream(1, 0), softHyperStart, 0)
		large.inherit(small)
		var costs []float64
		for _, tr.dynamics = range []*dynamics{small, large} {
			total, _ := tr.score(f.engine)
			costs = append(costs, total.squares)
		}
		closeTo(t, a.Net, costs[1:], costs[:1], 1e-5)
	}
}
