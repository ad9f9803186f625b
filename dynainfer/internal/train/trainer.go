package train

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Trainer fits a trial under its present labels.
type Trainer interface {
	// Converges reports whether a stage ends at an optimum. If not, further training
	// alone always gains something, and the network may be large enough to learn its
	// data by heart.
	Converges() bool
	// Start brings a new network near a good optimum.
	Start(s *Session, t *Trial)
	// Train runs one stage. abandon, if set, is asked after each of a few costly steps.
	Train(s *Session, t *Trial, e tuning.Effort, abandon func(step int) bool)
}

// chooseTrainer takes Levenberg-Marquardt wherever it is affordable.
func chooseTrainer(t *Trial) Trainer {
	switch {
	case len(t.Arch.Grid) > 0 && t.Weights <= tuning.MostDifferenced:
		return secondOrder{newFieldMarquardt}
	case t.Loss.Noise().IsDiagonal():
		return secondOrder{newQuasiNewton}
	case t.Loss.Noise() != nil && t.marquardtWork() < tuning.AffordableStep:
		return secondOrder{newMarquardt}
	}
	return firstOrder{}
}

// Train runs one stage under the trial's own trainer.
func (s *Session) Train(t *Trial, e tuning.Effort) { t.Trainer.Train(s, t, e, nil) }

// Seed lets the network's family set the weights that training cannot find.
func (t *Trial) Seed() {
	seeder, ok := t.Arch.Family().(model.Seeder)
	if !ok || t.Anchor != nil || t.Frozen {
		return
	}
	var seen []*series.Series
	for i := range t.Tracks {
		track := &t.Tracks[i]
		seen = append(seen, new(track.Series.Part(0, track.HeldFrom)), new(track.Series.Part(track.HeldTo, track.Intervals())))
	}
	seeder.Seed(t.Dynamics, seen)
}

// secondOrder is Levenberg-Marquardt, in the form that it is given.
type secondOrder struct {
	updater func(*Session, *Trial, tuning.Effort) updater
}

func (secondOrder) Converges() bool { return true }

func (m secondOrder) Train(s *Session, t *Trial, e tuning.Effort, abandon func(int) bool) {
	s.loop(t, plan{stage: e.Stage, share: e.Share, steps: e.Steps, updater: m.updater(s, t, e), abandon: abandon})
}

// Start takes small steps first, since long ones would jump past the best optimum. All
// tracks share one environment meanwhile, which fills the lanes.
func (m secondOrder) Start(s *Session, t *Trial) {
	if t.Loss.Noise() == nil {
		return
	} else if t.Scaling.Decades != nil {
		m.lengthen(s, t)
		return
	}
	e, pooled := tuning.Warming, *t
	if t.Arch.Degree > 0 {
		e = tuning.WarmingPolynomial
	}
	pooled.Dynamics, pooled.Labels = t.WithEnvs([]int{0}), make([]int, len(t.Labels))
	how := s.descentFor(t, e)
	// The first estimates are better targets than the data: they have no spikes, and
	// they have the hidden states.
	how.rollouts = func(track *loss.Track) series.Series { return track.WithTargets(track.Z) }
	how.penalty.Prior.Code = tuning.WarmingPenalty
	s.loop(&pooled, plan{stage: e.Stage, share: e.Share, steps: e.Passes, updater: newDescent(s, &pooled, how)})
	t.Dynamics = pooled.WithEnvs(make([]int, t.Envs))
}

// firstOrder is SOAP, for networks that are too large for Levenberg-Marquardt.
type firstOrder struct{}

func (firstOrder) Converges() bool        { return false }
func (firstOrder) Start(*Session, *Trial) {}

func (f firstOrder) Train(s *Session, t *Trial, e tuning.Effort, _ func(int) bool) {
	if e.Passes > 0 {
		f.inCycles(s, t, e)
		f.fitUnseen(s, t)
	}
	// A large network would never learn the cells that it had once dismissed.
	e.Settling.Outliers = false
	for i := 0; t.Loss.Noise() != nil && i < tuning.SettlingSteps; i++ {
		loss.Settle(t.Loss, s.Engine, t.Dynamics, t.Pairs(), e.Settling)
		e.Settling.Patience--
	}
}

