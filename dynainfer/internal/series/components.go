package series

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// factoring looks for a readout, by principal components in units of each channel's noise.
type factoring struct {
	measured kernels.Matrix64 // [row, channel], with the rows of each series in turn
	// cleaned has an estimate in each cell that is missing or a spike.
	cleaned, left  kernels.Matrix64
	ceiling, noise []float64
	strongest      float64 // eigenvalue
}

// Reduced returns the scaling with a readout, or nil unless a few states and noise make up the channels of
// some series. roughness is the variance of each channel that no smooth curve follows.
func (sc *Scaling) Reduced(d *Data, all []Series, roughness []float64) *Scaling {
	var measured, filled, inputs []float32
	read := sc.Inputs
	if Dosed(sc.Timings) {
		read = 0
	}
	for _, s := range all {
		for knot := range s.Sample {
			if s.Measured(knot) {
				measured, filled = append(measured, s.Row(s.X, knot)...), append(filled, s.Row(s.Z, knot)...)
				inputs = append(inputs, s.U[knot*sc.NetworkInputs():][:read]...)
			}
		}
	}
	matrix := func(values []float32) kernels.Matrix64 {
		return num.Matrix(num.Convert[float64](values), len(values)/sc.Channels, sc.Channels)
	}
	f := &factoring{measured: matrix(measured), cleaned: matrix(filled), left: matrix(measured)}
	for i, v := range f.cleaned.Data {
		f.cleaned.Data[i] = num.Clamp(v, -tuning.HiddenRange, tuning.HiddenRange)
	}
	f.ceiling = num.Map(roughness, func(v float64) float64 { return max(v, tuning.LeastRemainder) })
	f.noise = slices.Clone(f.ceiling)
	var r *Readout
	most := max(min(sc.Channels/2, tuning.FewChannels), sc.Channels/4)
	for round := range tuning.ReadoutRounds {
		if r = f.components(f.gram()); r == nil || len(r.Loadings) > most && !r.mayBend(tuning.MostCurvedStates) {
			return nil
		}
		f.clean(r.NewProjector(), round == tuning.ReadoutRounds-2)
	}
	if !f.leavesNoise() {
		return nil
	}
	if r = f.curved(r, num.Matrix(inputs, f.cleaned.Rows, read)); len(r.Loadings) > most {
		return nil
	}
	out := *sc
	out.Readout = r
	low, high, change := out.measureStates(d)
	out.Low, out.High, out.Change = slices.Concat(sc.Low, low), slices.Concat(sc.High, high), change
	out.TimeUnit = out.Step / num.Clamp(change, tuning.LeastChange, tuning.MostChange)
	return &out
}

// gram returns the upper triangle of the mean products of the channels.
func (f *factoring) gram() kernels.Matrix64 {
	gram := num.ZeroMatrix(kernels.Matrix64{}, f.cleaned.Cols, f.cleaned.Cols)
	linalg.AddGram(nil, gram, 1/float64(f.cleaned.Rows), f.cleaned)
	return gram
}

