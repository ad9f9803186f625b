package trajio

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func referenceDigits(v float64) string {
	if math.IsNaN(v) {
		return ""
	}
	format := byte('e')
	if size := math.Abs(v); size == 0 || size >= 1e-5 && size < 1e21 {
		format = 'f'
	}
	return strconv.FormatFloat(v, format, -1, 64)
}

func checkDigits(t *testing.T, v float64) {
	if got, want := string(AppendNumber([]byte("x"), v)), "x"+referenceDigits(v); got != want {
		t.Fatalf("%b gives %s, not %s", v, got, want)
	}
}

func TestDigitsAreThoseOfStrconv(t *testing.T) {
	around := func(v float64) {
		for _, near := range []float64{v, -v, math.Nextafter(v, 0), math.Nextafter(v, math.Inf(1))} {
			checkDigits(t, near)
		}
	}
	for _, v := range []float64{0, math.NaN(), math.Inf(1), math.MaxFloat64} {
		around(v)
	}
	for power := -80; power <= 80; power++ {
		around(math.Ldexp(1, power))
		around(math.Pow10(power))
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		around(math.Ldexp(1+rng.Float64(), rng.IntN(76)-20))
		around(float64(rng.Int64N(1<<rng.IntN(54))) / math.Pow10(rng.IntN(20))) // as people type them
		around(math.Ldexp(float64(rng.Int64N(1<<rng.IntN(54))), -rng.IntN(40))) // few bits, which make ties
	}
}

func BenchmarkDigits(b *testing.B) {
	rng, values := rand.New(rand.NewPCG(1, 2)), make([]float64, 1<<16)
	for i := range values {
		values[i] = 3 * rng.Float64()
	}
	for name, format := range map[string]func([]byte, float64) []byte{
		"ours":    AppendNumber,
		"strconv": func(text []byte, v float64) []byte { return strconv.AppendFloat(text, v, 'f', -1, 64) },
	} {
		b.Run(name, func(b *testing.B) {
			text := make([]byte, 0, 64)
			for i := 0; b.Loop(); i++ {
				format(text, values[i%len(values)])
			}
		})
	}
}
