package dynainfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/discover"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Fit finds the environments of the trajectories and learns the dynamics of each.
// One seed gives the same bits at any number of threads. If ctx is cancelled, Fit
// calls Settings.Checkpoint and returns the context's error.
func Fit(ctx context.Context, data *Dataset, s Settings) (*Result, error) {
	if err := cmp.Or(kernels.Err(), s.Validate(), s.checkUse(), data.Validate()); err != nil {
		return nil, err
	}
	s.Model, s.Strategy, s.Loss = cmp.Or(s.Model, CoDAL2), cmp.Or(s.Strategy, Infer), cmp.Or(s.Loss, Likelihood)
	recipe, view, err := s.bind(data)
	if err != nil {
		return nil, err
	}
	if err := s.placeDoses(&recipe, data); err != nil {
		return nil, err
	}
	session := s.session(ctx, s, data, nil)
	defer session.Close()
	var found *discover.Found
	var holdout *discover.Holdout
	if s.Holdout > 0 {
		found, holdout, err = discover.FitWithHoldout(session, view, recipe, s.Holdout)
	} else {
		found, err = discover.Fit(session, view, recipe)
	}
	if err != nil {
		return nil, err
	}
	m := &Model{Notes: map[string]string{}, core: found.Model, names: found.Names, channels: slices.Clone(data.Channels), inputs: slices.Clone(data.Inputs)}
	m.settings = s.resolved(found.Model)
	m.covariates = view.Inputs[len(data.Inputs):]
	r := newResult(session, found, m, data, s.Envs == 0)
	r.Holdout = (*Holdout)(holdout)
	sparse := m.core.Arch.Couplings != nil && !m.core.Loss.Noise().Rough(m.core.Scaling)
	if shown := s.Net == Poly || s.Degree > 0 || len(data.Grid) > 0 || sparse; !shown || !m.core.CanExpand(m.core.Scaling) {
		if err := m.measureCurves(ctx, data, r, s.Threads); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Adapt returns a model that also covers new trajectories. One that fits a known
// environment joins it, and the others form new ones. Shared weights stay frozen,
// so the known environments forecast exactly as before.
//
// Of the settings it reads Envs, which counts the new environments, Strategy,
// Seed, Steps and the fields that JSON leaves out. Labels in the data never name
// an old environment; pins may. A model fitted from the paper's start adapts as in
// the paper: every trajectory goes to a new environment, in 2,000 passes.
func (m *Model) Adapt(ctx context.Context, data *Dataset, given Settings) (*Result, error) {
	view, order, err := m.accept(data)
	if err = cmp.Or(given.Validate(), err); err == nil {
		err = m.core.Scaling.CheckSpans(view)
	}
	if err != nil {
		return nil, err
	}
	s := m.settings
	s.Envs, s.Strategy, s.Seed, s.Steps, s.Holdout = given.Envs, cmp.Or(given.Strategy, Infer), given.Seed, given.Steps, 0
	s.Rule, s.NewOptimizer = given.Rule, given.NewOptimizer
	s.OwnPenalty, s.SpectralPenalty, s.HyperPenalty, s.CodePenalty = 0, 0, 0, 0
	session := s.session(ctx, given, data, m.core.Params)
	defer session.Close()
	meaningful := m.settings.Strategy == Infer || m.settings.Strategy == Oracle
	found, err := discover.Adapt(session, m.core, m.names, meaningful, view, s.recipe())
	if err != nil {
		return nil, err
	}
	countOldToo(found, len(m.names))
	out := *m
	out.Notes, out.core, out.names, out.adapted, out.settings = maps.Clone(m.Notes), found.Model, found.Names, true, s.resolved(found.Model)
	r := newResult(session, found, &out, data, s.Envs == 0)
	for i := 0; order != nil && i < len(r.Suspects); i++ {
		r.Suspects[i].Channel = order[r.Suspects[i].Channel]
	}
	if m.measures != nil {
		if err := out.measureCurves(ctx, data, r, given.Threads); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// session starts one for the settings, with the limits and callbacks of hooks.
func (s Settings) session(ctx context.Context, hooks Settings, data *Dataset, adapted []float32) *train.Session {
	o := train.Options{Seed: s.Seed, Steps: s.Steps, Penalty: s.penalty(), Threads: hooks.Threads, MaxTime: hooks.MaxTime}
	o.Identity = func() (string, string) {
		text, _ := json.Marshal(s) // Validate has seen that every number is finite
		digest := func(values ...any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, values...))) }
		return digest(data.Digest(), adapted), digest(text, s.Network != nil, s.Rule != nil, s.NewOptimizer != nil)
	}
	if hooks.Progress != nil {
		o.Progress = func(p train.Progress) { hooks.Progress(Progress(p)) }
	}
	if hooks.Checkpoint != nil {
		o.Checkpoint = func(arrays map[string]model.Array) error { return hooks.Checkpoint(convertArrays[Array](arrays)) }
	}
	if hooks.Resume != nil {
		o.Resume = convertArrays[model.Array](hooks.Resume)
	}
	return train.NewSession(ctx, o)
}

func newResult(s *train.Session, found *discover.Found, m *Model, data *Dataset, counted bool) *Result {
	e := found.Evaluation
	r := &Result{
		Model: m, Assignments: assignments(e.Assignments), TrainMSE: e.Squares.Value(), ARI: data.agreement(e.Assignments),
		Stopped: StoppedBySteps, Segments: segments(e.Segments), Codes: found.Codes, Parameters: individuals(found), Counts: found.Counts, Findings: findings(s, found, m, counted),
		Trials:   num.Map(found.Trials, func(t discover.Trial) Trial { return Trial(t) }),
		Evidence: num.Map(found.Evidence, func(e discover.Evidence) Evidence { return Evidence(e) }),
		History:  num.Map(s.History, func(line train.Step) Step { return Step(line) }),
		Moves:    num.Map(s.Moves, func(move train.Snapshot) Snapshot { return Snapshot(move) }),
	}
	for _, suspect := range e.Suspects {
		r.Suspects = append(r.Suspects, Suspect(suspect))
	}
	if s.Cut != "" {
		r.Stopped = StoppedByTime
	} else if found.Converged {
		r.Stopped = Converged
	}
	r.Seconds = s.Elapsed().Seconds()
	s.Report("done", 1, len(m.names), r.TrainMSE)
	return r
}

// countOldToo makes the counts of an adaptation, which are of its new environments, those of the model.
func countOldToo(found *discover.Found, old int) {
	counts := maps.Clone(found.Counts)
	clear(found.Counts)
	for envs, share := range counts {
		found.Counts[old+envs] = share
	}
	for i := range found.Evidence {
		found.Evidence[i].Envs += old
	}
}
