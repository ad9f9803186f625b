package cli

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// springs has two kinds of spring, from two makers. The first stiffens at time 6.
func springs() string {
	table, rng := "id,t,x,v,maker\n", rand.New(rand.NewPCG(1, 2))
	for i := range 16 {
		x, v := 1+rng.Float64(), rng.NormFloat64()
		for k := range 60 {
			table += fmt.Sprintf("s%d,%g,%.4f,%.4f,maker %d\n", i, float64(k)/5, x+0.005*rng.NormFloat64(), v+0.005*rng.NormFloat64(), i%2)
			w := 1.0
			if i%2 == 1 || i == 0 && k >= 30 {
				w = 2
			}
			sin, cos := math.Sincos(w / 5)
			x, v = x*cos+v*sin/w, v*cos-x*w*sin
		}
	}
	return table
}

func TestChangesFromFitToAssign(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "springs.csv", springs())
	contains(t, must(t, "fit springs.csv --net poly --degree 1 --hidden 0 --out run").out,
		"resamples prefer 2 environments", "1, with their times in segments.csv", "maker goes with the environments", "trajectories  segments")
	segments := rows(t, read(t, "run/segments.csv"))
	if first, second := segments[1], segments[2]; len(segments) != 18 || first[1] != "0" || second[0] != "s0" || second[2] != "11.8" ||
		!slices.Contains([]string{"5.8", "6", "6.2"}, second[1]) || second[3] != segments[3][3] || second[5] == "" {
		t.Errorf("segments.csv has %v", segments)
	}

	printed := must(t, "assign run springs.csv --segments -").out
	if !slices.EqualFunc(segments, rows(t, printed), func(a, b []string) bool { return slices.Equal(a[:4], b[:4]) }) {
		t.Errorf("assign gives %s", printed)
	}
	if must(t, "assign run springs.csv --segments new.csv").out != must(t, "assign run springs.csv").out || read(t, "new.csv") != printed {
		t.Error("a file of segments changes the labels, or is not what is printed")
	}
	lines := slices.Collect(strings.Lines(must(t, "assign run springs.csv --json").out))
	if own := object(t, lines[0])["segments"].([]any); len(lines) != 16 || len(own) != 2 || fmt.Sprint(own[1].(map[string]any)["from"]) != segments[2][1] {
		t.Errorf("%d lines, from %s", len(lines), lines[0])
	}

	write(t, "faulty.csv", springs()+"late,0,much,1,maker 0\n")
	if r := call(t, "", "assign run faulty.csv --segments new.csv"); r.status != failed || r.out != "" || strings.Contains(r.log, "new.csv") || read(t, "new.csv") != printed {
		t.Errorf("faulty data gives %+v", r)
	}
}
