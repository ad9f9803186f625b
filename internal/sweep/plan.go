// Package sweep runs the fits that a plan lists, on this machine or through
// Slurm, and gathers their scores into tables.
package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

const (
	maxCells      = 100_000
	defaultPrefix = 2
)

// design is what a plan says for all its data, and a [[data]] table for itself.
type design struct {
	Seeds    []uint64        `toml:"seeds"`
	Prefix   int             `toml:"prefix"`
	Settings map[string]any  `toml:"settings"`
	Adapt    *map[string]any `toml:"adapt"` // an empty table still asks for adaptation
}

// Plan is a list of fits.
type Plan struct {
	Guard trajio.Guard // of the tables and scripts; its inputs are the plan and its data

	path   string
	varied []string // the settings that some list varies
	rows   []*row
	cells  []*cell
}

// row is one data set under one choice of settings: a line of the table.
type row struct {
	source *source
	prefix int
	values map[string]string
	cells  []*cell
}

// cell is one seed of a row.
type cell struct {
	*row
	fit   dynainfer.Settings
	adapt *dynainfer.Settings
	// folder depends on all that decides the fit, and scoring on all that comes
	// after, so that an edited plan reuses just the work that still holds.
	folder, scoring string
}

// Load reads a plan and checks its settings and files.
func Load(path string) (*Plan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text struct {
		design
		Data []*source `toml:"data"`
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	if err := toml.NewDecoder(decoded).DisallowUnknownFields().Decode(&text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, locate(err))
	}
	if len(text.Data) == 0 {
		return nil, fmt.Errorf("%s: the plan has no [[data]] table", path)
	}
	p := &Plan{path: path}
	p.Guard.Inputs.Paths = []string{path}
	for i, s := range text.Data {
		err := s.prepare(filepath.Dir(path))
		if err == nil && slices.ContainsFunc(text.Data[:i], func(other *source) bool { return other.Name == s.Name }) {
			err = errors.New("an earlier table has the same name")
		}
		if err == nil {
			err = p.add(s, text.design)
		}
		if err != nil { // %v, since a plan's setting is not a flag
			return nil, fmt.Errorf("%s: data %d (%s): %v", path, i+1, s.Name, err) //nolint:errorlint
		}
		p.Guard.Inputs.Paths = append(p.Guard.Inputs.Paths, slices.Concat(s.Train, s.Test, s.AdaptTrain, s.AdaptTest, words{s.Map})...)
	}
	return p, nil
}

// locate puts the line into a TOML error.
func locate(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: a plan has no key %q", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		if kind, _, ok := strings.Cut(err.Error(), " into "); ok { // the rest names Go types
			return fmt.Errorf("line %d: the key does not take this kind of value (%s)", line, kind[strings.LastIndex(kind, " ")+1:])
		}
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

func overlay(tables ...*map[string]any) map[string]any {
	all := map[string]any{}
	for _, table := range tables {
		if table != nil {
			maps.Copy(all, *table)
		}
	}
	return all
}

// add appends the rows and cells of one data set.
func (p *Plan) add(s *source, common design) error {
	seeds := s.Seeds
	if len(seeds) == 0 {
		seeds = common.Seeds
	}
	if len(seeds) == 0 {
		seeds = []uint64{0}
	}
	prefix := cmp.Or(s.Prefix, common.Prefix, defaultPrefix)
	switch {
	case prefix < 1:
		return fmt.Errorf("prefix: %d is below 1", prefix)
	case len(slices.Compact(slices.Sorted(slices.Values(seeds)))) < len(seeds):
		return errors.New("seeds: a seed is listed twice")
	}
	adapt, err := adaptation(s, common)
	if err != nil {
		return err
	}
	choices, err := p.combine(overlay(&common.Settings, &s.Settings), (maxCells-len(p.cells))/len(seeds))
	if err != nil {
		return err
	}
	for _, values := range choices {
		r := &row{source: s, prefix: prefix, values: values}
		fit, err := job.Parse(values)
		if err != nil {
			return err
		}
		// One count can then stand beside a list of strategies, some of which fix their own.
		if slices.Contains([]string{dynainfer.AllInOne, dynainfer.OnePerEnv, dynainfer.Oracle}, fit.Strategy) {
			fit.Envs = 0
		}
		for _, seed := range seeds {
			r.cells = append(r.cells, newCell(r, fit, adapt, seed))
		}
		p.rows, p.cells = append(p.rows, r), append(p.cells, r.cells...)
	}
	return nil
}

