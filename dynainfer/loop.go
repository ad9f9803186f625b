package dynainfer

import (
	"context"
	"math"
	"time"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// updater is the update stage of the loop.
type updater interface {
	update(r round) outcome
	// state and restore carry whatever the trial does not hold across a checkpoint.
	state() []float32
	restore(state []float32) error
}

// round tells an updater where the loop is.
type round struct {
	seed        uint64
	step, steps int
	position    int   // in the schedule: step, or later when time is running out
	batch       []int // units
}

type outcome struct {
	loss, objective float64
	converged       bool
}

// plan describes one run of the loop.
type plan struct {
	stage   string
	steps   int
	updater updater
	// assigner, if set, relabels each round's batch before the update.
	assigner *assigner
	batch    int // units in a round; 0 is all
	// share is how much of the fit's remaining progress, and of its remaining
	// time, this run may take.
	share float64
}

// session is what all stages of one call to Fit or Adapt have in common.
type session struct {
	*engine
	ctx      context.Context
	hooks    Settings
	began    time.Time
	journal  journal
	progress float64
	ceiling  float64 // of progress, for the work at hand
	// quiet keeps side fits out of the history.
	quiet bool

	steps   int
	history []Step
	moves   []Snapshot
	stopped string
}

// abort unwinds a fit from any depth; catch turns it back into an error.
type abort struct{ err error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// catch must be deferred.
func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case abort:
		*err = cause.err
	default:
		panic(cause)
	}
}

// run calls body with a new session.
func run(ctx context.Context, s Settings, identify func() []byte, body func(*session) *Result) (result *Result, err error) {
	if err := kernels.Err(); err != nil {
		return nil, err
	}
	ses := &session{engine: newEngine(s.Threads), ctx: ctx, hooks: s, began: time.Now(), ceiling: 1}
	defer ses.close()
	defer catch(&err)
	ses.openJournal(identify)
	result = body(ses)
	result.History, result.Moves, result.Stopped = ses.history, ses.moves, ses.stopped
	result.Seconds = time.Since(ses.began).Seconds()
	ses.report("done", 1, len(result.Model.names), result.TrainMSE)
	return result, nil
}

// timeLeft is what remains of MaxTime, less a reserve for the final scoring.
func (s *session) timeLeft() time.Duration {
	if s.hooks.MaxTime == 0 {
		return math.MaxInt64
	}
	return s.hooks.MaxTime*19/20 - time.Since(s.began)
}

// hurried reports whether optional stages should be skipped. It never does while
// a checkpoint's stages are being replayed.
func (s *session) hurried() bool {
	if s.journal.replaying() || s.timeLeft() > 0 {
		return false
	}
	s.stopped = "max-time"
	return true
}

func (s *session) report(stage string, fraction float64, envs int, loss float64) {
	s.progress = max(s.progress, fraction)
	if s.hooks.Progress != nil {
		s.hooks.Progress(Progress{Stage: stage, Fraction: s.progress, Envs: envs, Loss: loss})
	}
}

// loop is the one fit loop: assign, then update. Every stage of every recipe is
// a run of it. It reports whether the updater converged.
func (s *session) loop(t *trial, p plan) (converged bool) {
	if s.hooks.Steps > 0 {
		p.steps = min(p.steps, s.hooks.Steps)
	}
	from := s.progress
	to := from + p.share*(s.ceiling-from)
	r := round{seed: s.hooks.Seed + mix(uint64(forLoops+s.journal.next)), steps: p.steps}
	r.step, converged = s.journal.resume(t, p.updater)
	if r.step == finished {
		s.progress = to
		return converged
	}
	began, allowed := time.Now(), p.share*s.timeLeft().Seconds()
	batches := newBatches(len(t.units), p.batch, r.seed)
	for ; r.step < p.steps && !converged; r.step++ {
		s.pause(t, p.updater, r.step)
		late := time.Since(began).Seconds() / max(allowed, 1e-9)
		if r.position = max(r.step, int(min(late, 1)*float64(p.steps))); r.position >= p.steps {
			s.stopped = "max-time"
			break
		}
		r.batch = batches.at(r.step)
		moved := 0
		if p.assigner != nil {
			var err error
			moved, err = p.assigner.assign(t, r.batch)
			check(err)
			moved += p.assigner.reseed(t, r.batch)
		}
		out := p.updater.update(r)
		converged = out.converged && moved == 0
		const denseLines, linesPerStage = 20, 200
		if r.step < denseLines && p.assigner != nil || (r.step+1)%ceilDiv(p.steps, linesPerStage) == 0 || converged || r.step == p.steps-1 {
			s.record(t, Step{Stage: p.stage, Step: s.steps, Envs: t.envs, Loss: out.loss, Objective: out.objective})
		}
		s.steps++
		s.report(p.stage, from+(to-from)*float64(r.position+1)/float64(p.steps), t.envs, out.loss)
	}
	s.progress = to
	s.journal.finish(t, converged)
	return converged
}

// record adds a line to the history, and a snapshot if labels have changed.
func (s *session) record(t *trial, line Step) {
	const shown = 256
	if s.quiet {
		return
	}
	last := 0
	for i := range t.series {
		if t.series[i].source < shown {
			last = max(last, t.series[i].source)
		}
	}
	labels := filled(last+1, absent)
	for i := range t.series {
		if source := t.series[i].source; source < shown {
			labels[source] = t.labels[i]
		}
	}
	for i := 0; len(s.moves) > 0 && i < len(labels); i++ {
		if before := s.moves[len(s.moves)-1].Labels; i >= len(before) || before[i] != labels[i] {
			line.Moved++
		}
	}
	if line.Moved > 0 || len(s.moves) == 0 {
		s.moves = append(s.moves, Snapshot{Step: line.Step, Labels: labels})
	}
	s.history = append(s.history, line)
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
	return &batches{order: upTo(units), size: size, epoch: absent, seed: seed}
}

func (b *batches) at(step int) []int {
	perEpoch := len(b.order) / b.size
	if epoch := step / perEpoch; b.size < len(b.order) && epoch != b.epoch {
		b.order, b.epoch = stream(^b.seed, epoch).Perm(len(b.order)), epoch
	}
	return b.order[step%perEpoch*b.size:][:b.size]
}
