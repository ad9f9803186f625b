package dynainfer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/discover"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/nn"
)

// This file translates between Settings and the options of the core.

// firstOrder names a setting that only first-order steps can honour, if one is given.
func (s *Settings) firstOrder() string {
	leads := s.Model == LEADS
	for _, given := range []struct {
		name string
		set  bool
	}{
		{"rate", s.Rate != 0}, {"schedule", s.Schedule != ""}, {"clip", s.Clip != 0}, {"batch", s.Batch != 0}, {"forcing", s.Forcing != 0},
		{"own-penalty", leads && s.OwnPenalty != 0}, {"optimizer", s.NewOptimizer != nil},
	} {
		if given.set {
			return given.name
		}
	}
	return ""
}

// checkUse refuses settings that a new fit would have to ignore. A stored model may have them.
func (s *Settings) checkUse() error {
	switch name := s.firstOrder(); {
	case name != "" && s.Optimizer == LM:
		return fault.Setting(name, "lm has no use for it; choose soap or adam")
	case s.Remainder && s.Equation == nil:
		return fault.Setting("remainder", "it needs an equation")
	case s.Model == LEADS && s.SpectralPenalty != 0 && s.OwnPenalty == 0:
		return fault.Setting("spectral-penalty", "it is a share of own-penalty, which is 0")
	case s.Net == Clock && (s.Start == StartRandom || s.Network != nil || s.Degree != 0 || s.Width != 0 || s.Hidden > 0 || s.Strategy == Random || s.Strategy == OnePerEnv):
		return fault.Setting("net", "the clock has no degree, width or hidden states, and takes neither a random start nor the baselines random and one-per-env")
	case s.Forcing != 0 && s.Loss != Rollout && s.Start != StartRandom:
		return fault.Setting("forcing", "only the rollout loss has restarts to draw")
	}
	return nil
}

func (s *Settings) penalty() flow.Penalty {
	if s.Model == LEADS {
		return flow.Penalty{Output: s.OwnPenalty, Spectral: s.OwnPenalty * s.SpectralPenalty}
	}
	return flow.Penalty{Prior: model.PaperPrior(s.Model, s.HyperPenalty, s.CodePenalty)}
}

func (s *Settings) recipe() discover.Options {
	o := discover.Options{
		Envs: s.Envs, Strategy: s.Strategy, Units: series.Units{Log: s.Log, TimeInput: s.TimeInput, Unscaled: s.Unscaled, AsRecorded: s.Loss != Likelihood},
		Network: model.Request{Single: s.Start == StartRandom, Periodic: s.Edges == Periodic, Architecture: model.Architecture{
			Net: string(s.Net), Hidden: max(s.Hidden, 0), Width: s.Width, Degree: s.Degree, Modes: s.Modes, Gain: s.Gain,
			Walls: s.Edges == Walls, Solver: string(s.Solver), Substeps: s.Substeps, Model: s.Model, Code: s.Code, Custom: s.Network,
		}},
		SearchHidden: s.Hidden == 0 && s.Network == nil, InitScale: s.InitScale, Rule: s.Rule, FromStart: s.Loss != Likelihood, Steady: s.Switches == Off, Prefix: s.Prefix,
		Final: train.Final{
			Marquardt: s.Optimizer == LM, Rate: s.Rate, Clip: s.Clip, Forcing: s.Forcing, Batch: s.Batch,
			Loss:     map[string]*loss.Form{Rollout: {}, Derivative: {Horizon: 1, Derivative: true}}[s.Loss],
			Schedule: map[string]nn.Schedule{Flat: nn.Flat}[s.Schedule],
		},
	}
	switch labelled := s.Strategy == Infer || s.Strategy == Oracle || s.Strategy == AllInOne; {
	case s.Net == Clock:
		o.Clock, o.Network.Net = discover.ClockAlways, ""
	case labelled && s.Loss == Likelihood && s.Start != StartRandom && s.Net == "" && s.Network == nil && s.Degree == 0 && s.Width == 0 && s.Hidden <= 0 && s.Model != LEADS:
		o.Clock = discover.ClockIfBetter
	}
	switch {
	case s.NewOptimizer != nil:
		o.Final.Optimizer = s.NewOptimizer
	case s.Optimizer == Adam:
		o.Final.Optimizer = nn.NewAdam
	case s.Optimizer == SOAP, s.Optimizer == "" && s.firstOrder() != "":
		o.Final.Optimizer = nn.NewSOAP
	}
	if kinds := s.termKinds(); s.ownNetwork() == "" && !slices.Contains(kinds, NoTerms) {
		o.Terms.Kinds = kinds
	}
	return o
}

// ownNetwork names a setting that only a network can honour, if one is given.
func (s *Settings) ownNetwork() string {
	for _, given := range []struct {
		name string
		set  bool
	}{
		{"net", s.Net != ""}, {"width", s.Width > 0}, {"degree", s.Degree > 0}, {"gain", s.Gain > 0}, {"network", s.Network != nil},
		{"model", s.Model == LEADS}, {"start", s.Start == StartRandom}, {"loss", s.Loss != Likelihood}, {"optimizer", s.Optimizer != "" && s.Optimizer != LM},
	} {
		if given.set {
			return given.name
		}
	}
	return s.firstOrder()
}

func (s *Settings) termKinds() []string {
	if kinds := strings.Fields(strings.ReplaceAll(strings.ToLower(s.Terms), ",", " ")); len(kinds) > 0 {
		return kinds
	}
	return terms.Kinds
}

// resolved returns the settings that a model keeps: with what was chosen filled in, and
// without the caller's hooks.
func (s Settings) resolved(m *predict.Model) Settings {
	a := &m.Arch
	s.Envs, s.Width, s.Degree, s.Modes, s.Code, s.Solver, s.Substeps = m.Envs, a.Width, a.Degree, a.Modes, a.Code, Solver(a.Solver), a.Substeps
	if s.Hidden = cmp.Or(a.Hidden-a.Kept(), None); !a.IsCustom() && a.Equation == nil {
		s.Net = Net(a.Net)
	}
	if a.Map {
		s.Solver, s.Substeps = "", 0
	}
	if a.Walls {
		s.Edges = Walls
	}
	s.Rule, s.NewOptimizer, s.Progress, s.Checkpoint, s.Resume, s.MaxTime, s.Threads = nil, nil, nil, nil, nil, 0, 0
	return s
}
