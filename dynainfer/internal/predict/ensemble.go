package predict

import (
	"math"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/kernels"
)

const members = flow.Members

// draws holds normal scores for the members of every ensemble, so that a band does not
// depend on what else was asked. Within each set of members−1 they have exactly zero
// mean, unit variance and no correlation, which makes a linear model's band exact.
var draws = sync.OnceValue(func() (all [][]float32) {
	const sets = 32
	rng := num.Stream(0, num.ForBands)
	for range sets {
		basis := num.AppendOrthonormal(nil, num.Filled(members, 1.0))
		for len(basis) < members {
			basis = num.AppendOrthonormal(basis, num.Map(basis[0], func(float64) float64 { return rng.NormFloat64() }))
		}
		for _, direction := range basis[1:] {
			all = append(all, num.Map(direction, func(v float64) float32 { return float32(v * math.Sqrt(members)) }))
		}
	}
	return all
})

// ensemble is one worker's. Its members draw the prefix's states, the model's error in
// each step and, where it is in doubt, the code.
type ensemble struct {
	state, before []float32           // [channel, member]
	owns          map[int][][]float32 // the members' parameters, by environment
	draws         [][]float32
	codes, drawn  int // draws that the code takes, and that are used so far
}

// draw adds to a channel the next scores, times a deviation.
func (e *ensemble) draw(c int, deviation float64) {
	// When the table comes round again, random signs keep the repeats from adding up.
	if e.drawn >= len(e.draws) && num.Mix(uint64(e.drawn))>>63 == 1 {
		deviation = -deviation
	}
	kernels.Axpy(e.state[c*members:][:members], float32(deviation), e.draws[e.drawn%len(e.draws)])
	e.drawn++
}

// forecast sets a component's mean and deviation along a timeline.
func (e *ensemble) forecast(w *flow.Worker, b *bands, c *component, line *series.Series, follows bool) {
	m, noise := b.under, b.under.Loss.Noise()
	e.draws, e.codes = draws(), m.Code
	e.state, e.before = num.Resized(e.state, line.Size*members), num.Resized(e.before, line.Size*members)
	if e.owns[c.own] == nil {
		e.owns[c.own] = e.drawCodes(b, c.own)
	}
	w.LoadMembers(m.Dynamics, e.owns[c.own])
	next := 0 // knot of the timeline
	advance := func(until int) {
		for ; next < until; next++ {
			copy(e.before, e.state)
			w.AdvanceMembers(e.state, line, next-1)
			for j := range line.Size {
				// Errors that come in runs add up faster than independent ones.
				e.draw(j, math.Sqrt(c.prefix.Factor(noise, j, c.mean[(next-1)*line.Size+j])*noise.Process(j, line.DT[next-1])/m.Calibration.Discount))
				b.bounds[c.env].reach.Keep(j, e.state[j*members:][:members], e.before[j*members:])
				mean, variance := moments(e.state[j*members:][:members])
				c.set(next*line.Size+j, mean, variance+c.prefix.Factor(noise, j, mean)*noise.Measurement[j])
			}
		}
	}
	for knot, from := range sharedKnots(line, &c.prefix.Series) {
		if knot > 0 && !follows {
			break
		}
		advance(knot)
		e.restart(c, from)
		for j, z := range c.prefix.Row(c.prefix.Z, from) {
			c.set(knot*line.Size+j, z, c.doubts[from*line.Size+j]+c.prefix.Factor(noise, j, z)*noise.Measurement[j])
		}
		next++
	}
	advance(len(line.Sample))
}

func (c *component) set(cell int, mean float32, variance float64) {
	c.mean[cell], c.deviation[cell] = mean, float32(math.Sqrt(variance))
}

// moments works about the first value, since the spread may be tiny beside the mean.
func moments(values []float32) (mean float32, variance float64) {
	var sums, squares [4]float32
	for i := 0; i+4 <= len(values); i += 4 {
		a, b, c, d := values[i]-values[0], values[i+1]-values[0], values[i+2]-values[0], values[i+3]-values[0]
		sums, squares = [4]float32{sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d}, [4]float32{squares[0] + a*a, squares[1] + b*b, squares[2] + c*c, squares[3] + d*d}
	}
	n := float32(len(values))
	off := (sums[0] + sums[1] + sums[2] + sums[3]) / n
	return values[0] + off, float64(max((squares[0]+squares[1]+squares[2]+squares[3])/n-off*off, 0))
}

// restart draws the members from the estimate of a knot of the prefix.
func (e *ensemble) restart(c *component, knot int) {
	d := c.prefix.Size
	for j, z := range c.prefix.Row(c.prefix.Z, knot) {
		num.Fill(e.state[j*members:][:members], z)
	}
	if e.drawn = e.codes; knot < c.prefix.Intervals() {
		for j := range d {
			e.draw(j, math.Sqrt(c.doubts[knot*d+j]))
		}
		return
	}
	root := c.covariance.Root()
	for i := range d {
		for j := i; j < d; j++ {
			e.draw(j, root.Row(i)[j])
			e.drawn--
		}
		e.drawn++
	}
}

// drawCodes returns the parameters of each member, or of all alike.
func (e *ensemble) drawCodes(b *bands, env int) [][]float32 {
	doubt := b.Model.Calibration.Scatter
	if b.under.doubts != nil {
		doubt = b.under.doubts[env]
	}
	if doubt == nil {
		return [][]float32{b.under.OwnPart(env)}
	}
	root := doubt.Root()
	return num.Map(num.UpTo(members), func(member int) []float32 {
		own := append([]float32(nil), b.under.OwnPart(env)...)
		for i := range root.Rows {
			for j, entry := range root.Row(i) {
				own[j] += e.draws[i][member] * float32(entry)
			}
		}
		return own
	})
}
