package trajio

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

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
	refused(t, err, "--resume")

	check(t, os.WriteFile(filepath.Join(dir, temporaryPrefix+"killed"), nil, 0o666))
	run = mustOpen(t, dir, RunOptions{Resume: true})
	got, err := run.LoadCheckpoint()
	check(t, err)
	same(t, got, state)
	check(t, run.Finish(d, &Layout{Time: "t"}, result, func(io.Writer) error { return nil }))
	check(t, run.Close())
	same(t, listing(t, dir), []string{lockFile, HistoryFile, LabelsFile, ModelFile, ReportFile, SummaryFile})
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

func TestForcedRunKeepsTheOldOneUntilItFinishes(t *testing.T) {
	dir := filepath.Dir(tempFile(t, SummaryFile, "old"))
	check(t, mustOpen(t, dir, RunOptions{Force: true}).Close())
	wantRefusal(t, dir, RunOptions{Resume: true}, ErrFinished)

	killed := mustOpen(t, dir, RunOptions{Force: true})
	killed.placeholder = false
	check(t, killed.Close())
	wantRefusal(t, dir, RunOptions{}, ErrFinished)
	if state, err := mustOpen(t, dir, RunOptions{Resume: true}).LoadCheckpoint(); state != nil || err != nil {
		t.Errorf("got checkpoint %v, %v", state, err)
	}
	same(t, textOf(t, filepath.Join(dir, SummaryFile)), "old")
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
