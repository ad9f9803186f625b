package train

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// journal makes a fit resumable. A fit is a deterministic sequence of runs of the
// loop, so a checkpoint holds the result of each finished run and a recent state of
// the current one. Resuming follows the same sequence, and takes results from the
// journal for as long as it has them. A fit that time has cut leaves that sequence,
// so the journal keeps nothing after the cut.
type journal struct {
	contents
	arrays           map[string]model.Array // "run/N/..."
	next             int                    // the run that the loop is in, or about to enter
	replayed         int                    // runs that came from the checkpoint
	markDue, saveDue time.Time
}

// contents is stored with gob, since losses may be infinite.
type contents struct {
	Version              int
	Data, Settings, Tier string
	Runs                 []runState
	Log                  Log
}

type runState struct {
	Step      int // the next one, or finished
	Converged bool
	Damping   float64
	Substeps  int
	Noise     *loss.Noise
	Filter    *flow.Filter
}

const (
	finished = -1
	// journalVersion changes whenever a recipe's sequence of runs does.
	journalVersion = 9

	saveInterval = 5 * time.Second
	// timeForEachKept holds marking and saving each under 2% of the time.
	timeForEachKept = 50
)

func (s *Session) openJournal() error {
	j := &s.journal
	j.Version, j.Tier, j.arrays, j.saveDue = journalVersion, kernels.Tier(), map[string]model.Array{}, s.began.Add(saveInterval)
	if s.Resume == nil {
		return nil
	}
	encoded, _ := s.Resume["meta"].Data.([]uint8)
	var version struct{ Version int }
	if gob.NewDecoder(bytes.NewReader(encoded)).Decode(&version) == nil && version.Version != journalVersion {
		return fmt.Errorf("%w: it was written by another release", fault.ErrOtherFit)
	}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&j.contents); err != nil {
		return fmt.Errorf("the checkpoint is %w: %w", fault.ErrDamaged, err)
	}
	switch data, settings := s.Identity(); {
	case j.Data != data:
		return fmt.Errorf("%w: it was made from other data", fault.ErrOtherFit)
	case j.Settings != settings:
		return fmt.Errorf("%w: it was made with other settings", fault.ErrOtherFit)
	case j.Tier != kernels.Tier():
		return fmt.Errorf("%w: it was made with the %s kernels, and these are %s", fault.ErrOtherFit, j.Tier, kernels.Tier())
	}
	j.arrays, j.replayed, s.Log = maps.Clone(s.Resume), len(j.Runs), j.Log
	return nil
}

func (j *journal) replaying() bool { return j.next < j.replayed }

func (j *journal) key(name string) string { return fmt.Sprintf("run/%d/%s", j.next, name) }

func (s *Session) keeping() bool { return s.Checkpoint != nil && s.Cut == "" && s.err == nil }

func (s *Session) keep(t *Trial, state runState) {
	j := &s.journal
	j.arrays[j.key("values")], j.arrays[j.key("labels")] = model.Vector(slices.Concat(t.parts()...)), model.Vector(num.Convert[int64](t.Labels))
	state.Damping, state.Substeps, state.Noise = t.Damping, t.Arch.Substeps, t.Loss.Noise().Clone()
	state.Filter = t.Filter()
	j.Runs, j.Log = append(j.Runs[:j.next], state), s.Log
}

// mark keeps the state before a step, as often as that is cheap. A step that is
// cancelled half way is then taken again on resuming.
func (s *Session) mark(t *Trial, u updater, step int) {
	j := &s.journal
	if began := time.Now(); s.keeping() && (began.After(j.markDue) || s.ctx.Err() != nil) {
		s.keep(t, runState{Step: step})
		j.arrays[j.key("updater")] = model.Vector(u.state())
		j.markDue = began.Add(timeForEachKept * time.Since(began))
	}
}

// finish ends the current run.
func (s *Session) finish(t *Trial, converged bool) {
	if j := &s.journal; s.keeping() {
		s.keep(t, runState{Step: finished, Converged: converged})
		delete(j.arrays, j.key("updater"))
	}
	s.journal.next++
}

// resume loads the current run, if the checkpoint has it, and returns its next step.
func (s *Session) resume(t *Trial, u updater) (step int, converged bool) {
	j := &s.journal
	if !j.replaying() {
		return 0, false
	}
	state, size := j.Runs[j.next], 0
	values, _ := j.arrays[j.key("values")].Data.([]float32)
	labels, _ := j.arrays[j.key("labels")].Data.([]int64)
	for _, part := range t.parts() {
		size += len(part)
	}
	if len(values) != size || len(labels) != len(t.Labels) || slices.Min(labels) < 0 || slices.Max(labels) >= int64(t.Envs) ||
		state.Step < finished || (state.Noise == nil) != (t.Loss.Noise() == nil) || state.Noise.Check(t.Arch.States) != nil || state.Filter.Check(&t.Arch) != nil {
		s.Fail(fmt.Errorf("the checkpoint is %w: its arrays do not match this fit", fault.ErrDamaged))
		return finished, false
	}
	if t.restore(values); t.Stiffens && len(t.Arch.Grid) > 0 {
		t.SetSubsteps(num.Clamp(state.Substeps, 1, tuning.MostStiffSubsteps))
	}
	t.setFilter(state.Filter)
	t.Labels, t.Damping = num.Convert[int](labels), state.Damping
	if n := t.Loss.Noise(); n != nil {
		copy(n.Measurement, state.Noise.Measurement)
		copy(n.Model, state.Noise.Model)
		copy(n.Shapes, state.Noise.Shapes)
		n.Spread = state.Noise.Spread
	}
	if state.Step == finished {
		j.next++
		return finished, state.Converged
	}
	saved, _ := j.arrays[j.key("updater")].Data.([]float32)
	if err := u.restore(saved); err != nil {
		s.Fail(fmt.Errorf("the checkpoint is %w: %w", fault.ErrDamaged, err))
	}
	j.replayed = j.next
	return state.Step, false
}

// save hands the journal to the caller, if that is due or wanted now.
func (s *Session) save(now bool) error {
	j, began := &s.journal, time.Now()
	if s.Checkpoint == nil || !now && began.Before(j.saveDue) {
		return nil
	}
	if j.Data == "" {
		j.Data, j.Settings = s.Identity()
	}
	var meta bytes.Buffer
	if err := gob.NewEncoder(&meta).Encode(j.contents); err != nil {
		return err
	}
	j.arrays["meta"] = model.Vector(meta.Bytes())
	err := s.Checkpoint(maps.Clone(j.arrays))
	j.saveDue = time.Now().Add(max(saveInterval, timeForEachKept*time.Since(began)))
	return err
}
