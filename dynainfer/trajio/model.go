package trajio

import (
	"os"
	"path/filepath"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// SaveModel writes a model as a .npz file. The same model gives the same bytes.
func SaveModel(path string, m *dynainfer.Model) error { return WriteArrays(path, m.Arrays()) }

// LoadModel reads a model from a .npz file or a run folder. For a model with a
// network of your own, pass what [ReadArrays] returns to [dynainfer.FromArrays].
func LoadModel(path string) (*dynainfer.Model, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if !exists(filepath.Join(path, ModelFile)) && exists(filepath.Join(path, CheckpointFile)) {
			return nil, inFile(path, ErrUnfinished)
		}
		path = filepath.Join(path, ModelFile)
	}
	arrays, err := ReadArrays(path)
	if err != nil {
		return nil, err
	}
	m, err := dynainfer.FromArrays(arrays, nil)
	return m, inFile(path, err)
}
