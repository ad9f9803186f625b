package dynainfer_test

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

var dataSeed = flag.Uint64("data-seed", 0, "draws other spirals, to show that a test does not rest on luck")

// spirals describes trajectories that wind slowly into the origin. They have a closed
// form and are linear, so a test knows the truth and its fit takes moments.
type spirals struct {
	// speeds holds each environment's angular speed. Trajectories take them in turn.
	speeds []float64
	count  int
	noise  float64 // deviation of a measurement
	draw   uint64  // another value gives other starts and noise
	// vary, if set, changes the speed of trajectory i in the step after sample k.
	vary func(speed float64, i, k int) float64
	// start, if set, changes the radius and angle at which trajectory i starts.
	start func(radius, angle float64, i int) (float64, float64)
}

const (
	spiralSamples = 30
	spiralStep    = 0.25
	spiralDecay   = 0.05
)

func random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(*dataSeed, stream)) }

func (s spirals) data() *dynainfer.Dataset {
	d, rng := &dynainfer.Dataset{Channels: []string{"x", "y"}}, random(s.draw)
	for i := range s.count {
		tr := dynainfer.Trajectory{Times: systems.EvenTimes(spiralSamples, spiralStep), Label: strconv.Itoa(i % len(s.speeds))}
		radius, angle := 1+rng.Float64(), 2*math.Pi*rng.Float64()
		if s.start != nil {
			radius, angle = s.start(radius, angle, i)
		}
		for k := range tr.Times {
			tr.States = append(tr.States, radius*math.Cos(angle)+s.noise*rng.NormFloat64(), radius*math.Sin(angle)+s.noise*rng.NormFloat64())
			speed := s.speeds[i%len(s.speeds)]
			if s.vary != nil {
				speed = s.vary(speed, i, k)
			}
			radius, angle = radius*math.Exp(-spiralDecay*spiralStep), angle+speed*spiralStep
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

// unseen returns other trajectories of the same kind.
func (s spirals) unseen(count int) spirals {
	s.count, s.draw = count, s.draw+100
	return s
}

// fitLinear fits the network that suits spirals, and so skips the search for one.
func fitLinear(data *dynainfer.Dataset, s dynainfer.Settings) *dynainfer.Result {
	return must(dynainfer.Fit(context.Background(), data, linear(s)))
}

func linear(s dynainfer.Settings) dynainfer.Settings {
	s.Net, s.Degree, s.Seed = "poly", 1, *dataSeed
	return s
}

// Three plain environments, and fits to them that many tests read and none changes.
var (
	cleanSpirals = spirals{speeds: []float64{1, 1.5, 2}, count: 24}
	noisySpirals = spirals{speeds: cleanSpirals.speeds, count: 24, noise: 0.05}
	cleanFit     = sync.OnceValue(func() *dynainfer.Result { return fitLinear(cleanSpirals.data(), dynainfer.Settings{}) })
	noisyFit     = sync.OnceValue(func() *dynainfer.Result { return fitLinear(noisySpirals.data(), dynainfer.Settings{}) })
)

// cleanAndNoisy runs a test on each of the shared fits.
func cleanAndNoisy(t *testing.T, test func(t *testing.T, s spirals, r *dynainfer.Result)) {
	t.Run("clean", func(t *testing.T) { test(t, cleanSpirals, cleanFit()) })
	t.Run("noisy", func(t *testing.T) { test(t, noisySpirals, noisyFit()) })
}

// firstChannel returns the data without its other channels.
func firstChannel(d *dynainfer.Dataset) *dynainfer.Dataset {
	out := &dynainfer.Dataset{Channels: d.Channels[:1], Trajectories: slices.Clone(d.Trajectories)}
	for i, tr := range d.Trajectories {
		out.Trajectories[i].States = nil
		for sample := range slices.Chunk(tr.States, len(d.Channels)) {
			out.Trajectories[i].States = append(out.Trajectories[i].States, sample[0])
		}
	}
	return out
}

// positions returns the places of the items that meet a condition.
func positions[T any](items []T, meets func(T) bool) (found []int) {
	for i, item := range items {
		if meets(item) {
			found = append(found, i)
		}
	}
	return found
}

func hasFinding(r *dynainfer.Result, kind string) bool {
	return slices.ContainsFunc(r.Findings, func(f dynainfer.Finding) bool { return f.Kind == kind })
}

// wantFinding fails unless the fit has a finding of a kind, about just these trajectories.
func wantFinding(t *testing.T, r *dynainfer.Result, kind string, trajectories ...int) {
	t.Helper()
	if !slices.ContainsFunc(r.Findings, func(f dynainfer.Finding) bool {
		return f.Kind == kind && f.Text != "" && slices.Equal(f.Trajectories, trajectories)
	}) {
		t.Errorf("want the finding %q about %v, got %+v", kind, trajectories, r.Findings)
	}
}

// wantTrueLabels fails unless the fit found the data's own environments and no others.
func wantTrueLabels(t *testing.T, r *dynainfer.Result, envs int) {
	t.Helper()
	if len(r.Model.Envs()) != envs || *r.ARI != 1 {
		t.Errorf("%d environments with ARI %.2f, want %d with 1", len(r.Model.Envs()), *r.ARI, envs)
	}
}

func squared(v float64) float64 { return v * v }
