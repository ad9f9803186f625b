package trajio

import (
	"archive/zip"
	"bytes"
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
