package nn

import (
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// ConvNet returns the paper's convolutional network: four circular convolutions of
// 3×3 taps (3 on a grid of one axis) with [Swish] between them, and the output
// multiplied by scale. Its parameters are l0.w, l0.b, a0.beta, and so on to l3.b.
func ConvNet(in, out, width int, grid []int, scale float32) Layer {
	if min(in, out, width) < 1 {
		panic(fmt.Sprintf("nn: a convolution needs channels, not %d, %d and %d", in, width, out))
	}
	c := &convNet{plane: newPlane(grid), in: in, out: out, hidden: width, scale: scale}
	c.winograd = kernels.NewWinograd(c.height, c.width, width)
	channels := []int{in, width, width, width, out}
	for i := range c.offsets {
		name, fanIn := fmt.Sprint("l", i), channels[i]*c.taps()
		shape := []int{channels[i+1], channels[i], 3, 3}[:2+c.axes()]
		c.offsets[i].weights = Size(c.params)
		c.params = append(c.params, Param{Name: name + ".w", Shape: shape, Role: Weight, FanIn: fanIn})
		c.offsets[i].bias = Size(c.params)
		c.params = append(c.params, Param{Name: name + ".b", Shape: shape[:1], Role: Bias, FanIn: fanIn})
		if c.offsets[i].beta = Size(c.params); i < hiddenLayers {
			c.params = append(c.params, Swish.params(fmt.Sprint("a", i))...)
		}
	}
	return c
}

const hiddenLayers = 3

// convNet keeps its hidden fields as [point, channel], so that every loop over
// them fills its vectors, whatever the grid.
type convNet struct {
	plane
	in, out, hidden int
	scale           float32
	winograd        *kernels.Winograd
	params          []Param
	offsets         [hiddenLayers + 1]struct{ weights, bias, beta int }
}

func (c *convNet) Params() []Param { return slices.Clone(c.params) }

func (c *convNet) New() Op {
	return &convOp{
		convNet: c,
		first:   newThinConv(c.plane, c.in, c.hidden),
		last:    newThinConv(c.plane, c.out, c.hidden),
		wide:    [2]wideConv{newWideConv(c), newWideConv(c)},
		outBias: make([]float32, c.out),
	}
}

type convOp struct {
	*convNet
	first, last thinConv // the last layer is the transpose of a thinConv
	wide        [2]wideConv
	acts        [hiddenLayers]loadedActivation
	outBias     []float32
	pending     bool // there is a gradient to flush
}

// eachLastWeight pairs the last layer's weights with the rows and columns of its thinConv.
func (c *convOp) eachLastWeight(visit func(param, row, col int)) {
	taps, param := c.taps(), c.offsets[hiddenLayers].weights
	for o := range c.out {
		for h := range c.hidden {
			for tap := range taps {
				visit(param, (o+1)*taps-1-tap, h)
				param++
			}
		}
	}
}

func (c *convOp) Load(weights []float32) {
	for i := range c.acts {
		c.acts[i] = Swish.load(weights[c.offsets[i].beta:])
	}
	rows := c.in * c.taps()
	kernels.Transpose(c.first.weights.Slice(0, 0, rows, c.hidden), matrix(weights, c.hidden, rows))
	copy(c.first.weights.Row(rows), weights[c.offsets[0].bias:])
	for i := range c.wide {
		c.wide[i].load(weights[c.offsets[i+1].weights:])
	}
	c.eachLastWeight(func(param, row, col int) { c.last.weights.Data[row*c.hidden+col] = c.scale * weights[param] })
	kernels.Scale(c.outBias, c.scale, weights[c.offsets[hiddenLayers].bias:][:c.out])
}

// Forward records the input, and the values before the second and third
// activations. The rest is quicker to compute again than to fetch from memory.
func (c *convOp) Forward(t *Tape, x Tensor) Tensor {
	c.check(x, c.in)
	y, size := t.like(x, c.out), c.points()*c.hidden
	var saved [2]Tensor
	if t.record {
		saved = [2]Tensor{t.like(x, c.hidden), t.like(x, c.hidden)}
		t.Push(x)
		t.Push(saved[0])
		t.Push(saved[1])
	}
	defer t.Release(t.Mark())
	fields := [2][]float32{t.Alloc(size), t.Alloc(size)}
	for r := range x.Rows {
		mark, h := t.Mark(), fields[0]
		c.first.expand(h, c.first.patches(t, x.sample(r)))
		c.acts[0].Apply(h, h)
		t.Release(mark)
		for i := range c.wide {
			z, next := fields[1-i], fields[1-i]
			if t.record {
				z, next = saved[i].sample(r), h
			}
			c.wide[i].forward(t, z, h)
			h = next
			c.acts[i+1].Apply(h, z)
		}
		c.last.contract(t, y.sample(r), h, c.outBias)
	}
	return y
}

func (c *convOp) Backward(t *Tape, dy Tensor, g Grad) Tensor {
	third, second, x := t.Pop(), t.Pop(), t.Pop()
	dx := t.like(x, c.in)
	for r := range x.Rows {
		c.backwardSample(t, dx.sample(r), dy.sample(r), x.sample(r), second.sample(r), third.sample(r), g.row(r))
		if g.Stride != 0 {
			c.Flush(g.row(r))
		}
	}
	return dx
}

func (c *convOp) backwardSample(t *Tape, dx, dy, x, second, third []float32, g Grad) {
	defer t.Release(t.Mark())
	d, dNext := t.Alloc(len(third)), t.Alloc(len(third))
	// activated returns a layer's input, which only the gradient of its weights needs.
	var input []float32
	activated := func(layer int, z []float32) []float32 {
		if input != nil {
			c.acts[layer].Apply(input, z)
		}
		return input
	}
	if g.Data != nil {
		input, c.pending = t.Alloc(len(third)), true
		for o := range c.out {
			g.Data[c.offsets[hiddenLayers].bias+o] += c.scale * float32(kernels.Sum(dy[o*c.points():][:c.points()]))
		}
	}
	throughActivation := func(layer int, d, z []float32) {
		c.acts[layer].backward(d, d, z, 1, Grad{Data: g.From(c.offsets[layer].beta).Data})
	}

	mark := t.Mark()
	patches := c.last.patches(t, dy)
	c.last.addGradient(patches, activated(2, third))
	c.last.expand(d, patches)
	t.Release(mark)
	throughActivation(2, d, third)
	c.wide[1].backward(t, dNext, d, activated(1, second))
	throughActivation(1, dNext, second)

	patches, first := c.first.patches(t, x), t.Alloc(len(third))
	c.first.expand(first, patches)
	c.wide[0].backward(t, d, dNext, activated(0, first))
	throughActivation(0, d, first)
	if g.Data != nil {
		c.first.addGradient(patches, d)
	}
	t.Release(mark)
	c.first.contract(t, dx, d, nil)
}

func (c *convOp) Flush(g Grad) {
	if !c.pending || g.Data == nil {
		return
	}
	c.pending = false
	rows := c.in * c.taps()
	for h := range c.hidden {
		for row := range rows {
			g.Data[h*rows+row] += c.first.grad.Data[row*c.hidden+h]
		}
	}
	kernels.Axpy(g.Data[c.offsets[0].bias:][:c.hidden], 1, c.first.grad.Row(rows))
	for i := range c.wide {
		c.wide[i].flush(g.Data[c.offsets[i+1].weights:])
	}
	c.eachLastWeight(func(param, row, col int) { g.Data[param] += c.scale * c.last.grad.Data[row*c.hidden+col] })
	clear(c.first.grad.Data)
	clear(c.last.grad.Data)
}
