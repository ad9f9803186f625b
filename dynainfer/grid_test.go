package dynainfer_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// fronts returns drift, diffusion and growth on n cells of some width.
func fronts(t *testing.T, n int, cell float64) (train, test *dynainfer.Dataset) {
	return splitsOf(t, onRing(n, true, systems.EvenTimes(8, 0.5), func(rate float64, i int, x func(int) float64) float64 {
		return diffusing(rate, i, x)/(cell*cell) + 0.2*(x(1)-x(-1))/cell + 0.3*x(0)*(1-x(0)*x(0))
	}, 0.3, 0.9), systems.Options{PerEnv: 3})
}

func TestAFieldRunsOnALargerOrFinerGrid(t *testing.T) {
	train, test := fronts(t, 16, 1)
	for network, s := range map[string]dynainfer.Settings{"equation": {}, "diffusion": {Terms: dynainfer.NoTerms}} {
		m := fitField(t, train, test, s, network, 1e-4)
		for _, c := range []struct {
			cells       int
			cell, given float64
		}{{32, 1, 0}, {32, 0.5, 0}, {50, 0.5, 0.5}, {16, 0.5, 0.5}} {
			_, other := fronts(t, c.cells, c.cell)
			scores := must(m.Evaluate(t.Context(), other, dynainfer.Query{Cell: c.given}))
			if *scores.ARI != 1 || !(scores.MSE < 1e-4*scores.LastValueMSE) {
				t.Errorf("%s on %+v: ARI %.2f and error %g, beside the last value's %g", network, c, *scores.ARI, scores.MSE, scores.LastValueMSE)
			}
		}
		_, other := fronts(t, 32, 1)
		level := remeasured(other, func(int, float64) float64 { return 0.5 })
		if _, err := m.Assign(t.Context(), level, dynainfer.Query{}); err == nil || !strings.Contains(err.Error(), "do not show the size") {
			t.Errorf("%s on a level field: %v", network, err)
		}
		for _, cell := range []float64{-1, math.NaN(), math.Inf(1), 1e-9} {
			if _, err := m.Assign(t.Context(), other, dynainfer.Query{Cell: cell}); err == nil {
				t.Errorf("%s takes cells of width %v", network, cell)
			}
		}
	}
}

func TestAFourierOperatorRunsOnItsOwnDomainAlone(t *testing.T) {
	_, coarse := fronts(t, 16, 1)
	_, fine := fronts(t, 32, 0.5)
	m := must(dynainfer.Fit(t.Context(), coarse, dynainfer.Settings{Net: dynainfer.FNO, Envs: 2, Steps: 30, Terms: dynainfer.NoTerms})).Model
	// The two sets have the same starts.
	q := dynainfer.Query{Env: m.Envs()[0], Prefix: 1}
	want, got := must(m.Forecast(t.Context(), coarse, q))[0].States, must(m.Forecast(t.Context(), fine, q))[0].States
	var apart, moved float64
	for j := range want {
		apart, moved = apart+math.Abs(got[2*j]-want[j]), moved+math.Abs(want[j]-want[j%16])
	}
	if !(apart < 0.05*moved) {
		t.Errorf("forecasts on the two grids are %g apart, and move by %g", apart, moved)
	}
	if _, err := m.Forecast(t.Context(), fine, dynainfer.Query{Cell: 1}); !errors.Is(err, dynainfer.ErrMismatch) {
		t.Errorf("on a larger domain: %v", err)
	}
}
