package trajio

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused demands a one-line error with all the given parts.
func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %q, want it to have %q", err, part)
		}
	}
}

// same compares as text, so that NaN equals NaN and nil equals empty.
func same(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func tempFile[T string | []byte](t testing.TB, name string, content T) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o666))
	return path
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func readText(t *testing.T, o Options, table string) (*dynainfer.Dataset, *Layout) {
	t.Helper()
	d, l, err := Read(o, tempFile(t, "data.csv", table))
	check(t, err)
	return d, l
}

// npyBytes writes an array as NumPy does, apart from this package's writer.
func npyBytes(descr string, fortran bool, shape string, values any) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, map[bool]string{true: "True", false: "False"}[fortran], shape)
	var order binary.ByteOrder = binary.LittleEndian
	if descr[0] == '>' {
		order = binary.BigEndian
	}
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	file, _ = binary.Append(file, order, values)
	return file
}

func zipBytes(arrays map[string][]byte) []byte {
	var file bytes.Buffer
	z := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		w, _ := z.CreateHeader(&zip.FileHeader{Name: name + ".npy"})
		_, _ = w.Write(arrays[name])
	}
	_ = z.Close()
	return file.Bytes()
}

// decays has two channels that decay at one of two pairs of rates.
func decays(n int) *dynainfer.Dataset {
	d := &dynainfer.Dataset{Channels: []string{"x", "y"}}
	for i := range n {
		tr := dynainfer.Trajectory{ID: "run " + strconv.Itoa(i), Label: strconv.Itoa(i % 2)}
		rate := 0.2 + 0.4*float64(i%2)
		for k := range 12 {
			t := 0.25 * float64(k)
			tr.Times = append(tr.Times, t)
			tr.States = append(tr.States, (2+math.Sin(float64(i)))*math.Exp(-rate*t), (2+math.Cos(float64(3*i)))*math.Exp(-2*rate*t))
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}
