package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

// grouped returns a trajectory for each letter, which is its group unless it is a point.
func grouped(first int, letters string) *dynainfer.Dataset {
	d := &dynainfer.Dataset{}
	for i, letter := range letters {
		d.Trajectories = append(d.Trajectories, dynainfer.Trajectory{ID: strconv.Itoa(first + i), Group: strings.Trim(string(letter), ".")})
	}
	return d
}

func ids(d *dynainfer.Dataset) (all []string) {
	for _, tr := range d.Trajectories {
		all = append(all, tr.ID)
	}
	return all
}

func TestPiecesAreSmallButKeepGroupsWhole(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	sizes := func(letters string, each float64) (lengths []int) {
		for _, piece := range pieces(grouped(0, letters), func(*dynainfer.Trajectory) float64 { return each }, func(tr *dynainfer.Trajectory) string { return tr.Group }) {
			lengths = append(lengths, len(piece.Trajectories))
		}
		return lengths
	}
	many := strings.Repeat(".", 40)
	got := fmt.Sprint(sizes("", 1), sizes(many, 1), sizes(many, 1<<18), sizes(".....", 1<<21), sizes(".a.ba.b..", 1e9))
	if want := "[0] [40] [16 16 8] [2 2 1] [1 6 1 1]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestShardsDoNotDependOnBatches(t *testing.T) {
	parts := []string{"..a.a", ".", "b...b..", "..."}
	whole := grouped(0, strings.Join(parts, ""))
	source := func(yield func(trajio.Batch, error) bool) {
		for at, first := 0, 0; at < len(parts) && yield(trajio.Batch{Data: grouped(first, parts[at]), First: first, Total: len(whole.Trajectories)}, nil); at++ {
			first += len(parts[at])
		}
	}
	for _, n := range []int{1, 3, 7, 40} {
		for i := range n {
			shard, yielded := job.Shard{Index: i, Count: n}, 0
			var got []string
			for b, err := range inShard(source, shard) {
				if yielded++; err != nil {
					t.Fatal(err)
				}
				got = append(got, ids(b.Data)...)
			}
			if want := ids(shard.Of(whole, 0, len(whole.Trajectories))); !slices.Equal(got, want) || yielded == 0 {
				t.Errorf("shard %s: %v, not %v, in %d batches", &shard, got, want, yielded)
			}
		}
	}
}

func TestCancellingEndsABlockedRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, last = range ahead(ctx, func(yield func(int, error) bool) {
		yield(1, nil)
		<-t.Context().Done()
	}) {
		cancel()
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("the sequence ended with %v", last)
	}
}

// Forecasts this long come in several pieces.
func TestStreamedForecastsAreThoseOfOneCall(t *testing.T) {
	enterData(t)
	must(t, "fit lv_train.csv --out run"+quick)
	must(t, "fit lv_train.csv --out oracle --assign oracle --preset paper-lv --width 8 --steps 5")
	for _, run := range []string{"run", "oracle"} {
		must(t, "predict "+run+" lv_test.csv --until 10000 --band 0 --threads 1 --out streamed.npz")
		model, err := trajio.LoadModel(run)
		if err != nil {
			t.Fatal(err)
		}
		data, layout, err := trajio.ReadFor(model, trajio.Options{}, "lv_test.csv")
		if err != nil {
			t.Fatal(err)
		}
		forecasts, err := model.Forecast(t.Context(), data, dynainfer.Query{Until: new(10000.0)})
		if err == nil {
			err = trajio.SaveForecasts("whole.npz", data, layout, model.Envs(), forecasts)
		}
		if err != nil || read(t, "streamed.npz") != read(t, "whole.npz") {
			t.Errorf("the forecasts of %s differ (%v)", run, err)
		}
	}
}

func TestLateFailurePrintsAndWritesNothing(t *testing.T) {
	enterData(t)
	must(t, "fit lv_train.csv --out run"+quick)
	write(t, "late.csv", read(t, "lv_test.csv")+"late,20000,1,1,0\nlate,20001,1,1,0\n")
	for _, out := range []string{"-", "forecast.csv", "forecast.npz"} {
		r := call(t, "", "predict run late.csv --until 10000 --band 0 --threads 1 --out "+out)
		if contains(t, r.log, `"late"`); r.status == succeeded || r.out != "" || exists(out) {
			t.Errorf("--out %s: status %d, %d bytes printed", out, r.status, len(r.out))
		}
	}
}
