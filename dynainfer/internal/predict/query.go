package predict

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/clock"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// Query puts a data set to a model. It works a block at a time, so that memory does not
// grow with the data, and no trajectory's answer depends on the others in its block.
type Query struct {
	Engine *loss.Engine
	Model  *Model
	Data   *series.Data
	Known  *series.Labelling
	Prefix series.Prefix
	// Err is asked after each block, and ends the query unless it returns nil.
	Err func() error

	// Segments receives those of each trajectory that changes environment, by its position.
	Segments map[int][]Segment

	times    func(source int) []float64 // of the forecasts, if any are made
	builders []builder                  // by worker
	bounds   []bounds                   // by environment
	pending  pending
}

type builder struct {
	series.Builder
	wide num.Arena[float64]
	_    [64]byte
}

// Assignment has the fields of dynainfer.Assignment, so that the two convert.
type Assignment struct {
	Env                       int
	Loss, Margin, Probability float64
	Unexplained, Switches     bool
}

// verdict is what a query found out about one trajectory. It lives as long as its block.
type verdict struct {
	Assignment
	source  int
	rows    int        // of the data that were looked at
	track   loss.Track // those rows, with the states estimated under Env
	head    loss.Track // the part on which rivals race
	misfits []loss.Misfit
	odds    []float64 // the probability of each environment
	// segments is nil unless the trajectory changes environment. Then odds are those of the last.
	segments []Segment
	now      int // the environment at the end
	// settled says that better estimates of the states could not change the answer.
	settled bool
}

// Assign returns the environment of each trajectory that is in a unit.
func (q *Query) Assign() ([]Assignment, error) {
	out := make([]Assignment, len(q.Data.Trajectories))
	if q.Model.Clock != nil {
		return out, q.eachUnit(func(c *clock.Worker, u series.Unit) {
			for at, a := range q.labelByShape(c, u, q.Model.Clock.Priors()) {
				out[u.Members[at]] = a
			}
		})
	}
	return out, q.each(func(block []verdict) {
		for i := range block {
			out[block[i].source] = block[i].Assignment
		}
	})
}

// each visits the verdicts, while the query's model is that for their noise.
func (q *Query) each(visit func([]verdict)) error {
	whole, known := q.Model, q.Known
	if q.Segments = map[int][]Segment{}; whole.Calibration.Sensings == nil {
		return q.eachBlock(visit)
	}
	defer func() { q.Model, q.Known = whole, known }()
	models := append([]*Model{whole}, num.Map(whole.Calibration.Sensings, whole.Sensed)...)
	costs := make([]float64, len(q.Data.Trajectories)*len(models))
	for j, m := range models {
		probe := &Query{Engine: q.Engine, Model: new(*m), Data: q.Data, Known: known, Prefix: q.Prefix, Err: q.Err}
		probe.Model.Steady = true
		if err := probe.eachBlock(func(block []verdict) {
			for i := range block {
				costs[block[i].source*len(models)+j] = block[i].misfits[block[i].Env].Capped().Cost()
			}
		}); err != nil {
			return err
		}
	}
	for j, m := range models {
		q.Model, q.Known = m, new(*known)
		q.Known.Units = slices.DeleteFunc(slices.Clone(known.Units), func(u series.Unit) bool {
			return cluster.Best(0, costs[u.Members[0]*len(models):][:len(models)]) != j
		})
		if err := q.eachBlock(visit); err != nil {
			return err
		}
	}
	return nil
}

func (q *Query) eachBlock(visit func([]verdict)) error {
	const pairsPerWorker, valuesPerWorker = 1 << 13, 1 << 20
	m, workers := q.Model, q.Engine.Pool.Size()
	q.builders, q.bounds = make([]builder, workers), num.Map(num.UpTo(m.Envs), m.boundsFor)
	var block []verdict
	var misfits []loss.Misfit
	var odds []float64
	for units := q.Known.Units; len(units) > 0; {
		n, values := 0, 0.0
		for block = block[:0]; n < len(units) && len(block)*m.Envs < workers*pairsPerWorker && values < float64(workers*valuesPerWorker); n++ {
			for _, i := range units[n].Members {
				block, values = append(block, verdict{source: i}), values+float64(len(q.Data.Trajectories[i].States))
				if q.times != nil {
					values += m.Scaling.Knots(q.times(i)) * float64(m.Arch.StateSize())
				}
			}
		}
		misfits, odds = num.Resized(misfits, len(block)*m.Envs), num.Resized(odds, len(block)*m.Envs)
		for i := range q.builders {
			b := &q.builders[i]
			b.Scaling, b.Hidden = m.Scaling, m.Arch.Hidden
			b.Reset()
			b.wide.Reset()
		}
		q.Engine.Each(len(block), func(w *flow.Worker, i int) {
			v, b := &block[i], &q.builders[w.Index]
			tr := q.Data.Trajectories[v.source]
			v.rows, v.misfits, v.odds = q.Prefix(tr), misfits[i*m.Envs:][:m.Envs], odds[i*m.Envs:][:m.Envs]
			v.track = m.Loss.Track(b.Series(tr, v.rows), &m.Arch, &b.Arena)
		})
		q.label(block, units[:n], misfits)
		for i := range block {
			if block[i].segments != nil {
				q.Segments[block[i].source] = block[i].segments
			}
		}
		if !q.Engine.Halted() {
			visit(block)
		}
		if err := q.Err(); err != nil {
			return err
		}
		units = units[n:]
	}
	return nil
}
