package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// FileColumn stands for the file's name as the label, pin or group, unless the
// file has a column of that name. Data from several files has it as an attribute.
const FileColumn = "file"

// Values of Options.Wide.
const (
	WideColumns = "columns" // a trajectory in each column
	WideRows    = "rows"    // a trajectory in each row
	WideEither  = "auto"    // rows if the header holds times, and otherwise columns
	WideNever   = "no"      // a sample in each row, whatever the table looks like
)

// Options says how to read data. What is left empty is chosen from the file.
// Errors call the options by the command's flags, such as --id.
type Options struct {
	// Columns of a table, or arrays and channels of an archive.
	ID, State, Input        []string
	Time, Label, Pin, Group string
	// Dose names further inputs, whose values are amounts; see [dynainfer.Settings.DoseInputs].
	// A row that gives one may have the time of another.
	Dose []string

	// Map is the path of a table with a row for each trajectory, whose first
	// column has the ids. The others are attributes, or the label, pin or group.
	Map string

	DT       float64   // step between samples that have no times; for a .npy file, the model's or 1
	Dates    string    // "dmy" or "mdy", for dates such as 01/02/2024
	Decimal  string    // "point" or "comma", for numbers such as 1,234
	Wide     string    // WideColumns, WideRows, WideEither or WideNever
	Sheet    string    // of a workbook: its name, or its position from 1
	Encoding string    // of a table without a byte-order mark, such as "windows-1252"; UTF-8 by default
	Stdin    io.Reader // read for the path "-"; nil is os.Stdin
}

// Validate returns a *[dynainfer.SettingError] for an option that no file could be read with.
func (o *Options) Validate() error {
	if !(o.DT >= 0) || math.IsInf(o.DT, 0) {
		return &dynainfer.SettingError{Name: "dt", Reason: fmt.Sprintf("%v is not a positive number", o.DT)}
	}
	for _, option := range [][2]string{{"dates", o.Dates}, {"decimal", o.Decimal}, {"wide", o.Wide}} {
		if name, value := option[0], option[1]; value != "" && !slices.Contains(Choices(name), value) {
			return &dynainfer.SettingError{Name: name, Reason: fmt.Sprintf("%q is not one of %s", value, strings.Join(Choices(name), ", "))}
		}
	}
	_, err := decoderFor(o.Encoding)
	return err
}

// Choices lists the values of the option "dates", "decimal" or "wide".
func Choices(option string) []string {
	return map[string][]string{
		"dates": {"dmy", "mdy"}, "decimal": {"point", "comma"}, "wide": {WideColumns, WideRows, WideEither, WideNever},
	}[option]
}

// request adds what a model remembers to the options.
type request struct {
	Options
	stored   Layout
	fitted   dynainfer.Info
	forModel bool

	files      int
	threads    int
	pieceBytes int
	pieceOrder string // of day and month, where a piece leaves it open
	idMap      *idMap
	guessed    []string // the states of all tables, where they chose differently on their own
}

func newRequest(m *dynainfer.Model, o Options, paths []string) (r *request, err error) {
	switch {
	case len(paths) == 0:
		return nil, errors.New("no data file was given")
	case hasRepeats(mapped(paths, filepath.Clean)):
		return nil, errors.New("a data file is given twice")
	}
	if err := o.Validate(); err != nil {
		return nil, err
	}
	r = &request{Options: o, forModel: m != nil, files: len(paths), pieceBytes: pieceBytes}
	if m == nil {
		r.Input = withDoses(o.Input, o.Dose)
	}
	r.threads = min(runtime.GOMAXPROCS(0), maxThreads)
	if m != nil {
		if r.stored, err = StoredLayout(m); err != nil {
			return nil, err
		}
		r.fitted = m.Info()
		r.stored.State, r.stored.Input = r.fitted.Channels, r.fitted.Inputs
	}
	if o.Map != "" {
		err = inFile(o.Map, r.readMap())
	}
	return r, err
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

// wantedStates is wanted for the states. A wide table's one state had no name either.
func (r *request) wantedStates(has func(string) bool) []string {
	if r.stored.unnamedState() && !has(wideState) {
		return r.State
	}
	return wanted(r.State, r.stored.State, "x", has)
}

// Load reads one or more files as one data set, with the default options.
func Load(paths ...string) (*dynainfer.Dataset, error) {
	d, _, err := Read(Options{}, paths...)
	return d, err
}

// Read reads one or more files as one data set. The path "-" is standard input.
// Empty samples at the end of a trajectory are padding, and are dropped.
func Read(o Options, paths ...string) (*dynainfer.Dataset, *Layout, error) {
	return ReadFor(nil, o, paths...)
}

// ReadFor reads data for a fitted model. Columns are matched by the names that
// the model was fitted with, unless o names others. The label and group columns
// may be absent, and pins are read only if o asks. Empty samples that have a
// time are kept, so that they are forecast.
func ReadFor(m *dynainfer.Model, o Options, paths ...string) (*dynainfer.Dataset, *Layout, error) {
	r, err := newRequest(m, o, paths)
	if err != nil {
		return nil, nil, err
	}
	var all Batch
	err = r.read(paths, oneBatch, func(b Batch) error {
		all = b
		return nil
	})
	return all.Data, all.Layout, err
}
