package parallel

import "testing"

func TestEveryTaskRunsOnce(t *testing.T) {
	pool := New(0)
	defer pool.Close()
	for n := range 300 {
		runs, byWorker := make([]int, n), make([]int, pool.Size())
		pool.Run(n, func(worker, task int) { runs[task]++; byWorker[worker]++ })
		for task, count := range runs {
			if count != 1 {
				t.Fatalf("task %d of %d ran %d times", task, n, count)
			}
		}
	}
}

func TestPanicReachesTheCaller(t *testing.T) {
	pool := New(0)
	defer pool.Close()
	defer func() {
		if cause := recover(); cause != "broken" {
			t.Errorf("recovered %v", cause)
		}
	}()
	pool.Run(8, func(_, task int) {
		if task == 5 {
			panic("broken")
		}
	})
}
