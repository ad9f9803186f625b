package dynainfer

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// surveyed describes a trial's errors.
type surveyed struct {
	// discount is the share of the measured values that count as independent.
	// Errors that are the model's own come in runs, and one more label always buys
	// a little of them back.
	discount float64
	// whiteness is near 1 if the errors are noise, and near 0 if they are the model's.
	whiteness float64
	codes     []quadratic // each series' deviance in its own code
}

// leastEvidence is how many independent values a trajectory is worth at least.
const leastEvidence = 6

func (f *fit) survey(t *trial, codes bool) surveyed {
	lags := []int{t.arch.stateSize()}
	for axis := range t.arch.Grid {
		lags = append(lags, gridPoints(t.arch.Grid[axis+1:]))
	}
	out := surveyed{codes: make([]quadratic, len(t.series))}
	moments := make([][]float64, len(t.series)) // Σe², then Σ eᵢeᵢ₊ₗ for each lag
	f.use(t.dynamics, t.form)
	f.each(len(t.series), func(w *worker, i int) {
		w.load(t.labels[i])
		errors := w.errorsOf(&t.series[i])
		moments[i] = []float64{kernels.Dot64(errors, errors)}
		for _, lag := range lags {
			lag = min(lag, len(errors))
			moments[i] = append(moments[i], kernels.Dot64(errors[lag:], errors[:len(errors)-lag]))
		}
		if codes {
			out.codes[i] = w.codeCurvature(&t.series[i], t.ownPart(t.labels[i]), errors)
		}
	})
	total := make([]float64, 1+len(lags))
	for _, own := range moments {
		kernels.Axpy64(total, 1, own)
	}
	count := float64(t.values())
	out.discount = 1
	for _, lagged := range total[1:] {
		correlation := clamp(lagged/max(total[0], 1e-300), 0, 1)
		out.discount *= (1 - correlation) / (1 + correlation)
	}
	// Errors this small beside a typical change are not taken for noise at all.
	const leastNoise = 0.03
	out.discount *= min(1, t.form.meanSquare(total[0], t.values())/square(leastNoise*max(f.scaling.Change, 1e-9)))
	out.whiteness = out.discount
	if !f.usesMarquardt(t, false) {
		// A large network can buy back far more of its own error. Noise stays as it is.
		out.discount *= out.discount
	}
	// Over many points, a bias far below the noise would count as evidence.
	const mostPerField = 256
	out.discount *= min(1, mostPerField/float64(gridPoints(t.arch.Grid)))
	out.discount = min(1, max(out.discount, leastEvidence*float64(len(t.series))/count))

	level := 1.0
	if t.form.Noise == nil {
		level = max(total[0]/count, leastVariance)
	}
	for i := 0; codes && i < len(out.codes); i++ {
		q := newQuadratic(t.code)
		for c := range t.code {
			q.h[c*t.code+c] = 1 // the prior
		}
		kernels.Axpy64(q.h, 1/level, out.codes[i].h)
		kernels.Axpy64(q.b, 1/level, out.codes[i].b)
		out.codes[i] = q
	}
	return out
}

// errorsOf returns the errors whose squares make a series' misfit, or zeros if it
// diverges.
func (w *worker) errorsOf(s *series) []float64 {
	if w.form.Noise == nil {
		return w.rolloutErrors(s)
	}
	if !finite(w.whiten(s, nil).squares) {
		return make([]float64, s.intervals()*w.size)
	}
	return slices.Clone(w.band.white[:s.intervals()*w.size])
}

func (w *worker) rolloutErrors(s *series) []float64 {
	st := whole(s, w.env)
	st.errors = make([]float32, s.intervals()*w.size)
	if w.roll([]*stretch{&st}); !finite(st.squares) {
		clear(st.errors)
	}
	return widen(st.errors)
}

// codeCurvature differentiates the errors that errorsOf has just returned in the
// code. Forward differences serve every network, and the errors are close to
// linear in the code.
func (w *worker) codeCurvature(s *series, own []float32, errors []float64) quadratic {
	const nudge = 1.0 / 128
	n := w.d.code
	slopes, nudged := make([][]float64, n), slices.Clone(own)
	for c := range slopes {
		nudged[c] += nudge
		w.loadOwn(nudged)
		nudged[c] = own[c]
		if w.form.Noise == nil {
			slopes[c] = combined(w.rolloutErrors(s), -1, errors)
			continue
		}
		for first := 0; first < s.intervals(); first += stepsPerBatch {
			for _, v := range w.stepAll(s, first, false) {
				cell := len(slopes[c])
				slopes[c] = append(slopes[c], float64(v)-float64(s.z[cell+w.size])-w.band.r[cell])
			}
		}
		w.band.whitenVector(slopes[c])
	}
	h, gradient := make([]float64, n*n), make([]float64, n)
	for i := range n {
		gradient[i] = kernels.Dot64(slopes[i], errors) / nudge
		for j := range n {
			h[i*n+j] = kernels.Dot64(slopes[i], slopes[j]) / (nudge * nudge)
		}
	}
	if !finite(kernels.Dot64(h, h)) {
		return newQuadratic(n)
	}
	q := centred(h, widen(own[:n]))
	kernels.Axpy64(q.b, -1, gradient)
	return q
}
