package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

func (a *reply) addFiles(files trajio.RunFiles) {
	for name, content := range files {
		a.arrays["file/"+name] = vector(content)
	}
}

// save writes a run folder from the arrays "file/...", or without them the model alone.
func (s *server) save(ctx context.Context, r *request) (*reply, error) {
	m, err := s.model(r)
	if err != nil {
		return nil, err
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	guard, files := trajio.Guard{Inputs: trajio.Inputs{Paths: r.Data.Paths}, Force: r.Force}, trajio.RunFiles{}
	for name := range under(r.arrays, "file/") {
		files[name] = valuesOf[uint8](r.arrays, "file/"+name)
	}
	if len(files) == 0 {
		if err := cmp.Or(ctx.Err(), guard.Check(r.Path)); err != nil {
			return nil, err
		}
		return newReply(), trajio.SaveModel(r.Path, m)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return newReply(), files.Save(r.Path, guard)
}

// load opens a model, and all else that a run folder has.
func (s *server) load(_ context.Context, r *request) (*reply, error) {
	m, err := trajio.LoadModel(r.Path)
	if err != nil {
		return nil, readError{err}
	}
	a := newReply()
	a.addModel(m)
	files, err := trajio.ReadRunFiles(r.Path)
	if err != nil || files == nil {
		return a, err
	}
	a.addFiles(files)
	layout := &trajio.Layout{}
	if text := files[trajio.SummaryFile]; text != nil {
		if err := json.Unmarshal(text, &struct{ Columns *trajio.Layout }{layout}); err != nil {
			return nil, readError{fmt.Errorf("%s: %w", filepath.Join(r.Path, trajio.SummaryFile), err)}
		}
		a.head["summary"] = json.RawMessage(text)
	}
	a.addLayout(layout)
	return a, a.addStoredLabels(r.Path, files, m.Envs(), layout)
}

// addStoredLabels adds what a fit's reply has of labels.csv and segments.csv.
func (a *reply) addStoredLabels(dir string, files trajio.RunFiles, envs []string, l *trajio.Layout) (err error) {
	var name string
	parsed := func(cells []string, parse func(string) (float64, error)) []float64 {
		return each(cells, func(cell string) float64 {
			if cell == "" {
				return math.NaN()
			}
			v, cellErr := parse(cell)
			err = cmp.Or(err, cellErr)
			return v
		})
	}
	positions := func(cells, among []string) dynainfer.Array {
		known := map[string]int64{}
		for i, text := range slices.Backward(among) {
			known[text] = int64(i)
		}
		return vector(each(cells, func(cell string) int64 {
			i, ok := known[cell]
			if !ok {
				err = cmp.Or(err, fmt.Errorf("the run has no environment or trajectory %q", cell))
			}
			return i
		}))
	}
	columns := func(file string, names ...string) (found [][]string) {
		if files[file] != nil && err == nil {
			name = file
			found, err = files.Columns(file, names...)
		}
		return found
	}
	if labels := columns(trajio.LabelsFile, "trajectory", "env"); labels != nil {
		a.head["ids"], a.arrays["env"] = labels[0], positions(labels[1], envs)
		if segments := columns(trajio.SegmentsFile, append([]string{"trajectory", "env", "probability"}, segmentTimes...)...); segments != nil {
			a.arrays["segment/trajectory"], a.arrays["segment/env"] = positions(segments[0], labels[0]), positions(segments[1], envs)
			a.arrays["segment/probability"] = vector(parsed(segments[2], func(cell string) (float64, error) { return strconv.ParseFloat(cell, 64) }))
			for i, column := range segmentTimes {
				a.arrays["segment/"+column] = vector(parsed(segments[3+i], l.ParseTime))
			}
		}
	}
	if err != nil {
		return readError{fmt.Errorf("%s: %w", filepath.Join(dir, name), err)}
	}
	return nil
}
