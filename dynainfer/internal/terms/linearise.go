package terms

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/smooth"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/internal/linalg"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// linearisation predicts the whitened errors of a trial in which one rate f is replaced by
// a sum of terms g. With δ = g − f, the step from z to z' moves by h/2·(Φ'δ(z) + δ(z')).
// That rule errs by a part of δ, and so not at all once the model is the law.
type linearisation struct {
	groups    []group
	columns   int
	envs      []int // that were read
	allEnvs   int
	values    float64 // that were read
	squares   float64 // of their errors
	gainSizes []float64
	rates     []*quadratic
	moved     float64 // the longest step that entries has given an inner weight
}

// group is a term at some values of its inner constants. Its columns are the term, and
// its slope in the weight of each constant.
type group struct {
	*Term
	at      int     // first column
	size    float64 // of a column's unit, in the user's
	tied    bool    // its coefficient must be common
	inner   []formula.Parameter
	weights [][]float64 // [inner constant, environment]; nil is the centre in all
}

// linearise adds the terms of a law, if there is one, to the library.
func linearise(e *loss.Engine, t *train.Trial, library []*Term, law Law) *linearisation {
	l := &linearisation{allEnvs: t.Envs}
	for _, term := range library {
		l.add(group{Term: term, inner: term.Inner})
	}
	present := num.Map(law, l.addRate)
	free := l.freeColumns(t.Arch.States, present)
	tracks := l.read(e, l.sample(t, l.columns+len(free[0])*(t.Arch.States-1)))
	l.rates = make([]*quadratic, t.Arch.States)
	e.Run(len(l.rates), func(_ *flow.Worker, state int) {
		q := &quadratic{linearisation: l}
		if l.rates[state] = q; law != nil {
			q.present = present[state]
		}
		for _, env := range l.envs {
			q.grams = append(q.grams, l.gram(tracks[env], state, free))
		}
	})
	return l
}

func (l *linearisation) add(g group) (index int) {
	g.at, l.columns = l.columns, l.columns+g.columns()
	l.groups = append(l.groups, g)
	return len(l.groups) - 1
}

// addRate returns the groups of a rate's terms, and adds those that the library lacks.
func (l *linearisation) addRate(rate []Entry) []int {
	return num.Map(rate, func(e Entry) int {
		if len(e.Inner) == 0 {
			return slices.IndexFunc(l.groups, func(g group) bool { return g.Term == e.Term })
		}
		g := group{Term: e.Term, weights: make([][]float64, len(e.Inner))}
		for k := range e.Inner {
			if g.inner = append(g.inner, e.parameter(1+k)); e.own[1+k] {
				g.weights[k] = num.Map(e.values[1+k], g.inner[k].Weight)
			}
		}
		if slices.Contains(e.own[1:], true) { // so that the constants can become common again
			l.add(group{Term: g.Term, inner: g.inner})
		}
		return l.add(g)
	})
}

// weight returns that of an inner constant.
func (g *group) weight(constant, env int) float64 {
	if !g.differs(constant) {
		return 0
	}
	return g.weights[constant][env]
}

func (g *group) differs(constant int) bool { return g.weights != nil && g.weights[constant] != nil }

// freeColumns returns those in which each rate may move while another is replaced. Errors
// of different rates make up for each other, and a new rate must not have to mimic that.
func (l *linearisation) freeColumns(states int, present [][]int) [][]int {
	const most = 24 // in all, where there is no law yet
	free := make([][]int, states)
	for state := range free {
		for i, g := range l.groups {
			if present == nil && g.kind == Powers && len(free[state])*(states-1) < most || present != nil && slices.Contains(present[state], i) {
				free[state] = append(free[state], num.UpTo(g.at + g.columns())[g.at:]...)
			}
		}
	}
	return free
}

// sample deals out the tracks of the largest environments, until the work is used up.
func (l *linearisation) sample(t *train.Trial, columns int) *train.Trial {
	const fewest = 2 // of each
	sizes := t.Sizes()
	l.envs = slices.DeleteFunc(num.UpTo(t.Envs), func(env int) bool { return sizes[env] == 0 })
	slices.SortStableFunc(l.envs, func(a, b int) int { return sizes[b] - sizes[a] })
	l.envs = l.envs[:min(len(l.envs), tuning.MostLawEnvs)]
	members := make([][]int, t.Envs)
	for i, label := range t.Labels {
		members[label] = append(members[label], i)
	}
	var chosen []int
	for rank, work := 0, 0.0; rank < sizes[l.envs[0]] && (rank < fewest || work < tuning.LawWork); rank++ {
		for _, env := range l.envs {
			if rank < sizes[env] {
				chosen = append(chosen, members[env][rank])
				work += float64(len(t.Tracks[members[env][rank]].X)*t.Arch.States) * float64(columns*columns/2)
			}
		}
	}
	slices.Sort(chosen)
	return t.Keep(chosen)
}

