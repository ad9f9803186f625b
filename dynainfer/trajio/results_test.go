package trajio

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// randomForecasts returns forecasts of two channels with bands, of the given lengths.
func randomForecasts(lengths ...int) (*dynainfer.Dataset, []dynainfer.Forecast) {
	d, rng := &dynainfer.Dataset{Channels: []string{"a", "b,c"}}, rand.New(rand.NewPCG(1, 2))
	awkward := []string{"", "a,b", "a\tb", `"`, " a", "\u00a0", "a\nb", "a\rb", "=", "Ž"}
	var forecasts []dynainfer.Forecast
	for i, n := range lengths {
		d.Trajectories = append(d.Trajectories, dynainfer.Trajectory{ID: awkward[i%len(awkward)] + strconv.Itoa(i)})
		f := dynainfer.Forecast{Assignment: dynainfer.Assignment{Env: i % 2, Probability: rng.Float64()}, OutOfRange: i%3 == 0}
		for k := range n {
			f.Times = append(f.Times, float64(k+i/5%2)/4)
		}
		for range 2 * n {
			v := 3 * rng.Float64()
			f.States, f.Lower, f.Upper = append(f.States, v), append(f.Lower, v-0.1), append(f.Upper, v+0.1)
		}
		forecasts = append(forecasts, f)
	}
	return d, forecasts
}

func inBatches(d *dynainfer.Dataset, forecasts []dynainfer.Forecast, size int, last error) iter.Seq2[Answered[dynainfer.Forecast], error] {
	return func(yield func(Answered[dynainfer.Forecast], error) bool) {
		for from := 0; from < len(forecasts); from += size {
			part, to := *d, min(from+size, len(forecasts))
			part.Trajectories = d.Trajectories[from:to]
			if !yield(Answered[dynainfer.Forecast]{Batch{Data: &part}, forecasts[from:to]}, nil) {
				return
			}
		}
		if last != nil {
			yield(Answered[dynainfer.Forecast]{}, last)
		}
	}
}

var twoEnvs = []string{"wet", "dry, hot"}

// unevenLengths has trajectories that end within, at and far beyond a block of rows.
func unevenLengths() []int {
	const block = blockCells / 11
	return slices.Concat(slices.Repeat([]int{3}, 5), []int{block - 15, 2*block + 7, 1}, slices.Repeat([]int{20, 1, 33}, 10))
}

