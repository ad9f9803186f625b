//go:build unix

package cli

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// snapshot returns the content of every file below the current folder, and the target of every link.
func snapshot(t *testing.T) map[string]string {
	files := map[string]string{}
	if err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if target, notLink := os.Readlink(path); notLink == nil {
			files[path] = "link to " + target
		} else if err == nil && !entry.IsDir() {
			files[path] = read(t, path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func shell(t *testing.T, line string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", line).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

const tinyPlan = "[[data]]\ntrain = '%s'\ntest = 'lv_test.csv'\nsettings = {preset = 'paper-lv', envs = 2, width = 4, steps = 2}\n"

// overwrite is a command line that meets a file which it must not simply replace.
type overwrite struct {
	setup, line string
	cause       string // in the refusal
	yields      string // the file that --force replaces; none for an input
}

func overwrites() []overwrite {
	const input, fit, predict = "would replace an input", "fit" + quick + " ", "predict run "
	cases := []overwrite{
		{"cp lv_train.csv history.csv", fit + "history.csv --out .", input, ""},
		{"cp lv_train.csv labels.csv", fit + "- --out . <labels.csv", input, ""},
		{"mkdir x; ln lv_train.csv x/checkpoint.npz", fit + "lv_train.csv --out x", input, ""},
		{"mkdir x; ln -s ../lv_train.csv x/labels.csv", fit + "lv_train.csv --out x", input, ""},
		{"", fit + "lv_train.csv --out x --cpuprofile lv_train.csv", input, ""},
		{"", "adapt run lv_test.csv --out run", input, ""},
		{"ln -s run x", "adapt run/model.npz lv_test.csv --out x", input, ""},
		{"", predict + "lv_test.csv --out run/model.npz", input, ""},
		{"ln -s run/model.npz x.npz", predict + "lv_test.csv --out x.npz", input, ""},
		{"ln lv_test.csv x.csv", predict + "lv_test.csv --out x.csv", input, ""},
		{"", predict + "lv_test.csv --out run/../lv_test.csv", input, ""},
		{"", predict + "lv_test.csv --out absent/../lv_test.csv", input, ""},
		{"", predict + "- --out lv_test.csv <lv_test.csv", input, ""},
		{"", predict + "/dev/stdin --out lv_test.csv <lv_test.csv", input, ""},
		{"", predict + "lv_test.csv --out - >>lv_test.csv", input, ""},
		{"", "assign run lv_test.csv >>lv_test.csv", input, ""},
		{"", "assign run lv_test.csv --segments lv_test.csv", input, ""},
		{"cp lv_train.csv seeds.csv", "sweep seeds.toml --out .", input, ""},
		{"cp plan.toml table.md", "sweep table.md --out .", input, ""},

		{"", predict + "lv_test.csv --out run/labels.csv", "run's files", "run/labels.csv"},
		{"", "assign run lv_test.csv --segments run/labels.csv", "run's files", "run/labels.csv"},
		{"ln -s run/history.csv x.csv", predict + "lv_test.csv --out x.csv", "run's files", "run/history.csv"},
		{"cp -R run x", predict + "lv_test.csv --out x/model.npz", "run's files", "x/model.npz"},
		{"", fit + "lv_test.csv --out run", "finished run", "run/model.npz"},
		{"", fit + "lv_test.csv --out run --resume", "finished run", "run/model.npz"},
		{"rm run/model.npz", fit + "lv_test.csv --out run", "finished run", "run/labels.csv"},
		{"rm run/summary.json run/.dynainfer-written", fit + "lv_test.csv --out run --resume", "finished run", "run/model.npz"},
		{"", "demo --out run", "finished run", "run/model.npz"},
		{"cp run/model.npz checkpoint.npz", fit + "lv_train.csv --out .", "checkpoint.npz", "checkpoint.npz"},
		{"ln -s nowhere labels.csv", fit + "lv_train.csv --out .", "labels.csv", "labels.csv"},
		{"echo 0 >>lv_adapt_test.csv", "simulate lv --per-env 1 --format csv --out .", "lv_adapt_test.csv", "lv_adapt_test.csv"},
	}
	runFiles := append(trajio.ResultFiles(), trajio.CheckpointFile)
	for line, names := range map[string][]string{
		fit + "lv_train.csv":                       runFiles,
		fit + "lv_train.csv --resume":              runFiles,
		"adapt run lv_test.csv --envs 1 --steps 2": runFiles,
		"demo":                    append([]string{demoTrain, demoTest}, runFiles...),
		"simulate lv --per-env 1": {"lv_train.npz", "lv_adapt_test.npz"},
		"simulate lorenz --per-env 1 --format csv": {"lorenz_test.csv"},
		"sweep plan.toml":                          {"table.csv", "table.md", "seeds.csv"},
		"sweep plan.toml --slurm":                  {"table.csv", "slurm/task.sh", "slurm/gather.sh"},
	} {
		for i, name := range names {
			c := overwrite{"mkdir -p x/slurm; echo mine >x/" + name, line + " --out x", name, "x/" + name}
			if i < len(names)-1 {
				c.yields = untried
			}
			cases = append(cases, c)
		}
	}
	return cases
}

// untried saves the time of forcing a command over every one of its names.
const untried = "untried"

func TestNoCommandDestroysAUsersFile(t *testing.T) {
	bin := t.TempDir()
	write(t, filepath.Join(bin, "sbatch"), "#!/bin/sh\necho 41\n")
	shell(t, "chmod +x "+filepath.Join(bin, "sbatch"))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	enterData(t)
	must(t, "fit lv_train.csv --out run"+quick)
	write(t, "plan.toml", fmt.Sprintf(tinyPlan, "lv_train.csv"))
	write(t, "seeds.toml", fmt.Sprintf(tinyPlan, "seeds.csv"))
	start, _ := os.Getwd()

	for _, c := range overwrites() {
		t.Chdir(t.TempDir())
		if err := os.CopyFS(".", os.DirFS(start)); err != nil {
			t.Fatal(err)
		}
		shell(t, c.setup)
		before := snapshot(t)
		// attempt returns the error, if any, and what has become of the files that were there.
		attempt := func(line string) (message string, changed []string) {
			redirect := ""
			if at := strings.IndexAny(line, "<>"); at >= 0 {
				redirect, line = "exec "+strings.Fields(line[at:])[0], strings.Replace(line, strings.Fields(line[at:])[0], "", 1)
			}
			if log, err := process(t, redirect, line).CombinedOutput(); err != nil {
				_, message, _ = strings.Cut(string(log), "dynainfer: ")
			}
			after := snapshot(t)
			for path := range maps.Keys(before) {
				if after[path] != before[path] {
					changed = append(changed, path)
				}
			}
			return message, changed
		}
		message, changed := attempt(c.line)
		if !strings.Contains(message, c.cause) || strings.Contains(message, "--force") != (c.yields != "") || changed != nil {
			t.Errorf("%s; %s: changed %v, and said %q", c.setup, c.line, changed, message)
		}
		if c.yields == untried {
			continue
		}
		message, changed = attempt(c.line + " --force")
		refused := strings.Contains(message, c.cause) && changed == nil
		replaced := message == "" && strings.Contains(strings.Join(changed, " "), c.yields)
		if c.yields == "" && !refused || c.yields != "" && !replaced {
			t.Errorf("%s; %s --force: changed %v, and said %q", c.setup, c.line, changed, message)
		}
	}
}

func TestOurOwnFilesNeedNoForce(t *testing.T) {
	enterData(t)
	before := read(t, "lv_train.csv")
	if must(t, "simulate lv --per-env 2 --format csv --out ."); read(t, "lv_train.csv") == before {
		t.Error("simulate kept its old file")
	}
	write(t, "plan.toml", fmt.Sprintf(tinyPlan, "lv_train.csv"))
	for range 2 {
		must(t, "sweep plan.toml --out .")
		must(t, "fit lv_train.csv --resume --out ."+quick)
		must(t, "predict . lv_test.csv --out forecast.csv")
	}
}

func TestForceReplacesALinkAndNotItsTarget(t *testing.T) {
	enterData(t)
	shell(t, "mkdir run; echo mine >notes; ln -s ../notes run/report.html")
	if must(t, "fit lv_train.csv --force --out run"+quick); read(t, "notes") != "mine\n" {
		t.Error("the link's target was replaced")
	}
}
