package train

import (
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Residuals describes a trial's errors.
type Residuals struct {
	// Discount is the share of the measured values that count as independent. Errors
	// that are the model's own come in runs, and one more label always buys a little
	// of them back.
	Discount float64
	// Whiteness is near 1 if the errors are noise, and near 0 if they are the model's.
	Whiteness float64
	// Independence is the part of it that their correlation decides, however small they are.
	Independence float64
	// Codes holds each track's deviance in a code of its own, if that was asked for.
	Codes []cluster.Quadratic
}

// Residuals examines the errors, and with codes set their slopes too.
func (t *Trial) Residuals(e *loss.Engine, codes bool) Residuals {
	lags := []int{0, t.Arch.StateSize()}
	for axis := range t.Arch.Grid {
		lags = append(lags, num.Product(t.Arch.Grid[axis+1:]))
	}
	moments := num.Matrix(make([]float64, len(t.Tracks)*len(lags)), len(t.Tracks), len(lags)) // Σ eᵢeᵢ₊ₗ
	curvatures := make([]cluster.Quadratic, len(t.Tracks))
	t.Loss.Residuals(e, t.Dynamics, t.Pairs(), codes, func(i int, errors []float32, slopes kernels.Matrix) {
		for j, lag := range lags {
			lag = min(lag, len(errors))
			moments.Row(i)[j] = kernels.Dot(errors[lag:], errors[:len(errors)-lag])
		}
		if codes {
			curvatures[i] = cluster.GaussNewton(t.CodeOf(t.Labels[i]), errors, slopes)
		}
	})
	total, squares := moments.Row(0), num.Map(num.UpTo(moments.Rows), func(i int) float64 { return moments.Row(i)[0] })
	for i := 1; i < moments.Rows; i++ {
		kernels.Axpy64(total, 1, moments.Row(i))
	}
	out, level := t.discount(total[0], total[1:]), 1.0
	if t.Loss.Noise().IsDiagonal() {
		out.Discount = min(out.Discount, 1/t.dispersion(e))
	} else if t.Loss.Noise() == nil {
		level = max(total[0]/float64(t.Values()), tuning.LeastVariance)
	}
	for i := 0; codes && i < len(curvatures); i++ {
		q := cluster.Flat(t.Code)
		for c := range t.Code {
			q.H[c*t.Code+c] = 1 // the prior
		}
		if t.Filter().Noisy() {
			level = max(squares[i]/float64(max(t.Tracks[i].Explained(), 1)), tuning.LeastVariance)
		}
		if curvatures[i].H != nil {
			q.Add(1/level, curvatures[i])
		}
		out.Codes = append(out.Codes, q)
	}
	return out
}

// discount takes the summed squares, and their products at one step in time and
// along each axis. An autoregression of correlation ρ keeps (1−ρ)/(1+ρ) of its values.
func (t *Trial) discount(squares float64, lagged []float64) (out Residuals) {
	out.Whiteness = min(1, t.Loss.Noise().MeanSquare(squares, t.Values())/num.Square(tuning.LeastNoise*max(t.Scaling.Change, 1e-9)))
	out.Independence = 1
	for _, product := range lagged {
		correlation := num.Clamp(product/max(squares, 1e-300), 0, 1)
		out.Independence *= (1 - correlation) / (1 + correlation)
	}
	out.Whiteness *= out.Independence
	if out.Discount = out.Whiteness; !t.Trainer.Converges() {
		// A large network can buy back far more of its own error. Noise stays as it is.
		out.Discount *= out.Whiteness
	}
	out.Discount *= min(1, tuning.EvidencePerFrame/float64(t.Arch.Points()))
	out.Discount = min(1, max(out.Discount, tuning.LeastEvidence*float64(len(t.Tracks))/float64(t.Values())))
	return out
}

// Deviance is −2 log-likelihood, up to a constant, with a level of error for each
// track: one that the network finds hard must not outvote the others.
func (t *Trial) Deviance(e *loss.Engine) float64 { return cluster.Score{Each: t.Deviances(e)}.Total() }

// Deviances returns each track's share of it.
func (t *Trial) Deviances(e *loss.Engine) []float64 { return t.deviances(e, tuning.Resolution) }

// DevianceAbove is Deviance in which errors below a share of a typical change count as none.
func (t *Trial) DevianceAbove(e *loss.Engine, resolution float64) float64 {
	return cluster.Score{Each: t.deviances(e, resolution)}.Total()
}

func (t *Trial) deviances(e *loss.Engine, resolution float64) []float64 {
	floor, blurred := num.Square(resolution*t.Scaling.Change)+tuning.LeastVariance, *t
	blurred.Loss = t.Loss.Form().New()
	if n, measured := blurred.Loss.Noise(), t.Scaling.States(); n != nil {
		whitened := 0.0
		for c := range measured {
			n.Model[c] += floor
			whitened += floor / (n.Model[c] + n.Measurement[c]) / float64(measured)
		}
		floor = whitened
	}
	return num.Map(blurred.Score(e), func(p loss.Pair) float64 {
		if n := float64(p.Track.Explained()); n > 0 {
			return n*math.Log(p.Capped().Squares/n+floor) + p.LogDet - float64(t.Arch.Kept())*p.Track.LevelCost()
		}
		return 0
	})
}
