package dynainfer_test

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// Each folder holds models in one format version. NAME.forecast.npz has a trajectory for
// NAME.npz, and its forecast from the first sample. The files of a released version
// never change.
const (
	// storedNetworks has a model of each network.
	storedNetworks = "../testdata/models/v1"
	// storedMore has models of noise, scatter and hidden states, and for the models of
	// both folders NAME.answers.npz: what the release that wrote them answered.
	storedMore = "../testdata/models/v1-more"
	// storedSecond has what version 2 added, with answers too.
	storedSecond = "../testdata/models/v2"
)

var writeAnswers = flag.Bool("write-answers", false, "write the answers of stored models that have none")

// storedModel is a model, and the trajectory that is kept with it.
type storedModel struct {
	*dynainfer.Model
	name, answersFile string
	data              *dynainfer.Dataset
	forecast          []float64
}

func storedModels() (all []storedModel) {
	for _, folder := range []string{storedNetworks, storedMore, storedSecond} {
		for _, path := range must(filepath.Glob(filepath.Join(folder, "*.forecast.npz"))) {
			stem, asked := strings.TrimSuffix(filepath.ToSlash(path), ".forecast.npz"), must(trajio.ReadArrays(path))
			m := must(trajio.LoadModel(stem + ".npz"))
			info, values := m.Info(), func(key string) []float64 { return asked[key].Data.([]float64) }
			all = append(all, storedModel{m, filepath.Base(stem), strings.Replace(stem, storedNetworks+"/", storedMore+"/", 1) + ".answers.npz", &dynainfer.Dataset{
				Channels: info.Channels, Inputs: info.Inputs, Grid: info.Grid,
				Trajectories: []dynainfer.Trajectory{{Times: values("t"), States: values("x"), Inputs: values("u")}},
			}, values("forecast")})
		}
	}
	return all
}

// sameToRounding allows for float32, whose last bits differ between CPU tiers.
func sameToRounding(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	tolerance := 2e-5 * max(slices.Max(want), -slices.Min(want))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Errorf("%s: value %d is %v, want %v", what, i, got[i], want[i])
			return
		}
	}
}

func TestStoredModelsStillForecastTheSame(t *testing.T) {
	networks := map[string]bool{}
	for _, m := range storedModels() {
		networks[string(m.Info().Settings.Net)] = true
		names := m.Envs()
		f := must(m.Forecast(t.Context(), m.data, dynainfer.Query{Prefix: 1, Env: names[len(names)-1]}))[0]
		sameToRounding(t, m.name, f.States, m.forecast)
	}
	for _, net := range dynainfer.Choices("net") {
		if !networks[net] {
			t.Errorf("no model of network %s is stored", net)
		}
	}
}

// answers forecasts from the default prefix and from a long one, and leaves the choice
// of the environment to the model.
func (m storedModel) answers(t *testing.T) map[string][]float64 {
	short := must(m.Forecast(t.Context(), m.data, dynainfer.Query{}))[0]
	long := must(m.Forecast(t.Context(), m.data, dynainfer.Query{Prefix: len(short.Times) / 2, Band: 0.9}))[0]
	width := 0.0
	for j := range long.States {
		width += (long.Upper[j] - long.Lower[j]) / float64(len(long.States))
	}
	return map[string][]float64{
		"default_prefix": {float64(m.Info().Prefix)}, "envs": {float64(short.Env), float64(long.Env)},
		"from_default_prefix": short.States, "from_first_half": long.States, "band_width": {width},
	}
}

func TestStoredModelsStillAnswerTheSame(t *testing.T) {
	for _, m := range storedModels() {
		path, answers := m.answersFile, m.answers(t)
		if _, err := os.Stat(path); err != nil && *writeAnswers {
			arrays := dynainfer.Arrays{}
			for key, values := range answers {
				arrays[key] = dynainfer.Array{Shape: []int{len(values)}, Data: values}
			}
			must(0, trajio.WriteArrays(path, arrays))
		}
		stored := must(trajio.ReadArrays(path))
		for key, got := range answers {
			want := stored[key].Data.([]float64)
			if key != "band_width" {
				sameToRounding(t, m.name+", "+key, got, want)
			} else if !(math.Abs(got[0]/want[0]-1) < 0.3) { // a band comes from random draws
				t.Errorf("%s: bands are %.3g wide, want about %.3g", m.name, got[0], want[0])
			}
		}
	}
}
