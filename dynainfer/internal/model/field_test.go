package model_test

import (
	"math"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

func TestDifferencesOfAWaveHaveTheirOrder(t *testing.T) {
	const rows, cols = 14, 19
	down, across := 2*math.Pi/rows, 2*math.Pi/cols
	// wave returns a derivative of sin(down·y + across·x).
	wave := func(x, y int) []float32 {
		return num.Map(num.UpTo(rows*cols), func(i int) float32 {
			return float32(math.Sin(down*float64(i/cols)+across*float64(i%cols)+float64(x+y)*math.Pi/2) * math.Pow(across, float64(x)) * math.Pow(down, float64(y)))
		})
	}
	for fine, bounds := range map[bool][2]float64{false: {0.008, 0.06}, true: {0, 0.003}} {
		a := &model.Architecture{States: 1, Grid: []int{rows, cols}, Equation: &model.Equation{Fine: fine}}
		for _, name := range model.Differences {
			op := a.OnGrid([]formula.Expr{a.Difference(0, name)}, nil).New()
			got, want := op.Forward(&nn.Tape{}, nn.Tensor{Data: wave(0, 0), Rows: 1, Channels: 1}).Data, wave(strings.Count(name, "x"), strings.Count(name, "y"))
			if off := math.Sqrt(kernels.SquaredError(got, want) / kernels.Dot(want, want)); !(off >= bounds[0] && off < bounds[1]) {
				t.Errorf("%s, fine %v: the relative error is %g", name, fine, off)
			}
		}
	}
}

func TestAFieldsGradientMatchesFiniteDifferences(t *testing.T) {
	a, rng := &model.Architecture{States: 2, Grid: []int{17, 18}}, num.Stream(1, 0)
	normals := func(n int) []float32 {
		return num.Map(num.UpTo(n), func(int) float32 { return float32(rng.NormFloat64()) })
	}
	u, v, k := formula.Var(0), formula.Var(1), formula.Param(0)
	op := a.OnGrid([]formula.Expr{
		formula.Product(k, formula.Sum(a.Difference(0, "_xx"), formula.Div(a.Difference(0, "_y"), formula.Number(4)))),
		formula.Sum(formula.Product(u, a.Difference(1, "_xxx")), formula.Product(k, v)),
	}, []nn.Param{nn.Scalar("k", 0)}).New()
	x, dy, weights := normals(4*a.Points()), normals(4*a.Points()), []float32{0.7}
	tape, dWeights := &nn.Tape{}, []float32{0}
	projected := func() float64 {
		tape.Reset(true)
		op.Load(weights)
		return kernels.Dot(op.Forward(tape, nn.Tensor{Data: x, Rows: 2, Channels: 2}).Data, dy)
	}
	// The formulas are linear in each single value, so a long step is exact.
	slope := func(value *float32) float32 {
		before := projected()
		*value++
		after := projected()
		*value--
		return float32(after - before)
	}
	want := []float32{slope(&weights[0])}
	cells := num.Spread(len(x), 30)
	for _, cell := range cells {
		want = append(want, slope(&x[cell]))
	}
	projected()
	dx := op.Backward(tape, nn.Tensor{Data: dy, Rows: 2, Channels: 2}, nn.Grad{Data: dWeights}).Data
	coretest.Close(t, "the gradient", append(dWeights, num.Map(cells, func(cell int) float32 { return dx[cell] })...), want, 1e-4)
}
