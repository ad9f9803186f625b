package main

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/systems"
)

const perEnv = 4 // trajectories of each environment in a round

// workload is a row of the table that the peers and the Go benchmarks also read.
type workload struct {
	Name, System, Model, Net, Solver            string
	Envs, Samples, Channels, Width, Modes, Head int
	Grid                                        []int
	Paper                                       bool
}

func readWorkloads(file string) (all []workload, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &all)
	return all, err
}

// simulate writes the peers' input into a folder, unless it is there.
func (w workload) simulate(dir string) error {
	file := filepath.Join(dir, path.Dir(w.Name)+"_train.npz")
	if _, err := os.Stat(file); err == nil {
		return nil
	}
	system, err := systems.Lookup(w.System)
	if err != nil {
		return err
	}
	data, err := system.Simulate(context.Background(), systems.Train, systems.Options{PerEnv: perEnv, Size: w.Grid})
	if err != nil {
		return err
	}
	return trajio.SaveDataset(file, data)
}

// multiplyAdds counts those of a round's matrix products, with a backward pass as
// two forward ones. Activations and Winograd's transforms count for nothing.
func (w workload) multiplyAdds() float64 {
	evaluations := (w.Envs + 3) * w.Envs * perEnv * (w.Samples - 1)
	if w.Solver != "euler" {
		evaluations *= 4
	}
	if w.Model == "leads" {
		evaluations *= 2
	}
	return float64(evaluations) * float64(w.multiplyAddsOfNetwork())
}

func (w workload) multiplyAddsOfNetwork() int {
	ends, hidden := 2*w.Channels*w.Width, w.Width*w.Width
	if w.Net == "mlp" {
		return ends + 2*hidden
	}
	height, width := w.Grid[0], w.Grid[1]
	points := height * width
	if w.Net == "conv" {
		return 9*points*ends + 2*hidden*kernels.Frequencies*kernels.NewWinograd(height, width, 1).Tiles()
	}
	kept := 2 * w.Modes * w.Modes // complex, so that each product is four
	transform := points*2*w.Modes + 4*height*kept
	pointwise := (w.Channels+2)*w.Width + 4*hidden + (w.Width+w.Channels)*w.Head
	return points*pointwise + 4*(2*w.Width*transform+4*hidden*kept)
}
