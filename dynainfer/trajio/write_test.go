package trajio

import (
	"context"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func awkwardData() *dynainfer.Dataset {
	d := &dynainfer.Dataset{Channels: []string{"mass"}, Inputs: []string{"feed"}, Attributes: []string{"site"}}
	for i, id := range []string{"<b>", "=1+1", "Žofie", "-1", "'@a", `a,"b"`} {
		n := 2 + i%2
		d.Trajectories = append(d.Trajectories, dynainfer.Trajectory{
			ID: id, Label: "+x", Attributes: []string{"@" + id},
			Times: []float64{0, 0.1, 1e9}[:n], States: []float64{nan, 1e-7 / 3, 4}[:n], Inputs: []float64{1, 2, 0}[:n],
		})
	}
	return d
}

func TestDatasetRoundTrip(t *testing.T) {
	for _, name := range []string{"d.csv", "d.TSV", "d.npz"} {
		path := filepath.Join(t.TempDir(), name)
		check(t, SaveDataset(path, awkwardData()))
		d, _, err := Read(Options{Input: []string{"feed"}}, path)
		check(t, err)
		same(t, d, awkwardData())
	}
	field := &dynainfer.Dataset{Channels: []string{"x0"}, Grid: []int{4}, Trajectories: []dynainfer.Trajectory{{ID: "0", Times: []float64{0}, States: []float64{1, 2, 3, 4}}}}
	path := filepath.Join(t.TempDir(), "field")
	refused(t, SaveDataset(path, field), "must end in")
	refused(t, SaveDataset(path+".csv", field), ".npz")
	check(t, SaveDataset(path+".npz", field))
	d, err := Load(path + ".npz")
	check(t, err)
	same(t, d, field)
}

func TestAssignmentsKeepTextAsText(t *testing.T) {
	d := awkwardData()
	d.Trajectories, d.Attributes = d.Trajectories[:4], []string{"loss"}
	var out strings.Builder
	check(t, WriteAssignments(&out, d, []string{"0", "=A1"}, []dynainfer.Assignment{
		{Loss: 1.0 / 3, Margin: -2, Probability: 1}, {Env: 1, Loss: math.Inf(1), Unexplained: true}, {Switches: true}, {},
	}))
	same(t, out.String(), `trajectory,env,loss,margin,probability,unexplained,switches,loss_2
<b>,0,0.3333333,-2,1,false,false,'@<b>
'=1+1,'=A1,+Inf,0,0,true,false,'@=1+1
Žofie,0,0,0,0,false,true,'@Žofie
-1,0,0,0,0,false,false,'@-1
`)
}

func TestForecastsUseTheUsersNames(t *testing.T) {
	d, l := readText(t, Options{ID: []string{"Plot"}}, "Plot;Date;Weight\np;31.01.2024;1,5\np;01.02.2024;4\n")
	forecasts := []dynainfer.Forecast{{
		Assignment: dynainfer.Assignment{Probability: 0.5}, OutOfRange: true,
		Times: d.Trajectories[0].Times, States: []float64{1, 2}, Lower: []float64{0, 1}, Upper: []float64{3, 4},
	}}
	path := filepath.Join(t.TempDir(), "f")
	check(t, SaveForecasts(path+".csv", d, l, []string{"wet"}, forecasts))
	same(t, textOf(t, path+".csv"), `Plot,Date,Weight,Weight_lower,Weight_upper,env,probability,out_of_range
p,31.01.2024,1,0,3,wet,0.5,true
p,01.02.2024,2,1,4,wet,0.5,true
`)
	check(t, SaveForecasts(path+".npz", d, l, []string{"wet"}, forecasts))
	arrays, err := ReadArrays(path + ".npz")
	check(t, err)
	same(t, []any{arrays["x"], arrays["upper"], arrays["env"], arrays["trajectory"]}, "[{[1 2 1] [1 2]} {[1 2 1] [3 4]} {[1] [wet]} {[1] [p]}]")
}

func TestJSONHasNullForWhatIsNotFinite(t *testing.T) {
	ari, list := nan, []float64{1, math.Inf(1)}
	var out strings.Builder
	check(t, WriteJSON(&out, map[string]any{"a": &dynainfer.Scores{ARI: &ari}, "b": list, "c": "-1.7976931348623157e+308"}))
	text := strings.Join(strings.Fields(out.String()), "")
	if !strings.Contains(text, `"ari":null,`) || !strings.HasSuffix(text, `"b":[1,null],"c":"-1.7976931348623157e+308"}`) {
		t.Error(text)
	}
	same(t, []any{ari, list}, "[NaN [1 +Inf]]")
}

func quickFit(t *testing.T, d *dynainfer.Dataset) *dynainfer.Result {
	result, err := dynainfer.Fit(context.Background(), d, dynainfer.Settings{Envs: 2, Net: "poly", Degree: 1, Steps: 3, Hidden: dynainfer.None})
	check(t, err)
	return result
}

func TestReadForFollowsTheModel(t *testing.T) {
	m := quickFit(t, decays(6)).Model
	(&Layout{ID: []string{"plot"}, Time: "day", Label: "dose", Pin: "known", Group: "farm"}).Store(m)
	path := filepath.Join(t.TempDir(), "m.npz")
	check(t, SaveModel(path, m))
	m, err := LoadModel(path)
	check(t, err)

	d, _, err := ReadFor(m, Options{}, tempFile(t, "new.csv", "Y,extra,Day,Plot,x,known\n5,3,0,p,1,k\n5,9,1,p,2,k\n,,2,p,,k\n"))
	check(t, err)
	same(t, d.Trajectories, []dynainfer.Trajectory{{ID: "p", Times: []float64{0, 1, 2}, States: []float64{1, 5, 2, 5, nan, nan}, Attributes: []string{"k"}}})

	d, _, err = ReadFor(m, Options{}, tempFile(t, "new.npz", zipBytes(files{
		"x": npyBytes("|u1", false, "(1, 3, 2)", []uint8{1, 2, 3, 4, 5, 6}), "t": plainTimes, "channels": npyBytes("|S1", false, "(2,)", []byte("yx")),
	})))
	check(t, err)
	same(t, d.Trajectories[0].States, []float64{2, 1, 4, 3, 6, 5})

	d, _, err = ReadFor(m, Options{}, tempFile(t, "new.npy", npyBytes("|u1", false, "(1, 1, 2)", []uint8{1, 2})))
	check(t, err)
	same(t, d.Channels, []string{"x", "y"})

	_, _, err = ReadFor(m, Options{}, tempFile(t, "new.csv", "day,x,z\n0,1,2\n"))
	refused(t, err, `"y"`)
	_, _, err = ReadFor(m, Options{}, tempFile(t, "new.csv", "day,x,y\n2024-01-01,1,2\n"))
	refused(t, err, "dates", "training data")
}
