package cli

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

var settingHelp = map[string]string{
	"preset":           "start from the paper's settings `NAME`, which other flags override",
	"envs":             "find `M` environments (default auto)",
	"model":            "share weights between environments by base model `NAME`, the first by default",
	"assign":           "take labels from strategy `NAME`, the first by default",
	"seed":             "seed the random numbers with `N`; one seed gives one result",
	"net":              "use network `NAME`",
	"terms":            "look for equations with these `KINDS` of term, comma-separated (default all)",
	"more-terms":       "also try these `FORMULAS` as terms, as after a + in --terms",
	"equation":         "fit your own equations: a `TEXT` such as \"N' = r*N*(1 - N/K)\", or a file",
	"remainder":        "say whether a learned remainder adds anything to --equation",
	"width":            "give a hidden layer `N` units or channels",
	"degree":           "give a polynomial network degree `N`",
	"modes":            "keep `N` Fourier modes along an axis",
	"gain":             "multiply the network's output by `X`",
	"code":             "give each environment a CoDA code of length `N`",
	"solver":           "integrate by method `NAME`",
	"substeps":         "take `N` solver steps between two samples",
	"edges":            "treat a field's edges as `KIND`",
	"dose":             "take `COLUMNS` as amounts that arrive at once; COLUMN:STATE confines the jump to one state",
	"hidden":           "add `K` unmeasured states (default auto)",
	"time-input":       "let the dynamics depend on time",
	"log":              "model the logarithm of the states, which must be positive",
	"unscaled":         "keep the units of states and time",
	"start":            "get the first labels by `WAY`",
	"loss":             "minimise loss `NAME` in the final loop",
	"optimizer":        "run the final loop with optimiser `NAME`",
	"steps":            "run at most `N` rounds in any stage",
	"rate":             "use learning rate `X`",
	"schedule":         "vary the learning rate by schedule `NAME`",
	"clip":             "clip the gradient's norm at `X`; 0 for never",
	"batch":            "take `N` trajectories in a round",
	"forcing":          "restart training rollouts from the data with probability `P`^(1+step/10)",
	"prefix":           "let later forecasts start from `K` samples by default",
	"own-penalty":      "weigh LEADS's penalty on an environment's own network by `X`",
	"spectral-penalty": "weigh the spectral norms within that penalty by `X`",
	"init-scale":       "draw LEADS's first weights with deviation `X`",
	"hyper-penalty":    "weigh CoDA's penalty on its hypernetwork by `X`",
	"code-penalty":     "weigh CoDA's penalty on the codes by `X`",
	"holdout":          "also fit without this `SHARE` of the trajectories, and score forecasts for them",
	"switches":         "let a trajectory change environment on the way by `CHOICE`, the first by default",
	"max-time":         "cut the fit short to end within `TIME`, such as 90s or 2h",
}

// defaultHoldout is the share for a bare --holdout.
const defaultHoldout = "0.25"

// settingFlags adds flags for the named settings, or for all, and returns their reader.
func (a *app) settingFlags(command *cobra.Command, only ...string) func() (dynainfer.Settings, error) {
	flags := command.Flags()
	var names []string
	for _, s := range job.Settings() {
		if len(only) > 0 && !slices.Contains(only, s.Name) {
			continue
		}
		names = append(names, s.Name)
		switch choices := dynainfer.Choices(s.Name); {
		case s.Kind == reflect.Bool:
			flags.Bool(s.Name, false, settingHelp[s.Name])
		case choices != nil:
			flags.String(s.Name, "", settingHelp[s.Name]+": "+strings.Join(choices, ", "))
			complete(command, s.Name, choices...)
		default:
			flags.String(s.Name, "", settingHelp[s.Name])
		}
	}
	if holdout := flags.Lookup("holdout"); holdout != nil {
		holdout.NoOptDefVal = defaultHoldout
	}
	return func() (dynainfer.Settings, error) {
		values := map[string]string{}
		flags.Visit(func(f *pflag.Flag) {
			if slices.Contains(names, f.Name) {
				values[f.Name] = f.Value.String()
			}
		})
		s, err := job.Parse(values)
		s.Threads = a.threads
		return s, err
	}
}

