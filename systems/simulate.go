package systems

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/internal/parallel"
	"github.com/dynainfer-go/dynainfer/ode"
)

// Options varies a benchmark. The zero value gives it as it is defined.
type Options struct {
	Seed uint64
	// Noise is the deviation of Gaussian measurement noise, as a share of each
	// channel's own in the Train split. It leaves the trajectories beneath it unchanged.
	Noise   float64
	PerEnv  int   // trajectories in each environment
	Size    []int // of the grid; one number serves for both axes
	Threads int   // 0 takes one for each physical core; the result does not depend on it
}

// Each trajectory has a random stream for each of these purposes.
const (
	forStart = iota
	forTimes
	forDrive
	forNoise
)

// stepsBetweenChecks bounds the work done after a context is cancelled.
const stepsBetweenChecks = 64

// simulation is one split of a benchmark under options.
type simulation struct {
	*Benchmark
	options Options
	split   int
	data    *dynainfer.Dataset
	places  []place // of each trajectory
}

type place struct {
	params     []float64
	env, index int
}

// Simulate returns one split, with the true labels, in order of environment.
// Impossible options give a [*dynainfer.SettingError].
func (b *Benchmark) Simulate(ctx context.Context, split string, o Options) (*dynainfer.Dataset, error) {
	s := &simulation{Benchmark: b, options: o, split: slices.Index(Splits(), split)}
	if err := s.layOut(split); err != nil {
		return nil, err
	}
	pool := parallel.New(o.Threads)
	defer pool.Close()

	var shared [][]float64
	if b.SharedStarts {
		shared = make([][]float64, 1+slices.MaxFunc(s.places, func(a, b place) int { return a.index - b.index }).index)
		pool.Run(len(shared), func(_, index int) { shared[index] = s.start(ctx, place{index: index}) })
	}
	pool.Run(len(s.places), func(_, i int) {
		if p := s.places[i]; b.SharedStarts {
			s.record(ctx, i, shared[p.index])
		} else {
			s.record(ctx, i, s.start(ctx, p))
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for i, tr := range s.data.Trajectories {
		if slices.ContainsFunc(tr.States, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
			return nil, fmt.Errorf("trajectory %d diverged under the parameters %v", i, s.places[i].params)
		}
	}
	if o.Noise > 0 {
		// One instrument measures every split, so the training split sets the level.
		reference := s.data
		if clean := o; split != Train {
			var err error
			clean.Noise = 0
			if reference, err = b.Simulate(ctx, Train, clean); err != nil {
				return nil, err
			}
		}
		s.addNoise(reference)
	}
	return s.data, s.data.Validate()
}

func badOption(name, format string, args ...any) error {
	return &dynainfer.SettingError{Name: name, Reason: fmt.Sprintf(format, args...)}
}

// layOut checks the request and makes the data set, still without values.
func (s *simulation) layOut(split string) error {
	switch o := s.options; {
	case s.split < 0:
		return badOption("split", "%q is not one of %s", split, strings.Join(Splits(), ", "))
	case !(o.Noise >= 0 && o.Noise <= 100):
		return badOption("noise", "%v is outside 0 to 100", o.Noise)
	case o.PerEnv < 0 || o.PerEnv > dynainfer.MaxTrajectories:
		return badOption("per-env", "%d is outside 1 to %d", o.PerEnv, dynainfer.MaxTrajectories)
	}
	grid, err := s.grid()
	if err != nil {
		return err
	}
	s.data = &dynainfer.Dataset{Channels: slices.Clone(s.Channels), Grid: grid}
	if s.Drive != nil {
		s.data.Inputs = []string{"u"}
	}
	envs := s.Envs
	if split == AdaptTrain || split == AdaptTest {
		envs = s.AdaptEnvs
	}
	counts, total := make([]int, len(envs)), 0
	for e, env := range envs {
		if len(env.Params) != len(s.Parameters) {
			return fmt.Errorf("environment %d has %d parameters, but %s needs %s", e, len(env.Params), s.Name, strings.Join(s.Parameters, ", "))
		}
		if counts[e] = env.Train; split == Test || split == AdaptTest {
			counts[e] = env.Test
		}
		counts[e] = max(0, cmp.Or(s.options.PerEnv, counts[e]))
		total += counts[e]
	}
	if total == 0 || len(s.Times) == 0 && s.OwnTimes == nil {
		return errors.New("the split has no trajectories or no times")
	}
	values := float64(total) * float64(len(s.Times)) * float64(s.stateSize())
	if total > dynainfer.MaxTrajectories || values > dynainfer.MaxValues {
		return badOption("per-env", "%d trajectories hold %.0f values; the limits are %d and %d", total, values, dynainfer.MaxTrajectories, dynainfer.MaxValues)
	}
	s.data.Trajectories = make([]dynainfer.Trajectory, 0, total)
	for e, env := range envs {
		label := cmp.Or(env.Label, strconv.Itoa(e))
		for index := range counts[e] {
			s.data.Trajectories = append(s.data.Trajectories, dynainfer.Trajectory{ID: strconv.Itoa(len(s.places)), Label: label})
			s.places = append(s.places, place{env.Params, e, index})
		}
	}
	return nil
}

func (s *simulation) grid() ([]int, error) {
	grid := slices.Clone(s.Grid)
	switch size := s.options.Size; {
	case len(size) > len(grid):
		return nil, badOption("size", "%s has %d grid axes, not %d", s.Name, len(grid), len(size))
	case len(size) > 0:
		for axis := range grid {
			grid[axis] = size[min(axis, len(size)-1)]
		}
	}
	shortest, points := max(4, s.MinSide), 1.0
	for _, side := range grid {
		if points *= float64(side); side < shortest || points > dynainfer.MaxGridPoints {
			return nil, badOption("size", "%s needs at least %d points a side, and at most %d in all", s.Name, shortest, dynainfer.MaxGridPoints)
		}
	}
	return grid, nil
}

func (s *simulation) stateSize() int { return len(s.Channels) * s.data.Points() }

// random returns a stream that no other seed, split, place or purpose has.
func (s *simulation) random(p place, purpose int) *rand.Rand {
	var key [32]byte
	for w, word := range []uint64{s.options.Seed, uint64(s.split<<8 | purpose), uint64(p.env), uint64(p.index)} {
		binary.LittleEndian.PutUint64(key[8*w:], word)
	}
	return rand.New(rand.NewChaCha8(key))
}

func undriven(float64) float64 { return 0 }

func (s *simulation) start(ctx context.Context, p place) []float64 {
	x := make([]float64, s.stateSize())
	s.Start(s.random(p, forStart), s.data.Grid, x)
	if s.SpinUp == 0 {
		return x
	}
	return s.integrate(ctx, Setup{s.Envs[0].Params, s.data.Grid, undriven}, x, []float64{0, s.SpinUp})[len(x):]
}

// record fills trajectory i.
func (s *simulation) record(ctx context.Context, i int, start []float64) {
	if ctx.Err() != nil {
		return
	}
	tr, p := &s.data.Trajectories[i], s.places[i]
	if tr.Times = s.Times; s.OwnTimes != nil {
		tr.Times = s.OwnTimes(s.random(p, forTimes))
	}
	setup := Setup{p.params, s.data.Grid, undriven}
	if s.Drive != nil {
		setup.Drive = s.Drive(s.random(p, forDrive))
		for _, t := range tr.Times {
			tr.Inputs = append(tr.Inputs, slices.Repeat([]float64{setup.Drive(t)}, s.data.Points())...)
		}
	}
	if s.Given != nil {
		start = slices.Clone(start)
		s.Given(p.params, start)
	}
	tr.States = s.integrate(ctx, setup, start, tr.Times)
}

// transformed is a field whose state is held in coordinates of its own.
type transformed interface {
	encode(values []float64) (state []float64)
	decode(values, state []float64)
}

// integrate returns the states at the given times, from start at the first.
func (s *simulation) integrate(ctx context.Context, setup Setup, start, times []float64) []float64 {
	field, longest := s.Equation(setup)
	x, decode := slices.Clone(start), func(values, state []float64) { copy(values, state) }
	if own, ok := field.(transformed); ok {
		x, decode = own.encode(start), own.decode
	}
	states := make([]float64, len(times)*len(start))
	if longest == 0 {
		followError(ctx, field, x, times, states)
		return states
	}
	stepper := ode.Stepper[float64]{Method: ode.RK4}
	for k, t := range times {
		from := times[max(0, k-1)]
		steps := int(math.Ceil((t-from)/longest - 1e-9))
		h := (t - from) / float64(steps)
		for done := 0; done < steps && ctx.Err() == nil; done += stepper.Substeps {
			stepper.Substeps = min(steps-done, stepsBetweenChecks)
			stepper.Advance(field, x, from+float64(done)*h, from+float64(done+stepper.Substeps)*h)
		}
		decode(states[k*len(start):][:len(start)], x)
	}
	return states
}

func (s *simulation) addNoise(reference *dynainfer.Dataset) {
	points, channels := s.data.Points(), len(s.Channels)
	count, mean, squares := make([]float64, channels), make([]float64, channels), make([]float64, channels)
	for _, tr := range reference.Trajectories {
		for j, v := range tr.States {
			c := j / points % channels
			count[c]++
			gap := v - mean[c]
			mean[c] += gap / count[c]
			squares[c] += gap * (v - mean[c])
		}
	}
	for i, tr := range s.data.Trajectories {
		rng := s.random(s.places[i], forNoise)
		for j := range tr.States {
			c := j / points % channels
			tr.States[j] += s.options.Noise * math.Sqrt(squares[c]/count[c]) * rng.NormFloat64()
		}
	}
}
