package dynainfer

import (
	"errors"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// noise holds the two variances of each channel, in scaled units.
type noise struct {
	Measurement []float64 `json:"measurement"` // σ²
	Process     []float64 `json:"process"`     // τ², the model's error over a typical interval
	Step        float64   `json:"step"`        // that interval
	// Ceiling bounds Measurement, so that a poor model's error cannot pass for noise.
	Ceiling []float64 `json:"ceiling"`
}

const (
	// mostEstimated is the largest state whose true values are estimated. Larger
	// ones and fields take the data as it is.
	mostEstimated = 16
	// vagueVariance ties an unmeasured cell loosely to its last estimate.
	vagueVariance = 4
	guessVariance = 0.5
)

func (n *noise) clone() *noise {
	if n == nil {
		return nil
	}
	return &noise{slices.Clone(n.Measurement), slices.Clone(n.Process), n.Step, n.Ceiling}
}

func (n *noise) check(states int) error {
	if n != nil && (len(n.Measurement) != states || len(n.Process) != states || !(n.Step > 0) ||
		!(slices.Min(n.Measurement) >= 0) || !(slices.Min(n.Process) > 0)) {
		return errors.New("its noise levels are impossible")
	}
	return nil
}

// typical is the variance of a one-step error that whitens to 1.
func (n *noise) typical() float64 {
	if n == nil {
		return 1
	}
	sum := 0.0
	for c := range n.Process {
		sum += n.Process[c] + n.Measurement[c]
	}
	return sum / float64(len(n.Process))
}

// process returns the variance of the model's error in channel c over an interval.
func (n *noise) process(c int, dt float32) float64 {
	if dt == 0 {
		return vagueVariance
	}
	return n.Process[c] * max(float64(dt)/n.Step, 0.05)
}

// stepsPerBatch bounds the intervals that go through the network at once.
const stepsPerBatch = 128

// stepAll advances z over each of the intervals from first on, as one batch, and
// returns the results.
func (w *worker) stepAll(s *series, first int, record bool) []float32 {
	rows := min(stepsPerBatch, s.intervals()-first)
	w.setRows(rows)
	for row := range rows {
		w.setInterval(row, s, first+row, s.intervals())
	}
	w.state = append(w.state[:0], s.z[first*w.size:][:rows*w.size]...)
	w.tape.Reset(record)
	w.stepper.Advance(w, w.state, 0, 1)
	return w.state
}

// whiten linearises the loaded environment along s, leaves the result in w.band
// and returns the misfit. If jacobian is not nil it receives the whitened
// derivative in the weights, as [interval, channel, weight].
func (w *worker) whiten(s *series, jacobian []float32) (m misfit) {
	b, d, noise := &w.band, w.size, w.form.Noise
	b.resize(d, s.intervals())
	clear(jacobian)
	for first := 0; first < b.n; first += stepsPerBatch {
		next := w.stepAll(s, first, true)
		for i, v := range next {
			b.r[first*d+i] = float64(v) - float64(s.z[(first+1)*d+i])
		}
		for out := range d {
			w.adjoint, w.grad = zeroed(w.adjoint, len(next)), nn.Grad{}
			for i := out; i < len(next); i += d {
				w.adjoint[i] = 1
			}
			if jacobian != nil {
				w.grad = nn.Grad{Data: jacobian[(first*d+out)*w.d.weights:], Stride: d * w.d.weights}
			}
			w.tape.Rewind()
			w.stepper.Pull(w, w.adjoint, 0, 1)
			w.op.Flush(w.grad)
			for row := range w.dt {
				for c := range d {
					b.a[((first+row)*d+out)*d+c] = float64(w.adjoint[row*d+c])
				}
			}
		}
	}
	for k := range b.n + 1 {
		for c, held := 0, s.held(k); c < d; c++ {
			cell := k*d + c
			b.m[cell], b.v[cell] = 0, vagueVariance
			if c >= d-w.d.arch.Hidden && !held {
				b.m[cell], b.v[cell] = float64(s.guess[cell])-float64(s.z[cell]), guessVariance
			} else if !held && !isMissing(s.x[cell]) {
				b.m[cell], b.v[cell] = float64(s.x[cell])-float64(s.z[cell]), noise.Measurement[c]+float64(s.excess[cell])
			}
			if k < b.n {
				b.q[cell] = noise.process(c, s.dt[k])
			}
		}
	}
	m.logDet = b.factor()
	b.whitenErrors()
	m.add(kernels.Dot64(b.white[:b.n*d], b.white[:b.n*d]))
	if !finite(m.cost()) {
		return misfit{squares: math.Inf(1)}
	}
	if jacobian != nil && b.n > 0 {
		b.whitenRows(kernels.Matrix{Data: jacobian, Rows: b.n * d, Cols: w.d.weights, Stride: w.d.weights})
	}
	return m
}

// smooth moves the estimate of the true states by one Gauss-Newton step, from
// the linearisation that whiten left, and returns the largest move.
func (w *worker) smooth(s *series) (largest float64) {
	const longestMove = 1
	b := &w.band
	b.solve()
	for cell := range s.z {
		largest = max(largest, math.Abs(b.shift(cell)))
	}
	if !finite(largest) {
		return 0
	}
	shorten := min(1, longestMove/largest)
	for cell := range s.z {
		s.z[cell] += float32(shorten * b.shift(cell))
	}
	return largest
}

// settling says what settle may change besides the states.
type settling struct {
	noise, outliers bool
	// slack is the least τ as a share of σ. Some slack keeps the problem well
	// conditioned, and lets a rough model be corrected along the way.
	slack float64
	// patience is how many steps pass before σ and the outliers are revised, since
	// a rough model would blame the data.
	patience int
}

// settle takes one step on the true states of every series, and one fixed-point
// step toward the noise levels of greatest likelihood. It returns how far the
// levels moved, as the largest absolute log ratio.
func (t *trial) settle(e *engine, how settling) (change float64) {
	const sumsPerChannel = 4
	d := t.arch.States
	stride := ceilDiv(sumsPerChannel*d, 8) * 8
	sums := make([]float64, len(t.series)*stride)
	e.use(t.dynamics, t.form)
	e.each(len(t.series), func(w *worker, i int) {
		s, b := &t.series[i], &w.band
		w.load(t.labels[i])
		if m := w.whiten(s, nil); math.IsInf(m.squares, 1) {
			return
		}
		w.smooth(s)
		if !how.noise && !how.outliers {
			return
		}
		b.invert()
		for cell := range s.x {
			k, sum := cell/d, sums[i*stride+cell%d*sumsPerChannel:]
			if !s.held(k) && !isMissing(s.x[cell]) && s.excess[cell] == 0 {
				sum[0], sum[1] = sum[0]+b.pull[cell]*b.pull[cell], sum[1]+b.grip[cell]
			}
			if k < b.n && s.dt[k] > 0 {
				sum[2], sum[3] = sum[2]+b.q[cell]*b.alpha[cell]*b.alpha[cell], sum[3]+b.q[cell]*b.stepGrip[cell]
			}
		}
		if how.outliers && how.patience <= 0 {
			w.reviseOutliers(s)
		}
	})
	if !how.noise {
		return 0
	}
	for i := 1; i < len(t.series); i++ {
		kernels.Axpy64(sums[:stride], 1, sums[i*stride:][:stride])
	}
	ratio := func(seen, expected float64) float64 {
		if !(expected > 0) || !finite(seen) {
			return 1
		}
		return clamp(seen/expected, 0.1, 20)
	}
	// Below these variances float32 rounding would count as evidence.
	const leastMeasurement, leastProcess = 1e-12, 1e-10
	n, measured := t.form.Noise, d-t.arch.Hidden
	before := n.clone()
	for c := range d {
		sum := sums[c*sumsPerChannel:]
		if c < measured && how.patience <= 0 {
			n.Measurement[c] = clamp(n.Measurement[c]*ratio(sum[0], sum[1]), leastMeasurement, n.Ceiling[c])
		}
		// The smaller of two variances creeps under the plain update, so it takes two at once.
		step := ratio(sum[2], sum[3])
		if n.Process[c] < n.Measurement[c%measured] {
			step *= clamp(step, 0.5, 2)
		}
		n.Process[c] = min(n.Process[c]*step, vagueVariance)
	}
	// One channel far surer than the rest would leave them no say in a step.
	const widestRatio = 100
	least := max(leastProcess, slices.Max(n.Process[:measured])/widestRatio)
	for c := range d {
		n.Process[c] = max(n.Process[c], least, how.slack*how.slack*n.Measurement[c%measured])
		total := n.Measurement[c] + n.Process[c]
		change = max(change, math.Abs(math.Log(total/(before.Measurement[c]+before.Process[c]))), math.Abs(math.Log(n.Process[c]/before.Process[c]))/2)
	}
	if how.patience > 0 {
		return math.Inf(1)
	}
	return change
}

func (n *noise) sigma(c int) float64 { return math.Sqrt(n.Measurement[c]) }
