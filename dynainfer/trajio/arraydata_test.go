package trajio

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

type files = map[string][]byte

var (
	nan         = math.NaN()
	plainStates = npyBytes("<f4", false, "(2, 3, 1)", []float32{1, 2, 3, 4, 5, 6})
	plainTimes  = npyBytes("<f8", false, "(3,)", []float64{0, 1, 2})
	plainLabels = npyBytes("<i8", false, "(2,)", []int64{0, 1})
)

func TestArrayFormsGiveTheSameData(t *testing.T) {
	want := []dynainfer.Trajectory{
		{ID: "0", Times: []float64{0, 1, 2}, States: []float64{1, 2, 3}, Label: "0"},
		{ID: "1", Times: []float64{0, 1, 2}, States: []float64{4, 5, 6}, Label: "1"},
	}
	for name, arrays := range map[string]files{
		"plain":       {},
		"big-endian":  {"x": npyBytes(">i2", false, "(2, 3, 1)", []int16{1, 2, 3, 4, 5, 6})},
		"half":        {"t": npyBytes("<f2", false, "(3,)", []uint16{0, 0x3c00, 0x4000})},
		"Fortran":     {"x": npyBytes("<f8", true, "(2, 3, 1)", []float64{1, 4, 2, 5, 3, 6})},
		"datetime64":  {"t": npyBytes("<M8[ms]", false, "(3,)", []int64{0, 1000, 2000})},
		"text labels": {"env": npyBytes(">U2", false, "(2,)", []rune("0\x001\x00"))},
		"byte labels": {"env": npyBytes("|S1", false, "(2,)", []byte("01"))},
		"extra":       {"notes": npyBytes("|O", false, "(2,)", []byte("pickle"))},
		"padded": {
			"x": npyBytes("<f8", false, "(2, 4, 1)", []float64{1, 2, 3, nan, 4, 5, 6, nan}),
			"t": npyBytes("<f8", false, "(2, 4)", []float64{0, 1, 2, nan, 0, 1, 2, 3}),
		},
		"by environment": {"X": npyBytes("<f8", false, "(2, 2, 3, 1)", []float64{1, 2, 3, nan, nan, nan, 4, 5, 6, nan, nan, nan})},
	} {
		t.Run(name, func(t *testing.T) {
			for key, plain := range (files{"x": plainStates, "t": plainTimes, "env": plainLabels}) {
				if arrays[key] == nil && (arrays["X"] == nil || key == "t") {
					arrays[key] = plain
				}
			}
			d, _, err := Read(Options{Stdin: bytes.NewReader(zipBytes(arrays))}, "-")
			check(t, err)
			same(t, d.Trajectories, want)
		})
	}
}

func TestHeadersOfOtherWriters(t *testing.T) {
	values := plainStates[len(plainStates)-24:]
	for _, c := range []struct {
		version byte
		header  string
	}{
		{1, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3, 1)}"},
		{1, `{"shape":(2,3,1,),"fortran_order":False,"descr":"<f4"}` + "\n"},
		{1, "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L, 1L), }  \n"},
		{2, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3, 1), }\n"},
		{3, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3, 1), }\n"},
	} {
		length := []byte{byte(len(c.header)), 0, 0, 0}[:min(2*c.version, 4)]
		d, err := Load(tempFile(t, "x.npy", slices.Concat([]byte(npyMagic), []byte{c.version, 0}, length, []byte(c.header), values)))
		check(t, err)
		same(t, d.Trajectories[1].States, []float64{4, 5, 6})
	}
}

