// Package nn provides small neural networks with reverse-mode derivatives, and
// optimisers for them.
//
// A [Layer] is an architecture and holds no weights. The weights of a whole
// network are one flat []float32 that the caller owns, described by
// [Layer.Params], which also says how they start. Each goroutine makes its own [Op]
// from the layer, loads weights into it, and evaluates it on its own [Tape].
// Once both have seen their largest job, nothing allocates.
//
// [Dense], [MLP] and [Monomials] act on the channels at each grid point, so they
// serve both vectors and fields. [FNO], [Diffusion] and [Forcing] act on fields
// of one or two axes. [Func] wraps a Go function, and [Chain], [Sum] and [Scaled]
// combine layers. A row's result never depends on the other rows of its batch.
// [Field] hands a layer to the solvers of package ode.
//
// Backward can compute no gradient of the weights, their sum over a batch, or
// one for each row; see [Grad]. All the calls that sum a gradient between two
// calls of Flush must be given the same Grad.
//
// Shapes are the program's business and not the data's: a tensor or a weight
// vector that does not fit its layer causes a panic. So does a nil layer, in
// the constructor that is given it.
package nn
