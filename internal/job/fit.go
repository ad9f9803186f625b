package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"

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
	trajio.RunOptions
	Title string // of the report; without one there is no report
}

// Run does what remains of the fit, and returns its summary.
func (f *Fit) Run(ctx context.Context) (*trajio.Summary, error) {
	run, err := trajio.OpenRun(f.Dir, f.RunOptions)
	if f.Resume && errors.Is(err, trajio.ErrFinished) {
		return f.finished()
	}
	if err != nil {
		return nil, err
	}
	defer run.Close()

	s := f.Settings
	s.Checkpoint = run.SaveCheckpoint
	if f.Resume {
		if s.Resume, err = run.LoadCheckpoint(); err != nil {
			return nil, err
		}
	}
	fit := dynainfer.Fit
	if f.Base != nil {
		fit = f.Base.Adapt
	}
	result, err := fit(ctx, f.Data, s)
	if err != nil {
		return nil, err
	}
	notes := map[string]string{}
	maps.Copy(notes, result.Model.Notes)
	notes[requestNote], notes[TitleNote] = f.request(), f.Title
	result.Model.Notes = notes

	var writeReport func(io.Writer) error
	if f.Title != "" {
		// The report is brief, and stopping here would lose the fit's last seconds.
		writeReport = func(w io.Writer) error {
			return report.Write(context.WithoutCancel(ctx), w, f.Title, f.Data, f.Layout, result)
		}
	}
	if err := run.Finish(f.Data, f.Layout, result, writeReport); err != nil {
		return nil, err
	}
	return trajio.Summarise(f.Data, f.Layout, result), nil
}

func (f *Fit) finished() (*trajio.Summary, error) {
	model, err := trajio.LoadModel(filepath.Join(f.Dir, trajio.ModelFile))
	if err != nil {
		return nil, err
	}
	if model.Notes[requestNote] != f.request() {
		return nil, fmt.Errorf("%s holds a finished run of other data or settings, or of another release, so it cannot be resumed", f.Dir)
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
