package train

import (
	"cmp"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/nn"
)

func newTestSession(t testing.TB, o Options) *Session {
	s := NewSession(t.Context(), o)
	t.Cleanup(s.Close)
	return s
}

func trialOf(d *model.Dynamics, form loss.Form, all []series.Series, labels []int) *Trial {
	t, memory := &Trial{Loss: form.New(), Labels: labels, Units: coretest.Singles(len(all))}, &num.Arena[float32]{}
	t.Tracks = num.Map(all, func(s series.Series) loss.Track { return t.Loss.Track(s, &d.Arch, memory) })
	t.Use(d)
	return t
}

// smallTrial has random weights and untidy random data, under the likelihood.
func smallTrial(t *testing.T, b *model.Base, seed uint64) *Trial {
	scaling, all := coretest.Untidy(t, seed, 9, 4)
	form := loss.Form{Horizon: 1, Noise: loss.GuessNoise(all, scaling)}
	trial := trialOf(coretest.Random(b, 3, seed, 0.4), form, all, series.RandomLabels(len(all), 3, seed))
	trial.Scaling = scaling
	return trial
}

func smallBase(baseModel string) *model.Base { return model.NewBase(coretest.Small(baseModel)) }

func everyUnit(t *Trial) *round { return &round{steps: 1, batch: num.UpTo(len(t.Units))} }

func TestAssignmentLowersTheLossAndPruningChangesNoLabel(t *testing.T) {
	s, bases, moves := newTestSession(t, Options{}), []*model.Base{smallBase(model.CoDAL2), smallBase(model.LEADS)}, 0
	for seed := range uint64(30) {
		full := smallTrial(t, bases[seed%2], seed)
		if seed%3 > 0 {
			full.TakeAsMeasured(loss.Form{})
		}
		if seed%5 == 0 {
			full.Units, full.Labels[1] = append(full.Units[2:], series.Unit{Members: []int{0, 1}}), full.Labels[0]
		}
		before, pruned := Total(full.Score(s.Engine)), full.Clone()
		moves += (&LeastLoss{Exhaustive: true}).assign(s, full, everyUnit(full))
		if (&LeastLoss{}).assign(s, pruned, everyUnit(pruned)); s.Err() != nil || !slices.Equal(pruned.Labels, full.Labels) {
			t.Errorf("seed %d: pruning gives %v, not %v (%v)", seed, pruned.Labels, full.Labels, s.Err())
		}
		if after := Total(full.Score(s.Engine)); after.Cost() > before.Cost() {
			t.Errorf("seed %d: the loss rose from %g to %g", seed, before.Cost(), after.Cost())
		}
	}
	if moves == 0 {
		t.Error("no label ever moved")
	}
}

func TestTiesStayAndEmptyEnvironmentsAreReseeded(t *testing.T) {
	s, trial := newTestSession(t, Options{}), smallTrial(t, smallBase(model.CoDAL2), 4)
	clear(trial.Params[trial.Shared:])
	if moved := (&LeastLoss{}).assign(s, trial, everyUnit(trial)); moved != 0 {
		t.Errorf("%d labels moved on a tie", moved)
	}
	num.Fill(trial.Labels, 1)
	pairs, worst := trial.Score(s.Engine), num.UpTo(len(trial.Tracks))
	slices.SortFunc(worst, func(a, b int) int { return cmp.Compare(pairs[b].Cost(), pairs[a].Cost()) })
	moved := (&LeastLoss{}).assign(s, trial, everyUnit(trial))
	if moved != 2 || !slices.Equal(trial.Sizes(), []int{1, 7, 1}) || trial.Labels[worst[0]] != 0 || trial.Labels[worst[1]] != 2 {
		t.Errorf("%d moves gave the labels %v, where the worst fitted are %v", moved, trial.Labels, worst[:2])
	}
}

func TestAssignmentInTrainingUsesTeacherForcing(t *testing.T) {
	// Forcing at every knot makes a rollout single steps.
	for forcing, horizon := range []int{0, 1} {
		s, trial := newTestSession(t, Options{Steps: 1}), smallTrial(t, smallBase(model.CoDAL2), 2)
		reference := trial.Clone()
		reference.TakeAsMeasured(loss.Form{Horizon: horizon})
		var got, want []float64
		for _, p := range reference.Score(s.Engine) {
			want = append(want, p.Squares)
		}
		s.Alternate(trial, Final{FromScratch: true, Loss: &loss.Form{}, Forcing: float64(forcing), Assigner: &LeastLoss{Rule: func(current int, losses []float64) int {
			got = append(got, losses[current])
			return current
		}}})
		coretest.Close(t, "the losses", got, want, 1e-6)
	}
}

func TestFinalObjectiveNeverRises(t *testing.T) {
	for name, final := range map[string]Final{
		"likelihood":      {},
		"likelihood SOAP": {Rate: 0.01, Optimizer: nn.NewSOAP},
		"rollout":         {Rate: 0.01, Loss: &loss.Form{}},
		"derivative":      {Rate: 0.01, Loss: &loss.Form{Horizon: 1, Derivative: true}},
		"reckless":        {Rate: 100, Loss: &loss.Form{}},
	} {
		s := newTestSession(t, Options{Steps: 12})
		final.Assigner = &LeastLoss{}
		s.Alternate(smallTrial(t, smallBase(model.CoDAL2), 8), final)
		if len(s.History) < 4 || !slices.IsSortedFunc(s.History, func(a, b Step) int { return cmp.Compare(b.Objective, a.Objective) }) {
			t.Errorf("%s: the loop went %+v", name, s.History)
		}
	}
}
