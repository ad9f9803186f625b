package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/processor"
	"github.com/dynainfer-go/dynainfer/systems"
)

const (
	// assignFolder is the variable that shows BenchmarkAssign the data and the run.
	assignFolder          = "DYNAINFER_COMPARE_FOLDER"
	assignData, assignRun = "noisy_lv.npz", "run"
	assignRepeats         = 5 // on each side, of which the fastest counts
)

// filterTiming is what peer_filter.py prints.
type filterTiming struct {
	Peer    string  `json:"peer"`
	Seconds float64 `json:"assign_s"`
	Right   float64 `json:"right"`
}

// writeAssignTable times the labelling of noisy trajectories under a default model.
func writeAssignTable(out io.Writer, o options, tier, dir string) error {
	program, data, run := filepath.Join(dir, "dynainfer.exe"), filepath.Join(dir, assignData), filepath.Join(dir, assignRun)
	env := []string{"DYNAINFER_ISA=" + tier, assignFolder + "=" + dir}
	truth, err := simulateNoisy(data, o.perEnv)
	if err != nil {
		return err
	}
	if _, err := output(nil, "go", "build", "-o", program, "./cmd/dynainfer"); err != nil {
		return err
	}
	if _, err := output(env, program, "fit", data, "--out", run); err != nil {
		return err
	}
	labels := filepath.Join(dir, "assigned.csv")
	command, err := timeCommand(env, labels, program, "assign", run, data)
	if err != nil {
		return err
	}
	right, err := shareRight(labels, truth)
	if err != nil {
		return err
	}
	b, err := runBenchmarks(env, "-bench=^BenchmarkAssign$", "-benchtime=1x", fmt.Sprint("-count=", assignRepeats), "./internal/compare")
	if err != nil {
		return err
	}
	method := b.results["Assign"]["ns/op"] / 1e9
	if method == 0 {
		return errors.New("no time from BenchmarkAssign")
	}
	text, err := runPeer("filter", tier, o, data, strconv.Itoa(assignRepeats))
	if err != nil {
		return err
	}
	var peer filterTiming
	if err := json.Unmarshal([]byte(text), &peer); err != nil {
		return fmt.Errorf("peer_filter.py printed %q: %w", text, err)
	}
	row := func(work string, seconds, right float64) []string {
		return []string{work, figure(1e3 * seconds), fmt.Sprintf("**%.2f×**", peer.Seconds/seconds), fmt.Sprintf("%.2f%%", 100*right)}
	}
	writeTable(out, "Labelling noisy trajectories on "+tier,
		fmt.Sprintf("%d Lotka-Volterra trajectories; the fastest of %d runs. %s.", len(truth), assignRepeats, machine(processor.Cores())),
		[]string{"Work", "Milliseconds", "Speed-up", "Labels right"}, [][]string{
			row(peer.Peer+", without compiling or reading", peer.Seconds, peer.Right),
			row("`dynainfer assign`, from `.npz` to a file", command, right),
			row("`Model.Assign`", method, right),
		})
	return nil
}

// simulateNoisy returns the true labels.
func simulateNoisy(path string, perEnv int) (truth []string, err error) {
	system, err := systems.Lookup("lv")
	if err != nil {
		return nil, err
	}
	d, err := system.Simulate(context.Background(), systems.Train, systems.Options{PerEnv: perEnv, Noise: 0.02})
	if err != nil {
		return nil, err
	}
	for _, tr := range d.Trajectories {
		truth = append(truth, tr.Label)
	}
	return truth, trajio.SaveDataset(path, d)
}

// timeCommand returns the least seconds from start to exit, with standard output going to a file.
func timeCommand(env []string, stdout, name string, args ...string) (float64, error) {
	best := math.Inf(1)
	for range assignRepeats {
		file, err := os.Create(stdout)
		if err != nil {
			return 0, err
		}
		command := exec.Command(name, args...)
		command.Env, command.Stdout, command.Stderr = append(os.Environ(), env...), file, os.Stderr
		began := time.Now()
		err = command.Run()
		best = min(best, time.Since(began).Seconds())
		if err := errors.Join(err, file.Close()); err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
	}
	return best, nil
}

// shareRight counts, as the peer does, the trajectories that have the commonest label of their true environment.
func shareRight(labels string, truth []string) (float64, error) {
	file, err := os.Open(labels)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil || len(rows) != 1+len(truth) {
		return 0, errors.Join(err, fmt.Errorf("%s has %d lines for %d trajectories", labels, len(rows), len(truth)))
	}
	counts, commonest, right := map[[2]string]int{}, map[string]int{}, 0
	for i, env := range truth {
		pair := [2]string{env, rows[1+i][1]}
		if counts[pair]++; counts[pair] > commonest[env] {
			commonest[env], right = counts[pair], right+1
		}
	}
	return float64(right) / float64(len(truth)), nil
}
