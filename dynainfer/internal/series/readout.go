package series

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Readout says how many sensors show a few states z, of unit variance:
//
//	scaled channels = Loadings·z + curves + noise
//
// A series holds the z of least squares in place of the channels. The states are orthogonal under its
// weights, so their errors are independent, and what they leave says nothing of the dynamics.
type Readout struct {
	Loadings [][]float64 `json:"loadings"` // [state, channel]
	Noise    []float64   `json:"noise"`    // variance of each channel
	Curves   *Curves     `json:"curves,omitempty"`
}

// States counts the channels of a series that are measured.
func (sc *Scaling) States() int {
	if sc.Readout != nil {
		return len(sc.Readout.Loadings)
	}
	return sc.Channels
}

// Ranges counts the values in Low and High. Under a readout, those of its states follow the channels'.
func (sc *Scaling) Ranges() int {
	if sc.Readout != nil {
		return sc.Channels + sc.States()
	}
	return sc.Channels
}

// Direct returns the scaling without its readout.
func (sc *Scaling) Direct() *Scaling {
	out := *sc
	out.Readout, out.Low, out.High = nil, sc.Low[:sc.Channels], sc.High[:sc.Channels]
	return &out
}

// Sound reports whether a stored readout suits its scaling.
func (r *Readout) Sound(sc *Scaling) bool {
	return len(r.Loadings) > 0 && len(r.Loadings) < sc.Channels && len(r.Noise) == sc.Channels && slices.Min(r.Noise) > 0 && (r.Curves == nil || r.Curves.sound(sc)) &&
		!slices.ContainsFunc(r.Loadings, func(own []float64) bool { return len(own) != sc.Channels || !(kernels.Dot64(own, own) > 0) })
}

// Projector finds the states behind rows of sensors, for one goroutine.
type Projector struct {
	*Readout
	// Spare is the part of each channel's noise that the states do not take up.
	Spare []float64
	// Of the last row: its states, the channels that they give, and what they leave of each. NaN is unknown.
	States, Fitted, Left []float64

	weighted    [][]float64 // Loadings, over the variances that count as noise
	information []float64   // of each state, from a whole row
	row, used   []float64
	terms, bent []float64 // of the curves, and their sum in each channel
	inputs      []float32
	dropped     []int
	normal      kernels.Matrix64
}

// NewProjector returns one.
func (r *Readout) NewProjector() *Projector {
	take := func(n int) []float64 { return make([]float64, n) }
	channels := len(r.Noise)
	p := &Projector{Readout: r, Spare: slices.Clone(r.Noise), States: take(len(r.Loadings)), Fitted: take(channels), Left: take(channels), row: take(channels), used: take(channels), bent: take(channels)}
	variances := slices.Clone(r.Noise)
	if r.Curves != nil {
		floats.Add(variances, r.Curves.Variances)
	}
	for _, own := range r.Loadings {
		weighted := num.Map(num.UpTo(channels), func(c int) float64 { return own[c] / variances[c] })
		information := kernels.Dot64(own, weighted)
		for c, v := range own {
			p.Spare[c] = max(p.Spare[c]-r.Noise[c]*v*weighted[c]/information, 0)
		}
		p.weighted, p.information = append(p.weighted, weighted), append(p.information, information)
	}
	return p
}

// fit sets Fitted from States.
func (p *Projector) fit(inputs []float32) {
	if clear(p.bent); p.Curves != nil {
		p.terms = p.Curves.terms(p.terms, p.States, inputs)
		for j, v := range p.terms {
			kernels.Axpy64(p.bent, v, p.Curves.Weights[j])
		}
	}
	copy(p.Fitted, p.bent)
	for j, own := range p.Loadings {
		kernels.Axpy64(p.Fitted, p.States[j], own)
	}
}

// Show appends the scaled channels of some states and scaled inputs.
func (p *Projector) Show(dst, states, inputs []float32) []float32 {
	kernels.Widen(p.States, 1, states[:len(p.States)])
	p.fit(inputs)
	for _, v := range p.Fitted {
		dst = append(dst, float32(v))
	}
	return dst
}

// Rates returns those of the scaled channels, where the states have the given rates and the inputs stay level.
func (p *Projector) Rates(states, rates, inputs []float32) []float32 {
	const nudge = 1e-5
	out := make([]float64, len(p.Fitted))
	for _, side := range []float64{-nudge, nudge} {
		for j := range p.States {
			p.States[j] = float64(states[j]) + side*float64(rates[j])
		}
		p.fit(inputs)
		kernels.Axpy64(out, 0.5/side, p.Fitted)
	}
	return num.Convert[float32](out)
}

