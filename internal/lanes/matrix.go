package lanes

import "slices"

// Matrix is a small matrix of formulas, by rows.
type Matrix [][]Value

// Rows views values as a matrix with so many columns.
func Rows(values []Value, cols int) Matrix { return slices.Collect(slices.Chunk(values, cols)) }

// Zeros returns a matrix of the constant 0.
func Zeros(rows, cols int) Matrix { return Rows(make([]Value, rows*cols), cols) }

// Flat returns a copy of the entries, row by row.
func (m Matrix) Flat() []Value { return slices.Concat(m...) }

// T returns the transpose.
func (m Matrix) T() Matrix {
	out := Zeros(len(m[0]), len(m))
	for i, row := range m {
		for j, v := range row {
			out[j][i] = v
		}
	}
	return out
}

// Apply returns m·x.
func (g *Graph) Apply(m Matrix, x []Value) []Value {
	out := make([]Value, len(m))
	for i, row := range m {
		out[i] = g.Dot(row, x)
	}
	return out
}

// Product returns a·b.
func (g *Graph) Product(a, b Matrix) Matrix {
	out, columns := make(Matrix, len(a)), b.T()
	for i, row := range a {
		out[i] = g.Apply(columns, row)
	}
	return out
}

// Symmetric is Product for a result that is known to be symmetric, at half the cost.
func (g *Graph) Symmetric(a, b Matrix) Matrix {
	out := g.Product(a, b)
	for i := range out {
		for j := range i {
			out[i][j] = out[j][i]
		}
	}
	return out
}

// Eliminate overwrites a square matrix with its LU factors, and returns a function that solves
// m·x = b. Lanes cannot pivot each in their own way, so the diagonal has to be strong.
func (g *Graph) Eliminate(m Matrix) (solve func(b []Value) []Value) {
	for k, pivot := range m {
		pivot[k] = g.Div(one, pivot[k])
		for _, row := range m[k+1:] {
			row[k] = g.Mul(row[k], pivot[k])
			for j := k + 1; j < len(m); j++ {
				row[j] = g.Sub(row[j], g.Mul(row[k], pivot[j]))
			}
		}
	}
	return func(b []Value) []Value {
		x := slices.Clone(b)
		for i, row := range m {
			x[i] = g.Sub(x[i], g.Dot(row[:i], x[:i]))
		}
		for i, row := range slices.Backward(m) {
			x[i] = g.Mul(g.Sub(x[i], g.Dot(row[i+1:], x[i+1:])), row[i])
		}
		return x
	}
}

// Tracer is a network layer that can write itself as formulas.
type Tracer interface {
	// Trace returns the outputs for the inputs x and the flat weights, or nil if
	// some part of the layer has no formula.
	Trace(g *Graph, x, weights []Value) []Value
}

// Trace is that of a Tracer, and nil for any other layer.
func Trace(layer any, g *Graph, x, weights []Value) []Value {
	if t, ok := layer.(Tracer); ok {
		return t.Trace(g, x, weights)
	}
	return nil
}