// reading is what one track contributes.
type reading struct {
	*series.Series
	whitening *smooth.Whitening
	// knots has the columns, then each state's gain, and then its rate under the model.
	knots       kernels.Matrix
	transitions *num.Lanes[float32]
	lane        int
}

// read returns the tracks of each environment that do not diverge.
func (l *linearisation) read(e *loss.Engine, t *train.Trial) [][]reading {
	pairs, factors := t.Pairs(), make([]smooth.Whitening, len(t.Tracks))
	loss.Whiten(t.Loss, e, t.Dynamics, pairs, factors)
	byEnv := make([][]reading, t.Envs)
	for i, p := range pairs {
		if num.Finite(p.Squares) && p.Track.Intervals() > 0 {
			byEnv[p.Env] = append(byEnv[p.Env], reading{Series: &p.Track.Series, whitening: &factors[i]})
			l.values, l.squares = l.values+float64(p.Track.Explained()), l.squares+p.Squares
		}
	}
	program := l.compile(t)
	e.Run(len(l.envs), func(w *flow.Worker, i int) {
		env, m := l.envs[i], program.New()
		copy(m.In(1), t.WeightsOf(env))
		inner := m.In(2)
		for _, g := range l.groups {
			for k := range g.inner {
				inner[0], inner = float32(g.weight(k, env)), inner[1:]
			}
		}
		for block := range slices.Chunk(byEnv[env], lanes.Width) {
			var batch flow.Batch
			var transitions num.Lanes[float32]
			batch.Set(num.Map(block, func(r reading) *series.Series { return r.Series }))
			w.Transitions(&transitions, t.Dynamics, [][]float32{t.OwnPart(env)}, &batch)
			for lane := range block {
				block[lane].transitions, block[lane].lane, block[lane].knots = &transitions, lane, atKnots(m, block[lane].Series)
			}
		}
	})
	return byEnv
}

// compile returns the program of reading.knots. Its banks are the variables, the model's
// weights, and those of the inner constants.
func (l *linearisation) compile(t *train.Trial) *lanes.Program[float32] {
	g, units := lanes.NewGraph(), model.UnitsOf(t.Scaling)
	x, weights, inner := g.Input(t.Arch.Variables()), g.Uniform(t.Weights), g.Uniform(l.columns-len(l.groups))
	var out []lanes.Value
	for i := range l.groups {
		group := &l.groups[i]
		own := num.Map(inner[:len(group.inner)], g.Variable)
		var value lanes.Value
		value, group.size = units.Scaled(group.Shape, group.inner).TraceSized(g, x, own)
		if out, inner = append(out, value), inner[len(own):]; len(own) > 0 {
			out = append(out, g.Jacobian([]lanes.Value{value}, own)[0]...)
		}
	}
	for _, gain := range units.Gains {
		value, size := gain.TraceSized(g, x, nil)
		out, l.gainSizes = append(out, value), append(l.gainSizes, size)
	}
	return lanes.Compile[float32](g, append(out, lanes.Trace(t.Layer, g, x, weights)...))
}

// atKnots returns a machine's outputs at each knot. What is not finite there is 0.
func atKnots(m *lanes.Machine[float32], s *series.Series) kernels.Matrix {
	knots, outputs, inputs := len(s.Sample), len(m.Out(0))/lanes.Width, len(s.U)/len(s.Sample)
	out := num.Matrix(make([]float32, knots*outputs), knots, outputs)
	for first := 0; first < knots; first += lanes.Width {
		n := min(lanes.Width, knots-first)
		bank := num.Matrix(m.In(0), s.Size+inputs, lanes.Width)
		kernels.Transpose(bank.Slice(0, 0, s.Size, n), num.Matrix(s.Z[first*s.Size:], n, s.Size))
		if inputs > 0 {
			kernels.Transpose(bank.Slice(s.Size, 0, inputs, n), num.Matrix(s.U[first*inputs:], n, inputs))
		}
		m.Run()
		kernels.Transpose(out.Slice(first, 0, n, outputs), num.Matrix(m.Out(0), outputs, lanes.Width).Slice(0, 0, outputs, n))
	}
	if !num.Finite(kernels.Sum(out.Data)) {
		for i, v := range out.Data {
			if !num.Finite(float64(v)) {
				out.Data[i] = 0
			}
		}
	}
	return out
}

