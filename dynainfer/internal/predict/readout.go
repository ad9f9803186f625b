package predict

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// shown returns a path as the sensors see it. Without a readout that is the path itself.
func (b *builder) shown(line *series.Series, path []float32) []float32 {
	sc := b.Scaling
	if sc.Readout == nil {
		return path
	}
	out := b.Take(len(line.Sample) * sc.Channels)[:0]
	for knot := range line.Sample {
		out = b.Projector().Show(out, line.Row(path, knot), line.Direct[knot*sc.NetworkInputs():])
	}
	return out
}

// shownDeviations is shown for the deviations of states, which it takes as independent.
func (b *builder) shownDeviations(line *series.Series, deviations []float32) []float32 {
	if b.Scaling.Readout == nil {
		return deviations
	}
	p := b.Projector()
	out := b.Take(len(line.Sample) * len(p.Noise))[:0]
	for knot := range line.Sample {
		for c, variance := range p.Spare {
			for j, own := range p.Loadings {
				variance += num.Square(own[c] * float64(line.Row(deviations, knot)[j]))
			}
			out = append(out, float32(math.Sqrt(variance)))
		}
	}
	return out
}

// contradicted is suspectsIn under a readout: the values that the rest of their row contradicts.
func (b *builder) contradicted(v *verdict, tr *series.Trajectory, deviations float64) (found []Suspect) {
	sc, p := b.Scaling, b.Projector()
	for sample := range v.rows {
		row := tr.States[sample*sc.Channels:][:sc.Channels]
		p.Read(sc, tr, sample)
		for c, left := range p.Left {
			// A value that was left out has the whole of its noise, and the doubt of the others.
			if math.Abs(p.Score(c))*p.Spare[c]/p.Noise[c] > deviations && math.Abs(left) > tuning.OutlierSize {
				found = append(found, Suspect{v.source, sample, c, row[c], sc.Restore(p.Fitted[c], c)})
			}
		}
	}
	return found
}

// ChannelRates is Rate for variables that begin with the channels, also under a readout.
func (m *Model) ChannelRates(env int, variables []float32) []float32 {
	sc := m.Scaling
	if sc.Readout == nil {
		return m.Rate(env, variables)
	}
	p, inputs := sc.Readout.NewProjector(), variables[sc.Channels+m.Arch.Hidden:]
	p.Project(num.Convert[float64](variables[:sc.Channels]), inputs)
	states := append(num.Convert[float32](p.States), variables[sc.Channels:]...)
	rates := m.Rate(env, states)
	return append(p.Rates(states, rates, inputs), rates[sc.States():]...)
}
