package predict

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// StepErrors returns the mean square of a field's forecasts over one step, in each measured channel.
func StepErrors(e *loss.Engine, t *train.Trial) []float64 {
	sc, pairs := t.Scaling, t.Pairs()
	sums := num.Matrix(make([]float64, len(pairs)*sc.Channels), len(pairs), sc.Channels)
	loss.Form{Horizon: 1, Filter: t.Filter()}.New().Residuals(e, t.Dynamics, pairs, false, func(i int, errors []float32, _ kernels.Matrix) {
		for frame := range slices.Chunk(errors, t.Arch.StateSize()) {
			for c := range sc.Channels {
				own := frame[c*sc.Points:][:sc.Points]
				sums.Row(i)[c] += kernels.Dot(own, own)
			}
		}
	})
	means := num.Filled(sc.Channels, tuning.LeastVariance/tuning.Leeway)
	for i := range pairs {
		kernels.Axpy64(means, float64(sc.Channels)/float64(t.Values()), sums.Row(i))
	}
	return means
}

// fieldEnsemble gives a field's forecast its deviations. Each member filters the prefix with fresh
// noise added, and then errs in every step: smoothly, lastingly, and most where the field moves.
type fieldEnsemble struct {
	*model.Dynamics
	filter *flow.Filter
	rng    *rand.Rand
	errors []float64 // the model's own variance over a step, by channel

	lasting      []float32 // the member's error in each cell, of unit variance
	plane, spare []float32
}

// scatter sets a component's deviations about its mean.
func (b *bands) scatter(w *flow.Worker, c *component, i int, line *series.Series) {
	m, points := b.Model, b.Model.Scaling.Points
	e := &fieldEnsemble{
		Dynamics: b.under.Dynamics, filter: m.Loss.Form().Filter, rng: num.Stream(0, num.ForBands),
		errors: slices.Clone(m.Calibration.StepErrors), plane: make([]float32, points), spare: make([]float32, points),
	}
	// A prefix that is fitted worse than the training data foretells as much of the rest.
	share := max(1, min(b.block[i].Loss, tuning.WorstError)/stat.Mean(e.errors, nil))
	if e.filter != nil {
		share /= 1 + e.filter.Memory
	}
	kernels.Scale64(e.errors, share, e.errors)
	weights, from, before := e.WeightsOf(c.own), num.Filled(len(line.Sample), num.Absent), make([]float32, line.Size)
	for knot, there := range sharedKnots(line, &c.prefix.Series) {
		from[knot] = there
	}
	clear(c.deviation)
	for range tuning.FieldMembers {
		track := e.remeasured(w, c.prefix, b.under.of(b.block, i))
		state := slices.Clone(track.Row(track.Z, 0))
		e.lasting = e.lasting[:0]
		for knot := range line.Sample {
			if knot > 0 && line.DT[knot-1] > 0 {
				copy(before, state)
				w.StepUnder(e.Base, weights, state, line, knot-1)
				e.disturb(state, before, line.DT[knot-1], m.Scaling)
				for channel := range m.Arch.States {
					b.bounds[c.env].reach.Keep(channel, state[channel*points:][:points], before[channel*points:])
				}
			}
			mean, squares := line.Row(c.mean, knot), line.Row(c.deviation, knot)
			for j, known := range line.Row(line.Restart, knot) {
				if !num.IsMissing(known) {
					state[j] = track.Row(track.Restart, from[knot])[j]
				}
				squares[j] += (state[j] - mean[j]) * (state[j] - mean[j]) / tuning.FieldMembers
			}
		}
	}
	for at := 0; at < len(c.deviation); at += points {
		own, noise := c.deviation[at:][:points], 0.0
		if channel := at % line.Size / points; e.filter.Noisy() && channel < m.Scaling.Channels {
			noise = e.filter.NoiseOf(&c.prefix.Series, channel)
		}
		e.Arch.Blur(own, e.spare) // so few members leave each cell's variance rough
		for j, variance := range own {
			own[j] = float32(math.Sqrt(float64(variance) + noise))
		}
	}
}

// remeasured returns a track whose estimates have their own error once more.
func (e *fieldEnsemble) remeasured(w *flow.Worker, track loss.Track, env int) loss.Track {
	if !e.filter.Noisy() {
		return track
	}
	track.X = slices.Clone(track.X)
	for frame := range slices.Chunk(track.X, track.Size) {
		for c := range e.errors {
			deviation := math.Sqrt(e.filter.NoiseOf(&track.Series, c))
			for j := range e.plane {
				frame[c*len(e.plane)+j] += float32(deviation * e.rng.NormFloat64())
			}
		}
	}
	track.Follow(w, e.Dynamics, env, e.filter)
	return track
}

// disturb adds the model's error over a step that led from before to state.
func (e *fieldEnsemble) disturb(state, before []float32, dt float32, sc *series.Scaling) {
	kept, steps := tuning.LastingShare, float64(dt)*sc.TimeUnit/sc.Step
	if len(e.lasting) == 0 {
		kept, e.lasting = 0, num.Zeroed(e.lasting, sc.Channels*sc.Points)
	}
	for c, variance := range e.errors {
		own, lasting := state[c*sc.Points:][:sc.Points], e.lasting[c*sc.Points:][:sc.Points]
		for j := range e.plane {
			e.plane[j] = float32(e.rng.NormFloat64())
		}
		e.Arch.Blur(e.plane, e.spare)
		kernels.Scale(lasting, float32(kept), lasting)
		kernels.Axpy(lasting, float32(math.Sqrt((1-kept*kept)*float64(sc.Points)/kernels.Dot(e.plane, e.plane))), e.plane)
		for j, was := range before[c*sc.Points:][:sc.Points] {
			e.plane[j] = (own[j] - was) * (own[j] - was)
		}
		e.Arch.Blur(e.plane, e.spare)
		for j, moved := range e.plane {
			by := lasting[j] * float32(math.Sqrt(variance*(float64(moved)/num.Square(max(sc.Change, tuning.LeastChange))+tuning.RestingError*steps*steps)))
			if own[j] += by; c < e.Arch.Hidden {
				state[(sc.Channels+c)*sc.Points+j] += by / dt
			}
		}
	}
}

// Regridded returns the model on a grid whose cells are so many times as wide as its own.
func (m *Model) Regridded(grid []int, cell float64) (*Model, error) {
	out, form := *m, m.Loss.Form()
	d, err := m.Dynamics.Regridded(grid, cell)
	if form.Filter != nil { // a smaller cell has smaller differences, and more neighbours
		form.Filter = new(*form.Filter)
		form.Filter.Smoothing /= cell * cell * cell
	}
	out.Dynamics, out.Loss, out.Scaling = d, form.New(), new(*m.Scaling)
	out.Scaling.Points = num.Product(grid)
	return &out, err
}
