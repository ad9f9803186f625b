package trajio

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

var changeAndReturn = []dynainfer.Segment{
	{To: 2, Env: 0, Probability: 1},
	{From: 2, To: 3, Env: 1, Probability: 0.75, Earliest: 1, Latest: 2},
	{From: 3, To: 5, Env: 0, Probability: 0.5, Earliest: 3, Latest: 4},
}

func TestSegmentsAreInTheUsersTimes(t *testing.T) {
	table := "id,date,x\n=a,2024-01-01,1\n=a,2024-01-09,2\n"
	for day := range "12345" {
		table += "b,2024-02-0" + "12345"[day:day+1] + ",1\n"
	}
	d, l := readText(t, Options{}, table)
	labels := Labels([]dynainfer.Assignment{{Env: 1, Probability: 0.25, Loss: math.Inf(1)}, {Switches: true}}, map[int][]dynainfer.Segment{1: changeAndReturn})
	var segments, lines strings.Builder
	check(t, LabelOutput{Segments: &segments, JSON: &lines}.Write(twoEnvs, single(d, l, labels)))
	same(t, segments.String(), `trajectory,from,to,env,probability,from_earliest,from_latest
'=a,2024-01-01,2024-01-09,"dry, hot",0.25,,
b,2024-02-01,2024-02-02,wet,1,,
b,2024-02-03,2024-02-03,"dry, hot",0.75,2024-02-02,2024-02-03
b,2024-02-04,2024-02-05,wet,0.5,2024-02-04,2024-02-05
`)
	first, second, _ := strings.Cut(lines.String(), "\n")
	same(t, first, `{"trajectory":"=a","env":"dry, hot","loss":null,"margin":0,"probability":0.25,"unexplained":false,"switches":false,`+
		`"segments":[{"from":"2024-01-01","to":"2024-01-09","env":"dry, hot","probability":0.25,"from_earliest":null,"from_latest":null}]}`)
	same(t, strings.HasSuffix(second, `"from_earliest":"2024-02-04","from_latest":"2024-02-05"}]}`+"\n"), true)
}

func TestRunHoldsSegmentsCodesAndStability(t *testing.T) {
	dir, d := t.TempDir(), decays(3)
	result := quickFit(t, d)
	result.Assignments, result.Segments = make([]dynainfer.Assignment, 3), map[int][]dynainfer.Segment{1: changeAndReturn}
	result.Codes, result.Counts = [][]float64{nil, {1, -2}, {3, 4}}, map[int]float64{2: 0.25, 3: 0.75}
	check(t, mustOpen(t, dir, RunOptions{}).Finish(d, nil, result, nil))
	same(t, textOf(t, filepath.Join(dir, LabelsFile)), `trajectory,env,loss,margin,probability,unexplained,switches,code_1,code_2
run 0,0,0,0,0,false,false,,
run 1,0,0,0,0,false,false,1,-2
run 2,0,0,0,0,false,false,3,4
`)
	same(t, strings.Split(textOf(t, filepath.Join(dir, SegmentsFile)), "\n")[1:4], []string{"run 0,0,2.75,0,0,,", "run 1,0,0.25,0,1,,", "run 1,0.5,0.5,1,0.75,0.25,0.5"})

	s, err := ReadSummary(dir)
	check(t, err)
	// The second environment fills no trajectory.
	same(t, mapped(s.Environments, func(e Environment) []any { return []any{e.Trajectories, e.Segments, e.Examples} }), "[[3 4 [run 0 run 1 run 2]] [1 1 [run 1]]]")
	same(t, []any{s.Changes, *s.Stability, s.Counts}, "[2 0.25 [{3 0.75} {2 0.25}]]")
}
