package lanes

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/internal/processor"
)

// formula is a value with its definition in float64, at one point.
type formula struct {
	Value
	want float64
}

// randomFormulas grows a pool of formulas of moderate size from the given ones.
func randomFormulas(g *Graph, r *rand.Rand, pool []formula, n int, single bool) []formula {
	pick := func() formula {
		if r.IntN(8) == 0 {
			c := []float64{0, 1, -1, 0.5, -1.25}[r.IntN(5)]
			return formula{g.Const(c), c}
		}
		return pool[len(pool)-1-r.IntN(1+r.IntN(len(pool)))]
	}
	dot := func(a, b []formula) (f formula) {
		var x, y []Value
		for i := range a {
			x, y, f.want = append(x, a[i].Value), append(y, b[i].Value), f.want+a[i].want*b[i].want
		}
		f.Value = g.Dot(x, y)
		return f
	}
	several := func(n int) (fs []formula) {
		for range n {
			fs = append(fs, pick())
		}
		return fs
	}
	keep := func(v Value, want float64) {
		if math.Abs(want) < 2 {
			pool = append(pool, formula{v, want})
		}
	}
	for range n {
		a, b, c := pick(), pick(), pick()
		above, aboveWant := g.Add(g.Mul(a.Value, a.Value), g.Const(0.75)), a.want*a.want+0.75
		choice := r.IntN(18)
		if !single {
			choice %= 13
		}
		switch choice {
		case 0:
			keep(g.Add(a.Value, b.Value, c.Value), a.want+b.want+c.want)
		case 1:
			keep(g.Sub(a.Value, b.Value), a.want-b.want)
		case 2:
			keep(g.Mul(a.Value, b.Value), a.want*b.want)
		case 3:
			keep(g.Neg(a.Value), -a.want)
		case 4:
			keep(g.Div(b.Value, g.Neg(above)), -b.want/aboveWant)
		case 5:
			keep(g.Min(a.Value, b.Value), min(a.want, b.want))
			keep(g.Max(a.Value, c.Value), max(a.want, c.want))
		case 6:
			keep(g.Abs(a.Value), math.Abs(a.want))
		case 7:
			keep(g.Variable(a.Value), a.want)
		case 8:
			keep(g.Sqrt(above), math.Sqrt(aboveWant))
		case 9:
			keep(g.Log(above), math.Log(aboveWant))
		case 10:
			keep(g.Sub(c.Value, g.Add(g.Mul(a.Value, b.Value), a.Value)), c.want-a.want*b.want-a.want)
		case 11, 12: // a matrix times a vector
			x := several(1 + r.IntN(4))
			rows := make([]formula, r.IntN(10))
			for i := range rows {
				row := several(len(x))
				if choice == 12 {
					first := r.IntN(2) * inputs
					row = slices.Clone(pool[first+r.IntN(inputs-len(x)):][:len(x)])
				}
				rows[i] = dot(row, x)
			}
			for _, f := range rows {
				keep(f.Value, f.want)
			}
		case 13:
			keep(g.Exp(a.Value), math.Exp(a.want))
		case 14:
			keep(g.Sin(a.Value), math.Sin(a.want))
		case 15:
			keep(g.Cos(a.Value), math.Cos(a.want))
		case 16:
			keep(g.Tanh(a.Value), math.Tanh(a.want))
		case 17:
			keep(g.Sigmoid(a.Value), 1/(1+math.Exp(-a.want)))
		}
	}
	return pool
}

const inputs = 8 // in each of the two banks of a random graph

// randomGraph returns formulas of a bank of inputs and one of uniforms, which start the pool.
func randomGraph(r *rand.Rand, n int, single bool) (g *Graph, pool []formula) {
	g = NewGraph()
	for _, v := range append(g.Input(inputs), g.Uniform(inputs)...) {
		pool = append(pool, formula{v, float64(2*r.Float32() - 1)})
	}
	return g, randomFormulas(g, r, pool, n, single)
}

