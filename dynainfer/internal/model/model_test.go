package model_test

import (
	"math"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

func TestGrowingKeepsTheFunction(t *testing.T) {
	for _, a := range []model.Architecture{{Net: "mlp", Width: 4}, {Net: "poly", Degree: 2}, {Net: "waves", Degree: 1}} {
		a.States, a.Inputs, a.Gain, a.Solver, a.Substeps, a.Model, a.Code = 2, 1, 0.1, "rk4", 1, model.CoDAL2, 2
		small := coretest.Random(model.NewBase(a), 3, 6, 0.4)
		if a.Code, a.Width = 3, 2*a.Width; a.Degree > 0 {
			a.Degree++
		}
		large := model.NewDynamics(model.NewBase(a), small.Envs)
		large.Initialise(num.Stream(1, 0), tuning.HyperStart, 0)
		large.Inherit(small)
		for env := range small.Envs {
			for _, x := range [][]float32{{0.3, -1.2, 0.7}, {-2, 0.1, -0.4}} {
				coretest.Close(t, a.Net, large.Rate(env, x), small.Rate(env, x), 1e-5)
			}
		}
	}
}

// priorFormula works from the named arrays, and not from the blocks.
func priorFormula(p model.Prior, d *model.Dynamics) (value float64) {
	const small = tuning.SmallWeight * tuning.SmallWeight
	for name, array := range d.Arrays() {
		values := num.Convert[float64](array.Data.([]float32))
		for j, v := range values {
			switch name[:4] {
			case "shar":
				value += p.Shared*v*v + p.SparseShared*math.Log1p(v*v/small)
			case "code":
				value += p.Code * v * v
			case "own/":
				value += p.Own * v * v
			case "hype":
				if rows := len(values) / d.Code; j < rows {
					square := v*v + num.Square(values[rows+j])
					value += p.Hyper*square + p.Rows*math.Sqrt(square) + p.SparseRows*math.Log1p(square/small)
				}
			}
		}
	}
	return value
}

func TestThePriorIsItsFormulaAndItsPrecisionGivesItsGradient(t *testing.T) {
	a := coretest.Small(model.CoDAL2)
	a.Width, a.Offsets = 50, true // so that an array has several blocks
	d := coretest.Random(model.NewBase(a), 3, 1, 0.4)
	for name, p := range map[string]model.Prior{
		"shared": {Shared: 2}, "hyper": {Hyper: 2}, "code": {Code: 2}, "own": {Own: 2}, "rows": {Rows: 2},
		"sparse shared": {SparseShared: 2}, "sparse rows": {SparseRows: 2},
		"all": {Shared: 1, Hyper: 2, Code: 300, Own: 0.5, Rows: 3, SparseShared: 0.1, SparseRows: 0.2},
	} {
		value, grad, scratch := 0.0, make([]float32, len(d.Params)), make([]float32, model.BlockSize)
		for i := range d.Blocks {
			value += p.AddShared(grad, d, &d.Blocks[i], scratch)
		}
		for env := range d.Envs {
			value += p.AddOwn(grad[d.Shared+env*d.Own:][:d.Own], d, env)
		}
		coretest.Near(t, name, value, priorFormula(p, d), 1e-5)
		precision := p.Precision(d)
		for i, v := range d.Params {
			precision[i] *= 2 * float64(v)
		}
		coretest.Close(t, "the precision of "+name, precision, grad, 1e-5)
	}
}
