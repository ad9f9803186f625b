package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/kernels"
)

type reply struct {
	status   int
	out, log string
}

// call runs a command line, whose words are split at spaces, and then more words.
func call(t *testing.T, stdin, line string, more ...string) reply {
	var out, log strings.Builder
	status := Main(t.Context(), append(strings.Fields(line), more...), strings.NewReader(stdin), &out, &log)
	return reply{status, out.String(), log.String()}
}

func must(t *testing.T, line string, more ...string) reply {
	t.Helper()
	r := call(t, "", line, more...)
	if r.status != succeeded {
		t.Fatalf("%s: status %d\n%s", line, r.status, r.log)
	}
	return r
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func rows(t *testing.T, text string) [][]string {
	t.Helper()
	all, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func object(t *testing.T, text string) (values map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &values); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return values
}

// enterData moves to a new folder that holds the Lotka-Volterra files.
func enterData(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, "simulate lv --per-env 4 --format csv --out .")
}

// quick makes a fit that takes a moment, whatever its quality.
const quick = " --preset paper-lv --envs 3 --width 8 --steps 5"

func TestFromDataToForecast(t *testing.T) {
	enterData(t)
	fit := object(t, must(t, "fit lv_train.csv --out run --json").out)
	if fit["envs"] != 9.0 || fit["ari"] != 1.0 || fit["train_mse"].(float64) > 1e-5 || fit["seconds"].(float64) <= 0 {
		t.Errorf("fit: %v", fit)
	}
	r := must(t, "eval run lv_test.csv --json")
	if scores := object(t, r.out); scores["prefix"] != 2.0 || scores["ari"] != 1.0 || scores["mse"].(float64) > 1e-5 || scores["mape"].(float64) > 1 {
		t.Errorf("eval: %v", scores)
	}
	contains(t, r.log, "first 2 samples", "state: prey, predator")
	contains(t, must(t, "eval run lv_test.csv --prefix 4").out, "4 samples", "repeating the last value")

	labels, assigned := rows(t, read(t, "run/labels.csv")), rows(t, call(t, read(t, "lv_train.csv"), "assign run -").out)
	if !slices.EqualFunc(labels, assigned, func(a, b []string) bool { return slices.Equal(a[:2], b[:2]) }) {
		t.Errorf("assign gives %v, but fit gave %v", assigned, labels)
	}

	forecast := rows(t, must(t, "predict run lv_test.csv --until 12 --env 3 --out -").out)
	last, env := forecast[len(forecast)-1], slices.Index(forecast[0], "env")
	if len(forecast) != 1+36*25 || last[1] != "12" || last[env] != "3" || !slices.Contains(forecast[0], "prey_lower") {
		t.Errorf("%d rows, from %v to %v", len(forecast), forecast[0], last)
	}
	before := must(t, "predict run lv_test.csv --band 0 --env 3 --out -").out
	if strings.Contains(before, "_lower") {
		t.Error("--band 0 gives bands")
	}

	contains(t, must(t, "assign run lv_adapt_train.csv").log, "no environment explains 8")
	if adapted := object(t, must(t, "adapt run lv_adapt_train.csv --out run2 --json").out); adapted["envs"] != 11.0 || adapted["stability"].(float64) < 0.5 || adapted["ari"] != 1.0 {
		t.Errorf("adapt: %v", adapted)
	}
	after := must(t, "predict run2 lv_test.csv --band 0 --env 3 --out -").out
	if !slices.EqualFunc(rows(t, before), rows(t, after), func(a, b []string) bool { return slices.Equal(a[:4], b[:4]) }) {
		t.Error("adaptation changed an old environment's forecasts")
	}
}

func TestFields(t *testing.T) {
	t.Chdir(t.TempDir())
	contains(t, must(t, "simulate fisher --size 6x8 --per-env 2 --out .").out, "fisher_adapt_test.npz", "6×8")
	contains(t, must(t, "fit fisher_train.npz --out run --assign oracle --net reaction --steps 2").out, "forecast.npz")
	must(t, "predict run fisher_test.npz --out forecast.npz")
	arrays, err := trajio.ReadArrays("forecast.npz")
	if _, bands := arrays["lower"]; err != nil || bands || !slices.Equal(arrays["x"].Shape, []int{6, 10, 1, 6, 8}) {
		t.Errorf("shape %v, bands %v, error %v", arrays["x"].Shape, bands, err)
	}
}

