package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/internal/sweep"
)

// arrayOption matches the spellings of --array that sbatch takes.
var arrayOption = regexp.MustCompile(`^(-a|--ar(r|ra|ray)?(=|$))`)

func (a *app) sweep() *cobra.Command {
	command := &cobra.Command{
		Use:   "sweep PLAN --out DIR [-- SBATCH OPTIONS]",
		Short: "Run the fits that a plan lists, here or through Slurm, and tabulate them",
		Long: `Run every combination of data, settings and seeds in the TOML file PLAN. Finished cells are
skipped, broken ones resumed and failed ones tried again. Once every cell has ended, DIR gets
table.csv, table.md and seeds.csv.`,
		Example: `  dynainfer sweep plan.toml --out study
  dynainfer sweep plan.toml --out study --shard 0/4
  dynainfer sweep plan.toml --out study --slurm --max-running 20 -- --partition=long --cpus-per-task=4`,
	}
	var shard job.Shard
	flags := command.Flags()
	out := outFlag(command, "keep the cells and the tables in `FOLDER`")
	shardFlag(command, &shard, "cells")
	slurm := flags.Bool("slurm", false, "submit a job array, and a job that gathers the table")
	var queue sweep.Queue
	flags.IntVar(&queue.Tasks, "tasks", 1000, "split the cells among at most `N` Slurm tasks")
	flags.IntVar(&queue.Running, "max-running", 0, "let at most `N` Slurm tasks run at once (default: no limit)")
	gather := flags.Bool("gather", false, "run nothing, and write the tables from the cells that are there")
	a.forceFlag(command, "tables and scripts that a sweep did not write")
	command.MarkFlagsMutuallyExclusive("shard", "slurm", "gather")

	command.Args = func(command *cobra.Command, args []string) error {
		for name, n := range map[string]int{"tasks": queue.Tasks, "max-running": queue.Running} {
			if flags.Changed(name) && (n < 1 || !*slurm) {
				return fmt.Errorf("--%s needs --slurm, and a number from 1 up", name)
			}
		}
		if dash := command.ArgsLenAtDash(); *slurm && dash >= 0 {
			args, queue.Options = args[:dash], args[dash:]
		}
		if slices.ContainsFunc(queue.Options, arrayOption.MatchString) {
			return errors.New("the sweep sets sbatch's --array itself: give its size with --tasks, and its %N with --max-running")
		}
		return arguments("PLAN")(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		plan, err := sweep.Load(args[0])
		if err != nil {
			return err
		}
		plan.Guard.Force = a.guard.Force
		switch {
		case *slurm:
			return a.submit(command.Context(), plan, *out, queue)
		case *gather:
			return a.gather(plan, *out)
		}
		return a.runSweep(command.Context(), plan, *out, shard)
	}
	return command
}

func (a *app) submit(ctx context.Context, plan *sweep.Plan, dir string, queue sweep.Queue) error {
	s, err := plan.Submit(ctx, dir, queue)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "Submitted job %s, an array of %s, and job %s, which then writes %s.\nLogs: %s\n",
		s.Array, count(s.Tasks, "task", "tasks"), s.Gather, oneLine(filepath.Join(dir, sweep.TableFile)), oneLine(s.Logs))
	return err
}

func (a *app) runSweep(ctx context.Context, plan *sweep.Plan, dir string, shard job.Shard) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	failures, err := plan.Run(ctx, dir, shard, a.threads, a.stderr)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; the same command continues the sweep")
	}
	if err != nil {
		return err
	}
	err = a.gather(plan, dir)
	if shard.Count == 0 || !errors.Is(err, sweep.ErrUnfinished) {
		return err
	}
	fmt.Fprintf(a.stderr, "No table yet: %v. The last shard to end writes it.\n", err)
	if failures > 0 {
		return fmt.Errorf("%s of this shard failed", count(failures, "cell", "cells"))
	}
	return nil
}

func (a *app) gather(plan *sweep.Plan, dir string) error {
	table, failures, err := plan.Gather(dir)
	if err != nil {
		return err
	}
	if _, err = fmt.Fprint(a.stdout, table); err == nil && failures > 0 {
		err = fmt.Errorf("%s failed; %s has the errors", count(failures, "cell", "cells"), filepath.Join(dir, sweep.SeedsFile))
	}
	return err
}
