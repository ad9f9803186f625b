package dynainfer

import (
	"math"
	"math/rand/v2"
	"slices"
)

// component is a forecast under one environment, as a Gaussian in each cell.
type component struct {
	weight         float64
	mean, variance []float64
}

// bands returns limits, laid out as the forecast's path, between which a share of
// future measurements should fall. They mix the plausible environments.
func (w *worker) bands(m *Model, v *verdict, forecast *stretch, share float64) (lower, upper []float32) {
	const plausible, mostComponents = 0.01, 12
	// Seeded by the prefix, so that a band does not depend on what else was asked.
	seed := uint64(0)
	for _, value := range v.s.x {
		seed = mix(seed + uint64(math.Float32bits(value)))
	}
	rng := stream(seed, forBands)
	var mixture []component
	for env, odds := range v.odds {
		if env == v.Env || odds > plausible && len(mixture) < mostComponents {
			c := w.ensemble(m, v, forecast.s, env, rng)
			c.weight = odds
			mixture = append(mixture, c)
		}
	}
	lower, upper = slices.Clone(forecast.path), slices.Clone(forecast.path)
	for cell := range lower {
		lower[cell] = min(lower[cell], float32(mixtureQuantile(mixture, cell, (1-share)/2)))
		upper[cell] = max(upper[cell], float32(mixtureQuantile(mixture, cell, (1+share)/2)))
	}
	return lower, upper
}

// ensemble forecasts under one environment. Its members draw the prefix's states,
// the model's error in each step and, where it is in doubt, the code. A
// model without noise levels has one member, and its training error.
func (w *worker) ensemble(m *Model, v *verdict, line *series, env int, rng *rand.Rand) component {
	const ensembleSize, sharingACode = 48, 4
	noise, members, perCode := m.form.Noise, 1, ensembleSize
	prefix := v.s.clone()
	w.load(env)
	if noise != nil {
		members = ensembleSize
		for step := 0; step < 2 && finite(w.whiten(&prefix, nil).squares); step++ {
			w.smooth(&prefix)
		}
		if !finite(w.whiten(&prefix, nil).squares) {
			members = 1
		}
		// Errors that come in runs add up faster than independent ones.
		w.kick = func(state []float32, dt float32) {
			for c := range state {
				state[c] += float32(rng.NormFloat64() * math.Sqrt(noise.process(c, dt)/m.calibration.Discount))
			}
		}
		defer func() { w.kick = nil }()
	}
	rows, bounds := make([]*stretch, members), m.boundsOf(env, m.calibration.Reach)
	for i := range rows {
		own, z := *line, prefix.z
		if members > 1 {
			z = w.band.drawStates(z, rng)
		}
		own.follow(&prefix, z, m.followsPrefix(v))
		st := whole(&own, env)
		st.path, st.bounds, rows[i] = make([]float32, len(line.x)), bounds, &st
	}
	if m.calibration.Scatter != nil && members > 1 {
		perCode = sharingACode
	}
	for group := range slices.Chunk(rows, perCode) {
		if perCode == sharingACode {
			own, root := slices.Clone(m.ownPart(env)), upperRoot(m.calibration.Scatter)
			for i := range m.code {
				draw := rng.NormFloat64()
				for j, entry := range root.Row(i) {
					own[j] += float32(draw * entry)
				}
			}
			w.loadOwn(own)
		}
		w.roll(group)
	}
	c := component{mean: make([]float64, len(line.x)), variance: make([]float64, len(line.x))}
	for cell := range c.mean {
		for _, st := range rows {
			c.mean[cell] += float64(st.path[cell]) / float64(members)
		}
		for _, st := range rows {
			off := float64(st.path[cell]) - c.mean[cell]
			c.variance[cell] += off * off / float64(max(members-1, 1))
		}
		if channel := cell / m.scaling.Points % m.arch.States; members > 1 {
			c.variance[cell] += noise.Measurement[channel]
		} else if channel < len(m.calibration.Spread) {
			c.variance[cell] = m.calibration.Spread[channel] * m.calibration.Spread[channel]
		}
	}
	return c
}

// drawStates samples the true states from their posterior, by smoothing data to
// which fresh noise was added. It needs the factor that whiten left.
func (b *bandSolver) drawStates(z []float32, rng *rand.Rand) []float32 {
	m, r := slices.Clone(b.m), slices.Clone(b.r)
	for cell := range b.m {
		b.m[cell] += rng.NormFloat64() * math.Sqrt(b.v[cell])
		if cell < b.n*b.d {
			b.r[cell] += rng.NormFloat64() * math.Sqrt(b.q[cell])
		}
	}
	b.whitenErrors()
	b.solve()
	out := make([]float32, len(z))
	for cell := range out {
		out[cell] = z[cell] + float32(b.shift(cell))
	}
	b.m, b.r = m, r
	return out
}

func mixtureQuantile(mixture []component, cell int, p float64) float64 {
	score := math.Sqrt2 * math.Erfinv(2*p-1)
	// The mixture's quantile lies between those of its components.
	low, high, total := math.Inf(1), math.Inf(-1), 0.0
	for _, c := range mixture {
		own := c.mean[cell] + score*math.Sqrt(c.variance[cell])
		low, high, total = min(low, own), max(high, own), total+c.weight
	}
	const halvings = 12
	for i := 0; i < halvings && low < high; i++ {
		middle, below := (low+high)/2, 0.0
		for _, c := range mixture {
			below += c.weight * math.Erfc((c.mean[cell]-middle)/math.Sqrt(2*c.variance[cell]+1e-300)) / 2
		}
		if below < p*total {
			low = middle
		} else {
			high = middle
		}
	}
	return (low + high) / 2
}