func TestDemoRepeatsButSparesOtherRuns(t *testing.T) {
	enterData(t)
	for range 2 {
		r := must(t, "demo")
		contains(t, r.out, "9 environments", "ARI 1.000")
		contains(t, r.log, kernels.Tier())
	}
	contains(t, read(t, "dynainfer-demo/report.html"), demoTitle)
	if summary, err := trajio.ReadSummary("dynainfer-demo"); err != nil || summary.ARI != nil {
		t.Errorf("the demo's fit saw labels (%v)", err)
	}
	must(t, "fit lv_train.csv --out mine"+quick)
	contains(t, call(t, "", "demo --out mine").log, "finished run")
	write(t, "dynainfer-demo/labels.csv", "corrected by the user")
	contains(t, call(t, "", "demo").log, "--force")
}

func TestShardsMakeTheWhole(t *testing.T) {
	enterData(t)
	must(t, "fit lv_train.csv --out run"+quick)
	for _, line := range []string{"assign run lv_test.csv", "assign run lv_test.csv --group env", "predict run lv_test.csv --out -"} {
		whole := rows(t, must(t, line).out)
		for _, n := range []int{4, 40} {
			joined := whole[:1:1]
			for i := range n {
				joined = append(joined, rows(t, must(t, line, fmt.Sprintf("--shard=%d/%d", i, n)).out)[1:]...)
			}
			if !slices.EqualFunc(whole, joined, slices.Equal) {
				t.Errorf("%s differs in %d shards", line, n)
			}
		}
	}
}

func TestFinishedRunsAreKept(t *testing.T) {
	enterData(t)
	const fit = "fit lv_train.csv --out run" + quick
	must(t, fit+" --resume")
	model := read(t, "run/model.npz")
	summary := read(t, "run/summary.json")
	for _, again := range []string{" --resume --threads 1", " --resume --force"} {
		if must(t, fit+again); read(t, "run/summary.json") != summary {
			t.Errorf("%s repeats the fit", again)
		}
	}
	write(t, "renamed.csv", strings.ReplaceAll(read(t, "lv_train.csv"), "\n0,", "\nfirst,"))
	for _, line := range []string{fit, fit + " --resume --seed 1", "fit renamed.csv --out run --resume" + quick} {
		if r := call(t, "", line); r.status != failed || !strings.Contains(r.log, "finished run") || read(t, "run/model.npz") != model {
			t.Errorf("%s: %+v", line, r)
		}
	}
	if must(t, fit+" --force --seed 1"); read(t, "run/model.npz") == model {
		t.Error("--force kept the old model")
	}
}

func TestFlagsOverrideThePreset(t *testing.T) {
	enterData(t)
	must(t, "fit --holdout 0.5 lv_train.csv --out run --model leads --rate 0.01 --log"+quick)
	summary, err := trajio.ReadSummary("run")
	if err != nil {
		t.Fatal(err)
	}
	if s := summary.Settings; s.Width != 8 || s.Rate != 0.01 || !s.Log || s.Model != dynainfer.LEADS || s.Solver != "rk38" || summary.Holdout.Trajectories != 18 {
		t.Errorf("%+v, %+v", s, summary.Holdout)
	}
}

