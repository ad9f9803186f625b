package trajio

import (
	"iter"
	"sync"
)

// maxThreads bounds the pieces in memory at once. One thread cuts them, and cannot feed more.
const maxThreads = 8

// inOrder runs work on up to threads items at once, and passes the results to
// use in the items' order, on the caller's goroutine. It stops at the first error in that order.
func inOrder[In, Out any](threads int, items iter.Seq[In], work func(In) (Out, error), use func(Out) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, threads)
	var pending []func() (Out, error)
	finish := func(leave int) error {
		for len(pending) > leave {
			out, err := pending[0]()
			if pending[0], pending = nil, pending[1:]; err == nil {
				err = use(out)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	for item := range items {
		result := sync.OnceValues(func() (Out, error) {
			slots <- struct{}{}
			defer func() { <-slots }()
			return work(item)
		})
		if pending = append(pending, result); threads > 1 {
			running.Go(func() { _, _ = result() })
		}
		if err := finish(2 * (threads - 1)); err != nil {
			return err
		}
	}
	return finish(0)
}

// inRanges calls work on stretches of 0..n, and returns the first error in their order.
func inRanges(threads, n int, work func(from, to int) error) error {
	const stretch = 1 << 15
	if n <= stretch {
		return work(0, n)
	}
	starts := func(yield func(int) bool) {
		for from := 0; from < n; from += stretch {
			if !yield(from) {
				return
			}
		}
	}
	return inOrder(threads, starts, func(from int) (int, error) { return from, work(from, min(from+stretch, n)) }, func(int) error { return nil })
}
