package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

// question is what assign, predict and eval put to a fitted model.
type question struct {
	dynainfer.Query
	shard job.Shard

	model   *dynainfer.Model
	columns *trajio.Options
	paths   []string

	answered                census
	unexplained, outOfRange int
}

const forecastPrefixHelp = "pick the environment and start from the first `K` samples (default: as fit chose)"

func shardFlag(command *cobra.Command, shard *job.Shard, of string) {
	command.Flags().Var(shard, "shard", "take only part I of N of the "+of+"; I counts from 0")
}

// asking makes command load RUN into q, and then answer.
func (a *app) asking(command *cobra.Command, q *question, prefixHelp string, answer func(context.Context) error) *cobra.Command {
	command.Flags().IntVar(&q.Prefix, "prefix", 0, prefixHelp)
	command.Flags().Float64Var(&q.Cell, "cell", 0, "take a field's cells as `WIDTH` times the model's (default: as the first samples show)")
	q.columns = a.columnFlags(command)
	command.Args = arguments("RUN", "DATA...")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if command.Flags().Changed("prefix") && q.Prefix < 1 {
			return usagef("--prefix: %d is below 1", q.Prefix)
		}
		if q.model, err = trajio.LoadModel(args[0]); err != nil {
			return err
		}
		q.paths, q.Threads = args[1:], a.threads
		ctx, cancel := context.WithCancel(command.Context())
		defer cancel()
		return answer(ctx)
	}
	return command
}

// open starts to read a shard of the source, and says how it is read once the first batch has come.
func (a *app) open(ctx context.Context, q *question, source batches) (layout *trajio.Layout, all batches, err error) {
	rest := ahead(ctx, inShard(source, q.shard))
	var first trajio.Batch
	for first, err = range rest {
		break
	}
	if err != nil {
		return nil, nil, err
	}
	printLayout(a.stderr, first.Layout)
	return first.Layout, func(yield func(trajio.Batch, error) bool) {
		b := first
		if first = (trajio.Batch{}); yield(b, nil) {
			rest(yield)
		}
	}, nil
}

func (q *question) batches() batches { return trajio.Batches(q.model, *q.columns, q.paths...) }

func (q *question) count(a *dynainfer.Assignment, outOfRange bool) {
	if a.Unexplained {
		q.unexplained++
	}
	if outOfRange {
		q.outOfRange++
	}
}

func (a *app) printAnswered(q *question) {
	if q.shard.Count == 0 {
		fmt.Fprintf(a.stderr, "Read %s.\n", &q.answered)
	} else {
		fmt.Fprintf(a.stderr, "Shard %s has %s.\n", &q.shard, &q.answered)
	}
	printDoubts(a.stderr, q.unexplained, q.outOfRange)
}

// print puts a table on standard output only once it is whole, since a later batch may be faulty.
func (a *app) print(q *question, write func(io.Writer) error) error {
	err := trajio.WriteWhole(a.stdout, write)
	if err == nil {
		a.printAnswered(q)
	}
	return err
}

// notePrefix says where forecasts start, unless the user chose that.
func (a *app) notePrefix(q *question) {
	if q.Prefix != 0 {
		return
	}
	info, reason := q.model.Info(), ""
	if info.Noise != nil && info.Prefix > 2 {
		reason = ", since the fit found noise"
	}
	fmt.Fprintf(a.stderr, "Forecasting from the first %s of each trajectory%s; --prefix changes that.\n", count(info.Prefix, "sample", "samples"), reason)
}

