package terms

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Starts yields stated equations, centred on values from which to fit them, the most promising
// first. With each comes the trial, with the unmeasured states that go with those values. Many
// draws are each fitted to all environments together, by finite differences or else by shooting.
func Starts(e *loss.Engine, t *train.Trial, b *formula.Bound, rng *rand.Rand) iter.Seq2[*model.Equation, *train.Trial] {
	units, sizes := model.UnitsOf(t.Scaling), []float64{1, 1, t.Scaling.TimeUnit}
	for j, scale := range t.Scaling.Scale {
		sizes = append(sizes, units.Values[j].Eval(num.Filled(len(units.Values), 1.0), nil), scale)
	}
	draws := num.Map(num.UpTo(tuning.Draws), func(i int) *draw { return newDraw(b.Parameters, sizes, t.Scaling.TimeUnit, i, rng) })
	s := newShooting(e, t, b)
	shoots := len(b.Hidden)+len(b.Starts)+len(b.Readouts) > 0
	switch {
	case s == nil:
		draws = nil
	case shoots:
		for i, d := range draws {
			starts := num.Map(s.unknown, func(state int) formula.Declared { return formula.Declared{Values: b.Guesses[state]} })
			d.values = append(d.values, slices.Repeat(newDraw(starts, sizes, t.Scaling.TimeUnit, i, rng).values, len(s.tracks))...)
		}
		draws = s.fit(draws, b.Parameters)
	default:
		program, points := compileDifferences(b, units), differences(t)
		e.Each(len(draws), func(_ *flow.Worker, i int) {
			m := matching{program.New(), points, t.Arch.States}
			draws[i].descend(m.normal, b.Parameters, true, tuning.DrawSteps)
			draws[i].descend(m.normal, b.Parameters, false, tuning.DrawSteps)
		})
	}
	return func(yield func(*model.Equation, *train.Trial) bool) {
		for _, d := range ranked(draws) {
			eq, from := model.Stating(b, units), t
			if shoots {
				eq.Units, from = s.follow(d.values)
			}
			for i, p := range b.Parameters {
				eq.Parameters = append(eq.Parameters, p.At(d.values[i]))
				eq.Parameters[i].Scale = max(eq.Parameters[i].Scale, d.reach[i])
			}
			if !yield(eq, from) {
				return
			}
		}
	}
}

// ranked returns the distinct optima, the best first. They are rough, so near ties go to the
// earlier draw, which is the plainer.
func ranked(draws []*draw) []*draw {
	best := math.Inf(1)
	for _, d := range draws {
		best = min(best, d.squares)
	}
	slices.SortStableFunc(draws, func(a, b *draw) int { return cmp.Compare(a.rank(best), b.rank(best)) })
	return slices.CompactFunc(draws, func(a, b *draw) bool { return math.Abs(a.squares/b.squares-1) < tuning.SameOptimum })
}

type draw struct {
	values, guess []float64 // the parameters, and then any starts; now and at first
	parameters    int
	// reach is a change of each parameter that would show in the errors. One that has come out
	// near 0 has no other scale by which to move.
	reach   []float64
	squares float64
}

// rank counts negative values against a draw, since most laws are written without any.
func (d *draw) rank(best float64) float64 {
	rank := max(d.squares/best, 1+tuning.TiedOptimum)
	for _, v := range d.values[:d.parameters] {
		if v < 0 {
			rank += tuning.TiedOptimum
		}
	}
	return rank
}

// newDraw takes the values that were stated. Others are 1 or a typical rate in the first
// draws, and then products of the data's sizes.
func newDraw(parameters []formula.Declared, sizes []float64, timeUnit float64, number int, rng *rand.Rand) *draw {
	size := func() float64 {
		return math.Pow(cmp.Or(math.Abs(sizes[rng.IntN(len(sizes))]), 1), float64(rng.IntN(3)-1))
	}
	return &draw{parameters: len(parameters), values: num.Map(parameters, func(p formula.Declared) float64 {
		v := size() * size() * math.Exp(rng.NormFloat64())
		switch {
		case p.Values != nil:
			v = p.Values[number%len(p.Values)]
		case p.Low != nil && p.High != nil:
			v = *p.Low + (*p.High-*p.Low)*rng.Float64()
		case number < 2:
			v = math.Pow(timeUnit, -float64(number))
		case p.High != nil && *p.High <= 0 || p.Low == nil && number >= tuning.Draws*3/4 && rng.IntN(3) == 0:
			v = -v
		}
		return p.At(v).Centre
	})}
}

