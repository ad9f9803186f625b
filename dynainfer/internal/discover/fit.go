// Package discover is the recipe of a fit: it chooses a network, finds the environments
// and their number, and ends in the paper's loop.
package discover

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Options is what the settings ask of the recipe. Zero fields are chosen from the data.
type Options struct {
	Envs     int
	Strategy string
	Units    series.Units
	// Network has the user's choices. With Single set, the fit starts from random
	// labels, as the paper does.
	Network model.Request
	// SearchHidden lets the search add hidden states.
	SearchHidden      bool
	Terms             Terms
	InitScale         float64 // LEADS s
	Final             train.Final
	Rule              func(current int, losses []float64) int
	FromStart, Steady bool // see predict.Model
	Prefix            int
	// Stated, if set, is the model, and Remainder asks whether it is enough.
	Stated    *formula.Bound
	Remainder bool
	resense   bool // lets adapt stop at data of another noise
	Clock     Clock
}

// Found is a model, and what its fit has to tell.
type Found struct {
	Model *predict.Model
	Names []string // of the environments
	// Evaluation is that of the training data, and Skill of forecasts for some of it.
	Evaluation, Skill *predict.Evaluation

	Trials   []Trial
	Evidence []Evidence
	// Counts holds the share of resamples that prefer each number of environments.
	Counts map[int]float64
	Codes  [][]float64 // by position in the data
	// Individuals is by position too, where the model is an equation.
	Individuals map[int]Individual
	// Shortfall is what a remainder gains on stated equations, over what noise could give it.
	Shortfall *float64
	// Scattered says that trajectories differ within an environment, and Continuum that
	// they do not fall into groups at all.
	Scattered, Continuum bool
	Converged            bool
	unseen               unseen
}

// These have the fields of their namesakes in package dynainfer, so that they convert.
type (
	// Trial is a network that was tried.
	Trial struct {
		Network string
		Error   float64
		Chosen  bool
	}
	// Evidence is the score of one number of environments.
	Evidence struct {
		Envs  int
		Score float64
	}
)

// fit is the learning of one model from one data set. Its methods leave errors in the
// session, after which they return quickly, with results of no meaning.
type fit struct {
	*train.Session
	Options
	Found
	data               *series.Data
	scaling            *series.Scaling
	known              *series.Labelling
	ordered, orderedOf *series.Labelling // see units
	rival              *rival
	sensing            *predict.Sensing // of data that is adapted to, if its noise is new
	// only, if set, is the one architecture to consider.
	only *model.Architecture
	// suspected holds the changes that the search saw, if it is suspecting.
	suspecting bool
	racing     bool // the search may give up early in favour of the clock
	suspected  cuts
	// settled says that find has chosen its forms, and ungrouped that the codes differ but form no groups.
	settled, ungrouped bool
	softError          float64 // on what the search held out, with a code for each trajectory, which scatter does not raise
	// runnersUp came close to the network that the search chose, and skipped were not tried.
	runnersUp, skipped []model.Architecture
}

// Fit learns a model, and labels all the data with it.
func Fit(s *train.Session, data *series.Data, o Options) (*Found, error) {
	f, err := newFit(s, data, o, nil)
	if err != nil {
		return nil, err
	}
	f.learn()
	return f.conclude(0)
}

// newFit refuses whatever can be refused before training.
func newFit(s *train.Session, data *series.Data, o Options, only *model.Architecture) (f *fit, err error) {
	f = &fit{Session: s, Options: o, data: data, only: only}
	if f.scaling, err = series.Measure(data, o.Units); err != nil {
		return nil, err
	}
	f.reduce()
	r := &f.Network
	r.States, r.Inputs, r.Grid, r.Change = f.scaling.States()+r.Hidden, f.scaling.NetworkInputs(), data.Grid, f.scaling.Change
	f.frame()
	if _, err = r.Candidates(); err == nil {
		f.known, err = f.applyStrategy()
	}
	if err != nil {
		return nil, err
	}
	if f.rival = f.newRival(); f.rival == nil && f.Clock == ClockAlways && only == nil {
		return nil, fault.Setting("net", "the clock needs %d trajectories of three samples or more, with at most %d channels and no grid", tuning.ClockLeastSeries, tuning.ClockChannels)
	}
	return f, s.Err()
}

// learn sets the model, before it has met all of a large data set.
func (f *fit) learn() {
	if f.Network.Single {
		a := f.candidates(f.Network.Hidden)[0]
		a.Model = f.Network.Model
		t := f.startRandomly(model.NewBase(a), false)
		f.alternate(t)
		f.finish(t)
		return
	}
	if f.Strategy == Random && f.Envs == 0 {
		f.inferCount()
	}
	if !f.lawless() {
		f.learnLaw()
	}
	if f.lawless() && f.Err() == nil {
		f.finishByShape()
	}
}