func (a *app) assign() *cobra.Command {
	var q question
	command := &cobra.Command{
		Use:   "assign RUN DATA...",
		Short: "Print the environment of each trajectory",
		Long: `Print the environment that explains each trajectory best, as CSV with the columns of labels.csv.
Segments say when a trajectory changes environment.`,
		Example: `  dynainfer assign run new.csv --segments segments.csv > labels.csv
  dynainfer assign run archive/*.csv --shard 0/8 > labels-0.csv`,
	}
	flags := command.Flags()
	segments := flags.String("segments", "", "also write the columns of segments.csv to `FILE`; - prints them in place of the labels")
	asJSON := flags.Bool("json", false, "print a line of JSON for each trajectory, with its segments")
	shardFlag(command, &q.shard, "trajectories")
	a.forceFlag(command, "a file of a run")
	assign := func(ctx context.Context, stdout, file io.Writer) error {
		out := trajio.LabelOutput{Labels: stdout, Segments: file}
		if *asJSON {
			out.Labels, out.JSON = nil, stdout
		} else if *segments == "-" {
			out.Labels, out.Segments = nil, stdout
		}
		return a.label(ctx, &q, out)
	}
	return a.asking(command, &q, "look only at the first `K` samples (default all)", func(ctx context.Context) error {
		switch {
		case *segments == "" && flags.Changed("segments"):
			return usagef("--segments is empty")
		case *segments == "" || *segments == "-":
			return a.print(&q, func(stdout io.Writer) error { return assign(ctx, stdout, nil) })
		case trajio.Guard{Inputs: trajio.Inputs{Paths: []string{*segments}}}.CheckStream(a.stdout) != nil:
			return usagef("--segments: standard output goes to %s too", *segments)
		}
		return a.saving(ctx, *segments, func(ctx context.Context) error {
			return a.print(&q, func(stdout io.Writer) error {
				var own error // which is not the file's, and must not bear its name
				err := trajio.Save(*segments, func(file io.Writer) error {
					own = assign(ctx, stdout, file)
					return own
				})
				return cmp.Or(own, err)
			})
		})
	})
}

func (a *app) label(ctx context.Context, q *question, out trajio.LabelOutput) error {
	_, read, err := a.open(ctx, q, q.batches())
	if err != nil {
		return err
	}
	whole := func(d *dynainfer.Dataset) ([]*dynainfer.Dataset, error) { return []*dynainfer.Dataset{d}, nil }
	results := answers(ctx, read, whole, func(d *dynainfer.Dataset) ([]trajio.Label, error) {
		assignments, segments, err := q.model.Segments(ctx, d, q.Query)
		return trajio.Labels(assignments, segments), err
	})
	return out.Write(q.model.Envs(), watched(results, func(b trajio.Answered[trajio.Label]) {
		q.answered.add(b.Data)
		for i := range b.Results {
			q.count(&b.Results[i].Assignment, false)
		}
	}))
}

