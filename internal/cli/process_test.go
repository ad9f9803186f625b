//go:build unix

package cli

import (
	"bufio"
	"context"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/kernels"
)

var (
	kills     = flag.Int("kills", 6, "times to kill a fit in TestKilledFitsResume")
	killSteps = flag.String("kill-steps", "150", "steps of that test's preset; enough for over 5 s reach the timed checkpoints")
)

// asCommand makes the test binary act as the command, for tests that need a process.
const asCommand = "DYNAINFER_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// process prepares a command line, to be run after a line of shell.
func process(t *testing.T, setup, line string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "sh", append([]string{"-c", setup + "\n" + `exec "$0" "$@"`, self}, strings.Fields(line)...)...)
	command.Env = append(os.Environ(), asCommand+"=1")
	return command
}

// startFit returns once the fit has reported progress. wait returns its log.
func startFit(t *testing.T, command *exec.Cmd) (wait func() string) {
	pipe, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var all strings.Builder
	log := bufio.NewReader(io.TeeReader(pipe, &all))
	for line := ""; err == nil && !strings.Contains(line, "% "); {
		line, err = log.ReadString('\n')
	}
	return func() string {
		_, _ = io.ReadAll(log)
		_ = command.Wait()
		return all.String()
	}
}

// interrupt starts a fit, sends it SIGTERM, and returns its log.
func interrupt(t *testing.T, setup, line string) string {
	command := process(t, setup, line)
	wait := startFit(t, command)
	_ = command.Process.Signal(syscall.SIGTERM)
	return wait()
}

const endless = "fit lv_train.csv --out run --resume --preset paper-lv --envs 9 --steps 1000000 --threads 1"

func TestSignalsSaveACheckpoint(t *testing.T) {
	enterData(t)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		os.RemoveAll("run")
		command := process(t, "", endless)
		wait := startFit(t, command)
		contains(t, call(t, "", endless).log, "another fit is running")
		_ = command.Process.Signal(signal)
		contains(t, wait(), "repeat the command")
		if saved, err := trajio.ReadArrays("run/checkpoint.npz"); len(saved) == 0 || command.ProcessState.ExitCode() != failed {
			t.Errorf("%v: %v, checkpoint error %v", signal, command.ProcessState, err)
		}
	}
}

func TestCheckpointIsContinuedOrKept(t *testing.T) {
	enterData(t)
	write(t, "sites.csv", strings.Replace(strings.ReplaceAll(read(t, "lv_train.csv"), "\n", ",north\n"), "north", "site", 1))
	write(t, "moved.csv", strings.ReplaceAll(read(t, "sites.csv"), "north", "south"))
	write(t, "renamed.csv", strings.ReplaceAll(read(t, "sites.csv"), "\n0,", "\nfirst,"))
	plain := strings.NewReplacer(" --resume", "", "lv_train", "sites").Replace(endless)
	interrupt(t, "", plain)
	saved := read(t, "run/checkpoint.npz")
	others := [][3]string{
		{"", plain + " --rate 0.1", "other settings"},
		{"", plain + " --rate 0.1 --resume", "other settings"},
		{"", strings.Replace(plain, "sites", "moved", 1), "other data"},
		{"", strings.Replace(plain, "sites", "renamed", 1) + " --resume", "other data"},
		{"", "demo --out run", "other data"},
	}
	if kernels.Tier() != "generic" {
		others = append(others, [3]string{"export DYNAINFER_ISA=generic", plain, kernels.Tier() + " kernels"})
	}
	for _, other := range others {
		log, err := process(t, other[0], other[1]).CombinedOutput()
		contains(t, string(log), other[2], "--force")
		if err == nil || strings.Contains(string(log), "Resuming") || read(t, "run/checkpoint.npz") != saved {
			t.Errorf("%s: %v\n%s", other[1], err, log)
		}
	}
	contains(t, interrupt(t, "", plain), "Resuming")
	contains(t, must(t, "fit sites.csv --out run --force"+quick).log, "Starting afresh", "other settings")
}

// A limit on the size of files fails a write midway, as a full disk does.
func TestFailedWriteLeavesTheLastCheckpoint(t *testing.T) {
	enterData(t)
	interrupt(t, "", endless)
	good := read(t, "run/checkpoint.npz")
	contains(t, interrupt(t, "ulimit -f 8", endless), "checkpoint.npz", "too large")
	if left, _ := os.ReadDir("run"); read(t, "run/checkpoint.npz") != good || len(left) != 2 {
		t.Errorf("the folder changed: %v", left)
	}
}

