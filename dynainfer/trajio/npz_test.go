package trajio

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestArraysRoundTrip(t *testing.T) {
	want := dynainfer.Arrays{
		"param/w": {Shape: []int{2, 3}, Data: []float32{1, 2, 3, 4, 5, 6}},
		"scalar":  {Data: []float64{0.1}},
		"empty":   {Shape: []int{0, 2}, Data: []int64{}},
		"meta":    {Shape: []int{2}, Data: []uint8("{}")},
		"names":   {Shape: []int{2}, Data: []string{"Žofie", ""}},
		"long":    {Shape: []int{3*chunk + 1}, Data: append(make([]int64, 3*chunk), 1<<62+1)},
	}
	var files [2][]byte
	for i := range files {
		path := filepath.Join(t.TempDir(), "new", "a.npz")
		check(t, WriteArrays(path, want))
		got, err := ReadArrays(path)
		check(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("read back %.200v", got)
		}
		files[i], err = os.ReadFile(path)
		check(t, err)
	}
	if !bytes.Equal(files[0], files[1]) {
		t.Error("the same arrays gave different bytes")
	}
}
