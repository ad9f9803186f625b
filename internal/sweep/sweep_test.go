package sweep

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/systems"
)

const small = `seeds = [1, 2]
[settings]
preset = "paper-lv"
assign = ["infer", "oracle"]
envs = 3
width = 8
steps = 10
[[data]]
system = "lv"
per-env = 2
`

const adapting = "[adapt]\nassign = 'oracle'\nsteps = 5\n"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadText(t *testing.T, folder, text string) (*Plan, error) {
	path := filepath.Join(folder, "plan.toml")
	check(t, os.WriteFile(path, []byte(text), 0o666))
	return Load(path)
}

func plan(t *testing.T, text string) *Plan {
	p, err := loadText(t, t.TempDir(), text)
	check(t, err)
	return p
}

// sweep runs a plan to its tables, and returns its log.
func sweep(t *testing.T, p *Plan, dir string, wantFailed int) string {
	t.Helper()
	var log strings.Builder
	_, err := p.Run(t.Context(), dir, job.Shard{}, 0, &log)
	check(t, err)
	if _, failed, err := p.Gather(dir); err != nil || failed != wantFailed {
		t.Fatalf("%d failed, error %v:\n%s", failed, err, &log)
	}
	return log.String()
}

// table returns a CSV file's rows by column name, without the times.
func table(t *testing.T, dir, name string) (rows []map[string]string) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	lines, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	check(t, err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, column := range lines[0] {
			if !strings.HasPrefix(column, "seconds") {
				row[column] = line[i]
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func number(t *testing.T, text string) float64 {
	v, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return v
}

func TestTableHoldsTheScoresOfPlainFits(t *testing.T) {
	dir := t.TempDir()
	sweep(t, plan(t, small), dir, 0)
	b, err := systems.Lookup("lv")
	check(t, err)
	train, err := b.Simulate(t.Context(), systems.Train, systems.Options{PerEnv: 2})
	check(t, err)
	test, err := b.Simulate(t.Context(), systems.Test, systems.Options{PerEnv: 2})
	check(t, err)
	var mse [2]float64
	for i := range mse {
		s, err := dynainfer.Preset("paper-lv", "")
		check(t, err)
		s.Envs, s.Width, s.Steps, s.Seed = 3, 8, 10, uint64(i+1)
		result, err := dynainfer.Fit(t.Context(), train, s)
		check(t, err)
		scores, err := result.Model.Evaluate(t.Context(), test, dynainfer.Query{Prefix: 2})
		check(t, err)
		if mse[i] = scores.MSE; number(t, table(t, dir, SeedsFile)[i]["test_mse"]) != mse[i] {
			t.Errorf("seed %d does not score %v", i+1, mse[i])
		}
	}
	row := table(t, dir, TableFile)[0]
	if math.Abs(number(t, row["test_mse"])-(mse[0]+mse[1])/2)+math.Abs(number(t, row["test_mse_sd"])-math.Abs(mse[0]-mse[1])/math.Sqrt2) > 1e-12 {
		t.Errorf("%v does not summarise %v", row, mse)
	}
}

func TestShardsGiveTheSameTable(t *testing.T) {
	p, whole, sharded := plan(t, small+adapting), t.TempDir(), t.TempDir()
	sweep(t, p, whole, 0)
	for i := range 3 {
		if _, _, err := p.Gather(sharded); !errors.Is(err, ErrUnfinished) {
			t.Errorf("after %d of 3 shards: %v", i, err)
		}
		_, err := p.Run(t.Context(), sharded, job.Shard{Index: i, Count: 3}, 1, io.Discard)
		check(t, err)
	}
	if log := sweep(t, p, sharded, 0); !strings.Contains(log, "0 to run") {
		t.Errorf("finished cells ran again:\n%s", log)
	}
	for _, name := range []string{TableFile, SeedsFile} {
		if a, b := table(t, whole, name), table(t, sharded, name); !reflect.DeepEqual(a, b) || a[0]["test_mse_adapted"] == "" {
			t.Errorf("%v\n%v", a, b)
		}
	}
}

func TestAdaptationReusesTheFit(t *testing.T) {
	p, dir := plan(t, small), t.TempDir()
	sweep(t, p, dir, 0)
	model := p.cells[0].path(dir, filepath.Join("fit", trajio.ModelFile))
	before, err := os.Stat(model)
	check(t, err)
	sweep(t, plan(t, small+adapting), dir, 0)
	envs := func(column string) float64 {
		mean, err := strconv.ParseFloat(table(t, dir, TableFile)[0][column], 64)
		check(t, err)
		return mean
	}
	if after, err := os.Stat(model); err != nil || !os.SameFile(before, after) || envs("envs_adapted") != envs("envs")+2 {
		t.Errorf("the fit was repeated, or not adapted (%v)", err)
	}
	if log := sweep(t, plan(t, strings.Replace(small, "[1, 2]", "[1, 2, 3]", 1)), dir, 0); !strings.Contains(log, "6 cells in the plan, 2 to run") {
		t.Error(log)
	}
}

func TestBrokenCellResumes(t *testing.T) {
	p, whole, broken := plan(t, small), t.TempDir(), t.TempDir()
	sweep(t, p, whole, 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p.cells[0].fit.Progress = func(dynainfer.Progress) { cancel() }
	if _, err := p.Run(ctx, broken, job.Shard{}, 1, io.Discard); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if log := sweep(t, p, broken, 0); !strings.Contains(log, "resumed") || !reflect.DeepEqual(table(t, whole, TableFile), table(t, broken, TableFile)) {
		t.Error(log)
	}
}

func TestCellStartsAfreshOverACheckpointThatDoesNotSuit(t *testing.T) {
	p, dir := plan(t, small), t.TempDir()
	check(t, trajio.WriteArrays(p.cells[0].path(dir, filepath.Join("fit", trajio.CheckpointFile)), nil))
	if log := sweep(t, p, dir, 0); !strings.Contains(log, "started afresh") {
		t.Error(log)
	}
}

func TestFilesFailuresAndHostileNames(t *testing.T) {
	folder, dir := t.TempDir(), t.TempDir()
	data := "who,t,x\na,0,1\na,1,2\na,2,3\nb,0,2\nb,1,3\nb,2,5\n"
	check(t, os.WriteFile(filepath.Join(folder, "d.csv"), []byte(data), 0o666))
	const text = "[[data]]\nname = '=1|../<b>'\ntrain = 'd.csv'\ntest = ['d.csv']\nid = 'who'\nsettings = {preset = 'paper-lv', steps = 3, envs = [99, 2]}"
	p, err := loadText(t, folder, text)
	check(t, err)
	sweep(t, p, dir, 1)
	rows := table(t, dir, TableFile)
	if rows[0]["failed"] != "1" || rows[0]["test_mse"] != "" || rows[1]["failed"] != "0" || rows[1]["data"] != "'=1|../<b>" {
		t.Error(rows)
	}
	if cause := table(t, dir, SeedsFile)[0]["error"]; !strings.Contains(cause, "99 environments") {
		t.Error(cause)
	}
	if markdown, _, _ := p.Gather(dir); !strings.Contains(markdown, `=1\|../\<b\>`) {
		t.Error(markdown)
	}
	check(t, os.WriteFile(filepath.Join(folder, "d.csv"), []byte(data+"b,3,8\n"), 0o666))
	p, err = Load(p.path)
	check(t, err)
	if log := sweep(t, p, dir, 1); !strings.Contains(log, "2 to run") {
		t.Errorf("changed data kept its old scores:\n%s", log)
	}
}

func TestBadPlansNameTheCause(t *testing.T) {
	const lv = "[[data]]\nsystem = 'lv'\n"
	many := "[" + strings.Repeat("1,", 99) + "1]"
	for text, cause := range map[string]string{
		"":                                    "no [[data]]",
		"seeds = [1\n" + lv:                   "line 2",
		lv + "sytsem = 1":                     `line 3: a plan has no key "data.sytsem"`,
		lv + "per-env = '3'":                  "line 3: the key does not take this kind of value (string)",
		lv + lv:                               "same name",
		"seeds = [1, 1]\n" + lv:               "twice",
		lv + "settings = {stpes = 1}":         "stpes",
		lv + "settings = {model = []}":        "empty",
		lv + "settings = {steps = 'many'}":    `"many"`,
		lv + "adapt = {width = 3}":            `"width"`,
		lv + "train = 'a.csv'":                "takes no files",
		"[[data]]\nsystem = 'wolves'":         "wolves",
		"[[data]]\ntrain = 'a'\ntest = 'a'\n": "plan.toml: data 1",
		lv + "settings = {steps = " + many + ", width = " + many + ", envs = " + many + "}": "limit",
	} {
		if _, err := loadText(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: want %q, got %v", text, cause, err)
		}
	}
}

func TestPlansAsPeopleSaveThem(t *testing.T) {
	want := plan(t, small).cells[3].folder
	for _, text := range []string{"\ufeff" + small, strings.ReplaceAll(small, "\n", "\r\n"), strings.Replace(small, "steps = 10", "steps = 1e1", 1)} {
		if got := plan(t, text).cells[3].folder; got != want {
			t.Errorf("%q gives %s, not %s", text, got, want)
		}
	}
}

func TestSizeIsANumberAListOrText(t *testing.T) {
	for text, want := range map[string]job.Size{"8": {8}, "[6, 8]": {6, 8}, "'6x8'": {6, 8}} {
		if got := plan(t, "[[data]]\nsystem = 'gs'\nsize = "+text).cells[0].source.Size; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %v", text, got)
		}
	}
}

func TestCommittedPlans(t *testing.T) {
	plans := map[string]*Plan{}
	paths, _ := filepath.Glob("../../testdata/plans/*.toml")
	for _, path := range paths {
		p, err := Load(path)
		check(t, err)
		plans[filepath.Base(path)] = p
	}
	fits, adaptations := plans["generalisation.toml"].cells, plans["adaptation.toml"].cells
	if len(fits) != 3*3*5*5 || len(adaptations) != len(fits) {
		t.Fatalf("%d and %d cells", len(fits), len(adaptations))
	}
	for i, c := range adaptations {
		if c.folder != fits[i].folder || c.adapt == nil {
			t.Fatalf("%s does not adapt %s", c.folder, fits[i].folder)
		}
	}
}

func TestJobScriptsKeepPathsAsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for sbatch is a shell script")
	}
	p, bin := plan(t, small), t.TempDir()
	const sbatch = "#!/bin/sh\nprintf '%s\\n' \"$@\" $SBATCH_ARRAY_INX >> \"$0.calls\"\necho 'sbatch: a warning' >&2\necho '41;cluster'\n"
	check(t, os.WriteFile(filepath.Join(bin, "sbatch"), []byte(sbatch), 0o777))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("SBATCH_ARRAY_INX", "--array=7")
	dir := filepath.Join(t.TempDir(), "it's $(false) 100%\n#SBATCH x")
	s, err := p.Submit(t.Context(), dir, Queue{Tasks: 3, Running: 2, Options: []string{"--comment=a b"}})
	check(t, err)
	calls, err := os.ReadFile(filepath.Join(bin, "sbatch.calls"))
	check(t, err)
	for _, want := range []string{"--array=0-2%2\n", "--dependency=afterany:41\n", "--comment=a b\n", "100%%"} {
		if !strings.Contains(string(calls), want) {
			t.Errorf("%q is missing from:\n%s", want, calls)
		}
	}
	if strings.Count(string(calls), "--array") != 1 {
		t.Errorf("the gathering job is an array too:\n%s", calls)
	}
	script, err := os.ReadFile(filepath.Join(s.Logs, "task.sh"))
	check(t, err)
	words, err := exec.Command("sh", "-c", "SLURM_ARRAY_TASK_ID=2\n"+strings.Replace(string(script), "exec ", "printf '<%s>' ", 1)).Output()
	if err != nil || !strings.Contains(string(words), "<--out><"+dir+"><--shard><2/3>") {
		t.Errorf("%s (%v)", words, err)
	}
	program, _, _ := strings.Cut(string(words[1:]), "><")
	if err := exec.Command(program, "-test.run=^$").Run(); err != nil || filepath.Dir(program) != s.Logs {
		t.Errorf("the jobs run %s, which is not a working copy beside them (%v)", program, err)
	}
}