func adaptation(s *source, common design) (*dynainfer.Settings, error) {
	if s.Adapt == nil && common.Adapt == nil {
		return nil, nil
	}
	if s.System == "" && (len(s.AdaptTrain) == 0 || len(s.AdaptTest) == 0) {
		return nil, errors.New("[adapt] needs the files adapt_train and adapt_test")
	}
	values := map[string]string{}
	for name, value := range overlay(common.Adapt, s.Adapt) {
		if name == "seed" || !slices.Contains(job.AdaptSettings(), name) {
			return nil, fmt.Errorf("[adapt] has no setting %q", name)
		}
		values[name] = valueText(value)
	}
	settings, err := job.Parse(values)
	if err != nil {
		return nil, fmt.Errorf("[adapt]: %w", err)
	}
	return &settings, nil
}

func valueText(value any) string {
	if v, ok := value.(float64); ok && v == float64(int64(v)) { // steps = 1e4
		value = int64(v)
	}
	return fmt.Sprint(value)
}

// combine returns every combination of the settings that are lists, varying
// them in the order of job.Settings.
func (p *Plan) combine(settings map[string]any, limit int) ([]map[string]string, error) {
	if _, ok := settings["seed"]; ok {
		return nil, errors.New("seed: list the seeds under seeds, outside [settings]")
	}
	rank := func(name string) int {
		return slices.IndexFunc(job.Settings(), func(s job.Setting) bool { return s.Name == name })
	}
	byRank := func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }
	choices := []map[string]string{{}}
	for _, name := range slices.SortedFunc(maps.Keys(settings), byRank) {
		list, varies := settings[name].([]any)
		if !varies {
			list = []any{settings[name]}
		} else if at, found := slices.BinarySearchFunc(p.varied, name, byRank); !found {
			p.varied = slices.Insert(p.varied, at, name)
		}
		if len(list) == 0 {
			return nil, fmt.Errorf("%s: the list is empty", name)
		}
		if len(choices)*len(list) > limit {
			limit = -1
			break
		}
		var longer []map[string]string
		for _, choice := range choices {
			for _, value := range list {
				choice[name] = valueText(value)
				longer = append(longer, maps.Clone(choice))
			}
		}
		choices = longer
	}
	if len(choices) > limit {
		return nil, fmt.Errorf("the plan has more than %d cells, which is the limit", maxCells)
	}
	return choices, nil
}

var unfitForFolder = regexp.MustCompile(`[^a-zA-Z0-9-]+`)

func newCell(r *row, fit dynainfer.Settings, adapt *dynainfer.Settings, seed uint64) *cell {
	c := &cell{row: r, fit: fit}
	c.fit.Seed = seed
	scoring := []any{r.source.scoredDigest, r.prefix}
	if adapt != nil {
		c.adapt = new(*adapt)
		c.adapt.Seed = seed
		scoring = append(scoring, c.adapt, c.adapt.MaxTime)
	}
	readable := fmt.Sprintf("%.40s %s %s %d", r.source.Name, fit.Model, fit.Strategy, seed)
	c.folder = unfitForFolder.ReplaceAllString(readable, "_") + "_" + job.Digest(r.source.Name, r.source.trainDigest, c.fit, c.fit.MaxTime)[:12]
	c.scoring = job.Digest(scoring...)[:12]
	return c
}

// describe names a cell in progress lines.
func (p *Plan) describe(c *cell) string {
	words := []string{c.source.Name}
	for _, name := range p.varied {
		if value, ok := c.values[name]; ok {
			words = append(words, name+"="+value)
		}
	}
	return fmt.Sprintf("%s seed=%d", strings.Join(words, " "), c.fit.Seed)
}
