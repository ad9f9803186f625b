// Package train is the paper's loop, assign and then update, with the trainers and
// assigners that it runs and the journal that makes it resumable.
package train

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Trial is a model in training, with what it trains on. Labels belong to tracks, and
// a track is any segment of a trajectory.
type Trial struct {
	*model.Dynamics
	Loss    loss.Loss
	Trainer Trainer
	Scaling *series.Scaling
	Tracks  []loss.Track
	Labels  []int
	Units   []series.Unit // of tracks
	// Frozen keeps the shared parameters as they are.
	Frozen bool
	// Stiffens lets Levenberg-Marquardt on a grid add the substeps that keep the solver stable.
	Stiffens bool
	// Filters lets training on a grid choose a filter for the loss.
	Filters bool
	// Validating is set while stretches and whole tracks are held out.
	Validating bool
	Damping    float64 // Levenberg-Marquardt's, carried from stage to stage
}

// Clone returns a trial that can be trained without touching t.
func (t *Trial) Clone() *Trial {
	out := *t
	out.Dynamics, out.Loss, out.Labels = t.WithEnvs(num.UpTo(t.Envs)), t.Loss.Form().New(), slices.Clone(t.Labels)
	out.Tracks = num.Map(t.Tracks, func(track loss.Track) loss.Track { return track.Clone() })
	return &out
}

// Use gives the trial other dynamics, and the trainer that suits them.
func (t *Trial) Use(d *model.Dynamics) {
	t.Dynamics, t.Damping = d, 0
	if n := t.Loss.Noise(); n != nil && !loss.CanEstimate(d.Base, n.Diagonal) { // it has outgrown the lanes
		t.TakeAsMeasured(loss.Form{Horizon: 1})
	}
	t.Trainer = chooseTrainer(t)
}

// TakeAsMeasured gives up the estimates of the true states, for a loss without them.
func (t *Trial) TakeAsMeasured(form loss.Form) {
	t.Loss = form.New()
	for i := range t.Tracks {
		t.Tracks[i] = t.Loss.Track(t.Tracks[i].AsMeasured(), &t.Arch, nil)
	}
	t.Use(t.Dynamics)
}

// Keep returns a view with only the chosen tracks.
func (t *Trial) Keep(chosen []int) *Trial {
	out := *t
	out.Tracks = num.Map(chosen, func(i int) loss.Track { return t.Tracks[i] })
	out.Labels = num.Map(chosen, func(i int) int { return t.Labels[i] })
	out.Units = series.Restrict(t.Units, chosen)
	return &out
}

// Dissolve gives one environment's tracks to another, and drops it.
func (t *Trial) Dissolve(env, into int) {
	t.Dynamics, t.Damping = t.WithEnvs(slices.Delete(num.UpTo(t.Envs), env, env+1)), 0
	cluster.Dissolve(t.Labels, env, into)
}

// Adopt takes a partition's labels and codes.
func (t *Trial) Adopt(p *cluster.Partition) {
	t.Dynamics, t.Labels = t.WithEnvs(make([]int, p.Count())), slices.Clone(p.Labels)
	for env, centre := range p.Centres() {
		t.SetCode(env, centre)
	}
}

// NumberByAppearance orders the environments after the fixed ones as the data first
// meets them, so that their numbers do not depend on the seed.
func (t *Trial) NumberByAppearance(fixed int) {
	order, renamed := num.UpTo(fixed), num.Filled(t.Envs, num.Absent)
	copy(renamed, order)
	tracks := num.UpTo(len(t.Tracks))
	slices.SortStableFunc(tracks, func(a, b int) int { return t.Tracks[a].Source - t.Tracks[b].Source })
	for _, label := range slices.Concat(num.Map(tracks, func(i int) int { return t.Labels[i] }), num.UpTo(t.Envs)) {
		if renamed[label] == num.Absent {
			renamed[label], order = len(order), append(order, label)
		}
	}
	t.Dynamics, t.Labels = t.WithEnvs(order), num.Map(t.Labels, func(label int) int { return renamed[label] })
}

// LabelOf returns a unit's label.
func (t *Trial) LabelOf(u series.Unit) int { return t.Labels[u.Members[0]] }

func (t *Trial) setLabel(u series.Unit, label int) {
	for _, i := range u.Members {
		t.Labels[i] = label
	}
}

// Sizes counts the tracks in each environment.
func (t *Trial) Sizes() []int {
	sizes := make([]int, t.Envs)
	for _, label := range t.Labels {
		sizes[label]++
	}
	return sizes
}

// Values counts the measured values that the model has to explain.
func (t *Trial) Values() (n int) {
	for i := range t.Tracks {
		n += t.Tracks[i].Explained()
	}
	return max(n, 1)
}

// Pairs returns each track under its label.
func (t *Trial) Pairs() []loss.Pair {
	pairs := make([]loss.Pair, len(t.Tracks))
	for i := range pairs {
		pairs[i] = loss.Pair{Track: &t.Tracks[i], Env: t.Labels[i]}
	}
	return pairs
}

// Score returns Pairs, scored.
func (t *Trial) Score(e *loss.Engine) []loss.Pair {
	pairs := t.Pairs()
	t.Loss.Score(e, t.Dynamics, pairs, nil)
	return pairs
}

// Total adds up capped misfits.
func Total(pairs []loss.Pair) (total loss.Misfit) {
	for _, p := range pairs {
		total.Squares, total.LogDet = total.Squares+p.Capped().Squares, total.LogDet+p.LogDet
	}
	return total
}

// Rough is that of the trial's noise.
func (t *Trial) Rough() bool { return t.Loss.Noise().Rough(t.Scaling) }

// Unseen reports whether first-order training leaves a track out, and fits only its
// code. A large network can learn each track by heart, and then forecasts a stretch
// held out of its middle well.
func (t *Trial) Unseen(track int) bool {
	const oneIn = tuning.UnseenOneIn
	return t.Validating && len(t.Tracks) >= tuning.FewestForUnseen && num.Mix(uint64(track/oneIn))%oneIn == uint64(track%oneIn)
}

// trainable is the offset of the first parameter that training may change.
func (t *Trial) trainable() int {
	if t.Frozen {
		return t.Shared
	}
	return 0
}

// parts lists the numbers that training changes, apart from labels and noise.
func (t *Trial) parts() [][]float32 {
	parts := [][]float32{t.Params}
	for i := range t.Tracks {
		parts = append(parts, t.Tracks[i].Estimates()...)
	}
	return parts
}

// restore undoes slices.Concat(t.parts()...).
func (t *Trial) restore(values []float32) {
	for _, part := range t.parts() {
		values = values[copy(part, values):]
	}
}
