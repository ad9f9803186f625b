package dynainfer

import (
	"cmp"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
)

// model turns the final trial into a model.
func (f *fit) model(t *trial) *Model {
	t.numberByAppearance(len(f.known.names))
	m := f.calibrated(t)
	s, a := &m.settings, &t.arch
	s.Envs, s.Width, s.Degree, s.Modes, s.Code, s.Solver, s.Substeps = t.envs, a.Width, a.Degree, a.Modes, a.Code, a.Solver, a.Substeps
	if s.Hidden = cmp.Or(a.Hidden, None); a.Net != netCustom {
		s.Net = a.Net
	}
	if a.Walls {
		s.Edges = edgesWalls
	}
	if t.code > 0 && (f.scattered || m.noisy()) {
		m.calibration.Scatter = f.codeDoubt(t)
	}
	if s.Prefix > 0 {
		m.calibration.Prefix = s.Prefix
	} else {
		m.calibration.Prefix = f.choosePrefix(m, t)
	}
	return m
}

// codeDoubt returns the covariance of a new trajectory's code about its
// environment's: the scatter, or else how little the noise lets that code be known.
func (f *fit) codeDoubt(t *trial) []float64 {
	codes := f.survey(t, true).codes
	if f.scattered {
		scatter, _ := newCodeCloud(codes).fit(t.labels, t.envs)
		return scatter
	}
	// The code's doubt also stands in for that of the shared weights.
	const forSharedWeights = 3
	doubt := make([]float64, t.code*t.code)
	for _, sum := range newClusters(t.labels, t.envs, 0, codes).sums {
		if own, _ := invert(sum.h); sum.h[0] > 0 {
			kernels.Axpy64(doubt, forSharedWeights/float64(t.envs), own)
		}
	}
	return doubt
}

// numberByAppearance orders the free environments as the data first meets them,
// so that their numbers do not depend on the seed.
func (t *trial) numberByAppearance(fixed int) {
	order, renamed := upTo(fixed), filled(t.envs, absent)
	copy(renamed, order)
	for _, label := range slices.Concat(t.labels, upTo(t.envs)) {
		if renamed[label] == absent {
			renamed[label], order = len(order), append(order, label)
		}
	}
	t.dynamics = t.withEnvs(order)
	for i, label := range t.labels {
		t.labels[i] = renamed[label]
	}
}

// calibrated wraps a trial with what is needed to judge other trajectories.
func (f *fit) calibrated(t *trial) *Model {
	m := &Model{
		Notes: map[string]string{}, dynamics: t.dynamics, names: numberNames(f.known.names, t.envs), channels: slices.Clone(f.data.Channels),
		inputs: slices.Clone(f.data.Inputs), scaling: f.scaling, form: t.form, settings: f.settings.withoutHooks(),
	}
	const mostSeries, mostRivals = 256, 64
	few := *t
	few.series, few.labels = nil, nil
	for i := 0; i < len(t.series); i += ceilDiv(len(t.series), mostSeries) {
		few.series, few.labels = append(few.series, t.series[i]), append(few.labels, t.labels[i])
	}
	envs := min(t.envs, mostRivals)
	var pairs []stretch
	for i := range few.series {
		for shift := range envs {
			pairs = append(pairs, whole(&few.series[i], (few.labels[i]+shift)%t.envs))
		}
	}
	f.use(t.dynamics, t.form)
	f.score(pairs)
	var own, rival []float64
	diverged := 0
	for i := range few.series {
		row, count := pairs[i*envs:][:envs], float64(few.series[i].explained())
		if !finite(row[0].squares) {
			diverged++
		} else if count > 0 {
			nearest := math.Inf(1)
			for _, other := range row[1:] {
				nearest = min(nearest, other.squares)
			}
			own, rival = append(own, row[0].squares/count), append(rival, nearest/count)
		}
	}
	if 2*diverged > len(few.series) {
		check(errDiverged)
	}
	c := &m.calibration
	c.Discount, c.Variance, c.Prefix = f.survey(&few, false).discount, 1, 2
	if c.Reach = farReach; t.rough(f.scaling) {
		c.Reach = nearReach
	}
	if t.form.Noise == nil {
		c.Variance = max(quantile(own, 0.5), leastVariance)
	}
	// On clean data an unseen trajectory can have many times the training error, so
	// the limit lies halfway, in logarithms, to the error under a wrong label.
	const leeway, negligible = 100, 0.005 // the second as a share of a typical change
	usual, wrong := max(quantile(own, 0.9), c.Variance), quantile(rival, 0.5)
	limit := leeway * usual
	if finite(wrong) {
		limit = max(math.Sqrt(usual*wrong), wrong/leeway)
	}
	if m.noisy() || c.Discount > 0.5 {
		limit = min(limit, usual/c.Discount)
	}
	limit = max(limit, 1.3*usual)
	c.Limit = max(limit, square(negligible*f.scaling.Change)/t.form.Noise.typical()) / c.Variance
	return m
}

// choosePrefix returns 2 for clean, complete data. Otherwise it returns the
// shortest prefix that gives nearly every trajectory the label that all of it does.
func (f *fit) choosePrefix(m *Model, t *trial) int {
	const mostSeries, agreement = 64, 0.95
	var chosen, labels []int
	var lengths []float64
	gappy := false
	for i := 0; i < len(t.series); i += ceilDiv(len(t.series), mostSeries) {
		s := &t.series[i]
		chosen, labels = append(chosen, s.source), append(labels, t.labels[i])
		lengths = append(lengths, float64(len(f.data.Trajectories[s.source].Times)))
		gappy = gappy || t.form.Noise != nil && slices.ContainsFunc(f.data.Trajectories[s.source].States, math.IsNaN)
	}
	stride := f.scaling.Stride
	if !m.noisy() && !t.rough(f.scaling) && !gappy && t.arch.Hidden == 0 {
		return 1 + stride
	}
	length := int(quantile(lengths, 0.5))
	prefix := max(3*stride+1, length/6)
	data := f.data.subset(chosen)
	known, err := newLabelling(data, nil, nothing, nothing)
	check(err)
	for ; f.settings.Strategy == Infer && prefix < length/2; prefix += max(1, prefix/4) {
		agreeing := 0
		q := &inquiry{m: m, engine: f.engine, data: data, known: known, prefix: firstSamples(prefix), pause: f.pauseBetweenRuns}
		q.each(func(block []verdict) {
			for _, v := range block {
				if v.Env == labels[v.s.source] {
					agreeing++
				}
			}
		})
		if float64(agreeing) >= agreement*float64(len(chosen)) {
			break
		}
	}
	return max(2, min(prefix, length/2))
}