// Read is Project for a sample of a trajectory.
func (p *Projector) Read(sc *Scaling, tr *Trajectory, sample int) {
	p.inputs = p.inputs[:0]
	for j, v := range tr.Inputs[sample*sc.Inputs:][:sc.Inputs] {
		p.inputs = append(p.inputs, sc.Input(v, j))
	}
	for c, v := range tr.States[sample*sc.Channels:][:sc.Channels] {
		if p.row[c] = sc.State(v, c); sc.Sensors != nil && sc.Sensors[c].Censors(v) {
			p.row[c] = math.NaN()
		}
	}
	p.Project(p.row, p.inputs)
}

// Project sets States and Left from scaled values. It does without those that the others contradict,
// the worst first. Nothing is known to be left where an input that the curves read is missing.
func (p *Projector) Project(row []float64, inputs []float32) {
	p.dropped = p.dropped[:0]
	for c, v := range row {
		if p.used[c] = v; math.IsNaN(v) {
			p.used[c], p.dropped = 0, append(p.dropped, c)
		}
	}
	for most := len(p.dropped) + num.CeilDiv(len(row)-len(p.dropped), tuning.SpikesOneIn); ; {
		p.solve()
		p.fit(inputs)
		// Over a whole row the curves cancel in the states, but not over a part.
		for pass := 0; pass < tuning.CurvePasses && p.Curves != nil && len(p.dropped) > 0 && !math.IsNaN(p.bent[0]); pass++ {
			floats.SubTo(p.used, row, p.bent)
			for _, c := range p.dropped {
				p.used[c] = 0
			}
			p.solve()
			p.fit(inputs)
		}
		floats.SubTo(p.Left, row, p.Fitted)
		worst, size := num.Absent, float64(tuning.SensorSpike)
		for c := range row {
			if own := math.Abs(p.Score(c)); own > size && math.Abs(p.Left[c]) > tuning.OutlierSize && !slices.Contains(p.dropped, c) {
				worst, size = c, own
			}
		}
		if worst == num.Absent || len(p.dropped) == most {
			break
		}
		p.used[worst], p.dropped = 0, append(p.dropped, worst)
	}
	for j, n := 0, len(p.States); j < n && len(p.dropped) > 0; j++ {
		variance := 0.0
		for i := range n {
			variance += num.Square(p.normal.Row(i)[n+j])
		}
		if !(variance*p.information[j] < tuning.UnknownState) {
			p.States[j] = math.NaN()
		}
	}
}

// Score is what is left of a channel, in deviations. It is NaN for one that no other can check.
func (p *Projector) Score(c int) float64 {
	if p.Spare[c] < tuning.CheckedShare*p.Noise[c] {
		return math.NaN()
	}
	return p.Left[c] / math.Sqrt(p.Spare[c])
}

// solve sets States. If any channel is dropped, it leaves in normal the factor U and then U⁻ᵀ.
func (p *Projector) solve() {
	n := len(p.States)
	for j, own := range p.weighted {
		if p.States[j] = kernels.Dot64(own, p.used); len(p.dropped) == 0 {
			p.States[j] /= p.information[j]
		}
	}
	if len(p.dropped) == 0 {
		return
	}
	const ridge = 1e-6 // well above the rounding of what is taken away
	p.normal = num.ZeroMatrix(p.normal, n, 2*n)
	for i := range n {
		row := p.normal.Row(i)
		row[i], row[n+i] = (1+ridge)*p.information[i], 1
		for j := i; j < n; j++ {
			for _, c := range p.dropped {
				row[j] -= p.weighted[i][c] * p.Loadings[j][c]
			}
		}
	}
	u := p.normal.Slice(0, 0, n, n)
	if !linalg.Cholesky(nil, u) {
		num.Fill(p.States, math.NaN())
		return
	}
	linalg.SolveTransposed(u, p.normal.Slice(0, n, n, n))
	linalg.SolveTransposed(u, num.Matrix(p.States, n, 1))
	linalg.Solve(u, p.States)
}

// Projector returns the builder's own, for a scaling that has a readout.
func (b *Builder) Projector() *Projector {
	if b.projector == nil || b.projector.Readout != b.Scaling.Readout {
		b.projector = b.Scaling.Readout.NewProjector()
	}
	return b.projector
}

// project is scaleStates under a readout.
func (b *Builder) project(s *Series, tr *Trajectory) {
	sc, p := b.Scaling, b.Projector()
	num.Fill(s.X, num.Missing)
	var squares, usual float64
	for knot, sample := range s.Sample {
		if sample == num.Absent {
			continue
		}
		p.Read(sc, tr, int(sample))
		for j, v := range p.States {
			s.Row(s.X, knot)[j] = float32(num.Clamp(v, -largest, largest))
		}
		for c, v := range p.Left {
			if !math.IsNaN(v) {
				limit := tuning.StrayRemainder*p.Spare[c] + tuning.ReadoutLeftover
				squares, usual = squares+min(v*v, tuning.StrayRemainder*limit), usual+limit
			}
		}
	}
	s.Observed, s.Stray = countMeasured(s.X), squares > usual
}