func TestRareTypes(t *testing.T) {
	const padding = 0x00007ffd12340000 // what NumPy leaves after an x87 value
	for _, c := range []struct {
		descr  string
		stored any
		want   []float64
	}{
		{"<f2", []uint16{0x0001, 0x83ff, 0x7e00}, []float64{0x1p-24, -1023 * 0x1p-24, nan}},
		{"<f16", []uint64{0, padding, 0xc000 << 48, padding | 0xbffe, 0xc000 << 48, padding | 0x7fff}, []float64{0, -0.75, nan}},
		{"<f12", []uint32{0, 0, 0, 0, 0xa000 << 16, 0x4001, 1 << 11, 1 << 31, 0x3fff}, []float64{0, 5, 1 + 0x1p-52}},
		{"<f16", []uint64{0, 0, 0, 0xbffe8 << 44, 1 << 60, 0x3fff << 48}, []float64{0, -0.75, 1 + 0x1p-52}},
		{">f16", []uint64{0x40014 << 44, 0, 0x7fff8 << 44, 0, 0, 0}, []float64{5, nan, 0}},
		{"<M8[M]", []int64{-1, 601, 602}, []float64{-31 * 86400, 1580515200, 1580515200 + 29*86400}},
		{"<M8[Y]", []int64{0, 1, 50}, []float64{0, 365 * 86400, 1577836800}},
		{"<M8[15m]", []int64{0, 2, math.MinInt64}, []float64{0, 1800, nan}},
		{"<m8[Y]", []int64{0, 1, 2}, []float64{0, 31556952, 2 * 31556952}},
		{"<m8[10ps]", []int64{0, 1, 2}, []float64{0, 1e-11, 2e-11}},
	} {
		d, err := Load(tempFile(t, "x.npy", npyBytes(c.descr, false, "(1, 1, 3)", c.stored)))
		check(t, err)
		same(t, d.Trajectories[0].States, c.want)
	}
}

func TestPickledArraysAreSkippedUnlessNeeded(t *testing.T) {
	pickled := npyBytes("|O", false, "(2,)", []byte("pickle"))
	path := tempFile(t, "data.npz", zipBytes(files{"x": plainStates, "t": plainTimes, "env": pickled, "id": pickled, "channels": pickled}))
	d, l, err := Read(Options{}, path)
	check(t, err)
	same(t, d.Trajectories[1], dynainfer.Trajectory{ID: "1", Times: []float64{0, 1, 2}, States: []float64{4, 5, 6}})
	same(t, l.Skipped, []string{"channels (pickled, so never loaded)", "env (pickled, so never loaded)", "id (pickled, so never loaded)"})
	_, _, err = Read(Options{Label: "env"}, path)
	refused(t, err, `"env"`, "pickled")
}

func TestChannelsFirstIsRefused(t *testing.T) {
	x := npyBytes("|u1", false, "(4, 2, 30)", make([]uint8, 240))
	counting := make([]uint8, 30)
	for k := range counting {
		counting[k] = uint8(k)
	}
	for _, file := range [][]byte{x, zipBytes(files{"x": x, "t": npyBytes("|u1", false, "(30,)", counting)})} {
		_, err := Load(tempFile(t, "data", file))
		refused(t, err, "axes", "swapaxes(x, 1, 2)")
	}
	d, err := Load(tempFile(t, "data", zipBytes(files{"x": x, "t": npyBytes("|u1", false, "(2,)", counting[:2])})))
	check(t, err)
	same(t, len(d.Channels), 30)
}

// quickModel is fitted to a file, and remembers its layout.
func quickModel(t *testing.T, o Options, path string) *dynainfer.Model {
	t.Helper()
	d, l, err := Read(o, path)
	check(t, err)
	result, err := dynainfer.Fit(t.Context(), d, dynainfer.Settings{Net: "poly", Degree: 1, Envs: 1, Steps: 1, Hidden: dynainfer.None, Threads: 1})
	check(t, err)
	l.Store(result.Model)
	return result.Model
}

func TestBareArrayTakesTheModelsStep(t *testing.T) {
	bare := tempFile(t, "x.npy", plainStates)
	for step, times := range map[float64][]any{
		0.25: {0, 0.25, 0.5}, 1800: {"0:00", "0:30", "1:00"}, 86400: {"2024-01-01", "2024-01-02", "2024-01-03"},
	} {
		m := quickModel(t, Options{}, tempFile(t, "train.csv", fmt.Sprintf("t,x\n%v,8\n%v,4\n%v,2\n", times...)))
		d, _, err := ReadFor(m, Options{}, bare)
		check(t, err)
		same(t, d.Trajectories[0].Times, []float64{0, step, 2 * step})
		d, _, err = ReadFor(m, Options{DT: 3}, bare)
		check(t, err)
		same(t, d.Trajectories[0].Times, []float64{0, 3, 6})
		_, _, err = ReadFor(m, Options{}, tempFile(t, "x.npy", npyBytes("|u1", false, "(1, 1, 3)", []uint8{1, 2, 3})))
		refused(t, err, "axes")
	}
}

