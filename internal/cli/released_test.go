package cli

import (
	"path/filepath"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// The first release wrote the files of testdata/runs/v1, which never change.
func TestARunOfTheFirstReleaseOpens(t *testing.T) {
	const run, data = "../../testdata/runs/v1/run", "../../testdata/runs/v1/data.csv"
	want, got := rows(t, read(t, filepath.Join(run, trajio.LabelsFile))), rows(t, must(t, "assign", run, data).out)
	for i, row := range want {
		if got[i][0] != row[0] || got[i][1] != row[1] {
			t.Errorf("got %v, want %v", got[i], row)
		}
	}
	contains(t, must(t, "explain", run).out, "size^2")
	contains(t, must(t, "eval", run, data).out, "MSE")
	contains(t, must(t, "predict --out -", run, data).out, "p7,4.5,")
	contains(t, must(t, "adapt", run, data, "--out", t.TempDir()).out, "2 environments")
	if summary, err := trajio.ReadSummary(run); err != nil || summary.Envs != 2 || summary.Columns.Time != "t" {
		t.Errorf("the summary is %+v: %v", summary, err)
	}
}
