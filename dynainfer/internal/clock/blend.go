package clock

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Band turns the model's deviations into widths that held on the inner folds.
type Band struct {
	Power float64 `json:"power"` // of the prefix's roughness
	// Widths, in deviations, leave out the shares exp(−bandStep·k).
	Widths []float64 `json:"widths"`
}

const bandStep, bandSteps = 0.2, 20

// width goes on as an exponential tail beyond what was measured.
func (b *Band) width(share float64) float64 {
	x, last := -math.Log1p(-num.Clamp(share, 0, 1-1e-12))/bandStep, len(b.Widths)-1
	if k := int(x); k >= 0 && k < last {
		return b.Widths[k] + (x-float64(k))*(b.Widths[k+1]-b.Widths[k])
	}
	return b.Widths[last] * x / float64(last)
}

// trial is what one held-out trajectory showed.
type trial struct {
	products  []float64 // of the errors of each pair of members
	errors    []float64 // of the blend, in the model's deviations
	roughness float64
	level     float64 // mean square misfit of the whole trajectory
}

func newBand(trials []trial) Band {
	best, bestCost := Band{Widths: []float64{0, bandStep}}, math.Inf(1)
	for _, power := range []float64{0, 0.5, 1} {
		var errors []float64
		logScales := 0.0
		for _, t := range trials {
			scale := math.Pow(t.roughness, power)
			for _, e := range t.errors {
				errors, logScales = append(errors, e/scale), logScales+math.Log(scale)
			}
		}
		n := float64(len(errors))
		if cost := n*math.Log(floats.Sum(errors)/n) + logScales; cost < bestCost { // of a Laplace distribution
			slices.Sort(errors)
			best, bestCost = Band{power, []float64{0}}, cost
			for k := 1.0; k <= bandSteps; k++ {
				// One trajectory more may be the worst, as in conformal prediction.
				share := -math.Expm1(-bandStep * k * (1 + 1/math.Sqrt(float64(len(trials)))/2))
				best.Widths = append(best.Widths, errors[num.Rank(len(errors), share)])
			}
		}
	}
	return best
}

func (f *fitting) candidates(m *Model) (out []Member) {
	if f.halted() {
		return []Member{{Prior: m.usual()}}
	}
	for p := range m.Populations {
		for _, shrink := range tuning.ClockShrinks {
			for _, ridge := range tuning.ClockRidges {
				for _, how := range []Neighbours{{}, {tuning.ClockNugget, false}, {tuning.ClockShapeNugget, true}} {
					out = append(out, Member{Prior: Prior{p, shrink, ridge}, Neighbours: how})
				}
			}
		}
	}
	return out
}

// eachHeld visits every trajectory with a worker of the model that has not seen it.
func (f *fitting) eachHeld(workers []*Worker, visit func(w *Worker, i int, tr *series.Trajectory)) {
	f.Pool.Run(len(workers), func(_, fold int) {
		for i, tr := range f.trs {
			if f.folds[i] == fold {
				visit(workers[fold], i, tr)
			}
		}
	})
}

// blend chooses the members and the band by forecasts of held-out trajectories.
func (f *fitting) blend(m *Model, learners []*learner) []trial {
	workers := make([]*Worker, slices.Max(f.folds)+1)
	f.Pool.Run(len(workers), func(_, fold int) {
		part := *m
		part.Populations = num.Map(learners, func(l *learner) *Population { return l.without(func(i int) bool { return f.folds[i] == fold }) })
		for _, p := range part.Populations {
			kept := num.Spread(len(p.Exemplars), num.CeilDiv(len(p.Exemplars), f.stride()))
			p.Exemplars = num.Map(kept, func(j int) []float64 { return p.Exemplars[j] })
		}
		workers[fold] = part.NewWorker()
	})
	members, channels, trials := f.candidates(m), len(m.Ranges), make([]trial, len(f.trs))
	f.eachHeld(workers, func(w *Worker, i int, tr *series.Trajectory) {
		rows := series.FirstThird(tr)
		later := thin(num.UpTo(len(tr.Times))[rows:])
		if trials[i].products = make([]float64, len(members)*len(members)); len(later) == 0 || i%f.thrift > 0 || f.halted() {
			return
		}
		q := w.query(tr, rows, num.Map(later, func(k int) float64 { return tr.Times[k] }))
		errors := num.Matrix(make([]float64, len(members)*len(later)*channels), len(members), len(later)*channels)
		for j, member := range members {
			row := errors.Row(j)
			w.predict(q, member, num.Absent, row)
			for cell, v := range row {
				c := cell % channels
				if row[cell] = f.plain[c].apply(v) - f.plain[c].apply(tr.States[later[cell/channels]*channels+c]); math.IsNaN(row[cell]) {
					row[cell] = 0
				}
			}
		}
		errors = transposed(errors)
		kernels.MulTransAAdd64(square(trials[i].products, len(members)), 1, errors, errors)
	})
	m.Members = f.weigh(members, trials, num.Absent)
	for fold, w := range workers {
		w.m.Members = f.weigh(members, trials, fold)
	}
	f.holdOut(workers, trials)
	m.Band = newBand(trials)
	return trials
}

// holdOut forecasts each trajectory by its fold's blend, for the report and the trials.
func (f *fitting) holdOut(workers []*Worker, trials []trial) {
	f.eachHeld(workers, func(w *Worker, i int, tr *series.Trajectory) {
		rows, channels, t := series.FirstThird(tr), tr.Size(), &trials[i]
		out, times := num.Filled(len(tr.States), math.NaN()), tr.Times[rows:]
		f.report.HeldOut[f.order[i]], t.roughness = out, 1
		if len(times) > 0 {
			w.Forecast(tr, rows, times, num.Absent, 0, out[rows*channels:], nil, nil)
			q := w.query(tr, rows, times)
			deviations := w.deviations(q, tr, times)
			t.roughness = w.roughness(q)
			for c, ch := range w.m.Populations[0].Channels {
				for _, k := range measured(tr, c, rows, len(tr.Times)) {
					cell := k*channels + c
					t.errors = append(t.errors, math.Abs(ch.apply(out[cell])-ch.apply(tr.States[cell]))/deviations[cell-rows*channels])
				}
			}
		}
		t.level = w.level(w.query(tr, len(tr.Times), nil))
	})
}

// weigh blends members on all trials but one fold's: greedily, on each of some resamples.
func (f *fitting) weigh(members []Member, trials []trial, without int) []Member {
	members, n, random := slices.Clone(members), len(members), num.Stream(f.Seed, num.ForBands)
	for range tuning.ClockBags {
		products, overlap, costs := make([]float64, n*n), make([]float64, n), make([]float64, n)
		for i, t := range trials {
			if weight := random.ExpFloat64(); f.folds[i] != without {
				kernels.Axpy64(products, weight, t.products)
			}
		}
		for range tuning.ClockPicks {
			for j := range costs {
				costs[j] = 2*overlap[j] + products[j*n+j]
			}
			best := least(costs)
			members[best].Weight++
			kernels.Axpy64(overlap, 1, products[best*n:][:n])
		}
	}
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(b.Weight, a.Weight) })
	members = slices.DeleteFunc(members[:min(n, tuning.ClockMembers)], func(m Member) bool { return m.Weight == 0 })
	total := floats.Sum(num.Map(members, func(m Member) float64 { return m.Weight }))
	for j := range members {
		members[j].Weight /= total
	}
	return members
}
