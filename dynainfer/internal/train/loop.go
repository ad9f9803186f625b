package train

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// updater is the update stage of the loop. If the engine halts, it leaves the
// parameters as they were.
type updater interface {
	update(r *round) outcome
	// state and restore carry whatever the trial does not hold across a checkpoint.
	state() []float32
	restore(state []float32) error
}

// stateless is embedded by an updater that has nothing to carry.
type stateless struct{}

func (stateless) state() []float32        { return nil }
func (stateless) restore([]float32) error { return nil }

// round tells the two stages where the loop is.
type round struct {
	step, steps int
	position    int    // in the schedule: step, or later when time is running out
	batch       []int  // units
	forced      []bool // knots at which rollouts restart
	retreats    int    // updates that were undone so far
	rng         *rand.Rand
}

type outcome struct {
	loss, objective float64
	converged       bool
}

// plan describes one run of the loop.
type plan struct {
	stage    string
	share    float64 // of the fit's remaining progress
	steps    int
	updater  updater
	assigner Assigner // if set, relabels each round's batch before the update
	batch    int      // units in a round; 0 is all
	forcing  float64  // teacher forcing has probability forcing^(1+step/10)
	// abandon, if set, may end the run after a step.
	abandon func(step int) bool
}

// loop is the one fit loop: assign, then update. Every stage of every recipe is a
// run of it. It reports whether the updater converged.
func (s *Session) loop(t *Trial, p plan) (converged bool) {
	if s.Options.Steps > 0 {
		p.steps = min(p.steps, s.Options.Steps)
	}
	from, seed := s.progress, s.Seed+num.Mix(uint64(num.ForLoops+s.journal.next))
	to, batches, source := from+p.share*(s.ceiling-from), newBatches(len(t.Units), p.batch, seed), &rand.PCG{}
	r := round{steps: p.steps, rng: rand.New(source)}
	if s.stage = p.stage; s.Err() != nil {
		return false
	}
	if r.step, converged = s.resume(t, p.updater); r.step == finished {
		s.progress = to
		return converged
	}
	if s.MaxTime > 0 {
		s.deadline = s.after(tuning.StopAfter)
		defer func() { s.deadline = time.Time{} }()
	}
	for ; r.step < p.steps && !converged; r.step++ {
		s.mark(t, p.updater, r.step)
		if r.position = s.position(r.step, p.steps); r.position >= p.steps || s.err != nil {
			break
		}
		source.Seed(seed, num.Mix(uint64(r.step)))
		r.batch = batches.at(r.step)
		moved := 0
		if p.assigner != nil {
			r.drawForcing(t, p.forcing)
			moved = p.assigner.assign(s, t, &r)
		}
		r.drawForcing(t, p.forcing) // each stage has restarts of its own, as in the paper's code
		out := p.updater.update(&r)
		if s.Halted() {
			s.Hurried()
			break
		}
		converged = out.converged && moved == 0 || p.abandon != nil && p.abandon(r.step)
		const denseLines, linesPerStage = 20, 200
		if r.step < denseLines && p.assigner != nil || (r.step+1)%num.CeilDiv(p.steps, linesPerStage) == 0 || converged || r.step == p.steps-1 {
			s.record(t, Step{Stage: p.stage, Step: s.Log.Steps, Envs: t.Envs, Loss: out.loss, Objective: out.objective})
		}
		s.Log.Steps++
		s.report(Progress{p.stage, from + (to-from)*float64(r.position+1)/float64(p.steps), t.Envs, out.loss})
	}
	s.progress = to
	s.finish(t, converged)
	return converged
}

// position is the step, until time is short. Then it runs on with the clock, so that
// a falling rate still reaches its end.
func (s *Session) position(step, steps int) int {
	if !s.Hurried() || s.Cut == "" {
		return step
	}
	late := (s.Elapsed().Seconds()/s.MaxTime.Seconds() - tuning.HurryAfter) / (tuning.StopAfter - tuning.HurryAfter)
	return step + int(min(late, 1)*float64(steps-step))
}

func (r *round) drawForcing(t *Trial, forcing float64) {
	const stepsPerDecay = 10
	r.forced = r.forced[:0]
	probability := math.Pow(forcing, float64(1+r.step/stepsPerDecay))
	for i := 0; forcing > 0 && i < len(r.batch); i++ {
		for _, track := range t.Units[r.batch[i]].Members {
			for len(r.forced) < t.Tracks[track].Intervals() {
				r.forced = append(r.forced, r.rng.Float64() < probability)
			}
		}
	}
}

// batches deals the units out in a new order each epoch.
type batches struct {
	order       []int
	size, epoch int
	seed        uint64
}

func newBatches(units, size int, seed uint64) *batches {
	if size == 0 || size > units {
		size = units
	}
	return &batches{order: num.UpTo(units), size: size, epoch: num.Absent, seed: seed}
}

func (b *batches) perEpoch() int { return len(b.order) / b.size }

func (b *batches) at(step int) []int {
	if epoch := step / b.perEpoch(); b.size < len(b.order) && epoch != b.epoch {
		b.order, b.epoch = num.Stream(^b.seed, epoch).Perm(len(b.order)), epoch
	}
	return b.order[step%b.perEpoch()*b.size:][:b.size]
}
