package trajio

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// The files of a run folder.
const (
	ModelFile      = "model.npz"
	LabelsFile     = "labels.csv"
	SegmentsFile   = "segments.csv"
	HistoryFile    = "history.csv"
	ParametersFile = "parameters.csv"
	ReportFile     = "report.html"
	SummaryFile    = "summary.json" // written last
	CheckpointFile = "checkpoint.npz"

	// lockFile stays behind: removing it would let two fits lock different files.
	lockFile = ".lock"
	// runTemporaryPrefix sets a fit's temporary files apart from those of other commands in its folder.
	runTemporaryPrefix = temporaryPrefix + "run-"
)

// ResultFiles lists the files of a finished run.
func ResultFiles() []string {
	return []string{ModelFile, LabelsFile, SegmentsFile, HistoryFile, ParametersFile, ReportFile, SummaryFile}
}

// Reasons why [OpenRun] refuses a folder, besides those of a [Guard].
var (
	ErrFinished   = errors.New("it holds a finished run")
	ErrUnfinished = errors.New("its fit has not finished")
	ErrLocked     = errors.New("another fit is running in this folder")
)

// RunOptions says what may happen to a folder that has been used before.
type RunOptions struct {
	Force  bool   // replace what is there, once the new run has finished
	Resume bool   // continue an unfinished run
	Inputs Inputs // never replaced
}

// Run is the folder of one fit, locked until Close.
type Run struct {
	dir   string
	guard Guard
	lock  *flock.Flock
}

// OpenRun makes and locks a run folder, and removes what a killed fit left half written.
func OpenRun(dir string, o RunOptions) (*Run, error) {
	r := &Run{dir: dir, guard: Guard{o.Inputs, o.Force}}
	if !exists(r.path(lockFile)) { // so that a refusal leaves no trace in a folder of the user's
		if err := r.claim(o); err != nil && !exists(r.path(lockFile)) {
			return nil, err
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, inFile(dir, err)
	}
	r.lock = flock.New(r.path(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	if locked, err := tryLock(r.lock); err != nil && !lacksLocks(err) {
		return nil, inFile(dir, err)
	} else if err == nil && !locked {
		return nil, inFile(dir, ErrLocked)
	}
	r.tidy()
	if err := r.claim(o); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// tryLock is replaced by tests, which have no file system without locks.
var tryLock = (*flock.Flock).TryLock

// lacksLocks recognises a platform without locks, NFS without its lock daemon,
// and cluster file systems that let Linux's internal ENOTSUPP through.
func lacksLocks(err error) bool {
	const enotsupp = syscall.Errno(524)
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK) || errors.Is(err, enotsupp)
}

// tidy removes what is harmless if it stays.
func (r *Run) tidy() {
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), runTemporaryPrefix) {
			_ = os.Remove(r.path(entry.Name()))
		}
	}
	if exists(r.path(SummaryFile)) && recorded(r.dir, CheckpointFile) { // the empty one of replace
		_ = remove(r.dir, CheckpointFile)
	}
}

// claim leaves it to the fit to say whether a checkpoint is its own. If so, an
// earlier call under Force has already given up any finished run beside it.
func (r *Run) claim(o RunOptions) error {
	if err := (Guard{o.Inputs, true}).Claim(r.dir, append(ResultFiles(), CheckpointFile)...); err != nil || o.Force {
		return err
	}
	_, err := os.Lstat(r.path(CheckpointFile))
	switch unfinished := err == nil; {
	case unfinished && !o.Resume:
		return inFile(r.dir, ErrUnfinished)
	case !unfinished && (recorded(r.dir, SummaryFile) || holdsModel(r.dir)):
		return inFile(r.dir, ErrFinished)
	}
	return r.guard.Claim(r.dir, ResultFiles()...)
}

func holdsModel(dir string) bool {
	arrays, err := ReadArrays(filepath.Join(dir, ModelFile))
	return err == nil && arrays["format_version"].Data != nil
}

func (r *Run) path(name string) string { return filepath.Join(r.dir, name) }

