package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestMonitorAnswersEachRowBeforeTheNextComes(t *testing.T) {
	enterData(t)
	must(t, "fit lv_train.csv --net poly --degree 2 --out run")
	table := strings.Split(read(t, "lv_test.csv"), "\n")[:16]
	stdin, feed := io.Pipe()
	answers, stdout := io.Pipe()
	status := make(chan int)
	go func() { status <- Main(t.Context(), []string{"monitor", "run", "-"}, stdin, stdout, io.Discard) }()
	lines := bufio.NewScanner(answers)
	ask := func(text string) map[string]any {
		if _, err := io.WriteString(feed, strings.ReplaceAll(text, ",", ";")+"\r\n"); err != nil || !lines.Scan() {
			t.Fatalf("no answer to %q: %v", text, err)
		}
		return object(t, lines.Text())
	}
	last := ask("A title\r\n\r\n" + strings.ToUpper(table[0]) + "\r\n" + table[1])
	for k, row := range table[2:] {
		if bad := ask([]string{row + ",1", strings.Replace(row, ",", ",x", 2), table[1]}[k%3]); bad["error"] == nil {
			t.Errorf("a bad row gives %v", bad)
		}
		last = ask(row)
	}
	if last["line"] != 32.0 || last["time"] != 7.0 || last["env"] != rows(t, must(t, "assign run lv_test.csv").out)[1][1] || last["alarm"] != nil {
		t.Errorf("the last answer is %v", last)
	}
	if feed.Close(); <-status != succeeded {
		t.Error("the command failed")
	}
	if r := call(t, "id,t,a\n1,0,1\n", "monitor run -"); r.status == succeeded || r.out != "" {
		t.Errorf("another table gives %+v", r)
	}
	if r := call(t, "trajectory,t,prey,predator\na,0,lost,1\na,1,lost,1\n", "monitor run -"); r.status == succeeded || !strings.Contains(r.log, `"lost"`) {
		t.Errorf("a table without a usable row gives %+v", r)
	}
}

func TestADoseMayHaveARowOfItsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	joined, apart := "ID,TIME,AMT,DV\n", "ID,TIME,AMT,DV,EVID\n"
	for id := range 8 {
		level := 0.0
		for k := range 20 {
			amount := 0
			if k%6 == 0 {
				amount = 100 + 10*id
				apart += fmt.Sprintf("%d,%d,%d,.,1\n", id, k, amount)
			}
			joined, apart = joined+fmt.Sprintf("%d,%d,%d,%.5f\n", id, k, amount, level), apart+fmt.Sprintf("%d,%d,.,%.5f,0\n", id, k, level)
			level = (level + float64(amount)/40) * math.Exp(-0.1-0.2*float64(id%2))
		}
	}
	write(t, "joined.csv", joined)
	write(t, "apart.csv", apart)
	for _, name := range []string{"joined", "apart"} {
		must(t, "fit "+name+".csv --dose AMT --out "+name, "--equation", "DV' = AMT/V - k*DV")
		var x struct {
			Environments []struct {
				Parameters map[string]struct{ Value float64 }
			}
		}
		if err := json.Unmarshal([]byte(must(t, "explain --json "+name).out), &x); err != nil || len(x.Environments) != 2 {
			t.Fatalf("%s: %+v, %v", name, x, err)
		}
		if p := x.Environments[1].Parameters; math.Abs(p["V"].Value-40) > 0.1 || math.Abs(p["k"].Value-0.3) > 1e-3 {
			t.Errorf("%s: %v", name, p)
		}
	}
	if a, b := rows(t, must(t, "predict apart apart.csv --out -").out), rows(t, must(t, "predict joined joined.csv --out -").out); !slices.Equal(a[len(a)-1][:3], b[len(b)-1][:3]) || len(a) != len(b) {
		t.Errorf("forecasts end with %v and %v", a[len(a)-1], b[len(b)-1])
	}
	if r := call(t, "", "fit apart.csv --out plain"); !strings.Contains(r.log, "repeated") {
		t.Errorf("without --dose: %s", r.log)
	}
}
