package bridge

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"io"
	"math"
	"slices"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/internal/report"
)

// record is what a run's files are made from, which is put off until they are wanted.
// Python keeps it unread, and never stores it.
type record struct {
	Result dynainfer.Result // without its model
	HasARI bool             // gob drops a pointer to 0
	Layout *trajio.Layout
	// Data is nil if reading the request again, with these options, gives it.
	Data    *dynainfer.Dataset
	Options trajio.Options
}

// learn fits, or adapts the request's model if it names one.
func (s *server) learn(ctx context.Context, r *request) (*reply, error) {
	settings, err := job.Parse(r.Settings)
	if err != nil {
		return nil, err
	}
	settings.Threads, settings.Progress = r.Threads, s.progress()
	r.Data.Options.Dose = settings.DoseInputs()
	fit, base := dynainfer.Fit, (*dynainfer.Model)(nil)
	if r.Model != "" {
		if base, err = s.model(r); err != nil {
			return nil, err
		}
		fit = base.Adapt
	}
	d, l, err := r.read(base)
	if err != nil {
		return nil, err
	}
	result, err := fit(ctx, d, settings)
	if err != nil {
		return nil, err
	}
	m := result.Model
	m.Notes = map[string]string{job.TitleNote: r.Title}
	l.Store(m)
	noteTimes(m, d)

	a := r.replyOn(d, l)
	a.addModel(m)
	a.addAssignments(result.Assignments)
	a.addSegments(d, result.Assignments, result.Segments)
	kept := record{Result: *result, HasARI: result.ARI != nil, Layout: l, Options: r.Data.Options}
	if kept.Result.Model = nil; base != nil || r.Data.Paths != nil {
		kept.Data = d
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(kept); err != nil {
		return nil, err
	}
	a.arrays["record"] = vector(encoded.Bytes())
	return a, a.addJSON("summary", trajio.Summarise(d, l, result))
}

// progress also wakes Python often enough to notice Ctrl-C on Windows.
func (s *server) progress() func(dynainfer.Progress) {
	const pause = 100 * time.Millisecond
	var next time.Time
	return func(at dynainfer.Progress) {
		if now := time.Now(); now.After(next) || at.Stage == "done" {
			next = now.Add(pause)
			a := newReply()
			if a.addJSON("progress", []any{at.Stage, at.Fraction, at.Envs, at.Loss}) == nil {
				_ = writeFrame(s.out, a.head, nil) // if the pipe is broken, the other one ends too
			}
		}
	}
}

// timesNote has the times for later arrays that bring none, as in a pipeline. It is absent
// if the model's step gives them, and an empty list if nothing can.
const timesNote = "times"

func noteTimes(m *dynainfer.Model, d *dynainfer.Dataset) {
	const most, rounding = 10_000, 1e-4 // samples; of a step
	step := m.Info().Step
	longest := slices.MaxFunc(d.Trajectories, func(a, b dynainfer.Trajectory) int { return len(a.Times) - len(b.Times) }).Times
	shared, even := len(longest) <= most, true
	for i := range d.Trajectories {
		times := d.Trajectories[i].Times
		shared = shared && slices.Equal(times, longest[:len(times)])
		for k := 1; even && k < len(times); k++ {
			even = math.Abs(times[k]-times[k-1]-step) <= rounding*step
		}
	}
	switch {
	case shared && (!even || longest[0] != 0):
		text, _ := json.Marshal(longest) // the fit has seen that they are finite
		m.Notes[timesNote] = string(text)
	case !even:
		m.Notes[timesNote] = "[]"
	}
}

// files makes those of a run from a record.
func (s *server) files(ctx context.Context, r *request) (*reply, error) {
	m, err := s.model(r)
	if err != nil {
		return nil, err
	}
	var kept record
	if err := gob.NewDecoder(bytes.NewReader(valuesOf[uint8](r.arrays, "record"))).Decode(&kept); err != nil {
		return nil, err
	}
	result := &kept.Result
	if result.Model = m; kept.HasARI && result.ARI == nil {
		result.ARI = new(0.0)
	}
	if r.Data.Options = kept.Options; kept.Data == nil {
		if kept.Data, _, err = r.read(nil); err != nil {
			return nil, err
		}
	}
	files, err := trajio.NewRunFiles(kept.Data, kept.Layout, result, func(w io.Writer) error {
		return report.Write(ctx, w, m.Notes[job.TitleNote], kept.Data, kept.Layout, result)
	})
	a := newReply()
	a.addFiles(files)
	return a, err
}