// spectrum returns the eigenvalues in units of some noise, the largest first, and the loadings of each.
func spectrum(gram kernels.Matrix64, noise []float64) (values []float64, loadings [][]float64) {
	whitened := mat.NewSymDense(len(noise), nil)
	for i := range noise {
		for j := i; j < len(noise); j++ {
			whitened.SetSym(i, j, gram.Row(i)[j]/math.Sqrt(noise[i]*noise[j]))
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(whitened, true) {
		return nil, nil
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	for j, value := range slices.Backward(eigen.Values(nil)) {
		own := num.Map(num.UpTo(len(noise)), func(c int) float64 { return vectors.At(c, j) * math.Sqrt(max(value, 0)*noise[c]) })
		if slices.Max(own) < -slices.Min(own) {
			floats.Scale(-1, own)
		}
		values, loadings = append(values, value), append(loadings, own)
	}
	return values, loadings
}

// components returns those that stand out from the noise, or nil if none does.
func (f *factoring) components(gram kernels.Matrix64) *Readout {
	values, loadings := spectrum(gram, f.noise)
	if values == nil {
		return nil
	}
	rows, channels, r := f.cleaned.Rows, f.cleaned.Cols, &Readout{Noise: slices.Clone(f.noise)}
	// Marchenko and Pastur give the largest that noise has. Spikes raise them all until they are cleaned.
	floor := tuning.AboveNoise * num.Square(1+math.Sqrt(float64(channels)/float64(rows))) * max(1, values[channels-1-channels/4])
	var shares []float64
	for j := 0; j < channels-1 && values[j] > floor; j++ {
		own := loadings[j]
		if share := kernels.Dot64(own, own) / float64(channels); share > tuning.LeastComponent {
			r.Loadings, shares = append(r.Loadings, own), append(shares, share)
		}
	}
	if f.strongest = values[0]; shares == nil {
		return nil
	}
	for len(shares) > tuning.FewComponents && floats.Sum(shares[len(r.Loadings)-1:]) < tuning.ReadoutLeftover && len(r.Loadings) > 1 {
		r.Loadings = r.Loadings[:len(r.Loadings)-1]
	}
	return r
}

// clean revises the cells and the noise. Until the last time the noise keeps below its ceiling, so
// that a channel with a state of its own stands out.
func (f *factoring) clean(p *Projector, last bool) {
	for i := range f.measured.Rows {
		p.Project(f.measured.Row(i), nil)
		copy(f.left.Row(i), p.Left)
		if !floats.HasNaN(p.States) && floats.Norm(p.States, math.Inf(1)) < tuning.WidestState {
			copy(f.cleaned.Row(i), p.Fitted)
		}
	}
	channels := len(f.noise)
	for c := range channels {
		squares, count := 0.0, 0.0
		var sizes []float64
		for cell := c; cell < len(f.left.Data); cell += channels {
			if v := f.left.Data[cell]; !math.IsNaN(v) {
				sizes = append(sizes, math.Abs(v))
			}
		}
		limit := max(tuning.SpikeMedians*num.Quantile(sizes, 0.5), tuning.OutlierSize)
		for cell := c; cell < len(f.left.Data); cell += channels {
			// What lasts is no spike, and may be a state that has yet to be found.
			v, before, after := f.left.Data[cell], f.left.Data[max(cell-channels, c)], f.left.Data[min(cell+channels, len(f.left.Data)-channels+c)]
			if math.Abs(f.measured.Data[cell]) < tuning.WidestState && (math.Abs(v) <= limit || before/v > 0.5 && after/v > 0.5) {
				f.cleaned.Data[cell], squares, count = f.measured.Data[cell], squares+v*v, count+1
			} else {
				f.left.Data[cell] = 0
			}
		}
		if p.Spare[c] > tuning.CheckedShare*p.Noise[c] && count > 0 {
			if f.noise[c] = max(squares/count*p.Noise[c]/p.Spare[c], tuning.LeastRemainder); !last {
				f.noise[c] = min(f.noise[c], f.ceiling[c])
			}
		}
	}
}

// leavesNoise reports whether what the states leave is next to nothing, or else white.
func (f *factoring) leavesNoise() bool {
	left, lag := f.left.Data, f.left.Cols
	squares := kernels.Dot64(left, left)
	return squares < 2*tuning.ReadoutLeftover*float64(len(left)) ||
		f.strongest > tuning.PlainComponent && kernels.Dot64(left[lag:], left[:len(left)-lag]) < tuning.WhiteRemainder*squares
}

// measureStates returns the range of each state of a readout, and their typical change between knots.
func (sc *Scaling) measureStates(d *Data) (low, high []float64, change float64) {
	b, n, count := Builder{Scaling: sc}, sc.States(), 0
	low, high = make([]float64, n), make([]float64, n)
	for _, i := range num.Spread(len(d.Trajectories), tuning.RangeTrajectories) {
		tr := d.Trajectories[d.Order()[i]]
		b.Reset()
		x := b.Series(tr, Whole(tr)).X
		for cell, v := range x {
			if j := cell % n; v > -tuning.WildValue && v < tuning.WildValue {
				low[j], high[j] = min(low[j], float64(v)), max(high[j], float64(v))
			}
			if cell >= n && !num.IsMissing(v-x[cell-n]) {
				change, count = change+min(num.Square(float64(v-x[cell-n])), num.Square(tuning.WildChange)), count+1
			}
		}
	}
	return low, high, math.Sqrt(change / float64(max(count, 1)))
}
