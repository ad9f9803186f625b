package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/report"
)

// requestNote is the model's note of what was asked for. A finished run has no
// checkpoint, so this is what lets a resumed one refuse other data or settings.
const requestNote = "request"

// TitleNote is the model's note of [Fit.Title].
const TitleNote = "title"

// Fit is a fit, or an adaptation, into a run folder.
type Fit struct {
	Dir      string
	Data     *dynainfer.Dataset
	Layout   *trajio.Layout
	Settings dynainfer.Settings
	Base     *dynainfer.Model // the model to adapt, if any
	Title    string           // of the report; without one there is no report
	Figures  string           // a folder for the report's charts, if they are wanted as files

	Guard trajio.Guard
	// Resume accepts a finished run of the same request. An unfinished one is always continued.
	Resume bool
	// Restart discards a checkpoint of another fit, as Guard.Force does.
	Restart bool
	// Found, if set, is called when the fit continues from a checkpoint, with nil,
	// or discards one, with the reason.
	Found func(unusable error)
}

// Run does what remains of the fit, and returns its summary.
func (f *Fit) Run(ctx context.Context) (*trajio.Summary, error) {
	if f.Figures != "" {
		if err := report.ClaimFigures(f.Guard, f.Figures); err != nil {
			return nil, err
		}
	}
	request := sync.OnceValue(f.request)
	options := trajio.RunOptions{Resume: true, Force: f.Guard.Force && !f.Resume, Inputs: f.Guard.Inputs}
	run, err := trajio.OpenRun(f.Dir, options)
	if f.Resume && errors.Is(err, trajio.ErrFinished) {
		var summary *trajio.Summary
		if summary, err = f.finished(request()); err == nil {
			return summary, f.redraw(ctx, summary)
		}
	}
	if err != nil && f.Guard.Force && !options.Force {
		options.Force = true
		run, err = trajio.OpenRun(f.Dir, options)
	}
	if err != nil {
		return nil, err
	}
	defer run.Close()
	go request() // while the fit has serial work to do
	result, err := f.fit(ctx, run)
	if err != nil {
		return nil, err
	}
	notes := map[string]string{}
	maps.Copy(notes, result.Model.Notes)
	notes[requestNote], notes[TitleNote] = request(), f.Title
	result.Model.Notes = notes

	summary := trajio.Summarise(f.Data, f.Layout, result)
	if f.Title == "" {
		return summary, run.FinishWith(summary, f.Data, result, nil)
	}
	// The report is brief, and stopping here would lose the fit's last seconds.
	page, err := report.New(context.WithoutCancel(ctx), f.Title, f.Data, result, summary)
	if err == nil {
		err = run.FinishWith(summary, f.Data, result, page.WriteHTML)
	}
	if err == nil && f.Figures != "" {
		err = page.SaveFigures(f.Guard, f.Figures)
	}
	return summary, err
}

// redraw makes the figures of a finished run. Its folder does not hold all that they show,
// so this repeats the fit, which gives the same bits, and leaves the run as it is.
func (f *Fit) redraw(ctx context.Context, summary *trajio.Summary) error {
	if f.Figures == "" {
		return nil
	} else if summary.Stopped == string(dynainfer.StoppedByTime) {
		return fmt.Errorf("%s: its fit was cut short, and cannot be repeated for figures; replace the run to get them", f.Dir)
	}
	s := f.Settings
	s.MaxTime = 0
	result, err := f.learner()(ctx, f.Data, s)
	if err != nil {
		return err
	}
	page, err := report.New(ctx, f.Title, f.Data, result, trajio.Summarise(f.Data, f.Layout, result))
	if err != nil {
		return err
	}
	return page.SaveFigures(f.Guard, f.Figures)
}

func (f *Fit) learner() func(context.Context, *dynainfer.Dataset, dynainfer.Settings) (*dynainfer.Result, error) {
	if f.Base != nil {
		return f.Base.Adapt
	}
	return dynainfer.Fit
}

// fit continues from the checkpoint if that is of this very fit, since the bits are the same.
func (f *Fit) fit(ctx context.Context, run *trajio.Run) (result *dynainfer.Result, err error) {
	fit, s := f.learner(), f.Settings
	s.Checkpoint = run.SaveCheckpoint
	path := filepath.Join(f.Dir, trajio.CheckpointFile)
	if s.Resume, err = run.LoadCheckpoint(); err == nil {
		if s.Resume != nil {
			s.Progress = f.announcing()
		}
		if result, err = fit(ctx, f.Data, s); unusable(err) {
			err = fmt.Errorf("%s: %w", path, err)
		}
	}
	switch {
	case !unusable(err):
		return result, err
	case !f.Guard.Force && !f.Restart:
		return nil, CheckpointError{err}
	}
	f.found(err)
	s.Resume, s.Progress = nil, f.Settings.Progress
	return fit(ctx, f.Data, s)
}

// CheckpointError refuses a checkpoint that only Force would discard.
type CheckpointError struct{ error }

func unusable(err error) bool {
	return errors.Is(err, dynainfer.ErrOtherFit) || errors.Is(err, dynainfer.ErrDamaged)
}

// announcing reports a checkpoint at the first progress, which shows that the fit has accepted it.
func (f *Fit) announcing() func(dynainfer.Progress) {
	announce := sync.OnceFunc(func() { f.found(nil) })
	return func(at dynainfer.Progress) {
		if announce(); f.Settings.Progress != nil {
			f.Settings.Progress(at)
		}
	}
}

func (f *Fit) found(unusable error) {
	if f.Found != nil {
		f.Found(unusable)
	}
}

func (f *Fit) finished(request string) (*trajio.Summary, error) {
	model, err := trajio.LoadModel(filepath.Join(f.Dir, trajio.ModelFile))
	if err != nil {
		return nil, err
	}
	if model.Notes[requestNote] != request {
		return nil, fmt.Errorf("%s: %w of other data or settings, or of another release", f.Dir, trajio.ErrFinished)
	}
	return trajio.ReadSummary(f.Dir)
}

// request is a digest of all that decides the model.
func (f *Fit) request() string {
	base := ""
	if f.Base != nil {
		base = f.Base.Notes[requestNote]
	}
	return Digest(f.Settings, f.Settings.MaxTime, base, f.Data.Digest())
}

// Digest returns a hash of plain, finite values.
func Digest(values ...any) string {
	text, err := json.Marshal(values)
	if err != nil {
		panic(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