// differences returns blocks of [variables | rates] as a machine takes them. A rate is taken
// over enough knots to show through the noise, and the variables are their mean there.
func differences(t *train.Trial) (blocks [][]float32) {
	d, inputs, reach := t.Arch.States, t.Arch.Inputs, 1
	if n := t.Loss.Noise(); math.Sqrt(slices.Max(n.Measurement)) > tuning.SlopeNoise*n.Step {
		reach = tuning.NoisyReach
	}
	var points [][]float32
	for i := range t.Tracks {
		s := &t.Tracks[i].Series
		n := min(reach, max(1, s.Intervals()/tuning.NoisyReach/tuning.NoisyReach))
		for first := 0; first+n <= s.Intervals(); first += n {
			point, span := make([]float32, 2*d+inputs), float32(kernels.Sum(s.DT[first:][:n]))
			if slices.Contains(s.DT[first:][:n], 0) {
				continue
			}
			for k := first; k < first+n; k++ {
				for _, knot := range []int{k, k + 1} {
					kernels.Axpy(point[:d], s.DT[k]/span/2, s.Row(s.Z, knot))
					kernels.Axpy(point[d:][:inputs], s.DT[k]/span/2, s.U[knot*inputs:][:inputs])
				}
			}
			kernels.Axpy(point[d+inputs:], 1/span, s.Row(s.Z, first+n))
			kernels.Axpy(point[d+inputs:], -1/span, s.Row(s.Z, first))
			points = append(points, point)
		}
	}
	for i := 0; points != nil && i < tuning.DifferencePoints; i++ {
		if i%lanes.Width == 0 {
			blocks = append(blocks, make([]float32, (2*d+inputs)*lanes.Width))
		}
		for j, v := range points[i*len(points)/tuning.DifferencePoints] {
			blocks[i/lanes.Width][j*lanes.Width+i%lanes.Width] = v
		}
	}
	return blocks
}

// compileDifferences returns a program of each state's error, and its slopes in the
// parameters, as [parameter | error, state].
func compileDifferences(b *formula.Bound, units model.Units) *lanes.Program[float32] {
	g, variables := lanes.NewGraph(), len(units.Values)
	point, values := g.Input(variables+len(b.Rates)), g.Uniform(len(b.Parameters))
	var errors []lanes.Value
	for c, rate := range b.Rates {
		errors = append(errors, g.Sub(formula.Product(units.Gains[c], rate.Substitute(units.Values, nil)).Trace(g, point, values), point[variables+c]))
	}
	return lanes.Compile[float32](g, append(lanes.Matrix(g.Jacobian(errors, values)).T().Flat(), errors...))
}

// matching fits rates to finite differences.
type matching struct {
	machine *lanes.Machine[float32]
	points  [][]float32
	states  int
}

// normal returns the curvature, of which the upper triangle counts, the gradient and the squares.
type normal func(values []float64) (h cluster.Square, gradient []float64, squares float64)

func (m matching) normal(values []float64) (h cluster.Square, gradient []float64, squares float64) {
	n := len(values)
	copy(m.machine.In(1), num.Convert[float32](values))
	columns, products := num.Matrix(m.machine.Out(0), n+1, m.states*lanes.Width), num.ZeroMatrix(kernels.Matrix{}, n+1, n+1)
	for _, block := range m.points {
		copy(m.machine.In(0), block)
		m.machine.Run()
		kernels.MulTransBAdd(products, columns, columns)
	}
	if !num.Finite(kernels.Sum(products.Data)) {
		return nil, nil, math.Inf(1)
	}
	for i := range n {
		h = append(h, num.Convert[float64](products.Row(i)[:n])...)
	}
	return h, num.Convert[float64](products.Row(n)[:n]), float64(products.Row(n)[n])
}

// descend takes steps of Levenberg-Marquardt. Those in logarithms keep the parameters' signs, and
// cross orders of magnitude quickly.
func (d *draw) descend(at normal, parameters []formula.Declared, logarithms bool, steps int) {
	const longest, leastDamping = 2, 1e-6
	if d.guess == nil {
		d.guess = d.values
	}
	h, gradient, squares := at(d.values)
	for step, damping, n := 0, 1.0, len(d.values); step < steps && h != nil; step++ {
		damped := slices.Clone(h)
		for i := range n {
			size := math.Abs(d.values[i])
			if !logarithms { // or a value that shrank towards 0 could never cross it
				size = max(size, math.Abs(d.guess[i]))
			}
			damped[i*n+i] += damping*h[i*n+i] + leastDamping*squares/cmp.Or(size*size, 1)
		}
		inverse, _ := damped.Inverse()
		values := inverse.Apply(gradient)
		for i, v := range d.values {
			if values[i] = v - values[i]; i >= len(parameters) {
				continue
			}
			if logarithms && v != 0 {
				values[i] = v * math.Exp(num.Clamp(values[i]/v-1, -longest, longest))
			}
			values[i] = parameters[i].At(values[i]).Centre
		}
		nextH, nextGradient, next := at(values)
		if damping *= tuning.DampingRise; next < squares {
			settled := next > (1-tuning.SameOptimum/10)*squares && damping < 1
			d.values, h, gradient, squares, damping = values, nextH, nextGradient, next, max(damping/tuning.DampingRise/tuning.DampingFall, leastDamping)
			if settled {
				break
			}
		}
	}
	d.squares, d.reach = squares, make([]float64, d.parameters)
	for i := 0; h != nil && i < d.parameters; i++ {
		if reach := tuning.BoundMargin * math.Sqrt(squares/h[i*len(d.values)+i]); reach > 0 {
			d.reach[i] = min(reach, math.Abs(d.guess[i]))
		}
	}
}
