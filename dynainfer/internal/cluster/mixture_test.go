package cluster

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/coretest"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// scattered draws codes about the centres in turn, and measures each with unit variance.
func scattered(n int, deviation float64, centres ...[2]float64) (codes []Quadratic, labels []int) {
	rng := num.Stream(1, 0)
	for i := range n {
		label, along := i%len(centres), deviation*rng.NormFloat64()
		point := []float64{centres[label][0] + along + rng.NormFloat64(), centres[label][1] + along/2 + deviation*rng.NormFloat64() + rng.NormFloat64()}
		codes, labels = append(codes, Centred(Square{1, 0, 0, 1}, point)), append(labels, label)
	}
	return codes, labels
}

var corners = [][2]float64{{0, 0}, {60, 0}, {0, 60}}

func TestTheMixturesScatterIsThatOfAnAnalysisOfVariance(t *testing.T) {
	const n, groups = 60, 3
	codes, labels := scattered(n, 3, corners...)
	m := NewMixture(codes)
	want := mat.NewDense(2, 2, plus(make(Square, 4), -1, m.doubts[0]))
	for i, q := range codes {
		off := mat.NewVecDense(2, slices.Clone(q.B))
		for j := labels[i]; j < n; j += groups {
			off.AddScaledVec(off, -1.0*groups/n, mat.NewVecDense(2, codes[j].B))
		}
		want.RankOne(want, 1.0/(n-groups), off, off)
	}
	scatter, _ := m.Fit(labels, groups)
	coretest.Close(t, "the scatter", scatter, want.RawMatrix().Data, 1e-3)
}

func TestTheMixturesScoreIsTheMarginalLikelihood(t *testing.T) {
	const n, groups = 30, 3
	codes, labels := scattered(n, 3, corners...)
	for i := range codes {
		codes[i].Add(float64(i%4), codes[i]) // some are known better than others
	}
	m := NewMixture(codes)
	scatter, score := m.Fit(labels, groups)

	// With the centres integrated out, the points of one label are correlated.
	covariance, off := mat.NewDense(2*n, 2*n, nil), mat.NewVecDense(2*n, nil)
	for row := range 2 * n {
		off.SetVec(row, m.points[row/2][row%2]-m.mean[row%2])
		for col := range 2 * n {
			entry := row%2*2 + col%2
			if row/2 == col/2 {
				covariance.Set(row, col, m.doubts[row/2][entry]+scatter[entry]+m.spread[entry])
			} else if labels[row/2] == labels[col/2] {
				covariance.Set(row, col, m.spread[entry])
			}
		}
	}
	logDet, _ := mat.LogDet(covariance)
	ofLabels := 2*n*math.Log(groups) + (groups-1)*math.Log(n) - 2*math.Log(3*2*1)
	coretest.Near(t, "the score", score.Total(), mat.Inner(off, inverse(t, covariance), off)+logDet+ofLabels, 1e-6)
}

func TestCoarseningKeepsGroupsAndJoinsSlicesOfOne(t *testing.T) {
	for groups := 1; groups <= len(corners); groups++ {
		codes, truth := scattered(30*groups, 3, corners[:groups]...)
		halves := make([]int, len(codes))
		for i, q := range codes {
			if halves[i] = truth[i]; q.B[0] > corners[truth[i]][0] {
				halves[i] += groups
			}
		}
		levels, scores := NewMixture(codes).Coarsen(halves, 2*groups, 0, coretest.Singles(len(codes)))
		if best := scores.Best(); best != groups || !slices.Equal(levels[best], truth) {
			t.Errorf("%d groups give %d: %v", groups, best, levels[best])
		}
	}
}
