package dynainfer_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/systems"
)

func onlyError[T any](_ T, err error) error { return err }

func TestEachErrorIsOfOneKind(t *testing.T) {
	ctx, m, tea := t.Context(), cleanFit().Model, coolingCurves(4, 0.1)
	fit := func(data *dynainfer.Dataset, s dynainfer.Settings) error {
		return onlyError(dynainfer.Fit(ctx, data, s))
	}
	overflowing := func(int, int, []int) nn.Layer {
		return nn.Func(nn.FuncConfig{Out: 1, Constants: []nn.Param{nn.Scalar("c", 1)}, Eval: func(y, _, _ []float64) { y[0] = math.Inf(1) }})
	}
	var checkpoint dynainfer.Arrays
	cancelled, cancel := context.WithCancel(ctx)
	interrupted := onlyError(dynainfer.Fit(cancelled, tea, dynainfer.Settings{
		Progress:   func(dynainfer.Progress) { cancel() },
		Checkpoint: func(state dynainfer.Arrays) error { checkpoint = state; return nil },
	}))
	spoiled := m.Arrays()
	delete(spoiled, "codes")

	kinds := map[error][]error{
		dynainfer.ErrData: {
			fit(&dynainfer.Dataset{}, dynainfer.Settings{}), fit(cleanSpirals.data(), dynainfer.Settings{Log: true}),
			onlyError(m.Rate("0", 0, []float64{1, math.NaN()}, nil)),
		},
		dynainfer.ErrMismatch: {onlyError(m.Assign(ctx, tea, dynainfer.Query{})), onlyError(m.Rate("0", 0, []float64{1}, nil))},
		dynainfer.ErrTooLarge: {fit(&dynainfer.Dataset{Channels: make([]string, dynainfer.MaxChannels+1), Trajectories: tea.Trajectories}, dynainfer.Settings{})},
		dynainfer.ErrSetting: {
			fit(tea, dynainfer.Settings{Net: "spline"}), fit(tea, dynainfer.Settings{Envs: 5}),
			onlyError(m.Constants("none")), onlyError(m.Rate("none", 0, []float64{1, 1}, nil)),
		},
		dynainfer.ErrDiverged: {fit(tea, dynainfer.Settings{Network: overflowing, Steps: 2})},
		dynainfer.ErrOtherFit: {fit(tea, dynainfer.Settings{Seed: 1, Resume: checkpoint})},
		dynainfer.ErrDamaged:  {onlyError(dynainfer.FromArrays(spoiled, nil)), fit(tea, dynainfer.Settings{Resume: dynainfer.Arrays{}})},
		context.Canceled:      {interrupted},
	}
	for want, list := range kinds {
		for i, err := range list {
			for kind := range kinds {
				if errors.Is(err, kind) != errors.Is(want, kind) {
					t.Errorf("case %d of %q gives %v, and whether that is %q comes out wrong", i, want, err, kind)
				}
			}
		}
	}
	if setting, ok := errors.AsType[*dynainfer.SettingError](kinds[dynainfer.ErrSetting][1]); !ok || setting.Name != "envs" {
		t.Errorf("too many environments give %v", setting)
	}
}

func TestACancelledFitLeavesItsStepUnfinished(t *testing.T) {
	const substeps = 5
	data := simulate(t, "fisher", systems.Train, systems.Options{PerEnv: 4, Size: []int{64, 64}})
	oneRollout := int64(substeps * (len(data.Trajectories[0].Times) - 1))
	for name, c := range map[string]struct {
		start    string
		backward bool
	}{"discovery": {}, "assignment": {start: dynainfer.StartRandom}, "update": {dynainfer.StartRandom, true}} {
		ctx, cancel := context.WithCancel(t.Context())
		var before, after atomic.Int64
		count := func(backward bool) {
			if ctx.Err() != nil {
				after.Add(1)
			} else if backward == c.backward && before.Add(1) == oneRollout/2 {
				cancel()
			}
		}
		decay := nn.Func(nn.FuncConfig{
			Out: 1, Constants: []nn.Param{nn.Scalar("rate", 0.1)},
			Eval: func(y, x, c []float64) {
				count(false)
				for j := range y {
					y[j] = -c[0] * x[j]
				}
			},
			VJP: func(_, _, _, _, _ []float64) { count(true) },
		})
		s := dynainfer.Settings{Envs: 3, Start: c.start, Solver: dynainfer.Euler, Substeps: substeps, Threads: 1, Network: func(int, int, []int) nn.Layer { return decay }}
		if c.backward {
			s.Loss, s.Optimizer = dynainfer.Rollout, dynainfer.Adam
		}
		// A step takes at least one rollout for each of the twelve trajectories.
		if _, err := dynainfer.Fit(ctx, data, s); !errors.Is(err, context.Canceled) || after.Load() > oneRollout {
			t.Errorf("cancelled in %s, the fit ran the network %d more times, where a rollout takes %d, and gave %v", name, after.Load(), oneRollout, err)
		}
		cancel()
	}
}

func TestTypedValuesAreTheChoices(t *testing.T) {
	for setting, values := range map[string][]string{
		"net":    texts(dynainfer.Poly, dynainfer.Waves, dynainfer.MLP, dynainfer.Reaction, dynainfer.FNO, dynainfer.PaperMLP, dynainfer.PaperConv, dynainfer.PaperFNO),
		"solver": texts(dynainfer.Euler, dynainfer.Midpoint, dynainfer.RK4, dynainfer.RK38, dynainfer.Rosenbrock),
	} {
		for _, value := range values {
			if !slices.Contains(dynainfer.Choices(setting), value) {
				t.Errorf("%q is no choice of %s", value, setting)
			}
		}
	}
}

func texts[T ~string](values ...T) (out []string) {
	for _, v := range values {
		out = append(out, string(v))
	}
	return out
}
