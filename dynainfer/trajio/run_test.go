package trajio

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func listing(t *testing.T, dir string) []string {
	entries, err := os.ReadDir(dir)
	check(t, err)
	return mapped(entries, fs.DirEntry.Name)
}

func mustOpen(t *testing.T, dir string, o RunOptions) *Run {
	t.Helper()
	run, err := OpenRun(dir, o)
	check(t, err)
	t.Cleanup(func() { check(t, run.Close()) })
	return run
}

func wantRefusal(t *testing.T, dir string, o RunOptions, want error) {
	t.Helper()
	if _, err := OpenRun(dir, o); !errors.Is(err, want) {
		t.Fatalf("with %+v got %v, want %v", o, err, want)
	}
}

func fillDisk(w io.Writer) error {
	_, _ = w.Write(make([]byte, 1<<17))
	return &fs.PathError{Op: "write", Path: "temporary", Err: syscall.ENOSPC}
}

func TestRunFromStartToFinish(t *testing.T) {
	dir, d := filepath.Join(t.TempDir(), "runs", "a"), decays(6)
	result, state := quickFit(t, d), dynainfer.Arrays{"step": vector([]int64{7})}

	run := mustOpen(t, dir, RunOptions{Resume: true})
	wantRefusal(t, dir, RunOptions{Force: true}, ErrLocked)
	if got, err := run.LoadCheckpoint(); got != nil || err != nil {
		t.Fatalf("a new run has checkpoint %v, %v", got, err)
	}
	check(t, run.SaveCheckpoint(state))
	refused(t, run.Finish(d, nil, result, fillDisk), ReportFile+": "+syscall.ENOSPC.Error())
	same(t, listing(t, dir), []string{lockFile, CheckpointFile})
	check(t, run.Close())
	_, err := LoadModel(dir)
	refused(t, err, ErrUnfinished.Error())
	wantRefusal(t, dir, RunOptions{}, ErrUnfinished)

	check(t, os.WriteFile(filepath.Join(dir, runTemporaryPrefix+"killed"), nil, 0o666))
	run = mustOpen(t, dir, RunOptions{Resume: true})
	got, err := run.LoadCheckpoint()
	check(t, err)
	same(t, got, state)
	check(t, run.Finish(d, &Layout{Time: "t"}, result, func(io.Writer) error { return nil }))
	check(t, run.Close())
	same(t, listing(t, dir), []string{ledgerFile, lockFile, HistoryFile, LabelsFile, ModelFile, ParametersFile, ReportFile, SegmentsFile, SummaryFile})
	wantRefusal(t, dir, RunOptions{}, ErrFinished)
	wantRefusal(t, dir, RunOptions{Resume: true}, ErrFinished)

	summary, err := ReadSummary(dir)
	check(t, err)
	same(t, []any{summary.Envs, summary.Environments[0].Trajectories + summary.Environments[1].Trajectories, summary.Columns.Time}, []any{2, 6, "t"})
	m, err := LoadModel(dir)
	check(t, err)
	again := filepath.Join(t.TempDir(), ModelFile)
	check(t, SaveModel(again, m))
	if textOf(t, again) != textOf(t, filepath.Join(dir, ModelFile)) {
		t.Error("a model changed by being loaded and saved")
	}
}

// finishedRun returns a folder, and what finishes a run there as it was finished.
func finishedRun(t *testing.T) (dir string, finish func(*Run) error) {
	dir, d := t.TempDir(), decays(6)
	result := quickFit(t, d)
	finish = func(run *Run) error { return errors.Join(run.Finish(d, nil, result, nil), run.Close()) }
	check(t, finish(mustOpen(t, dir, RunOptions{})))
	return dir, finish
}

func TestForcedRunKeepsTheOldOneUntilItFinishes(t *testing.T) {
	dir, _ := finishedRun(t)
	old := listing(t, dir)
	check(t, mustOpen(t, dir, RunOptions{Force: true}).Close())
	wantRefusal(t, dir, RunOptions{Resume: true}, ErrFinished)

	run := mustOpen(t, dir, RunOptions{Force: true})
	check(t, run.SaveCheckpoint(dynainfer.Arrays{"step": vector([]int64{7})}))
	check(t, run.Close())
	if state, err := mustOpen(t, dir, RunOptions{Resume: true}).LoadCheckpoint(); len(state) != 1 || err != nil {
		t.Errorf("got checkpoint %v, %v", state, err)
	}
	check(t, remove(dir, CheckpointFile))
	same(t, listing(t, dir), old)
}

func TestCheckpointOutlastsAFailedSyncOfTheFolder(t *testing.T) {
	dir, finish := finishedRun(t)
	defer func(old func(string) error) { syncFolder = old }(syncFolder)
	syncFolder = func(string) error {
		same(t, exists(filepath.Join(dir, SummaryFile)), true)
		return syscall.EIO
	}
	refused(t, finish(mustOpen(t, dir, RunOptions{Force: true})), syscall.EIO.Error())
	same(t, exists(filepath.Join(dir, CheckpointFile)), true)
	wantRefusal(t, dir, RunOptions{Resume: true}, ErrFinished)
	same(t, exists(filepath.Join(dir, CheckpointFile)), false)
}

func TestFileThatAppearsDuringAFitIsKept(t *testing.T) {
	_, finish := finishedRun(t)
	dir := t.TempDir()
	run, path := mustOpen(t, dir, RunOptions{}), filepath.Join(dir, ReportFile)
	check(t, os.WriteFile(path, []byte("mine"), 0o666))
	refused(t, finish(run), ErrNotOurs.Error())
	same(t, textOf(t, path), "mine")
}

func TestFitLeavesAnotherCommandsTemporaryFile(t *testing.T) {
	dir := t.TempDir()
	check(t, Save(filepath.Join(dir, "forecast.csv"), func(io.Writer) error { return mustOpen(t, dir, RunOptions{}).Close() }))
}

func TestFileSystemsWithoutLocks(t *testing.T) {
	defer func(old func(*flock.Flock) (bool, error)) { tryLock = old }(tryLock)
	for errno, usable := range map[syscall.Errno]bool{syscall.ENOLCK: true, 524: true, syscall.ENOSYS: true, syscall.EIO: false} {
		tryLock = func(*flock.Flock) (bool, error) { return false, &fs.PathError{Op: "flock", Path: lockFile, Err: errno} }
		if _, err := OpenRun(t.TempDir(), RunOptions{}); (err == nil) != usable {
			t.Errorf("error number %d gives %v", errno, err)
		}
	}
}

func TestSaveIsAtomicAndOrdinary(t *testing.T) {
	path := tempFile(t, "file", "old")
	refused(t, Save(path, fillDisk), path)
	same(t, textOf(t, path), "old")
	same(t, listing(t, filepath.Dir(path)), []string{"file"})

	check(t, WriteArrays(path+"2", nil))
	ordinary, err := os.Stat(path)
	check(t, err)
	saved, err := os.Stat(path + "2")
	check(t, err)
	same(t, saved.Mode(), ordinary.Mode())
}
