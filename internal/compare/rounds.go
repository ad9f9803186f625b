package main

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/internal/processor"
)

var peers = []string{"torch", "jax"}

// peersOnAVX2 holds every switch that the peers' libraries have for it.
var peersOnAVX2 = []string{
	"ATEN_CPU_CAPABILITY=avx2", "ONEDNN_MAX_CPU_ISA=AVX2", "MKL_ENABLE_INSTRUCTIONS=AVX2",
	"OPENBLAS_CORETYPE=Haswell", "XLA_FLAGS=--xla_cpu_max_isa=AVX2",
}

// timing is the seconds of a round's two stages.
type timing struct {
	Peer     string  `json:"peer"`
	Workload string  `json:"workload"`
	Assign   float64 `json:"assign_s"`
	Update   float64 `json:"update_s"`
}

func (t timing) String() string {
	if t.Assign == 0 {
		return "not timed"
	}
	return figure(1e3*t.Assign) + " + " + figure(1e3*t.Update)
}

// speedUp compares with the fastest peer of each stage.
func speedUp(ours timing, theirs []timing) float64 {
	best := theirs[0]
	for _, t := range theirs[1:] {
		if t.Assign > 0 {
			best.Assign, best.Update = min(best.Assign, t.Assign), min(best.Update, t.Update)
		}
	}
	return (best.Assign + best.Update) / (ours.Assign + ours.Update)
}

// roundTable is the paper's workloads or the others, on one tier.
type roundTable struct {
	paper bool
	tier  string
}

func (r roundTable) write(out io.Writer, o options, all []workload, data string) error {
	workloads := slices.DeleteFunc(slices.Clone(all), func(w workload) bool {
		return w.Paper != r.paper || !strings.HasPrefix(w.Name, o.only)
	})
	if len(workloads) == 0 {
		return fmt.Errorf("no round's name starts with %q", o.only)
	}
	ours, err := r.timeOurs(o, workloads)
	if err != nil {
		return err
	}
	peak, err := runBenchmarks(nil, "-bench=Peak/"+r.tier, "-benchtime=50ms", "-count=3", "./kernels")
	if err != nil {
		return err
	}
	threads := processor.Cores()
	flops := 1e9 * peak.results["Peak/"+r.tier]["GFLOP/s"] * float64(threads)

	header, theirs := []string{"Round", "DynaInfer"}, make([][]timing, len(workloads))
	for _, peer := range peers {
		timings, err := r.timePeer(o, peer, workloads, data)
		if err != nil {
			return err
		}
		version := peer
		for i, w := range workloads {
			t, ok := timings[w.Name]
			if theirs[i] = append(theirs[i], t); ok {
				version = t.Peer
			}
		}
		header = append(header, version)
	}
	var rows [][]string
	for i, w := range workloads {
		row := []string{w.Name, ours[i].String()}
		for _, t := range theirs[i] {
			row = append(row, t.String())
		}
		rows = append(rows, append(row, fmt.Sprintf("**%.1f×**", speedUp(ours[i], theirs[i])), figure(2e3*w.multiplyAdds()/flops)))
	}
	title := "Other shapes on " + r.tier
	if r.paper {
		title = "The paper's rounds on " + r.tier
	}
	caption := "Milliseconds, as assign + update. " + machine(threads) + "."
	writeTable(out, title, caption, append(header, "Speed-up", "Arithmetic limit"), rows)
	return nil
}

func (r roundTable) timeOurs(o options, workloads []workload) ([]timing, error) {
	benchmark := "OtherShapes"
	if r.paper {
		benchmark = "Round"
	}
	var patterns []string
	for _, w := range workloads {
		patterns = append(patterns, benchmark+"/^"+regexp.QuoteMeta(w.Name))
	}
	b, err := runBenchmarks([]string{"DYNAINFER_ISA=" + r.tier},
		"-bench="+strings.Join(patterns, "|"), "-benchtime="+o.budget.String(), "./dynainfer/internal/train")
	if err != nil {
		return nil, err
	}
	var timings []timing
	for _, w := range workloads {
		seconds := func(stage string) float64 { return b.results[benchmark+"/"+w.Name+"/"+stage]["ns/op"] / 1e9 }
		t := timing{Assign: seconds("assign"), Update: seconds("update")}
		if t.Assign == 0 || t.Update == 0 {
			return nil, fmt.Errorf("no time for %s from Benchmark%s", w.Name, benchmark)
		}
		timings = append(timings, t)
	}
	return timings, nil
}

func (r roundTable) timePeer(o options, peer string, workloads []workload, data string) (map[string]timing, error) {
	args := []string{data}
	for _, w := range workloads {
		if err := w.simulate(data); err != nil {
			return nil, err
		}
		if slow := peer == "jax" && w.Net == "conv" && w.Paper; !slow || o.everyPeer {
			args = append(args, w.Name)
		}
	}
	timings := map[string]timing{}
	if len(args) == 1 {
		return timings, nil
	}
	text, err := runPeer(peer, r.tier, o, args...)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(text) {
		var t timing
		if err := json.Unmarshal([]byte(line), &t); err != nil {
			return nil, fmt.Errorf("%s printed %q: %w", peer, line, err)
		}
		timings[t.Workload] = t
	}
	return timings, nil
}

// runPeer returns what the script peer_NAME.py prints.
func runPeer(name, tier string, o options, args ...string) (string, error) {
	env := []string{"PEERS=" + name, fmt.Sprint("PEER_SECONDS=", o.budget.Seconds())}
	if tier == "avx2" {
		env = append(env, peersOnAVX2...)
	}
	return output(env, "testdata/peers/run", args...)
}
