package sweep

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/systems"
)

// outcome is what a cell leaves when it has finished or failed.
type outcome struct {
	Scores map[string]*float64 `json:"scores"` // nil where there is no finite figure
	Error  string              `json:"error,omitempty"`
}

func (c *cell) path(dir string, name string) string {
	return filepath.Join(dir, "cells", c.folder, name)
}

func (c *cell) outcomePath(dir string) string { return c.path(dir, "scores-"+c.scoring+".json") }

// outcome returns nil for a cell that has yet to end.
func (c *cell) outcome(dir string) *outcome {
	var o outcome
	text, err := os.ReadFile(c.outcomePath(dir))
	if err != nil || json.Unmarshal(text, &o) != nil {
		return nil
	}
	return &o
}

// pending returns the shard's cells that have not succeeded. Rows that come to
// the same settings share their cells' folders, which are listed once.
func (p *Plan) pending(dir string, shard job.Shard) []*cell {
	var cells []*cell
	seen := map[string]bool{}
	for i, c := range p.cells {
		if o := c.outcome(dir); shard.Deals(i) && !seen[c.folder] && (o == nil || o.Error != "") {
			cells = append(cells, c)
		}
		seen[c.folder] = true
	}
	return cells
}

// Run runs the shard's unfinished cells on that many threads (0 for all), and
// logs a line for each. It returns how many failed; an error means that the
// sweep itself could not go on.
func (p *Plan) Run(ctx context.Context, dir string, shard job.Shard, threads int, log io.Writer) (failed int, err error) {
	if threads == 0 || threads > runtime.GOMAXPROCS(0) {
		threads = runtime.GOMAXPROCS(0)
	}
	cells := p.pending(dir, shard)
	fmt.Fprintf(log, "%d cells in the plan, %d to run here\n", len(p.cells), len(cells))
	if len(cells) > 0 { // so the tables no longer describe the plan
		if err := p.Guard.Remove(dir, tableFiles...); err != nil {
			return 0, err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	queue := make(chan *cell, len(cells))
	for _, c := range cells {
		queue <- c
	}
	close(queue)

	var (
		group sync.WaitGroup
		lock  sync.Mutex
		ended int
	)
	workers := min(threads, len(cells))
	for range workers {
		group.Go(func() {
			for c := range queue {
				if ctx.Err() != nil {
					return
				}
				verdict, ok, err := c.run(ctx, dir, threads/workers)
				if err != nil {
					stop(err)
					return
				}
				lock.Lock()
				if ended++; !ok {
					failed++
				}
				fmt.Fprintf(log, "[%d/%d] %s: %s\n", ended, len(cells), p.describe(c), verdict)
				lock.Unlock()
			}
		})
	}
	group.Wait()
	return failed, context.Cause(ctx)
}

// run takes a cell to its end and records how it went.
func (c *cell) run(ctx context.Context, dir string, threads int) (verdict string, ok bool, err error) {
	found := func(unusable error) {
		if verdict = "resumed; "; unusable != nil {
			verdict = "started afresh, since the checkpoint did not suit; "
		}
	}
	o := outcome{Scores: map[string]*float64{}}
	switch err := c.score(ctx, dir, threads, o.Scores, found); {
	case err == nil:
		verdict += fmt.Sprintf("test MSE %.3g, %.1f s", *o.Scores["test_mse"], *o.Scores["seconds"])
	case ctx.Err() != nil:
		return "", false, ctx.Err()
	case errors.Is(err, trajio.ErrLocked):
		return "left to the process that is running it", true, nil
	default:
		o.Error = err.Error()
		verdict += "failed: " + o.Error
	}
	return verdict, o.Error == "", trajio.Save(c.outcomePath(dir), func(w io.Writer) error { return trajio.WriteJSON(w, o) })
}

// score fits, adapts if asked, and tests both.
func (c *cell) score(ctx context.Context, dir string, threads int, scores map[string]*float64, found func(error)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	var model *dynainfer.Model
	stage := func(folder, train, test, mark string, settings dynainfer.Settings) error {
		settings.Threads = threads
		l, err := c.source.load(ctx, train, model, threads)
		if err != nil {
			return err
		}
		// The folder is named after the request, so a checkpoint there that does not
		// suit is this cell's own, most likely from a node with other kernels.
		fit := job.Fit{Dir: c.path(dir, folder), Data: l.data, Layout: l.layout, Settings: settings, Base: model, Resume: true, Restart: true}
		fit.Found = found
		summary, err := fit.Run(ctx)
		if err != nil {
			return err
		}
		if model, err = trajio.LoadModel(fit.Dir); err != nil {
			return err
		}
		trained := l.data
		if l, err = c.source.load(ctx, test, model, threads); err != nil {
			return err
		}
		if mark == adapted && settings.Strategy == dynainfer.Oracle {
			l.data = pinnedByLabel(l.data, trained, summary)
		}
		tested, err := model.Evaluate(ctx, l.data, dynainfer.Query{Prefix: c.prefix, Threads: threads})
		if err != nil {
			return err
		}
		scores["envs"+mark], scores["ari"+mark], scores["seconds"+mark] = new(float64(summary.Envs)), summary.ARI, &summary.Seconds
		scores["train_mse"+mark], scores["test_mse"+mark], scores["mape"+mark] = &summary.TrainMSE, &tested.MSE, &tested.MAPE
		return nil
	}
	if err := stage("fit", systems.Train, systems.Test, "", c.fit); err != nil || c.adapt == nil {
		return err
	}
	if err := stage("adapt-"+c.scoring, systems.AdaptTrain, systems.AdaptTest, adapted, *c.adapt); err != nil {
		return fmt.Errorf("adaptation: %w", err)
	}
	return nil
}

// pinnedByLabel returns test data in which each trajectory is pinned to the environment
// that its true label got in training. The paper scores adaptation that way.
func pinnedByLabel(test, trained *dynainfer.Dataset, fit *trajio.Summary) *dynainfer.Dataset {
	envOfID, envOfLabel := map[string]string{}, map[string]string{}
	for _, env := range fit.Environments {
		for _, id := range env.Examples {
			envOfID[id] = env.Name
		}
	}
	for _, tr := range trained.Trajectories {
		envOfLabel[tr.Label] = cmp.Or(envOfLabel[tr.Label], envOfID[tr.ID])
	}
	out := *test
	out.Trajectories = slices.Clone(test.Trajectories)
	for i := range out.Trajectories {
		out.Trajectories[i].Pin = envOfLabel[out.Trajectories[i].Label]
	}
	return &out
}