func TestBareArrayAndChosenChannels(t *testing.T) {
	path := tempFile(t, "x.npy", npyBytes("|u1", false, "(1, 2, 3)", []uint8{1, 2, 3, 4, 5, 6}))
	d, _, err := Read(Options{DT: 0.5, State: []string{"x2"}, Input: []string{"x0"}}, path)
	check(t, err)
	same(t, d.Trajectories[0], dynainfer.Trajectory{ID: "0", Times: []float64{0, 0.5}, States: []float64{3, 6}, Inputs: []float64{1, 4}})
	d, err = Load(path)
	check(t, err)
	same(t, d.Trajectories[0].Times, []float64{0, 1})
}

func TestArrayErrorsNameTheCause(t *testing.T) {
	whole := zipBytes(files{"x": plainStates, "t": plainTimes})
	flipped := slices.Clone(whole)
	flipped[bytes.Index(whole, plainStates)+len(plainStates)-1] ^= 1
	with := func(key string, array []byte) []byte {
		arrays := files{"x": plainStates, "t": plainTimes}
		arrays[key] = array
		return zipBytes(arrays)
	}
	for want, file := range map[string][]byte{
		"truncated":              whole[:len(whole)/2],
		"checksum":               flipped,
		`no array "x"`:           zipBytes(files{"y": plainStates}),
		"--dt":                   zipBytes(files{"x": plainStates}),
		"pickled":                with("x", npyBytes("|O", false, "(2,)", []byte("pickle"))),
		`"<c8" is not supported`: with("x", npyBytes("<c8", false, "(1, 1, 1)", []float32{1, 2})),
		"[trajectory, time":      with("x", plainTimes),
		"3 time samples":         with("t", plainLabels),
		"must increase":          with("t", npyBytes("<f8", false, "(3,)", []float64{0, 2, 1})),
		`array "env"`:            with("env", plainTimes),
		`array "u"`:              with("u", plainTimes),
		"malformed":              with("x", []byte("\x93NUMPY\x01\x00\x04\x00{}  ")),
		"repeated":               with("id", npyBytes("<i8", false, "(2,)", []int64{7, 7})),
		"more data":              append(slices.Clone(plainStates), plainStates...),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Load(tempFile(t, "data.npz", file))
			refused(t, err, "data.npz: ", want)
		})
	}
}

func TestHugeClaimsTakeNoMemory(t *testing.T) {
	lying := func(size uint64) []byte {
		var file bytes.Buffer
		z := zip.NewWriter(&file)
		_, err := z.CreateRaw(&zip.FileHeader{Name: "x.npy", Method: zip.Deflate, UncompressedSize64: size})
		check(t, err)
		check(t, z.Close())
		return file.Bytes()
	}
	for want, file := range map[string][]byte{
		"too large":        npyBytes("<f8", false, "(1000000, 1000000, 2)", []byte{}),
		"is too large":     npyBytes("<f8", false, "(4294967296, 4294967296, 0)", []byte{}),
		"needs 8000000000": npyBytes("<f8", false, "(1000, 1000, 1000)", []byte{}),
		"header has":       []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"),
		"unpacks to":       lying(1 << 42),
		"claims more":      lying(1 << 32),
	} {
		path := tempFile(t, "data", file)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Load(path)
		runtime.ReadMemStats(&after)
		refused(t, err, want)
		if taken := after.TotalAlloc - before.TotalAlloc; taken > 1<<20 {
			t.Errorf("%s: took %d bytes", want, taken)
		}
	}
}