func TestTablesAreThoseOfPackageCSV(t *testing.T) {
	d, forecasts := randomForecasts(unevenLengths()...)
	records := [][]string{{"trajectory", "t", "a", "b,c", "a_lower", "a_upper", "b,c_lower", "b,c_upper", "env", "probability", "out_of_range"}}
	for i, f := range forecasts {
		for k, time := range f.Times {
			numbers := []float64{time, f.States[2*k], f.States[2*k+1], f.Lower[2*k], f.Upper[2*k], f.Lower[2*k+1], f.Upper[2*k+1]}
			records = append(records, slices.Concat([]string{CellText(d.Trajectories[i].ID)}, mapped(numbers, referenceDigits),
				[]string{twoEnvs[f.Env], strconv.FormatFloat(f.Probability, 'g', 7, 64), strconv.FormatBool(f.OutOfRange)}))
		}
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for name, delimiter := range map[string]rune{"f.csv": ',', "f.tsv": '\t'} {
		var want strings.Builder
		reference := csv.NewWriter(&want)
		reference.Comma = delimiter
		check(t, reference.WriteAll(records))
		for cores, size := range map[int]int{1: 7, 2: 1, 3: 1000, 8: 7} {
			runtime.GOMAXPROCS(cores)
			path := filepath.Join(t.TempDir(), name)
			check(t, SaveForecastBatches(path, twoEnvs, inBatches(d, forecasts, size, nil)))
			if textOf(t, path) != want.String() {
				t.Errorf("%s differs on %d cores, in batches of %d", name, cores, size)
			}
		}
	}
}

func shrinkSpools(t *testing.T) {
	old := spoolMemory
	spoolMemory = 1000
	t.Cleanup(func() { spoolMemory = old })
}

func TestArchiveOfBatchesIsPadded(t *testing.T) {
	shrinkSpools(t)
	d, forecasts := randomForecasts(unevenLengths()...)
	path := filepath.Join(t.TempDir(), "f.npz")
	check(t, SaveForecastBatches(path, twoEnvs, inBatches(d, forecasts, 4, nil)))
	same(t, listing(t, filepath.Dir(path)), []string{"f.npz"})
	arrays, err := ReadArrays(path)
	check(t, err)
	same(t, arrays["x"].Shape, []int{len(forecasts), slices.Max(unevenLengths()), 2})
	for i, f := range forecasts {
		for key, want := range map[string][]float64{"t": f.Times, "x": f.States, "lower": f.Lower, "upper": f.Upper} {
			all := arrays[key].Data.([]float64)
			row := all[i*len(all)/len(forecasts):][:len(all)/len(forecasts)]
			if !slices.Equal(row[:len(want)], want) || slices.ContainsFunc(row[len(want):], func(v float64) bool { return v <= 0 || v > 0 }) {
				t.Fatalf("row %d of %s is not its values and then NaN", i, key)
			}
		}
	}
}

func TestFaultyBatchLeavesNothingHalfWritten(t *testing.T) {
	shrinkSpools(t)
	d, forecasts := randomForecasts(unevenLengths()...)
	fault := errors.New("data.csv: row 9 is wrong")
	for _, name := range []string{"f.csv", "f.npz"} {
		path := tempFile(t, name, "old")
		same(t, SaveForecastBatches(path, twoEnvs, inBatches(d, forecasts, 4, fault)), fault)
		same(t, []any{textOf(t, path), listing(t, filepath.Dir(path))}, []any{"old", []string{name}})
	}
	var direct strings.Builder
	check(t, WriteForecasts(&direct, d, nil, twoEnvs, forecasts))
	spools := t.TempDir()
	for _, folder := range []string{spools, filepath.Join(spools, "absent")} {
		t.Setenv("TMPDIR", folder)
		for last, want := range map[error]string{nil: direct.String(), fault: ""} {
			var out strings.Builder
			err := WriteWhole(&out, func(w io.Writer) error { return WriteForecastBatches(w, twoEnvs, inBatches(d, forecasts, 4, last)) })
			if !errors.Is(err, last) || out.String() != want || len(listing(t, spools)) > 0 {
				t.Errorf("after %v: %d bytes, error %v, files %v", last, out.Len(), err, listing(t, spools))
			}
		}
	}
}

// failsOnce fails its third write alone.
type failsOnce struct{ writes int }

func (f *failsOnce) Write(p []byte) (int, error) {
	if f.writes++; f.writes == 3 {
		return 0, os.ErrClosed
	}
	return len(p), nil
}

func TestTableEndsAtItsFirstFailedWrite(t *testing.T) {
	d, forecasts := randomForecasts(unevenLengths()...)
	var w failsOnce
	same(t, []any{WriteForecasts(&w, d, nil, twoEnvs, forecasts), w.writes}, []any{os.ErrClosed, 3})
}

func BenchmarkWrite(b *testing.B) {
	d, forecasts := randomForecasts(slices.Repeat([]int{20}, 10_000)...)
	assignments := make([]dynainfer.Assignment, len(forecasts))
	for i, f := range forecasts {
		d.Trajectories[i] = dynainfer.Trajectory{ID: strconv.Itoa(i), Times: forecasts[0].Times, States: f.States}
		forecasts[i].Times = forecasts[0].Times
		assignments[i] = dynainfer.Assignment{Loss: f.Probability / 1e3, Margin: 1e3 * f.Probability, Probability: 1}
	}
	envs := []string{"0", "1"}
	for name, write := range map[string]func() error{
		"forecasts": func() error { return WriteForecasts(io.Discard, d, nil, envs, forecasts) },
		"labels":    func() error { return WriteAssignments(io.Discard, d, envs, assignments) },
		"data":      func() error { return writeDataset(io.Discard, ',', d) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check(b, write())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(forecasts)), "ns/trajectory")
		})
	}
}