// saving does work that ends in a file of the user's naming, if that may be replaced.
func (a *app) saving(ctx context.Context, path string, work func(context.Context) error) error {
	if err := a.guard.Check(path); err != nil {
		return err
	}
	ctx, stop := interruptible(ctx) // to remove the temporary file
	defer stop()
	if err := work(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("interrupted; %s was not written", path)
}

func (a *app) predict() *cobra.Command {
	var q question
	command := &cobra.Command{
		Use:   "predict RUN DATA... --out FILE",
		Short: "Forecast trajectories from their first samples",
		Long: `Pick each trajectory's environment from its first samples, and forecast it at all of its
times, or up to --until. To continue from all that was measured, give a --prefix at least as
long as the data. A row with a time and empty states asks for a forecast there, and is the
place for future inputs.`,
		Example: `  dynainfer predict run new.csv --out forecast.csv
  dynainfer predict run new.csv --prefix 10 --until 2025-06-30 --out -`,
	}
	flags := command.Flags()
	out := outFlag(command, "write to `FILE`: .csv, .tsv, .npz, or - for standard output")
	until := flags.String("until", "", "forecast up to time `T`, a number or a date")
	flags.StringVar(&q.Env, "env", "", "forecast under the environment named `E`")
	flags.Float64Var(&q.Band, "band", 0, "add bands that cover this `SHARE` of samples; 0 for none (default 0.9, but none for fields)")
	shardFlag(command, &q.shard, "trajectories")
	a.forceFlag(command, "a file of a run")
	predict := func(ctx context.Context) error {
		layout, read, err := a.open(ctx, &q, q.batchesToForecast())
		if err != nil {
			return err
		}
		if flags.Changed("until") {
			end, err := layout.ParseTime(*until)
			if err != nil {
				return usagef("--until: %w", err)
			}
			q.Until = &end
		}
		if !flags.Changed("band") && len(q.model.Info().Grid) == 0 {
			q.Band = 0.9
		}
		a.notePrefix(&q)
		return a.forecast(ctx, &q, read, *out)
	}
	return a.asking(command, &q, forecastPrefixHelp, func(ctx context.Context) error {
		if *out == "-" {
			return predict(ctx)
		}
		if err := trajio.CheckOutput(*out); err != nil {
			return usageError{err}
		}
		return a.saving(ctx, *out, predict)
	})
}

// readsLabels reports whether labels, and not groups, tie trajectories together in a forecast.
func (q *question) readsLabels() bool {
	return q.Env == "" && q.model.Info().Settings.Strategy == dynainfer.Oracle
}

// batchesToForecast reads all at once where labels tie trajectories, since batches keep only groups whole.
func (q *question) batchesToForecast() batches {
	if !q.readsLabels() {
		return q.batches()
	}
	return func(yield func(trajio.Batch, error) bool) {
		d, l, err := trajio.ReadFor(q.model, *q.columns, q.paths...)
		if err != nil {
			yield(trajio.Batch{}, err)
			return
		}
		yield(trajio.Batch{Data: d, Layout: l, Total: len(d.Trajectories)}, nil)
	}
}

func (a *app) forecast(ctx context.Context, q *question, read batches, out string) error {
	results := answers(ctx, read, q.forecastPieces(), func(d *dynainfer.Dataset) ([]dynainfer.Forecast, error) { return q.model.Forecast(ctx, d, q.Query) })
	results = watched(results, func(b trajio.Answered[dynainfer.Forecast]) {
		q.answered.add(b.Data)
		for i := range b.Results {
			q.count(&b.Results[i].Assignment, b.Results[i].OutOfRange)
		}
	})
	if out == "-" {
		return a.print(q, func(w io.Writer) error { return trajio.WriteForecastBatches(w, q.model.Envs(), results) })
	}
	if err := trajio.SaveForecastBatches(out, q.model.Envs(), results); err != nil {
		return err
	}
	a.printAnswered(q)
	fmt.Fprintf(a.stderr, "Wrote %s to %s.\n", count(q.answered.trajectories, "forecast", "forecasts"), oneLine(out))
	return nil
}

// forecastPieces returns what cuts each batch into pieces. It holds all that
// Until adds to the limit of one data set, since a mistyped time would
// otherwise fill the disk.
func (q *question) forecastPieces() func(*dynainfer.Dataset) ([]*dynainfer.Dataset, error) {
	step, added, copies := q.model.Info().Step, 0.0, 1.0
	if q.Band > 0 {
		copies = 3
	}
	tie := func(tr *dynainfer.Trajectory) string { return tr.Group }
	if q.readsLabels() {
		tie = func(tr *dynainfer.Trajectory) string { return tr.Label }
	}
	return func(d *dynainfer.Dataset) ([]*dynainfer.Dataset, error) {
		width := float64(len(d.Channels) * d.Points())
		parts := pieces(d, func(tr *dynainfer.Trajectory) float64 {
			further := samplesUntil(tr.Times, q.Until, step)
			added += further * width
			return (float64(len(tr.Times)) + further) * (1 + copies*width)
		}, tie)
		if added > dynainfer.MaxValues {
			return nil, usagef("--until: that time adds at least %.3g values to the forecasts; the limit is %d", added, dynainfer.MaxValues)
		}
		return parts, nil
	}
}

// samplesUntil estimates how many samples a forecast has past the data.
func samplesUntil(times []float64, until *float64, step float64) float64 {
	last := len(times) - 1
	if until == nil || *until <= times[last] {
		return 0
	}
	if last > 0 {
		gaps := make([]float64, last)
		for k := range gaps {
			gaps[k] = times[k+1] - times[k]
		}
		slices.Sort(gaps)
		step = gaps[last/2]
	}
	return math.Floor((*until - times[last]) / step)
}

func (a *app) eval() *cobra.Command {
	var q question
	command := &cobra.Command{
		Use:   "eval RUN DATA...",
		Short: "Score forecasts against data",
		Long: `Pick each trajectory's environment from its first samples, forecast from its start, and score
all samples in the data's own units.`,
		Example: "  dynainfer eval run test.csv --prefix 2 --json",
	}
	asJSON := command.Flags().Bool("json", false, "print the scores as one JSON object")
	return a.asking(command, &q, forecastPrefixHelp, func(ctx context.Context) error {
		data, _, err := a.read(q.model, q.columns, q.paths)
		if err != nil {
			return err
		}
		a.notePrefix(&q)
		scores, err := q.model.Evaluate(ctx, data, q.Query)
		if err != nil {
			return err
		}
		printDoubts(a.stderr, scores.Unexplained, scores.OutOfRange)
		if *asJSON {
			return trajio.WriteJSON(a.stdout, scores)
		}
		return printScores(a.stdout, scores)
	})
}
