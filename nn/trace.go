package nn

import "github.com/dynainfer-go/dynainfer/internal/lanes"

// The pointwise layers implement lanes.Tracer, so that a small network can run with
// one sample in each vector lane.

func (p perceptron) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	for _, d := range p {
		x = g.Apply(lanes.Rows(weights[:d.out*d.in], d.in), x)
		bias := weights[d.out*d.in:]
		for i := range x {
			x[i] = d.act.trace(g, g.Add(x[i], bias[i]), bias[d.out:])
		}
		weights = weights[Size(d.params()):]
	}
	return x
}

func (a Activation) trace(g *lanes.Graph, z lanes.Value, weights []lanes.Value) lanes.Value {
	switch a {
	case SiLU:
		return g.Mul(z, g.Sigmoid(z))
	case Swish:
		softplus := g.Log(g.Add(g.Const(1), g.Exp(weights[0])))
		return g.Mul(g.Mul(z, g.Const(swishGain)), g.Sigmoid(g.Mul(z, softplus)))
	}
	return z
}

func (m *monomials) Trace(g *lanes.Graph, x, _ []lanes.Value) []lanes.Value {
	y := x[:m.in:m.in]
	for _, f := range m.products {
		y = append(y, g.Mul(y[f[0]], y[f[1]]))
	}
	return y
}

func (c chain) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	for _, l := range c.layers {
		if x = lanes.Trace(l, g, x, weights); x == nil {
			return nil
		}
		weights = weights[Size(l.Params()):]
	}
	return x
}

func (s sum) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	var terms lanes.Matrix
	for _, l := range s.layers {
		y := lanes.Trace(l, g, x, weights)
		if y == nil {
			return nil
		}
		terms, weights = append(terms, y), weights[Size(l.Params()):]
	}
	var total []lanes.Value
	for _, column := range terms.T() {
		total = append(total, g.Add(column...))
	}
	return total
}

func (s *scale) Trace(g *lanes.Graph, x, _ []lanes.Value) (y []lanes.Value) {
	for _, v := range x {
		y = append(y, g.Mul(v, g.Const(float64(s.factor))))
	}
	return y
}

func (l redescribed) Trace(g *lanes.Graph, x, weights []lanes.Value) []lanes.Value {
	return lanes.Trace(l.Layer, g, x, weights)
}