func TestErrorsAreOneLine(t *testing.T) {
	enterData(t)
	must(t, "fit lv_train.csv --out run"+quick)
	write(t, "cut.npz", read(t, "run/model.npz")[:500])
	write(t, "text.csv", "id,t,x\na,0,1\na,1,much\na,2,3\n")
	for status, cases := range map[int]map[string]string{
		wrongCall: {
			"fitt":                                            "Did you mean this? fit",
			"fit --out x":                                     "DATA is missing",
			"fit lv_train.csv":                                `"out" not set`,
			"fit lv_train.csv --out=":                         "--out is empty",
			"fit lv_train.csv --out x --envs 37":              "--envs: 37",
			"fit lv_train.csv --out x --envs 0":               "--envs",
			"fit lv_train.csv --out x --preset paper-lv":      "--envs",
			"fit lv_train.csv --out x --model coda":           "coda-l2, coda-l1, leads",
			"fit lv_train.csv --out x --rate NaN":             "--rate",
			"fit lv_train.csv --out x --max-time soon":        "--max-time",
			"fit lv_train.csv --out x --dates ymd":            "--dates",
			"fit lv_train.csv --out x --threads -1":           "--threads",
			"adapt run lv_test.csv --out x --width 3":         "unknown flag",
			"assign run lv_test.csv --shard 2/2":              "I/N",
			"eval run lv_test.csv --prefix 0":                 "--prefix",
			"predict run lv_test.csv --out x.xls":             ".csv",
			"predict run lv_test.csv --out lv_test.csv":       "would replace",
			"predict run lv_test.csv --out - --env 3":         "--env",
			"predict run lv_test.csv --out - --until late":    "--until",
			"predict run lv_test.csv --out x.csv --until 1e8": "--until",
			"simulate wolves --out x":                         "lorenz",
			"simulate gs --size big --out x":                  "--size",
			"sweep a.toml b.toml --out x":                     `"b.toml"`,
			"sweep a.toml --out x --slurm --shard 0/2":        "slurm",
			"sweep a.toml --out x --max-running 2":            "--slurm",
			"sweep a.toml --out x --slurm -- --array=0-9%2":   "--max-running",
			"sweep a.toml --out x --slurm -- -a 0-9":          "--max-running",
		},
		failed: {
			"fit absent.csv --out x":             "absent.csv",
			"fit cut.npz --out x":                "truncated",
			"fit run/model.npz --out x":          `"x"`,
			"fit text.csv --out x":               `row 3, column "x"`,
			"fit lv_train.csv --out text.csv":    "text.csv",
			"fit lv_train.csv --out x --id name": `"name"`,
			"eval cut.npz lv_test.csv":           "cut.npz",
			"sweep absent.toml --out x":          "absent.toml",
		},
	} {
		for line, cause := range cases {
			r := call(t, "", line)
			_, message, _ := strings.Cut(r.log, "dynainfer: ")
			if r.status != status || r.out != "" || strings.Count(message, "\n") != 1 || !strings.Contains(message, cause) {
				t.Errorf("%s: want status %d and %q, got %+v", line, status, cause, r)
			}
		}
	}
}

func TestNextCommandSurvivesTheShell(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip(err)
	}
	enterData(t)
	const run = "-it's $HOME; `a` *"
	_, next, _ := strings.Cut(must(t, "fit lv_train.csv"+quick, "--out="+run).out, "Next:   dynainfer")
	words, err := exec.Command(shell, "-c", `printf '%s\n'`+next).Output()
	if err != nil {
		t.Fatal(err)
	}
	must(t, "", strings.Split(strings.TrimSpace(string(words)), "\n")...)
	contains(t, read(t, filepath.Join(run, "forecast.csv")), "prey")
}

func TestHelpAndManualCoverEveryFlag(t *testing.T) {
	manual := read(t, "../../docs/command.md") + read(t, "../../docs/files.md") + read(t, "../../docs/sweeps.md")
	for _, command := range new(app).root().Commands() {
		contains(t, must(t, command.Name()+" --help").out, "Examples:", "dynainfer "+command.Name())
		command.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && (f.Usage == "" || !strings.Contains(manual, "--"+f.Name)) {
				t.Errorf("%s --%s is not described", command.Name(), f.Name)
			}
		})
	}
	if len(settingHelp) != len(job.Settings()) {
		t.Error("settingHelp describes a setting that is gone")
	}
	contains(t, must(t, "--version").out, kernels.Tier())
	contains(t, must(t, "completion bash").out, "__start_dynainfer")
	contains(t, must(t, "__complete fit --model", "").out, "coda-l1")
}

func TestProgressOffATerminalIsPlain(t *testing.T) {
	var log strings.Builder
	p := newProgress(&log, 0)
	p.update(dynainfer.Progress{Stage: "merge", Fraction: 0.2, Envs: 3})
	p.update(dynainfer.Progress{Stage: "too soon", Fraction: 0.3})
	p.start, p.next = p.start.Add(-time.Hour), time.Time{}
	p.update(dynainfer.Progress{Stage: "polish", Fraction: 0.6, Envs: 1})
	if lines := strings.Split(log.String(), "\n"); len(lines) != 3 || lines[0] != " 20% merge: 3 envs, loss 0.00e+00" || !strings.Contains(lines[1], "about 1h0m") {
		t.Errorf("%q", lines)
	}
}
