package dynainfer_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

var background = context.Background()

// tanks relax at the rates 0.2 and 0.6, which has a closed form between samples.
type tanks struct {
	draw   uint64
	uneven bool
	// input, if set, draws the value of a sample from the one before.
	input func(last float64, k int, rng *rand.Rand) float64
	// level returns what a tank relaxes to after sample k, and jump what is added at once.
	level, jump func(inputs []float64, k int) float64
	offset      float64 // deviation of a sensor's
}

const tankNoise = 0.002

func (s tanks) data() *dynainfer.Dataset {
	d, rng := &dynainfer.Dataset{Channels: []string{"x"}}, random(s.draw)
	if s.input != nil {
		d.Inputs = []string{"u"}
	}
	for i := range 16 {
		tr, rate := dynainfer.Trajectory{Label: strconv.Itoa(i % 2)}, []float64{0.2, 0.6}[i%2]
		now, x, u, offset := 0.0, 1+rng.Float64(), 0.0, s.offset*rng.NormFloat64()
		for k := range 40 {
			step, level := 0.5, 0.0
			if tr.Times, tr.States = append(tr.Times, now), append(tr.States, x+offset+tankNoise*rng.NormFloat64()); s.uneven {
				step = 0.25 + rng.Float64()/2
			}
			if s.input != nil {
				u = s.input(u, k, rng)
				tr.Inputs = append(tr.Inputs, u)
			}
			if s.level != nil {
				level = s.level(tr.Inputs, k)
			}
			if s.jump != nil {
				x += s.jump(tr.Inputs, k)
			}
			now, x = now+step, level+(x-level)*math.Exp(-rate*step)
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

// wantTanks fits the tanks, and holds forecasts for others to a few times the noise.
func wantTanks(t *testing.T, s tanks, settings dynainfer.Settings) *dynainfer.Result {
	t.Helper()
	r := fitLinear(s.data(), settings)
	wantTrueLabels(t, r, 2)
	s.draw++
	if scores := must(r.Model.Evaluate(t.Context(), s.data(), dynainfer.Query{Prefix: 15})); scores.AfterMSE > squared(4*tankNoise) {
		t.Errorf("forecasts have an error of %.2g under %s", math.Sqrt(scores.AfterMSE), r.Model.Info().Network)
	}
	return r
}

func TestASensorsOffsetIsNoEnvironment(t *testing.T) {
	for draw := range uint64(3) {
		wantFinding(t, wantTanks(t, tanks{offset: 1, draw: draw}, dynainfer.Settings{}), "offsets")
	}
}

func anyValue(_ float64, _ int, rng *rand.Rand) float64 { return rng.NormFloat64() }

func TestAnInputMayHoldItsValue(t *testing.T) {
	r := wantTanks(t, tanks{uneven: true, input: anyValue, level: func(u []float64, k int) float64 { return u[k] }}, dynainfer.Settings{})
	if hasFinding(r, "late-input") {
		t.Errorf("findings %v", r.Findings)
	}
}

func TestAnInputMayActLate(t *testing.T) {
	r := wantTanks(t, tanks{input: anyValue, level: func(u []float64, k int) float64 { return u[max(k-4, 0)] }}, dynainfer.Settings{})
	if !slices.ContainsFunc(r.Findings, func(f dynainfer.Finding) bool {
		return f.Kind == "late-input" && strings.Contains(f.Text, "by 2 units")
	}) {
		t.Errorf("findings %v", r.Findings)
	}
}

// dosed has a dose in a share of the samples. Unless they may be in a row, none follows another.
func dosed(share float64, inARow bool) tanks {
	return tanks{uneven: true, jump: func(u []float64, k int) float64 { return u[k] / 50 }, input: func(last float64, _ int, rng *rand.Rand) float64 {
		if rng.Float64() > share || last > 0 && !inARow {
			return 0
		}
		return 50 + 50*rng.Float64()
	}}
}

func TestADoseMakesTheStateJump(t *testing.T) {
	for _, dose := range []string{"u", "U:x"} {
		r := wantTanks(t, dosed(0.4, true), dynainfer.Settings{Dose: dose})
		if rate := must(r.Model.Rate("0", 0, []float64{1}, []float64{100}))[0]; math.Abs(rate-(100./50-0.2)) > 0.02 || hasFinding(r, "dose") {
			t.Errorf("an infusion gives the rate %v, with findings %v", rate, r.Findings)
		}
		if f := must(r.Model.Forecast(t.Context(), dosed(0.4, true).data(), dynainfer.Query{Until: new(60.0)}))[0]; math.Abs(f.States[len(f.States)-1]) > 0.05 {
			t.Errorf("long after the last dose the state is %v", f.States[len(f.States)-1])
		}
	}
	for _, dose := range []string{"v", "u:y", "u,u"} {
		if _, err := dynainfer.Fit(t.Context(), dosed(0.4, true).data(), dynainfer.Settings{Dose: dose}); !errors.Is(err, dynainfer.ErrSetting) {
			t.Errorf("dose %s gives %v", dose, err)
		}
	}
}

func TestLonePulsesAreTakenForDoses(t *testing.T) {
	wantFinding(t, wantTanks(t, dosed(0.15, false), dynainfer.Settings{}), "dose")
}

func TestAMapIsLearnedAsOne(t *testing.T) {
	data, rng := &dynainfer.Dataset{Channels: []string{"n"}}, random(0)
	for i := range 12 {
		tr, n := dynainfer.Trajectory{Label: strconv.Itoa(i % 2)}, 0.2+0.6*rng.Float64()
		for generation := range 30 {
			if generation%10 < 8 { // two in a row are missing
				tr.Times, tr.States = append(tr.Times, float64(generation)), append(tr.States, n)
			}
			n *= []float64{3.7, 3.9}[i%2] * (1 - n)
		}
		data.Trajectories = append(data.Trajectories, tr)
	}
	r := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{}))
	wantTrueLabels(t, r, 2)
	if change := must(r.Model.Rate("1", 0, []float64{0.5}, nil))[0]; math.Abs(0.5+change-3.9/4) > 2e-3 {
		t.Errorf("0.5 goes to %v under %s", 0.5+change, r.Model.Info().Network)
	}
}

func TestAnAngleMayWrap(t *testing.T) {
	for _, turn := range [][2]float64{{0, 360}, {-math.Pi, 2 * math.Pi}} {
		data, rng := &dynainfer.Dataset{Channels: []string{"phase"}}, random(0)
		for i := range 12 {
			tr, angle := dynainfer.Trajectory{Label: strconv.Itoa(i % 2)}, 2*math.Pi*rng.Float64()
			for k := range 40 {
				tr.Times, tr.States = append(tr.Times, float64(k)/4), append(tr.States, turn[0]+turn[1]*math.Mod(angle/(2*math.Pi), 1))
				for range 500 {
					angle += (1.5 + float64(i%2) - math.Sin(angle)) / 2000
				}
			}
			data.Trajectories = append(data.Trajectories, tr)
		}
		r := fitLinear(data, dynainfer.Settings{})
		if wantTrueLabels(t, r, 2); r.TrainMSE > squared(1e-3*turn[1]) {
			t.Errorf("the error is %.2g", math.Sqrt(r.TrainMSE))
		}
		if f := must(r.Model.Forecast(t.Context(), data, dynainfer.Query{}))[1]; slices.Min(f.States) < turn[0] || slices.Max(f.States) > turn[0]+turn[1] || f.OutOfRange {
			t.Errorf("the forecast spans %v to %v", slices.Min(f.States), slices.Max(f.States))
		}
		// The law is one of the angle's sine, in any unit.
		law := must(dynainfer.Fit(t.Context(), data, dynainfer.Settings{})).Model
		near, far := must(law.Rate("0", 0, []float64{1}, nil))[0], must(law.Rate("0", 0, []float64{1 + 10*turn[1]}, nil))[0]
		if network := law.Info().Network; !strings.HasPrefix(network, "equation") || math.Abs(near-far) > 1e-4*turn[1] {
			t.Errorf("with a turn of %.3g, an %s has the rates %v and %v", turn[1], network, near, far)
		}
	}
}
