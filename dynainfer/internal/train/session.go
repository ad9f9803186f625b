package train

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Options is what the caller asks of every stage of a fit.
type Options struct {
	Seed    uint64
	Steps   int // if positive, no stage takes more
	Penalty flow.Penalty
	Threads int
	MaxTime time.Duration

	Progress   func(Progress)
	Checkpoint func(map[string]model.Array) error
	Resume     map[string]model.Array
	// Identity digests the data, and the settings, for checkpoints.
	Identity func() (data, settings string)
}

// These have the fields of their namesakes in package dynainfer, so that they convert.
type (
	// Progress says how far a fit has come.
	Progress struct {
		Stage    string
		Fraction float64
		Envs     int
		Loss     float64
	}
	// Step is one line of the history.
	Step struct {
		Stage           string
		Step, Envs      int
		Loss, Objective float64
		Moved           int
	}
	// Snapshot holds the labels of the first trajectories at one step.
	Snapshot struct {
		Step   int
		Labels []int
	}
)

// Log is what a session records for the user.
type Log struct {
	Steps   int
	History []Step
	Moves   []Snapshot
}

// Session is what all stages of one fit have in common. Its first error sticks: from
// then on nothing is trained or scored, and the caller need only ask for Err at the end.
type Session struct {
	*loss.Engine
	Options
	Log
	// Cut names the stage in which time ran out, if it did.
	Cut string

	ctx      context.Context
	err      error
	began    time.Time
	deadline time.Time // if set, the engine halts then
	journal  journal
	stage    string
	progress float64
	ceiling  float64 // of progress, for the work at hand
	quiet    bool    // keeps a side fit out of the log
}

// NewSession starts the workers, which Close stops.
func NewSession(ctx context.Context, o Options) *Session {
	s := &Session{Engine: loss.NewEngine(o.Threads), Options: o, ctx: ctx, began: time.Now(), ceiling: 1, stage: tuning.Exploring.Stage}
	s.Halted = func() bool {
		return s.err != nil || ctx.Err() != nil || !s.deadline.IsZero() && time.Now().After(s.deadline)
	}
	s.err = s.openJournal()
	return s
}

// Fail ends the fit, unless err is nil.
func (s *Session) Fail(err error) {
	// A halted engine makes everything diverge, so cancellation comes first.
	if err != nil {
		s.err = cmp.Or(s.Err(), err)
	}
}

// Err returns what ended the fit, if anything has. It also saves a checkpoint if one
// is due, or the fit has just been cancelled.
func (s *Session) Err() error {
	if cancelled := s.ctx.Err(); s.err == nil {
		s.err = cmp.Or(s.save(cancelled != nil), cancelled)
	}
	return s.err
}

// Elapsed is the time since the session began.
func (s *Session) Elapsed() time.Duration { return time.Since(s.began) }

// after returns when a share of MaxTime has passed.
func (s *Session) after(share float64) time.Time {
	return s.began.Add(time.Duration(share * float64(s.MaxTime)))
}

// Hurried reports whether optional stages should be skipped, because time is short or
// the fit has failed. Time is never short while a checkpoint is being replayed.
func (s *Session) Hurried() bool {
	if s.Cut == "" && s.MaxTime > 0 && !s.journal.replaying() && time.Now().After(s.after(tuning.HurryAfter)) {
		s.Cut = s.stage
	}
	return s.Err() != nil || s.Cut != ""
}

// Late is Hurried for any goroutine. The caller must ask Hurried afterwards.
func (s *Session) Late() bool {
	return s.Halted() || s.MaxTime > 0 && time.Now().After(s.after(tuning.HurryAfter))
}

// Report tells the caller that a share of the remaining work is done.
func (s *Session) Report(stage string, share float64, envs int, loss float64) {
	s.report(Progress{stage, s.progress + share*(s.ceiling-s.progress), envs, loss})
}

func (s *Session) report(p Progress) {
	if s.progress = max(s.progress, p.Fraction); s.Progress != nil && s.err == nil {
		p.Fraction = s.progress
		s.Progress(p)
	}
}

// Within runs work with a share of the remaining progress. Quiet work stays out of the log.
func (s *Session) Within(share float64, quiet bool, work func()) {
	wasQuiet, ceiling := s.quiet, s.ceiling
	s.quiet, s.ceiling = wasQuiet || quiet, s.progress+share*(ceiling-s.progress)
	work()
	s.quiet, s.ceiling = wasQuiet, ceiling
}

// record adds a line to the history, and a snapshot if labels have changed.
func (s *Session) record(t *Trial, line Step) {
	const shown = 256
	if s.quiet {
		return
	}
	labels := []int{num.Absent}
	for i := range t.Tracks {
		if source := t.Tracks[i].Source; source < shown {
			labels = append(labels, slices.Repeat([]int{num.Absent}, max(0, source+1-len(labels)))...)
			labels[source] = t.Labels[i]
		}
	}
	for i := 0; len(s.Moves) > 0 && i < len(labels); i++ {
		if before := s.Moves[len(s.Moves)-1].Labels; i >= len(before) || before[i] != labels[i] {
			line.Moved++
		}
	}
	if line.Moved > 0 || len(s.Moves) == 0 {
		s.Moves = append(s.Moves, Snapshot{Step: line.Step, Labels: labels})
	}
	s.History = append(s.History, line)
}