func TestInterruptedPredictLeavesNoFile(t *testing.T) {
	enterData(t)
	must(t, "fit lv_train.csv --out run"+quick)
	var log strings.Builder
	command := process(t, "", "predict run lv_test.csv --until 1e6 --band 0 --out new/forecast.csv")
	command.Stderr = &log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	for limit := time.Now().Add(time.Minute); !exists("new") && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	_ = command.Process.Signal(syscall.SIGTERM)
	_ = command.Wait()
	if left, err := os.ReadDir("new"); len(left) > 0 || err != nil || !strings.Contains(log.String(), "was not written") {
		t.Errorf("left %v (%v)\n%s", left, err, &log)
	}
}

func TestFullStandardOutputIsAnError(t *testing.T) {
	if !exists("/dev/full") {
		t.Skip("there is no /dev/full")
	}
	enterData(t)
	must(t, "fit lv_train.csv --out run"+quick)
	for _, line := range []string{"assign run lv_test.csv", "eval run lv_test.csv", "predict run lv_test.csv --out -"} {
		if log, err := process(t, "exec >/dev/full", line).CombinedOutput(); err == nil || !strings.Contains(string(log), "no space") {
			t.Errorf("%s: %v, %s", line, err, log)
		}
	}
}

// Random moments would almost never fall inside a write, so two kills in three
// are aimed: at the checkpoint that SIGTERM starts, and at the final files.
func TestKilledFitsResume(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, "simulate lv --noise 0.02 --per-env 4 --out .")
	rng := rand.New(rand.NewPCG(1, 2))
	upTo := func(d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }
	for _, settings := range []string{"--preset paper-lv --envs 9 --steps " + *killSteps, "--net poly --hidden 0"} {
		fit, began := "fit lv_train.npz --resume --threads 1 "+settings+" --out ", time.Now()
		must(t, fit+"whole")
		duration, resumed := time.Since(began), 0
		finish := func() {
			must(t, fit+"run")
			checkFolder(t)
			if left, _ := os.ReadDir("run"); len(left) != len(results)+4 {
				t.Errorf("the finished folder holds %v", left)
			}
			os.RemoveAll("run")
		}
		interrupt(t, "", fit+"run")
		for killed := 0; killed < *kills/2; {
			if exists("run/checkpoint.npz") {
				resumed++
			}
			command := process(t, "", fit+"run")
			wait := startFit(t, command)
			switch killed % 3 {
			case 0:
				time.Sleep(upTo(duration))
			case 1:
				time.Sleep(upTo(duration / 2))
				_ = command.Process.Signal(syscall.SIGTERM)
				time.Sleep(upTo(20 * time.Millisecond))
			case 2:
				for limit := time.Now().Add(2 * duration); !writingResults() && time.Now().Before(limit); {
					time.Sleep(time.Millisecond)
				}
				time.Sleep(upTo(20 * time.Millisecond))
			}
			_ = command.Process.Kill()
			if wait(); !command.ProcessState.Exited() {
				killed++
			}
			if checkFolder(t); exists("run/summary.json") {
				finish()
			}
		}
		finish()
		os.RemoveAll("whole")
		t.Logf("%s: %.1f s unbroken, %d kills, %d starts from a checkpoint", settings, duration.Seconds(), *kills/2, resumed)
	}
}

// writingResults reports whether the folder has more than a lock, a checkpoint and its successor.
func writingResults() bool {
	entries, _ := os.ReadDir("run")
	return len(entries) > 3
}

// results are the files that hold no time.
var results = []string{trajio.ModelFile, trajio.LabelsFile, trajio.SegmentsFile, trajio.HistoryFile, trajio.ParametersFile}

// checkFolder requires each file in "run" to be absent, or whole and right.
func checkFolder(t *testing.T) {
	t.Helper()
	finished := exists("run/summary.json")
	for _, name := range results {
		if path := filepath.Join("run", name); (finished || exists(path)) && read(t, path) != read(t, filepath.Join("whole", name)) {
			t.Fatalf("%s differs from the unbroken fit's", name)
		}
	}
	if _, err := trajio.ReadArrays("run/checkpoint.npz"); err != nil && exists("run/checkpoint.npz") {
		t.Fatal(err)
	}
	if exists("run/report.html") {
		contains(t, read(t, "run/report.html"), "</html>")
	}
	if finished {
		object(t, read(t, "run/summary.json"))
	}
}
