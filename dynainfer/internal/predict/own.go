package predict

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// individuals is the model that a block is forecast under.
type individuals struct {
	*Model
	// doubts, if set, says that environment i is verdict i's own, and holds the covariance
	// of its code. Otherwise the environments are the model's.
	doubts []cluster.Square
}

func (d *individuals) of(block []verdict, i int) int {
	if d.doubts != nil {
		return i
	}
	return block[i].now
}

// individualise gives each verdict the code of greatest posterior density, under the prior
// N(its environment's code, Scatter), and estimates its states under that code.
func (q *Query) individualise(block []verdict) *individuals {
	own := q.Model.Calibration.Own
	if own == nil {
		return &individuals{Model: q.Model}
	}
	m := new(*q.Model)
	c := &m.Calibration
	m.Loss, c.Variance, c.Discount = own.Loss.New(), own.Variance, own.Discount
	envs, pairs := make([]int, len(block)), make([]loss.Pair, len(block))
	for i := range block {
		envs[i], pairs[i] = block[i].now, loss.Pair{Track: &block[i].track, Env: i}
	}
	precision, _ := c.Scatter.Inverse()
	priors := num.Map(num.UpTo(m.Envs), func(env int) cluster.Quadratic { return cluster.Centred(precision, m.CodeOf(env)) })
	m.Dynamics = m.WithEnvs(envs)
	d := &individuals{m, num.Filled(len(block), c.Scatter)}
	objectives := func() []float64 {
		m.Loss.Score(q.Engine, d.Dynamics, pairs, nil)
		return num.Map(pairs, func(p loss.Pair) float64 { return 2*c.cost(p.Misfit) + priors[envs[p.Env]].At(d.CodeOf(p.Env)) })
	}
	for range tuning.CodeSteps {
		before, old, steps := objectives(), d.WithEnvs(num.UpTo(len(block))), make([][]float64, len(block))
		m.Loss.Residuals(q.Engine, d.Dynamics, pairs, true, func(i int, errors []float32, slopes kernels.Matrix) {
			posterior := cluster.Flat(m.Code)
			posterior.Add(1, priors[envs[i]])
			if own := cluster.GaussNewton(d.CodeOf(i), errors, slopes); own.H != nil {
				posterior.Add(c.Discount/c.Variance, own)
				d.doubts[i], _ = posterior.H.Inverse()
				steps[i] = d.doubts[i].Apply(posterior.B)
			}
		})
		for i, code := range steps {
			d.SetCode(i, code)
		}
		for i, after := range objectives() {
			if !(after < before[i]) {
				copy(d.OwnPart(i), old.OwnPart(i))
			}
		}
		m.Loss.Smooth(q.Engine, d.Dynamics, pairs, loss.Smoothing{Steps: 1})
	}
	return d
}
