package systems

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"codeberg.org/sbinet/npyio/npz"
	"gonum.org/v1/gonum/floats"
)

// TestPaperData restarts every trajectory of the authors' files from its first
// frame. The tolerances are the error of the solvers that made those files, as
// TestStepsAreShortEnough bounds ours far lower.
func TestPaperData(t *testing.T) {
	folder := os.Getenv("DYNAINFER_PAPER_DATA")
	if folder == "" {
		t.Skip("DYNAINFER_PAPER_DATA does not name a folder of the paper's data")
	}
	for name, tolerance := range map[string]float64{"lv": 5e-5, "gs": 5e-8, "ns": 1e-7} {
		for _, split := range Splits() {
			b := lookup(t, name)
			x, labels := readPaperFile(t, filepath.Join(folder, name+"_"+split+".npz"))
			s := &simulation{Benchmark: b}
			if err := s.layOut(split); err != nil || len(s.places) != len(labels) {
				t.Fatalf("%s %s: %d trajectories, not %d (%v)", name, split, len(s.places), len(labels), err)
			}
			size, squares, worst := len(x)/len(labels), 0.0, 0.0
			for i, p := range s.places {
				want := x[i*size:][:size]
				got := s.integrate(t.Context(), Setup{p.params, b.Grid, undriven}, want[:s.stateSize()], b.Times)
				squares += math.Pow(floats.Distance(got, want, 2), 2)
				worst = max(worst, largestGap(got, want))
			}
			mse := squares / float64(len(x))
			if t.Logf("%s %s: MSE %.1e, largest error %.1e", name, split, mse, worst); !(mse <= tolerance) {
				t.Errorf("%s %s: the MSE is above %g", name, split, tolerance)
			}
		}
	}
}

func readPaperFile(t *testing.T, path string) (x []float64, labels []int64) {
	file, err := npz.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var narrow []float32
	for name, into := range map[string]any{"x.npy": &narrow, "env.npy": &labels} {
		if err := file.Read(name, into); err != nil {
			t.Fatal(err)
		}
	}
	for _, v := range narrow {
		x = append(x, float64(v))
	}
	return x, labels
}
