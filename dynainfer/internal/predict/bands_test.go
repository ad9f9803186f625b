package predict

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

func TestBandsOfALinearModelAreTheKalmanFilters(t *testing.T) {
	const prefix, samples, share = 6, 16, 0.9
	noise := &loss.Noise{Measurement: []float64{0.04, 0.01}, Model: []float64{0.002, 0.005}, Step: 1}
	step, v, q := mat.NewDense(2, 2, []float64{0.9, 0.25, -0.125, 0.95}), mat.NewDiagDense(2, noise.Measurement), mat.NewDiagDense(2, noise.Model)
	tr := &series.Trajectory{Times: unitTimes(samples), States: num.Filled(2*samples, math.NaN())}
	var means, widths []float64
	mean, covariance := mat.NewVecDense(2, []float64{1, 0.5}), mat.DenseCopyOf(v)
	copy(tr.States, mean.RawVector().Data)
	for k := 1; k < samples; k++ {
		mean.MulVec(step, mat.VecDenseCopyOf(mean))
		covariance.Product(step, mat.DenseCopyOf(covariance), step.T())
		covariance.Add(covariance, q)
		for c := range 2 {
			if k >= prefix {
				means = append(means, mean.AtVec(c))
				widths = append(widths, distuv.UnitNormal.Quantile((1+share)/2)*math.Sqrt(covariance.At(c, c)+v.At(c, c)))
				continue
			}
			// The channels' noises are independent, so the filter may take them in turn.
			innovation, variance := 0.1*math.Sin(float64(3*k+c)), covariance.At(c, c)+v.At(c, c)
			tr.States[2*k+c] = mean.AtVec(c) + innovation
			column := mat.VecDenseCopyOf(covariance.ColView(c))
			mean.AddScaledVec(mean, innovation/variance, column)
			covariance.RankOne(covariance, -1/variance, column, column)
		}
	}

	data := &series.Data{Channels: []string{"x", "y"}, Trajectories: []*series.Trajectory{tr}}
	scaling, _ := coretest.Unscaled(t, data)
	m := &Model{
		Dynamics: linear(2, []float32{-0.1, 0.25, -0.125, -0.05, 0, 0}), Scaling: scaling, Loss: loss.Form{Horizon: 1, Noise: noise}.New(),
		Calibration: Calibration{Variance: 1, Discount: 1, Limit: 10, Reach: 100},
	}
	var f Forecast
	if err := queryOf(t, m, data).Forecast(func(int) []float64 { return tr.Times }, share, func(_ int, got Forecast) { f = got }); err != nil {
		t.Fatal(err)
	}
	coretest.Close(t, "the forecast", f.States[2*prefix:], means, 1e-4)
	for sign, limits := range map[float64][]float64{-1: f.Lower, 1: f.Upper} {
		got := num.Map(num.UpTo(len(means)), func(i int) float64 { return sign * (limits[2*prefix+i] - means[i]) })
		coretest.Close(t, "the band", got, widths, 1e-4)
	}
}

func TestTheLimitsOfAMixtureCutOffItsTails(t *testing.T) {
	b := &bands{tail: 0.05, score: distuv.UnitNormal.Quantile(0.95)}
	mixture := []component{{weight: 0.6, mean: []float32{0}, deviation: []float32{1}}, {weight: 0.2, mean: []float32{3}, deviation: []float32{0.5}}}
	below := func(y float32) float64 {
		return 0.75*distuv.UnitNormal.CDF(float64(y)) + 0.25*distuv.Normal{Mu: 3, Sigma: 0.5}.CDF(float64(y))
	}
	coretest.Close(t, "the tails", []float64{below(-b.limit(mixture, 0, -1)), 1 - below(b.limit(mixture, 0, 1))}, []float64{0.05, 0.05}, 0.01)
}
