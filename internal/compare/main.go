// Compare times one round of a fit here, in PyTorch and in JAX, the labelling of
// noisy data beside JAX, and the kernels beside gonum, and prints Markdown
// tables. Run it from the root of a clone.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/dynainfer-go/dynainfer/internal/processor"
	"github.com/dynainfer-go/dynainfer/kernels"
)

type options struct {
	avx2, other, assign, kernels, all, everyPeer bool
	perEnv                                       int
	only                                         string
	budget                                       time.Duration
}

func main() {
	var o options
	flag.BoolVar(&o.avx2, "avx2", false, "hold both sides to AVX2")
	flag.BoolVar(&o.other, "other", false, "time three shapes that are not the paper's")
	flag.BoolVar(&o.assign, "assign", false, "time only the labelling of noisy trajectories, beside JAX")
	flag.IntVar(&o.perEnv, "per-env", 11112, "trajectories to label from each of the nine environments")
	flag.BoolVar(&o.kernels, "kernels", false, "time the kernels, which needs no Python")
	flag.BoolVar(&o.all, "all", false, "print every table of docs/performance.md")
	flag.BoolVar(&o.everyPeer, "every-peer", false, "also time JAX on gs, which takes minutes")
	flag.StringVar(&o.only, "only", "", "time only the rounds whose names start with this, such as lv or gs/coda")
	flag.DurationVar(&o.budget, "time", time.Second, "least time to spend on each stage, on each side")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("compare: unexpected argument %q; see -help", flag.Arg(0))
	}
	if err := run(os.Stdout, o); err != nil {
		log.Fatal("compare: ", err)
	}
}

func run(out io.Writer, o options) error {
	if err := kernels.Err(); err != nil {
		return err
	}
	workloads, err := readWorkloads("testdata/peers/workloads.json")
	if err != nil {
		return fmt.Errorf("%w; run this from the root of the repository", err)
	}
	data, err := os.MkdirTemp("", "dynainfer-compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)

	tier := kernels.Tier()
	if o.avx2 {
		tier = "avx2"
	}
	var tables []roundTable
	switch {
	case o.all:
		tables = []roundTable{{true, tier}, {false, tier}}
		if tier == "avx512" {
			tables = append(tables, roundTable{true, "avx2"})
		}
	case !o.kernels && !o.assign:
		tables = []roundTable{{!o.other, tier}}
	}
	for _, table := range tables {
		if err := table.write(out, o, workloads, data); err != nil {
			return err
		}
	}
	if o.all || o.assign || !o.kernels && !o.other && o.only == "" {
		if err := writeAssignTable(out, o, tier, data); err != nil {
			return err
		}
	}
	if o.all || o.kernels {
		return writeKernelTables(out)
	}
	return nil
}

func writeTable(out io.Writer, title, caption string, header []string, rows [][]string) {
	fmt.Fprintf(out, "### %s\n\n%s\n\n", title, caption)
	fmt.Fprintf(out, "| %s |\n|---|%s\n", strings.Join(header, " | "), strings.Repeat("--:|", len(header)-1))
	for _, row := range rows {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
	fmt.Fprintln(out)
}

// figure gives three significant digits, or a whole number where that is longer.
func figure(x float64) string {
	switch {
	case x >= 99.95:
		return fmt.Sprintf("%.0f", x)
	case x >= 9.995:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%#.3g", x)
}

func machine(threads int) string {
	return fmt.Sprintf("%s, threads: %d, %s", processor.Name(), threads, runtime.Version())
}
