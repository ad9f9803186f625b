// Package cli is the dynainfer command: its flags, its progress and its messages.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/internal/processor"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Exit statuses.
const (
	succeeded = 0
	failed    = 1
	wrongCall = 2
)

// usageError is a wrong call that shows only once a command has started.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	threads int
	profile string
	guard   trajio.Guard
	started bool // the call has passed cobra's checks
}

// Main runs the command and returns its exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	if err := kernels.Err(); err != nil {
		return a.fail(failed, err.Error())
	}
	root := a.root()
	root.SetArgs(joinWideValue(args))
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return succeeded
	}
	if _, ok := errors.AsType[usageError](err); ok || errors.Is(err, trajio.ErrInput) || errors.Is(err, dynainfer.ErrSetting) {
		return a.fail(wrongCall, message(err))
	}
	if !a.started {
		return a.fail(wrongCall, fmt.Sprintf("%s (see %s --help)", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath()))
	}
	return a.fail(failed, message(err))
}

// message words an error in terms of flags.
func message(err error) string {
	if setting, ok := errors.AsType[*dynainfer.SettingError](err); ok {
		return strings.Replace(err.Error(), setting.Error(), "--"+setting.Error(), 1)
	}
	return err.Error() + remedy(err)
}

// remedy adds the flags to an error of the library, which knows none.
func remedy(err error) string {
	if _, ok := errors.AsType[job.CheckpointError](err); ok {
		return "; choose another folder, or discard the file with --force"
	}
	switch {
	case errors.Is(err, trajio.ErrFinished):
		return "; choose another folder, or replace the run with --force"
	case errors.Is(err, trajio.ErrNotOurs), errors.Is(err, trajio.ErrRunFile):
		return "; write elsewhere, or replace the file with --force"
	case errors.Is(err, trajio.ErrUnfinished):
		return "; repeat its command to continue it"
	}
	return ""
}

func (a *app) fail(status int, message string) int {
	fmt.Fprintln(a.stderr, "dynainfer:", oneLine(message))
	return status
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "dynainfer",
		Short: "Find the environments behind a set of trajectories, and learn the dynamics of each",
		Example: `  dynainfer demo
  dynainfer fit data.csv --out run
  dynainfer predict run new.csv --out forecast.csv`,
		Version:       fmt.Sprintf("%s (%s kernels on %s, %s/%s, %s)", version(), kernels.Tier(), processor.Name(), runtime.GOOS, runtime.GOARCH, runtime.Version()),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.AddCommand(a.demo(), a.simulate(), a.fit(), a.explain(), a.assign(), a.predict(), a.eval(), a.monitor(), a.adapt(), a.sweep(), a.serve())
	for _, command := range root.Commands() {
		flags := command.Flags()
		flags.SortFlags = false
		flags.IntVar(&a.threads, "threads", 0, "use at most `N` cores; results do not depend on it (default all)")
		flags.StringVar(&a.profile, "cpuprofile", "", "write a CPU profile to `FILE`")
		flags.Lookup("cpuprofile").Hidden = true
		command.RunE = a.prepared(command.RunE)
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(dynainfer completion bash)"
		completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, fish, powershell or zsh") }
	}
	return root
}

func init() { cobra.EnableCommandSorting = false }

// prepared wraps a command in what all of them share.
func (a *app) prepared(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if out := command.Flags().Lookup("out"); out != nil && out.Value.String() == "" {
			return errors.New("--out is empty")
		}
		if a.threads < 0 {
			return errors.New("--threads is negative")
		}
		a.started = true
		if a.threads > 0 && a.threads < runtime.GOMAXPROCS(0) { // for reading and writing too
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(a.threads))
		}
		a.guard.Inputs = trajio.Inputs{Paths: slices.Clone(args), Stdin: a.stdin}
		if idMap := command.Flags().Lookup("map"); idMap != nil && idMap.Changed {
			a.guard.Inputs.Paths = append(a.guard.Inputs.Paths, idMap.Value.String())
		}
		if text := command.Flags().Lookup("equation"); text != nil && text.Changed && job.EquationFile(text.Value.String()) {
			a.guard.Inputs.Paths = append(a.guard.Inputs.Paths, text.Value.String())
		}
		if err := a.guard.CheckStream(a.stdout); err != nil {
			return fmt.Errorf("standard output: %w", err)
		}
		if a.profile != "" {
			if err := a.guard.Check(a.profile); err != nil {
				return err
			}
			file, err := os.Create(a.profile)
			if err != nil {
				return err
			}
			defer file.Close()
			if err := pprof.StartCPUProfile(file); err != nil {
				return err
			}
			defer pprof.StopCPUProfile()
		}
		return run(command, args)
	}
}

// forceFlag adds --force, which lets the command replace these things.
func (a *app) forceFlag(command *cobra.Command, what string) {
	command.Flags().BoolVar(&a.guard.Force, "force", false, "replace "+what+", but never an input")
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return "devel"
}

// interruptible returns a context that Ctrl-C or SIGTERM cancels, for work that
// has something to save. A second signal ends the process at once.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// arguments requires the named arguments. The last may repeat if it ends in "...".
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...")) {
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
