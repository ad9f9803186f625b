package cluster

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

func inverse(t *testing.T, m mat.Matrix) *mat.Dense {
	var out mat.Dense
	if err := out.Inverse(m); err != nil {
		t.Fatal(err)
	}
	return &out
}

// onLine returns codes of length 1 and of unit curvature.
func onLine(points ...float64) []Quadratic {
	return num.Map(points, func(v float64) Quadratic { return Centred(Square{1}, []float64{v}) })
}

func TestMergingTakesTheLeastWardCost(t *testing.T) {
	const count = 9
	rng := num.Stream(1, 0)
	codes := num.Map(num.UpTo(2*count), func(int) Quadratic {
		tilt := rng.Float64() - 0.5
		return Centred(Square{1 + rng.ExpFloat64(), tilt, tilt, 1 + rng.ExpFloat64()}, []float64{rng.NormFloat64(), rng.NormFloat64()})
	})
	// estimate returns a label's code and its covariance.
	estimate := func(labels []int, label int) (*mat.VecDense, *mat.Dense) {
		h, b := mat.NewDense(2, 2, nil), mat.NewVecDense(2, nil)
		for i, q := range codes {
			if labels[i] == label {
				h.Add(h, mat.NewDense(2, 2, q.H))
				b.AddVec(b, mat.NewVecDense(2, q.B))
			}
		}
		var code mat.VecDense
		code.MulVec(inverse(t, h), b)
		return &code, inverse(t, h)
	}
	for _, pinned := range []int{0, 3} {
		p := NewPartition(num.Map(num.UpTo(len(codes)), func(i int) int { return i % count }), count, pinned, codes)
		for p.Count() > max(1, pinned) {
			pair, least := [2]int{}, math.Inf(1)
			for a, centre := range p.Centres() {
				code, doubt := estimate(p.Labels, a)
				coretest.Close(t, "a centre", centre, code.RawVector().Data, 1e-10)
				for b := 0; a >= pinned && b < a; b++ {
					apart, both := estimate(p.Labels, b)
					apart.SubVec(apart, code)
					both.Add(both, doubt)
					if cost := mat.Inner(apart, inverse(t, both), apart); cost < least {
						pair, least = [2]int{a, b}, cost
					}
				}
			}
			a, b, cost := p.Cheapest()
			if coretest.Near(t, "the cost", cost, least, 1e-9); pair != [2]int{a, b} {
				t.Fatalf("at %d labels it joins %d and %d, not %v", p.Count(), a, b, pair)
			}
			p.Join(a, b)
		}
		if want := NewPartition(p.Labels, p.Count(), 0, codes).Sizes; !slices.Equal(p.Labels[:pinned], num.UpTo(pinned)) || !slices.Equal(p.Sizes, want) {
			t.Errorf("the labels %v have the sizes %v", p.Labels, p.Sizes)
		}
	}
}

func TestReassigningKeepsPinsGroupsAndEveryLabel(t *testing.T) {
	p := NewPartition([]int{0, 0, 0, 0, 1, 1, 1, 2, 2, 1, 1}, 3, 0, onLine(0, 0, 9, 9, 10, 10, 10, 0, 40, 0, 16))
	units := coretest.Singles(9)
	units[3].Pinned = true
	units = append(units, units[0])
	units[9].Members = []int{9, 10}
	// The centres are 4.5, 9.2 and 20.
	if want := []int{0, 0, 1, 0, 1, 1, 1, 0, 2, 1, 1}; !p.Reassign(units) || !slices.Equal(p.Labels, want) {
		t.Errorf("the labels are %v, want %v", p.Labels, want)
	}
	coretest.Close(t, "the centres", slices.Concat(p.Centres()...), []float64{9.0 / 4, 55.0 / 6, 40}, 1e-12)

	p = NewPartition([]int{0, 0, 1, 2}, 3, 0, onLine(0, 10, 0, 10))
	if p.Reassign(coretest.Singles(4)); !slices.Equal(p.Labels, []int{1, 0, 1, 2}) {
		t.Errorf("the last member of a label left it: %v", p.Labels)
	}
}
