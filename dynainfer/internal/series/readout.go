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
//	scaled channels = Loadings·z + noise
//
// A series holds the z of least squares in place of the channels. The states are orthogonal under the
// weights 1/Noise, so their errors are independent, and what they leave says nothing of the dynamics.
type Readout struct {
	Loadings [][]float64 `json:"loadings"` // [state, channel]
	Noise    []float64   `json:"noise"`    // variance of each channel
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

// Sound reports whether a stored readout suits so many channels.
func (r *Readout) Sound(channels int) bool {
	return len(r.Loadings) > 0 && len(r.Loadings) < channels && len(r.Noise) == channels && slices.Min(r.Noise) > 0 &&
		!slices.ContainsFunc(r.Loadings, func(own []float64) bool { return len(own) != channels || !(kernels.Dot64(own, own) > 0) })
}

// Show appends the scaled channels of some states, or their rates for those of the states.
func (r *Readout) Show(dst []float32, states []float32) []float32 {
	for c := range r.Noise {
		sum := 0.0
		for j, own := range r.Loadings {
			sum += own[c] * float64(states[j])
		}
		dst = append(dst, float32(sum))
	}
	return dst
}

// Projector finds the states behind rows of sensors, for one goroutine.
type Projector struct {
	*Readout
	// Spare is the part of each channel's noise that the states do not take up.
	Spare []float64
	// Of the last row: its states, the channels that they give, and what they leave of each. NaN is unknown.
	States, Fitted, Left []float64

	weighted    [][]float64 // Loadings/Noise
	information []float64   // of each state, from a whole row
	row, used   []float64
	dropped     []int
	normal      kernels.Matrix64
}

// NewProjector returns one.
func (r *Readout) NewProjector() *Projector {
	take := func(n int) []float64 { return make([]float64, n) }
	channels := len(r.Noise)
	p := &Projector{Readout: r, Spare: slices.Clone(r.Noise), States: take(len(r.Loadings)), Fitted: take(channels), Left: take(channels), row: take(channels), used: take(channels)}
	for _, own := range r.Loadings {
		weighted := num.Map(num.UpTo(channels), func(c int) float64 { return own[c] / r.Noise[c] })
		information := kernels.Dot64(own, weighted)
		for c, v := range own {
			p.Spare[c] = max(p.Spare[c]-v*v/information, 0)
		}
		p.weighted, p.information = append(p.weighted, weighted), append(p.information, information)
	}
	return p
}

// Read is Project for a row in the user's units.
func (p *Projector) Read(sc *Scaling, values []float64) {
	for c, v := range values {
		if p.row[c] = sc.State(v, c); sc.Sensors != nil && sc.Sensors[c].Censors(v) {
			p.row[c] = math.NaN()
		}
	}
	p.Project(p.row)
}

// Project sets States and Left from scaled values. It does without those that the others contradict,
// the worst first.
func (p *Projector) Project(row []float64) {
	p.dropped = p.dropped[:0]
	for c, v := range row {
		if p.used[c] = v; math.IsNaN(v) {
			p.used[c], p.dropped = 0, append(p.dropped, c)
		}
	}
	for most := len(p.dropped) + num.CeilDiv(len(row)-len(p.dropped), tuning.SpikesOneIn); ; {
		p.solve()
		clear(p.Fitted)
		for j, own := range p.Loadings {
			kernels.Axpy64(p.Fitted, p.States[j], own)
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
		p.Read(sc, tr.States[int(sample)*sc.Channels:][:sc.Channels])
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
