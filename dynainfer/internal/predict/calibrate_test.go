package predict

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/nn"
)

func newEngine(t *testing.T) *loss.Engine {
	e := loss.NewEngine(0)
	t.Cleanup(e.Close)
	return e
}

// linear returns dx/dt = Ax + b in Euler steps, with A and then b for each environment.
func linear(states int, weights ...[]float32) *model.Dynamics {
	d := model.NewDynamics(model.NewBase(model.Architecture{
		Net: "custom", States: states, Gain: 1, Solver: "euler", Substeps: 1, Model: model.LEADS,
		Custom: func(in, out int, _ []int) nn.Layer { return nn.Dense("linear", in, out, nn.Linear) },
	}), len(weights))
	for env := range weights {
		copy(d.OwnPart(env), weights[env])
	}
	return d
}

func unitTimes(n int) []float64 { return num.Convert[float64](num.UpTo(n)) }

func queryOf(t *testing.T, m *Model, data *series.Data) *Query {
	return &Query{Engine: newEngine(t), Model: m, Data: data, Known: series.Grouped(data, series.ByNone), Prefix: series.Whole, Err: t.Context().Err}
}

// drifting returns a trial whose two environments add 0 and 1 in a step. Track i has
// the label i%2, and departs from it by off(k) in step k.
func drifting(t *testing.T, intervals int, off func(k int) float64) *train.Trial {
	data, trial := &series.Data{Channels: []string{"x"}}, &train.Trial{Loss: loss.Form{Horizon: 1}.New()}
	for i := range 4 {
		tr := &series.Trajectory{Times: unitTimes(intervals + 1), States: []float64{0}}
		for k := range intervals {
			tr.States = append(tr.States, tr.States[k]+float64(i%2)+off(k))
		}
		data.Trajectories, trial.Labels = append(data.Trajectories, tr), append(trial.Labels, i%2)
	}
	scaling, all := coretest.Unscaled(t, data)
	trial.Scaling, trial.Tracks = scaling, num.Map(all, func(s series.Series) loss.Track { return loss.Track{Series: s} })
	trial.Use(linear(1, []float32{0, 0}, []float32{0, 1}))
	return trial
}

func TestCalibrationOfKnownErrors(t *testing.T) {
	const n, size = 400, 0.125
	const own, rival = size * size, 1 + size*size
	inRunsOf := func(length int) Calibration {
		m, err := Calibrate(newEngine(t), drifting(t, n, func(k int) float64 { return size * float64(1-2*(k/length%2)) }))
		if err != nil {
			t.Fatal(err)
		}
		coretest.Near(t, "the variance", m.Calibration.Variance, own, 1e-6)
		return m.Calibration
	}
	white := inRunsOf(1)
	coretest.Close(t, "the discount and limit of white errors", []float64{white.Discount, white.Limit}, []float64{1, tuning.LeastLeeway}, 1e-6)

	// Of the n−1 products of neighbours, n/4−1 are negative. First-order training squares the discount.
	runs, correlation := inRunsOf(4), float64(n-1-2*(n/4-1))/n
	coretest.Near(t, "the discount of runs", runs.Discount, num.Square((1-correlation)/(1+correlation)), 1e-6)
	coretest.Near(t, "their limit", runs.Limit, math.Sqrt(own*rival)/own, 1e-6)
	coretest.Near(t, "the discount of long runs", inRunsOf(n/2).Discount, 1.0*tuning.LeastEvidence/n, 1e-6)
}

func TestCalibrationRefusesAModelThatDiverges(t *testing.T) {
	trial := drifting(t, 5, func(int) float64 { return 100 })
	trial.Use(linear(1, []float32{1e38, 0}, []float32{1e38, 0}))
	if _, err := Calibrate(newEngine(t), trial); !errors.Is(err, fault.ErrDiverged) {
		t.Errorf("got %v", err)
	}
}

func TestNoiseIsUnexplainedAtMostOnceIn100000Times(t *testing.T) {
	c := Calibration{Variance: 3}
	for _, n := range []int{1, 2, 5, 20, 100, 10_000} {
		beyond := func(chance float64) bool {
			return c.unexplained([]loss.Misfit{{Squares: 1e9}, {Squares: c.Variance * distuv.ChiSquared{K: float64(n)}.Quantile(1-chance)}}, n)
		}
		if beyond(1.0/100_000) || !beyond(1e-7) {
			t.Errorf("with %d values the limit is not between the χ² tails of 1 in 100,000 and 1 in 10 million", n)
		}
	}
}

func TestProbabilitiesAreThoseOfTheDiscountedLikelihood(t *testing.T) {
	trial := drifting(t, 2, func(int) float64 { return 0 })
	m := &Model{Dynamics: trial.Dynamics, Scaling: trial.Scaling, Loss: trial.Loss, Calibration: Calibration{Variance: 0.25, Discount: 0.5, Limit: 100}}
	data := &series.Data{Channels: []string{"x"}, Trajectories: []*series.Trajectory{{Times: unitTimes(3), States: []float64{0, 0.75, 1.25}}}}
	found, err := queryOf(t, m, data).Assign()
	if err != nil || found[0].Env != 1 {
		t.Fatal(found, err)
	}
	const own, rival = 0.25*0.25 + 0.5*0.5, 0.75*0.75 + 0.5*0.5
	const margin = 0.5 * (rival - own) / (2 * 0.25)
	coretest.Close(t, "the loss, margin and probability", []float64{found[0].Loss, found[0].Margin, found[0].Probability}, []float64{own / 2, margin, 1 / (1 + math.Exp(-margin))}, 1e-6)
}
