package trajio

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// The files of a run folder.
const (
	ModelFile      = "model.npz"
	LabelsFile     = "labels.csv"
	HistoryFile    = "history.csv"
	ReportFile     = "report.html"
	SummaryFile    = "summary.json" // written last
	CheckpointFile = "checkpoint.npz"

	// lockFile stays behind: removing it would let two fits lock different files.
	lockFile = ".lock"
)

// Reasons why [OpenRun] refuses a folder.
var (
	ErrFinished = errors.New("it holds a finished run; choose another folder, or replace the run with --force")
	ErrLocked   = errors.New("another fit is running in this folder")
)

// RunOptions says what may happen to a folder that has been used before.
type RunOptions struct {
	Force  bool // replace a finished run, once the new one has finished
	Resume bool // continue an unfinished one
}

// Run is the folder of one fit, locked until Close.
type Run struct {
	dir         string
	lock        *flock.Flock
	placeholder bool // the checkpoint is the empty one that OpenRun wrote
}

// OpenRun makes and locks a run folder, and removes what a killed fit left half written.
func OpenRun(dir string, o RunOptions) (*Run, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, inFile(dir, err)
	}
	r := &Run{dir: dir, lock: flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))}
	// Some platforms and cluster file systems have no locks.
	if locked, err := r.lock.TryLock(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, inFile(dir, err)
	} else if err == nil && !locked {
		return nil, inFile(dir, ErrLocked)
	}
	if err := r.prepare(o); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Run) prepare(o RunOptions) error {
	if err := r.removeTemporaries(); err != nil {
		return inFile(r.dir, err)
	}
	switch {
	case o.Resume && exists(r.path(CheckpointFile)):
		return nil
	case !exists(r.path(SummaryFile)) && !exists(r.path(ModelFile)):
		return nil
	case !o.Force:
		return inFile(r.dir, ErrFinished)
	case exists(r.path(CheckpointFile)):
		return nil
	}
	// If this fit is killed at once, a resume must not take the old results for its own.
	r.placeholder = true
	return WriteArrays(r.path(CheckpointFile), nil)
}

func (r *Run) removeTemporaries() error {
	entries, err := os.ReadDir(r.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), temporaryPrefix) {
			_ = os.Remove(r.path(entry.Name())) // harmless if it stays
		}
	}
	return err
}

func (r *Run) path(name string) string { return filepath.Join(r.dir, name) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// SaveCheckpoint replaces the checkpoint, or leaves the last one if it fails.
// It suits Settings.Checkpoint.
func (r *Run) SaveCheckpoint(state dynainfer.Arrays) error {
	r.placeholder = false
	return WriteArrays(r.path(CheckpointFile), state)
}

// LoadCheckpoint returns the value for Settings.Resume, which is nil if there
// is no checkpoint yet.
func (r *Run) LoadCheckpoint() (dynainfer.Arrays, error) {
	state, err := ReadArrays(r.path(CheckpointFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(state) == 0 {
		return nil, nil
	}
	return state, err
}

// Finish stores l in the model, writes the results and removes the checkpoint.
// No file is replaced until all are on disk. l and report may be nil.
func (r *Run) Finish(d *dynainfer.Dataset, l *Layout, result *dynainfer.Result, report func(io.Writer) error) error {
	if l != nil {
		l.Store(result.Model)
	}
	return r.replace([]runFile{
		{ModelFile, func(w io.Writer) error { return writeArrays(w, result.Model.Arrays()) }},
		{LabelsFile, func(w io.Writer) error { return WriteAssignments(w, d, result.Model.Envs(), result.Assignments) }},
		{HistoryFile, func(w io.Writer) error { return writeHistory(w, result.History) }},
		{ReportFile, report},
		{SummaryFile, func(w io.Writer) error { return WriteJSON(w, Summarise(d, l, result)) }},
	})
}

// runFile is removed if it has no write.
type runFile struct {
	name  string
	write func(io.Writer) error
}

func (r *Run) replace(files []runFile) error {
	var staged []stagedFile
	var removed []string
	for _, f := range files {
		if f.write == nil {
			removed = append(removed, f.name)
			continue
		}
		file, err := stage(r.path(f.name), f.write)
		if err != nil {
			return err
		}
		defer file.discard()
		staged = append(staged, file)
	}
	// While there is a checkpoint, even an empty one, the run can be resumed.
	if !exists(r.path(CheckpointFile)) {
		if err := r.SaveCheckpoint(nil); err != nil {
			return err
		}
	}
	r.placeholder = false
	if err := r.remove(append(removed, SummaryFile)...); err != nil {
		return err
	}
	for _, file := range staged {
		if err := file.commit(); err != nil {
			return err
		}
	}
	return r.remove(CheckpointFile)
}

func (r *Run) remove(names ...string) error {
	for _, name := range names {
		if err := os.Remove(r.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return inFile(r.path(name), err)
		}
	}
	return nil
}

// Close unlocks the folder.
func (r *Run) Close() error {
	var err error
	if r.placeholder {
		r.placeholder, err = false, r.remove(CheckpointFile)
	}
	if r.lock.Locked() {
		err = errors.Join(err, r.lock.Close())
	}
	return err
}
