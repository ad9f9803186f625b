package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestFiguresReplaceOnlyTheirOwn(t *testing.T) {
	enterData(t)
	const tiny = " --preset paper-lv --width 8 --steps 5"
	const fit = "fit lv_train.csv --out run --assign oracle" + tiny
	must(t, fit)
	summary := read(t, "run/summary.json")
	if must(t, fit+" --resume --figures later"); read(t, "run/summary.json") != summary {
		t.Error("figures for a finished run changed it")
	}
	must(t, fit+" --force --figures figures")
	for _, name := range []string{"curves-0.svg", "forecast-2-0.pdf"} {
		if read(t, "figures/"+name) != read(t, "later/"+name) {
			t.Errorf("%s differs when it is drawn later", name)
		}
	}

	write(t, "figures/forecast-2-0.svg", "retouched")
	write(t, "figures/curves-final.svg", "mine")
	const fewer = "fit lv_train.csv --out fewer --figures figures --assign all-in-one" + tiny
	if r := call(t, "", fewer); r.status != failed || !strings.Contains(r.log, "forecast-2-0.svg") || exists("fewer") {
		t.Errorf("a changed figure gives %+v", r)
	}
	must(t, fewer+" --force")
	if exists("figures/forecast-2-0.pdf") || read(t, "figures/forecast-2-0.svg") != "retouched" || read(t, "figures/curves-final.svg") != "mine" {
		t.Error("a stale figure stayed, or a file of the user's went")
	}

	if err := os.Rename("lv_train.csv", "figures/loss.svg"); err != nil {
		t.Fatal(err)
	}
	contains(t, call(t, "", "fit figures/loss.svg --out x --force --figures figures"+quick).log, "would replace an input")
	if r := call(t, "", "fit lv_test.csv --out x --figures lv_test.csv"+quick); r.status == succeeded || exists("x") {
		t.Errorf("a file in place of the folder gives %+v", r)
	}
}

func TestHelpOfFitStartsWithTenFlags(t *testing.T) {
	common, other, _ := strings.Cut(must(t, "fit --help").out, "Other flags:")
	if flags := regexp.MustCompile(`(?m)^ +(-o, )?--\w+`).FindAllString(common, -1); len(flags) != 10 || strings.Contains(other, "--figures") {
		t.Errorf("the first flags are %q", flags)
	}
	contains(t, other, "--optimizer", "--help")
}
