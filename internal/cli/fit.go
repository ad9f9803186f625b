package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

func (a *app) fit() *cobra.Command {
	command := &cobra.Command{
		Use:   "fit DATA... --out RUN",
		Short: "Find the environments and learn their dynamics",
		Long: `Find the environments of the trajectories in DATA (.csv, .tsv, .txt, .xlsx, .npz, .npy, or -
for standard input) and learn the dynamics of each. The folder RUN gets the model, the labels
and a report. Whatever no flag sets is chosen from the data.`,
		Example: `  dynainfer fit data.csv --out run
  dynainfer fit plots.csv --id Plot --time Day --state weight --holdout --out plots
  dynainfer fit lv_train.npz --preset paper-lv --envs 9 --out paper`,
		Args: arguments("DATA..."),
	}
	a.learning(command, false)
	showFirst(command, "out", "id", "time", "state", "input", "map", "envs", "equation", "figures", "force")
	return command
}

func (a *app) adapt() *cobra.Command {
	command := &cobra.Command{
		Use:   "adapt RUN DATA... --out RUN2",
		Short: "Add new environments to a model, on frozen shared weights",
		Long: `Extend the model in RUN to the trajectories in DATA. One that fits a known environment joins
it, and the others form new ones, which --envs counts. The known environments forecast
exactly as before.`,
		Example: "  dynainfer adapt run new.csv --out run2",
		Args:    arguments("RUN", "DATA..."),
	}
	a.learning(command, true, job.AdaptSettings()...)
	return command
}

// learning makes command fit, or adapt, into a run folder.
func (a *app) learning(command *cobra.Command, adapts bool, settings ...string) {
	var f job.Fit
	flags := command.Flags()
	out := outFlag(command, "write the run to `FOLDER`")
	a.forceFlag(command, "another run, or other files under a run's names")
	flags.BoolVar(&f.Resume, "resume", false, "if this very run has finished, print its result again; an interrupted one is always continued")
	flags.StringVar(&f.Figures, "figures", "", "also write each chart of the report to `FOLDER`, as SVG and PDF")
	asJSON := flags.Bool("json", false, "print the summary as one JSON object")
	columns := a.columnFlags(command)
	readSettings := a.settingFlags(command, settings...)

	command.RunE = func(command *cobra.Command, paths []string) (err error) {
		if f.Figures == "" && flags.Changed("figures") {
			return usagef("--figures is empty")
		}
		if !adapts {
			paths = takeHoldoutShare(command, paths)
		}
		if f.Settings, err = readSettings(); err != nil {
			return err
		}
		if adapts {
			if f.Base, err = trajio.LoadModel(paths[0]); err != nil {
				return err
			}
			paths = paths[1:]
		}
		columns.Dose = f.Settings.DoseInputs()
		if f.Data, f.Layout, err = a.read(f.Base, columns, paths); err != nil {
			return err
		}
		f.Dir, f.Title, f.Guard = *out, title(paths), a.guard
		summary, err := a.learn(command.Context(), &f)
		if err != nil {
			return err
		}
		if *asJSON {
			printFindings(a.stderr, summary.Findings)
			return trajio.WriteJSON(a.stdout, summary)
		}
		printSummary(a.stdout, summary)
		if err := printFound(a.stdout, f.Dir); err != nil {
			return err
		}
		return a.printNext(&f, paths, flagsToRepeat(columns)...)
	}
}

// takeHoldoutShare lets "--holdout 0.2" mean "--holdout=0.2". The flag's value
// is optional, so the parser has taken the number for a file.
func takeHoldoutShare(command *cobra.Command, paths []string) []string {
	holdout := command.Flags().Lookup("holdout")
	at := slices.IndexFunc(paths, func(path string) bool {
		_, err := strconv.ParseFloat(path, 64)
		return err == nil && !exists(path)
	})
	if at < 0 || len(paths) == 1 || holdout.Value.String() != defaultHoldout || holdout.Value.Set(paths[at]) != nil {
		return paths
	}
	return slices.Delete(paths, at, at+1)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func title(paths []string) string {
	name := filepath.Base(paths[0])
	if name == "-" {
		name = "standard input"
	}
	if len(paths) > 1 {
		return fmt.Sprintf("%s and %s", name, count(len(paths)-1, "more file", "more files"))
	}
	return name
}

// learn runs a fit with a display of its progress, until it ends or a signal comes.
func (a *app) learn(ctx context.Context, f *job.Fit) (*trajio.Summary, error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	f.Found = func(unusable error) {
		if unusable == nil {
			fmt.Fprintln(a.stderr, "Resuming from the checkpoint.")
		} else {
			fmt.Fprintf(a.stderr, "Starting afresh: %s.\n", oneLine(unusable.Error()))
		}
	}
	display := newProgress(a.stderr, f.Settings.MaxTime)
	defer display.close()
	f.Settings.Progress = display.update
	summary, err := f.Run(ctx)
	if errors.Is(err, context.Canceled) && summary != nil {
		return nil, errors.New("interrupted; the figures were not written")
	} else if errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("interrupted; %s holds a checkpoint, so repeat the command to continue", f.Dir)
	}
	return summary, err
}

// printNext says where the report is, and what to try next.
func (a *app) printNext(f *job.Fit, paths []string, flags ...string) error {
	_, err := fmt.Fprintf(a.stdout, "\nReport: %s\nNext:   %s\n", oneLine(filepath.Join(f.Dir, trajio.ReportFile)), nextCommand(f.Dir, f.Data, paths, flags))
	return err
}

func nextCommand(run string, d *dynainfer.Dataset, paths, flags []string) string {
	const mostPaths = 4
	asPath := func(path string) string {
		if path != "-" && strings.HasPrefix(path, "-") {
			return "./" + path
		}
		return path
	}
	words := []string{"dynainfer", "predict", asPath(run)}
	if len(paths) > mostPaths {
		paths = paths[:1]
	}
	for _, path := range paths {
		words = append(words, asPath(path))
	}
	forecast := "forecast.csv"
	if len(d.Grid) > 0 {
		forecast = "forecast.npz"
	}
	return job.ShellLine(slices.Concat(words, flags, []string{"--out", asPath(filepath.Join(run, forecast))})...)
}
