package model

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Prior is every regulariser of the parameters themselves, as a sum of weighted
// terms. With h a row of the hypernetwork, which holds one weight's slopes, it is
//
//	Shared·Σθ² + Hyper·Σ‖h‖² + Code·Σc² + Own·Σφ² + Rows·Σ‖h‖
//	  + SparseShared·Σ ln(1 + θ²/ε²) + SparseRows·Σ ln(1 + ‖h‖²/ε²)
//
// The last three are handled as squares too, whose precision follows the parameters
// so that the gradients agree.
type Prior struct {
	Shared, Hyper, Code, Own float64
	Rows, SparseShared       float64
	SparseRows               float64
	// LeastRow bounds the precision that Rows gives to a row near zero.
	LeastRow float64
}

// PaperPrior is CoDA's regulariser, with the weights l_m and l_c.
func PaperPrior(baseModel string, hyper, code float64) Prior {
	if baseModel == CoDAL1 {
		return Prior{Rows: hyper, Code: code}
	}
	return Prior{Hyper: hyper, Code: code}
}

// DefaultPrior is in units of deviance. A code counts once for each series that has
// it, so that merging leaves the prior as it was.
func DefaultPrior(baseModel string, seriesPerEnv float64) Prior {
	p := Prior{Shared: tuning.SharedPrecision, Hyper: tuning.HyperPrecision, Own: tuning.OwnPrecision, Code: seriesPerEnv}
	if baseModel == CoDAL1 {
		p.Hyper, p.Rows, p.LeastRow = 0, 2*tuning.HyperPrecision*tuning.TypicalRow, tuning.SmallWeight
	}
	return p
}

// HeavyTailed returns a prior that leaves most weights at zero, and the rest free.
func (p Prior) HeavyTailed() Prior {
	p.SparseShared, p.SparseRows = p.Shared, p.Hyper*num.Square(tuning.TypicalRow)+p.Rows*tuning.TypicalRow/2
	p.Shared, p.Hyper, p.Rows = 0, 0, 0
	return p
}

// Plus returns p + factor·q.
func (p Prior) Plus(factor float64, q Prior) Prior {
	return Prior{
		p.Shared + factor*q.Shared, p.Hyper + factor*q.Hyper, p.Code + factor*q.Code, p.Own + factor*q.Own,
		p.Rows + factor*q.Rows, p.SparseShared + factor*q.SparseShared, p.SparseRows + factor*q.SparseRows,
		max(p.LeastRow, q.LeastRow),
	}
}

// sharedTerms calls visit with the offset and the precisions of each run of shared
// parameters in a block, and returns the prior's value there.
func (p *Prior) sharedTerms(d *Dynamics, k *Block, scratch []float32, visit func(at int, precision []float32)) (value float64) {
	const small = tuning.SmallWeight * tuning.SmallWeight
	precision := scratch[:k.N]
	if k.Shared != num.Absent && p.Shared+p.SparseShared > 0 {
		weights := d.Params[k.Shared:][:k.N]
		num.Fill(precision, float32(p.Shared))
		for j := 0; p.SparseShared > 0 && j < k.N; j++ {
			square := float64(weights[j] * weights[j])
			precision[j] += float32(p.SparseShared / (square + small))
			value += p.SparseShared * math.Log1p(square/small)
		}
		value += p.Shared * kernels.Dot(weights, weights)
		visit(k.Shared, precision)
	}
	if k.Hyper == num.Absent || p.Hyper+p.Rows+p.SparseRows == 0 {
		return value
	}
	clear(precision)
	for c := range d.Code {
		kernels.MultiplyAdd(precision, k.HyperRow(d.Params, c), k.HyperRow(d.Params, c))
	}
	value += p.Hyper * kernels.Sum(precision)
	for j, square := range precision {
		own := p.Hyper
		if p.Rows > 0 {
			norm := math.Sqrt(float64(square))
			own, value = own+p.Rows/2/max(norm, p.LeastRow, 1e-30), value+p.Rows*norm
		}
		if p.SparseRows > 0 {
			own, value = own+p.SparseRows/(float64(square)+small), value+p.SparseRows*math.Log1p(float64(square)/small)
		}
		precision[j] = float32(own)
	}
	for c := range d.Code {
		visit(k.HyperAt(c), precision)
	}
	return value
}

// AddShared adds the gradient of one block's shared terms, and returns their value.
// The scratch has room for a block.
func (p *Prior) AddShared(grad []float32, d *Dynamics, k *Block, scratch []float32) float64 {
	twice := Prior{}.Plus(2, *p)
	return twice.sharedTerms(d, k, scratch, func(at int, precision []float32) {
		kernels.MultiplyAdd(grad[at:][:k.N], precision, d.Params[at:][:k.N])
	}) / 2
}

// AddOwn is AddShared for one environment's parameters, which grad is laid out as.
func (p *Prior) AddOwn(grad []float32, d *Dynamics, env int) float64 {
	ridge := func(weight float64, grad, values []float32) float64 {
		if weight == 0 {
			return 0
		}
		kernels.Axpy(grad, float32(2*weight), values)
		return weight * kernels.Dot(values, values)
	}
	own := d.OwnPart(env)
	return ridge(p.Code, grad[:d.Code], own[:d.Code]) + ridge(p.Own, grad[d.Code:], own[d.Code:])
}

// Precision returns the weight of each parameter's square.
func (p *Prior) Precision(d *Dynamics) []float64 {
	out, scratch := make([]float64, len(d.Params)), make([]float32, min(d.Weights, BlockSize))
	for i := range d.Blocks {
		p.sharedTerms(d, &d.Blocks[i], scratch, func(at int, precision []float32) {
			kernels.Widen(out[at:][:len(precision)], 1, precision)
		})
	}
	for at := d.Shared; at < len(out); at += d.Own {
		num.Fill(out[at:][:d.Code], p.Code)
		num.Fill(out[at+d.Code:at+d.Own], p.Own)
	}
	return out
}
