package dynainfer

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// Reasons why a checkpoint or a model is refused, for [errors.Is].
var (
	// ErrOtherFit means other data, settings, kernels or release; the message says which.
	ErrOtherFit = errors.New("the checkpoint is of another fit")
	// ErrDamaged means that a checkpoint or a model is not as it was written.
	ErrDamaged = errors.New("damaged")
)

// journal makes a fit resumable. A fit is a deterministic sequence of runs of the
// loop, so a checkpoint holds the result of each finished run and the state of the
// current one. Resuming follows the same sequence, and takes results from the
// journal for as long as it has them.
type journal struct {
	arrays   Arrays // "run/N/..."
	runs     []runState
	next     int // the run that the loop is in, or about to enter
	keeping  bool
	identify func() []byte
	identity []byte
	due      time.Time
}

type runState struct {
	Step      int // the next one, or finished
	Converged bool
	Damping   float64
	Noise     *noise
}

// checkpointMeta is stored with gob, since losses may be infinite.
type checkpointMeta struct {
	Version  int
	Identity []byte
	Tier     string
	Runs     []runState
	Steps    int
	History  []Step
	Moves    []Snapshot
	Stopped  string
}

const (
	finished = -1
	// checkpointVersion changes whenever a recipe's sequence of runs or the identity does.
	checkpointVersion = 2
)

const checkpointInterval = 5 * time.Second

func (s *session) openJournal(identify func() []byte) {
	s.journal = journal{arrays: Arrays{}, keeping: s.hooks.Checkpoint != nil, identify: identify, due: s.began.Add(checkpointInterval)}
	if s.hooks.Resume == nil {
		return
	}
	var meta checkpointMeta
	encoded, _ := s.hooks.Resume["meta"].Data.([]uint8)
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&meta); err != nil {
		check(fmt.Errorf("the checkpoint is %w: %w", ErrDamaged, err))
	}
	if meta.Version != checkpointVersion {
		check(fmt.Errorf("%w: it was written by another release", ErrOtherFit))
	}
	s.journal.identity = identify()
	if len(meta.Identity) != 2*sha256.Size || !bytes.Equal(meta.Identity[:sha256.Size], s.journal.identity[:sha256.Size]) {
		check(fmt.Errorf("%w: it was made from other data", ErrOtherFit))
	}
	if !bytes.Equal(meta.Identity, s.journal.identity) {
		check(fmt.Errorf("%w: it was made with other settings", ErrOtherFit))
	}
	if meta.Tier != kernels.Tier() {
		check(fmt.Errorf("%w: it was made with the %s kernels, and these are %s", ErrOtherFit, meta.Tier, kernels.Tier()))
	}
	s.journal.arrays, s.journal.runs = maps.Clone(s.hooks.Resume), meta.Runs
	s.steps, s.history, s.moves, s.stopped = meta.Steps, meta.History, meta.Moves, meta.Stopped
}

// identity digests everything but the tier that a fit's result depends on: first
// the data and the model being adapted, if any, then the settings.
func identity(d *Dataset, s Settings, adapted []float32) []byte {
	settings, err := json.Marshal(s)
	check(err)
	first := sha256.Sum256(fmt.Append(nil, d.Digest(), adapted))
	second := sha256.Sum256(fmt.Append(settings, s.Network != nil, s.Rule != nil, s.NewOptimizer != nil))
	return append(first[:], second[:]...)
}

func (j *journal) replaying() bool { return j.next < len(j.runs) }

func (j *journal) key(name string) string { return fmt.Sprintf("run/%d/%s", j.next, name) }

// parts lists what a run of the loop changes, apart from the labels and runState.
func (t *trial) parts() [][]float32 {
	parts := [][]float32{t.params}
	for i := range t.series {
		if s := &t.series[i]; s.excess != nil {
			parts = append(parts, s.z, s.excess)
		}
	}
	return parts
}

func vector[T float32 | float64 | int64 | uint8](values []T) Array {
	return Array{Shape: []int{len(values)}, Data: values}
}

func (j *journal) store(t *trial, step int, converged bool) {
	j.arrays[j.key("values")], j.arrays[j.key("labels")] = vector(slices.Concat(t.parts()...)), vector(convert[int64](t.labels))
	j.runs = append(j.runs[:j.next], runState{step, converged, t.damping, t.form.Noise.clone()})
}

func (j *journal) finish(t *trial, converged bool) {
	if j.keeping {
		j.store(t, finished, converged)
		delete(j.arrays, j.key("updater"))
	}
	j.next++
}

// resume loads the current run, if the journal has it, and returns its next step.
func (j *journal) resume(t *trial, u updater) (step int, converged bool) {
	if !j.replaying() {
		return 0, false
	}
	state, parts, size := j.runs[j.next], t.parts(), 0
	values, _ := j.arrays[j.key("values")].Data.([]float32)
	labels, _ := j.arrays[j.key("labels")].Data.([]int64)
	for _, part := range parts {
		size += len(part)
	}
	if len(values) != size || len(labels) != len(t.labels) || slices.Min(labels) < 0 || slices.Max(labels) >= int64(t.envs) ||
		state.Step < finished || (state.Noise == nil) != (t.form.Noise == nil) || state.Noise.check(t.arch.States) != nil {
		check(fmt.Errorf("the checkpoint is %w: its arrays do not match this fit", ErrDamaged))
	}
	for _, part := range parts {
		values = values[copy(part, values):]
	}
	t.labels, t.damping, t.form.Noise = convert[int](labels), state.Damping, state.Noise.clone()
	if state.Step == finished {
		j.next++
		return finished, state.Converged
	}
	saved, _ := j.arrays[j.key("updater")].Data.([]float32)
	if err := u.restore(saved); err != nil {
		check(fmt.Errorf("the checkpoint is %w: %w", ErrDamaged, err))
	}
	return state.Step, false
}

// pause saves a checkpoint if one is due, and ends the fit if it was cancelled.
// Between runs of the loop t is nil.
func (s *session) pause(t *trial, u updater, step int) {
	j, cancelled := &s.journal, s.ctx.Err()
	if j.keeping && (cancelled != nil || time.Now().After(j.due)) {
		began := time.Now()
		if t != nil {
			j.store(t, step, false)
			j.arrays[j.key("updater")] = vector(slices.Clone(u.state()))
		}
		if j.identity == nil {
			j.identity = j.identify()
		}
		var meta bytes.Buffer
		check(gob.NewEncoder(&meta).Encode(checkpointMeta{checkpointVersion, j.identity, kernels.Tier(), j.runs, s.steps, s.history, s.moves, s.stopped}))
		j.arrays["meta"] = vector(meta.Bytes())
		check(s.hooks.Checkpoint(maps.Clone(j.arrays)))
		const timeForEachSaved = 50 // keeps saving under 2% of the time
		j.due = time.Now().Add(max(checkpointInterval, timeForEachSaved*time.Since(began)))
	}
	check(cancelled)
}

func (s *session) pauseBetweenRuns() { s.pause(nil, nil, 0) }
