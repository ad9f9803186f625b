package train

import (
	"testing"
	"time"

	"github.com/dynainfer-go/dynainfer/internal/parallel"
)

// BenchmarkSerialFraction times a round on large data on one worker, and reports the
// share spent outside tasks and the critical path. From those it projects a speed-up
// for 64 cores, by the bound for greedy scheduling; memory traffic is not in it.
func BenchmarkSerialFraction(b *testing.B) {
	trajectories := map[string]int{"lv/coda": 9216, "lv/leads": 9216, "gs/coda": 96, "ns/coda": 256}
	for _, w := range readWorkloads(b, true) {
		if w.perEnv = trajectories[w.name] / w.envs; w.perEnv == 0 {
			continue
		}
		b.Run(w.name, func(b *testing.B) {
			s := newTestSession(b, Options{Threads: 1})
			assign, update := w.stages(b, s)
			assign()
			update()
			profile := &parallel.Profile{}
			s.Pool.Profile = profile
			for b.Loop() {
				assign()
				update()
			}
			share := func(d time.Duration) float64 { return d.Seconds() / b.Elapsed().Seconds() }
			serial := 1 - share(profile.Work)
			b.ReportMetric(100*serial, "%serial")
			b.ReportMetric(100*(serial+share(profile.Span)), "%critical-path")
			b.ReportMetric(1/(serial+share(profile.Span)+share(profile.Work-profile.Span)/64), "projected-64-cores")
		})
	}
}
