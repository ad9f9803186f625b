package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

// question is what assign, predict and eval put to a fitted model.
type question struct {
	dynainfer.Query
	shard job.Shard

	model  *dynainfer.Model
	data   *dynainfer.Dataset // the shard's part, which may be empty
	layout *trajio.Layout
}

const forecastPrefixHelp = "pick the environment and start from the first `K` samples (default: as fit chose)"

func shardFlag(command *cobra.Command, shard *job.Shard, of string) {
	command.Flags().Var(shard, "shard", "take only part I of N of the "+of+"; I counts from 0")
}

// asking makes command load RUN and DATA into q, and then answer.
func (a *app) asking(command *cobra.Command, q *question, prefixHelp string, answer func() error) *cobra.Command {
	command.Flags().IntVar(&q.Prefix, "prefix", 0, prefixHelp)
	columns := a.columnFlags(command)
	command.Args = arguments("RUN", "DATA...")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if command.Flags().Changed("prefix") && q.Prefix < 1 {
			return usagef("--prefix: %d is below 1", q.Prefix)
		}
		if q.model, err = trajio.LoadModel(args[0]); err != nil {
			return err
		}
		if q.data, q.layout, err = a.read(q.model, columns, args[1:]); err != nil {
			return err
		}
		q.data, q.Threads = q.shard.Of(q.data), a.threads
		return answer()
	}
	return command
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
		Long:  "Print the environment that explains each trajectory best, as CSV with the columns of labels.csv.",
		Example: `  dynainfer assign run new.csv > labels.csv
  dynainfer assign run archive/*.csv --shard 0/8 > labels-0.csv`,
	}
	shardFlag(command, &q.shard, "trajectories")
	return a.asking(command, &q, "look only at the first `K` samples (default all)", func() (err error) {
		var assignments []dynainfer.Assignment
		if len(q.data.Trajectories) > 0 {
			if assignments, err = q.model.Assign(command.Context(), q.data, q.Query); err != nil {
				return err
			}
		}
		unexplained := 0
		for _, assignment := range assignments {
			if assignment.Unexplained {
				unexplained++
			}
		}
		printDoubts(a.stderr, unexplained, 0)
		return trajio.WriteAssignments(a.stdout, q.data, q.model.Envs(), assignments)
	})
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
	a.asking(command, &q, forecastPrefixHelp, func() (err error) {
		if flags.Changed("until") {
			end, err := q.layout.ParseTime(*until)
			if err != nil {
				return usagef("--until: %w", err)
			}
			q.Until = &end
		}
		if !flags.Changed("band") && len(q.data.Grid) == 0 {
			q.Band = 0.9
		}
		a.notePrefix(&q)
		var forecasts []dynainfer.Forecast
		if len(q.data.Trajectories) > 0 {
			if forecasts, err = q.model.Forecast(command.Context(), q.data, q.Query); err != nil {
				return err
			}
		}
		return a.writeForecasts(*out, &q, forecasts)
	})
	answer := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if *out != "-" {
			if err := trajio.CheckOutput(*out); err != nil {
				return usageError{err}
			}
			if err := a.guard.Check(*out); err != nil {
				return err
			}
		}
		return answer(command, args)
	}
	return command
}

func (a *app) writeForecasts(out string, q *question, forecasts []dynainfer.Forecast) error {
	unexplained, outOfRange := 0, 0
	for _, f := range forecasts {
		if f.Unexplained {
			unexplained++
		}
		if f.OutOfRange {
			outOfRange++
		}
	}
	printDoubts(a.stderr, unexplained, outOfRange)
	if out == "-" {
		return trajio.WriteForecasts(a.stdout, q.data, q.layout, q.model.Envs(), forecasts)
	}
	if err := trajio.SaveForecasts(out, q.data, q.layout, q.model.Envs(), forecasts); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Wrote %s to %s.\n", count(len(forecasts), "forecast", "forecasts"), oneLine(out))
	return nil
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
	return a.asking(command, &q, forecastPrefixHelp, func() error {
		a.notePrefix(&q)
		scores, err := q.model.Evaluate(command.Context(), q.data, q.Query)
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
