package dynainfer

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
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
	Runs     []runState
	Steps    int
	History  []Step
	Moves    []Snapshot
	Stopped  string
}

const (
	finished = -1
	// checkpointVersion changes whenever a recipe's sequence of runs does.
	checkpointVersion = 1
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
		check(fmt.Errorf("the checkpoint is damaged: %w", err))
	}
	if meta.Version != checkpointVersion {
		check(errors.New("the checkpoint was written by another release; finish it with that release, or start afresh"))
	}
	s.journal.identity = identify()
	if len(meta.Identity) != 2*sha256.Size || !bytes.Equal(meta.Identity[:sha256.Size], s.journal.identity[:sha256.Size]) {
		check(errors.New("the checkpoint was made from other data"))
	}
	if !bytes.Equal(meta.Identity, s.journal.identity) {
		check(errors.New("the checkpoint was made with other settings"))
	}
	s.journal.arrays, s.journal.runs = maps.Clone(s.hooks.Resume), meta.Runs
	s.steps, s.history, s.moves, s.stopped = meta.Steps, meta.History, meta.Moves, meta.Stopped
}

// identity digests everything that a fit's result depends on: first the data and
// the model being adapted, if any, then the settings.
func identity(d *Dataset, s Settings, adapted []float32) []byte {
	hash := sha256.New()
	var buffer []byte
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		buffer = fmt.Appendf(buffer[:0], "%d %q %q", len(tr.Times), tr.Pin, tr.Group)
		if s.Strategy == Oracle {
			buffer = append(buffer, tr.Label...)
		}
		for _, values := range [][]float64{tr.Times, tr.States, tr.Inputs} {
			for _, v := range values {
				buffer = binary.LittleEndian.AppendUint64(buffer, math.Float64bits(v))
			}
		}
		hash.Write(buffer)
	}
	fmt.Fprint(hash, d.Grid, adapted)
	settings, err := json.Marshal(s)
	check(err)
	digest := sha256.Sum256(fmt.Append(settings, s.Network != nil, s.Rule != nil, s.NewOptimizer != nil))
	return append(hash.Sum(nil), digest[:]...)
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
		check(errors.New("the checkpoint does not match this fit: it is damaged, or was made on another kind of processor"))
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
		check(fmt.Errorf("the checkpoint is damaged: %w", err))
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
		check(gob.NewEncoder(&meta).Encode(checkpointMeta{checkpointVersion, j.identity, j.runs, s.steps, s.history, s.moves, s.stopped}))
		j.arrays["meta"] = vector(meta.Bytes())
		check(s.hooks.Checkpoint(maps.Clone(j.arrays)))
		const timeForEachSaved = 50 // keeps saving under 2% of the time
		j.due = time.Now().Add(max(checkpointInterval, timeForEachSaved*time.Since(began)))
	}
	check(cancelled)
}

func (s *session) pauseBetweenRuns() { s.pause(nil, nil, 0) }
