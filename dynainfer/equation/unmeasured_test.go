package equation_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

// sampled measures a closed form in two environments, with an error of 1%.
func sampled(channel string, times []float64, truth func(env int, dose, time float64) float64) *dynainfer.Dataset {
	d, rng := &dynainfer.Dataset{Channels: []string{channel}, Attributes: []string{"dose"}}, rand.New(rand.NewPCG(1, 2))
	for i := range 12 {
		dose := 100 + 20*i
		tr := dynainfer.Trajectory{Times: times, Label: strconv.Itoa(i % 2), Attributes: []string{strconv.Itoa(dose)}}
		for _, at := range times {
			tr.States = append(tr.States, truth(i%2, float64(dose), at)*(1+0.01*rng.NormFloat64()))
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

var afterADose = []float64{0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 16}

// wantForecast checks one from the first few samples of the last trajectory.
func wantForecast(t *testing.T, r *dynainfer.Result, d *dynainfer.Dataset) {
	t.Helper()
	stored := must(dynainfer.FromArrays(r.Model.Arrays(), nil))
	f, measured := must(stored.Forecast(t.Context(), d, dynainfer.Query{Prefix: 5, Band: 0.99}))[11], d.Trajectories[11].States
	for k, want := range measured {
		if size := slices.Max(measured); math.Abs(f.States[k]-want) > 0.05*size || !(f.Lower[k] < f.States[k] && f.Upper[k]-f.Lower[k] < 0.3*size) {
			t.Errorf("sample %d is %v, and its forecast %v in %v to %v", k, want, f.States[k], f.Lower[k], f.Upper[k])
		}
	}
}

func TestAParameterMayActThroughTheStartAlone(t *testing.T) {
	d := sampled("DV", afterADose, func(env int, dose, at float64) float64 { return dose / 30 * math.Exp(-[]float64{9, 3}[env]/30*at) })
	for _, text := range []string{"C' = -CL/V*C; C(0) = dose/V", "A' = -CL/V*A; A(0) = dose; DV = A/V"} {
		r, x := fitted(t, d, text, dynainfer.Settings{Log: text[0] == 'A'})
		wantValues(t, x, "CL", 9, 3)
		wantValues(t, x, "V", 30, 30)
		if wantForecast(t, r, d); x.Starts.Get("DV").Text != "dose/V" || !slices.Contains([]string{"-CL/V*DV", "-CL*DV/V"}, x.Form.Get("DV").Text) {
			t.Errorf("%s: the rates are %v, and the starts %v", text, x.Form, x.Starts)
		}
	}
}

func TestADoseIsAbsorbedFromAnUnmeasuredDepot(t *testing.T) {
	d := sampled("C", afterADose, func(env int, dose, at float64) float64 {
		ka, k := 1.2, []float64{9, 3}[env]/30
		return dose / 30 * ka / (ka - k) * (math.Exp(-k*at) - math.Exp(-ka*at))
	})
	// The two rates could change places, but for the bound.
	r, x := fitted(t, d, "gut' = -ka*gut; C' = ka*gut/V - CL/V*C; gut(0) = dose; C(0) = 0; ka > 0.5", dynainfer.Settings{})
	wantValues(t, x, "CL", 9, 3)
	wantValues(t, x, "V", 30, 30)
	wantValues(t, x, "ka", 1.2, 1.2)
	wantForecast(t, r, d)
	// The second trajectory had twice the dose that its rows state.
	monitor := must(r.Model.Monitor(0))
	for i, dose := range []float64{320, 160} {
		var last dynainfer.Status
		for k, at := range afterADose[:6] {
			last = monitor.Observe(nil, dynainfer.Row{ID: strconv.Itoa(i), Time: at, States: d.Trajectories[11].States[k:][:1], Inputs: []float64{dose}})[0]
		}
		if last.Err != nil || last.Unexplained != (i == 1) || i == 0 && last.Env != 1 {
			t.Errorf("under a dose of %v the status is %+v", dose, last)
		}
	}
}

func TestRepeatedDosesEnterAnUnmeasuredDepot(t *testing.T) {
	d := sampled("C", systems.EvenTimes(24, 1), func(env int, dose, at float64) (level float64) {
		for ka, k := 1.2, []float64{0.3, 0.1}[env]; at > 0; at -= 12 {
			level += dose / 30 * ka / (ka - k) * (math.Exp(-k*at) - math.Exp(-ka*at))
		}
		return level
	})
	d.Inputs = []string{"amount"}
	for i := range d.Trajectories {
		given := make([]float64, 24)
		given[0], given[12], d.Trajectories[i].Inputs = float64(100+20*i), float64(100+20*i), given
	}
	_, x := fitted(t, d, "gut' = amount - ka*gut; C' = ka*gut/V - k*C; gut(0) = 0; ka > 0.5", dynainfer.Settings{Dose: "amount"})
	wantValues(t, x, "k", 0.3, 0.1)
	wantValues(t, x, "V", 30, 30)
}

func TestAnyFormulaOfTheStatesMayBeMeasured(t *testing.T) {
	effect := func(c float64) float64 { return 80 * c / (40 + c) }
	d := sampled("E", systems.EvenTimes(20, 1), func(env int, dose, at float64) float64 { return effect(dose * math.Exp(-[]float64{0.3, 0.15}[env]*at)) })
	r, x := fitted(t, d, "C' = -k*C; C(0) = dose; E = top*C/(half + C)", dynainfer.Settings{})
	wantValues(t, x, "k", 0.3, 0.15)
	wantValues(t, x, "top", 80, 80)
	wantValues(t, x, "half", 40, 40)
	if wantForecast(t, r, d); x.Measured.Get("E").Text != "top*C/(half + C)" || len(x.Form) != 1 {
		t.Errorf("the explanation is %+v", x)
	}
	if rates := must(r.Model.Rate("0", 0, []float64{50, 0}, []float64{100})); !(rates[0] < -1 && rates[0] > -6.1) { // its steepest is −6
		t.Errorf("the rates are %v", rates)
	}
}

func TestASumOfStatesMayBeMeasured(t *testing.T) {
	d := sampled("total", systems.EvenTimes(30, 0.3), func(env int, dose, at float64) float64 {
		return dose*math.Exp(-[]float64{1.5, 2.5}[env]*at) + 50*math.Exp(-0.2*at)
	})
	r, x := fitted(t, d, "A' = -a*A; B' = -b*B; total = A + B; b < 0.5; a > 0.5", dynainfer.Settings{})
	wantValues(t, x, "a", 1.5, 2.5)
	if wantValues(t, x, "b", 0.2, 0.2); *r.ARI != 1 {
		t.Errorf("the ARI is %v", *r.ARI)
	}
}

func TestASimulationTakesItsStartFromTheParameters(t *testing.T) {
	d := simulated(t, "C' = -C; C(0) = 200/V; V ~ 10, 40", 0)
	if first, last := d.Trajectories[0].States[0], d.Trajectories[11].States[0]; math.Abs(first-20) > 0.5 || math.Abs(last-5) > 0.5 {
		t.Errorf("the starts are %v and %v", first, last)
	}
}

func TestTheOnlyColumnIsTheOnlyOutput(t *testing.T) {
	d := sampled("value", systems.EvenTimes(20, 1), func(env int, dose, at float64) float64 { return 9 + dose*math.Exp(-[]float64{0.3, 0.15}[env]*at) })
	_, x := fitted(t, d, "N' = -k*N; OD = blank + N", dynainfer.Settings{})
	wantValues(t, x, "k", 0.3, 0.15)
	wantValues(t, x, "blank", 9, 9)
}
