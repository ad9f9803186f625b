package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/kernels"
)

var optimizers = map[string]func([]Param) Optimizer{"adam": NewAdam, "soap": NewSOAP}

func TestAdamMatchesItsDefinition(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	o, got := NewAdam([]Param{{Shape: []int{21}}}), make([]float32, 21)
	var want, m, v [21]float64
	for step := 1.0; step <= 30; step++ {
		grad := normals(rng, 21, 1)
		o.Step(got, grad, 0.01)
		for i, g := range widened(nil, grad) {
			m[i], v[i] = 0.9*m[i]+0.1*g, 0.999*v[i]+0.001*g*g
			want[i] -= 0.01 * m[i] / (1 - math.Pow(0.9, step)) / (math.Sqrt(v[i]/(1-math.Pow(0.999, step))) + 1e-8)
		}
	}
	checkClose(t, "the weights", got, want[:], 1e-4)
}

func TestOptimizersResumeWithTheSameBits(t *testing.T) {
	params := []Param{{Shape: []int{5, 3}}, Scalar("s", 0), {Shape: []int{2, 300, 3}}, {Shape: []int{7}}}
	for name, create := range optimizers {
		rng := rand.New(rand.NewPCG(2, 2))
		unbroken, broken := create(params), create(params)
		want, got := make([]float32, Size(params)), make([]float32, Size(params))
		for range 35 {
			grad := normals(rng, len(want), 1)
			unbroken.Step(want, grad, 0.01)
			broken.Step(got, grad, 0.01)
			state := broken.State()
			broken = create(params)
			if err := broken.Restore(state); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: a resumed run differs", name)
		}
		damaged := broken.State()
		damaged[len(damaged)-1] = float32(math.NaN())
		if broken.Restore(damaged) == nil || broken.Restore(damaged[1:]) == nil {
			t.Errorf("%s accepts a damaged state", name)
		}
	}
}

// The loss is ‖AWB‖², whose curvature is just what SOAP models.
func TestSOAPBeatsAdamOnCorrelatedCurvature(t *testing.T) {
	const rows, cols, steps = 6, 9, 600
	rng := rand.New(rand.NewPCG(3, 3))
	a, b := matrix(normals(rng, rows*rows, 1), rows, rows), matrix(normals(rng, cols*cols, 1), cols, cols)
	kernels.Axpy(a.Data, 3, ones(rows*rows))
	kernels.Axpy(b.Data, 3, ones(cols*cols))
	losses := map[string]float64{}
	for name, create := range optimizers {
		o, w := create([]Param{{Shape: []int{rows, cols}}}), matrix(normals(rand.New(rand.NewPCG(4, 4)), rows*cols, 1), rows, cols)
		half, residual, grad := newMatrix(rows, cols), newMatrix(rows, cols), newMatrix(rows, cols)
		for step := range steps {
			kernels.Mul(half, a, w)
			kernels.Mul(residual, half, b)
			kernels.MulTransA(half, a, residual)
			kernels.Mul(grad, half, transposed(b))
			o.Step(w.Data, grad.Data, float32(0.05*Cosine(step, steps)))
		}
		losses[name] = kernels.Dot(residual.Data, residual.Data)
	}
	if !(losses["soap"] < losses["adam"]/100) {
		t.Errorf("final losses: %v", losses)
	}
}

func TestClip(t *testing.T) {
	for _, c := range []struct {
		limit float64
		want  []float32
	}{{1, []float32{0.6, -0.8}}, {9, []float32{3, -4}}, {0, []float32{3, -4}}} {
		grad := []float32{3, -4}
		if norm := Clip(grad, c.limit); norm != 5 {
			t.Errorf("the norm is %g, want 5", norm)
		}
		checkClose(t, "the gradient", grad, c.want, 1e-6)
	}
}

func TestCosineWarmsUpAndFalls(t *testing.T) {
	first, peak, middle, last := Cosine(0, 1000), Cosine(20, 1000), Cosine(500, 1000), Cosine(999, 1000)
	if !(first > 0 && first < 0.1 && peak > 0.99 && math.Abs(middle-0.5) < 1e-9 && last > 0 && last < 1e-4) {
		t.Errorf("the factors are %g, %g, %g and %g", first, peak, middle, last)
	}
}

func TestInitializeFollowsRoles(t *testing.T) {
	params := slices.Concat(
		Dense("d", 25, 40, Swish).Params(),
		[]Param{{Shape: []int{2, 5, 50, 2}, Role: Spectral}},
		Common(Zeroed(Named("z.", Dense("d", 2, 2, Swish)))).Params())
	weights := ones(Size(params))
	Initialize(weights, params, rand.New(rand.NewPCG(5, 5)))
	for i, want := range [][2]float32{{-0.2, 0.2}, {-0.2, 0.2}, {0.5, 0.5}, {0, 0.1}, {}, {}, {}} {
		values := weights[Size(params[:i]):][:params[i].Size()]
		low, high := slices.Min(values), slices.Max(values)
		if low < want[0] || high > want[1] || high-low < 0.8*(want[1]-want[0]) {
			t.Errorf("array %d spans [%g, %g], want %v", i, low, high, want)
		}
	}
	if last := params[len(params)-1]; last.Name != "z.d.beta" || !last.Common {
		t.Errorf("the last array is %+v", last)
	}
}

func transposed(m kernels.Matrix) kernels.Matrix {
	t := newMatrix(m.Cols, m.Rows)
	kernels.Transpose(t, m)
	return t
}
