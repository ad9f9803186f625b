package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

func TestPivotKeepsTheFastestRun(t *testing.T) {
	b := parseBenchmarks(`cpu: Some Chip
BenchmarkProduct/Mul/4x4x4/avx2-8   	 100	  20.0 ns/op	  6.4 GFLOP/s
BenchmarkProduct/Mul/4x4x4/avx2-8   	 100	  10.0 ns/op	 12.8 GFLOP/s
BenchmarkProduct/Mul/4x4x4/gonum    	 100	   128 ns/op	  1.0 GFLOP/s
BenchmarkVector/Sum/2048/avx2-8     	 100	  1234 ns/op
PASS
`)
	for unit, want := range map[string]string{
		"GFLOP/s": "[Benchmark avx2 gonum] [[Mul 4x4x4 12.8 1.00]]",
		"ns/op":   "[Benchmark avx2] [[Sum 2048 1234]]",
	} {
		if got := fmt.Sprint(b.pivot(unit)); got != want {
			t.Errorf("%s: got %s, want %s", unit, got, want)
		}
	}
}

func TestSpeedUpTakesEachStageFromItsFastestPeer(t *testing.T) {
	theirs := []timing{{Assign: 2, Update: 9}, {Assign: 7, Update: 4}, {}}
	if got := speedUp(timing{Assign: 1, Update: 1}, theirs); got != 3 {
		t.Errorf("got %g, want 3", got)
	}
}

func TestMultiplyAddsOfTheFirstRound(t *testing.T) {
	workloads, err := readWorkloads("../../testdata/peers/workloads.json")
	if err != nil {
		t.Fatal(err)
	}
	// Nine rollouts and one gradient of 36 trajectories, of 19 steps of 4 stages, through two networks.
	const want = (9 + 3) * 36 * 19 * 4 * 2 * (2*64 + 64*64 + 64*64 + 64*2)
	if got := workloads[0].multiplyAdds(); got != want {
		t.Errorf("got %g, want %d", got, want)
	}
}

func TestShareRightTakesEachEnvironmentsCommonestLabel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "labels.csv")
	if err := os.WriteFile(path, []byte("trajectory,env\n0,7\n1,3\n2,3\n3,5\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	if got, err := shareRight(path, []string{"a", "a", "a", "b"}); got != 0.75 || err != nil {
		t.Errorf("got %g, %v", got, err)
	}
}

// BenchmarkAssign runs in a process of its own, so that its tier can be chosen.
func BenchmarkAssign(b *testing.B) {
	dir := os.Getenv(assignFolder)
	if dir == "" {
		b.Skip("go run ./internal/compare -assign prepares its data")
	}
	model, err := trajio.LoadModel(filepath.Join(dir, assignRun))
	if err != nil {
		b.Fatal(err)
	}
	data, _, err := trajio.ReadFor(model, trajio.Options{}, filepath.Join(dir, assignData))
	for err == nil && b.Loop() {
		_, err = model.Assign(b.Context(), data, dynainfer.Query{})
	}
	if err != nil {
		b.Fatal(err)
	}
}
