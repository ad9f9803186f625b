package dynainfer_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// A forced environment keeps its own probability, which Assign finds by another path.
func TestProbabilitiesAreThoseOfEachEnvironment(t *testing.T) {
	d, q := crowded.data(), dynainfer.Query{Prefix: 3}
	m := must(dynainfer.Fit(t.Context(), d, dynainfer.Settings{Envs: 2, Net: dynainfer.Poly, Degree: 2})).Model
	rows, doubtful := must(m.Probabilities(t.Context(), d, q)), false
	for env, name := range m.Envs() {
		q.Env = name
		for i, a := range must(m.Assign(t.Context(), d, q)) {
			if doubtful = doubtful || math.Abs(a.Probability-0.5) < 0.4; math.Abs(rows[i][env]-a.Probability) > 0.02 {
				t.Errorf("trajectory %d has %v, but %v when it is forced into %s", i, rows[i], a.Probability, name)
			}
		}
	}
	if !doubtful {
		t.Error("no trajectory is in doubt")
	}
}

func TestEveryKindOfModelGivesProbabilities(t *testing.T) {
	for _, m := range storedModels() {
		a, row := must(m.Assign(t.Context(), m.data, dynainfer.Query{}))[0], must(m.Probabilities(t.Context(), m.data, dynainfer.Query{}))[0]
		if math.Abs(floats.Sum(row)-1) > 1e-9 || row[a.Env] != floats.Max(row) {
			t.Errorf("%s gives %v for %+v", m.name, row, a)
		}
	}
}
