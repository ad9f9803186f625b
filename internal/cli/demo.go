package cli

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/systems"
)

const demoTitle = "Demo: predators and prey"

func (a *app) demo() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Simulate predators and prey, hide the labels, find them again and write a report",
		Long: `Simulate the Lotka-Volterra equations in nine environments, shuffle the trajectories and hide
their labels, fit with the defaults, and score the result on new trajectories.`,
		Example: "  dynainfer demo --out demo",
		Args:    arguments(),
	}
	out := command.Flags().StringP("out", "o", "dynainfer-demo", "write the data and the run to `FOLDER`")
	seed := command.Flags().Uint64("seed", 0, "seed the data and the fit with `N`")
	a.forceFlag(command, "a run that is not a demo, or other files under the demo's names")
	command.RunE = func(command *cobra.Command, _ []string) error {
		f := &job.Fit{Dir: *out, Title: demoTitle, Settings: dynainfer.Settings{Seed: *seed, Threads: a.threads}}
		if err := a.guard.Claim(*out, demoTrain, demoTest); err != nil {
			return err
		}
		f.Guard.Force = a.guard.Force || holdsDemo(*out)
		return a.runDemo(command.Context(), f)
	}
	return command
}

// The demo's data, which it leaves in its folder.
const demoTrain, demoTest = "demo_train.csv", "demo_test.csv"

// holdsDemo reports whether a folder's run is the demo's own and untouched, so that it may be replaced.
func holdsDemo(dir string) bool {
	model, err := trajio.LoadModel(dir)
	return err == nil && model.Notes[job.TitleNote] == demoTitle &&
		!exists(filepath.Join(dir, trajio.CheckpointFile)) && trajio.Guard{}.Claim(dir, trajio.ResultFiles()...) == nil
}

func (a *app) runDemo(ctx context.Context, f *job.Fit) error {
	b, err := systems.Lookup("lv")
	if err != nil {
		return err
	}
	o := systems.Options{Seed: f.Settings.Seed, Threads: a.threads}
	if f.Data, err = b.Simulate(ctx, systems.Train, o); err != nil {
		return err
	}
	test, err := b.Simulate(ctx, systems.Test, o)
	if err != nil {
		return err
	}
	truth := hideLabels(f.Data, o.Seed)
	fmt.Fprintf(a.stderr, "Simulated %s, from %d environments.\nFitting them shuffled, with the labels and their number hidden, on the %s kernels.\n",
		describeData(f.Data), len(b.Envs), kernels.Tier())
	summary, err := a.learn(ctx, f)
	if err != nil {
		return err
	}
	for name, data := range map[string]*dynainfer.Dataset{demoTrain: f.Data, demoTest: test} {
		if err := a.guard.SaveDataset(filepath.Join(f.Dir, name), data); err != nil {
			return err
		}
	}

	model, err := trajio.LoadModel(f.Dir)
	if err != nil {
		return err
	}
	q := dynainfer.Query{Threads: a.threads}
	assignments, err := model.Assign(ctx, f.Data, q)
	if err != nil {
		return err
	}
	scores, err := model.Evaluate(ctx, test, q)
	if err != nil {
		return err
	}
	found := make([]int, len(assignments))
	for i, assignment := range assignments {
		found[i] = assignment.Env
	}
	printSummary(a.stdout, summary)
	fmt.Fprintf(a.stdout, "\nAgainst the hidden labels: ARI %.3f (1 is exact).\n", dynainfer.ARI(found, truth))
	fmt.Fprintf(a.stdout, "On %d new trajectories, forecast from %d samples: MSE %.3g; %.3g by repeating the last value.\n",
		len(test.Trajectories), scores.Prefix, scores.MSE, scores.LastValueMSE)
	return a.printNext(f, []string{filepath.Join(f.Dir, demoTest)})
}

// hideLabels shuffles the trajectories, and takes away their labels and any
// order that their ids show.
func hideLabels(d *dynainfer.Dataset, seed uint64) (truth []string) {
	all := d.Trajectories
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for i := range all {
		truth = append(truth, all[i].Label)
		all[i].ID, all[i].Label = strconv.Itoa(i), ""
	}
	return truth
}