// showFirst lists the named flags in the command's help before the many others.
func showFirst(command *cobra.Command, names ...string) {
	command.SetUsageFunc(func(command *cobra.Command) error {
		var common, other pflag.FlagSet
		for _, name := range names {
			common.AddFlag(command.Flags().Lookup(name))
		}
		command.Flags().VisitAll(func(f *pflag.Flag) {
			if common.Lookup(f.Name) == nil {
				other.AddFlag(f)
			}
		})
		_, err := fmt.Fprintf(command.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n\nCommon flags:\n%s\nOther flags:\n%s",
			command.UseLine(), command.Example, common.FlagUsages(), other.FlagUsages())
		return err
	})
}

func complete(command *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func outFlag(command *cobra.Command, usage string) *string {
	out := command.Flags().StringP("out", "o", "", usage+" (required)")
	cobra.CheckErr(command.MarkFlagRequired("out"))
	return out
}

// columnFlags adds the flags that say how to read data.
func (a *app) columnFlags(command *cobra.Command) *trajio.Options {
	o, flags := &trajio.Options{Stdin: a.stdin}, command.Flags()
	flags.StringSliceVar(&o.ID, "id", nil, "`COLUMNS` that tell trajectories apart, comma-separated")
	flags.StringVar(&o.Time, "time", "", "`COLUMN` of times")
	flags.StringSliceVar(&o.State, "state", nil, "`COLUMNS` of measured quantities")
	flags.StringSliceVar(&o.Input, "input", nil, "`COLUMNS` of known driving quantities")
	flags.StringVar(&o.Label, "label", "", "`COLUMN` of true environments, read only by --assign oracle and for the ARI")
	flags.StringVar(&o.Pin, "pin", "", "`COLUMN` of environments that you know, empty where you don't")
	flags.StringVar(&o.Group, "group", "", "`COLUMN` whose equal values must share an environment")
	flags.Float64Var(&o.DT, "dt", 0, "`STEP` between samples that have no times")
	flags.StringVar(&o.Dates, "dates", "", "`ORDER` of dates such as 01/02/2024: dmy, mdy")
	flags.StringVar(&o.Decimal, "decimal", "", "decimal `MARK` of numbers such as 1,234: point, comma")
	flags.StringVar(&o.Map, "map", "", "`FILE` with a row for each trajectory, ids first; its columns serve as attributes, label, pin or group")
	flags.StringVar(&o.Wide, "wide", "", "a table has a trajectory in each of its `PARTS`: columns, rows; or no")
	flags.Lookup("wide").NoOptDefVal = trajio.WideEither
	flags.StringVar(&o.Sheet, "sheet", "", "`NAME` or number of a workbook's sheet")
	flags.StringVar(&o.Encoding, "encoding", "", "`NAME` of a table's encoding, such as windows-1252 (default UTF-8)")
	for _, name := range []string{"dates", "decimal", "wide"} {
		complete(command, name, trajio.Choices(name)...)
	}
	command.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("dt") && o.DT == 0 {
			return errors.New("--dt: 0 is not a positive number")
		}
		return o.Validate()
	}
	return o
}

// flagsToRepeat returns those that belong to the files, and so are not stored in a model.
func flagsToRepeat(o *trajio.Options) (flags []string) {
	if o.Map != "" {
		flags = append(flags, "--map", o.Map)
	}
	if o.Encoding != "" {
		flags = append(flags, "--encoding", o.Encoding)
	}
	return flags
}

// joinWideValue lets "--wide rows" mean "--wide=rows". The flag's value is
// optional, so the parser would take the word for a file.
func joinWideValue(args []string) []string {
	joined := []string{}
	for i, arg := range args {
		if i > 0 && args[i-1] == "--wide" && slices.Contains(trajio.Choices("wide"), arg) && !slices.Contains(args[:i], "--") {
			joined[len(joined)-1] += "=" + arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}

// read reads data, for a model if there is one, and says how it was read.
func (a *app) read(model *dynainfer.Model, o *trajio.Options, paths []string) (d *dynainfer.Dataset, l *trajio.Layout, err error) {
	if model == nil {
		d, l, err = trajio.Read(*o, paths...)
	} else {
		d, l, err = trajio.ReadFor(model, *o, paths...)
	}
	if err == nil {
		fmt.Fprintf(a.stderr, "Read %s.\n", describeData(d))
		printLayout(a.stderr, l)
	}
	return d, l, err
}