// learnLaw is the default start. It chooses a network with a code for every trajectory, merges
// the codes into environments, and polishes the result.
func (f *fit) learnLaw() {
	d := f.segment()
	if f.Trials = d.Trials; d.regimes != nil {
		f.rival = nil
		f.finishByRegimes(d.regimes)
		return
	} else if f.lawless() {
		return
	}
	t := d.trial
	d.alternate(t)
	d.finish(t)
	if f.Found = d.found(len(f.data.Trajectories)); !d.doubts(t) || d.windowed {
		return
	}
	d.race(f.Model, d.finalTerms(t))
}

// inferCount gives random labels their count, which only inference can.
func (f *fit) inferCount() {
	inferring := f.Options
	if inferring.Strategy = Infer; f.Err() == nil {
		f.Envs = len(f.aside(f.data, inferring, nil, 0.5).Names)
	}
	if known, err := f.applyStrategy(); f.failed(err) {
		f.Envs = 0
	} else {
		f.known = known
	}
}

// polish gives a trial its final network, and trains that in full.
func (f *fit) polish(t *train.Trial) *train.Trial {
	if f.Stated != nil || t.Arch.Equation != nil && (len(t.Arch.Grid) > 0 || (&candidate{Trial: t}).within(tuning.ExactLaw)) {
		return f.polishEquation(t)
	}
	if law := f.legislateField(t); law != nil {
		return law
	}
	if t = f.widen(t); f.Network.Model == model.LEADS {
		f.toLEADS(t)
	}
	t = f.forForecasts(t)
	f.Train(t, tuning.Polishing)
	return f.legislate(t)
}

// failed records an error, and reports whether there is one.
func (f *fit) failed(err error) bool {
	f.Fail(err)
	return err != nil
}

// newDynamics draws the first parameters. Past the limit on size it fails the fit, and
// returns a single environment.
func (f *fit) newDynamics(b *model.Base, envs int, hyperStart, normal float64) *model.Dynamics {
	if f.failed(b.CheckSize(envs)) {
		envs = 1
	}
	d := model.NewDynamics(b, envs)
	d.Initialise(num.Stream(f.Seed, num.ForWeights), hyperStart, normal)
	return d
}

// startRandomly is the paper's start: random labels on all the data.
func (f *fit) startRandomly(b *model.Base, frozen bool) *train.Trial {
	labels, envs := slices.Clone(f.known.Fixed), len(f.known.Names)
	if f.Strategy == Infer {
		envs = f.Envs
		for u, label := range series.RandomLabels(len(f.known.Units), envs, f.Seed) {
			for _, i := range f.known.Units[u].Members {
				if labels[i] == num.Absent {
					labels[i] = label
				}
			}
		}
	}
	t := f.newTrial(f.newDynamics(b, envs, model.PaperHyperStart, f.InitScale), sample{num.UpTo(len(labels)), series.MaxSamples}, labels)
	t.Frozen = frozen
	t.Use(t.Dynamics)
	t.Seed()
	return t
}

// alternate runs the paper's loop to the end.
func (f *fit) alternate(t *train.Trial) {
	final := f.Final
	switch final.FromScratch = f.Network.Single; {
	case f.Strategy == Infer:
		final.Assigner = &train.LeastLoss{Rule: f.Rule}
	case f.Strategy == Random && final.FromScratch:
		final.Assigner = train.Redraw{}
	}
	f.Converged = f.Alternate(t, final)
}

// toLEADS keeps the labels, and starts f from the mean environment.
func (f *fit) toLEADS(t *train.Trial) {
	a := t.Arch
	a.Model, a.Code = model.LEADS, 0
	d, mean := f.newDynamics(model.NewBase(a), t.Envs, 0, f.InitScale), make([]float32, t.Own)
	if f.Err() != nil {
		return
	}
	for env := range t.Envs {
		for c, v := range t.OwnPart(env) {
			mean[c] += v / float32(t.Envs)
		}
	}
	t.Compose(d.SharedPart(), t.SharedPart(), mean)
	t.Use(d)
	t.Loss.Noise().Loosen(f.scaling)
}

// aside fits another model within the session, with a share of its progress. After an
// error the result has no model.
func (f *fit) aside(data *series.Data, o Options, only *model.Architecture, share float64) *Found {
	side, err := newFit(f.Session, data, o, only)
	if f.failed(err) {
		return &Found{}
	}
	f.Within(share, true, side.learn)
	return &side.Found
}

// query puts the fit's own data, whose labels may be fixed, to a model.
func (f *fit) query(m *predict.Model, prefix series.Prefix) *predict.Query {
	return &predict.Query{Engine: f.Engine, Model: m, Data: f.data, Known: f.known, Prefix: prefix, Err: f.Err}
}

// assign is query for a caller that goes on after an error.
func (f *fit) assign(q *predict.Query) []predict.Assignment {
	assignments, err := q.Assign()
	f.Fail(err)
	return assignments
}

func (f *fit) calibrate(t *train.Trial) *predict.Model {
	m, err := predict.Calibrate(f.Engine, t)
	f.Fail(err)
	m.FromStart, m.Steady = f.FromStart, f.Steady
	return m
}

var errNoCount = fault.Setting("envs", "random labels need to be told the number of environments")
