package cli

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

func TestExplainPrintsTheLawInEveryFormat(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, "simulate lv --per-env 2 --out data")
	law := "prey' = c1*prey - c2*prey*predator"
	contains(t, must(t, "fit data/lv_train.npz --out run").out, law, "predator' = -c3*predator + c4*prey*predator")
	contains(t, must(t, "explain run").out, law, "differ in c2, c4.", "predator = 0.5: centre", "supports the equations for prey from")
	contains(t, must(t, "explain run --latex").out, `\frac{d\text{prey}}{dt} &= c_{1}\,\text{prey} - `, `$c_{1}$ & all & $0.5`)
	contains(t, read(t, "run/report.html"), "c1*prey - c2*prey*predator")
	var x struct {
		Environments []struct {
			Equations  map[string]string
			Parameters map[string]struct{ Value, Low, High float64 }
		}
	}
	if err := json.Unmarshal([]byte(must(t, "explain run --json").out), &x); err != nil || len(x.Environments) != 9 {
		t.Fatal(x, err)
	}
	if c := x.Environments[0].Parameters["c3"]; math.Abs(c.Value-0.5) > 1e-3 || !(c.Low < c.Value && c.Value < c.High) || len(x.Environments[0].Equations) != 2 {
		t.Errorf("the first environment is %v", x.Environments[0])
	}
	if got, want := len(rows(t, read(t, "run/parameters.csv"))), 1+9*4+18*2; got != want {
		t.Errorf("parameters.csv has %d rows, want %d", got, want)
	}
	must(t, "fit data/lv_train.npz --terms none --out network")
	contains(t, must(t, "explain network").out, "not an equation", "prey: steepest rate")
}

func TestOwnEquationsAreSimulatedAndFitted(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "growth.txt", "N' = r*N*(1 - N/K)\n")
	must(t, "simulate --format csv --out data --equation", read(t, "growth.txt")+"r ~ 1; K ~ 50, 80; N(0) ~ 1 to 5")
	contains(t, must(t, "fit data/equation_train.csv --equation growth.txt --out run").out, "2 environments", "N' = r*N*(1 - N/K)")
	contains(t, must(t, "explain run").out, "differ in K.", "N = 80: stable")
	write(t, "utf16.txt", "\xff\xfe"+strings.Join(strings.Split(read(t, "growth.txt"), ""), "\x00")+"\x00")
	contains(t, must(t, "fit data/equation_train.csv --equation utf16.txt --out utf16").out, "N' = r*N*(1 - N/K)")
	must(t, "predict run data/equation_test.csv --out forecast.csv")
	contains(t, call(t, "", "fit data/equation_train.csv --out other --equation", "N' = r*(N").log, "--equation: line 1, column 10")
	if r := call(t, "", "fit data/equation_train.csv --equation growth.txt --out other --force --cpuprofile growth.txt"); r.status == succeeded {
		t.Error("the file of equations was replaced")
	}
}

func TestLaTeXHasNoProgrammersNumbers(t *testing.T) {
	if got, want := latexNumbers("-1.5e-05 to 2e+10, 30"), `$-1.5 \times 10^{-5}$ to $2 \times 10^{10}$, $30$`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
