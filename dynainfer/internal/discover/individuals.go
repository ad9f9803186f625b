package discover

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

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
