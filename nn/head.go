package nn

import "github.com/dynainfer-go/dynainfer/kernels"

// head is two dense layers on a field, with an activation between them and none after.
// Its hidden layer is wide and the ends are narrow, so it is quickest with the hidden
// values in registers, and with no record of them.
type head struct{ perceptron }

// newHead returns the two layers.
func newHead(first, second denseShape) Layer {
	if first.act == Linear {
		return perceptron{first, second}
	}
	return head{perceptron{first, second}}
}

func (h head) New() Op {
	first, second := h.perceptron[0], h.perceptron[1]
	return &headOp{
		shapes: h.perceptron, offset: Size(first.params()),
		firstT: newMatrix(first.in, first.out), gained: aligned(second.in * second.out),
	}
}

type headOp struct {
	immediate
	shapes        perceptron
	offset        int // of the second layer's parameters
	first, second denseWeights
	firstT        kernels.Matrix
	gained        []float32 // the second layer's weights times the activation's gain
}

const (
	headPoints = 256               // in a tile
	headStride = headPoints + line // spreads the rows over the sets of the cache
	headPanel  = 64                // the kernels take a multiple of so many points
	headUnits  = 24                // whose gradients stay in the first cache
)

func (h *headOp) Load(weights []float32) {
	h.first, h.second = h.shapes[0].load(weights), h.shapes[1].load(weights[h.offset:])
	kernels.Transpose(h.firstT, h.first.w)
	kernels.Scale(h.gained, h.first.activation.Gain, h.second.w.Data[:len(h.gained)])
}

// tileOf copies a tile of planes, times a factor, and pads it with zeros to whole panels.
func tileOf(room []float32, planes kernels.Matrix, at int, factor float32) kernels.Matrix {
	n := min(headPoints, planes.Cols-at)
	tile := strided(room, planes.Rows, (n+headPanel-1)/headPanel*headPanel, headStride)
	for c := range planes.Rows {
		kernels.Scale(tile.Row(c)[:n], factor, planes.Row(c)[at:][:n])
		clear(tile.Row(c)[n:])
	}
	return tile
}

func (h *headOp) Forward(t *Tape, x Tensor) Tensor {
	if t.record {
		t.Push(x)
	}
	in, out := h.first.w.Cols, h.second.w.Rows
	y := t.like(x, out)
	defer t.Release(t.Mark())
	inputs, outputs := t.Alloc(in*headStride), t.Alloc(out*headStride)
	for r := range x.Rows {
		from, to := x.planes(r), y.planes(r)
		for at := 0; at < from.Cols; at += headPoints {
			points := tileOf(inputs, from, at, 1).Cols
			for o, b := range h.second.bias {
				fill(outputs[o*headStride:][:points], b)
			}
			headForward(outputs, inputs, h.firstT.Data, h.first.bias, h.gained, in, out, points, headStride, h.first.activation.Slope)
			for o := range out {
				copy(to.Row(o)[at:], outputs[o*headStride:][:points])
			}
		}
	}
	return y
}

func (h *headOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	x := t.Pop()
	dx := t.like(x, x.Channels)
	clear(dx.Data)
	for r := range x.Rows {
		h.backwardSample(t, dx.planes(r), dy.planes(r), x.planes(r), g.row(r).Data)
	}
	return dx
}

func (h *headOp) backwardSample(t *Tape, dx, dy, x kernels.Matrix, grad []float32) {
	defer t.Release(t.Mark())
	in, hidden, out, act := x.Rows, h.first.w.Rows, dy.Rows, &h.first.activation
	inputs, outputs, units := t.Alloc((in+1)*headStride), t.Alloc(out*headStride), t.Alloc(headUnits*headStride)
	// A row of ones after the inputs gives the gradient of the biases with that of the weights.
	fill(inputs[in*headStride:], 1)
	firstGrad, sums := matrix(t.Alloc((in+1)*hidden), in+1, hidden), t.Alloc(out*hidden*line)
	clear(firstGrad.Data)
	clear(sums)
	var dSlope float32
	for at := 0; at < x.Cols; at += headPoints {
		tile, n := tileOf(inputs, x, at, 1), min(headPoints, x.Cols-at)
		tileOf(outputs, dy, at, act.Gain)
		for u := 0; u < hidden; u += headUnits {
			z := strided(units, min(headUnits, hidden-u), tile.Cols, headStride)
			w := h.first.w.Slice(u, 0, z.Rows, in)
			kernels.Affine(z, w, tile, &kernels.Fused{Bias: h.first.bias[u:][:z.Rows], BiasByRow: true})
			dSlope += headBackward(z.Data, outputs, h.second.w.Data[u:], sums[u*line:], z.Rows, out, hidden, z.Cols, headStride, act.Slope)
			z.Cols = n
			kernels.MulTransAAdd(dx.Slice(0, at, in, n), w, z)
			if grad != nil {
				kernels.MulTransBAdd(firstGrad.Slice(0, u, in+1, z.Rows), strided(inputs, in+1, n, headStride), z)
			}
		}
	}
	if grad == nil {
		return
	}
	for c := range in {
		for u, v := range firstGrad.Row(c) {
			grad[u*in+c] += v
		}
	}
	kernels.Axpy(grad[hidden*in:][:hidden], 1, firstGrad.Row(in))
	if act.learned {
		grad[hidden*(in+1)] += act.slopePerBeta * dSlope
	}
	grad = grad[h.offset:]
	fill(inputs[:line], 1)
	kernels.MulTransBAdd(matrix(grad, 1, out*hidden), matrix(inputs, 1, line), matrix(sums, out*hidden, line))
	for o := range out {
		grad[out*hidden+o] += float32(kernels.Sum(dy.Row(o)))
	}
}

// The functions that end in Go are the plain Go tier. Each defines what the assembly of
// the same name computes. Their rows of points are a stride apart.

// headForwardGo adds second·swish(firstᵀ·x + bias) to y, with a gain of 1.
func headForwardGo(y, x, first, bias, second []float32, inputs, outputs, points, stride int, slope float32) {
	var z [headPoints]float32
	for u := range bias {
		kernels.MulTransA(matrix(z[:], 1, points), strided(first[u:], inputs, 1, len(bias)), strided(x, inputs, points, stride))
		for i := range z[:points] {
			z[i] += bias[u]
		}
		kernels.Swish{Slope: slope, Gain: 1}.Apply(z[:points], z[:points])
		for o := range outputs {
			kernels.Axpy(y[o*stride:][:points], second[o*len(bias)+u], z[:points])
		}
	}
}

// headBackwardGo replaces the sums z of some units by their gradients, and returns that of
// the slope. It adds the gradient of each weight in second to a line of sums, in any parts.
func headBackwardGo(z, dy, second, sums []float32, units, outputs, hidden, points, stride int, slope float32) (dSlope float32) {
	var room [2][headPoints]float32
	y, g, act := room[0][:points], room[1][:points], kernels.Swish{Slope: slope, Gain: 1}
	for u := range units {
		row := z[u*stride:][:points]
		act.Apply(y, row)
		clear(g)
		for o := range outputs {
			kernels.Axpy(g, second[o*hidden+u], dy[o*stride:][:points])
			sums[(o*hidden+u)*line] += float32(kernels.Dot(y, dy[o*stride:][:points]))
		}
		dSlope += act.Grad(row, g, row)
	}
	return dSlope
}
