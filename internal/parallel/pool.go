// Package parallel runs numbered tasks on a fixed set of goroutines, without
// allocating.
package parallel

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/dynainfer-go/dynainfer/internal/processor"
)

// spins is how often a waiting goroutine polls before it sleeps. Stages follow
// one another within microseconds, and waking a thread takes longer than that.
const spins = 1 << 16

// Pool is a set of workers. The nil Pool runs every task on the caller.
type Pool struct {
	size int
	task func(worker, task int)
	wake chan struct{}
	done chan struct{}
	// Profile, if set, accumulates how the work divides.
	Profile *Profile

	_ [64]byte
	// left counts the tasks nobody has claimed. Claiming one also licenses
	// reading task and total, which stay put until every task has finished.
	left       atomic.Int64
	total      int
	_          [64]byte
	unfinished atomic.Int64
	_          [64]byte
	sleepers   atomic.Int64
	closed     atomic.Bool
	failure    atomic.Pointer[any]
}

// Profile is the time that a one-worker pool spent in tasks.
type Profile struct {
	Work time.Duration // all tasks
	Span time.Duration // the longest task of each stage
}

// New starts a pool of that many workers, the caller included, or for 0 one for each
// physical core. It never has more than GOMAXPROCS. Close stops it.
func New(workers int) *Pool {
	if workers <= 0 {
		workers = processor.Cores()
	}
	workers = min(workers, runtime.GOMAXPROCS(0))
	p := &Pool{size: workers, wake: make(chan struct{}, workers), done: make(chan struct{}, 1)}
	for w := 1; w < workers; w++ {
		go p.serve(w)
	}
	return p
}

// Size returns the number of workers.
func (p *Pool) Size() int {
	if p == nil {
		return 1
	}
	return p.size
}

// Close ends the pool's goroutines.
func (p *Pool) Close() {
	p.closed.Store(true)
	close(p.wake)
}

// Run calls task for 0 to n-1 and returns when all have finished. No two calls
// with the same worker overlap. A task's panic is raised again on the caller.
// Run must not be called from a task.
func (p *Pool) Run(n int, task func(worker, task int)) {
	if p.Size() == 1 || n <= 1 {
		p.runSerially(n, task)
		return
	}
	p.task, p.total = task, n
	p.unfinished.Store(int64(n))
	p.left.Store(int64(n))
	for range min(int(p.sleepers.Load()), n-1) {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	p.work(0)
	for i := 0; i < spins && p.unfinished.Load() > 0; i++ { //nolint:revive // polling
	}
	<-p.done
	if cause := p.failure.Swap(nil); cause != nil {
		panic(*cause)
	}
}

func (p *Pool) runSerially(n int, task func(worker, task int)) {
	if p == nil || p.Profile == nil {
		for i := range n {
			task(0, i)
		}
		return
	}
	var longest time.Duration
	for i := range n {
		start := time.Now()
		task(0, i)
		took := time.Since(start)
		p.Profile.Work += took
		longest = max(longest, took)
	}
	p.Profile.Span += longest
}

func (p *Pool) work(worker int) {
	for left := p.left.Load(); left > 0; left = p.left.Load() {
		if p.left.CompareAndSwap(left, left-1) {
			p.runOne(worker, p.total-int(left))
		}
	}
}

func (p *Pool) runOne(worker, task int) {
	defer func() {
		if cause := recover(); cause != nil {
			kept := cause
			p.failure.Store(&kept)
		}
		if p.unfinished.Add(-1) == 0 {
			p.done <- struct{}{}
		}
	}()
	p.task(worker, task)
}

func (p *Pool) serve(worker int) {
	for !p.closed.Load() {
		p.work(worker)
		for i := 0; i < spins && p.left.Load() == 0; i++ { //nolint:revive // polling
		}
		p.sleepers.Add(1)
		if p.left.Load() == 0 {
			<-p.wake
		}
		p.sleepers.Add(-1)
	}
}
