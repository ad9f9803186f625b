package trajio

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// RunFiles is a finished run in memory: the content of each of its [ResultFiles], by name.
type RunFiles map[string][]byte

// NewRunFiles returns what [Run.Finish] would write.
func NewRunFiles(d *dynainfer.Dataset, l *Layout, result *dynainfer.Result, report func(io.Writer) error) (RunFiles, error) {
	files := RunFiles{}
	for _, f := range resultFiles(Summarise(d, l, result), d, result, report) {
		if f.write == nil {
			continue
		}
		var content bytes.Buffer
		if err := f.write(&content); err != nil {
			return nil, inFile(f.name, err)
		}
		files[f.name] = content.Bytes()
	}
	return files, nil
}

// ReadRunFiles reads those that a folder has, and returns nil for a path that is a file.
func ReadRunFiles(dir string) (RunFiles, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, inFile(dir, err)
	}
	files := RunFiles{}
	for _, name := range ResultFiles() {
		path := filepath.Join(dir, name)
		if content, err := os.ReadFile(path); err == nil {
			files[name] = content
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, inFile(path, err)
		}
	}
	return files, nil
}

// Save writes a run folder, as a fit does and under its rules.
func (f RunFiles) Save(dir string, g Guard) error {
	run, err := OpenRun(dir, RunOptions{Force: g.Force, Inputs: g.Inputs})
	if err != nil {
		return err
	}
	defer run.Close()
	return run.replace(mapped(ResultFiles(), func(name string) runFile {
		if f[name] == nil {
			return runFile{name: name}
		}
		return runFile{name, func(w io.Writer) error {
			_, err := w.Write(f[name])
			return err
		}}
	}))
}

// Columns returns the cells of some columns of one of the run's tables.
func (f RunFiles) Columns(file string, names ...string) ([][]string, error) {
	rows, err := csv.NewReader(bytes.NewReader(f[file])).ReadAll()
	if err != nil {
		return nil, err
	}
	var columns [][]string
	for _, name := range names {
		if len(rows) == 0 || !slices.Contains(rows[0], name) {
			return nil, fmt.Errorf("there is no column %q", name)
		}
		at := slices.Index(rows[0], name)
		columns = append(columns, mapped(rows[1:], func(row []string) string { return fromSpreadsheet(row[at]) }))
	}
	return columns, nil
}
