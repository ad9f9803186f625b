package model

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Differences names a field's central differences at unit spacing, where x is the last axis.
// In a formula, those of each state follow the other variables.
var Differences = []string{"_xx", "_yy", "_xxyy", "_x", "_y", "_xxx", "_yyy", "_xxxx", "_yyyy"}

// Difference returns one of them as a variable.
func (a *Architecture) Difference(state int, name string) formula.Expr {
	return formula.Var(a.Variables() + state*len(Differences) + slices.Index(Differences, name))
}

// FormulaVariables counts those that a formula may use.
func (a *Architecture) FormulaVariables() int {
	return a.Variables() + min(len(a.Grid), 1)*a.States*len(Differences)
}

// passesOf returns the stencils that make a difference, one after the other. A fine one ends by
// cancelling the error that goes with the square of the spacing.
func passesOf(name string, fine bool) (passes [][9]float32) {
	add := func(down, across [3]float32) {
		var taps [9]float32
		for i := range taps {
			taps[i] = down[i/3] * across[i%3]
		}
		passes = append(passes, taps)
	}
	orders, x, y := [3][3]float32{{0, 1, 0}, {-0.5, 0, 0.5}, {1, -2, 1}}, strings.Count(name, "x"), strings.Count(name, "y")
	for done := 0; done < max(x, y); done += 2 {
		add(orders[num.Clamp(y-done, 0, 2)], orders[num.Clamp(x-done, 0, 2)])
	}
	if errors := [5]float32{0, 1. / 6, 1. / 12, 1. / 4, 1. / 6}; fine {
		add([3]float32{-errors[y], 1 + 2*errors[y], -errors[y]}, [3]float32{-errors[x], 1 + 2*errors[x], -errors[x]})
	}
	return passes
}

// Blur applies the binomial filter of five points along each axis. spare is a plane of scratch.
func (a *Architecture) Blur(plane, spare []float32) {
	taps := [9]float32{1. / 16, 1. / 8, 1. / 16, 1. / 8, 1. / 4, 1. / 8, 1. / 16, 1. / 8, 1. / 16}
	kernels.Stencil(spare, plane, a.Grid[len(a.Grid)-1], &taps)
	kernels.Stencil(plane, spare, a.Grid[len(a.Grid)-1], &taps)
}

// fieldLayer evaluates formulas at each point of a periodic grid.
type fieldLayer struct {
	params                          []nn.Param
	channels, outputs, points, side int
	sources                         []source
	forward, backward               func() *lanes.Program[float32]
}

// source is where a variable that the formulas use comes from.
type source struct {
	channel int
	passes  [][9]float32
}

// OnGrid returns a layer of formulas of scaled variables, and of weights.
func (a *Architecture) OnGrid(formulas []formula.Expr, weights []nn.Param) nn.Layer {
	l := &fieldLayer{params: weights, channels: a.Variables(), outputs: len(formulas), points: a.Points(), side: a.Grid[len(a.Grid)-1]}
	fine := a.Equation != nil && a.Equation.Fine
	all := make([]source, a.Variables())
	for j := range all {
		all[j].channel = j
	}
	for k := range a.States * len(Differences) {
		all = append(all, source{k / len(Differences), passesOf(Differences[k%len(Differences)], fine)})
	}
	formulas = num.Map(formulas, func(e formula.Expr) formula.Expr { return fused(e, &all) })
	position := make([]int, len(all))
	for j := range position {
		if slices.ContainsFunc(formulas, func(e formula.Expr) bool { return e.Uses(formula.Var(j)) }) {
			position[j], l.sources = len(l.sources), append(l.sources, all[j])
		}
	}
	// Both programs read the sources and then the seeds of a gradient, and the weights.
	compile := func(gradient bool) func() *lanes.Program[float32] {
		return sync.OnceValue(func() *lanes.Program[float32] {
			g, groups := lanes.NewGraph(), l.block()/lanes.Width
			byGroup, w := lanes.Rows(g.Input((len(l.sources)+l.outputs)*groups), groups).T(), g.Uniform(len(weights))
			return lanes.Compile[float32](g, lanes.Matrix(num.Map(byGroup, func(in []lanes.Value) []lanes.Value {
				variables := num.Map(position, func(at int) lanes.Value { return in[at] })
				out := num.Map(formulas, func(e formula.Expr) lanes.Value { return e.Trace(g, variables, w) })
				if gradient {
					return g.Gradient(out, in[len(l.sources):], slices.Concat(in[:len(l.sources)], w))
				}
				return out
			})).T().Flat())
		})
	}
	l.forward, l.backward = compile(false), compile(true)
	return l
}

