package cli

import (
	"testing"
)

func TestPlateFromFitToForecast(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "plate.csv", "Probe,0:00,0:30,1:00,1:30\nM\xfcller,8,4,2,1\nBo,6,3,1.5,0.75\n")
	const layout = "Probe,strain\nBo,wt\nM\xfcller,ko\n"
	write(t, "layout.csv", layout)
	const files = " --map layout.csv --encoding windows-1252 "
	fit := must(t, "fit --wide rows plate.csv --label strain --envs 1 --net poly --degree 1 --steps 2 --out run"+files)
	contains(t, fit.log, "Probe (one in each row)", "label: strain")
	contains(t, fit.out, "predict run plate.csv"+files+"--out")
	contains(t, read(t, "run/labels.csv"), "Müller,", ",ko")

	contains(t, must(t, "predict run plate.csv --until 2h --out -"+files).out, "Probe,time,value,", "Bo,2:00:00,")
	for line, want := range map[string]string{
		"predict run plate.csv --until 2 --out -" + files:        "no unit",
		"predict run plate.csv --force --out layout.csv" + files: "input",
		"assign run plate.csv --encoding ascii-art":              "--encoding",
		"assign run plate.csv --wide=sideways":                   "--wide",
	} {
		r := call(t, "", line)
		if contains(t, r.log, want); r.status != wrongCall {
			t.Errorf("%s: status %d", line, r.status)
		}
	}
	if read(t, "layout.csv") != layout {
		t.Error("the map was replaced")
	}
}
