package trajio

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// readsSoundly demands an error, or data that is valid and can be written.
func readsSoundly(t *testing.T, o Options, file []byte) {
	o.Stdin = bytes.NewReader(file)
	if batches, err := inSmallBatches(nil, o, 16, "-"); err == nil {
		check(t, joined(batches).Validate())
	}
	o.Stdin = bytes.NewReader(file)
	d, l, err := Read(o, "-")
	if err != nil {
		return
	}
	check(t, d.Validate())
	check(t, WriteAssignments(io.Discard, d, []string{"0"}, make([]dynainfer.Assignment, len(d.Trajectories))))
	if l.String() == "" || l.FormatTime(d.Trajectories[0].Times[0]) == "" {
		t.Errorf("layout %+v has no text", l)
	}
}

func FuzzTable(f *testing.F) {
	for i, table := range slices.Sorted(maps.Values(spellings)) {
		f.Add([]byte(table), uint8(i/8))
	}
	f.Add([]byte("id,date,x\na,13/01/2024 1:00 PM,1\na,14/01/2024,3\n"), uint8(0))
	f.Add([]byte("t x u\n0:01:00 1 2\n0:02:00 5 NA\n"), uint8(3))
	for _, table := range slices.Sorted(maps.Values(plates())) {
		f.Add([]byte(table), uint8(0))
		f.Add([]byte(table), uint8(4))
	}
	f.Add([]byte("id,t,x\na,-1 days +23:30:00,1\na,1h 2.5e1 min,3\nb,11:59 PM,2\nb,1.02:03:04,2\n"), uint8(0))
	options := []Options{{}, {DT: 0.5}, {ID: []string{"id", "env"}, Decimal: "comma"}, {State: []string{"x"}, Input: []string{"u"}, Dates: "mdy", Pin: "file"}, {Wide: WideEither}, {Wide: WideRows}}
	f.Fuzz(func(t *testing.T, file []byte, choice uint8) {
		readsSoundly(t, options[int(choice)%len(options)], file)
	})
}

// FuzzArrays packs the arrays itself, since a mutated archive rarely passes its checksum.
func FuzzArrays(f *testing.F) {
	x, times := npyBytes("<f4", false, "(2, 2, 1)", []float32{1, 2, 3, 4}), npyBytes(">i2", false, "(2,)", []int16{0, 1})
	f.Add(x, times, npyBytes("<U1", false, "(2,)", []rune("aŽ")), uint8(0))
	f.Add(npyBytes("|u1", true, "(1, 2, 2, 1, 4)", make([]uint8, 16)), npyBytes("<M8[s]", false, "(2,)", []int64{0, 9}), x, uint8(5))
	f.Add(zipBytes(map[string][]byte{"x": x, "t": times}), times, x, uint8(2))
	f.Fuzz(func(t *testing.T, x, times, other []byte, choice uint8) {
		readsSoundly(t, Options{}, x)
		file := zipBytes(map[string][]byte{[]string{"x", "X"}[choice%2]: x, "t": times, []string{"env", "u", "id", "channels", "dose"}[choice/2%5]: other})
		readsSoundly(t, Options{}, file)
		if arrays, err := readArrays(bytes.NewReader(file), int64(len(file))); err == nil {
			check(t, writeArrays(io.Discard, arrays))
		}
	})
}

// FuzzModel replaces a model's description and one of its arrays, and uses whatever loads.
func FuzzModel(f *testing.F) {
	d := decays(4)
	var models []dynainfer.Arrays
	for i, s := range []dynainfer.Settings{{Net: "poly", Degree: 1}, {Net: "mlp", Width: 4, Model: dynainfer.LEADS}} {
		s.Envs, s.Steps, s.Hidden, s.Threads = 2, 2, dynainfer.None, 1
		result, err := dynainfer.Fit(context.Background(), d, s)
		check(f, err)
		(&Layout{Time: "t"}).Store(result.Model)
		arrays := result.Model.Arrays()
		models = append(models, arrays)
		for k, name := range slices.Sorted(maps.Keys(arrays)) {
			var file bytes.Buffer
			check(f, writeArray(&file, arrays[name]))
			f.Add(uint8(i), arrays["meta"].Data.([]uint8), uint8(k), file.Bytes())
		}
	}
	f.Fuzz(func(t *testing.T, model uint8, meta []byte, which uint8, array []byte) {
		arrays := maps.Clone(models[int(model)%len(models)])
		if a, err := openArray(bytes.NewReader(array), int64(len(array))); err == nil {
			if data, err := readNatural(a); err == nil {
				arrays[slices.Sorted(maps.Keys(arrays))[int(which)%len(arrays)]] = dynainfer.Array{Shape: a.shape, Data: data}
			}
		}
		arrays["meta"] = vector(meta)
		m, err := dynainfer.FromArrays(arrays, nil)
		if err != nil {
			return
		}
		_, _, _ = ReadFor(m, Options{Stdin: bytes.NewReader([]byte(clean))}, "-")
		forecasts, err := m.Forecast(context.Background(), decays(1), dynainfer.Query{Threads: 1})
		if err == nil && slices.ContainsFunc(forecasts[0].States, math.IsNaN) {
			t.Error("a model that loaded forecasts NaN")
		}
	})
}

// TestEditedTablesReadSoundly changes whole cells and rows, which reaches further than changing bytes.
func TestEditedTablesReadSoundly(t *testing.T) {
	tables := slices.Concat(slices.Sorted(maps.Values(spellings)), slices.Sorted(maps.Values(plates())), []string{
		"OD\n" + plates()["columns"] + "\nGFP\n" + plates()["columns"], "OD\n" + plates()["rows"] + "\nGFP\n" + plates()["rows"], clean + "\n" + replaced("id,", "n,"),
	})
	words := []string{"", "", "\n", "\n\n", ",", "A1", "Time", "well", "id", "date", "env", "Total", "0", "7", "1,5", "23:00", "2 h", "x_1", "2024-01-02", "NA", `"`, "#"}
	options := []Options{{}, {}, {DT: 1}, {Wide: WideEither}, {Wide: WideRows}, {Wide: WideColumns, DT: 1}, {Wide: WideColumns, ID: []string{"id"}, Input: []string{"y"}},
		{Wide: WideRows, ID: []string{"well"}, Label: "env"}, {Map: tempFile(t, "map.csv", "id,env,site\nA1,p,n\na,p,s\n")}}
	random := rand.New(rand.NewPCG(7, 8))
	for range 2000 {
		rows := mapped(strings.Split(tables[random.IntN(len(tables))], "\n"), func(row string) []string { return strings.Split(row, ",") })
		for range 1 + random.IntN(4) {
			row, other := random.IntN(len(rows)), random.IntN(len(rows))
			switch random.IntN(6) {
			case 0:
				rows = slices.Insert(rows, other, slices.Clone(rows[row]))
			case 1:
				rows[row] = []string{""}
			default:
				rows[row][random.IntN(len(rows[row]))] = words[random.IntN(len(words))]
			}
		}
		table := strings.Join(mapped(rows, func(row []string) string { return strings.Join(row, ",") }), "\n")
		readsSoundly(t, options[random.IntN(len(options))], []byte(table))
	}
}