// fused replaces each sum of one channel's single stencils, such as a Laplacian, by a new source.
func fused(e formula.Expr, sources *[]source) formula.Expr {
	if e.Op == formula.OpSum {
		if sum, size := stencilOf(e, *sources); size > 0 {
			*sources = append(*sources, sum)
			return formula.Product(formula.Number(size), formula.Var(len(*sources)-1))
		}
	}
	e.Args = num.Map(e.Args, func(arg formula.Expr) formula.Expr { return fused(arg, sources) })
	return e
}

// stencilOf returns a sum as size times one stencil. The size is 0 if it is none.
func stencilOf(sum formula.Expr, sources []source) (out source, size float64) {
	var taps [9]float32
	for i, term := range sum.Args {
		j, share := term.Multiple()
		if j < 0 || len(sources[j].passes) != 1 || i > 0 && sources[j].channel != out.channel {
			return out, 0
		}
		if i == 0 {
			out.channel, size = sources[j].channel, math.Abs(share)
		}
		kernels.Axpy(taps[:], float32(share/size), sources[j].passes[0][:])
	}
	return source{out.channel, [][9]float32{taps}}, size
}

// block is the number of points in one run. A short formula waits on each of its results, so
// several groups of lanes take little longer than one.
func (l *fieldLayer) block() int {
	const mostGroups = 8
	return min(mostGroups, num.CeilDiv(l.points, lanes.Width)) * lanes.Width
}

func (l *fieldLayer) Params() []nn.Param { return l.params }
func (l *fieldLayer) New() nn.Op         { return &fieldOp{fieldLayer: l, machine: l.forward().New()} }

type fieldOp struct {
	*fieldLayer
	machine, pulling *lanes.Machine[float32]
	planes           [][]float32
}

func (o *fieldOp) Load(weights []float32) { copy(o.machine.In(1), weights[:len(o.params)]) }
func (o *fieldOp) Flush(nn.Grad)          {}

func (o *fieldOp) plane(x nn.Tensor, row, channel int) []float32 {
	return x.Data[(row*x.Channels+channel)*o.points:][:o.points]
}

// differenced applies stencils to a plane, or their transposes.
func (o *fieldOp) differenced(t *nn.Tape, plane []float32, passes [][9]float32, transposed bool) []float32 {
	for _, taps := range passes {
		if transposed {
			slices.Reverse(taps[:])
		}
		next := t.Alloc(o.points)
		kernels.Stencil(next, plane, o.side, &taps)
		plane = next
	}
	return plane
}

// gather sets planes to the sources of one row.
func (o *fieldOp) gather(t *nn.Tape, x nn.Tensor, row int) {
	o.planes = o.planes[:0]
	for _, s := range o.sources {
		o.planes = append(o.planes, o.differenced(t, o.plane(x, row, s.channel), s.passes, false))
	}
}

// run fills out, as [output, point], from the planes.
func (o *fieldOp) run(m *lanes.Machine[float32], out []float32) {
	from, to, block := m.In(0), m.Out(0), o.block()
	for at := 0; at < o.points; at += block {
		n := min(block, o.points-at)
		for j, plane := range o.planes {
			copy(from[j*block:], plane[at:at+n])
		}
		m.Run()
		for j := range len(to) / block {
			copy(out[j*o.points+at:], to[j*block:][:n])
		}
	}
}

func (o *fieldOp) Forward(t *nn.Tape, x nn.Tensor) nn.Tensor {
	if t.Recording() {
		t.Push(x)
	}
	y := nn.Tensor{Data: t.Alloc(x.Rows * o.outputs * o.points), Rows: x.Rows, Channels: o.outputs}
	for row := range x.Rows {
		mark := t.Mark()
		o.gather(t, x, row)
		o.run(o.machine, y.Data[row*o.outputs*o.points:])
		t.Release(mark)
	}
	return y
}

func (o *fieldOp) Backward(t *nn.Tape, dy nn.Tensor, g nn.Grad) nn.Tensor {
	if o.pulling == nil {
		o.pulling = o.backward().New()
	}
	copy(o.pulling.In(1), o.machine.In(1))
	x := t.Pop()
	dx := nn.Tensor{Data: t.Alloc(len(x.Data)), Rows: x.Rows, Channels: o.channels}
	clear(dx.Data)
	for row := range x.Rows {
		mark := t.Mark()
		o.gather(t, x, row)
		for c := range o.outputs {
			o.planes = append(o.planes, o.plane(dy, row, c))
		}
		pulls := nn.Tensor{Data: t.Alloc((len(o.sources) + len(o.params)) * o.points)}
		o.run(o.pulling, pulls.Data)
		for j, s := range o.sources {
			kernels.Axpy(o.plane(dx, row, s.channel), 1, o.differenced(t, o.plane(pulls, 0, j), s.passes, true))
		}
		for j := 0; g.Data != nil && j < len(o.params); j++ {
			g.Data[row*g.Stride+j] += float32(kernels.Sum(o.plane(pulls, 0, len(o.sources)+j)))
		}
		t.Release(mark)
	}
	return dx
}