// evaluate runs a random graph with its point in two lanes and rubbish in the others.
func evaluate[T float32 | float64](t *testing.T, g *Graph, r *rand.Rand, pool []formula, outputs []Value) []float64 {
	t.Helper()
	m := Compile[T](g, outputs).New()
	lane, twin := r.IntN(Width), r.IntN(Width)
	for i := range m.In(0) {
		m.In(0)[i] = T([]float64{math.NaN(), math.Inf(1), 1e-42, 3}[r.IntN(4)])
	}
	for i := range inputs {
		m.In(0)[i*Width+lane], m.In(0)[i*Width+twin], m.In(1)[i] = T(pool[i].want), T(pool[i].want), T(pool[inputs+i].want)
	}
	m.Run()
	clear(m.Out(0))
	m.Run() // on what the first run left behind
	got := make([]float64, len(outputs))
	for i := range got {
		if got[i] = float64(m.Out(0)[i*Width+lane]); got[i] != float64(m.Out(0)[i*Width+twin]) {
			t.Fatalf("output %d is %g in lane %d, and %g in lane %d", i, got[i], lane, m.Out(0)[i*Width+twin], twin)
		}
	}
	return got
}

func testRandomGraphs[T float32 | float64](t *testing.T, tolerance float64) {
	for seed := range 150 {
		r := rand.New(rand.NewPCG(1, uint64(seed)))
		g, pool := randomGraph(r, 1+r.IntN(400), sizeOf[T]() == 4)
		var outputs []Value
		var want []float64
		for range r.IntN(len(pool)) {
			f := pool[r.IntN(len(pool))]
			outputs, want = append(outputs, f.Value), append(want, f.want)
		}
		for i, got := range evaluate[T](t, g, r, pool, outputs) {
			if !(math.Abs(got-want[i]) <= tolerance) {
				t.Fatalf("seed %d: output %d = %g, want %g", seed, i, got, want[i])
			}
		}
	}
}

func TestRandomGraphs(t *testing.T) {
	onEveryTier(t, func(t *testing.T) {
		testRandomGraphs[float32](t, 2e-4)
		testRandomGraphs[float64](t, 1e-12)
	})
}

func onEveryTier(t *testing.T, body func(t *testing.T)) {
	for _, tier := range processor.Tiers() {
		t.Run(tier.String(), func(t *testing.T) {
			tier.Use(t)
			body(t)
		})
	}
}

func TestLongSumsRunInBoundedCalls(t *testing.T) {
	const n = 30000
	g := NewGraph()
	x, weights := g.Input(1)[0], g.Uniform(n)
	var chain Value
	for _, w := range weights {
		chain = g.Sub(chain, g.Mul(w, x))
	}
	p := Compile[float64](g, []Value{chain}, []Value{g.Dot(weights, weights)})
	for _, code := range p.calls {
		if len(code) > 2*callWords {
			t.Errorf("a call has %d words", len(code))
		}
	}
	onEveryTier(t, func(t *testing.T) {
		m := p.New()
		m.In(0)[5] = 3
		for i := range n {
			m.In(1)[i] = float64(i)
		}
		if allocations := testing.AllocsPerRun(1, m.Run); allocations > 0 {
			t.Errorf("a run allocates %v times", allocations)
		}
		if m.Out(0)[5] != -3*n*(n-1)/2 || m.Out(1)[5] != (n-1)*n*(2*n-1)/6 {
			t.Errorf("the sums are %g and %g", m.Out(0)[5], m.Out(1)[5])
		}
	})
}

func TestCompilerDropsNeedlessWork(t *testing.T) {
	g := NewGraph()
	x := g.Input(4)
	g.Exp(x[0]) // dead
	twice := g.Add(g.Sqrt(g.Mul(x[0], x[1])), g.Sqrt(g.Mul(g.Neg(x[1]), g.Neg(x[0]))))
	fused := g.Sub(g.Mul(g.Variable(x[0]), x[2]), g.Add(g.Mul(x[1], x[3]), g.Mul(g.Variable(Value{}), x[3])))
	if got, want := Compile[float32](g, []Value{twice, g.Neg(fused)}).Terms(), 1+costs[opSqrt]+2+2; got != want {
		t.Errorf("%d terms, want %d", got, want)
	}
	g = NewGraph()
	y := g.Input(1)[0]
	for range 1000 {
		y = g.Sqrt(y)
	}
	if registers := Compile[float32](g, []Value{y}).memory / Width; registers > 4 {
		t.Errorf("a chain takes %d registers", registers)
	}
}
