package dynainfer_test

import (
	"flag"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/systems"
)

// storedModels holds a model of each network in format version 1, and beside each
// the forecast that it gave when it was written. The files of a released version
// never change: a new version gets a folder of its own.
const storedModels = "../testdata/models/v1"

var writeModels = flag.Bool("write-models", false, "write the stored models and their forecasts")

func TestWriteModels(t *testing.T) {
	if !*writeModels {
		t.Skip("needs -write-models")
	}
	preset := func(name, model string) dynainfer.Settings {
		s := must(dynainfer.Preset(name, model))
		s.Width, s.Modes, s.Gain, s.Steps = 5, 2, 0.05, 30
		return s
	}
	for name, c := range map[string]struct {
		system   string
		settings dynainfer.Settings
	}{
		"poly":           {"lv", dynainfer.Settings{Net: "poly", Degree: 3, Log: true}},
		"poly-adapted":   {"lv", dynainfer.Settings{Net: "poly", Degree: 2}},
		"waves":          {"driven-pendulum", dynainfer.Settings{Net: "waves", TimeInput: true}},
		"mlp":            {"selkov", dynainfer.Settings{Net: "mlp", Width: 6, Model: dynainfer.LEADS}},
		"reaction":       {"fisher", dynainfer.Settings{Net: "reaction", Width: 4, Substeps: 8, Edges: "walls", Steps: 20}},
		"reaction-walls": {"heat", dynainfer.Settings{Net: "reaction"}},
		"fno":            {"fisher", dynainfer.Settings{Net: "fno", Width: 3, Modes: 2, Steps: 100}},
		"paper-mlp":      {"lv", preset("paper-lv", dynainfer.CoDAL1)},
		"paper-conv":     {"fisher", preset("paper-gs", dynainfer.LEADS)},
		"paper-fno":      {"fisher", preset("paper-ns", dynainfer.CoDAL2)},
	} {
		o := systems.Options{PerEnv: 2}
		if c.system == "fisher" {
			o.Size = []int{6, 8}
		}
		data := simulate(t, c.system, systems.Train, o)
		c.settings.Strategy = dynainfer.Oracle
		m := must(dynainfer.Fit(t.Context(), data, c.settings)).Model
		if strings.HasSuffix(name, "adapted") {
			m = must(m.Adapt(t.Context(), simulate(t, c.system, systems.AdaptTrain, o), dynainfer.Settings{})).Model
		}
		first := data.Trajectories[0]
		asked := dynainfer.Arrays{}
		for key, values := range map[string][]float64{"t": first.Times, "x": first.States, "u": first.Inputs} {
			asked[key] = dynainfer.Array{Shape: []int{len(values)}, Data: values}
		}
		asked["forecast"] = dynainfer.Array{Shape: []int{len(first.States)}, Data: lastEnvForecast(t, m, asked)}
		path := filepath.Join(storedModels, name)
		must(0, trajio.SaveModel(path+".npz", m))
		must(0, trajio.WriteArrays(path+".forecast.npz", asked))
	}
}

func lastEnvForecast(t *testing.T, m *dynainfer.Model, asked dynainfer.Arrays) []float64 {
	info, names := m.Info(), m.Envs()
	data := &dynainfer.Dataset{Channels: info.Channels, Inputs: info.Inputs, Grid: info.Grid, Trajectories: []dynainfer.Trajectory{
		{Times: asked["t"].Data.([]float64), States: asked["x"].Data.([]float64), Inputs: asked["u"].Data.([]float64)},
	}}
	return must(m.Forecast(t.Context(), data, dynainfer.Query{Prefix: 1, Env: names[len(names)-1]}))[0].States
}

func TestStoredModelsStillForecastTheSame(t *testing.T) {
	networks := map[string]bool{}
	for _, path := range must(filepath.Glob(filepath.Join(storedModels, "*.forecast.npz"))) {
		m, asked := must(trajio.LoadModel(strings.Replace(path, ".forecast", "", 1))), must(trajio.ReadArrays(path))
		networks[m.Info().Settings.Net] = true
		want := asked["forecast"].Data.([]float64)
		for i, got := range lastEnvForecast(t, m, asked) {
			if !(math.Abs(got-want[i]) < 1e-3*(1+math.Abs(want[i]))) {
				t.Fatalf("%s: value %d is %v, want %v", path, i, got, want[i])
			}
		}
	}
	for _, net := range dynainfer.Choices("net") {
		if !networks[net] {
			t.Errorf("no model of network %s is stored", net)
		}
	}
}
