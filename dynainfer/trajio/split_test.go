package trajio

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestSplitterReadsWhatEncodingCSVWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, delimiter := range []byte(",;\t|") {
		var rows [][]string
		for range 500 {
			row := make([]string, 2+random.IntN(4))
			for i := range row {
				for range random.IntN(12) {
					row[i] += []string{"a", "12", " ", ",", ";", "\t", "|", `"`, "\n", "é", "-"}[random.IntN(11)]
				}
			}
			rows = append(rows, row)
		}
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rune(delimiter)
		check(t, w.WriteAll(rows))
		s := newSplitter(text.String(), delimiter, 0)
		for _, row := range rows {
			same(t, fmt.Sprintf("%q", s.cells()), fmt.Sprintf("%q", mapped(row, strings.TrimSpace)))
		}
		same(t, s.line, strings.Count(text.String(), "\n"))
	}
}

func TestDecimalsHaveTheBitsOfStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	// Ties between two floats, and their neighbours.
	cells := []string{"9007199254740993", "9007199254740993.0", "9007199254740993.001", "4503599627370497.5", "4503599627370496.5", "-0.0", "5.", "0.000000000000000000000000001"}
	for range 100_000 {
		digits := strconv.FormatUint(random.Uint64N(1e19)>>random.IntN(64), 10)
		digits = strings.Repeat("0", random.IntN(8)) + digits
		at := 1 + random.IntN(len(digits))
		cells = append(cells, "-"[:random.IntN(2)]+digits[:at]+"."+digits[at:], strconv.FormatFloat(1+random.Float64(), 'f', -1, 64))
	}
	for _, cell := range cells {
		want, err := strconv.ParseFloat(cell, 64)
		check(t, err)
		if got, ok := parseDecimal(cell, '.'); !ok || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s: got %v, %v", cell, got, ok)
		}
	}
	for _, cell := range []string{"", "-", ".", "1.2.3", "1,5", "1.2345678:", "1.234/5678", "1.2345\xb678", "1e5", "123456789012345678901", "0.0000000000000000000000000001"} {
		if got, ok := parseDecimal(cell, '.'); ok {
			t.Errorf("%q was read as %v", cell, got)
		}
	}
}

func TestThousandsSeparatorsMustBeAlike(t *testing.T) {
	d, _ := readText(t, Options{}, "t;x\n0;1 520,000\n1;2 000,500\n")
	same(t, d.Trajectories[0].States, []float64{1520, 2000.5})
	for cell, want := range map[string]float64{"1,234,567.5": 1234567.5, "-1'234": -1234, "1,234 567": nan, "1,23": nan, "0,123": nan, "1234,567": nan, "1.5e3": 1500} {
		got, ok := parseNumber(cell, '.')
		if ok == math.IsNaN(want) || ok && got != want {
			t.Errorf("%q: got %v, %v", cell, got, ok)
		}
	}
}
