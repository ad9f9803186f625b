package loss

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
)

// Live is the likelihood's filter on a series that is still being recorded. It is the
// extended Kalman filter: each step is linearised at the estimate that the past gives.
type Live struct {
	Z []float32
	// memory holds the last measurement less Z, its variance, and the smoother's carry.
	// Under the diagonal filter it holds each P, each 1/√S, and the innovations.
	memory   []float64
	diagonal bool
}

// Start sets the filter to one sample, and forgets all before it.
func (l *Live) Start(x []float32, n *Noise) {
	d := len(x)
	size, variances := 3*d+d*d, d
	if l.diagonal = n.Diagonal; l.diagonal {
		size, variances = 3*d, 0
	}
	l.Z, l.memory = num.Zeroed(l.Z, d), num.Zeroed(l.memory, size)
	for c, v := range x {
		if l.memory[variances+c] = tuning.VagueVariance; !num.IsMissing(v) {
			l.Z[c], l.memory[variances+c] = v, n.shapeAt(c, v)*n.Measurement[c]
		}
	}
}

// Copy makes l like another.
func (l *Live) Copy(from *Live) {
	l.Z, l.memory = append(l.Z[:0], from.Z...), append(l.memory[:0], from.memory...)
}

// Innovations returns the whitened errors of the last step.
func (l *Live) Innovations() []float64 { return l.memory[len(l.memory)-len(l.Z):] }

// Surprise takes errors that are whitened as the innovations are. Channel c then lies
// pull/precision above what the past and the other channels suggest, with variance 1/precision.
func (l *Live) Surprise(white []float64, c int) (pull, precision float64) {
	d := len(l.Z)
	if l.diagonal {
		return -l.memory[d+c] * white[c], num.Square(l.memory[d+c])
	}
	for i := c; i < len(white); i++ {
		entry := l.memory[2*d+i*d+c]
		pull, precision = pull+entry*white[i], precision+entry*entry
	}
	return -pull, precision
}

// LiveStep is one interval for one filter.
type LiveStep struct {
	Filter *Live
	Series *series.Series
	At     int // the interval
	Misfit
}

// Stepper advances filters, with one in each lane.
type Stepper struct {
	smoother   smooth.Smoother
	batch      flow.Batch
	transition num.Lanes[float32]
	carried    num.Lanes[float64]
	parts      [lanes.Width]series.Series
	list       []*series.Series
}

// Advance takes the steps under one environment. A filter that overflows starts again.
func (s *Stepper) Advance(w *flow.Worker, dynamics *model.Dynamics, env int, n *Noise, steps []LiveStep) {
	d, owns := dynamics.Arch.States, [][]float32{dynamics.OwnPart(env)}
	for block := range slices.Chunk(steps, lanes.Width) {
		s.list = s.list[:0]
		for lane, step := range block {
			s.parts[lane] = step.Series.Part(step.At, step.At+1)
			s.parts[lane].Z, s.list = step.Filter.Z, append(s.list, &s.parts[lane])
		}
		s.batch.Set(s.list)
		if n.Diagonal {
			w.Changes(&s.transition, dynamics, owns, &s.batch)
			for lane := range block {
				s.correct(lane, &block[lane], n)
			}
			continue
		}
		w.Transitions(&s.transition, dynamics, owns, &s.batch)
		s.smoother.Reset(d, 1, len(block))
		s.carried.Resize(1, d*d+d, len(block))
		for lane, step := range block {
			s.read(lane, step.Filter, n)
		}
		s.smoother.Continue(&s.transition, true, &s.carried)
		for lane := range block {
			step := &block[lane]
			l := step.Filter
			if step.Squares, step.LogDet = s.smoother.Cost(lane); !num.Finite(step.Squares) || s.parts[lane].DT[0] == 0 {
				l.Start(s.parts[lane].X[d:], n)
				continue
			}
			s.smoother.Carry(l.memory[2*d:], lane)
			for c := range d {
				pull, _ := l.Surprise(l.Innovations(), c)
				left := l.memory[d+c] * pull
				l.Z[c], l.memory[c] = l.Z[c]+float32(l.memory[c]-left), left
			}
		}
	}
}

// correct takes one lane through a step of the diagonal filter.
func (s *Stepper) correct(lane int, step *LiveStep, n *Noise) {
	l, part := step.Filter, &s.parts[lane]
	d := len(l.Z)
	step.Misfit = Misfit{}
	for c, x := range part.X[d:] {
		l.Z[c] += s.transition.At(c, lane)
		factor, off, noise := n.shapeAt(c, l.Z[c]), 0.0, float64(tuning.VagueVariance)
		if !num.IsMissing(x) {
			off, noise = float64(l.Z[c]-x), factor*n.Measurement[c]
		}
		predicted := l.memory[c] + factor*n.Process(c, part.DT[0])
		variance := predicted + noise
		l.memory[c], l.memory[d+c], l.memory[2*d+c] = predicted*noise/variance, 1/math.Sqrt(variance), off/math.Sqrt(variance)
		l.Z[c] -= float32(off * predicted / variance)
		step.Squares, step.LogDet = step.Squares+off*off/variance, step.LogDet+math.Log(variance)
	}
	if !num.Finite(step.Cost()) {
		step.Misfit = diverged
	}
	if step.Misfit == diverged || part.DT[0] == 0 {
		l.Start(part.X[d:], n)
	}
}

// read gives the smoother one lane, and moves its filter to the prediction.
func (s *Stepper) read(lane int, l *Live, n *Noise) {
	d, part := len(l.Z), &s.parts[lane]
	for c, x := range part.X[d:] {
		s.smoother.Measure(lane, 0, c, l.memory[c], l.memory[d+c])
		change := s.transition.At(c, lane)
		l.Z[c] += change
		factor := n.shapeAt(c, l.Z[c])
		if l.memory[c], l.memory[d+c] = 0, tuning.VagueVariance; !num.IsMissing(x) {
			l.memory[c], l.memory[d+c] = float64(x-l.Z[c]), factor*n.Measurement[c]
		}
		s.smoother.Measure(lane, 1, c, l.memory[c], l.memory[d+c])
		s.smoother.Step(lane, 0, c, -float64(change), factor*n.Process(c, part.DT[0]))
	}
	for i, v := range l.memory[2*d:] {
		s.carried.Set(i, lane, v)
	}
}
