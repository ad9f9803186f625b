package predict

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// shown returns a path as the sensors see it. Without a readout that is the path itself.
func (b *builder) shown(line *series.Series, path []float32) []float32 {
	r := b.Scaling.Readout
	if r == nil {
		return path
	}
	out := b.Take(len(line.Sample) * len(r.Noise))[:0]
	for knot := range line.Sample {
		out = r.Show(out, line.Row(path, knot))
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
		p.Read(sc, row)
		for c, left := range p.Left {
			// A value that was left out has the whole of its noise, and the doubt of the others.
			if math.Abs(p.Score(c))*p.Spare[c]/p.Noise[c] > deviations && math.Abs(left) > tuning.OutlierSize {
				found = append(found, Suspect{v.source, sample, c, row[c], sc.Restore(p.Fitted[c], c)})
			}
		}
	}
	return found
}
