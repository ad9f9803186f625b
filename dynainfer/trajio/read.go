package trajio

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// FileColumn stands for the file's name as the label, pin or group, unless the
// file has a column of that name. Data from several files has it as an attribute.
const FileColumn = "file"

// Options says how to read data. What is left empty is chosen from the file.
// Errors call the options by the command's flags, such as --id.
type Options struct {
	// Columns of a table, or arrays and channels of an archive.
	ID, State, Input        []string
	Time, Label, Pin, Group string

	DT      float64   // step between samples that have no times; 1 for a .npy file
	Dates   string    // "dmy" or "mdy", for dates such as 01/02/2024
	Decimal string    // "point" or "comma", for numbers such as 1,234
	Stdin   io.Reader // read for the path "-"; nil is os.Stdin
}

// request adds what a model remembers to the options.
type request struct {
	Options
	stored   Layout
	forModel bool
}

func (r *request) step() float64 { return cmp.Or(r.DT, r.stored.DT) }

// wanted returns the names to look for, or nil for the file's own. The x0, x1, ...
// of a model fitted on unnamed channels match any names, by position.
func wanted(given, stored []string, prefix string, has func(string) bool) []string {
	if slices.Equal(stored, numbered(prefix, len(stored))) && !has(prefix+"0") {
		return given
	}
	return orElse(given, stored)
}

// Load reads one or more files as one data set, with the default options.
func Load(paths ...string) (*dynainfer.Dataset, error) {
	d, _, err := Read(Options{}, paths...)
	return d, err
}

// Read reads one or more files as one data set. The path "-" is standard input.
// Empty samples at the end of a trajectory are padding, and are dropped.
func Read(o Options, paths ...string) (*dynainfer.Dataset, *Layout, error) {
	return read(&request{Options: o}, paths)
}

// ReadFor reads data for a fitted model. Columns are matched by the names that
// the model was fitted with, unless o names others. The label and group columns
// may be absent, and pins are read only if o asks. Empty samples that have a
// time are kept, so that they are forecast.
func ReadFor(m *dynainfer.Model, o Options, paths ...string) (*dynainfer.Dataset, *Layout, error) {
	stored, err := storedLayout(m)
	if err != nil {
		return nil, nil, err
	}
	info := m.Info()
	stored.State, stored.Input = info.Channels, info.Inputs
	return read(&request{o, stored, true}, paths)
}

func (o *Options) validate(paths []string) error {
	switch {
	case len(paths) == 0:
		return errors.New("no data file was given")
	case hasRepeats(mapped(paths, filepath.Clean)):
		return errors.New("a data file is given twice")
	case !(o.DT >= 0) || math.IsInf(o.DT, 0):
		return &dynainfer.SettingError{Name: "dt", Reason: fmt.Sprintf("%v is not a positive number", o.DT)}
	case o.Dates != "" && orderedDates[o.Dates] == nil:
		return &dynainfer.SettingError{Name: "dates", Reason: fmt.Sprintf("%q is not one of dmy, mdy", o.Dates)}
	case !slices.Contains([]string{"", "point", "comma"}, o.Decimal):
		return &dynainfer.SettingError{Name: "decimal", Reason: fmt.Sprintf("%q is not one of point, comma", o.Decimal)}
	}
	return nil
}

func read(r *request, paths []string) (*dynainfer.Dataset, *Layout, error) {
	if err := r.validate(paths); err != nil {
		return nil, nil, err
	}
	// Tables wait for each other, because they choose their states together.
	parts, sheets := make([]*part, len(paths)), make([]*sheet, len(paths))
	names := slices.Clone(paths)
	for i, path := range paths {
		if path == "-" {
			names[i] = "standard input"
		}
		var err error
		if parts[i], sheets[i], err = r.open(path); err != nil {
			return nil, nil, inFile(names[i], err)
		} else if sheets[i] != nil {
			sheets[i].path = names[i]
		}
	}
	guessed, err := guessStates(slices.DeleteFunc(slices.Clone(sheets), func(s *sheet) bool { return s == nil }), r)
	if err != nil {
		return nil, nil, err
	}
	for i, name := range names {
		if sheets[i] != nil {
			parts[i], err = sheets[i].part(guessed, r)
			sheets[i] = nil
		}
		if err == nil {
			parts[i].path = name
			err = parts[i].finish(r)
		}
		if err != nil {
			return nil, nil, inFile(name, err)
		}
	}
	d, l, err := merge(parts)
	if err != nil {
		return nil, nil, err
	}
	// Channels without names of their own take the model's.
	if len(d.Channels) == len(r.stored.State) && !slices.ContainsFunc(parts, func(p *part) bool { return p.namedChannels }) {
		d.Channels, l.State = r.stored.State, r.stored.State
	}
	l.Decimal, l.Dates = cmp.Or(r.Decimal, r.stored.Decimal), cmp.Or(l.Dates, r.stored.Dates)
	if r.DT != 0 && !slices.ContainsFunc(parts, func(p *part) bool { return p.layout.DT != 0 }) {
		l.Skipped = append(l.Skipped, "--dt (the data has its own times)")
	}
	return d, l, nil
}

// open reads a file as arrays or as a table, by its first bytes.
func (r *request) open(path string) (*part, *sheet, error) {
	source, size := cmp.Or[io.Reader](r.Stdin, os.Stdin), int64(-1)
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, nil, err
		}
		defer f.Close()
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		source = f
	}
	if size > maxFileBytes {
		return nil, nil, errLargeFile
	}
	buffered := bufio.NewReader(source)
	start, err := buffered.Peek(len(npy.Magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	extension := strings.ToLower(filepath.Ext(path))
	bare := bytes.Equal(start, npy.Magic[:])
	packed := bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("PK\x05\x06"))
	if !bare && !packed && extension != ".npz" && extension != ".npy" {
		known := slices.Concat(idNames, timeNames, labelNames, r.ID, r.State, r.Input, r.stored.ID, r.stored.State, []string{r.Time, r.stored.Time})
		t, err := readTable(buffered, known)
		if err != nil {
			return nil, nil, err
		}
		s, err := newSheet(t, r)
		return nil, s, err
	}
	if size < 0 { // a pipe
		data, err := io.ReadAll(io.LimitReader(buffered, maxFileBytes+1))
		if size = int64(len(data)); err != nil || size > maxFileBytes {
			return nil, nil, cmp.Or(err, errLargeFile)
		}
		source = bytes.NewReader(data)
	}
	p, err := r.readNumPy(source.(io.ReaderAt), size, bare || !packed && extension == ".npy")
	return p, nil, err
}

var errLargeFile = fmt.Errorf("it is larger than the limit of %d GiB", maxFileBytes>>30)

func (r *request) readNumPy(source io.ReaderAt, size int64, bare bool) (*part, error) {
	if bare {
		return readArrayData(archive{keyStates: func() (*npyArray, error) {
			return openArray(io.NewSectionReader(source, 0, size), size)
		}}, r, 1)
	}
	z, err := openArchive(source, size)
	if err != nil {
		return nil, err
	}
	return readArrayData(z, r, 0)
}
