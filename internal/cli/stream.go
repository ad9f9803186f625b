package cli

import (
	"context"
	"iter"
	"runtime"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

type batches = iter.Seq2[trajio.Batch, error]

// ahead runs a sequence in a goroutine, which makes the next value while the
// caller uses this one. Ranging over the result again continues it. The end of
// ctx ends it at once, even while a read is blocked.
func ahead[T any](ctx context.Context, values iter.Seq2[T, error]) iter.Seq2[T, error] {
	type item struct {
		value T
		err   error
	}
	items := make(chan item)
	go func() {
		for value, err := range values {
			select {
			case items <- item{value, err}:
			case <-ctx.Done():
				return
			}
		}
		close(items)
	}()
	return func(yield func(T, error) bool) {
		for {
			next, open := item{}, true
			select {
			case next, open = <-items:
			case <-ctx.Done():
				next.err = ctx.Err()
			}
			if !open || !yield(next.value, next.err) || next.err != nil {
				return
			}
		}
	}
}

// inShard keeps a shard's trajectories, and ends with an empty batch if it has none.
func inShard(all batches, shard job.Shard) batches {
	if shard.Count == 0 {
		return all
	}
	return func(yield func(trajio.Batch, error) bool) {
		empty := true
		for b, err := range all {
			if err != nil {
				yield(b, err)
				return
			}
			last := b.First+len(b.Data.Trajectories) >= shard.End(b.Total)
			b.Data = shard.Of(b.Data, b.First, b.Total)
			empty = empty && len(b.Data.Trajectories) == 0
			if (len(b.Data.Trajectories) > 0 || empty && last) && !yield(b, nil) || last {
				return
			}
		}
	}
}

// pieces cuts a data set into runs of trajectories whose results fit in little
// memory. size counts the values of a trajectory's result. Trajectories whose
// tie is the same, and not empty, stay in one piece.
func pieces(d *dynainfer.Dataset, size func(*dynainfer.Trajectory) float64, tie func(*dynainfer.Trajectory) string) []*dynainfer.Dataset {
	// A piece may grow past the usual size to give each core enough trajectories for its lanes.
	const usual, perCore, lanes = 1 << 20, 1 << 22, 16
	cores, lastOf := runtime.GOMAXPROCS(0), map[string]int{}
	for i := range d.Trajectories {
		if key := tie(&d.Trajectories[i]); key != "" {
			lastOf[key] = i
		}
	}
	var all []*dynainfer.Dataset
	start, tiedTo, values := 0, 0, 0.0
	cut := func(end int) {
		piece := *d
		piece.Trajectories = d.Trajectories[start:end]
		all, start, values = append(all, &piece), end, 0
	}
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		own := size(tr)
		if i > tiedTo && (values >= usual && i-start >= lanes*cores || values+own > float64(perCore*cores)) {
			cut(i)
		}
		values, tiedTo = values+own, max(tiedTo, lastOf[tie(tr)])
	}
	cut(len(d.Trajectories))
	return all
}

// answers puts each piece of each batch to the model. Reading, the model and the
// caller's writing all run at once.
func answers[T any](ctx context.Context, read batches, split func(*dynainfer.Dataset) ([]*dynainfer.Dataset, error),
	ask func(*dynainfer.Dataset) ([]T, error),
) iter.Seq2[trajio.Answered[T], error] {
	return ahead(ctx, func(yield func(trajio.Answered[T], error) bool) {
		for b, err := range read {
			var parts []*dynainfer.Dataset
			if err == nil {
				parts, err = split(b.Data)
			}
			for i := 0; i < len(parts) && err == nil; i++ {
				answered := trajio.Answered[T]{Batch: trajio.Batch{Data: parts[i], Layout: b.Layout}}
				if len(parts[i].Trajectories) > 0 {
					answered.Results, err = ask(parts[i])
				}
				if err == nil && !yield(answered, nil) {
					return
				}
			}
			if err != nil {
				yield(trajio.Answered[T]{}, err)
				return
			}
		}
	})
}

// watched shows each value to see on its way.
func watched[T any](values iter.Seq2[T, error], see func(T)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		values(func(value T, err error) bool {
			if err == nil {
				see(value)
			}
			return yield(value, err)
		})
	}
}