// SaveCheckpoint replaces the checkpoint, or leaves the last one if it fails.
// It suits Settings.Checkpoint.
func (r *Run) SaveCheckpoint(state dynainfer.Arrays) error {
	file, err := stage(r.path(CheckpointFile), runTemporaryPrefix, io.Discard, func(w io.Writer) error { return writeArrays(w, state) })
	if err != nil {
		return err
	}
	defer file.discard()
	return file.commit()
}

// LoadCheckpoint returns the value for Settings.Resume, which is nil if there
// is no checkpoint yet. A file that is no archive gives [dynainfer.ErrDamaged].
func (r *Run) LoadCheckpoint() (dynainfer.Arrays, error) {
	path := r.path(CheckpointFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || recorded(r.dir, CheckpointFile) {
		return nil, nil
	}
	state, err := ReadArrays(path)
	if _, system := errors.AsType[syscall.Errno](err); err != nil && !system {
		return nil, damagedError{err}
	}
	return state, err
}

type damagedError struct{ error }

func (e damagedError) Unwrap() []error { return []error{e.error, dynainfer.ErrDamaged} }

// Finish stores l in the model, writes the results and removes the checkpoint.
// No file is replaced until all are on disk. l and report may be nil.
func (r *Run) Finish(d *dynainfer.Dataset, l *Layout, result *dynainfer.Result, report func(io.Writer) error) error {
	return r.FinishWith(Summarise(d, l, result), d, result, report)
}

// FinishWith is [Run.Finish] for a caller who has the summary, and with it the layout.
func (r *Run) FinishWith(summary *Summary, d *dynainfer.Dataset, result *dynainfer.Result, report func(io.Writer) error) error {
	return r.replace(resultFiles(summary, d, result, report))
}

func resultFiles(summary *Summary, d *dynainfer.Dataset, result *dynainfer.Result, report func(io.Writer) error) []runFile {
	if summary.Columns != nil {
		summary.Columns.Store(result.Model)
	}
	envs, labels := result.Model.Envs(), single(d, summary.Columns, fittedLabels(result))
	return []runFile{
		{ModelFile, func(w io.Writer) error { return writeArrays(w, result.Model.Arrays()) }},
		{LabelsFile, func(w io.Writer) error { return LabelOutput{Labels: w}.Write(envs, labels) }},
		{SegmentsFile, func(w io.Writer) error { return LabelOutput{Segments: w}.Write(envs, labels) }},
		{HistoryFile, func(w io.Writer) error { return writeHistory(w, result.History) }},
		{ParametersFile, func(w io.Writer) error { return writeParameters(w, d, result) }},
		{ReportFile, report},
		{SummaryFile, func(w io.Writer) error { return WriteJSON(w, summary) }},
	}
}

// runFile is removed if it has no write.
type runFile struct {
	name  string
	write func(io.Writer) error
}

func (r *Run) replace(files []runFile) error {
	// While there is a checkpoint, even an empty one, the run counts as unfinished.
	// The empty one is the only checkpoint that the ledger lists.
	if !exists(r.path(CheckpointFile)) {
		files = append([]runFile{{CheckpointFile, func(w io.Writer) error { return writeArrays(w, nil) }}}, files...)
	}
	var staged []stagedFile
	var lines string
	removed := []string{SummaryFile}
	for _, f := range files {
		if f.write == nil {
			removed = append(removed, f.name)
			continue
		}
		file, line, err := stageRecorded(r.path(f.name), runTemporaryPrefix, f.write)
		if err != nil {
			return err
		}
		defer file.discard()
		staged, lines = append(staged, file), lines+line
	}
	// The user may have put a file here during the fit.
	if err := r.guard.Claim(r.dir, ResultFiles()...); err != nil {
		return err
	}
	if err := record(r.dir, lines); err != nil {
		return err
	}
	for _, file := range staged {
		if file.path == r.path(ModelFile) {
			if err := remove(r.dir, removed...); err != nil {
				return err
			}
		}
		if err := file.commit(); err != nil {
			return err
		}
	}
	if err := syncFolder(r.dir); err != nil {
		return inFile(r.dir, err)
	}
	return remove(r.dir, CheckpointFile)
}

// Close unlocks the folder.
func (r *Run) Close() error {
	if !r.lock.Locked() {
		return nil
	}
	return r.lock.Close()
}