// gram returns the products of [columns | target] for one rate in one environment, with
// the free columns of the other rates eliminated.
func (l *linearisation) gram(tracks []reading, state int, free [][]int) kernels.Matrix64 {
	others := len(slices.Concat(free...)) - len(free[state])
	width := others + l.columns + 1
	all := num.ZeroMatrix(kernels.Matrix64{}, width, width)
	var raw, white kernels.Matrix
	var wide kernels.Matrix64
	for _, r := range tracks {
		rows := r.Intervals() * r.Size
		raw, white = num.ZeroMatrix(raw, rows, width), num.Matrix(num.Resized(white.Data, rows*width), rows, width)
		for row := range rows {
			l.fillRow(raw.Row(row), r, row/r.Size, row%r.Size, state, free)
		}
		r.whitening.Apply(white, raw)
		wide = num.Matrix(num.Resized(wide.Data, rows*width), rows, width)
		kernels.Widen(wide.Data, 1, white.Data)
		for row, e := range r.whitening.Errors {
			wide.Row(row)[width-1] -= float64(e)
		}
		linalg.AddGram(nil, all, 1, wide)
	}
	addRidge(all)
	g := all.Slice(others, others, l.columns+1, l.columns+1)
	if root, cross := all.Slice(0, 0, others, others), all.Slice(0, others, others, l.columns+1); others > 0 && linalg.Cholesky(nil, root) {
		linalg.SolveTransposed(root, cross)
		linalg.AddGram(nil, g, -1, cross)
	}
	for i := range g.Rows {
		for j, v := range g.Row(i)[i:] {
			g.Data[(i+j)*g.Stride+i] = v
		}
	}
	return g
}

// addRidge leaves out the last column, which is the target.
func addRidge(gram kernels.Matrix64) {
	for j := range gram.Rows - 1 {
		gram.Row(j)[j] += tuning.LawRidge * (gram.Row(j)[j] + 1)
	}
}

// fillRow writes the slopes of one channel of step k.
func (l *linearisation) fillRow(row []float32, r reading, k, channel, state int, free [][]int) {
	d, half := r.Size, r.DT[k]/2
	from, to := r.knots.Row(k), r.knots.Row(k+1)
	// ends returns what a change of a rate at either end of the interval is worth.
	ends := func(rate int) (first, last float32) {
		if rate == channel {
			last = half
		}
		return half * r.transitions.At(k*r.transitions.Entries+d+channel*d+rate, r.lane), last
	}
	for rate, columns := range free {
		if rate != state {
			first, last := ends(rate)
			first, last = first*from[l.columns+rate], last*to[l.columns+rate]
			for j, column := range columns {
				row[j] = first*from[column] + last*to[column]
			}
			row = row[len(columns):]
		}
	}
	first, last := ends(state)
	row[l.columns] = first*from[l.columns+d+state] + last*to[l.columns+d+state]
	if kernels.Axpy(row[:l.columns], first*from[l.columns+state], from[:l.columns]); last != 0 {
		kernels.Axpy(row[:l.columns], last*to[l.columns+state], to[:l.columns])
	}
}

// entries turns a solved support of a rate into terms with numbers. Environments that were
// not read get the mean of the others.
func (l *linearisation) entries(state int, s support) (rate []Entry) {
	solution := l.rates[state].solve(s)
	for _, pick := range s {
		g := &l.groups[pick.group]
		e, coefficients := Entry{Term: g.Term}, solution[0]
		for k := range g.columns() {
			own, read := pick.owns(k), slices.Clone(solution[k])
			for i, env := range l.envs {
				switch {
				case k == 0:
					read[i] /= g.size * l.gainSizes[state]
				case own:
					read[i] = g.inner[k-1].Value(g.weight(k-1, env) + l.shortened(read[i]/coefficients[i]))
				default:
					read[i] = g.inner[k-1].Value(l.shortened(read[i] / stat.Mean(coefficients, nil)))
				}
			}
			values := num.Filled(l.allEnvs, stat.Mean(read, nil))
			for i := 0; own && i < len(l.envs); i++ {
				values[l.envs[i]] = read[i]
			}
			e.values, e.own = append(e.values, values), append(e.own, own)
		}
		rate, solution = append(rate, e), solution[g.columns():]
	}
	return rate
}

// shortened bounds a step of an inner weight to where its tangent holds.
func (l *linearisation) shortened(step float64) float64 {
	if !num.Finite(step) {
		return 0
	}
	l.moved = max(l.moved, step, -step)
	return num.Clamp(step, -1, 1)
}
