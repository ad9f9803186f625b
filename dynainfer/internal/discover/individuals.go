package discover

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Individual is the weights of an equation for one trajectory, and their margins.
type Individual struct{ Weights, Margins []float64 }

func (f *fit) noteIndividuals(t *train.Trial, c *terms.Curvature) {
	for i := range t.Tracks {
		weights, margins := c.Alone(i)
		f.Individuals[t.Tracks[i].Source] = Individual{weights, margins}
	}
}

// completeIndividuals adds the trajectories that were not trained on, under the user's equations.
func (f *fit) completeIndividuals() {
	if f.Stated == nil || f.Individuals == nil {
		return
	}
	labels, m := num.Map(f.Evaluation.Assignments, func(a predict.Assignment) int { return a.Env }), f.Model
	rest := slices.DeleteFunc(num.UpTo(min(len(labels), tuning.MostIndividuals)), func(i int) bool { return f.Individuals[i].Weights != nil })
	for block := range slices.Chunk(rest, f.budget().Most) {
		if f.Hurried() {
			return
		}
		t := f.newTrial(m.Dynamics, sample{block, series.MaxSamples}, labels)
		t.Loss = m.Loss
		t.Loss.Smooth(f.Engine, t.Dynamics, t.Pairs(), loss.Smoothing{Steps: tuning.SmoothingSteps * tuning.SmoothingRounds, Outliers: true})
		f.noteIndividuals(t, terms.NewCurvature(f.Engine, t))
	}
}

// poolIndividuals allows for scatter in the parameters of the user's equations, which biases
// a fit of one value to many trajectories. If fitting each alone gains more than noise could,
// it gives t the means of those fits, and changes the margins to match.
func (f *fit) poolIndividuals(t *train.Trial, margins [][]float64) {
	eq, n := t.Arch.Equation.Freeing(func(int) bool { return true }), len(t.Tracks)
	free := eq.Differing()
	if f.Stated == nil || len(free) > tuning.LongestCode || n > f.budget().Most || n < tuning.SampledPerEnv*t.Envs || t.Loss.Noise().OnlyNoise(f.scaling) || f.Hurried() {
		return
	}
	soft, weights := *t, t.AllWeights()
	soft.Labels = num.UpTo(n)
	each := f.withEquation(&soft, eq, num.Map(t.Labels, func(env int) []float64 { return weights[env] }))
	if each == nil {
		return
	}
	f.Within(tuning.Widening.Share, true, func() { f.Train(each, tuning.Refitting) })
	if t.Deviance(f.Engine)-each.Deviance(f.Engine) < tuning.ScatterCharge*float64(n*len(free)) || !f.explains(each) || f.Hurried() {
		return
	}
	own, doubts := each.AllWeights(), terms.NewCurvature(f.Engine, each).Margins()
	for i := range t.Tracks {
		f.Individuals[t.Tracks[i].Source] = Individual{own[i], doubts[i]}
	}
	for _, p := range free {
		for env := range t.Envs {
			var values, variances []float64
			for i, label := range t.Labels {
				if label == env || t.Arch.Equation.Parameters[p].Common {
					values, variances = append(values, own[i][p]), append(variances, num.Square(doubts[i][p]/terms.Margin95(0)))
				}
			}
			if len(values) > 1 {
				weights[env][p], margins[env][p] = pooled(values, variances)
			}
		}
	}
	copy(t.Params, model.Spanning(t.Arch, weights, float64(n)/float64(t.Envs)).Params)
}

// pooled returns the mean of estimates that scatter, and its margin. Each counts by its own
// variance plus the scatter's, which is Paule and Mandel's.
func pooled(values, variances []float64) (mean, margin float64) {
	const steps = 20
	scatter, freedom, total := stat.Variance(values, nil), float64(len(values)-1), 0.0
	for range steps {
		shares := num.Map(variances, func(v float64) float64 { return 1 / (v + scatter) })
		squares := 0.0
		mean, total = stat.Mean(values, shares), 0
		for i, share := range shares {
			squares, total = squares+share*num.Square(values[i]-mean), total+share
		}
		scatter *= squares / freedom
	}
	return mean, terms.Margin95(len(values)-1) / math.Sqrt(total)
}