// inCycles trains for twice as long in each cycle, until one changes little. A cycle
// that leaves the error higher than it found it is undone.
func (f firstOrder) inCycles(s *Session, t *Trial, e tuning.Effort) {
	if e.Cycles == 0 {
		f.descend(s, t, e, t.Unseen)
		return
	}
	share, before, out := e.Share, t.meanError(s.Engine), []int(nil)
	for left := e.Cycles; left > 0 && !s.Hurried(); left, e.Passes = left-1, 2*e.Passes {
		saved := slices.Clone(t.Params)
		e.Share = share / float64(int(1)<<left-1)
		f.descend(s, t, e, func(track int) bool { return slices.Contains(out, track) })
		after := t.meanError(s.Engine)
		if after > before && out == nil {
			copy(t.Params, saved)
		}
		// A large network learns a wrong label by heart, by making the environments alike along
		// that track. So such tracks sit out the second cycle, and then all are assigned again.
		revised := out != nil
		if out = nil; revised {
			(&LeastLoss{}).assign(s, t, &round{batch: num.UpTo(len(t.Units))})
			after, before = t.meanError(s.Engine), math.Inf(1)
		} else if left == e.Cycles {
			out = t.undecided(s.Engine)
		}
		if out == nil && math.Abs(math.Log(after/before)) < tuning.CycleGain {
			return
		}
		before = min(before, after)
	}
}

// undecided lists the few free tracks that another environment fits nearly as well.
func (t *Trial) undecided(e *loss.Engine) (tracks []int) {
	if t.Envs == 1 || !slices.ContainsFunc(t.Units, func(u series.Unit) bool { return !u.Pinned }) {
		return nil
	}
	table, ratios := make([]loss.Misfit, len(t.Tracks)*t.Envs), make([]float64, len(t.Tracks))
	t.Loss.Tabulate(e, t.Dynamics, num.Map(t.Pairs(), func(p loss.Pair) *loss.Track { return p.Track }), table)
	for _, u := range t.Units {
		i, label := u.Members[0], t.LabelOf(u)
		for env, m := range table[i*t.Envs:][:t.Envs] {
			if env != label && !u.Pinned && len(u.Members) == 1 {
				ratios[i] = max(ratios[i], table[i*t.Envs+label].Squares/m.Squares)
			}
		}
		if ratios[i] > tuning.UndecidedRatio {
			tracks = append(tracks, i)
		}
	}
	if len(tracks) > len(t.Tracks)/tuning.SittingOutOneIn { // it is noise that makes them alike
		return nil
	}
	return tracks
}

// meanError is the mean squared error of t's loss, or of single steps if that is a
// likelihood. It is never below what would make a forecast any better.
func (t *Trial) meanError(e *loss.Engine) float64 {
	plain, form := *t, t.Loss.Form()
	form.Noise = nil
	plain.Loss = form.New()
	return Total(plain.Score(e)).Squares/float64(t.Values()) + num.Square(tuning.ExactForForecasts*t.Scaling.Change) + tuning.LeastVariance
}

func (firstOrder) descend(s *Session, t *Trial, e tuning.Effort, skip func(track int) bool) {
	t.retune(s.Engine)
	defer t.retune(s.Engine)
	t = t.Filtered(s.Engine)
	how, prior := s.descentFor(t, e), t.defaultPrior()
	if t.Arch.Degree > 0 && len(t.Arch.Grid) == 0 {
		// A polynomial in many variables has more terms than the data can fix, and few are real.
		prior = prior.HeavyTailed()
	}
	how.penalty.Scaled, how.skip = model.Prior{}.Plus(tuning.DescentPrior/float64(t.Values()), prior), skip
	s.loop(t, plan{stage: e.Stage, share: e.Share, steps: e.Passes, updater: newDescent(s, t, how)})
}

func (s *Session) descentFor(t *Trial, e tuning.Effort) descentSettings {
	return descentSettings{
		optimizer: nn.NewSOAP, rate: e.Rate, schedule: nn.Cosine, clip: tuning.Clip, penalty: s.Penalty,
		pieces: t.piecesPerStep(), length: e.Length, rollouts: t.Loss.Rollouts,
	}
}

func (t *Trial) piecesPerStep() int {
	if len(t.Arch.Grid) == 0 {
		return tuning.PiecesPerStep
	}
	return num.Clamp(tuning.PointsPerStep/t.Arch.Points(), tuning.FewestFieldPieces, tuning.MostFieldPieces)
}

func (t *Trial) defaultPrior() model.Prior {
	return model.DefaultPrior(t.Arch.Model, float64(len(t.Tracks))/float64(t.Envs)).For(&t.Arch)
}

// fitUnseen fits the codes that only unseen tracks have, by Gauss-Newton steps.
func (firstOrder) fitUnseen(s *Session, t *Trial) {
	trained := make([]bool, t.Envs)
	for i, label := range t.Labels {
		trained[label] = trained[label] || !t.Unseen(i)
	}
	var chosen []int
	for i, label := range t.Labels {
		if !trained[label] {
			chosen = append(chosen, i)
		}
	}
	for step := 0; step < tuning.CodeSteps && t.Code > 0 && chosen != nil; step++ {
		unseen := t.Keep(chosen)
		for env, sum := range cluster.NewPartition(unseen.Labels, t.Envs, 0, unseen.Residuals(s.Engine, true).Codes).Sums {
			if !trained[env] {
				t.SetCode(env, sum.Minimiser())
			}
		}
	}
}
