package model

import (
	"math"
	"testing"
)

func TestAMemoryHoldsThePast(t *testing.T) {
	const knots, step = 400, 0.02
	d := Delay{Order: 6, Time: 1.5}
	size := 1 + d.Order
	z, dts := make([]float32, (knots+1)*size), make([]float32, knots)
	wave := func(time float64) float64 { return math.Sin(3 * time) }
	for k := range knots {
		z[(k+1)*size], dts[k] = float32(wave(float64(k+1)*step)), step
	}
	d.Recall(z, dts)
	for k := knots / 2; k <= knots; k++ {
		if got, want := float64(z[k*size+1]), wave(float64(k)*step-d.Time); math.Abs(got-want) > 0.02 {
			t.Fatalf("knot %d recalls %v, want %v", k, got, want)
		}
	}
}
