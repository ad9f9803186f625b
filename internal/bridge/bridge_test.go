package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/report"
)

// The tests in python/tests use every operation. These hold what they cannot see.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// decays is a request with a table of two environments, and labels that say nothing.
func decays(settings map[string]string) *request {
	var ids []int64
	var times, values []float64
	for i := range 8 {
		for k := range 12 {
			ids, times = append(ids, int64(i)), append(times, float64(k))
			values = append(values, (1+float64(i)/8)*math.Exp(-0.1*float64(k*(1+i%2))))
		}
	}
	return &request{
		Op: "fit", Settings: settings, Title: "decays",
		Data:   source{Columns: []column{{Name: "id"}, {Name: "t"}, {Name: "x"}}, Label: &facts{All: strings.Split("aaaaaaaa", "")}},
		arrays: dynainfer.Arrays{"data/0": vector(ids), "data/1": vector(times), "data/2": vector(values)},
	}
}

func TestFilesMadeLaterAreThoseOfTheFit(t *testing.T) {
	s, r := &server{out: bufio.NewWriter(io.Discard)}, decays(nil)
	fitted := must(s.learn(t.Context(), r))
	for name, array := range fitted.arrays {
		r.arrays[name] = array
	}
	later := must(s.files(t.Context(), r)).arrays

	d, l, _ := r.read(nil)
	result := must(dynainfer.Fit(t.Context(), d, dynainfer.Settings{}))
	var summary trajio.Summary
	if err := json.Unmarshal(fitted.head["summary"].(json.RawMessage), &summary); err != nil || result.ARI == nil || *result.ARI != 0 {
		t.Fatalf("the ARI is %v: %v", result.ARI, err)
	}
	result.Seconds, result.Model.Notes = summary.Seconds, map[string]string{"title": r.Title}
	for name, want := range must(trajio.NewRunFiles(d, l, result, func(w io.Writer) error { return report.Write(t.Context(), w, r.Title, d, l, result) })) {
		if !bytes.Equal(valuesOf[uint8](later, "file/"+name), want) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestFramesKeepTheirArrays(t *testing.T) {
	long := make([]float64, 3*chunk+1)
	long[3*chunk] = 7
	want := dynainfer.Arrays{
		"a": vector(long), "b": {Shape: []int{}, Data: []int64{-1}}, "c": {Shape: []int{2, 0}, Data: []float32{}}, "d": vector([]uint8("text")),
	}
	var wire bytes.Buffer
	if err := writeFrame(bufio.NewWriter(&wire), "head", want); err != nil {
		t.Fatal(err)
	}
	if _, _, err := readFrame[string](bytes.NewReader(wire.Bytes()[:wire.Len()-4])); err == nil {
		t.Error("a frame that was cut short was read")
	}
	if head, got, err := readFrame[string](&wire); err != nil || head != "head" || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q and other arrays: %v", head, err)
	}
}

func TestOtherInputIsRefused(t *testing.T) {
	const huge = `{"arrays": [{"name": "x", "type": "<f8", "shape": [65536, 65536, 65536, 65536]}]}`
	for _, input := range []string{"id,t,x\n0,0,1\n", fmt.Sprintf("%c\x00\x00\x00%s", len(huge), huge)} {
		if err := Serve(t.Context(), strings.NewReader(input), io.Discard, error.Error); err == nil {
			t.Errorf("%q was accepted", input)
		}
	}
}

func TestServingEndsWithItsInputDuringAFit(t *testing.T) {
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	defer replies.Close()
	ended := make(chan error)
	go func() { ended <- Serve(context.Background(), in, out, error.Error) }()
	r := decays(map[string]string{"preset": "paper-lv", "envs": "2", "steps": "100000000"})
	if err := writeFrame(bufio.NewWriter(requests), r, r.arrays); err != nil {
		t.Fatal(err)
	}
	if head, _, err := readFrame[map[string]any](replies); err != nil || head["progress"] == nil {
		t.Fatalf("the first frame is %v: %v", head, err)
	}
	requests.Close()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestTheCacheKeepsTheModelsLastUsed(t *testing.T) {
	a, s := newReply(), &server{}
	a.addModel(must(trajio.LoadModel("../../testdata/models/v1/poly.npz")))
	for i := range cachedModels + 1 {
		must(s.model(&request{Model: fmt.Sprint(i), arrays: a.arrays}))
		must(s.model(&request{Model: "0"}))
	}
	if _, err := s.model(&request{Model: "1"}); kindOf(err) != "model" || len(s.recent) != cachedModels {
		t.Errorf("%d models are kept, and the oldest gives %v", len(s.recent), err)
	}
}
