package cli

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/equation"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/systems"
)

func listSystems() string {
	var text strings.Builder
	table := newTable(&text)
	for _, name := range systems.Names() {
		if b, err := systems.Lookup(name); err == nil {
			fmt.Fprintf(table, "  %s\t%s\n", name, b.About)
		}
	}
	table.Flush()
	return text.String()
}

func (a *app) simulate() *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate SYSTEM --out DIR",
		Short: "Write data from an equation whose environments are known",
		Long: "Write SYSTEM_train, SYSTEM_test, SYSTEM_adapt_train and SYSTEM_adapt_test, with their true\n" +
			"labels. The last two come from new environments. The systems:\n\n" + listSystems(),
		Example: `  dynainfer simulate lv --out data
  dynainfer simulate pendulum --noise 0.05 --format csv --out data
  dynainfer simulate gs --size 30x50 --per-env 4 --out data
  dynainfer simulate --equation "N' = r*N*(1 - N/K); r ~ 1; K ~ 50, 80; N(0) ~ 1 to 5" --out data`,
		Args: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("equation") {
				return arguments()(command, args)
			}
			return arguments("SYSTEM")(command, args)
		},
		ValidArgs: systems.Names(),
	}
	var o systems.Options
	flags := command.Flags()
	out := outFlag(command, "write the files to `FOLDER`")
	flags.Uint64Var(&o.Seed, "seed", 0, "seed the starts and the noise with `N`")
	flags.Float64Var(&o.Noise, "noise", 0, "add measurement noise, as a `SHARE` of each channel's deviation")
	flags.IntVar(&o.PerEnv, "per-env", 0, "make `N` trajectories in each environment (default: the system's own)")
	flags.Var((*job.Size)(&o.Size), "size", "use a `GRID` such as 64 or 30x50 (default: the system's own)")
	format := flags.String("format", "npz", "write files of `TYPE` npz, or csv for a system without a grid")
	stated := flags.String("equation", "", "simulate your own equations in place of SYSTEM: a `TEXT` or a file")
	samples := flags.Int("samples", 50, "under --equation, take `N` samples")
	step := flags.Float64("dt", 0.2, "under --equation, leave `STEP` between samples")
	complete(command, "format", "npz", "csv")
	a.forceFlag(command, "files that simulate did not write")

	command.RunE = func(command *cobra.Command, args []string) error {
		var b *systems.Benchmark
		var err error
		splits := systems.Splits()
		if flags.Changed("equation") {
			args, splits = []string{"equation"}, []string{systems.Train, systems.Test}
			b, err = statedSystem(*stated, *samples, *step)
		} else if b, err = systems.Lookup(args[0]); err != nil {
			err = usagef("%q is not one of the systems %s", args[0], strings.Join(systems.Names(), ", "))
		} else if flags.Changed("samples") || flags.Changed("dt") {
			err = usagef("--samples and --dt need --equation")
		}
		switch {
		case err != nil:
			return err
		case *format != "npz" && (*format != "csv" || len(b.Grid) > 0):
			return usagef("--format: %s cannot be written as %q", args[0], *format)
		case flags.Changed("per-env") && o.PerEnv < 1:
			return usagef("--per-env: %d is below 1", o.PerEnv)
		}
		o.Threads = a.threads
		var names []string
		for _, split := range splits {
			names = append(names, args[0]+"_"+split+"."+*format)
		}
		if err := a.guard.Claim(*out, names...); err != nil {
			return err
		}
		for i, split := range splits {
			data, err := b.Simulate(command.Context(), split, o)
			if err != nil {
				return err
			}
			path := filepath.Join(*out, names[i])
			if err := a.guard.SaveDataset(path, data); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "%s: %s\n", oneLine(path), describeData(data))
		}
		return nil
	}
	return command
}

func statedSystem(value string, samples int, step float64) (*systems.Benchmark, error) {
	e, err := job.ReadEquation(value)
	switch {
	case err != nil:
		return nil, usagef("--equation: %v", err)
	case samples < 2 || samples > dynainfer.MaxSamples:
		return nil, usagef("--samples: %d is outside 2 to %d", samples, dynainfer.MaxSamples)
	case !(step > 0) || math.IsInf(step, 0):
		return nil, usagef("--dt: %v is not a positive number", step)
	}
	return equation.Benchmark(e, systems.EvenTimes(samples, step))
}
