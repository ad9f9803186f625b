package dynainfer_test

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// bloodCells follows the equation of Mackey and Glass, with the delays 17 and 21.
func bloodCells(draw uint64) *dynainfer.Dataset {
	const perUnit = 50
	d, rng := &dynainfer.Dataset{Channels: []string{"cells"}}, random(draw)
	for i := range 10 {
		tr, x := dynainfer.Trajectory{Label: strconv.Itoa(i % 2)}, []float64{0.4 + rng.Float64()}
		for k := range 200 * perUnit {
			if k%(2*perUnit) == 0 {
				tr.Times, tr.States = append(tr.Times, float64(k/perUnit)), append(tr.States, x[k]+0.003*rng.NormFloat64())
			}
			before := x[max(0, k-(17+4*(i%2))*perUnit)]
			x = append(x, x[k]+(0.2*before/(1+math.Pow(before, 10))-0.1*x[k])/perUnit)
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

func TestEnvironmentsMayDifferInADelay(t *testing.T) {
	r := must(dynainfer.Fit(t.Context(), bloodCells(0), dynainfer.Settings{}))
	wantTrueLabels(t, r, 2)
	at := slices.IndexFunc(r.Findings, func(f dynainfer.Finding) bool { return f.Kind == "delay" })
	if at < 0 || hasFinding(r, "hidden-state") {
		t.Fatalf("%s has the findings %v", r.Model.Info().Network, r.Findings)
	}
	delays := regexp.MustCompile(`\d[\d.]*`).FindAllString(r.Findings[at].Text, -1)
	for i, want := range []float64{17, 21} {
		if got := must(strconv.ParseFloat(delays[r.Assignments[i].Env], 64)); math.Abs(got-want) > 0.5 {
			t.Errorf("a delay is %v, want %v", got, want)
		}
	}
	if scores := must(r.Model.Evaluate(t.Context(), bloodCells(1), dynainfer.Query{Prefix: 70})); scores.AfterMSE > squared(0.08) {
		t.Errorf("forecasts have an error of %.2g", math.Sqrt(scores.AfterMSE))
	}
	if adapted := must(r.Model.Adapt(t.Context(), bloodCells(1), dynainfer.Settings{})); len(adapted.Model.Envs()) != 2 {
		t.Errorf("more of the same data makes the environments %v", adapted.Model.Envs())
	}
	must(r.Model.Rate("0", 0, make([]float64, 7), nil))
	must(r.Model.Monitor(0.01)).Observe(nil, interleaved(bloodCells(1))...)
}
