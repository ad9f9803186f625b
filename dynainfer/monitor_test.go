package dynainfer_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// interleaved returns the samples of equally long trajectories in the order of time.
func interleaved(d *dynainfer.Dataset) (rows []dynainfer.Row) {
	channels, inputs := len(d.Channels), len(d.Inputs)
	for k := range d.Trajectories[0].Times {
		for i, tr := range d.Trajectories {
			rows = append(rows, dynainfer.Row{ID: strconv.Itoa(i), Time: tr.Times[k], States: tr.States[k*channels:][:channels], Inputs: tr.Inputs[k*inputs:][:inputs]})
		}
	}
	return rows
}

func alarmed(s dynainfer.Status) bool { return s.Changed || s.Unexplained }

func TestAMonitorKeepsItsRateOfFalseAlarms(t *testing.T) {
	const units = 600
	rows := interleaved(noisySpirals.unseen(units).data())
	for _, rate := range []float64{0.05, 0.01} {
		all := must(noisyFit().Model.Monitor(rate)).Observe(nil, rows...)
		if share := float64(len(positions(all, alarmed))) / float64(len(all)); share > 2*rate || share < rate/5 {
			t.Errorf("asked for %v, %.4f of the rows have an alarm", rate, share)
		}
		for i, s := range all[len(all)-units:] {
			if s.Env != i%3 || s.Probability < 0.5 {
				t.Fatalf("trajectory %d ends with %+v", i, s)
			}
		}
	}
}

func TestAMonitorSeesAChangeAndNamesAChannel(t *testing.T) {
	const units, change = 3, spiralSamples / 2
	data := splicing(noisySpirals.unseen(units), 0).data()
	for k := change; k < spiralSamples; k++ {
		data.Trajectories[1].States[2*k+1] += 0.4
	}
	all := must(noisyFit().Model.Monitor(0)).Observe(nil, interleaved(data)...)
	first := func(unit int, meets func(dynainfer.Status) bool) (sample int, s dynainfer.Status) {
		for at := unit; at < len(all); at += units {
			if meets(all[at]) {
				return at / units, all[at]
			}
		}
		return -1, s
	}
	if k, s := first(0, func(s dynainfer.Status) bool { return s.Changed }); k <= change || k > change+5 || all[len(all)-units].Env != 2 {
		t.Errorf("the change at %d is seen at %d, as %+v", change, k, s)
	}
	if k, s := first(1, alarmed); k < change || k > change+5 || !s.Unexplained || s.Deviating[0] != 1 {
		t.Errorf("the fault at %d is seen at %d, as %+v", change, k, s)
	}
	if k, s := first(2, alarmed); k >= 0 {
		t.Errorf("a healthy unit has %+v at %d", s, k)
	}
}

func TestAMonitorLearnsSmallDifferences(t *testing.T) {
	differing := func(draw uint64) *dynainfer.Dataset {
		rng := random(draw)
		offs := make([]float64, 200)
		for i := range offs {
			offs[i] = 1 + 0.02*rng.NormFloat64()
		}
		return spirals{speeds: []float64{1}, count: 24 + 150*int(draw), noise: 0.002, draw: draw, vary: func(speed float64, i, _ int) float64 { return speed * offs[i] }}.data()
	}
	all := must(fitLinear(differing(0), dynainfer.Settings{}).Model.Monitor(0.01)).Observe(nil, interleaved(differing(1))...)
	if share := float64(len(positions(all, alarmed))) / float64(len(all)); share > 0.02 {
		t.Errorf("%.3f of the rows have an alarm", share)
	}
}

func TestAMonitorSkipsBadRowsAndDoesNotMindHowRowsCome(t *testing.T) {
	m := must(dynainfer.FromArrays(noisyFit().Model.Arrays(), nil))
	rows := interleaved(splicing(noisySpirals.unseen(70), 0).data())
	rows[200].States = []float64{math.NaN(), 1}
	want, monitor := must(noisyFit().Model.Monitor(0)).Observe(nil, rows...), must(m.Monitor(0))
	for i, row := range rows {
		if got := monitor.Observe(nil, row); !reflect.DeepEqual(got[0], want[i]) {
			t.Fatalf("row %d alone gives %+v, not %+v", i, got, want[i])
		}
		if i%500 > 0 {
			continue
		}
		bad := []dynainfer.Row{row, {ID: row.ID, Time: 99}, {ID: row.ID, Time: math.NaN(), States: row.States}, {ID: row.ID, Time: 99, States: []float64{0, math.Inf(1)}}}
		if got := monitor.Observe(nil, bad...); slices.ContainsFunc(got, func(s dynainfer.Status) bool { return s.Err == nil }) {
			t.Errorf("bad rows give %+v", got)
		}
	}
	if _, err := gestureFit().Model.Monitor(0); !errors.Is(err, dynainfer.ErrNoLaw) {
		t.Errorf("a clock gives %v", err)
	}
}

func TestAMonitorFollowsDosesAndLateInputs(t *testing.T) {
	for name, s := range map[string]tanks{"doses": dosed(0.15, false), "late": {input: anyValue, level: func(u []float64, k int) float64 { return u[max(k-4, 0)] }}} {
		m := fitLinear(s.data(), dynainfer.Settings{}).Model
		s.draw++
		all := must(m.Monitor(0.01)).Observe(nil, interleaved(s.data())...)
		if alarms, last := len(positions(all, alarmed)), all[len(all)-2:]; alarms > len(all)/30 || last[0].Env != 0 || last[1].Env != 1 {
			t.Errorf("%s: %d alarms in %d rows, which end with %+v", name, alarms, len(all), last)
		}
	}
}

func BenchmarkMonitor(b *testing.B) {
	rows, m := interleaved(noisySpirals.unseen(64).data()), noisyFit().Model
	var all []dynainfer.Status
	for b.Loop() {
		all = must(m.Monitor(0)).Observe(all[:0], rows...)
	}
	b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
}

func TestAMonitorSeesFaultsOfUnitsThatDifferBeyondTheNoise(t *testing.T) {
	const units, from = 40, 20
	differing := func(fault float64, draw uint64) *dynainfer.Dataset {
		return spirals{speeds: []float64{1}, count: units, noise: 0.02, draw: draw, vary: func(speed float64, i, k int) float64 {
			return speed + 0.1*math.Sin(float64(i)) + fault*float64(k/from)
		}}.data()
	}
	all := must(fitLinear(differing(0, 0), dynainfer.Settings{}).Model.Monitor(0.01)).Observe(nil, interleaved(differing(0.3, 1))...)
	early, seen := len(positions(all[:(from+1)*units], alarmed)), len(positions(all[(from+2)*units:][:units], alarmed))
	if early > from*units/50 || seen < units*3/4 {
		t.Errorf("%d false alarms, and %d of %d faults are seen after two rows", early, seen, units)
	}
}
