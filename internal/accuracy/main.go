// Command accuracy fits the defaults to simulated cases whose answers are known,
// and prints one table. It fails if a case passes on fewer than nine seeds in ten.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

var (
	seeds     = flag.Int("seeds", 10, "seeds of each case; a field has one")
	firstSeed = flag.Uint64("first-seed", 1, "seed of the first run")
	only      = flag.String("run", "", "regular expression that chooses cases")
	threads   = flag.Int("threads", 0, "goroutines of each fit")
	verbose   = flag.Bool("v", false, "describe every fit")
)

// testCase makes data from a seed, and judges the fit to it.
type testCase struct {
	name string
	data func(seed uint64) *dynainfer.Dataset
	// judge reports whether the fit passes, and a figure to average, if any.
	judge  func(r run) (pass bool, figure float64)
	figure string // format of that figure
	field  bool
}

// run is one fit, made without the labels and in shuffled order.
type run struct {
	*dynainfer.Result
	seed   uint64
	data   *dynainfer.Dataset
	labels []string
	ari    float64
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(1)
	}
	return value
}

func fit(c testCase, seed uint64) run {
	r := run{seed: seed, data: c.data(seed)}
	all := r.data.Trajectories
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for i := range all {
		r.labels, all[i].Label = append(r.labels, all[i].Label), ""
	}
	r.Result = must(dynainfer.Fit(context.Background(), r.data, dynainfer.Settings{Seed: seed, Threads: *threads}))
	var truth []string
	var found []int
	for i, label := range r.labels {
		if label != spliced {
			truth, found = append(truth, label), append(found, r.Assignments[i].Env)
		}
	}
	r.ari = dynainfer.ARI(truth, found)
	return r
}

func main() {
	flag.Parse()
	chosen, failed := must(regexp.Compile(*only)), false
	fmt.Println("| Case | Passed | Environments found | Least ARI | Most seconds | Mean figure |\n|---|---|---|---|---|---|")
	for _, c := range slices.Concat(cases(), measuredCases(), channelCases(), fieldCases()) {
		if chosen.MatchString(c.name) && !report(c) {
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}

func report(c testCase) bool {
	runs := *seeds
	if c.field {
		runs = 1
	}
	var counts []string
	passed, leastARI, longest, sum := 0, 1.0, 0.0, 0.0
	for i := range runs {
		r := fit(c, *firstSeed+uint64(i))
		pass, figure := c.judge(r)
		if pass {
			passed++
		}
		counts = append(counts, fmt.Sprint(len(r.Model.Envs())))
		leastARI, longest, sum = min(leastARI, r.ari), max(longest, r.Seconds), sum+figure
		if *verbose {
			fmt.Fprintf(os.Stderr, "%s, seed %d: %v, ARI %.3f, figure %.3g, %.1f s, %s, noise %.2g, %v\n  %.4v\n  %.3v\n",
				c.name, r.seed, pass, r.ari, figure, r.Seconds, r.Model.Info().Network, r.Model.Info().Noise, r.kinds(), r.Evidence, r.trialErrors())
		}
	}
	if len(slices.Compact(slices.Clone(counts))) == 1 {
		counts = counts[:1]
	}
	figure := ""
	if c.figure != "" {
		figure = fmt.Sprintf(c.figure, sum/float64(runs))
	}
	fmt.Printf("| %s | %d of %d | %s | %.2f | %.1f | %s |\n", c.name, passed, runs, strings.Join(counts, " "), leastARI, longest, figure)
	return 10*passed >= 9*runs
}

func (r run) kinds() (kinds []string) {
	for _, f := range r.Findings {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

func (r run) trialErrors() (errors []float64) {
	for _, t := range r.Trials {
		errors = append(errors, t.Error)
	}
	return errors
}
